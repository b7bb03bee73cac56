//! Any panel as an SVG picture. A plot is written from its description, and any other panel is drawn off screen.

use anyhow::{Context, Result};
use egui::{CentralPanel, Pos2, RawInput, Rect, Ui, Vec2};

use super::{
    frame::{Frame, Memory},
    network, pages, shapes, theme,
};
use crate::{
    client::Client,
    export::CARD_SIZE,
    plots::{Palette, ShownRuns},
    view::{Control, Panel, Plot},
};

/// egui learns some sizes only by drawing.
const PASSES: usize = 4;

pub fn picture(client: &mut Client, plot: Plot) -> Result<String> {
    let Plot::Panel(
        panel @ (Panel::Flow
        | Panel::Pools
        | Panel::Maps
        | Panel::Network
        | Panel::Findings
        | Panel::Data
        | Panel::Summary
        | Panel::Model),
    ) = plot
    else {
        return Ok(client.picture(plot)?.1);
    };
    let on_screen = client.view.clone();
    client.view.presentation.lock = vec![Control::Menus, Control::Fork, Control::Tabs];
    client.view.presentation.hide =
        vec![Control::Menus, Control::Tabs, Control::Fork, Control::Key(crate::experiment::Key::TestShift)];
    client.view.choices.hovered_layer = None;
    let svg = drawn(client, panel);
    client.view = on_screen;
    svg
}

fn drawn(client: &Client, panel: Panel) -> Result<String> {
    let mut view = client.view.clone();
    let shown = ShownRuns::new(&client.history, &view.choices, Palette::LIGHT).context("there is no run yet")?;
    let sheet = view.sheet(match panel {
        Panel::Flow => [1280, 720],
        Panel::Summary => [960, 140],
        _ => CARD_SIZE,
    });
    let context = egui::Context::default();
    theme::install(&context);
    context.set_theme(egui::Theme::Light);
    context.all_styles_mut(|style| (style.visuals.disabled_alpha, style.animation_time) = (1.0, 0.0));
    // The text of a card on screen is too small for a slide.
    let zoom = sheet.zoom * if panel == Panel::Flow { 1.0 } else { 1.2 };
    let mut screen = Rect::from_min_size(Pos2::ZERO, Vec2::from(sheet.size.map(|side| side as f32)) / zoom);
    let mut drawing = shapes::Drawing::default();
    for _ in 0..PASSES {
        let input = RawInput { screen_rect: Some(screen), ..RawInput::default() };
        drawing.take(context.run_ui(input, |ui| {
            let mut frame = Frame {
                client,
                history: &client.history,
                shown: &shown,
                view: &mut view,
                memory: &mut Memory::default(),
                actions: &mut Vec::new(),
                hovered_layer: None,
                is_picture: true,
            };
            let page = egui::Frame::new().fill(Palette::LIGHT.card).inner_margin(6);
            // The picture grows rather than cut off the network's rows or a table.
            let bottom = CentralPanel::default().frame(page).show(ui, |ui| draw(ui, &mut frame, panel)).inner;
            screen.max = screen.max.max(frame.memory.table_end + Vec2::splat(20.0)).max(Pos2::new(0.0, bottom));
        }));
    }
    Ok(drawing.svg(screen.size(), zoom, &view.picture.title))
}

/// Returns how far down it has drawn.
fn draw(ui: &mut Ui, frame: &mut Frame<'_>, panel: Panel) -> f32 {
    let title = &frame.client.view.picture.title;
    if matches!(panel, Panel::Flow | Panel::Network) {
        let note = frame.shown.moment_note();
        ui.horizontal(|ui| {
            ui.label(theme::strong(if title.is_empty() { frame.client.caption() } else { title.clone() }, 17.0));
            ui.label(theme::muted(ui, note));
        });
    }
    match panel {
        Panel::Flow => super::flow::show(ui, frame, ui.available_height()),
        Panel::Network => network::show(ui, frame),
        _ => pages::card(ui, frame, ui.max_rect(), panel),
    }
    ui.cursor().top()
}
