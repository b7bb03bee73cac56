//! A sweep's final results, as curves or as a map.

use itertools::Itertools;

use super::{
    Axis, Block, Card, Cell, Dash, Figure, Mark, Pen, Point, Scale, ShownRuns, Swatch, number,
    proximity::place,
    series::{labelled, mean_and_range, means, spread},
};
use crate::{
    experiment::{self, Key, Setting},
    record::{Metric, Record, RunId, RunInfo, RunRecord, Status},
};

/// What a sweep can plot: a label, a metric (the mean over layers where it has one), and whether it is turned into an error.
pub const SWEEP_METRICS: &[(&str, Metric, bool)] = &[
    ("test accuracy", Metric::TestAccuracy, false),
    ("test error", Metric::TestAccuracy, true),
    ("accuracy with exact statistics", Metric::TestAccuracyExact, false),
    ("test loss", Metric::TestLoss, false),
    ("proximity", Metric::Proximity, false),
    ("dead channels", Metric::DeadFraction, false),
    ("StatDiff", Metric::StatDiff, false),
    ("relative ESM", Metric::EsmRelative, false),
    ("ESM of the deviation", Metric::EsmSigma, false),
    ("SN's weight on BN's mean", Metric::SnMeanBn, false),
    ("SN's weight on BN's variance", Metric::SnVarBn, false),
];

/// The share of the room between two values that their bars take.
const BARS_WIDTH: f64 = 0.76;

pub struct Sweep<'a> {
    pub axes: &'a [experiment::Axis],
    runs: Vec<(&'a RunInfo, &'a RunRecord)>,
}

impl<'a> Sweep<'a> {
    /// The focused run's sweep, or else the first there is.
    pub fn find(history: &'a Record, focus: usize) -> Option<Self> {
        let entries = &history.roster.experiment.runs;
        let entry = [focus].into_iter().chain(0..entries.len()).find(|entry| !entries[*entry].sweep.is_empty())?;
        Some(Self {
            axes: &entries[entry].sweep,
            runs: history.runs().filter(|(info, _)| info.entry == entry).collect(),
        })
    }

    /// How many of its runs have ended, in words, and the share of the work that is done.
    pub fn progress(&self) -> (String, f32) {
        let done = |(info, history): &(&RunInfo, &RunRecord)| match info.status {
            Status::Running | Status::Cancelled => history.now.step as f32 / info.last_step.unwrap_or(1).max(1) as f32,
            _ => 1.0,
        };
        let total = self.runs.len();
        let cancelled = self.count(&Status::Cancelled);
        let ended = format!("{} of {total} runs", total - cancelled - self.count(&Status::Running));
        let words = if cancelled > 0 { format!("{ended}, {cancelled} cancelled") } else { ended };
        (words, self.runs.iter().map(done).sum::<f32>() / total as f32)
    }

    pub fn count(&self, status: &Status) -> usize {
        self.runs.iter().filter(|(info, _)| info.status == *status).count()
    }

    /// Two numeric keys read best as a map, and anything else as curves.
    pub fn suits_map(&self) -> bool {
        self.axes.len() == 2 && self.axes.iter().all(|axis| numbers(axis).is_some())
    }

    /// What one of [`SWEEP_METRICS`] is called for this task.
    pub fn result_name(&self, metric: usize) -> String {
        let name = SWEEP_METRICS[metric].0;
        if self.runs[0].0.has_masks {
            name.replace("accuracy", "mIoU").replace("test error", "1 − mIoU")
        } else {
            name.to_owned()
        }
    }

    /// Values that are not numbers have no order for a line to follow, so they get bars.
    fn has_bars(&self) -> bool {
        numbers(&self.axes[0]).is_none()
    }

    fn cell(&self, place: [usize; 2]) -> impl Iterator<Item = &(&'a RunInfo, &'a RunRecord)> {
        let is_at = move |info: &RunInfo| {
            info.cell
                .iter()
                .zip(self.axes)
                .zip(place)
                .all(|((value, axis), index)| axis.values.get(index) == Some(value))
        };
        self.runs.iter().filter(move |(info, _)| is_at(info))
    }

    /// The run whose cell or point is nearest to a place in the plot.
    pub fn run_at(&self, [x, y]: Point, metric: usize, as_map: bool) -> Option<RunId> {
        let of_bar = ((x - x.round()) / BARS_WIDTH + 0.5) * self.curve_count() as f64;
        let x = x.round() as usize;
        let distance = |curve: usize| Some((curve, (self.result([x, curve], SWEEP_METRICS[metric]).0?[0] - y).abs()));
        let nearest = || {
            (0..self.curve_count())
                .filter_map(distance)
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(0, |(curve, _)| curve)
        };
        let row = match (as_map, self.has_bars()) {
            (true, _) => y.round() as usize,
            (_, true) => (of_bar as usize).min(self.curve_count() - 1),
            _ => nearest(),
        };
        self.cell([x, row]).next().map(|(info, _)| info.id)
    }

    fn curve_count(&self) -> usize {
        self.axes.get(1).map_or(1, |axis| axis.values.len())
    }

    /// Says which cell the other plots show, if the reader has opened one. `height` places it.
    fn mark_open(&self, shown: &ShownRuns<'_>, height: impl Fn([usize; 2]) -> Option<f64>) -> Vec<Mark> {
        let mut places =
            (0..self.axes[0].values.len()).cartesian_product(0..self.curve_count()).map(<[usize; 2]>::from);
        let open = places.find(|place| self.cell(*place).any(|(info, _)| Some(info.id) == shown.choices.focus));
        let Some(at) = open.and_then(|place| Some([place[0] as f64, height(place)?])) else { return Vec::new() };
        vec![Mark::Label { at, text: format!("▼ open: {}", shown.focus().name), color: shown.palette.accent }]
    }

    /// The result over the seeds that have finished, and the number that diverged.
    fn result(&self, place: [usize; 2], (_, metric, inverted): (&str, Metric, bool)) -> (Option<[f64; 3]>, usize) {
        let finished = self.cell(place).filter(|(info, _)| info.status == Status::Finished);
        let values = finished
            .filter_map(|(_, history)| history.probes.last().and_then(|probe| probe.overall(probe.form_of(metric))))
            .map(f64::from);
        (
            spread(values.map(|value| if inverted { 1.0 - value } else { value })),
            self.cell(place).filter(|(info, _)| info.status.trouble().is_some()).count(),
        )
    }

    pub fn card(&self, shown: &ShownRuns<'_>, metric: usize, as_map: bool) -> Card {
        let name = self.result_name(metric);
        let plotted = (name.as_str(), SWEEP_METRICS[metric].1, SWEEP_METRICS[metric].2);
        let is_share = plotted.1.is_share();
        let keys = self.axes.iter().map(|axis| axis.key.label()).join(" and ");
        let seeds = self.runs[0].0.settings.seeds;
        let is_done = self.runs.iter().all(|(info, _)| info.status == Status::Finished);
        let over = match seeds {
            1 => "one seed".to_owned(),
            _ if is_done => format!("the mean of {seeds} seeds"),
            _ => format!("the mean of those of its {seeds} seeds that have finished,"),
        };
        let has_diverged = self.runs.iter().any(|(info, _)| info.status.trouble().is_some());
        let reading = format!(
            "Each result is {over} at the end of training.{}",
            if has_diverged { " A cross marks divergence." } else { "" }
        );
        let card = Card { title: format!("Sweep over {keys}"), reading, ..Card::default() };
        if as_map && self.axes.len() == 2 {
            self.map(card, shown, plotted, is_share)
        } else {
            self.curves(card, shown, plotted, is_share)
        }
    }

    fn named_axis(&self, index: usize) -> Axis {
        let axis = &self.axes[index];
        let names = axis.values.iter().map(Setting::value_in_words).collect();
        Axis::new(axis.key.label(), Scale::Named(names), &[-0.5, axis.values.len() as f64 - 0.5])
    }

    fn curves(&self, mut card: Card, shown: &ShownRuns<'_>, plotted: (&str, Metric, bool), is_share: bool) -> Card {
        let y = Axis::new(
            plotted.0,
            if is_share { Scale::Percent } else { Scale::Linear },
            if is_share { &[0.0, 1.0] } else { &[0.0] },
        );
        let mut figure = Figure { x: self.named_axis(0), y, marks: Vec::new() };
        let mut taken = Vec::new();
        let mut diverged = Vec::new();
        for curve in 0..self.curve_count() {
            let value = self.axes.get(1).map(|axis| &axis.values[curve]);
            let name = value.map_or(plotted.0.to_owned(), Setting::in_words);
            let norm = if let Some(Setting::Norm(norms)) = value { norms.iter().exactly_one().ok() } else { None };
            let kind = norm.map(|norm| norm.kind).filter(|kind| !taken.contains(kind));
            let color = kind.map_or(shown.palette.spare(curve - taken.len()), |kind| shown.palette.norm(kind));
            taken.extend(kind);
            let results =
                (0..self.axes[0].values.len()).map(|x| (x as f64, self.result([x, curve], plotted))).collect_vec();
            let points = results.iter().filter_map(|(x, (result, _))| Some((*x, (*result)?))).collect_vec();
            diverged.extend(
                results.iter().filter(|(_, (_, failures))| *failures > 0).map(|(x, _)| (*x, color, name.clone())),
            );
            if self.has_bars() {
                figure.marks.extend(self.bars(shown, curve, &name, color, &points, is_share));
                card = if value.is_some() { card.key(Swatch::Fill(color), name) } else { card };
                continue;
            }
            let line = mean_and_range(&name, &points, Pen::new(color, 2.2));
            figure.marks.extend(if value.is_some() { labelled(line, &name, color) } else { line });
            figure.marks.push(Mark::Dots {
                name: name.clone(),
                points: means(&points),
                color,
                shape: curve,
                filled: true,
            });
            card = card.key(Swatch::Run(color, curve), name);
        }
        for (x, color, name) in diverged {
            figure.marks.push(Mark::Vertical {
                x,
                pen: Pen::new(color, 1.0).with(Dash::Dotted),
                label: format!("× {name} diverged"),
            });
        }
        figure.marks.extend(self.mark_open(shown, |place| Some(self.result(place, plotted).0?[0])));
        if self.has_bars() && self.runs[0].0.settings.seeds > 1 {
            card = card.key(Swatch::Line(Pen::new(shown.palette.text, 1.4)), "range of the seeds");
        }
        card.showing([figure])
    }

    /// One curve's results as bars, each with the range of its seeds and its number.
    fn bars(
        &self,
        shown: &ShownRuns<'_>,
        curve: usize,
        name: &str,
        color: egui::Color32,
        points: &[(f64, [f64; 3])],
        is_share: bool,
    ) -> Vec<Mark> {
        let width = BARS_WIDTH / self.curve_count() as f64;
        let mut marks = Vec::new();
        for (place, [mean, low, high]) in points.iter().copied() {
            let x = place - BARS_WIDTH / 2.0 + (curve as f64 + 0.5) * width;
            let value = &self.axes[0].values[place as usize];
            let color = match value {
                Setting::Norm(norms) if self.axes.len() == 1 && norms.len() == 1 => shown.palette.norm(norms[0].kind),
                _ if self.axes.len() == 1 => shown.palette.accent,
                _ => color,
            };
            let text = format!("{}: {name}", value.in_words());
            marks.push(Mark::Bars(vec![Block {
                x: [x - 0.46 * width, x + 0.46 * width],
                y: [0.0, mean],
                color,
                text,
            }]));
            let pen = Pen::new(shown.palette.text, 1.4);
            marks.extend((low < high).then(|| Mark::Line {
                name: "range of seeds".to_owned(),
                points: vec![[x, low], [x, high]],
                pen,
            }));
            let text = if is_share { format!("{:.0}%", 100.0 * mean) } else { number(mean) };
            marks.push(Mark::Label { at: [x, high], text, color: shown.palette.text });
        }
        marks
    }

    fn map(&self, mut card: Card, shown: &ShownRuns<'_>, plotted: (&str, Metric, bool), is_share: bool) -> Card {
        let places = (0..self.axes[0].values.len()).cartesian_product(0..self.axes[1].values.len());
        let results = places.map(|(x, y)| ([x as f64, y as f64], self.result([x, y], plotted))).collect_vec();
        let [_, low, high] =
            spread(results.iter().filter_map(|(_, (result, _))| Some(result.as_ref()?[0]))).unwrap_or_default();
        let write = |value: f64| if is_share { format!("{:.1}%", 100.0 * value) } else { number(value) };
        let palette = shown.palette;
        let cell = |([x, y], (result, failures)): &([f64; 2], (Option<[f64; 3]>, usize))| {
            let (color, text) = match (result, failures) {
                (Some([mean, ..]), _) => (
                    palette.sequential(((mean - low) / (high - low).max(1e-9)) as f32),
                    write(*mean) + &" ×".repeat(*failures),
                ),
                (None, 0) => (palette.page, String::new()),
                (None, _) => (palette.card.lerp_to_gamma(palette.bad, 0.25), "× diverged".to_owned()),
            };
            let block = Block { x: [x - 0.49, x + 0.49], y: [y - 0.485, y + 0.485], color, text };
            Cell { block, row: *y as usize, value: result.map(|[mean, ..]| mean) }
        };
        let mut figure = Figure {
            x: self.named_axis(0),
            y: self.named_axis(1),
            marks: vec![Mark::Cells(results.iter().map(cell).collect())],
        };
        card = card.key(
            Swatch::Ramp((0..=4).map(|step| palette.sequential(step as f32 / 4.0)).collect()),
            format!("{}, {} to {}", plotted.0, write(low), write(high)),
        );
        figure.marks.extend(self.mark_open(shown, |[_, row]| Some(row as f64 + 0.15)));
        for series in shown.shown().filter(|series| series.lead().info.cell.is_empty()) {
            let Some(at) =
                series.lead().probe.filter(|probe| probe.step > 0).and_then(place).and_then(|place| self.locate(place))
            else {
                continue;
            };
            figure.marks.push(Mark::Dots {
                name: series.name.clone(),
                points: vec![at],
                color: series.color,
                shape: series.index,
                filled: true,
            });
            figure.marks.push(Mark::Label { at, text: series.name.clone(), color: series.color });
            card = card.key(Swatch::Fill(series.color), format!("where {} is now", series.name));
        }
        card.showing([figure])
    }

    /// A live run's place among the cells, if this is the map of `sigma_mu` and `sigma_sigma`.
    fn locate(&self, spreads: [f64; 2]) -> Option<[f64; 2]> {
        let along = |axis: &experiment::Axis| {
            let value = spreads[[Key::SigmaMu, Key::SigmaSigma].iter().position(|key| *key == axis.key)?];
            let ticks = numbers(axis).filter(|ticks| ticks.len() > 1 && ticks.is_sorted())?;
            let left = ticks.partition_point(|tick| *tick <= value).clamp(1, ticks.len() - 1) - 1;
            Some(left as f64 + (value - ticks[left]) / (ticks[left + 1] - ticks[left]))
        };
        Some([along(&self.axes[0])?, along(&self.axes[1])?])
    }
}

fn numbers(axis: &experiment::Axis) -> Option<Vec<f64>> {
    axis.values.iter().map(|value| value.text().parse().ok()).collect()
}
