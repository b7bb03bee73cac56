//! Flips, crops and padding, which move an image and its mask together.

use rand::{RngExt, rngs::ChaCha8Rng};

use super::ImageShape;
use crate::experiment::Augmentation;

/// Which part of an image is taken. It may reach past the edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Window {
    top: isize,
    left: isize,
    height: usize,
    width: usize,
    is_flipped: bool,
}

impl Window {
    /// The whole image, with this many pixels around it.
    pub fn around(shape: ImageShape, padding: usize) -> Self {
        let [height, width] = [shape.height, shape.width].map(|side| side + 2 * padding);
        Self { top: -(padding as isize), left: -(padding as isize), height, width, is_flipped: false }
    }

    pub fn augmented(mut self, augmentations: &[Augmentation], rng: &mut ChaCha8Rng) -> Self {
        for augmentation in augmentations {
            match *augmentation {
                Augmentation::Flip => self.is_flipped ^= rng.random::<bool>(),
                Augmentation::Crop(pixels) => {
                    self.top += rng.random_range(-(pixels as i32)..=pixels as i32) as isize;
                    self.left += rng.random_range(-(pixels as i32)..=pixels as i32) as isize;
                }
            }
        }
        self
    }

    /// Appends the window's pixels to `target`. `outside` is one pixel, which stands wherever the image does not reach.
    pub fn take<T: Copy>(self, source: &[T], shape: ImageShape, outside: &[T], target: &mut Vec<T>) {
        let channels = outside.len();
        for (y, x) in itertools::iproduct!(0..self.height, 0..self.width) {
            let x = if self.is_flipped { self.width - 1 - x } else { x };
            let y = y.checked_add_signed(self.top).filter(|y| *y < shape.height);
            let x = x.checked_add_signed(self.left).filter(|x| *x < shape.width);
            target.extend(y.zip(x).map_or(outside, |(y, x)| &source[(y * shape.width + x) * channels..][..channels]));
        }
    }
}
