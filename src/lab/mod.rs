//! Runs, commands, events and history. It needs no window, and speaks one protocol to every host.

mod desk;
mod divergence;
mod edits;
mod engine;
mod history;
mod library;
mod probe;
mod protocol;
mod run;
mod saved;
mod saving;
mod scheduler;
mod service;
mod stage;
mod startup;
mod thinning;
mod trace;

pub use desk::Desk;
pub use divergence::Cure;
pub use engine::{Engine, Position};
pub use history::{History, Row, RunHistory, Scope};
pub use library::{Library, Store};
pub use protocol::*;
pub use saved::SavedLab;
#[cfg(not(target_arch = "wasm32"))]
mod disk;
pub use scheduler::{Lab, Pacing};
pub use service::serve;
pub use thinning::{MOST_LOSSES, MOST_PROBES};
pub use trace::{Moment, Trace};
