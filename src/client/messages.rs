//! What the app has to tell the user, or to ask of them.

use web_time::Instant;

use super::{Item, Opening, UserAction};
use crate::{data::file_name, experiment::Key};

/// A message as the screen gives it, with settings called as their controls are. One about a mistyped key must spell keys.
pub fn plain_words(message: &str) -> String {
    let is_about_spelling = message.contains("is not a key");
    let part = |(index, text): (usize, &str)| match Key::ALL.iter().find(|key| key.name() == text) {
        _ if index % 2 == 0 => text.to_owned(),
        Some(key) if !is_about_spelling => format!("“{}”", key.label()),
        _ => format!("“{text}”"),
    };
    message.split('`').enumerate().map(part).collect()
}

/// What was refused for want of a file, and opens once the user gives it.
pub(super) struct Awaited {
    pub file: String,
    pub opening: Opening,
}

/// A large file on its way in.
pub struct Reading {
    pub name: String,
    pub share: f32,
    since: Instant,
}

#[derive(Default)]
pub struct Messages {
    /// The last thing that went wrong, until it is dismissed or a change succeeds.
    pub error: Option<String>,
    /// What happened unasked, until it is dismissed.
    pub notice: Option<String>,
    /// The Python for a change that cannot be made here, until it is dismissed.
    pub code: Option<String>,
    pub(super) awaited: Option<Awaited>,
    reading: Option<Reading>,
}

impl Messages {
    /// Absent for the first moments, so that a small file makes nothing flash.
    pub fn reading(&self) -> Option<&Reading> {
        self.reading.as_ref().filter(|reading| reading.since.elapsed().as_millis() > 250)
    }

    pub(super) fn show_reading(&mut self, name: String, share: f32) {
        let since = self.reading.take().map_or_else(Instant::now, |reading| reading.since);
        self.reading = Some(Reading { name, share, since });
    }

    pub(super) fn end_reading(&mut self) {
        self.reading = None;
    }

    pub(super) fn clear_error(&mut self) {
        self.error = None;
        self.awaited = None;
    }

    pub fn awaits_file(&self) -> bool {
        self.awaited.is_some()
    }

    /// The buttons that choose a file which is needed.
    pub fn file_request(&self) -> Vec<Item> {
        let name = self.awaited.iter().map(|awaited| file_name(&awaited.file));
        let buttons = name.flat_map(|name| [(format!("Choose {name}…"), false), ("Choose a folder…".to_owned(), true)]);
        buttons.map(|(label, folder)| Item::new(label, UserAction::Choose { folder }).on(!folder)).collect()
    }
}
