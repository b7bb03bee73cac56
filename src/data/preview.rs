//! What a data set looks like: its classes, their counts and a few thumbnails.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Dataset, ImageShape, Images, UNLABELLED};

const PICTURED_CLASSES: usize = 100;
const THUMBNAILS: usize = 10;
const LONGEST_SIDE: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassPreview {
    pub name: String,
    /// The images that have it, in training and in the test split.
    pub counts: [usize; 2],
    /// RGB bytes, one image under another. Each image that has a mask is followed by it.
    pub thumbnails: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub shape: ImageShape,
    /// In training, and in the test split.
    pub images: [usize; 2],
    pub has_masks: bool,
    /// A thumbnail's width and height.
    pub thumbnail: [usize; 2],
    pub classes: Vec<ClassPreview>,
    pub notes: Vec<String>,
}

impl Preview {
    pub fn summary(&self) -> String {
        let [train, test] = self.images;
        let masks = if self.has_masks { "with masks of" } else { "in" };
        let ImageShape { height, width, channels } = self.shape;
        let classes = self.classes.len();
        format!("{train} training and {test} test images of {height}×{width}×{channels}, {masks} {classes} classes.")
    }
}

/// The colour of a mask's class. The first is taken for the ground.
pub fn class_color(class: u8) -> [u8; 3] {
    const COLORS: [u32; 8] = [0xe69f00, 0x56b4e9, 0x009e73, 0xe377c2, 0xf0e442, 0x9a7fe8, 0xd55e00, 0x0072b2];
    let [_, color @ ..] = match class {
        0 => 0x20242c,
        UNLABELLED => 0x9aa0aa,
        _ => COLORS[usize::from(class - 1) % COLORS.len()],
    }
    .to_be_bytes();
    color
}

/// For each class, the images that have it.
fn members(images: &Images) -> HashMap<usize, Vec<usize>> {
    let classes_of = |(index, label): (usize, &usize)| {
        let mut has = [false; 256];
        images.mask(index).into_iter().flatten().for_each(|class| has[usize::from(*class)] = true);
        let classes = if images.masks.is_some() { has.iter().positions(|has| *has).collect() } else { vec![*label] };
        classes.into_iter().map(move |class| (class, index))
    };
    images.labels.iter().enumerate().flat_map(classes_of).into_group_map()
}

impl Dataset {
    pub fn preview(&self) -> Preview {
        let shape = self.shape();
        let stride = shape.height.max(shape.width).div_ceil(LONGEST_SIDE);
        let train = members(&self.train);
        let test = members(&self.test);
        let mut image = vec![0.0; shape.values()];
        let places = (0..shape.height).step_by(stride).cartesian_product((0..shape.width).step_by(stride));
        let places = places.map(|(y, x)| y * shape.width + x).collect_vec();
        let pictured = |class: usize| {
            let count = if class < PICTURED_CLASSES { THUMBNAILS } else { 0 };
            // With masks most images have most classes, so each class starts further on.
            let own = train.get(&class).map_or(&[][..], Vec::as_slice);
            own.iter()
                .cycle()
                .skip(if self.has_masks() { class * count } else { 0 })
                .take(count.min(own.len()))
                .copied()
        };
        let mut values_of = |index: usize| {
            self.train.pixels.copy_image(index, &mut image);
            let channels = if shape.channels < 3 { [0; 3] } else { [0, 1, 2] };
            places
                .iter()
                .flat_map(|place| channels.map(|channel| image[place * shape.channels + channel]))
                .collect_vec()
        };
        let all = (0..self.classes.len()).flat_map(pictured).flat_map(&mut values_of);
        let (low, high) = all.minmax().into_option().unwrap_or_default();
        let mut thumbnail = |index: usize| {
            let picture = values_of(index).into_iter().map(|value| (255.0 * (value - low) / (high - low)) as u8);
            let mask = self
                .train
                .mask(index)
                .into_iter()
                .flat_map(|mask| places.iter().flat_map(|place| class_color(mask[*place])));
            picture.chain(mask).collect_vec()
        };
        let class = |(class, name): (usize, &String)| ClassPreview {
            name: name.clone(),
            counts: [&train, &test].map(|split| split.get(&class).map_or(0, Vec::len)),
            thumbnails: pictured(class).flat_map(&mut thumbnail).collect(),
        };
        Preview {
            images: [&self.train, &self.test].map(|images| images.labels.len()),
            has_masks: self.has_masks(),
            shape,
            thumbnail: [shape.width.div_ceil(stride), shape.height.div_ceil(stride)],
            classes: self.classes.iter().enumerate().map(class).collect(),
            notes: self.notes.clone(),
        }
    }
}
