//! Turns the table of means and variances into each plane's coefficients, for any normalizer.
//!
//! With u = x - m, a transform's input is A u + M, starting from A = 1 and M = m. With P a pool's average:
//! D = M - P(M), V = P(A²v + D²), d = Σ w D, r = 1 / sqrt(Σ w' V + eps), then A, M <- γ r A, γ r d + β.
//! Without centring, D and d are M. Renormalization puts its two corrections into γ and β.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    tables::{Grid, TransformView, mean_of},
    vector::{load, splat, store},
};
use crate::{
    net::{Normalize, layout::*},
    norm::{Source, Tracking, Transform},
};

#[simd]
pub fn combine<S: Simd>(simd: S, normalize: &Normalize, reads: [&[f32]; 2], writes: [&mut [f32]; 3]) {
    let [moments, parameters] = reads;
    let [estimates, work, coefficients] = writes;
    let grid = Grid::new(simd, normalize.shape, moments);
    for (column, samples) in grid.strips() {
        for sample in samples {
            grid.set(work, GAIN, sample, column, splat(simd, 1.0));
            grid.set(work, OFFSET, sample, column, grid.mean(moments, sample, column));
        }
    }
    // Renormalization compares with the estimates from before this step.
    let first = TransformView::new(normalize, 0, parameters);
    if first.transform.renormalized {
        measure_pool(grid, &first, 1, moments, estimates, work);
    }
    if normalize.description.tracking != Tracking::Off {
        track(grid, normalize, moments, estimates);
    }
    for index in 0..normalize.description.transforms.len() {
        let view = TransformView::new(normalize, index, parameters);
        for pool in 0..view.transform.pools.len() - usize::from(view.transform.renormalized) {
            measure_pool(grid, &view, pool, moments, estimates, work);
        }
        mix_pools(grid, &view, normalize.eps, work);
    }
    for (column, samples) in grid.strips() {
        for sample in samples {
            let gain = grid.get(work, GAIN, sample, column);
            let offset = grid.get(work, OFFSET, sample, column);
            grid.set_rows::<COEFFICIENT_ROWS>(
                coefficients,
                sample,
                column,
                [grid.mean(moments, sample, column), gain, offset],
            );
        }
    }
}

#[inline(always)]
fn track<S: Simd>(grid: Grid<S>, normalize: &Normalize, moments: &[f32], estimates: &mut [f32]) {
    let simd = grid.simd;
    let pitch = grid.shape.pitch;
    let tracking = normalize.description.tracking;
    let count = grid.samples as f32 * grid.shape.pixels() as f32;
    let correction = if tracking == Tracking::Unbiased { count / (count - 1.0).max(1.0) } else { 1.0 };
    for column in grid.columns() {
        let old_mean = load(simd, estimates, column);
        let old_variance = load(simd, estimates, pitch + column);
        let mean = mean_of(
            simd,
            0..grid.samples,
            #[inline(always)]
            |sample| grid.mean(moments, sample, column),
        );
        let centre = if tracking == Tracking::AboutEstimate { old_mean } else { mean };
        let mut spread = splat(simd, 0.0);
        for sample in 0..grid.samples {
            let deviation = grid.mean(moments, sample, column) - centre;
            spread += deviation.mul_add(deviation, grid.variance(moments, sample, column));
        }
        let variance = spread * (correction / grid.samples as f32);
        let new = normalize.stat_momentum;
        let old = 1.0 - normalize.stat_momentum;
        store(simd, estimates, column, mean * new + old_mean * old);
        store(simd, estimates, pitch + column, variance * new + old_variance * old);
    }
}

/// Fills a pool's tables of D and V.
#[inline(always)]
fn measure_pool<S: Simd>(
    grid: Grid<S>,
    view: &TransformView<'_>,
    pool: usize,
    moments: &[f32],
    estimates: &[f32],
    work: &mut [f32],
) {
    let source = view.transform.pools[pool].source;
    let (deviations, variances) = view.pool_tables(pool);
    if source == Source::Estimates {
        for (column, samples) in grid.strips() {
            let mean = load(grid.simd, estimates, column);
            let variance = load(grid.simd, estimates, grid.shape.pitch + column);
            let (mean, variance) = if view.transform.centred {
                (mean, variance)
            } else {
                (splat(grid.simd, 0.0), mean.mul_add(mean, variance))
            };
            for sample in samples {
                grid.set(work, deviations, sample, column, grid.get(work, OFFSET, sample, column) - mean);
                grid.set(work, variances, sample, column, variance);
            }
        }
        return;
    }
    if view.transform.centred {
        grid.average::<true>(work, source, OFFSET, deviations);
    }
    for (column, samples) in grid.strips() {
        for sample in samples {
            let gain = grid.get(work, GAIN, sample, column);
            let offset = grid.get(work, OFFSET, sample, column);
            let deviation =
                if view.transform.centred { offset - grid.get(work, deviations, sample, column) } else { offset };
            grid.set(work, deviations, sample, column, deviation);
            grid.set(
                work,
                variances,
                sample,
                column,
                deviation.mul_add(deviation, gain * gain * grid.variance(moments, sample, column)),
            );
        }
    }
    grid.average::<false>(work, source, variances, variances);
}

#[inline(always)]
fn mix_pools<S: Simd>(grid: Grid<S>, view: &TransformView<'_>, eps: f32, work: &mut [f32]) {
    let simd = grid.simd;
    let pools = view.transform.pools.len();
    let zero = splat(simd, 0.0);
    let one = splat(simd, 1.0);
    let mut weights = [(zero, zero); Transform::MOST_POOLS];
    for (column, samples) in grid.strips() {
        let scale = view.affine_row(simd, 0, column);
        let shift = view.affine_row(simd, 1, column);
        for (pool, weight) in weights[..pools].iter_mut().enumerate() {
            *weight = view.weights(simd, pool, column);
        }
        for sample in samples {
            let mut deviation = zero;
            let mut variance = splat(simd, eps);
            for (pool, (in_mean, in_variance)) in weights[..pools].iter().enumerate() {
                let (deviations, variances) = view.pool_tables(pool);
                deviation += *in_mean * grid.get(work, deviations, sample, column);
                variance += *in_variance * grid.get(work, variances, sample, column);
            }
            if pools == 0 || !view.transform.centred {
                deviation = grid.get(work, OFFSET, sample, column);
            }
            let reciprocal = if pools == 0 { one } else { one / variance.sqrt() };
            let (scale, shift) = match view.transform.renormalized {
                true => {
                    let [ratio, gap] = view.correction(grid, work, sample, column);
                    (scale * ratio, scale.mul_add(gap, shift))
                }
                false => (scale, shift),
            };
            let gain = grid.get(work, GAIN, sample, column);
            grid.set(work, view.tables + TRANSFORM_GAIN, sample, column, gain);
            grid.set(work, view.tables + TRANSFORM_RECIPROCAL, sample, column, reciprocal);
            grid.set(work, view.tables + TRANSFORM_DEVIATION, sample, column, deviation);
            grid.set(work, GAIN, sample, column, scale * reciprocal * gain);
            grid.set(work, OFFSET, sample, column, (scale * reciprocal).mul_add(deviation, shift));
        }
    }
}
