//! A data set as bytes, on its way from the web's readers to the lab.

use anyhow::Result;
use ndarray::{Array3, Array4};

use super::{Dataset, ImageShape, Images, Pixels};

/// For each split, its shape, its labels, whether its pixels are floats, and its masks if any. Then the classes and the notes.
type Header = ([(ImageShape, Vec<usize>, bool, Option<Vec<u8>>); 2], Vec<String>, Vec<String>);

impl Dataset {
    pub fn pack(self) -> Result<Vec<u8>> {
        let splits = [&self.train, &self.test];
        let shapes = splits.map(|Images { pixels, labels, masks }| {
            let masks = masks.as_ref().map(|masks| masks.iter().copied().collect());
            (pixels.dim().1, labels.clone(), matches!(pixels, Pixels::Floats(_)), masks)
        });
        let header = postcard::to_stdvec::<Header>(&(shapes, self.classes, self.notes))?;
        Ok([&header, splits[0].pixels.bytes(), splits[1].pixels.bytes()].concat())
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let ((splits, classes, notes), mut rest) = postcard::take_from_bytes::<Header>(bytes)?;
        let [train, test] = splits.map(|(image, labels, are_floats, masks)| {
            let shape = (labels.len(), image.height, image.width, image.channels);
            let own;
            (own, rest) = rest.split_at(labels.len() * image.values() * if are_floats { size_of::<f32>() } else { 1 });
            let pixels = match are_floats {
                true => Array4::from_shape_vec(shape, bytemuck::pod_collect_to_vec(own)).map(Pixels::Floats),
                false => Array4::from_shape_vec(shape, own.to_vec()).map(Pixels::Bytes),
            };
            let masks = masks.map(|masks| Array3::from_shape_vec((shape.0, shape.1, shape.2), masks)).transpose()?;
            pixels.map(|pixels| Images { pixels, labels, masks })
        });
        Ok(Self { train: train?, test: test?, classes, notes })
    }
}
