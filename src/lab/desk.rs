//! A lab and its history on one thread, for hosts that wait for each answer: the command line, tests and benchmarks.

use anyhow::{Result, anyhow};

use super::{Command, Event, History, Lab, Pacing, Request, RunId};

pub struct Desk {
    lab: Lab,
    pub history: History,
    /// What the lab has had to say, for the host to take.
    pub notices: Vec<String>,
}

impl Desk {
    pub fn new(lab: Lab) -> Self {
        let history = if lab.pacing == Pacing::InTurn { History::complete() } else { History::default() };
        Self { lab, history, notices: Vec::new() }
    }

    /// Carries out a command in full, and returns the file that it made, if any.
    pub async fn ask(&mut self, command: Command) -> Result<Option<Vec<u8>>> {
        self.lab.handle(Request { ticket: 0, command }).await;
        while !self.lab.is_listening() {
            self.lab.tick().await;
        }
        self.listen()
    }

    /// A run's weights as a safetensors file. Unlike a command, it costs nothing for each of the other runs.
    pub async fn weights(&mut self, id: RunId) -> Result<Vec<u8>> {
        self.lab.run_mut(id)?.safetensors().await
    }

    /// Trains for one slice of time.
    pub async fn tick(&mut self) {
        self.lab.tick().await;
        _ = self.listen();
    }

    /// Trains until every run has ended.
    pub async fn finish(&mut self) -> Result<()> {
        self.ask(Command::Play).await?;
        while self.history.roster.playing {
            self.tick().await;
        }
        Ok(())
    }

    fn listen(&mut self) -> Result<Option<Vec<u8>>> {
        let mut answer = Ok(None);
        for event in self.lab.take_events() {
            match self.history.absorb(event) {
                Some(Event::File { bytes, .. }) => answer = Ok(Some(bytes)),
                Some(Event::Saved(lab)) => answer = self.history.lab_file(lab, Vec::new()).map(Some),
                Some(Event::Notice(notice)) => self.notices.push(notice),
                Some(Event::Done { error: Some(error), .. }) => answer = Err(anyhow!(error)),
                _ => {}
            }
        }
        answer
    }
}
