//! A run's one log of changes. Its settings at any step, its link, its saved form and the marks on its plots all come from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Change, Settings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    change: Change,
    by_hand: bool,
}

/// Copies share their entries, since every snapshot of a run holds one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// The settings at step 0, without `changes`.
    start: Arc<Settings>,
    /// In order of step.
    entries: Arc<Vec<Entry>>,
    taken: usize,
}

impl Log {
    /// With all of the settings' `changes` still to come.
    pub fn new(settings: &Settings) -> Self {
        Self::resumed(settings, settings.changes.clone(), 0, |_| false)
    }

    pub fn resumed(
        start: &Settings,
        changes: Vec<Change>,
        taken: usize,
        mut is_by_hand: impl FnMut(&Change) -> bool,
    ) -> Self {
        let entries = changes.into_iter().map(|change| Entry { by_hand: is_by_hand(&change), change }).collect();
        Self { start: Arc::new(Settings { changes: Vec::new(), ..start.clone() }), entries: Arc::new(entries), taken }
    }

    /// The same changes, for a copy of the run that has other fixed settings, such as its name.
    pub fn restarted_from(&self, start: &Settings) -> Self {
        Self { start: Self::new(start).start, ..self.clone() }
    }

    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> + ExactSizeIterator {
        self.entries.iter().map(|entry| &entry.change)
    }

    pub fn taken(&self) -> impl DoubleEndedIterator<Item = &Change> + ExactSizeIterator {
        self.changes().take(self.taken)
    }

    pub fn to_come(&self) -> impl Iterator<Item = &Change> {
        self.entries[self.taken..].iter().map(|entry| &entry.change)
    }

    /// Those that came with the experiment.
    pub fn scheduled(&self) -> impl Iterator<Item = &Change> {
        self.entries.iter().filter(|entry| !entry.by_hand).map(|entry| &entry.change)
    }

    pub fn by_hand(&self) -> impl Iterator<Item = &Change> {
        self.entries.iter().filter(|entry| entry.by_hand).map(|entry| &entry.change)
    }

    /// The settings after the first few changes.
    pub fn settings_after(&self, changes: usize) -> Settings {
        let values: Vec<_> = self.changes().take(changes).flat_map(|change| change.action.values()).cloned().collect();
        self.start.with(&values)
    }

    /// The settings that replay the run through its first few changes.
    pub fn replay(&self, changes: usize) -> Settings {
        Settings { changes: self.changes().take(changes).cloned().collect(), ..Settings::clone(&self.start) }
    }

    /// Each change that has been taken, with the images seen by then.
    pub fn marks(&self) -> Vec<(&Change, u64)> {
        let mut settings = Settings::clone(&self.start);
        let mut step = 0;
        let mut images = 0;
        let mark = |change: &Change| {
            images += (change.step - step) * settings.images_per_step();
            step = change.step;
            settings = settings.with(change.action.values());
            images
        };
        self.taken().zip(self.taken().map(mark)).collect()
    }

    /// Adds a change that is due now.
    pub fn insert(&mut self, change: Change, by_hand: bool) {
        Arc::make_mut(&mut self.entries).insert(self.taken, Entry { change, by_hand });
    }

    /// The next change, if it is due by this step. From then on it counts as taken.
    pub fn take_due(&mut self, step: u64) -> Option<Change> {
        let due = self.to_come().next().filter(|change| change.step <= step).cloned();
        due.inspect(|_| self.taken += 1)
    }

    /// This log at an earlier moment, with the changes since then due again.
    pub fn back_to(&self, earlier: &Self) -> Self {
        Self { taken: earlier.taken, ..self.clone() }
    }

    /// This log at an earlier moment, as if the changes since then had never been made.
    pub fn without_changes_since(&self, earlier: &Self) -> Self {
        let mut log = self.back_to(earlier);
        Arc::make_mut(&mut log.entries).drain(earlier.taken..self.taken);
        log
    }

    /// From now on its changes belong to the experiment, and a reset replays them.
    pub fn adopt_changes(&mut self) {
        Arc::make_mut(&mut self.entries).iter_mut().for_each(|entry| entry.by_hand = false);
    }
}
