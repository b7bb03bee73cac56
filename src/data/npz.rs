//! NumPy archives with Keras' keys.

use std::io::{BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::{Array4, ArrayD, Axis, ShapeBuilder};
use npyz::{DType, NpyFile, TypeChar};
use zip::ZipArchive;

use super::{Dataset, Images, Pixels};

const MOST_ARRAY_BYTES: u64 = 1 << 30;
const MOST_CLASSES: usize = 4096;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

impl Dataset {
    pub fn from_npz(bytes: &[u8]) -> Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).context("this is not an .npz archive")?;
        let (train_pixels, train_labels) = read_split(&mut archive, "train")?;
        let (test_pixels, test_labels) = read_split(&mut archive, "test")?;
        let [train, test] = [&train_pixels, &test_pixels].map(|pixels| pixels.dim().1);
        let [train, test] = [train, test].map(|shape| format!("{}x{}x{}", shape.height, shape.width, shape.channels));
        ensure!(train == test, "`x_train` holds {train} images but `x_test` holds {test}");
        let classes = train_labels.iter().chain(&test_labels).copied().sorted_by(f64::total_cmp).dedup().collect_vec();
        ensure!(classes.len() <= MOST_CLASSES, "{} classes are more than the limit of {MOST_CLASSES}", classes.len());
        let indexed =
            |labels: Vec<f64>| labels.iter().map(|label| classes.partition_point(|class| class < label)).collect();
        Ok(Self {
            train: Images { pixels: train_pixels, labels: indexed(train_labels) },
            test: Images { pixels: test_pixels, labels: indexed(test_labels) },
            classes: classes.iter().map(f64::to_string).collect(),
        })
    }
}

fn read_split(archive: &mut Archive, split: &str) -> Result<(Pixels, Vec<f64>)> {
    let (x, y) = (format!("x_{split}"), format!("y_{split}"));
    let pixels = open(archive, &x).and_then(read_pixels).with_context(|| format!("`{x}`"))?;
    let labels = open(archive, &y).and_then(read_labels).with_context(|| format!("`{y}`"))?;
    ensure!(
        pixels.dim().0 == labels.len(),
        "`{x}` has {} images but `{y}` has {} labels",
        pixels.dim().0,
        labels.len()
    );
    Ok((pixels, labels))
}

fn open(archive: &mut Archive, name: &str) -> Result<NpyFile<impl Read>> {
    let entry = archive.by_name(&format!("{name}.npy")).ok();
    let entry = entry.context("it is missing; the archive needs x_train, y_train, x_test and y_test")?;
    let size = entry.size();
    ensure!(size <= MOST_ARRAY_BYTES, "it unpacks to more than the limit of 1 GiB");
    let file = NpyFile::new(BufReader::new(entry))?;
    let values: f64 = file.shape().iter().map(|side| *side as f64).product();
    ensure!(values > 0.0, "it is empty");
    ensure!(values <= size as f64, "it is shorter than its shape {:?} says", file.shape());
    Ok(file)
}

fn read_pixels(file: NpyFile<impl Read>) -> Result<Pixels> {
    if element(&file)? == (TypeChar::Uint, 1) {
        let shape = shape_of(&file);
        let mut bytes = vec![0; file.len() as usize];
        file.into_inner().read_exact(&mut bytes)?;
        return Ok(Pixels::Bytes(channels_last(ArrayD::from_shape_vec(shape, bytes)?)?));
    }
    let pixels = read_numbers(file, |value| value as f32)?;
    ensure!(pixels.iter().all(|value| value.is_finite()), "it holds NaN or infinity");
    Ok(Pixels::Floats(channels_last(pixels)?))
}

fn channels_last<T: Clone>(mut pixels: ArrayD<T>) -> Result<Array4<T>> {
    match *pixels.shape() {
        [_, _, _] => pixels.insert_axis_inplace(Axis(3)),
        // PyTorch's layout; read as channels-last it would be an image of one or three rows.
        [_, 1 | 3, _, width] if width > 4 => pixels = pixels.permuted_axes(vec![0, 2, 3, 1]),
        [_, _, _, _] => {}
        ref other => bail!("its shape is {other:?}; images are (N, H, W) or (N, H, W, C)"),
    }
    let pixels = if pixels.is_standard_layout() { pixels } else { pixels.as_standard_layout().into_owned() };
    Ok(pixels.into_dimensionality()?)
}

fn read_labels(file: NpyFile<impl Read>) -> Result<Vec<f64>> {
    let labels = read_numbers(file, |value| value)?;
    ensure!(labels.iter().all(|label| label.is_finite() && label.fract() == 0.0), "labels must be whole numbers");
    match *labels.shape() {
        [_] | [_, 1] => Ok(labels.into_iter().collect()),
        [_, _] => {
            let hot = |(index, row): (usize, ndarray::ArrayView1<f64>)| {
                let class = row.iter().positions(|value| *value != 0.0).exactly_one().ok();
                class.map(|class| class as f64).with_context(|| format!("row {index} is not one-hot"))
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
        _ => bail!("its type is {}; save it as integers or floats", file.dtype().descr()),
    };
    Ok(ArrayD::from_shape_vec(shape, values)?)
}
