//! Keeps the lab and the view in step with a lesson, and the learner's progress on their machine.

use anyhow::{Context, Result, ensure};

use super::{Client, Field, Host, Move, Sequel};
use crate::{
    data::{DROPPED, dropped_name},
    lab::Command,
    lesson::{Course, Lesson, Outcome, Prompt},
    view::{Page, View},
};

const LONGEST_ANSWER: usize = 20_000;

/// Erased progress is stored as no text.
fn stored(host: &dyn Host, key: &str) -> Option<String> {
    host.recall(key).filter(|text| !text.is_empty())
}

fn file_key(address: &str) -> String {
    format!("normscope-file-{}", dropped_name(address))
}

/// Takes up the learner's earlier progress. In homework, only the tab that a student worked in knows who they are.
pub(super) fn resume(course: &mut Course, host: &dyn Host) -> Result<()> {
    if let Some(text) = stored(host, &course.lesson_key()) {
        course.resume(&text)?;
        // Release 0.1 kept one student's homework there, who now gets a place of their own.
        if course.lesson.homework && course.progress.begun && host.keep(&course.storage_key(), &text).is_ok() {
            host.keep(&course.lesson_key(), "")?;
            host.keep_in_tab(&course.lesson_key(), &course.progress.name);
        }
    } else if let Some(text) =
        host.recall_in_tab(&course.lesson_key()).and_then(|name| stored(host, &course.key_for(&name)))
    {
        course.resume(&text)?;
    }
    Ok(())
}

impl Client {
    /// A page cannot read a dropped file again after a reload, so it keeps a lesson's text.
    pub(super) fn keep_lesson_file(&self, lesson: &Lesson) {
        if let Some(address) = self.lesson_address.as_ref().filter(|address| address.starts_with(DROPPED)) {
            // If storage fails, keeping the progress says so.
            _ = self.host.keep(&file_key(address), &lesson.source);
        }
    }

    pub fn kept_lesson_file(&self, address: &str) -> Option<String> {
        self.host.recall(&file_key(address))
    }

    pub(super) fn learn(&mut self, chosen: Move) -> Result<()> {
        let (course, host) = (self.course.as_mut().context("no lesson is open")?, &*self.host);
        let before = Box::new(course.progress.clone());
        match chosen {
            Move::Leave => {
                (self.course, self.view.page) = (None, Page::Overview);
                return Ok(());
            }
            Move::Predict(choice) => {
                course.predict(choice);
                self.keep_progress();
                return Ok(());
            }
            Move::Ask(prompt) => {
                course.prompt = prompt;
                return Ok(());
            }
            Move::Begin => {
                ensure!(!course.progress.name.trim().is_empty(), "type your name first");
                if let Some(text) = stored(host, &course.storage_key()) {
                    course.resume(&text).context("the earlier work under this name cannot be read")?;
                }
                course.progress.begun = true;
            }
            Move::CorrectName => {
                let Some(Prompt::CorrectName(name)) = course.prompt.clone() else { return Ok(()) };
                let (old_key, key) = (course.storage_key(), course.key_for(&name));
                ensure!(!name.trim().is_empty(), "type your name first");
                ensure!(
                    key == old_key || stored(host, &key).is_none(),
                    "there is other work under that name on this computer"
                );
                course.correct_name(name);
                course.prompt = None;
                if key != old_key && host.keep(&key, &course.to_store(None)).is_ok() {
                    host.keep(&old_key, "")?;
                }
            }
            Move::Change => course.record().into_iter().for_each(|record| record.changed = true),
            Move::GoTo(step) => course.progress.step = step.min(course.lesson.steps.len()),
            Move::AnotherStudent => course.start_over(),
            Move::Erase => {
                // Storage that cannot be written holds nothing to erase.
                _ = host.keep(&course.storage_key(), "");
                course.start_over();
            }
            Move::Restage => {}
        }
        let stage = course.stage();
        self.send_then(Command::Stage(stage), Sequel::BeginStep(before));
        Ok(())
    }

    pub(super) fn write_in_lesson(&mut self, field: Field, text: String) {
        let Some(course) = &mut self.course else { return };
        let text = text.chars().take(LONGEST_ANSWER).collect();
        if field == Field::Answer {
            if let Some(record) = course.record() {
                record.written = text;
            }
        } else if let Some(Prompt::CorrectName(name)) = &mut course.prompt {
            *name = text;
        } else if !course.progress.begun {
            course.progress.name = text;
        }
        self.keep_progress();
    }

    pub(super) fn keep_progress(&mut self) {
        let Some(course) = &mut self.course else { return };
        if course.lesson.homework {
            self.host.keep_in_tab(&course.lesson_key(), if course.progress.begun { &course.progress.name } else { "" });
        }
        if !course.progress.begun {
            return;
        }
        let stored = course.to_store(self.host.recall(&course.storage_key()).as_deref());
        if let (Err(error), None) = (self.host.keep(&course.storage_key(), &stored), &self.course_warning) {
            self.course_warning = Some(format!(
                "Your progress cannot be stored here ({error:#}). Download your report before you leave."
            ));
        }
    }

    /// Shows what the step asks for, now that its runs are in the lab.
    pub(super) fn begin_step(&mut self) -> Result<()> {
        let Some(course) = &self.course else { return Ok(()) };
        let wanted = View::default().edited(&course.current().0.view)?;
        let newest = self.history.roster.experiment.runs.len() - 1;
        self.view = View {
            lesson_panels: wanted.staging.show.clone(),
            staging: self.view.staging.clone(),
            page: Page::Lesson,
            awaited_entry: wanted.awaited_entry.or(Some(newest)),
            ..wanted
        };
        self.send_then(if course.progress.begun { Command::Play } else { Command::Pause }, Sequel::Settle);
        Ok(())
    }

    pub(super) fn is_staging(&self) -> bool {
        self.sequels.values().any(|sequel| matches!(sequel, Sequel::BeginStep(_) | Sequel::Show(_) | Sequel::Settle))
    }

    /// Whether the lab holds just the runs that the step is about.
    pub(super) fn is_staged(&self) -> bool {
        self.course.as_ref().is_some_and(|course| course.stage() == self.history.roster.experiment)
    }

    /// Whether the lab's runs can stand for the step's. A learner may try other seeds and settings, but homework is marked on its own.
    pub(super) fn runs_count(&self) -> bool {
        let Some(course) = &self.course else { return false };
        let is_there = |name: &String| self.history.roster.experiment.runs.iter().any(|run| run.name == *name);
        self.is_staged() || (!course.lesson.homework && course.stage().runs.iter().all(|run| is_there(&run.name)))
    }

    /// The step's result, unless other runs have taken the place of those that gave it.
    pub(super) fn outcome(&self) -> Option<&Outcome> {
        let outcome = self.course.as_ref()?.current().1.outcome.as_ref();
        outcome
            .filter(|outcome| self.is_staging() || outcome.is_of(&self.history.roster.experiment) || !self.runs_count())
    }

    /// Reads off the step's numbers once its runs have ended.
    pub(super) fn conclude_step(&mut self) {
        let has_changed = self.course.as_mut().and_then(Course::record).is_some_and(|record| record.changed);
        if !has_changed || self.is_staging() || !self.has_ended() || self.outcome().is_some() || !self.runs_count() {
            return;
        }
        // The plots are those that the step chose, wherever the learner has wandered.
        let wandered = (std::mem::replace(&mut self.view.page, Page::Lesson), self.view.choices.scrub.take());
        let plots = self.view.panels().into_iter().filter_map(|name| Some(self.picture(name).ok()?.1)).collect();
        let link = self.link(true).fragment();
        (self.view.page, self.view.choices.scrub) = wandered;
        if let Some(course) = &mut self.course {
            course.conclude(&self.history, link, plots);
        }
        self.keep_progress();
    }
}
