//! Chooses how to convolve.

use fearless_simd::Simd;

use super::{
    direct::Direct,
    vector::Scratch,
    winograd::{self, Winograd},
};
use crate::net::{Conv, Kernel, Op, Tuning};

/// Pixels that make a chunk worth a thread's while, and fill the register tiles.
const CHUNK_PIXELS: usize = 512;
/// Each chunk of a training batch leaves a partial gradient, so their number is bounded.
const MOST_PARTIALS: usize = 16;
const FEWEST_PARTIALS: usize = 4;
/// Below these, transforming filters and tiles costs more than Winograd's products save.
const WINOGRAD_CHANNELS: usize = 12;
const WINOGRAD_PIXELS: usize = 256;

pub fn tune(conv: &Conv, samples: usize, learns: bool) -> Tuning {
    let pixels = conv.output.pixels();
    let winograd = (conv.kernel, conv.stride, conv.groups) == (3, 1, 1)
        && conv.input.channels.min(conv.output.channels) >= WINOGRAD_CHANNELS
        && samples * pixels >= WINOGRAD_PIXELS
        && 2 * pixels > winograd::covered_pixels(conv.output);
    let covered = if winograd { winograd::covered_pixels(conv.output) } else { pixels };
    let worthwhile = (CHUNK_PIXELS / covered).clamp(1, 128).next_power_of_two();
    // A partial that outweighs its chunk's activations costs more traffic than they do.
    let outweighs = (conv.taps() * conv.input.pitch / pixels).next_power_of_two().min(samples / FEWEST_PARTIALS);
    let fewest = if learns { samples.div_ceil(MOST_PARTIALS).max(outweighs) } else { 1 };
    Tuning { winograd, chunk: worthwhile.max(fewest).min(samples) }
}

/// A convolution's tables of offsets, built once for an operation.
pub enum Convolver {
    Direct(Direct),
    Winograd(Winograd),
}

impl Convolver {
    pub fn new(op: &Op, lanes: usize) -> Option<Self> {
        let chunk = op.chunk.unwrap_or(op.samples);
        Some(match op.kernel {
            Kernel::Conv(conv) | Kernel::WeightGrad(conv) if conv.winograd => Self::Winograd(Winograd::new(conv)),
            Kernel::Conv(conv) | Kernel::WeightGrad(conv) => Self::Direct(Direct::forward(conv, chunk, lanes)),
            Kernel::InputGrad { conv, .. } if conv.winograd => Self::Winograd(Winograd::new(conv.reversed())),
            Kernel::InputGrad { conv, .. } => Self::Direct(Direct::backward(conv, chunk, lanes)),
            _ => return None,
        })
    }

    pub fn convolve<S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        filter: &[f32],
        output: &mut [f32],
        add: bool,
        scratch: &mut Scratch,
    ) {
        match self {
            Self::Direct(direct) => direct.convolve(simd, input, filter, output, add, scratch),
            Self::Winograd(winograd) => winograd.convolve(simd, input, filter, output, add, scratch),
        }
    }

    pub fn weight_grad<S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        gradient: &[f32],
        partial: &mut [f32],
        scratch: &mut Scratch,
    ) {
        match self {
            Self::Direct(direct) => direct.weight_grad(simd, input, gradient, partial, scratch),
            Self::Winograd(winograd) => winograd.weight_grad(simd, input, gradient, partial, scratch),
        }
    }
}
