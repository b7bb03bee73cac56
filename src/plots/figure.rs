//! The vocabulary of plots.

use egui::Color32;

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
}

impl Axis {
    pub fn new(title: impl Into<String>, scale: Scale, includes: &[f64]) -> Self {
        Self { title: title.into(), scale, meaning: Meaning::Value, includes: includes.into(), names: Vec::new() }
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
        let band = figures
            .iter()
            .flat_map(|figure| &figure.marks)
            .find_map(|mark| if let Mark::Band { color, .. } = mark { Some(*color) } else { None });
        let legend = self
            .legend
            .into_iter()
            .chain(band.map(|color| (Swatch::Fill(color), "range of the seeds".to_owned())))
            .collect();
        Self { figures, legend, ..self }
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
