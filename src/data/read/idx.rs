//! The IDX files of the MNIST family.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::Array4;

use super::{Found, Part, some_of};
use crate::data::{Files, Pixels};

const UNSIGNED_BYTES: u8 = 0x08;
/// QMNIST's labels: a row of these for each image, which starts with its class.
const INTEGERS: u8 = 0x0c;

#[derive(PartialEq)]
struct Array {
    kind: u8,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

fn is_idx(name: &str) -> bool {
    name.contains("idx")
        && ["ubyte", "-int", "idx", "idx1", "idx3"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

pub fn is_in(files: &Files) -> bool {
    !files.named(is_idx).is_empty()
}

pub fn read(files: &mut Files) -> Result<Found> {
    let mut found = match part(files, &["train"])? {
        Some(train) => Found::new(train, part(files, &["t10k", "test"])?),
        // One pair, whatever it is called, is a whole set.
        None => {
            Found::new(part(files, &[""])?.context("its IDX files need `images` and `labels` in their names")?, None)
        }
    };
    if !files.named(|name| is_idx(name) && name.starts_with("emnist-")).is_empty() {
        for part in [&mut found.train].into_iter().chain(&mut found.test) {
            if let Pixels::Bytes(images) = &mut part.pixels {
                *images = images.view().permuted_axes([0, 2, 1, 3]).as_standard_layout().into_owned();
            }
        }
        found.notes.push("EMNIST stores its images transposed, so they were turned upright.".to_owned());
    }
    Ok(found)
}

fn part(files: &mut Files, split: &[&str]) -> Result<Option<Part>> {
    let [images, labels] = [["image", "idx3"], ["label", "idx1"]].map(|words| {
        files.named(|name| {
            is_idx(name) && words.iter().any(|word| name.contains(word)) && split.iter().any(|word| name.contains(word))
        })
    });
    if images.is_empty() && labels.is_empty() {
        return Ok(None);
    }
    let lone = |what: &str| {
        let name = format!("{}-{what}-ubyte", split[0]);
        format!("{} is missing; give the images and the labels together, or their folder", name.trim_start_matches('-'))
    };
    let Array { kind, shape, bytes: pixels } = one_of(files, &images)?.with_context(|| lone("images-idx3"))?;
    let classes = one_of(files, &labels)?.with_context(|| lone("labels-idx1"))?;
    let [images, labels] = [images, labels].map(|places| &files.entries[places[0]].path);
    ensure!(kind == UNSIGNED_BYTES, "{images}: its pixels are not unsigned bytes");
    let shape = match shape[..] {
        [count, height, width] => (count, height, width, 1),
        [count, height, width, channels] => (count, height, width, channels),
        _ => bail!("{images}: its shape is {shape:?}; images are (N, H, W)"),
    };
    let labels = match (classes.kind, &classes.shape[..]) {
        (UNSIGNED_BYTES, [count]) if *count == shape.0 => classes.bytes.iter().map(u8::to_string).collect(),
        (INTEGERS, [count] | [count, _]) if *count == shape.0 => {
            let values = classes.bytes.as_chunks().0;
            values.iter().step_by(values.len() / count).map(|class| i32::from_be_bytes(*class).to_string()).collect()
        }
        (_, other) => bail!("{images} has {} images but {labels} has the shape {other:?}", shape.0),
    };
    let pixels = Pixels::Bytes(Array4::from_shape_vec(shape, pixels)?);
    Ok(Some(Part::new(pixels, labels)))
}

/// Downloads often hold a file twice, gzipped and not.
fn one_of(files: &mut Files, places: &[usize]) -> Result<Option<Array>> {
    let copies: Vec<_> = places.iter().map(|place| files.parse(*place, parse)).try_collect()?;
    let paths = places.iter().map(|place| files.entries[*place].path.as_str()).collect_vec();
    ensure!(copies.iter().all_equal(), "{} differ; keep one data set in a folder", some_of(&paths));
    Ok(copies.into_iter().next())
}

fn parse(mut bytes: Vec<u8>) -> Result<Array> {
    let [0, 0, kind, rank, ..] = bytes[..] else { bail!("it does not start as an IDX file does") };
    let bytes_each = match kind {
        UNSIGNED_BYTES => 1.0,
        INTEGERS => 4.0,
        _ => bail!(
            "its values are of type {kind:#04x}; only unsigned bytes (0x08) are read, and integers (0x0c) as labels"
        ),
    };
    let header = 4 + 4 * usize::from(rank);
    let sides = bytes.get(4..header).context("it ends inside its header")?.as_chunks().0;
    let shape = sides.iter().map(|side| u32::from_be_bytes(*side) as usize).collect_vec();
    let promised = bytes_each * shape.iter().map(|side| *side as f64).product::<f64>();
    let present = bytes.len() - header;
    ensure!(promised == present as f64, "its shape {shape:?} needs {promised} bytes, but it has {present}");
    ensure!(present > 0, "it is empty");
    bytes.drain(..header);
    Ok(Array { kind, shape, bytes })
}
