//! Applies each (sample, channel) plane's coefficients, forward and backward.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use super::{
    plane::map,
    strips::strips,
    vector::{load, splat},
};
use crate::net::{
    Shape,
    layout::{COEFFICIENT_ROWS, SLOPE_ROWS},
};

#[simd]
pub fn apply<S: Simd>(simd: S, shape: Shape, relu: bool, add_skip: bool, reads: [&[f32]; 3], output: &mut [f32]) {
    let [values, coefficients, skip] = reads;
    let pitch = shape.pitch;
    let floats = shape.floats();
    let zero = splat(simd, 0.0);
    // A comparison, not a maximum, so that NaN goes on to the loss and is seen there.
    let floor = splat(simd, if relu { 0.0 } else { f32::NEG_INFINITY });
    let tables = coefficients.chunks_exact(COEFFICIENT_ROWS * pitch);
    for (values, skip, output, table) in
        izip!(values.chunks_exact(floats), skip.chunks_exact(floats), output.chunks_exact_mut(floats), tables)
    {
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            let mean = load(simd, table, column);
            let gain = load(simd, table, pitch + column);
            let offset = load(simd, table, 2 * pitch + column);
            map(
                simd,
                pitch,
                strip,
                [values, skip],
                output,
                #[inline(always)]
                |[x, skip], _| {
                    let normalized = (x - mean).mul_add(gain, offset);
                    let value = if add_skip { normalized + skip } else { normalized };
                    value.simd_lt(floor).select(zero, value)
                },
            );
        }
    }
}

#[simd]
pub fn apply_grad<S: Simd>(simd: S, shape: Shape, above: &[f32], slopes: &[f32], values: &mut [f32]) {
    let pitch = shape.pitch;
    let floats = shape.floats();
    let tables = slopes.chunks_exact(SLOPE_ROWS * pitch);
    for (values, above, table) in izip!(values.chunks_exact_mut(floats), above.chunks_exact(floats), tables) {
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            let mean = load(simd, table, column);
            let gain = load(simd, table, pitch + column);
            let slope = load(simd, table, 2 * pitch + column);
            let level = load(simd, table, 3 * pitch + column);
            map(
                simd,
                pitch,
                strip,
                [above],
                values,
                #[inline(always)]
                |[dy], x| dy.mul_add(gain, (x - mean).mul_add(slope, level)),
            );
        }
    }
}
