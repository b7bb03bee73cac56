//! Switchable Normalization's weights.

use itertools::Itertools;

use super::{Axis, Block, Card, Coloring, Dash, Figure, Mark, Pen, Scale, Series, ShownRuns, Swatch, series::labelled};
use crate::{
    findings::{Topic, everywhere},
    norm::{Branch, Kind},
    record::{Metric, Probe, Scope, Site},
};

/// In the order of [`Metric::SWITCH`].
const BRANCHES: [Kind; 3] = [Kind::Instance, Kind::Layer, Kind::Batch];
const MOMENTS: [(&str, Dash); 2] = [("mean", Dash::Solid), ("variance", Dash::Dashed)];

pub fn card(shown: &ShownRuns<'_>) -> Card {
    let reading = "The mix that each layer has learned. A dark bar is for the mean, and a pale one for the variance.";
    let mut card = Card::new(Topic::Switch, "SN switch weights", "Luo et al.", reading);
    let switched = || shown.shown().filter(|series| series.lead().sites.iter().any(|site| site.norm.has_switch()));
    if switched().next().is_none() {
        let kind = if shown.focus().lead().info.settings.batch == 1 { Kind::SwitchMicro } else { Kind::Switch };
        return card.vacant(
            "No layer uses Switchable Normalization.",
            Some(("Use SN in every layer", everywhere(kind.into()))),
        );
    }
    let sites =
        || switched().flat_map(|series| (1..).zip(series.lead().sites)).filter(|(_, site)| site.norm.has_switch());
    for branch in sites().flat_map(|(_, site)| [0, 1].map(|moment| site.norm.mixture(moment))).flatten().unique() {
        card = card.key(Swatch::Fill(shown.palette.branch(branch)), branch.norm().label());
    }
    if sites().any(|(_, site)| site.norm.kind == Kind::Composed) {
        (card.title, card.credit) = ("Weights of the learned mixtures".to_owned(), "after Luo et al.");
    }
    // Only the stretch of layers that has a switch, so that a few bars are not lost in a deep network.
    let stretch =
        sites().flat_map(|(layer, _): (u16, _)| [-0.5, 0.5].map(|edge| f64::from(layer) + edge)).collect_vec();
    let pen = Pen::new(shown.palette.muted, 1.5);
    card.key(Swatch::Line(pen), "mean")
        .key(Swatch::Line(pen.with(Dash::Dashed)), "variance")
        .colored_by(Coloring::Explained)
        .showing([over_time(shown, switched())])
        .led_by(shown.for_each_run(switched(), |series| by_layer(shown, series, &stretch)))
}

fn by_layer(shown: &ShownRuns<'_>, series: &Series<'_>, stretch: &[f64]) -> Figure {
    let mut figure = shown.layer_figure(Axis::new("weights", Scale::Percent, &[0.0, 1.0]));
    figure.x.includes = stretch.into();
    let mut bars = Vec::new();
    for ((layer, site), (moment, (left, strength))) in
        itertools::iproduct!((1..).zip(series.lead().sites), [(-0.42, 1.0), (0.02, 0.62)].into_iter().enumerate())
    {
        let x = f64::from(layer) + left;
        let mut top = 0.0;
        // The largest pool goes at the bottom, where its share is easiest to compare.
        for (branch, metric) in site.mixture(moment).into_iter().rev() {
            let Some([weight, ..]) = series.at_layer(layer, metric) else { continue };
            let text =
                format!("layer {layer}, {}: {} {:.0}%", MOMENTS[moment].0, branch.norm().label(), 100.0 * weight);
            let color = shown.palette.card.lerp_to_gamma(shown.palette.branch(branch), strength);
            bars.push(Block { x: [x, x + 0.4], y: [top, top + weight], color, text });
            top += weight;
        }
    }
    figure.marks.push(Mark::Bars(bars));
    figure
}

/// One run gets a line for each pool. Several get one for their largest pool.
fn over_time<'a>(shown: &ShownRuns<'_>, runs: impl Iterator<Item = &'a Series<'a>>) -> Figure {
    let mut marks = Vec::new();
    let mut title = String::new();
    for series in runs {
        let sites = series.lead().sites;
        let hovered = shown
            .choices
            .hovered_layer
            .and_then(|layer| sites.get(usize::from(layer) - 1))
            .filter(|site| site.norm.has_switch());
        let Some(site): Option<&Site> = hovered.or(sites.iter().find(|site| site.norm.has_switch())) else { continue };
        let (scope, whose) = if hovered.is_some() {
            (shown.scope(), shown.scope_title())
        } else {
            (Scope::Overall, "mean of layers".to_owned())
        };
        title = format!("weights, {whose}");
        for (moment, (_, dash)) in MOMENTS.into_iter().enumerate() {
            let pools: Vec<(Branch, Metric)> = site.mixture(moment);
            for (branch, metric) in pools.into_iter().rev().take(if shown.is_comparison() { 1 } else { usize::MAX }) {
                let mut name = branch.norm().label();
                let mut color = shown.palette.branch(branch);
                if shown.is_comparison() {
                    title = format!("weight on {name}, {whose}");
                    (name, color) = (series.name.clone(), series.color);
                }
                let line = shown.time_line(
                    series,
                    scope,
                    metric,
                    Pen::new(color, if moment == 0 { 1.8 } else { 1.3 }).with(dash),
                );
                marks.extend(if moment == 0 || site.mixture(0).is_empty() {
                    labelled(line, &name, color)
                } else {
                    line
                });
            }
        }
    }
    let mut figure = shown.time_figure(Axis::new(title, Scale::Percent, &[0.2, 0.5]));
    figure.marks.append(&mut marks);
    figure
}

/// One SN layer's weights over time, as paths in the triangle whose corners are its three branches.
pub fn triangle(shown: &ShownRuns<'_>, layer: u16) -> Card {
    const CORNERS: [[f64; 2]; 3] = [[0.0, 0.0], [1.0, 0.0], [0.5, 1.0]];
    let palette = shown.palette;
    let lead = shown.focus().lead();
    let reading = "Each point is a mix, and a corner is one normalizer alone. SN starts in the middle.";
    let mut card = Card::new(Topic::Switch, &format!("SN's path in layer {layer}"), "Luo et al.", reading);
    let outline = CORNERS.into_iter().chain([CORNERS[0]]).collect();
    let mut marks =
        vec![Mark::Line { name: "all mixes".to_owned(), points: outline, pen: Pen::new(palette.muted, 1.0) }];
    marks.extend(BRANCHES.into_iter().zip(CORNERS).map(|(kind, at)| Mark::Label {
        at,
        text: kind.entry().label.to_owned(),
        color: palette.norm(kind),
    }));
    for (shape, (metrics, (moment, dash))) in Metric::SWITCH.into_iter().zip(MOMENTS).enumerate() {
        let place = |probe: &Probe| {
            probe.value(Some(layer), metrics[0])?;
            let weights = metrics.map(|metric| f64::from(probe.value(Some(layer), metric).unwrap_or(0.0)));
            Some([0, 1].map(|axis| weights.iter().zip(CORNERS).map(|(weight, corner)| weight * corner[axis]).sum()))
        };
        let past = lead.history.probes.iter().take_while(|probe| lead.probe.is_some_and(|now| probe.turn <= now.turn));
        let points: Vec<_> = past.filter_map(place).collect();
        let pen = Pen::new(palette.spare(shape), 1.8).with(dash);
        marks.push(Mark::Dots {
            name: moment.to_owned(),
            points: points.last().copied().into_iter().collect(),
            color: pen.color,
            shape,
            filled: true,
        });
        marks.push(Mark::Line { name: moment.to_owned(), points, pen });
        card = card.key(Swatch::Line(pen), moment);
    }
    card.showing([Figure {
        x: Axis::new("", Scale::Hidden, &[-0.3, 1.3]),
        y: Axis::new("", Scale::Hidden, &[0.0, 1.15]),
        marks,
    }])
}
