//! Switchable Normalization's weights.

use super::{Axis, Block, Card, Coloring, Dash, Figure, Mark, Pen, Scale, Series, ShownRuns, Swatch};
use crate::{
    findings::{Topic, everywhere},
    norm::Kind,
    record::{Metric, Probe, Scope},
};

/// In the order of [`Metric::SWITCH`].
const BRANCHES: [Kind; 3] = [Kind::Instance, Kind::Layer, Kind::Batch];
const MOMENTS: [(&str, Dash); 2] = [("mean", Dash::Solid), ("variance", Dash::Dashed)];

pub fn card(shown: &ShownRuns<'_>) -> Card {
    let reading = "The mix of IN, LN and BN that each SN layer has learned. All start at a third.";
    let mut card = Card::new(Topic::Switch, "SN switch weights", "Luo et al.", reading);
    if !shown.any_layer_has(Metric::SnMeanIn) {
        let kind = if shown.focus().lead().info.settings.batch == 1 { Kind::SwitchMicro } else { Kind::Switch };
        return card.vacant(
            "No layer uses Switchable Normalization.",
            Some(("Use SN in every layer", everywhere(kind.into()))),
        );
    }
    for kind in BRANCHES {
        card = card.key(Swatch::Fill(shown.palette.norm(kind)), kind.entry().label);
    }
    let pen = Pen::new(shown.palette.muted, 1.5);
    card.key(Swatch::Line(pen), "mean (left bar)")
        .key(Swatch::Line(pen.with(Dash::Dashed)), "variance (right bar)")
        .colored_by(Coloring::Runs)
        .showing([by_layer(shown), over_time(shown)])
}

fn by_layer(shown: &ShownRuns<'_>) -> Figure {
    let has_switch = |series: &&Series<'_>| !series.by_layer(Metric::SnMeanIn).is_empty();
    let series = [shown.focus()].into_iter().chain(shown.shown()).find(has_switch).unwrap_or(shown.focus());

    let mut figure = shown.layer_figure(Axis::new(shown.title_of("weights", series), Scale::Percent, &[0.0, 1.0]));
    // Only the stretch of layers that has a switch, so that a few bars are not lost in a deep network.
    figure.x.includes =
        series.by_layer(Metric::SnMeanIn).iter().flat_map(|(layer, _)| [layer - 0.5, layer + 0.5]).collect();
    let mut bars = Vec::new();
    for ((metrics, (moment, _)), (left, strength)) in
        Metric::SWITCH.into_iter().zip(MOMENTS).zip([(-0.42, 1.0), (0.02, 0.62)])
    {
        let mut tops = vec![0.0; series.lead().info.sites.len() + 1];
        // BN goes at the bottom, where its share is easiest to compare.
        for (metric, kind) in metrics.into_iter().zip(BRANCHES).rev() {
            for (layer, [weight, ..]) in series.by_layer(metric) {
                let top = &mut tops[layer as usize];
                let text = format!("layer {layer}, {moment}: {} {:.0}%", kind.entry().label, 100.0 * weight);
                let color = shown.palette.card.lerp_to_gamma(shown.palette.norm(kind), strength);
                bars.push(Block { x: [layer + left, layer + left + 0.4], y: [*top, *top + weight], color, text });
                *top += weight;
            }
        }
    }
    figure.marks.push(Mark::Bars(bars));
    figure
}

fn over_time(shown: &ShownRuns<'_>) -> Figure {
    let hovers_switch = shown.choices.hovered_layer.is_some_and(|layer| {
        shown
            .shown()
            .any(|series| series.lead().probe.is_some_and(|probe| probe.value(Some(layer), Metric::SnMeanIn).is_some()))
    });
    let (scope, whose) = if hovers_switch {
        (shown.scope(), shown.scope_title())
    } else {
        (Scope::Overall, "mean of layers".to_owned())
    };
    let title = if shown.is_comparison() { format!("BN, {whose}") } else { whose };
    let mut figure = shown.time_figure(Axis::new(title, Scale::Percent, &[0.2, 0.5]), false);
    figure.marks.push(Mark::Horizontal {
        y: 1.0 / 3.0,
        pen: Pen::new(shown.palette.muted, 1.0).with(Dash::Dotted),
        label: String::new(),
    });
    for (series, (metrics, (_, dash))) in itertools::iproduct!(shown.shown(), Metric::SWITCH.into_iter().zip(MOMENTS)) {
        for (metric, kind) in
            metrics.into_iter().zip(BRANCHES).filter(|(_, kind)| !shown.is_comparison() || *kind == Kind::Batch)
        {
            let color = if shown.is_comparison() { series.color } else { shown.palette.norm(kind) };
            figure.marks.extend(shown.time_line(
                series,
                scope,
                metric,
                Pen::new(color, if dash == Dash::Solid { 1.8 } else { 1.3 }).with(dash),
            ));
        }
    }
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
