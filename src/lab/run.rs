//! One network in training: its state, and the order of its steps, changes and probes.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use web_time::Instant;

use super::{
    engine::{DIVERGED_ABOVE, Engine, Position, architecture},
    state::State,
};
use crate::{
    backend::Backend,
    data::Feed,
    experiment::{Action, Change, Log, RunSpec, Settings},
    net::{Plan, Weights},
    record::{LastGood, Moment, Probe, RunId, RunInfo, Status, Update},
};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// Bounds the images that one submission uploads.
const SUBMISSION_VALUES: usize = 1 << 22;

pub(super) struct Run {
    pub id: RunId,
    pub spec: RunSpec,
    /// Its weights are those of the last [`Self::snapshot`]; the engine has the newest.
    pub state: State,
    pub watched: bool,
    pub updates: Vec<Update>,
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
    /// The last checkpoint before that at which it was learning, or else its start.
    pub last_good: State,
}

impl Run {
    pub fn new(id: RunId, spec: RunSpec, feed: Feed, weights: Weights, backend: Backend, may_be_endless: bool) -> Self {
        let state = State::new(Log::new(&spec.settings), &feed, weights);
        Self {
            id,
            spec,
            checkpoint: state.clone(),
            last_good: state.clone(),
            state,
            watched: false,
            updates: Vec::new(),
            burst: 1.0,
            until: None,
            feed,
            backend,
            may_be_endless,
            engine: None,
            checkpoint_time: Instant::now(),
        }
    }

    /// This run as of its last snapshot, holding nothing on the backend.
    pub fn parked(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            state: self.state.clone(),
            checkpoint: self.state.clone(),
            last_good: self.last_good.clone(),
            updates: Vec::new(),
            until: None,
            feed: self.feed.clone(),
            backend: self.backend.clone(),
            engine: None,
            ..*self
        }
    }

    /// A copy of this run as of its last snapshot, which starts with a copy of its record.
    pub fn forked(&self, id: RunId, mut spec: RunSpec) -> Self {
        // The batch may have been fitted to the data.
        spec.settings.batch = self.spec.settings.batch;
        let mut fork = Self { id, spec, watched: false, ..self.parked() };
        for state in [&mut fork.state, &mut fork.checkpoint, &mut fork.last_good] {
            state.log = state.log.restarted_from(&fork.spec.settings);
            state.settings = Arc::new(state.log.settings_after(state.log.taken().len()));
        }
        fork.updates.push(Update::Forked { from: self.id, run: id });
        fork
    }

    pub fn info(&self) -> RunInfo {
        let dataset = &self.feed.dataset;
        RunInfo {
            id: self.id,
            entry: self.spec.entry,
            name: self.spec.name.clone(),
            group: self.spec.group.clone(),
            cell: self.spec.cell.clone(),
            log: self.state.log.clone(),
            settings: self.state.settings.clone(),
            sites: self.state.sites.clone(),
            shortcut_norm: self.state.shortcut_norm,
            status: self.state.status.clone(),
            last_good: self.is_in_trouble().then(|| LastGood {
                step: self.last_good.position.step,
                changes: self.last_good.log.taken().len(),
                was_learning: self.last_good.is_learning,
            }),
            last_step: self.last_step(),
            is_own_model: false,
            image: dataset.shape(),
            classes: dataset.classes.len(),
            has_masks: dataset.has_masks(),
            train_images: self.feed.train_labels().len(),
            input_moments: self.feed.channel_moments.clone(),
            input_range: self.feed.input_range,
        }
    }

    pub fn is_running(&self) -> bool {
        self.state.status == Status::Running
    }

    pub fn is_in_trouble(&self) -> bool {
        matches!(self.state.status, Status::Diverged { .. } | Status::Failed(_))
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
        (!self.may_be_endless || !settings.is_endless())
            .then(|| settings.for_data(self.feed.train_labels().len()).last_step(step, images))
    }

    /// Checks that the run could go on through `action`, if any, and all the changes still to come.
    /// Returns the most memory that it would need.
    pub fn check(&self, action: Option<&Action>) -> Result<f64> {
        let step = self.state.position.step;
        if let Some(action) = action {
            let last = self.last_step_under(&self.state.settings.with(action.values())).unwrap_or(u64::MAX);
            ensure!(
                last >= step,
                "the run would end at step {last}, and it is at step {step}; raise `steps` first, or reset"
            );
        }
        let now = action.map(|action| Change { step, action: action.clone() });
        let changes = now.into_iter().chain(self.state.log.to_come().cloned()).collect();
        let mut most = 0.0f64;
        for settings in (Settings { changes, ..Settings::clone(&self.state.settings) }).over_time() {
            let net = architecture(&settings, &self.feed)?;
            let probe_size = self.feed.probe_size(&settings).max(self.feed.probe_size(&settings.for_last_probe()));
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

    pub async fn take_checkpoint(&mut self) -> Result<()> {
        let snapshot = self.snapshot().await?;
        let previous = std::mem::replace(&mut self.checkpoint, snapshot);
        if previous.is_learning && self.is_running() {
            self.last_good = previous;
        }
        self.checkpoint_time = Instant::now();
        Ok(())
    }

    /// Cuts the run's record back to its present state.
    pub fn announce_rewind(&mut self) {
        // The step at which a run diverged has its loss in the record, though it was never taken.
        let beyond = u64::from(matches!(self.state.status, Status::Diverged { .. }));
        let step = self.state.position.step + beyond;
        let images = self.state.position.images + beyond * self.state.settings.images_per_step();
        self.updates.push(Update::Rewound { run: self.id, to: Moment { step, images }, probes: self.state.probes });
    }

    fn rewind(&mut self, state: State) {
        self.checkpoint = state.clone();
        self.state = state;
        self.engine = None;
        self.announce_rewind();
    }

    /// A copy at the last moment when this run was learning, without the changes made since.
    pub fn gone_back(&self, id: RunId) -> Self {
        let mut run = self.forked(id, self.spec.clone());
        run.last_good.log = self.state.log.without_changes_since(&self.last_good.log);
        run.rewind(run.last_good.clone());
        run
    }

    /// Changes made since the checkpoint are kept, and fall due again.
    fn return_to_checkpoint(&mut self) {
        let mut state = self.checkpoint.clone();
        state.log = self.state.log.back_to(&state.log);
        self.rewind(state);
    }

    /// Leaves a backend that has failed, and what only it held.
    pub fn move_to(&mut self, backend: Backend) {
        if self.engine.is_some() || matches!(self.state.status, Status::Failed(_)) {
            self.return_to_checkpoint();
        }
        self.backend = backend;
    }

    pub fn resume(&mut self, state: State, last_good: Option<State>) {
        self.last_good = last_good.unwrap_or_else(|| state.clone());
        self.checkpoint = self.last_good.clone();
        self.state = state;
        if matches!(self.state.status, Status::Failed(_)) {
            self.state.status = Status::Running;
            self.checkpoint = self.state.clone();
        }
    }

    /// Adds a change that is due now.
    pub fn schedule(&mut self, change: Change, by_hand: bool) {
        self.state.log.insert(change, by_hand);
        self.reopen();
    }

    /// Lets a run that has ended find out whether its settings now ask for more.
    pub fn reopen(&mut self) {
        if matches!(self.state.status, Status::Finished | Status::Cancelled) {
            self.state.status = Status::Running;
        }
    }

    /// Takes an action now, and notes it among the changes so that the run can be replayed.
    pub async fn act(&mut self, action: &Action) {
        let step = self.state.position.step;
        self.schedule(Change { step, action: action.clone() }, true);
        self.advance(0, true).await;
    }

    /// Probes where the run stands, so that what is shown is of this very step. A cell that awaits its turn has nothing to show.
    pub async fn probe_here(&mut self) {
        if self.is_running()
            && self.state.probes > 0
            && let Err(error) = self.probe(self.spec.cell.is_empty()).await
        {
            self.fail(&error);
        }
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.return_to_checkpoint();
        self.state.status = Status::Failed(format!("{error:#}"));
    }

    /// Trains up to `steps` steps, with the changes and probes that fall due. A failure ends up in the status.
    pub async fn advance(&mut self, steps: u64, then_probe: bool) {
        if let Err(error) = self.try_advance(self.state.position.step.saturating_add(steps), then_probe).await {
            self.fail(&error);
        }
    }

    async fn try_advance(&mut self, goal: u64, then_probe: bool) -> Result<()> {
        while self.is_running() {
            let step = self.state.position.step;
            let changed = self.take_due_changes().await?;
            let is_last = self.last_step().is_some_and(|last| step >= last);
            let is_stop = (then_probe && step == goal) || self.has_arrived();
            let is_due = is_last || self.state.settings.probes_at(step);
            if is_due || is_stop {
                // A sweep's cells stop at different steps, which no link could list.
                self.probe(is_due || self.spec.cell.is_empty()).await?;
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
            let next_change = self.state.log.to_come().next().map(|change| change.step);
            let stops = [
                Some(goal),
                Some(self.state.settings.next_probe(step)),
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
        let step = self.state.position.step;
        let due = || self.state.log.to_come().take_while(|change| change.step <= step);
        if due().next().is_none() {
            return Ok(false);
        }
        // The step's rows come from after its changes, unless those change nothing that is measured.
        let keeps_rows = step > 0
            && self.state.settings.final_probe_size.is_none()
            && due().all(|change| change.action.only_sets_length());
        if step > 0 {
            self.probe(keeps_rows).await?;
            self.take_checkpoint().await?;
        }
        while let Some(change) = self.state.log.take_due(step) {
            if change.action == Action::Recalibrate {
                self.engine()?.recalibrate().await?;
            }
            // This also drops the last step's gradients, so that the next probe is the same however the run came here.
            self.rest().await?;
            let state = &mut self.state;
            let settings = state.settings.with(change.action.values());
            // The weights may not have been drawn yet, or fitted to the change before. By hand they would have been.
            let weights = Arc::unwrap_or_clone(std::mem::take(&mut state.weights));
            let mut weights = weights.fitted_to(&architecture(&state.settings, &self.feed)?, &state.settings);
            weights.forget_outdated(&state.settings, &settings);
            state.weights = Arc::new(weights);
            state.adopt(settings, &self.feed);
            state.is_probed = false;
            state.is_learning = false;
        }
        self.probe(!keeps_rows).await?;
        Ok(true)
    }

    /// Probes, unless nothing has happened since the last time.
    async fn probe(&mut self, recorded: bool) -> Result<()> {
        if self.state.is_probed {
            return Ok(());
        }
        let is_last = self.last_step().is_some_and(|last| self.state.position.step >= last);
        let measured = if is_last && self.state.settings.final_probe_size.is_some() {
            let (backend, settings) = (self.backend.clone(), self.state.settings.for_last_probe());
            self.engine()?.replanned(&backend, &settings).await?.probe().await?
        } else {
            self.engine()?.probe().await?
        };
        let state = &mut self.state;
        let probe = Probe {
            turn: state.probes,
            step: state.position.step,
            images: state.position.images,
            recorded,
            settings: state.settings.clone(),
            sites: state.sites.clone(),
            changes: state.log.taken().len(),
            ..measured
        };
        state.probes += 1;
        state.is_probed = true;
        self.updates.push(Update::Probed { run: self.id, probe });
        Ok(())
    }

    async fn train(&mut self, steps: u64) -> Result<()> {
        let mut position = self.state.position;
        let first = self.state.position.step;
        let mut losses = self.engine()?.train(&mut position, steps).await?;
        self.state.position = position;
        self.state.is_probed = false;
        self.state.judge(&losses, self.feed.dataset.classes.len());
        if let Some(bad) = losses.iter().position(|loss| !loss.is_finite() || *loss > DIVERGED_ABOVE) {
            losses.truncate(bad + 1);
            self.diverge(first + bad as u64).await?;
        }
        self.updates.push(Update::Trained {
            run: self.id,
            losses,
            images_per_step: self.state.settings.images_per_step(),
        });
        Ok(())
    }

    /// Replays to just before the step whose loss blew up, and looks at that step's layers.
    async fn diverge(&mut self, good_steps: u64) -> Result<()> {
        let mut position = self.checkpoint.position;
        self.state.weights = self.checkpoint.weights.clone();
        self.engine = None;
        while position.step < good_steps {
            let steps = self.submission_steps().min(good_steps - position.step);
            self.engine()?.train(&mut position, steps).await?;
        }
        self.state.position = position;
        self.state.is_learning = false;
        // Without gradients, which the replay has only if it took a step.
        self.rest().await?;
        self.probe(true).await?;
        self.snapshot().await?;
        let place = self.engine.take().expect("it was just built").first_bad_place(position).await?;
        self.state.status = Status::Diverged { step: good_steps + 1, place: place.to_string() };
        Ok(())
    }

    /// The engine, planned to keep its activations.
    pub async fn watched_engine(&mut self) -> Result<&mut Engine> {
        if !std::mem::replace(&mut self.watched, true) {
            // Planning anew drops the gradients that a probe of this step needs.
            self.probe_here().await;
            self.rest().await?;
        }
        self.engine()
    }

    pub async fn safetensors(&mut self) -> Result<Vec<u8>> {
        let state = self.snapshot().await?;
        let net = architecture(&self.state.settings, &self.feed)?;
        Weights::clone(&state.weights).fitted_to(&net, &state.settings).to_safetensors(&net, &state.settings)
    }
}
