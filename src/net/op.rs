//! The operations that both backends run.

use std::ops::Range;

use super::{Slice, buffers::ALIGNMENT, layout::SCORE_FLOATS};
use crate::norm::{Description, Pixelwise};

/// One sample of an activation, channels last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// Floats from one pixel to the next. The lanes past `channels` hold zeros.
    pub pitch: usize,
}

impl Shape {
    pub fn new(height: usize, width: usize, channels: usize) -> Self {
        Self { height, width, channels, pitch: channels }
    }

    pub fn padded(self, lanes: usize) -> Self {
        Self { pitch: self.channels.next_multiple_of(lanes), ..self }
    }

    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    pub fn floats(self) -> usize {
        self.pixels() * self.pitch
    }
}

/// A square convolution, padded by half its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv {
    pub input: Shape,
    pub output: Shape,
    pub kernel: usize,
    pub stride: usize,
    pub groups: usize,
    /// Whether its filters are kept in Winograd's F(4x4, 3x3) form.
    pub winograd: bool,
}

impl Conv {
    pub const WINOGRAD_TAPS: usize = 36;

    pub fn taps(&self) -> usize {
        self.kernel * self.kernel
    }

    pub fn group_inputs(&self) -> usize {
        self.input.channels / self.groups
    }

    pub fn group_outputs(&self) -> usize {
        self.output.channels / self.groups
    }

    pub fn fan_in(&self) -> usize {
        self.taps() * self.group_inputs()
    }

    /// Floats in one tap of a dense filter.
    pub fn tap_floats(&self) -> usize {
        self.input.pitch * self.output.pitch
    }

    /// Floats in a filter as [`Kernel::Filter`] writes it, for one direction.
    pub fn filter_floats(&self) -> usize {
        self.tap_floats() * if self.winograd { Self::WINOGRAD_TAPS } else { self.taps() }
    }

    /// Where the mirrored filter starts, after the forward one.
    pub fn mirror_offset(&self) -> usize {
        self.filter_floats().next_multiple_of(ALIGNMENT)
    }

    /// The input channels that any of these output channels reads.
    pub fn inputs_of(&self, outputs: Range<usize>) -> Range<usize> {
        let end = outputs.end.min(self.output.channels).div_ceil(self.group_outputs());
        (outputs.start / self.group_outputs()).min(end) * self.group_inputs()..end * self.group_inputs()
    }

    /// The same connections, from output to input.
    pub fn reversed(&self) -> Self {
        Self { input: self.output, output: self.input, ..*self }
    }
}

#[derive(Clone, Debug)]
pub struct Normalize {
    pub shape: Shape,
    pub description: Description,
    pub eps: f32,
    pub stat_momentum: f32,
}

/// The linear classifier on the pooled features. Its parameters are `[channel][class]`, then the biases.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub features: Shape,
    pub classes: usize,
}

/// The same classifier at each position. Its answer stands for a square of the mask's pixels.
#[derive(Clone, Copy, Debug)]
pub struct MaskHead {
    pub head: Head,
    /// The mask's size.
    pub height: usize,
    pub width: usize,
    /// The side of a position's square.
    pub factor: usize,
}

impl MaskHead {
    /// Each sample's labels and scores are padded, which keeps a shard's part of them aligned.
    pub fn label_floats(&self) -> usize {
        (self.height * self.width).next_multiple_of(4)
    }

    pub fn score_floats(&self) -> usize {
        (SCORE_FLOATS * self.head.features.pixels()).next_multiple_of(4)
    }

    /// The position that answers for each of the mask's pixels.
    pub fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { head, height, width, factor } = *self;
        itertools::iproduct!(0..height, 0..width).map(move |(y, x)| y / factor * head.features.width + x / factor)
    }
}

/// A deeper tensor, enlarged by 2 and cropped, whose channels come before those of one from across the network.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    pub deeper: Shape,
    pub across: Shape,
    pub output: Shape,
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub adam: bool,
    pub momentum: f32,
}

/// Each variant lists its operands as `reads -> writes`. [`super::layout`] has the tables' forms.
#[derive(Clone, Debug)]
pub enum Kernel {
    /// `weights -> filter`. Standardizes if asked, and spreads groups over a dense `[tap][in][out]`.
    /// With `both_ways`, the mirrored `[tap][out][in]` for [`Self::InputGrad`] follows it.
    Filter { conv: Conv, standardize: bool, both_ways: bool },
    /// `input, filter -> output`
    Conv(Conv),
    /// `deeper, across -> output`
    Join(Join),
    /// `output gradient -> deeper gradient, across gradient`
    JoinGrad(Join),
    /// `values -> standardized`
    Pixelwise { shape: Shape, form: Pixelwise, eps: f32 },
    /// `standardized gradient -> values`, which their gradient replaces.
    PixelwiseGrad { shape: Shape, form: Pixelwise, eps: f32 },
    /// `features, parameters, labels -> scores, logit gradients`. The last are written only if it `learns`.
    MaskLoss { head: MaskHead, learns: bool },
    /// `features, logit gradients, parameters, controls -> feature gradient, each sample's parameter gradients`
    MaskGrad(Head),
    /// `each sample's gradients -> their sum`
    Total,
    /// `values -> moments`
    Reduce(Shape),
    /// `moments, parameters -> estimates, work, coefficients`
    Combine(Normalize),
    /// `values, coefficients, skip -> output`
    Apply { shape: Shape, relu: bool, skip: bool },
    /// `controls -> values`, in place. The same call masks the gradient.
    Dropout { shape: Shape, rate: f32, salt: u32 },
    /// `output -> counts` of the values above 0, by sample and channel.
    Firing(Shape),
    /// `moments, work, counts -> summary`
    Summarize(Normalize),
    /// `moments, parameters, labels -> scores, logit gradients`
    Loss(Head),
    /// `moments, logit gradients -> parameter gradients`
    HeadGrad(Head),
    /// `logit gradients, parameters -> output gradient`
    PoolGrad(Head),
    /// `values, moments, output -> output gradient, sums`. Masks the gradient by the ReLU, in place.
    ReduceGrad { shape: Shape, relu: bool },
    /// `moments, sums, parameters, coefficients -> work, slopes, parameter gradients`
    CombineGrad(Normalize),
    /// `output gradient, slopes -> values`. Their gradient replaces them, which spares the cache a buffer.
    ApplyGrad(Shape),
    /// `gradient, mirrored filter -> input gradient`
    InputGrad { conv: Conv, add: bool },
    /// `input, gradient -> partials`, one dense `[tap][in][out]` for each chunk of samples.
    WeightGrad(Conv),
    /// `partials, weights -> weight gradients`
    FilterGrad { conv: Conv, standardize: bool, partials: usize },
    /// `gradient -> total`, for a tensor that several sums read.
    Add,
    /// `gradients, controls -> total`
    Accumulate { weight: f32 },
    /// `gradients, rates, decays, tensors, controls -> parameters, first moments, second moments`
    Update(Rule),
}

impl Kernel {
    /// Whether it can run on some of the samples without the others.
    pub fn is_per_sample(&self) -> bool {
        !matches!(
            self,
            Self::Filter { .. }
                | Self::Combine(_)
                | Self::Summarize(_)
                | Self::HeadGrad(_)
                | Self::Total
                | Self::CombineGrad(_)
                | Self::FilterGrad { .. }
        )
    }
}

#[derive(Clone, Debug)]
pub struct Op {
    pub kernel: Kernel,
    pub samples: usize,
    /// Samples to handle together, where it matters. It never depends on the number of threads.
    pub chunk: Option<usize>,
    pub reads: Vec<Slice>,
    pub writes: Vec<Slice>,
}

impl Op {
    pub fn new(kernel: Kernel, samples: usize, reads: &[Slice], writes: &[Slice]) -> Self {
        Self { kernel, samples, chunk: None, reads: reads.into(), writes: writes.into() }
    }

    pub fn in_chunks(self, chunk: usize) -> Self {
        Self { chunk: Some(chunk), ..self }
    }
}
