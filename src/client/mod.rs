//! The app without its drawing: what it knows, what the user can ask of it, and its panels of text.

mod controls;
mod html;
mod lesson_sheet;
mod opening;
mod report;
mod share;
mod sheet;
mod teaching;
mod wish;

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
pub use controls::MAIN_KEYS;
pub use html::markdown_events;
pub use opening::{FileKind, Opening};
pub use share::Sharing;
pub use sheet::{Item, Part, Sheet, Tone};
pub use wish::{Export, Field, Move, Wish};

use crate::{
    experiment::{Action, Edits},
    lab::{Command, Event, History, Request, Watch},
    lesson::{Course, Document, Progress},
    view::{Page, View},
};

/// Training repaints no more often than this, which leaves the cores to the lab.
const REPAINT_AFTER: Duration = Duration::from_millis(80);

/// What differs between the browser and the desktop.
pub trait Host {
    fn send(&self, request: Request);

    /// Offers a file to the user.
    fn save(&self, name: &str, bytes: &[u8]) -> Result<()>;

    /// Asks the user for files or a folder, and hands them to [`Client::open_files`] when they come.
    fn choose(&self, folder: bool);

    /// One of the TOML files that were handed over.
    fn document(&self, name: &str) -> Result<Document>;

    /// Keeps text on this machine, across reloads.
    fn keep(&self, key: &str, text: &str) -> Result<()>;

    fn recall(&self, key: &str) -> Option<String>;

    /// The address of the folder that the web app is served from.
    fn site(&self) -> Option<String> {
        None
    }

    /// How a link should name a file that the experiment reads.
    fn locate(&self, name: &str) -> String {
        crate::data::file_name(name).to_owned()
    }

    /// Offers the app as one page, which opens this link or lesson and holds these files. Only the web app can.
    fn save_page(&self, _link: &str, _lesson: Option<&str>, _files: Vec<String>) {}
}

/// What to do once a command has succeeded.
enum Sequel {
    Show(Box<Opening>),
    /// With the progress to go back to if the step is refused.
    BeginStep(Box<Progress>),
    /// Nothing, but until then the state is not one to come back to.
    Settle,
    TurnTo(Page),
    EditView(Edits),
}

pub struct Client {
    pub history: History,
    pub view: View,
    /// The last thing that went wrong, until it is dismissed or a change succeeds.
    pub error: Option<String>,
    /// What happened unasked, until it is dismissed.
    pub notice: Option<String>,
    /// What to look for in the open experiment.
    pub caption: String,
    pub course: Option<Course>,
    /// Present while the Share panel is open.
    pub sharing: Option<Sharing>,
    /// Whether the controls and values are on screen as text.
    pub shows_text: bool,
    pub host: Box<dyn Host>,
    /// How a link names the lesson, if one can.
    lesson_address: Option<String>,
    /// Keys that the link or the page gave to all of the lesson's runs.
    lesson_keys: Edits,
    /// Set once the learner's progress could not be stored.
    course_warning: Option<String>,
    /// Keys that are being typed into the text controls.
    typed_keys: String,
    tickets: u32,
    sequels: HashMap<u32, Sequel>,
    /// A file that could not be found, and what was refused for want of it.
    missing: Option<String>,
    refused: Option<Box<Opening>>,
    watch: Option<Watch>,
    /// How often the lab has crashed on this experiment.
    crashes: u32,
}

impl Client {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self {
            history: History::default(),
            view: View::default(),
            error: None,
            notice: None,
            caption: String::new(),
            course: None,
            sharing: None,
            shows_text: false,
            host,
            lesson_address: None,
            lesson_keys: Edits::new(),
            course_warning: None,
            typed_keys: String::new(),
            tickets: 0,
            sequels: HashMap::new(),
            missing: None,
            refused: None,
            watch: None,
            crashes: 0,
        }
    }

    /// Returns the ticket that the reply will carry.
    pub fn send(&mut self, command: Command) -> u32 {
        use Command::*;
        if matches!(command, Open(_) | Stage(_) | Restore(_) | ReadModels(_) | Act { .. } | Fork { .. } | Reset) {
            (self.error, self.view.choices.scrub) = (None, None);
        }
        self.tickets += 1;
        self.host.send(Request { ticket: self.tickets, command });
        self.tickets
    }

    fn send_then(&mut self, command: Command, sequel: Sequel) -> u32 {
        let ticket = self.send(command);
        self.sequels.insert(ticket, sequel);
        ticket
    }

    /// Changes keys in every run, and the view with them if that succeeds. A page's script is not bound by its locks.
    pub fn set(&mut self, edits: Edits, view: Edits) -> u32 {
        self.send_then(Command::Act { entry: None, action: Action::Set(edits) }, Sequel::EditView(view))
    }

    pub fn report(&mut self, outcome: Result<impl Sized>) {
        if let Err(error) = outcome {
            self.error = Some(format!("{error:#}"));
        }
    }

    /// Takes in the lab's events, and returns its replies: each a ticket and perhaps an error.
    pub fn receive(&mut self, events: Vec<Event>) -> Vec<(u32, Option<String>)> {
        let mut replies = Vec::new();
        for event in events {
            let outcome = match self.history.absorb(event) {
                Some(Event::File { name, bytes }) => self.host.save(&name, &bytes),
                Some(Event::Saved(lab)) => {
                    let bytes = self.history.lab_file(lab, self.view_for_others(false).1);
                    bytes.and_then(|bytes| self.host.save("lab.normscope", &bytes))
                }
                Some(Event::Models(models)) => self.take_models(models),
                Some(Event::Done { ticket, error }) => {
                    replies.push((ticket, error.clone()));
                    self.conclude(ticket, error)
                }
                Some(other) => {
                    self.note(other);
                    Ok(())
                }
                None => Ok(()),
            };
            self.report(outcome);
        }
        self.settle();
        replies
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Notice(notice) => self.notice = Some(notice),
            Event::Missing(name) => self.missing = Some(name),
            Event::View(edits) => {
                // Commands are answered in order, so the lab that this view came with is the oldest that waits.
                if let Some((_, Sequel::Show(opening))) = self.sequels.iter_mut().min_by_key(|(ticket, _)| **ticket) {
                    opening.view = edits;
                }
            }
            _ => {}
        }
    }

    fn conclude(&mut self, ticket: u32, error: Option<String>) -> Result<()> {
        match (self.sequels.remove(&ticket), error) {
            (Some(Sequel::Show(opening)), Some(error)) if self.missing.is_some() => {
                self.refused = Some(opening);
                anyhow::bail!("{error}. If you have that file, open it or drop it here.")
            }
            (Some(Sequel::BeginStep(before)), Some(error)) => {
                self.course.iter_mut().for_each(|course| course.progress.clone_from(&before));
                anyhow::bail!(error)
            }
            (_, Some(error)) => anyhow::bail!(error),
            (Some(Sequel::Show(opening)), None) => self.show(*opening)?,
            (Some(Sequel::BeginStep(_)), None) => {
                self.keep_progress();
                self.begin_step()?
            }
            (Some(Sequel::TurnTo(page)), None) => self.view.turn_to(page),
            (Some(Sequel::EditView(edits)), None) => self.view = self.view.edited(&edits)?,
            (Some(Sequel::Settle) | None, None) => {}
        }
        Ok(())
    }

    /// Brings all that follows from the history and the view up to date.
    pub fn settle(&mut self) {
        self.view.follow(&self.history);
        // The lab keeps a layer's activations only while the inspector looks at them.
        let run = self.view.inspects().then(|| self.lineup()).flatten().map(|lineup| lineup.focus().lead().info.id);
        let watch = run.map(|run| Watch { run, layer: self.view.layer as u16 + 1, image: self.view.image });
        if std::mem::replace(&mut self.watch, watch) != watch {
            self.send(Command::Watch(watch));
        }
        self.conclude_step();
    }

    /// The runs as an exported picture shows them.
    fn lineup(&self) -> Option<crate::plots::Lineup<'_>> {
        let choices = crate::plots::Choices { hovered_layer: None, ..self.view.choices.clone() };
        crate::plots::Lineup::new(&self.history, &choices, crate::plots::Palette::LIGHT)
    }

    /// How soon to draw: at once for a reply, and in a while for more of the same training.
    pub fn repaint_delay(events: &[Event]) -> Duration {
        if events.iter().any(|event| matches!(event, Event::Done { .. })) { Duration::ZERO } else { REPAINT_AFTER }
    }
}
