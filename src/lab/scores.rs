//! From what a pass leaves for each sample or position, to its loss, accuracy and mIoU.

use itertools::{Itertools, izip};

use crate::{
    data::NO_LABEL,
    net::{Architecture, layout::SCORE_FLOATS},
};

pub(super) struct Scores {
    pub loss: f32,
    pub accuracy: f32,
    /// Only masks have it.
    pub miou: Option<f32>,
}

/// At least 1, since a batch with no label has no loss to share out.
pub(super) fn count_labels(labels: &[f32]) -> usize {
    labels.iter().filter(|label| **label != NO_LABEL).count().max(1)
}

pub(super) fn mean_loss(scores: &[f32], labels: usize) -> f64 {
    scores.iter().step_by(SCORE_FLOATS).map(|loss| f64::from(*loss)).sum::<f64>() / labels as f64
}

/// The class that the network answers in the place of each label.
pub(super) fn answers(net: &Architecture, scores: &[f32]) -> Vec<usize> {
    let Some(head) = net.mask_head() else {
        return scores.chunks_exact(SCORE_FLOATS).map(|score| score[1] as usize).collect();
    };
    let positions = head.positions().pad_using(head.label_floats(), |_| 0).collect_vec();
    let samples = scores.chunks_exact(head.score_floats());
    samples.flat_map(|own| positions.iter().map(|position| own[position * SCORE_FLOATS + 1] as usize)).collect()
}

impl Scores {
    pub fn of(net: &Architecture, scores: &[f32], labels: &[f32]) -> Self {
        let [mut truths, mut answered, mut right] = [(); 3].map(|()| vec![0.0f64; net.classes]);
        for (answer, label) in answers(net, scores).into_iter().zip(labels).filter(|(_, label)| **label != NO_LABEL) {
            truths[*label as usize] += 1.0;
            answered[answer] += 1.0;
            right[answer] += f64::from(answer == *label as usize);
        }
        let present = izip!(&truths, &answered, &right).filter(|(truths, ..)| **truths > 0.0);
        let overlaps = present.map(|(truths, answered, right)| right / (truths + answered - right)).collect_vec();
        let count = count_labels(labels);
        Self {
            loss: mean_loss(scores, count) as f32,
            accuracy: (right.iter().sum::<f64>() / count as f64) as f32,
            miou: net.mask_factor.map(|_| (overlaps.iter().sum::<f64>() / overlaps.len().max(1) as f64) as f32),
        }
    }
}
