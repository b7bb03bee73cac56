//! What a change did, in a sentence or two, and the next thing to try.

use itertools::Itertools;

use super::{
    Comparison, Difference, findings,
    fixes::{grouped, replacing},
    with_layer,
};
use crate::{
    experiment::{Action, Effect, Key, Setting},
    norm::{Kind, Norm},
    record::{Metric, Probe, RunInfo},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// What was changed.
    pub headline: String,
    /// In a few words without numbers, so that it changes seldom enough to be read aloud.
    pub outcome: String,
    pub evidence: String,
    /// Whether accuracy is clearly better, or clearly worse.
    pub is_better: Option<bool>,
    /// The step that the two runs are averaged from, and their scores.
    pub scores: Option<(u64, Difference)>,
    pub next: Option<(String, Action)>,
}

/// Something that the run has not got yet: the most pressing finding's fix, or else a change worth seeing.
fn next_to_try(info: &RunInfo, probe: Option<&Probe>) -> Option<(String, Action)> {
    let fix = probe.and_then(|probe| findings(info, probe).into_iter().find_map(|finding| finding.fix));
    let first_estimating = (1..).zip(info.sites.iter()).find(|(_, site)| site.uses_estimates());
    let swap = first_estimating.map(|(number, site)| {
        (format!("GN in layer {number}"), with_layer(info, number, grouped(Kind::Group, site, false)))
    });
    let smaller = (info.settings.batch > 2).then(|| {
        let rate_batch = info.settings.lr_batch.or(Some(info.settings.images_per_step() as usize));
        ("a batch of 2".to_owned(), Action::Set(vec![Setting::Batch(2), Setting::LrBatch(rate_batch)]))
    });
    let starts_with_estimates = info.sites.first().is_some_and(|site| site.uses_estimates());
    // Once the first layer is mended, the next question is whether more of the same is better.
    let all = swap.is_some().then(|| {
        (
            "GN in every layer".to_owned(),
            replacing(info, &info.settings, &info.sites, |_, site| Some(grouped(Kind::Group, site, false))),
        )
    });
    fix.or(if starts_with_estimates { swap } else { all }).or(smaller)
}

/// What the screen says while nothing is compared.
pub fn invitation(info: &RunInfo, probe: Option<&Probe>, gets_a_copy: bool) -> Verdict {
    let copy = if gets_a_copy { " An unchanged copy will train beside it." } else { "" };
    let found =
        probe.and_then(|probe| Some(format!("At step {}: {}", probe.step, findings(info, probe).first()?.text)));
    Verdict {
        headline: format!("Change a layer's normalizer with its coloured button.{copy}"),
        outcome: String::new(),
        evidence: found.unwrap_or_else(|| "Nothing stands out so far.".to_owned()),
        is_better: None,
        scores: None,
        next: next_to_try(info, probe),
    }
}

/// What the screen says of a model that is trained elsewhere.
pub fn of_own_model(info: &RunInfo, probe: Option<&Probe>) -> Verdict {
    let headline =
        "This is your own model. A layer's coloured button gives the Python that changes its normalizer.".to_owned();
    Verdict { headline, next: None, ..invitation(info, probe, false) }
}

/// A reader may know BN and no other.
fn spelled_out(norm: Norm) -> String {
    let name = match norm.kind {
        Kind::Group => "Group Normalization",
        Kind::Layer => "Layer Normalization",
        Kind::Instance => "Instance Normalization",
        Kind::Switch => "Switchable Normalization",
        Kind::BatchChannel => "Batch-Channel Normalization",
        _ => return norm.label(),
    };
    format!("{name} ({})", norm.label())
}

fn what_changed(new: &RunInfo, old: &RunInfo) -> String {
    let swaps =
        (1..).zip(old.sites.iter().zip(new.sites.iter())).filter(|(_, (old, new))| old.norm != new.norm).collect_vec();
    let to = swaps.iter().map(|(_, (_, new))| new.norm).unique().map(spelled_out).join(" and ");
    let mut parts = Vec::from_iter(match swaps[..] {
        [] => None,
        [(number, (old, _))] => Some(format!("layer {number} from {} to {to}", old.norm.label())),
        [_, _] | [_, _, _] => Some(format!("layers {} to {to}", swaps.iter().map(|(number, _)| number).join(" and "))),
        _ => Some(format!("{} layers to {to}", swaps.len())),
    });
    let is_told = |key: Key| {
        key.effect() == Effect::Live && (swaps.is_empty() || !key.places_normalizers()) && key != Key::LrBatch
    };
    let written = |value: Setting| value.value_in_words();
    for value in new.settings.differences_from(&old.settings).into_iter().filter(|value| is_told(value.key())) {
        let key = value.key();
        let scaled = if key == Key::Batch && new.settings.lr_batch.is_some() {
            " (and the learning rate in proportion)"
        } else {
            ""
        };
        parts.push(format!("{} from {} to {}{scaled}", key.label(), written(old.settings.get(key)), written(value)));
    }
    let recalibrations =
        |info: &RunInfo| info.log.taken().filter(|change| change.action == Action::Recalibrate).count();
    parts
        .extend((recalibrations(new) > recalibrations(old)).then(|| "the estimates, by recalibrating them".to_owned()));
    if parts.is_empty() { "a setting that a later change has set back".to_owned() } else { parts.join(", and ") }
}

/// The layers' clear differences in one metric and direction, as a clause.
fn clause(rows: &[Difference], metric: Metric, rose: bool) -> Option<String> {
    let own = rows
        .iter()
        .filter(|row| row.clear && row.metric == metric && (row.changed > row.unchanged) == rose)
        .collect_vec();
    let most = own.iter().max_by(|a, b| (a.changed - a.unchanged).abs().total_cmp(&(b.changed - b.unchanged).abs()))?;
    let what = match (metric, rose) {
        (Metric::EsmRelative, true) => "estimates go more wrong",
        (Metric::EsmRelative, false) => "estimates go less wrong",
        (Metric::StatDiffExact, true) => "channels drift apart",
        (Metric::StatDiffExact, false) => "channels drift less",
        (Metric::SnMeanBn, true) => "SN leans more on BN",
        (Metric::SnMeanBn, false) => "SN leans less on BN",
        (_, true) => "channels are closer to dead",
        (_, false) => "channels are further from dead",
    };
    let place = if own.len() > 1 { format!("{} layers, most in layer", own.len()) } else { "layer".to_owned() };
    Some(format!("{what} in {place} {} (averaging {:.2}, not {:.2})", most.layer?, most.changed, most.unchanged))
}

/// `until` looks back, in images seen.
pub fn verdict(comparison: &Comparison<'_>, until: Option<u64>) -> Verdict {
    let (info, history) = comparison.changed;
    let headline =
        format!("At step {} you changed {}.", comparison.parting().0, what_changed(info, comparison.unchanged.0));
    let rows = comparison.differences(until);
    let last = info.log.taken().rfind(|change| !change.action.only_sets_length());
    let retest = last.filter(|change| change.action.only_sets_the_test());
    let stopped = [("The changed run", info), ("The unchanged copy", comparison.unchanged.0)]
        .into_iter()
        .find_map(|(name, info)| Some(format!("{name} {}.", info.status.trouble()?)));
    let Some(accuracy) = rows.first().filter(|row| row.layer.is_none() && stopped.is_none()) else {
        let since =
            retest.map(|change| format!("The test changed at step {}, so the comparison starts again. ", change.step));
        let waiting = format!(
            "{}The two runs need until about step {} to settle and to be measured.",
            since.unwrap_or_default(),
            comparison.ready_at()
        );
        let outcome = if stopped.is_some() { "The two cannot be compared." } else { "It is too early to tell." };
        return Verdict {
            headline,
            outcome: outcome.to_owned(),
            evidence: stopped.unwrap_or(waiting),
            is_better: None,
            scores: None,
            next: None,
        };
    };
    let is_better = accuracy.clear.then_some(accuracy.changed > accuracy.unchanged);
    let clauses = |rose| {
        [Metric::EsmRelative, Metric::StatDiffExact, Metric::ProximityExact]
            .into_iter()
            .filter_map(|metric| clause(&rows, metric, rose))
            .join("; ")
    };
    let score = if info.has_masks { "The masks' overlap (mIoU)" } else { "Accuracy" };
    let outcome = match (is_better, rows.iter().any(|row| row.clear)) {
        (Some(true), _) => format!("{score} is clearly better."),
        (Some(false), _) => format!("{score} is clearly worse."),
        (None, true) => format!("{score} has not clearly changed."),
        (None, false) => "Nothing clear has changed.".to_owned(),
    };
    let points = |share: f64| format!("{:+.0}", 100.0 * share).replace('-', "−").replace("+0", "0").replace("−0", "0");
    let since = if retest.is_some() { "Under the new test" } else { "Once settled" };
    let mut evidence = format!(
        "{since}, from step {}, it averages {:.0}%, and the copy {:.0}%: the true difference is probably {} to {} points.",
        comparison.settled_at(),
        100.0 * accuracy.changed,
        100.0 * accuracy.unchanged,
        points(accuracy.low),
        points(accuracy.high)
    );
    for (lead, clauses) in [("The gain", clauses(false)), ("The price", clauses(true))]
        .into_iter()
        .filter(|(_, clauses)| !clauses.is_empty())
    {
        evidence += &format!(" {lead}: {clauses}.");
    }
    evidence.extend(
        [false, true].into_iter().filter_map(|rose| Some(format!(" {}.", clause(&rows, Metric::SnMeanBn, rose)?))),
    );
    Verdict {
        headline,
        outcome,
        evidence,
        is_better,
        scores: Some((comparison.settled_at(), *accuracy)),
        next: next_to_try(info, history.probes.last()),
    }
}
