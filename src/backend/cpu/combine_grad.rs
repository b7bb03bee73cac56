//! The gradient of [`super::combine`], from gA = Σ dy u and gM = G = Σ dy. For each transform in reverse, with A its input's:
//!
//! t = gA A + gM d; dγ = Σ r t; dβ = Σ gM; gd = γ r gM; gs = -γ r³ t / 2. Each pool not frozen has E = w' P(gs), and
//! gM <- gd + Σ (2 E D - w P(gd)); gA <- γ r gA + 2 A v Σ E; gv += A² Σ E.
//! At the end dx = A dy + (2 gv / S) u + (gM - A G) / S, with the final A and S pixels.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    tables::{Grid, TransformView},
    vector::{add_to, lanes_of, splat},
};
use crate::{
    net::{Normalize, layout::*},
    norm::{Source, Transform},
};

#[simd]
pub fn combine_grad<S: Simd>(simd: S, normalize: &Normalize, reads: [&[f32]; 4], writes: [&mut [f32]; 3]) {
    let [moments, sums, parameters, coefficients] = reads;
    let [work, slopes, gradients] = writes;
    let grid = Grid::new(simd, normalize.shape, moments);
    gradients.fill(0.0);
    for (column, samples) in grid.strips() {
        for sample in samples {
            grid.set(work, OFFSET, sample, column, grid.row::<SUM_ROWS>(sums, 0, sample, column));
            grid.set(work, GAIN, sample, column, grid.row::<SUM_ROWS>(sums, 1, sample, column));
            grid.set(work, VARIANCE_GRAD, sample, column, splat(simd, 0.0));
        }
    }
    for index in (0..normalize.description.transforms.len()).rev() {
        let view = TransformView::new(normalize, index, parameters);
        through_affine(grid, &view, work, gradients);
        if view.transform.is_switched() {
            through_switch(grid, &view, work, gradients);
        }
        for (pool, _) in view.transform.pools.iter().enumerate().filter(|(_, pool)| pool.source != Source::Estimates) {
            through_pool(grid, &view, pool, moments, work);
        }
    }
    let share = 1.0 / grid.shape.pixels() as f32;
    for (column, samples) in grid.strips() {
        for sample in samples {
            let gain = grid.row::<COEFFICIENT_ROWS>(coefficients, 1, sample, column);
            let slope = grid.get(work, VARIANCE_GRAD, sample, column) * (2.0 * share);
            let level =
                (grid.get(work, OFFSET, sample, column) - gain * grid.row::<SUM_ROWS>(sums, 0, sample, column)) * share;
            grid.set_rows::<SLOPE_ROWS>(
                slopes,
                sample,
                column,
                [grid.mean(moments, sample, column), gain, slope, level],
            );
        }
    }
}

#[inline(always)]
fn through_affine<S: Simd>(grid: Grid<S>, view: &TransformView<'_>, work: &mut [f32], gradients: &mut [f32]) {
    let simd = grid.simd;
    let span = view.transform.affine_span();
    for (column, samples) in grid.strips() {
        let scale = view.affine_row(simd, 0, column);
        let mut totals = [splat(simd, 0.0); 2];
        for sample in samples {
            let gain_grad = grid.get(work, GAIN, sample, column);
            let offset_grad = grid.get(work, OFFSET, sample, column);
            let reciprocal = grid.get(work, view.tables + TRANSFORM_RECIPROCAL, sample, column);
            let along = gain_grad * grid.get(work, view.tables + TRANSFORM_GAIN, sample, column)
                + offset_grad * grid.get(work, view.tables + TRANSFORM_DEVIATION, sample, column);
            let mut factor = scale * reciprocal;
            let mut scale_grad = reciprocal * along;
            if view.transform.renormalized {
                let [ratio, gap] = view.correction(grid, work, sample, column);
                factor *= ratio;
                scale_grad = ratio * scale_grad + gap * offset_grad;
            }
            totals[0] += scale_grad;
            totals[1] += offset_grad;
            grid.set(work, GAIN, sample, column, factor * gain_grad);
            grid.set(work, OFFSET, sample, column, factor * offset_grad);
            grid.set(work, DEVIATION_GRAD, sample, column, factor * offset_grad);
            grid.set(work, SPREAD_GRAD, sample, column, factor * along * reciprocal * reciprocal * -0.5);
        }
        for (row, total) in totals.into_iter().enumerate() {
            let target = &mut gradients[view.affine + row * grid.shape.pitch..];
            match span {
                1 => add_to(simd, target, column, total),
                _ => (0..lanes_of(simd)).for_each(|lane| target[(column + lane) / span] += total[lane]),
            }
        }
    }
}

/// A softmax's gradient is w (h - Σ w h), where h = Σ gd D for the mean and Σ gs V for the variance.
#[inline(always)]
fn through_switch<S: Simd>(grid: Grid<S>, view: &TransformView<'_>, work: &[f32], gradients: &mut [f32]) {
    let pools = view.transform.pools.len();
    for (moment, upstream) in
        [DEVIATION_GRAD, SPREAD_GRAD].into_iter().enumerate().filter(|(moment, _)| view.transform.logits[*moment] > 0)
    {
        let mut pulls = [0.0; Transform::MOST_POOLS];
        for (pool, pull) in pulls[..pools].iter_mut().enumerate() {
            let mut sum = splat(grid.simd, 0.0);
            for (column, samples) in grid.strips() {
                for sample in samples {
                    sum += grid.get(work, upstream, sample, column)
                        * grid.get(work, view.pool_tables(pool).0 + moment, sample, column);
                }
            }
            *pull = sum.reduce_sum();
        }
        let weights = &view.mix[moment][..pools];
        let average: f32 = weights.iter().zip(pulls).map(|(weight, pull)| weight * pull).sum();
        for (pool, weight) in weights.iter().enumerate() {
            if let Some(place) = view.transform.pools[pool].places[moment] {
                gradients[logits_at(grid.shape, moment) + place] = weight * (pulls[pool] - average);
            }
        }
    }
}

#[inline(always)]
fn through_pool<S: Simd>(grid: Grid<S>, view: &TransformView<'_>, pool: usize, moments: &[f32], work: &mut [f32]) {
    let source = view.transform.pools[pool].source;
    grid.average::<false>(work, source, SPREAD_GRAD, SPARE);
    if view.transform.centred {
        grid.average::<false>(work, source, DEVIATION_GRAD, SPARE + 1);
    }
    for (column, samples) in grid.strips() {
        let (in_mean, in_variance) = view.weights(grid.simd, pool, column);
        for sample in samples {
            let spread = in_variance * grid.get(work, SPARE, sample, column);
            let mut offset_grad = grid.get(work, OFFSET, sample, column)
                + spread * grid.get(work, view.pool_tables(pool).0, sample, column) * 2.0;
            if view.transform.centred {
                offset_grad -= in_mean * grid.get(work, SPARE + 1, sample, column);
            }
            let gain = grid.get(work, view.tables + TRANSFORM_GAIN, sample, column);
            let gain_grad =
                grid.get(work, GAIN, sample, column) + spread * gain * grid.variance(moments, sample, column) * 2.0;
            grid.set(work, OFFSET, sample, column, offset_grad);
            grid.set(work, GAIN, sample, column, gain_grad);
            grid.set(
                work,
                VARIANCE_GRAD,
                sample,
                column,
                grid.get(work, VARIANCE_GRAD, sample, column) + spread * gain * gain,
            );
        }
    }
}
