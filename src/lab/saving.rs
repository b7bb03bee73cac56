//! Between the lab and its saved form.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::ArrayD;

use super::{
    Event, Position,
    run::Run,
    run_set::{RunSet, fit_batch},
    saved::*,
    state::State,
};
use crate::{
    data::{Cursor, DROPPED, Feed, file_name, plain_name},
    experiment::{Change, Edits, Experiment, Log, Setting, Settings, Value, is_built_in, pairs_in_link},
    model::{BnLayer, Checkpoints, Model},
    net::{Tensor, Weights, key_from_name, key_name},
    record::{Channel, Metric, Moment, Probe, Reading, Record, RunRecord, Status, Update},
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
        settings: Experiment {
            runs: vec![Settings {
                changes: state.log.changes().cloned().collect(),
                ..Settings::clone(&state.settings)
            }],
        }
        .to_link(),
        marks: state.log.marks().into_iter().map(|(_, images)| images).collect(),
        live_edits: state
            .log
            .by_hand()
            .map(|change| (change.step, change.action.values().iter().map(Setting::to_edit).collect()))
            .collect(),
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
        recorded_step: None,
        probed_since_change: state.is_probed,
        healthy: state.is_learning,
        tensors: state.weights.tensors.iter().map(|(key, own)| tensor((*key, own))).collect(),
    }
}

/// `start` are the settings that the run began with, with the files' present names.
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
    let listed = pairs_in_link(&saved.settings).into_iter().find(|(key, _)| key == "changes");
    let changes = Vec::<Change>::parse(&listed.unwrap_or_default().1)?;
    ensure!(
        saved.marks.len() <= changes.len() && changes.is_sorted_by_key(|change| change.step),
        "the saved lab is damaged"
    );
    let by_hand = saved.live_edits.iter().map(|(step, edits)| Ok((*step, Setting::parse_all(edits)?)));
    let mut by_hand = by_hand.collect::<Result<Vec<_>>>()?.into_iter().peekable();
    let is_by_hand = |change: &Change| {
        by_hand.next_if(|(step, values)| *step == change.step && values == change.action.values()).is_some()
    };
    let weights = Weights { tensors: saved.tensors.into_iter().map(tensor).try_collect()? };
    let mut state = State::new(Log::resumed(start, changes, saved.marks.len(), is_by_hand), feed, weights);
    state.position = Position {
        step: saved.step,
        images: saved.images,
        cursor: Cursor { epoch: saved.epoch, offset: saved.offset as usize },
    };
    state.status = match saved.status {
        SavedStatus::Running => Status::Running,
        SavedStatus::Finished => Status::Finished,
        SavedStatus::Cancelled => Status::Cancelled,
        SavedStatus::Diverged(step, place) => Status::Diverged { step, place },
        SavedStatus::Failed(message) => Status::Failed(message),
    };
    state.probes = saved.probes as usize;
    state.is_probed = saved.probed_since_change;
    state.is_learning = saved.healthy;
    Ok(state)
}

fn save_history(history: &RunRecord) -> SavedHistory {
    let channel = |channel: &Channel| {
        [channel.firing, channel.mean, channel.deviation, channel.running_mean, channel.running_deviation]
    };
    let probe = |probe: &Probe| SavedProbe {
        turn: probe.turn as u64,
        step: probe.step,
        images: probe.images,
        recorded: probe.recorded,
        readings: probe.readings.iter().map(|reading| (reading.layer, reading.metric as u16, reading.value)).collect(),
        norms: probe.sites.iter().map(|site| site.norm).collect_vec().show(),
        channels: probe.channels.iter().map(|layer| layer.iter().map(channel).collect()).collect(),
        exact_channels: probe
            .channels
            .iter()
            .map(|layer| layer.iter().map(|own| (own.exact_firing, own.normalized)).collect())
            .collect(),
    };
    SavedHistory {
        losses: history.losses.iter().map(|(moment, loss)| (moment.step, moment.images, *loss)).collect(),
        probes: history.probes.iter().map(probe).collect(),
    }
}

/// The file does not repeat each probe's settings, since the log has them.
fn load_probes(saved: Vec<SavedProbe>, metrics: &[Option<Metric>], run: &Run) -> Result<Vec<Probe>> {
    let mut state =
        State::new(Log::new(&run.state.log.replay(run.state.log.taken().len())), &run.feed, Weights::default());
    let mut probes: Vec<Probe> = Vec::new();
    for saved in saved {
        // A step's first probe comes before its changes, except at step 0.
        let is_first = probes.last().is_none_or(|last| last.step < saved.step);
        let due_by = if is_first { saved.step.saturating_sub(1) } else { saved.step };
        while let Some(change) = state.log.take_due(due_by) {
            state.adopt(state.settings.with(change.action.values()), &run.feed);
        }
        probes.push(load_probe(saved, metrics, &state, &run.feed)?);
    }
    Ok(probes)
}

fn load_probe(saved: SavedProbe, metrics: &[Option<Metric>], state: &State, feed: &Feed) -> Result<Probe> {
    let reading = |(layer, metric, value): (_, u16, _)| {
        let metric =
            metrics.get(usize::from(metric)).copied().flatten().context("it has a metric that this version lacks")?;
        anyhow::Ok(Reading { layer, metric, value })
    };
    let channels_of = |(layer, channels): (usize, &Vec<[f32; 5]>)| {
        let channel = |(index, &[firing, mean, deviation, running_mean, running_deviation]): (usize, &[f32; 5])| {
            let exact = saved.exact_channels.get(layer).and_then(|layer| layer.get(index));
            let (exact_firing, normalized) = exact.copied().unwrap_or((firing, None));
            Channel { firing, mean, deviation, running_mean, running_deviation, exact_firing, normalized }
        };
        channels.iter().enumerate().map(channel).collect()
    };
    let channels = saved.channels.iter().enumerate().map(channels_of).collect();
    let settings = state.settings.for_data(feed.train_labels().len());
    let is_last = !settings.is_endless() && saved.step >= settings.last_step(saved.step, saved.images);
    Ok(Probe {
        turn: saved.turn as usize,
        step: saved.step,
        images: saved.images,
        recorded: saved.recorded,
        readings: saved.readings.into_iter().map(reading).try_collect()?,
        settings: state.settings.clone(),
        sites: state.sites.clone(),
        changes: state.log.taken().len(),
        probe_size: if is_last { feed.probe_size(&settings.for_last_probe()) } else { feed.probe_size(&settings) },
        channels,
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

/// All but the history and the view, which the host has.
pub(super) async fn save(set: &mut RunSet) -> Result<SavedLab> {
    let mut runs = Vec::new();
    let mut checksums = Checksums::default();
    for run in &mut set.runs {
        let state = run.snapshot().await?;
        runs.push(SavedRun {
            data_checksum: checksums.of(&run.feed),
            last_good: state.status.trouble().map(|_| save_state(&run.last_good)),
            state: save_state(&state),
            history: SavedHistory::default(),
        });
    }
    let metrics = Metric::ALL.iter().map(|metric| metric.name().to_owned()).collect();
    Ok(SavedLab {
        experiment: Experiment { runs: set.entries.clone() }.to_link(),
        view: Vec::new(),
        metrics,
        runs,
        starts: set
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
async fn find_files(set: &mut RunSet, saved: &mut SavedLab, lab: &str, given: &[String]) -> Result<Experiment> {
    let mut experiment = Experiment::from_long_link(&saved.experiment)?;
    let specs = experiment.expand()?;
    let mut found = HashMap::new();
    ensure!(specs.len() == saved.runs.len(), "the saved lab is damaged");
    set.library.contents.forget(|name| given.iter().any(|given| given == name));
    let runs = specs.iter().map(|spec| &spec.settings).zip(&saved.runs);
    for (settings, run) in runs.unique_by(|(settings, _)| (&settings.data, settings.image_size)) {
        let places = places_of(&settings.data, lab);
        found.insert(settings.data.clone(), set.library.find_data(settings, run.data_checksum, given, &places).await?);
    }
    if let Some(idle) = given.first().filter(|_| !found.values().any(|name| given.contains(name))) {
        bail!("`data`: {} is not the data that this lab was trained on", plain_name(idle));
    }
    let mut starts: HashMap<String, Vec<u8>> = saved.starts.drain(..).collect();
    for name in specs.iter().filter_map(|spec| spec.settings.init.as_ref()).unique() {
        let mut places = places_of(name, lab);
        if let Some(bytes) = starts.remove(name) {
            set.library.contents.starts.insert(places[0].clone(), Arc::new(bytes));
        }
        // Version 1 only names the file. The lab opens without it, since only Reset needs it.
        while places.len() > 1 && set.library.start(&places[0]).await.is_err() {
            places.remove(0);
        }
        found.insert(name.clone(), places.remove(0));
    }
    experiment.files().for_each(|name| *name = found.get(name).unwrap_or(name).clone());
    Ok(experiment)
}

pub(super) async fn restore(set: &mut RunSet, lab: &str, given: &[String]) -> Result<()> {
    let mut saved = SavedLab::read(set.library.file(lab).await?)?;
    let experiment = find_files(set, &mut saved, lab, given).await?;
    let metrics = saved.metrics.iter().map(|name| Metric::named(name)).collect_vec();
    let mut runs = Vec::new();
    for (mut spec, SavedRun { state, last_good, history, .. }) in experiment.expand()?.into_iter().zip(saved.runs) {
        let feed = set.library.feed(&spec.settings).await?;
        fit_batch(&mut spec, &feed);
        let load = |state| load_state(state, &spec.settings, &feed);
        let state = load(state)?;
        let last_good = last_good.map(load).transpose()?;
        let mut run = set.run_from(spec, feed, Weights::default());
        run.resume(state, last_good);
        let losses = history.losses.into_iter().map(|(step, images, loss)| (Moment { step, images }, loss)).collect();
        let probes = load_probes(history.probes, &metrics, &run)?;
        run.updates.push(Update::Restored { run: run.id, losses, probes });
        runs.push(run);
    }
    set.window = set.check(runs.iter().map(|run: &Run| (run, None)))?;
    set.runs.clear();
    set.notices.clear();
    set.admit(experiment, runs).await;
    set.events.push(Event::View(saved.view));
    let mut models = saved.checkpoints.into_iter().map(load_model);
    set.events.extend(models.next().map(|model| Event::Checkpoints(Checkpoints { model, truth: models.next() })));
    Ok(())
}

impl SavedLab {
    /// The file, with what only the host has. It must be called as the event arrives, while the two are at the same step.
    pub fn completed(mut self, record: &Record, view: Edits, checkpoints: Option<&Checkpoints>) -> Result<Vec<u8>> {
        self.runs.iter_mut().zip(record.runs()).for_each(|(run, (_, history))| run.history = save_history(history));
        let models = checkpoints.into_iter().flat_map(|shown| [&shown.model].into_iter().chain(&shown.truth));
        Self { view, checkpoints: models.map(save_model).collect(), ..self }.into_bytes()
    }
}
