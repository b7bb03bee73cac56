//! The page of another model's checkpoints.

use egui::{Rect, ScrollArea, Ui, UiBuilder, vec2};

use super::{card, form, frame::Frame, grid, theme};
use crate::{
    client::{Export, UserAction},
    findings::model::{faults, size, verdict},
    plots::{Card, MODEL_PLOTS, model_columns, model_table},
    view::{Panel, Plot},
};

/// The file that the button saves has them all.
const MOST_ROWS: usize = 400;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let Some(model) = &frame.history.model else {
        let reason = "Drop a checkpoint of any PyTorch model with BN layers here, or two of one model.";
        card::show(
            ui,
            frame,
            rect,
            Plot::Panel(Panel::Model),
            &Card { title: "Your own model".to_owned(), ..Card::default() }.vacant(reason, None),
        );
        return;
    };
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(rect));
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        let against = model.truth.as_ref().map(|truth| format!(", against {truth}")).unwrap_or_default();
        ui.label(theme::strong(format!("{}{against}", model.name), 15.0));
        ui.label(size(model));
        faults(model).into_iter().for_each(|fault| _ = ui.label(fault));
        ui.label(verdict(model));
        let places = grid::places(ui, 0.8 * rect.height(), MODEL_PLOTS.len(), 0, false);
        for (index, (place, (_, plot))) in places.into_iter().zip(MODEL_PLOTS).enumerate() {
            card::show(ui, frame, place, Plot::OfModel(index), &plot(model, frame.shown.palette));
        }
        theme::card_frame(frame.shown.palette).inner_margin(vec2(10.0, 8.0)).show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.horizontal_wrapped(|ui| {
                frame.actions.extend(
                    ui.button("Save this table (.csv)").clicked().then_some(UserAction::Save(Export::ModelTable)),
                );
                ui.label(theme::muted(ui, "Click a heading to put the worst layers first."));
            });
            let rows = model_table(model, false, frame.view.model_sort);
            let sort = &mut frame.view.model_sort;
            ScrollArea::horizontal().show(ui, |ui| {
                form::table(ui, &rows[..rows.len().min(MOST_ROWS)], &mut |ui, heading| {
                    let column = model_columns().into_iter().find(|column| *column == heading).unwrap_or_default();
                    ui.spacing_mut().button_padding.x = 2.0;
                    ui.selectable_value(sort, column, theme::strong(heading, 12.0))
                        .accessible_name(format!("Sort by {heading}"));
                });
            });
        });
    });
}
