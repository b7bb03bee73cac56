//! The head: a linear layer on each channel's mean, then softmax cross-entropy averaged over the batch.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use crate::net::{
    Head,
    layout::{MOMENT_ROWS, SCORE_FLOATS},
};

#[inline(always)]
fn add_scaled(target: &mut [f32], source: &[f32], factor: f32) {
    for (sum, value) in target.iter_mut().zip(source) {
        *sum += factor * value;
    }
}

/// `batch` counts all the samples of the pass, of which these may be a chunk.
#[simd]
pub fn loss<S: Simd>(_simd: S, head: Head, batch: usize, reads: [&[f32]; 3], writes: [&mut [f32]; 2]) {
    let [moments, parameters, labels] = reads;
    let [scores, logit_gradients] = writes;
    let (weights, biases) = parameters.split_at(head.features.channels * head.classes);
    let features = moments.chunks_exact(MOMENT_ROWS * head.features.pitch);
    for (features, label, score, logits) in
        izip!(features, labels, scores.chunks_exact_mut(SCORE_FLOATS), logit_gradients.chunks_exact_mut(head.classes))
    {
        let label = *label as usize;
        logits.copy_from_slice(biases);
        for (row, feature) in weights.chunks_exact(head.classes).zip(features) {
            add_scaled(logits, row, *feature);
        }
        let best = (0..head.classes).fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
        let highest = logits[best];
        let chosen = logits[label];
        logits.iter_mut().for_each(|logit| *logit = (*logit - highest).exp());
        let total: f32 = logits.iter().sum();
        score[0] = total.ln() + (highest - chosen);
        score[1] = best as f32;
        for (class, logit) in logits.iter_mut().enumerate() {
            *logit = (*logit / total - f32::from(class == label)) / batch as f32;
        }
    }
}

#[simd]
pub fn head_grad<S: Simd>(_simd: S, head: Head, moments: &[f32], logit_gradients: &[f32], gradients: &mut [f32]) {
    gradients.fill(0.0);
    let (weights, biases) = gradients.split_at_mut(head.features.channels * head.classes);
    for (features, above) in
        moments.chunks_exact(MOMENT_ROWS * head.features.pitch).zip(logit_gradients.chunks_exact(head.classes))
    {
        add_scaled(biases, above, 1.0);
        for (row, feature) in weights.chunks_exact_mut(head.classes).zip(features) {
            add_scaled(row, above, *feature);
        }
    }
}

#[simd]
pub fn pool_grad<S: Simd>(_simd: S, head: Head, logit_gradients: &[f32], parameters: &[f32], gradient: &mut [f32]) {
    let shape = head.features;
    for (above, image) in logit_gradients.chunks_exact(head.classes).zip(gradient.chunks_exact_mut(shape.floats())) {
        let (first, rest) = image.split_at_mut(shape.pitch);
        first.fill(0.0);
        for (value, row) in first[..shape.channels].iter_mut().zip(parameters.chunks_exact(head.classes)) {
            *value = row.iter().zip(above).map(|(weight, above)| weight * above).sum::<f32>() / shape.pixels() as f32;
        }
        rest.chunks_exact_mut(shape.pitch).for_each(|pixel| pixel.copy_from_slice(first));
    }
}
