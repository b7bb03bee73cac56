//! StatDiff: how far the channels of a group drift apart.

use super::{Axis, Block, Card, Coloring, Dash, Mark, Pen, Scale, ShownRuns, number};
use crate::{
    findings::{Topic, everywhere},
    norm::Kind,
    record::Metric,
};

pub fn card(shown: &ShownRuns<'_>) -> Card {
    let reading = "How far the means of channels that share a statistic drift apart. BN settles near 0.";
    let card = Card::new(Topic::StatDiff, "StatDiff", "Qiao et al.", reading);
    if !shown.any_layer_has(shown.form_of(Metric::StatDiff)) {
        return card.vacant(
            "Each group here is a single channel, so there is nothing to drift apart.",
            Some(("Use LN in every layer", everywhere(Kind::Layer.into()))),
        );
    }
    let axis = || Axis::new("StatDiff", Scale::Linear, &[0.0, 0.25]);
    let mut by_layer = shown.layer_figure(axis());
    let mut over_time = shown.layers_over_time(shown.form_of(Metric::StatDiff), axis());
    if shown.is_comparison() {
        by_layer.marks.extend(shown.layer_lines(shown.form_of(Metric::StatDiff), Dash::Solid));
    } else {
        let points = shown.focus().by_layer(shown.form_of(Metric::StatDiff));
        let bar = |(layer, [mean, ..]): &(f64, [f64; 3])| Block {
            x: [layer - 0.36, layer + 0.36],
            y: [0.0, *mean],
            color: shown.layer_color(*layer as u16),
            text: format!("layer {layer}: {}", number(*mean)),
        };
        by_layer.marks.push(Mark::Bars(points.iter().map(bar).collect()));
        let pen = Pen::new(shown.palette.text, 1.2);
        let ranges = points.iter().filter(|(_, [_, low, high])| low < high);
        by_layer.marks.extend(ranges.map(|(x, [_, low, high])| Mark::Line {
            name: "range of seeds".to_owned(),
            points: vec![[*x, *low], [*x, *high]],
            pen,
        }));
    }
    over_time.marks.push(shown.healthy(0.0, ""));
    Card { legend: shown.norm_keys(), ..card }
        .key(shown.healthy_key(), "healthy")
        .colored_by(Coloring::Runs)
        .showing([by_layer, over_time])
}
