//! Labelled images in memory.

use anyhow::Result;
use ndarray::Array4;
use serde::{Deserialize, Serialize};

use super::shapes::{self, Style};
use crate::{experiment::Split, spelling::fold};

const FASHION_CLASSES: [&str; 10] =
    ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];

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

    pub(super) fn copy_image(&self, index: usize, image: &mut [f32]) {
        const LAYOUT: &str = "pixels are in standard layout";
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
    /// Positions in [`Dataset::classes`].
    pub labels: Vec<usize>,
}

pub struct Dataset {
    pub train: Images,
    pub test: Images,
    pub classes: Vec<String>,
}

impl Dataset {
    pub fn built_in(name: &str) -> Option<Result<Self>> {
        match fold(name).as_str() {
            "fashion" => {
                let named = |dataset| Self { classes: FASHION_CLASSES.map(str::to_owned).into(), ..dataset };
                Some(Self::from_npz(include_bytes!("../../assets/fashion.npz")).map(named))
            }
            "shapes" => Some(Ok(shapes::generate(Style::Solid))),
            "shapessketch" => Some(Ok(shapes::generate(Style::Sketch))),
            _ => None,
        }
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
