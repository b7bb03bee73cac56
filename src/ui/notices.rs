//! Messages: waiting, errors, files that are needed or being read, and a run that has stopped.

use egui::{Align2, Area, CentralPanel, Color32, Id, Margin, ProgressBar, RichText, Stroke, Ui, vec2};

use super::{form, frame::Frame, theme, toolbar, widgets::menu};
use crate::{
    client::{Client, Item, Menu, Reading, UserAction, plain_words},
    findings::cure,
    lab::Command,
    record::RunInfo,
};

struct Notice {
    title: String,
    message: String,
    /// Text to copy.
    code: String,
    color: Color32,
    progress: Option<f32>,
    buttons: Vec<Item>,
}

fn notices(ui: &Ui, client: &Client, stopped: Option<&RunInfo>) -> Vec<Notice> {
    let palette = theme::palette(ui);
    let notice = |title: &str, message: &str, color, buttons| Notice {
        title: title.to_owned(),
        message: plain_words(message),
        code: String::new(),
        color,
        progress: None,
        buttons,
    };
    let is_open = !client.history.roster.runs.is_empty();
    let dismiss = || Vec::from_iter(is_open.then(|| Item::new("Dismiss", UserAction::Dismiss)));
    let reading = client.messages.reading().map(|Reading { name, share, .. }| Notice {
        progress: Some(*share),
        ..notice(&format!("Reading {name}"), "", palette.accent, vec![Item::new("Cancel", UserAction::CancelReading)])
    });
    let error = client.messages.error.as_ref().map(|message| match (client.messages.awaits_file(), is_open) {
        (true, _) => {
            notice("A file is needed", message, palette.accent, [client.messages.file_request(), dismiss()].concat())
        }
        (_, true) => notice("Nothing was changed", message, palette.bad, dismiss()),
        (_, false) => notice("This could not be opened", message, palette.bad, Vec::new()),
    });
    let stopped = stopped.map(|info| {
        let message = format!("“{}” {}.", info.name, info.status.trouble().unwrap_or_default());
        let (message, button) = match cure(info) {
            Some(cure) => (
                format!("{message} {}", cure.advice),
                Item::new(format!("Go back, {}", cure.label), UserAction::Command(Command::Recover(info.id))),
            ),
            None => (message, Item::new("Start again", UserAction::Command(Command::Reset))),
        };
        notice("The run has stopped", &message, palette.bad, vec![button])
    });
    let fatal =
        client.history.fatal.as_ref().map(|message| notice("The lab has stopped", message, palette.bad, Vec::new()));
    let note = client.messages.notice.as_ref().map(|message| notice("Please note", message, palette.warn, dismiss()));
    let code = client.messages.code.as_ref().map(|code| Notice {
        code: code.clone(),
        ..notice(
            "To make that change, run this in Python",
            "A trained model needs training again afterwards.",
            palette.accent,
            dismiss(),
        )
    });
    [fatal, reading, error, note, code, stopped].into_iter().flatten().collect()
}

fn show(ui: &mut Ui, notice: Notice, actions: &mut Vec<UserAction>) {
    let border =
        egui::Frame::popup(ui.style()).stroke(Stroke::new(1.5, notice.color)).inner_margin(Margin::symmetric(12, 9));
    border.show(ui, |ui| {
        ui.label(theme::strong(notice.title, 13.0).color(notice.color));
        if let Some(share) = notice.progress {
            ui.add(ProgressBar::new(share).desired_height(8.0).fill(notice.color));
        }
        if !notice.code.is_empty() {
            ui.add(egui::Label::new(theme::strong(&notice.code, 13.0)).selectable(true));
            if ui.button("Copy").clicked() {
                ui.ctx().copy_text(notice.code);
            }
        }
        if !notice.message.is_empty() {
            ui.add(egui::Label::new(RichText::new(notice.message)).selectable(true));
        }
        if !notice.buttons.is_empty() {
            form::buttons(ui, notice.buttons, actions);
        }
    });
}

fn area(ui: &Ui, top: f32, add: &mut dyn FnMut(&mut Ui)) {
    let width = (ui.ctx().content_rect().width() - 50.0).min(560.0);
    let area = Area::new(Id::unique("notices")).anchor(Align2::CENTER_TOP, vec2(0.0, top)).order(egui::Order::Middle);
    area.default_width(width).show(ui.ctx(), |ui| {
        ui.set_max_width(width);
        add(ui);
    });
}

/// The whole screen, until there is a run to show.
pub fn waiting(ui: &mut Ui, client: &Client, actions: &mut Vec<UserAction>) {
    let mut notices = notices(ui, client, None);
    let top = 0.3 * ui.available_height();
    CentralPanel::default().show(ui, |ui| {
        ui.vertical_centered(|ui| {
            ui.add_space(top);
            ui.label(theme::strong("normscope", 22.0));
            if notices.is_empty() {
                ui.label(theme::muted(
                    ui,
                    if client.view.presentation.is_own_model {
                        "Waiting for the record's first probe…"
                    } else {
                        "Starting the lab…"
                    },
                ));
            }
        });
    });
    area(ui, top + 56.0, &mut |ui| {
        notices.drain(..).for_each(|notice| show(ui, notice, actions));
        if client.messages.error.is_some() && client.history.fatal.is_none() {
            ui.add_space(6.0);
            ui.horizontal_wrapped(|ui| {
                ui.label(theme::muted(ui, "Or open something else:"));
                for own in [Menu::Experiments, Menu::File] {
                    menu(ui, own.title(), &mut |ui| toolbar::menu_items(ui, own, client, actions));
                }
            });
        }
    });
}

pub fn floating(ui: &Ui, frame: &mut Frame<'_>) {
    let mut members = frame.shown.focus().members.iter().map(|member| member.info);
    let mut notices =
        notices(ui, frame.client, members.find(|info| info.cell.is_empty() && info.status.trouble().is_some()));
    if !notices.is_empty() {
        area(ui, 84.0, &mut |ui| notices.drain(..).for_each(|notice| show(ui, notice, frame.actions)));
    }
}
