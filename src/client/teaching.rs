//! Keeps the lab and the view in step with a lesson.

use anyhow::{Context, Result};

use super::{Client, FollowUp, Move};
use crate::{
    lab::Command,
    lesson::{Course, Outcome, Quantity},
    view::{Page, Plot, View},
};

impl Client {
    pub(super) fn learn(&mut self, chosen: Move) -> Result<()> {
        let before = Box::new(self.lesson.course.as_ref().context("no lesson is open")?.progress.clone());
        if matches!(chosen, Move::Leave) {
            self.send_then(Command::Remember, FollowUp::LeaveLesson);
        } else if self.lesson.make_move(&*self.host, chosen)?
            && let Some(course) = &self.lesson.course
        {
            self.send_then(Command::SwitchTo(course.experiment()), FollowUp::BeginStep(before));
        }
        Ok(())
    }

    /// Shows what the step asks for, now that its runs are in the lab.
    pub(super) fn begin_step(&mut self) -> Result<()> {
        let Some(course) = &self.lesson.course else { return Ok(()) };
        let step = course.current().0;
        let mut wanted = View::default().edited(&step.view)?;
        wanted.choices.in_test_mode = step.quantities().iter().any(Quantity::is_in_test_mode);
        let newest = self.history.roster.experiment.runs.len() - 1;
        self.view = View {
            lesson_panels: wanted.presentation.show.clone(),
            presentation: self.view.presentation.clone(),
            page: Page::Lesson,
            awaited_entry: wanted.awaited_entry.or(Some(newest)),
            ..wanted
        };
        self.send_then(if course.progress.begun { Command::Play } else { Command::Pause }, FollowUp::Settle);
        Ok(())
    }

    /// Whether the lab holds just the runs that the step is about.
    pub(super) fn has_lesson_runs(&self) -> bool {
        self.lesson.course.as_ref().is_some_and(|course| course.experiment() == self.history.roster.experiment)
    }

    /// Whether the lab's runs can stand for the step's. A learner may try other seeds and settings, but homework is marked on its own.
    pub(super) fn runs_count(&self) -> bool {
        let Some(course) = &self.lesson.course else { return false };
        let is_there = |name: &String| self.history.roster.experiment.runs.iter().any(|run| run.name == *name);
        self.has_lesson_runs()
            || (!course.lesson.homework && course.experiment().runs.iter().all(|run| is_there(&run.name)))
    }

    /// The step's result, unless other runs have taken the place of those that gave it.
    pub(super) fn outcome(&self) -> Option<&Outcome> {
        let outcome = self.lesson.course.as_ref()?.current().1.outcome.as_ref();
        outcome.filter(|outcome| {
            self.requests.is_opening() || outcome.is_of(&self.history.roster.experiment) || !self.runs_count()
        })
    }

    /// Reads off the step's numbers once its runs have ended.
    pub(super) fn conclude_step(&mut self) {
        let has_changed = self.lesson.course.as_mut().and_then(Course::record).is_some_and(|record| record.changed);
        if !has_changed
            || self.requests.is_opening()
            || !self.has_ended()
            || self.outcome().is_some()
            || !self.runs_count()
        {
            return;
        }
        // The plots are those that the step chose, wherever the learner has wandered.
        let wandered = (std::mem::replace(&mut self.view.page, Page::Lesson), self.view.choices.scrub.take());
        let plots =
            self.view.panels().into_iter().filter_map(|name| Some(self.picture(Plot::Panel(name)).ok()?.1)).collect();
        let link = self.link(true).fragment();
        (self.view.page, self.view.choices.scrub) = wandered;
        if let Some(course) = &mut self.lesson.course {
            course.conclude(&self.history, link, plots);
        }
        self.lesson.keep_progress(&*self.host);
    }
}
