//! What the reader has chosen, and what views ask for during a frame.

use super::Scene;
use crate::{
    experiment::Action,
    findings::{Finding, Topic},
    lab::{Command, History, RunId, Watch},
    plots::{Choices, Lineup},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Overview,
    Details,
    Layer,
    Sweep,
}

#[derive(Default)]
pub struct View {
    pub choices: Choices,
    pub page: Page,
    /// The inspector's layer, channel and image, all from 0.
    pub layer: usize,
    pub channel: usize,
    pub image: usize,
    pub watch: Option<Watch>,
    pub focused_entry: usize,
    pub edits_all_runs: bool,
    /// The entry that a fork will become, to be focused when it arrives.
    pub awaited_entry: Option<usize>,
    pub sweep_metric: usize,
    pub sweep_as_map: Option<bool>,
    /// The plot that a finding pointed to, and when.
    pub spotlight: Option<(Topic, f64)>,
    /// Findings are held for a moment, so that they can be read and clicked.
    pub findings: Vec<Finding>,
    /// When they were made, and for which run after how many changes.
    pub findings_time: f64,
    pub findings_subject: Option<(RunId, usize)>,
}

/// What needs the client, which the history's borrowers cannot touch until the frame is drawn.
pub enum Wish {
    Command(Command),
    OpenScene(&'static Scene),
    ChooseFile,
    SaveMetrics,
    SaveExperiment,
    DismissError,
}

/// Everything that a view needs during one frame.
pub struct Frame<'a> {
    pub history: &'a History,
    pub lineup: &'a Lineup<'a>,
    pub view: &'a mut View,
    pub wishes: &'a mut Vec<Wish>,
    /// The layer under the pointer, for the next frame to mark everywhere.
    pub hovered_layer: Option<u16>,
}

impl Frame<'_> {
    pub fn send(&mut self, command: Command) {
        self.wishes.push(Wish::Command(command));
    }

    /// Takes an action in the focused run, or in all of them.
    pub fn act(&mut self, action: Action) {
        let entry = (!self.view.edits_all_runs).then(|| self.lineup.focus().entry());
        self.view.choices.scrub = None;
        self.send(Command::Act { entry, action });
    }

    pub fn fork(&mut self, action: Option<Action>) {
        (self.view.awaited_entry, self.view.choices.scrub, self.view.edits_all_runs) =
            (Some(self.lineup.series.len()), None, false);
        self.send(Command::Fork { entry: self.lineup.focus().entry(), action });
    }
}
