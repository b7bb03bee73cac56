//! The commands that add a run beside the others.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    edits::{absorbing, effective},
    run::Run,
    run_set::RunSet,
};
use crate::experiment::{Action, Experiment, FORK, Setting, Settings};

/// `wanted` if no entry has that name, and else a fork's name.
pub(super) fn free_name(set: &RunSet, wanted: &str) -> String {
    let stem = wanted.split(FORK).next().unwrap_or_default();
    let is_free = |name: &String| {
        let mut taken = set.entries.iter().map(|entry| &entry.name).chain(set.runs.iter().map(|run| &run.spec.group));
        taken.all(|taken| !taken.eq_ignore_ascii_case(name))
    };
    let mut names = [wanted.to_owned()].into_iter().chain((1..).map(|number| format!("{stem}{FORK}{number}")));
    names.find(is_free).expect("some number is free")
}

pub(super) async fn add(set: &mut RunSet, settings: Settings) -> Result<()> {
    let newcomer = set.entries.len();
    let mut runs = set.entries.clone();
    set.library.contents.forget(|name| settings.init.as_deref() == Some(name));
    runs.push(Settings { name: free_name(set, &settings.name), unchanged_copy_of: None, ..settings });
    set.restart(Experiment { runs }, |entry| entry == newcomer).await
}

pub(super) async fn fork(set: &mut RunSet, entry: usize, cell: &[Setting], action: Option<Action>) -> Result<()> {
    let is_source = |run: &Run| run.spec.entry == entry && run.spec.cell == cell;
    // A cell's seeds are at different steps, so they could not share a change.
    let sources = set.runs.iter().positions(is_source).take(if cell.is_empty() { usize::MAX } else { 1 }).collect_vec();
    let lead = &set.runs[*sources.first().context("that run is gone")?];
    ensure!(
        sources.iter().all(|source| !set.runs[*source].is_in_trouble()),
        "a stopped run cannot be forked; go back first"
    );
    let name = free_name(set, &lead.spec.group);
    let settings = match cell {
        [] => Settings { name, unchanged_copy_of: None, ..set.entries[entry].clone() },
        _ => Settings { name, sweep: Vec::new(), seeds: 1, ..lead.spec.settings.clone() },
    };
    let action = action.and_then(|action| effective(set, action, is_source));
    let newcomer = set.entries.len();
    let mut experiment = Experiment { runs: set.entries.clone() };
    if let Some(values) = action.as_ref().filter(|action| action.restarting_key().is_some()).map(Action::values) {
        if !cell.is_empty() {
            return add(set, settings.with(values)).await;
        }
        // The two cannot share a past, so they race from the start.
        experiment.runs[entry] = absorbing(set, entry, &[])?;
        experiment.runs.push(Settings {
            name: settings.name,
            unchanged_copy_of: None,
            ..absorbing(set, entry, values)?
        });
        return set.restart(experiment, |index| index == entry || index == newcomer).await;
    }
    copy(set, &sources, settings, action).await
}

/// Adds an entry whose runs are copies of those at these positions, and take the action.
pub(super) async fn copy(
    set: &mut RunSet,
    sources: &[usize],
    settings: Settings,
    action: Option<Action>,
) -> Result<()> {
    let newcomer = set.entries.len();
    let mut experiment = Experiment { runs: set.entries.clone() };
    experiment.runs.push(settings);
    let mut forks = Vec::new();
    for (source, spec) in sources.iter().zip(experiment.expand()?.into_iter().filter(|spec| spec.entry == newcomer)) {
        let id = set.new_id();
        let source = &mut set.runs[*source];
        source.snapshot().await?;
        forks.push(source.forked(id, spec));
    }
    let copies = forks.iter().map(|fork| (fork, action.as_ref()));
    set.window = set.check(set.runs.iter().map(|run| (run, None)).chain(copies))?;
    for mut fork in forks {
        fork.reopen();
        match &action {
            Some(action) => fork.act(action).await,
            None => fork.advance(0, true).await,
        }
        set.runs.push(fork);
    }
    set.entries = experiment.runs;
    // The record is copied now, before the source does anything more.
    set.gather_updates();
    Ok(())
}
