//! Plots of another model's checkpoints, by depth.

use itertools::Itertools;

use super::{Axis, Card, Dash, Figure, Mark, Meaning, Palette, Pen, Scale, Swatch};
use crate::{
    record::{Metric, ModelRecord},
    spelling::excerpt,
};

type Plot = fn(&ModelRecord, Palette) -> Card;

pub const MODEL_PLOTS: &[(&str, Plot)] =
    &[("model_firing", firing), ("model_faults", faults), ("model_statdiff", statdiff), ("model_shift", shift)];

/// A line through the layers for each named list of values. The first `faults` of them are worse where higher, and the worst layer is named.
fn by_depth(
    card: &mut Card,
    model: &ModelRecord,
    palette: Palette,
    y: Axis,
    lines: Vec<(&str, Vec<f64>)>,
    faults: usize,
) {
    let names = model.probe.sites.iter().map(|site| excerpt(&site.name)).collect_vec();
    let x = Axis { names: names.clone(), ..Axis::counting("BN layer", Meaning::Value, names.len()) };
    let mut figure = Figure { x, y, marks: Vec::new() };
    let values = lines[..faults].iter().flat_map(|(_, values)| values.iter().copied().enumerate());
    if let Some((index, value)) =
        values.filter(|(_, value)| value.is_finite() && *value > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
    {
        figure.y.includes.push(1.15 * value);
        figure.marks.push(Mark::Label {
            at: [index as f64 + 1.0, value],
            text: names[index].clone(),
            color: palette.text,
        });
    }
    for (name, values) in lines {
        let points = (1..).map(f64::from).zip(values).filter(|(_, y)| y.is_finite()).map(|(x, y)| [x, y]).collect_vec();
        let shape = card.legend.len();
        let pen = Pen::new(palette.spare(shape), 1.6).with([Dash::Solid, Dash::Dashed, Dash::Dotted][shape % 3]);
        figure.marks.push(Mark::Line { name: name.to_owned(), points: points.clone(), pen });
        figure.marks.push(Mark::Dots { name: name.to_owned(), points, color: pen.color, shape, filled: true });
        card.legend.push((Swatch::Line(pen), name.to_owned()));
    }
    card.figures.push(figure);
}

fn titled(title: &str, credit: &'static str, reading: &str) -> Card {
    Card { title: title.to_owned(), credit, reading: reading.to_owned(), ..Card::default() }
}

/// A layer that lacks the metric leaves a gap.
fn each(model: &ModelRecord, metric: Metric) -> Vec<f64> {
    model.values(metric).map(|(_, value)| value.map_or(f64::NAN, f64::from)).collect()
}

fn firing(model: &ModelRecord, palette: Palette) -> Card {
    let reading = "From each channel's scale, shift and variance. Unreliable ahead of a residual sum.";
    let mut card = titled("How often channels would fire", "a normal approximation", reading);
    let lines = vec![
        ("channels that hardly ever fire", each(model, Metric::DeadFraction)),
        ("mean of channels", each(model, Metric::MeanFiring)),
    ];
    by_depth(&mut card, model, palette, Axis::new("share", Scale::Percent, &[0.0, 1.0]), lines, 1);
    card
}

fn faults(model: &ModelRecord, palette: Palette) -> Card {
    let mut card = titled(
        "Channels at fault",
        "",
        "A variance below eps is a dead filter. A scale near 0 is a channel switched off.",
    );
    let lines = vec![
        ("variance below eps", each(model, Metric::TinyVariances)),
        ("scale near 0", each(model, Metric::SmallScales)),
        ("not finite", each(model, Metric::BrokenChannels)),
        ("variance too large for half precision", each(model, Metric::HugeVariances)),
    ];
    let faults = lines.len();
    by_depth(&mut card, model, palette, Axis::new("channels", Scale::Linear, &[0.0, 4.0]), lines, faults);
    card
}

fn statdiff(model: &ModelRecord, palette: Palette) -> Card {
    let reading =
        "How far apart the channels' means are before BN. It is no fault, but LN or GN in BN's place would leave it.";
    let mut card = titled("StatDiff of the running estimates", "Qiao et al.", reading);
    let lines = vec![("over all of a layer's channels", each(model, Metric::StatDiffInput))];
    by_depth(&mut card, model, palette, Axis::new("StatDiff", Scale::Linear, &[0.0]), lines, 1);
    card
}

fn shift(model: &ModelRecord, palette: Palette) -> Card {
    let reading =
        "How far one checkpoint's estimates are from the other's. Only the relative form compares across layers.";
    let mut card = titled("Estimation shift", "Huang et al.; the relative form is ours", reading);
    if model.truth.is_none() {
        return card.vacant("Open a second checkpoint of this model to see the shift between their estimates.", None);
    }
    let form = |form: usize| each(model, Metric::ESM[form]);
    by_depth(
        &mut card,
        model,
        palette,
        Axis::new("relative ESM", Scale::Linear, &[0.0]),
        vec![("relative", form(2))],
        1,
    );
    let raw = vec![("of the mean", form(0)), ("of the deviation", form(1))];
    by_depth(&mut card, model, palette, Axis::new("ESM", Scale::Linear, &[0.0]), raw, 2);
    card
}
