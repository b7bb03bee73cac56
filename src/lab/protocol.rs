//! What hosts ask of the lab, and what it tells them.

use serde::{Deserialize, Serialize};

use super::{Moment, SavedLab};
use crate::{
    data::{ImageShape, Preview},
    diagnostics::{Inspection, Probe},
    experiment::{Action, BackendChoice, Change, Edits, Experiment, Settings},
    model::{Checkpoints, Model},
    net::Architecture,
    norm::Norm,
};

/// A run that starts again gets a new id, and so a fresh history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub u32);

/// What the inspector looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub run: RunId,
    pub layer: u16,
    pub image: usize,
}

/// An `entry` is a position in [`Experiment::runs`]; without one, a command is for them all.
/// A command that fails changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Open(Experiment),
    /// Like `Open`, but runs that the new experiment also has go on as they are.
    Stage(Experiment),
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
    /// Stops playing while nobody is looking, without pausing.
    Suspend(bool),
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
    /// Copies a run as it now stands and takes the action in the copy, or none.
    Fork {
        entry: usize,
        action: Option<Action>,
    },
    Remove {
        entry: usize,
    },
    /// Returns every run to the moment before the last live change or fork.
    Undo,
    /// Returns a diverged run to its last healthy moment, with its [`RunInfo::cure`].
    Recover(RunId),
    /// Gives up on the sweep cells that have not finished.
    CancelSweep,
    Watch(Option<Watch>),
    ExportWeights(RunId),
    Save,
    /// Does nothing. Its reply follows all that earlier commands caused.
    Flush,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Echoed in [`Event::Done`].
    pub ticket: u32,
    pub command: Command,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Running,
    Finished,
    Cancelled,
    /// `place` names the first layer whose values blew up.
    Diverged {
        step: u64,
        place: String,
    },
    Failed(String),
}

impl Status {
    /// What went wrong, if anything did.
    pub fn trouble(&self) -> Option<String> {
        match self {
            Self::Diverged { step, place } => Some(format!("diverged at step {step}, first in {place}")),
            Self::Failed(message) => Some(format!("stopped: {message}")),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub id: RunId,
    pub entry: usize,
    pub name: String,
    /// Its place in a sweep; empty outside one.
    pub cell: Edits,
    /// As they now stand.
    pub settings: Settings,
    /// Each layer's normalizer.
    pub norms: Vec<Norm>,
    /// The changes made so far, each with the images seen by then.
    pub marks: Vec<(Change, u64)>,
    pub status: Status,
    pub last_step: Option<u64>,
    pub image: ImageShape,
    pub classes: usize,
    /// Each input channel's mean and deviation, on the scale that an exported model takes.
    pub input_moments: Vec<[f32; 2]>,
    /// The training images' lowest and highest value on that scale.
    pub input_range: [f32; 2],
}

impl RunInfo {
    pub fn architecture(&self) -> anyhow::Result<Architecture> {
        Architecture::new(&self.settings, self.image, self.classes)
    }
}

/// The lab as it stands, apart from what its runs have measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// With the live changes in its `changes`, so that it replays the session.
    pub experiment: Experiment,
    pub runs: Vec<RunInfo>,
    pub playing: bool,
    pub can_undo: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Started {
        backend: BackendChoice,
        detail: String,
    },
    /// The lab could not start, or has stopped for good.
    Fatal(String),
    /// Something that the user should know, though nothing failed.
    Notice(String),
    /// The command that is about to fail needs a file of this name.
    Missing(String),
    Roster(Roster),
    /// The data set that runs with this `data` and `image_size` train on.
    Described {
        data: (String, Option<usize>),
        preview: Preview,
    },
    Models(Vec<Model>),
    /// Those that a restored lab was saved with.
    Checkpoints(Checkpoints),
    /// A large file is being read, and this share of it is done. The host sends this, since the lab is busy reading.
    Reading {
        name: String,
        share: f32,
    },
    Saved(SavedLab),
    Restored {
        run: RunId,
        losses: Vec<(Moment, f32)>,
        probes: Vec<Probe>,
    },
    /// The view that a restored lab was saved with.
    View(Edits),
    /// The losses of the run's next steps.
    Trained {
        run: RunId,
        losses: Vec<f32>,
        images_per_step: u64,
    },
    Probed {
        run: RunId,
        probe: Probe,
    },
    /// The new run's history starts as a copy of the other's.
    Forked {
        from: RunId,
        run: RunId,
    },
    /// The run's history is cut to this moment, and this many probes.
    Rewound {
        run: RunId,
        to: Moment,
        probes: usize,
    },
    Inspected {
        run: RunId,
        inspection: Inspection,
    },
    File {
        name: String,
        bytes: Vec<u8>,
    },
    Done {
        ticket: u32,
        error: Option<String>,
    },
}
