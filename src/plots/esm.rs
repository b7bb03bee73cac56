//! Estimation shift by depth and over time.

use super::{Axis, Card, Coloring, Dash, Mark, Pen, Scale, Series, ShownRuns, Swatch, series::means};
use crate::{
    findings::{Topic, everywhere},
    norm::Kind,
    record::Metric,
};

pub fn card(shown: &ShownRuns<'_>) -> Card {
    let form = shown.choices.esm_form();
    let palette = shown.palette;
    let lead = shown.focus().lead();
    let (title, credit, reading) = [
        (
            "ESM of the mean",
            "Huang et al.",
            "How far running means are from the truth. A layer with larger values has a larger error.",
        ),
        (
            "ESM of the deviation",
            "Huang et al.",
            "How far running deviations are from the truth. A layer with larger values has a larger error.",
        ),
        (
            "relative ESM",
            "our form",
            "How far running estimates are from the truth. What exceeds a layer's own part is inherited.",
        ),
    ][form];
    let is_blank = lead.probe.is_some_and(|probe| probe.step == 0) && lead.info.settings.init.is_none();
    let reading = if is_blank {
        "At step 0 the estimates are still 0 and 1: test mode is a network with no normalizer."
    } else {
        reading
    };
    let card = Card::new(Topic::Esm, "Estimation shift", credit, reading);
    if !shown.any_layer_has(Metric::EsmMu) {
        return card.vacant(
            "No layer uses running estimates, so none can be wrong.",
            Some(("Use BN in every layer", everywhere(Kind::Batch.into()))),
        );
    }
    let mut by_depth = shown.layer_figure(if shown.choices.esm_log {
        Axis::new(title, Scale::Log, &[])
    } else {
        Axis::new(title, Scale::Linear, &[0.0])
    });
    // The floor and the shading belong to one run: of those with estimates, the one with the most batch-free layers.
    let floors = shown.shown().chain([shown.focus()]).map(|series| (series, series.by_layer(Metric::ESM_FLOOR[form])));
    let depth = |series: &Series<'_>| series.lead().probe.map_or(0, |probe| probe.sites.len());
    let chosen = floors
        .filter(|(_, floor)| !floor.is_empty())
        .max_by_key(|(series, floor)| depth(series).saturating_sub(floor.len()));
    let (subject, floor) = chosen.unwrap_or((shown.focus(), Vec::new()));
    let shade = palette.norm(Kind::Group).gamma_multiply(0.1);
    let batch_free =
        (1..).zip(subject.lead().sites).filter(|(_, site)| !site.uses_estimates()).map(|(layer, _)| f64::from(layer));
    let shades: Vec<Mark> =
        batch_free.map(|layer| Mark::Shade { x: [layer - 0.5, layer + 0.5], color: shade }).collect();
    let any_batch_free = !shades.is_empty();
    by_depth.marks.extend(shades);
    by_depth.marks.push(Mark::Line {
        name: "noise floor of the probe".to_owned(),
        points: means(&floor),
        pen: Pen::new(palette.good, 1.2).with(Dash::Dotted),
    });
    by_depth.marks.extend(shown.layer_lines(Metric::ESM_OWN[form], Dash::Dashed));
    by_depth.marks.extend(shown.layer_lines(Metric::ESM[form], Dash::Solid));
    let card = card
        .key(Swatch::Line(Pen::new(palette.text, 1.8)), "total")
        .key(Swatch::Line(Pen::new(palette.muted, 1.2).with(Dash::Dashed)), "own part")
        .key(shown.healthy_key(), "healthy: probe noise");
    let card = if any_batch_free {
        card.key(Swatch::Fill(shade.gamma_multiply(2.0)), shown.title_of("batch-free layers", subject))
    } else {
        card
    };
    let mut over_time = shown.layers_over_time(Metric::ESM[form], Axis::new(title, Scale::Log, &[]));
    // The blank estimates of step 0 can be off by many powers of ten, which would flatten the steps that are averaged.
    if shown.choices.average_from.is_some_and(|from| from > 0) {
        for mark in &mut over_time.marks {
            match mark {
                Mark::Line { points, .. } => points.retain(|[x, _]| *x > 0.0),
                Mark::Band { points, .. } => points.retain(|[x, ..]| *x > 0.0),
                _ => {}
            }
        }
    }
    card.colored_by(Coloring::RunsOrNormalizers).showing([by_depth, over_time])
}
