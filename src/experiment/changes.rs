//! Changes stamped with their step, which make a session at the screen replayable.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Edits, Effect, Key, Settings, Value, edit};
use crate::spelling::{excerpt, fold};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Set(Edits),
    /// Replaces the running estimates by averages over training batches.
    Recalibrate,
}

/// An action taken once `step` steps are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub step: u64,
    pub action: Action,
}

impl Action {
    /// Reads `key=value key=value`, with each key and value in its usual spelling.
    pub fn edits_in(text: &str) -> Result<Edits> {
        // Values may hold spaces, so the next key is the last word before each `=`.
        let mut parts = text.split('=').map(str::trim).collect_vec().into_iter();
        let mut name = parts.next().unwrap_or_default();
        ensure!(parts.len() > 0, "`{}` is neither `key=value` nor `recalibrate`", excerpt(text));
        let mut edits = Edits::new();
        while let Some(part) = parts.next() {
            let (value, next) = if parts.len() == 0 { (part, "") } else { part.rsplit_once(' ').unwrap_or(("", part)) };
            let key = Key::find(name)?;
            edits.push(edit(key.name, key.text(&Settings::default().edited(&[edit(name, value)])?)));
            name = next;
        }
        Ok(edits)
    }
}

impl Value for Action {
    fn parse(text: &str) -> Result<Self> {
        if fold(text) == "recalibrate" {
            return Ok(Self::Recalibrate);
        }
        let edits = Self::edits_in(text)?;
        for (name, _) in &edits {
            ensure!(
                Key::find(name)?.effect == Effect::Live,
                "`{name}` cannot change during a run; give it to a run of its own"
            );
        }
        Ok(Self::Set(edits))
    }

    fn show(&self) -> String {
        match self {
            Self::Set(edits) => edits.iter().map(|(key, value)| format!("{key}={value}")).join(" "),
            Self::Recalibrate => "recalibrate".to_owned(),
        }
    }
}

impl Value for Change {
    const SEPARATOR: &str = ";";

    fn parse(text: &str) -> Result<Self> {
        let form = || format!("`{}` does not start with its step, as in `100: norm=gn`", excerpt(text));
        let (step, action) = text.split_once(':').with_context(form)?;
        Ok(Self { step: u64::parse(step.trim()).ok().with_context(form)?, action: Action::parse(action.trim())? })
    }

    fn show(&self) -> String {
        format!("{}:{}", self.step, self.action.show())
    }
}

impl Settings {
    /// Makes edits that were made by hand at `step` part of these settings. Each goes where the
    /// value that it overrode came from: the last change before it that set its key, or else the start.
    pub fn absorb(&mut self, step: u64, edits: &Edits) -> Result<()> {
        for edit @ (key, _) in edits {
            let earlier =
                self.changes.iter_mut().filter(|change| change.step <= step).sorted_by_key(|change| change.step);
            let scheduled = earlier.filter_map(|change| match &mut change.action {
                Action::Set(edits) => edits.iter_mut().find(|(scheduled, _)| scheduled == key),
                Action::Recalibrate => None,
            });
            match scheduled.last() {
                Some(scheduled) => scheduled.clone_from(edit),
                None => *self = self.edited(std::slice::from_ref(edit))?,
            }
        }
        Ok(())
    }

    /// The step that a run ends at, through all the changes that come before that.
    pub fn final_step(&self) -> Result<u64> {
        let (mut settings, mut step, mut images) = (Self { changes: Vec::new(), ..self.clone() }, 0, 0u64);
        for change in &self.changes {
            if change.step > settings.last_step(step, images) {
                break;
            }
            images = images.saturating_add((change.step - step).saturating_mul(settings.images_per_step()));
            step = change.step;
            if let Action::Set(edits) = &change.action {
                settings = settings.edited(edits)?;
            }
        }
        Ok(settings.last_step(step, images).max(step))
    }

    /// These settings, then as they stand after each of their `changes`, which are left out.
    pub fn over_time(&self) -> Result<Vec<Self>> {
        let mut stages = vec![Self { changes: Vec::new(), ..self.clone() }];
        for change in self.changes.iter().sorted_by_key(|change| change.step) {
            if let Action::Set(edits) = &change.action {
                stages.push(stages[stages.len() - 1].edited(edits)?);
            }
        }
        Ok(stages)
    }
}
