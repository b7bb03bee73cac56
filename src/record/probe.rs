//! One look at a network: what was measured, and under which settings.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Metric, Site};
use crate::experiment::Settings;

/// One channel at one probe. The moments are those of the normalizer's input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub firing: f32,
    pub mean: f32,
    pub deviation: f32,
    pub running_mean: f32,
    pub running_deviation: f32,
    /// Under exact statistics: its firing, and its mean and deviation once normalized. A lab of format 1 has only test mode's firing.
    pub exact_firing: f32,
    pub normalized: Option<[f32; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// Counts from 1 along the main path; absent for the whole network.
    pub layer: Option<u16>,
    pub metric: Metric,
    pub value: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// Counts the run's probes, from 0.
    pub turn: usize,
    pub step: u64,
    pub images: u64,
    /// Whether it gives rows. One that only the plots show, such as that just before a change, does not.
    pub recorded: bool,
    /// In order of layer, after the whole network's.
    pub readings: Vec<Reading>,
    /// What it was measured under: the settings, the sites, and how many of the run's changes had been taken.
    pub settings: Arc<Settings>,
    pub sites: Arc<Vec<Site>>,
    pub changes: usize,
    /// How many images the scores rest on.
    pub probe_size: usize,
    /// Each layer's channels. A long history keeps these for only some of its probes.
    pub channels: Vec<Vec<Channel>>,
}

impl Probe {
    pub fn value(&self, layer: Option<u16>, metric: Metric) -> Option<f32> {
        let from_layer = &self.readings[self.readings.partition_point(|reading| reading.layer < layer)..];
        let mut own = from_layer.iter().take_while(|reading| reading.layer == layer);
        own.find(|reading| reading.metric == metric).map(|reading| reading.value)
    }

    /// The form of a metric that readers are shown: mIoU for accuracy where there are masks, and the exact form
    /// unless this probe is from a lab of format 1, which has none.
    pub fn form_of(&self, metric: Metric) -> Metric {
        let metric = metric.for_task(self.value(None, Metric::TestMiou).is_some());
        if self.value(Some(1), Metric::ProximityExact).is_some() { metric.exact() } else { metric }
    }

    /// The layers that have this metric, with their values.
    pub fn by_layer(&self, metric: Metric) -> impl Iterator<Item = (u16, f32)> {
        let readings = self.readings.iter().filter(move |reading| reading.metric == metric);
        readings.filter_map(|reading| Some((reading.layer?, reading.value)))
    }

    /// The whole network's value, or the mean over the layers that have the metric.
    pub fn overall(&self, metric: Metric) -> Option<f32> {
        let readings = self.readings.iter().filter(|reading| reading.metric == metric);
        let (sum, count) = readings.fold((0.0, 0u16), |(sum, count), reading| (sum + reading.value, count + 1));
        (count > 0).then(|| sum / f32::from(count))
    }
}

/// What a checkpoint of any model gives: one probe, whose sites are its BN layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelRecord {
    pub name: String,
    /// The checkpoint that its estimates are compared with.
    pub truth: Option<String>,
    /// What reading it left out.
    pub notes: Vec<String>,
    pub probe: Probe,
}

impl ModelRecord {
    /// Each site with its value, where that is known.
    pub fn values(&self, metric: Metric) -> impl Iterator<Item = (&Site, Option<f32>)> {
        self.probe
            .sites
            .iter()
            .zip(1..=u16::MAX)
            .map(move |(site, layer)| (site, self.probe.value(Some(layer), metric)))
    }
}
