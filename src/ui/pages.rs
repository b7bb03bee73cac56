//! The tabs, and the grid of cards under them.

use egui::{ProgressBar, Rect, RichText, Ui, UiBuilder};

use super::{card, data, findings, flow, frame::Frame, grid, inspector, model, summary, theme, widgets::dropdown};
use crate::{
    experiment::{Action, Axis, Key, Setting},
    lab::Command,
    plots::{Card, SWEEP_METRICS, Sweep, grouped},
    record::Status,
    view::{Control, Page, Panel, Plot},
};

pub fn tabs(ui: &mut Ui, frame: &mut Frame<'_>) {
    let looking_back = frame.view.choices.scrub.and(frame.shown.focus().lead().probe);
    let has_tabs = frame.view.has_tabs() && !frame.is_cramped(ui);
    if !has_tabs && looking_back.is_none() {
        return;
    }
    ui.horizontal_wrapped(|ui| {
        if has_tabs {
            frame.control(ui, Control::Tabs, tab_buttons);
            if frame.view.page == Page::Network && !frame.view.presentation.hides(Control::Settings) {
                ui.separator();
                if ui
                    .add(egui::Button::new(if frame.view.shows_settings { "Hide settings" } else { "Settings" }))
                    .clicked()
                {
                    frame.view.shows_settings ^= true;
                }
            }
            if ui.max_rect().width() < 2.0 * card::SIDE_BY_SIDE { ui.end_row() } else { ui.add_space(8.0) }
        }
        match looking_back {
            Some(probe) => {
                ui.label(
                    RichText::new(format!("Looking back at step {}", grouped(probe.step)))
                        .color(frame.shown.palette.accent),
                );
                if ui.button("Back to now").clicked() {
                    frame.view.choices.scrub = None;
                }
            }
            None if frame.client.caption().is_empty() || matches!(frame.view.page, Page::Data | Page::Model) => {}
            None if frame.view.page == Page::Network => _ = ui.label(theme::strong(frame.client.caption(), 13.5)),
            None => _ = ui.label(RichText::new(frame.client.caption()).size(12.5).color(frame.shown.palette.muted)),
        }
    });
}

fn tab_buttons(ui: &mut Ui, frame: &mut Frame<'_>) {
    let layer = format!("Layer {}", frame.view.layer + 1);
    let tabs = [
        (Page::Lesson, "Lesson", frame.client.lesson.course.is_some()),
        (Page::Network, "Network", true),
        (Page::Overview, "Overview", true),
        (Page::Details, "Diagnosis", true),
        (Page::Layer, &layer, true),
        (Page::Sweep, "Sweep", frame.client.lesson.course.is_none() && !frame.view.presentation.is_own_model),
        (Page::Data, "Data", !frame.view.presentation.is_own_model),
        (Page::Model, "Model", frame.history.model.is_some()),
    ];
    for (page, name, _) in tabs.into_iter().filter(|(.., is_there)| *is_there) {
        let tab = ui.selectable_value(&mut frame.view.page, page, theme::strong(name, 13.0));
        if page == Page::Layer {
            tab.accessible_name("Inspector");
        }
    }
}

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, height: f32) {
    let (mut cards, strip) = frame.view.cards();
    // It lays itself out, and takes the whole height unless cards follow.
    if let Some(place) = cards.iter().position(|panel| *panel == Panel::Flow) {
        cards.remove(place);
        flow::show(ui, frame, height);
    }
    let places = grid::places(ui, height, cards.len(), strip.len(), cards.contains(&Panel::Summary));
    for (rect, name) in places.into_iter().zip(cards.into_iter().chain(strip)) {
        card(ui, frame, rect, name);
    }
}

pub fn card(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect, name: Panel) {
    match name {
        _ if !ui.is_rect_visible(rect) => {}
        Panel::Findings => findings::show(ui, frame, rect),
        Panel::Sweep => sweep(ui, frame, rect),
        Panel::Summary => summary::show(ui, frame, rect),
        Panel::Data => data::show(ui, frame, rect),
        Panel::Model => model::show(ui, frame, rect),
        _ => match frame.view.card(Plot::Panel(name), frame.history, frame.shown) {
            Some(card) => _ = card::show(ui, frame, rect, Plot::Panel(name), &card),
            None => inspector::show(ui, frame, rect, name),
        },
    }
}

fn sweep(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let Some(sweep) = Sweep::find(frame.history, frame.shown.focus().entry()) else {
        let card = Card {
            title: "Sweep".to_owned(),
            reading: "Trains one run for each value of one or two keys, and plots the results.".to_owned(),
            ..Card::default()
        };
        let remedy = Action::Set(vec![
            Setting::Sweep(vec![Axis { key: Key::Lr, values: [0.01, 0.03, 0.1, 0.3, 1.0].map(Setting::Lr).into() }]),
            Setting::Steps(Some(200)),
        ]);
        card::show(
            ui,
            frame,
            rect,
            Plot::Panel(Panel::Sweep),
            &card.vacant(
                "Nothing is swept. Choose a sweep under Compare, or an experiment from the menu.",
                Some(("Sweep the learning rate", remedy)),
            ),
        );
        return;
    };
    let mut as_map = frame.view.sweep_as_map.unwrap_or(sweep.suits_map());
    let controls = ui.new_child(UiBuilder::new().max_rect(rect)).horizontal_wrapped(|ui| {
        dropdown(ui, "Result to plot", sweep.result_name(frame.view.sweep_metric).into(), 210.0, &mut |ui| {
            for index in 0..SWEEP_METRICS.len() {
                if ui.selectable_value(&mut frame.view.sweep_metric, index, sweep.result_name(index)).clicked() {
                    ui.close();
                }
            }
        });
        if sweep.axes.len() == 2
            && [(false, "Curves"), (true, "Map")]
                .map(|(map, name)| ui.selectable_value(&mut as_map, map, name).clicked())
                .contains(&true)
        {
            frame.view.sweep_as_map = Some(as_map);
        }
        let (words, share) = sweep.progress();
        ui.add(ProgressBar::new(share).desired_width(150.0).text(words));
        if sweep.count(&Status::Running) > 0 && ui.button("Cancel sweep").clicked() {
            frame.send(Command::CancelSweep);
        }
        let is_waiting = sweep.count(&Status::Running) > 0 && !frame.client.is_training();
        ui.label(theme::muted(
            ui,
            if is_waiting { "Press Play to train the runs." } else { "Click a result to open its run." },
        ));
    });
    let card = sweep.card(frame.shown, frame.view.sweep_metric, as_map);
    if let Some(at) =
        card::show(ui, frame, rect.with_min_y(controls.response.rect.bottom() + 6.0), Plot::Panel(Panel::Sweep), &card)
    {
        frame.view.choices.focus = sweep.run_at(at, frame.view.sweep_metric, as_map).or(frame.view.choices.focus);
    }
}
