//! The two shapes that most plots take: a metric by layer at one moment, and a metric over time.

use egui::Color32;
use itertools::Itertools;

use super::{
    Axis, Card, Coloring, Dash, Figure, Mark, Meaning, Pen, Point, Scale, Series, ShownRuns, Swatch, describe_change,
};
use crate::{
    record::{Metric, Probe, RunRecord, Scope},
    spelling::excerpt,
};

const MOST_FACETS: usize = 8;

/// The mean, the lowest and the highest of some values.
pub fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let values = values.filter(|value| value.is_finite()).collect_vec();
    let (low, high) = values.iter().copied().minmax().into_option()?;
    Some([values.iter().sum::<f64>() / values.len() as f64, low, high])
}

/// A line through the means, over the range of the seeds if there are several.
pub fn mean_and_range(name: &str, points: &[(f64, [f64; 3])], pen: Pen) -> Vec<Mark> {
    let band = points.iter().any(|(_, [_, low, high])| low < high).then(|| Mark::Band {
        name: name.to_owned(),
        points: points.iter().map(|(x, [_, low, high])| [*x, *low, *high]).collect(),
        color: pen.color.gamma_multiply(0.16),
    });
    let line =
        Mark::Line { name: name.to_owned(), points: points.iter().map(|(x, [mean, ..])| [*x, *mean]).collect(), pen };
    band.into_iter().chain([line]).collect()
}

pub fn means(points: &[(f64, [f64; 3])]) -> Vec<Point> {
    points.iter().map(|(x, [mean, ..])| [*x, *mean]).collect()
}

fn interpolate(points: &[Point], x: f64) -> Option<f64> {
    let after = points.partition_point(|point| point[0] < x);
    let [right_x, right] = *points.get(after)?;
    let Some([left_x, left]) = after.checked_sub(1).map(|before| points[before]) else {
        return (right_x == x).then_some(right);
    };
    Some(left + (right - left) * (x - left_x) / (right_x - left_x))
}

/// The name at the end of the last of these lines.
pub fn end_label(marks: &[Mark], text: &str, color: Color32) -> Option<Mark> {
    let last =
        marks.iter().rev().find_map(|mark| if let Mark::Line { points, .. } = mark { points.last() } else { None });
    last.map(|at| Mark::End { at: *at, text: excerpt(text), color })
}

/// Lines, with their name where they end.
pub fn labelled(mut marks: Vec<Mark>, text: &str, color: Color32) -> Vec<Mark> {
    marks.extend(end_label(&marks, text, color));
    marks
}

impl Series<'_> {
    pub fn at_layer(&self, layer: u16, metric: Metric) -> Option<[f64; 3]> {
        let values = |probes: &[Probe]| {
            spread(probes.iter().filter_map(|probe| probe.value(Some(layer), metric)).map(f64::from))
        };
        spread(self.members.iter().filter_map(|member| Some(values(member.window)?[0])))
    }

    pub fn by_layer(&self, metric: Metric) -> Vec<(f64, [f64; 3])> {
        (1..=self.lead().info.sites.len() as u16)
            .filter_map(|layer| Some((f64::from(layer), self.at_layer(layer, metric)?)))
            .collect()
    }
}

impl ShownRuns<'_> {
    pub fn any_layer_has(&self, metric: Metric) -> bool {
        self.shown().any(|series| series.lead().probe.is_none_or(|probe| probe.by_layer(metric).next().is_some()))
    }

    /// The colour of the normalizer that a layer of the focused run has at the chosen moment.
    pub fn layer_color(&self, layer: u16) -> Color32 {
        self.palette.norm(self.focus().lead().sites[usize::from(layer) - 1].norm.kind)
    }

    pub fn layer_figure(&self, y: Axis) -> Figure {
        let depth = self.shown().map(|series| series.lead().info.sites.len()).max().unwrap_or(1);
        let hovered = self.choices.hovered_layer.map(f64::from);
        let shade = hovered.map(|layer| Mark::Shade {
            x: [layer - 0.5, layer + 0.5],
            color: self.palette.accent.gamma_multiply(0.14),
        });
        let title = match self.focus().lead().window {
            [first, .., last] => format!("layer, averaged over steps {} to {}", first.step, last.step),
            _ => "layer".to_owned(),
        };
        let own = self.focus().lead();
        let names = own.sites.iter().filter(|_| own.info.is_own_model).map(|site| excerpt(&site.name)).collect();
        Figure {
            x: Axis { names, ..Axis::counting(&title, Meaning::Layer, depth) },
            y,
            marks: shade.into_iter().collect(),
        }
    }

    /// A line with a dot at each layer, for each run on screen. A dashed one has hollow dots.
    pub fn layer_lines(&self, metric: Metric, dash: Dash) -> Vec<Mark> {
        let mut marks = Vec::new();
        let filled = dash == Dash::Solid;
        for series in self.shown() {
            let points = series.by_layer(metric);
            let name = format!("{}: {}", series.name, metric.name());
            let color = if self.is_comparison() {
                series.color
            } else if filled {
                self.palette.text
            } else {
                self.palette.muted
            };
            let line = mean_and_range(&name, &points, Pen::new(color, if filled { 1.8 } else { 1.2 }).with(dash));
            marks.extend(if filled && self.is_comparison() { labelled(line, &series.name, color) } else { line });
            let by_color = means(&points)
                .into_iter()
                .map(|point| (if self.is_comparison() { color } else { self.layer_color(point[0] as u16) }, point));
            for (color, points) in &by_color.chunk_by(|(color, _)| *color) {
                marks.push(Mark::Dots {
                    name: name.clone(),
                    points: points.map(|(_, point)| point).collect(),
                    color,
                    shape: series.index,
                    filled,
                });
            }
        }
        marks
    }

    /// An empty plot over time, with a mark at each change and at the chosen moment.
    pub fn time_figure(&self, y: Axis) -> Figure {
        /// Older marks stay, but their labels would pile up.
        const LABELLED: usize = 2;
        let now = self
            .shown()
            .flat_map(|series| &series.members)
            .map(|member| self.time(member.history.now))
            .fold(10.0, f64::max);
        let title = if self.images_per_step.is_some() { "step" } else { "images seen" };
        let changes = self.shown().flat_map(|series| {
            series.lead().info.log.marks().into_iter().map(move |(change, images)| (images, change, series))
        });
        // A fork carries the changes made before it.
        let changes = changes
            .sorted_by_key(|(images, ..)| *images)
            .coalesce(|a, b| if (a.0, a.1) == (b.0, b.1) { Ok(a) } else { Err((a, b)) })
            .collect_vec();
        let mut marks = Vec::new();
        for (index, (images, change, series)) in changes.iter().enumerate() {
            let color = if self.is_comparison() { series.color } else { self.palette.muted };
            let labelled = index + LABELLED >= changes.len();
            let label = if labelled { describe_change(change, series.lead().history) } else { String::new() };
            marks.push(Mark::Vertical {
                x: self.time_of_images(*images),
                pen: Pen::new(color, 1.0).with(Dash::Dashed),
                label,
            });
        }
        let scrubbed = self.choices.scrub.and(self.focus().lead().probe).map(|probe| self.time_of_images(probe.images));
        marks.extend(scrubbed.map(|x| Mark::Vertical {
            x,
            pen: Pen::new(self.palette.accent, 2.0),
            label: String::new(),
        }));
        Figure { x: Axis { meaning: Meaning::Time, ..Axis::new(title, Scale::Linear, &[0.0, now]) }, y, marks }
    }

    pub fn stretches(&self, history: &RunRecord, scope: Scope, metric: Metric) -> Vec<Vec<Point>> {
        let stretches = history.trace(scope, metric).map(|trace| trace.stretches()).unwrap_or_default();
        stretches
            .iter()
            .map(|stretch| stretch.iter().map(|(moment, value)| [self.time(*moment), f64::from(*value)]).collect())
            .collect()
    }

    pub fn time_line(&self, series: &Series<'_>, scope: Scope, metric: Metric, pen: Pen) -> Vec<Mark> {
        let name = match scope {
            Scope::Overall => format!("{}: {}", series.name, metric.name()),
            Scope::Layer(layer) => format!("{}: {}, layer {layer}", series.name, metric.name()),
        };
        // The seed that got furthest sets the points, so one that diverged does not cut the line short.
        let members = series.members.iter().sorted_by_key(|member| std::cmp::Reverse(member.history.now.step));
        let mut seeds = members.map(|member| self.stretches(member.history, scope, metric));
        let lead = seeds.next().unwrap_or_default();
        let others = seeds.map(|stretches| stretches.concat()).collect_vec();
        let over_seeds = |[x, value]: Point| match others.is_empty() {
            true => Some((x, [value; 3])),
            false => Some((x, spread(others.iter().filter_map(|points| interpolate(points, x)).chain([value]))?)),
        };
        let marks = |stretch: Vec<Point>| match stretch[..] {
            [_] => vec![Mark::Dots {
                name: name.clone(),
                points: stretch,
                color: pen.color,
                shape: series.index,
                filled: true,
            }],
            _ => mean_and_range(&name, &stretch.into_iter().filter_map(over_seeds).collect_vec(), pen),
        };
        let mut marks = lead.into_iter().flat_map(marks).collect_vec();
        // Each run's line ends in its marker, so that colour is not the only cue.
        if let (Some(Mark::Line { points, .. }), true) = (marks.last(), self.is_comparison()) {
            let points = points.last().copied().into_iter().collect();
            let filled = pen.dash == Dash::Solid;
            marks.push(Mark::Dots { name, points, color: pen.color, shape: series.index, filled });
        }
        marks
    }

    /// The hovered layer if there is one, else the mean over layers.
    pub fn scope(&self) -> Scope {
        self.choices.hovered_layer.map_or(Scope::Overall, Scope::Layer)
    }

    pub fn scope_title(&self) -> String {
        self.choices.hovered_layer.map_or("mean of layers".to_owned(), |layer| format!("layer {layer}"))
    }

    /// One run gets a line for each layer. Several get a line each.
    pub fn layers_over_time(&self, metric: Metric, mut y: Axis) -> Figure {
        /// In a deeper network, the layers that end highest are named.
        const NAMED_LAYERS: usize = 10;
        if self.is_comparison() {
            y.title = format!("{}, {}", y.title, self.scope_title());
            let mut figure = self.time_figure(y);
            for series in self.shown() {
                let marks = self.time_line(series, self.scope(), metric, Pen::new(series.color, 1.8));
                figure.marks.extend(labelled(marks, &series.name, series.color));
            }
            return figure;
        }
        let mut figure = self.time_figure(y);
        let hovered = self.choices.hovered_layer;
        let mut ends = Vec::new();
        for (layer, site) in (1..).zip(self.focus().lead().sites).sorted_by_key(|(layer, _)| Some(*layer) == hovered) {
            let (strength, width) = match hovered {
                None => (0.8, 1.3),
                Some(hovered) if hovered == layer => (1.0, 2.4),
                Some(_) => (0.2, 1.0),
            };
            let pen = Pen::new(self.layer_color(layer).gamma_multiply(strength), width);
            let marks = self.time_line(self.focus(), Scope::Layer(layer), metric, pen);
            ends.extend(
                end_label(&marks, &site.name, self.layer_color(layer)).map(|end| (Some(layer) == hovered, end)),
            );
            figure.marks.extend(marks.into_iter().flat_map(|mark| self.colored_as_it_was(mark, layer, strength)));
        }
        let rank = |(is_hovered, end): &(bool, Mark)| match end {
            Mark::End { at, .. } if !is_hovered => at[1],
            _ => f64::INFINITY,
        };
        figure.marks.extend(
            ends.into_iter().sorted_by(|a, b| rank(b).total_cmp(&rank(a))).take(NAMED_LAYERS).map(|(_, end)| end),
        );
        figure
    }

    /// A figure for each of these runs, with its name. Of too many to read, it is the focused one's alone.
    pub fn for_each_run<'s>(
        &'s self,
        runs: impl Iterator<Item = &'s Series<'s>>,
        figure: impl Fn(&Series<'_>) -> Figure,
    ) -> Vec<(String, Figure)> {
        let mut runs = runs.collect_vec();
        if runs.len() > MOST_FACETS {
            runs = vec![runs.iter().find(|series| series.index == self.focus().index).unwrap_or(&runs[0])];
        }
        let named = |series: &&Series<'_>| {
            let mut figure = figure(series);
            if runs.len() == 1 {
                figure.y.title = self.title_of(&figure.y.title, series);
            }
            (series.name.clone(), figure)
        };
        runs.iter().map(named).collect()
    }

    /// Cuts a layer's line where its normalizer was swapped, so that the past keeps its colour.
    fn colored_as_it_was(&self, mark: Mark, layer: u16, strength: f32) -> Vec<Mark> {
        let Mark::Line { name, points, pen } = mark else { return vec![mark] };
        let probes = &self.focus().lead().history.probes;
        // A stretch that ends at a change was trained before it.
        let kind_before = |time: f64| {
            let probe =
                &probes[probes.partition_point(|probe| self.time_of_images(probe.images) < time).min(probes.len() - 1)];
            probe.sites[usize::from(layer) - 1].norm.kind
        };
        let segments = points.iter().copied().tuple_windows().chunk_by(|(_, end): &(Point, Point)| kind_before(end[0]));
        let line = |(kind, segments): (_, Vec<(Point, Point)>)| Mark::Line {
            name: name.clone(),
            points: [segments[0].0].into_iter().chain(segments.iter().map(|(_, end)| *end)).collect(),
            pen: Pen { color: self.palette.norm(kind).gamma_multiply(strength), ..pen },
        };
        segments.into_iter().map(|(kind, segments)| line((kind, segments.collect()))).collect()
    }

    pub fn healthy(&self, y: f64, label: &str) -> Mark {
        Mark::Horizontal { y, pen: Pen::new(self.palette.good, 1.2).with(Dash::Dotted), label: label.to_owned() }
    }

    pub fn healthy_key(&self) -> Swatch {
        Swatch::Line(Pen::new(self.palette.good, 1.2).with(Dash::Dotted))
    }

    /// The focused run's normalizers and their colours, where colour stands for them.
    pub fn norm_keys(&self) -> Vec<(Swatch, String)> {
        let kinds =
            self.focus().lead().sites.iter().map(|site| site.norm.kind).unique().filter(|_| !self.is_comparison());
        kinds.map(|kind| (Swatch::Fill(self.palette.norm(kind)), kind.entry().label.to_owned())).collect()
    }

    /// What the colours stand for, in a picture that has no chips or list of layers beside it.
    pub fn run_keys(&self, card: &Card) -> Vec<(Swatch, String)> {
        let runs = self.shown().filter(|_| self.names_runs() && card.coloring != Coloring::Explained);
        let runs = runs.map(|series| (Swatch::Run(series.color, series.index), series.name.clone()));
        let norms = self.norm_keys().into_iter().filter(|_| card.coloring == Coloring::RunsOrNormalizers);
        runs.chain(norms).collect()
    }

    /// A title that names its run, where others are on screen too.
    pub fn title_of(&self, title: &str, series: &Series<'_>) -> String {
        if self.names_runs() { format!("{title}, {}", series.name) } else { title.to_owned() }
    }
}
