//! Labelled images in memory.

use anyhow::Result;
use ndarray::{Array3, Array4};
use serde::{Deserialize, Serialize};

use super::shapes::{self, Style};
use crate::{experiment::Split, spelling::fold};

const LAYOUT: &str = "pixels are in standard layout";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl ImageShape {
    pub fn values(self) -> usize {
        self.height * self.width * self.channels
    }
}

/// (N, H, W, C) in standard layout. Bytes stay bytes, at a quarter of the memory.
pub enum Pixels {
    Bytes(Array4<u8>),
    Floats(Array4<f32>),
}

impl Pixels {
    pub fn dim(&self) -> (usize, ImageShape) {
        let (count, height, width, channels) = match self {
            Self::Bytes(pixels) => pixels.dim(),
            Self::Floats(pixels) => pixels.dim(),
        };
        (count, ImageShape { height, width, channels })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(pixels) => pixels.as_slice().expect(LAYOUT),
            Self::Floats(pixels) => bytemuck::cast_slice(pixels.as_slice().expect(LAYOUT)),
        }
    }

    /// The lowest value and the highest.
    pub fn range(&self) -> [f32; 2] {
        match self {
            Self::Bytes(bytes) => {
                bytes.fold([u8::MAX, 0], |[low, high], byte| [low.min(*byte), high.max(*byte)]).map(f32::from)
            }
            Self::Floats(floats) => {
                floats.fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(*value), high.max(*value)])
            }
        }
    }

    pub(super) fn copy_image(&self, index: usize, image: &mut [f32]) {
        let range = index * image.len()..(index + 1) * image.len();
        match self {
            Self::Bytes(pixels) => {
                let bytes = &pixels.as_slice().expect(LAYOUT)[range];
                image.iter_mut().zip(bytes).for_each(|(value, byte)| *value = f32::from(*byte));
            }
            Self::Floats(pixels) => image.copy_from_slice(&pixels.as_slice().expect(LAYOUT)[range]),
        }
    }
}

pub struct Images {
    pub pixels: Pixels,
    /// Positions in [`Dataset::classes`]. An image with a mask is filed under its largest class, apart from the ground.
    pub labels: Vec<usize>,
    /// (N, H, W): each pixel's class, or [`UNLABELLED`].
    pub masks: Option<Array3<u8>>,
}

/// A mask's pixel that no loss or score counts.
pub const UNLABELLED: u8 = u8::MAX;

impl Images {
    pub fn new(pixels: Pixels, labels: Vec<usize>) -> Self {
        Self { pixels, labels, masks: None }
    }

    pub fn with_masks(pixels: Pixels, masks: Array3<u8>) -> Self {
        let largest = |mask: ndarray::ArrayView2<'_, u8>| {
            let mut counts = [0; 256];
            mask.iter().for_each(|class| counts[usize::from(*class)] += 1);
            (1..usize::from(UNLABELLED))
                .filter(|class| counts[*class] > 0)
                .max_by_key(|class| counts[*class])
                .unwrap_or(0)
        };
        Self { pixels, labels: masks.outer_iter().map(largest).collect(), masks: Some(masks) }
    }

    pub fn mask(&self, index: usize) -> Option<&[u8]> {
        self.masks.as_ref().map(|masks| masks.index_axis(ndarray::Axis(0), index).to_slice().expect(LAYOUT))
    }
}

pub struct Dataset {
    pub train: Images,
    pub test: Images,
    pub classes: Vec<String>,
    /// What reading it had to decide, or left out.
    pub notes: Vec<String>,
}

impl Dataset {
    pub fn built_in(name: &str) -> Option<Result<Self>> {
        match fold(name).as_str() {
            "fashion" => Some(super::fashion::load()),
            "shapes" => Some(Ok(shapes::generate(Style::Solid))),
            "shapessketch" => Some(Ok(shapes::generate(Style::Sketch))),
            "scenes" => Some(super::scenes::generate()),
            _ => None,
        }
    }

    /// Tells a saved lab whether this is still the data that it was trained on.
    pub fn checksum(&self) -> u32 {
        let mut sum = flate2::Crc::new();
        for Images { pixels, labels, masks } in [&self.train, &self.test] {
            masks.iter().for_each(|masks| sum.update(masks.as_slice().expect(LAYOUT)));
            sum.update(pixels.bytes());
            labels.iter().for_each(|label| sum.update(&(*label as u32).to_le_bytes()));
        }
        sum.sum()
    }

    /// The stored value that an exported model takes as 1, and the range of the training images on that scale.
    pub fn input_scale(&self) -> (f32, [f32; 2]) {
        let range @ [low, high] = self.train.pixels.range();
        let unit = match self.train.pixels {
            Pixels::Bytes(_) => 255.0,
            Pixels::Floats(_) => {
                [1.0, 255.0, 65535.0].into_iter().find(|unit| low >= 0.0 && high <= *unit).unwrap_or(1.0)
            }
        };
        (unit, range.map(|end| end / unit))
    }

    pub fn has_masks(&self) -> bool {
        self.train.masks.is_some()
    }

    pub fn shape(&self) -> ImageShape {
        self.train.pixels.dim().1
    }

    pub fn split(&self, split: Split) -> &Images {
        match split {
            Split::Train => &self.train,
            Split::Test => &self.test,
        }
    }
}
