//! Why a run diverged, and the way back to a run that learns.

use itertools::Itertools;

use crate::{
    experiment::{Optimizer, Setting, Settings, Value},
    norm::{Kind, Norm, Source},
    record::{RunInfo, Site, Status},
    spelling::excerpt,
};

/// From this spread on, some channel's deviation under `fixed` is tens of times the others'.
const WILD_SIGMA_SIGMA: f64 = 1.5;
/// Settings that have not learned by this step are not worth going back to.
const FAIR_TRIAL: u64 = 100;

pub struct Cure {
    /// A sentence with the cause and the way out.
    pub advice: String,
    /// What follows "Go back," on a button.
    pub label: String,
    /// What to set once the run is back, and the changes made since are dropped.
    pub values: Vec<Setting>,
}

/// A rate at which these networks learn.
pub(super) fn usual_rate(settings: &Settings) -> f64 {
    if settings.optimizer == Optimizer::Adam { 1e-3 } else { Settings::default().lr }
}

/// A tenth of the rate, and no more than the usual one.
pub(super) fn lower_rate(settings: &Settings) -> f64 {
    format!("{:.2e}", (settings.lr / 10.0).min(usual_rate(settings))).parse().expect("it is a number")
}

/// Absent unless the run has diverged.
pub fn cure(info: &RunInfo) -> Option<Cure> {
    let Status::Diverged { step, .. } = info.status else { return None };
    let good = info.last_good?;
    let of_cause = by_cause(&info.settings, &info.sites, step);
    let since = info.log.taken().skip(good.changes).collect_vec();
    let Some(first) = since.first() else { return Some(of_cause) };
    let earlier = info.log.settings_after(good.changes);
    if !good.was_learning && first.step >= FAIR_TRIAL {
        return Some(Cure { advice: of_cause.advice, ..with_lower_rate(&earlier) });
    }
    let dropped = excerpt(&since.iter().flat_map(|change| change.action.values()).map(Setting::in_words).join(", "));
    let dropped = if dropped.is_empty() { "the recalibration".to_owned() } else { dropped };
    Some(Cure { label: format!("to step {}, before {dropped}", good.step), values: Vec::new(), ..of_cause })
}

fn with_lower_rate(settings: &Settings) -> Cure {
    let rate = lower_rate(settings);
    Cure {
        advice: "Try a lower `lr`.".to_owned(),
        label: format!("with the rate at {}", rate.show()),
        values: vec![Setting::Lr(rate)],
    }
}

fn by_cause(settings: &Settings, sites: &[Site], step: u64) -> Cure {
    let cure = |advice: &str, label: &str, values| Cure { advice: advice.to_owned(), label: label.to_owned(), values };
    let in_place_of_none = |kind: Kind| {
        let replace = |norm: Norm| if norm.kind == Kind::None { kind.into() } else { norm };
        vec![
            Setting::Norm(settings.norm.iter().copied().map(replace).collect()),
            Setting::ShortcutNorm(settings.shortcut_norm.map(replace)),
            Setting::XbnNorm(replace(settings.xbn_norm)),
        ]
    };
    let norms = || sites.iter().map(|site| site.norm).chain(settings.shortcut_norm);
    // Weight Standardization makes a layer's output some ten times its input, and counts on a normalizer to undo that.
    if norms().any(|norm| norm.weight_standardization && norm.kind == Kind::None) {
        let advice = "Nothing normalizes after Weight Standardization, which enlarges each layer's output. Drop `+ws` from `none`, or use `gn+ws`.";
        return cure(advice, "without Weight Standardization", in_place_of_none(Kind::None));
    }
    let is_frozen = |site: &Site| {
        !settings.batch_statistics && site.description().pools().all(|pool| matches!(pool.source, Source::Batch(_)))
    };
    if sites.iter().any(|site| site.norm.weight_standardization && is_frozen(site)) {
        let advice = "With `batch_statistics` off, nothing normalizes after Weight Standardization, which enlarges each layer's output. Turn it on, or drop `+ws`.";
        return cure(advice, "on batch statistics", vec![Setting::BatchStatistics(true)]);
    }
    if settings.sigma_sigma >= WILD_SIGMA_SIGMA && norms().any(|norm| norm.kind == Kind::Fixed) {
        let advice =
            "Under `fixed`, so large a `sigma_sigma` gives some channels enormous deviations. Lower it to 1 or less.";
        return cure(advice, "with that spread at 1", vec![Setting::SigmaSigma(1.0)]);
    }
    // Before the first update, the rate has played no part.
    if step == 1 {
        let advice = "The values grew from layer to layer before any update, so the rate is not the cause. Normalize the layers, or use fewer `blocks`.";
        return cure(
            advice,
            "with every layer normalized",
            [in_place_of_none(Kind::Layer), vec![Setting::BatchStatistics(true)]].concat(),
        );
    }
    with_lower_rate(settings)
}
