//! From stored weights to the filters that convolutions read, and gradients back again.
//!
//! Weight Standardization is ŵ = (w - mean) s, with s = 1 / sqrt(unbiased variance + eps).
//! Its gradient is s (g - mean(g) - ŵ Σ gŵ / (n - 1)).

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    vector::{Scratch, Vector, columns, lanes_of, load, splat, store},
    winograd::spread_taps,
};
use crate::net::{Conv, layout::WS_EPS};

/// The mean and the scale s of a vector of filters.
#[inline(always)]
fn statistics<S: Simd>(simd: S, conv: &Conv, weights: &[f32], column: usize) -> (Vector<S>, Vector<S>) {
    let count = conv.fan_in() as f32;
    let rows = weights.chunks_exact(conv.output.pitch);
    let mut sum = splat(simd, 0.0);
    let mut squares = splat(simd, 0.0);
    for row in rows.clone() {
        sum += load(simd, row, column);
    }
    let mean = sum / count;
    for row in rows {
        let deviation = load(simd, row, column) - mean;
        squares += deviation * deviation;
    }
    (mean, splat(simd, 1.0) / (squares / (count - 1.0) + WS_EPS).sqrt())
}

/// Calls `visit` with the stored and the dense offset of each run of weights that is contiguous in both, and its length.
#[inline(always)]
fn for_each_run(conv: &Conv, mut visit: impl FnMut(usize, usize, usize)) {
    let pitch = conv.output.pitch;
    let inputs = conv.group_inputs();
    let outputs = conv.group_outputs();
    for tap in 0..conv.taps() {
        let stored = tap * inputs * pitch;
        let dense = tap * conv.tap_floats();
        if conv.groups == 1 {
            visit(stored, dense, inputs * pitch);
            continue;
        }
        for input in 0..conv.input.channels {
            let first = input / inputs * outputs;
            visit(stored + input % inputs * pitch + first, dense + input * pitch + first, outputs);
        }
    }
}

pub fn filter<S: Simd>(
    simd: S,
    conv: &Conv,
    standardize: bool,
    both_ways: bool,
    weights: &[f32],
    filter: &mut [f32],
    scratch: &mut Scratch,
) {
    let [standardized, dense, mirrored] = scratch;
    let weights =
        if standardize { standardize_into(simd, conv, weights, standardized.first(weights.len())) } else { weights };
    let dense_floats = conv.taps() * conv.tap_floats();
    let (forward, backward) = filter.split_at_mut(conv.mirror_offset().min(filter.len()));
    // Entries outside the groups are never written, so in the filter itself they stay zero.
    let taps = if conv.winograd { dense.first(dense_floats) } else { &mut forward[..dense_floats] };
    if conv.winograd && conv.input.pitch > conv.input.channels {
        taps.fill(0.0);
    }
    for_each_run(conv, |stored, dense, len| taps[dense..dense + len].copy_from_slice(&weights[stored..stored + len]));
    if both_ways {
        mirror(simd, conv, taps, if conv.winograd { mirrored.first(dense_floats) } else { backward });
    }
    if conv.winograd {
        spread_taps(simd, dense.first(dense_floats), forward, conv.tap_floats());
        if both_ways {
            spread_taps(simd, mirrored.first(dense_floats), backward, conv.tap_floats());
        }
    }
}

#[simd]
fn standardize_into<'a, S: Simd>(simd: S, conv: &Conv, weights: &[f32], standardized: &'a mut [f32]) -> &'a [f32] {
    let pitch = conv.output.pitch;
    for column in columns(simd, pitch) {
        let (mean, scale) = statistics(simd, conv, weights, column);
        for (row, target) in weights.chunks_exact(pitch).zip(standardized.chunks_exact_mut(pitch)) {
            store(simd, target, column, (load(simd, row, column) - mean) * scale);
        }
    }
    standardized
}

/// Reverses the taps and transposes each. A square of vectors is transposed by zipping its halves log₂(lanes) times.
#[simd]
#[expect(clippy::needless_range_loop, reason = "fixed bounds unroll into registers")]
fn mirror<S: Simd>(simd: S, conv: &Conv, taps: &[f32], mirrored: &mut [f32]) {
    const MOST_LANES: usize = 16;
    let lanes = lanes_of(simd);
    let inputs = conv.input.pitch;
    let outputs = conv.output.pitch;
    for (tap, target) in taps.chunks_exact(conv.tap_floats()).rev().zip(mirrored.chunks_exact_mut(conv.tap_floats())) {
        for input in columns(simd, inputs) {
            for output in columns(simd, outputs) {
                let mut square = [splat(simd, 0.0); MOST_LANES];
                for row in 0..lanes {
                    square[row] = load(simd, tap, (input + row) * outputs + output);
                }
                for _ in 0..lanes.ilog2() {
                    let before = square;
                    for row in 0..lanes / 2 {
                        square[2 * row] = before[row].zip_low(before[row + lanes / 2]);
                        square[2 * row + 1] = before[row].zip_high(before[row + lanes / 2]);
                    }
                }
                for row in 0..lanes {
                    store(simd, target, (output + row) * inputs + input, square[row]);
                }
            }
        }
    }
}

#[simd]
pub fn filter_grad<S: Simd>(
    simd: S,
    conv: &Conv,
    standardize: bool,
    partials: &[f32],
    weights: &[f32],
    gradients: &mut [f32],
) {
    let dense_floats = conv.taps() * conv.tap_floats();
    for_each_run(
        conv,
        #[inline(always)]
        |stored, dense, len| {
            let total = &mut gradients[stored..stored + len];
            total.copy_from_slice(&partials[dense..dense + len]);
            for partial in partials.chunks_exact(dense_floats).skip(1) {
                for (sum, part) in total.iter_mut().zip(&partial[dense..dense + len]) {
                    *sum += part;
                }
            }
        },
    );
    let pitch = conv.output.pitch;
    let count = conv.fan_in() as f32;
    for column in columns(simd, if standardize { pitch } else { 0 }) {
        let (mean, scale) = statistics(simd, conv, weights, column);
        let mut sum = splat(simd, 0.0);
        let mut along = splat(simd, 0.0);
        for (row, gradient) in weights.chunks_exact(pitch).zip(gradients.chunks_exact(pitch)) {
            sum += load(simd, gradient, column);
            along += load(simd, gradient, column) * (load(simd, row, column) - mean);
        }
        let average = sum / count;
        let slope = along * scale * scale / (count - 1.0);
        for (row, gradient) in weights.chunks_exact(pitch).zip(gradients.chunks_exact_mut(pitch)) {
            let projected = load(simd, gradient, column) - average - (load(simd, row, column) - mean) * slope;
            store(simd, gradient, column, projected * scale);
        }
    }
}
