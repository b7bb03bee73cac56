//! How the runs share time.

use std::{collections::HashMap, time::Duration};

use itertools::Itertools;
use web_time::Instant;

use super::{run::Run, run_set::RunSet};
use crate::record::RunId;

/// How long the lab trains before it reports and listens again.
const SLICE: Duration = Duration::from_millis(40);

/// A `Step` in progress.
struct Goal {
    ticket: u32,
    steps: HashMap<RunId, u64>,
}

#[derive(Default)]
pub(super) struct Scheduler {
    pub playing: bool,
    pub suspended: bool,
    goal: Option<Goal>,
    /// Images that fill a slice, as last measured.
    stride: f64,
}

/// Scales an amount of work toward what fills a slice.
fn adapt(amount: &mut f64, took: Duration) {
    *amount = (amount.max(1.0) * (SLICE.as_secs_f64() / took.as_secs_f64().max(1e-5)).clamp(0.25, 4.0)).max(1.0);
}

/// The runs whose turn it is: all that keep in step, and the first few of the rest.
fn active(set: &RunSet) -> impl Iterator<Item = &Run> {
    let running = || set.runs.iter().filter(|run| run.is_running() && !run.has_arrived());
    running()
        .filter(|run| set.keeps_in_step(run))
        .chain(running().filter(|run| !set.keeps_in_step(run)).take(set.window))
}

/// The step that each active run is to reach. Runs in step all see as many images as `steps` of the largest batch.
fn steps_after(set: &RunSet, steps: u64) -> HashMap<RunId, u64> {
    let in_step = || active(set).filter(|run| set.keeps_in_step(run));
    let largest = in_step().map(|run| run.state.settings.images_per_step()).max().unwrap_or(0);
    let behind = in_step().map(|run| run.state.position.images).min().unwrap_or(0);
    let images = behind.saturating_add(steps.saturating_mul(largest));
    let more = |run: &Run| if set.keeps_in_step(run) { run.steps_to_see(images) } else { steps };
    active(set).map(|run| (run.id, run.state.position.step.saturating_add(more(run)))).collect()
}

impl Scheduler {
    pub fn is_busy(&self) -> bool {
        (self.playing && !self.suspended) || self.goal.is_some()
    }

    /// The ticket of the `Step` that is under way.
    pub fn stepping(&self) -> Option<u32> {
        self.goal.as_ref().map(|goal| goal.ticket)
    }

    /// `until` gives the images after which an entry's runs stop, if they do.
    pub fn play(&mut self, set: &mut RunSet, until: impl Fn(usize) -> Option<u64>) {
        set.runs.iter_mut().for_each(|run| run.until = until(run.spec.entry));
        self.playing = true;
    }

    pub fn step(&mut self, set: &mut RunSet, ticket: u32, steps: u64) {
        set.runs.iter_mut().for_each(|run| run.until = None);
        self.playing = false;
        self.goal = Some(Goal { ticket, steps: steps_after(set, steps) });
    }

    /// Returns its ticket.
    pub fn end_step(&mut self) -> Option<u32> {
        self.goal.take().map(|goal| goal.ticket)
    }

    pub fn stop_if_idle(&mut self, set: &RunSet) {
        self.playing &= active(set).next().is_some();
    }

    /// A command may change what a step costs.
    pub fn forget_pace(&mut self) {
        self.stride = 1.0;
    }

    /// Says whether all runs have reached their stops.
    pub async fn train_slice(&mut self, set: &mut RunSet) -> bool {
        let start = Instant::now();
        let mut is_done = self.take_turns(set).await;
        // A report costs time for every run, so short runs that take turns share one.
        while self.goal.is_none()
            && start.elapsed() < SLICE / 2
            && active(set).next().is_some_and(|run| !set.keeps_in_step(run))
        {
            is_done = self.take_turns(set).await;
        }
        is_done
    }

    /// Gives each active run one turn.
    async fn take_turns(&mut self, set: &mut RunSet) -> bool {
        let stops: HashMap<RunId, u64> = match &self.goal {
            Some(goal) => goal.steps.clone(),
            None => active(set).map(|run| (run.id, u64::MAX)).collect(),
        };
        let paces = set.runs.iter().map(|run| set.keeps_in_step(run)).collect_vec();
        let due = set.runs.iter_mut().zip(paces).filter(|(run, _)| run.is_running() && stops.contains_key(&run.id));
        let (together, in_turn): (Vec<_>, Vec<_>) = due.partition(|(_, in_step)| *in_step);
        let left = |run: &Run| stops[&run.id] - run.state.position.step;
        // Returns whether the run has reached its stop.
        let advance = async |run: &mut Run, steps: u64| {
            let arrives = steps >= left(run);
            run.advance(steps.min(left(run)), arrives).await;
            arrives
        };

        let behind = together.iter().filter(|(run, _)| left(run) > 0).map(|(run, _)| run.state.position.images).min();
        let horizon = behind.unwrap_or(0).saturating_add(self.stride.max(1.0) as u64);
        let start = Instant::now();
        for_each(together, async |(run, _)| _ = advance(run, run.steps_to_see(horizon)).await).await;
        let took = start.elapsed();
        for_each(in_turn, async |(run, _)| {
            let start = Instant::now();
            if !advance(run, run.burst as u64).await {
                adapt(&mut run.burst, start.elapsed());
            }
        })
        .await;

        let is_done = set.runs.iter().all(|run| !run.is_running() || !stops.contains_key(&run.id) || left(run) == 0);
        // A slice that a stop cut short says nothing about the pace.
        let is_filled = active(set).any(|run| set.keeps_in_step(run) && run.state.position.images >= horizon);
        if behind.is_some() && is_filled && !is_done {
            adapt(&mut self.stride, took);
        }
        is_done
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
