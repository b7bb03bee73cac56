//! The table of each run's results over its seeds.

use egui::{Rect, ScrollArea, Ui};

use super::{card, form, frame::Frame, theme, widgets::dropdown};
use crate::{
    plots::{Card, summary_caption, summary_table},
    record::{Metric, Summary},
    view::{Panel, Plot},
};

/// The saved table has them all.
const MOST_ROWS: usize = 200;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let summary = Summary::of(frame.history, frame.view.table_baseline.as_deref());
    let card = Card { title: "Results".to_owned(), reading: summary_caption(&summary), ..Card::default() };
    card::shell(ui, frame, rect, &card, Some(Plot::Panel(Panel::Summary)), |ui, frame| {
        if summary.groups.len() > 1 && !frame.is_picture {
            dropdown(ui, "Baseline", "Choose the baseline".into(), 170.0, &mut |ui| {
                for name in summary.groups.iter().take(MOST_ROWS).map(|group| &group.lead().group) {
                    if ui.selectable_value(&mut frame.view.table_baseline, Some(name.clone()), name).clicked() {
                        ui.close();
                    }
                }
            });
            ui.add_space(4.0);
        }
        let rows = summary_table(&summary, Metric::label);
        ScrollArea::both().auto_shrink(false).show(ui, |ui| {
            form::table(ui, &rows[..rows.len().min(MOST_ROWS)], &mut |ui, heading| {
                ui.add(egui::Label::new(theme::strong(heading, 12.0)).extend());
            });
        });
    });
}
