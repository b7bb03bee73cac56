//! The data set's card: its classes, their counts and thumbnails.

use egui::{Color32, ColorImage, Rect, RichText, ScrollArea, Sense, Ui, vec2};

use super::{card, frame::Frame, theme, widgets::texture};
use crate::{
    client::UserAction,
    data::{ClassPreview, Preview, file_name},
    plots::{Card, grouped},
    view::{Control, Panel, Plot},
};

const ROW: f32 = 52.0;
const NAME_WIDTH: f32 = 190.0;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let history = frame.history;
    let settings = &frame.shown.focus().lead().info.settings;
    let Some(preview) = history.preview(settings) else { return };
    let card =
        Card { title: format!("Data: {}", file_name(&settings.data)), reading: preview.summary(), ..Card::default() };
    card::shell(ui, frame, rect, &card, Some(Plot::Panel(Panel::Data)), |ui, frame| {
        preview
            .notes
            .iter()
            .for_each(|note| _ = ui.label(RichText::new(note).size(12.0).color(frame.shown.palette.warn)));
        ui.add_space(4.0);
        frame.control(ui, Control::Menus, |ui, frame| {
            ui.horizontal_wrapped(|ui| {
                for (label, folder) in [("Open a data file…", false), ("Open a folder…", true)] {
                    frame.actions.extend(ui.button(label).clicked().then_some(UserAction::Choose { folder }));
                }
                ui.label(theme::muted(ui, "Or drop one here: .npz, IDX, CIFAR, CSV, pictures in a folder a class, or pictures with masks. It stays on your machine."));
            });
        });
        ui.add_space(6.0);
        let most = preview.classes.iter().map(|class| class.counts[0]).max().unwrap_or(1);
        ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW, preview.classes.len(), |ui, rows| {
            rows.enumerate().for_each(|(slot, index)| row(ui, preview, &preview.classes[index], most, slot));
        });
    });
}

/// `slot` counts the rows in view, each of which has a texture.
fn row(ui: &mut Ui, preview: &Preview, class: &ClassPreview, most: usize, slot: usize) {
    let palette = theme::palette(ui);
    let [width, height] = preview.thumbnail;
    let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), ROW), Sense::hover());
    let (words, pictures) = rect.split_left_right_at_x(rect.left() + NAME_WIDTH);
    let column = &mut ui.new_child(egui::UiBuilder::new().max_rect(words.shrink2(vec2(0.0, 3.0))));
    column.add(egui::Label::new(theme::strong(&class.name, 13.0)).truncate());
    let [train, test] = class.counts.map(|count| grouped(count as u64));
    column.label(theme::muted(column, format!("{train} training, {test} test")));
    let bar = vec2((NAME_WIDTH - 20.0) * class.counts[0] as f32 / most as f32, 4.0);
    ui.painter().rect_filled(Rect::from_min_size(words.left_bottom() - vec2(0.0, 11.0), bar), 2.0, palette.accent);
    let count = class.thumbnails.len() / (3 * width * height);
    if count == 0 {
        return;
    }
    let strip = texture(ui, &format!("class {slot}"), ColorImage::from_rgb([width, count * height], &class.thumbnails));
    let size = vec2(width as f32, height as f32) * (ROW - 4.0) / width.max(height) as f32;
    for index in (0..count).take((pictures.width() / (size.x + 4.0)) as usize) {
        let part = Rect::from_x_y_ranges(0.0..=1.0, index as f32 / count as f32..=(index + 1) as f32 / count as f32);
        ui.painter().image(
            strip.id(),
            Rect::from_min_size(pictures.min + vec2((size.x + 4.0) * index as f32, 0.0), size),
            part,
            Color32::WHITE,
        );
    }
}
