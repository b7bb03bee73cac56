//! Pictures with a mask each, paired by name.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::{Axis, Slice};

use super::{
    Found, Role, by_role,
    labels::folder_role,
    masks::{self, Mask},
    pictures::is_picture,
    role_of,
    stack::{Stack, map_on_all_cores},
    test_or_validation,
};
use crate::{
    data::{Files, file_name},
    experiment::Split,
};

#[rustfmt::skip]
const MASK_WORDS: [&str; 17] = [
    "mask", "masks", "label", "labels", "annotation", "annotations", "ann", "gt", "groundtruth", "seg", "segmentation",
    "segmentations", "segmentationclass", "trimap", "trimaps", "target", "targets",
];
const PICTURE_WORDS: [&str; 8] = ["image", "images", "img", "imgs", "jpegimages", "input", "inputs", "sat"];
const SEPARATORS: [char; 4] = ['_', '-', ' ', '.'];
/// Masks are read this many at a time.
const AT_ONCE: usize = 64;

/// What a file's path says about it.
struct Named {
    place: usize,
    is_mask: bool,
    /// What its folders say that they hold, in lower case.
    kinds: Vec<String>,
    /// The other words of its folders.
    folders: HashSet<String>,
    /// Its name without an ending, or a word such as `mask`.
    stem: String,
}

fn named(place: usize, path: &str) -> Named {
    let path = path.to_lowercase();
    let is_kind = |word: &str| MASK_WORDS.contains(&word) || PICTURE_WORDS.contains(&word);
    let mut kinds = Vec::new();
    let mut folders = HashSet::new();
    for folder in path.split('/').dropping_back(1) {
        let (roles, rest): (Vec<_>, Vec<_>) = folder.split(SEPARATORS).partition(|word| role_of(word).is_some());
        folders.extend(roles.into_iter().map(str::to_owned));
        if is_kind(&rest.concat()) { kinds.push(rest.concat()) } else { _ = folders.insert(rest.concat()) }
    }
    let name = file_name(&path).rsplit_once('.').map_or("", |(name, _)| name);
    let suffixed = name.rsplit_once(SEPARATORS).filter(|(_, word)| is_kind(word));
    let prefixed = name.split_once(SEPARATORS).filter(|(word, _)| is_kind(word)).map(|(word, rest)| (rest, word));
    let (stem, word) = suffixed.or(prefixed).unwrap_or((name, ""));
    let is_mask = MASK_WORDS.contains(&word) || kinds.last().is_some_and(|kind| MASK_WORDS.contains(&kind.as_str()));
    Named { place, is_mask, kinds, folders, stem: stem.to_owned() }
}

/// The masks, and the pictures.
fn sorted(files: &Files) -> (Vec<Named>, Vec<Named>) {
    let all = files.named(is_picture).into_iter().map(|place| named(place, &files.entries[place].path));
    all.partition(|file| file.is_mask)
}

fn is_in_folder(file: &Named, kinds: &[&str]) -> bool {
    file.kinds.last().is_some_and(|kind| kinds.contains(&kind.as_str()))
}

/// A class may be called `mask` too, as in `mask/` and `no_mask/`.
pub fn is_in(files: &Files) -> bool {
    let (masks, pictures) = sorted(files);
    let stems: HashSet<&String> = pictures.iter().map(|picture| &picture.stem).collect();
    let paired = masks.iter().filter(|mask| stems.contains(&mask.stem)).count();
    let is_rival_class = |picture: &Named| {
        let is_own = |folder: &&String| !masks[0].folders.contains(*folder);
        picture.folders.iter().filter(is_own).any(|folder| folder.contains("mask"))
    };
    let has_both_folders = masks.iter().any(|mask| is_in_folder(mask, &MASK_WORDS))
        && pictures.iter().all(|picture| is_in_folder(picture, &PICTURE_WORDS));
    !pictures.is_empty() && (has_both_folders || (2 * paired > masks.len() && !pictures.iter().any(is_rival_class)))
}

/// The splits that VOC lists by name.
fn listed_roles(files: &mut Files) -> Result<HashMap<String, Role>> {
    let mut roles = HashMap::new();
    for (name, role) in [("train.txt", Role::Train), ("val.txt", Role::Validation)] {
        let is_list = |place: &usize| files.entries[*place].path.to_lowercase().contains("imagesets/segmentation/");
        for place in files.named(|own| own == name).into_iter().filter(is_list).collect_vec() {
            let text = files.parse(place, |bytes| Ok(encoding_rs::UTF_8.decode(&bytes).0.to_lowercase()))?;
            roles.extend(text.split_whitespace().map(|stem| (stem.to_owned(), role)));
        }
    }
    Ok(roles)
}

/// Each picture's split, its place among the files, and its mask's.
fn pair_up(files: &mut Files) -> Result<Vec<(Role, [usize; 2])>> {
    let (masks, mut pictures) = sorted(files);
    // Most of VOC's pictures are there for other tasks, as are its masks of single objects.
    let is_voc = masks.iter().any(|mask| is_in_folder(mask, &["segmentationclass"]));
    pictures.retain(|picture| !is_voc || is_in_folder(picture, &PICTURE_WORDS));
    let listed = listed_roles(files)?;
    let path = |file: &Named| &files.entries[file.place].path;
    let role = |file: &Named| folder_role(path(file));
    let masked_roles: HashSet<_> = masks.iter().map(role).collect();
    let by_stem = masks.iter().into_group_map_by(|mask| &mask.stem);
    let mut pairs = Vec::new();
    for picture in &pictures {
        let own = role(picture);
        let candidates = by_stem.get(&picture.stem).into_iter().flatten();
        let candidates = candidates.filter(|mask| role(mask).zip(own).is_none_or(|(a, b)| a == b));
        match candidates.max_set_by_key(|mask| mask.folders.intersection(&picture.folders).count())[..] {
            [mask] => {
                let role = listed.get(&picture.stem).copied().or(own).unwrap_or(Role::Train);
                pairs.push((role, [picture.place, mask.place]));
            }
            // Competitions keep their test masks to themselves.
            [] if is_voc || (own == Some(Role::Test) && !masked_roles.contains(&own)) => {}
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
    let mut notes = Vec::new();
    let [train, test, validation] = by_role(pair_up(files)?).map(|pairs| Some(pairs).filter(|pairs| !pairs.is_empty()));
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
