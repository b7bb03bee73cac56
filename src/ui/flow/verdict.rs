//! The bar that says what the change did, and offers the next thing to try.

use egui::{Align, Button, Layout, Margin, RichText, Stroke, Ui};

use super::Subject;
use crate::{
    client::verdict_buttons,
    findings::Verdict,
    ui::{frame::Frame, theme},
};

/// While training runs, the words hold still for this long, so that they can be read and clicked.
const HOLD_SECONDS: f64 = 1.5;

/// Brings the verdict in the frame's memory up to date, unless it is being held.
pub(super) fn refresh(ui: &Ui, frame: &mut Frame<'_>) {
    let now = ui.input(|input| input.time);
    let info = frame.shown.focus().lead().info;
    let about = (info.id, info.log.taken().len(), frame.client.comparison().is_some());
    let holds =
        |(_, own, since): &(Verdict, _, f64)| *own == about && frame.client.is_training() && now - since < HOLD_SECONDS;
    if !frame.memory.verdict.as_ref().is_some_and(holds) {
        frame.memory.verdict = frame.client.verdict().map(|verdict| (verdict, about, now));
    }
}

/// With a height, the buttons stand beside the words, and else under them.
pub(super) fn show(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, height: Option<f32>) {
    let palette = subject.palette;
    let Some((verdict, ..)) = frame.memory.verdict.clone() else { return };
    let color =
        verdict.is_better.map_or(palette.accent, |is_better| if is_better { palette.good } else { palette.bad });
    let border = egui::Frame::new()
        .fill(palette.card.lerp_to_gamma(color, 0.08))
        .stroke(Stroke::new(1.0, palette.card.lerp_to_gamma(color, 0.5)));
    border.corner_radius(8).inner_margin(Margin::symmetric(12, 6)).show(ui, |ui| {
        ui.set_width(ui.available_width());
        let items = if frame.is_picture { Vec::new() } else { verdict_buttons(frame.client, &verdict) };
        let mut buttons = |ui: &mut Ui, items: &mut dyn Iterator<Item = &crate::client::Item>| {
            ui.spacing_mut().interact_size.y = 28.0;
            for item in items {
                let button = if item.on {
                    Button::new(theme::strong(&item.label, 13.0).color(palette.card)).fill(palette.accent)
                } else {
                    Button::new(&item.label).fill(palette.card).stroke(Stroke::new(1.0, palette.line))
                };
                let response = ui.add(button);
                let response = if item.hint.is_empty() { response } else { response.on_hover_text(&item.hint) };
                frame.actions.extend(response.clicked().then(|| item.action.clone()));
            }
        };
        let words = |ui: &mut Ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            ui.spacing_mut().interact_size.y = 14.0;
            ui.horizontal_wrapped(|ui| {
                ui.label(theme::strong(&verdict.headline, 13.5));
                if !verdict.outcome.is_empty() {
                    ui.label(theme::strong(&verdict.outcome, 13.5).color(color));
                }
                if subject.comparison.is_some() {
                    let other = if subject.copy_name() == "copy" { "the unchanged copy" } else { subject.copy_name() };
                    ui.label(theme::muted(
                        ui,
                        format!("Dashes{} are {other}.", if height.is_some() { " and brackets" } else { "" }),
                    ));
                }
            });
            ui.label(RichText::new(&verdict.evidence).size(12.5));
        };
        let Some(height) = height else {
            words(ui);
            ui.add_space(3.0);
            ui.horizontal_wrapped(|ui| buttons(ui, &mut items.iter()));
            return;
        };
        ui.set_height(height - 14.0);
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            buttons(ui, &mut items.iter().rev());
            ui.add_space(8.0);
            ui.with_layout(Layout::top_down(Align::Min), words);
        });
    });
}
