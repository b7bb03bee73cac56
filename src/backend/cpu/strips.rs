//! The order in which kernels walk a plane: a block of rows at a time, and within it one vector of columns at a time.
//!
//! A block stays in cache across its columns, a column's coefficients stay in registers down the
//! block, and sums over separate blocks overlap in the processor and lose fewer digits.

use std::ops::Range;

use fearless_simd::Simd;

use super::vector::lanes_of;

const BLOCK_ROWS: usize = 28;

/// Yields each strip's column, and its rows.
pub struct Strips {
    column: usize,
    row: usize,
    rows: usize,
    pitch: usize,
    lanes: usize,
}

#[inline(always)]
pub fn strips<S: Simd>(simd: S, rows: usize, pitch: usize) -> Strips {
    Strips { column: 0, row: 0, rows, pitch, lanes: lanes_of(simd) }
}

impl Iterator for Strips {
    type Item = (usize, Range<usize>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.column == self.pitch {
            self.column = 0;
            self.row += BLOCK_ROWS;
        }
        self.column += self.lanes;
        (self.row < self.rows).then(|| (self.column - self.lanes, self.row..self.rows.min(self.row + BLOCK_ROWS)))
    }
}
