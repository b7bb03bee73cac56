//! A close look at one layer on a few probe images, in test mode.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    data::ImageShape,
    net::{Layer, Shape, layout::*},
};

pub const PERCENTILES: [f64; 5] = [1.0, 20.0, 50.0, 80.0, 99.0];
/// Feature maps are sent for this many channels at most.
const MOST_MAPS: usize = 64;

/// The [`PERCENTILES`] of some values, by nearest rank.
pub fn percentiles(mut values: Vec<f32>) -> [f32; 5] {
    let (last, mut done) = (values.len() - 1, 0);
    PERCENTILES.map(|percent| {
        let rank = (percent / 100.0 * last as f64).round() as usize;
        values[done..].select_nth_unstable_by(rank - done, f32::total_cmp);
        done = rank;
        values[rank]
    })
}

/// One stage's `scale * (x - mean) / deviation + shift`, for one channel of one image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageNumbers {
    pub mean: f32,
    pub deviation: f32,
    pub scale: f32,
    pub shift: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub layer: u16,
    pub image: usize,
    pub images: usize,
    pub label: usize,
    /// The chosen image, channels last.
    pub picture: (ImageShape, Vec<f32>),
    /// Each channel's percentiles on the way into the normalizer, and into the ReLU.
    pub before: Vec<[f32; 5]>,
    pub after: Vec<[f32; 5]>,
    /// The ReLU's input for the chosen image, one channel after another.
    pub maps: (ImageShape, Vec<f32>),
    /// For each channel, its stages on the chosen image.
    pub stages: Vec<Vec<StageNumbers>>,
}

/// A layer's buffers after a pass.
pub struct Activations<'a> {
    pub layer: &'a Layer,
    pub values: Vec<f32>,
    pub skip: Option<Vec<f32>>,
    pub coefficients: &'a [f32],
    pub work: &'a [f32],
    pub parameters: &'a [f32],
}

impl Activations<'_> {
    fn shape(&self) -> Shape {
        self.layer.conv.output
    }

    pub fn samples(&self) -> usize {
        self.values.len() / self.shape().floats()
    }

    fn coefficient(&self, sample: usize, row: usize, channel: usize) -> f32 {
        self.coefficients[(sample * COEFFICIENT_ROWS + row) * self.shape().pitch + channel]
    }

    fn before(&self, channel: usize) -> Vec<f32> {
        self.values[channel..].iter().step_by(self.shape().pitch).copied().collect()
    }

    /// The ReLU's input. No buffer holds it, since the ReLU is fused into the kernel.
    fn after(&self, channel: usize) -> Vec<f32> {
        let (shape, mut values) = (self.shape(), self.before(channel));
        for (sample, plane) in values.chunks_exact_mut(shape.pixels()).enumerate() {
            let [mean, gain, offset] = [0, 1, 2].map(|row| self.coefficient(sample, row, channel));
            plane.iter_mut().for_each(|value| *value = (*value - mean) * gain + offset);
        }
        let skip = self.skip.iter().flat_map(|skip| skip[channel..].iter().step_by(shape.pitch));
        values.iter_mut().zip(skip).for_each(|(value, skip)| *value += skip);
        values
    }

    fn stages(&self, sample: usize, channel: usize) -> Vec<StageNumbers> {
        let (description, pitch) = (&self.layer.description, self.shape().pitch);
        let mut offset = self.coefficient(sample, 0, channel);
        let numbers = |(index, stage): (usize, &crate::norm::Stage)| {
            let table = |table: usize| {
                self.work[((stage_table(description, index) + table) * self.samples() + sample) * pitch + channel]
            };
            let [scale, shift] =
                [0, 1].map(|row| self.parameters[(2 * index + row) * pitch + channel / stage.affine_span()]);
            let numbers = StageNumbers {
                mean: offset - table(STAGE_DEVIATION),
                deviation: table(STAGE_RECIPROCAL).recip(),
                scale,
                shift,
            };
            offset = scale * table(STAGE_RECIPROCAL) * table(STAGE_DEVIATION) + shift;
            numbers
        };
        description.stages.iter().enumerate().map(numbers).collect()
    }

    pub fn inspect(&self, layer: u16, image: usize, label: usize, picture: (ImageShape, Vec<f32>)) -> Inspection {
        let Shape { height, width, channels, .. } = self.shape();
        let after = (0..channels).map(|channel| self.after(channel)).collect_vec();
        let maps = after
            .iter()
            .take(MOST_MAPS)
            .flat_map(|values| &values[image * height * width..][..height * width])
            .copied()
            .collect();
        Inspection {
            layer,
            image,
            images: self.samples(),
            label,
            picture,
            before: (0..channels).map(|channel| percentiles(self.before(channel))).collect(),
            after: after.into_iter().map(percentiles).collect(),
            maps: (ImageShape { height, width, channels: channels.min(MOST_MAPS) }, maps),
            stages: (0..channels).map(|channel| self.stages(image, channel)).collect(),
        }
    }
}
