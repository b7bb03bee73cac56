//! Standardizes each position over its own channels: z = (x - m) r, with r = 1 / sqrt(mean((x - m)²) + eps).
//!
//! Backward, dx = r (dz - mean(dz) - z mean(dz z)). Without centring, m is 0 and mean(dz) drops out.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::vector::{Vector, columns, lanes_of, load, splat, store};
use crate::{net::Shape, norm::Pixelwise};

struct Position<S: Simd> {
    simd: S,
    pitch: usize,
    /// 1 in the last vector's channels, and 0 in its padding.
    last_lanes: Vector<S>,
    share: f32,
    centred: bool,
    eps: f32,
}

impl<S: Simd> Position<S> {
    #[inline(always)]
    fn new(simd: S, shape: Shape, form: Pixelwise, eps: f32) -> Self {
        let last = shape.pitch - lanes_of(simd);
        let last_lanes = Vector::<S>::from_fn(simd, |lane| f32::from(last + lane < shape.channels));
        Self { simd, pitch: shape.pitch, last_lanes, share: 1.0 / shape.channels as f32, centred: form.centred, eps }
    }

    /// A vector of values less a level, with the padding left at 0.
    #[inline(always)]
    fn less(&self, values: &[f32], column: usize, level: f32) -> Vector<S> {
        let differences = load(self.simd, values, column) - level;
        if column + lanes_of(self.simd) == self.pitch { differences * self.last_lanes } else { differences }
    }

    #[inline(always)]
    fn level(&self, values: &[f32]) -> f32 {
        if !self.centred {
            return 0.0;
        }
        let mut sum = splat(self.simd, 0.0);
        for column in columns(self.simd, self.pitch) {
            sum += self.less(values, column, values[0]);
        }
        values[0] + sum.reduce_sum() * self.share
    }

    /// m and r.
    #[inline(always)]
    fn statistics(&self, values: &[f32]) -> (f32, f32) {
        let mean = self.level(values);
        let mut squares = splat(self.simd, 0.0);
        for column in columns(self.simd, self.pitch) {
            let deviation = self.less(values, column, mean);
            squares += deviation * deviation;
        }
        (mean, (squares.reduce_sum() * self.share + self.eps).sqrt().recip())
    }
}

#[simd]
pub fn pixelwise<S: Simd>(simd: S, shape: Shape, form: Pixelwise, eps: f32, values: &[f32], output: &mut [f32]) {
    let position = Position::new(simd, shape, form, eps);
    for (values, output) in values.chunks_exact(shape.pitch).zip(output.chunks_exact_mut(shape.pitch)) {
        let (mean, reciprocal) = position.statistics(values);
        for column in columns(simd, shape.pitch) {
            store(simd, output, column, position.less(values, column, mean) * reciprocal);
        }
    }
}

#[simd]
pub fn pixelwise_grad<S: Simd>(simd: S, shape: Shape, form: Pixelwise, eps: f32, above: &[f32], values: &mut [f32]) {
    let position = Position::new(simd, shape, form, eps);
    for (above, values) in above.chunks_exact(shape.pitch).zip(values.chunks_exact_mut(shape.pitch)) {
        let (mean, reciprocal) = position.statistics(values);
        let level = position.level(above);
        let mut along = splat(simd, 0.0);
        for column in columns(simd, shape.pitch) {
            along += load(simd, above, column) * position.less(values, column, mean);
        }
        let slope = along.reduce_sum() * position.share * reciprocal * reciprocal;
        for column in columns(simd, shape.pitch) {
            let gradient = position.less(above, column, level) - position.less(values, column, mean) * slope;
            store(simd, values, column, gradient * reciprocal);
        }
    }
}
