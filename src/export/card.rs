//! Draws a [`Card`] as SVG, from the description that the window draws too.

use egui::{Rect, pos2};
use itertools::Itertools;

use super::svg::*;
use crate::{
    plots::{
        Block, Card, Figure, Mark, Pen, Point, Scale, Swatch, end_labels,
        ticks::{bounds, label, place, placed, ticks},
    },
    view::Sheet,
};

pub const CARD_SIZE: [u32; 2] = [960, 540];
const MARGIN: f64 = 20.0;
const TITLE: f64 = 23.0;
const SMALL: f64 = 13.0;
/// The picture grows rather than leave its figures less than this.
const LEAST_FIGURE_HEIGHT: f64 = 170.0;

impl Canvas {
    /// Returns the baseline of its last row.
    fn legend(&mut self, entries: &[(Swatch, String)], mut y: f64, right: f64) -> f64 {
        let mut x = MARGIN;
        for (swatch, label) in entries {
            let width = match swatch {
                Swatch::Line(_) | Swatch::Run(..) => 24.0,
                Swatch::Fill(_) => 12.0,
                Swatch::Ramp(_) => 72.0,
            };
            let whole = width + 18.0 + width_of(label, TEXT);
            if x > MARGIN && x + whole > right + 18.0 {
                x = MARGIN;
                y += TEXT + 6.0;
            }
            let colors = match swatch {
                Swatch::Line(pen) => {
                    self.line([[x, y - 5.0], [x + width, y - 5.0]], *pen);
                    &[]
                }
                Swatch::Run(color, shape) => {
                    self.line([[x, y - 5.0], [x + width, y - 5.0]], Pen::new(*color, 1.8));
                    self.marker([x + width / 2.0, y - 5.0], *shape, *color, true);
                    &[]
                }
                Swatch::Fill(color) => std::slice::from_ref(color),
                Swatch::Ramp(colors) => colors,
            };
            for (index, color) in colors.iter().enumerate() {
                let edge = |index: usize| x + width * index as f64 / colors.len() as f64;
                self.rect([[edge(index), y - 11.0], [edge(index + 1), y + 1.0]], *color);
            }
            self.text([x + width + 6.0, y], label, PALETTE.text, "");
            x += whole;
        }
        y
    }

    /// Draws the axes in the area between two corners, and returns the frame inside them.
    fn axes<'a>(&mut self, figure: &'a Figure, [[left, top], [right, bottom]]: [Point; 2]) -> Frame<'a> {
        let ranges = bounds(figure);
        let y_ticks =
            ticks(&figure.y.scale, ranges[1], 6.0).into_iter().map(|at| (at, label(&figure.y.scale, at))).collect_vec();
        let widest =
            |texts: &mut dyn Iterator<Item = &str>| texts.map(|text| width_of(text, TEXT) + 9.0).fold(0.0, f64::max);
        let gutter = if figure.y.is_shared {
            0.0
        } else {
            TEXT + 10.0 + widest(&mut y_ticks.iter().map(|(_, text)| text.as_str()))
        };
        let for_ends = widest(&mut figure.marks.iter().filter_map(Mark::end_text)).min(0.35 * (right - left));
        let frame = Frame { figure, ranges, across: [left + gutter, right - for_ends], down: [bottom - 44.0, top] };
        let [start, end] = frame.across;
        let floor = frame.down[0];
        for (at, text) in y_ticks {
            let y = frame.along(1, at);
            self.line([[start, y], [end, y]], Pen::new(PALETTE.line, 0.8));
            if !figure.y.is_shared {
                self.text([start - 6.0, y + 5.0], &text, PALETTE.muted, TO_THE_LEFT);
            }
        }
        let spacing = match &figure.x.scale {
            Scale::Count => 26.0,
            Scale::Named(_) => 24.0,
            _ => 66.0,
        };
        let room = if let Scale::Named(names) = &figure.x.scale {
            ((end - start) / names.len() as f64).max(spacing)
        } else {
            f64::MAX
        };
        for at in ticks(&figure.x.scale, ranges[0], (end - start) / spacing) {
            self.text(
                [frame.along(0, at), floor + 19.0],
                &shortened(&label(&figure.x.scale, at), TEXT, room),
                PALETTE.muted,
                CENTRED,
            );
        }
        self.line([[start, floor], [end, floor]], Pen::new(PALETTE.muted, 0.8));
        self.text(
            [start.midpoint(end), bottom - 4.0],
            &shortened(&figure.x.title, TEXT, right - left),
            PALETTE.text,
            CENTRED,
        );
        for label in end_labels(figure, |[x, y]| [frame.along(0, x), frame.along(1, y)], [top, floor], TEXT + 1.0) {
            self.line(
                [[label.end[0].min(end) + 3.0, label.end[1]], [end + 5.0, label.y]],
                Pen::new(label.color.gamma_multiply(0.6), 0.5),
            );
            self.text([end + 7.0, label.y + 5.0], &shortened(label.text, TEXT, for_ends), label.color, "");
        }
        if figure.y.is_shared {
            return frame;
        }
        let [x, y] = [left + TEXT - 2.0, top.midpoint(floor)];
        self.text(
            [x, y],
            &figure.y.title,
            PALETTE.text,
            &format!(r#"{CENTRED} transform="rotate(-90 {x:.1} {y:.1})""#),
        );
        frame
    }

    fn block(&mut self, frame: &Frame<'_>, block: &Block) {
        if let [Some(a), Some(b)] = block.corners().map(|corner| frame.at(corner)) {
            self.rect([a, b], block.color);
        }
    }

    /// `labels` counts the labels along the top so far.
    fn mark(&mut self, frame: &Frame<'_>, mark: &Mark, labels: &mut f64) {
        let [left, right] = frame.across;
        let [floor, top] = frame.down;
        match mark {
            Mark::Line { points, pen, .. } => self.line(points.iter().filter_map(|point| frame.at(*point)), *pen),
            Mark::Dots { points, color, shape, filled, .. } => points
                .iter()
                .filter_map(|point| frame.at(*point))
                .for_each(|at| self.marker(at, *shape, *color, *filled)),
            Mark::Band { points, color, .. } => {
                let outline = points
                    .iter()
                    .map(|[x, low, _]| [*x, *low])
                    .chain(points.iter().rev().map(|[x, _, high]| [*x, *high]));
                self.polygon(outline.filter_map(|point| frame.at(point)), &paint("fill", *color));
            }
            Mark::Bars(blocks) => blocks.iter().for_each(|block| self.block(frame, block)),
            Mark::Cells(cells) => {
                self.0 += "<g shape-rendering=\"crispEdges\">\n";
                for Block { x, y, text, .. } in
                    cells.iter().map(|cell| &cell.block).inspect(|block| self.block(frame, block)).collect_vec()
                {
                    let at = [frame.along(0, x[0].midpoint(x[1])), frame.along(1, 0.75 * y[0] + 0.25 * y[1]) + 4.0];
                    self.text(at, text, PALETTE.text, CENTRED);
                }
                self.0 += "</g>\n";
            }
            Mark::Vertical { x, pen, label } => {
                let x = frame.along(0, *x);
                self.line([[x, top], [x, floor]], *pen);
                *labels += f64::from(!label.is_empty());
                let width = width_of(label, SMALL);
                let [x, y] = [(x + 4.0).min(right - width).max(left), top + (SMALL + 4.0) * *labels - 3.0];
                if width > 0.0 {
                    self.rect([[x, y - SMALL], [x + width, y + 3.0]], PALETTE.card.gamma_multiply(0.85));
                }
                self.text([x, y], label, pen.color, &format!(r#"font-size="{SMALL}""#));
            }
            Mark::End { .. } => {}
            Mark::Horizontal { y, pen, .. } => {
                if let Some(y) =
                    place(&frame.figure.y.scale, *y).map(|y| frame.along(1, y)).filter(|y| (top..=floor).contains(y))
                {
                    self.line([[left, y], [right, y]], *pen);
                }
            }
            Mark::Shade { x, color } => {
                let [from, to] = x.map(|x| frame.along(0, x).clamp(left, right));
                self.rect([[from, top], [to, floor]], *color);
            }
            Mark::Label { at, text, color } => {
                // A long name near an edge runs inward.
                let [low, high] = frame.ranges[0];
                let anchor = match (at[0] - low) / (high - low) {
                    ..0.2 if text.len() > 8 => "",
                    0.8.. if text.len() > 8 => TO_THE_LEFT,
                    _ => CENTRED,
                };
                frame.at(*at).into_iter().for_each(|[x, y]| self.text([x, y - 7.0], text, *color, anchor))
            }
        }
    }
}

/// Where a figure's ranges lie on the page.
struct Frame<'a> {
    figure: &'a Figure,
    ranges: [[f64; 2]; 2],
    across: [f64; 2],
    down: [f64; 2],
}

impl Frame<'_> {
    fn along(&self, axis: usize, place: f64) -> f64 {
        let [low, high] = self.ranges[axis];
        let [start, end] = [self.across, self.down][axis];
        start + (end - start) * (place - low) / (high - low)
    }

    fn at(&self, point: Point) -> Option<Point> {
        placed(self.figure, point).map(|[x, y]| [self.along(0, x), self.along(1, y)])
    }
}

/// The card must have been made with the light palette. `note` says which moment it shows.
pub fn card_svg(card: &Card, note: &str, sheet: Sheet) -> String {
    let zoom = f64::from(sheet.zoom);
    let [width, height] = sheet.size.map(|side| f64::from(side) / zoom);
    let room = width - 2.0 * MARGIN;
    let mut canvas = Canvas::default();
    let mut y = 6.0;
    for line in wrapped(&card.title, 1.05 * TITLE, room) {
        y += TITLE + 5.0;
        canvas.text([MARGIN, y], &line, PALETTE.text, &format!(r#"font-size="{TITLE}" font-weight="600""#));
    }
    for line in wrapped(&card.reading, TEXT, room) {
        y += TEXT + 7.0;
        canvas.text([MARGIN, y], &line, PALETTE.muted, "");
    }
    if !card.legend.is_empty() {
        y = canvas.legend(&card.legend, y + 25.0, width - MARGIN);
    }
    let top = y + if card.facets.is_empty() { 20.0 } else { 40.0 };
    let height = height.max(top + LEAST_FIGURE_HEIGHT + 24.0);
    let footnote = [note, card.credit].into_iter().filter(|part| !part.is_empty()).join(" · ");
    canvas.text(
        [width - MARGIN, height - 7.0],
        &footnote,
        PALETTE.muted,
        &format!(r#"{TO_THE_LEFT} font-size="{SMALL}""#),
    );
    let bottom = height - if footnote.is_empty() { 10.0 } else { 24.0 };
    let area = Rect::from_two_pos(pos2(MARGIN as f32, top as f32), pos2((width - MARGIN) as f32, bottom as f32));
    for (index, (figure, place)) in card.figures.iter().zip(card.places(area, false, 70.0)).enumerate() {
        let frame = canvas.axes(figure, [place.min, place.max].map(|corner| [corner.x, corner.y].map(f64::from)));
        if let Some(name) = card.facets.get(index) {
            let [left, right] = frame.across;
            let name = shortened(name, 1.05 * TEXT, right - left);
            canvas.text(
                [left.midpoint(right), top - 8.0],
                &name,
                PALETTE.text,
                &format!(r#"{CENTRED} font-weight="600""#),
            );
        }
        let mut labels = 0.0;
        let depth = |mark: &&Mark| match mark {
            Mark::Cells(_) | Mark::Shade { .. } => 0,
            Mark::Vertical { .. } | Mark::Label { .. } => 2,
            _ => 1,
        };
        figure.marks.iter().sorted_by_key(depth).for_each(|mark| canvas.mark(&frame, mark, &mut labels));
    }
    document([width, height], zoom, &card.title, &canvas.0)
}
