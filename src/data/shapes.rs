//! A colour data set drawn in code: six shapes, in two styles that serve as two domains.

use std::f32::consts::{PI, TAU};

use ndarray::Array4;
use rand::RngExt;

use super::{Dataset, Images, Pixels};
use crate::random::{Purpose, stream};

const SIDE: usize = 24;
const TRAIN_IMAGES: usize = 3072;
const TEST_IMAGES: usize = 1024;
const CLASSES: [&str; 6] = ["disc", "triangle", "square", "cross", "star", "crescent"];

#[derive(Clone, Copy)]
pub enum Style {
    /// Bright filled shapes on a dark ground.
    Solid,
    /// Dark outlines on a pale ground.
    Sketch,
}

pub fn generate(style: Style) -> Dataset {
    Dataset {
        train: draw(style, 0, TRAIN_IMAGES),
        test: draw(style, 1, TEST_IMAGES),
        classes: CLASSES.map(str::to_owned).into(),
        notes: Vec::new(),
    }
}

fn draw(style: Style, split: u64, count: usize) -> Images {
    let mut rng = stream(0, Purpose::Drawing, split);
    let labels: Vec<usize> = (0..count).map(|index| index % CLASSES.len()).collect();
    let mut pixels = Vec::with_capacity(count * SIDE * SIDE * 3);
    for &class in &labels {
        let [centre_x, centre_y] = [(); 2].map(|()| rng.random_range(9.0..15.0));
        let radius = rng.random_range(6.0..9.0);
        let (sin, cos) = rng.random_range(0.0..TAU).sin_cos();
        let dark = [(); 3].map(|()| rng.random_range(10.0..100.0));
        let pale = [(); 3].map(|()| rng.random_range(140.0..240.0));
        for pixel in 0..SIDE * SIDE {
            let x = ((pixel % SIDE) as f32 - centre_x) / radius;
            let y = ((pixel / SIDE) as f32 - centre_y) / radius;
            let outside = radius * distance(class, cos * x - sin * y, sin * x + cos * y);
            let paleness = match style {
                Style::Solid => 0.5 - outside,
                Style::Sketch => outside.abs() - 0.3,
            };
            let grain = rng.random_range(-10.0..10.0f32);
            pixels.extend((0..3).map(|c| (dark[c] + paleness.clamp(0.0, 1.0) * (pale[c] - dark[c]) + grain) as u8));
        }
    }
    let pixels = Array4::from_shape_vec((count, SIDE, SIDE, 3), pixels).expect("every pixel was drawn");
    Images::new(Pixels::Bytes(pixels), labels)
}

/// Roughly the distance to the edge of a shape of radius 1, negative inside.
fn distance(class: usize, x: f32, y: f32) -> f32 {
    let from_centre = (x * x + y * y).sqrt();
    match CLASSES[class] {
        "disc" => from_centre - 0.85,
        "triangle" => (0.866 * x.abs() + 0.5 * y).max(-y) - 0.5,
        "square" => x.abs().max(y.abs()) - 0.72,
        "cross" => (x.abs().min(y.abs()) - 0.28).max(x.abs().max(y.abs()) - 0.95),
        "star" => 0.7 * (from_centre - 0.42 - 0.62 * ((5.0 * y.atan2(x)).rem_euclid(TAU) / PI - 1.0).abs()),
        _ => (from_centre - 0.95).max(0.75 - ((x - 0.55).powi(2) + y * y).sqrt()),
    }
}
