//! Another model's layers as a table.

use itertools::Itertools;

use super::number;
use crate::model::Checkpoints;

/// Those that start with `esm` need two checkpoints.
pub const MODEL_COLUMNS: [&str; 14] = [
    "layer",
    "name",
    "channels",
    "firing",
    "dead",
    "var_below_eps",
    "scale_near_0",
    "non_finite",
    "statdiff_input",
    "esm_mu",
    "esm_sigma",
    "esm_relative",
    "var_above_half",
    "never_updated",
];

/// A row of headings, then one for each layer, with the worst by the column `sort` first.
/// Unless `exact`, measurements are rounded for reading.
pub fn model_table(checkpoints: &Checkpoints, exact: bool, sort: &str) -> Vec<Vec<String>> {
    let (model, shifts) = (&checkpoints.model, checkpoints.shifts());
    let rows = model.layers.iter().enumerate().map(|(index, layer)| {
        let health = layer.health(model.eps);
        let count = |count: usize| Some(count as f64);
        let shift = |form: usize| shifts.get(index).map(|shift| shift[form]);
        let values: [Option<f64>; MODEL_COLUMNS.len()] = [
            count(index + 1),
            None,
            count(layer.mean.len()),
            health.mean_firing,
            health.dead.and_then(count),
            count(health.tiny_variances),
            health.small_scales.and_then(count),
            count(health.broken),
            Some(health.statdiff),
            shift(0),
            shift(1),
            shift(2),
            count(health.huge_variances),
            count(health.was_never_updated.into()),
        ];
        (layer.name.replace(char::is_control, "\u{fffd}"), values)
    });
    let mut rows = rows.collect_vec();
    let column = MODEL_COLUMNS.iter().position(|name| *name == sort).unwrap_or(0);
    let sign = if ["layer", "firing"].contains(&MODEL_COLUMNS[column]) { 1.0 } else { -1.0 };
    let rank = |values: &[Option<f64>]| values[column].map_or(f64::INFINITY, |value| sign * value);
    rows.sort_by(|a, b| if sort == "name" { natord::compare(&a.0, &b.0) } else { rank(&a.1).total_cmp(&rank(&b.1)) });

    let shown =
        || MODEL_COLUMNS.into_iter().enumerate().filter(|(_, name)| !(shifts.is_empty() && name.starts_with("esm")));
    let cell = |name: &str, heading: &str, value: Option<f64>| match value {
        _ if heading == "name" => name.to_owned(),
        None => if exact { "" } else { "unknown" }.to_owned(),
        Some(value) if exact || (value.fract() == 0.0 && value.abs() < 1e7) => (value as f32).to_string(),
        Some(value) => number(value),
    };
    let rows = rows
        .iter()
        .map(|(name, values)| shown().map(|(column, heading)| cell(name, heading, values[column])).collect());
    [shown().map(|(_, heading)| heading.to_owned()).collect()].into_iter().chain(rows).collect()
}
