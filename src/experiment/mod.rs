//! What to run: the keys, their defaults and checks, and the forms that users type them in.
//!
//! Every surface (TOML, flags, links, attributes) gives [`Edits`], pairs of key and text, so each value has one parser
//! and one set of messages. Past that parser, a value is a typed [`Setting`].

mod changes;
mod file;
mod keys;
mod link;
mod log;
mod overrides;
mod recipe;
mod runs;
mod sweep;
mod value;

pub use changes::{Action, Change};
pub use file::{edits_of, prefer_own_data, toml_table};
pub use keys::*;
pub use link::{LONGEST_LINK, pairs_in_link, read_link, write_link};
pub use log::Log;
pub use recipe::{Amount, Augmentation, Shift, ShiftKind};
pub use runs::{Experiment, FORK, MOST_RUNS, RunSpec};
pub use sweep::Axis;
pub use value::Value;
pub(crate) use value::{choice, choose};

/// Keys and their values as typed. A later pair overrides an earlier one.
pub type Edits = Vec<(String, String)>;

pub fn edit(key: &str, value: impl ToString) -> (String, String) {
    (key.to_owned(), value.to_string())
}
