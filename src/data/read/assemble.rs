//! From any reader's images to a data set, so that the same images give the same result in every form.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use ndarray::Axis;
use rand::seq::SliceRandom;
use unicode_normalization::UnicodeNormalization;

use super::{Found, Part, masks, some_of};
use crate::{
    data::{Dataset, Images, Pixels},
    random::{Purpose, stream},
    spelling::fold,
};

const MOST_CLASSES: usize = 4096;
/// Without a test split, one image in this many of each class is set aside.
const TEST_ONE_IN: usize = 5;

/// What two spellings of one class share: `Cat`, `cat` and `cats`, or `7` and `07`.
pub fn class_key(class: &str) -> String {
    let folded = fold(&class.nfkc().collect::<String>());
    let singular = folded.strip_suffix('s').filter(|rest| rest.len() > 2).unwrap_or(&folded);
    class.parse::<f64>().map_or_else(|_| singular.to_owned(), |number| number.to_string())
}

/// Gives a class that only the test split has the training split's spelling of it.
fn respell(train: &Part, test: &mut Part, notes: &mut Vec<String>) {
    let known = train.labels.iter().unique().into_group_map_by(|class| class_key(class));
    let twin = |class: &String| match known.get(&class_key(class))?[..] {
        [twin] if twin != class => Some((class.clone(), twin)),
        _ => None,
    };
    let twins: BTreeMap<String, &String> = test.labels.iter().unique().filter_map(twin).collect();
    for label in &mut test.labels {
        twins.get(label).into_iter().for_each(|twin| label.clone_from(twin));
    }
    let pairs = twins.iter().map(|(own, twin)| format!("{own} as {twin}")).collect_vec();
    notes.extend(
        (!pairs.is_empty()).then(|| format!("The test split spells classes differently. Taken: {}.", some_of(&pairs))),
    );
}

/// The two splits. Where there was no test split, a fifth of the images become it.
fn both_splits(train: Images, test: Option<Images>, notes: &mut Vec<String>) -> Result<(Images, Images)> {
    let (train, test) = match test {
        Some(test) => (train, test),
        None => {
            let share = if train.masks.is_some() { "a fifth of all" } else { "a fifth of each class" };
            let (train, test) = stratified_split(&train)?;
            notes.push(format!("There was no test split, so {} images, {share}, were set aside.", test.labels.len()));
            (train, test)
        }
    };
    let sizes = [&train, &test]
        .map(|images| images.pixels.dim().1)
        .map(|shape| format!("{}x{}x{}", shape.height, shape.width, shape.channels));
    ensure!(sizes[0] == sizes[1], "the training images are {} but the test images are {}", sizes[0], sizes[1]);
    Ok((train, test))
}

pub fn with_masks(Found { train, test, mut notes, .. }: Found) -> Result<Dataset> {
    let parts = [train].into_iter().chain(test).collect_vec();
    let values: Option<Vec<_>> = parts.iter().map(|part| part.masks.as_ref()).collect();
    let (classes, masks) =
        masks::classify(&values.context("the training images have masks, but the test images do not")?, &mut notes)?;
    ensure!(parts.len() > 1 || masks[0].dim().0 > 1, "there is one image, which leaves none to test on");
    // All count as one class while they are shared out.
    let mut splits = parts.into_iter().zip(masks).map(|(part, masks)| Images {
        pixels: part.pixels,
        labels: vec![0; masks.dim().0],
        masks: Some(masks),
    });
    let (train, test) = both_splits(splits.next().expect("the first part is there"), splits.next(), &mut notes)?;
    let [train, test] = [train, test].map(|images| Images::with_masks(images.pixels, images.masks.unwrap_or_default()));
    Ok(Dataset { train, test, classes, notes })
}

pub fn dataset(Found { train, mut test, names, mut notes }: Found) -> Result<Dataset> {
    ensure!(test.iter().all(|test| test.masks.is_none()), "the test images have masks, but the training images do not");
    test.iter_mut().for_each(|test| respell(&train, test, &mut notes));
    let mut classes =
        train.labels.iter().chain(test.iter().flat_map(|test| &test.labels)).unique().cloned().collect_vec();
    ensure!(classes.len() <= MOST_CLASSES, "{} classes are more than the limit of {MOST_CLASSES}", classes.len());
    let numbers: Option<HashMap<String, f64>> =
        classes.iter().map(|class| Some((class.clone(), class.parse().ok()?))).collect();
    classes.sort_by(|a, b| {
        numbers
            .as_ref()
            .map_or_else(|| natord::compare(a, b), |numbers| numbers[a].total_cmp(&numbers[b]))
            .then(a.cmp(b))
    });
    let positions: HashMap<&String, usize> = classes.iter().zip(0..).collect();
    let indexed =
        |Part { pixels, labels, .. }| Images::new(pixels, labels.iter().map(|label| positions[label]).collect());
    let (mut train, mut test) = both_splits(indexed(train), test.map(indexed), &mut notes)?;
    if [interleave(&mut train), interleave(&mut test)].contains(&true) {
        notes.push("The images came sorted by class, and were interleaved.".to_owned());
    }
    let named = |class: String| class.parse().ok().and_then(|index: usize| names.get(index).cloned()).unwrap_or(class);
    let classes = classes.into_iter().map(named).collect_vec();
    let trained = train.labels.iter().counts();
    let untrained =
        (0..classes.len()).filter(|class| !trained.contains_key(class)).map(|class| &*classes[class]).collect_vec();
    notes
        .extend((!untrained.is_empty()).then(|| format!("Only the test split has the class {}.", some_of(&untrained))));
    Ok(Dataset { train, test, classes, notes })
}

impl Images {
    fn select(&self, indices: &[usize]) -> Self {
        let pixels = match &self.pixels {
            Pixels::Bytes(bytes) => Pixels::Bytes(bytes.select(Axis(0), indices)),
            Pixels::Floats(floats) => Pixels::Floats(floats.select(Axis(0), indices)),
        };
        let masks = self.masks.as_ref().map(|masks| masks.select(Axis(0), indices));
        Self { pixels, labels: indices.iter().map(|index| self.labels[*index]).collect(), masks }
    }

    /// Each class's images, in order.
    fn by_class(&self) -> Vec<(usize, Vec<usize>)> {
        self.labels.iter().copied().zip(0..).into_group_map().into_iter().sorted().collect()
    }
}

/// The draw does not depend on a run's seed, so that all runs are tested on the same images.
fn stratified_split(all: &Images) -> Result<(Images, Images)> {
    let mut is_test = vec![false; all.labels.len()];
    for (class, mut members) in all.by_class().into_iter().filter(|(_, members)| members.len() > 1) {
        members.shuffle(&mut stream(0, Purpose::Split, class as u64));
        members[..(members.len() / TEST_ONE_IN).max(1)].iter().for_each(|index| is_test[*index] = true);
    }
    // Where the images are sorted by class, both parts stay so, and are then interleaved alike.
    let (test, train): (Vec<usize>, Vec<usize>) = (0..is_test.len()).partition(|index| is_test[*index]);
    ensure!(!test.is_empty(), "each class has one image, which leaves none to test on; are these really the labels?");
    Ok((all.select(&train), all.select(&test)))
}

/// Deals sorted classes out in proportion, starting with one of each.
fn interleave(images: &mut Images) -> bool {
    let classes = images.by_class();
    let count = images.labels.len();
    let stretches = images.labels.iter().dedup().count();
    // A few strays do not make it shuffled: a shuffle would change class about this often.
    let shuffled =
        count as f64 - classes.iter().map(|(_, members)| (members.len() as f64).powi(2)).sum::<f64>() / count as f64;
    let is_sorted =
        (stretches == classes.len() || 10.0 * (stretches as f64) < shuffled) && (2..count).contains(&classes.len());
    if is_sorted {
        let turns = classes.iter().flat_map(|(_, members)| {
            members.iter().enumerate().map(|(rank, index)| (rank as f64 / members.len() as f64, *index))
        });
        *images = images.select(&turns.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index).collect_vec());
    }
    is_sorted
}
