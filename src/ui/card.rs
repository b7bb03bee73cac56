//! A card: its title, its sentence, its legend and its figures.

use egui::{Align, Layout, Rect, RichText, Stroke, Ui, UiBuilder, vec2};

use super::{
    figure::{self, Pointer},
    frame::Frame,
    save_menu, theme,
    widgets::legend_entry,
};
use crate::{
    findings::Topic,
    plots::{Card, Meaning, Vacancy},
    view::{Page, Plot},
};

/// A card narrower than this stacks its figures.
pub const SIDE_BY_SIDE: f32 = 400.0;
const SPOTLIGHT_SECONDS: f64 = 2.0;

/// Draws a card's frame and heading in `rect`, and gives the rest of it to `body`.
pub fn shell<R>(
    ui: &mut Ui,
    frame: &mut Frame<'_>,
    rect: Rect,
    card: &Card,
    exported_as: Option<Plot>,
    body: impl FnOnce(&mut Ui, &mut Frame<'_>) -> R,
) -> Option<R> {
    if !ui.is_rect_visible(rect) {
        return None;
    }
    let palette = frame.shown.palette;
    let now = ui.input(|input| input.time);
    let mut border = theme::card_frame(palette);
    if frame.is_picture {
        border.stroke.color = palette.card;
    }
    if frame.memory.spotlight.is_some_and(|(topic, since)| Some(topic) == card.topic && now - since < SPOTLIGHT_SECONDS)
    {
        border.stroke = Stroke::new(2.5, palette.accent);
        ui.ctx().request_repaint_after_secs(0.25);
    }
    ui.painter().add(border.paint(rect - border.inner_margin - egui::Margin::same(1)));
    let ui = &mut ui.new_child(
        UiBuilder::new().id_salt(&card.title).max_rect(rect - border.inner_margin).layout(Layout::top_down(Align::Min)),
    );
    ui.shrink_clip_rect(rect);
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.spacing_mut().interact_size.y = 14.0;
    let legend = |ui: &mut Ui| card.legend.iter().for_each(|(swatch, label)| legend_entry(ui, swatch, label));
    if let Some(plot) = exported_as.filter(|_| card.vacancy.is_none()) {
        save_menu::show(ui, frame, ui.max_rect().right_top() + vec2(6.0, 0.0), plot, &card.title, card.figure_count());
    }
    let own_title = Some(&frame.client.view.picture.title).filter(|title| frame.is_picture && !title.is_empty());
    ui.horizontal_wrapped(|ui| {
        ui.set_max_width(ui.available_width() - save_menu::WIDTH);
        ui.set_row_height(19.0);
        ui.label(theme::strong(own_title.unwrap_or(&card.title), if frame.is_picture { 17.0 } else { 14.0 }));
        if !card.credit.is_empty() {
            ui.label(theme::muted(ui, card.credit).size(11.0));
        }
        if card.reading.is_empty() {
            legend(ui);
        } else if card.topic == Some(Topic::Esm) && card.vacancy.is_none() {
            esm_controls(ui, frame);
        }
    });
    if !card.reading.is_empty() {
        ui.label(RichText::new(&card.reading).size(theme::SMALL));
        ui.horizontal_wrapped(legend);
    }
    ui.add_space(3.0);
    Some(body(ui, frame))
}

fn esm_controls(ui: &mut Ui, frame: &mut Frame<'_>) {
    const WIDTH: f32 = 218.0;
    let choices = &mut frame.view.choices;
    ui.add_space((ui.available_size_before_wrap().x - WIDTH).max(0.0));
    ui.spacing_mut().button_padding = vec2(5.0, 1.0);
    ui.spacing_mut().item_spacing.x = 2.0;
    let small = |text: &str| RichText::new(text).size(theme::SMALL);
    for (form, name) in ["mean", "deviation", "relative"].into_iter().enumerate() {
        if ui.selectable_label(choices.esm_form() == form, small(name)).clicked() {
            choices.esm_form = Some(form);
        }
    }
    ui.add_space(6.0);
    ui.toggle_value(&mut choices.esm_log, small("log")).on_hover_text("A logarithmic axis");
}

/// Returns where a figure of plain values was clicked.
pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect, name: Plot, card: &Card) -> Option<[f64; 2]> {
    shell(ui, frame, rect, card, Some(name), |ui, frame| match &card.vacancy {
        Some(vacancy) => {
            vacant(ui, frame, vacancy);
            None
        }
        None => figures(ui, frame, card),
    })?
}

fn vacant(ui: &mut Ui, frame: &mut Frame<'_>, vacancy: &Vacancy) {
    ui.vertical_centered(|ui| {
        ui.add_space((ui.available_height() / 2.0 - 36.0).max(0.0));
        ui.label(RichText::new(&vacancy.reason).color(frame.shown.palette.muted));
        ui.add_space(6.0);
        if let Some((_, action)) = vacancy
            .remedy
            .as_ref()
            .filter(|(label, action)| frame.view.presentation.allows(action) && ui.button(label).clicked())
        {
            frame.act(action.clone());
        }
    });
}

fn figures(ui: &mut Ui, frame: &mut Frame<'_>, card: &Card) -> Option<[f64; 2]> {
    let area = ui.available_rect_before_wrap();
    let is_stacked = area.width() + 20.0 < SIDE_BY_SIDE && area.height() > 220.0;
    let mut clicked = None;
    for (index, (figure, mut rect)) in card.figures.iter().zip(card.places(area, is_stacked, 40.0)).enumerate() {
        if let Some(name) = card.facets.get(index) {
            let (head, rest) = rect.split_top_bottom_at_y(rect.top() + 15.0);
            ui.put(head, egui::Label::new(theme::strong(name, 11.0)).truncate());
            rect = rest;
        }
        let pointer =
            figure::show(&mut ui.new_child(UiBuilder::new().id_salt(index).max_rect(rect)), index, figure, rect.size());
        clicked = clicked.or(pointer.and_then(|pointer| follow_pointer(frame, figure.x.meaning, &pointer)));
    }
    clicked
}

fn follow_pointer(frame: &mut Frame<'_>, meaning: Meaning, pointer: &Pointer) -> Option<[f64; 2]> {
    let nearest = pointer.at[0].round().max(1.0) as usize;
    match meaning {
        Meaning::Layer => {
            frame.hovered_layer = Some(nearest as u16);
            if pointer.clicked {
                frame.view.layer = nearest - 1;
                frame.view.turn_to(Page::Layer);
            }
        }
        Meaning::Channel if pointer.clicked => frame.view.channel = nearest - 1,
        Meaning::Time if pointer.clicked || pointer.dragged => {
            frame.view.choices.scrub = Some(frame.shown.images_at(pointer.at[0].max(0.0)))
        }
        Meaning::Value if pointer.clicked => return Some(pointer.at),
        _ => {}
    }
    None
}
