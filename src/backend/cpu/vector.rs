//! Small helpers over the widest vector of floats.

use std::{iter::StepBy, ops::Range};

use fearless_simd::prelude::*;

pub type Vector<S> = <S as Simd>::f32s;

#[inline(always)]
pub fn lanes_of<S: Simd>(_: S) -> usize {
    Vector::<S>::LEN
}

/// Where each vector of a row starts.
#[inline(always)]
pub fn columns<S: Simd>(simd: S, pitch: usize) -> StepBy<Range<usize>> {
    (0..pitch).step_by(lanes_of(simd))
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::<S>::splat(simd, value)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> Vector<S> {
    Vector::<S>::from_slice(simd, &values[at..at + Vector::<S>::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(_: S, values: &mut [f32], at: usize, vector: Vector<S>) {
    vector.store_slice(&mut values[at..at + Vector::<S>::LEN]);
}

#[inline(always)]
pub fn add_to<S: Simd>(simd: S, values: &mut [f32], at: usize, vector: Vector<S>) {
    store(simd, values, at, load(simd, values, at) + vector);
}

/// Floats that start on a cache line.
#[derive(Default)]
pub struct Aligned(Vec<f32>);

impl Aligned {
    const LINE: usize = 16;

    /// The first `len` floats, growing if need be. Fresh memory is zero; after growth the old contents are gone.
    pub fn first(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + Self::LINE {
            self.0 = vec![0.0; len + Self::LINE];
        }
        let start = self.0.as_ptr().align_offset(Self::LINE * size_of::<f32>());
        &mut self.0[start..start + len]
    }
}

/// A thread's working memory, which no kernel expects to find as it left it.
pub type Scratch = [Aligned; 3];
