//! Reads an inspection out of a layer's buffers.

use itertools::Itertools;

use crate::{
    data::ImageShape,
    net::{Layer, Shape, layout::*},
    record::{Inspection, TransformNumbers, percentiles},
};

/// Feature maps are sent for this many channels at most.
const MOST_MAPS: usize = 64;

/// A layer's buffers after a pass.
pub struct Activations<'a> {
    pub layer: &'a Layer,
    pub values: Vec<f32>,
    /// Empty unless the normalizer is per-pixel.
    pub standardized: Vec<f32>,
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
        let shape = self.shape();
        let source = if self.standardized.is_empty() { &self.values } else { &self.standardized };
        let mut values = source[channel..].iter().step_by(shape.pitch).copied().collect_vec();
        for (sample, plane) in values.chunks_exact_mut(shape.pixels()).enumerate() {
            let [mean, gain, offset] = [0, 1, 2].map(|row| self.coefficient(sample, row, channel));
            plane.iter_mut().for_each(|value| *value = (*value - mean) * gain + offset);
        }
        let skip = self.skip.iter().flat_map(|skip| skip[channel..].iter().step_by(shape.pitch));
        values.iter_mut().zip(skip).for_each(|(value, skip)| *value += skip);
        values
    }

    fn transforms(&self, sample: usize, channel: usize) -> Vec<TransformNumbers> {
        let description = &self.layer.description;
        let pitch = self.shape().pitch;
        let mut offset = self.coefficient(sample, 0, channel);
        let numbers = |(index, transform): (usize, &crate::norm::Transform)| {
            let table = |table: usize| {
                self.work[((transform_table(description, index) + table) * self.samples() + sample) * pitch + channel]
            };
            let [scale, shift] =
                [0, 1].map(|row| self.parameters[(2 * index + row) * pitch + channel / transform.affine_span()]);
            let numbers = TransformNumbers {
                mean: offset - table(TRANSFORM_DEVIATION),
                deviation: table(TRANSFORM_RECIPROCAL).recip(),
                scale,
                shift,
            };
            offset = scale * table(TRANSFORM_RECIPROCAL) * table(TRANSFORM_DEVIATION) + shift;
            numbers
        };
        description.transforms.iter().enumerate().map(numbers).collect()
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
            transforms: (0..channels).map(|channel| self.transforms(image, channel)).collect(),
        }
    }
}

/// A few channels of one image's activations, thinned to the size that they are drawn at. Single pixels come many at a time.
pub fn first_maps(shape: Shape, values: &[f32]) -> (ImageShape, Vec<f32>) {
    const MOST_SIDE: usize = 32;
    let channels = shape.channels.min(if shape.pixels() == 1 { MOST_MAPS } else { 4 });
    let stride = shape.height.max(shape.width).div_ceil(MOST_SIDE);
    let places = itertools::iproduct!(0..channels, (0..shape.height).step_by(stride), (0..shape.width).step_by(stride));
    let maps = places.map(|(channel, y, x)| values[(y * shape.width + x) * shape.pitch + channel]).collect();
    (ImageShape { height: shape.height.div_ceil(stride), width: shape.width.div_ceil(stride), channels }, maps)
}
