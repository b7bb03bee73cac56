//! A change with an unchanged copy beside it, which shows what the change did.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{
    edits::{act, remove},
    forks::{copy, free_name},
    run_set::RunSet,
};
use crate::{
    experiment::{Action, Experiment, Settings},
    findings::SETTLING_STEPS,
};

fn copy_of(set: &RunSet, entry: usize) -> Option<usize> {
    let name = &set.entries.get(entry)?.name;
    set.entries.iter().position(|other| other.unchanged_copy_of.as_ref() == Some(name))
}

pub(super) async fn compare(set: &mut RunSet, mut entry: usize, action: &Action) -> Result<()> {
    let lead = set.runs_of(entry).next().context("that run is gone")?;
    let old = copy_of(set, entry);
    // A run that starts again or goes back no longer shares a past with its copy.
    if action.restarting_key().is_some()
        || !lead.spec.cell.is_empty()
        || set.runs_of(entry).any(|run| run.is_in_trouble())
    {
        act(set, Some(entry), action).await?;
        return old.map_or(Ok(()), |old| remove(set, old));
    }
    set.runs_of(entry).try_for_each(|run| run.check(Some(action)).map(|_| ()))?;
    if action.only_sets_the_test() {
        for entry in [entry].into_iter().chain(old) {
            act(set, Some(entry), action).await?;
        }
        return Ok(());
    }
    // Changes in quick succession count as one.
    let last_change = lead.state.log.taken().rfind(|change| !change.action.only_sets_the_test());
    let is_settled = last_change.is_none_or(|change| change.step + SETTLING_STEPS <= lead.state.position.step);
    if let Some(old) = old.filter(|_| is_settled) {
        remove(set, old)?;
        entry -= usize::from(old < entry);
    }
    if old.is_none() || is_settled {
        let original = &set.entries[entry];
        let settings = Settings {
            name: free_name(set, "unchanged"),
            unchanged_copy_of: Some(original.name.clone()),
            ..original.clone()
        };
        let sources = set.runs.iter().positions(|run| run.spec.entry == entry).collect_vec();
        if let Err(error) = copy(set, &sources, settings, None).await {
            set.notices.push(format!("The change has no unchanged copy beside it, because {error:#}."));
        }
    }
    act(set, Some(entry), action).await
}

pub(super) async fn end(set: &mut RunSet, entry: usize, keeps_change: bool) -> Result<()> {
    let copy = copy_of(set, entry).context("that run has no unchanged copy")?;
    if !keeps_change {
        let mut experiment = Experiment { runs: set.entries.clone() };
        experiment.runs[entry] =
            Settings { name: set.entries[entry].name.clone(), unchanged_copy_of: None, ..set.entries[copy].clone() };
        let specs = experiment.expand()?.into_iter().filter(|spec| spec.entry == entry);
        let mut heirs = Vec::new();
        for (source, spec) in
            set.runs.iter().positions(|run| run.spec.entry == copy).collect_vec().into_iter().zip(specs)
        {
            let id = set.new_id();
            set.runs[source].snapshot().await?;
            heirs.push(set.runs[source].forked(id, spec));
        }
        set.runs.retain(|run| run.spec.entry != entry);
        set.admit(experiment, heirs).await;
    }
    remove(set, copy)
}
