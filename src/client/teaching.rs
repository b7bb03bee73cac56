//! Keeps the lab and the view in step with a lesson, and the learner's progress on their machine.

use anyhow::{Context, Result, ensure};

use super::{Client, Field, Move, Sequel};
use crate::{
    lab::Command,
    lesson::Course,
    view::{Page, View},
};

const LONGEST_ANSWER: usize = 20_000;

impl Client {
    pub(super) fn learn(&mut self, chosen: Move) -> Result<()> {
        let course = self.course.as_mut().context("no lesson is open")?;
        let before = Box::new(course.progress.clone());
        match chosen {
            Move::Leave => {
                (self.course, self.view.page) = (None, Page::Overview);
                return Ok(());
            }
            Move::Predict(choice) => {
                if let Some(record) = course.record().filter(|record| !record.changed) {
                    record.prediction = Some(choice);
                }
                self.keep_progress();
                return Ok(());
            }
            Move::Begin => {
                ensure!(!course.progress.name.trim().is_empty(), "type your name first");
                course.progress.begun = true;
            }
            Move::Change => course.record().into_iter().for_each(|record| record.changed = true),
            Move::GoTo(step) => course.progress.step = step.min(course.lesson.steps.len()),
            Move::StartOver => course.start_over(),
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
        } else if !(course.lesson.homework && course.progress.begun) {
            course.progress.name = text;
        }
        self.keep_progress();
    }

    pub(super) fn keep_progress(&mut self) {
        let Some(course) = &mut self.course else { return };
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

    /// Reads off the step's numbers once its runs have ended.
    pub(super) fn conclude_step(&mut self) {
        let is_due = self
            .course
            .as_mut()
            .and_then(Course::record)
            .is_some_and(|record| record.changed && record.outcome.is_none());
        if !is_due || self.is_staging() || !self.has_ended() {
            return;
        }
        // A learner may try other seeds and settings, but homework is marked on its own.
        let Some(course) = &self.course else { return };
        let is_there = |name: &String| self.history.roster.experiment.runs.iter().any(|run| run.name == *name);
        if !(self.is_staged() || (!course.lesson.homework && course.stage().runs.iter().all(|run| is_there(&run.name))))
        {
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
