//! The lab: its runs, and how they share time.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use web_time::Instant;

use super::{Command, Event, Library, Request, Roster, RunId, Status, Watch, edits::Snapshot, run::Run};
use crate::{
    backend::Backend,
    experiment::{Experiment, Settings},
};

/// How long the lab trains before it reports and listens again.
const SLICE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// For a screen: runs keep in step by images seen, and may be endless. Sweep cells take turns.
    Together,
    /// For the command line: each core takes a run to its end.
    InTurn,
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
    playing: bool,
    /// A `Step` in progress: its ticket, and the images that it trains to.
    goal: Option<(u32, u64)>,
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
            playing: false,
            goal: None,
            watch: None,
            inspection_due: false,
            stride: 1.0,
            told: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.playing || self.goal.is_some()
    }

    /// Commands wait while a `Step` is under way, so that they take effect in order.
    pub fn is_listening(&self) -> bool {
        self.goal.is_none()
    }

    pub(super) fn keeps_in_step(&self, run: &Run) -> bool {
        self.pacing == Pacing::Together && run.spec.cell.is_empty()
    }

    fn in_step(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.is_running() && self.keeps_in_step(run))
    }

    pub async fn handle(&mut self, Request { ticket, command }: Request) {
        if let Command::Step(steps) = command {
            let largest = self.in_step().map(|run| run.state.settings.images_per_step()).max().unwrap_or(0);
            let seen = self.in_step().map(|run| run.state.position.images).min().unwrap_or(0);
            (self.playing, self.goal) = (false, Some((ticket, seen.saturating_add(steps.saturating_mul(largest)))));
            return self.report();
        }
        let error = self.obey(command).await.err().map(|error| format!("{error:#}"));
        self.inspection_due = true;
        self.inspect().await;
        self.report();
        self.events.push(Event::Done { ticket, error });
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Open(experiment) => {
                self.library.forget_files();
                self.restart(experiment).await?;
            }
            Command::Provide { name, bytes } => self.library.provide(name, bytes),
            Command::Play => self.playing = true,
            Command::Pause => self.playing = false,
            Command::Reset => self.restart(self.with_live_edits()?).await?,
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

    pub(super) fn run_mut(&mut self, id: RunId) -> Result<&mut Run> {
        self.runs.iter_mut().find(|run| run.id == id).ok_or_else(|| anyhow::anyhow!("that run is gone"))
    }

    /// Trains for about one slice of time.
    pub async fn tick(&mut self) {
        let behind = self.in_step().map(|run| run.state.position.images).min().unwrap_or(u64::MAX);
        let goal = self.goal.map_or(u64::MAX, |(_, images)| images);
        let horizon = goal.min(behind.saturating_add(self.stride as u64));
        let arrives = self.goal.is_some() && horizon == goal;
        let paces = self.runs.iter().map(|run| self.keeps_in_step(run)).collect_vec();
        let running = self.runs.iter_mut().zip(paces).filter(|(run, _)| run.is_running());
        let (together, in_turn): (Vec<_>, Vec<_>) = running.partition(|(_, in_step)| *in_step);

        let (start, any_together) = (Instant::now(), !together.is_empty());
        for_each(together, async |(run, _)| {
            let steps =
                horizon.saturating_sub(run.state.position.images).div_ceil(run.state.settings.images_per_step());
            run.advance(steps, arrives).await;
        })
        .await;
        if any_together && !arrives {
            adapt(&mut self.stride, start.elapsed());
        }
        for_each(in_turn.into_iter().take(self.window).collect(), async |(run, _)| {
            let start = Instant::now();
            run.advance(run.burst as u64, false).await;
            adapt(&mut run.burst, start.elapsed());
        })
        .await;

        self.inspect().await;
        self.report();
        if let Some((ticket, _)) = self.goal.take_if(|_| arrives) {
            self.events.push(Event::Done { ticket, error: None });
        }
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
    fn replayable(&self) -> Experiment {
        let with_changes = |(entry, settings): (usize, &Settings)| {
            let runs = self.runs.iter().filter(|run| run.spec.entry == entry);
            let changes = runs.map(|run| &run.state.settings.changes).max_by_key(|changes| changes.len());
            Settings { changes: changes.cloned().unwrap_or_default(), ..settings.clone() }
        };
        Experiment { runs: self.entries.iter().enumerate().map(with_changes).collect() }
    }

    /// Gathers the runs' events, and adds the roster if it changed.
    pub(super) fn report(&mut self) {
        self.events.extend(self.runs.iter_mut().flat_map(|run| run.events.drain(..)));
        self.playing &= self.runs.iter().any(Run::is_running);
        let runs = self.runs.iter().map(Run::info).collect();
        let roster =
            Roster { experiment: self.replayable(), runs, playing: self.playing, can_undo: !self.undo.is_empty() };
        if self.told.as_ref() != Some(&roster) {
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
