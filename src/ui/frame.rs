//! What views share during a frame, and what they ask for.

use crate::{
    client::{Client, UserAction},
    experiment::Action,
    findings::{Finding, Topic, Verdict},
    lab::Command,
    plots::ShownRuns,
    record::{Record, RunId},
    view::{Control, Page, Plot, View},
};

/// What the canvas keeps from frame to frame, which no link needs.
#[derive(Default)]
pub struct Memory {
    /// The plot that a finding pointed to, and when.
    pub spotlight: Option<(Topic, f64)>,
    /// Findings are held for a moment, so that they can be read and clicked.
    pub findings: Vec<Finding>,
    /// When they were made, and for which run after how many changes.
    pub findings_time: f64,
    pub findings_step: u64,
    pub findings_subject: Option<(RunId, usize)>,
    /// The verdict is held likewise, with its run, changes and whether it has a copy, and when it was made.
    pub verdict: Option<(Verdict, (RunId, usize, bool), f64)>,
    pub dragged_contrast: Option<f64>,
    /// The panel whose save menu was last open.
    pub last_saved: Option<Plot>,
    /// The far corner of the table of results, which a picture must reach.
    pub table_end: egui::Pos2,
}

pub struct Frame<'a> {
    pub client: &'a Client,
    pub history: &'a Record,
    pub shown: &'a ShownRuns<'a>,
    /// A copy of the client's, which replaces it when the frame is drawn.
    pub view: &'a mut View,
    pub memory: &'a mut Memory,
    /// They wait until the frame is drawn, since it borrows the client.
    pub actions: &'a mut Vec<UserAction>,
    /// The layer under the pointer, for the next frame to mark everywhere.
    pub hovered_layer: Option<u16>,
    /// Whether it is drawn for a file, where nothing can be clicked.
    pub is_picture: bool,
}

impl Frame<'_> {
    pub fn send(&mut self, command: Command) {
        self.actions.push(UserAction::Command(command));
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push(UserAction::Act(action));
    }

    /// On a phone a lesson's text takes half the screen, so menus and tabs give way to its plots.
    pub fn is_cramped(&self, ui: &egui::Ui) -> bool {
        self.view.page == Page::Lesson && ui.ctx().content_rect().width() < 500.0
    }

    /// Adds a control unless the page hides it, and greys it if the page locks it.
    pub fn control(&mut self, ui: &mut egui::Ui, name: Control, add: impl FnOnce(&mut egui::Ui, &mut Self)) {
        if !self.view.presentation.locks(name) {
            add(ui, self);
        } else if !self.view.presentation.hides(name) {
            ui.add_enabled_ui(false, |ui| add(ui, self));
        }
    }
}
