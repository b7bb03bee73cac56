//! Each metric's one formula, over the channel statistics that a source hands over.

use std::ops::Range;

use ndarray::{Array1, Axis, s};

use super::{Channel, Metric, Site};

/// A channel that fires on less than this share of its inputs counts as dead.
const DEAD_BELOW: f32 = 0.01;
/// The largest number that half precision holds.
pub const LARGEST_HALF: f32 = 65_504.0;
/// A scale smaller than this counts as near 0.
pub const SMALL_SCALE: f32 = 1e-3;

/// In f32, as a backend computes the share, so that exactly 1 in 100 is not dead.
pub fn is_dead(firing: f32) -> bool {
    firing < DEAD_BELOW
}

pub fn dead_share(firing: &Array1<f64>) -> f64 {
    mean(firing.mapv(|share| is_dead(share as f32).into()))
}

fn mean(values: Array1<f64>) -> f64 {
    values.sum() / values.len() as f64
}

fn proximity(firing: &Array1<f64>) -> f64 {
    mean(firing.mapv(|share| (1.0 - 2.0 * share).max(0.0)))
}

/// Each channel's mean and deviation.
pub struct Moments {
    pub mean: Array1<f64>,
    pub deviation: Array1<f64>,
}

impl Moments {
    fn floored(&self, eps: f64) -> Array1<f64> {
        self.deviation.clamp(eps.sqrt(), f64::INFINITY)
    }

    pub fn statdiff(&self, group_size: usize, eps: f64) -> f64 {
        let deviations = self.floored(eps);
        let size = group_size.max(1);
        let groups = self.mean.axis_chunks_iter(Axis(0), size).zip(deviations.axis_chunks_iter(Axis(0), size));
        mean(groups.map(|(means, deviations)| means.std(0.0) / mean(deviations.to_owned())).collect())
    }

    /// The three forms of [`Metric::ESM`], with these moments as the truth.
    pub fn shift_of(&self, estimates: &Self, channels: &Range<usize>, eps: f64) -> [f64; 3] {
        let errors = [&estimates.mean - &self.mean, &estimates.deviation - &self.deviation];
        self.esm_forms(errors.map(|error| error.pow2()), channels, eps)
    }

    /// `squares` are the squared errors of the mean and of the deviation.
    fn esm_forms(&self, squares: [Array1<f64>; 2], channels: &Range<usize>, eps: f64) -> [f64; 3] {
        let relative = (&squares[0] + &squares[1]) / self.floored(eps).pow2() / channels.len() as f64;
        [&squares[0], &squares[1], &relative].map(|terms| terms.slice(s![channels.clone()]).sum().sqrt())
    }
}

/// All that one probe learned about one site.
pub struct ChannelStatistics {
    pub firing: Array1<f64>,
    /// Of the normalizer's input in test mode, and of what it makes of that before its scale and shift.
    pub input: Moments,
    pub normalized: Moments,
    /// The same three when every site has the probe's exact statistics.
    pub exact_firing: Array1<f64>,
    pub exact_normalized: Moments,
    pub exact_input: Moments,
    /// The squared standard errors of that input's means, and of its variances.
    pub sampling_errors: [Array1<f64>; 2],
    pub estimates: Moments,
    /// SN's weights in the mean, and in the variance. Empty without a switch.
    pub switch: [Vec<f32>; 2],
}

impl ChannelStatistics {
    pub fn channels(&self) -> Vec<Channel> {
        let channel = |c: usize| Channel {
            firing: self.firing[c] as f32,
            mean: self.input.mean[c] as f32,
            deviation: self.input.deviation[c] as f32,
            running_mean: self.estimates.mean[c] as f32,
            running_deviation: self.estimates.deviation[c] as f32,
            exact_firing: self.exact_firing[c] as f32,
            normalized: Some([self.exact_normalized.mean[c] as f32, self.exact_normalized.deviation[c] as f32]),
        };
        (0..self.firing.len()).map(channel).collect()
    }

    pub fn metrics(&self, site: &Site, eps: f64) -> Vec<(Metric, f64)> {
        let description = site.description();
        let mut metrics = vec![
            (Metric::Proximity, proximity(&self.firing)),
            (Metric::DeadFraction, dead_share(&self.firing)),
            (Metric::SigmaMu, self.normalized.mean.std(0.0)),
            (Metric::SigmaSigma, self.normalized.floored(eps).ln().std(0.0)),
        ];
        let group_size = description.group_size;
        if group_size > 1 {
            metrics.push((Metric::StatDiff, self.normalized.statdiff(group_size, eps)));
            metrics.push((Metric::StatDiffInput, self.input.statdiff(group_size, eps)));
        }
        if let Some(channels) = description.estimated_channels() {
            metrics.extend(Metric::ESM.into_iter().zip(self.input.shift_of(&self.estimates, &channels, eps)));
            metrics.extend(Metric::ESM_OWN.into_iter().zip(self.exact_input.shift_of(&self.estimates, &channels, eps)));
            // The shift that perfect estimates would still show, because the probe is a finite sample.
            let [of_mean, of_variance] = &self.sampling_errors;
            let of_deviation = of_variance / (self.exact_input.floored(eps).pow2() * 4.0);
            let floor = self.exact_input.esm_forms([of_mean.clone(), of_deviation], &channels, eps);
            metrics.extend(Metric::ESM_FLOOR.into_iter().zip(floor));
        }
        metrics.push((Metric::ProximityExact, proximity(&self.exact_firing)));
        metrics.push((Metric::DeadFractionExact, dead_share(&self.exact_firing)));
        metrics
            .extend((group_size > 1).then(|| (Metric::StatDiffExact, self.exact_normalized.statdiff(group_size, eps))));
        for (moment, weights) in self.switch.iter().enumerate() {
            metrics.extend(
                site.mixture(moment).into_iter().map(|(_, metric)| metric).zip(weights.iter().copied().map(f64::from)),
            );
        }
        metrics
    }
}
