//! The list of layers, each with its normalizer and a mark of its health.

use egui::{Align, Button, Layout, RichText, Ui, vec2};
use itertools::Itertools;

use super::{
    frame::Frame,
    picker::{self, Room},
    theme,
    widgets::name_within,
};
use crate::{
    experiment::Key,
    findings::{everywhere, with_layer},
    norm::Norm,
    plots::{Palette, grouped, number},
    record::{Probe, Site},
    view::Page,
};

const PICKER_WIDTH: f32 = 96.0;
/// A deeper network's list scrolls, so that the settings under it stay in reach.
const LIST_HEIGHT: f32 = 318.0;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    let series = frame.shown.focus();
    let sites = series.lead().sites;
    ui.horizontal(|ui| {
        ui.label(theme::strong("Network", 14.0));
        if frame.history.roster.experiment.runs.len() > 1 && !frame.view.presentation.is_own_model {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.checkbox(&mut frame.view.edits_all_runs, RichText::new("edit all runs").size(theme::SMALL));
                ui.add(egui::Label::new(theme::strong(&series.name, 12.0).color(series.color)).truncate());
            });
        }
    });
    let is_own_model = frame.view.presentation.is_own_model;
    ui.horizontal(|ui| {
        ui.add_sized(
            [name_width(is_own_model), 22.0],
            Button::new(("All layers", egui::Atom::grow())).frame(false).sense(egui::Sense::hover()),
        );
        let shared = sites.iter().map(|site| site.norm).all_equal_value().ok();
        if let Some(norm) = pick(ui, frame, "Normalizer of all layers", shared, sites) {
            frame.act(everywhere(norm));
        }
        if is_own_model {
            return;
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.label(theme::muted(ui, "values").size(10.5))
                .on_hover_text("How many values stand behind each of the layer's statistics in training");
        });
    });
    ui.separator();
    let height = if is_own_model { LIST_HEIGHT.max(ui.clip_rect().height() - 110.0) } else { LIST_HEIGHT };
    egui::ScrollArea::vertical().id_salt("layers").max_height(height).min_scrolled_height(height).show(ui, |ui| {
        for (number, site) in (1..).zip(sites) {
            let highlight = ui.painter().add(egui::Shape::Noop);
            let rect = ui.horizontal(|ui| row(ui, frame, number, site)).response.rect.expand2(vec2(0.0, 2.0));
            if ui.rect_contains_pointer(rect) {
                frame.hovered_layer = Some(number);
            }
            if frame.shown.choices.hovered_layer == Some(number) {
                ui.painter().set(
                    highlight,
                    egui::Shape::rect_filled(rect, 4.0, frame.shown.palette.accent.gamma_multiply(0.14)),
                );
            }
        }
    });
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 3.0;
        ui.label(warning(frame.shown.palette));
        ui.label(theme::muted(ui, "far from healthy; point at one for why").size(10.5));
    });
}

/// A watched model's layers have names to show, and no count of values.
fn name_width(is_own_model: bool) -> f32 {
    if is_own_model { 108.0 } else { 70.0 }
}

fn warning(palette: Palette) -> RichText {
    RichText::new("▲").size(10.0).color(palette.warn)
}

fn pick(ui: &mut Ui, frame: &Frame<'_>, name: &str, current: Option<Norm>, sites: &[Site]) -> Option<Norm> {
    ui.add_enabled_ui(frame.client.may_change(Key::Norm), |ui| {
        picker::show(ui, name, current, || Room::of(sites, frame.shown.focus().lead().settings), PICKER_WIDTH, None)
    })
    .inner
}

fn row(ui: &mut Ui, frame: &mut Frame<'_>, number: u16, site: &Site) {
    let lead = frame.shown.focus().lead();
    let palette = frame.shown.palette;
    let is_inspected = frame.view.inspects() && frame.view.layer + 1 == usize::from(number);
    let width = name_width(lead.info.is_own_model);
    let about = match site.geometry {
        Some(own) if own.is_dense => format!("fc {}", site.channels),
        Some(own) => format!("{0}×{0} {1}", own.kernel, site.channels),
        None => name_within(&site.name, width - 24.0),
    };
    let name = (theme::strong(number.to_string(), 12.5), egui::Atom::grow(), theme::muted(ui, about).size(11.0));
    ui.spacing_mut().button_padding.x = 3.0;
    let place = site.geometry.map(|own| {
        let skip = if own.skip_from.is_some() { ", then adds the block's skip" } else { "" };
        format!(" of {}×{}{skip}", own.height, own.width)
    });
    let hint =
        format!("{} gives {} channels{}. Click to look inside.", site.name, site.channels, place.unwrap_or_default());
    let button = ui.add(Button::selectable(is_inspected, name).gap(1.0).min_size(vec2(width, 22.0)));
    if button.accessible_name(format!("Inspect layer {number}")).on_hover_text(hint).clicked() {
        frame.view.layer = usize::from(number) - 1;
        frame.view.turn_to(Page::Layer);
    }
    ui.spacing_mut().button_padding.x = 8.0;
    if let Some(norm) =
        pick(ui, frame, &format!("Normalizer of layer {number}"), Some(site.norm), std::slice::from_ref(site))
    {
        frame.act(with_layer(lead.info, number, norm));
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.spacing_mut().item_spacing.x = 3.0;
        let values = site.values_per_statistic(lead.settings.batch);
        let brief =
            |values: usize| if values < 10_000 { grouped(values as u64) } else { format!("{}k", values / 1000) };
        if site.geometry.is_some() {
            ui.label(theme::muted(ui, values.map_or("–".to_owned(), brief)).size(10.5));
        }
        let worries = lead.probe.map(|probe| worries(probe, number)).unwrap_or_default();
        if !worries.is_empty() {
            ui.label(warning(palette)).on_hover_text(worries);
        }
    });
}

/// The layer's metrics that are far from healthy.
fn worries(probe: &Probe, layer: u16) -> String {
    let own = probe.readings.iter().filter(|reading| reading.layer == Some(layer) && probe.step > 0);
    let beyond = own.filter(|reading| {
        reading.metric == probe.form_of(reading.metric) && reading.metric.is_beyond_limit(reading.value)
    });
    beyond.map(|reading| format!("{} is {}", reading.metric.label(), number(reading.value.into()))).join("\n")
}
