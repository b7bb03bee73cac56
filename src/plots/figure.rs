//! The vocabulary of plots.

use egui::{Color32, Rect, vec2};

use crate::{experiment::Action, findings::Topic};

pub type Point = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dash {
    Solid,
    Dashed,
    Dotted,
}

#[derive(Clone, Copy, Debug)]
pub struct Pen {
    pub color: Color32,
    pub width: f32,
    pub dash: Dash,
}

impl Pen {
    pub fn new(color: Color32, width: f32) -> Self {
        Self { color, width, dash: Dash::Solid }
    }

    pub fn with(self, dash: Dash) -> Self {
        Self { dash, ..self }
    }
}

/// A rectangle in the plot's own units.
#[derive(Clone, Debug)]
pub struct Block {
    pub x: [f64; 2],
    pub y: [f64; 2],
    pub color: Color32,
    /// For a bar, its tooltip. For a cell, the text written in it.
    pub text: String,
}

impl Block {
    pub fn corners(&self) -> [Point; 2] {
        [0, 1].map(|end| [self.x[end], self.y[end]])
    }
}

/// A block of a map, with the number that its colour stands for.
#[derive(Clone, Debug)]
pub struct Cell {
    pub block: Block,
    /// Counts from 0.
    pub row: usize,
    pub value: Option<f64>,
}

#[derive(Clone, Debug)]
pub enum Mark {
    Line {
        name: String,
        points: Vec<Point>,
        pen: Pen,
    },
    /// `shape` picks a marker, so that colour is not the only cue.
    Dots {
        name: String,
        points: Vec<Point>,
        color: Color32,
        shape: usize,
        filled: bool,
    },
    /// The range over seeds, as `[x, low, high]`.
    Band {
        name: String,
        points: Vec<[f64; 3]>,
        color: Color32,
    },
    Bars(Vec<Block>),
    /// A map. It lies behind all other marks.
    Cells(Vec<Cell>),
    /// Across the whole plot, at an x or a y.
    Vertical {
        x: f64,
        pen: Pen,
        label: String,
    },
    Horizontal {
        y: f64,
        pen: Pen,
        label: String,
    },
    Shade {
        x: [f64; 2],
        color: Color32,
    },
    Label {
        at: Point,
        text: String,
        color: Color32,
    },
    /// The name of a line that ends here, written to the right of the plot.
    End {
        at: Point,
        text: String,
        color: Color32,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scale {
    #[default]
    Linear,
    Log,
    Percent,
    /// Layers or channels, counted from 1.
    Count,
    /// Words or uneven numbers, at 0, 1, 2 and so on.
    Named(Vec<String>),
    Hidden,
}

/// What pointing at an axis means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    #[default]
    Value,
    Layer,
    Channel,
    Time,
}

#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub title: String,
    pub scale: Scale,
    pub meaning: Meaning,
    /// Values that stay in view, besides all the data.
    pub includes: Vec<f64>,
    /// What the counted things are called, where they have names.
    pub names: Vec<String>,
    /// Whether the figure to its left has already drawn it.
    pub is_shared: bool,
}

impl Axis {
    pub fn new(title: impl Into<String>, scale: Scale, includes: &[f64]) -> Self {
        Self { title: title.into(), scale, meaning: Meaning::Value, includes: includes.into(), ..Self::default() }
    }

    pub fn counting(title: &str, meaning: Meaning, count: usize) -> Self {
        Self { meaning, ..Self::new(title, Scale::Count, &[0.5, count as f64 + 0.5]) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug)]
pub enum Swatch {
    Line(Pen),
    /// A run's colour and its marker's shape.
    Run(Color32, usize),
    Fill(Color32),
    Ramp(Vec<Color32>),
}

/// Why a card has nothing to show, and the click that would fill it.
pub struct Vacancy {
    pub reason: String,
    pub remedy: Option<(String, Action)>,
}

/// One or two figures under a title, with a sentence on how to read them.
#[derive(Default)]
pub struct Card {
    pub topic: Option<Topic>,
    pub title: String,
    /// Whose measure this is.
    pub credit: &'static str,
    pub reading: String,
    pub legend: Vec<(Swatch, String)>,
    pub figures: Vec<Figure>,
    /// Where the first figure is drawn once for each of several runs, their names. The first so many figures are those.
    pub facets: Vec<String>,
    pub vacancy: Option<Vacancy>,
    /// What its colours stand for, beyond its own legend. The screen says that elsewhere, and an exported picture must too.
    pub coloring: Coloring,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Coloring {
    #[default]
    Explained,
    Runs,
    /// Runs where there are several, and else the layers' normalizers.
    RunsOrNormalizers,
}

impl Card {
    pub fn new(topic: Topic, title: &str, credit: &'static str, reading: &str) -> Self {
        Self { topic: Some(topic), title: title.to_owned(), credit, reading: reading.to_owned(), ..Self::default() }
    }

    pub fn key(mut self, swatch: Swatch, label: impl Into<String>) -> Self {
        self.legend.push((swatch, label.into()));
        self
    }

    pub fn colored_by(self, coloring: Coloring) -> Self {
        Self { coloring, ..self }
    }

    pub fn showing(self, figures: impl Into<Vec<Figure>>) -> Self {
        let figures = figures.into();
        let bands = figures
            .iter()
            .flat_map(|figure| &figure.marks)
            .filter_map(|mark| if let Mark::Band { color, .. } = mark { Some(*color) } else { None });
        let band = bands.reduce(|first, next| if first == next { first } else { Color32::GRAY.gamma_multiply(0.25) });
        let legend = self
            .legend
            .into_iter()
            .chain(band.map(|color| (Swatch::Fill(color), "range of the seeds".to_owned())))
            .collect();
        Self { figures, legend, ..self }
    }

    /// Puts a figure for each run, on one scale, before the others.
    pub fn led_by(mut self, runs: Vec<(String, Figure)>) -> Self {
        let (names, mut figures): (Vec<_>, Vec<Figure>) = runs.into_iter().unzip();
        figures.iter_mut().skip(1).for_each(|figure| figure.y.is_shared = true);
        self.figures.splice(..0, figures);
        Self { facets: if names.len() > 1 { names } else { Vec::new() }, ..self }
    }

    /// Facets count as one.
    pub fn figure_count(&self) -> usize {
        self.figures.len() - self.facets.len().saturating_sub(1)
    }

    /// Just one figure, counted from 0, and the part of the legend that is about it.
    pub fn only(mut self, figure: usize) -> Self {
        let together = self.facets.len().max(1);
        if figure == 0 {
            self.figures.truncate(together);
        } else {
            self.figures = self.figures.into_iter().skip(together + figure - 1).take(1).collect();
            self.facets.clear();
        }
        let marks = || self.figures.iter().flat_map(|figure| &figure.marks);
        self.legend.retain(|(swatch, _)| match swatch {
            Swatch::Line(key) => marks().any(
                |mark| matches!(mark, Mark::Line { pen, .. } | Mark::Horizontal { pen, .. } if pen.dash == key.dash),
            ),
            Swatch::Ramp(_) => marks().any(|mark| matches!(mark, Mark::Cells(_))),
            Swatch::Fill(color) if !color.is_opaque() => {
                marks().any(|mark| matches!(mark, Mark::Band { .. } | Mark::Shade { .. }))
            }
            _ => true,
        });
        self
    }

    /// Where each figure goes. Facets stay in one row, whose first has room for the `axis` that they share.
    pub fn places(&self, area: Rect, is_stacked: bool, axis: f32) -> Vec<Rect> {
        let cut = |area: Rect, down: bool, weights: &[f32], lead: f32, gap: f32| {
            let along = if down { vec2(0.0, 1.0) } else { vec2(1.0, 0.0) };
            let unit = (area.size().dot(along) - lead - gap * (weights.len() - 1) as f32) / weights.iter().sum::<f32>();
            let mut corner = area.min;
            let next = |(index, weight): (usize, &f32)| {
                let length = unit * weight + if index == 0 { lead } else { 0.0 };
                let place = Rect::from_min_size(corner, area.size() * along.yx() + along * length);
                corner += along * (length + gap);
                place
            };
            weights.iter().enumerate().map(next).collect::<Vec<_>>()
        };
        let facets = self.facets.len();
        let mut weights = vec![1.0; self.figure_count().max(1)];
        weights[0] = if is_stacked { 1.0 } else { (0.5 * facets as f32).clamp(1.0, 1.8) };
        let mut places = cut(area, is_stacked, &weights, 0.0, 0.25 * axis);
        if facets > 0 {
            let has_ticks = self.figures[0].y.scale != Scale::Hidden;
            places.splice(
                ..1,
                cut(places[0], false, &vec![1.0; facets], if has_ticks { axis } else { 0.4 * axis }, 0.18 * axis),
            );
        }
        places
    }

    pub fn vacant(self, reason: &str, remedy: Option<(&str, Action)>) -> Self {
        let remedy = remedy.map(|(label, action)| (label.to_owned(), action));
        Self { vacancy: Some(Vacancy { reason: reason.to_owned(), remedy }), legend: Vec::new(), ..self }
    }
}

impl Mark {
    /// The `shape` of dots that flag a fault.
    pub const CROSS: usize = usize::MAX;
}
