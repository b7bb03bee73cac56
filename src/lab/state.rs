//! All that a run is, apart from any backend. A copy serves for fork, undo and recovery alike.

use std::sync::Arc;

use super::engine::{Position, architecture};
use crate::{
    data::Feed,
    experiment::{Log, Settings},
    net::Weights,
    norm::Norm,
    record::{Site, Status},
};

/// Settings count as tried after this many steps under them.
const TRIAL_STEPS: u64 = 10;
/// The share of each step's loss in the smoothed one.
const SMOOTHING: f32 = 0.1;

#[derive(Clone)]
pub(super) struct State {
    pub log: Log,
    /// What the log's changes so far have led to.
    pub settings: Arc<Settings>,
    pub sites: Arc<Vec<Site>>,
    pub shortcut_norm: Option<Norm>,
    pub position: Position,
    pub status: Status,
    pub weights: Arc<Weights>,
    pub probes: usize,
    /// Whether the last probe saw these very weights and settings.
    pub is_probed: bool,
    /// Whether this is a place to go back to after a divergence.
    pub is_learning: bool,
    /// The smoothed training loss, and the lowest that it has been.
    trend: Option<[f32; 2]>,
}

impl State {
    /// At step 0, unless the log has changes that were taken.
    pub fn new(log: Log, feed: &Feed, weights: Weights) -> Self {
        let settings = log.settings_after(log.taken().len());
        let mut state = Self {
            log,
            settings: Arc::default(),
            sites: Arc::default(),
            shortcut_norm: None,
            position: Position::default(),
            status: Status::Running,
            weights: Arc::new(weights),
            probes: 0,
            is_probed: false,
            is_learning: false,
            trend: None,
        };
        state.adopt(settings, feed);
        state
    }

    /// Settings that [`super::run::Run::check`] refuses give no sites.
    pub fn adopt(&mut self, settings: Settings, feed: &Feed) {
        let net = architecture(&settings, feed).ok();
        self.sites = Arc::new(net.as_ref().map(|net| net.sites()).unwrap_or_default());
        self.shortcut_norm = net.and_then(|net| Some(net.layers.iter().find(|layer| !layer.is_main())?.norm));
        self.settings = Arc::new(settings);
    }

    /// A run is learning while its loss is clearly below chance, and has not lost half of what it had gained.
    pub fn judge(&mut self, losses: &[f32], classes: usize) {
        let chance = (classes as f32).ln();
        let [mut smoothed, mut lowest] = self.trend.unwrap_or([chance; 2]);
        for loss in losses {
            smoothed += SMOOTHING * (loss - smoothed);
            lowest = lowest.min(smoothed);
        }
        self.trend = Some([smoothed, lowest]);
        let changed_at = self.log.taken().next_back().map_or(0, |change| change.step);
        self.is_learning =
            self.position.step >= changed_at + TRIAL_STEPS && smoothed < (0.95 * chance).min(lowest.midpoint(chance));
    }
}
