//! Where the names at the ends of lines go, so that none covers another.

use egui::Color32;
use itertools::Itertools;

use super::{
    Figure, Mark, Point,
    ticks::{bounds, place, placed},
};

/// In the units of the page.
pub struct EndLabel<'a> {
    pub text: &'a str,
    pub color: Color32,
    /// Where its line ends.
    pub end: Point,
    pub y: f64,
}

impl Mark {
    /// What it writes to the right of the plot.
    pub fn end_text(&self) -> Option<&str> {
        match self {
            Self::End { text, .. } | Self::Horizontal { label: text, .. } if !text.is_empty() => Some(text),
            _ => None,
        }
    }
}

/// Each label as near its line as the others allow. Where there is no room for all, the first ones get it.
pub fn end_labels(
    figure: &Figure,
    on_page: impl Fn(Point) -> Point,
    [top, bottom]: [f64; 2],
    height: f64,
) -> Vec<EndLabel<'_>> {
    let right = bounds(figure)[0][1];
    let wanted = figure.marks.iter().filter_map(|mark| {
        let (at, color) = match mark {
            Mark::End { at, color, .. } => (placed(figure, *at)?, *color),
            Mark::Horizontal { y, pen, .. } => ([right, place(&figure.y.scale, *y)?], pen.color),
            _ => return None,
        };
        let end = on_page(at);
        Some(EndLabel { text: mark.end_text()?, color, end, y: end[1] }).filter(|_| (top..=bottom).contains(&end[1]))
    });
    let room = ((bottom - top) / height) as usize + 1;
    let mut labels = wanted.take(room).sorted_by(|a, b| a.y.total_cmp(&b.y)).collect_vec();
    let mut least = top;
    for label in &mut labels {
        label.y = label.y.max(least);
        least = label.y + height;
    }
    let mut most = bottom;
    for label in labels.iter_mut().rev() {
        label.y = label.y.min(most);
        most = label.y - height;
    }
    labels
}
