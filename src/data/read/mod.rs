//! Data sets as people have them. Each reader gives labelled images, and `assemble` makes any of them a [`Dataset`].

mod archive;
mod arrays;
mod assemble;
mod cifar;
mod decimals;
mod idx;
mod labels;
mod masks;
mod pairs;
mod parquet;
mod picture;
mod pictures;
mod resize;
mod scale;
mod stack;
mod table;
mod tiff;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{Dataset, Files, Pixels, check_readable};
use crate::spelling::some_of;

/// Images and their labels, as a file has them.
struct Part {
    pixels: Pixels,
    /// Empty text where there are masks.
    labels: Vec<String>,
    masks: Option<ndarray::Array3<masks::Label>>,
}

impl Part {
    fn new(pixels: Pixels, labels: Vec<String>) -> Self {
        Self { pixels, labels, masks: None }
    }
}

struct Found {
    train: Part,
    test: Option<Part>,
    /// Names for the labels 0, 1, 2 and so on, where the files give them.
    names: Vec<String>,
    /// What the reader had to decide.
    notes: Vec<String>,
}

impl Found {
    fn new(train: Part, test: Option<Part>) -> Self {
        Self { train, test, names: Vec::new(), notes: Vec::new() }
    }
}

impl Dataset {
    pub fn read(files: Files, image_size: Option<usize>) -> Result<Self> {
        // Download sites wrap even an archive in one of their own.
        let mut files = archive::unpack(archive::unpack(files)?)?;
        let mut found = if arrays::is_in(&files) {
            arrays::read(&mut files)?
        } else if idx::is_in(&files) {
            idx::read(&mut files)?
        } else if cifar::is_in(&files) {
            cifar::read(&mut files)?
        } else if parquet::is_in(&files) {
            parquet::read(&mut files, image_size)?
        } else if pairs::is_in(&files) {
            pairs::read(&mut files, image_size)?
        } else if pictures::is_in(&files) {
            pictures::read(&mut files, image_size)?
        } else if arrays::is_packed_in(&files) {
            files = archive::unpack_arrays(files)?;
            arrays::read(&mut files)?
        } else if table::is_in(&files) {
            table::read(&mut files)?
        } else {
            for (_, path) in files.listed() {
                check_readable(path).with_context(|| path.to_owned())?;
            }
            bail!(
                "this is not an .npz archive, a CSV or Parquet file, or a folder or archive of pictures, IDX files or CIFAR's binary files"
            );
        };
        let mut splits =
            [&mut found.train].into_iter().chain(&mut found.test).map(|part| &mut part.pixels).collect_vec();
        scale::unify(&mut splits, &mut found.notes)?;
        if let Some(side) = image_size {
            splits.into_iter().try_for_each(|pixels| resize::all(pixels, side).map(|_| ()))?;
        }
        for Part { pixels, masks, .. } in
            [&mut found.train].into_iter().chain(&mut found.test).filter(|_| image_size.is_some())
        {
            *masks = masks.as_ref().map(|masks| masks::all_resized(masks, pixels.dim().1)).transpose()?;
        }
        let unused = files.listed().filter(|(index, _)| !files.used[*index]).map(|(_, path)| path).collect_vec();
        if !unused.is_empty() {
            found.notes.push(format!("Not used: {}.", some_of(&unused)));
        }
        if found.train.masks.is_some() { assemble::with_masks(found) } else { assemble::dataset(found) }
    }
}

/// Whether it is hidden, or something that an operating system has left.
fn is_litter(path: &str) -> bool {
    const LITTER: [&str; 5] = ["__MACOSX", "Thumbs.db", "desktop.ini", "Icon\r", "@eaDir"];
    path.split('/').any(|part| {
        (part.starts_with('.') && !matches!(part, "." | ".."))
            || LITTER.iter().any(|litter| litter.eq_ignore_ascii_case(part))
    })
}

impl Files {
    /// Positions and paths, without litter.
    fn listed(&self) -> impl Iterator<Item = (usize, &str)> {
        self.entries.iter().map(|entry| entry.path.as_str()).enumerate().filter(|(_, path)| !is_litter(path))
    }

    /// The files whose names, in lower case, pass a test.
    fn named(&self, passes: impl Fn(&str) -> bool) -> Vec<usize> {
        let matches = self.listed().filter(|(index, _)| passes(&self.entries[*index].name().to_lowercase()));
        matches.sorted_by(|a, b| natord::compare(a.1, b.1)).map(|(index, _)| index).collect()
    }

    /// Parses a file, gzipped or not, and names it in any error.
    fn parse<T>(&mut self, index: usize, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        let parsed = self.read(index).and_then(archive::gunzipped).and_then(parse);
        if self.entries.len() > 1 { parsed.with_context(|| self.entries[index].path.clone()) } else { parsed }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Train,
    Test,
    Validation,
}

/// What a folder's or a file's name says that it is for, as in `seg_train` or `mnist_test.csv`.
fn role_of(name: &str) -> Option<Role> {
    name.to_lowercase().rsplit(|character: char| !character.is_alphabetic()).find_map(|word| match word {
        "train" | "training" => Some(Role::Train),
        "test" | "testing" => Some(Role::Test),
        "val" | "valid" | "validation" => Some(Role::Validation),
        _ => None,
    })
}

/// Training, test and validation.
fn by_role<T>(things: impl IntoIterator<Item = (Role, T)>) -> [Vec<T>; 3] {
    let mut sorted = [(); 3].map(|()| Vec::new());
    things.into_iter().for_each(|(role, thing)| sorted[role as usize].push(thing));
    sorted
}

/// Validation stands in for a test split that is missing or has no labels, and is otherwise left out.
fn test_or_validation<T>(
    test: Option<T>,
    notes: &mut Vec<String>,
    validation: impl FnOnce(&mut Vec<String>) -> Result<Option<T>>,
) -> Result<Option<T>> {
    if test.is_some() {
        return Ok(test);
    }
    Ok(validation(notes)?.inspect(|_| notes.push("The validation images serve as the test split.".to_owned())))
}
