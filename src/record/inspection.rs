//! A close look at one layer on a few probe images, in test mode.

use serde::{Deserialize, Serialize};

use crate::data::ImageShape;

const PERCENTILES: [f64; 5] = [1.0, 20.0, 50.0, 80.0, 99.0];

/// The [`PERCENTILES`] of some values, by nearest rank.
pub fn percentiles(mut values: Vec<f32>) -> [f32; 5] {
    let last = values.len() - 1;
    let mut done = 0;
    PERCENTILES.map(|percent| {
        let rank = (percent / 100.0 * last as f64).round() as usize;
        values[done..].select_nth_unstable_by(rank - done, f32::total_cmp);
        done = rank;
        values[rank]
    })
}

/// One transform's `scale * (x - mean) / deviation + shift`, for one channel of one image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransformNumbers {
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
    /// For each channel, its transforms on the chosen image.
    pub transforms: Vec<Vec<TransformNumbers>>,
}

/// One probe image on its way through the whole network, in test mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub image: usize,
    pub images: usize,
    /// Standardized, with the test shift, and channels last.
    pub picture: (ImageShape, Vec<f32>),
    /// For each site, its first few channels after the ReLU, one after another.
    pub maps: Vec<(ImageShape, Vec<f32>)>,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Class {
        label: usize,
        probabilities: Vec<f32>,
    },
    /// A class for each of the picture's pixels.
    Mask {
        truth: Vec<u8>,
        predicted: Vec<u8>,
    },
}
