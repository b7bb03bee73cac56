//! The commands that are on their way to the lab, and what is to follow each.

use std::collections::BTreeMap;

use super::Opening;
use crate::{experiment::Edits, lesson::Progress, view::Page};

/// What to do once a command has succeeded.
pub(super) enum FollowUp {
    Show(Box<Opening>),
    /// With the progress to go back to if the step is refused.
    BeginStep(Box<Progress>),
    LeaveLesson,
    /// Nothing, but until then the state is not one to come back to.
    Settle,
    /// For the lab that has just been saved.
    Download,
    KeepLab,
    TurnTo(Page),
    FocusNewest,
    EditView(Edits),
}

#[derive(Default)]
pub(super) struct Requests {
    tickets: u32,
    /// By ticket. The lab answers in order, so the first is the one that it is working on.
    pub follow_ups: BTreeMap<u32, FollowUp>,
    /// What the command that is about to be answered could not find, or has saved.
    pub missing: Option<String>,
    pub saved_lab: Vec<u8>,
}

impl Requests {
    pub fn next_ticket(&mut self) -> u32 {
        self.tickets += 1;
        self.tickets
    }

    pub fn is_opening(&self) -> bool {
        self.follow_ups
            .values()
            .any(|follow_up| matches!(follow_up, FollowUp::BeginStep(_) | FollowUp::Show(_) | FollowUp::Settle))
    }
}
