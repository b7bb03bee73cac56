//! Networks: their layers and parameters, lowered to lists of operations over planned buffers.

mod architecture;
mod backward;
mod buffers;
mod checkpoint;
mod families;
mod forward;
mod graph;
pub mod layout;
mod op;
mod parameters;
mod plan;
mod planner;
mod weights;

pub use architecture::{Architecture, Layer, Owner};
pub use buffers::{Slice, Span};
pub use checkpoint::{NETWORK_KEYS, NETWORK_NOTE, difference_from_saved, floats, key_from_name, key_name, network_in};
pub use forward::{LayerBuffers, Pass};
pub use graph::{Filters, Graph, NodeId};
pub use op::{Conv, Head, Join, Kernel, MaskHead, Normalize, Op, Rule, Shape};
pub use parameters::{Parameters, Placement, Store};
pub use plan::{Plan, ProgramId};
pub use planner::{Target, Tuning};
pub use weights::{Role, Tensor, TensorKey, Weights};
