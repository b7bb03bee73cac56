//! The keys' controls: a list of usual values, and a field for any other.

use egui::{Align, CollapsingHeader, Layout, RichText, Ui};

use super::{
    frame::Frame,
    theme,
    widgets::{dropdown, typed_value},
};
use crate::{
    client::{KeyControl, MAIN_KEYS, SECTIONS, UserAction},
    experiment::{Action, Key, Setting, Settings},
    plots::number,
    view::Control,
};

const VALUE_WIDTH: f32 = 104.0;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    if frame.view.presentation.hides(Control::Settings) {
        return;
    }
    ui.add_space(8.0);
    ui.label(theme::strong("Training", 14.0));
    rows(ui, frame, MAIN_KEYS);
    ui.add_space(4.0);
    for (title, controls) in SECTIONS {
        CollapsingHeader::new(theme::strong(*title, 12.5)).show_unindented(ui, |ui| {
            rows(ui, frame, controls);
            ui.add_space(4.0);
        });
    }
}

fn rows(ui: &mut Ui, frame: &mut Frame<'_>, controls: &[KeyControl]) {
    for control in controls {
        if !frame.view.presentation.hides(control.key) {
            ui.add_enabled_ui(frame.client.may_change(control.key), |ui| row(ui, frame, control));
        }
    }
}

fn row(ui: &mut Ui, frame: &mut Frame<'_>, control: &KeyControl) {
    let run = frame.shown.focus().lead();
    let current = control.value(frame.client, run);
    let text = control.written(current.as_ref());
    let label = RichText::new(control.label).size(12.0);
    if let Ok(mut on) = text.parse::<bool>() {
        if ui.checkbox(&mut on, label).on_hover_text(control.hint()).changed() {
            frame.actions.push(UserAction::SetTyped(control.key, on.to_string()));
        }
    } else {
        ui.horizontal(|ui| {
            ui.label(label).on_hover_text(control.hint());
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                dropdown(ui, control.key.name(), RichText::new(text).size(12.0), VALUE_WIDTH, &mut |ui| {
                    list(ui, frame, control, current.as_ref())
                });
            });
        });
    }
    if control.key == Key::StatMomentum {
        estimates(ui, frame, run.settings);
    }
}

fn list(ui: &mut Ui, frame: &mut Frame<'_>, control: &KeyControl, current: Option<&Setting>) {
    let options = control.options(frame.client, current).into_iter();
    let mut chosen =
        options.filter(|item| ui.selectable_label(item.on, &item.label).clicked()).last().map(|item| item.action);
    if !control.usual.is_empty() {
        let typed = typed_value(ui, control.key.name(), &current.map(Setting::text).unwrap_or_default());
        chosen = chosen.or(typed.map(|text| UserAction::SetTyped(control.key, text)));
    }
    frame.actions.extend(chosen.inspect(|_| ui.close()));
}

/// The momentum in both conventions, and the way to replace the estimates.
fn estimates(ui: &mut Ui, frame: &mut Frame<'_>, settings: &Settings) {
    let momentum = settings.stat_momentum;
    let window = if momentum > 0.0 {
        format!("A window of about {} batches.", number(1.0 / momentum))
    } else {
        "The estimates never move.".to_owned()
    };
    ui.label(theme::muted(
        ui,
        format!("PyTorch's {} is Keras' {}. {window}", number(momentum), number(1.0 - momentum)),
    ));
    let hint =
        "Replace the running estimates by averages over training batches. No weight changes, and Undo puts them back.";
    if ui.button("Recalibrate now").on_hover_text(hint).clicked() {
        frame.act(Action::Recalibrate);
    }
}
