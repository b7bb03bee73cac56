//! What the user has dropped or chosen, sorted into things to open.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    data::{extension, file_name},
    model::{is_checkpoint, shard_of},
    record::stored::{RECORD_EXTENSION, RECORD_FILE},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Document,
    Lab,
    Model,
    Data,
    Record,
}

/// What lies beside a model's weights in its repository.
const BESIDE_MODELS: [&str; 7] = ["json", "md", "txt", "py", "yaml", "yml", ""];

impl FileKind {
    pub fn of(name: &str) -> Self {
        match extension(name).as_str() {
            "toml" => Self::Document,
            "normscope" => Self::Lab,
            RECORD_EXTENSION => Self::Record,
            _ if is_checkpoint(name) => Self::Model,
            _ => Self::Data,
        }
    }

    /// `paths` are those of all the files in it.
    pub fn of_folder(paths: &[String]) -> Self {
        if paths.iter().filter(|path| file_name(path) == RECORD_FILE).count() == 1 {
            return Self::Record;
        }
        let is_part = |path: &String| {
            is_checkpoint(path) || path.contains("/.") || BESIDE_MODELS.contains(&extension(path).as_str())
        };
        let is_model = paths.iter().any(|path| is_checkpoint(path))
            && (paths.iter().all(is_part) || paths.iter().any(|path| file_name(path) == "config.json"));
        if is_model { Self::Model } else { Self::Data }
    }
}

/// One thing to open, by the name that the host's store finds it under.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picked {
    pub name: String,
    pub kind: FileKind,
}

/// Files that are read as one, by their positions among those that were picked.
#[derive(Debug, Serialize)]
pub struct FileGroup {
    pub kind: FileKind,
    pub members: Vec<usize>,
}

/// A model's shards are one model. Loose data files are one data set, unless an experiment comes along to name them.
pub fn group_files(picked: &[Picked]) -> Vec<FileGroup> {
    let of_kind = |kind| picked.iter().positions(move |file| file.kind == kind);
    let has = |kind| of_kind(kind).next().is_some();
    let alone = |member: usize| FileGroup { kind: picked[member].kind, members: vec![member] };
    let (shards, whole): (Vec<_>, Vec<_>) =
        of_kind(FileKind::Model).partition(|member| shard_of(&picked[*member].name).is_some());
    let is_beside_model = |member: &usize| {
        has(FileKind::Model) && BESIDE_MODELS[..6].contains(&extension(&picked[*member].name).as_str())
    };
    let data = of_kind(FileKind::Data).filter(|member| !is_beside_model(member)).collect_vec();

    let mut groups = of_kind(FileKind::Document)
        .chain(of_kind(FileKind::Lab))
        .chain(of_kind(FileKind::Record))
        .chain(whole)
        .map(alone)
        .collect_vec();
    groups.extend((!shards.is_empty()).then_some(FileGroup { kind: FileKind::Model, members: shards }));
    let is_one_set = data.len() > 1 && !has(FileKind::Document);
    groups.extend(is_one_set.then(|| FileGroup { kind: FileKind::Data, members: data.clone() }));
    // A lab may have been trained on them together, or on each.
    groups.extend(data.into_iter().filter(|_| !is_one_set || has(FileKind::Lab)).map(alone));
    groups
}

#[cfg(not(target_arch = "wasm32"))]
impl Picked {
    pub fn on_disk(paths: &[std::path::PathBuf]) -> Vec<Self> {
        let single = |path: &std::path::PathBuf| {
            let name = path.to_string_lossy().into_owned();
            // A model lies near the top, and a data set may have a million files further down.
            let inside = walkdir::WalkDir::new(path).min_depth(1).max_depth(2).follow_links(true).into_iter().flatten();
            let inside = inside
                .filter(|entry| entry.file_type().is_file())
                .filter_map(|entry| Some(format!("/{}", entry.path().strip_prefix(path).ok()?.display())));
            let kind = if path.is_dir() { FileKind::of_folder(&inside.collect_vec()) } else { FileKind::of(&name) };
            // A bare name could be that of a built-in set.
            Self {
                name: if crate::experiment::is_built_in(&name) && path.exists() { format!("./{name}") } else { name },
                kind,
            }
        };
        let singles = paths.iter().map(single).collect_vec();
        let joined = |FileGroup { kind, members }| Self {
            kind,
            name: members.iter().map(|member| &singles[*member].name).join("\n"),
        };
        group_files(&singles).into_iter().map(joined).collect()
    }
}
