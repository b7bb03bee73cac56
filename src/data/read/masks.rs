//! Masks as files have them, turned into classes.

use std::{collections::BTreeSet, io::Cursor};

use anyhow::{Context, Result, bail, ensure};
use image::{ImageFormat, Rgba};
use itertools::Itertools;
use ndarray::{Array2, Array3, ArrayView2, Axis};

use super::{picture::decode_upright, some_of};
use crate::data::{ImageShape, Pixels, UNLABELLED};

/// A mask's value: a number, or a colour as this bit and its red, green and blue.
pub type Label = u32;
const COLOUR: Label = 1 << 24;
const TRANSPARENT: Label = 0;

/// A picture with more values than this is no mask: its edges were blended.
const MOST_VALUES: usize = 100;
/// Any mask may have this many classes that are only lines or dots.
const MOST_THIN: usize = 3;

/// Takes the pixel nearest to each new one's centre, so that no two labels blend.
pub fn resized<T: Copy>(mask: ArrayView2<'_, T>, ImageShape { height, width, .. }: ImageShape) -> Array2<T> {
    let nearest = |place: usize, new: usize, old: usize| (2 * place + 1) * old / (2 * new);
    Array2::from_shape_fn((height, width), |(y, x)| {
        mask[[nearest(y, height, mask.nrows()), nearest(x, width, mask.ncols())]]
    })
}

pub fn all_resized(masks: &Array3<Label>, shape: ImageShape) -> Result<Array3<Label>> {
    let each = masks.outer_iter().map(|mask| resized(mask, shape)).collect_vec();
    Ok(ndarray::stack(Axis(0), &each.iter().map(|mask| mask.view()).collect_vec())?)
}

/// One mask file, at the size of the pictures.
pub struct Mask {
    pub name: String,
    /// The file's own height and width.
    pub size: (usize, usize),
    values: Array2<Label>,
    /// Where the values are places in a palette, the colour of each that it uses.
    palette: Option<Vec<(Label, Label)>>,
    /// All that it has at its own size.
    distinct: BTreeSet<Label>,
    /// Those that fill a square of two by two somewhere.
    solid: BTreeSet<Label>,
}

fn label_of([red, green, blue]: [u8; 3]) -> Label {
    if red == green && green == blue { red.into() } else { COLOUR | u32::from_be_bytes([0, red, green, blue]) }
}

/// A PNG's palette indices, which other decoders turn into colours, and its palette.
fn indexed_png(bytes: &[u8]) -> Result<Option<(Array2<Label>, Vec<u8>)>> {
    let Ok(mut reader) = png::Decoder::new(Cursor::new(bytes)).read_info() else { return Ok(None) };
    let Some(palette) =
        reader.info().palette.as_deref().filter(|_| reader.info().color_type == png::ColorType::Indexed)
    else {
        return Ok(None);
    };
    let palette = palette.to_vec();
    let size = reader.output_buffer_size().filter(|size| *size <= 1 << 26).context("it is too large")?;
    let mut packed = vec![0; size];
    let frame = reader.next_frame(&mut packed)?;
    let bits = frame.bit_depth as usize;
    let index = |(y, x): (usize, usize)| {
        let byte = packed[y * frame.line_size + x * bits / 8];
        Label::from(byte << (x * bits % 8) >> (8 - bits))
    };
    Ok(Some((Array2::from_shape_fn((frame.height as usize, frame.width as usize), index), palette)))
}

fn plain_values(bytes: &[u8]) -> Result<Array2<Label>> {
    match super::tiff::decode(bytes)? {
        Some(Pixels::Floats(numbers)) if numbers.dim().3 == 1 => {
            return from_numbers(numbers.index_axis_move(Axis(3), 0).index_axis_move(Axis(0), 0));
        }
        Some(Pixels::Bytes(colours)) => {
            let colours = colours.index_axis_move(Axis(0), 0);
            return Ok(colours.map_axis(Axis(2), |colour| label_of([colour[0], colour[1], colour[2]])));
        }
        _ => {}
    }
    let image = decode_upright(bytes)?;
    let size = (image.height() as usize, image.width() as usize);
    let values = match image {
        image::DynamicImage::ImageLuma16(grey) => grey.into_raw().into_iter().map(Label::from).collect(),
        _ => {
            let pixels = image.into_rgba8();
            // Shapes on a clear ground may be drawn in black.
            let ink = Label::from(pixels.pixels().any(|pixel| pixel[3] == 0));
            // An overlay may be translucent even where it is drawn.
            let faint = pixels.pixels().map(|pixel| pixel[3]).max().unwrap_or(0) / 2;
            let label = |&Rgba([red, green, blue, alpha]): &Rgba<u8>| {
                if alpha <= faint { TRANSPARENT } else { label_of([red, green, blue]).max(ink) }
            };
            pixels.pixels().map(label).collect()
        }
    };
    Ok(Array2::from_shape_vec(size, values)?)
}

/// The share of a file's pixels that differ from their neighbour: few in a mask, and most in a photograph.
pub fn roughness(bytes: &[u8]) -> f32 {
    plain_values(bytes).map_or(1.0, |values| values.iter().dedup().count() as f32 / values.len() as f32)
}

fn solid_values(values: &Array2<Label>) -> BTreeSet<Label> {
    let rows = values.outer_iter().zip(values.outer_iter().skip(1));
    let squares = rows.flat_map(|(upper, lower)| upper.into_iter().zip(lower).tuple_windows::<(_, _)>());
    squares.filter(|((a, b), (c, d))| a == b && a == c && a == d).map(|((value, _), _)| *value).dedup().collect()
}

/// A negative number marks a pixel with no label, as PyTorch's -100 does.
pub fn from_numbers<D: ndarray::Dimension>(numbers: ndarray::Array<f32, D>) -> Result<ndarray::Array<Label, D>> {
    ensure!(
        numbers.iter().all(|value| value.fract() == 0.0 && *value < COLOUR as f32),
        "a mask holds whole numbers, one for each class; round these, or resize them by the nearest pixel"
    );
    Ok(numbers.mapv(|value| if value < 0.0 { Label::MAX } else { value as Label }))
}

impl Mask {
    pub fn decode(name: String, bytes: &[u8], shape: ImageShape) -> Result<Self> {
        let (values, palette) = match indexed_png(bytes)? {
            Some((values, palette)) => (values, Some(palette)),
            None => (plain_values(bytes).context("it cannot be read; save it as PNG")?, None),
        };
        let distinct: BTreeSet<Label> = values.iter().copied().dedup().collect();
        let has_near_values = distinct.len() > 2 && distinct.iter().tuple_windows().any(|(low, high)| high - low <= 3);
        ensure!(
            !(has_near_values && image::guess_format(bytes).ok() == Some(ImageFormat::Jpeg)),
            "JPEG has smeared this mask into {} values; give each class one value again, as by a threshold, and save the masks as PNG",
            distinct.len()
        );
        ensure!(
            distinct.len() <= MOST_VALUES,
            "it has {} values, too many for a mask of classes; save it without smoothing, with one value for each class",
            distinct.len()
        );
        let colours = |palette: Vec<u8>| {
            let colour = |index: &Label| palette.as_chunks().0.get(*index as usize).copied().map_or(0, label_of);
            distinct.iter().map(|index| (*index, colour(index))).collect()
        };
        Ok(Self {
            name,
            size: values.dim(),
            values: resized(values.view(), shape),
            palette: palette.map(colours),
            solid: solid_values(&values),
            distinct,
        })
    }

    fn take_colours(&mut self) {
        let Some(palette) = self.palette.take() else { return };
        let colour = |index: Label| palette[palette.partition_point(|(own, _)| *own < index)].1;
        self.values.mapv_inplace(colour);
        for values in [&mut self.distinct, &mut self.solid] {
            *values = values.iter().copied().map(colour).collect();
        }
    }
}

/// Whether palette indices are the labels. An optimizer gives each file a palette of its own, and then the colours are.
/// Beside masks with no palette, the reading that agrees better with theirs is taken.
fn is_by_index(masks: &[Mask]) -> bool {
    let entries = masks.iter().flat_map(|mask| mask.palette.iter().flatten().copied()).unique().collect_vec();
    let plain = masks.iter().filter(|mask| mask.palette.is_none()).flat_map(|mask| mask.distinct.iter().copied());
    let plain: BTreeSet<Label> = plain.collect();
    let known_indices = entries.iter().filter(|(index, _)| plain.contains(index)).count();
    let known_colours = entries.iter().filter(|(_, colour)| plain.contains(colour)).count();
    entries.iter().map(|(index, _)| index).all_unique() && (plain.is_empty() || known_indices > known_colours)
}

/// Smoothing leaves values that lie only along edges. A real class may be thin too, but few are thin in every mask.
fn check_edges(masks: &[Mask]) -> Result<()> {
    let solid: BTreeSet<Label> = masks.iter().flat_map(|mask| mask.solid.iter().copied()).collect();
    for Mask { name, distinct, .. } in masks {
        let thin = distinct.difference(&solid).count();
        ensure!(
            thin <= MOST_THIN.max(distinct.len() / 2),
            "{name} has {thin} values that lie only along edges, as smoothing leaves them; give each class one value, and resize masks by the nearest pixel"
        );
    }
    Ok(())
}

pub fn stack(mut masks: Vec<Mask>) -> Result<Array3<Label>> {
    if !is_by_index(&masks) {
        masks.iter_mut().for_each(Mask::take_colours);
    }
    check_edges(&masks)?;
    let is_binary = |mask: &Mask, ink: Label| mask.distinct.iter().all(|value| [0, ink].contains(value));
    let with_ink = |ink: Label| masks.iter().find(|mask| mask.distinct.contains(&ink));
    if let (Some(ones), Some(white)) = (with_ink(1), with_ink(255))
        && masks.iter().all(|mask| is_binary(mask, 1) || is_binary(mask, 255))
    {
        bail!("{} marks its objects with 1, and {} with 255; save all masks one way", ones.name, white.name);
    }
    Ok(ndarray::stack(Axis(0), &masks.iter().map(|mask| mask.values.view()).collect_vec())?)
}

/// The classes' names, and each split's masks as positions among them.
pub fn classify(splits: &[&Array3<Label>], notes: &mut Vec<String>) -> Result<(Vec<String>, Vec<Array3<u8>>)> {
    let mut values: BTreeSet<Label> = splits.iter().flat_map(|masks| masks.iter().copied().dedup()).collect();
    values.remove(&Label::MAX);
    let has_colour = values.iter().any(|value| value & COLOUR != 0);
    if values.len() > 2 && !has_colour && values.remove(&UNLABELLED.into()) {
        notes.push("In the masks, 255 marks pixels with no label.".to_owned());
    }
    let name = |value: &Label| match value {
        _ if value & COLOUR != 0 => format!("#{:06x}", value - COLOUR),
        _ if has_colour => format!("#{:06x}", value * 0x01_0101),
        0 | 255 if values.iter().eq(&[0, 255]) => if *value == 0 { "black" } else { "white" }.to_owned(),
        _ => value.to_string(),
    };
    let names = values.iter().map(name).collect_vec();
    ensure!(names.len() > 1, "the masks have no more than one value, so there is nothing to tell apart");
    ensure!(
        names.len() <= UNLABELLED.into(),
        "the masks have {} values ({}), more than the limit of {UNLABELLED} classes; if they number objects, give all objects of a class one value",
        names.len(),
        some_of(&names)
    );
    let values = values.into_iter().collect_vec();
    let class = |value: &Label| values.binary_search(value).map_or(UNLABELLED, |class| class as u8);
    let classes = |masks: &&Array3<Label>| Array3::from_shape_vec(masks.dim(), masks.iter().map(class).collect());
    Ok((names, splits.iter().map(classes).try_collect()?))
}
