//! One network in training: its state, and the order of its steps, changes and probes.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use itertools::Itertools;
use web_time::Instant;

use super::{
    Event, Moment, RunId, RunInfo, Status,
    engine::{DIVERGED_ABOVE, Engine, Position, architecture},
};
use crate::{
    backend::Backend,
    data::Feed,
    diagnostics::Inspection,
    experiment::{Action, Change, Edits, RunSpec, Settings},
    net::{Plan, Weights},
    norm::Norm,
};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// Bounds the images that one submission uploads.
const SUBMISSION_VALUES: usize = 1 << 22;

/// All that a run is, apart from any backend. A copy serves for fork, undo and recovery alike.
#[derive(Clone)]
pub(super) struct State {
    /// As they now stand, without their `changes`.
    pub settings: Settings,
    /// In order, with those made by hand. Copies share them, since each change makes a copy.
    pub changes: Arc<Vec<Change>>,
    pub norms: Vec<Norm>,
    /// The images seen by each of the changes taken so far.
    pub marks: Vec<u64>,
    /// The edits made by hand, each at its step. A reset keeps them.
    pub live_edits: Vec<(u64, Edits)>,
    pub position: Position,
    pub status: Status,
    pub weights: Arc<Weights>,
    pub probes: usize,
    pub recorded_step: Option<u64>,
    pub probed_since_change: bool,
    /// Whether the last loss was within reach of chance, so that this is a place to go back to.
    pub healthy: bool,
}

impl State {
    pub fn settings_with_changes(&self) -> Settings {
        Settings { changes: self.changes.to_vec(), ..self.settings.clone() }
    }

    fn changes_to_come(&self) -> &[Change] {
        &self.changes[self.marks.len()..]
    }
}

pub(super) struct Run {
    pub id: RunId,
    pub spec: RunSpec,
    /// Its weights are those of the last [`Self::snapshot`]; the engine has the newest.
    pub state: State,
    pub watched: bool,
    pub events: Vec<Event>,
    /// Steps that fill a slice of time, as last measured.
    pub burst: f64,
    pub feed: Feed,
    /// Training stops once it has seen this many images.
    pub until: Option<u64>,
    backend: Backend,
    may_be_endless: bool,
    engine: Option<Engine>,
    /// The last snapshot, from which a divergence is replayed.
    checkpoint: State,
    checkpoint_time: Instant,
    /// A healthy checkpoint before that.
    refuge: State,
}

/// Empty for settings that [`Run::check`] refuses.
pub(super) fn norms_of(settings: &Settings, feed: &Feed) -> Vec<Norm> {
    architecture(settings, feed).map(|net| net.main_path().map(|layer| layer.norm).collect()).unwrap_or_default()
}

impl Run {
    pub fn new(id: RunId, spec: RunSpec, feed: Feed, weights: Weights, backend: Backend, may_be_endless: bool) -> Self {
        let mut settings = spec.settings.clone();
        settings.changes.sort_by_key(|change| change.step);
        let norms = norms_of(&settings, &feed);
        let state = State {
            changes: Arc::new(std::mem::take(&mut settings.changes)),
            settings,
            norms,
            marks: Vec::new(),
            live_edits: Vec::new(),
            position: Position::default(),
            status: Status::Running,
            weights: Arc::new(weights),
            probes: 0,
            recorded_step: None,
            probed_since_change: false,
            healthy: true,
        };
        let (checkpoint, refuge, checkpoint_time) = (state.clone(), state.clone(), Instant::now());
        Self {
            id,
            spec,
            state,
            watched: false,
            events: Vec::new(),
            burst: 1.0,
            until: None,
            feed,
            backend,
            may_be_endless,
            engine: None,
            checkpoint,
            checkpoint_time,
            refuge,
        }
    }

    /// A copy of this run as of its last snapshot.
    pub fn forked(&self, id: RunId, spec: RunSpec) -> Self {
        let mut fork =
            Self::new(id, spec, self.feed.clone(), Weights::default(), self.backend.clone(), self.may_be_endless);
        (fork.state, fork.checkpoint, fork.refuge) = (self.state.clone(), self.state.clone(), self.refuge.clone());
        for state in [&mut fork.state, &mut fork.checkpoint, &mut fork.refuge] {
            state.settings.name.clone_from(&fork.spec.settings.name);
        }
        fork.events.push(Event::Forked { from: self.id, run: id });
        fork
    }

    pub fn info(&self) -> RunInfo {
        let dataset = &self.feed.dataset;
        RunInfo {
            id: self.id,
            entry: self.spec.entry,
            name: self.spec.name.clone(),
            cell: self.spec.cell.clone(),
            settings: self.state.settings_with_changes(),
            norms: self.state.norms.clone(),
            marks: self.state.changes.iter().cloned().zip(self.state.marks.iter().copied()).collect(),
            status: self.state.status.clone(),
            last_step: self.last_step(),
            image: dataset.shape(),
            classes: dataset.classes.len(),
            input_moments: self.feed.channel_moments.clone(),
            input_range: self.feed.input_range,
        }
    }

    pub fn is_running(&self) -> bool {
        self.state.status == Status::Running
    }

    pub fn has_arrived(&self) -> bool {
        self.until.is_some_and(|images| self.state.position.images >= images)
    }

    pub fn steps_to_see(&self, images: u64) -> u64 {
        images.saturating_sub(self.state.position.images).div_ceil(self.state.settings.images_per_step())
    }

    pub fn last_step(&self) -> Option<u64> {
        self.last_step_under(&self.state.settings)
    }

    fn last_step_under(&self, settings: &Settings) -> Option<u64> {
        let Position { step, images, .. } = self.state.position;
        (!self.may_be_endless || !settings.is_endless()).then(|| settings.last_step(step, images))
    }

    /// Checks that the run could go on through `action`, if any, and all the changes still to come.
    /// Returns the most memory that it would need.
    pub fn check(&self, action: Option<&Action>) -> Result<f64> {
        if let Some(Action::Set(edits)) = action {
            let (step, last) = (
                self.state.position.step,
                self.last_step_under(&self.state.settings.edited(edits)?).unwrap_or(u64::MAX),
            );
            ensure!(
                last >= step,
                "the run would end at step {last}, and it is at step {step}; raise `steps` first, or reset"
            );
        }
        let now = action.map(|action| Change { step: self.state.position.step, action: action.clone() });
        let changes = now.into_iter().chain(self.state.changes_to_come().iter().cloned()).collect();
        let mut most = 0.0f64;
        for settings in (Settings { changes, ..self.state.settings.clone() }).over_time()? {
            let (net, probe_size) = (architecture(&settings, &self.feed)?, self.feed.probe_size(&settings));
            Plan::new(&net, &settings, probe_size, false, self.backend.target())?;
            most = most.max(Plan::footprint(&net, &settings, probe_size));
        }
        Ok(most)
    }

    fn engine(&mut self) -> Result<&mut Engine> {
        if self.engine.is_none() {
            let weights = Weights::clone(&self.state.weights);
            self.engine = Some(Engine::new(&self.backend, &self.state.settings, &self.feed, weights, self.watched)?);
        }
        Ok(self.engine.as_mut().expect("it was just built"))
    }

    pub async fn snapshot(&mut self) -> Result<State> {
        if let Some(engine) = &mut self.engine {
            self.state.weights = Arc::new(engine.download().await?);
        }
        Ok(self.state.clone())
    }

    /// Frees the backend's memory. The next step or probe plans anew.
    pub async fn rest(&mut self) -> Result<()> {
        self.snapshot().await?;
        self.engine = None;
        Ok(())
    }

    async fn take_checkpoint(&mut self) -> Result<()> {
        let snapshot = self.snapshot().await?;
        let previous = std::mem::replace(&mut self.checkpoint, snapshot);
        if previous.healthy {
            self.refuge = previous;
        }
        self.checkpoint_time = Instant::now();
        Ok(())
    }

    pub fn rewind(&mut self, state: State) {
        let to = Moment { step: state.position.step, images: state.position.images };
        self.events.push(Event::Rewound { run: self.id, to, probes: state.probes });
        if self.refuge.probes > state.probes || self.refuge.position.step > state.position.step {
            self.refuge = state.clone();
        }
        (self.checkpoint, self.state, self.engine) = (state.clone(), state, None);
    }

    /// From before the trouble began. The last change stays if the run was healthy when it was made.
    pub fn last_healthy(&self) -> &State {
        let just_changed = self.checkpoint.marks.len() > self.refuge.marks.len();
        if self.checkpoint.healthy && just_changed { &self.checkpoint } else { &self.refuge }
    }

    pub fn take_refuge(&mut self) {
        self.rewind(self.last_healthy().clone());
    }

    /// Changes made since the checkpoint are kept, and fall due again.
    fn return_to_checkpoint(&mut self) {
        let mut state = self.checkpoint.clone();
        (state.changes, state.live_edits) = (self.state.changes.clone(), self.state.live_edits.clone());
        self.rewind(state);
    }

    /// Leaves a backend that has failed, and what only it held.
    pub fn move_to(&mut self, backend: Backend) {
        if self.engine.is_some() || matches!(self.state.status, Status::Failed(_)) {
            self.return_to_checkpoint();
        }
        self.backend = backend;
    }

    pub fn resume(&mut self, state: State, refuge: Option<State>) {
        self.refuge = refuge.unwrap_or_else(|| state.clone());
        (self.checkpoint, self.state) = (self.refuge.clone(), state);
        if matches!(self.state.status, Status::Failed(_)) {
            self.state.status = Status::Running;
            self.checkpoint = self.state.clone();
        }
    }

    /// Adds a change that is due now.
    pub fn schedule(&mut self, change: Change) {
        Arc::make_mut(&mut self.state.changes).insert(self.state.marks.len(), change);
        if self.state.status == Status::Finished {
            self.state.status = Status::Running;
        }
    }

    /// Takes an action now, and notes it among the changes so that the run can be replayed.
    pub async fn act(&mut self, action: &Action) {
        let step = self.state.position.step;
        self.schedule(Change { step, action: action.clone() });
        if let Action::Set(edits) = action {
            self.state.live_edits.push((step, edits.clone()));
        }
        self.advance(0, true).await;
    }

    /// Trains up to `steps` steps, with the changes and probes that fall due. A failure ends up in the status.
    pub async fn advance(&mut self, steps: u64, then_probe: bool) {
        if let Err(error) = self.try_advance(self.state.position.step.saturating_add(steps), then_probe).await {
            self.return_to_checkpoint();
            self.state.status = Status::Failed(format!("{error:#}"));
        }
    }

    async fn try_advance(&mut self, goal: u64, then_probe: bool) -> Result<()> {
        while self.is_running() {
            let step = self.state.position.step;
            let changed = self.take_due_changes().await?;
            let is_last = self.last_step().is_some_and(|last| step >= last);
            if changed
                || is_last
                || step.is_multiple_of(self.state.settings.probe_every)
                || (then_probe && step == goal)
            {
                self.probe(true).await?;
            }
            if is_last {
                self.rest().await?;
                self.state.status = Status::Finished;
                return Ok(());
            }
            if changed || self.checkpoint_time.elapsed() > CHECKPOINT_EVERY {
                self.take_checkpoint().await?;
            }
            if step == goal || self.has_arrived() {
                break;
            }
            let settings = &self.state.settings;
            let next_change = self.state.changes_to_come().first().map(|change| change.step);
            let stops = [
                Some(goal),
                Some((step + 1).next_multiple_of(settings.probe_every)),
                next_change,
                self.last_step(),
                self.until.map(|images| step + self.steps_to_see(images)),
            ];
            self.train(stops.into_iter().flatten().fold(self.submission_steps(), |steps, stop| steps.min(stop - step)))
                .await?;
        }
        Ok(())
    }

    fn submission_steps(&self) -> u64 {
        ((SUBMISSION_VALUES / self.feed.dataset.shape().values()) as u64 / self.state.settings.images_per_step())
            .clamp(1, 256)
    }

    async fn take_due_changes(&mut self) -> Result<bool> {
        let state = &self.state;
        let due = state
            .changes_to_come()
            .iter()
            .take_while(|change| change.step <= state.position.step)
            .cloned()
            .collect_vec();
        if !due.is_empty() && state.position.step > 0 {
            self.probe(false).await?;
        }
        for change in &due {
            match &change.action {
                Action::Recalibrate => self.engine()?.recalibrate().await?,
                Action::Set(edits) => {
                    self.rest().await?;
                    let (settings, state) = (self.state.settings.edited(edits)?, &mut self.state);
                    // The weights may not have been drawn yet, or fitted to the change before. By hand they would have been.
                    let weights = Arc::unwrap_or_clone(std::mem::take(&mut state.weights));
                    let mut weights = weights.fitted_to(&architecture(&state.settings, &self.feed)?, &state.settings);
                    weights.forget_outdated(&state.settings, &settings);
                    state.weights = Arc::new(weights);
                    (state.norms, state.settings) = (norms_of(&settings, &self.feed), settings);
                }
            }
            self.state.marks.push(self.state.position.images);
            self.state.probed_since_change = false;
        }
        Ok(!due.is_empty())
    }

    /// Probes, unless nothing has happened since the last time.
    async fn probe(&mut self, record: bool) -> Result<()> {
        if self.state.probed_since_change {
            return Ok(());
        }
        let mut probe = self.engine()?.probe().await?;
        let state = &mut self.state;
        (probe.turn, probe.step, probe.images) = (state.probes, state.position.step, state.position.images);
        probe.recorded = record && state.recorded_step.replace(probe.step) != Some(probe.step);
        state.probes += 1;
        state.probed_since_change = true;
        self.events.push(Event::Probed { run: self.id, probe });
        Ok(())
    }

    async fn train(&mut self, steps: u64) -> Result<()> {
        let (mut position, first) = (self.state.position, self.state.position.step);
        let mut losses = self.engine()?.train(&mut position, steps).await?;
        let chance = (self.feed.dataset.classes.len() as f32).ln();
        self.state.healthy = losses.iter().all(|loss| *loss < 2.0 * chance + 1.0);
        (self.state.position, self.state.probed_since_change) = (position, false);
        if let Some(bad) = losses.iter().position(|loss| !loss.is_finite() || *loss > DIVERGED_ABOVE) {
            losses.truncate(bad + 1);
            self.diverge(first + bad as u64).await?;
        }
        self.events.push(Event::Trained {
            run: self.id,
            losses,
            images_per_step: self.state.settings.images_per_step(),
        });
        Ok(())
    }

    /// Replays to just before the step whose loss blew up, and looks at that step's layers.
    async fn diverge(&mut self, good_steps: u64) -> Result<()> {
        let mut position = self.checkpoint.position;
        (self.state.weights, self.engine) = (self.checkpoint.weights.clone(), None);
        while position.step < good_steps {
            let steps = self.submission_steps().min(good_steps - position.step);
            self.engine()?.train(&mut position, steps).await?;
        }
        self.engine()?;
        self.snapshot().await?;
        let place = self.engine.take().expect("it was just built").first_bad_place(position).await?;
        self.state.position = position;
        self.state.status = Status::Diverged { step: good_steps + 1, place: place.to_string() };
        Ok(())
    }

    pub async fn inspect(&mut self, layer: u16, image: usize) -> Result<Inspection> {
        if !std::mem::replace(&mut self.watched, true) {
            self.rest().await?;
        }
        self.engine()?.inspect(layer, image).await
    }

    pub async fn safetensors(&mut self) -> Result<Vec<u8>> {
        let (state, net) = (self.snapshot().await?, architecture(&self.state.settings, &self.feed)?);
        Weights::clone(&state.weights).fitted_to(&net, &state.settings).to_safetensors(&net, &state.settings)
    }
}
