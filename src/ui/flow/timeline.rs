//! One measure over time, in two lines at most: the run, and its unchanged copy.

use egui::{Align2, FontId, Pos2, Rect, Sense, Shape, Stroke, Ui, pos2, vec2};
use itertools::Itertools;

use super::{
    Subject,
    measures::{Measure, written},
};
use crate::{
    plots::grouped,
    record::{Metric, Moment, RunRecord, Scope},
    ui::frame::Frame,
};

/// The chosen layer's value, or the nearest thing to it that the run has.
fn choose(subject: Subject<'_>, measure: Measure, chosen: usize) -> (String, Scope, Metric) {
    let sites = subject.run.sites;
    let of_layer = |index: usize, more: &str| {
        (
            format!("{}{more}", crate::spelling::excerpt(&sites[index].name)),
            Scope::Layer(index as u16 + 1),
            measure.metric(),
        )
    };
    match measure {
        Measure::Estimates if !sites[chosen].uses_estimates() => {
            let next = (chosen..sites.len()).find(|index| sites[*index].uses_estimates());
            next.map_or_else(
                || of_layer(chosen, ", which has no estimates"),
                |next| of_layer(next, ", the next with estimates"),
            )
        }
        Measure::Pools
            if subject.comparison.is_none() && sites[chosen].norm.mixture(0).contains(&crate::norm::Branch::Batch) =>
        {
            of_layer(chosen, ", BN's share of the mean")
        }
        Measure::Pools => {
            let score = Metric::TestAccuracy.for_task(subject.run.info.has_masks);
            let is_scored = subject.run.history.trace(Scope::Overall, score).is_some();
            let metric = if is_scored { score } else { Metric::TrainLoss };
            (format!("{}, over time", metric.label()), Scope::Overall, metric)
        }
        _ => of_layer(chosen, ", over time"),
    }
}

pub(super) fn show(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, measure: Measure, rect: Rect) {
    let palette = subject.palette;
    let (title, scope, metric) = choose(subject, measure, frame.view.layer.min(subject.run.sites.len() - 1));
    let metric = subject.run.history.probes.first().map_or(metric, |probe| probe.form_of(metric));
    let plot = Rect::from_min_max(rect.min + vec2(0.0, 21.0), rect.max - vec2(62.0, 17.0));
    let response = ui.interact(plot, ui.scope_id().with(("timeline", measure as u8)), Sense::click());
    response
        .widget_info(|| egui::WidgetInfo::labeled(egui::Role::Figure, true, format!("{}: {title}", metric.label())));
    let painter = ui.painter();
    let font = FontId::proportional(11.0);
    painter.text(rect.min + vec2(0.0, 4.0), Align2::LEFT_TOP, title, font.clone(), palette.muted);

    let stretches =
        |history: &RunRecord| history.trace(scope, metric).map(|trace| trace.stretches()).unwrap_or_default();
    let own = stretches(subject.run.history);
    let copy = subject.comparison.map(|comparison| stretches(comparison.unchanged.1)).unwrap_or_default();
    let end = subject.run.history.now.images.max(1);
    // Blank estimates at the start can be off by powers of ten, and would flatten all that follows.
    let later = own.iter().chain(&copy).flatten().filter(|(moment, _)| moment.images >= end / 10);
    let top = if metric.is_share() { 1.0 } else { 1.1 * later.map(|(_, value)| *value).fold(0.25, f32::max) };
    let x = |images: u64| plot.left() + plot.width() * (images as f32 / end as f32).min(1.0);
    let place = |(moment, value): &(Moment, f32)| {
        pos2(x(moment.images), plot.bottom() - plot.height() * (value / top).min(1.0))
    };
    painter.hline(plot.x_range(), plot.bottom(), Stroke::new(1.0, palette.line));

    let foot = |x: f32, align, text: String, color| {
        painter.text(pos2(x, plot.bottom() + 2.0), align, text, FontId::proportional(10.5), color)
    };
    let parting = subject
        .comparison
        .map(|comparison| comparison.parting().1)
        .filter(|images| *images > 0 || subject.copy_name() == "copy");
    let mark = parting.map(|images| {
        painter.extend(Shape::dashed_line(
            &[pos2(x(images), plot.top()), pos2(x(images), plot.bottom())],
            Stroke::new(1.0, palette.warn),
            2.0,
            2.0,
        ));
        foot(
            x(images).min(plot.right() - 34.0).max(plot.left() + 32.0),
            Align2::CENTER_TOP,
            "your change".to_owned(),
            palette.warn,
        )
    });
    if mark.is_none_or(|mark| mark.left() > plot.left() + 10.0) {
        foot(plot.left(), Align2::LEFT_TOP, "0".to_owned(), palette.muted);
    }
    // With batches of different sizes, the axis is even in pictures and not in steps.
    let last = match frame.shown.images_per_step {
        Some(_) => format!("step {}", grouped(subject.run.history.now.step)),
        None if end < 10_000 => format!("{} pictures", grouped(end)),
        None => format!("{}k pictures", end / 1000),
    };
    foot(rect.right() + 6.0, Align2::RIGHT_TOP, last, palette.muted);

    for stretch in &copy {
        let since = stretch.iter().filter(|(moment, _)| Some(moment.images) >= parting).map(place).collect_vec();
        painter.extend(Shape::dashed_line(&since, Stroke::new(1.3, palette.muted), 3.0, 2.0));
    }
    for stretch in &own {
        painter.line(stretch.iter().map(place).collect::<Vec<Pos2>>(), Stroke::new(1.6, palette.text));
    }
    if let Some(probe) = frame.shown.choices.scrub.and(subject.run.probe) {
        painter.vline(x(probe.images), plot.y_range(), Stroke::new(2.0, palette.accent));
    }

    let layer = if let Scope::Layer(layer) = scope { Some(layer) } else { None };
    let values =
        [subject.run.probe, subject.copy].map(|probe| probe?.value(layer, metric).filter(|value| value.is_finite()));
    let mut heights =
        values.map(|value| value.map(|value| place(&(Moment::default(), value)).y.min(plot.bottom() - 4.0)));
    if let [Some(own), Some(copy)] = &mut heights
        && (*own - *copy).abs() < 12.0
    {
        let lower = own.max(*copy);
        let [upper, under] = if *own <= *copy { [own, copy] } else { [copy, own] };
        *upper = lower - 12.0;
        *under = lower;
    }
    for ((value, y), (suffix, color)) in
        values.into_iter().zip(heights).zip([("", palette.text), (subject.copy_name(), palette.muted)])
    {
        let Some((value, y)) = value.zip(y) else { continue };
        let text = if metric.is_share() { format!("{:.0}%", 100.0 * value) } else { written(value) };
        painter.text(pos2(plot.right() + 5.0, y), Align2::LEFT_CENTER, format!("{text} {suffix}"), font.clone(), color);
    }
    if let Some(at) = response.interact_pointer_pos().filter(|_| response.clicked()) {
        frame.view.choices.scrub =
            Some((f64::from(((at.x - plot.left()) / plot.width()).clamp(0.0, 1.0)) * end as f64) as u64);
    }
}
