//! The frame: where each view goes, on a wide screen and on a narrow one.

use egui::{
    CentralPanel, Margin, Panel, ScrollArea, ThemePreference, Ui,
    scroll_area::{DragScroll, ScrollSource},
};

use super::{
    form,
    frame::{Frame, Memory},
    network, notices, pages, runs, settings, theme, toolbar,
};
use crate::{
    client::{Client, UserAction},
    experiment::{Key, Value},
    plots::ShownRuns,
    view::{self, Control, Theme},
};

/// Below this width, the list of layers folds away above the plots.
pub const NARROW: f32 = 820.0;
const SIDE_WIDTH: f32 = 252.0;

pub struct App {
    memory: Memory,
    /// How much the page around the app magnifies it.
    pub magnification: f32,
    zoom: f32,
}

impl App {
    pub fn new(context: &egui::Context) -> Self {
        theme::install(context);
        Self { memory: Memory::default(), magnification: 1.0, zoom: 1.0 }
    }

    /// Returns whether the user changed anything.
    pub fn show(&mut self, ui: &mut Ui, client: &mut Client) -> bool {
        self.dress(ui.ctx(), client);
        let mut view = client.view.clone();
        let mut actions = Vec::new();
        // On the web, the page shows the forms as HTML.
        if cfg!(not(target_arch = "wasm32")) {
            form::show_all(ui, client, &mut actions);
        }
        match ShownRuns::new(&client.history, &view.choices, theme::palette(ui)) {
            None => notices::waiting(ui, client, &mut actions),
            Some(shown) => {
                let mut frame = Frame {
                    client,
                    history: &client.history,
                    shown: &shown,
                    view: &mut view,
                    memory: &mut self.memory,
                    actions: &mut actions,
                    hovered_layer: None,
                    is_picture: false,
                };
                lay_out(ui, &mut frame);
                notices::floating(ui, &mut frame);
                frame.view.choices.hovered_layer = frame.hovered_layer;
            }
        }
        let has_changed = view != client.view || !actions.is_empty();
        if has_changed {
            client.view = view;
            client.settle();
            actions.into_iter().for_each(|action| handle(client, action));
            ui.ctx().request_repaint();
        }
        has_changed
    }

    fn dress(&mut self, context: &egui::Context, client: &Client) {
        let presentation = &client.view.presentation;
        context.set_theme(match presentation.theme {
            Theme::Auto => ThemePreference::System,
            Theme::Light => ThemePreference::Light,
            Theme::Dark => ThemePreference::Dark,
        });
        // Only on a change, which leaves the desktop's own zoom keys working.
        let zoom = self.magnification * presentation.text_size.zoom();
        if std::mem::replace(&mut self.zoom, zoom) != zoom {
            context.set_zoom_factor(zoom);
        }
    }
}

/// The client cannot draw, so a picture is made here.
pub fn handle(client: &mut Client, action: UserAction) {
    let UserAction::SavePicture(plot, format) = action else { return client.handle(action) };
    let name = format!("{}.{}", plot.file_stem(), format.show());
    let saved = super::picture(client, plot).and_then(|svg| client.host.save_picture(&name, &svg, format));
    client.report(saved);
}

fn lay_out(ui: &mut Ui, frame: &mut Frame<'_>) {
    let palette = frame.shown.palette;
    let is_narrow = ui.available_width() < NARROW;
    let bar = egui::Frame::new().fill(palette.card).inner_margin(Margin::symmetric(if is_narrow { 8 } else { 12 }, 7));
    if !frame.view.presentation.hides(Control::Toolbar) {
        Panel::top("toolbar").frame(bar).show(ui, |ui| toolbar::show(ui, frame));
    }
    let panels = frame.view.panels();
    let has_side = panels.contains(&view::Panel::Network);
    if has_side && (!is_narrow || panels.len() == 1) {
        let margin = Margin { left: 12, right: 2, top: 10, bottom: 6 };
        Panel::left("network").frame(bar.inner_margin(margin)).resizable(false).exact_size(SIDE_WIDTH).show(ui, |ui| {
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                ui.set_width(SIDE_WIDTH - 26.0);
                side(ui, frame);
            });
        });
    }
    let page = egui::Frame::new().fill(palette.page).inner_margin(if is_narrow { 6 } else { 8 });
    CentralPanel::default().frame(page).show(ui, |ui| {
        if !is_narrow {
            heading(ui, frame);
        }
        let bottom = ui.max_rect().height() - (ui.cursor().top() - ui.max_rect().top());
        // egui learns of a touch screen only from the first touch, which would otherwise not scroll.
        let source = if is_narrow {
            ScrollSource { drag: DragScroll::Always, ..ScrollSource::default() }
        } else {
            ScrollSource::default()
        };
        ScrollArea::vertical().auto_shrink(false).scroll_source(source).show(ui, |ui| {
            let top = ui.cursor().top();
            if is_narrow && has_side && panels.len() > 1 {
                theme::card_frame(palette).show(ui, |ui| {
                    ui.set_width(ui.available_width());
                    egui::CollapsingHeader::new(theme::strong("Change the network and its training", 14.0))
                        .open(frame.view.shows_settings.then_some(true))
                        .show_unindented(ui, |ui| side(ui, frame));
                });
            }
            if is_narrow {
                heading(ui, frame);
            }
            pages::show(ui, frame, bottom - (ui.cursor().top() - top));
        });
    });
}

fn side(ui: &mut Ui, frame: &mut Frame<'_>) {
    if !frame.view.presentation.hides(Key::Norm) {
        network::show(ui, frame);
    }
    settings::show(ui, frame);
}

fn heading(ui: &mut Ui, frame: &mut Frame<'_>) {
    pages::tabs(ui, frame);
    frame.control(ui, Control::Runs, runs::show);
}
