//! Convolution as a product of pixels and patch entries.
//!
//! Forward, pixels are the rows and the patch is summed over. The weight gradient swaps the two.
//! The input gradient is a forward pass with the mirrored filter, once for each phase of the stride.

use std::ops::Range;

use fearless_simd::Simd;
use itertools::{Itertools, iproduct};

use super::{
    matmul::{Product, Table, multiply},
    vector::{Aligned, Scratch},
};
use crate::net::{Conv, Shape};

/// Output pixels that use the same taps.
struct Phase {
    /// Where each pixel's patch starts in the source, and where its result goes.
    pixels: Table,
    pixels_per_sample: usize,
    /// For each range of output channels, its patch entries in the source and their rows in the filter.
    patches: Vec<(Range<usize>, Table)>,
}

pub struct Direct {
    source: Shape,
    margin: usize,
    phases: Vec<Phase>,
}

/// One axis of a phase.
#[derive(Clone)]
struct Walk {
    /// Each output position, after the framed source position where its patch starts.
    positions: Vec<(usize, usize)>,
    /// Each tap, after its offset in the source.
    taps: Vec<(usize, usize)>,
}

impl Direct {
    pub fn forward(conv: Conv, chunk: usize, lanes: usize) -> Self {
        let walk = |side: usize| Walk {
            positions: (0..side).map(|at| (at * conv.stride, at)).collect(),
            taps: (0..conv.kernel).map(|tap| (tap, tap)).collect(),
        };
        Self::new(conv, [vec![walk(conv.output.height)], vec![walk(conv.output.width)]], chunk, lanes)
    }

    pub fn backward(conv: Conv, chunk: usize, lanes: usize) -> Self {
        let stride = conv.stride;
        let margin = conv.kernel / 2;
        // Input position `stride * j + phase` meets mirrored tap t at output `j + (phase + t - margin) / stride`.
        let walk = |side: usize, phase: usize| {
            let reach = |tap: usize| phase + tap + margin * (stride - 1);
            let taps = (0..conv.kernel).filter(|tap| reach(*tap).is_multiple_of(stride));
            Walk {
                positions: (phase..side).step_by(stride).enumerate().collect(),
                taps: taps.map(|tap| (reach(tap) / stride, tap)).collect(),
            }
        };
        let walks =
            [conv.input.height, conv.input.width].map(|side| (0..stride).map(|phase| walk(side, phase)).collect());
        Self::new(conv.reversed(), walks, chunk, lanes)
    }

    fn new(conv: Conv, [downs, acrosses]: [Vec<Walk>; 2], chunk: usize, lanes: usize) -> Self {
        let margin = conv.kernel / 2;
        let source = framed(conv.input, margin);
        let target = conv.output;
        let at = |shape: Shape, sample: usize, y: usize, x: usize| {
            sample * shape.floats() + (y * shape.width + x) * shape.pitch
        };
        // In a grouped convolution, neighbouring vectors that read the same inputs share a product.
        let blocks =
            (0..target.pitch).step_by(lanes).map(|start| (start..start + lanes, conv.inputs_of(start..start + lanes)));
        let blocks =
            blocks.coalesce(|a, b| if a.1 == b.1 { Ok((a.0.start..b.0.end, a.1)) } else { Err((a, b)) }).collect_vec();
        let phase = |(down, across): (&Walk, &Walk)| {
            let pixels = iproduct!(0..chunk, &down.positions, &across.positions);
            let patch = |inputs: &Range<usize>| {
                let entries = iproduct!(&down.taps, &across.taps, inputs.clone());
                let filter_row =
                    |y: usize, x: usize, input: usize| (y * conv.kernel + x) * conv.tap_floats() + input * target.pitch;
                entries.map(|(y, x, input)| (at(source, 0, y.0, x.0) + input, filter_row(y.1, x.1, input))).collect()
            };
            Phase {
                pixels: pixels
                    .map(|(sample, y, x)| (at(source, sample, y.0, x.0), at(target, sample, y.1, x.1)))
                    .collect(),
                pixels_per_sample: down.positions.len() * across.positions.len(),
                patches: blocks.iter().map(|(columns, inputs)| (columns.clone(), patch(inputs))).collect(),
            }
        };
        Self { source: conv.input, margin, phases: iproduct!(&downs, &acrosses).map(phase).collect() }
    }

    /// The images with their margin of zeros.
    fn framed_source<'a>(&self, images: &'a [f32], scratch: &'a mut Aligned) -> &'a [f32] {
        let shape = self.source;
        let margin = self.margin;
        let frame = framed(self.source, self.margin);
        if margin == 0 {
            return images;
        }
        let copy = scratch.first(images.len() / shape.floats() * frame.floats());
        let row = shape.width * shape.pitch;
        let mut end = 0;
        for (sample, image) in images.chunks_exact(shape.floats()).enumerate() {
            for (y, values) in image.chunks_exact(row).enumerate() {
                let start = sample * frame.floats() + ((y + margin) * frame.width + margin) * frame.pitch;
                copy[end..start].fill(0.0);
                end = start + row;
                copy[start..end].copy_from_slice(values);
            }
        }
        copy[end..].fill(0.0);
        copy
    }

    pub fn convolve<S: Simd>(
        &self,
        simd: S,
        source: &[f32],
        filter: &[f32],
        target: &mut [f32],
        add: bool,
        scratch: &mut Scratch,
    ) {
        let samples = source.len() / self.source.floats();
        let source = self.framed_source(source, &mut scratch[0]);
        for phase in &self.phases {
            let rows = phase.pixels.first(samples * phase.pixels_per_sample);
            for (columns, patch) in &phase.patches {
                multiply(
                    simd,
                    &Product { rows, steps: patch.all(), columns: columns.clone(), add },
                    source,
                    filter,
                    target,
                );
            }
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
        let samples = input.len() / self.source.floats();
        let phase = &self.phases[0];
        let input = self.framed_source(input, &mut scratch[0]);
        let steps = phase.pixels.first(samples * phase.pixels_per_sample);
        for (columns, patch) in &phase.patches {
            multiply(
                simd,
                &Product { rows: patch.all(), steps, columns: columns.clone(), add: false },
                input,
                gradient,
                partial,
            );
        }
    }
}

fn framed(shape: Shape, margin: usize) -> Shape {
    Shape { height: shape.height + 2 * margin, width: shape.width + 2 * margin, ..shape }
}
