//! The built-in part of Fashion-MNIST. It is a contact sheet, which is smaller than an archive and needs less code to read.

use anyhow::{Context, Result};
use ndarray::Array4;

use super::{Dataset, Images, Pixels};

const SIDE: usize = 28;
const TRAIN_IMAGES: usize = 4096;
const TEST_IMAGES: usize = 1024;
const CLASSES: [&str; 10] =
    ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];

pub fn load() -> Result<Dataset> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(include_bytes!("../../assets/fashion.png"))).read_info()?;
    let across = reader.info().width as usize / SIDE;
    let mut digits = include_str!("../../assets/fashion-labels.txt").chars().filter_map(|digit| digit.to_digit(10));
    // Line by line into place, since a browser never gets back memory that was once taken.
    let mut images = |count: usize| {
        let mut pixels = vec![0; count * SIDE * SIDE];
        for band in pixels.chunks_exact_mut(across * SIDE * SIDE) {
            for y in 0..SIDE {
                let line = reader.next_row()?.context("the sheet ends early")?;
                let pieces = band.chunks_exact_mut(SIDE * SIDE).zip(line.data().chunks_exact(SIDE));
                pieces.for_each(|(image, piece)| image[y * SIDE..][..SIDE].copy_from_slice(piece));
            }
        }
        let pixels = Pixels::Bytes(Array4::from_shape_vec((count, SIDE, SIDE, 1), pixels)?);
        anyhow::Ok(Images::new(pixels, digits.by_ref().take(count).map(|label| label as usize).collect()))
    };
    let train = images(TRAIN_IMAGES)?;
    let test = images(TEST_IMAGES)?;
    Ok(Dataset { train, test, classes: CLASSES.map(str::to_owned).into(), notes: Vec::new() })
}
