//! A lab and its history on one thread, for hosts that wait for each answer: the command line, tests and benchmarks.

use anyhow::{Result, anyhow};

use super::{Command, Event, Lab, Pacing, Request};
use crate::{
    experiment::Edits,
    model::Checkpoints,
    record::{Record, RunId},
};

pub struct BlockingLab {
    lab: Lab,
    pub history: Record,
    /// What the lab has had to say, for the host to take.
    pub notices: Vec<String>,
    /// Those that a restored lab came with, and is saved with again.
    pub checkpoints: Option<Checkpoints>,
    pub view: Edits,
}

impl BlockingLab {
    pub fn new(lab: Lab) -> Self {
        let history = if lab.pacing() == Pacing::InTurn { Record::complete() } else { Record::default() };
        Self { lab, history, notices: Vec::new(), checkpoints: None, view: Edits::new() }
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
        self.lab.weights(id).await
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
            match event {
                Event::Update(update) => self.history.apply(update),
                Event::Checkpoints(checkpoints) => self.checkpoints = Some(checkpoints),
                Event::File { bytes, .. } => answer = Ok(Some(bytes)),
                Event::Saved(lab) => {
                    answer = lab.completed(&self.history, self.view.clone(), self.checkpoints.as_ref()).map(Some)
                }
                Event::View(view) => self.view = view,
                Event::Notice(notice) => self.notices.push(notice),
                Event::Done { error: Some(error), .. } => answer = Err(anyhow!(error)),
                _ => {}
            }
        }
        answer
    }
}
