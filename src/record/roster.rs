//! The runs as they stand, apart from what they have measured.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Site;
use crate::{
    data::ImageShape,
    experiment::{Experiment, Log, Setting, Settings},
    norm::Norm,
};

/// A run that starts again gets a new id, and so a fresh record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub u32);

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

/// The moment that a stopped run would go back to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastGood {
    pub step: u64,
    /// How many changes had been taken.
    pub changes: usize,
    /// If not, the run never learned, and this is where it began.
    pub was_learning: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub id: RunId,
    pub entry: usize,
    pub name: String,
    /// The name that it shares with its other seeds.
    pub group: String,
    /// Its place in a sweep; empty outside one.
    pub cell: Vec<Setting>,
    pub log: Log,
    /// As they now stand, without `changes`.
    pub settings: Arc<Settings>,
    pub sites: Arc<Vec<Site>>,
    /// The normalizer of its first projection shortcut, if it has one.
    pub shortcut_norm: Option<Norm>,
    pub status: Status,
    /// Present once it is in trouble.
    pub last_good: Option<LastGood>,
    pub last_step: Option<u64>,
    /// Whether it is the user's own model, trained elsewhere. Its data and most of its settings are then unknown.
    pub is_own_model: bool,
    pub image: ImageShape,
    pub classes: usize,
    pub has_masks: bool,
    pub train_images: usize,
    /// Each input channel's mean and deviation, on the scale that an exported model takes.
    pub input_moments: Vec<[f32; 2]>,
    /// The training images' lowest and highest value on that scale.
    pub input_range: [f32; 2],
}

impl RunInfo {
    /// Its name with its cell's values in words. The cells of an experiment's only run need just those.
    pub fn plain_name(&self, is_only_entry: bool) -> String {
        let own = (self.cell.is_empty() || !is_only_entry).then(|| self.settings.name.clone());
        let name = own.into_iter().chain(self.cell.iter().map(Setting::in_words)).collect::<Vec<_>>().join(", ");
        if self.cell.is_empty() { self.group.clone() } else { name }
    }
    /// The accuracy of guessing, where that is known.
    pub fn chance(&self) -> Option<f32> {
        (!self.has_masks && !self.is_own_model).then(|| 1.0 / self.classes as f32)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// With the changes made by hand among its `changes`.
    pub experiment: Experiment,
    pub runs: Vec<RunInfo>,
    pub playing: bool,
    /// Whether a `Step` of many steps is under way.
    pub stepping: bool,
    /// The tickets of the commands that can be undone, the oldest first.
    pub undoable: Vec<u32>,
    /// The runs that Undo can bring back, whose records must be kept.
    pub set_aside: Vec<RunId>,
}
