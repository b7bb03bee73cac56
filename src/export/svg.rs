//! The pieces that SVG pictures are made of.

use egui::Color32;
use itertools::Itertools;

use super::escape;
use crate::plots::{Dash, Mark, Palette, Pen, Point};

pub const TEXT: f64 = 15.0;
pub const PALETTE: Palette = Palette::LIGHT;
pub const CENTRED: &str = r#"text-anchor="middle""#;
pub const TO_THE_LEFT: &str = r#"text-anchor="end""#;

/// An SVG cannot measure its text, so layout goes by a generous guess.
pub fn width_of(text: &str, size: f64) -> f64 {
    let width = |character: char| match character {
        '\u{2e80}'.. => 1.05,
        'A'..='Z' | '%' | '0'..='9' => 0.68,
        ' ' | ',' | '.' | ':' | '\'' | 'i' | 'l' | 't' | 'f' | 'r' => 0.33,
        _ => 0.59,
    };
    text.chars().map(width).sum::<f64>() * size
}

/// As much of a text as fits.
pub fn shortened(text: &str, size: f64, room: f64) -> String {
    let cuts = text.char_indices().rev().map(|(end, _)| format!("{}…", &text[..end]));
    [text.to_owned()].into_iter().chain(cuts).find(|text| width_of(text, size) <= room).unwrap_or_default()
}

pub fn wrapped(text: &str, size: f64, room: f64) -> Vec<String> {
    let join = |line: String, word: String| {
        if width_of(&line, size) + width_of(&word, size) + size < room {
            Ok(format!("{line} {word}"))
        } else {
            Err((line, word))
        }
    };
    text.split_whitespace().map(str::to_owned).coalesce(join).collect()
}

pub fn paint(property: &str, color: Color32) -> String {
    let [red, green, blue, alpha] = color.to_srgba_unmultiplied();
    match alpha {
        0 => format!(r#"{property}="none""#),
        u8::MAX => format!(r##"{property}="#{red:02x}{green:02x}{blue:02x}""##),
        _ => format!(
            r##"{property}="#{red:02x}{green:02x}{blue:02x}" {property}-opacity="{:.2}""##,
            f32::from(alpha) / 255.0
        ),
    }
}

/// `size` is in the body's units, which `zoom` turns into pixels.
pub fn document([width, height]: [f64; 2], zoom: f64, title: &str, body: &str) -> String {
    let [across, down] = [width, height].map(|side| (side * zoom).round());
    let title = escape(title);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" viewBox="0 0 {width:.2} {height:.2}" role="img" font-family="Inter, Helvetica, Arial, sans-serif" font-size="{TEXT}" stroke-linejoin="round">
<title>{title}</title>
<rect width="100%" height="100%" fill="#ffffff"/>
{body}</svg>
"##
    )
}

fn path(points: impl IntoIterator<Item = Point>) -> String {
    points.into_iter().map(|[x, y]| format!("{x:.1},{y:.1}")).join(" ")
}

#[derive(Default)]
pub struct Canvas(pub String);

impl Canvas {
    /// `more` holds further attributes.
    pub fn text(&mut self, [x, y]: Point, text: &str, color: Color32, more: &str) {
        if !text.is_empty() {
            self.0 +=
                &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {} {more}>{}</text>\n", paint("fill", color), escape(text));
        }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, pen: Pen) {
        let dash = match pen.dash {
            Dash::Solid => "",
            Dash::Dashed => r#" stroke-dasharray="6 4""#,
            Dash::Dotted => r#" stroke-dasharray="0.5 4" stroke-linecap="round""#,
        };
        let points = path(points);
        let stroke = paint("stroke", pen.color);
        let width = 1.3 * pen.width;
        self.0 +=
            &format!("<polyline points=\"{points}\" fill=\"none\" {stroke} stroke-width=\"{width:.1}\"{dash}/>\n");
    }

    pub fn polygon(&mut self, points: impl IntoIterator<Item = Point>, ink: &str) {
        self.0 += &format!("<polygon points=\"{}\" {ink}/>\n", path(points));
    }

    pub fn rect(&mut self, [a, b]: [Point; 2], color: Color32) {
        let [x, y] = [0, 1].map(|axis| a[axis].min(b[axis]));
        let [width, height] = [0, 1].map(|axis| (a[axis] - b[axis]).abs());
        let fill = paint("fill", color);
        self.0 += &format!("<rect x=\"{x:.2}\" y=\"{y:.2}\" width=\"{width:.2}\" height=\"{height:.2}\" {fill}/>\n");
    }

    /// The shapes are in the window's order: circle, square, diamond, and triangles up and down.
    pub fn marker(&mut self, [x, y]: Point, shape: usize, color: Color32, filled: bool) {
        const RADIUS: f64 = 4.8;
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
        self.polygon((0..corners).map(corner).map(|(sin, cos)| [x + RADIUS * cos, y + RADIUS * sin]), &ink);
    }
}
