//! Any PyTorch model's BN layers, judged from a checkpoint alone.

mod checkpoints;
mod read;
mod safetensors;
mod tensors;

pub use checkpoints::Checkpoints;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
pub use tensors::{is_checkpoint, shard_of};

use crate::{diagnostics::DEAD_BELOW, experiment::Edits};

/// The largest number that half precision holds.
pub const LARGEST_HALF: f32 = 65_504.0;
/// PyTorch's default. A checkpoint does not record it.
pub const DEFAULT_EPS: f64 = 1e-5;
/// A scale smaller than this counts as near 0.
pub const SMALL_SCALE: f32 = 1e-3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BnLayer {
    pub name: String,
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
    /// Each is empty if the file lacks it.
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The name that it was asked for by, and the one that tells it from another on screen.
    pub path: String,
    pub name: String,
    pub layers: Vec<BnLayer>,
    /// What reading it left out.
    pub notes: Vec<String>,
    pub eps: f64,
    /// Present for this app's own weights: the keys that they were saved under, if the file records them.
    pub network: Option<Edits>,
    /// Whether `python/estimate_shift.py` measured its statistics, which makes it the truth in a comparison.
    pub is_measured: bool,
}

/// What is wrong in one layer. The counts are of channels.
pub struct Health {
    /// These three are unknown where the file lacks the scale or the shift that they rest on.
    pub mean_firing: Option<f64>,
    pub dead: Option<usize>,
    pub small_scales: Option<usize>,
    pub tiny_variances: usize,
    pub huge_variances: usize,
    /// Whether the estimates are still the 0 and 1 that they start as.
    pub was_never_updated: bool,
    /// With a value that is not finite, or a negative variance. The other figures leave them out.
    pub broken: usize,
    pub statdiff: f64,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl BnLayer {
    /// Each channel's mean, variance, scale and shift, if they are sound.
    fn channels(&self) -> impl Iterator<Item = Option<[f64; 4]>> {
        let (scales, shifts) =
            (self.scale.iter().chain(std::iter::repeat(&1.0)), self.shift.iter().chain(std::iter::repeat(&0.0)));
        izip!(&self.mean, &self.variance, scales, shifts).map(|(mean, variance, scale, shift)| {
            let values = [mean, variance, scale, shift].map(|value| f64::from(*value));
            (values.iter().all(|value| value.is_finite()) && *variance >= 0.0).then_some(values)
        })
    }

    /// How often each sound channel's output would be above 0, were its input normal with the running estimates.
    pub fn firing(&self, eps: f64) -> Vec<f64> {
        let share = |[_, variance, scale, shift]: [f64; 4]| match scale.abs() * (variance / (variance + eps)).sqrt() {
            deviation if deviation > 0.0 => 0.5 * libm::erfc(-shift / deviation / std::f64::consts::SQRT_2),
            _ => f64::from(shift > 0.0),
        };
        self.channels().flatten().map(share).collect()
    }

    pub fn health(&self, eps: f64) -> Health {
        let (sound, firing) = (self.channels().flatten().collect_vec(), self.firing(eps));
        let means = sound.iter().map(|[mean, ..]| *mean).collect_vec();
        let deviations = sound.iter().map(|[_, variance, ..]| variance.max(eps).sqrt()).collect_vec();
        let centre = mean(&means);
        let is_known = !self.scale.is_empty() && !self.shift.is_empty();
        let small_scales = sound.iter().filter(|[_, _, scale, _]| scale.abs() < f64::from(SMALL_SCALE)).count();
        Health {
            mean_firing: is_known.then(|| mean(&firing)),
            dead: is_known.then(|| firing.iter().filter(|share| **share < DEAD_BELOW).count()),
            small_scales: (!self.scale.is_empty()).then_some(small_scales),
            tiny_variances: sound.iter().filter(|[_, variance, ..]| *variance < eps).count(),
            huge_variances: self.variance.iter().filter(|variance| **variance > LARGEST_HALF).count(),
            was_never_updated: self.mean.iter().all(|mean| *mean == 0.0)
                && self.variance.iter().all(|variance| *variance == 1.0),
            broken: self.mean.len() - sound.len(),
            statdiff: mean(&means.iter().map(|mean| (mean - centre).powi(2)).collect_vec()).sqrt() / mean(&deviations),
        }
    }

    /// The three forms of [`crate::diagnostics::Metric::ESM`], with the other layer's estimates as the truth.
    pub fn shift_from(&self, truth: &Self, eps: f64) -> [f64; 3] {
        let (mut sums, mut count) = ([0.0; 3], 0.0);
        for (estimate, truth) in self.channels().zip(truth.channels()).filter_map(|(own, truth)| own.zip(truth)) {
            let (of_mean, of_deviation) =
                ((estimate[0] - truth[0]).powi(2), (estimate[1].sqrt() - truth[1].sqrt()).powi(2));
            sums = [sums[0] + of_mean, sums[1] + of_deviation, sums[2] + (of_mean + of_deviation) / truth[1].max(eps)];
            count += 1.0;
        }
        [sums[0], sums[1], sums[2] / count].map(f64::sqrt)
    }
}

pub const FIRING_CAVEAT: &str = "Firing is a normal approximation from each channel's scale, shift and variance. It is unreliable ahead of a residual sum.";
