//! The store that sources append to and that every view reads.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Flow, Inspection, Metric, ModelRecord, Moment, Probe, Roster, RunId, RunInfo, Trace, thinning::*};
use crate::{
    data::Preview,
    experiment::{BackendChoice, Experiment, Settings},
};

/// What a source adds to the record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    Started {
        backend: BackendChoice,
        detail: String,
    },
    /// The trainer could not start, or has stopped for good.
    Fatal(String),
    Roster(Roster),
    /// The data set that runs with this `data` and `image_size` train on.
    Described {
        data: (String, Option<usize>),
        preview: Preview,
    },
    Restored {
        run: RunId,
        losses: Vec<(Moment, f32)>,
        probes: Vec<Probe>,
    },
    /// The losses of the run's next steps.
    Trained {
        run: RunId,
        losses: Vec<f32>,
        images_per_step: u64,
    },
    /// The losses that another program has logged, up to this moment.
    Logged {
        run: RunId,
        losses: Vec<(Moment, f32)>,
        now: Moment,
    },
    Probed {
        run: RunId,
        probe: Probe,
    },
    /// The new run's record starts as a copy of the other's.
    Forked {
        from: RunId,
        run: RunId,
    },
    /// The run's record is cut to this moment, and this many probes.
    Rewound {
        run: RunId,
        to: Moment,
        probes: usize,
    },
    Inspected {
        run: RunId,
        inspection: Inspection,
    },
    Flowed {
        run: RunId,
        flow: Flow,
    },
    Model(Option<ModelRecord>),
}

/// Per-channel detail is kept for the newest probes and for about this many earlier ones, evenly spread.
const DETAILED_PROBES: usize = 256;

/// Whose values a trace follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The whole network's, or the mean over layers.
    Overall,
    Layer(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Row<'a> {
    pub run: &'a str,
    pub step: u64,
    pub layer: Option<u16>,
    pub metric: &'static str,
    pub value: f32,
}

impl Probe {
    pub fn rows<'a>(&'a self, run: &'a str) -> impl Iterator<Item = Row<'a>> {
        self.readings.iter().map(move |reading| Row {
            run,
            step: self.step,
            layer: reading.layer,
            metric: reading.metric.name(),
            value: reading.value,
        })
    }
}

#[derive(Clone, Default)]
pub struct RunRecord {
    /// Each step's training loss.
    pub losses: Vec<(Moment, f32)>,
    pub now: Moment,
    /// Of the present, while somebody looks.
    pub flow: Option<Flow>,
    pub probes: Vec<Probe>,
    traces: HashMap<(Scope, Metric), Trace>,
    steps_added: u64,
    probes_added: u64,
}

impl RunRecord {
    pub fn trace(&self, scope: Scope, metric: Metric) -> Option<&Trace> {
        self.traces.get(&(scope, metric))
    }

    /// The mean training loss of the last few steps.
    pub fn recent_loss(&self, steps: usize) -> Option<f32> {
        let recent = &self.losses[self.losses.len().saturating_sub(steps)..];
        (!recent.is_empty()).then(|| recent.iter().map(|(_, loss)| loss).sum::<f32>() / recent.len() as f32)
    }

    /// The last probe with its detail at or before `images`, or the newest.
    pub fn probe_at(&self, images: Option<u64>) -> Option<&Probe> {
        let end =
            images.map_or(self.probes.len(), |images| self.probes.partition_point(|probe| probe.images <= images));
        self.probes[..end].iter().rfind(|probe| !probe.channels.is_empty())
    }

    fn add_step(&mut self, moment: Moment, loss: f32) {
        self.now = moment;
        self.losses.push((moment, loss));
        self.traces.entry((Scope::Overall, Metric::TrainLoss)).or_default().push(self.steps_added, moment, loss);
        self.steps_added += 1;
    }

    fn add_probe(&mut self, mut probe: Probe) {
        // A message brings copies of its own, which a long run should not pile up.
        if let Some(last) =
            self.probes.last().filter(|last| last.settings == probe.settings && last.sites == probe.sites)
        {
            probe.settings = Arc::clone(&last.settings);
            probe.sites = Arc::clone(&last.sites);
        }
        let turn = probe.turn;
        let moment = Moment { step: probe.step, images: probe.images };
        let by_layer = probe
            .readings
            .iter()
            .filter_map(|reading| Some((Scope::Layer(reading.layer?), reading.metric, reading.value)));
        let overall = Metric::ALL.iter().filter_map(|metric| Some((Scope::Overall, *metric, probe.overall(*metric)?)));
        for (scope, metric, value) in by_layer.chain(overall) {
            self.traces.entry((scope, metric)).or_default().push(self.probes_added, moment, value);
        }
        self.probes.push(probe);
        self.probes_added += 1;
        if turn > 0 && turn.is_multiple_of(DETAILED_PROBES) {
            let every = (turn / DETAILED_PROBES).next_power_of_two();
            let older = self.probes.iter_mut().take_while(|probe| probe.turn < turn - DETAILED_PROBES);
            older.filter(|probe| !probe.turn.is_multiple_of(every)).for_each(|probe| probe.channels = Vec::new());
        }
    }

    fn thin(&mut self) {
        if self.losses.len() > MOST_LOSSES {
            thin_losses(&mut self.losses);
        }
        if self.probes.len() > MOST_PROBES {
            thin_probes(&mut self.probes);
        }
    }

    fn from_rows(losses: impl IntoIterator<Item = (Moment, f32)>, probes: impl IntoIterator<Item = Probe>) -> Self {
        let mut history = Self::default();
        losses.into_iter().for_each(|(moment, loss)| history.add_step(moment, loss));
        probes.into_iter().for_each(|probe| history.add_probe(probe));
        history
    }

    fn rewind(&mut self, to: Moment, probes: usize) {
        let old = std::mem::take(self);
        let losses = old.losses.into_iter().take_while(|(moment, _)| moment.step <= to.step);
        *self =
            Self { now: to, ..Self::from_rows(losses, old.probes.into_iter().take_while(|probe| probe.turn < probes)) };
    }

    fn rows<'a>(&'a self, info: &'a RunInfo) -> impl Iterator<Item = Row<'a>> {
        let run = &info.name;
        let mut changes = info.log.taken().peekable();
        let mut settings = info.log.settings_after(0);
        let losses = self.losses.iter().flat_map(move |(Moment { step, images }, loss)| {
            while let Some(change) = changes.next_if(|change| change.step < *step) {
                settings = settings.with(change.action.values());
            }
            let before = images.saturating_sub(settings.images_per_step());
            let rate = settings.for_data(info.train_images).learning_rate(step.saturating_sub(1), before);
            [(Metric::TrainLoss, *loss)]
                .into_iter()
                .chain((!info.is_own_model).then_some((Metric::Lr, rate as f32)))
                .map(move |(metric, value)| Row { run, step: *step, layer: None, metric: metric.name(), value })
        });
        let readings = self.recorded_probes().flat_map(move |probe| probe.rows(run));
        losses.merge_by(readings, |loss, reading| loss.step <= reading.step)
    }

    /// One for each step that has any: the one after the step's last change.
    fn recorded_probes(&self) -> impl Iterator<Item = &Probe> {
        self.probes.chunk_by(|a, b| a.step == b.step).filter_map(|own| own.iter().rfind(|probe| probe.recorded))
    }
}

#[derive(Default)]
pub struct Record {
    pub backend: Option<(BackendChoice, String)>,
    pub fatal: Option<String>,
    pub roster: Roster,
    pub inspection: Option<(RunId, Inspection)>,
    pub model: Option<ModelRecord>,
    previews: HashMap<(String, Option<usize>), Preview>,
    runs: BTreeMap<RunId, RunRecord>,
    keeps_every_row: bool,
}

impl Record {
    /// For runs that end, and whose rows all go to a file. Otherwise the older rows of a very long run are thinned.
    pub fn complete() -> Self {
        Self { keeps_every_row: true, ..Self::default() }
    }

    /// How far the furthest run has come.
    pub fn most_images(&self) -> u64 {
        self.runs().map(|(_, history)| history.now.images).max().unwrap_or(0)
    }

    /// The fewest images that bring the leading runs to where they are. A large batch overshoots a small one.
    pub fn images_played(&self) -> u64 {
        let most = self.most_images();
        let largest = self.roster.runs.iter().map(|info| info.settings.images_per_step()).max().unwrap_or(1);
        let running = self.runs().filter(|(info, _)| info.status == super::Status::Running);
        running.map(|(_, history)| history.now.images).filter(|images| images + largest > most).min().unwrap_or(most)
    }

    pub fn preview(&self, settings: &Settings) -> Option<&Preview> {
        self.previews.get(&(settings.data.clone(), settings.image_size))
    }

    fn extend(&mut self, run: RunId, add: impl FnOnce(&mut RunRecord)) {
        let history = self.runs.entry(run).or_default();
        add(history);
        if !self.keeps_every_row {
            history.thin();
        }
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Started { backend, detail } => self.backend = Some((backend, detail)),
            Update::Fatal(message) => self.fatal = Some(message),
            Update::Roster(roster) => {
                let kept = roster.runs.iter().map(|info| info.id).chain(roster.set_aside.iter().copied()).unique();
                self.runs = kept.map(|id| (id, self.runs.remove(&id).unwrap_or_default())).collect();
                let used: HashSet<&String> = roster.runs.iter().map(|info| &info.settings.data).collect();
                self.previews.retain(|(data, _), _| used.contains(data));
                self.roster = roster;
            }
            Update::Trained { run, losses, images_per_step } => self.extend(run, |history| {
                for loss in losses {
                    history.add_step(
                        Moment { step: history.now.step + 1, images: history.now.images + images_per_step },
                        loss,
                    );
                }
            }),
            Update::Logged { run, losses, now } => self.extend(run, |history| {
                losses.into_iter().for_each(|(moment, loss)| history.add_step(moment, loss));
                history.now = now;
            }),
            Update::Probed { run, probe } => self.extend(run, |history| history.add_probe(probe)),
            Update::Restored { run, losses, probes } => _ = self.runs.insert(run, RunRecord::from_rows(losses, probes)),
            Update::Flowed { run, flow } => self.runs.entry(run).or_default().flow = Some(flow),
            Update::Model(model) => self.model = model,
            Update::Described { data, preview } => _ = self.previews.insert(data, preview),
            Update::Forked { from, run } => {
                _ = self.runs.insert(run, self.runs.get(&from).cloned().unwrap_or_default())
            }
            Update::Rewound { run, to, probes } => self.runs.entry(run).or_default().rewind(to, probes),
            Update::Inspected { run, inspection } => self.inspection = Some((run, inspection)),
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = (&RunInfo, &RunRecord)> {
        self.roster.runs.iter().map(|info| (info, &self.runs[&info.id]))
    }

    /// The experiment that gives these rows again. Its `probe_at` has the steps where a run was stopped on the way.
    pub fn experiment_with_stops(&self) -> Experiment {
        let mut experiment = self.roster.experiment.clone();
        for (info, history) in self.runs() {
            let changed: HashSet<u64> = info.log.taken().map(|change| change.step).collect();
            let unasked = |probe: &&Probe| !probe.settings.probes_at(probe.step) && !changed.contains(&probe.step);
            let stops = history
                .recorded_probes()
                .filter(unasked)
                .map(|probe| probe.step)
                .filter(|step| *step < history.now.step);
            let listed = &mut experiment.runs[info.entry].probe_at;
            *listed = stops.chain(listed.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect();
        }
        experiment
    }

    /// The same as a file, where an endless run gets the steps that it has taken, if they are more than the default.
    pub fn replay(&self) -> Experiment {
        let mut experiment = self.experiment_with_stops();
        for (info, history) in self
            .runs()
            .filter(|(info, history)| info.last_step.is_none() && history.now.step > info.settings.last_step(0, 0))
        {
            experiment.runs[info.entry].steps = Some(history.now.step);
        }
        experiment
    }

    /// Everything recorded so far, run by run and in order of step.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.runs().flat_map(|(info, history)| history.rows(info))
    }
}
