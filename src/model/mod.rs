//! Any PyTorch model's BN layers, judged from a checkpoint alone.

mod checkpoints;
mod read;
mod safetensors;
mod tensors;

pub use checkpoints::Checkpoints;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
pub use tensors::{is_checkpoint, shard_of};

use crate::{
    experiment::Setting,
    record::{LARGEST_HALF, Metric, Moments, SMALL_SCALE, dead_share, is_dead},
};

/// PyTorch's default. A checkpoint does not record it.
pub const DEFAULT_EPS: f64 = 1e-5;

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
    pub network: Option<Vec<Setting>>,
    /// Whether its metadata says that its statistics were measured, which makes it the truth in a comparison.
    pub is_measured: bool,
}

fn moments_of(channels: &[[f64; 4]]) -> Moments {
    Moments {
        mean: channels.iter().map(|[mean, ..]| *mean).collect(),
        deviation: channels.iter().map(|[_, variance, ..]| variance.sqrt()).collect(),
    }
}

impl BnLayer {
    /// Each channel's mean, variance, scale and shift, if they are sound.
    fn channels(&self) -> impl Iterator<Item = Option<[f64; 4]>> {
        let scales = self.scale.iter().chain(std::iter::repeat(&1.0));
        let shifts = self.shift.iter().chain(std::iter::repeat(&0.0));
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

    /// Channels that are not sound are counted, and left out of the rest. What rests on a tensor that the file lacks is absent.
    fn metrics(&self, truth: Option<&Self>, eps: f64) -> Vec<(Metric, f64)> {
        let sound = self.channels().flatten().collect_vec();
        let count = |test: &dyn Fn(&[f64; 4]) -> bool| sound.iter().filter(|channel| test(channel)).count() as f64;
        let is_blank =
            self.mean.iter().all(|mean| *mean == 0.0) && self.variance.iter().all(|variance| *variance == 1.0);
        let mut metrics = vec![
            (Metric::StatDiffInput, moments_of(&sound).statdiff(sound.len(), eps)),
            (Metric::TinyVariances, count(&|[_, variance, ..]| *variance < eps)),
            (Metric::HugeVariances, self.variance.iter().filter(|variance| **variance > LARGEST_HALF).count() as f64),
            (Metric::BrokenChannels, (self.mean.len() - sound.len()) as f64),
            (Metric::NeverUpdated, is_blank.into()),
        ];
        if !self.scale.is_empty() {
            metrics.push((Metric::SmallScales, count(&|[_, _, scale, _]| scale.abs() < SMALL_SCALE.into())));
        }
        if !self.scale.is_empty() && !self.shift.is_empty() {
            let firing = ndarray::Array1::from(self.firing(eps));
            metrics.extend([
                (Metric::MeanFiring, firing.mean().unwrap_or(f64::NAN)),
                (Metric::DeadChannels, firing.iter().filter(|share| is_dead(**share as f32)).count() as f64),
                (Metric::DeadFraction, dead_share(&firing)),
            ]);
        }
        if let Some(truth) = truth {
            let (own, truth): (Vec<_>, Vec<_>) =
                self.channels().zip(truth.channels()).filter_map(|(own, truth)| own.zip(truth)).unzip();
            metrics.extend(Metric::ESM.into_iter().zip(moments_of(&truth).shift_of(
                &moments_of(&own),
                &(0..own.len()),
                eps,
            )));
        }
        metrics
    }
}

pub const FIRING_CAVEAT: &str = "Firing is a normal approximation from each channel's scale, shift and variance. It is unreliable ahead of a residual sum.";
