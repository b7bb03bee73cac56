//! A U-Net's join: the deeper tensor enlarged by 2, followed by the channels from across the network.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use crate::net::Join;

/// Where each output pixel's source starts in one sample of the deeper tensor.
#[inline(always)]
fn sources(Join { deeper, output, .. }: Join) -> impl Iterator<Item = usize> {
    (0..output.height).flat_map(move |y| (0..output.width).map(move |x| (y / 2 * deeper.width + x / 2) * deeper.pitch))
}

#[simd]
pub fn join<S: Simd>(_simd: S, join: Join, deeper: &[f32], across: &[f32], output: &mut [f32]) {
    let [first, second] = [join.deeper.channels, join.across.channels];
    for (deeper, across, output) in izip!(
        deeper.chunks_exact(join.deeper.floats()),
        across.chunks_exact(join.across.floats()),
        output.chunks_exact_mut(join.output.floats())
    ) {
        for (source, across, output) in
            izip!(sources(join), across.chunks_exact(join.across.pitch), output.chunks_exact_mut(join.output.pitch))
        {
            output[..first].copy_from_slice(&deeper[source..][..first]);
            output[first..][..second].copy_from_slice(&across[..second]);
            output[first + second..].fill(0.0);
        }
    }
}

#[simd]
pub fn join_grad<S: Simd>(_simd: S, join: Join, above: &[f32], deeper: &mut [f32], across: &mut [f32]) {
    let [first, second] = [join.deeper.channels, join.across.channels];
    deeper.fill(0.0);
    across.fill(0.0);
    for (above, deeper, across) in izip!(
        above.chunks_exact(join.output.floats()),
        deeper.chunks_exact_mut(join.deeper.floats()),
        across.chunks_exact_mut(join.across.floats())
    ) {
        for (source, above, across) in
            izip!(sources(join), above.chunks_exact(join.output.pitch), across.chunks_exact_mut(join.across.pitch))
        {
            deeper[source..][..first].iter_mut().zip(above).for_each(|(sum, value)| *sum += value);
            across[..second].copy_from_slice(&above[first..][..second]);
        }
    }
}
