//! Draws a [`Figure`] with egui_plot.

use egui::{Align2, Color32, FontId, Mesh, Rect, RichText, Sense, Shape, Stroke, Ui, Vec2, pos2, vec2};
use egui_plot::{
    AxisHints, Bar, BarChart, FilledArea, GridMark, HLine, HoverPosition, Line, MarkerShape, Plot, PlotBounds,
    PlotPoint, PlotTransform, PlotUi, Points, VLine,
};
use itertools::Itertools;

use super::{
    theme,
    widgets::{line_style, stroke},
};
use crate::plots::{
    Axis, Block, Figure, Mark, Meaning, Point, Scale, end_labels,
    ticks::{bounds, label, place, placed, ticks},
};
use crate::record::Metric;

const MARKERS: [MarkerShape; 5] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Diamond, MarkerShape::Up, MarkerShape::Down];

/// A line with more points than this is drawn as the band that it fills.
const DENSE_POINTS: usize = 250;

/// The room between a plot and the labels of its lines.
const LEADER: f32 = 6.0;

/// Where the pointer is, in the figure's units.
pub struct Pointer {
    pub at: Point,
    pub clicked: bool,
    pub dragged: bool,
}

fn hints<'a>(hints: AxisHints<'a>, axis: &'a Axis, color: Color32, text_size: f32) -> Vec<AxisHints<'a>> {
    if axis.is_shared {
        return Vec::new();
    }
    let title = RichText::new(&axis.title).size(text_size).color(color);
    let hints = hints.label(title).formatter(|mark, _| label(&axis.scale, mark.value));
    vec![hints.label_spacing(0.0..=1.0).tick_label_color(color).tick_label_font(FontId::proportional(text_size - 0.5))]
}

pub fn show(ui: &mut Ui, id: impl std::hash::Hash + std::fmt::Debug, figure: &Figure, size: Vec2) -> Option<Pointer> {
    let palette = theme::palette(ui);
    let [x_range, y_range] = bounds(figure);
    let is_large = size.y > 300.0;
    let is_map = figure.marks.iter().any(|mark| matches!(mark, Mark::Cells(_)));
    let text_size = if is_large { 13.0 } else { 11.0 };
    let grid = |axis: &Axis, range: [f64; 2], most: f32| {
        let marks = ticks(&axis.scale, range, f64::from(most).max(2.0))
            .into_iter()
            .map(|value| GridMark { value, step_size: range[1] - range[0] })
            .collect_vec();
        move |_| marks.clone()
    };
    let x_spacing = match figure.x.scale {
        Scale::Count => 20.0,
        Scale::Named(_) => 30.0,
        _ => 44.0,
    };
    let font = FontId::proportional(text_size);
    let width_of =
        |text: &str| ui.painter().layout_no_wrap(text.to_owned(), font.clone(), palette.text).size().x + LEADER + 2.0;
    let gutter = figure.marks.iter().filter_map(Mark::end_text).map(width_of).fold(0.0, f32::max).min(0.32 * size.x);
    let size = size - vec2(gutter, 0.0);
    let backdrop = ui.painter().add(Shape::Noop);
    // On a phone, a drag belongs to the scrolling.
    let scrolls_by_drag =
        ui.input(|input| input.has_touch_screen()) || ui.ctx().content_rect().width() < super::app::NARROW;
    let plot = Plot::new(id)
        .width(size.x)
        .height(size.y)
        .min_size(vec2(40.0, 40.0))
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_drag(false)
        .allow_axis_zoom_drag(false)
        .allow_boxed_zoom(false)
        .allow_double_click_reset(false)
        .sense(if figure.x.meaning == Meaning::Time && !scrolls_by_drag {
            Sense::click_and_drag()
        } else {
            Sense::click()
        })
        .show_background(false)
        .show_crosshair(false)
        .show_grid([false, !is_map])
        .grid_color(palette.line)
        .grid_fade(0.0)
        .x_grid_spacer(grid(&figure.x, x_range, (size.x - 45.0) / x_spacing))
        .y_grid_spacer(grid(&figure.y, y_range, (size.y - 30.0) / if is_large { 40.0 } else { 19.0 }))
        .custom_x_axes(hints(AxisHints::new_x(), &figure.x, palette.muted, text_size))
        .custom_y_axes(hints(
            AxisHints::new_y().min_thickness(if figure.y.scale == Scale::Hidden { 2.0 } else { 28.0 }),
            &figure.y,
            palette.muted,
            text_size,
        ))
        .label_formatter(|hover| match hover {
            HoverPosition::NearDataPoint { plot_name, position, .. } if !plot_name.is_empty() => Some(format!(
                "{}\n{} at {} {}{}",
                readable(plot_name),
                label(&figure.y.scale, position.y),
                figure.x.title,
                label(&figure.x.scale, position.x),
                figure
                    .x
                    .names
                    .get((position.x.round() as usize).wrapping_sub(1))
                    .map(|name| format!("\n{name}"))
                    .unwrap_or_default()
            )),
            _ => None,
        });
    let shown = plot.show(ui, |plot| {
        plot.set_plot_bounds(PlotBounds::from_min_max([x_range[0], y_range[0]], [x_range[1], y_range[1]]));
        figure.marks.iter().for_each(|mark| add(plot, figure, mark, if is_large { 5.5 } else { 3.2 }));
    });
    shown.response.widget_info(|| {
        egui::WidgetInfo::labeled(egui::Role::Figure, true, format!("{} by {}", figure.y.title, figure.x.title))
    });
    ui.painter().set(backdrop, behind(figure, &shown.transform));
    write_labels(ui, figure, &shown.transform, text_size);
    write_ends(ui, figure, &shown.transform, text_size, gutter);
    let response = &shown.response;
    let pointer = shown.response.interact_pointer_pos().or(shown.response.hover_pos())?;
    let at = shown.transform.value_from_position(pointer);
    Some(Pointer { at: [at.x, at.y], clicked: response.clicked(), dragged: response.dragged() })
}

/// A series is named by its metric as files have it.
fn readable(name: &str) -> String {
    let word = |word: &str| Metric::named(word.trim_end_matches(',')).map_or(word.to_owned(), Metric::label);
    name.split(' ').map(word).join(" ")
}

fn write_ends(ui: &Ui, figure: &Figure, transform: &PlotTransform, size: f32, gutter: f32) {
    let frame = *transform.frame();
    let place = |point: Point| {
        let at = transform.position_from_point(&point.into());
        [at.x, at.y].map(f64::from)
    };
    for label in end_labels(figure, place, [frame.top(), frame.bottom()].map(f64::from), (size + 1.0).into()) {
        let at = pos2(frame.right() + LEADER, label.y as f32);
        let from = pos2((label.end[0] as f32).min(frame.right()) + 2.0, label.end[1] as f32);
        ui.painter().line_segment([from, at - vec2(2.0, 0.0)], Stroke::new(0.6, label.color.gamma_multiply(0.6)));
        let mut job =
            egui::text::LayoutJob::simple_singleline(label.text.to_owned(), FontId::proportional(size), label.color);
        job.wrap = egui::text::TextWrapping::truncate_at_width(gutter - LEADER);
        let text = ui.painter().layout_job(job);
        ui.painter().galley(at - vec2(0.0, text.size().y / 2.0), text, label.color);
    }
}

fn add<'a>(plot: &mut PlotUi<'a>, figure: &Figure, mark: &Mark, radius: f32) {
    let all_placed = |points: &[Point]| points.iter().filter_map(|point| placed(figure, *point)).collect_vec();
    match mark {
        Mark::Line { name, points, pen } => plot.line(
            Line::new(name, all_placed(points))
                .stroke(stroke(pen))
                .style(line_style(pen.dash))
                .allow_band(points.len() > DENSE_POINTS),
        ),
        Mark::Dots { name, points, color, shape, filled } => {
            let shape = if *shape == Mark::CROSS { MarkerShape::Cross } else { MARKERS[shape % MARKERS.len()] };
            plot.points(
                Points::new(name, all_placed(points)).color(*color).shape(shape).filled(*filled).radius(radius),
            );
        }
        Mark::Band { points, color, .. } => {
            let edges = points
                .iter()
                .filter_map(|[x, low, high]| Some((placed(figure, [*x, *low])?, placed(figure, [*x, *high])?)));
            let (xs, lows, highs): (Vec<_>, Vec<_>, Vec<_>) =
                edges.map(|(low, high)| (low[0], low[1], high[1])).multiunzip();
            if xs.len() > 1 {
                plot.add(FilledArea::new("", &xs, &lows, &highs).fill_color(*color).allow_hover(false));
            }
        }
        Mark::Bars(blocks) => {
            let bar = |Block { x, y, color, text }: &Block| {
                Bar::new(x[0].midpoint(x[1]), y[1] - y[0])
                    .base_offset(y[0])
                    .width(x[1] - x[0])
                    .fill(*color)
                    .stroke(Stroke::NONE)
                    .name(text)
            };
            let bars = blocks.iter().filter(|block| block.y.iter().all(|end| end.is_finite())).map(bar).collect();
            plot.bar_chart(BarChart::new("", bars).element_formatter(Box::new(|bar, _| bar.name.clone())));
        }
        Mark::Vertical { x, pen, .. } => {
            plot.vline(VLine::new("", *x).stroke(stroke(pen)).style(line_style(pen.dash)).allow_hover(false))
        }
        Mark::Horizontal { y, pen, .. } => {
            if let Some(y) = place(&figure.y.scale, *y) {
                plot.hline(HLine::new("", y).stroke(stroke(pen)).style(line_style(pen.dash)).allow_hover(false));
            }
        }
        Mark::Cells(_) | Mark::Shade { .. } | Mark::Label { .. } | Mark::End { .. } => {}
    }
}

fn rect_of(block: &Block, transform: &PlotTransform) -> Rect {
    transform.rect_from_values(&PlotPoint::new(block.x[0], block.y[0]), &PlotPoint::new(block.x[1], block.y[1]))
}

/// Maps and shading, as one mesh: a map can have thousands of cells.
fn behind(figure: &Figure, transform: &PlotTransform) -> Mesh {
    let mut mesh = Mesh::default();
    for mark in &figure.marks {
        match mark {
            Mark::Cells(cells) => cells
                .iter()
                .map(|cell| &cell.block)
                .for_each(|block| mesh.add_colored_rect(rect_of(block, transform), block.color)),
            Mark::Shade { x, color } => {
                let [left, right] = x.map(|x| transform.position_from_point_x(x));
                let across = transform.frame().x_range();
                mesh.add_colored_rect(
                    Rect::from_x_y_ranges(across.clamp(left)..=across.clamp(right), transform.frame().y_range()),
                    *color,
                );
            }
            _ => {}
        }
    }
    mesh
}

fn write_labels(ui: &Ui, figure: &Figure, transform: &PlotTransform, size: f32) {
    let frame = *transform.frame();
    let palette = theme::palette(ui);
    let font = FontId::proportional(size);
    let painter = ui.painter().with_clip_rect(frame.expand2(vec2(0.0, 8.0)).intersect(ui.clip_rect()));
    let mut rows = (0..).map(|row| frame.top() + (size + 3.0) * row as f32);
    for mark in &figure.marks {
        match mark {
            Mark::Cells(cells) => {
                for block in cells.iter().map(|cell| &cell.block).filter(|block| !block.text.is_empty()) {
                    // Low in the cell, which leaves its centre to the marks that lie on the map.
                    painter.text(
                        rect_of(block, transform).lerp_inside([0.5, 0.75]),
                        Align2::CENTER_CENTER,
                        &block.text,
                        font.clone(),
                        palette.text,
                    );
                }
            }
            Mark::Vertical { x, pen, label } if !label.is_empty() => {
                let x = transform.position_from_point_x(*x);
                let text = painter.layout_no_wrap(label.clone(), font.clone(), pen.color);
                let left = if x + text.size().x + 4.0 < frame.right() {
                    x + 4.0
                } else {
                    (x - text.size().x - 4.0).max(frame.left())
                };
                let corner = pos2(left, rows.next().unwrap_or_default());
                painter.rect_filled(
                    Rect::from_min_size(corner, text.size()).expand(1.0),
                    2.0,
                    palette.card.gamma_multiply(0.85),
                );
                painter.galley(corner, text, pen.color);
            }
            Mark::Label { at, text, color } => {
                let text = painter.layout_no_wrap(text.clone(), font.clone(), *color);
                let foot = transform.position_from_point(&(*at).into()) - vec2(0.0, size / 2.5);
                let left = (foot.x - text.size().x / 2.0).min(frame.right() - text.size().x).max(frame.left());
                painter.galley(pos2(left, foot.y - text.size().y), text, *color);
            }
            _ => {}
        }
    }
}
