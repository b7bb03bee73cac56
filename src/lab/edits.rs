//! The commands that change what the lab holds. Each checks everything before it changes anything.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{
    Event, Lab, RunId,
    engine::architecture,
    run::{Run, State},
    scheduler::Pacing,
};
use crate::{
    data::{Feed, file_name, plain_name},
    experiment::{Action, Edits, Effect, Experiment, Key, RunSpec, Settings, Value, edit, is_built_in, with_implied},
    net::{Plan, Weights, difference_from_saved},
};

const UNDO_DEPTH: usize = 20;

/// The lab just before a change.
pub(super) struct Snapshot {
    entries: Vec<Settings>,
    states: Vec<(RunId, State)>,
}

fn threads() -> usize {
    #[cfg(not(target_arch = "wasm32"))]
    return rayon::current_num_threads();
    #[cfg(target_arch = "wasm32")]
    1
}

/// Names the run in an error, where there are several to tell apart.
fn naming<T>(result: Result<T>, name: &str, among: usize) -> Result<T> {
    if among > 1 { result.with_context(|| format!("run `{name}`")) } else { result }
}

impl Lab {
    pub(super) fn new_id(&mut self) -> RunId {
        self.next_id += 1;
        RunId(self.next_id)
    }

    pub(super) fn run_from(&mut self, spec: RunSpec, feed: Feed, weights: Weights) -> Run {
        Run::new(self.new_id(), spec, feed, weights, self.backend.clone(), self.pacing == Pacing::Together)
    }

    fn notify(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    pub(super) async fn new_run(&mut self, mut spec: RunSpec) -> Result<Run> {
        let feed = self.library.feed(&spec.settings).await?;
        let (images, usual) = (feed.train_labels().len(), Settings::default().batch);
        if spec.settings.batch == usual && images < usual && spec.cell.iter().all(|(key, _)| key != "batch") {
            spec.settings.batch = images;
            self.notify(format!("There are only {images} training images, so a batch is {images}, not {usual}."));
        }
        let weights = match &spec.settings.init {
            Some(name) => self
                .start_weights(name, &spec.settings, &feed)
                .await
                .with_context(|| format!("`init`: {}", plain_name(name)))?,
            None => Weights::default(),
        };
        Ok(self.run_from(spec, feed, weights))
    }

    async fn start_weights(&mut self, name: &str, settings: &Settings, feed: &Feed) -> Result<Weights> {
        let (bytes, net) = (self.library.start(name).await?, architecture(settings, feed)?);
        let weights = Weights::from_safetensors(&bytes, &net);
        let Some(difference) = difference_from_saved(&bytes, &net, settings) else { return weights };
        self.notify(format!("{} {difference}.", file_name(name)));
        weights.with_context(|| format!("it {difference}"))
    }

    async fn new_runs(&mut self, experiment: &Experiment, chosen: impl Fn(usize) -> bool) -> Result<Vec<Run>> {
        let (specs, mut fresh) = (experiment.expand()?, Vec::new());
        for spec in specs.iter().filter(|spec| chosen(spec.entry)) {
            fresh.push(naming(self.new_run(spec.clone()).await, &spec.name, specs.len())?);
        }
        Ok(fresh)
    }

    pub(super) async fn check_experiment(&mut self, experiment: &Experiment) -> Result<()> {
        let runs = self.new_runs(experiment, |_| true).await?;
        self.check(runs.iter().map(|run| (run, None))).map(|_| ())
    }

    /// Checks runs, each with the action that it is about to take, and returns how many may take turns at once.
    pub(super) fn check<'a>(&self, runs: impl Iterator<Item = (&'a Run, Option<&'a Action>)>) -> Result<usize> {
        let (runs, mut together, mut largest_in_turn) = (runs.collect_vec(), 0.0, 1.0f64);
        for (run, action) in &runs {
            let bytes = naming(run.check(*action), &run.spec.name, runs.len())?;
            if self.keeps_in_step(run) { together += bytes } else { largest_in_turn = largest_in_turn.max(bytes) }
        }
        Plan::check_budget(together + largest_in_turn)?;
        Ok((((Plan::MEMORY_BUDGET - together) / largest_in_turn) as usize).clamp(1, threads()))
    }

    /// Makes `experiment` the lab's, and starts the chosen entries from step 0. The others go on as they are.
    pub(super) async fn restart(&mut self, experiment: Experiment, chosen: impl Fn(usize) -> bool) -> Result<()> {
        let fresh = self.new_runs(&experiment, &chosen).await?;
        let kept = self.runs.iter().filter(|run| !chosen(run.spec.entry));
        self.window = self.check(kept.chain(&fresh).map(|run| (run, None)))?;
        self.runs.retain(|run| !chosen(run.spec.entry));
        self.admit(experiment, fresh).await;
        Ok(())
    }

    /// Adds runs that have passed their checks.
    pub(super) async fn admit(&mut self, mut experiment: Experiment, mut fresh: Vec<Run>) {
        for run in fresh.iter().unique_by(|run| (&run.spec.settings.data, run.spec.settings.image_size)) {
            let data = (run.spec.settings.data.clone(), run.spec.settings.image_size);
            self.events.push(Event::Described { data, preview: run.feed.dataset.preview() });
        }
        for run in &mut fresh {
            if self.keeps_in_step(run) {
                run.advance(0, run.state.position.step == 0).await;
            }
        }
        self.runs.append(&mut fresh);
        self.runs.sort_by_key(|run| run.spec.entry);
        let in_use: HashSet<&str> = experiment.files().map(|name| name.as_str()).collect();
        self.library.contents.forget(|name| !in_use.contains(name));
        self.entries = experiment.runs;
        self.undo.clear();
    }

    fn first_of(&self, entry: usize) -> Result<&Run> {
        self.runs_of(entry).next().context("that run is gone")
    }

    pub(super) fn runs_of(&self, entry: usize) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.spec.entry == entry)
    }

    /// An entry's settings with the edits made by hand, and then `edits`, as part of them.
    fn absorbing(&self, entry: usize, edits: &Edits) -> Result<Settings> {
        let furthest = self.runs_of(entry).max_by_key(|run| run.state.position.step).context("that run is gone")?;
        let mut settings = self.entries[entry].clone();
        for (step, earlier) in &furthest.state.live_edits {
            settings.absorb(*step, earlier)?;
        }
        settings.absorb(furthest.state.position.step, edits)?;
        Ok(settings)
    }

    /// Starts one entry or all from step 0, with their settings as they now stand and `edits` on top.
    pub(super) async fn start_again(&mut self, entry: Option<usize>, edits: &Edits) -> Result<()> {
        let chosen = |index: usize| entry.is_none_or(|entry| entry == index);
        let settings =
            |index| if chosen(index) { self.absorbing(index, edits) } else { Ok(self.entries[index].clone()) };
        let experiment = Experiment { runs: (0..self.entries.len()).map(settings).try_collect()? };
        self.restart(experiment, chosen).await
    }

    async fn remember(&mut self) -> Result<()> {
        let mut states = Vec::new();
        for run in &mut self.runs {
            states.push((run.id, run.snapshot().await?));
        }
        self.undo.push(Snapshot { entries: self.entries.clone(), states });
        self.undo.drain(..self.undo.len().saturating_sub(UNDO_DEPTH));
        Ok(())
    }

    /// The action with only the edits that change one of the chosen runs, in their usual spelling, and whether all are live.
    fn essence(&self, action: Action, chosen: impl Fn(&Run) -> bool) -> Result<(Action, bool)> {
        let Action::Set(edits) = action else { return Ok((action, true)) };
        let edits = with_implied(&edits);
        let (typed, mut essential, mut live) = (Settings::default().edited(&edits)?, Vec::new(), true);
        for key in edits
            .iter()
            .map(|(name, _)| Key::find(name))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .unique_by(|key| key.name)
        {
            let current = |run: &Run| {
                key.text(if key.effect == Effect::Live { &run.state.settings } else { &self.entries[run.spec.entry] })
            };
            // A file may have changed under the same name.
            let names_file =
                (key.name == "data" && !is_built_in(&typed.data)) || (key.name == "init" && typed.init.is_some());
            if self.runs.iter().any(|run| chosen(run) && (names_file || current(run) != key.text(&typed))) {
                essential.push(edit(key.name, key.text(&typed)));
                live &= key.effect == Effect::Live;
            }
        }
        Ok((Action::Set(essential), live))
    }

    pub(super) async fn act(&mut self, entry: Option<usize>, action: Action) -> Result<()> {
        let chosen = |run: &Run| entry.is_none_or(|entry| run.spec.entry == entry);
        let (action, live) = self.essence(action, chosen)?;
        // A sweep's cells are at different steps, and seeds, which share their changes, cannot go back to different ones.
        let can_go_on = |run: &Run| {
            run.spec.cell.is_empty()
                && (run.state.status.trouble().is_none() || self.runs_of(run.spec.entry).count() == 1)
        };
        let goes_on = live && self.runs.iter().filter(|run| chosen(run)).all(can_go_on);
        match &action {
            Action::Set(edits) if edits.is_empty() => return Ok(()),
            Action::Set(edits) if !goes_on => {
                let mut swept = self.runs.iter().filter(|run| chosen(run)).flat_map(|run| &run.spec.cell);
                let sets = |key: &str| edits.iter().any(|(edited, _)| edited == key);
                if let Some((key, _)) = swept.find(|(key, _)| sets(key) && !sets("sweep")) {
                    bail!("`{key}` is swept; change or end the `sweep` first");
                }
                self.library.contents.forget(|name| edits.iter().any(|(_, value)| value == name));
                return self.start_again(entry, edits).await;
            }
            _ => ensure!(
                goes_on,
                "a sweep, or seeds of which one has stopped, cannot be recalibrated; add `recalibrated` to `measure` instead"
            ),
        }
        self.window = self.check(self.runs.iter().map(|run| (run, chosen(run).then_some(&action))))?;
        self.remember().await?;
        for run in self.runs.iter_mut().filter(|run| chosen(run)) {
            if run.state.status.trouble().is_some() {
                run.take_refuge();
                // Going back cuts off history that an undo would need.
                self.undo.clear();
            }
            run.act(&action).await;
        }
        Ok(())
    }

    pub(super) async fn fork(&mut self, entry: usize, action: Option<Action>) -> Result<()> {
        let of_entry = |run: &Run| run.spec.entry == entry;
        ensure!(self.first_of(entry)?.spec.cell.is_empty(), "a sweep cannot be forked; end it first");
        ensure!(
            self.runs.iter().filter(|run| of_entry(run)).all(|run| run.state.status.trouble().is_none()),
            "a stopped run cannot be forked; go back first"
        );
        let (action, live) = match action {
            Some(action) => self
                .essence(action, of_entry)
                .map(|(action, live)| (Some(action).filter(|action| !action.show().is_empty()), live))?,
            None => (None, true),
        };
        let stem = self.entries[entry].name.split(" fork ").next().unwrap_or_default().to_owned();
        let is_free = |name: &String| self.entries.iter().all(|entry| !entry.name.eq_ignore_ascii_case(name));
        let name = (1..).map(|number| format!("{stem} fork {number}")).find(is_free).expect("some number is free");
        if let (Some(Action::Set(edits)), false) = (&action, live) {
            // The two cannot share a past, so they race from the start.
            let (mut runs, newcomer) = (self.entries.clone(), self.entries.len());
            runs[entry] = self.absorbing(entry, &Edits::new())?;
            runs.push(Settings { name, ..self.absorbing(entry, edits)? });
            return self.restart(Experiment { runs }, |index| index == entry || index == newcomer).await;
        }
        let mut experiment = Experiment { runs: self.entries.clone() };
        experiment.runs.push(Settings { name, ..self.entries[entry].clone() });
        let specs = experiment.expand()?.into_iter().filter(|spec| spec.entry == self.entries.len()).collect_vec();
        let copies = self.runs.iter().filter(|run| of_entry(run)).map(|run| (run, action.as_ref()));
        self.window = self.check(self.runs.iter().map(|run| (run, None)).chain(copies))?;
        self.remember().await?;
        for (source, spec) in self.runs.iter().positions(of_entry).collect_vec().into_iter().zip(specs) {
            let id = self.new_id();
            let mut fork = self.runs[source].forked(id, spec);
            if let Some(action) = &action {
                fork.act(action).await;
            }
            self.runs.push(fork);
        }
        self.entries = experiment.runs;
        Ok(())
    }

    pub(super) fn remove(&mut self, entry: usize) -> Result<()> {
        self.first_of(entry)?;
        ensure!(self.entries.len() > 1, "the last run cannot be removed");
        self.entries.remove(entry);
        self.runs.retain(|run| run.spec.entry != entry);
        self.runs.iter_mut().filter(|run| run.spec.entry > entry).for_each(|run| run.spec.entry -= 1);
        self.undo.clear();
        Ok(())
    }

    pub(super) fn undo(&mut self) -> Result<()> {
        let Snapshot { entries, states } = self.undo.pop().context("there is no change to undo")?;
        self.entries = entries;
        self.runs.retain(|run| states.iter().any(|(id, _)| *id == run.id));
        for (id, state) in states {
            self.run_mut(id)?.rewind(state);
        }
        Ok(())
    }

    pub(super) async fn recover(&mut self, id: RunId) -> Result<()> {
        let info = self.run_mut(id)?.info();
        self.act(Some(info.entry), info.cure().context("that run has not diverged")?.action).await
    }
}
