//! What a data set looks like: its classes, their counts and a few thumbnails.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Dataset, ImageShape, Images};

const PICTURED_CLASSES: usize = 100;
const THUMBNAILS: usize = 10;
const LONGEST_SIDE: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassPreview {
    pub name: String,
    /// In training, and in the test split.
    pub counts: [usize; 2],
    /// RGB bytes, one image under another.
    pub thumbnails: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub shape: ImageShape,
    /// A thumbnail's width and height.
    pub thumbnail: [usize; 2],
    pub classes: Vec<ClassPreview>,
    pub notes: Vec<String>,
}

impl Preview {
    pub fn summary(&self) -> String {
        let [train, test] = [0, 1].map(|split| self.classes.iter().map(|class| class.counts[split]).sum::<usize>());
        let ImageShape { height, width, channels } = self.shape;
        let classes = self.classes.len();
        format!("{train} training and {test} test images of {height}×{width}×{channels}, in {classes} classes.")
    }
}

impl Dataset {
    pub fn preview(&self) -> Preview {
        let shape = self.shape();
        let stride = shape.height.max(shape.width).div_ceil(LONGEST_SIDE);
        let members = |images: &Images| images.labels.iter().copied().zip(0..).into_group_map();
        let train = members(&self.train);
        let test = members(&self.test);
        let mut image = vec![0.0; shape.values()];
        let mut samples = Vec::new();
        for class in 0..self.classes.len() {
            let mut values = Vec::new();
            for index in
                train.get(&class).into_iter().flatten().take(if class < PICTURED_CLASSES { THUMBNAILS } else { 0 })
            {
                self.train.pixels.copy_image(*index, &mut image);
                for (y, x) in (0..shape.height).step_by(stride).cartesian_product((0..shape.width).step_by(stride)) {
                    let pixel = &image[(y * shape.width + x) * shape.channels..];
                    values.extend([0, 1, 2].map(|channel| pixel[if shape.channels < 3 { 0 } else { channel }]));
                }
            }
            samples.push(values);
        }
        let (low, high) = samples.iter().flatten().copied().minmax().into_option().unwrap_or_default();
        let class = |(class, values): (usize, Vec<f32>)| ClassPreview {
            name: self.classes[class].clone(),
            counts: [&train, &test].map(|split| split.get(&class).map_or(0, Vec::len)),
            thumbnails: values.iter().map(|value| (255.0 * (value - low) / (high - low)) as u8).collect(),
        };
        Preview {
            shape,
            thumbnail: [shape.width.div_ceil(stride), shape.height.div_ceil(stride)],
            classes: samples.into_iter().enumerate().map(class).collect(),
            notes: self.notes.clone(),
        }
    }
}
