//! A lab and its history on one thread, for hosts that wait for each answer: the command line, tests and benchmarks.

use anyhow::{Result, anyhow};

use super::{Command, Event, History, Lab, Library, Pacing, Request};
use crate::backend::Backend;

pub struct Desk {
    lab: Lab,
    pub history: History,
}

impl Desk {
    pub fn new(backend: Backend, library: Library, pacing: Pacing) -> Self {
        Self { lab: Lab::new(backend, library, pacing), history: History::default() }
    }

    /// Carries out a command in full, and returns the file that it made, if any.
    pub async fn ask(&mut self, command: Command) -> Result<Option<Vec<u8>>> {
        self.lab.handle(Request { ticket: 0, command }).await;
        while !self.lab.is_listening() {
            self.lab.tick().await;
        }
        let mut answer = Ok(None);
        for event in self.lab.take_events() {
            match self.history.absorb(event) {
                Some(Event::File { bytes, .. }) => answer = Ok(Some(bytes)),
                Some(Event::Done { error: Some(error), .. }) => answer = Err(anyhow!(error)),
                _ => {}
            }
        }
        answer
    }

    /// Trains for one slice of time.
    pub async fn tick(&mut self) {
        self.lab.tick().await;
        self.lab.take_events().into_iter().for_each(|event| _ = self.history.absorb(event));
    }
}
