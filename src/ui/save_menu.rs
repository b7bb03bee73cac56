//! The arrow that saves a panel as a picture, with the choices for that picture.

use egui::{Popup, PopupCloseBehavior, Pos2, Rect, TextEdit, Ui, UiBuilder, vec2};

use super::{
    frame::Frame,
    theme,
    widgets::{Icon, icon_button},
};
use crate::{
    client::{Export, UserAction},
    experiment::Value,
    export::Format,
    view::{Control, Panel, Plot, Size, TextSize},
};

pub const WIDTH: f32 = 22.0;
const SIZES: [(&str, Option<Size>); 4] = [
    ("Usual", None),
    ("Slide", Some(Size([1280, 720]))),
    ("Half a slide", Some(Size([640, 640]))),
    ("Column", Some(Size([520, 400]))),
];

/// `corner` is the arrow's top right. A panel that is no plot has no `figures`.
pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, corner: Pos2, plot: Plot, title: &str, figures: usize) {
    if frame.view.presentation.locks(Control::Menus) {
        return;
    }
    let place = Rect::from_min_size(corner - vec2(WIDTH, 0.0), vec2(WIDTH, 19.0));
    let ui = &mut ui.new_child(UiBuilder::new().id_salt("save").max_rect(place));
    let button = icon_button(ui, Icon::Save, &format!("Save {title}"), "Save this as a picture");
    Popup::menu(&button).close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        ui.set_width(290.0);
        // A title is for one panel.
        if frame.memory.last_saved.replace(plot).is_some_and(|last| last != plot) {
            frame.view.picture.title.clear();
        }
        choices(ui, frame, title, figures);
        ui.separator();
        let pictures = frame.client.host.picture_formats().iter();
        let picture = |format: &Format| {
            (format!("Save the picture (.{})", format.show()), UserAction::SavePicture(plot, *format))
        };
        let numbers =
            (figures > 0).then(|| ("Save the numbers (.csv)".to_owned(), UserAction::Save(Export::PlotCsv(plot))));
        let tables = Export::TABLES.into_iter().filter(|_| plot == Plot::Panel(Panel::Summary));
        let tables = tables.map(|(label, export)| (label.to_owned(), UserAction::Save(export)));
        for (label, action) in pictures.map(picture).chain(numbers).chain(tables) {
            if ui.button(label).clicked() {
                frame.actions.push(action);
                ui.close();
            }
        }
    });
}

fn choices(ui: &mut Ui, frame: &mut Frame<'_>, title: &str, figures: usize) {
    let text_size = frame.view.presentation.text_size;
    let options = &mut frame.view.picture;
    ui.add(TextEdit::singleline(&mut options.title).hint_text(title).desired_width(f32::INFINITY))
        .accessible_name("Title of the picture");
    if figures > 1 {
        ui.horizontal_wrapped(|ui| {
            ui.label(theme::muted(ui, "Figures"));
            ui.selectable_value(&mut options.figure, None, "All");
            for figure in 1..=figures {
                ui.selectable_value(&mut options.figure, Some(figure), format!("Only {figure}"));
            }
        });
    }
    ui.horizontal_wrapped(|ui| {
        ui.label(theme::muted(ui, "Size"));
        SIZES.into_iter().for_each(|(name, size)| _ = ui.selectable_value(&mut options.size, size, name));
    });
    let size = options.text_size.unwrap_or(text_size);
    if ui.checkbox(&mut (size == TextSize::Large), "Large text in the picture").changed() {
        options.text_size = Some(size.other());
    }
}
