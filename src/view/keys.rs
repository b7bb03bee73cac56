//! The one table of view keys, which links, attributes, lessons and saved labs all use.

use anyhow::{Context, Result, ensure};

use super::View;
use crate::{
    experiment::{Edits, Value, choose, edit},
    plots::SWEEP_METRICS,
    spelling::{excerpt, fold},
};

pub struct ViewKey {
    pub name: &'static str,
    read: fn(&mut View, &str) -> Result<()>,
    write: fn(&View) -> String,
}

/// A key whose text is its field's.
macro_rules! field {
    ($name:literal, $($path:ident).+) => {
        ViewKey {
            name: $name,
            read: |view, text| Value::parse(text).map(|value| view.$($path).+ = value),
            write: |view| view.$($path).+.show(),
        }
    };
}

/// A key that counts from 1 what its field counts from 0.
macro_rules! counted {
    ($name:literal, $field:ident) => {
        ViewKey {
            name: $name,
            read: |view, text| from_one(usize::parse(text)?).map(|index| view.$field = index),
            write: |view| (view.$field + 1).show(),
        }
    };
}

fn from_one(number: usize) -> Result<usize> {
    ensure!((1..=usize::from(u16::MAX)).contains(&number), "{number} is out of range; counting starts at 1");
    Ok(number - 1)
}

const ESM_FORMS: [&str; 3] = ["mean", "deviation", "relative"];

pub const VIEW_KEYS: &[ViewKey] = &[
    field!("show", presentation.show),
    ViewKey {
        name: "hide",
        read: |view, text| controls(text).map(|all| view.presentation.hide = all),
        write: |view| view.presentation.hide.show(),
    },
    ViewKey {
        name: "lock",
        read: |view, text| controls(text).map(|all| view.presentation.lock = all),
        write: |view| view.presentation.lock.show(),
    },
    field!("theme", presentation.theme),
    field!("text_size", presentation.text_size),
    field!("tab", page),
    counted!("layer", layer),
    counted!("channel", channel),
    counted!("probe_image", image),
    ViewKey {
        name: "current",
        read: |view, text| from_one(usize::parse(text)?).map(|entry| view.awaited_entry = Some(entry)),
        write: |view| (view.awaited_entry.unwrap_or(view.focused_entry) + 1).show(),
    },
    ViewKey {
        name: "toggled",
        read: |view, text| {
            Vec::parse(text)?.into_iter().map(from_one).collect::<Result<_>>().map(|all| view.choices.toggled = all)
        },
        write: |view| view.choices.toggled.iter().map(|entry| entry + 1).collect::<Vec<_>>().show(),
    },
    ViewKey {
        name: "cell",
        read: |view, text| Option::parse(text)?.map(from_one).transpose().map(|cell| view.choices.cell = cell),
        write: |view| view.choices.cell.map(|cell| cell + 1).show(),
    },
    field!("scrub", choices.scrub),
    field!("average_from", choices.average_from),
    ViewKey {
        name: "esm",
        read: |view, text| choose(text, &ESM_FORMS).map(|form| view.choices.esm_form = Some(form)),
        write: |view| ESM_FORMS[view.choices.esm_form()].to_owned(),
    },
    field!("esm_log", choices.esm_log),
    ViewKey {
        name: "sweep_result",
        read: |view, text| {
            choose(text, &SWEEP_METRICS.iter().map(|(name, ..)| *name).collect::<Vec<_>>())
                .map(|index| view.sweep_metric = index)
        },
        write: |view| SWEEP_METRICS[view.sweep_metric].0.to_lowercase().replace(' ', "-"),
    },
    field!("sweep_map", sweep_as_map),
];

/// As in HTML, an attribute that is present but empty is on: here, for all controls.
fn controls(text: &str) -> Result<Vec<super::Control>> {
    Vec::parse(if text.is_empty() { "all" } else { text })
}

impl View {
    pub fn has_key(name: &str) -> bool {
        VIEW_KEYS.iter().any(|key| fold(key.name) == fold(name))
    }

    /// This view with the edits made.
    pub fn edited(&self, edits: &[(String, String)]) -> Result<Self> {
        let mut view = self.clone();
        for (name, text) in edits {
            let key = VIEW_KEYS.iter().find(|key| fold(key.name) == fold(name));
            let key = key.with_context(|| format!("`{}` is not one of the view's keys", excerpt(name)))?;
            (key.read)(&mut view, text.trim()).with_context(|| format!("`{}`", key.name))?;
        }
        Ok(view)
    }

    /// The edits that turn `base` into this view.
    pub fn differences_from(&self, base: &Self) -> Edits {
        let differs = VIEW_KEYS.iter().filter(|key| (key.write)(self) != (key.write)(base));
        differs.map(|key| edit(key.name, (key.write)(self))).collect()
    }
}
