//! The lessons that ship with the app, in order. Each is a plain file in `lessons/`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Lesson;
use crate::{
    experiment::toml_table,
    spelling::{excerpt, fold},
};

macro_rules! lessons {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../lessons/", $name, ".toml")))),*]
    };
}

/// Each lesson with its name.
pub static LESSONS: LazyLock<Vec<(&str, Lesson)>> = LazyLock::new(|| {
    let files = lessons![
        "averages",
        "small-batches",
        "dead-channels",
        "statdiff",
        "switch",
        "shift",
        "blocking",
        "clinic",
        "own",
        "transformers",
        "masks",
    ];
    let parsed = files.map(|(name, text)| {
        let lesson = toml_table(text).and_then(|table| Lesson::from_table(table, text.to_owned()));
        (name, lesson.unwrap_or_else(|error| panic!("lessons/{name}.toml is not a lesson: {error:#}")))
    });
    parsed.into()
});

impl Lesson {
    pub fn built_in(name: &str) -> Result<&'static (&'static str, Self)> {
        let numbered = name.parse::<usize>().ok().and_then(|number| LESSONS.get(number.checked_sub(1)?));
        numbered.or(LESSONS.iter().find(|(own, _)| fold(own) == fold(name))).with_context(|| {
            format!("`lesson`: `{}` is not one of {}", excerpt(name), LESSONS.iter().map(|(name, _)| name).join(", "))
        })
    }
}
