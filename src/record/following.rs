//! A stored record, read into a run as its bytes arrive.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    Channel, Metric, Moment, Probe, Reading, RunId, RunInfo, Site, Status, Update,
    stored::{Frame, FrameReader, StoredProbe, StoredSite},
};
use crate::{
    data::ImageShape,
    experiment::{Log, Settings},
    norm::Norm,
};

impl StoredSite {
    pub fn load(&self) -> Result<Site> {
        let channels = self.channels as usize;
        let fitting = |norm: Norm| norm.describe(channels).map(|_| norm);
        ensure!((1..=1 << 20).contains(&channels), "{} has {channels} channels", self.name);
        let norm = self.norm.parse().and_then(fitting).with_context(|| self.name.clone())?;
        Ok(Site { name: self.name.clone(), norm, channels, geometry: None })
    }
}

/// Layers are known by their number, so a record holds the same ones throughout. Their normalizers may change.
pub fn check_same_layers(old: &[Site], new: &[Site]) -> Result<()> {
    ensure!(
        (1..=u16::MAX.into()).contains(&new.len()),
        "a record holds 1 to {} normalizers, not {}",
        u16::MAX,
        new.len()
    );
    let is_same = |(old, new): (&Site, &Site)| old.channels == new.channels;
    ensure!(
        old.is_empty() || (old.len() == new.len() && old.iter().zip(new).all(is_same)),
        "the record is of a model with other layers; give this one a folder of its own"
    );
    Ok(())
}

#[derive(Clone)]
pub struct FollowedRecord {
    id: RunId,
    frames: FrameReader,
    metrics: Vec<Option<Metric>>,
    pub sites: Arc<Vec<Site>>,
    settings: Arc<Settings>,
    /// Each probe's.
    pub moments: Vec<Moment>,
}

impl FollowedRecord {
    pub fn new(id: RunId) -> Self {
        Self {
            id,
            frames: FrameReader::default(),
            metrics: Vec::new(),
            sites: Arc::default(),
            settings: Arc::default(),
            moments: Vec::new(),
        }
    }

    /// Forgets a frame that is only begun, and returns how much of the file is whole frames.
    pub fn drop_unfinished(&mut self) -> u64 {
        self.frames.drop_unfinished()
    }

    /// Takes the file's next bytes. What comes before a fault is still handed over.
    pub fn read(&mut self, bytes: &[u8], take: &mut dyn FnMut(Update)) -> Result<()> {
        self.frames.push(bytes);
        while let Some(frame) = self.frames.next_frame()? {
            match frame {
                Frame::Setup { name, metrics, sites } => {
                    let sites: Vec<Site> = sites.iter().map(StoredSite::load).try_collect()?;
                    check_same_layers(&self.sites, &sites)?;
                    let norm = sites.iter().map(|site| site.norm).collect();
                    self.settings =
                        Arc::new(Settings { name, norm, data: String::new(), ..Settings::clone(&self.settings) });
                    self.metrics = metrics.iter().map(|name| Metric::named(name)).collect();
                    self.sites = Arc::new(sites);
                }
                Frame::Probe(probe) => self.add(probe, take)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, stored: StoredProbe, take: &mut dyn FnMut(Update)) -> Result<()> {
        let run = self.id;
        let has_layer = |layer: u16| (1..=self.sites.len()).contains(&layer.into());
        let widths = self.sites.iter().map(|site| site.channels);
        ensure!(
            !self.sites.is_empty()
                && stored.readings.iter().filter_map(|reading| reading.0).all(has_layer)
                && (stored.channels.is_empty() || stored.channels.iter().map(Vec::len).eq(widths)),
            "the record is damaged"
        );
        let kept = self.moments.partition_point(|moment| moment.step < stored.step);
        if kept < self.moments.len() {
            self.moments.truncate(kept);
            take(Update::Rewound { run, to: self.moments.last().copied().unwrap_or_default(), probes: kept });
        }
        let batch = stored.batch.max(1) as usize;
        if self.settings.batch != batch {
            Arc::make_mut(&mut self.settings).batch = batch;
        }
        let now = Moment { step: stored.step, images: stored.images };
        let losses = stored.losses.into_iter().map(|(step, images, loss)| (Moment { step, images }, loss)).collect();
        take(Update::Logged { run, losses, now });
        // A metric from a newer normscope is left out.
        let reading = |(layer, metric, value): (_, u16, _)| {
            Some(Reading { layer, metric: (*self.metrics.get(usize::from(metric))?)?, value })
        };
        let channel =
            |[firing, mean, deviation, running_mean, running_deviation, exact_firing, normalized @ ..]: [f32; 8]| {
                Channel {
                    firing,
                    mean,
                    deviation,
                    running_mean,
                    running_deviation,
                    exact_firing,
                    normalized: Some(normalized),
                }
            };
        let probe = Probe {
            turn: kept,
            step: now.step,
            images: now.images,
            recorded: true,
            readings: stored.readings.into_iter().filter_map(reading).collect(),
            settings: self.settings.clone(),
            sites: self.sites.clone(),
            changes: 0,
            probe_size: stored.probe_size as usize,
            channels: stored.channels.into_iter().map(|layer| layer.into_iter().map(channel).collect()).collect(),
        };
        self.moments.push(now);
        take(Update::Probed { run, probe });
        Ok(())
    }

    /// Absent until it has a probe. `taken` are the names of the records before it.
    pub fn info(&self, taken: &[RunInfo]) -> Option<RunInfo> {
        self.moments.last()?;
        let own = &self.settings.name;
        let name = if taken.iter().any(|other| other.name == *own) {
            format!("{own} ({})", taken.len() + 1)
        } else {
            own.clone()
        };
        Some(RunInfo {
            id: self.id,
            entry: taken.len(),
            group: name.clone(),
            name,
            cell: Vec::new(),
            log: Log::new(&self.settings),
            settings: self.settings.clone(),
            sites: self.sites.clone(),
            shortcut_norm: None,
            status: Status::Running,
            last_good: None,
            last_step: None,
            is_own_model: true,
            image: ImageShape { height: 0, width: 0, channels: 0 },
            classes: 0,
            has_masks: false,
            train_images: 0,
            input_moments: Vec::new(),
            input_range: [0.0; 2],
        })
    }
}
