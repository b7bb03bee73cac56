//! Draws a [`Card`] as SVG, from the description that the window draws too.

use egui::Color32;
use itertools::Itertools;

use super::escape;
use crate::plots::{
    Block, Card, Dash, Figure, Mark, Palette, Pen, Point, Scale, Swatch,
    ticks::{bounds, label, place, placed, ticks},
};

const WIDTH: f64 = 880.0;
const MARGIN: f64 = 18.0;
const FIGURE_HEIGHT: f64 = 330.0;
const TEXT: f64 = 14.0;
const PALETTE: Palette = Palette::LIGHT;

/// An SVG cannot measure its text, so layout goes by a generous guess.
fn width_of(text: &str, size: f64) -> f64 {
    text.chars().map(|character| if character < '\u{2e80}' { 0.55 } else { 1.05 }).sum::<f64>() * size
}

fn paint(property: &str, color: Color32) -> String {
    let [red, green, blue, alpha] = color.to_srgba_unmultiplied();
    let opacity = if alpha < u8::MAX {
        format!(r#" {property}-opacity="{:.2}""#, f32::from(alpha) / 255.0)
    } else {
        String::new()
    };
    format!(r##"{property}="#{red:02x}{green:02x}{blue:02x}"{opacity}"##)
}

fn path(points: impl IntoIterator<Item = Point>) -> String {
    points.into_iter().map(|[x, y]| format!("{x:.1},{y:.1}")).join(" ")
}

#[derive(Default)]
struct Canvas(String);

impl Canvas {
    /// `more` holds further attributes.
    fn text(&mut self, [x, y]: Point, text: &str, color: Color32, more: &str) {
        if !text.is_empty() {
            self.0 +=
                &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {} {more}>{}</text>\n", paint("fill", color), escape(text));
        }
    }

    fn line(&mut self, points: impl IntoIterator<Item = Point>, pen: Pen) {
        let dash = match pen.dash {
            Dash::Solid => "",
            Dash::Dashed => r#" stroke-dasharray="6 4""#,
            Dash::Dotted => r#" stroke-dasharray="0.5 4" stroke-linecap="round""#,
        };
        let points = path(points);
        let stroke = paint("stroke", pen.color);
        let width = 1.2 * pen.width;
        self.0 +=
            &format!("<polyline points=\"{points}\" fill=\"none\" {stroke} stroke-width=\"{width:.1}\"{dash}/>\n");
    }

    fn rect(&mut self, [a, b]: [Point; 2], color: Color32) {
        let [x, y] = [0, 1].map(|axis| a[axis].min(b[axis]));
        let [width, height] = [0, 1].map(|axis| (a[axis] - b[axis]).abs());
        let fill = paint("fill", color);
        self.0 += &format!("<rect x=\"{x:.2}\" y=\"{y:.2}\" width=\"{width:.2}\" height=\"{height:.2}\" {fill}/>\n");
    }

    /// The shapes are in the window's order: circle, square, diamond, and triangles up and down.
    fn marker(&mut self, [x, y]: Point, shape: usize, color: Color32, filled: bool) {
        const RADIUS: f64 = 4.2;
        if shape == Mark::CROSS {
            return [1.0, -1.0].into_iter().for_each(|slant| {
                self.line([[x - 3.0, y - 3.0 * slant], [x + 3.0, y + 3.0 * slant]], Pen::new(color, 1.0))
            });
        }
        let ink = format!("{} {}", paint("fill", if filled { color } else { PALETTE.card }), paint("stroke", color));
        let Some((corners, turn)) =
            [None, Some((4, 45.0)), Some((4, 0.0)), Some((3, 30.0)), Some((3, 90.0))][shape % 5]
        else {
            return self.0 += &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{:.1}\" {ink}/>\n", 0.8 * RADIUS);
        };
        let corner = |index: i32| (turn + 360.0 * f64::from(index) / f64::from(corners)).to_radians().sin_cos();
        let points = path((0..corners).map(corner).map(|(sin, cos)| [x + RADIUS * cos, y + RADIUS * sin]));
        self.0 += &format!("<polygon points=\"{points}\" {ink}/>\n");
    }

    /// Returns the baseline of its last row.
    fn legend<'a>(&mut self, entries: impl Iterator<Item = &'a (Swatch, String)>, mut y: f64) -> f64 {
        let mut x = MARGIN;
        for (swatch, label) in entries {
            let width = match swatch {
                Swatch::Line(_) | Swatch::Run(..) => 24.0,
                Swatch::Fill(_) => 12.0,
                Swatch::Ramp(_) => 72.0,
            };
            let whole = width + 18.0 + width_of(label, TEXT);
            if x > MARGIN && x + whole > WIDTH {
                x = MARGIN;
                y = y + TEXT + 6.0;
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
        let gutter = y_ticks.iter().map(|(_, text)| width_of(text, TEXT) + 8.0).fold(0.0, f64::max);
        let frame = Frame { figure, ranges, across: [left + TEXT + 10.0 + gutter, right], down: [bottom - 42.0, top] };
        let [start, end] = frame.across;
        let floor = frame.down[0];
        for (at, text) in y_ticks {
            let y = frame.along(1, at);
            self.line([[start, y], [end, y]], Pen::new(PALETTE.line, 0.8));
            self.text([start - 6.0, y + 5.0], &text, PALETTE.muted, r#"text-anchor="end""#);
        }
        let spacing = if figure.x.scale == Scale::Count { 28.0 } else { 62.0 };
        for at in ticks(&figure.x.scale, ranges[0], (end - start) / spacing) {
            self.text([frame.along(0, at), floor + 18.0], &label(&figure.x.scale, at), PALETTE.muted, CENTRED);
        }
        self.line([[start, floor], [end, floor]], Pen::new(PALETTE.muted, 0.8));
        self.text([start.midpoint(end), bottom - 4.0], &figure.x.title, PALETTE.text, CENTRED);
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
                self.0 += &format!(
                    "<polygon points=\"{}\" {}/>\n",
                    path(outline.filter_map(|point| frame.at(point))),
                    paint("fill", *color)
                );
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
                let x = (x + 4.0).min(right - width_of(label, 12.0)).max(left);
                self.text([x, top + 15.0 * *labels - 3.0], label, pen.color, r#"font-size="12""#);
            }
            Mark::Horizontal { y, pen, label } => {
                if let Some(y) =
                    place(&frame.figure.y.scale, *y).map(|y| frame.along(1, y)).filter(|y| (top..=floor).contains(y))
                {
                    self.line([[left, y], [right, y]], *pen);
                    self.text([right, y - 4.0], label, pen.color, r#"font-size="12" text-anchor="end""#);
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
                    0.8.. if text.len() > 8 => r#"text-anchor="end""#,
                    _ => CENTRED,
                };
                frame.at(*at).into_iter().for_each(|[x, y]| self.text([x, y - 7.0], text, *color, anchor))
            }
        }
    }
}

const CENTRED: &str = r#"text-anchor="middle""#;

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

/// The card must have been made with the light palette. `runs` comes first in the legend.
pub fn card_svg(card: &Card, runs: &[(Swatch, String)]) -> String {
    let mut canvas = Canvas::default();
    let mut y = 30.0;
    canvas.text([MARGIN, y], &card.title, PALETTE.text, r#"font-size="20" font-weight="600""#);
    canvas.text([WIDTH - MARGIN, y], card.credit, PALETTE.muted, r#"text-anchor="end""#);
    if !card.reading.is_empty() {
        y += 22.0;
        canvas.text([MARGIN, y], &card.reading, PALETTE.muted, "");
    }
    for keys in [runs, &card.legend].into_iter().filter(|keys| !keys.is_empty()) {
        y = canvas.legend(keys.iter(), y + 24.0);
    }
    let top = y + 22.0;
    let each = (WIDTH - MARGIN) / card.figures.len() as f64;
    for (index, figure) in card.figures.iter().enumerate() {
        let left = MARGIN + each * index as f64;
        let frame = canvas.axes(figure, [[left, top], [left + each - MARGIN - 6.0, top + FIGURE_HEIGHT]]);
        let mut labels = 0.0;
        let is_in_front = |mark: &&Mark| !matches!(mark, Mark::Cells(_) | Mark::Shade { .. });
        figure.marks.iter().sorted_by_key(is_in_front).for_each(|mark| canvas.mark(&frame, mark, &mut labels));
    }
    let height = top + FIGURE_HEIGHT + 10.0;
    let title = escape(&card.title);
    let body = canvas.0;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="Inter, Helvetica, Arial, sans-serif" font-size="{TEXT}" stroke-linejoin="round">
<title>{title}</title>
<rect width="100%" height="100%" fill="#ffffff"/>
{body}</svg>
"##
    )
}
