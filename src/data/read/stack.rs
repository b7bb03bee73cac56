//! Labelled picture files, decoded as they come and stacked into a training and a test split.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    Found, Part,
    picture::{Picture, stack},
    some_of,
};
use crate::{data::files::check_size, experiment::Split};

const DEFAULT_SIDE: usize = 32;
/// Files are gathered until they hold this much, then decoded together.
const BYTES_AT_ONCE: usize = 8 << 20;

#[derive(Default)]
pub struct Stack {
    image_size: Option<usize>,
    /// Each file's name and bytes.
    waiting: Vec<(String, Vec<u8>)>,
    waiting_bytes: usize,
    pictures: Vec<Picture>,
    picture_bytes: f64,
    train_labels: Vec<String>,
    test_labels: Vec<String>,
    empty: Vec<String>,
}

impl Stack {
    /// `count` is a number of pictures that is sure to come.
    pub fn new(image_size: Option<usize>, count: usize) -> Result<Self> {
        let stack = Self { image_size, ..Self::default() };
        check_size(count as f64 * stack.side().pow(2) as f64, "the images take").map(|()| stack)
    }

    fn side(&self) -> usize {
        self.image_size.unwrap_or(DEFAULT_SIDE)
    }

    /// All the training pictures come first.
    pub fn add(&mut self, split: Split, label: String, name: String, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() {
            self.empty.push(name);
            return Ok(());
        }
        if split == Split::Train { &mut self.train_labels } else { &mut self.test_labels }.push(label);
        self.waiting_bytes += bytes.len() + 3 * self.side().pow(2);
        self.waiting.push((name, bytes));
        if self.waiting_bytes > BYTES_AT_ONCE { self.decode() } else { Ok(()) }
    }

    fn decode(&mut self) -> Result<()> {
        let side = self.side();
        let always_resize = self.image_size.is_some();
        let decode = |(name, bytes): (String, Vec<u8>)| Picture::decode(&bytes, side, always_resize).context(name);
        for picture in map_on_all_cores(std::mem::take(&mut self.waiting), decode) {
            self.picture_bytes += self.pictures.push_mut(picture?).pixels.bytes().len() as f64;
        }
        self.waiting_bytes = 0;
        check_size(self.picture_bytes, "the images take more than")
    }

    /// Each picture's height and width in its file.
    pub fn original_sizes(&mut self) -> Result<Vec<(usize, usize)>> {
        self.decode()?;
        Ok(self.pictures.iter().map(|picture| picture.original_size).collect())
    }

    pub fn finish(mut self, mut notes: Vec<String>) -> Result<Found> {
        self.decode()?;
        ensure!(!self.train_labels.is_empty(), "there are no training pictures, or all are empty files");
        let side = self.side();
        let Self { mut pictures, train_labels, test_labels, empty, .. } = self;
        if !pictures.iter().map(Picture::size).all_equal() {
            pictures.iter_mut().try_for_each(|picture| picture.resize(side))?;
        }
        let count =
            |has: fn(&Picture) -> bool| Some(pictures.iter().filter(|picture| has(picture)).count()).filter(|n| *n > 0);
        notes.extend((!empty.is_empty()).then(|| format!("Skipped as empty: {}.", some_of(&empty))));
        notes.extend(
            count(|picture| picture.was_resized)
                .map(|count| format!("{count} pictures were resized to {side}×{side}, which `image_size` sets.")),
        );
        notes.extend(
            count(|picture| picture.was_clear).map(|count| format!("{count} transparent pictures were put on white.")),
        );
        let channels = if count(Picture::has_colour).is_some() { 3 } else { 1 };
        let part = |pictures: &[Picture], labels| stack(pictures, channels).map(|pixels| Part::new(pixels, labels));
        let (for_training, for_testing) = pictures.split_at(train_labels.len());
        let test = (!for_testing.is_empty()).then(|| part(for_testing, test_labels)).transpose()?;
        Ok(Found { notes, ..Found::new(part(for_training, train_labels)?, test) })
    }
}

pub fn map_on_all_cores<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    #[cfg(not(target_arch = "wasm32"))]
    return rayon::iter::ParallelIterator::collect(rayon::iter::ParallelIterator::map(
        rayon::iter::IntoParallelIterator::into_par_iter(items),
        work,
    ));
    #[cfg(target_arch = "wasm32")]
    items.into_iter().map(work).collect()
}
