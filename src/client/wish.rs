//! All that the user can ask for, from the canvas or from a panel of text.

use anyhow::{Context, Result, bail, ensure};

use super::{Client, Opening, Sequel, Sharing};
use crate::{
    data::{DROPPED, name_without_folder},
    experiment::{Action, Edits, Experiment, Value},
    export::{card_csv, card_svg, metrics_csv, model_py, table_csv},
    lab::{Command, Status},
    lesson::{Document, LESSONS, Prompt},
    plots::model_table,
    view::{Name, SCENES},
};

#[derive(Clone, Copy, Debug)]
pub enum Export {
    Lab,
    Experiment,
    Metrics,
    Weights,
    PyTorch,
    PlotSvg(Name),
    PlotCsv(Name),
    ModelTable,
    Report,
    Page,
}

impl Export {
    pub const MENU: [(&str, Self); 5] = [
        ("Save the whole lab (.normscope)", Self::Lab),
        ("Save the experiment (.toml)", Self::Experiment),
        ("Save the metrics (.csv)", Self::Metrics),
        ("Save the weights (.safetensors)", Self::Weights),
        ("Save the network as PyTorch (.py)", Self::PyTorch),
    ];
}

/// A place to type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Answer,
    Keys,
}

/// A learner's move in a lesson.
#[derive(Clone, Debug)]
pub enum Move {
    Begin,
    Predict(usize),
    Change,
    GoTo(usize),
    Restage,
    /// Shows a prompt in place of the step, or the step again.
    Ask(Option<Prompt>),
    CorrectName,
    AnotherStudent,
    Erase,
    Leave,
}

#[derive(Clone, Debug)]
pub enum Wish {
    Command(Command),
    /// In the focused run, or in all of them.
    Act(Action),
    Fork(Option<Action>),
    PlayOrPause,
    View(Edits),
    OpenScene(usize),
    OpenLesson(usize),
    Choose {
        folder: bool,
    },
    Save(Export),
    /// Opens the Share panel with these choices, or closes it.
    Share(Option<Sharing>),
    ShowText(bool),
    Learn(Move),
    Type(Field, String),
    ApplyKeys,
    CancelReading,
    Dismiss,
}

impl Client {
    /// A failure shows on screen.
    pub fn grant(&mut self, wish: Wish) {
        let outcome = self.try_to_grant(wish);
        self.report(outcome);
        self.settle();
    }

    fn command(&mut self, command: Command) -> Result<()> {
        if let Some(control) = self.view.staging.obstacle(&command) {
            bail!("{control} is locked on this page");
        }
        self.send(command);
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        let runs = &self.history.roster.runs;
        !runs.is_empty() && runs.iter().all(|run| run.status != Status::Running)
    }

    fn try_to_grant(&mut self, wish: Wish) -> Result<()> {
        let entry = self.view.focused_entry;
        match wish {
            Wish::Command(command) => self.command(command)?,
            Wish::Act(action) => {
                self.command(Command::Act { entry: (!self.view.edits_all_runs).then_some(entry), action })?
            }
            Wish::Fork(action) => {
                self.command(Command::Fork { entry, action })?;
                (self.view.awaited_entry, self.view.edits_all_runs) =
                    (Some(self.history.roster.experiment.runs.len()), false);
            }
            Wish::PlayOrPause => {
                if self.has_ended() {
                    self.command(Command::Reset)?;
                }
                self.view.choices.scrub = None;
                self.command(if self.history.roster.playing { Command::Pause } else { Command::Play })?;
            }
            Wish::View(edits) => self.view = self.view.edited(&edits)?,
            Wish::OpenScene(index) => {
                _ = self.open(Opening::of(Document::Experiment(Experiment::from_toml(SCENES[index].toml)?)))
            }
            Wish::OpenLesson(index) => {
                let (name, lesson) = &LESSONS[index];
                self.open(Opening::of(Document::Lesson(lesson.clone())).at(Some((*name).to_owned())));
            }
            Wish::Choose { folder } => self.host.choose(folder)?,
            Wish::CancelReading => self.host.cancel_reading(),
            Wish::Save(export) => self.export(export)?,
            Wish::Share(sharing) => {
                // So that the link holds still while it is copied.
                if self.sharing.is_none() && sharing.is_some() {
                    self.send(Command::Pause);
                }
                if std::mem::replace(&mut self.sharing, sharing).is_some_and(|closed| closed.was_playing)
                    && self.sharing.is_none()
                {
                    self.send(Command::Play);
                }
            }
            Wish::ShowText(shown) => self.shows_text = shown,
            Wish::Learn(chosen) => self.learn(chosen)?,
            Wish::Type(Field::Keys, text) => self.typed_keys = text,
            Wish::Type(field, text) => self.write_in_lesson(field, text),
            Wish::ApplyKeys => {
                let action =
                    Action::edits_in(&self.typed_keys).map(Action::Set).or_else(|_| Action::parse(&self.typed_keys))?;
                self.try_to_grant(Wish::Act(action))?;
            }
            Wish::Dismiss => (self.error, self.notice, self.awaited) = (None, None, None),
        }
        Ok(())
    }

    /// A plot's description, and its picture.
    pub(super) fn picture(&self, name: &str) -> Result<(crate::plots::Card, String)> {
        let lineup = self.lineup().context("there is no run yet")?;
        let card = self.view.card(name, &self.history, &lineup).context("that panel is not a plot")?;
        ensure!(card.vacancy.is_none(), "that plot is empty");
        let svg = card_svg(&card, &lineup.run_keys(&card));
        Ok((card, svg))
    }

    fn export(&mut self, export: Export) -> Result<()> {
        let info = self.lineup().context("there is no run yet")?.focus().lead().info.clone();
        let (name, bytes) = match export {
            Export::Lab => {
                self.send_then(Command::Save, Sequel::Download);
                return Ok(());
            }
            Export::Weights => return self.command(Command::ExportWeights(info.id)),
            Export::Page => {
                self.save_page();
                return Ok(());
            }
            Export::Experiment => {
                let mut experiment = self.history.replay();
                experiment
                    .files()
                    .filter(|name| name.starts_with(DROPPED))
                    .for_each(|name| *name = name_without_folder(name));
                ("experiment.toml".to_owned(), experiment.to_toml().into_bytes())
            }
            Export::Metrics => {
                let mut bytes = Vec::new();
                metrics_csv(&self.history, &mut bytes)?;
                ("metrics.csv".to_owned(), bytes)
            }
            Export::PyTorch => ("model.py".to_owned(), model_py(&info)?.into_bytes()),
            Export::PlotSvg(plot) => (format!("{plot}.svg"), self.picture(plot)?.1.into_bytes()),
            Export::PlotCsv(plot) => (format!("{plot}.csv"), card_csv(&self.picture(plot)?.0)?),
            Export::ModelTable => {
                let checkpoints = self.history.checkpoints.as_ref().context("no checkpoint is open")?;
                ("layers.csv".to_owned(), table_csv(&model_table(checkpoints, true, self.view.model_sort))?)
            }
            Export::Report => {
                ("report.html".to_owned(), self.lesson_report().context("no lesson is open")?.into_bytes())
            }
        };
        self.host.save(&name, &bytes)
    }
}
