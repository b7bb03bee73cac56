//! 3x3 convolution in 4x4 tiles, with 36 products where the direct way takes 144.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    matmul::{Product, Table, multiply},
    vector::{Scratch, columns},
    winograd_transforms::{self as transforms, Square, transform},
};
use crate::net::{Conv, Shape};

const TILE: usize = 4;
const POINTS: usize = Conv::WINOGRAD_TAPS;
/// Tiles that are transformed and multiplied together, while they stay in cache.
const GROUP: usize = 32;
/// The weight gradient is multiplied and transformed back in blocks of this many inputs and outputs.
const BLOCK_INPUTS: usize = 16;
const BLOCK_OUTPUTS: usize = 32;
/// Floats between tiles, which keep power-of-two sizes out of one cache set.
const STAGGER: usize = 16;

pub fn covered_pixels(shape: Shape) -> usize {
    shape.height.next_multiple_of(TILE) * shape.width.next_multiple_of(TILE)
}

/// Floats in a transformed tile, which is `[point][channel]`.
fn tile_floats(shape: Shape) -> usize {
    POINTS * shape.pitch + STAGGER
}

pub struct Winograd {
    conv: Conv,
    /// The top left pixel of each tile of a sample.
    corners: Vec<(usize, usize)>,
    tiles: Table,
    inputs: Table,
    block_inputs: Table,
}

impl Winograd {
    pub fn new(conv: Conv) -> Self {
        let [down, across] = [conv.output.height, conv.output.width].map(|side| (0..side).step_by(TILE));
        Self {
            conv,
            corners: itertools::iproduct!(down, across).collect(),
            tiles: Table::strided(GROUP, tile_floats(conv.input), tile_floats(conv.output)),
            inputs: Table::strided(conv.input.channels, 1, conv.output.pitch),
            block_inputs: Table::strided(BLOCK_INPUTS, 1, BLOCK_OUTPUTS),
        }
    }

    fn groups(&self, input: &[f32]) -> impl Iterator<Item = Range<usize>> {
        let tiles = input.len() / self.conv.input.floats() * self.corners.len();
        (0..tiles).step_by(GROUP).map(move |start| start..tiles.min(start + GROUP))
    }

    /// A tile and `margin` pixels around it, among images of this shape.
    #[inline(always)]
    fn locate(&self, tile: usize, shape: Shape, margin: usize) -> Square {
        let sample = tile / self.corners.len();
        let (y, x) = self.corners[tile % self.corners.len()];
        let inside = |corner: usize, side: usize| {
            [margin.saturating_sub(corner), (TILE + 2 * margin).min(side + margin - corner)]
        };
        Square {
            start: sample * shape.floats()
                + (y.saturating_sub(margin) * shape.width + x.saturating_sub(margin)) * shape.pitch,
            down: shape.width * shape.pitch,
            across: shape.pitch,
            rows: inside(y, shape.height),
            columns: inside(x, shape.width),
        }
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
        let conv = self.conv;
        let [spectra, products, _] = scratch;
        let spectra = spectra.first(GROUP * tile_floats(conv.input));
        let products = products.first(GROUP * tile_floats(conv.output));
        for group in self.groups(input) {
            spread::<S, transforms::Input, 6>(simd, self, &group, input, conv.input, spectra);
            let product = Product {
                rows: self.tiles.first(group.len()),
                steps: self.inputs.all(),
                columns: 0..conv.output.pitch,
                add: false,
            };
            for (point, weights) in filter.chunks_exact(conv.tap_floats()).take(POINTS).enumerate() {
                multiply(
                    simd,
                    &product,
                    &spectra[point * conv.input.pitch..],
                    weights,
                    &mut products[point * conv.output.pitch..],
                );
            }
            gather(simd, self, &group, products, output, add);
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
        let conv = self.conv;
        let [spectra, gradient_spectra, block] = scratch;
        let spectra = spectra.first(GROUP * tile_floats(conv.input));
        let gradient_spectra = gradient_spectra.first(GROUP * tile_floats(conv.output));
        let block = block.first(POINTS * BLOCK_FLOATS);
        for group in self.groups(input) {
            spread::<S, transforms::Input, 6>(simd, self, &group, input, conv.input, spectra);
            spread::<S, transforms::OutputGrad, 4>(simd, self, &group, gradient, conv.output, gradient_spectra);
            for output in (0..conv.output.pitch).step_by(BLOCK_OUTPUTS) {
                for input in (0..conv.input.channels).step_by(BLOCK_INPUTS) {
                    let inputs = BLOCK_INPUTS.min(conv.input.channels - input);
                    let outputs = BLOCK_OUTPUTS.min(conv.output.pitch - output);
                    let product = Product {
                        rows: self.block_inputs.first(inputs),
                        steps: self.tiles.first(group.len()),
                        columns: 0..outputs,
                        add: false,
                    };
                    for (point, sums) in block.chunks_exact_mut(BLOCK_FLOATS).enumerate() {
                        let a = &spectra[point * conv.input.pitch + input..];
                        let b = &gradient_spectra[point * conv.output.pitch + output..];
                        multiply(simd, &product, a, b, sums);
                    }
                    gather_taps(
                        simd,
                        &conv,
                        block,
                        [inputs, outputs],
                        &mut partial[input * conv.output.pitch + output..],
                        group.start > 0,
                    );
                }
            }
        }
    }
}

const BLOCK_FLOATS: usize = BLOCK_INPUTS * BLOCK_OUTPUTS + STAGGER;

/// Transforms a group's tiles, each with its margin `SIDE` by `SIDE` pixels, to their 36 points.
#[simd]
fn spread<S: Simd, T: transforms::Transform<SIDE, 6>, const SIDE: usize>(
    simd: S,
    plan: &Winograd,
    group: &Range<usize>,
    images: &[f32],
    shape: Shape,
    spectra: &mut [f32],
) {
    for (tile, spectrum) in group.clone().zip(spectra.chunks_exact_mut(tile_floats(shape))) {
        let pixels = plan.locate(tile, shape, (SIDE - TILE) / 2);
        for column in columns(simd, shape.pitch) {
            transform::<S, T, SIDE, 6>(
                simd,
                (images, pixels.shifted(column)),
                (spectrum, Square::packed(column, 6, shape.pitch)),
                false,
            );
        }
    }
}

/// Transforms a group's products back to pixels.
#[simd]
fn gather<S: Simd>(simd: S, plan: &Winograd, group: &Range<usize>, products: &[f32], output: &mut [f32], add: bool) {
    let shape = plan.conv.output;
    for (tile, product) in group.clone().zip(products.chunks_exact(tile_floats(shape))) {
        let pixels = plan.locate(tile, shape, 0);
        for column in columns(simd, shape.pitch) {
            transform::<S, transforms::Output, 6, 4>(
                simd,
                (product, Square::packed(column, 6, shape.pitch)),
                (output, pixels.shifted(column)),
                add,
            );
        }
    }
}

/// Transforms a block of the weight gradient back to its nine taps.
#[simd]
fn gather_taps<S: Simd>(simd: S, conv: &Conv, block: &[f32], size: [usize; 2], partial: &mut [f32], add: bool) {
    for input in 0..size[0] {
        for column in columns(simd, size[1]) {
            let points = Square::packed(input * BLOCK_OUTPUTS + column, 6, BLOCK_FLOATS);
            let taps = Square::packed(input * conv.output.pitch + column, 3, conv.tap_floats());
            transform::<S, transforms::FilterGrad, 6, 3>(simd, (block, points), (partial, taps), add);
        }
    }
}

/// Transforms nine dense taps to their 36 points.
#[simd]
pub fn spread_taps<S: Simd>(simd: S, taps: &[f32], points: &mut [f32], tap_floats: usize) {
    for at in columns(simd, tap_floats) {
        transform::<S, transforms::Filter, 3, 6>(
            simd,
            (taps, Square::packed(at, 3, tap_floats)),
            (points, Square::packed(at, 6, tap_floats)),
            false,
        );
    }
}
