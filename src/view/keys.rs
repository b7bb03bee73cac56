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
    pub help: &'static str,
    read: fn(&mut View, &str) -> Result<()>,
    write: fn(&View) -> String,
}

/// A key whose text is its field's.
macro_rules! field {
    ($name:literal, $($path:ident).+, $help:literal) => {
        ViewKey {
            name: $name,
            help: $help,
            read: |view, text| Value::parse(text).map(|value| view.$($path).+ = value),
            write: |view| view.$($path).+.show(),
        }
    };
}

/// A key that counts from 1 what its field counts from 0.
macro_rules! counted {
    ($name:literal, $field:ident, $help:literal) => {
        ViewKey {
            name: $name,
            help: $help,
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
    field!("show", presentation.show, "The panels to show, as in `esm,accuracy`."),
    ViewKey {
        name: "hide",
        help: "Controls or keys to hide.",
        read: |view, text| controls(text).map(|all| view.presentation.hide = all),
        write: |view| view.presentation.hide.show(),
    },
    ViewKey {
        name: "lock",
        help: "Controls or keys to grey out.",
        read: |view, text| controls(text).map(|all| view.presentation.lock = all),
        write: |view| view.presentation.lock.show(),
    },
    field!("theme", presentation.theme, "`auto`, `light` or `dark`. Pictures are always light."),
    field!("text_size", presentation.text_size, "`normal` or `large`."),
    field!("tab", page, "The tab to open."),
    counted!("layer", layer, "The layer to look inside, from 1."),
    counted!("channel", channel, "The channel to look at, from 1."),
    counted!("probe_image", image, "The probe image to look at, from 1."),
    ViewKey {
        name: "current",
        help: "The run that edits go to and that plots of one run show, from 1.",
        read: |view, text| from_one(usize::parse(text)?).map(|entry| view.awaited_entry = Some(entry)),
        write: |view| (view.awaited_entry.unwrap_or(view.focused_entry) + 1).show(),
    },
    ViewKey {
        name: "toggled",
        help: "Runs that are shown or hidden against the default.",
        read: |view, text| {
            Vec::parse(text)?.into_iter().map(from_one).collect::<Result<_>>().map(|all| view.choices.toggled = all)
        },
        write: |view| view.choices.toggled.iter().map(|entry| entry + 1).collect::<Vec<_>>().show(),
    },
    ViewKey {
        name: "cell",
        help: "The sweep's run to open, from 1.",
        read: |view, text| Option::parse(text)?.map(from_one).transpose().map(|cell| view.choices.cell = cell),
        write: |view| view.choices.cell.map(|cell| cell + 1).show(),
    },
    field!("scrub", choices.scrub, "Look back at the moment when this many images had been seen."),
    field!("average_from", choices.average_from, "Plots by layer average the probes from this step on."),
    ViewKey {
        name: "esm",
        help: "ESM's form: `mean`, `deviation` or `relative`.",
        read: |view, text| choose(text, &ESM_FORMS).map(|form| view.choices.esm_form = Some(form)),
        write: |view| ESM_FORMS[view.choices.esm_form()].to_owned(),
    },
    field!("esm_log", choices.esm_log, "Whether ESM has a logarithmic axis."),
    ViewKey {
        name: "sweep_result",
        help: "What a sweep plots, as in `test-accuracy`.",
        read: |view, text| {
            choose(text, &SWEEP_METRICS.iter().map(|(name, ..)| *name).collect::<Vec<_>>())
                .map(|index| view.sweep_metric = index)
        },
        write: |view| SWEEP_METRICS[view.sweep_metric].0.to_lowercase().replace(' ', "-"),
    },
    field!("sweep_map", sweep_as_map, "Whether a sweep of two keys is drawn as a map."),
    field!(
        "table_baseline",
        table_baseline,
        "The run that the table of results takes differences from, in place of `baseline`."
    ),
    ViewKey {
        name: "figure",
        help: "A picture has only this one of its panel's figures, from 1.",
        read: |view, text| {
            Option::parse(text)?
                .map(from_one)
                .transpose()
                .map(|figure| view.picture.figure = figure.map(|index| index + 1))
        },
        write: |view| view.picture.figure.show(),
    },
    field!("figure_title", picture.title, "A picture's title."),
    field!("figure_size", picture.size, "A picture's size in pixels, as in `1280x720`."),
    field!("figure_text", picture.text_size, "A picture's text: `normal` or `large`."),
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
