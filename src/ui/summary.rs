//! The table of each run's results over its seeds.

use egui::{Rect, ScrollArea, Ui};

use super::{card, form, frame::Frame, theme, widgets::dropdown};
use crate::{
    plots::{Card, Names, summary_caption, summary_table},
    view::{Panel, Plot},
};

/// The saved table has them all.
const MOST_ROWS: usize = 200;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let summary = frame.client.summary();
    let card = Card { title: "Results".to_owned(), reading: summary_caption(&summary), ..Card::default() };
    card::shell(ui, frame, rect, &card, Some(Plot::Panel(Panel::Summary)), |ui, frame| {
        let rows = summary_table(&summary, Names::Plain);
        if summary.groups.len() > 1 && !frame.is_picture {
            dropdown(ui, "Baseline", "Choose the baseline".into(), 170.0, &mut |ui| {
                for (group, row) in summary.groups.iter().zip(&rows[1..]).take(MOST_ROWS) {
                    if ui
                        .selectable_value(&mut frame.view.table_baseline, Some(group.lead().group.clone()), &row[0])
                        .clicked()
                    {
                        ui.close();
                    }
                }
            });
            ui.add_space(4.0);
        }
        let scrolled = ScrollArea::both().auto_shrink(false).show(ui, |ui| {
            form::table(ui, &rows[..rows.len().min(MOST_ROWS)], &mut |ui, heading| {
                ui.add(egui::Label::new(theme::strong(heading, 12.0)).extend());
            });
        });
        frame.memory.table_end = scrolled.inner_rect.min + scrolled.content_size;
    });
}
