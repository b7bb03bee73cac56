//! A segmentation set drawn in code: Fashion-MNIST's items at half size, scattered on a noisy ground.

use anyhow::Result;
use itertools::{Itertools, iproduct};
use ndarray::{Array3, Array4};
use rand::RngExt;

use super::{Dataset, Images, Pixels, fashion};
use crate::random::{Purpose, normal, stream};

const SIDE: usize = 32;
const ITEM_SIDE: usize = 14;
const CLASSES: [&str; 5] = ["ground", "top", "trousers", "shoe", "bag"];
/// For each of Fashion-MNIST's classes.
const CLASS_OF_ITEM: [u8; 10] = [1, 2, 1, 1, 1, 3, 1, 3, 4, 3];
/// A darker pixel of an item lets the ground through.
const OPAQUE_ABOVE: f32 = 25.0;

pub fn generate() -> Result<Dataset> {
    let items = fashion::load()?;
    Ok(Dataset {
        train: draw(&items.train, 2, 2048),
        test: draw(&items.test, 3, 256),
        classes: CLASSES.map(str::to_owned).into(),
        notes: Vec::new(),
    })
}

fn draw(items: &Images, stream_index: u64, count: usize) -> Images {
    let mut rng = stream(0, Purpose::Drawing, stream_index);
    let by_class = (0..items.labels.len()).into_group_map_by(|item| CLASS_OF_ITEM[items.labels[*item]]);
    let mut pixels = Array4::zeros((count, SIDE, SIDE, 1));
    let mut masks = Array3::zeros((count, SIDE, SIDE));
    let mut item = [0.0; 4 * ITEM_SIDE * ITEM_SIDE];
    for (mut image, mut mask) in pixels.outer_iter_mut().zip(masks.outer_iter_mut()) {
        let ground = rng.random_range(0.0..60.0);
        image.map_inplace(|value| *value = (ground + 8.0 * normal(&mut rng)) as u8);
        for _ in 0..rng.random_range(1..=4u32) {
            let class = rng.random_range(1..CLASSES.len() as u8);
            let choices = &by_class[&class];
            items.pixels.copy_image(choices[rng.random_range(0..choices.len() as u32) as usize], &mut item);
            let [top, left] = [(); 2].map(|()| rng.random_range(0..=(SIDE - ITEM_SIDE) as u32) as usize);
            for (y, x) in iproduct!(0..ITEM_SIDE, 0..ITEM_SIDE) {
                let square = iproduct!(2 * y..2 * y + 2, 2 * x..2 * x + 2);
                let value = square.map(|(y, x)| item[y * 2 * ITEM_SIDE + x]).sum::<f32>() / 4.0;
                if value > OPAQUE_ABOVE {
                    image[[top + y, left + x, 0]] = (50.0 + 0.8 * value) as u8;
                    mask[[top + y, left + x]] = class;
                }
            }
        }
    }
    Images::with_masks(Pixels::Bytes(pixels), masks)
}
