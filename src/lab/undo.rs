//! The lab as it was before each of its last changes.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Event, library::Contents, run::Run, run_set::RunSet};
use crate::{experiment::Settings, record::RunId};

const DEPTH: usize = 20;
/// Older snapshots go when the weights and data sets that they hold come to more than this many values.
const MOST_VALUES: usize = 1 << 28;

pub(super) struct Snapshot {
    ticket: u32,
    /// Whether the command put another experiment on screen.
    opens: bool,
    was_playing: bool,
    entries: Vec<Settings>,
    runs: Vec<Run>,
    window: usize,
    contents: Contents,
}

impl Snapshot {
    pub async fn of(set: &mut RunSet, ticket: u32, opens: bool, playing: bool) -> Result<Self> {
        // Now, while the last step's gradients are still there to measure.
        set.probe_all().await;
        for run in &mut set.runs {
            run.take_checkpoint().await?;
        }
        set.gather_updates();
        let runs = set.runs.iter().map(Run::parked).collect();
        Ok(Self {
            ticket,
            opens,
            was_playing: playing && set.runs.iter().all(|run| run.until.is_none()),
            entries: set.entries.clone(),
            runs,
            window: set.window,
            contents: set.library.contents.clone(),
        })
    }
}

#[derive(Default)]
pub(super) struct UndoStack(Vec<Snapshot>);

impl UndoStack {
    pub fn push(&mut self, snapshot: Snapshot) {
        self.0.push(snapshot);
        while self.0.len() > DEPTH || (self.0.len() > 1 && self.values() > MOST_VALUES) {
            self.0.remove(0);
        }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().flat_map(|snapshot| &snapshot.runs)
    }

    /// What only the older snapshots hold. The newest is kept whatever its size.
    fn values(&self) -> usize {
        let newest = self.0.last().map_or(0, |snapshot| snapshot.runs.len());
        let runs = self.runs().collect_vec();
        let (older, newest) = runs.split_at(runs.len() - newest);
        let datasets = older.iter().map(|run| &run.feed.dataset).unique_by(|dataset| Arc::as_ptr(dataset));
        let unshared = datasets.filter(|dataset| newest.iter().all(|run| !Arc::ptr_eq(&run.feed.dataset, dataset)));
        let weights = older.iter().map(|run| &run.state.weights).unique_by(|weights| Arc::as_ptr(weights));
        // A weight is four bytes, and has two moments.
        let of_weights = weights.flat_map(|weights| weights.tensors.values()).map(|tensor| 12 * tensor.value.len());
        unshared
            .map(|dataset| dataset.train.labels.len() * dataset.shape().values())
            .chain(of_weights)
            .fold(0, usize::saturating_add)
    }

    pub fn tickets(&self) -> Vec<u32> {
        self.0.iter().map(|snapshot| snapshot.ticket).collect()
    }

    pub fn run_ids(&self) -> Vec<RunId> {
        self.runs().map(|run| run.id).unique().collect()
    }

    /// A lesson that moves on leaves the changes of its last step behind.
    pub fn forget_changes(&mut self) {
        while self.0.pop_if(|snapshot| !snapshot.opens).is_some() {}
    }

    /// Returns whether the runs were playing then, so that work which was paused is not trained past.
    pub fn undo(&mut self, set: &mut RunSet) -> Result<bool> {
        let Snapshot { ticket, was_playing, entries, mut runs, window, contents, .. } =
            self.0.pop().context("there is no change to undo")?;
        for run in &mut runs {
            run.move_to(set.backend.clone());
            run.announce_rewind();
        }
        set.describe_data(&runs);
        set.entries = entries;
        set.runs = runs;
        set.window = window;
        set.library.contents = contents;
        set.events.push(Event::Undone(ticket));
        Ok(was_playing)
    }
}
