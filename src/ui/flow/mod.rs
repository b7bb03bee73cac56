//! The network as the screen: a picture flows through the layers to an answer, over four measures on the same layer axis.

mod answer;
mod layers;
mod measures;
mod picture;
mod timeline;
mod verdict;

use egui::{Align2, FontId, Rangef, Rect, Sense, Stroke, Ui, UiBuilder, pos2, vec2};

use self::measures::Measure;
use super::{frame::Frame, save_menu, theme};
use crate::{
    findings::Comparison,
    plots::{Member, Palette},
    record::{Flow, Probe},
    view::{Panel, Plot},
};

/// Below this width, layers become rows.
const NARROW: f32 = 780.0;
/// A column narrower than this is a strip.
const OPEN_COLUMN: f32 = 62.0;
const TOP_HEIGHT: f32 = 150.0;
const LEAST_ROW: f32 = 74.0;

/// All that the pictures are drawn from.
#[derive(Clone, Copy)]
struct Subject<'a> {
    run: Member<'a>,
    comparison: Option<Comparison<'a>>,
    /// The unchanged copy at the same moment.
    copy: Option<&'a Probe>,
    /// Activations are kept for the present only.
    flow: Option<&'a Flow>,
    palette: Palette,
}

impl Subject<'_> {
    /// What the run that it is compared with is called.
    fn copy_name(&self) -> &str {
        let other = self.comparison.map(|comparison| comparison.unchanged.0);
        other.filter(|info| info.settings.unchanged_copy_of.is_none()).map_or("copy", |info| &info.group)
    }
    fn is_changed(&self, index: usize) -> bool {
        self.copy.and_then(|copy| copy.sites.get(index)).is_some_and(|old| old.norm != self.run.sites[index].norm)
    }
}

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, height: f32) {
    let run = frame.shown.focus().lead();
    let scrub = frame.shown.choices.scrub;
    let comparison = frame.client.comparison();
    verdict::refresh(ui, frame);
    let subject = Subject {
        run,
        comparison,
        copy: comparison.and_then(|comparison| comparison.unchanged.1.probe_at(scrub)),
        flow: run.history.flow.as_ref().filter(|flow| scrub.is_none() && flow.maps.len() == run.sites.len()),
        palette: frame.shown.palette,
    };
    if ui.available_width() < NARROW { as_rows(ui, frame, subject) } else { as_columns(ui, frame, subject, height) }
}

fn child(ui: &mut Ui, name: impl std::hash::Hash + std::fmt::Debug, rect: Rect) -> Ui {
    ui.new_child(UiBuilder::new().id_salt(name).max_rect(rect).layout(egui::Layout::top_down(egui::Align::Min)))
}

/// With many layers, the chosen one stays open and the others shrink to strips.
fn columns(span: Rangef, count: usize, chosen: usize) -> Vec<Rangef> {
    let even = span.span() / count as f32;
    let open = if even >= OPEN_COLUMN { even.min(150.0) } else { 96.0 };
    let other = if even >= OPEN_COLUMN { open } else { (span.span() - open) / (count - 1) as f32 };
    let mut left = span.center() - (open + other * (count - 1) as f32) / 2.0;
    let next = |index| {
        let width = if index == chosen { open } else { other };
        left += width;
        Rangef::new(left - width, left)
    };
    (0..count).map(next).collect()
}

fn as_columns(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, height: f32) {
    let palette = subject.palette;
    let width = ui.available_width();
    let bar = match width {
        _ if frame.client.lesson.course.is_some() || (frame.is_picture && subject.comparison.is_none()) => 0.0,
        ..1150.0 => 100.0,
        _ => 70.0,
    };
    let has_masks = subject.run.info.has_masks;
    let top = if has_masks { (0.29 * height).max(TOP_HEIGHT + 30.0) } else { (0.22 * height).max(TOP_HEIGHT) };
    let row = ((height - top - bar - 16.0) / 4.0).max(LEAST_ROW);
    let (whole, _) = ui.allocate_exact_size(vec2(width, top + 4.0 * row + 14.0 + bar), Sense::hover());
    let card = whole.with_max_y(whole.bottom() - bar - 6.0);
    ui.painter().rect(card, 8.0, palette.card, Stroke::new(1.0, palette.line), egui::StrokeKind::Inside);
    let inner = card.shrink2(vec2(12.0, 4.0));
    let left = Rangef::new(inner.left(), inner.left() + (0.14 * width).clamp(140.0, 200.0));
    let right =
        Rangef::new(inner.right() - (if has_masks { 0.23 } else { 0.19 } * width).clamp(170.0, 340.0), inner.right());
    let columns = columns(Rangef::new(left.max + 8.0, right.min - 14.0), subject.run.sites.len(), frame.view.layer);
    let band = |from: f32, height: f32| Rangef::new(inner.top() + from, inner.top() + from + height);

    for (index, column) in columns.iter().enumerate() {
        highlight(ui, frame, subject, index, Rect::from_x_y_ranges(*column, inner.y_range()));
    }
    let head = band(0.0, top);
    picture::show(&mut child(ui, "picture", Rect::from_x_y_ranges(left, head)), frame, subject);
    answer::show(&mut child(ui, "answer", Rect::from_x_y_ranges(right, head)), frame, subject);
    layers::heads(ui, frame, subject, &columns, head);
    save_menu::show(ui, frame, card.right_top() + vec2(-2.0, 3.0), Plot::Panel(Panel::Flow), "the network", 0);
    for (measure, number) in Measure::ALL.into_iter().zip(0..) {
        let band = band(top + number as f32 * row, row);
        ui.painter().hline(inner.x_range(), band.min, Stroke::new(1.0, palette.line));
        measure.heading(
            &mut child(ui, ("heading", number), Rect::from_x_y_ranges(left, band).shrink2(vec2(0.0, 5.0))),
            row,
        );
        let scale = measure.scale(subject);
        for (index, column) in columns.iter().enumerate() {
            measure.paint(ui, subject, index, Rect::from_x_y_ranges(*column, band), scale);
        }
        timeline::show(ui, frame, subject, measure, Rect::from_x_y_ranges(right, band));
    }
    if bar > 0.0 {
        verdict::show(&mut child(ui, "verdict", whole.with_min_y(whole.bottom() - bar)), frame, subject, Some(bar));
    }
}

/// Tints a layer that was changed or chosen, and lets a click choose it.
fn highlight(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, index: usize, rect: Rect) {
    let site = &subject.run.sites[index];
    let response = ui.interact(rect, ui.scope_id().with(("layer", index)), Sense::click());
    let name = format!("Layer {}: {}, {} channels", index + 1, site.norm.label(), site.channels);
    let response = if subject.run.info.is_own_model { response.on_hover_text_at_pointer(&site.name) } else { response };
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Figure, true, &name));
    if response.clicked() {
        frame.view.layer = index;
    }
    let tint = if subject.is_changed(index) {
        subject.palette.norm(site.norm.kind).gamma_multiply(if subject.palette.dark { 0.2 } else { 0.12 })
    } else if index == frame.view.layer || response.hovered() {
        subject.palette.muted.gamma_multiply(0.07)
    } else {
        return;
    };
    ui.painter().rect_filled(rect, 6.0, tint);
}

fn as_rows(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>) {
    const ROW: f32 = 56.0;
    const HEAD: f32 = 142.0;
    let palette = subject.palette;
    theme::card_frame(palette).show(ui, |ui| {
        let (top, _) = ui.allocate_exact_size(vec2(ui.available_width(), TOP_HEIGHT - 8.0), Sense::hover());
        let (left, right) = top.split_left_right_at_fraction(0.45);
        save_menu::show(ui, frame, top.right_top() + vec2(9.0, -6.0), Plot::Panel(Panel::Flow), "the network", 0);
        picture::show(&mut child(ui, "picture", left.with_max_x(left.right() - 8.0)), frame, subject);
        answer::show(&mut child(ui, "answer", right), frame, subject);
    });
    verdict::show(ui, frame, subject, None);
    theme::card_frame(palette).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let width = ui.available_width();
        let cell = |row: Rect, number: usize| {
            let each = (width - HEAD) / 4.0;
            Rect::from_min_size(pos2(row.left() + HEAD + number as f32 * each, row.top()), vec2(each, row.height()))
        };
        let (titles, _) = ui.allocate_exact_size(vec2(width, 28.0), Sense::hover());
        for (number, measure) in Measure::ALL.into_iter().enumerate() {
            for (line, words) in measure.short_title().into_iter().enumerate() {
                let at = cell(titles, number).center_top() + vec2(0.0, 12.0 * line as f32);
                ui.painter().text(at, Align2::CENTER_TOP, words, FontId::proportional(10.5), palette.text);
            }
        }
        let scales = Measure::ALL.map(|measure| measure.scale(subject));
        for index in 0..subject.run.sites.len() {
            let (row, _) = ui.allocate_exact_size(vec2(width, ROW), Sense::hover());
            if !ui.is_rect_visible(row) {
                continue;
            }
            highlight(ui, frame, subject, index, row);
            ui.painter().hline(row.x_range(), row.top(), Stroke::new(1.0, palette.line));
            layers::row_head(ui, frame, subject, index, row.with_max_x(row.left() + HEAD));
            for (number, measure) in Measure::ALL.into_iter().enumerate() {
                measure.paint(ui, subject, index, cell(row, number), scales[number]);
            }
        }
    });
}
