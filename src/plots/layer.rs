//! Plots that look inside layers: gradients, activations, and one channel's estimates.

use itertools::Itertools;

use super::{
    Axis, Block, Card, Coloring, Dash, Figure, Mark, Meaning, Pen, Scale, ShownRuns, Swatch, number, series::labelled,
};
use crate::{
    experiment::{Measure, Setting},
    findings::Topic,
    record::{Channel, Inspection, Metric, Scope},
};

pub fn gradients(shown: &ShownRuns<'_>) -> Card {
    let reading =
        "The size of each convolution's output, and of its gradient. A steep slope means that it vanishes or explodes.";
    let card = Card::new(Topic::Gradients, "Activations and gradients by depth", "", reading);
    if shown.focus().lead().info.is_own_model {
        let card = Card::new(
            Topic::Gradients,
            "Activations by depth",
            "",
            "The size of each normalizer's input. A record holds no gradients.",
        );
        return card.colored_by(Coloring::Runs).showing([activations(shown)]);
    }
    if !shown.any_layer_has(Metric::GradNorm) {
        return card.vacant("There is no gradient until the next step.", None);
    }
    let axis = || Axis::new("gradient norm", Scale::Log, &[]);
    let mut by_depth = shown.layer_figure(axis());
    by_depth.marks.extend(shown.layer_lines(Metric::GradNorm, Dash::Solid));
    Card { legend: shown.norm_keys(), ..card }.colored_by(Coloring::Runs).showing([
        by_depth,
        shown.layers_over_time(Metric::GradNorm, axis()),
        activations(shown),
    ])
}

/// The root mean square of each layer's input to its normalizer.
fn activations(shown: &ShownRuns<'_>) -> Figure {
    let mut figure = shown.layer_figure(Axis::new("activation size", Scale::Log, &[0.5, 2.0]));
    for series in shown.shown() {
        let size = |channels: &Vec<Channel>| {
            (channels.iter().map(|own| f64::from(own.mean.hypot(own.deviation)).powi(2)).sum::<f64>()
                / channels.len() as f64)
                .sqrt()
        };
        let layers = series.lead().probe.iter().flat_map(|probe| &probe.channels).map(size).collect_vec();
        let color = if shown.is_comparison() { series.color } else { shown.palette.text };
        let points = (1..).map(f64::from).zip(layers).map(|(layer, size)| [layer, size]).collect();
        let line =
            vec![Mark::Line { name: format!("{}: activation size", series.name), points, pen: Pen::new(color, 1.8) }];
        figure.marks.extend(if shown.is_comparison() { labelled(line, &series.name, color) } else { line });
    }
    figure
}

pub fn percentiles(shown: &ShownRuns<'_>) -> Card {
    let reading = "The spread of a convolution's output before it is normalized. Point at a layer to follow it.";
    let card = Card::new(Topic::Percentiles, "Activation percentiles", "Wu and He", reading).colored_by(Coloring::Runs);
    let info = shown.focus().lead().info;
    if info.is_own_model {
        return card.vacant("A record holds no percentiles.", None);
    }
    if !shown.any_layer_has(Metric::Percentile1) {
        let measure = [&info.settings.measure[..], &[Measure::Percentiles]].concat();
        return card.vacant(
            "Percentiles cost a further pass, so they are off.",
            Some(("Measure them", Setting::Measure(measure).into())),
        );
    }
    let layer = shown.choices.hovered_layer.unwrap_or(info.sites.len() as u16);
    let mut figure = shown.time_figure(Axis::new(format!("layer {layer}"), Scale::Linear, &[0.0]));
    let inner = Pen::new(shown.palette.text, 1.8);
    let outer = Pen::new(shown.palette.text, 1.3).with(Dash::Dashed);
    for (series, (metric, pen)) in
        itertools::iproduct!(shown.shown(), Metric::PERCENTILES.into_iter().zip([outer, inner, inner, outer]))
    {
        let line = shown.time_line(series, Scope::Layer(layer), metric, Pen { color: series.color, ..pen });
        let name = if shown.is_comparison() { series.name.clone() } else { metric.label() };
        let is_named = !shown.is_comparison() || metric == Metric::Percentile99;
        figure.marks.extend(if is_named { labelled(line, &name, series.color) } else { line });
    }
    card.key(Swatch::Line(inner), "20th and 80th")
        .key(Swatch::Line(outer), "1st and 99th, on the first 32 probe images")
        .showing([figure])
}

pub fn distributions(shown: &ShownRuns<'_>, inspection: &Inspection, chosen: usize) -> Card {
    let palette = shown.palette;
    let figure = |title: &str, channels: &[[f32; 5]], meets_relu: bool| {
        let shade =
            Mark::Shade { x: [chosen as f64 + 0.5, chosen as f64 + 1.5], color: palette.accent.gamma_multiply(0.14) };
        let mut bars = Vec::new();
        for (x, percentiles) in (1..).map(f64::from).zip(channels) {
            let [p1, p20, p50, p80, p99] = percentiles.map(f64::from);
            let color = if !meets_relu {
                palette.muted
            } else if p99 <= 0.0 {
                palette.bad
            } else {
                shown.layer_color(inspection.layer)
            };
            let text = format!("channel {x}: median {}, 1st to 99th {} to {}", number(p50), number(p1), number(p99));
            bars.push(Block {
                x: [x - 0.14, x + 0.14],
                y: [p1, p99],
                color: palette.card.lerp_to_gamma(color, 0.5),
                text: text.clone(),
            });
            bars.push(Block { x: [x - 0.38, x + 0.38], y: [p20, p80], color, text });
        }
        let zero = Mark::Horizontal { y: 0.0, pen: Pen::new(palette.text, 1.2), label: String::new() };
        Figure {
            x: Axis::counting("channel", Meaning::Channel, channels.len()),
            y: Axis::new(title, Scale::Linear, &[0.0]),
            marks: vec![shade, Mark::Bars(bars), zero],
        }
    };
    let reading = "The ReLU passes only what lies above 0. A channel wholly below it is dead.".to_owned();
    Card { title: "Each channel against ReLU's zero".to_owned(), reading, ..Card::default() }
        .key(Swatch::Fill(palette.muted), "20th to 80th percentile")
        .key(
            Swatch::Line(Pen::new(palette.muted.gamma_multiply(0.6), 2.0)),
            format!("1st to 99th, on {} probe images", inspection.images),
        )
        .showing([
            figure("before normalizing", &inspection.before, false),
            figure("into the ReLU", &inspection.after, true),
        ])
}

pub fn estimate_and_truth(shown: &ShownRuns<'_>, layer: u16, channel: usize) -> Card {
    let lead = shown.focus().lead();
    let palette = shown.palette;
    let detailed = lead
        .history
        .probes
        .iter()
        .filter_map(|probe| Some((probe, *probe.channels.get(usize::from(layer) - 1)?.get(channel)?)));
    // Step 0's truth is that of a network with no normalizer, and can dwarf all that follows.
    let past = detailed
        .filter(|(probe, _)| probe.step > 0)
        .map(|(probe, channel)| (shown.time_of_images(probe.images), channel))
        .collect_vec();
    let truth = Pen::new(palette.text, 1.8);
    let estimate = Pen::new(shown.layer_color(layer), 1.8).with(Dash::Dashed);
    let figure = |title: &str, pair: fn(&Channel) -> [f32; 2]| {
        let mut figure = shown.time_figure(Axis::new(title, Scale::Linear, &[]));
        for (index, (name, pen)) in [("truth", truth), ("estimate", estimate)].into_iter().enumerate() {
            let points = past.iter().map(|(time, channel)| [*time, f64::from(pair(channel)[index])]).collect();
            figure.marks.extend(labelled(vec![Mark::Line { name: name.to_owned(), points, pen }], name, pen.color));
        }
        figure
    };
    let in_use = lead.probe.is_some_and(|probe| probe.value(Some(layer), Metric::EsmMu).is_some());
    let reading = if in_use {
        "Test mode normalizes by the estimate, so any gap is an error."
    } else {
        "This layer tracks estimates in case it becomes BN, but does not use them."
    };
    Card {
        title: shown.title_of(&format!("Estimate against truth, channel {}", channel + 1), shown.focus()),
        reading: reading.to_owned(),
        ..Card::default()
    }
    .key(Swatch::Line(truth), "truth on the probe, after step 0")
    .key(Swatch::Line(estimate), "running estimate")
    .showing([
        figure("mean", |channel| [channel.mean, channel.running_mean]),
        figure("deviation", |channel| [channel.deviation, channel.running_deviation]),
    ])
}
