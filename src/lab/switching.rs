//! Moving to another experiment without retraining what the two have in common, as a lesson's steps do.

use anyhow::Result;

use super::run_set::RunSet;
use crate::experiment::{Experiment, Settings};

/// The run that `wanted` is a copy of, but for its name and a last change that is due just now.
fn parent_of(set: &RunSet, wanted: &Settings, current: &[Settings]) -> Option<usize> {
    let (change, earlier) = wanted.changes.split_last().filter(|_| wanted.seeds == 1 && wanted.sweep.is_empty())?;
    set.runs.iter().position(|run| {
        let own = &current[run.spec.entry];
        *own == Settings { name: own.name.clone(), changes: earlier.to_vec(), ..wanted.clone() }
            && earlier.iter().all(|earlier| earlier.step <= change.step)
            && run.state.position.step == change.step
            && !run.is_in_trouble()
    })
}

pub(super) async fn switch_to(set: &mut RunSet, experiment: Experiment) -> Result<()> {
    let current = set.replayable().runs;
    let place_of = |entry: usize| experiment.runs.iter().position(|wanted| *wanted == current[entry]);
    let mut fresh = Vec::new();
    for spec in experiment.expand()?.into_iter().filter(|spec| !current.contains(&experiment.runs[spec.entry])) {
        fresh.push(match parent_of(set, &spec.settings, &current) {
            Some(parent) => {
                let id = set.new_id();
                let parent = &mut set.runs[parent];
                let change = spec.settings.changes[spec.settings.changes.len() - 1].clone();
                parent.snapshot().await?;
                let mut fork = parent.forked(id, spec);
                fork.schedule(change, false);
                fork
            }
            None => set.new_run(spec).await?,
        });
    }
    let kept = set.runs.iter().filter(|run| place_of(run.spec.entry).is_some());
    set.window = set.check(kept.chain(&fresh).map(|run| (run, None)))?;
    set.runs.retain_mut(|run| place_of(run.spec.entry).map(|place| run.spec.entry = place).is_some());
    set.runs.iter_mut().for_each(|run| run.state.log.adopt_changes());
    set.admit(experiment, fresh).await;
    Ok(())
}
