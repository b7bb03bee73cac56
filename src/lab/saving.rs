//! Between the lab and its saved form.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::ArrayD;

use super::{
    Event, History, Lab, Moment, Position, RunHistory, Status,
    run::{Run, State, norms_of},
    saved::*,
};
use crate::{
    data::{Cursor, DROPPED, Feed, file_name, plain_name},
    diagnostics::{Channel, Metric, Probe, Reading},
    experiment::{Edits, Effect, Experiment, Key, Settings, Value, is_built_in, pairs_in_link},
    model::{BnLayer, Checkpoints, Model},
    net::{Tensor, Weights, key_from_name, key_name},
};

fn save_state(state: &State) -> SavedState {
    let tensor = |(key, tensor): (_, &Tensor)| {
        let moment = |moment: &ArrayD<f32>| match moment.iter().all(|value| value.to_bits() == 0) {
            true => Vec::new(),
            false => moment.iter().copied().collect(),
        };
        SavedTensor {
            name: key_name(key),
            shape: tensor.value.shape().iter().map(|side| *side as u64).collect(),
            values: [
                tensor.value.iter().copied().collect(),
                moment(&tensor.first_moment),
                moment(&tensor.second_moment),
            ],
            updates: tensor.updates,
        }
    };
    let Position { step, images, cursor } = state.position;
    SavedState {
        settings: Experiment { runs: vec![state.settings_with_changes()] }.to_link(),
        marks: state.marks.clone(),
        live_edits: state.live_edits.clone(),
        step,
        images,
        optimizer_steps: 0,
        epoch: cursor.epoch,
        offset: cursor.offset as u64,
        status: match state.status.clone() {
            Status::Running => SavedStatus::Running,
            Status::Finished => SavedStatus::Finished,
            Status::Cancelled => SavedStatus::Cancelled,
            Status::Diverged { step, place } => SavedStatus::Diverged(step, place),
            Status::Failed(message) => SavedStatus::Failed(message),
        },
        probes: state.probes as u64,
        recorded_step: state.recorded_step,
        probed_since_change: state.probed_since_change,
        healthy: state.healthy,
        tensors: state.weights.tensors.iter().map(|(key, own)| tensor((*key, own))).collect(),
    }
}

/// `start` are the settings that the run began with. They give the keys that cannot change, with the files' present names.
fn load_state(saved: SavedState, start: &Settings, feed: &Feed) -> Result<State> {
    let tensor = |SavedTensor { name, shape, values: [value, first, second], updates }| {
        let value = ArrayD::from_shape_vec(shape.iter().map(|side| *side as usize).collect_vec(), value)?;
        let moment = |moment: Vec<f32>| match moment.is_empty() {
            true => Ok(ArrayD::zeros(value.raw_dim())),
            false => ArrayD::from_shape_vec(value.raw_dim(), moment),
        };
        anyhow::Ok((
            key_from_name(&name)?,
            Tensor { first_moment: moment(first)?, second_moment: moment(second)?, value, updates },
        ))
    };
    let can_change =
        |(name, _): &(String, String)| name == "changes" || Key::find(name).is_ok_and(|key| key.effect == Effect::Live);
    let fixed =
        start.differences_from(&Settings::default()).into_iter().filter(|edit| !can_change(edit) && edit.0 != "seed");
    let edits = fixed.chain(pairs_in_link(&saved.settings).into_iter().filter(can_change)).collect_vec();
    // Counting on from the highest seed leaves the range that can be typed.
    let mut settings = Settings { seed: start.seed, ..Settings::default() }.edited(&edits)?;
    let changes = std::mem::take(&mut settings.changes);
    ensure!(saved.marks.len() <= changes.len(), "the saved lab is damaged");
    let cursor = Cursor { epoch: saved.epoch, offset: saved.offset as usize };
    Ok(State {
        norms: norms_of(&settings, feed),
        marks: saved.marks,
        changes: Arc::new(changes),
        settings,
        live_edits: saved.live_edits,
        position: Position { step: saved.step, images: saved.images, cursor },
        status: match saved.status {
            SavedStatus::Running => Status::Running,
            SavedStatus::Finished => Status::Finished,
            SavedStatus::Cancelled => Status::Cancelled,
            SavedStatus::Diverged(step, place) => Status::Diverged { step, place },
            SavedStatus::Failed(message) => Status::Failed(message),
        },
        weights: Arc::new(Weights { tensors: saved.tensors.into_iter().map(tensor).try_collect()? }),
        probes: saved.probes as usize,
        recorded_step: saved.recorded_step,
        probed_since_change: saved.probed_since_change,
        healthy: saved.healthy,
    })
}

fn save_history(history: &RunHistory) -> SavedHistory {
    let channel = |channel: &Channel| {
        [channel.firing, channel.mean, channel.deviation, channel.running_mean, channel.running_deviation]
    };
    let probe = |probe: &Probe| SavedProbe {
        turn: probe.turn as u64,
        step: probe.step,
        images: probe.images,
        recorded: probe.recorded,
        readings: probe.readings.iter().map(|reading| (reading.layer, reading.metric as u16, reading.value)).collect(),
        norms: probe.norms.show(),
        channels: probe.channels.iter().map(|layer| layer.iter().map(channel).collect()).collect(),
    };
    SavedHistory {
        losses: history.losses.iter().map(|(moment, loss)| (moment.step, moment.images, *loss)).collect(),
        probes: history.probes.iter().map(probe).collect(),
    }
}

fn load_probe(saved: SavedProbe, metrics: &[Option<Metric>]) -> Result<Probe> {
    let reading = |(layer, metric, value): (_, u16, _)| {
        let metric =
            metrics.get(usize::from(metric)).copied().flatten().context("it has a metric that this version lacks")?;
        anyhow::Ok(Reading { layer, metric, value })
    };
    let channel = |[firing, mean, deviation, running_mean, running_deviation]: [f32; 5]| Channel {
        firing,
        mean,
        deviation,
        running_mean,
        running_deviation,
    };
    Ok(Probe {
        turn: saved.turn as usize,
        step: saved.step,
        images: saved.images,
        recorded: saved.recorded,
        readings: saved.readings.into_iter().map(reading).try_collect()?,
        norms: Value::parse(&saved.norms)?,
        channels: saved.channels.into_iter().map(|layer| layer.into_iter().map(channel).collect()).collect(),
    })
}

fn save_model(model: &Model) -> SavedModel {
    let Model { name, layers, notes, eps, is_measured, .. } = model.clone();
    let layer = |BnLayer { name, mean, variance, scale, shift }| (name, [mean, variance, scale, shift]);
    SavedModel { name, layers: layers.into_iter().map(layer).collect(), notes, eps, is_measured }
}

fn load_model(SavedModel { name, layers, notes, eps, is_measured }: SavedModel) -> Model {
    let layer = |(name, [mean, variance, scale, shift]): (String, [Vec<f32>; 4])| BnLayer {
        name,
        mean,
        variance,
        scale,
        shift,
    };
    Model {
        path: name.clone(),
        name,
        layers: layers.into_iter().map(layer).collect(),
        notes,
        eps,
        is_measured,
        network: None,
    }
}

/// Where to look for a file that a lab names. A lab that has moved may have brought it along.
fn places_of(file: &str, lab: &str) -> Vec<String> {
    let beside = format!(
        "{}{}",
        lab.strip_suffix(file_name(lab)).filter(|folder| !folder.is_empty()).unwrap_or("./"),
        file_name(file)
    );
    match (is_built_in(file), lab.starts_with(DROPPED)) {
        (true, _) => vec![file.to_owned()],
        // The names in a dropped lab are as private as the lab.
        (false, true) => vec![beside],
        (false, false) => vec![file.to_owned(), beside],
    }
}

/// Runs share data sets, and a checksum reads a whole one.
#[derive(Default)]
struct Checksums(HashMap<usize, u32>);

impl Checksums {
    fn of(&mut self, feed: &Feed) -> u32 {
        *self.0.entry(Arc::as_ptr(&feed.dataset).addr()).or_insert_with(|| feed.dataset.checksum())
    }
}

impl Lab {
    /// All but the history and the view, which the host has.
    pub(super) async fn save(&mut self) -> Result<SavedLab> {
        let (mut runs, mut checksums) = (Vec::new(), Checksums::default());
        for run in &mut self.runs {
            let state = run.snapshot().await?;
            runs.push(SavedRun {
                data_checksum: checksums.of(&run.feed),
                refuge: state.status.trouble().map(|_| save_state(run.last_healthy())),
                state: save_state(&state),
                history: SavedHistory::default(),
            });
        }
        let metrics = Metric::ALL.iter().map(|metric| metric.name().to_owned()).collect();
        Ok(SavedLab {
            experiment: Experiment { runs: self.entries.clone() }.to_link(),
            view: Vec::new(),
            metrics,
            runs,
            starts: self
                .library
                .contents
                .starts
                .iter()
                .map(|(name, bytes)| (name.clone(), bytes.to_vec()))
                .sorted()
                .collect(),
            checkpoints: Vec::new(),
        })
    }

    /// Finds a saved lab's files, and gives its experiment with the names that they now have.
    async fn find_files(&mut self, saved: &mut SavedLab, lab: &str, given: &[String]) -> Result<Experiment> {
        let mut experiment = Experiment::from_long_link(&saved.experiment)?;
        let (specs, mut found) = (experiment.expand()?, HashMap::new());
        ensure!(specs.len() == saved.runs.len(), "the saved lab is damaged");
        self.library.contents.forget(|name| given.iter().any(|given| given == name));
        let runs = specs.iter().map(|spec| &spec.settings).zip(&saved.runs);
        for (settings, run) in runs.unique_by(|(settings, _)| (&settings.data, settings.image_size)) {
            let places = places_of(&settings.data, lab);
            found.insert(
                settings.data.clone(),
                self.library.find_data(settings, run.data_checksum, given, &places).await?,
            );
        }
        if let Some(idle) = given.first().filter(|_| !found.values().any(|name| given.contains(name))) {
            bail!("`data`: {} is not the data that this lab was trained on", plain_name(idle));
        }
        let mut starts: HashMap<String, Vec<u8>> = saved.starts.drain(..).collect();
        for name in specs.iter().filter_map(|spec| spec.settings.init.as_ref()).unique() {
            let mut places = places_of(name, lab);
            if let Some(bytes) = starts.remove(name) {
                self.library.contents.starts.insert(places[0].clone(), Arc::new(bytes));
            }
            // Version 1 only names the file. The lab opens without it, since only Reset needs it.
            while places.len() > 1 && self.library.start(&places[0]).await.is_err() {
                places.remove(0);
            }
            found.insert(name.clone(), places.remove(0));
        }
        experiment.files().for_each(|name| *name = found.get(name).unwrap_or(name).clone());
        Ok(experiment)
    }

    pub(super) async fn restore(&mut self, lab: &str, given: &[String]) -> Result<()> {
        let mut saved = SavedLab::read(self.library.file(lab).await?)?;
        let experiment = self.find_files(&mut saved, lab, given).await?;
        let metrics = saved.metrics.iter().map(|name| Metric::named(name)).collect_vec();
        let mut runs = Vec::new();
        for (spec, SavedRun { state, refuge, history, .. }) in experiment.expand()?.into_iter().zip(saved.runs) {
            let feed = self.library.feed(&spec.settings).await?;
            let load = |state| load_state(state, &spec.settings, &feed);
            let (state, refuge) = (load(state)?, refuge.map(load).transpose()?);
            let mut run = self.run_from(spec, feed, Weights::default());
            run.resume(state, refuge);
            let losses =
                history.losses.into_iter().map(|(step, images, loss)| (Moment { step, images }, loss)).collect();
            let probes = history.probes.into_iter().map(|probe| load_probe(probe, &metrics)).try_collect()?;
            run.events.push(Event::Restored { run: run.id, losses, probes });
            runs.push(run);
        }
        self.window = self.check(runs.iter().map(|run: &Run| (run, None)))?;
        self.runs.clear();
        self.admit(experiment, runs).await;
        self.events.push(Event::View(saved.view));
        let mut models = saved.checkpoints.into_iter().map(load_model);
        self.events.extend(models.next().map(|model| Event::Checkpoints(Checkpoints { model, truth: models.next() })));
        Ok(())
    }
}

impl History {
    /// Completes what the lab saved. It must be called as the event arrives, while the two are at the same step.
    pub fn lab_file(&self, mut lab: SavedLab, view: Edits) -> Result<Vec<u8>> {
        lab.runs.iter_mut().zip(self.runs()).for_each(|(run, (_, history))| run.history = save_history(history));
        let models = self.checkpoints.iter().flat_map(|shown| [&shown.model].into_iter().chain(&shown.truth));
        SavedLab { view, checkpoints: models.map(save_model).collect(), ..lab }.into_bytes()
    }
}
