//! The frame: where each view goes, on a wide screen and on a narrow one.

use std::{cell::RefCell, rc::Rc};

use egui::{CentralPanel, Margin, Panel, ScrollArea, Ui};

use super::{
    Client, network, notices, pages, runs, settings, theme, toolbar,
    view::{Frame, Page, View, Wish},
};
use crate::{
    export::metrics_csv,
    lab::{Command, Watch},
    plots::Lineup,
};

/// Below this width, everything stacks in one scrolling column.
const NARROW: f32 = 820.0;
const SIDE_WIDTH: f32 = 252.0;

pub struct App {
    client: Rc<RefCell<Client>>,
    view: View,
    openings: u32,
}

impl App {
    pub fn new(context: &egui::Context, client: Rc<RefCell<Client>>) -> Self {
        theme::install(context);
        Self { client, view: View::default(), openings: 0 }
    }

    pub fn show(&mut self, ui: &mut Ui) {
        let (shared, mut wishes) = (self.client.clone(), Vec::new());
        {
            let client = shared.borrow();
            self.follow(&client);
            let palette = theme::palette(ui);
            match Lineup::new(&client.history, &self.view.choices, palette) {
                None => notices::waiting(ui, &client, &mut wishes),
                Some(lineup) => {
                    let mut frame = Frame {
                        history: &client.history,
                        lineup: &lineup,
                        view: &mut self.view,
                        wishes: &mut wishes,
                        hovered_layer: None,
                    };
                    if ui.available_width() < NARROW {
                        narrow(ui, &mut frame, &client)
                    } else {
                        wide(ui, &mut frame, &client)
                    }
                    notices::floating(ui, &mut frame, &client);
                    keep_watch(&mut frame);
                    frame.view.choices.hovered_layer = frame.hovered_layer;
                    if frame.view.choices != lineup.choices {
                        ui.ctx().request_repaint();
                    }
                }
            }
        }
        for wish in wishes {
            let client = &mut shared.borrow_mut();
            let outcome = grant(wish, client);
            client.report(outcome);
            ui.ctx().request_repaint();
        }
    }

    /// Keeps the reader's choices pointing at runs that exist.
    fn follow(&mut self, client: &Client) {
        let (runs, view) = (&client.history.roster.runs, &mut self.view);
        if std::mem::replace(&mut self.openings, client.openings) != client.openings {
            let page = if runs.iter().any(|run| !run.cell.is_empty()) { Page::Sweep } else { Page::Overview };
            *view = View { page, watch: view.watch, ..View::default() };
        }
        if let Some(run) = runs.iter().find(|run| Some(run.entry) == view.awaited_entry) {
            (view.choices.focus, view.awaited_entry) = (Some(run.id), None);
        }
        match runs.iter().find(|run| Some(run.id) == view.choices.focus) {
            Some(run) => view.focused_entry = run.entry,
            // Its run started again under a new id.
            None => {
                view.choices.focus = {
                    // With no focus, the first entry is shown, and a sweep there by the cell in training.
                    let own = runs
                        .iter()
                        .find(|run| run.entry == view.focused_entry && (run.entry > 0 || run.cell.is_empty()));
                    own.map(|run| run.id)
                }
            }
        }
        let reached = client.history.runs().map(|(_, history)| history.now.images).max().unwrap_or(0);
        view.choices.scrub.take_if(|images| *images >= reached);
    }
}

fn wide(ui: &mut Ui, frame: &mut Frame<'_>, client: &Client) {
    let palette = frame.lineup.palette;
    let bar = egui::Frame::new().fill(palette.card).inner_margin(Margin::symmetric(12, 7));
    Panel::top("toolbar").frame(bar).show(ui, |ui| toolbar::show(ui, frame));
    Panel::left("network")
        .frame(bar.inner_margin(Margin { left: 12, right: 2, top: 10, bottom: 6 }))
        .resizable(false)
        .exact_size(SIDE_WIDTH)
        .show(ui, |ui| {
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                ui.set_width(SIDE_WIDTH - 26.0);
                side(ui, frame);
            });
        });
    CentralPanel::default().frame(egui::Frame::new().fill(palette.page).inner_margin(8)).show(ui, |ui| {
        heading(ui, frame, client);
        let height = ui.available_height();
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| pages::show(ui, frame, Some(height)));
    });
}

fn narrow(ui: &mut Ui, frame: &mut Frame<'_>, client: &Client) {
    let palette = frame.lineup.palette;
    Panel::top("toolbar")
        .frame(egui::Frame::new().fill(palette.card).inner_margin(8))
        .show(ui, |ui| toolbar::show(ui, frame));
    CentralPanel::default().frame(egui::Frame::new().fill(palette.page).inner_margin(Margin::symmetric(6, 0))).show(
        ui,
        |ui| {
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                ui.add_space(6.0);
                theme::card_frame(palette).show(ui, |ui| {
                    ui.set_width(ui.available_width());
                    egui::CollapsingHeader::new(theme::strong("Change the network and its training", 14.0))
                        .show_unindented(ui, |ui| side(ui, frame));
                });
                heading(ui, frame, client);
                pages::show(ui, frame, None);
            });
        },
    );
}

fn side(ui: &mut Ui, frame: &mut Frame<'_>) {
    network::show(ui, frame);
    settings::show(ui, frame);
}

fn heading(ui: &mut Ui, frame: &mut Frame<'_>, client: &Client) {
    pages::tabs(ui, frame, &client.caption);
    runs::show(ui, frame);
}

/// The lab keeps a layer's activations only while the inspector looks at them.
fn keep_watch(frame: &mut Frame<'_>) {
    let (view, info) = (&mut *frame.view, frame.lineup.focus().lead().info);
    view.layer = view.layer.min(info.norms.len() - 1);
    let watch =
        (view.page == Page::Layer).then_some(Watch { run: info.id, layer: view.layer as u16 + 1, image: view.image });
    if std::mem::replace(&mut view.watch, watch) != watch {
        frame.send(Command::Watch(watch));
    }
}

fn grant(wish: Wish, client: &mut Client) -> anyhow::Result<()> {
    match wish {
        Wish::Command(command) => _ = client.send(command),
        Wish::OpenScene(scene) => {
            client.open_scene(scene)?;
            client.send(Command::Play);
        }
        Wish::ChooseFile => client.host.choose_file(),
        Wish::SaveMetrics => client.host.save("metrics.csv", &metrics_csv(&client.history)?)?,
        Wish::SaveExperiment => client.host.save("experiment.toml", client.history.replay().to_toml().as_bytes())?,
        Wish::DismissError => client.error = None,
    }
    Ok(())
}
