//! Standardized, shifted images in the layout that a network reads.

use std::sync::Arc;

use itertools::izip;
use rand::rngs::ChaCha8Rng;

use super::{Dataset, shift};
use crate::experiment::{Settings, Shift, Split};

/// Where an image's values go in a network's input.
#[derive(Clone, Copy, Debug)]
pub enum InputLayout {
    /// `pitch` floats a pixel.
    ChannelsLast { pitch: usize },
    /// One channel after another, as PyTorch flattens an image, in `len` floats.
    Flat { len: usize },
}

/// Network input, reused from step to step.
#[derive(Default)]
pub struct Batch {
    pub images: Vec<f32>,
    pub labels: Vec<f32>,
    image: Vec<f32>,
}

#[derive(Clone)]
pub struct Feed {
    pub dataset: Arc<Dataset>,
    train_size: usize,
    /// Each channel's mean, and the reciprocal of its deviation, repeated over an image so that one flat loop applies them.
    standardization: Arc<[Vec<f32>; 2]>,
    /// Each channel's mean and deviation, and the range of all, on the scale of [`Dataset::input_scale`].
    pub channel_moments: Vec<[f32; 2]>,
    pub input_range: [f32; 2],
}

impl Feed {
    pub fn new(dataset: Arc<Dataset>, train_size: Option<usize>) -> Self {
        let train_size = train_size.unwrap_or(usize::MAX).min(dataset.train.labels.len());
        let by_channel = standardization(&dataset, train_size);
        let (unit, input_range) = dataset.input_scale();
        let channel_moments = by_channel.iter().map(|(mean, scale)| [mean / unit, scale.recip() / unit]).collect();
        let (means, scales) = by_channel.into_iter().cycle().take(dataset.shape().values()).unzip();
        let standardization = Arc::new([means, scales]);
        Self { dataset, train_size, standardization, channel_moments, input_range }
    }

    pub fn train_labels(&self) -> &[usize] {
        &self.dataset.train.labels[..self.train_size]
    }

    pub fn probe_size(&self, settings: &Settings) -> usize {
        settings.probe_size.min(self.dataset.split(settings.probe_on).labels.len())
    }

    pub fn fill(
        &self,
        batch: &mut Batch,
        split: Split,
        indices: &[usize],
        shifts: &[Shift],
        rng: &mut ChaCha8Rng,
        layout: InputLayout,
    ) {
        let source = self.dataset.split(split);
        let shape = self.dataset.shape();
        let pixels = shape.height * shape.width;
        let (pixel_step, channel_step, sample_len) = match layout {
            InputLayout::ChannelsLast { pitch } => (pitch, 1, pixels * pitch),
            InputLayout::Flat { len } => (1, pixels, len),
        };
        batch.labels.clear();
        batch.labels.extend(indices.iter().map(|index| source.labels[*index] as f32));
        batch.images.resize(indices.len() * sample_len, 0.0);
        batch.image.resize(shape.values(), 0.0);
        for (index, sample) in indices.iter().zip(batch.images.chunks_exact_mut(sample_len)) {
            source.pixels.copy_image(*index, &mut batch.image);
            let [means, scales] = &*self.standardization;
            izip!(&mut batch.image, means, scales).for_each(|(value, mean, scale)| *value = (*value - mean) * scale);
            shifts.iter().for_each(|shift| shift::apply(*shift, &mut batch.image, shape, rng));
            if pixel_step == shape.channels {
                sample[..batch.image.len()].copy_from_slice(&batch.image);
                continue;
            }
            for channel in 0..shape.channels {
                let targets = sample[channel * channel_step..].chunks_mut(pixel_step);
                targets
                    .zip(batch.image.chunks_exact(shape.channels))
                    .for_each(|(target, pixel)| target[0] = pixel[channel]);
            }
        }
    }
}

fn standardization(dataset: &Dataset, train_size: usize) -> Vec<(f32, f32)> {
    let shape = dataset.shape();
    let mut image = vec![0.0; shape.values()];
    dataset.train.pixels.copy_image(0, &mut image);
    // Sums are taken about the first pixel, so that a large offset cannot swallow the variance.
    let origin: Vec<f64> = image[..shape.channels].iter().map(|value| f64::from(*value)).collect();
    let mut sums = vec![(0.0, 0.0); shape.channels];
    for index in 0..train_size {
        dataset.train.pixels.copy_image(index, &mut image);
        for (channel, total) in sums.iter_mut().enumerate() {
            let offsets = image.chunks_exact(shape.channels).map(|pixel| f64::from(pixel[channel]) - origin[channel]);
            *total = offsets.fold(*total, |(sum, squares), offset| (sum + offset, squares + offset * offset));
        }
    }
    let count = train_size as f64 * (shape.height * shape.width) as f64;
    let of_channel = |((sum, squares), origin): ((f64, f64), f64)| {
        let variance = squares / count - (sum / count).powi(2);
        // A constant channel, such as an unused alpha, becomes zeros.
        ((origin + sum / count) as f32, if variance > 0.0 { variance.sqrt().recip() as f32 } else { 1.0 })
    };
    sums.into_iter().zip(origin).map(of_channel).collect()
}
