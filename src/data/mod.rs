//! Data sets: reading them, ordering them and turning them into network input.

mod dataset;
mod fashion;
mod feed;
mod files;
mod names;
mod order;
mod packing;
mod preview;
mod progress;
mod read;
mod shapes;
mod shift;

pub use dataset::{Dataset, ImageShape, Images, Pixels};
pub use feed::{Batch, Feed, InputLayout};
pub use files::{Entry, Files, MOST_BYTES, Source, read_within_limit};
pub use names::*;
pub use order::{BatchOrder, Cursor};
pub use preview::{ClassPreview, Preview};
pub use progress::Progress;
