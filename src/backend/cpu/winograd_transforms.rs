//! The transforms of Winograd's F(4x4, 3x3), on a vector of channels at a time.
//!
//! A tile is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`, and the weight gradient is `Gᵀ [(A dy Aᵀ) ⊙ (Bᵀ d B)] G`.
//! The matrices evaluate polynomials at 0, ±NEAR, ±FAR and infinity. These points lose
//! fewer digits than the textbook's ±1 and ±2, and with fused multiply-add they cost the same.
#![allow(unsafe_code, reason = "bounds are checked once a tile, not once a vector")]
#![expect(clippy::needless_range_loop, reason = "fixed bounds unroll into registers")]

use fearless_simd::prelude::*;

use super::vector::{Vector, lanes_of, splat};

const NEAR: f32 = 0.625;
const FAR: f32 = 1.5;
const NEAR2: f32 = NEAR * NEAR;
const FAR2: f32 = FAR * FAR;
/// The reciprocals of Lagrange's denominators at 0, ±NEAR and ±FAR.
const AT_ZERO: f32 = 1.0 / (NEAR2 * FAR2);
const AT_NEAR: f32 = 1.0 / (2.0 * NEAR2 * (NEAR2 - FAR2));
const AT_FAR: f32 = 1.0 / (2.0 * FAR2 * (FAR2 - NEAR2));

/// A matrix that takes `FROM` values to `TO`.
pub trait Transform<const FROM: usize, const TO: usize> {
    fn line<S: Simd>(values: [Vector<S>; FROM]) -> [Vector<S>; TO];
}

/// Bᵀ
pub struct Input;
/// Aᵀ
pub struct Output;
/// G
pub struct Filter;
/// A
pub struct OutputGrad;
/// Gᵀ
pub struct FilterGrad;

impl Transform<6, 6> for Input {
    #[inline(always)]
    fn line<S: Simd>(d: [Vector<S>; 6]) -> [Vector<S>; 6] {
        let near_even = d[2].mul_add(-FAR2, d[4]);
        let near_odd = d[1].mul_add(-FAR2, d[3]);
        let far_even = d[2].mul_add(-NEAR2, d[4]);
        let far_odd = d[1].mul_add(-NEAR2, d[3]);
        [
            d[0].mul_add(NEAR2 * FAR2, d[2].mul_add(-NEAR2 - FAR2, d[4])),
            near_odd.mul_add(NEAR, near_even),
            near_odd.mul_add(-NEAR, near_even),
            far_odd.mul_add(FAR, far_even),
            far_odd.mul_add(-FAR, far_even),
            d[1].mul_add(NEAR2 * FAR2, d[3].mul_add(-NEAR2 - FAR2, d[5])),
        ]
    }
}

impl Transform<6, 4> for Output {
    #[inline(always)]
    fn line<S: Simd>(m: [Vector<S>; 6]) -> [Vector<S>; 4] {
        let near_even = m[1] + m[2];
        let near_odd = m[1] - m[2];
        let far_even = m[3] + m[4];
        let far_odd = m[3] - m[4];
        [
            m[0] + near_even + far_even,
            near_odd.mul_add(NEAR, far_odd * FAR),
            near_even.mul_add(NEAR2, far_even * FAR2),
            near_odd.mul_add(NEAR * NEAR2, far_odd.mul_add(FAR * FAR2, m[5])),
        ]
    }
}

impl Transform<3, 6> for Filter {
    #[inline(always)]
    fn line<S: Simd>(g: [Vector<S>; 3]) -> [Vector<S>; 6] {
        let near_even = g[2].mul_add(NEAR2, g[0]) * AT_NEAR;
        let far_even = g[2].mul_add(FAR2, g[0]) * AT_FAR;
        [
            g[0] * AT_ZERO,
            g[1].mul_add(NEAR * AT_NEAR, near_even),
            g[1].mul_add(-NEAR * AT_NEAR, near_even),
            g[1].mul_add(FAR * AT_FAR, far_even),
            g[1].mul_add(-FAR * AT_FAR, far_even),
            g[2],
        ]
    }
}

impl Transform<4, 6> for OutputGrad {
    #[inline(always)]
    fn line<S: Simd>(y: [Vector<S>; 4]) -> [Vector<S>; 6] {
        let near_even = y[2].mul_add(NEAR2, y[0]);
        let near_odd = y[3].mul_add(NEAR2, y[1]);
        let far_even = y[2].mul_add(FAR2, y[0]);
        let far_odd = y[3].mul_add(FAR2, y[1]);
        [
            y[0],
            near_odd.mul_add(NEAR, near_even),
            near_odd.mul_add(-NEAR, near_even),
            far_odd.mul_add(FAR, far_even),
            far_odd.mul_add(-FAR, far_even),
            y[3],
        ]
    }
}

impl Transform<6, 3> for FilterGrad {
    #[inline(always)]
    fn line<S: Simd>(u: [Vector<S>; 6]) -> [Vector<S>; 3] {
        let near_even = (u[1] + u[2]) * AT_NEAR;
        let far_even = (u[3] + u[4]) * AT_FAR;
        [
            u[0].mul_add(AT_ZERO, near_even + far_even),
            (u[1] - u[2]).mul_add(NEAR * AT_NEAR, (u[3] - u[4]) * (FAR * AT_FAR)),
            near_even.mul_add(NEAR2, far_even.mul_add(FAR2, u[5])),
        ]
    }
}

/// A square of vectors within a slice, of which only some rows and columns may exist.
#[derive(Clone, Copy)]
pub struct Square {
    /// Where the first vector that exists is.
    pub start: usize,
    pub down: usize,
    pub across: usize,
    /// The first and one past the last that exist. The rest read as zeros, and are not written.
    pub rows: [usize; 2],
    pub columns: [usize; 2],
}

impl Square {
    /// `side` by `side` vectors, evenly spaced row after row.
    #[inline(always)]
    pub fn packed(start: usize, side: usize, step: usize) -> Self {
        Self { start, down: side * step, across: step, rows: [0, side], columns: [0, side] }
    }

    #[inline(always)]
    pub fn shifted(self, by: usize) -> Self {
        Self { start: self.start + by, ..self }
    }

    #[inline(always)]
    fn at(self, y: usize, x: usize) -> Option<usize> {
        let exists = y >= self.rows[0] && y < self.rows[1] && x >= self.columns[0] && x < self.columns[1];
        exists.then(|| self.start + (y - self.rows[0]) * self.down + (x - self.columns[0]) * self.across)
    }

    #[inline(always)]
    fn fits(self, lanes: usize, len: usize) -> bool {
        self.at(self.rows[1].wrapping_sub(1), self.columns[1].wrapping_sub(1)).is_some_and(|last| last + lanes <= len)
    }
}

/// Applies `T` down the columns of a square, then along its rows. The result replaces `to`, or is added to it.
#[inline(always)]
pub fn transform<S: Simd, T: Transform<FROM, TO>, const FROM: usize, const TO: usize>(
    simd: S,
    (source, from): (&[f32], Square),
    (target, to): (&mut [f32], Square),
    add: bool,
) {
    let lanes = lanes_of(simd);
    assert!(from.fits(lanes, source.len()) && to.fits(lanes, target.len()));
    let mut half = [[splat(simd, 0.0); FROM]; TO];
    for x in 0..FROM {
        let mut column = [splat(simd, 0.0); FROM];
        for y in 0..FROM {
            if let Some(at) = from.at(y, x) {
                // SAFETY: the assertion bounds the square's far corner.
                column[y] = Vector::<S>::from_slice(simd, unsafe { source.get_unchecked(at..at + lanes) });
            }
        }
        let line = T::line::<S>(column);
        for y in 0..TO {
            half[y][x] = line[y];
        }
    }
    for y in 0..TO {
        let line = T::line::<S>(half[y]);
        for x in 0..TO {
            if let Some(at) = to.at(y, x) {
                // SAFETY: the assertion bounds the square's far corner.
                let slot = unsafe { target.get_unchecked_mut(at..at + lanes) };
                (if add { line[x] + Vector::<S>::from_slice(simd, slot) } else { line[x] }).store_slice(slot);
            }
        }
    }
}
