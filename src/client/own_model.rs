//! Records of the user's own model. While they are open they stand in for the lab's runs, which wait paused.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Client, Place, UserAction};
use crate::{
    data::DROPPED,
    experiment::{Action, Experiment, Setting, Settings},
    lab::Command,
    plots::READABLE_RUNS,
    record::{FollowedRecord, Record, Roster, RunId, RunInfo, Update},
    view::Page,
};

pub(super) struct OwnModels {
    /// Each with its number and its address.
    records: Vec<(u32, String, FollowedRecord)>,
    pub lab_history: Record,
    /// What was on screen, and the ticket under which Undo brings it back.
    before: (Place, u32),
}

impl OwnModels {
    /// Those that a link can name.
    pub fn addresses(&self) -> Vec<String> {
        self.records
            .iter()
            .map(|(_, address, _)| address.clone())
            .filter(|address| !address.starts_with(DROPPED))
            .collect()
    }

    fn roster(&self) -> Roster {
        let mut runs = Vec::new();
        for (.., record) in &self.records {
            runs.extend(record.info(&runs));
        }
        let entry = |info: &RunInfo| Settings { name: info.name.clone(), ..Settings::clone(&info.settings) };
        let undoable = self.lab_history.roster.undoable.iter().copied().chain([self.before.1]).collect();
        Roster {
            undoable,
            experiment: Experiment { runs: runs.iter().map(entry).collect() },
            runs,
            ..Roster::default()
        }
    }
}

impl Client {
    /// Opens a record beside those that are open, or anew if it is one of them. Returns the number that its bytes go by.
    pub fn open_record(&mut self, address: &str) -> Result<u32> {
        if self.own_models.is_none() {
            let before = (self.take_place(), self.send(Command::Pause));
            self.own_models =
                Some(OwnModels { records: Vec::new(), lab_history: std::mem::take(&mut self.history), before });
            self.view.presentation.is_own_model = true;
            self.view.focused_entry = 0;
            if matches!(self.view.page, Page::Lesson | Page::Sweep | Page::Data | Page::Model) {
                self.view.page = Page::Network;
            }
        }
        // Counted down from the top, where no run of the lab has its number.
        let number = u32::MAX - self.requests.next_ticket();
        let own = self.own_models.as_mut().expect("it was just made");
        own.records.retain(|(_, other, _)| other != address);
        self.view.awaited_entry = Some(own.records.len());
        ensure!(own.records.len() < READABLE_RUNS, "at most {READABLE_RUNS} records are open at a time");
        own.records.push((number, address.to_owned(), FollowedRecord::new(RunId(number))));
        Ok(number)
    }

    /// Where to read on from, or nothing if the record has been closed. A frame that was only begun is read again.
    pub fn record_offset(&mut self, number: u32) -> Option<u64> {
        let (.., record) = self.own_models.as_mut()?.records.iter_mut().find(|record| record.0 == number)?;
        Some(record.drop_unfinished())
    }

    /// A record that turns out to hold nothing readable is closed again.
    pub fn read_record(&mut self, number: u32, bytes: &[u8]) -> Result<()> {
        let Some(own) = &mut self.own_models else { return Ok(()) };
        let Some((.., record)) = own.records.iter_mut().find(|record| record.0 == number) else { return Ok(()) };
        let outcome = record.read(bytes, &mut |update| self.history.apply(update));
        own.records.retain(|(other, _, record)| *other != number || outcome.is_ok() || !record.moments.is_empty());
        self.list_records();
        outcome
    }

    /// Closes the one that has the focus.
    pub(super) fn close_record(&mut self) {
        let focus = self.shown().map(|shown| shown.focus().lead().info.id);
        self.own_models.iter_mut().for_each(|own| own.records.retain(|(number, ..)| Some(RunId(*number)) != focus));
        self.view.focused_entry = 0;
        self.list_records();
        // The app may have been started on the record.
        if self.own_models.is_none() && self.history.roster.runs.is_empty() {
            self.handle(UserAction::OpenScene(0));
        }
    }

    fn list_records(&mut self) {
        match self.own_models.as_ref().filter(|own| !own.records.is_empty()).map(OwnModels::roster) {
            None => self.close_records(),
            Some(roster) if roster.runs.is_empty() => self.history = Record::default(),
            Some(roster) => self.history.apply(Update::Roster(roster)),
        }
        self.settle();
    }

    pub(super) fn close_records(&mut self) {
        if let Some(own) = self.own_models.take() {
            self.history = own.lab_history;
            self.messages.code = None;
            self.return_to(own.before.0);
        }
    }

    /// The lines of Python that give the focused model the normalizers which an action asks for.
    pub(super) fn python_for(&self, action: &Action) -> Option<String> {
        let Setting::Norm(norms) = action.values().first()? else { return None };
        if let [norm] = norms[..] {
            return Some(format!("model = normscope.convert(model, norm=\"{norm}\")"));
        }
        let sites = self.shown()?.focus().lead().sites;
        let changed = sites.iter().zip(norms.iter().cycle()).filter(|(site, norm)| site.norm != **norm);
        // A layer that is called several times has a site for each call.
        let module = |name: &str| serde_json::Value::from(name.split('#').next().unwrap_or(name));
        let lines = changed.map(|(site, norm)| {
            let remark = if site.name.contains('#') { "  # in all of its calls" } else { "" };
            format!("model = normscope.convert(model, norm=\"{norm}\", only={}){remark}", module(&site.name))
        });
        Some(lines.unique().join("\n")).filter(|code| !code.is_empty())
    }
}
