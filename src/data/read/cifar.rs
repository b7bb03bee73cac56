//! The binary version of CIFAR-10 and CIFAR-100.

use anyhow::{Result, ensure};
use itertools::Itertools;
use ndarray::Array4;

use super::{Found, Part};
use crate::data::{Files, Pixels, files::check_size};

const SIDE: usize = 32;
const PLANE: usize = SIDE * SIDE;

struct Form {
    is_train: fn(&str) -> bool,
    test: &'static str,
    names: &'static str,
    /// The bytes before each image, of which the last is its label.
    label_bytes: usize,
    classes: u8,
}

const FORMS: [Form; 2] = [
    Form {
        is_train: |name| name.starts_with("data_batch_") && name.ends_with(".bin"),
        test: "test_batch.bin",
        names: "batches.meta.txt",
        label_bytes: 1,
        classes: 10,
    },
    Form {
        is_train: |name| name == "train.bin",
        test: "test.bin",
        names: "fine_label_names.txt",
        label_bytes: 2,
        classes: 100,
    },
];

fn is_pickled(name: &str) -> bool {
    ["data_batch_1", "batches.meta", "meta"].contains(&name)
}

pub fn is_in(files: &Files) -> bool {
    !files.named(|name| is_pickled(name) || FORMS.iter().any(|form| (form.is_train)(name))).is_empty()
}

pub fn read(files: &mut Files) -> Result<Found> {
    let forms = FORMS.iter().filter(|form| !files.named(form.is_train).is_empty()).collect_vec();
    ensure!(!forms.is_empty(), "this is CIFAR's Python version, which is pickled; download its binary version");
    ensure!(forms.len() == 1, "it holds both CIFAR-10 and CIFAR-100; give the folder of one");
    let form = forms[0];
    let batches = files.named(forms[0].is_train);
    let train = part(files, form, &batches)?;
    let test = Some(files.named(|name| name == form.test)).filter(|places| !places.is_empty());
    let mut found = Found::new(train, test.map(|places| part(files, form, &places)).transpose()?);
    if form.classes == 10 && batches.len() != 5 {
        found.notes.push(format!("{} of CIFAR-10's 5 training batches are here.", batches.len()));
    }
    if let Some(place) = files.named(|name| name == form.names).first() {
        found.names = String::from_utf8_lossy(&files.read(*place)?).split_whitespace().map(str::to_owned).collect();
    }
    Ok(found)
}

fn part(files: &mut Files, form: &Form, places: &[usize]) -> Result<Part> {
    check_size(places.iter().map(|place| files.entries[*place].size as f64).sum(), "the images take")?;
    let record = form.label_bytes + 3 * PLANE;
    let mut pixels = Vec::new();
    let mut labels = Vec::new();
    for place in places {
        let bytes = files.read(*place)?;
        let path = &files.entries[*place].path;
        ensure!(
            !bytes.is_empty() && bytes.len().is_multiple_of(record),
            "{path}: its {} bytes are not a whole number of images of {record} bytes; it may be cut short",
            bytes.len()
        );
        pixels.reserve(bytes.len());
        for (number, image) in (1..).zip(bytes.chunks_exact(record)) {
            let label = image[form.label_bytes - 1];
            let planes = &image[form.label_bytes..];
            ensure!(label < form.classes, "{path}: image {number} has the label {label}, of {} classes", form.classes);
            labels.push(label.to_string());
            pixels.extend((0..PLANE).flat_map(|at| [planes[at], planes[PLANE + at], planes[2 * PLANE + at]]));
        }
    }
    Ok(Part {
        pixels: Pixels::Bytes(Array4::from_shape_vec((labels.len(), SIDE, SIDE, 3), pixels)?),
        labels,
        masks: None,
    })
}
