//! The trainer: its runs, and the commands and events that it speaks to every host. It needs no window.

mod blocking;
mod comparing;
#[cfg(not(target_arch = "wasm32"))]
mod disk;
mod edits;
mod engine;
mod forks;
mod inspection;
mod library;
mod probe;
mod protocol;
mod run;
mod run_set;
mod saved;
mod saving;
mod scheduler;
mod scores;
mod service;
mod startup;
mod state;
mod summary;
mod switching;
mod top;
mod undo;

pub use blocking::BlockingLab;
pub use engine::{Engine, Position};
pub use library::{Library, Store};
pub use protocol::*;
pub use run_set::Pacing;
pub use saved::SavedLab;
pub use service::serve;
pub use top::Lab;
