//! Data sets: reading them, ordering them and turning them into network input.

mod dataset;
mod fashion;
mod feed;
mod files;
mod moving;
mod names;
mod order;
mod packing;
mod preview;
mod progress;
mod read;
mod scenes;
mod shapes;
mod shift;

pub use dataset::{Dataset, ImageShape, Images, Pixels, UNLABELLED};
pub use feed::{Batch, Draw, Feed, InputLayout, NO_LABEL};
pub use files::{Entry, Files, MOST_BYTES, Source, read_within_limit};
pub use names::*;
pub use order::{BatchOrder, Cursor};
pub use preview::{ClassPreview, Preview, class_color};
pub use progress::Progress;
