//! Standardized, shifted images in the layout that a network reads.

use std::sync::{Arc, OnceLock};

use itertools::izip;

use super::{Dataset, ImageShape, UNLABELLED, moving::Window, shift};
use crate::{
    experiment::{Augmentation, Settings, Shift, Split},
    random::{Purpose, stream},
};

/// What a batch has in place of the label of a pixel that has none.
pub const NO_LABEL: f32 = -1.0;

/// Images to take, and what to do to them.
pub struct Draw<'a> {
    pub split: Split,
    pub indices: &'a [usize],
    pub shifts: &'a [Shift],
    pub augmentations: &'a [Augmentation],
    /// Pixels to add on each side.
    pub padding: usize,
    /// The stream that noise comes from. Augmentation has one of its own beside it.
    pub stream: (u64, Purpose, u64),
}

impl<'a> Draw<'a> {
    pub fn for_training(settings: &'a Settings, indices: &'a [usize], purpose: Purpose, index: u64) -> Self {
        Self {
            split: Split::Train,
            indices,
            shifts: &settings.train_shift,
            augmentations: &settings.augment,
            padding: 0,
            stream: (settings.seed, purpose, index),
        }
    }

    pub fn for_probing(settings: &'a Settings, indices: &'a [usize]) -> Self {
        Self {
            split: settings.probe_on,
            indices,
            shifts: &settings.test_shift,
            augmentations: &[],
            padding: settings.test_padding(),
            stream: (settings.seed, Purpose::TestShift, 0),
        }
    }
}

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
    /// One for each image, or each mask's, padded to a multiple of 4.
    pub labels: Vec<f32>,
    image: Vec<f32>,
    moved: Vec<f32>,
    mask: Vec<u8>,
}

#[derive(Clone)]
pub struct Feed {
    pub dataset: Arc<Dataset>,
    train_size: usize,
    /// Each channel's mean, and the reciprocal of its deviation, repeated over an image so that one flat loop applies them.
    standardization: Arc<[Vec<f32>; 2]>,
    /// Each channel's median, standardized. Only padding and cropping need it.
    median: Arc<OnceLock<Vec<f32>>>,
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
        Self { dataset, train_size, standardization, median: Arc::default(), channel_moments, input_range }
    }

    pub fn train_labels(&self) -> &[usize] {
        &self.dataset.train.labels[..self.train_size]
    }

    pub fn probe_size(&self, settings: &Settings) -> usize {
        settings.probe_size.min(self.dataset.split(settings.probe_on).labels.len())
    }

    pub fn padded_shape(&self, padding: usize) -> ImageShape {
        let shape = self.dataset.shape();
        ImageShape { height: shape.height + 2 * padding, width: shape.width + 2 * padding, ..shape }
    }

    fn standardize(&self, image: &mut [f32]) {
        let [means, scales] = &*self.standardization;
        izip!(image, means, scales).for_each(|(value, mean, scale)| *value = (*value - mean) * scale);
    }

    fn median(&self) -> &[f32] {
        /// Of a larger set, images are taken at even intervals.
        const MOST_VALUES: usize = 1 << 23;
        self.median.get_or_init(|| {
            let shape = self.dataset.shape();
            let taken = (0..self.train_size).step_by((self.train_size * shape.values()).div_ceil(MOST_VALUES));
            let mut all = vec![0.0; taken.len() * shape.values()];
            taken
                .zip(all.chunks_exact_mut(shape.values()))
                .for_each(|(index, image)| self.dataset.train.pixels.copy_image(index, image));
            let of_channel = |channel: usize| {
                let mut values: Vec<f32> = all[channel..].iter().step_by(shape.channels).copied().collect();
                let middle = values.len() / 2;
                *values.select_nth_unstable_by(middle, f32::total_cmp).1
            };
            let mut pixel: Vec<f32> = (0..shape.channels).map(of_channel).collect();
            self.standardize(&mut pixel);
            pixel
        })
    }

    pub fn fill(&self, batch: &mut Batch, draw: &Draw<'_>, layout: InputLayout) {
        let Draw { indices, stream: (seed, purpose, turn), .. } = *draw;
        let [mut noise, mut moves] = [purpose, Purpose::Augmentation].map(|purpose| stream(seed, purpose, turn));
        let source = self.dataset.split(draw.split);
        let shape = self.dataset.shape();
        let pixels = self.padded_shape(draw.padding).values() / shape.channels;
        let (pixel_step, channel_step, sample_len) = match layout {
            InputLayout::ChannelsLast { pitch } => (pitch, 1, pixels * pitch),
            InputLayout::Flat { len } => (1, pixels, len),
        };
        batch.labels.clear();
        batch.images.resize(indices.len() * sample_len, 0.0);
        batch.image.resize(shape.values(), 0.0);
        for (index, sample) in indices.iter().zip(batch.images.chunks_exact_mut(sample_len)) {
            source.pixels.copy_image(*index, &mut batch.image);
            self.standardize(&mut batch.image);
            draw.shifts.iter().for_each(|shift| shift::apply(*shift, &mut batch.image, shape, &mut noise));
            let window = Window::around(shape, draw.padding).augmented(draw.augmentations, &mut moves);
            let mut image = &batch.image;
            if window != Window::around(shape, 0) {
                batch.moved.clear();
                window.take(&batch.image, shape, self.median(), &mut batch.moved);
                image = &batch.moved;
            }
            if let Some(mask) = source.mask(*index) {
                batch.mask.clear();
                window.take(mask, shape, &[UNLABELLED], &mut batch.mask);
                batch.mask.resize(pixels.next_multiple_of(4), UNLABELLED);
                batch.labels.extend(
                    batch.mask.iter().map(|class| if *class == UNLABELLED { NO_LABEL } else { f32::from(*class) }),
                );
            } else {
                batch.labels.push(source.labels[*index] as f32);
            }
            if pixel_step == shape.channels {
                sample[..image.len()].copy_from_slice(image);
                continue;
            }
            for channel in 0..shape.channels {
                let targets = sample[channel * channel_step..].chunks_mut(pixel_step);
                targets.zip(image.chunks_exact(shape.channels)).for_each(|(target, pixel)| target[0] = pixel[channel]);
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
