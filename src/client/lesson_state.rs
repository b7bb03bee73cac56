//! The open lesson, and the learner's progress as it is kept on their machine.

use anyhow::{Context, Result, ensure};

use super::{Field, Host, Move};
use crate::{
    data::{DROPPED, dropped_name},
    experiment::Edits,
    lesson::{Course, Prompt},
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

#[derive(Default)]
pub struct LessonState {
    pub course: Option<Course>,
    /// How a link names the lesson, if one can.
    pub(super) address: Option<String>,
    /// Keys that the link or the page gave to all of the lesson's runs.
    pub(super) keys: Edits,
    /// Set once the learner's progress could not be stored.
    pub(super) warning: Option<String>,
}

impl LessonState {
    pub(super) fn open(host: &dyn Host, course: Course, address: Option<String>, keys: Edits) -> Self {
        // A page cannot read a dropped file again after a reload. If storage fails, keeping the progress says so.
        if let Some(address) = address.as_ref().filter(|address| address.starts_with(DROPPED)) {
            _ = host.keep(&file_key(address), &course.lesson.source);
        }
        Self { course: Some(course), address, keys, warning: None }
    }

    /// The text of a lesson that was dropped earlier.
    pub fn kept_file(host: &dyn Host, address: &str) -> Option<String> {
        host.recall(&file_key(address))
    }

    /// Returns whether the lab must now switch to the runs of the course.
    pub(super) fn make_move(&mut self, host: &dyn Host, chosen: Move) -> Result<bool> {
        let course = self.course.as_mut().context("no lesson is open")?;
        match chosen {
            Move::Leave => return Ok(false),
            Move::Predict(choice) => {
                course.predict(choice);
                self.keep_progress(host);
                return Ok(false);
            }
            Move::Ask(prompt) => {
                course.prompt = prompt;
                return Ok(false);
            }
            Move::Begin => {
                ensure!(!course.progress.name.trim().is_empty(), "type your name first");
                if let Some(text) = stored(host, &course.storage_key()) {
                    course.resume(&text).context("the earlier work under this name cannot be read")?;
                }
                course.progress.begun = true;
            }
            Move::CorrectName => {
                let Some(Prompt::CorrectName(name)) = course.prompt.clone() else { return Ok(false) };
                let old_key = course.storage_key();
                let key = course.key_for(&name);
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
            Move::RestoreRuns => {}
        }
        Ok(true)
    }

    pub(super) fn write(&mut self, host: &dyn Host, field: Field, text: &str) {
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
        self.keep_progress(host);
    }

    pub(super) fn keep_progress(&mut self, host: &dyn Host) {
        let Some(course) = &mut self.course else { return };
        if course.lesson.homework {
            host.keep_in_tab(&course.lesson_key(), if course.progress.begun { &course.progress.name } else { "" });
        }
        if !course.progress.begun {
            return;
        }
        let stored = course.to_store(host.recall(&course.storage_key()).as_deref());
        if let (Err(error), None) = (host.keep(&course.storage_key(), &stored), &self.warning) {
            self.warning = Some(format!(
                "Your progress cannot be stored here ({error:#}). Download your report before you leave."
            ));
        }
    }
}
