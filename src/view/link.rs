//! A whole link: its version, the experiment or lesson, the view, and how far to train.

use anyhow::{Context, Result, ensure};

use super::{VIEW_KEYS, View};
use crate::{
    experiment::{Edits, Experiment, Key, Settings, Value, edit, read_link, write_link},
    spelling::{excerpt, fold, nearest},
};

const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// Absent in a link that names only a view or a lesson.
    pub experiment: Option<Experiment>,
    /// A built-in lesson's name, or the address of a file.
    pub lesson: Option<String>,
    /// Keys for all of the lesson's runs.
    pub lesson_keys: Edits,
    pub homework: bool,
    /// The addresses of records to follow, in place of an experiment.
    pub records: Vec<String>,
    pub view: Edits,
    /// Train this far, then pause. It counts steps of the first run's starting size.
    pub at: Option<f64>,
    /// In place of `at` where some runs are behind the others: the images that each entry has seen.
    pub at_each: Vec<u64>,
}

impl Link {
    /// Reads a link, or just its part after `#`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut link = Self::default();
        let fragment = text.split_once('#').map_or(text, |(_, fragment)| fragment);
        let (versions, pairs): (Edits, Edits) =
            read_link(fragment.trim())?.into_iter().partition(|(key, _)| key == "v");
        for (_, version) in &versions {
            ensure!(
                u64::parse(version).context("`v`")? <= VERSION,
                "it is in version {} of the link format, and this normscope reads version {VERSION}; update normscope",
                excerpt(version)
            );
        }
        let keys = link.take_own(pairs)?;
        if link.lesson.is_some() {
            Settings::default().edited(&keys)?;
            return Ok(Self { lesson_keys: keys, ..link });
        }
        // A version with no keys is the default experiment, which has none to list.
        if !keys.is_empty() || !versions.is_empty() {
            link.experiment = Some(Experiment::from_pairs(keys)?);
        }
        Ok(link)
    }

    /// Takes the keys of the view and of the link itself, and returns the experiment's.
    pub fn take_own(&mut self, pairs: Edits) -> Result<Edits> {
        let mut others = Edits::new();
        for (key, text) in pairs {
            match fold(&key).as_str() {
                "lesson" => self.lesson = Some(text).filter(|name| !name.is_empty()),
                "record" => self.records.push(text),
                "homework" => self.homework = bool::parse(&text).context("`homework`")?,
                "ateach" => self.at_each = Value::parse(&text).context("`at_each`")?,
                "at" => {
                    self.at = Value::parse(&text).context("`at`")?;
                    ensure!(self.at.is_none_or(|at| (0.0..=1e12).contains(&at)), "`at` is a step, from 0");
                }
                _ if View::has_key(&key) => self.view.push((key, text)),
                _ => {
                    let names = VIEW_KEYS.iter().map(|key| key.name).chain(["lesson", "homework"]);
                    let known = names.chain(Key::ALL.iter().map(|key| key.name()));
                    let meant = nearest(&key, known)
                        .filter(|meant| key != "run" && Key::find(&key).is_err() && Key::find(meant).is_err());
                    ensure!(
                        meant.is_none(),
                        "`{}` is not a key. Did you mean `{}`?",
                        excerpt(&key),
                        meant.unwrap_or_default()
                    );
                    others.push((key, text));
                }
            }
        }
        View::default().edited(&self.view)?;
        Ok(others)
    }

    /// The images that [`Self::at`] stands for.
    pub fn images(&self, experiment: &Experiment) -> Option<u64> {
        self.at.map(|at| (at * experiment.runs[0].images_per_step() as f64).round() as u64)
    }

    /// The part after `#`.
    pub fn fragment(&self) -> String {
        let mut pairs = vec![edit("v", VERSION)];
        pairs.extend(self.lesson.as_ref().map(|lesson| edit("lesson", lesson)));
        pairs.extend(self.records.iter().map(|record| edit("record", record)));
        pairs.extend(self.lesson_keys.iter().cloned());
        pairs.extend(self.homework.then(|| edit("homework", true)));
        pairs.extend(self.experiment.iter().flat_map(Experiment::to_pairs));
        pairs.extend(self.view.iter().cloned().chain(self.at.map(|at| edit("at", at))));
        pairs.extend((!self.at_each.is_empty()).then(|| edit("at_each", self.at_each.show())));
        write_link(&pairs)
    }
}
