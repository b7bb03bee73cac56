//! Panels of text and simple controls, as descriptions. The web shows them as HTML, and the desktop draws them.

use super::{Field, UserAction};

#[derive(Clone, Debug)]
pub struct Item {
    pub label: String,
    pub action: UserAction,
    /// Chosen among options, or the main one among buttons.
    pub on: bool,
    pub enabled: bool,
    /// Shown to a pointer that rests on it.
    pub hint: String,
}

impl Item {
    pub fn new(label: impl Into<String>, action: UserAction) -> Self {
        Self { label: label.into(), action, on: false, enabled: true, hint: String::new() }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub fn on(self, on: bool) -> Self {
        Self { on, ..self }
    }

    pub fn enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warning,
}

#[derive(Clone, Debug)]
pub enum Part {
    /// Small print, in Markdown.
    Note(String),
    Heading(String),
    Markdown(String),
    /// A sentence that stands out, and that a screen reader announces.
    Callout(Tone, String),
    /// Pick one, with all in view.
    Choices(String, Vec<Item>),
    /// Pick one from a list.
    Select(String, Vec<Item>),
    /// Commands that stay folded away until they are asked for.
    Menu(String, Vec<Item>),
    Toggles(String, Vec<Item>),
    Buttons(Vec<Item>),
    /// With a button, it is one line, and Enter presses the button.
    Field {
        label: String,
        field: Field,
        text: String,
        button: Option<Item>,
    },
    /// Text to copy.
    Snippet(String, String),
    Progress(String, f32),
    /// A caption, and rows of which the first holds the headings.
    Table(String, Vec<Vec<String>>),
}

pub type Form = Vec<Part>;

impl Part {
    /// What a press on an item asks for, or typing, where there is no item.
    pub fn action(&self, item: Option<usize>, text: String) -> Option<UserAction> {
        let chosen = match (self, item) {
            (Self::Field { field, .. }, None) => return Some(UserAction::Type(*field, text)),
            (Self::Field { button, .. }, _) => button.as_ref(),
            (
                Self::Choices(_, items)
                | Self::Select(_, items)
                | Self::Menu(_, items)
                | Self::Toggles(_, items)
                | Self::Buttons(items),
                _,
            ) => items.get(item?),
            _ => None,
        };
        chosen.filter(|item| item.enabled).map(|item| item.action.clone())
    }
}
