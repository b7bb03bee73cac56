//! One picture file, decoded.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageReader};
use itertools::Itertools;
use ndarray::{Array4, Axis, s};

use super::{resize, scale, tiff};
use crate::data::{ImageShape, Pixels, files::check_size};

/// Pictures of one size keep it, if no side is longer than this.
const SMALL_SIDE: usize = 64;

pub struct Picture {
    /// One image, which is grey if it has no colour in it. 16 bits become floats in 0..1.
    pub pixels: Pixels,
    pub original_size: (usize, usize),
    pub was_resized: bool,
    pub was_clear: bool,
}

fn without_idle_colour<T: Clone + PartialEq>(image: Array4<T>) -> Array4<T> {
    let mut pixels = image.as_slice().expect("it is in standard layout").chunks_exact(image.dim().3);
    if image.dim().3 > 1 && pixels.all(|pixel| pixel.iter().all_equal()) {
        image.slice(s![.., .., .., ..1]).as_standard_layout().into_owned()
    } else {
        image
    }
}

pub fn decode_upright(bytes: &[u8]) -> Result<DynamicImage> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes()).context("it unpacks to more than the limit of 512 MiB")?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    ensure!(image.width() > 0 && image.height() > 0, "it has no pixels");
    image.apply_orientation(orientation);
    Ok(image)
}

/// The pixels, and whether any was transparent.
fn decode_common(bytes: &[u8]) -> Result<(Pixels, bool)> {
    let mut image = decode_upright(bytes)?;
    let was_clear = image.color().has_alpha() && image.pixels().any(|(.., pixel)| pixel[3] < u8::MAX);
    if was_clear {
        let mut ground = image::RgbaImage::from_pixel(image.width(), image.height(), [u8::MAX; 4].into());
        image::imageops::overlay(&mut ground, &image, 0, 0);
        image = ground.into();
    }
    let height = image.height() as usize;
    let width = image.width() as usize;
    let pixels = match image {
        DynamicImage::ImageLuma8(grey) => {
            Pixels::Bytes(Array4::from_shape_vec((1, height, width, 1), grey.into_raw())?)
        }
        _ if image.color().bytes_per_pixel() > image.color().channel_count() => {
            Pixels::Floats(Array4::from_shape_vec((1, height, width, 3), image.into_rgb32f().into_raw())?)
        }
        _ => Pixels::Bytes(Array4::from_shape_vec((1, height, width, 3), image.into_rgb8().into_raw())?),
    };
    Ok((pixels, was_clear))
}

impl Picture {
    pub fn decode(bytes: &[u8], side: usize, always_resize: bool) -> Result<Self> {
        const ADVICE: &str = "it cannot be read; remove it, or save it as PNG or JPEG";
        let measured = tiff::decode(bytes).context(ADVICE)?;
        let is_measured = measured.is_some();
        let (pixels, was_clear) =
            measured.map_or_else(|| decode_common(bytes), |pixels| Ok((pixels, false))).context(ADVICE)?;
        let mut pixels = match pixels {
            Pixels::Bytes(bytes) => Pixels::Bytes(without_idle_colour(bytes)),
            Pixels::Floats(floats) => {
                ensure!(
                    floats.iter().all(|value| value.is_finite()),
                    "it holds NaN or infinity; replace them by ordinary values"
                );
                Pixels::Floats(without_idle_colour(floats))
            }
        };
        scale::to_bytes(&mut pixels, 255.0);
        let ImageShape { height, width, .. } = pixels.dim().1;
        let mut picture = Self { pixels, original_size: (height, width), was_resized: false, was_clear };
        if always_resize || height.max(width) > SMALL_SIDE {
            // Resizing would smear a marker for missing data past finding.
            if is_measured {
                scale::check_strays(&picture.pixels)?;
            }
            picture.resize(side)?;
        }
        Ok(picture)
    }

    pub fn size(&self) -> (usize, usize) {
        let (_, shape) = self.pixels.dim();
        (shape.height, shape.width)
    }

    pub fn has_colour(&self) -> bool {
        self.pixels.dim().1.channels > 1
    }

    pub fn resize(&mut self, side: usize) -> Result<()> {
        self.was_resized |= resize::all(&mut self.pixels, side)?;
        Ok(())
    }
}

/// Pictures of one size as one array, of floats if any is deep. Grey ones fill every channel.
pub fn stack(pictures: &[Picture], channels: usize) -> Result<Pixels> {
    let (height, width) = pictures[0].size();
    let is_deep = pictures.iter().any(|picture| matches!(picture.pixels, Pixels::Floats(_)));
    check_size(
        pictures.len() as f64 * (height * width * channels) as f64 * if is_deep { 4.0 } else { 1.0 },
        "the images take",
    )?;
    let shape = (pictures.len(), height, width, channels);
    let mut all = if is_deep { Pixels::Floats(Array4::zeros(shape)) } else { Pixels::Bytes(Array4::zeros(shape)) };
    for (index, picture) in pictures.iter().enumerate() {
        let place = ndarray::Slice::from(index..=index);
        match (&mut all, &picture.pixels) {
            (Pixels::Bytes(all), Pixels::Bytes(own)) => all.slice_axis_mut(Axis(0), place).assign(own),
            (Pixels::Floats(all), Pixels::Floats(own)) => all.slice_axis_mut(Axis(0), place).assign(own),
            (Pixels::Floats(all), Pixels::Bytes(own)) => {
                all.slice_axis_mut(Axis(0), place).assign(&own.mapv(|byte| f32::from(byte) / 255.0))
            }
            (Pixels::Bytes(_), Pixels::Floats(_)) => unreachable!("one deep picture makes them all floats"),
        }
    }
    Ok(all)
}
