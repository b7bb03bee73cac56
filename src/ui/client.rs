//! The app's end of the protocol: the history, and the way to the lab and to the user's files.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Scene;
use crate::{
    experiment::{Action, Experiment, edit},
    lab::{Command, Event, History, Request},
    spelling::excerpt,
};

/// Training repaints no more often than this, which leaves the cores to the lab.
const REPAINT_AFTER: Duration = Duration::from_millis(80);

/// What differs between the browser and the desktop.
pub trait Host {
    fn send(&self, request: Request);
    /// Offers a file to the user.
    fn save(&self, name: &str, bytes: &[u8]) -> Result<()>;
    /// Asks the user for a file, and hands it to [`Client::open_file`] when it comes.
    fn choose_file(&self);
}

pub struct Client {
    pub history: History,
    /// The last thing that went wrong, until it is dismissed or a change succeeds.
    pub error: Option<String>,
    /// What to look for in the open experiment.
    pub caption: String,
    /// Counts the experiments opened, so that views know to start afresh.
    pub openings: u32,
    pub host: Box<dyn Host>,
    tickets: u32,
    /// An `Open` on its way: its ticket and its caption.
    opening: Option<(u32, String)>,
}

impl Client {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self {
            history: History::default(),
            error: None,
            caption: String::new(),
            openings: 0,
            host,
            tickets: 0,
            opening: None,
        }
    }

    /// Returns the ticket that the reply will carry.
    pub fn send(&mut self, command: Command) -> u32 {
        if matches!(command, Command::Open(_) | Command::Act { .. } | Command::Fork { .. } | Command::Reset) {
            self.error = None;
        }
        self.tickets += 1;
        self.host.send(Request { ticket: self.tickets, command });
        self.tickets
    }

    pub fn open(&mut self, experiment: Experiment, caption: String) -> u32 {
        let ticket = self.send(Command::Open(experiment));
        self.opening = Some((ticket, caption));
        ticket
    }

    pub fn open_scene(&mut self, scene: &Scene) -> Result<u32> {
        Ok(self.open(Experiment::from_toml(scene.toml)?, scene.caption()))
    }

    /// Opens an experiment, or makes a data set or a set of weights the experiment's.
    /// Without `bytes`, the lab reads the file by its name.
    pub fn open_file(&mut self, name: &str, bytes: Option<Vec<u8>>) -> Result<()> {
        let key = match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "npz" => "data",
            "safetensors" => "init",
            "toml" => {
                let experiment = bytes
                    .map_or_else(|| Experiment::from_file(name.as_ref()), |bytes| Experiment::from_bytes(&bytes))?;
                self.open(experiment, String::new());
                return Ok(());
            }
            _ => bail!("`{}` is not an experiment (.toml), a data set (.npz) or weights (.safetensors)", excerpt(name)),
        };
        if let Some(bytes) = bytes {
            self.send(Command::Provide { name: name.to_owned(), bytes });
        }
        self.send(Command::Act { entry: None, action: Action::Set(vec![edit(key, name)]) });
        Ok(())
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
            match self.history.absorb(event) {
                Some(Event::File { name, bytes }) => self.report(self.host.save(&name, &bytes)),
                Some(Event::Done { ticket, error }) => {
                    if let Some((_, caption)) =
                        self.opening.take_if(|(opening, _)| *opening == ticket).filter(|_| error.is_none())
                    {
                        (self.caption, self.openings) = (caption, self.openings + 1);
                    }
                    self.error = error.clone().or(self.error.take());
                    replies.push((ticket, error));
                }
                _ => {}
            }
        }
        replies
    }

    /// How soon to draw: at once for a reply, and in a while for more of the same training.
    pub fn repaint_delay(events: &[Event]) -> Duration {
        if events.iter().any(|event| matches!(event, Event::Done { .. })) { Duration::ZERO } else { REPAINT_AFTER }
    }
}
