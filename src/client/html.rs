//! A form's parts as HTML. Every piece of text goes through `escape` or through the Markdown filter.

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Field, Item, Part, Tone};
use crate::export::escape;

/// Markdown that can only format. Its HTML stays text, but for the tag around a measured number.
/// A picture becomes its description, since it would be fetched, and only links to the web and to mail stay links.
pub fn markdown_events(text: &str) -> impl Iterator<Item = Event<'_>> {
    let mut is_in_link = false;
    Parser::new(text).filter_map(move |event| match event {
        Event::InlineHtml(tag) if ["<data>", "</data>"].contains(&&*tag) => Some(Event::InlineHtml(tag)),
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_in_link = ["https://", "http://", "mailto:"].iter().any(|scheme| dest_url.starts_with(scheme));
            is_in_link.then_some(event)
        }
        Event::End(TagEnd::Link) => is_in_link.then_some(event),
        other => Some(other),
    })
}

fn markdown(text: &str) -> String {
    let opening_elsewhere = markdown_events(text).map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => Event::InlineHtml(
            format!(r#"<a href="{}" target="_blank" rel="noopener noreferrer">"#, escape(&dest_url)).into(),
        ),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, opening_elsewhere);
    html
}

fn flag(name: &str, on: bool) -> &str {
    if on { name } else { "" }
}

fn button((index, item): (usize, &Item)) -> String {
    let class = flag(r#" class="main""#, item.on);
    let disabled = flag(" disabled", !item.enabled);
    format!(r#"<button type="button" data-item="{index}"{class}{disabled}>{}</button>"#, escape(&item.label))
}

fn inputs(kind: &str, legend: &str, items: &[Item]) -> String {
    let input = |(index, item): (usize, &Item)| {
        let checked = flag(" checked", item.on);
        let disabled = flag(" disabled", !item.enabled);
        let label = escape(&item.label);
        format!(
            r#"<label><input type="{kind}" name="{kind}" data-item="{index}"{checked}{disabled}><span>{label}</span></label>"#
        )
    };
    format!(
        r#"<fieldset class="{kind}"><legend>{}</legend>{}</fieldset>"#,
        escape(legend),
        items.iter().enumerate().map(input).join("")
    )
}

fn row(cells: &[String], is_head: bool) -> String {
    let cell = |(column, text): (usize, &String)| match (is_head, column) {
        (true, _) => format!(r#"<th scope="col">{}</th>"#, escape(text)),
        (_, 0) => format!(r#"<th scope="row">{}</th>"#, escape(text)),
        _ => format!("<td>{}</td>", escape(text)),
    };
    format!("<tr>{}</tr>", cells.iter().enumerate().map(cell).join(""))
}

impl Part {
    /// One element. `data-item` is what [`Self::action`] takes.
    pub fn html(&self) -> String {
        match self {
            Self::Note(text) => format!(r#"<div class="note">{}</div>"#, markdown(text)),
            Self::Heading(text) => format!(r#"<h2 tabindex="-1" dir="auto">{}</h2>"#, escape(text)),
            Self::Markdown(text) => format!(r#"<div dir="auto">{}</div>"#, markdown(text)),
            Self::Callout(tone, text) => {
                format!(
                    r#"<p class="callout {}">{}</p>"#,
                    if *tone == Tone::Good { "good" } else { "warning" },
                    escape(text)
                )
            }
            Self::Choices(question, items) => inputs("radio", question, items),
            Self::Toggles(legend, items) => inputs("checkbox", legend, items),
            Self::Select(label, items) => {
                let option = |(index, item): (usize, &Item)| {
                    format!(r#"<option value="{index}"{}>{}</option>"#, flag(" selected", item.on), escape(&item.label))
                };
                let unset = flag("<option selected disabled>Choose…</option>", !items.iter().any(|item| item.on));
                let options = items.iter().enumerate().map(option).join("");
                let disabled = flag(" disabled", !items.iter().any(|item| item.enabled));
                format!(
                    r#"<label class="select"><span>{0}</span><select aria-label="{0}"{disabled}>{unset}{options}</select></label>"#,
                    escape(label)
                )
            }
            Self::Menu(name, items) => {
                let buttons = items.iter().enumerate().map(button).join("");
                format!(r#"<details><summary>{}</summary><div class="buttons">{buttons}</div></details>"#, escape(name))
            }
            Self::Buttons(items) => {
                format!(r#"<div class="buttons">{}</div>"#, items.iter().enumerate().map(button).join(""))
            }
            Self::Field { label, field, text, button: submit } => {
                let label = escape(label);
                let text = escape(text);
                let submit = submit.iter().enumerate().map(button).join("");
                let input = match field {
                    Field::Answer => {
                        format!("<textarea rows=\"4\" dir=\"auto\" aria-label=\"{label}\">\n{text}</textarea>")
                    }
                    _ => format!(r#"<input type="text" dir="auto" autocomplete="off" value="{text}">"#),
                };
                format!(r#"<div class="field"><label><span>{label}</span>{input}</label>{submit}</div>"#)
            }
            Self::Snippet(label, text) => format!(
                r#"<div class="field snippet"><label><span>{0}</span><textarea rows="3" readonly aria-label="{0}">{1}</textarea></label><button type="button" data-copy>Copy</button></div>"#,
                escape(label),
                escape(text)
            ),
            Self::Progress(label, share) => {
                format!(
                    r#"<label class="progress"><span>{}</span><progress value="{share:.2}"></progress></label>"#,
                    escape(label)
                )
            }
            Self::Table(caption, rows) => {
                let rows = rows.iter().enumerate().map(|(index, cells)| row(cells, index == 0)).join("");
                format!("<table><caption>{}</caption>{rows}</table>", escape(caption))
            }
        }
    }
}

/// Text as Markdown that shows just that text.
pub fn literally(text: &str) -> String {
    text.chars()
        .flat_map(|character| character.is_ascii_punctuation().then_some('\\').into_iter().chain([character]))
        .collect()
}
