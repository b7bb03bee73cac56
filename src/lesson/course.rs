//! One learner's way through a lesson.

use anyhow::{Result, ensure};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{Lesson, Step, claims::filled};
use crate::{experiment::Experiment, lab::History};

const VERSION: u32 = 1;

/// What a step's runs showed, kept so that it outlasts them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Markdown, with the learner's numbers in it.
    pub explanation: String,
    /// Each quantity's name and value.
    pub numbers: Vec<(String, String)>,
    /// The checks that these runs did not bear out.
    pub unmet: Vec<String>,
    pub link: String,
    /// As SVG.
    pub plots: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub prediction: Option<usize>,
    /// Whether the learner has made the step's change. The prediction is final from then on.
    pub changed: bool,
    pub written: String,
    pub outcome: Option<Outcome>,
}

/// This is stored as JSON, so a field may be added with a default but never changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub version: u32,
    pub name: String,
    /// Whether homework has begun, after which its name is fixed.
    pub begun: bool,
    /// One past the last step is the closing page.
    pub step: usize,
    pub records: Vec<Record>,
}

pub struct Course {
    pub lesson: Lesson,
    pub progress: Progress,
    /// As this course last read or wrote them.
    stored_records: Vec<Record>,
}

fn checksum(text: &str) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(text.as_bytes());
    sum.sum()
}

impl Course {
    pub fn new(lesson: Lesson) -> Self {
        let records = vec![Record::default(); lesson.steps.len()];
        Self {
            stored_records: records.clone(),
            progress: Progress { version: VERSION, begun: !lesson.homework, records, ..Progress::default() },
            lesson,
        }
    }

    /// Where its progress is stored. Mending a typo in the text does not lose it; changing the questions starts afresh.
    pub fn storage_key(&self) -> String {
        let questions = self.lesson.steps.iter().map(|step| format!("{} {}", step.ask, step.choices.len())).join("\n");
        let kind = if self.lesson.homework { "homework" } else { "lesson" };
        format!("normscope-{kind}-{:08x}", checksum(&format!("{}\n{questions}", self.lesson.title)))
    }

    pub fn resume(&mut self, stored: &str) -> Result<()> {
        let progress: Progress = serde_json::from_str(stored)?;
        ensure!(progress.version <= VERSION, "it is from a newer normscope");
        ensure!(
            progress.records.len() == self.lesson.steps.len() && progress.step <= progress.records.len(),
            "it is for another lesson"
        );
        (self.stored_records, self.progress) = (progress.records.clone(), progress);
        Ok(())
    }

    pub fn start_over(&mut self) {
        self.progress = Self::new(self.lesson.clone()).progress;
    }

    /// The text to store. Steps that another tab has done meanwhile, and this one has not touched, are taken over.
    pub fn to_store(&mut self, stored: Option<&str>) -> String {
        let theirs = stored.and_then(|stored| serde_json::from_str::<Progress>(stored).ok());
        let theirs = theirs.filter(|theirs| theirs.name == self.progress.name).map(|theirs| theirs.records);
        for (own, base, theirs) in izip!(&mut self.progress.records, &self.stored_records, theirs.unwrap_or_default()) {
            if own == base || (own.outcome.is_none() && base.outcome.is_none() && theirs.outcome.is_some()) {
                *own = theirs;
            }
        }
        self.stored_records.clone_from(&self.progress.records);
        serde_json::to_string(&self.progress).expect("progress serializes")
    }

    /// A name gives the same seed whatever its capitals and spaces.
    pub fn seed_for(name: &str) -> u64 {
        checksum(&name.to_lowercase().split_whitespace().join(" ")).into()
    }

    /// The step on screen and its record. The closing page keeps the last step's runs.
    pub fn current(&self) -> (&Step, &Record) {
        let index = self.progress.step.min(self.lesson.steps.len() - 1);
        (&self.lesson.steps[index], &self.progress.records[index])
    }

    pub fn record(&mut self) -> Option<&mut Record> {
        self.progress.records.get_mut(self.progress.step)
    }

    /// The runs that should be in the lab now.
    pub fn stage(&self) -> Experiment {
        let (step, record) = self.current();
        let mut stage = step.stages[usize::from(record.changed)].clone();
        if self.lesson.homework && self.progress.begun {
            stage.runs.iter_mut().for_each(|run| run.seed = Self::seed_for(&self.progress.name));
        }
        stage
    }

    pub fn conclude(&mut self, history: &History, link: String, plots: Vec<String>) {
        let (step, _) = self.current();
        let outcome = Outcome {
            explanation: filled(&step.explain, |quantity| format!("<data>{}</data>", quantity.written(history))),
            numbers: step
                .quantities()
                .iter()
                .map(|quantity| (quantity.to_string(), quantity.written(history)))
                .collect(),
            unmet: step
                .checks
                .iter()
                .filter(|check| !check.holds(history))
                .map(|check| check.written(history))
                .collect(),
            link,
            plots,
        };
        if let Some(record) = self.record() {
            record.outcome = Some(outcome);
        }
    }
}
