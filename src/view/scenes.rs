//! The experiments that ship with the app. Each is a plain file in `experiments/`, whose first
//! comment line is its title and whose next ones are its caption.

use itertools::Itertools;

pub struct Scene {
    pub group: &'static str,
    pub file: &'static str,
    pub toml: &'static str,
}

macro_rules! scenes {
    ($($group:literal: [$($file:literal),*]),* $(,)?) => {
        &[$($(Scene { group: $group, file: $file, toml: include_str!(concat!("../../experiments/", $file, ".toml")) }),*),*]
    };
}

/// The first is the opening scene.
pub const SCENES: &[Scene] = scenes! {
    "": ["opening"],
    "Group Normalization": ["pools", "batch-size", "group-count", "percentiles", "zero-start"],
    "Switchable Normalization": ["switch-weights", "switch-data", "switch-style", "batch-average", "switch-batch-one"],
    "Elimination singularities": ["dead-channels", "singularity-map", "statdiff", "bcn-forms"],
    "Estimation shift": ["shift-accumulates", "shift-same-data", "shift-few-images", "xbn", "estimate-noise", "ibn"],
    "Segmentation": ["masks-batch-one", "masks-padded"],
    "Further ideas": ["group-choice", "poor-init"],
    "Real problems": [
        "test-mode-gap", "short-training", "keras-momentum", "batch-one", "one-value", "uneven-groups",
        "frozen-bn", "accumulation", "by-class", "dropout", "test-shift", "divergence",
        "unsynced-bn", "decay-scales", "layer-norms", "padded-batch"
    ],
};

impl Scene {
    fn comments(&self) -> impl Iterator<Item = &'static str> {
        self.toml.lines().map_while(|line| line.strip_prefix('#')).map(str::trim)
    }

    pub fn title(&self) -> &'static str {
        self.comments().next().unwrap_or(self.file)
    }

    pub fn caption(&self) -> String {
        self.comments().skip(1).join(" ")
    }
}
