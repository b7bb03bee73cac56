//! A run against its unchanged copy: what differs, by how much, and whether that is more than chance.

use itertools::Itertools;
use ndarray::Array1;
use serde::Serialize;

use crate::record::{Metric, Probe, Record, RunInfo, RunRecord};

/// After a change, the later layers' estimates are stale for about this long.
pub const SETTLING_STEPS: u64 = 60;
/// The probes after that are cut into this many stretches, whose means are nearly independent.
const BLOCKS: usize = 5;
/// They must span this many steps.
const LEAST_STEPS: u64 = 80;
/// The chance of a false claim from the scatter alone: once for accuracy, and once for all the layers' rows together.
const RISK: f64 = 0.05;
/// Two copies drift apart after any change at all, too slowly for the scatter to show it.
/// This is how far, at least and as a share of the value.
const DRIFT: [(Metric, f64, f64); 5] = [
    (Metric::TestAccuracy, 0.045, 0.0),
    (Metric::EsmRelative, 0.1, 0.2),
    (Metric::StatDiffExact, 0.08, 0.3),
    (Metric::ProximityExact, 0.08, 0.3),
    (Metric::SnMeanBn, 0.15, 0.0),
];

/// One metric's means since the change settled. `low` and `high` bound `changed - unchanged`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    #[serde(serialize_with = "by_name")]
    pub metric: Metric,
    pub layer: Option<u16>,
    pub changed: f64,
    pub unchanged: f64,
    pub low: f64,
    pub high: f64,
    pub clear: bool,
}

/// One metric at each pair of probes.
struct Samples {
    layer: Option<u16>,
    drift: (Metric, f64, f64),
    changed: Array1<f64>,
    unchanged: Array1<f64>,
}

fn by_name<S: serde::Serializer>(metric: &Metric, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(metric.name())
}

/// The value that Student's t with 4 degrees of freedom exceeds, either way, with this chance.
fn t_bound(risk: f64) -> f64 {
    let root = (risk * (2.0 - risk)).sqrt();
    2.0 * ((root.acos() / 3.0).cos() / root - 1.0).sqrt()
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub changed: (&'a RunInfo, &'a RunRecord),
    pub unchanged: (&'a RunInfo, &'a RunRecord),
}

impl<'a> Comparison<'a> {
    /// Absent unless that entry has an unchanged copy. Of several seeds, the first is compared.
    pub fn of(record: &'a Record, entry: usize) -> Option<Self> {
        let name = &record.roster.experiment.runs.get(entry)?.name;
        let unchanged = record
            .runs()
            .find(|(info, _)| info.settings.unchanged_copy_of.as_ref() == Some(name) && info.entry != entry)?;
        let changed = record.runs().find(|(info, _)| info.entry == entry)?;
        Some(Self { changed, unchanged })
    }

    /// Two runs by their entries' names.
    pub fn between(record: &'a Record, changed: &str, unchanged: &str) -> Option<Self> {
        let named = |name: &str| record.runs().find(|(info, _)| info.group == name);
        Some(Self { changed: named(changed)?, unchanged: named(unchanged)? })
    }

    /// The step and the images at which the two parted.
    pub fn parting(&self) -> (u64, u64) {
        let mut others = self.unchanged.0.log.taken();
        let own = self.changed.0.log.marks().into_iter().find(|(change, _)| others.next() != Some(change));
        own.map_or((0, 0), |(change, images)| (change.step, images))
    }

    /// The step from which the probes count. A change of the test, which both take, starts the count anew.
    pub fn settled_at(&self) -> u64 {
        let last = self.changed.0.log.taken().rfind(|change| !change.action.only_sets_length());
        last.map_or(0, |change| change.step) + SETTLING_STEPS
    }

    /// About the first step with enough probes for a verdict.
    pub fn ready_at(&self) -> u64 {
        let every = self.changed.0.settings.probe_every;
        self.settled_at().next_multiple_of(every) + LEAST_STEPS.next_multiple_of(every).max((BLOCKS as u64 - 1) * every)
    }

    /// Each of the changed run's probes since then, with the copy's that had seen about as many images.
    fn pairs(&self, until: Option<u64>) -> Vec<[&'a Probe; 2]> {
        let settled_at = self.settled_at();
        let others = &self.unchanged.1.probes;
        // A pause adds a probe, which must not weigh in a mean.
        let counts = |probe: &&Probe| {
            probe.step >= settled_at
                && probe.settings.probes_at(probe.step)
                && until.is_none_or(|until| probe.images <= until)
        };
        let partner = |probe: &'a Probe| {
            let next = others.partition_point(|other| other.images < probe.images);
            let near = &others[next.saturating_sub(1)..(next + 1).min(others.len())];
            let other = near.iter().min_by_key(|other| other.images.abs_diff(probe.images))?;
            (other.images.abs_diff(probe.images) <= other.settings.probe_every * other.settings.images_per_step())
                .then_some([probe, other])
        };
        self.changed.1.probes.iter().filter(counts).filter_map(partner).collect()
    }

    /// Empty while it is too early to tell. `until` looks back, in images seen.
    pub fn differences(&self, until: Option<u64>) -> Vec<Difference> {
        /// More would cost time in every frame, and add nothing.
        const MOST_PAIRS: usize = 100;
        let pairs = self.pairs(until);
        if pairs.len() < BLOCKS || pairs[pairs.len() - 1][0].step < pairs[0][0].step + LEAST_STEPS {
            return Vec::new();
        }
        let pairs = pairs.iter().step_by(pairs.len().div_ceil(MOST_PAIRS)).collect_vec();
        let layers = (1..=self.changed.0.sites.len() as u16).map(Some);
        let score = (DRIFT[0].0.for_task(self.changed.0.has_masks), DRIFT[0].1, DRIFT[0].2);
        let places = [(None, score)].into_iter().chain(layers.cartesian_product(DRIFT[1..].iter().copied()));
        let measured = places.filter_map(|(layer, drift)| {
            let side = |side: usize| {
                pairs
                    .iter()
                    .map(|pair| pair[side].value(layer, drift.0).map(f64::from))
                    .collect::<Option<Array1<f64>>>()
            };
            Some(Samples { layer, drift, changed: side(0)?, unchanged: side(1)? })
        });
        let measured = measured.collect_vec();
        let difference = |Samples { layer, drift: (metric, least, share), changed, unchanged }: &Samples| {
            let gaps = changed - unchanged;
            let block = |index: usize| {
                gaps.slice(ndarray::s![index * gaps.len() / BLOCKS..(index + 1) * gaps.len() / BLOCKS]).mean()
            };
            let error = (0..BLOCKS).map(block).collect::<Option<Array1<f64>>>()?.std(1.0) / (BLOCKS as f64).sqrt();
            let [changed, unchanged] = [changed.mean()?, unchanged.mean()?];
            let risk = if layer.is_some() { RISK / measured.len() as f64 } else { RISK };
            let reach = (t_bound(risk) * error).hypot(least.max(share * changed.min(unchanged)));
            let gap = changed - unchanged;
            gap.is_finite().then_some(Difference {
                metric: *metric,
                layer: *layer,
                changed,
                unchanged,
                low: gap - reach,
                high: gap + reach,
                clear: gap.abs() > reach,
            })
        };
        measured.iter().filter_map(difference).collect()
    }
}
