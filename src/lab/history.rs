//! What a host knows: the lab's events, folded into one store that every view reads.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::{Event, Moment, Roster, RunId, RunInfo, Trace};
use crate::{
    diagnostics::{Inspection, Metric, Probe},
    experiment::{BackendChoice, Experiment},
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

#[derive(Clone, Default)]
pub struct RunHistory {
    /// The training loss of each step, and the images that it took.
    steps: Vec<(f32, u32)>,
    pub now: Moment,
    pub probes: Vec<Probe>,
    traces: HashMap<(Scope, Metric), Trace>,
}

impl RunHistory {
    pub fn trace(&self, scope: Scope, metric: Metric) -> Option<&Trace> {
        self.traces.get(&(scope, metric))
    }

    /// The mean training loss of the last few steps.
    pub fn recent_loss(&self, steps: usize) -> Option<f32> {
        let recent = &self.steps[self.steps.len().saturating_sub(steps)..];
        (!recent.is_empty()).then(|| recent.iter().map(|(loss, _)| loss).sum::<f32>() / recent.len() as f32)
    }

    /// The last probe with its detail at or before `images`, or the newest.
    pub fn probe_at(&self, images: Option<u64>) -> Option<&Probe> {
        let end =
            images.map_or(self.probes.len(), |images| self.probes.partition_point(|probe| probe.images <= images));
        self.probes[..end].iter().rfind(|probe| !probe.channels.is_empty())
    }

    fn add_step(&mut self, loss: f32, images: u32) {
        self.steps.push((loss, images));
        self.now = Moment { step: self.now.step + 1, images: self.now.images + u64::from(images) };
        self.traces.entry((Scope::Overall, Metric::TrainLoss)).or_default().push(self.now.step, self.now, loss);
    }

    fn add_probe(&mut self, probe: Probe) {
        let (turn, moment) = (self.probes.len(), Moment { step: probe.step, images: probe.images });
        let by_layer = probe
            .readings
            .iter()
            .filter_map(|reading| Some((Scope::Layer(reading.layer?), reading.metric, reading.value)));
        let overall = Metric::ALL.iter().filter_map(|metric| Some((Scope::Overall, *metric, probe.overall(*metric)?)));
        for (scope, metric, value) in by_layer.chain(overall) {
            self.traces.entry((scope, metric)).or_default().push(turn as u64, moment, value);
        }
        self.probes.push(probe);
        if turn > 0 && turn.is_multiple_of(DETAILED_PROBES) {
            let every = (turn / DETAILED_PROBES).next_power_of_two();
            let older = self.probes[..turn - DETAILED_PROBES].iter_mut().enumerate();
            older.filter(|(index, _)| !index.is_multiple_of(every)).for_each(|(_, probe)| probe.channels = Vec::new());
        }
    }

    fn rewind(&mut self, steps: u64, probes: usize) {
        let old = std::mem::take(self);
        old.steps.into_iter().take(steps as usize).for_each(|(loss, images)| self.add_step(loss, images));
        old.probes.into_iter().take(probes).for_each(|probe| self.add_probe(probe));
    }

    fn rows<'a>(&'a self, run: &'a str) -> impl Iterator<Item = Row<'a>> {
        let losses = (1..).zip(&self.steps).map(move |(step, (loss, _))| Row {
            run,
            step,
            layer: None,
            metric: Metric::TrainLoss.name(),
            value: *loss,
        });
        let readings = self.probes.iter().filter(|probe| probe.recorded).flat_map(move |probe| {
            probe.readings.iter().map(move |reading| Row {
                run,
                step: probe.step,
                layer: reading.layer,
                metric: reading.metric.name(),
                value: reading.value,
            })
        });
        losses.merge_by(readings, |loss, reading| loss.step <= reading.step)
    }
}

#[derive(Default)]
pub struct History {
    pub backend: Option<(BackendChoice, String)>,
    pub fatal: Option<String>,
    pub roster: Roster,
    pub inspection: Option<(RunId, Inspection)>,
    runs: BTreeMap<RunId, RunHistory>,
}

impl History {
    /// Takes in an event, or hands it back if it is for the host: a file, or a reply.
    pub fn absorb(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Started { backend, detail } => self.backend = Some((backend, detail)),
            Event::Fatal(message) => self.fatal = Some(message),
            Event::Roster(roster) => {
                self.runs =
                    roster.runs.iter().map(|info| (info.id, self.runs.remove(&info.id).unwrap_or_default())).collect();
                self.roster = roster;
            }
            Event::Trained { run, losses, images_per_step } => {
                let history = self.runs.entry(run).or_default();
                losses.into_iter().for_each(|loss| history.add_step(loss, images_per_step as u32));
            }
            Event::Probed { run, probe } => self.runs.entry(run).or_default().add_probe(probe),
            Event::Forked { from, run } => _ = self.runs.insert(run, self.runs.get(&from).cloned().unwrap_or_default()),
            Event::Rewound { run, steps, probes } => self.runs.entry(run).or_default().rewind(steps, probes),
            Event::Inspected { run, inspection } => self.inspection = Some((run, inspection)),
            Event::File { .. } | Event::Done { .. } => return Some(event),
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
