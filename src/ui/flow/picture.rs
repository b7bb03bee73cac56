//! The test picture that goes into the network, with its contrast.

use egui::{Align2, Color32, FontId, Rect, RichText, Slider, Ui, pos2, vec2};

use super::{Subject, child};
use crate::{
    experiment::{Key, Setting, Shift, ShiftKind, Split},
    record::Answer,
    spelling::excerpt,
    ui::{
        frame::Frame,
        inspector::picture_of,
        theme,
        widgets::{chevron, texture},
    },
};

pub(super) fn split_name(subject: Subject<'_>) -> &'static str {
    if subject.run.settings.probe_on == Split::Train { "training" } else { "test" }
}

pub(super) fn show(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>) {
    let rect = ui.max_rect();
    let palette = subject.palette;
    if subject.run.info.is_own_model {
        return introduce(ui, frame, subject);
    }
    let side = (rect.height() - 70.0).min(rect.width() - 52.0);
    let place = Rect::from_center_size(pos2(rect.center().x, rect.center().y - 7.0), vec2(side, side));
    let label =
        subject.flow.and_then(|flow| if let Answer::Class { label, .. } = flow.answer { Some(label) } else { None });
    let class = label.and_then(|label| frame.history.preview(subject.run.settings)?.classes.get(label));
    let truth = class.map(|class| format!(": {}", class.name.chars().take(14).collect::<String>())).unwrap_or_default();
    let title = format!("{} picture{truth}", split_name(subject));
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
    ]
    .into_iter()
    .filter(|_| !frame.is_picture)
    {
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

/// A watched model hands over no pictures, so its name stands in their place.
fn introduce(ui: &mut Ui, frame: &Frame<'_>, subject: Subject<'_>) {
    let sites = subject.run.sites;
    let site = &sites[frame.view.layer.min(sites.len() - 1)];
    ui.add_space(10.0);
    ui.add(egui::Label::new(theme::strong(&subject.run.info.name, 17.0)).truncate());
    ui.label(theme::muted(
        ui,
        format!("{} normalizers, in the order that they run. Click one to open it.", sites.len()),
    ));
    ui.add_space(6.0);
    ui.label(theme::strong(excerpt(&site.name), 12.5));
    ui.label(theme::muted(ui, format!("{}, {} channels", site.norm.label(), site.channels)));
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
