//! The control that chooses a normalizer.

use egui::{Button, RichText, Ui, vec2};

use super::{theme, widgets::dropdown};
use crate::norm::{CATALOG, Count, Kind, Norm};

const COUNTS: [usize; 6] = [1, 2, 4, 8, 16, 32];

/// `current` is absent where layers differ. Returns a new choice.
pub fn show(ui: &mut Ui, name: &str, current: Option<Norm>, width: f32) -> Option<Norm> {
    let palette = theme::palette(ui);
    let text =
        current.map_or(RichText::new("mixed"), |norm| theme::strong(norm.label(), 12.5).color(palette.norm(norm.kind)));
    let base = current.unwrap_or(Kind::Batch.into());
    let mut chosen = None;
    dropdown(ui, name, text, width, &mut |ui| {
        ui.set_width(320.0);
        for entry in CATALOG {
            let label = theme::strong(entry.label, 13.0).color(palette.norm(entry.kind));
            let item = Button::selectable(current.is_some_and(|norm| norm.kind == entry.kind), label)
                .right_text(theme::muted(ui, entry.summary));
            if ui.add(item.min_size(vec2(320.0, 22.0))).accessible_name(entry.label).clicked() {
                let count =
                    if entry.count == base.kind.entry().count { base.count } else { Norm::from(entry.kind).count };
                chosen = Some(Norm { kind: entry.kind, count, ..base });
                ui.close();
            }
        }
        let Some(norm) = current else { return };
        ui.separator();
        if norm.kind.entry().count != Count::Nothing {
            ui.horizontal(|ui| {
                let what = if norm.kind.entry().count == Count::Groups { "groups" } else { "images a slice" };
                ui.label(what);
                for count in COUNTS {
                    if ui
                        .selectable_label(norm.count == count, count.to_string())
                        .accessible_name(format!("{count} {what}"))
                        .clicked()
                    {
                        chosen = Some(Norm { count, ..norm });
                    }
                }
            });
        }
        let mut weight_standardization = norm.weight_standardization;
        if ui.checkbox(&mut weight_standardization, "Weight Standardization").changed() {
            chosen = Some(Norm { weight_standardization, ..norm });
        }
    });
    chosen
}
