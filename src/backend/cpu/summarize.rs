//! Pools a layer's tables over all samples, which leaves one row of channels for each statistic.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    tables::{Grid, mean_of},
    vector::{splat, store},
};
use crate::net::{Normalize, layout::*};

#[simd]
pub fn summarize<S: Simd>(simd: S, normalize: &Normalize, reads: [&[f32]; 3], summary: &mut [f32]) {
    let [moments, work, counts] = reads;
    let grid = Grid::new(simd, normalize.shape, moments);
    // The last transform's z is r (A u + d).
    let last = transform_table(&normalize.description, normalize.description.transforms.len() - 1);
    let samples = grid.samples as f32;
    for column in grid.columns() {
        let mut rows = [splat(simd, 0.0); SUMMARY_ROWS];
        let mean = mean_of(
            simd,
            0..grid.samples,
            #[inline(always)]
            |sample| grid.mean(moments, sample, column),
        );
        let z_mean = mean_of(
            simd,
            0..grid.samples,
            #[inline(always)]
            |sample| {
                grid.get(work, last + TRANSFORM_RECIPROCAL, sample, column)
                    * grid.get(work, last + TRANSFORM_DEVIATION, sample, column)
            },
        );
        for sample in 0..grid.samples {
            let deviation = grid.mean(moments, sample, column) - mean;
            let variance = grid.variance(moments, sample, column);
            let reciprocal = grid.get(work, last + TRANSFORM_RECIPROCAL, sample, column);
            let z_gain = reciprocal * grid.get(work, last + TRANSFORM_GAIN, sample, column);
            let z_deviation = reciprocal * grid.get(work, last + TRANSFORM_DEVIATION, sample, column) - z_mean;
            rows[INPUT_VARIANCE] += deviation * deviation + variance;
            rows[MEAN_SCATTER] += deviation * deviation;
            rows[Z_VARIANCE] += z_deviation * z_deviation + z_gain * z_gain * variance;
            rows[FIRING] += grid.row::<1>(counts, 0, sample, column);
        }
        for sample in 0..grid.samples {
            let deviation = grid.mean(moments, sample, column) - mean;
            let excess =
                deviation * deviation + grid.variance(moments, sample, column) - rows[INPUT_VARIANCE] / samples;
            rows[VARIANCE_SCATTER] += excess * excess;
        }
        for row in &mut rows {
            *row /= samples;
        }
        rows[INPUT_MEAN] = mean;
        rows[Z_MEAN] = z_mean;
        rows[FIRING] /= grid.shape.pixels() as f32;
        for (row, value) in rows.into_iter().enumerate() {
            store(simd, summary, row * grid.shape.pitch + column, value);
        }
    }
}
