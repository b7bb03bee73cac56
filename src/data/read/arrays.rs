//! NumPy arrays under Keras' or MedMNIST's names.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::{Array3, Array4, ArrayD, Axis, ShapeBuilder};
use npyz::{DType, NpyFile, TypeChar};

use super::{Found, Part, masks, some_of, test_or_validation};
use crate::data::{Files, ImageShape, Pixels, Source, files::check_size};

const MOST_CHANNELS: usize = 1024;

pub fn is_in(files: &Files) -> bool {
    !files.named(|name| name.ends_with(".npy")).is_empty()
}

pub fn is_packed_in(files: &Files) -> bool {
    !files.named(|name| name.ends_with(".npz")).is_empty()
}

/// The array of this key, or else one such as KMNIST's `kmnist-train-imgs` for `train_images`.
fn find(files: &Files, key: &str) -> Result<Option<usize>> {
    let mut places = files.named(|name| name.strip_suffix(".npy") == Some(key));
    if places.is_empty() && key.contains('_') {
        places = files.named(|name| name.replace('-', "_").replace("imgs", "images").ends_with(&format!("_{key}.npy")));
    }
    let paths = places.iter().map(|place| files.entries[*place].path.as_str()).collect_vec();
    ensure!(places.len() < 2, "`{key}` could be any of {}; give one data set", some_of(&paths));
    Ok(places.pop())
}

pub fn read(files: &mut Files) -> Result<Found> {
    let keys_of = |split: &str| {
        let named = |labels: &str| [format!("{split}_images"), format!("{split}_{labels}")];
        [[format!("x_{split}"), format!("y_{split}")], named("labels"), named("masks")]
    };
    let mut notes = Vec::new();
    let train = match part(files, &keys_of("train"), &mut notes)? {
        Some(train) => Some(train),
        None => part(
            files,
            &[["x", "y"], ["images", "labels"], ["images", "masks"]].map(|pair| pair.map(str::to_owned)),
            &mut notes,
        )?,
    };
    ensure!(
        train.is_some() || files.named(super::pictures::is_picture).is_empty(),
        "it holds both pictures and arrays; if the arrays are the pictures' masks, save them as PNG"
    );
    let train = train.with_context(|| {
        let keys = files.listed().map(|(_, path)| path.trim_end_matches(".npy")).collect_vec();
        format!("it needs `x_train` and `y_train`, or `train_images` and `train_labels`, but holds {}", some_of(&keys))
    })?;
    let is_labelled = |split: &str| keys_of(split).iter().any(|[_, labels]| !matches!(find(files, labels), Ok(None)));
    let test =
        if is_labelled("test") || !is_labelled("val") { part(files, &keys_of("test"), &mut notes)? } else { None };
    let test = test_or_validation(test, &mut notes, |notes| part(files, &keys_of("val"), notes))?;
    Ok(Found { notes: notes.into_iter().unique().collect(), ..Found::new(train, test) })
}

/// The first of these pairs of images and labels that is there.
fn part(files: &mut Files, pairs: &[[String; 2]], notes: &mut Vec<String>) -> Result<Option<Part>> {
    let found: Vec<_> = pairs.iter().map(|[x, y]| anyhow::Ok([find(files, x)?, find(files, y)?])).try_collect()?;
    let Some(([x, y], places)) = pairs
        .iter()
        .zip(found)
        .filter(|(_, places)| *places != [None; 2])
        .min_by_key(|(_, places)| places.contains(&None))
    else {
        return Ok(None);
    };
    let pixels = array(files, places[0], |file| read_pixels(file, notes)).with_context(|| format!("`{x}`"))?;
    let read = |file: NpyFile<_>| match file.shape().len() {
        ..3 => Ok((read_labels(file)?, None)),
        _ => read_masks(file, pixels.dim().1).map(|masks| (vec![String::new(); masks.dim().0], Some(masks))),
    };
    let (labels, masks) = array(files, places[1], read).with_context(|| format!("`{y}`"))?;
    let images = pixels.dim().0;
    let count = labels.len();
    ensure!(images == count, "`{x}` has {images} images but `{y}` has {count} labels");
    Ok(Some(Part { pixels, labels, masks }))
}

fn read_masks(file: NpyFile<impl Read>, image: ImageShape) -> Result<Array3<masks::Label>> {
    let mut masks = read_numbers(file, |value| value as f32)?;
    match *masks.shape() {
        [_, _, _, 1] => masks = masks.remove_axis(Axis(3)),
        [_, 1, _, _] => masks = masks.remove_axis(Axis(1)),
        _ => {}
    }
    let ImageShape { height, width, .. } = image;
    ensure!(
        masks.shape()[1..] == [height, width],
        "its shape is {:?}, but masks for these images are (N, {height}, {width}), with each pixel's class as a number",
        masks.shape()
    );
    masks::from_numbers(masks.into_dimensionality()?)
}

fn array<T>(
    files: &mut Files,
    place: Option<usize>,
    read: impl FnOnce(NpyFile<Box<dyn Source>>) -> Result<T>,
) -> Result<T> {
    let place = place.context("it is missing")?;
    let size = files.entries[place].size as f64;
    check_size(size, "it unpacks to")?;
    let file = NpyFile::new(files.open(place)?).context("it is not an array of numbers")?;
    let values: f64 = file.shape().iter().map(|side| *side as f64).product();
    ensure!(values > 0.0, "it is empty");
    ensure!(values * element(&file)?.1 as f64 <= size, "it is shorter than its shape {:?} says", file.shape());
    read(file)
}

fn read_pixels(file: NpyFile<impl Read>, notes: &mut Vec<String>) -> Result<Pixels> {
    if element(&file)? == (TypeChar::Uint, 1) {
        let shape = shape_of(&file);
        let mut bytes = vec![0; file.len() as usize];
        file.into_inner().read_exact(&mut bytes)?;
        return Ok(Pixels::Bytes(channels_last(ArrayD::from_shape_vec(shape, bytes)?, notes)?));
    }
    let pixels = read_numbers(file, |value| value as f32)?;
    ensure!(pixels.iter().all(|value| value.is_finite()), "it holds NaN or infinity");
    Ok(Pixels::Floats(channels_last(pixels, notes)?))
}

/// Whether the three sides of an image are (C, H, W), as in PyTorch, and not (H, W, C).
fn has_channels_first([first, middle, last]: [usize; 3]) -> Result<bool> {
    Ok(match first {
        _ if last <= 4 => false,
        1 | 3 => true,
        // Images are more often square than not.
        _ if first == middle || middle == last => first != middle,
        _ if first <= 4 || 2 * first <= last => true,
        _ if 2 * last <= first => false,
        _ => bail!(
            "its images are {first}x{middle}x{last}, where either {first} or {last} could be the channels; crop or pad them to squares"
        ),
    })
}

fn channels_last<T: Clone>(mut pixels: ArrayD<T>, notes: &mut Vec<String>) -> Result<Array4<T>> {
    match *pixels.shape() {
        [_, _, _] => pixels.insert_axis_inplace(Axis(3)),
        [_, first, middle, last] => {
            let is_first = has_channels_first([first, middle, last])?;
            let (channels, order) = if is_first { (first, "(N, C, H, W)") } else { (last, "(N, H, W, C)") };
            ensure!(channels <= MOST_CHANNELS, "{channels} channels are more than the limit of {MOST_CHANNELS}");
            notes.extend((![1, 3].contains(&channels)).then(|| format!("The images are read as {order}.")));
            if is_first {
                pixels = pixels.permuted_axes(vec![0, 2, 3, 1]);
            }
        }
        [count, values] if values > 4 && values.isqrt().pow(2) == values => {
            pixels = pixels.to_shape(vec![count, values.isqrt(), values.isqrt(), 1])?.into_owned()
        }
        ref other => bail!("its shape is {other:?}; images are (N, H, W) or (N, H, W, C)"),
    }
    let pixels = if pixels.is_standard_layout() { pixels } else { pixels.as_standard_layout().into_owned() };
    Ok(pixels.into_dimensionality()?)
}

fn read_labels(file: NpyFile<impl Read>) -> Result<Vec<String>> {
    if matches!(element(&file)?.0, TypeChar::UnicodeStr | TypeChar::ByteStr) {
        return Ok(file.into_vec()?);
    }
    let labels = read_numbers(file, |value| value)?;
    ensure!(labels.iter().all(|label| label.is_finite() && label.fract() == 0.0), "labels must be whole numbers");
    match *labels.shape() {
        [_] | [_, 1] => Ok(labels.iter().map(|label| (label + 0.0).to_string()).collect()),
        [_, _] => {
            let hot = |(index, row): (usize, ndarray::ArrayView1<f64>)| {
                let class = row.iter().positions(|value| *value != 0.0).exactly_one().ok();
                let fault = || format!("row {index} is not one-hot; each image needs exactly one class");
                class.map(|class| class.to_string()).with_context(fault)
            };
            labels.rows().into_iter().enumerate().map(hot).collect()
        }
        ref other => bail!("its shape is {other:?}; labels are (N,) or one-hot (N, classes)"),
    }
}

fn element(file: &NpyFile<impl Read>) -> Result<(TypeChar, u64)> {
    let DType::Plain(kind) = file.dtype() else { bail!("it holds records, not numbers") };
    Ok((kind.type_char(), kind.size_field()))
}

fn shape_of(file: &NpyFile<impl Read>) -> ndarray::Shape<ndarray::IxDyn> {
    file.shape().iter().map(|side| *side as usize).collect_vec().set_f(file.order() == npyz::Order::Fortran)
}

fn read_numbers<T>(file: NpyFile<impl Read>, narrow: fn(f64) -> T) -> Result<ArrayD<T>> {
    check_size(file.len() as f64 * size_of::<T>() as f64, "its values take")?;
    let shape = shape_of(&file);
    macro_rules! read {
        ($type:ty, $widen:expr) => {
            file.data::<$type>()?.map_ok(|value| narrow($widen(value))).try_collect()?
        };
    }
    let values: Vec<T> = match element(&file)? {
        (TypeChar::Bool, _) => read!(bool, f64::from),
        (TypeChar::Uint, 1) => read!(u8, f64::from),
        (TypeChar::Uint, 2) => read!(u16, f64::from),
        (TypeChar::Uint, 4) => read!(u32, f64::from),
        (TypeChar::Uint, 8) => read!(u64, |value| value as f64),
        (TypeChar::Int, 1) => read!(i8, f64::from),
        (TypeChar::Int, 2) => read!(i16, f64::from),
        (TypeChar::Int, 4) => read!(i32, f64::from),
        (TypeChar::Int, 8) => read!(i64, |value| value as f64),
        (TypeChar::Float, 2) => read!(half::f16, f64::from),
        (TypeChar::Float, 4) => read!(f32, f64::from),
        (TypeChar::Float, 8) => read!(f64, f64::from),
        _ => {
            bail!("its type is {}; save it as integers or floats, or labels with `.astype(str)`", file.dtype().descr())
        }
    };
    Ok(ArrayD::from_shape_vec(shape, values)?)
}
