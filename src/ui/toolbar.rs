//! The bar along the top: transport, lessons, experiments, files and the backend in use.

use egui::{Align, Key, Layout, RichText, Ui};

use super::{
    frame::Frame,
    theme,
    widgets::{self, Icon, icon_button},
};
use crate::{
    client::{Button, Client, Item, Menu, UserAction},
    experiment::Value,
    plots::grouped,
    view::Control,
};

/// Below the first width the bar takes two rows. From the second it lines up with the plots, and names the backend.
const WIDTHS: [f32; 2] = [930.0, 1200.0];

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    let [is_one_row, is_roomy] = WIDTHS.map(|width| ui.available_width() >= width);
    ui.horizontal(|ui| {
        ui.set_min_height(28.0);
        ui.label(theme::strong("normscope", 18.0));
        ui.add_space(if is_roomy { 128.0 } else { 4.0 });
        transport(ui, frame);
        step_count(ui, frame);
        if is_one_row {
            changes(ui, frame);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if is_roomy {
                    backend(ui, frame);
                    ui.add_space(6.0);
                }
                button(ui, frame, Button::Share);
                menus(ui, frame, Menu::ALL.into_iter().rev());
            });
        }
    });
    if !is_one_row
        && !frame.is_cramped(ui)
        && ![Control::Menus, Control::Share, Control::Fork]
            .into_iter()
            .all(|control| frame.view.presentation.hides(control))
    {
        ui.horizontal_wrapped(|ui| {
            menus(ui, frame, Menu::ALL.into_iter());
            button(ui, frame, Button::Share);
            changes(ui, frame);
        });
    }
}

fn transport(ui: &mut Ui, frame: &mut Frame<'_>) {
    let spacebar = ui.memory(|memory| memory.focused().is_none()) && ui.input(|input| input.key_pressed(Key::Space));
    let play = if frame.client.is_training() { Icon::Pause } else { Icon::Play };
    for (button, icon) in [(Button::Reset, Icon::Reset), (Button::Play, play), (Button::Step, Icon::Step)] {
        let Some(item) = button.item(frame.client) else { continue };
        let response = ui.add_enabled_ui(item.enabled, |ui| icon_button(ui, icon, &item.label, &item.hint)).inner;
        if response.on_disabled_hover_text(&item.hint).clicked() || (spacebar && item.enabled && button == Button::Play)
        {
            frame.actions.push(item.action);
        }
    }
}

fn step_count(ui: &mut Ui, frame: &Frame<'_>) {
    let lead = frame.shown.focus().lead();
    let of = lead.info.last_step.map(|last| format!(" of {}", grouped(last))).unwrap_or_default();
    // A fixed width, so that the buttons after it hold still while it counts.
    ui.allocate_ui_with_layout(egui::vec2(134.0, 28.0), Layout::left_to_right(Align::Center), |ui| {
        ui.set_min_width(134.0);
        ui.label(format!("step {}{of}", grouped(frame.shown.step())));
    });
}

fn button(ui: &mut Ui, frame: &mut Frame<'_>, button: Button) {
    let Some(Item { label, action, enabled, hint, .. }) = button.item(frame.client) else { return };
    let response = ui.add_enabled(enabled, egui::Button::new(label));
    let response = if hint.is_empty() { response } else { response.on_hover_text(hint) };
    frame.actions.extend(response.clicked().then_some(action));
}

fn changes(ui: &mut Ui, frame: &mut Frame<'_>) {
    [Button::Fork, Button::Undo, Button::NewSeed, Button::CloseRecord]
        .into_iter()
        .for_each(|own| button(ui, frame, own));
}

fn menus(ui: &mut Ui, frame: &mut Frame<'_>, menus: impl Iterator<Item = Menu>) {
    let client = frame.client;
    for menu in menus.filter(|menu| menu.is_offered(client)) {
        frame.control(ui, Control::Menus, |ui, frame| {
            let title = RichText::new(menu.title());
            let title = if menu == Menu::Lessons { title.color(frame.shown.palette.accent) } else { title };
            widgets::menu(ui, title, &mut |ui| {
                menu_items(ui, menu, client, frame.actions);
                if menu == Menu::Display {
                    ui.separator();
                    frame.actions.extend(
                        ui.button("Controls and values as text").clicked().then_some(UserAction::ShowText(true)),
                    );
                    backend(ui, frame);
                }
            });
        });
    }
}

pub fn menu_items(ui: &mut Ui, menu: Menu, client: &Client, actions: &mut Vec<UserAction>) {
    for (index, group) in menu.groups(client).into_iter().enumerate() {
        let mut list = |ui: &mut Ui| {
            let button = |item: &Item| {
                if menu == Menu::Display {
                    egui::Button::selectable(item.on, item.label.clone())
                } else {
                    egui::Button::new(item.label.clone())
                }
            };
            actions.extend(
                group.items.iter().filter(|item| ui.add(button(item)).clicked()).map(|item| item.action.clone()),
            );
        };
        if !group.title.is_empty() {
            widgets::menu(ui, group.title, &mut list);
            continue;
        }
        if index > 0 {
            ui.separator();
        }
        list(ui);
    }
}

fn backend(ui: &mut Ui, frame: &Frame<'_>) {
    if let Some((kind, detail)) = &frame.history.backend {
        let short = detail.split(" (").next().unwrap_or_default();
        let text = RichText::new(format!("{} · {short}", kind.show().to_uppercase()))
            .size(12.0)
            .color(frame.shown.palette.muted);
        ui.add(egui::Label::new(text).extend()).on_hover_text(format!("Training runs on this backend: {detail}"));
    }
}
