//! Dropout whose mask is a hash of the step's key, the layer and the value's place, so nothing is stored.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::net::{Shape, layout::DROPOUT_KEY};

/// A multiply-xorshift mixer with the published "lowbias32" constants.
#[inline(always)]
fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x7feb_352d);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
    bits ^ (bits >> 16)
}

#[simd]
pub fn dropout<S: Simd>(
    _simd: S,
    shape: Shape,
    rate: f32,
    salt: u32,
    first_sample: usize,
    controls: &[f32],
    values: &mut [f32],
) {
    let key = mix(mix(controls[DROPOUT_KEY] as u32) ^ salt);
    let scale = 1.0 / (1.0 - rate);
    for (pixel, values) in (first_sample * shape.pixels()..).zip(values.chunks_exact_mut(shape.pitch)) {
        let first = (pixel * shape.channels) as u32;
        for (channel, value) in values.iter_mut().enumerate() {
            let draw = (mix(mix(first + channel as u32) ^ key) >> 8) as f32 / 16_777_216.0;
            *value *= if draw < rate { 0.0 } else { scale };
        }
    }
}
