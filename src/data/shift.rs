//! Domain shifts, applied to standardized images.

use ndarray::{ArrayViewMut3, Axis};
use rand::rngs::ChaCha8Rng;

use super::ImageShape;
use crate::{
    experiment::{Shift, ShiftKind},
    random::normal,
};

pub fn apply(shift: Shift, image: &mut [f32], shape: ImageShape, rng: &mut ChaCha8Rng) {
    let strength = shift.strength as f32;
    match shift.kind {
        ShiftKind::Contrast => image.iter_mut().for_each(|value| *value *= strength),
        ShiftKind::Brightness => image.iter_mut().for_each(|value| *value += strength),
        ShiftKind::Noise => image.iter_mut().for_each(|value| *value += strength * normal(rng)),
        ShiftKind::Blur if strength > 1e-3 => blur(image, shape, strength),
        ShiftKind::Style => {
            let [gain, level] = [(strength * normal(rng)).exp(), strength * normal(rng)];
            image.iter_mut().for_each(|value| *value = *value * gain + level);
        }
        // Padding changes the size, so it is added once the others are done.
        ShiftKind::Blur | ShiftKind::Pad => {}
    }
}

/// A Gaussian of `deviation` pixels, cut at three deviations, with the edge pixels repeated.
fn blur(image: &mut [f32], shape: ImageShape, deviation: f32) {
    let reach = (3.0 * deviation).ceil() as usize;
    let bell: Vec<f32> =
        (0..=2 * reach).map(|tap| (-0.5 * (tap.abs_diff(reach) as f32 / deviation).powi(2)).exp()).collect();
    let total: f32 = bell.iter().sum();
    let mut image = ArrayViewMut3::from_shape((shape.height, shape.width, shape.channels), image).expect("one image");
    let mut padded = Vec::new();
    for axis in [Axis(0), Axis(1)] {
        for mut line in image.lanes_mut(axis) {
            padded.clear();
            padded.extend((0..line.len() + 2 * reach).map(|at| line[at.saturating_sub(reach).min(line.len() - 1)]));
            for (value, window) in line.iter_mut().zip(padded.windows(bell.len())) {
                *value = window.iter().zip(&bell).map(|(value, weight)| value * weight).sum::<f32>() / total;
            }
        }
    }
}
