//! The two ends of the network: the test picture with its contrast, and the answer.

use egui::{Align2, Color32, FontId, Rect, RichText, Slider, Stroke, Ui, pos2, vec2};
use itertools::Itertools;

use super::{Subject, child};
use crate::{
    experiment::{Key, Setting, Shift, ShiftKind, Split},
    plots::grouped,
    record::Metric,
    spelling::excerpt,
    ui::{
        frame::Frame,
        inspector::picture_of,
        theme,
        widgets::{chevron, texture},
    },
};

fn split_name(subject: Subject<'_>) -> &'static str {
    if subject.run.settings.probe_on == Split::Train { "training" } else { "test" }
}

pub(super) fn picture(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>) {
    let rect = ui.max_rect();
    let palette = subject.palette;
    let side = (rect.height() - 70.0).min(rect.width() - 52.0);
    let place = Rect::from_center_size(pos2(rect.center().x, rect.center().y - 7.0), vec2(side, side));
    let title = format!("{} picture", split_name(subject));
    ui.painter().text(
        pos2(rect.center().x, rect.top() + 18.0),
        Align2::CENTER_CENTER,
        title,
        FontId::proportional(11.5),
        palette.muted,
    );
    let preview = contrast(&mut child(ui, "contrast", rect.with_min_y(rect.bottom() - 32.0)), frame, subject);
    let Some(flow) = subject.flow else {
        ui.painter().rect_filled(place, 2.0, palette.page);
        return;
    };
    // On the training pictures' own scale, so that a dull picture looks dull.
    let [mean, deviation] = subject.run.info.input_moments[0];
    let [black, white] = subject.run.info.input_range.map(|value| (value - mean) / deviation / preview);
    let image = texture(ui, "flow picture", picture_of(&flow.picture, Some((black, white))));
    ui.painter().image(image.id(), place, Rect::from_x_y_ranges(0.0..=1.0, 0.0..=1.0), Color32::WHITE);
    for (arrow, name, x, step) in [
        (-5.0, "Previous picture", place.left() - 14.0, flow.images - 1),
        (5.0, "Next picture", place.right() + 14.0, 1),
    ] {
        let button = egui::Button::new("").frame_when_inactive(false);
        if ui
            .put(Rect::from_center_size(pos2(x, place.center().y), vec2(24.0, 44.0)), button)
            .accessible_name(name)
            .clicked()
        {
            frame.view.image = (flow.image + step) % flow.images;
        }
        chevron(ui.painter(), pos2(x, place.center().y), arrow, palette.text);
    }
}

/// The runs take a new contrast when the handle is let go. Until then, this returns the factor to draw the picture with.
fn contrast(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>) -> f32 {
    if frame.view.presentation.hides(Key::TestShift) {
        return 1.0;
    }
    let (own, mut others): (Vec<Shift>, Vec<Shift>) =
        subject.run.settings.test_shift.iter().partition(|shift| shift.kind == ShiftKind::Contrast);
    let present: f64 = own.iter().map(|shift| shift.strength).product();
    let mut wanted = frame.memory.dragged_contrast.unwrap_or(present);
    let row = ui.horizontal(|ui| {
        ui.spacing_mut().slider_width = ui.available_width() - 88.0;
        ui.label(theme::muted(ui, "contrast"));
        let slider = Slider::new(&mut wanted, 0.2..=1.5)
            .step_by(0.05)
            .max_decimals(2)
            .show_value(false)
            .clamping(egui::SliderClamping::Edits);
        let response = ui.add_enabled(frame.client.may_change(Key::TestShift), slider).accessible_name("Test contrast");
        ui.label(RichText::new(format!("{wanted:.2}")).size(theme::SMALL));
        response
    });
    let is_held = row.inner.is_pointer_button_down_on();
    let was_held = std::mem::replace(&mut frame.memory.dragged_contrast, is_held.then_some(wanted)).is_some();
    if !is_held && (was_held || row.inner.changed()) {
        let strength = (wanted * 100.0).round() / 100.0;
        if strength != 1.0 {
            others.insert(0, Shift { kind: ShiftKind::Contrast, strength });
        }
        frame.act(Setting::TestShift(others).into());
    }
    if is_held && present > 0.0 { (wanted / present) as f32 } else { 1.0 }
}

pub(super) fn answer(ui: &mut Ui, frame: &Frame<'_>, subject: Subject<'_>) {
    let rect = ui.max_rect();
    let palette = subject.palette;
    let painter = ui.painter().clone();
    let font = FontId::proportional(11.5);
    let title =
        if frame.shown.choices.scrub.is_some() { "answers are kept for the present only" } else { "its answer" };
    painter.text(rect.min + vec2(0.0, 18.0), Align2::LEFT_CENTER, title, font.clone(), palette.muted);
    let classes = frame.history.preview(subject.run.settings).map(|preview| &preview.classes);
    if let Some((flow, classes)) = subject.flow.zip(classes) {
        let copy = subject
            .comparison
            .and_then(|comparison| comparison.unchanged.1.flow.as_ref())
            .filter(|copy| copy.image == flow.image);
        if copy.is_some() {
            painter.text(
                rect.right_top() + vec2(0.0, 18.0),
                Align2::RIGHT_CENTER,
                format!("| {}", subject.copy_name()),
                FontId::proportional(10.5),
                palette.muted,
            );
        }
        // The true class is always among the three.
        let likeliest = (0..flow.probabilities.len())
            .sorted_by(|a, b| flow.probabilities[*b].total_cmp(&flow.probabilities[*a]))
            .collect_vec();
        let rivals = likeliest.iter().filter(|class| **class != flow.label).take(2).collect_vec();
        let shown = likeliest.iter().filter(|class| **class == flow.label || rivals.contains(class));
        for (row, class) in shown.enumerate() {
            let y = rect.top() + 39.0 + row as f32 * ((rect.height() - 90.0) / 3.0).min(28.0);
            let track = Rect::from_x_y_ranges(rect.left() + 92.0..=rect.right(), y - 6.0..=y + 6.0);
            let is_true = *class == flow.label;
            let name: String = excerpt(classes.get(*class).map_or("", |class| &class.name)).chars().take(12).collect();
            let written = painter.text(
                pos2(rect.left(), y),
                Align2::LEFT_CENTER,
                name,
                font.clone(),
                if is_true { palette.good } else { palette.text },
            );
            if is_true {
                let tick =
                    [vec2(4.0, 0.0), vec2(7.0, 3.0), vec2(12.0, -4.0)].map(|corner| written.right_center() + corner);
                painter.line(tick.into(), Stroke::new(1.5, palette.good));
            }
            painter.rect_filled(track, 3.0, palette.page);
            painter.rect_filled(
                track.with_max_x(track.left() + track.width() * flow.probabilities[*class]),
                3.0,
                if is_true { palette.good } else { palette.text },
            );
            if let Some(share) = copy.and_then(|copy| copy.probabilities.get(*class)) {
                painter.vline(
                    track.left() + track.width() * share,
                    track.y_range().expand(3.0),
                    Stroke::new(2.0, palette.muted),
                );
            }
        }
    }
    let Some(probe) = subject.run.probe else { return };
    let percent = |share: f32| format!("{:.0}%", 100.0 * share);
    child(ui, "accuracy", rect.with_min_y(rect.bottom() - 44.0)).horizontal(|ui| {
        ui.label(theme::strong(
            probe.overall(Metric::TestAccuracy).map(percent).unwrap_or_default(),
            if rect.width() < 220.0 { 22.0 } else { 28.0 },
        ));
        let other = match subject.copy.and_then(|copy| copy.overall(Metric::TestAccuracy)) {
            Some(share) => format!("{} without your change", percent(share)),
            None => format!("at step {}", grouped(probe.step)),
        };
        let pictures = if rect.width() < 220.0 { String::new() } else { format!("{} ", split_name(subject)) };
        ui.label(
            theme::muted(ui, format!("of {} {pictures}pictures right\n{other}", grouped(probe.probe_size as u64)))
                .size(11.0),
        );
    });
}
