//! The lab: its runs, and how they share time.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use web_time::Instant;

use super::{Command, Event, Library, Request, Roster, RunId, Status, Watch, edits::Snapshot, run::Run};
use crate::{
    backend::Backend,
    data::plain_name,
    experiment::{Experiment, Settings},
};

/// A sweep could give each of its cells a notice of its own.
const MOST_NOTICES: usize = 3;
/// How long the lab trains before it reports and listens again.
const SLICE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// For a screen: runs keep in step by images seen, and may be endless. Sweep cells take turns.
    Together,
    /// For the command line: each core takes a run to its end.
    InTurn,
}

/// A `Step` in progress.
struct Goal {
    ticket: u32,
    steps: HashMap<RunId, u64>,
}

pub struct Lab {
    pub(super) backend: Backend,
    pub(super) library: Library,
    pub(super) pacing: Pacing,
    /// The experiment as it was opened, without the live changes.
    pub(super) entries: Vec<Settings>,
    pub(super) runs: Vec<Run>,
    pub(super) next_id: u32,
    pub(super) undo: Vec<Snapshot>,
    /// How many of the runs that take turns may train at once.
    pub(super) window: usize,
    pub(super) events: Vec<Event>,
    /// What setting up the runs had to decide. The first few have been told since the experiment was opened.
    pub(super) notices: Vec<String>,
    notices_told: usize,
    /// Whether runs move to the CPU if the GPU fails.
    pub(super) falls_back: bool,
    playing: bool,
    suspended: bool,
    goal: Option<Goal>,
    watch: Option<Watch>,
    inspection_due: bool,
    /// Images that fill a slice, as last measured.
    stride: f64,
    told: Option<Roster>,
}

/// Scales an amount of work toward what fills a slice.
fn adapt(amount: &mut f64, took: Duration) {
    *amount = (*amount * (SLICE.as_secs_f64() / took.as_secs_f64().max(1e-5)).clamp(0.25, 4.0)).max(1.0);
}

impl Lab {
    pub fn new(backend: Backend, library: Library, pacing: Pacing) -> Self {
        let events = vec![Event::Started { backend: backend.kind(), detail: backend.detail() }];
        Self {
            backend,
            library,
            pacing,
            entries: Vec::new(),
            runs: Vec::new(),
            next_id: 0,
            undo: Vec::new(),
            window: 1,
            events,
            notices: Vec::new(),
            notices_told: 0,
            falls_back: false,
            playing: false,
            suspended: false,
            goal: None,
            watch: None,
            inspection_due: false,
            stride: 1.0,
            told: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        (self.playing && !self.suspended) || self.goal.is_some()
    }

    /// Commands wait while a `Step` is under way, so that they take effect in order.
    pub fn is_listening(&self) -> bool {
        self.goal.is_none()
    }

    pub(super) fn keeps_in_step(&self, run: &Run) -> bool {
        self.pacing == Pacing::Together && run.spec.cell.is_empty()
    }

    /// The runs whose turn it is: all that keep in step, and the first few of the rest.
    fn active(&self) -> impl Iterator<Item = &Run> {
        let running = || self.runs.iter().filter(|run| run.is_running() && !run.has_arrived());
        running()
            .filter(|run| self.keeps_in_step(run))
            .chain(running().filter(|run| !self.keeps_in_step(run)).take(self.window))
    }

    /// The step that each active run is to reach. Runs in step all see as many images as `steps` of the largest batch.
    fn steps_after(&self, steps: u64) -> HashMap<RunId, u64> {
        let in_step = || self.active().filter(|run| self.keeps_in_step(run));
        let largest = in_step().map(|run| run.state.settings.images_per_step()).max().unwrap_or(0);
        let images = in_step()
            .map(|run| run.state.position.images)
            .min()
            .unwrap_or(0)
            .saturating_add(steps.saturating_mul(largest));
        let more = |run: &Run| if self.keeps_in_step(run) { run.steps_to_see(images) } else { steps };
        self.active().map(|run| (run.id, run.state.position.step.saturating_add(more(run)))).collect()
    }

    pub async fn handle(&mut self, Request { ticket, command }: Request) {
        if matches!(command, Command::Step(_) | Command::Play) {
            self.runs.iter_mut().for_each(|run| run.until = None);
        }
        if let Command::Step(steps) = command {
            (self.playing, self.goal) = (false, Some(Goal { ticket, steps: self.steps_after(steps) }));
            return self.report();
        }
        // A command may change what a step costs, so the pace is measured anew.
        self.stride = 1.0;
        self.library.missing = None;
        let contents = self.library.contents.clone();
        let mut outcome = self.obey(command.clone()).await;
        if self.fall_back() && outcome.is_err() {
            outcome = self.obey(command).await;
        }
        let error = outcome.err().map(|error| format!("{error:#}"));
        if error.is_some() {
            self.library.contents = contents;
            self.notices.truncate(self.notices_told);
            self.events.extend(self.library.missing.take().map(Event::Missing));
        }
        let news = self.notices[self.notices_told..].iter().take(MOST_NOTICES).join(" ");
        self.events.extend((!news.is_empty()).then_some(Event::Notice(news)));
        self.notices_told = self.notices.len();
        self.inspection_due = true;
        self.inspect().await;
        self.report();
        self.events.push(Event::Done { ticket, error });
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        let needs_runs = matches!(command, Command::Reset | Command::Act { .. } | Command::Fork { .. } | Command::Save);
        ensure!(!(needs_runs && self.runs.is_empty()), "no experiment is open");
        match command {
            Command::Open(experiment) => self.replace(experiment, &[]).await?,
            Command::OpenLesson { first, steps } => self.replace(first, &steps).await?,
            Command::Stage(experiment) => self.stage(experiment).await?,
            Command::Restore { lab, data } => {
                self.restore(&lab, &data).await.with_context(|| plain_name(&lab).to_owned())?;
                self.playing = false;
            }
            Command::ReadModels(names) => {
                let mut models = Vec::new();
                for name in names {
                    models.push(self.library.model(&name).await?);
                }
                self.events.push(Event::Models(models));
            }
            Command::PlayTo(images) => {
                self.runs.iter_mut().for_each(|run| run.until = Some(images));
                self.playing = true;
            }
            Command::Suspend(suspended) => self.suspended = suspended,
            Command::Save => {
                let saved = self.save().await?;
                self.events.push(Event::Saved(saved));
            }
            Command::Play => self.playing = true,
            Command::Pause => self.playing = false,
            Command::Reset => self.start_again(None, &Vec::new()).await?,
            Command::Act { entry, action } => self.act(entry, action).await?,
            Command::Fork { entry, action } => self.fork(entry, action).await?,
            Command::Remove { entry } => self.remove(entry)?,
            Command::Undo => self.undo()?,
            Command::Recover(id) => {
                self.recover(id).await?;
                self.playing = true;
            }
            Command::CancelSweep => {
                for run in self.runs.iter_mut().filter(|run| run.is_running() && !run.spec.cell.is_empty()) {
                    run.rest().await?;
                    run.state.status = Status::Cancelled;
                }
            }
            Command::Watch(watch) => self.watch = watch,
            Command::ExportWeights(id) => {
                let run = self.run_mut(id)?;
                let file =
                    Event::File { name: format!("{}.safetensors", run.spec.name), bytes: run.safetensors().await? };
                self.events.push(file);
            }
            Command::Step(_) | Command::Flush => {}
        }
        Ok(())
    }

    /// Opens an experiment, if the steps that are to follow it could be opened too.
    async fn replace(&mut self, experiment: Experiment, steps: &[Experiment]) -> Result<()> {
        self.library.contents.forget(|_| true);
        for (number, step) in (1..).zip(steps) {
            self.check_experiment(step).await.with_context(|| format!("step {number}"))?;
        }
        (self.notices, self.notices_told) = (Vec::new(), 0);
        self.restart(experiment, |_| true).await?;
        self.playing = false;
        Ok(())
    }

    pub(super) fn run_mut(&mut self, id: RunId) -> Result<&mut Run> {
        self.runs.iter_mut().find(|run| run.id == id).ok_or_else(|| anyhow::anyhow!("that run is gone"))
    }

    /// Trains for about one slice of time.
    pub async fn tick(&mut self) {
        let start = Instant::now();
        let mut is_done = self.train().await;
        // A report costs time for every run, so short runs that take turns share one.
        while self.goal.is_none()
            && start.elapsed() < SLICE / 2
            && self.active().next().is_some_and(|run| !self.keeps_in_step(run))
        {
            is_done = self.train().await;
        }
        self.inspect().await;
        self.report();
        if let Some(Goal { ticket, .. }) = self.goal.take_if(|_| is_done) {
            self.events.push(Event::Done { ticket, error: None });
        }
    }

    /// Gives each active run one turn, and says whether all have reached their stops.
    async fn train(&mut self) -> bool {
        let stops: HashMap<RunId, u64> = match &self.goal {
            Some(goal) => goal.steps.clone(),
            None => self.active().map(|run| (run.id, u64::MAX)).collect(),
        };
        let paces = self.runs.iter().map(|run| self.keeps_in_step(run)).collect_vec();
        let due = self.runs.iter_mut().zip(paces).filter(|(run, _)| run.is_running() && stops.contains_key(&run.id));
        let (together, in_turn): (Vec<_>, Vec<_>) = due.partition(|(_, in_step)| *in_step);
        let left = |run: &Run| stops[&run.id] - run.state.position.step;
        // Returns whether the run has reached its stop.
        let advance = async |run: &mut Run, steps: u64| {
            let (steps, arrives) = (steps.min(left(run)), steps >= left(run));
            run.advance(steps, arrives).await;
            arrives
        };

        let behind = together.iter().filter(|(run, _)| left(run) > 0).map(|(run, _)| run.state.position.images).min();
        let (horizon, start) = (behind.unwrap_or(0).saturating_add(self.stride as u64), Instant::now());
        for_each(together, async |(run, _)| _ = advance(run, run.steps_to_see(horizon)).await).await;
        let took = start.elapsed();
        for_each(in_turn, async |(run, _)| {
            let start = Instant::now();
            if !advance(run, run.burst as u64).await {
                adapt(&mut run.burst, start.elapsed());
            }
        })
        .await;

        self.fall_back();
        let is_done = self.runs.iter().all(|run| !run.is_running() || !stops.contains_key(&run.id) || left(run) == 0);
        // A slice that a stop cut short says nothing about the pace.
        let is_filled = self.active().any(|run| self.keeps_in_step(run) && run.state.position.images >= horizon);
        if behind.is_some() && is_filled && !is_done {
            adapt(&mut self.stride, took);
        }
        is_done
    }

    async fn inspect(&mut self) {
        let Some(Watch { run: id, layer, image }) = self.watch else { return };
        let due = std::mem::take(&mut self.inspection_due);
        let Ok(run) = self.run_mut(id) else { return };
        if due || run.events.iter().any(|event| matches!(event, Event::Probed { .. })) {
            // A layer that is gone has nothing to show, and a failing backend shows in the run's status.
            if let Ok(inspection) = run.inspect(layer, image).await {
                run.events.push(Event::Inspected { run: id, inspection });
            }
        }
    }

    /// The experiment with the live changes among its `changes`.
    pub(super) fn replayable(&self) -> Experiment {
        let mut runs = self.entries.clone();
        for own in self.runs.chunk_by(|a, b| a.spec.entry == b.spec.entry) {
            let changes = own.iter().map(|run| &run.state.changes).max_by_key(|changes| changes.len());
            runs[own[0].spec.entry].changes = changes.map(|changes| changes.to_vec()).unwrap_or_default();
        }
        Experiment { runs }
    }

    /// Gathers the runs' events, and adds the roster if it changed.
    pub(super) fn report(&mut self) {
        self.events.extend(self.runs.iter_mut().flat_map(|run| run.events.drain(..)));
        let has_work = self.active().next().is_some();
        self.playing &= has_work;
        let runs = self.runs.iter().map(Run::info).collect();
        let roster =
            Roster { experiment: self.replayable(), runs, playing: self.playing, can_undo: !self.undo.is_empty() };
        // An experiment has at least one run, so there is no roster until one is open.
        if !self.runs.is_empty() && self.told.as_ref() != Some(&roster) {
            self.events.push(Event::Roster(roster.clone()));
            self.told = Some(roster);
        }
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}

/// Runs go on separate cores where there are threads. Each is as it would be alone.
#[cfg(not(target_arch = "wasm32"))]
async fn for_each<T: Send>(items: Vec<T>, work: impl AsyncFn(T) + Sync) {
    use rayon::prelude::*;
    items.into_par_iter().for_each(|item| pollster::block_on(work(item)));
}

#[cfg(target_arch = "wasm32")]
async fn for_each<T>(items: Vec<T>, work: impl AsyncFn(T)) {
    // On a GPU the runs' readbacks then overlap.
    futures_util::future::join_all(items.into_iter().map(|item| work(item))).await;
}
