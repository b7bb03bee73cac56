//! Pictures in folders. Their classes are the folders' names, or come from a table that lists them.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{
    Found, Role,
    assemble::class_key,
    by_role,
    labels::{self, List, Listed, folder_role},
    role_of, some_of,
    stack::Stack,
    test_or_validation,
};
use crate::{data::Files, experiment::Split};

const READ: [&str; 13] =
    ["png", "jpg", "jpeg", "jfif", "bmp", "gif", "webp", "tif", "tiff", "pgm", "ppm", "pbm", "pnm"];
const NOT_READ: [&str; 8] = ["heic", "heif", "avif", "jxl", "jp2", "svg", "dng", "dcm"];
/// Words of folders that only share out the files, as in `part_1`.
const SHARDS: [&str; 8] = ["part", "batch", "shard", "chunk", "fold", "image", "img", "set"];

pub fn is_picture(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| READ.contains(&extension) || NOT_READ.contains(&extension))
}

/// A lone chart beside a CSV file is no data set.
pub fn is_in(files: &Files) -> bool {
    files.named(is_picture).len() > if super::table::is_in(files) { 9 } else { 0 }
}

pub fn read(files: &mut Files, image_size: Option<usize>) -> Result<Found> {
    let mut notes = Vec::new();
    let [train, test, validation] = by_role(classify(files, &mut notes)?);
    ensure!(!train.is_empty(), "there are test pictures but no training pictures");
    // Competitions ship their test pictures without labels, in a folder that is no class.
    let keys = |pictures: &[Labelled]| {
        pictures.iter().map(|(_, class)| class).unique().map(|class| class_key(class)).collect::<HashSet<_>>()
    };
    let labelled =
        |pictures: Vec<Labelled>| Some(pictures).filter(|pictures| !keys(pictures).is_disjoint(&keys(&train)));
    let test = test_or_validation(labelled(test), &mut notes, |_| Ok(labelled(validation)))?.unwrap_or_default();
    let mut stack = Stack::new(image_size, train.len() + test.len())?;
    for (split, pictures) in [(Split::Train, train), (Split::Test, test)] {
        for (place, class) in pictures {
            let path = files.entries[place].path.clone();
            let bytes = files.read(place).with_context(|| path.clone())?;
            stack.add(split, class, path, bytes)?;
        }
    }
    stack.finish(notes)
}

/// A picture's place among the files, and its class.
type Labelled = (usize, String);

/// Where a picture lies.
struct Filed {
    place: usize,
    /// Absent beside the folders of the splits.
    role: Option<Role>,
    /// Within its split. The first is its class, unless a table says otherwise.
    folders: Vec<String>,
}

fn classify(files: &mut Files, notes: &mut Vec<String>) -> Result<Vec<(Role, Labelled)>> {
    let places = files.named(is_picture);
    let filed = file_all(files, &places);
    let lists = labels::lists(files, &places)?;
    let listed = needed_labels(lists, &filed, files, notes)?;
    // A split is labelled by its tables or by its folders, and never by both.
    let tabled: HashSet<_> =
        filed.iter().filter(|picture| listed.contains_key(&picture.place)).map(|picture| picture.role).collect();
    let is_in_class =
        |picture: &Filed| picture.role.is_some() && !picture.folders.is_empty() && !tabled.contains(&picture.role);
    let in_folders = filed.iter().filter(|picture| is_in_class(picture)).collect_vec();
    if listed.is_empty() || in_folders.iter().any(|picture| picture.role == Some(Role::Train)) {
        check_folders(&in_folders)?;
    }
    // Pictures outside every class are reported as not used.
    let classified = filed.iter().filter_map(|picture| match listed.get(&picture.place) {
        Some(Listed { role, label, .. }) => {
            let role = role.or(folder_role(&files.entries[picture.place].path)).unwrap_or(Role::Train);
            Some((role, (picture.place, label.clone())))
        }
        None => picture
            .role
            .filter(|_| is_in_class(picture))
            .map(|role| (role, (picture.place, picture.folders[0].clone()))),
    });
    let mut classified = classified.collect_vec();
    // One table is a whole set, whatever it is called.
    if classified.iter().map(|(role, _)| role).all_equal() && !listed.is_empty() {
        classified.iter_mut().for_each(|(role, _)| *role = Role::Train);
    }
    Ok(classified)
}

/// The labels of the tables that say something which the folders do not.
fn needed_labels(
    lists: Vec<List>,
    filed: &[Filed],
    files: &mut Files,
    notes: &mut Vec<String>,
) -> Result<HashMap<usize, Listed>> {
    let by_place: HashMap<usize, &Filed> = filed.iter().map(|picture| (picture.place, picture)).collect();
    let folder_of = |place: &usize| by_place[place].folders.first();
    let is_shard =
        |folder: &String| role_of(folder).is_some() || SHARDS.iter().any(|word| folder.to_lowercase().contains(word));
    let mut needed = Vec::new();
    let mut is_repeated = true;
    for List { place, is_headed, pictures, labels } in lists {
        let roles: HashSet<_> = pictures.iter().map(|place| by_place[place].role).collect();
        let around = filed.iter().filter(|picture| roles.contains(&picture.role)).collect_vec();
        let folders = around.iter().filter_map(|picture| picture.folders.first()).unique().collect_vec();
        let has_classes = folders.len() > 1 && !folders.into_iter().all(is_shard);
        if has_classes && (!is_headed || labels.is_err() || 2 * pictures.len() <= around.len()) {
            continue;
        }
        let labels = labels?;
        let pairs = labels.iter().map(|listed| (folder_of(&listed.picture), &listed.label)).unique().collect_vec();
        is_repeated &= labels.is_empty()
            || (has_classes
                && pairs.iter().map(|pair| pair.0).all_unique()
                && pairs.iter().map(|pair| pair.1).all_unique());
        needed.extend((!labels.is_empty()).then_some((place, labels)));
    }
    let mut listed = HashMap::<usize, Listed>::new();
    for (place, labels) in needed.into_iter().filter(|_| !is_repeated) {
        let path = &files.entries[place].path;
        files.used[place] = true;
        notes.push(format!("The labels of {} pictures come from {path}.", labels.len()));
        for own in labels {
            let other = listed.get(&own.picture).filter(|other| other.label != own.label);
            ensure!(
                other.is_none(),
                "{path} and another table give {} different labels; keep one table",
                files.entries[own.picture].path
            );
            let role = own.role.or(listed.get(&own.picture).and_then(|other| other.role));
            listed.insert(own.picture, Listed { role, ..own });
        }
    }
    Ok(listed)
}

/// Each picture's split, and its folders within that.
fn file_all(files: &Files, places: &[usize]) -> Vec<Filed> {
    let mut all =
        places.iter().map(|place| files.entries[*place].path.split('/').dropping_back(1).collect_vec()).collect_vec();
    // Archives wrap their contents in folders. One that all pictures share is dropped, unless it is their class.
    while all.iter().any(|folders| folders.len() > 1) && all.iter().filter_map(|folders| folders.first()).all_equal() {
        all.iter_mut().filter(|folders| !folders.is_empty()).for_each(|folders| _ = folders.remove(0));
    }
    let tops = all.iter().filter_map(|folders| folders.first()).unique();
    let is_split = all.iter().any(|folders| folders.len() > 1 && role_of(folders[0]) == Some(Role::Train))
        && tops.filter(|top| role_of(top).is_some()).count() > 1;
    let file = |(place, folders): (&usize, Vec<&str>)| {
        let (role, inside) = match &folders[..] {
            inside if !is_split => (Some(Role::Train), inside),
            [top, again, inside @ ..] if top == again && !inside.is_empty() => (role_of(top), inside),
            [top, inside @ ..] => (role_of(top), inside),
            [] => (None, &[][..]),
        };
        Filed { place: *place, role, folders: inside.iter().map(|folder| (*folder).to_owned()).collect() }
    };
    places.iter().zip(all).map(file).collect()
}

fn check_folders(pictures: &[&Filed]) -> Result<()> {
    let classes = pictures.iter().map(|picture| &picture.folders[0]).unique().collect_vec();
    if classes.len() < 2 || classes.iter().all(|class| role_of(class).is_some()) {
        let found = if classes.is_empty() { "no folder".to_owned() } else { format!("only {}", some_of(&classes)) };
        bail!(
            "the pictures are in {found}; put each class in a sub-folder of its own, as in `cats/1.png` or `train/cats/1.png`, or list their names and labels in a CSV file"
        );
    }
    let nested =
        pictures.iter().filter(|picture| picture.role == Some(Role::Train)).filter_map(|picture| {
            match &picture.folders[..] {
                [outer, .., inner] if outer != inner => Some((outer, inner)),
                _ => None,
            }
        });
    let nested = nested.unique().sorted().collect_vec();
    let repeated = nested.iter().map(|(_, inner)| inner).duplicates().count();
    let trained = |inner: &String| {
        pictures.iter().any(|picture| picture.role == Some(Role::Train) && picture.folders[0] == *inner)
    };
    if let Some((outer, inner)) =
        nested.iter().find(|(_, inner)| repeated > 1 || (classes.contains(inner) && trained(inner)))
    {
        bail!(
            "in {outer}/…/{inner}, either folder could be the class; give the folder that holds just a sub-folder for each class"
        );
    }
    Ok(())
}
