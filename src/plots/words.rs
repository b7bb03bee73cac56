//! Numbers and differences, put briefly.

use itertools::Itertools;

use super::Member;
use crate::{
    experiment::{Action, Change, Effect, Key, Setting},
    norm::Norm,
    record::{Probe, RunRecord},
};

/// About three significant digits.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-3..1e5).contains(&size) {
        return format!("{value:.1e}").replace(".0e", "e").replace('-', "−");
    }
    let decimals = if size == 0.0 { 0 } else { (2.0 - size.log10().floor()).max(0.0) as usize };
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text }.replace('-', "−")
}

/// How one list of layers' normalizers departs from another, if it does.
fn describe_norms(from: &[Norm], to: &[Norm]) -> Option<String> {
    let changed = to.iter().enumerate().filter(|(index, norm)| from.get(*index) != Some(norm)).collect_vec();
    let counts = changed.iter().counts_by(|(_, norm)| *norm);
    let in_layers =
        |norm: &Norm| format!("{} in {} layer{}", norm.label(), counts[norm], if counts[norm] > 1 { "s" } else { "" });
    Some(match changed[..] {
        [] => return None,
        _ if to.iter().all_equal() => format!("all {}", to[0].label()),
        [(index, norm)] => format!("{} in layer {}", norm.label(), index + 1),
        _ => changed.iter().map(|(_, norm)| *norm).unique().map(in_layers).join(", "),
    })
}

/// A change as its mark on the time axis reads.
pub fn describe_change(change: &Change, history: &RunRecord) -> String {
    let Action::Set(values) = &change.action else { return "recalibrated".to_owned() };
    let start = history.probes.partition_point(|probe| probe.step < change.step);
    let mut around = history.probes[start..].iter().take_while(|probe| probe.step == change.step);
    let norms_of = |probe: &Probe| probe.sites.iter().map(|site| site.norm).collect_vec();
    let norms = around
        .next()
        .zip(around.last())
        .and_then(|(before, after)| describe_norms(&norms_of(before), &norms_of(after)));
    let others = values.iter().filter(|value| norms.is_none() || !value.key().places_normalizers());
    norms.iter().cloned().chain(others.map(Setting::in_words)).join(", ")
}

/// What sets each run apart from the others.
pub(super) fn describe_runs(all: &[Member<'_>]) -> Vec<String> {
    let first = all[0].norms();
    let norms_differ = all.iter().any(|other| other.norms() != first);
    let is_swept = |key: Key| all.iter().flat_map(|other| &other.info.cell).any(|value| value.key() == key);
    let is_left_out = |key: Key| {
        matches!(
            key,
            Key::Name
                | Key::UnchangedCopyOf
                | Key::Baseline
                | Key::Sweep
                | Key::Norm
                | Key::ProbeEvery
                | Key::ProbeAt
                | Key::Measure
        ) || is_swept(key)
            || (key.places_normalizers() && norms_differ)
    };
    let varies = |key: &Key| !is_left_out(*key) && !all.iter().map(|other| other.settings.get(*key)).all_equal();
    let varied =
        Key::ALL.iter().copied().filter(varies).sorted_by_key(|key| key.effect() == Effect::Live).collect_vec();
    let recalibrations = |run: &Member<'_>| run.changes().filter(|change| change.action == Action::Recalibrate).count();
    let fewest = all.iter().map(recalibrations).min().unwrap_or(0);
    let describe = |run: &Member<'_>| {
        let own = || run.norms().iter().unique().map(|norm| norm.label()).join(", ");
        let norms = norms_differ.then(|| describe_norms(&first, &run.norms()).unwrap_or_else(own));
        let keys = varied.iter().map(|key| run.settings.get(*key).in_words());
        let recalibrated = (recalibrations(run) > fewest).then(|| "recalibrated".to_owned());
        norms.into_iter().chain(keys).chain(recalibrated).join(", ")
    };
    all.iter().map(describe).collect()
}

/// 12,345
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}
