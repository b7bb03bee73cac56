//! Applies each (sample, channel) plane's coefficients, forward and backward.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use super::{
    reduce::BLOCK_PIXELS,
    vector::{columns, load, splat, store},
};
use crate::net::{
    Shape,
    layout::{COEFFICIENT_ROWS, SLOPE_ROWS},
};

#[simd]
pub fn apply<S: Simd>(simd: S, shape: Shape, relu: bool, add_skip: bool, reads: [&[f32]; 3], output: &mut [f32]) {
    let ([values, coefficients, skip], pitch, zero) = (reads, shape.pitch, splat(simd, 0.0));
    let (floats, block) = (shape.floats(), BLOCK_PIXELS * pitch);
    // A comparison, not a maximum, so that NaN goes on to the loss and is seen there.
    let floor = splat(simd, if relu { 0.0 } else { f32::NEG_INFINITY });
    let tables = coefficients.chunks_exact(COEFFICIENT_ROWS * pitch);
    for (values, skip, output, table) in
        izip!(values.chunks_exact(floats), skip.chunks_exact(floats), output.chunks_exact_mut(floats), tables)
    {
        for (values, skip, output) in izip!(values.chunks(block), skip.chunks(block), output.chunks_mut(block)) {
            for column in columns(simd, pitch) {
                let (mean, gain, offset) = (
                    load(simd, table, column),
                    load(simd, table, pitch + column),
                    load(simd, table, 2 * pitch + column),
                );
                for (x, skip, y) in
                    izip!(values.chunks_exact(pitch), skip.chunks_exact(pitch), output.chunks_exact_mut(pitch))
                {
                    let mut value = (load(simd, x, column) - mean).mul_add(gain, offset);
                    if add_skip {
                        value += load(simd, skip, column);
                    }
                    store(simd, y, column, value.simd_lt(floor).select(zero, value));
                }
            }
        }
    }
}

#[simd]
pub fn apply_grad<S: Simd>(simd: S, shape: Shape, reads: [&[f32]; 3], gradient: &mut [f32]) {
    let ([values, above, slopes], pitch) = (reads, shape.pitch);
    let (floats, block) = (shape.floats(), BLOCK_PIXELS * pitch);
    let tables = slopes.chunks_exact(SLOPE_ROWS * pitch);
    for (values, above, gradient, table) in
        izip!(values.chunks_exact(floats), above.chunks_exact(floats), gradient.chunks_exact_mut(floats), tables)
    {
        for (values, above, gradient) in izip!(values.chunks(block), above.chunks(block), gradient.chunks_mut(block)) {
            for column in columns(simd, pitch) {
                let (mean, gain) = (load(simd, table, column), load(simd, table, pitch + column));
                let (slope, level) = (load(simd, table, 2 * pitch + column), load(simd, table, 3 * pitch + column));
                for (x, dy, dx) in
                    izip!(values.chunks_exact(pitch), above.chunks_exact(pitch), gradient.chunks_exact_mut(pitch))
                {
                    let through_statistics = (load(simd, x, column) - mean).mul_add(slope, level);
                    store(simd, dx, column, load(simd, dy, column).mul_add(gain, through_statistics));
                }
            }
        }
    }
}
