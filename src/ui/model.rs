//! The page of another model's checkpoints.

use egui::{Rect, ScrollArea, Ui, UiBuilder, vec2};

use super::{card, frame::Frame, pages, sheet, theme};
use crate::{
    client::{Export, Wish},
    plots::{Card, MODEL_COLUMNS, MODEL_PLOTS, model_table},
};

/// The file that the button saves has them all.
const MOST_ROWS: usize = 400;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let Some(checkpoints) = &frame.history.checkpoints else {
        let reason = "Drop a checkpoint of any PyTorch model with BN layers here, or two of one model.";
        card::show(
            ui,
            frame,
            rect,
            "model",
            &Card { title: "Your own model".to_owned(), ..Card::default() }.vacant(reason, None),
        );
        return;
    };
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(rect));
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        let against = checkpoints.truth.as_ref().map(|truth| format!(", against {}", truth.name)).unwrap_or_default();
        ui.label(theme::strong(format!("{}{against}", checkpoints.model.name), 15.0));
        ui.label(checkpoints.size());
        checkpoints.faults().into_iter().for_each(|fault| _ = ui.label(fault));
        ui.label(checkpoints.verdict());
        let places = pages::places(ui, 0.8 * rect.height(), MODEL_PLOTS.len(), 0);
        for (place, (name, plot)) in places.into_iter().zip(MODEL_PLOTS) {
            card::show(ui, frame, place, name, &plot(checkpoints, frame.lineup.palette));
        }
        theme::card_frame(frame.lineup.palette).inner_margin(vec2(10.0, 8.0)).show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.horizontal_wrapped(|ui| {
                frame
                    .wishes
                    .extend(ui.button("Save this table (.csv)").clicked().then_some(Wish::Save(Export::ModelTable)));
                ui.label(theme::muted(ui, "Click a heading to put the worst layers first."));
            });
            let (rows, sort) = (model_table(checkpoints, false, frame.view.model_sort), &mut frame.view.model_sort);
            ScrollArea::horizontal().show(ui, |ui| {
                sheet::table(ui, &rows[..rows.len().min(MOST_ROWS)], &mut |ui, heading| {
                    let column = MODEL_COLUMNS.into_iter().find(|column| *column == heading).unwrap_or_default();
                    ui.spacing_mut().button_padding.x = 2.0;
                    ui.selectable_value(sort, column, theme::strong(heading, 12.0))
                        .accessible_name(format!("Sort by {heading}"));
                });
            });
        });
    });
}
