//! The app without its drawing: what it knows, what the user can ask of it, and its panels of text.

mod controls;
mod files;
mod html;
mod lesson_sheet;
mod opening;
mod picked;
mod report;
mod share;
mod sheet;
mod teaching;
mod wish;

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
pub use controls::MAIN_KEYS;
pub use files::Reading;
pub use html::markdown_events;
pub use opening::Opening;
pub use picked::{FileGroup, FileKind, Picked, group_files};
pub use share::Sharing;
pub use sheet::{Item, Part, Sheet, Tone};
pub use wish::{Export, Field, Move, Wish};

use self::files::Awaited;
use crate::{
    data::name_without_folder,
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
    fn choose(&self, folder: bool) -> Result<()>;

    /// Gives up on the file that is being read.
    fn cancel_reading(&self);

    /// One of the TOML files that were handed over.
    fn document(&self, name: &str) -> Result<Document>;

    /// Keeps text on this machine, across reloads.
    fn keep(&self, key: &str, text: &str) -> Result<()>;

    fn recall(&self, key: &str) -> Option<String>;

    /// Keeps text until the browser's tab is closed. Only the web app has tabs.
    fn keep_in_tab(&self, _key: &str, _text: &str) {}

    fn recall_in_tab(&self, _key: &str) -> Option<String> {
        None
    }

    /// Keeps a saved lab for the next start. Only the desktop app asks for that.
    fn keep_lab(&self, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// The address of the folder that the web app is served from.
    fn site(&self) -> Option<String> {
        None
    }

    /// How a link should name a file that the experiment reads.
    fn locate(&self, name: &str) -> String {
        name_without_folder(name)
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
    /// For the lab that has just been saved.
    Download,
    KeepLab,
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
    /// What the command that is about to be answered could not find, or has saved.
    missing: Option<String>,
    saved_lab: Vec<u8>,
    awaited: Option<Awaited>,
    reading: Option<Reading>,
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
            saved_lab: Vec::new(),
            awaited: None,
            reading: None,
            watch: None,
            crashes: 0,
        }
    }

    /// Returns the ticket that the reply will carry.
    pub fn send(&mut self, command: Command) -> u32 {
        use Command::*;
        let opens = matches!(command, Open(_) | OpenLesson { .. } | Stage(_) | Restore { .. } | ReadModels(_));
        if opens || matches!(command, Act { .. } | Fork { .. } | Reset) {
            (self.error, self.awaited, self.view.choices.scrub) = (None, None, None);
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

    /// Has the host keep the lab for the next start.
    pub fn keep_lab(&mut self) {
        if !self.history.roster.runs.is_empty() {
            self.send_then(Command::Save, Sequel::KeepLab);
        }
    }

    /// Whether something that was asked of the lab is still to be followed up.
    pub fn is_waiting(&self) -> bool {
        !self.sequels.is_empty()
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
                    bytes.map(|bytes| self.saved_lab = bytes)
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
            Event::Reading { name, share } => {
                let since = self.reading.take().map_or_else(web_time::Instant::now, |reading| reading.since);
                self.reading = Some(Reading { name, share, since });
            }
            Event::Missing(name) => self.missing = Some(name),
            Event::View(edits) => {
                // Commands are answered in order, so the lab that this view came with is the oldest that waits.
                if let Some((_, Sequel::Show(opening))) = self.sequels.iter_mut().min_by_key(|(ticket, _)| **ticket) {
                    opening.view.extend(edits);
                }
            }
            _ => {}
        }
    }

    fn conclude(&mut self, ticket: u32, error: Option<String>) -> Result<()> {
        self.reading = None;
        let missing = self.missing.take().filter(|file| FileKind::of(file) != FileKind::Lab);
        match (self.sequels.remove(&ticket), error) {
            (Some(Sequel::Show(opening)), Some(error)) => {
                let Some(file) = missing else { anyhow::bail!(error) };
                self.awaited = Some(Awaited { file, opening: *opening });
                anyhow::bail!("{error}. Choose the file, or drop it here.")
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
            (Some(Sequel::Download), None) => self.host.save("lab.normscope", &std::mem::take(&mut self.saved_lab))?,
            (Some(Sequel::KeepLab), None) => self.host.keep_lab(&std::mem::take(&mut self.saved_lab))?,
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
