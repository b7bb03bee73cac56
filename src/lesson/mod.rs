//! Guided lessons: their files, the numbers and claims in them, and a learner's way through one.

mod catalog;
mod claims;
mod course;
mod file;

pub use catalog::LESSONS;
pub use claims::{Check, Quantity};
pub use course::{Course, Outcome, Progress, Prompt, StepWork};
pub use file::{Document, Lesson, Step};
/// The sites that some settings give. A lesson knows no network, so whoever opens it supplies this.
pub type SitesOf = fn(&crate::experiment::Settings) -> anyhow::Result<Vec<crate::record::Site>>;
