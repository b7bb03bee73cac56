//! Loss, accuracy, and accuracy under each source of statistics.

use itertools::Itertools;

use super::{
    Axis, Block, Card, Coloring, Dash, Figure, Mark, Pen, Scale, Series, ShownRuns, Swatch, grouped, number,
    series::{labelled, spread},
};
use crate::{
    experiment::Split,
    findings::Topic,
    record::{Metric, RunInfo, Scope},
};

/// With more runs than this, the legend gives only the focused one's accuracy.
const LISTED_RUNS: usize = 4;

fn color_of(shown: &ShownRuns<'_>, series: &Series<'_>) -> egui::Color32 {
    if shown.is_comparison() { series.color } else { shown.palette.text }
}

fn now(series: &Series<'_>, metric: Metric) -> Option<f64> {
    spread(series.members.iter().filter_map(|member| member.probe?.value(None, metric)).map(f64::from))
        .map(|[mean, ..]| mean)
}

pub fn loss(shown: &ShownRuns<'_>) -> Card {
    let mut figure = shown.time_figure(Axis::new("loss", Scale::Log, &[]));
    for (metric, strength, width) in [(Metric::TrainLoss, 0.3, 1.0), (Metric::TestLoss, 1.0, 1.8)] {
        for series in shown.shown() {
            let color = color_of(shown, series);
            let line = shown.time_line(series, Scope::Overall, metric, Pen::new(color.gamma_multiply(strength), width));
            figure.marks.extend(match (shown.is_comparison(), metric) {
                (false, Metric::TrainLoss) => labelled(line, "training", shown.palette.muted),
                (false, _) => labelled(line, "test", color),
                (true, Metric::TrainLoss) if now(series, Metric::TestLoss).is_some() => line,
                (true, _) => labelled(line, &series.name, color),
            });
        }
    }
    let text = shown.palette.text;
    let test = now(shown.focus(), Metric::TestLoss).filter(|_| !shown.is_comparison()).map(number).unwrap_or_default();
    Card { title: "Loss".to_owned(), ..Card::default() }
        .key(Swatch::Line(Pen::new(text.gamma_multiply(0.3), 1.5)), "training")
        .key(Swatch::Line(Pen::new(text, 1.8)), format!("test {test}"))
        .colored_by(Coloring::Runs)
        .showing([figure])
}

pub fn accuracy(shown: &ShownRuns<'_>) -> Card {
    let lead = shown.focus().lead();
    if lacks_scores(shown) {
        return Card { title: title_name(lead.info).to_owned(), ..Card::default() }.vacant(NO_SCORES, None);
    }
    let score = score_name(lead.info);
    let [running, with_exact] = [Metric::TestAccuracy, Metric::TestAccuracyExact].map(|metric| shown.form_of(metric));
    let mut figure = shown.time_figure(Axis::new(score, Scale::Percent, &[0.0, 1.0]));
    let exact = Pen::new(shown.palette.muted, 1.2).with(Dash::Dashed);
    for series in shown.shown() {
        let color = color_of(shown, series);
        let line = shown.time_line(series, Scope::Overall, running, Pen::new(color, 1.8));
        figure.marks.extend(labelled(line, if shown.is_comparison() { &series.name } else { "test" }, color));
        if !shown.is_comparison() {
            figure.marks.extend(labelled(
                shown.time_line(series, Scope::Overall, with_exact, exact),
                "exact",
                exact.color,
            ));
        }
    }
    figure.marks.extend(lead.info.chance().map(|chance| Mark::Horizontal {
        y: chance.into(),
        pen: Pen::new(shown.palette.muted, 1.0).with(Dash::Dotted),
        label: "chance".to_owned(),
    }));
    let sizes = shown.shown().filter_map(|series| series.lead().probe).map(|probe| probe.probe_size).sorted().dedup();
    let sizes = sizes.map(|size| grouped(size as u64)).join(" or ");
    let split = if lead.settings.probe_on == Split::Train { "training" } else { "test" };
    let title = title_name(lead.info).to_owned()
        + &if sizes.is_empty() { sizes } else { format!(" on {sizes} {split} images") };
    let coloring = if shown.shown().count() > LISTED_RUNS { Coloring::Runs } else { Coloring::Explained };
    let mut card = Card { title, coloring, ..Card::default() };
    let is_listed = |series: &&Series<'_>| shown.shown().count() <= LISTED_RUNS || series.index == shown.focus().index;
    for series in shown.shown().filter(is_listed) {
        let share = now(series, running).map(|share| format!("{:.1}%", 100.0 * share)).unwrap_or_default();
        let name = if shown.names_runs() { format!("{}:", series.name) } else { "test".to_owned() };
        let swatch = if shown.is_comparison() {
            Swatch::Run(series.color, series.index)
        } else {
            Swatch::Line(Pen::new(shown.palette.text, 1.8))
        };
        // While a run plays, its last probe is a little behind it. Another run may be at another step altogether.
        let expected =
            if series.entry() == lead.info.entry { Some(shown.step()) } else { lead.probe.map(|probe| probe.step) };
        let probed = series.lead().probe.filter(|probe| Some(probe.step) != expected);
        let when = probed.map(|probe| format!(" at step {}", grouped(probe.step))).unwrap_or_default();
        card = card.key(swatch, format!("{name} {share}{when}"));
    }
    if shown.is_comparison() { card } else { card.key(Swatch::Line(exact), "with exact statistics") }.showing([figure])
}

const NO_SCORES: &str = "A record has accuracy only where its probe has class labels.";

fn lacks_scores(shown: &ShownRuns<'_>) -> bool {
    shown.shown().all(|series| series.lead().info.is_own_model && now(series, Metric::TestAccuracy).is_none())
}

fn score_name(info: &RunInfo) -> &'static str {
    if info.has_masks { "mIoU" } else { "accuracy" }
}

fn title_name(info: &RunInfo) -> &'static str {
    if info.has_masks { "mIoU" } else { "Accuracy" }
}

const SOURCES: [(Metric, &str, &str); 4] = [
    (Metric::TestAccuracy, "running", "running estimates"),
    (Metric::TestAccuracyBatch, "batch", "each batch's"),
    (Metric::TestAccuracyExact, "exact", "recomputed on the probe"),
    (Metric::TestAccuracyRecalibrated, "average", "batch average"),
];

pub fn statistics(shown: &ShownRuns<'_>) -> Card {
    let reading = "The same weights with different statistics. A gap is the estimates' fault, not the weights'.";
    let series = shown.focus();
    let info = series.lead().info;
    let mut card = Card::new(Topic::Statistics, &format!("{} by source of statistics", title_name(info)), "", reading);
    if lacks_scores(shown) {
        return card.vacant(NO_SCORES, None);
    }
    let axis = || Axis::new(shown.title_of(score_name(info), series), Scale::Percent, &[0.0, 1.0]);
    let mut over_time = shown.time_figure(axis());
    let mut bars = Vec::new();
    let mut names = Vec::new();
    let mut labels = Vec::new();
    for (index, (metric, short, long)) in SOURCES.into_iter().enumerate() {
        let metric = shown.form_of(metric);
        let Some(share) = now(series, metric) else { continue };
        let color = shown.palette.spare(index);
        let x = names.len() as f64;
        let pen = Pen::new(color, 1.8).with([Dash::Solid, Dash::Solid, Dash::Dashed, Dash::Dotted][index]);
        over_time.marks.extend(labelled(shown.time_line(series, Scope::Overall, metric, pen), short, color));
        bars.push(Block {
            x: [x - 0.33, x + 0.33],
            y: [0.0, share],
            color,
            text: format!("{long}: {:.1}%", 100.0 * share),
        });
        labels.push(Mark::Label { at: [x, share], text: format!("{:.0}%", 100.0 * share), color: shown.palette.text });
        names.push(short.to_owned());
        card = card.key(Swatch::Line(pen), long);
    }
    let x = Axis::new("statistics", Scale::Named(names), &[-0.5, bars.len() as f64 - 0.5]);
    card.showing([Figure { x, y: axis(), marks: [Mark::Bars(bars)].into_iter().chain(labels).collect() }, over_time])
}
