//! What a checkpoint's record shows, in words.

use itertools::Itertools;

use crate::{
    record::{LARGEST_HALF, Metric, ModelRecord, SMALL_SCALE},
    spelling::{excerpt, some_of},
};

pub fn size(model: &ModelRecord) -> String {
    let sites = &model.probe.sites;
    format!("{} BN layers, {} channels.", sites.len(), sites.iter().map(|site| site.channels).sum::<usize>())
}

/// The layers whose value passes a test, in order of depth.
fn layers_where(model: &ModelRecord, metric: Metric, test: impl Fn(f32) -> bool) -> Vec<(String, f32)> {
    model
        .values(metric)
        .filter_map(|(site, value)| Some((excerpt(&site.name), value.filter(|value| test(*value))?)))
        .collect()
}

fn worst(layers: &[(String, f32)], decimals: usize) -> String {
    let sorted = layers.iter().sorted_by(|a, b| b.1.total_cmp(&a.1));
    sorted.take(3).map(|(name, value)| format!("{name} ({value:.decimals$})")).join(", ")
}

/// What the shifts say of the estimates.
pub fn verdict(model: &ModelRecord) -> String {
    let Some(truth) = &model.truth else {
        return "One checkpoint cannot show whether its estimates fit your data. The Python package's normscope.diagnose measures that.".to_owned();
    };
    let shifted = layers_where(model, Metric::EsmRelative, |shift| Metric::EsmRelative.is_beyond_limit(shift));
    let against =
        format!("Against {truth}, relative ESM is above {} in", Metric::EsmRelative.limit().unwrap_or_default());
    let Some((first, _)) = shifted.first() else { return format!("{against} no layer.") };
    format!(
        "{against} {} of {} layers, first in `{first}`. It is largest in {}.",
        shifted.len(),
        model.probe.sites.len(),
        worst(&shifted, 2)
    )
}

/// A sentence for each kind of fault that is there, the gravest first, with the layers that have most of it.
pub fn faults(model: &ModelRecord) -> Vec<String> {
    let of_channels = |what: &str, metric| {
        let counts = layers_where(model, metric, |count| count > 0.0);
        let total: f64 = counts.iter().map(|(_, count)| f64::from(*count)).sum();
        let place = if counts.len() > 3 { "most in" } else { "in" };
        (total > 0.0).then(|| format!("Channels {what}: {total}, {place} {}.", worst(&counts, 0)))
    };
    let of_layers = |what: &str, metric, value: Option<f32>| {
        let names =
            model.values(metric).filter(|(_, own)| *own == value).map(|(site, _)| excerpt(&site.name)).collect_vec();
        (!names.is_empty()).then(|| format!("{what}: {}.", some_of(&names)))
    };
    let faults = [
        of_layers("Estimates that were never updated, and are still 0 and 1", Metric::NeverUpdated, Some(1.0)),
        of_channels("with a value that is not finite, or a negative variance", Metric::BrokenChannels),
        of_channels(
            &format!("with a variance above {LARGEST_HALF}, which breaks half precision"),
            Metric::HugeVariances,
        ),
        of_channels(&format!("with a variance below {:e}", model.probe.settings.eps), Metric::TinyVariances),
        of_channels(&format!("with a scale below {SMALL_SCALE:e}"), Metric::SmallScales),
        of_channels("that would hardly ever fire", Metric::DeadChannels),
        of_layers(
            "Layers whose scale or shift is not in the file, so that their dead channels are unknown",
            Metric::DeadChannels,
            None,
        ),
    ];
    let mut faults = faults.into_iter().flatten().collect_vec();
    faults.extend(faults.is_empty().then(|| "No channel is dead, switched off or broken.".to_owned()));
    [faults, model.notes.clone()].concat()
}
