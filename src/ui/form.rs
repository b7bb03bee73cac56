//! Draws forms in the desktop's window.

use egui::{
    Button, FontId, Id, Label, Margin, Modal, Panel, ProgressBar, RichText, ScrollArea, TextEdit, TextFormat, Ui,
    text::LayoutJob, vec2,
};
use pulldown_cmark::{Event, Tag, TagEnd};

use super::{
    theme,
    widgets::{dropdown, menu},
};
use crate::client::{
    Client, Field, Form, Item, Part, Tone, UserAction, lesson_form, markdown_events, share_form, text_panel,
};

const LESSON_WIDTH: f32 = 350.0;
const BODY: f32 = 14.0;

pub fn show_all(ui: &mut Ui, client: &Client, actions: &mut Vec<UserAction>) {
    let ground = egui::Frame::new().fill(theme::palette(ui).card).inner_margin(Margin::symmetric(16, 12));
    if let Some(form) = lesson_form(client) {
        let place = client.lesson.course.as_ref().map(|course| (course.lesson.title.as_str(), course.progress.step));
        let panel = Panel::left("lesson").frame(ground).resizable(false).exact_size(LESSON_WIDTH);
        panel.show(ui, |ui| {
            ScrollArea::vertical().id_salt(place).auto_shrink(false).show(ui, |ui| show(ui, form, actions))
        });
    }
    let dialogs = [
        share_form(client).map(|form| (form, UserAction::Share(None))),
        client.shows_text.then(|| (text_panel(client), UserAction::ShowText(false))),
    ];
    if let Some((form, closing)) = dialogs.into_iter().flatten().next() {
        let shown = Modal::new(Id::unique("dialog")).frame(ground.corner_radius(8)).show(ui.ctx(), |ui| {
            ui.set_width((ui.ctx().content_rect().width() - 60.0).min(640.0));
            let height = ui.ctx().content_rect().height() - 80.0;
            ScrollArea::vertical()
                .max_height(height)
                .min_scrolled_height(height)
                .show(ui, |ui| show(ui, form, actions));
        });
        actions.extend(shown.should_close().then_some(closing));
    }
}

fn show(ui: &mut Ui, form: Form, actions: &mut Vec<UserAction>) {
    ui.spacing_mut().item_spacing.y = 8.0;
    for (index, own) in form.into_iter().enumerate() {
        ui.push_id(index, |ui| part(ui, own, actions));
    }
}

/// Adds a widget for each item, and passes on the action of one that is clicked.
fn items(ui: &mut Ui, items: Vec<Item>, actions: &mut Vec<UserAction>, add: impl Fn(&mut Ui, &Item) -> egui::Response) {
    // A move in a lesson puts another button under the pointer, which the rest of a double click is not meant for.
    let is_pressed = |item: &Item| {
        let response = add(ui, item);
        let is_repeat =
            matches!(item.action, UserAction::Learn(_)) && (response.double_clicked() || response.triple_clicked());
        response.clicked() && item.enabled && !is_repeat
    };
    actions.extend(items.into_iter().filter(is_pressed).map(|item| item.action));
}

pub fn buttons(ui: &mut Ui, buttons: Vec<Item>, actions: &mut Vec<UserAction>) {
    ui.horizontal_wrapped(|ui| items(ui, buttons, actions, button));
}

fn button(ui: &mut Ui, item: &Item) -> egui::Response {
    let palette = theme::palette(ui);
    let text = RichText::new(&item.label).size(13.5);
    let button = if item.on && item.enabled {
        Button::new(text.color(palette.card)).fill(palette.accent)
    } else {
        Button::new(text)
    };
    ui.add_enabled(item.enabled, button.min_size(vec2(0.0, 28.0)))
}

fn part(ui: &mut Ui, part: Part, actions: &mut Vec<UserAction>) {
    let palette = theme::palette(ui);
    let option = |ui: &mut Ui, item: &Item| ui.add_enabled(item.enabled, Button::selectable(item.on, &item.label));
    match part {
        Part::Note(text) => markdown(ui, &text, 12.0, palette.muted),
        Part::Markdown(text) => markdown(ui, &text, BODY, palette.text),
        Part::Heading(text) => _ = ui.label(theme::strong(text, 18.0)),
        Part::Callout(tone, text) => {
            ui.label(theme::strong(text, BODY).color(if tone == Tone::Good { palette.good } else { palette.warn }));
        }
        Part::Choices(question, choices) => {
            ui.label(theme::strong(question, BODY));
            let radio = |item: &Item| egui::RadioButton::new(item.on, RichText::new(&item.label).size(BODY));
            items(ui, choices, actions, |ui, item| ui.add_enabled(item.enabled || item.on, radio(item)));
        }
        Part::Select(label, options) => {
            let chosen = options.iter().find(|item| item.on).map_or("Choose…".to_owned(), |item| item.label.clone());
            ui.horizontal(|ui| {
                ui.label(&label);
                dropdown(ui, &label, chosen.into(), 140.0, &mut |ui| items(ui, options.clone(), actions, option));
            });
        }
        Part::Menu(name, options) => menu(ui, name, &mut |ui| items(ui, options.clone(), actions, option)),
        Part::Toggles(label, toggles) => {
            ui.label(theme::strong(label, 13.0));
            ui.horizontal_wrapped(|ui| {
                items(ui, toggles, actions, |ui, item| ui.checkbox(&mut { item.on }, &item.label))
            });
        }
        Part::Buttons(own) => buttons(ui, own, actions),
        Part::Field { label, field, mut text, button: submit } => {
            ui.label(theme::strong(&label, BODY));
            let edit =
                if field == Field::Answer { TextEdit::multiline(&mut text) } else { TextEdit::singleline(&mut text) };
            let typed = ui.add(edit.desired_width(f32::INFINITY)).accessible_name(label);
            actions.extend(typed.changed().then_some(UserAction::Type(field, text)));
            let entered = typed.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
            actions.extend(submit.filter(|item| button(ui, item).clicked() || entered).map(|item| item.action));
        }
        Part::Snippet(label, text) => {
            ui.horizontal(|ui| {
                ui.label(theme::strong(label, 13.0));
                if ui.button("Copy").clicked() {
                    ui.ctx().copy_text(text.clone());
                }
            });
            ui.add(TextEdit::multiline(&mut text.as_str()).desired_rows(1).desired_width(f32::INFINITY));
        }
        Part::Progress(label, share) => {
            ui.label(theme::muted(ui, label));
            ui.add(ProgressBar::new(share).desired_height(6.0).fill(palette.accent));
        }
        Part::Table(caption, rows) => {
            ui.label(theme::strong(caption, 13.0));
            table(ui, &rows, &mut |ui, heading| _ = ui.add(Label::new(theme::strong(heading, 12.0)).extend()));
        }
    }
}

/// The first row holds the headings.
pub fn table(ui: &mut Ui, rows: &[Vec<String>], heading: &mut dyn FnMut(&mut Ui, &str)) {
    egui::Grid::new("table").striped(true).spacing([14.0, 2.0]).min_row_height(17.0).min_col_width(10.0).show(
        ui,
        |ui| {
            for (index, row) in rows.iter().enumerate() {
                for cell in row {
                    if index == 0 {
                        heading(ui, cell);
                    } else {
                        ui.add(Label::new(RichText::new(cell).size(12.0)).extend());
                    }
                }
                ui.end_row();
            }
        },
    );
}

/// A paragraph is one label. Its links follow it, since a label takes no clicks.
fn markdown(ui: &mut Ui, text: &str, size: f32, color: egui::Color32) {
    let mut job = LayoutJob::default();
    let mut links = Vec::new();
    let mut strong = 0;
    let mut italics = false;
    let mut numbers: Vec<Option<u64>> = Vec::new();
    for event in markdown_events(text) {
        let mut write = |text: &str, strong: bool| {
            let font_id = if strong { theme::strong_font(size) } else { FontId::proportional(size) };
            job.append(
                text,
                0.0,
                TextFormat { font_id, color, italics, line_height: Some(1.4 * size), ..TextFormat::default() },
            );
        };
        match event {
            Event::Text(text) => write(&text, strong > 0),
            Event::Code(text) => write(&text, true),
            Event::SoftBreak => write(" ", false),
            Event::HardBreak => write("\n", false),
            Event::InlineHtml(tag) => strong += if &*tag == "<data>" { 1 } else { -1 },
            Event::Start(Tag::Strong | Tag::Heading { .. }) => strong += 1,
            Event::End(TagEnd::Strong) => strong -= 1,
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => italics = !italics,
            Event::Start(Tag::Link { dest_url, .. }) => links.push(dest_url),
            Event::Start(Tag::List(first)) => numbers.push(first),
            Event::End(TagEnd::List(_)) => _ = numbers.pop(),
            Event::Start(Tag::Item) => {
                let number = numbers.last_mut().and_then(|next| next.replace((*next)? + 1));
                write(&number.map_or("• ".to_owned(), |number| format!("{number}. ")), false);
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_) | TagEnd::CodeBlock)
                if !job.is_empty() =>
            {
                ui.label(std::mem::take(&mut job));
                links.drain(..).for_each(|link| _ = ui.hyperlink_to(RichText::new(&*link).size(size), &*link));
                strong = 0;
            }
            _ => {}
        }
    }
}
