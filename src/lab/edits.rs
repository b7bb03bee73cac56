//! The commands that change what the lab holds. Each checks everything before it changes anything.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    Lab, RunId,
    engine::architecture,
    run::{Run, State},
    scheduler::Pacing,
};
use crate::{
    experiment::{Action, Effect, Experiment, Key, RunSpec, Settings, Value, edit},
    net::Plan,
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
    fn new_id(&mut self) -> RunId {
        self.next_id += 1;
        RunId(self.next_id)
    }

    async fn new_run(&mut self, spec: RunSpec) -> Result<Run> {
        let feed = self.library.feed(&spec.settings).await?;
        let weights = self.library.start_weights(&spec.settings, &architecture(&spec.settings, &feed)?).await?;
        Ok(Run::new(self.new_id(), spec, feed, weights, self.backend.clone(), self.pacing == Pacing::Together))
    }

    /// Checks runs, each with the action that it is about to take, and returns how many may take turns at once.
    fn check<'a>(&self, runs: impl Iterator<Item = (&'a Run, Option<&'a Action>)>) -> Result<usize> {
        let (runs, mut together, mut largest_in_turn) = (runs.collect_vec(), 0.0, 1.0f64);
        for (run, action) in &runs {
            let bytes = naming(run.check(*action), &run.spec.name, runs.len())?;
            if self.keeps_in_step(run) { together += bytes } else { largest_in_turn = largest_in_turn.max(bytes) }
        }
        Plan::check_budget(together + largest_in_turn)?;
        Ok((((Plan::MEMORY_BUDGET - together) / largest_in_turn) as usize).clamp(1, threads()))
    }

    pub(super) async fn restart(&mut self, experiment: Experiment) -> Result<()> {
        let (specs, mut runs) = (experiment.expand()?, Vec::new());
        for spec in &specs {
            runs.push(naming(self.new_run(spec.clone()).await, &spec.name, specs.len())?);
        }
        self.window = self.check(runs.iter().map(|run| (run, None)))?;
        (self.entries, self.runs) = (experiment.runs, runs);
        self.undo.clear();
        for index in 0..self.runs.len() {
            if self.keeps_in_step(&self.runs[index]) {
                self.runs[index].advance(0, true).await;
            }
        }
        Ok(())
    }

    fn first_of(&self, entry: usize) -> Result<&Run> {
        self.runs.iter().find(|run| run.spec.entry == entry).context("that run is gone")
    }

    /// The experiment with the edits made by hand as its settings from the start.
    pub(super) fn with_live_edits(&self) -> Result<Experiment> {
        let edited = |(entry, settings): (usize, &Settings)| settings.edited(&self.first_of(entry)?.state.live_edits);
        Ok(Experiment { runs: self.entries.iter().enumerate().map(edited).try_collect()? })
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
            if self.runs.iter().any(|run| chosen(run) && current(run) != key.text(&typed)) {
                essential.push(edit(key.name, key.text(&typed)));
                live &= key.effect == Effect::Live;
            }
        }
        Ok((Action::Set(essential), live))
    }

    pub(super) async fn act(&mut self, entry: Option<usize>, action: Action) -> Result<()> {
        let chosen = |run: &Run| entry.is_none_or(|entry| run.spec.entry == entry);
        let (action, live) = self.essence(action, chosen)?;
        // A sweep's cells are at different steps, and a diverged run has no next one: those start again.
        let can_go_on = |run: &Run| run.spec.cell.is_empty() && run.state.status.trouble().is_none();
        let goes_on = live && self.runs.iter().filter(|run| chosen(run)).all(can_go_on);
        match &action {
            Action::Set(edits) if edits.is_empty() => return Ok(()),
            Action::Set(edits) if !goes_on => {
                let mut experiment = self.with_live_edits()?;
                for (_, settings) in experiment
                    .runs
                    .iter_mut()
                    .enumerate()
                    .filter(|(index, _)| entry.is_none_or(|entry| entry == *index))
                {
                    *settings = settings.edited(edits)?;
                }
                return self.restart(experiment).await;
            }
            _ => ensure!(
                goes_on,
                "a sweep or a stopped run cannot be recalibrated; add `recalibrated` to `measure` instead"
            ),
        }
        self.window = self.check(self.runs.iter().map(|run| (run, chosen(run).then_some(&action))))?;
        self.remember().await?;
        for run in self.runs.iter_mut().filter(|run| chosen(run)) {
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
            let mut experiment = self.with_live_edits()?;
            experiment.runs.push(Settings { name, ..experiment.runs[entry].edited(edits)? });
            return self.restart(experiment).await;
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
        let run = self.run_mut(id)?;
        let (entry, slower) =
            (run.spec.entry, Action::Set(vec![edit("lr", format!("{:.2e}", run.state.settings.lr / 10.0))]));
        // Several seeds share one list of changes, so they cannot go back to different moments.
        if self.runs.iter().filter(|run| run.spec.entry == entry).count() == 1 {
            self.run_mut(id)?.take_refuge();
            self.undo.clear();
        }
        self.act(Some(entry), slower).await
    }
}
