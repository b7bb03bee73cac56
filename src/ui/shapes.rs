//! What egui has painted, written as SVG.

use std::{collections::HashMap, sync::Arc};

use egui::{
    Color32, ColorImage, FontFamily, FullOutput, ImageData, Mesh, Pos2, Rect, Shape, Stroke, TextureId, Vec2,
    epaint::{ClippedShape, ColorMode, TextShape},
    pos2, vec2,
};
use itertools::Itertools;

use crate::export::{document, escape, paint};

#[derive(Default)]
pub struct Drawing {
    shapes: Vec<ClippedShape>,
    textures: HashMap<TextureId, Arc<ColorImage>>,
}

fn outline(stroke: Stroke) -> String {
    if stroke.is_empty() {
        String::new()
    } else {
        format!(r#"{} stroke-width="{}""#, paint("stroke", stroke.color), stroke.width)
    }
}

fn path(points: &[Pos2]) -> String {
    points.iter().map(|point| format!("{:.1},{:.1}", point.x, point.y)).join(" ")
}

fn placed(rect: Rect) -> String {
    format!(
        r#"x="{:.2}" y="{:.2}" width="{:.2}" height="{:.2}""#,
        rect.left(),
        rect.top(),
        rect.width().max(0.0),
        rect.height().max(0.0)
    )
}

fn filled(rect: Rect, color: Color32) -> String {
    format!("<rect {} {}/>", placed(rect), paint("fill", color))
}

/// A line of text for each row and colour, stretched to the width that it has on screen whatever the reader's fonts.
fn text(shape: &TextShape) -> String {
    let Some(font) = shape.galley.job.sections.first().map(|section| &section.format.font_id) else {
        return String::new();
    };
    let weight = if matches!(font.family, FontFamily::Name(_)) { 600 } else { 400 };
    let mut lines = String::new();
    for row in &shape.galley.rows {
        let color = |glyph: &egui::epaint::text::Glyph| {
            row.visuals.mesh.vertices.get(glyph.first_vertex as usize).map(|vertex| vertex.color)
        };
        for glyphs in row.glyphs.chunk_by(|a, b| color(a) == color(b)) {
            let mut inked = glyphs.iter().filter(|glyph| !glyph.chr.is_whitespace());
            let Some(first) = inked.next() else { continue };
            let width = inked.next_back().unwrap_or(first).max_x() - first.pos.x;
            let own = color(first).filter(|color| *color != Color32::PLACEHOLDER);
            let fill = paint("fill", shape.override_text_color.or(own).unwrap_or(shape.fallback_color));
            let Pos2 { x, y } = row.pos + first.pos.to_vec2();
            let words = escape(glyphs.iter().map(|glyph| glyph.chr).collect::<String>().trim());
            lines += &format!(
                r#"<text x="{x:.1}" y="{y:.1}" textLength="{width:.1}" lengthAdjust="spacingAndGlyphs" {fill}>{words}</text>"#
            );
        }
    }
    let (Pos2 { x, y }, angle, size) = (shape.pos, shape.angle.to_degrees(), font.size);
    format!(
        r#"<g transform="translate({x:.1} {y:.1}) rotate({angle})" font-size="{size}" font-weight="{weight}">{lines}</g>"#
    )
}

impl Drawing {
    /// Keeps a pass's shapes in place of the last one's.
    pub fn take(&mut self, mut output: FullOutput) {
        for (id, deltas) in &output.textures_delta.set {
            // The first texture holds the fonts' glyphs.
            for delta in deltas.iter().filter(|delta| delta.pos.is_none() && *id != TextureId::default()) {
                let ImageData::Color(image) = &delta.image;
                self.textures.insert(*id, image.clone());
            }
        }
        output.textures_delta.clear();
        self.shapes = output.shapes;
    }

    /// Our meshes are made of rectangles. A picture's pixels become rectangles too, which no viewer blurs.
    fn mesh(&self, mesh: &Mesh) -> String {
        let of_corners = |[first, .., last]: &[egui::epaint::Vertex; 4]| {
            let rect = Rect::from_two_pos(first.pos, last.pos);
            let Some(image) = self.textures.get(&mesh.texture_id) else { return filled(rect, first.color) };
            let [[left, top], [right, bottom]] = [first.uv, last.uv]
                .map(|uv| [0, 1].map(|axis| (uv[axis] * image.resolution()[axis] as f32).round() as usize));
            let pixel = rect.size() / vec2((right - left) as f32, (bottom - top) as f32);
            let mut rects = String::new();
            for (row, y) in (top..bottom).enumerate() {
                let mut corner = pos2(rect.left(), rect.top() + row as f32 * pixel.y);
                for (count, color) in (left..right).map(|x| image[(x, y)]).dedup_with_count() {
                    rects += &filled(Rect::from_min_size(corner, pixel * vec2(count as f32, 1.0)), color);
                    corner.x += pixel.x * count as f32;
                }
            }
            rects
        };
        format!(
            r#"<g shape-rendering="crispEdges">{}</g>"#,
            mesh.vertices.as_chunks().0.iter().map(of_corners).join("")
        )
    }

    fn element(&self, shape: &Shape) -> String {
        match shape {
            Shape::Vec(shapes) => shapes.iter().map(|shape| self.element(shape)).join("\n"),
            Shape::Circle(own) => {
                let ink = format!("{} {}", paint("fill", own.fill), outline(own.stroke));
                format!(r#"<circle cx="{:.1}" cy="{:.1}" r="{}" {ink}/>"#, own.center.x, own.center.y, own.radius)
            }
            Shape::LineSegment { points, stroke } => {
                format!(r#"<polyline points="{}" {}/>"#, path(points), outline(*stroke))
            }
            Shape::Path(own) => {
                let color = if let ColorMode::Solid(color) = own.stroke.color { color } else { Color32::TRANSPARENT };
                let ink = format!("{} {}", paint("fill", own.fill), outline(Stroke::new(own.stroke.width, color)));
                format!(
                    r#"<{} points="{}" {ink}/>"#,
                    if own.closed { "polygon" } else { "polyline" },
                    path(&own.points)
                )
            }
            Shape::Rect(own) => {
                format!(
                    r#"<rect {} rx="{}" {} {}/>"#,
                    placed(own.rect),
                    own.corner_radius.nw,
                    paint("fill", own.fill),
                    outline(own.stroke)
                )
            }
            Shape::Text(own) => text(own),
            Shape::Mesh(own) => self.mesh(own),
            _ => String::new(),
        }
    }

    pub fn svg(&self, size: Vec2, zoom: f32, title: &str) -> String {
        let group = |(index, shapes): (usize, &[ClippedShape])| {
            let clip = placed(shapes[0].clip_rect.intersect(Rect::from_min_size(Pos2::ZERO, size)));
            let elements =
                shapes.iter().map(|own| self.element(&own.shape)).filter(|element| !element.is_empty()).join("\n");
            format!(
                "<clipPath id=\"c{index}\"><rect {clip}/></clipPath><g clip-path=\"url(#c{index})\">\n{elements}</g>\n"
            )
        };
        let body = self.shapes.chunk_by(|a, b| a.clip_rect == b.clip_rect).enumerate().map(group).join("");
        document([size.x, size.y].map(f64::from), zoom.into(), title, &body)
    }
}
