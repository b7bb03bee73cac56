//! The head at each position, with softmax cross-entropy summed over the labelled pixels that the position stands for.
//!
//! With n such pixels, of which n_k are of class k, the gradient of logit k is n p_k - n_k.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use itertools::izip;

use super::vector::{Scratch, add_to, columns, load, splat, store};
use crate::net::{
    Head, MaskHead,
    layout::{PER_LABEL, SCORE_FLOATS},
};

/// The head's matrix with a row of channels for each class, padded as the features are.
#[inline(always)]
fn by_class<'a>(head: Head, parameters: &[f32], rows: &'a mut [f32]) -> &'a [f32] {
    rows.fill(0.0);
    for (channel, weights) in parameters.chunks_exact(head.classes).take(head.features.channels).enumerate() {
        for (row, weight) in rows.chunks_exact_mut(head.features.pitch).zip(weights) {
            row[channel] = *weight;
        }
    }
    rows
}

#[simd]
pub fn mask_loss<S: Simd>(
    simd: S,
    mask: MaskHead,
    learns: bool,
    reads: [&[f32]; 3],
    writes: [&mut [f32]; 2],
    scratch: &mut Scratch,
) {
    let [features, parameters, labels] = reads;
    let [scores, logit_gradients] = writes;
    let MaskHead { head: head @ Head { features: shape, classes }, height, width, factor } = mask;
    let [rows, logits, _] = scratch;
    let rows = by_class(head, parameters, rows.first(classes * shape.pitch));
    let (logits, powers) = logits.first(2 * classes).split_at_mut(classes);
    let biases = &parameters[shape.channels * classes..];
    let mut gradients = logit_gradients.chunks_exact_mut(classes);
    for (features, labels, scores) in izip!(
        features.chunks_exact(shape.floats()),
        labels.chunks_exact(mask.label_floats()),
        scores.chunks_exact_mut(mask.score_floats())
    ) {
        let places = (0..shape.height).flat_map(|y| (0..shape.width).map(move |x| (y * factor, x * factor)));
        for (features, score, (top, left)) in
            izip!(features.chunks_exact(shape.pitch), scores.chunks_exact_mut(SCORE_FLOATS), places)
        {
            for (logit, row, bias) in izip!(&mut *logits, rows.chunks_exact(shape.pitch), biases) {
                let mut sum = splat(simd, 0.0);
                for column in columns(simd, shape.pitch) {
                    sum += load(simd, features, column) * load(simd, row, column);
                }
                *logit = sum.reduce_sum() + bias;
            }
            let best = (0..classes).fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
            powers.iter_mut().zip(&*logits).for_each(|(power, logit)| *power = (logit - logits[best]).exp());
            let total: f32 = powers.iter().sum();
            let square =
                (top..height.min(top + factor)).flat_map(|y| &labels[y * width..][left..width.min(left + factor)]);
            let square = square.filter(|label| **label >= 0.0).map(|label| *label as usize);
            let (count, gaps) = square
                .clone()
                .fold((0.0, 0.0), |(count, gaps), label| (count + 1.0, gaps + (logits[best] - logits[label])));
            score[0] = count * total.ln() + gaps;
            score[1] = best as f32;
            if learns && let Some(gradient) = gradients.next() {
                gradient.iter_mut().zip(&*powers).for_each(|(slope, power)| *slope = power * (count / total));
                square.for_each(|label| gradient[label] -= 1.0);
            }
        }
    }
}

#[simd]
pub fn mask_grad<S: Simd>(simd: S, head: Head, reads: [&[f32]; 4], writes: [&mut [f32]; 2], scratch: &mut Scratch) {
    let [features, logit_gradients, parameters, controls] = reads;
    let [below, shares] = writes;
    let Head { features: shape, classes } = head;
    let [rows, sums, _] = scratch;
    let rows = by_class(head, parameters, rows.first(classes * shape.pitch));
    let sums = sums.first(classes * shape.pitch);
    for (features, above, below, share) in izip!(
        features.chunks_exact(shape.floats()),
        logit_gradients.chunks_exact(shape.pixels() * classes),
        below.chunks_exact_mut(shape.floats()),
        shares.chunks_exact_mut(parameters.len())
    ) {
        let (of_weights, of_biases) = share.split_at_mut(shape.channels * classes);
        sums.fill(0.0);
        of_biases.fill(0.0);
        for (features, above, below) in
            izip!(features.chunks_exact(shape.pitch), above.chunks_exact(classes), below.chunks_exact_mut(shape.pitch))
        {
            of_biases.iter_mut().zip(above).for_each(|(sum, slope)| *sum += slope * controls[PER_LABEL]);
            for column in columns(simd, shape.pitch) {
                let feature = load(simd, features, column);
                let mut gradient = splat(simd, 0.0);
                for (class, slope) in above.iter().enumerate() {
                    let slope = slope * controls[PER_LABEL];
                    gradient += load(simd, rows, class * shape.pitch + column) * slope;
                    add_to(simd, sums, class * shape.pitch + column, feature * slope);
                }
                store(simd, below, column, gradient);
            }
        }
        for (index, gradient) in of_weights.iter_mut().enumerate() {
            *gradient = sums[index % classes * shape.pitch + index / classes];
        }
    }
}

#[simd]
pub fn total<S: Simd>(_simd: S, shares: &[f32], total: &mut [f32]) {
    total.fill(0.0);
    for share in shares.chunks_exact(total.len()) {
        total.iter_mut().zip(share).for_each(|(sum, value)| *sum += value);
    }
}
