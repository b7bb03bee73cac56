//! Each run's or cell's results over its seeds, and their differences from a baseline.

use itertools::Itertools;
use ndarray::Array1;

use super::{Metric, Record, RunInfo, RunRecord};
use crate::{experiment::Setting, spelling::fold};

/// The training loss is the mean of this many last steps.
const LOSS_STEPS: usize = 20;

/// What Student's t exceeds, either way, one time in twenty, for 1 to 31 degrees of freedom.
const T_95: [f64; 31] = [
    12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157, 2.228139, 2.200985,
    2.178813, 2.160369, 2.144787, 2.131450, 2.119905, 2.109816, 2.100922, 2.093024, 2.085963, 2.079614, 2.073873,
    2.068658, 2.063899, 2.059539, 2.055529, 2.051831, 2.048407, 2.045230, 2.042272, 2.039513,
];

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub count: usize,
    pub mean: f64,
    /// The sample's. One seed has none.
    pub deviation: Option<f64>,
}

impl Estimate {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values: Array1<f64> = values.collect();
        Some(Self { count: values.len(), mean: values.mean()?, deviation: (values.len() > 1).then(|| values.std(1.0)) })
    }

    /// How far its 95% interval reaches on either side.
    pub fn reach(&self) -> Option<f64> {
        Some(self.deviation? * T_95.get(self.count - 2)? / (self.count as f64).sqrt())
    }
}

/// A run of the experiment, or one cell of its sweep, with all its seeds.
pub struct Group<'a> {
    pub seeds: Vec<(&'a RunInfo, &'a RunRecord)>,
}

impl Group<'_> {
    pub fn lead(&self) -> &RunInfo {
        self.seeds[0].0
    }

    /// The furthest that a seed has come.
    pub fn step(&self) -> u64 {
        self.seeds.iter().map(|(_, history)| history.now.step).max().unwrap_or(0)
    }

    /// The seeds that have come that far. One that has diverged, or still has its turn to come, would spoil the mean.
    fn counted(&self) -> impl Iterator<Item = &(&RunInfo, &RunRecord)> {
        let is_sound = |info: &RunInfo| info.status.trouble().is_none();
        let last = |history: &RunRecord| history.probes.last().map(|probe| probe.step);
        let furthest =
            self.seeds.iter().filter(|(info, _)| is_sound(info)).filter_map(|(_, history)| last(history)).max();
        self.seeds
            .iter()
            .filter(move |(info, history)| is_sound(info) && furthest.is_some() && last(history) == furthest)
    }

    /// By seed. For a metric of layers it is their mean.
    fn values(&self, metric: Metric) -> impl Iterator<Item = (u64, f64)> {
        self.counted().filter_map(move |(info, history)| {
            let value = match metric {
                Metric::TrainLoss => history.recent_loss(LOSS_STEPS),
                _ => history.probes.last()?.overall(metric),
            };
            Some((info.settings.seed, value.filter(|value| value.is_finite())?.into()))
        })
    }

    pub fn estimate(&self, metric: Metric) -> Option<Estimate> {
        Estimate::of(self.values(metric).map(|(_, value)| value))
    }

    /// Paired by seed.
    pub fn difference(&self, baseline: &Group<'_>, metric: Metric) -> Option<Estimate> {
        let paired = |(seed, value): (u64, f64)| Some(value - baseline.values(metric).find(|other| other.0 == seed)?.1);
        Estimate::of(self.values(metric).filter_map(paired))
    }

    /// The form of a metric that readers are shown.
    pub fn form_of(&self, metric: Metric) -> Metric {
        self.seeds.iter().find_map(|(_, history)| history.probes.last()).map_or(metric, |probe| probe.form_of(metric))
    }

    /// A baseline is given by a run's name, a cell's, or one swept value, as in `norm=bn`.
    fn is_called(&self, name: &str) -> bool {
        let info = self.lead();
        let cell = info.cell.iter().flat_map(|value| [value.to_string(), value.text()]);
        let names = cell.chain([info.cell.iter().join(" "), info.group.clone(), info.settings.name.clone()]);
        names.map(|own| fold(&own)).contains(&fold(name))
    }
}

pub struct Summary<'a> {
    pub groups: Vec<Group<'a>>,
    /// The groups that the baseline's name fits.
    baselines: Vec<usize>,
}

impl<'a> Summary<'a> {
    /// `baseline` overrides the experiment's own. Where neither fits a run, the first one serves.
    pub fn of(record: &'a Record, baseline: Option<&str>) -> Self {
        let mut by_name = record.runs().into_group_map_by(|(info, _)| &info.group);
        let groups = record
            .runs()
            .filter_map(|(info, _)| by_name.remove(&info.group))
            .map(|seeds| Group { seeds })
            .collect_vec();
        let name = baseline.or(Self::baseline_in(record));
        let baselines = groups.iter().positions(|group| name.is_some_and(|name| group.is_called(name))).collect();
        Self { groups, baselines }
    }

    pub fn baseline_in(record: &Record) -> Option<&str> {
        record.roster.experiment.runs.iter().find_map(|run| run.baseline.as_deref())
    }

    pub fn has_named_baseline(&self) -> bool {
        !self.baselines.is_empty()
    }

    /// Of several cells that the name fits, the one with most of this group's other values.
    pub fn baseline_for(&self, group: &Group<'_>) -> &Group<'a> {
        let shared = |other: &&Group<'a>| {
            other.lead().cell.iter().filter(|value: &&Setting| group.lead().cell.contains(value)).count()
        };
        self.baselines.iter().rev().map(|index| &self.groups[*index]).max_by_key(shared).unwrap_or(&self.groups[0])
    }
}
