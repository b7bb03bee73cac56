//! Runs, commands, events and history. It needs no window, and speaks one protocol to every host.

mod desk;
mod edits;
mod engine;
mod history;
mod library;
mod probe;
mod protocol;
mod run;
mod scheduler;
mod service;
mod trace;

pub use desk::Desk;
pub use engine::{Engine, Position};
pub use history::{History, Row, RunHistory, Scope};
pub use library::{Library, Reader};
pub use protocol::*;
pub use scheduler::{Lab, Pacing};
pub use service::serve;
pub use trace::{Moment, Trace};
