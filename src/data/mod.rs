//! Data sets: reading them, ordering them and turning them into network input.

mod dataset;
mod feed;
mod npz;
mod order;
mod shapes;
mod shift;

pub use dataset::{Dataset, ImageShape, Images, Pixels};
pub use feed::{Batch, Feed, InputLayout};
pub use order::{BatchOrder, Cursor};
