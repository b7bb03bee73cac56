//! One sample's pixels, read and written a strip at a time.
#![allow(unsafe_code, reason = "bounds are checked once a strip, not once a vector")]

use std::ops::Range;

use fearless_simd::prelude::*;

use super::vector::{Vector, lanes_of};

/// Calls `visit` for each pixel of a strip with a vector from each source, and the target's own. The target gets what it returns.
#[inline(always)]
pub fn map<S: Simd, const N: usize>(
    simd: S,
    pitch: usize,
    (column, pixels): &(usize, Range<usize>),
    sources: [&[f32]; N],
    target: &mut [f32],
    mut visit: impl FnMut([Vector<S>; N], Vector<S>) -> Vector<S>,
) {
    let lanes = lanes_of(simd);
    assert!(column + lanes <= pitch && pixels.end * pitch <= target.len());
    let mut at = pixels.start * pitch + column;
    for_each(
        simd,
        pitch,
        &(*column, pixels.clone()),
        sources,
        #[inline(always)]
        |vectors| {
            // SAFETY: `at` is this pixel's, and the assertion bounds the last.
            let slot = unsafe { target.get_unchecked_mut(at..at + lanes) };
            visit(vectors, Vector::<S>::from_slice(simd, slot)).store_slice(slot);
            at += pitch;
        },
    );
}

/// Calls `visit` for each pixel of a strip with a vector from each source.
#[inline(always)]
pub fn for_each<S: Simd, const N: usize>(
    simd: S,
    pitch: usize,
    (column, pixels): &(usize, Range<usize>),
    sources: [&[f32]; N],
    mut visit: impl FnMut([Vector<S>; N]),
) {
    let lanes = lanes_of(simd);
    assert!(column + lanes <= pitch && sources.iter().all(|source| pixels.end * pitch <= source.len()));
    for pixel in pixels.clone() {
        let at = pixel * pitch + column;
        let mut vectors = [Vector::<S>::splat(simd, 0.0); N];
        for index in 0..N {
            // SAFETY: the assertion bounds the last pixel.
            vectors[index] = Vector::<S>::from_slice(simd, unsafe { sources[index].get_unchecked(at..at + lanes) });
        }
        visit(vectors);
    }
}
