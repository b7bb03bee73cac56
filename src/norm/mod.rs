//! Normalizers as data: their names, and the pools of statistics that define them.

mod catalog;
mod composition;
mod description;

pub use catalog::{CATALOG, Count, Entry, Kind, Norm};
pub use composition::{Branch, Composition};
pub use description::{Affine, Description, Mode, Pixelwise, Pool, Source, Tracking, Transform, softmax};
