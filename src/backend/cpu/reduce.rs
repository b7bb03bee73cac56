//! Sums over each (sample, channel) plane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use super::{
    plane::{for_each, map},
    strips::strips,
    vector::{add_to, columns, load, splat, store},
};
use crate::net::{
    Shape,
    layout::{MOMENT_ROWS, SUM_ROWS},
};

#[inline(always)]
fn clear<S: Simd>(simd: S, table: &mut [f32]) {
    for at in columns(simd, table.len()) {
        store(simd, table, at, splat(simd, 0.0));
    }
}

/// The mean is summed about the plane's first value and the variance about the mean, so a large
/// offset cannot swallow a small spread and a constant plane has a variance of exactly 0.
#[simd]
pub fn reduce<S: Simd>(simd: S, shape: Shape, values: &[f32], moments: &mut [f32]) {
    let pitch = shape.pitch;
    let share = 1.0 / shape.pixels() as f32;
    clear(simd, moments);
    for (image, moments) in values.chunks_exact(shape.floats()).zip(moments.chunks_exact_mut(MOMENT_ROWS * pitch)) {
        let (means, variances) = moments.split_at_mut(pitch);
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            // Two sums take turns, so that neither waits on its last addition.
            let first = load(simd, image, column);
            let mut sums = [splat(simd, 0.0); 2];
            for_each(
                simd,
                pitch,
                strip,
                [image],
                #[inline(always)]
                |[x]| sums = [sums[1], sums[0] + (x - first)],
            );
            add_to(simd, means, column, sums[0] + sums[1]);
        }
        for column in columns(simd, pitch) {
            store(simd, means, column, load(simd, means, column).mul_add(share, load(simd, image, column)));
        }
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            let mean = load(simd, means, column);
            let mut sums = [splat(simd, 0.0); 2];
            for_each(
                simd,
                pitch,
                strip,
                [image],
                #[inline(always)]
                |[x]| sums = [sums[1], (x - mean).mul_add(x - mean, sums[0])],
            );
            add_to(simd, variances, column, (sums[0] + sums[1]) * share);
        }
    }
}

#[simd]
pub fn firing<S: Simd>(simd: S, shape: Shape, output: &[f32], counts: &mut [f32]) {
    let pitch = shape.pitch;
    let zero = splat(simd, 0.0);
    let one = splat(simd, 1.0);
    clear(simd, counts);
    for (image, counts) in output.chunks_exact(shape.floats()).zip(counts.chunks_exact_mut(pitch)) {
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            let mut count = zero;
            for_each(
                simd,
                pitch,
                strip,
                [image],
                #[inline(always)]
                |[y]| count += y.simd_gt(zero).select(one, zero),
            );
            add_to(simd, counts, column, count);
        }
    }
}

#[simd]
pub fn reduce_grad<S: Simd>(
    simd: S,
    shape: Shape,
    relu: bool,
    reads: [&[f32]; 3],
    gradient: &mut [f32],
    sums: &mut [f32],
) {
    let [values, moments, output] = reads;
    let pitch = shape.pitch;
    let floats = shape.floats();
    let zero = splat(simd, 0.0);
    clear(simd, sums);
    let tables = moments.chunks_exact(MOMENT_ROWS * pitch).zip(sums.chunks_exact_mut(SUM_ROWS * pitch));
    for (values, output, gradient, (means, sums)) in
        izip!(values.chunks_exact(floats), output.chunks_exact(floats), gradient.chunks_exact_mut(floats), tables)
    {
        for ref strip @ (column, _) in strips(simd, shape.pixels(), pitch) {
            let mean = load(simd, means, column);
            let mut plain = zero;
            let mut weighted = zero;
            map(
                simd,
                pitch,
                strip,
                [values, output],
                gradient,
                #[inline(always)]
                |[x, y], above| {
                    let passed = if relu { y.simd_gt(zero).select(above, zero) } else { above };
                    plain += passed;
                    weighted += passed * (x - mean);
                    passed
                },
            );
            add_to(simd, sums, column, plain);
            add_to(simd, sums, pitch + column, weighted);
        }
    }
}
