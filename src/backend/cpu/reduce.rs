//! Sums over each (sample, channel) plane.
//!
//! Planes are summed in blocks of pixels: a block stays in cache across its channels,
//! blocks overlap in the processor, and long sums lose fewer digits.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use super::vector::{add_to, columns, load, splat, store};
use crate::net::{
    Shape,
    layout::{MOMENT_ROWS, SUM_ROWS},
};

pub const BLOCK_PIXELS: usize = 32;

/// The mean is summed about the plane's first value and the variance about the mean, so a large
/// offset cannot swallow a small spread and a constant plane has a variance of exactly 0.
#[simd]
pub fn reduce<S: Simd>(simd: S, shape: Shape, values: &[f32], moments: &mut [f32]) {
    let (pitch, share) = (shape.pitch, 1.0 / shape.pixels() as f32);
    for (image, moments) in values.chunks_exact(shape.floats()).zip(moments.chunks_exact_mut(MOMENT_ROWS * pitch)) {
        moments.fill(0.0);
        let (means, variances) = moments.split_at_mut(pitch);
        for block in image.chunks(BLOCK_PIXELS * pitch) {
            for column in columns(simd, pitch) {
                let (first, mut sum) = (load(simd, image, column), splat(simd, 0.0));
                for pixel in block.chunks_exact(pitch) {
                    sum += load(simd, pixel, column) - first;
                }
                add_to(simd, means, column, sum);
            }
        }
        for column in columns(simd, pitch) {
            store(simd, means, column, load(simd, means, column).mul_add(share, load(simd, image, column)));
        }
        for block in image.chunks(BLOCK_PIXELS * pitch) {
            for column in columns(simd, pitch) {
                let (mean, mut sum) = (load(simd, means, column), splat(simd, 0.0));
                for pixel in block.chunks_exact(pitch) {
                    let deviation = load(simd, pixel, column) - mean;
                    sum += deviation * deviation;
                }
                add_to(simd, variances, column, sum * share);
            }
        }
    }
}

#[simd]
pub fn firing<S: Simd>(simd: S, shape: Shape, output: &[f32], counts: &mut [f32]) {
    let (pitch, zero, one) = (shape.pitch, splat(simd, 0.0), splat(simd, 1.0));
    counts.fill(0.0);
    for (image, counts) in output.chunks_exact(shape.floats()).zip(counts.chunks_exact_mut(pitch)) {
        for block in image.chunks(BLOCK_PIXELS * pitch) {
            for column in columns(simd, pitch) {
                let mut count = zero;
                for pixel in block.chunks_exact(pitch) {
                    count += load(simd, pixel, column).simd_gt(zero).select(one, zero);
                }
                add_to(simd, counts, column, count);
            }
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
    let ([values, moments, output], pitch, zero) = (reads, shape.pitch, splat(simd, 0.0));
    let (floats, block) = (shape.floats(), BLOCK_PIXELS * pitch);
    sums.fill(0.0);
    let tables = moments.chunks_exact(MOMENT_ROWS * pitch).zip(sums.chunks_exact_mut(SUM_ROWS * pitch));
    for (values, output, gradient, (means, sums)) in
        izip!(values.chunks_exact(floats), output.chunks_exact(floats), gradient.chunks_exact_mut(floats), tables)
    {
        for (values, output, gradient) in izip!(values.chunks(block), output.chunks(block), gradient.chunks_mut(block))
        {
            for column in columns(simd, pitch) {
                let (mean, mut plain, mut weighted) = (load(simd, means, column), zero, zero);
                for (x, y, dy) in
                    izip!(values.chunks_exact(pitch), output.chunks_exact(pitch), gradient.chunks_exact_mut(pitch))
                {
                    let mut passed = load(simd, dy, column);
                    if relu {
                        passed = load(simd, y, column).simd_gt(zero).select(passed, zero);
                        store(simd, dy, column, passed);
                    }
                    plain += passed;
                    weighted += passed * (load(simd, x, column) - mean);
                }
                add_to(simd, sums, column, plain);
                add_to(simd, sums, pitch + column, weighted);
            }
        }
    }
}
