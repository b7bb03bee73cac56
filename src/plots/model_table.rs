//! Another model's layers as a table.

use itertools::Itertools;

use super::number;
use crate::record::{Metric, ModelRecord};

/// The columns after `layer`, `name` and `channels`. Those of ESM need two checkpoints.
const METRICS: [Metric; 11] = [
    Metric::MeanFiring,
    Metric::DeadChannels,
    Metric::TinyVariances,
    Metric::SmallScales,
    Metric::BrokenChannels,
    Metric::StatDiffInput,
    Metric::EsmMu,
    Metric::EsmSigma,
    Metric::EsmRelative,
    Metric::HugeVariances,
    Metric::NeverUpdated,
];

pub fn model_columns() -> Vec<&'static str> {
    ["layer", "name", "channels"].into_iter().chain(METRICS.map(Metric::name)).collect()
}

/// A row of headings, then one for each layer, with the worst by the column `sort` first.
/// Unless `exact`, measurements are rounded for reading.
pub fn model_table(model: &ModelRecord, exact: bool, sort: &str) -> Vec<Vec<String>> {
    let metrics =
        METRICS.into_iter().filter(|metric| model.truth.is_some() || !Metric::ESM.contains(metric)).collect_vec();
    let headings = model_columns().into_iter().take(3).chain(metrics.iter().map(|metric| metric.name())).collect_vec();
    let rows = model.probe.sites.iter().zip(1..=u16::MAX).map(|(site, layer)| {
        let measured = metrics.iter().map(|metric| model.probe.value(Some(layer), *metric).map(f64::from));
        let values = [Some(layer.into()), None, Some(site.channels as f64)].into_iter().chain(measured).collect_vec();
        (site.name.replace(char::is_control, "\u{fffd}"), values)
    });
    let mut rows = rows.collect_vec();
    let column = headings.iter().position(|name| *name == sort).unwrap_or(0);
    let sign = if ["layer", "firing"].contains(&headings[column]) { 1.0 } else { -1.0 };
    let rank = |values: &[Option<f64>]| values[column].map_or(f64::INFINITY, |value| sign * value);
    rows.sort_by(|a, b| if sort == "name" { natord::compare(&a.0, &b.0) } else { rank(&a.1).total_cmp(&rank(&b.1)) });

    let cell = |name: &str, heading: &str, value: Option<f64>| match value {
        _ if heading == "name" => name.to_owned(),
        None => if exact { "" } else { "unknown" }.to_owned(),
        Some(value) if exact || (value.fract() == 0.0 && value.abs() < 1e7) => (value as f32).to_string(),
        Some(value) => number(value),
    };
    let rows = rows.iter().map(|(name, values)| {
        headings.iter().zip(values).map(|(heading, value)| cell(name, heading, *value)).collect()
    });
    [headings.iter().map(|heading| (*heading).to_owned()).collect()].into_iter().chain(rows).collect()
}
