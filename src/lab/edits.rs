//! The commands that change the runs. Each checks everything before it changes anything.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{
    run::Run,
    run_set::{Pacing, RunSet},
};
use crate::{
    experiment::{Action, Effect, Experiment, Key, Setting, Settings},
    findings::cure,
    record::{RunId, Status},
};

/// An entry's settings with the changes made by hand, and then `values`, as part of them.
pub(super) fn absorbing(set: &RunSet, entry: usize, values: &[Setting]) -> Result<Settings> {
    let furthest = set.runs_of(entry).max_by_key(|run| run.state.position.step).context("that run is gone")?;
    let mut settings =
        Settings { changes: furthest.state.log.scheduled().cloned().collect(), ..set.entries[entry].clone() };
    furthest.state.log.by_hand().for_each(|change| settings.absorb(change.step, change.action.values()));
    settings.absorb(furthest.state.position.step, values);
    Ok(settings)
}

/// Starts one entry or all from step 0, with their settings as they now stand and `values` on top.
pub(super) async fn start_again(set: &mut RunSet, entry: Option<usize>, values: &[Setting]) -> Result<()> {
    let chosen = |index: usize| entry.is_none_or(|entry| entry == index);
    let settings = |index| if chosen(index) { absorbing(set, index, values) } else { Ok(set.entries[index].clone()) };
    let experiment = Experiment { runs: (0..set.entries.len()).map(settings).try_collect()? };
    set.restart(experiment, chosen).await
}

/// The part of an action that changes one of the chosen runs, if any does.
pub(super) fn effective(set: &RunSet, action: Action, chosen: impl Fn(&Run) -> bool) -> Option<Action> {
    let Action::Set(values) = action else { return Some(action) };
    let differs = |value: &Setting, run: &Run| {
        let key = value.key();
        let current = if key.effect() == Effect::Live { &run.state.settings } else { &set.entries[run.spec.entry] };
        // A file may have changed under the same name.
        value.file().is_some() || current.get(key) != *value
    };
    let wanted = Settings::default().with(&values);
    let last_values = values.iter().map(Setting::key).unique().map(|key| wanted.get(key));
    let changing =
        last_values.filter(|value| set.runs.iter().any(|run| chosen(run) && differs(value, run))).collect_vec();
    (!changing.is_empty()).then_some(Action::Set(changing))
}

/// Takes an action that [`effective`] has passed. A run in trouble first goes back to where it was learning.
pub(super) async fn act(set: &mut RunSet, entry: Option<usize>, action: &Action) -> Result<()> {
    let chosen = |run: &Run| entry.is_none_or(|entry| run.spec.entry == entry);
    // A sweep's cells are at different steps, and seeds, which share their changes, cannot go back to different ones.
    let can_go_on =
        |run: &Run| run.spec.cell.is_empty() && (!run.is_in_trouble() || set.runs_of(run.spec.entry).count() == 1);
    if action.restarting_key().is_some() || !set.runs.iter().filter(|run| chosen(run)).all(can_go_on) {
        ensure!(
            *action != Action::Recalibrate,
            "a sweep, or seeds of which one has stopped, cannot be recalibrated; add `recalibrated` to `measure` instead"
        );
        let mut swept = set.runs.iter().filter(|run| chosen(run)).flat_map(|run| &run.spec.cell).map(Setting::key);
        if let Some(key) = swept.find(|key| action.sets(*key) && !action.sets(Key::Sweep)) {
            bail!("`{key}` is swept; change or end the `sweep` first");
        }
        set.library.contents.forget(|name| action.values().iter().filter_map(Setting::file).any(|file| file == name));
        return start_again(set, entry, action.values()).await;
    }
    // Under new ids, so that Undo still finds the records of the runs that they replace.
    let mut returned = Vec::new();
    for index in set.runs.iter().positions(|run| chosen(run) && run.is_in_trouble()).collect_vec() {
        let id = set.new_id();
        returned.push((index, set.runs[index].gone_back(id)));
    }
    let staying = set.runs.iter().filter(|run| !(chosen(run) && run.is_in_trouble()));
    let runs = staying.chain(returned.iter().map(|(_, run)| run));
    set.window = set.check(runs.map(|run| (run, chosen(run).then_some(action))))?;
    returned.into_iter().for_each(|(index, run)| set.runs[index] = run);
    let overriding =
        set.runs.iter().filter(|run| chosen(run)).flat_map(|run| run.state.log.to_come()).find_map(|change| {
            Some((change.step, action.values().iter().map(Setting::key).find(|key| change.action.sets(*key))?))
        });
    if let Some((step, key)) = overriding.filter(|_| set.pacing == Pacing::Together) {
        set.notices.push(format!(
            "This holds only until step {step}, where the experiment has a change of its own to the {}.",
            key.label()
        ));
    }
    for run in set.runs.iter_mut().filter(|run| chosen(run) && *action != Action::Set(Vec::new())) {
        run.act(action).await;
    }
    Ok(())
}

pub(super) async fn recover(set: &mut RunSet, id: RunId) -> Result<()> {
    let info = set.run_mut(id)?.info();
    let cure = cure(&info).context("that run has not diverged")?;
    if set.runs_of(info.entry).count() == 1 {
        return act(set, Some(info.entry), &Action::Set(cure.values)).await;
    }
    // Seeds share their changes, so all start again.
    let mut experiment = Experiment { runs: set.entries.clone() };
    let kept = info.log.replay(info.last_good.map_or(0, |good| good.changes)).changes;
    let entry = &mut experiment.runs[info.entry];
    entry.changes = kept;
    entry.absorb(u64::MAX, &cure.values);
    set.restart(experiment, |entry| entry == info.entry).await
}

pub(super) fn remove(set: &mut RunSet, entry: usize) -> Result<()> {
    ensure!(entry < set.entries.len(), "that run is gone");
    ensure!(set.entries.len() > 1, "the last run cannot be removed");
    set.entries.remove(entry);
    set.runs.retain(|run| run.spec.entry != entry);
    set.runs.iter_mut().filter(|run| run.spec.entry > entry).for_each(|run| run.spec.entry -= 1);
    Ok(())
}

pub(super) async fn cancel_sweep(set: &mut RunSet) -> Result<()> {
    for run in set.runs.iter_mut().filter(|run| run.is_running() && !run.spec.cell.is_empty()) {
        run.rest().await?;
        run.state.status = Status::Cancelled;
    }
    Ok(())
}
