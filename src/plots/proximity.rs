//! Proximity to elimination singularities.

use super::{Axis, Block, Card, Cell, Coloring, Figure, Mark, Pen, Point, Scale, Series, ShownRuns, Swatch};
use crate::{
    findings::Topic,
    record::{Metric, Probe, is_dead},
};

pub fn card(shown: &ShownRuns<'_>) -> Card {
    let reading = "A channel that hardly ever fires is close to elimination, and stops learning.";
    let ramp = (0..=8).map(|step| shown.palette.diverging(step as f32 / 8.0)).collect();
    let mut over_time =
        shown.layers_over_time(shown.form_of(Metric::Proximity), Axis::new("proximity", Scale::Linear, &[0.0, 0.25]));
    over_time.marks.push(shown.healthy(0.0, ""));
    Card::new(Topic::Proximity, "Singularity proximity", "our measure, after Qiao et al.", reading)
        .key(
            Swatch::Ramp(ramp),
            format!(
                "from never firing to always; × is dead{}",
                if shown.focus().members.len() > 1 { " (first seed)" } else { "" }
            ),
        )
        .key(shown.healthy_key(), "healthy")
        .colored_by(Coloring::RunsOrNormalizers)
        .showing([over_time])
        .led_by(shown.for_each_run(shown.shown(), |series| firing_map(shown, series)))
}

/// Each layer is a column of its channels, stretched to the same height.
fn firing_map(shown: &ShownRuns<'_>, series: &Series<'_>) -> Figure {
    let mut figure = shown.layer_figure(Axis::new("channels", Scale::Hidden, &[0.0, 1.0]));
    // The map is of one moment, whatever is averaged elsewhere.
    figure.x.title = "layer".to_owned();
    let mut cells = Vec::new();
    let mut dead = Vec::new();
    for (layer, channels) in (1..).map(f64::from).zip(series.lead().probe.iter().flat_map(|probe| &probe.channels)) {
        let height = 1.0 / channels.len() as f64;
        for (index, channel) in channels.iter().enumerate() {
            let firing = if shown.choices.in_test_mode { channel.firing } else { channel.exact_firing };
            let top = 1.0 - index as f64 * height;
            let block = Block {
                x: [layer - 0.44, layer + 0.44],
                y: [top - height, top],
                color: shown.palette.diverging(firing),
                text: String::new(),
            };
            cells.push(Cell { block, row: index, value: Some(firing.into()) });
            // A cross must fit in its cell.
            if is_dead(firing) && channels.len() <= 64 {
                dead.push([layer, top - height / 2.0]);
            }
        }
    }
    figure.marks.push(Mark::Cells(cells));
    figure.marks.push(Mark::Dots {
        name: "dead channel".to_owned(),
        points: dead,
        color: shown.palette.card,
        shape: Mark::CROSS,
        filled: true,
    });
    figure
}

/// Where a network lies among the spreads that `fixed` can set.
pub(super) fn place(probe: &Probe) -> Option<Point> {
    Some([probe.overall(Metric::SigmaMu)?, probe.overall(Metric::SigmaSigma)?].map(f64::from))
}

pub fn position(shown: &ShownRuns<'_>) -> Card {
    /// The path is drawn through about this many probes.
    const PATH_POINTS: usize = 100;
    let reading = "How far channels differ in mean and scale after normalizing. BN sits at the origin.";
    let x = Axis::new(Metric::SigmaMu.label(), Scale::Linear, &[0.0, 0.5]);
    let y = Axis::new(Metric::SigmaSigma.label(), Scale::Linear, &[0.0, 0.3]);
    let mut figure = Figure { x, y, marks: Vec::new() };
    for series in shown.shown() {
        let lead = series.lead();
        let name = series.name.clone();
        let Some(probe) = lead.probe else { continue };
        let past = &lead.history.probes[..lead.history.probes.partition_point(|earlier| earlier.step < probe.step)];
        // At step 0 the estimates are blank, so the place is that of a network with no normalizer.
        let path = past.iter().skip(1).step_by(past.len() / PATH_POINTS + 1).chain([probe]).filter_map(place).collect();
        figure.marks.push(Mark::Line {
            name: name.clone(),
            points: path,
            pen: Pen::new(series.color.gamma_multiply(0.5), 1.2),
        });
        figure.marks.push(Mark::Dots {
            name,
            points: place(probe).into_iter().collect(),
            color: series.color,
            shape: series.index,
            filled: true,
        });
    }
    Card::new(Topic::Position, "Place on the singularity map", "our measure", reading)
        .key(
            Swatch::Line(Pen::new(shown.palette.muted, 1.2)),
            "path since the first probe after step 0; mean of layers",
        )
        .colored_by(Coloring::Runs)
        .showing([figure])
}
