//! Keeps an endless run's rows within bounds. What goes is the unremarkable: each stretch keeps its extremes.

use itertools::Itertools;

use super::Moment;
use crate::record::{Metric, Probe};

pub const MOST_LOSSES: usize = 131_072;
pub const MOST_PROBES: usize = 4096;
/// Each stretch of older probes keeps the worst by each of these. The sign says which way is worse.
const WATCHED: [(Metric, f32); 6] = [
    (Metric::TestLoss, 1.0),
    (Metric::TestAccuracy, -1.0),
    (Metric::Proximity, 1.0),
    (Metric::StatDiff, 1.0),
    (Metric::EsmRelative, 1.0),
    (Metric::GradNorm, 1.0),
];

/// The newest quarter stays whole.
pub fn thin_losses(losses: &mut Vec<(Moment, f32)>) {
    let newest = losses.split_off(losses.len() - MOST_LOSSES / 4);
    let width = (newest[0].0.step / (MOST_LOSSES as u64 / 8)).next_power_of_two();
    let extremes = losses.chunk_by(|a, b| a.0.step / width == b.0.step / width).flat_map(|stretch| {
        let (low, high) =
            stretch.iter().copied().minmax_by(|a, b| a.1.total_cmp(&b.1)).into_option().expect("a stretch has a step");
        [low, high].into_iter().sorted_by_key(|(moment, _)| moment.step).dedup_by(|a, b| a.0 == b.0)
    });
    *losses = extremes.chain(newest).collect();
}

pub fn thin_probes(probes: &mut Vec<Probe>) {
    let older = probes.len() - MOST_PROBES / 4;
    let width = (probes[older].turn / (MOST_PROBES / 16)).next_power_of_two();
    let mut kept =
        probes.iter().enumerate().map(|(index, probe)| index >= older || !probe.channels.is_empty()).collect_vec();
    for (_, stretch) in &(0..older).chunk_by(|index| probes[*index].turn / width) {
        let stretch = stretch.collect_vec();
        for (metric, sign) in WATCHED {
            let values = stretch.iter().filter_map(|index| Some((*index, sign * probes[*index].overall(metric)?)));
            values.max_by(|a, b| a.1.total_cmp(&b.1)).into_iter().for_each(|(worst, _)| kept[worst] = true);
        }
    }
    let mut kept = kept.into_iter();
    probes.retain(|_| kept.next().unwrap_or(true));
}
