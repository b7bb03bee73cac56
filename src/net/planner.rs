//! What the forward and the backward pass share while they are lowered.

use anyhow::Result;

use super::{Architecture, Conv, Op, Parameters, Slice, buffers::Buffers};
use crate::experiment::Settings;

/// What a backend asks of a plan.
#[derive(Clone, Copy)]
pub struct Target {
    /// Channels are padded to a multiple of this.
    pub lanes: usize,
    /// The same for the images, which have too few channels to pad further than a kernel needs.
    pub image_lanes: usize,
    /// The size of the largest buffer.
    pub most_floats: usize,
    /// Chooses how to convolve this many samples, for learning or only forward.
    pub tune: fn(&Conv, usize, bool) -> Tuning,
    /// Refuses an operation that the backend cannot do rightly.
    pub admit: fn(&Op) -> Result<()>,
}

#[derive(Clone, Copy)]
pub struct Tuning {
    pub winograd: bool,
    pub chunk: usize,
}

pub(super) struct Planner<'a> {
    pub net: &'a Architecture,
    pub settings: &'a Settings,
    pub target: Target,
    pub buffers: Buffers,
    pub parameters: Parameters,
    pub controls: Slice,
}
