//! What hosts ask of the lab, and what it tells them.

use serde::{Deserialize, Serialize};

use super::SavedLab;
use crate::{
    experiment::{Action, Edits, Experiment, Setting, Settings},
    model::{Checkpoints, Model},
    record::{RunId, Update},
};

/// What the inspector looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub run: RunId,
    pub layer: u16,
    pub image: usize,
}

/// The runs that one probe image is followed through.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlowWatch {
    pub runs: Vec<RunId>,
    pub image: usize,
}

/// An `entry` is a position in [`Experiment::runs`]; without one, a command is for them all.
/// A command that fails changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Open(Experiment),
    /// Like `Open`, but runs that the new experiment also has go on as they are.
    SwitchTo(Experiment),
    /// Like `Open`, once each step's runs have passed their checks too.
    OpenLesson {
        first: Experiment,
        steps: Vec<Experiment>,
    },
    /// Opens a saved lab by its name. `data` are files that the user has given for it, under any names.
    Restore {
        lab: String,
        data: Vec<String>,
    },
    /// Reads a checkpoint of any model, or two of one.
    ReadModels(Vec<String>),
    Play,
    /// Plays until every run has seen this many images, or has ended.
    PlayTo(u64),
    /// The same, with a number for each entry.
    PlayEachTo(Vec<u64>),
    /// Stops playing while nobody is looking, without pausing.
    Suspend(bool),
    /// Also ends a `Step` that is under way.
    Pause,
    /// Pauses, trains this many steps, then probes.
    Step(u64),
    /// Back to step 0, with the settings as they now stand.
    Reset,
    /// Edits of live keys keep what was learned. Any other starts the runs again.
    Act {
        entry: Option<usize>,
        action: Action,
    },
    /// Like `Act`, and an unchanged copy of the run trains on beside it.
    Compare {
        entry: usize,
        action: Action,
    },
    /// Leaves one of a run and its unchanged copy, under the run's name.
    EndComparison {
        entry: usize,
        keeps_change: bool,
    },
    /// Copies a run, or one cell of a sweep, as it now stands, and takes the action in the copy, or none.
    Fork {
        entry: usize,
        cell: Vec<Setting>,
        action: Option<Action>,
    },
    Remove {
        entry: usize,
    },
    /// Starts one more run from step 0, under a free name like its own. The others stay as they are.
    Add(Box<Settings>),
    /// Returns the lab to the moment before the last command that [`Self::can_be_undone`].
    Undo,
    /// Changes nothing, but gives Undo a moment to return to. The host uses it for changes of its own.
    Remember,
    /// Returns a diverged run to the last moment at which it was learning, with [`crate::findings::cure`].
    Recover(RunId),
    /// Gives up on the sweep cells that have not finished.
    CancelSweep,
    Watch(Option<Watch>),
    WatchFlow(FlowWatch),
    ExportWeights(RunId),
    Save,
    /// Does nothing. Its reply follows all that earlier commands caused.
    Flush,
}

impl Command {
    /// Whether it puts something else on screen, as opposed to changing what is there.
    pub fn opens(&self) -> bool {
        matches!(self, Self::Open(_) | Self::OpenLesson { .. } | Self::Restore { .. } | Self::Remember)
    }

    pub fn can_be_undone(&self) -> bool {
        use Command::*;
        self.opens()
            || matches!(
                self,
                Reset
                    | Act { .. }
                    | Compare { .. }
                    | EndComparison { .. }
                    | Fork { .. }
                    | Remove { .. }
                    | Add(_)
                    | Recover(_)
                    | CancelSweep
            )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Echoed in [`Event::Done`].
    pub ticket: u32,
    pub command: Command,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Update(Update),
    /// Something that the user should know, though nothing failed.
    Notice(String),
    /// The command that is about to fail needs a file of this name.
    Missing(String),
    Models(Vec<Model>),
    /// Those that a restored lab was saved with.
    Checkpoints(Checkpoints),
    /// A large file is being read, and this share of it is done. The host sends this, since the lab is busy reading.
    Reading {
        name: String,
        share: f32,
    },
    Saved(SavedLab),
    /// The view that a restored lab was saved with.
    View(Edits),
    /// The command with this ticket has been undone.
    Undone(u32),
    File {
        name: String,
        bytes: Vec<u8>,
    },
    Done {
        ticket: u32,
        error: Option<String>,
    },
}
