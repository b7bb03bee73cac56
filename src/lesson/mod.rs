//! Guided lessons: their files, the numbers and claims in them, and a learner's way through one.

mod catalog;
mod claims;
mod course;
mod file;
mod rehearsal;

pub use catalog::LESSONS;
pub use claims::{Check, Quantity};
pub use course::{Course, Outcome, Progress, Prompt, Record};
pub use file::{Document, Lesson, Step};
pub use rehearsal::{Verdict, honest_ranges, rehearse};
