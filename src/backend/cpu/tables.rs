//! The stack of (sample, channel) tables that the combine steps work on, and a transform's view of its parameters.

use std::{iter::StepBy, ops::Range};

use fearless_simd::{f32x4, prelude::*};

use super::{
    plane::{for_each, map},
    strips::{Strips, strips},
    vector::{Vector, columns, load, splat, store},
};
use crate::{
    net::{
        Normalize, Shape,
        layout::{MOMENT_ROWS, RENORM_MOST_D, RENORM_MOST_R, TRANSFORM_POOLS, logits_at, transform_table},
    },
    norm::{Source, Transform},
};

/// The size of one table. A cell is addressed by its row's start and its column.
#[derive(Clone, Copy)]
pub struct Grid<S> {
    pub simd: S,
    pub samples: usize,
    pub shape: Shape,
}

impl<S: Simd> Grid<S> {
    #[inline(always)]
    pub fn new(simd: S, shape: Shape, moments: &[f32]) -> Self {
        Self { simd, samples: moments.len() / (MOMENT_ROWS * shape.pitch), shape }
    }

    #[inline(always)]
    pub fn columns(self) -> StepBy<Range<usize>> {
        columns(self.simd, self.shape.pitch)
    }

    /// Each strip's column and samples.
    #[inline(always)]
    pub fn strips(self) -> Strips {
        strips(self.simd, self.samples, self.shape.pitch)
    }

    #[inline(always)]
    fn at(self, table: usize, sample: usize, column: usize) -> usize {
        (table * self.samples + sample) * self.shape.pitch + column
    }

    #[inline(always)]
    pub fn get(self, work: &[f32], table: usize, sample: usize, column: usize) -> Vector<S> {
        load(self.simd, work, self.at(table, sample, column))
    }

    #[inline(always)]
    pub fn set(self, work: &mut [f32], table: usize, sample: usize, column: usize, value: Vector<S>) {
        store(self.simd, work, self.at(table, sample, column), value);
    }

    /// Row `row` of a buffer that has `ROWS` rows for each sample.
    #[inline(always)]
    pub fn row<const ROWS: usize>(self, buffer: &[f32], row: usize, sample: usize, column: usize) -> Vector<S> {
        load(self.simd, buffer, (sample * ROWS + row) * self.shape.pitch + column)
    }

    #[inline(always)]
    pub fn set_rows<const ROWS: usize>(
        self,
        buffer: &mut [f32],
        sample: usize,
        column: usize,
        values: [Vector<S>; ROWS],
    ) {
        for (row, value) in values.into_iter().enumerate() {
            store(self.simd, buffer, (sample * ROWS + row) * self.shape.pitch + column, value);
        }
    }

    #[inline(always)]
    pub fn mean(self, moments: &[f32], sample: usize, column: usize) -> Vector<S> {
        self.row::<MOMENT_ROWS>(moments, 0, sample, column)
    }

    #[inline(always)]
    pub fn variance(self, moments: &[f32], sample: usize, column: usize) -> Vector<S> {
        self.row::<MOMENT_ROWS>(moments, 1, sample, column)
    }

    /// Writes each pool's average of table `from` to all of that pool's cells in table `to`.
    /// Means are summed `ABOUT_FIRST`, so that equal values give exactly that value.
    #[inline(always)]
    pub fn average<const ABOUT_FIRST: bool>(self, work: &mut [f32], source: Source, from: usize, to: usize) {
        match source {
            Source::Group(1) | Source::Batch(1) => {
                work.copy_within(self.at(from, 0, 0)..self.at(from + 1, 0, 0), self.at(to, 0, 0))
            }
            Source::Group(size) => self.average_groups::<ABOUT_FIRST>(work, size, from, to),
            Source::Batch(size) => {
                for start in (0..self.samples).step_by(size) {
                    self.average_samples::<ABOUT_FIRST>(work, start..self.samples.min(start + size), from, to);
                }
            }
            Source::Estimates => unreachable!("estimates are not averaged"),
        }
    }

    #[inline(always)]
    fn average_samples<const ABOUT_FIRST: bool>(self, work: &mut [f32], samples: Range<usize>, from: usize, to: usize) {
        let simd = self.simd;
        let pitch = self.shape.pitch;
        for column in self.columns() {
            let origin = if ABOUT_FIRST { self.get(work, from, samples.start, column) } else { splat(simd, 0.0) };
            let mut sum = splat(simd, 0.0);
            for_each(
                simd,
                pitch,
                &(column, samples.clone()),
                [&work[self.at(from, 0, 0)..]],
                #[inline(always)]
                |[value]| sum += value - origin,
            );
            self.set(work, to, samples.start, column, origin + sum / samples.len() as f32);
        }
        let (first, rest) = work[self.at(to, samples.start, 0)..self.at(to, samples.end, 0)].split_at_mut(pitch);
        for ref strip @ (column, _) in strips(simd, samples.len() - 1, pitch) {
            let mean = load(simd, first, column);
            map(
                simd,
                pitch,
                strip,
                [],
                rest,
                #[inline(always)]
                |[], _| mean,
            );
        }
    }

    #[inline(always)]
    fn average_groups<const ABOUT_FIRST: bool>(self, work: &mut [f32], size: usize, from: usize, to: usize) {
        let Shape { channels, pitch, .. } = self.shape;
        let share = 1.0 / size as f32;
        for sample in 0..self.samples {
            let source = self.at(from, sample, 0);
            let target = self.at(to, sample, 0);
            for start in (0..channels / size).map(|group| group * size) {
                let (quads, rest) = work[source + start..][..size].as_chunks::<4>();
                let origin = if ABOUT_FIRST { work[source + start] } else { 0.0 };
                let mut sums = f32x4::splat(self.simd, 0.0);
                for quad in quads {
                    sums += f32x4::from_slice(self.simd, quad) - origin;
                }
                let mean = origin + share * rest.iter().fold(sums.reduce_sum(), |sum, value| sum + (value - origin));
                let (quads, rest) = work[target + start..][..size].as_chunks_mut::<4>();
                quads.fill([mean; 4]);
                rest.fill(mean);
            }
            if pitch > channels {
                work[target + channels..target + pitch].fill(0.0);
            }
        }
    }
}

/// The mean is summed about the first value, so that equal values give exactly that value.
#[inline(always)]
pub fn mean_of<S: Simd>(simd: S, samples: Range<usize>, value: impl Fn(usize) -> Vector<S>) -> Vector<S> {
    let first = value(samples.start);
    let mut sum = splat(simd, 0.0);
    for sample in samples.clone() {
        sum += value(sample) - first;
    }
    first + sum / samples.len() as f32
}

/// One transform with its parameters.
pub struct TransformView<'a> {
    pub transform: &'a Transform,
    /// Its first work table.
    pub tables: usize,
    /// Where its scale row starts among the parameters. The shift row follows.
    pub affine: usize,
    /// Each pool's weight in the mean, and in the variance.
    pub mix: [[f32; Transform::MOST_POOLS]; 2],
    parameters: &'a [f32],
    shape: Shape,
    eps: f32,
}

impl<'a> TransformView<'a> {
    pub fn new(normalize: &'a Normalize, index: usize, parameters: &'a [f32]) -> Self {
        let transform = &normalize.description.transforms[index];
        let shape = normalize.shape;
        let mut mix = [[0.0; Transform::MOST_POOLS]; 2];
        for (moment, mix) in mix.iter_mut().enumerate() {
            let count = transform.logits[moment];
            let mut weights = [1.0; Transform::MOST_POOLS];
            weights[..count].copy_from_slice(&parameters[logits_at(shape, moment)..][..count]);
            crate::norm::softmax(&mut weights[..count]);
            for (weight, pool) in mix.iter_mut().zip(&transform.pools) {
                *weight = pool.places[moment].map_or(0.0, |place| weights[place]);
            }
        }
        Self {
            eps: normalize.eps,
            transform,
            tables: transform_table(&normalize.description, index),
            affine: 2 * index * shape.pitch,
            mix,
            parameters,
            shape,
        }
    }

    /// A pool's tables of D and V.
    #[inline(always)]
    pub fn pool_tables(&self, pool: usize) -> (usize, usize) {
        (self.tables + TRANSFORM_POOLS + 2 * pool, self.tables + TRANSFORM_POOLS + 2 * pool + 1)
    }

    /// Batch Renormalization's r and d for a cell, from the batch's pool and that of the estimates.
    #[inline(always)]
    pub fn correction<S: Simd>(&self, grid: Grid<S>, work: &[f32], sample: usize, column: usize) -> [Vector<S>; 2] {
        let (batch, estimates) = (self.pool_tables(0), self.pool_tables(1));
        let deviation = (grid.get(work, estimates.1, sample, column) + self.eps).sqrt();
        let ratio = (grid.get(work, batch.1, sample, column) + self.eps).sqrt() / deviation;
        let gap = (grid.get(work, estimates.0, sample, column) - grid.get(work, batch.0, sample, column)) / deviation;
        [ratio.max(1.0 / RENORM_MOST_R).min(RENORM_MOST_R), gap.max(-RENORM_MOST_D).min(RENORM_MOST_D)]
    }

    /// The scales (row 0) or shifts (row 1) of a vector of channels.
    #[inline(always)]
    pub fn affine_row<S: Simd>(&self, simd: S, row: usize, column: usize) -> Vector<S> {
        let values = &self.parameters[self.affine + row * self.shape.pitch..];
        match self.transform.affine_span() {
            1 => load(simd, values, column),
            // Past the last group the row holds zeros, as the padding lanes need.
            span => Vector::<S>::from_fn(simd, |lane| values[(column + lane) / span]),
        }
    }

    /// A pool's weights in the mean and in the variance of a vector of channels: 0 where they do not use it.
    #[inline(always)]
    pub fn weights<S: Simd>(&self, simd: S, pool: usize, column: usize) -> (Vector<S>, Vector<S>) {
        let channels = &self.transform.pools[pool].channels;
        let used = match channels.len() == self.shape.channels {
            true => splat(simd, 1.0),
            false => Vector::<S>::from_fn(simd, |lane| f32::from(channels.contains(&(column + lane)))),
        };
        (used * self.mix[0][pool], used * self.mix[1][pool])
    }
}
