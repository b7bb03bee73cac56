//! One function a finding. Each speaks only when the run's own numbers or settings bear it out.

use super::{
    Finding, Topic,
    divergence::{lower_rate, usual_rate},
    fixes::{grouped, replacing},
};
use crate::{
    experiment::{Action, Change, Order, Setting, Settings, Value},
    norm::{Kind, Norm},
    record::{Metric, Probe, RunInfo, Site},
    spelling::excerpt,
};

pub const RULES: &[fn(&Case<'_>) -> Option<Finding>] = &[
    switch_at_batch_one,
    stale_after_swap,
    batches_of_one_class,
    batch_of_one,
    keras_momentum,
    half_frozen,
    dropout_ahead,
    test_mode_gap,
    young_estimates,
    accumulation,
    dead_channels,
    inherited_shift,
    channels_drift,
    switch_leans,
    at_chance,
];

/// Those that rest on measurements alone, and not on settings which only the built-in trainer knows.
pub const RULES_FOR_ANY_MODEL: &[fn(&Case<'_>) -> Option<Finding>] =
    &[test_mode_gap, shifted_layers, dead_channels, inherited_shift, channels_drift, switch_leans];

/// A gap in accuracy this large is beyond the noise of a small probe.
const LARGE_GAP: f32 = 0.1;

pub struct Case<'a> {
    pub info: &'a RunInfo,
    pub settings: &'a Settings,
    pub sites: &'a [Site],
    pub probe: &'a Probe,
}

fn finding(topic: Topic, layer: Option<u16>, text: String, fix: Option<(&str, Action)>) -> Option<Finding> {
    Some(Finding { text, topic, layer, fix: fix.map(|(label, action)| (label.to_owned(), action)) })
}

impl Case<'_> {
    fn layer(&self, number: u16) -> Option<&Site> {
        self.sites.get(usize::from(number).checked_sub(1)?)
    }

    /// What a layer is called in a sentence, where the bare numbers of an `nn.Sequential` would not read as names.
    fn name(&self, number: u16) -> String {
        let name = self.layer(number).map(|site| excerpt(&site.name)).unwrap_or_default();
        if name.starts_with(|first: char| first.is_ascii_digit()) { format!("module {name}") } else { name }
    }

    fn score(&self, metric: Metric) -> Option<f32> {
        self.probe.value(None, self.probe.form_of(metric))
    }

    /// The score as a sentence.
    fn test_score(&self) -> String {
        format!(
            "Test {} is {}.",
            if self.info.has_masks { "mIoU" } else { "accuracy" },
            self.percent(Metric::TestAccuracy)
        )
    }

    fn has_estimates(&self) -> bool {
        self.sites.iter().any(Site::uses_estimates)
    }

    /// Those that had been taken by the time of the probe.
    fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.info.log.changes().take(self.probe.changes)
    }

    fn replacing(&self, choose: impl Fn(u16, &Site) -> Option<Norm>) -> Action {
        replacing(self.info, self.settings, self.sites, choose)
    }

    /// Whether the batch's other images shape each image's output in training.
    fn leans_on_batch(&self) -> bool {
        let uses_batch = |layer: &Site| layer.uses_estimates() && layer.norm.kind != Kind::BatchChannelMicro;
        self.settings.batch_statistics && self.sites.iter().any(uses_batch)
    }

    fn batch_free(&self) -> (&'static str, Action) {
        ("GN+WS", self.replacing(|_, layer| layer.uses_estimates().then(|| grouped(Kind::Group, layer, true))))
    }

    /// BCN in one layer, in the form that suits the batch.
    fn with_bcn(&self, number: u16) -> Action {
        let kind = if self.settings.batch < 4 { Kind::BatchChannelMicro } else { Kind::BatchChannel };
        self.replacing(|at, layer| (at == number).then(|| grouped(kind, layer, layer.norm.weight_standardization)))
    }

    fn highest(&self, metric: Metric, among: impl Fn(&Site) -> bool) -> Option<(u16, f32)> {
        let values = self
            .probe
            .by_layer(self.probe.form_of(metric))
            .filter(|(number, value)| value.is_finite() && self.layer(*number).is_some_and(&among));
        values.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| self.probe.step > 0)
    }

    fn percent(&self, metric: Metric) -> String {
        format!("{:.0}%", 100.0 * self.score(metric).unwrap_or(f32::NAN))
    }
}

fn switch_at_batch_one(case: &Case<'_>) -> Option<Finding> {
    let is_switch = |layer: &Site| layer.norm.kind == Kind::Switch;
    case.sites.iter().find(|layer| is_switch(layer) && case.settings.batch == 1)?;
    let fix = case.replacing(|_, layer| is_switch(layer).then_some(Norm { kind: Kind::SwitchMicro, ..layer.norm }));
    let text =
        "At batch 1, SN's BN branch trains as a second IN, then changes at test time. Its authors drop it there.";
    finding(Topic::Switch, None, text.to_owned(), Some(("SN-micro", fix)))
}

fn stale_after_swap(case: &Case<'_>) -> Option<Finding> {
    let is_swap = Action::swaps_normalizers;
    let change = case.changes().rfind(|change| is_swap(&change.action) || change.action == Action::Recalibrate)?;
    let window = 3.0 / case.settings.stat_momentum;
    let is_fresh = is_swap(&change.action) && change.step > 0 && ((case.probe.step - change.step) as f64) < window;
    let text = format!(
        "A normalizer changed at step {}. Later layers' estimates are stale for a while: a dip in the test score now is real estimation shift.",
        change.step
    );
    finding(Topic::Esm, None, text, Some(("recalibration", Action::Recalibrate)))
        .filter(|_| is_fresh && case.has_estimates())
}

fn batches_of_one_class(case: &Case<'_>) -> Option<Finding> {
    let text = format!(
        "Each batch holds one class, so its statistics carry the label, and test mode has no such hint. {}",
        case.test_score()
    );
    finding(Topic::Statistics, None, text, Some(("shuffling", Setting::Order(Order::Shuffled).into())))
        .filter(|_| case.settings.order == Order::ByClass && case.leans_on_batch())
}

fn batch_of_one(case: &Case<'_>) -> Option<Finding> {
    let is_plain = |layer: &Site| {
        layer.uses_estimates()
            && !matches!(layer.norm.kind, Kind::Switch | Kind::BatchChannelMicro | Kind::Renorm | Kind::Composed)
    };
    case.sites.iter().find(|layer| is_plain(layer) && case.settings.batch == 1 && case.settings.batch_statistics)?;
    let text = format!("At batch 1, BN trains as IN, and test mode normalizes differently. {}", case.test_score());
    finding(Topic::Statistics, None, text, Some(case.batch_free()))
}

fn keras_momentum(case: &Case<'_>) -> Option<Finding> {
    let momentum = case.settings.stat_momentum;
    let is_full_batch = case.settings.train_size == Some(case.settings.batch);
    let meant = format!("{:.4}", 1.0 - momentum)
        .parse::<f64>()
        .ok()
        .filter(|meant| *meant > 0.0 && momentum > 0.5 && !is_full_batch && case.has_estimates())?;
    let text = format!(
        "With a momentum of {momentum}, estimates follow the last batch. If that is Keras' number, it is {meant} here."
    );
    finding(Topic::Esm, None, text, Some((&format!("a momentum of {meant}"), Setting::StatMomentum(meant).into())))
}

fn half_frozen(case: &Case<'_>) -> Option<Finding> {
    let Settings { learn_affine, update_estimates, batch_statistics, .. } = *case.settings;
    if !case.leans_on_batch() || !batch_statistics || (learn_affine && update_estimates) {
        return None;
    }
    if update_estimates {
        let frozen = Action::Set(vec![Setting::UpdateEstimates(false), Setting::BatchStatistics(false)]);
        return finding(
            Topic::Esm,
            None,
            "Scale and shift are frozen, but BN is not: its estimates still move.".to_owned(),
            Some(("freezing all three", frozen)),
        );
    }
    let text = "Training normalizes by each batch, while test mode keeps estimates that no longer follow.";
    finding(Topic::Esm, None, text.to_owned(), Some(("updating them", Setting::UpdateEstimates(true).into())))
}

fn dropout_ahead(case: &Case<'_>) -> Option<Finding> {
    let after_dropout = (1..)
        .zip(case.sites.iter())
        .filter(|(_, layer)| layer.uses_estimates() && layer.geometry.is_some_and(|geometry| geometry.follows_dropout));
    let ratio = |(number, _): (u16, &Site)| {
        let channels = case.probe.channels.get(usize::from(number) - 1)?;
        let (truth, estimate) = channels.iter().fold((0.0, 0.0), |sums, channel| {
            (sums.0 + channel.deviation.powi(2), sums.1 + channel.running_deviation.powi(2))
        });
        Some((number, truth / estimate))
    };
    let settled = case.probe.step as f64 * case.settings.stat_momentum > 3.0;
    let (number, ratio) = after_dropout.filter_map(ratio).find(|(_, ratio)| settled && *ratio < 0.9)?;
    let text = format!(
        "Dropout adds variance only in training. In test mode, layer {number}'s input has {:.0}% of its estimated variance.",
        100.0 * ratio
    );
    finding(Topic::Esm, Some(number), text, Some(("no dropout", Setting::Dropout(Vec::new()).into())))
}

fn test_mode_gap(case: &Case<'_>) -> Option<Finding> {
    let gap = case.score(Metric::TestAccuracyExact)? - case.score(Metric::TestAccuracy)?;
    let (number, _) = case.highest(Metric::EsmRelativeOwn, |_| true).filter(|_| gap >= LARGE_GAP)?;
    let running = case.percent(Metric::TestAccuracy);
    let exact = case.percent(Metric::TestAccuracyExact);
    let scores = format!("Test mode scores {running}, but {exact} with exact statistics.");
    if case.settings.test_shift != case.settings.train_shift {
        let fix = case.replacing(|number, layer| {
            (number == 1 && layer.uses_estimates()).then(|| grouped(Kind::Group, layer, false))
        });
        let fix = Some(("GN in layer 1", fix)).filter(|_| case.layer(1).is_some_and(Site::uses_estimates));
        return finding(
            Topic::Statistics,
            Some(number),
            format!("{scores} The stored statistics fit the training pictures, and not the test's."),
            fix,
        );
    }
    if case.settings.estimate_noise > 0.0 {
        return finding(
            Topic::Statistics,
            Some(number),
            format!("{scores} That is the cost of the noise on the estimates."),
            Some(case.batch_free()),
        );
    }
    finding(
        Topic::Statistics,
        Some(number),
        format!("{scores} The estimates are off, most in {}.", case.name(number)),
        Some(("recalibration", Action::Recalibrate)),
    )
}

fn shifted_layers(case: &Case<'_>) -> Option<Finding> {
    let count = case
        .probe
        .by_layer(Metric::EsmRelative)
        .filter(|(_, shift)| Metric::EsmRelative.is_beyond_limit(*shift))
        .count();
    let (number, shift) = case.highest(Metric::EsmRelative, |_| true).filter(|_| count > 0)?;
    let text = format!(
        "In {count} of {} layers the estimates are off by more than half a deviation, most in {} ({shift:.2}). normscope.diagnose measures what that costs.",
        case.sites.len(),
        case.name(number)
    );
    finding(Topic::Esm, Some(number), text, None)
}

fn young_estimates(case: &Case<'_>) -> Option<Finding> {
    let is_untouched = case.probe.changes == 0
        && case.settings.init.is_none()
        && case.has_estimates()
        && case.settings.update_estimates;
    let batches = case.probe.step as f64 * case.settings.accumulate as f64;
    let remainder = Some((1.0 - case.settings.stat_momentum).powf(batches))
        .filter(|remainder| is_untouched && batches >= 20.0 && *remainder > 0.2)?;
    let text =
        format!("After {batches} batches, each estimate still holds {:.0}% of its starting value.", 100.0 * remainder);
    finding(Topic::Esm, None, text, Some(("recalibration", Action::Recalibrate)))
}

fn accumulation(case: &Case<'_>) -> Option<Finding> {
    let batch = case.settings.batch;
    let whole = case.settings.images_per_step();
    let text = format!(
        "A step averages {whole} images, but BN still sees {batch} at a time. Accumulation is not a larger batch for it."
    );
    let fix = Action::Set(vec![Setting::Batch(whole as usize), Setting::Accumulate(1)]);
    finding(Topic::Statistics, None, text, Some((&format!("a batch of {whole}"), fix)))
        .filter(|_| case.settings.accumulate > 1 && case.leans_on_batch())
}

fn dead_channels(case: &Case<'_>) -> Option<Finding> {
    let (number, share) = case
        .highest(Metric::DeadFraction, |_| true)
        .filter(|(_, share)| Metric::DeadFraction.is_beyond_limit(*share))?;
    let layer = case.layer(number)?;
    let channels = layer.channels;
    let text =
        format!("{:.0} of {}'s {channels} channels almost never fire.", share * channels as f32, case.name(number));
    finding(
        Topic::Proximity,
        Some(number),
        text,
        (!layer.uses_estimates()).then_some((&format!("BCN in layer {number}"), case.with_bcn(number))),
    )
}

fn inherited_shift(case: &Case<'_>) -> Option<Finding> {
    let ratio = |(number, total): (u16, f32)| {
        let value = |metric| case.probe.value(Some(number), metric);
        let stands_out = total > 0.15
            && total > 3.0 * value(Metric::EsmRelativeFloor)?
            && case.layer(number - 1).is_some_and(Site::uses_estimates);
        stands_out.then_some((number, total / value(Metric::EsmRelativeOwn)?))
    };
    let ratios = case
        .probe
        .by_layer(Metric::EsmRelative)
        .filter_map(ratio)
        .filter(|(_, ratio)| ratio.is_finite() && *ratio >= 2.0);
    let (number, ratio) = ratios.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| case.probe.step > 0)?;
    let fix = case.replacing(|at, layer| (at + 1 == number).then(|| grouped(Kind::Group, layer, false)));
    let text = format!(
        "The estimates of {} are off mostly because of earlier layers: with those mended, {:.0}% of the error would remain.",
        case.name(number),
        100.0 / ratio
    );
    finding(Topic::Esm, Some(number), text, Some((&format!("GN in layer {}", number - 1), fix)))
}

fn channels_drift(case: &Case<'_>) -> Option<Finding> {
    let (number, statdiff) = case
        .highest(Metric::StatDiff, |layer| !layer.uses_estimates())
        .filter(|(_, statdiff)| Metric::StatDiff.is_beyond_limit(*statdiff))?;
    let text = format!(
        "In {}, channels that share a statistic have drifted apart: StatDiff is {statdiff:.2}.",
        case.name(number)
    );
    finding(Topic::StatDiff, Some(number), text, Some((&format!("BCN in layer {number}"), case.with_bcn(number))))
}

fn switch_leans(case: &Case<'_>) -> Option<Finding> {
    let branches = Metric::SWITCH[0].into_iter().zip(["IN", "LN", "BN"]);
    let leanings = branches
        .filter_map(|(metric, name)| Some((case.highest(metric, |layer| layer.norm.kind == Kind::Switch)?, name)));
    let ((number, weight), name) =
        leanings.max_by(|a, b| a.0.1.total_cmp(&b.0.1)).filter(|((_, weight), _)| *weight > 0.5)?;
    let text = format!("Layer {number}'s switch has moved {:.0}% of its mean to {name}.", 100.0 * weight);
    let smaller = Action::Set(vec![
        Setting::Batch(2),
        Setting::LrBatch(case.settings.lr_batch.or(Some(case.settings.images_per_step() as usize))),
    ]);
    finding(
        Topic::Switch,
        Some(number),
        text,
        Some(("a batch of 2", smaller)).filter(|_| name == "BN" && case.settings.batch > 2),
    )
}

fn at_chance(case: &Case<'_>) -> Option<Finding> {
    let chance = case.info.chance()?;
    // Two standard errors, and room for classes of uneven size.
    let margin = 2.0 * (chance * (1.0 - chance) / case.probe.probe_size as f32).sqrt() + 0.02;
    let is_guessing = |metric| case.probe.value(None, metric).is_some_and(|share| share <= chance + margin);
    if !is_guessing(Metric::TestAccuracy) {
        return None;
    }
    let score =
        format!("Test accuracy is {}, and guessing gives {:.0}%.", case.percent(Metric::TestAccuracy), 100.0 * chance);
    let rate = case.settings.lr;
    let usual = usual_rate(case.settings);
    let (cause, better) = match () {
        _ if case.probe.step == 0 && case.settings.init.is_none() => ("The network has not been trained yet.", None),
        _ if !is_guessing(Metric::TestAccuracyExact) => {
            ("The weights have learned, but the running estimates do not fit them.", None)
        }
        _ if case.probe.images < 1000 => ("It has seen few images so far.", None),
        _ if rate > 4.0 * usual => {
            ("The network is not learning. The rate may be too high.", Some(lower_rate(case.settings)))
        }
        _ if rate < usual / 10.0 => ("The network is not learning. The rate may be too low.", Some(usual)),
        _ => ("The network is not learning.", None),
    };
    let fix = better.map(|rate| (format!("a rate of {}", rate.show()), Setting::Lr(rate).into()));
    Some(Finding { text: format!("{score} {cause}"), topic: Topic::Statistics, layer: None, fix })
}
