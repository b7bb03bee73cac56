//! Normalizers as data: their names, and the pools of statistics that define them.

mod catalog;
mod description;

pub use catalog::{CATALOG, Count, Entry, Kind, Norm};
pub use description::{Affine, Description, Mode, Pool, Source, Tracking, Transform, softmax};
