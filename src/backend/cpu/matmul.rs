//! The one matrix product behind every convolution.
//!
//! `c[row.1 + j] (+)= Σ a[row.0 + step.0] * b[step.1 + j]`, summed over steps. Tables of offsets
//! stand in for strides, so patches are read where they lie and nothing is unfolded.
#![allow(unsafe_code, reason = "bounds are checked once a product, not once a multiply")]

use std::{ops::Range, slice};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::vector::{Vector, lanes_of, splat};

type Pair = [u32; 2];

/// Pairs of offsets that never decrease, so the last pair bounds them all.
pub struct Table(Vec<Pair>);

#[derive(Clone, Copy)]
pub struct Offsets<'a>(&'a [Pair]);

impl FromIterator<(usize, usize)> for Table {
    fn from_iter<I: IntoIterator<Item = (usize, usize)>>(pairs: I) -> Self {
        let narrow = |offset| u32::try_from(offset).expect("buffers are small enough for 32-bit offsets");
        let pairs: Vec<Pair> = pairs.into_iter().map(|(first, second)| [narrow(first), narrow(second)]).collect();
        assert!(pairs.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]), "offsets never decrease");
        Self(pairs)
    }
}

impl Table {
    pub fn strided(count: usize, first_step: usize, second_step: usize) -> Self {
        (0..count).map(|index| (index * first_step, index * second_step)).collect()
    }

    pub fn all(&self) -> Offsets<'_> {
        Offsets(&self.0)
    }

    pub fn first(&self, count: usize) -> Offsets<'_> {
        Offsets(&self.0[..count])
    }
}

#[derive(Clone)]
pub struct Product<'a> {
    pub rows: Offsets<'a>,
    pub steps: Offsets<'a>,
    /// Whole vectors only.
    pub columns: Range<usize>,
    /// Whether to add to `c`, not replace it.
    pub add: bool,
}

#[simd]
pub fn multiply<S: Simd>(simd: S, product: &Product<'_>, a: &[f32], b: &[f32], c: &mut [f32]) {
    let lanes = lanes_of(simd);
    let columns = &product.columns;
    let Some(last_row) = product.rows.0.last() else { return };
    assert!(columns.len().is_multiple_of(lanes) && last_row[1] as usize + columns.end <= c.len());
    if let Some(last_step) = product.steps.0.last() {
        assert!(
            (last_row[0] as usize + last_step[0] as usize) < a.len() && last_step[1] as usize + columns.end <= b.len()
        );
    }
    // A tile fills the registers: 32 with AVX-512 or NEON, else 16.
    let roomy = lanes == 16 || cfg!(target_arch = "aarch64");
    let mut column = columns.start;
    while column < columns.end {
        let left = (columns.end - column) / lanes;
        // SAFETY: the assertions above bound every offset, and each arm takes at most `left` vectors.
        column += lanes
            * unsafe {
                match left {
                    1 => panel::<S, 8, 1>(simd, product, column, a, b, c),
                    3 if roomy => panel::<S, 8, 3>(simd, product, column, a, b, c),
                    _ if roomy => panel::<S, 8, 2>(simd, product, column, a, b, c),
                    _ => panel::<S, 4, 2>(simd, product, column, a, b, c),
                }
            };
    }
}

/// Computes `WIDE` vectors of columns from `column` on, and returns `WIDE`.
///
/// # Safety
/// Every offset of the product, with these columns, lies within its slice.
#[inline(always)]
unsafe fn panel<S: Simd, const TALL: usize, const WIDE: usize>(
    simd: S,
    product: &Product<'_>,
    column: usize,
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
) -> usize {
    let (tiles, rest) = product.rows.0.as_chunks::<TALL>();
    let a = a.as_ptr();
    let b = b.as_ptr().wrapping_add(column);
    let c = c.as_mut_ptr().wrapping_add(column);
    // SAFETY: as the caller promises.
    unsafe {
        for rows in tiles {
            tile::<S, TALL, WIDE>(simd, product, rows, a, b, c);
        }
        let (fours, rest) = rest.as_chunks::<4>();
        for rows in fours.iter().filter(|_| TALL > 4) {
            tile::<S, 4, WIDE>(simd, product, rows, a, b, c);
        }
        let (twos, ones) = rest.as_chunks::<2>();
        for rows in twos {
            tile::<S, 2, WIDE>(simd, product, rows, a, b, c);
        }
        for row in ones {
            tile::<S, 1, WIDE>(simd, product, &[*row], a, b, c);
        }
    }
    WIDE
}

/// # Safety
/// As for [`panel`].
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed bounds unroll into registers")]
unsafe fn tile<S: Simd, const TALL: usize, const WIDE: usize>(
    simd: S,
    product: &Product<'_>,
    rows: &[Pair; TALL],
    a: *const f32,
    b: *const f32,
    c: *mut f32,
) {
    let lanes = lanes_of(simd);
    let mut sums = [[splat(simd, 0.0); WIDE]; TALL];
    let mut starts = [a; TALL];
    for i in 0..TALL {
        starts[i] = a.wrapping_add(rows[i][0] as usize);
    }
    // SAFETY: as the caller promises.
    unsafe {
        for step in product.steps.0 {
            let mut across = [splat(simd, 0.0); WIDE];
            for j in 0..WIDE {
                across[j] =
                    Vector::<S>::from_slice(simd, slice::from_raw_parts(b.add(step[1] as usize + j * lanes), lanes));
            }
            for i in 0..TALL {
                let value = splat(simd, *starts[i].add(step[0] as usize));
                for j in 0..WIDE {
                    sums[i][j] = value.mul_add(across[j], sums[i][j]);
                }
            }
        }
        for i in 0..TALL {
            for j in 0..WIDE {
                let target = slice::from_raw_parts_mut(c.add(rows[i][1] as usize + j * lanes), lanes);
                let sum = if product.add { sums[i][j] + Vector::<S>::from_slice(simd, target) } else { sums[i][j] };
                sum.store_slice(target);
            }
        }
    }
}
