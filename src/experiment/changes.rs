//! Changes stamped with their step, which make a session at the screen replayable.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Effect, Key, LENGTH_KEYS, Setting, Settings, Value};
use crate::spelling::{excerpt, fold};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Set(Vec<Setting>),
    /// Replaces the running estimates by averages over training batches.
    Recalibrate,
}

/// An action taken once `step` steps are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub step: u64,
    pub action: Action,
}

impl From<Setting> for Action {
    fn from(value: Setting) -> Self {
        Self::Set(vec![value])
    }
}

impl Action {
    /// Reads `key=value key=value` with any keys, or `recalibrate`.
    pub fn parse_any(text: &str) -> Result<Self> {
        if fold(text) == "recalibrate" {
            return Ok(Self::Recalibrate);
        }
        let text = text.split('=').map(str::trim).join("=");
        // Values may hold spaces, and a sweep holds `=` too, so a new key is a word with `=` that no `;` leads into.
        let starts_key =
            |before: &str, word: &str| word.contains('=') && !before.ends_with(';') && !word.starts_with(';');
        let words = text.split(' ').filter(|word| !word.is_empty()).map(str::to_owned);
        let pairs = words.coalesce(|pair, word| {
            if starts_key(&pair, &word) && pair.contains('=') {
                Err((pair, word))
            } else {
                Ok(format!("{pair} {word}"))
            }
        });
        let mut values = Vec::new();
        for pair in pairs {
            let mut rest = pair.as_str();
            while let Some((name, value)) = rest.split_once('=') {
                let key = Key::find(name)?;
                // In `dropout= lr=0.1`, the first value is empty.
                let next_key = value
                    .split_once('=')
                    .filter(|(name, _)| key != Key::Sweep && key != Key::Changes && Key::find(name).is_ok());
                values.push(key.parse(if next_key.is_some() { "" } else { value })?);
                rest = if next_key.is_some() { value } else { "" };
            }
        }
        Setting::settle_length(&mut values)?;
        ensure!(!values.is_empty(), "`{}` is neither `key=value` nor `recalibrate`", excerpt(&text));
        Ok(Self::Set(values))
    }

    /// The values that it sets.
    pub fn values(&self) -> &[Setting] {
        match self {
            Self::Set(values) => values,
            Self::Recalibrate => &[],
        }
    }

    pub fn sets(&self, key: Key) -> bool {
        self.values().iter().any(|value| value.key() == key)
    }

    /// The first of its keys that would start a run again.
    pub fn restarting_key(&self) -> Option<Key> {
        self.values().iter().map(Setting::key).find(|key| key.effect() == Effect::Restart)
    }

    /// Whether it only says when to stop, so that a run which takes it has the rows of one that was that long from the start.
    pub fn only_sets_length(&self) -> bool {
        matches!(self, Self::Set(values) if values.iter().all(|value| LENGTH_KEYS.contains(&value.key())))
    }

    /// Whether it only says how, and for how long, a run is measured. Two runs that are compared must agree on that.
    pub fn only_sets_the_test(&self) -> bool {
        use Key::*;
        matches!(self, Self::Set(values) if values.iter().all(|value| matches!(value.key(), Steps | Epochs | Images | TestShift | ProbeOn | ProbeSize | FinalProbeSize | ProbeEvery | Measure)))
    }

    pub fn swaps_normalizers(&self) -> bool {
        self.values().iter().any(|value| value.key().places_normalizers())
    }
}

impl Value for Action {
    fn parse(text: &str) -> Result<Self> {
        let action = Self::parse_any(text)?;
        match action.restarting_key() {
            Some(key) => bail!("`{key}` cannot change during a run; give it to a run of its own"),
            None => Ok(action),
        }
    }

    fn show(&self) -> String {
        match self {
            Self::Set(values) => values.iter().join(" "),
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
    /// Makes values that were set by hand at `step` part of these settings. Each goes where the
    /// value that it overrode came from: the last change before it that set its key, or else the start.
    pub fn absorb(&mut self, step: u64, values: &[Setting]) {
        for value in values {
            let earlier = self.changes.iter_mut().rev().filter(|change| change.step <= step);
            let mut scheduled = earlier.filter_map(|change| match &mut change.action {
                Action::Set(own) => own.iter_mut().find(|own| own.key() == value.key()),
                Action::Recalibrate => None,
            });
            match scheduled.next() {
                Some(scheduled) => scheduled.clone_from(value),
                None => *self = self.with(std::slice::from_ref(value)),
            }
        }
    }

    /// The step that a run ends at, through all the changes that come before that.
    pub fn final_step(&self) -> u64 {
        let mut settings = Self { changes: Vec::new(), ..self.clone() };
        let mut step = 0;
        let mut images = 0u64;
        for change in &self.changes {
            if change.step > settings.last_step(step, images) {
                break;
            }
            images = images.saturating_add((change.step - step).saturating_mul(settings.images_per_step()));
            step = change.step;
            settings = settings.with(change.action.values());
        }
        settings.last_step(step, images).max(step)
    }

    /// These settings, then as they stand after each of their `changes`, which are left out.
    pub fn over_time(&self) -> Vec<Self> {
        let mut timeline = vec![Self { changes: Vec::new(), ..self.clone() }];
        for change in &self.changes {
            timeline.push(timeline[timeline.len() - 1].with(change.action.values()));
        }
        timeline
    }
}
