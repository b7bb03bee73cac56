//! One learner's way through a lesson.

use anyhow::{Result, ensure};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{Lesson, Step, claims::filled};
use crate::{data::file_name, experiment::Experiment, record::Record, spelling::nearest};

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
    /// Checksums of the step's runs and checks as the lesson had them, and of the runs that were measured.
    #[serde(default)]
    pub step_checksum: Option<u32>,
    #[serde(default)]
    pub runs_checksum: Option<u32>,
}

impl Outcome {
    /// Whether it was measured on these runs, as far as it records.
    pub fn is_of(&self, experiment: &Experiment) -> bool {
        self.runs_checksum.is_none_or(|own| own == checksum(&link_of(experiment)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepWork {
    pub prediction: Option<usize>,
    /// That choice's text, by which it is found again if the choices are reordered.
    #[serde(default)]
    pub predicted: Option<String>,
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
    /// The name that gave the seed, if it has been corrected since.
    #[serde(default)]
    pub first_name: Option<String>,
    /// Whether homework has begun.
    pub begun: bool,
    /// One past the last step is the closing page.
    pub step: usize,
    pub records: Vec<StepWork>,
}

/// What the learner is asked, in place of the step.
#[derive(Clone, Debug)]
pub enum Prompt {
    /// With the name as it is being typed.
    CorrectName(String),
    Erase,
}

pub struct Course {
    pub lesson: Lesson,
    pub progress: Progress,
    pub prompt: Option<Prompt>,
    /// As this course last read or wrote them.
    stored_records: Vec<StepWork>,
}

fn checksum(text: &str) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(text.as_bytes());
    sum.sum()
}

/// The same wherever the files lie.
fn link_of(experiment: &Experiment) -> String {
    let mut experiment = experiment.clone();
    experiment.files().for_each(|name| *name = file_name(name).to_owned());
    experiment.to_link()
}

impl Step {
    fn checksum(&self) -> u32 {
        checksum(&[link_of(&self.after)].iter().chain(self.checks.iter().map(|check| &check.text)).join("\n"))
    }

    fn explanation(&self, numbers: &[(String, String)]) -> String {
        filled(&self.explain, |quantity| {
            let value = numbers.iter().find(|(name, _)| *name == quantity.to_string());
            format!("<data>{}</data>", value.map_or("", |(_, value)| value))
        })
    }
}

impl StepWork {
    /// Follows a step that may have been edited. What the learner chose and wrote stays, and numbers that no longer hold go.
    fn follow(&mut self, step: &Step) {
        if let Some(text) = self.predicted.take() {
            let choices = || step.choices.iter().map(String::as_str);
            let meant = choices().find(|choice| *choice == text).or(nearest(&text, choices()));
            self.prediction = choices().position(|choice| Some(choice) == meant);
            self.changed &= self.prediction.is_some();
        }
        self.predicted = self.prediction.and_then(|choice| step.choices.get(choice).cloned());
        let Some(outcome) = &mut self.outcome else { return };
        let names = step.quantities().iter().map(ToString::to_string).collect_vec();
        let has_all = names.iter().all(|name| outcome.numbers.iter().any(|(own, _)| own == name));
        if has_all {
            outcome.explanation = step.explanation(&outcome.numbers);
            outcome.numbers.retain(|(name, _)| names.contains(name));
        }
        // Without a checksum there is no telling whether the step was edited, and the numbers are the learner's work.
        let holds = outcome.step_checksum.is_none_or(|own| own == step.checksum() && has_all);
        self.outcome.take_if(|_| !holds || !self.changed);
    }
}

impl Course {
    pub fn new(lesson: Lesson) -> Self {
        let records = vec![StepWork::default(); lesson.steps.len()];
        Self {
            stored_records: records.clone(),
            progress: Progress { version: VERSION, begun: !lesson.homework, records, ..Progress::default() },
            prompt: None,
            lesson,
        }
    }

    /// Where its progress is stored. Each student's homework has a place of its own.
    pub fn storage_key(&self) -> String {
        if self.lesson.homework { self.key_for(&self.progress.name) } else { self.lesson_key() }
    }

    pub fn key_for(&self, name: &str) -> String {
        format!("{}-{:08x}", self.lesson_key(), Self::seed_for(name))
    }

    /// Mending a typo in the text does not lose it; changing the questions starts afresh.
    pub fn lesson_key(&self) -> String {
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
        self.stored_records = progress.records.clone();
        self.progress = progress;
        self.progress.records.iter_mut().zip(&self.lesson.steps).for_each(|(record, step)| record.follow(step));
        Ok(())
    }

    pub fn start_over(&mut self) {
        *self = Self::new(self.lesson.clone());
    }

    pub fn predict(&mut self, choice: usize) {
        let text = self.current().0.choices.get(choice).cloned();
        if let Some(record) = self.record().filter(|record| !record.changed) {
            record.prediction = Some(choice);
            record.predicted = text;
        }
    }

    /// Work that has been done keeps its seed.
    pub fn correct_name(&mut self, name: String) {
        let first = self.seed_name().to_owned();
        let has_work = self.progress.records.iter().any(|record| record.changed);
        self.progress.first_name =
            Some(first).filter(|first| has_work && Self::seed_for(first) != Self::seed_for(&name));
        self.progress.name = name;
    }

    pub fn seed_name(&self) -> &str {
        self.progress.first_name.as_ref().unwrap_or(&self.progress.name)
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
    pub fn current(&self) -> (&Step, &StepWork) {
        let index = self.progress.step.min(self.lesson.steps.len() - 1);
        (&self.lesson.steps[index], &self.progress.records[index])
    }

    pub fn record(&mut self) -> Option<&mut StepWork> {
        self.progress.records.get_mut(self.progress.step)
    }

    /// The runs that should be in the lab now.
    pub fn experiment(&self) -> Experiment {
        let (step, record) = self.current();
        let mut experiment = if record.changed { &step.after } else { &step.before }.clone();
        if self.lesson.homework && self.progress.begun {
            experiment.runs.iter_mut().for_each(|run| run.seed = Self::seed_for(self.seed_name()));
        }
        experiment
    }

    pub fn conclude(&mut self, history: &Record, link: String, plots: Vec<String>) {
        let (step, _) = self.current();
        let numbers =
            step.quantities().iter().map(|quantity| (quantity.to_string(), quantity.written(history))).collect_vec();
        let outcome = Outcome {
            explanation: step.explanation(&numbers),
            numbers,
            step_checksum: Some(step.checksum()),
            runs_checksum: Some(checksum(&link_of(&history.roster.experiment))),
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
