//! What a host knows: the lab's events, folded into one store that every view reads.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::{Event, Moment, Roster, RunId, RunInfo, Trace, thinning::*};
use crate::{
    data::Preview,
    diagnostics::{Inspection, Metric, Probe},
    experiment::{BackendChoice, Experiment, Settings},
    model::Checkpoints,
};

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
pub struct RunHistory {
    /// Each step's training loss.
    pub(super) losses: Vec<(Moment, f32)>,
    pub now: Moment,
    pub probes: Vec<Probe>,
    traces: HashMap<(Scope, Metric), Trace>,
    steps_added: u64,
    probes_added: u64,
}

impl RunHistory {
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

    fn add_probe(&mut self, probe: Probe) {
        let (turn, moment) = (probe.turn, Moment { step: probe.step, images: probe.images });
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

    fn rows<'a>(&'a self, run: &'a str) -> impl Iterator<Item = Row<'a>> {
        let losses = self.losses.iter().map(move |(moment, loss)| Row {
            run,
            step: moment.step,
            layer: None,
            metric: Metric::TrainLoss.name(),
            value: *loss,
        });
        let readings = self.probes.iter().filter(|probe| probe.recorded).flat_map(move |probe| probe.rows(run));
        losses.merge_by(readings, |loss, reading| loss.step <= reading.step)
    }
}

#[derive(Default)]
pub struct History {
    pub backend: Option<(BackendChoice, String)>,
    pub fatal: Option<String>,
    pub roster: Roster,
    pub inspection: Option<(RunId, Inspection)>,
    /// Another model's checkpoints, which the host keeps here for the plots.
    pub checkpoints: Option<Checkpoints>,
    previews: HashMap<(String, Option<usize>), Preview>,
    runs: BTreeMap<RunId, RunHistory>,
    keeps_every_row: bool,
}

impl History {
    /// For runs that end, and whose rows all go to a file. Otherwise the older rows of a very long run are thinned.
    pub fn complete() -> Self {
        Self { keeps_every_row: true, ..Self::default() }
    }

    /// How far the furthest run has come.
    pub fn most_images(&self) -> u64 {
        self.runs.values().map(|history| history.now.images).max().unwrap_or(0)
    }

    pub fn preview(&self, settings: &Settings) -> Option<&Preview> {
        self.previews.get(&(settings.data.clone(), settings.image_size))
    }

    fn extend(&mut self, run: RunId, add: impl FnOnce(&mut RunHistory)) {
        let history = self.runs.entry(run).or_default();
        add(history);
        if !self.keeps_every_row {
            history.thin();
        }
    }

    /// Takes in an event, or hands it back if it is for the host: a file, a notice or a reply.
    pub fn absorb(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Started { backend, detail } => self.backend = Some((backend, detail)),
            Event::Fatal(message) => self.fatal = Some(message),
            Event::Roster(roster) => {
                self.runs =
                    roster.runs.iter().map(|info| (info.id, self.runs.remove(&info.id).unwrap_or_default())).collect();
                let used: HashSet<&String> = roster.runs.iter().map(|info| &info.settings.data).collect();
                self.previews.retain(|(data, _), _| used.contains(data));
                self.roster = roster;
            }
            Event::Trained { run, losses, images_per_step } => self.extend(run, |history| {
                for loss in losses {
                    history.add_step(
                        Moment { step: history.now.step + 1, images: history.now.images + images_per_step },
                        loss,
                    );
                }
            }),
            Event::Probed { run, probe } => self.extend(run, |history| history.add_probe(probe)),
            Event::Restored { run, losses, probes } => _ = self.runs.insert(run, RunHistory::from_rows(losses, probes)),
            Event::Checkpoints(checkpoints) => self.checkpoints = Some(checkpoints),
            Event::Described { data, preview } => _ = self.previews.insert(data, preview),
            Event::Forked { from, run } => _ = self.runs.insert(run, self.runs.get(&from).cloned().unwrap_or_default()),
            Event::Rewound { run, to, probes } => self.runs.entry(run).or_default().rewind(to, probes),
            Event::Inspected { run, inspection } => self.inspection = Some((run, inspection)),
            _ => return Some(event),
        }
        None
    }

    pub fn runs(&self) -> impl Iterator<Item = (&RunInfo, &RunHistory)> {
        self.roster.runs.iter().map(|info| (info, &self.runs[&info.id]))
    }

    /// The experiment as a file that replays the session. An endless run gets the steps that it has taken, if they are more than the default.
    pub fn replay(&self) -> Experiment {
        let mut experiment = self.roster.experiment.clone();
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
        self.runs().flat_map(|(info, history)| history.rows(&info.name))
    }
}
