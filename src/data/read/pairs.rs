//! Pictures with a mask each, paired by name.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::{Axis, Slice};

use super::{
    Found, Role, by_role,
    masks::{self, Mask},
    pictures::{self, is_picture},
    role_of,
    stack::{Stack, map_on_all_cores},
    test_or_validation,
};
use crate::{
    data::{Files, file_name},
    experiment::Split,
};

#[rustfmt::skip]
const MASK_WORDS: [&str; 18] = [
    "mask", "masks", "label", "labels", "annotation", "annotations", "annot", "ann", "gt", "groundtruth", "truth", "seg",
    "segmentation", "segmentations", "trimap", "trimaps", "target", "targets",
];
const PICTURE_WORDS: [&str; 7] = ["image", "images", "img", "imgs", "input", "inputs", "sat"];
/// Words for masks that could as well be the name of a class.
const CLASS_WORDS: [&str; 3] = ["mask", "label", "target"];
const SEPARATORS: [char; 4] = ['_', '-', ' ', '.'];
/// Masks are read this many at a time.
const AT_ONCE: usize = 64;
/// Where names leave it open whether files are masks, this many of them are looked at.
const SAMPLE: usize = 8;
/// Masks have a [`masks::roughness`] below this, and their pictures' is usually this many times theirs.
const MOST_ROUGHNESS: f32 = 0.25;
const ROUGHNESS_RATIO: f32 = 3.0;

fn is_mask_word(word: &str) -> bool {
    MASK_WORDS.contains(&word)
}

fn is_kind(word: &str) -> bool {
    is_mask_word(word) || PICTURE_WORDS.contains(&word)
}

/// In lower case. `gtFine`, `train_masks` and `trainannot` have two each.
fn folder_words(folder: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in [' '].into_iter().chain(folder.chars()).zip(folder.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    let mut words = Vec::new();
    for word in spaced.split(SEPARATORS) {
        let ending = MASK_WORDS.iter().chain(&PICTURE_WORDS).find(|kind| kind.len() > 3 && word.ends_with(**kind));
        let (start, ending) = word.split_at(word.len() - ending.map_or(0, |kind| kind.len()));
        words.extend([start, ending].into_iter().filter(|part| !part.is_empty()).map(str::to_owned));
    }
    words
}

/// In lower case. `mask12` has two, but other names stay whole, since a random one can hold any short word.
fn name_words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in name.to_lowercase().split(SEPARATORS) {
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let (kind, rest) = word.split_at(if is_kind(letters) { letters.len() } else { 0 });
        words.extend([kind, rest].into_iter().filter(|part| !part.is_empty()).map(str::to_owned));
    }
    words
}

/// What a picture's name shares with its mask's.
fn stem_of(name: &str) -> String {
    name_words(name).iter().filter(|word| !is_kind(word)).join("_")
}

fn without_ending(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(name, _)| name)
}

/// The words of each of a path's folders, then those of its name.
fn path_words(path: &str) -> Vec<Vec<String>> {
    path.split('/').dropping_back(1).map(folder_words).chain([name_words(without_ending(path))]).collect()
}

/// What a file's path says about it.
struct Named {
    place: usize,
    is_mask: bool,
    /// What its nearest folder with such a word says that it holds.
    kind: Option<String>,
    role: Option<Role>,
    folder: String,
    /// The other words of its folders.
    words: HashSet<String>,
    stem: String,
}

impl Named {
    /// `shared` are the words that every path has, which tell nothing apart: `mask`, for `mask/` and `no_mask/`.
    fn new(place: usize, path: &str, shared: &[String]) -> Self {
        let mut folders = path_words(path);
        for word in shared {
            let find = |words: &Vec<String>| words.iter().position(|own| own == word);
            if let Some((words, at)) = folders.iter_mut().find_map(|words| find(words).map(|at| (words, at))) {
                words.remove(at);
            }
        }
        let name = folders.pop().unwrap_or_default();
        let kind_of = |words: &Vec<String>| {
            words.iter().filter(|word| is_kind(word)).max_by_key(|word| is_mask_word(word)).cloned()
        };
        let kind = folders.iter().rev().find_map(kind_of);
        let is_mask = name.last().is_some_and(|word| is_mask_word(word))
            || kind.clone().or_else(|| kind_of(&name)).is_some_and(|word| is_mask_word(&word));
        let role = folders.iter().flatten().rev().find_map(|word| role_of(word));
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned();
        // Files that are called just `image` and `mask` have a folder to themselves.
        let stem = Some(stem_of(without_ending(path))).filter(|stem| !stem.is_empty());
        let stem = stem.unwrap_or_else(|| folders.iter().flatten().filter(|word| !is_kind(word)).join("_"));
        let words = folders.into_iter().flatten().filter(|word| !is_kind(word)).collect();
        Self { place, is_mask, kind, role, folder, words, stem }
    }

    fn is_in_folder(&self, kinds: &[&str]) -> bool {
        self.kind.as_deref().is_some_and(|kind| kinds.contains(&kind))
    }
}

/// The masks, and the pictures.
fn sorted(files: &Files) -> (Vec<Named>, Vec<Named>) {
    let places = files.named(is_picture);
    let words_of = |place: &usize| path_words(&files.entries[*place].path).concat();
    let mut shared = places.first().map(words_of).unwrap_or_default();
    shared.retain(|word| is_kind(word));
    for place in &places {
        // A word counts as often as every path has it, since archives wrap a folder in another of the same name.
        let mut words = words_of(place);
        shared.retain(|word| words.iter().position(|own| own == word).map(|at| words.swap_remove(at)).is_some());
        if shared.is_empty() {
            break;
        }
    }
    let all = places.into_iter().map(|place| Named::new(place, &files.entries[place].path, &shared));
    all.partition(|file| file.is_mask)
}

fn is_most(files: &[Named], passes: impl Fn(&Named) -> bool) -> bool {
    2 * files.iter().filter(|file| passes(file)).count() > files.len()
}

/// Whether the names leave no doubt: folders such as `images/` and `masks/`, or each mask beside its picture.
fn is_evident(masks: &[Named], pictures: &[Named]) -> bool {
    let places: HashSet<_> = pictures.iter().map(|picture| (&picture.folder, &picture.stem)).collect();
    let has_both_folders = masks.iter().any(|mask| mask.is_in_folder(&MASK_WORDS))
        && pictures.iter().all(|picture| picture.is_in_folder(&PICTURE_WORDS));
    let lie_beside = is_most(masks, |mask| places.contains(&(&mask.folder, &mask.stem)));
    has_both_folders || lie_beside
}

/// Whether some pictures are named as masks are. [`read`] looks at them where they could be a class.
pub fn is_in(files: &Files) -> bool {
    let (masks, pictures) = sorted(files);
    !masks.is_empty() && !pictures.is_empty() && (is_evident(&masks, &pictures) || pictures::is_in(files))
}

fn mean_roughness(files: &mut Files, all: &[Named]) -> f32 {
    let sample = all.iter().step_by(all.len().div_ceil(SAMPLE)).collect_vec();
    let mut sum = 0.0;
    for file in &sample {
        sum += files.read(file.place).map_or(1.0, |bytes| masks::roughness(&bytes));
        files.used[file.place] = false;
    }
    sum / sample.len() as f32
}

/// A class may be called `mask` or `target` too, and its files be numbered as the other classes' are.
fn are_masks(files: &mut Files, masks: &[Named], pictures: &[Named]) -> bool {
    if is_evident(masks, pictures) {
        return true;
    }
    let stems: HashSet<&String> = pictures.iter().map(|picture| &picture.stem).collect();
    let are_paired = is_most(masks, |mask| stems.contains(&mask.stem));
    if !are_paired && 2 * masks.len() < pictures.len() {
        return false;
    }
    let roughness = mean_roughness(files, masks);
    let could_be_class = masks.iter().all(|mask| mask.is_in_folder(&CLASS_WORDS));
    roughness < MOST_ROUGHNESS
        && ((are_paired && !could_be_class) || mean_roughness(files, pictures) > ROUGHNESS_RATIO * roughness)
}

/// The splits that VOC lists by name.
fn listed_roles(files: &mut Files) -> Result<HashMap<String, Role>> {
    let mut roles = HashMap::new();
    for (name, role) in [("train.txt", Role::Train), ("val.txt", Role::Validation)] {
        let is_list = |place: &usize| files.entries[*place].path.to_lowercase().contains("imagesets/segmentation/");
        for place in files.named(|own| own == name).into_iter().filter(is_list).collect_vec() {
            let text = files.parse(place, |bytes| Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))?;
            roles.extend(text.split_whitespace().map(|name| (stem_of(name), role)));
        }
    }
    Ok(roles)
}

/// Each picture's split, its place among the files, and its mask's.
fn pair_up(files: &mut Files, masks: &[Named], pictures: &[Named]) -> Result<Vec<(Role, [usize; 2])>> {
    let listed = listed_roles(files)?;
    let path = |file: &Named| &files.entries[file.place].path;
    // Most of VOC's pictures are there for other tasks, as are its masks of single objects.
    let voc_rank = |mask: &Named| {
        ["segmentationclass", "segmentationclass/"].map(|folder| path(mask).to_lowercase().contains(folder))
    };
    let is_voc = masks.iter().any(|mask| voc_rank(mask)[0]);
    let masks = masks.iter().max_set_by_key(|mask| voc_rank(mask));
    let masked_roles: HashSet<_> = masks.iter().map(|mask| mask.role).collect();
    let strays = pictures.iter().filter(|picture| !picture.is_in_folder(&PICTURE_WORDS)).count();
    let needs_mask = |picture: &Named| {
        let is_stray = 4 * strays < pictures.len() && !picture.is_in_folder(&PICTURE_WORDS);
        // Competitions keep their test masks to themselves.
        let is_withheld = picture.role == Some(Role::Test) && !masked_roles.contains(&picture.role);
        if is_voc { listed.contains_key(&picture.stem) } else { !is_stray && !is_withheld }
    };
    let by_stem = masks.iter().copied().into_group_map_by(|mask| mask.stem.clone());
    let mut pairs = Vec::new();
    for picture in pictures {
        let candidates = by_stem.get(&picture.stem).into_iter().flatten();
        let candidates = candidates.filter(|mask| mask.role.zip(picture.role).is_none_or(|(a, b)| a == b));
        match candidates.max_set_by_key(|mask| mask.words.intersection(&picture.words).count())[..] {
            [mask] => {
                let role = listed.get(&picture.stem).copied().or(picture.role).unwrap_or(Role::Train);
                pairs.push((role, [picture.place, mask.place]));
            }
            [] if !needs_mask(picture) => {}
            [] => bail!("{} has no mask; add one of the same name, or remove the picture", path(picture)),
            [first, second, ..] => {
                bail!("both {} and {} could be the mask of {}; keep one", path(first), path(second), path(picture))
            }
        }
    }
    if let Some((_, [_, mask])) = pairs.iter().duplicates_by(|(_, [_, mask])| mask).next() {
        bail!(
            "{} could be the mask of several pictures; give each picture a name of its own",
            files.entries[*mask].path
        );
    }
    // One split is a whole set, whatever it is called.
    if pairs.iter().map(|(role, _)| role).all_equal() {
        pairs.iter_mut().for_each(|(role, _)| *role = Role::Train);
    }
    Ok(pairs)
}

pub fn read(files: &mut Files, image_size: Option<usize>) -> Result<Found> {
    let (named_masks, named_pictures) = sorted(files);
    if !are_masks(files, &named_masks, &named_pictures) {
        return pictures::read(files, image_size);
    }
    let mut notes = Vec::new();
    let pairs = pair_up(files, &named_masks, &named_pictures)?;
    let [train, test, validation] = by_role(pairs).map(|pairs| Some(pairs).filter(|pairs| !pairs.is_empty()));
    let train = train.context("there are no training pictures with masks")?;
    let test = test_or_validation(test, &mut notes, |_| Ok(validation))?.unwrap_or_default();
    let mut bytes_of = |place: usize| {
        let path = files.entries[place].path.clone();
        let bytes = files.read(place).with_context(|| path.clone())?;
        ensure!(!bytes.is_empty(), "{path} is an empty file");
        Ok((path, bytes))
    };

    let mut stack = Stack::new(image_size, train.len() + test.len())?;
    for (split, pairs) in [(Split::Train, &train), (Split::Test, &test)] {
        for [picture, _] in pairs {
            let (path, bytes) = bytes_of(*picture)?;
            stack.add(split, String::new(), path, bytes)?;
        }
    }
    let sizes = stack.original_sizes()?;
    let mut found = stack.finish(notes)?;

    let shape = found.train.pixels.dim().1;
    let mut decoded = Vec::new();
    for pairs in [&train[..], &test].concat().chunks(AT_ONCE) {
        let waiting = pairs.iter().map(|[_, mask]| bytes_of(*mask)).try_collect()?;
        for mask in map_on_all_cores(waiting, |(path, bytes): (String, Vec<u8>)| {
            Mask::decode(path.clone(), &bytes, shape).context(path)
        }) {
            let (mask, (height, width)) = (mask?, sizes[decoded.len()]);
            let Mask { name, size, .. } = &mask;
            ensure!(*size == (height, width), "{name} is {}×{}, but its picture is {width}×{height}", size.1, size.0);
            decoded.push(mask);
        }
    }
    let all = masks::stack(decoded)?;
    let part = |range: Slice| Some(all.slice_axis(Axis(0), range).to_owned());
    found.train.masks = part((..train.len()).into());
    found.test.iter_mut().for_each(|test| test.masks = part((train.len()..).into()));
    Ok(found)
}
