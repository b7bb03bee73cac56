//! Resizing, the same for pictures and for arrays.

use anyhow::Result;
use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::{F32, U8, U8x3},
};
use itertools::Itertools;
use ndarray::{Array3, Array4, ArrayView3, s};

use crate::data::{Pixels, files::check_size};

/// Returns whether they had another size.
pub fn all(pixels: &mut Pixels, side: usize) -> Result<bool> {
    let (count, shape) = pixels.dim();
    if (shape.height, shape.width) == (side, side) {
        return Ok(false);
    }
    let bytes_each = if matches!(pixels, Pixels::Bytes(_)) { 1 } else { size_of::<f32>() };
    check_size(
        count as f64 * (side * side * shape.channels * bytes_each) as f64,
        "at this `image_size` the images take",
    )?;
    *pixels = match &*pixels {
        Pixels::Bytes(bytes) if shape.channels == 3 => Pixels::Bytes(resized::<U8x3, _>(bytes, side)?),
        Pixels::Bytes(bytes) => Pixels::Bytes(resized::<U8, _>(bytes, side)?),
        Pixels::Floats(floats) => Pixels::Floats(resized::<F32, _>(floats, side)?),
    };
    Ok(true)
}

/// Takes as many channels at a time as a `Pixel` has.
fn resized<Pixel: PixelTrait, T: bytemuck::Pod + Default>(images: &Array4<T>, side: usize) -> Result<Array4<T>> {
    let (count, height, width, channels) = images.dim();
    let span = size_of::<Pixel>() / size_of::<T>();
    let mut all = Array4::default((count, side, side, channels));
    let mut one = Array3::<T>::default((side, side, span));
    let mut resizer = Resizer::new();
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    for (image, first) in (0..count).cartesian_product((0..channels).step_by(span)) {
        let part: ArrayView3<'_, T> = images.slice(s![image, .., .., first..first + span]);
        let source = part.as_standard_layout();
        let source = bytemuck::cast_slice(source.as_slice().expect("it is in standard layout"));
        let target = bytemuck::cast_slice_mut(one.as_slice_mut().expect("it is in standard layout"));
        let mut target = TypedImage::<Pixel>::from_buffer(side as u32, side as u32, target)?;
        resizer.resize_typed(
            &TypedImageRef::<Pixel>::from_buffer(width as u32, height as u32, source)?,
            &mut target,
            &options,
        )?;
        all.slice_mut(s![image, .., .., first..first + span]).assign(&one);
    }
    Ok(all)
}
