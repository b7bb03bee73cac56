//! All that the user can ask for, from the canvas or from a panel of text.

use anyhow::{Context, Result, bail, ensure};

use super::{Client, FollowUp, Opening, Sharing, report::lesson_report};
use crate::{
    data::{DROPPED, name_without_folder},
    experiment::{Action, Change, Edits, Experiment, Key, Settings, Value},
    export::{
        CARD_SIZE, Format, card_csv, card_svg, metrics_csv, model_py, runs_csv, summary_csv, summary_latex,
        summary_markdown, table_csv,
    },
    lab::Command,
    lesson::{Document, LESSONS, Prompt},
    plots::{Card, model_table},
    record::{Status, Summary},
    view::{Control, Plot, SCENES},
};

#[derive(Clone, Copy, Debug)]
pub enum Export {
    Lab,
    Experiment,
    Metrics,
    Weights,
    PyTorch,
    SummaryCsv,
    SummaryMarkdown,
    SummaryLatex,
    RunsCsv,
    PlotCsv(Plot),
    ModelTable,
    Report,
    Page,
}

impl Export {
    pub const TABLES: [(&str, Self); 4] = [
        ("Save every metric's summary (.csv)", Self::SummaryCsv),
        ("Save the table as Markdown (.md)", Self::SummaryMarkdown),
        ("Save the table as LaTeX (.tex)", Self::SummaryLatex),
        ("Save each run's keys (.csv)", Self::RunsCsv),
    ];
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
    RestoreRuns,
    /// Shows a prompt in place of the step, or the step again.
    Ask(Option<Prompt>),
    CorrectName,
    AnotherStudent,
    Erase,
    Leave,
}

#[derive(Clone, Debug)]
pub enum UserAction {
    Command(Command),
    /// In the focused run, or in all of them.
    Act(Action),
    /// The same, with a value as it was typed.
    SetTyped(Key, String),
    /// From the moment on screen, which may be past.
    Fork(Option<Action>),
    PlayOrPause,
    View(Edits),
    OpenScene(usize),
    OpenLesson(usize),
    Choose {
        folder: bool,
    },
    Save(Export),
    /// The app takes this one before the client sees it, since it needs drawing.
    SavePicture(Plot, Format),
    /// Opens the Share panel with these choices, or closes it.
    Share(Option<Sharing>),
    ShowText(bool),
    Learn(Move),
    Type(Field, String),
    ApplyKeys,
    CancelReading,
    CloseRecord,
    Dismiss,
}

impl Client {
    /// A failure shows on screen.
    pub fn handle(&mut self, action: UserAction) {
        let outcome = self.try_to_handle(action);
        self.report(outcome);
        self.settle();
    }

    /// Refuses what the page has locked.
    fn permit(&self, command: &Command) -> Result<()> {
        let presentation = &self.view.presentation;
        let control = match command {
            Command::Act { action, .. }
            | Command::Compare { action, .. }
            | Command::Fork { action: Some(action), .. }
                if !presentation.allows(action) =>
            {
                bail!("that setting is locked on this page")
            }
            Command::Fork { .. } | Command::Undo | Command::Remove { .. } => Control::Fork,
            Command::Play | Command::Pause | Command::Step(_) | Command::Reset => Control::Transport,
            _ => return Ok(()),
        };
        ensure!(!presentation.locks(control), "{} is locked on this page", control.show());
        Ok(())
    }

    fn command(&mut self, command: Command) -> Result<()> {
        self.permit(&command)?;
        self.send(command);
        Ok(())
    }

    /// Whether a change by hand leaves an unchanged copy. Several runs, or a lesson's, are their own comparison.
    pub(super) fn gets_a_copy(&self) -> bool {
        let focused = self.history.roster.experiment.runs.get(self.view.focused_entry);
        self.has_one_run()
            && focused.is_some_and(|run| run.unchanged_copy_of.is_none())
            && !self.view.edits_all_runs
            && self.lesson.course.is_none()
            && !self.view.presentation.locks(Control::Fork)
    }

    /// The command that copies the focused run as it now stands.
    pub fn fork_command(&self, action: Option<Action>) -> Command {
        let cell = self.shown().map(|shown| shown.focus().lead().info.cell.clone()).unwrap_or_default();
        Command::Fork { entry: self.view.focused_entry, cell, action }
    }

    fn fork(&mut self, action: Option<Action>) -> Result<()> {
        let command = self.fork_command(action.clone());
        self.permit(&command)?;
        // The copy of a cell is compared with that cell, not with whichever trains next.
        let source = self.shown().map(|shown| shown.focus().lead().info.id);
        self.view.choices.focus = source;
        self.view.follow(&self.history);
        let Some(settings) = self.past_fork(action) else {
            self.send_then(command, FollowUp::FocusNewest);
            return Ok(());
        };
        let catch_up =
            if self.history.roster.playing { Command::Play } else { Command::PlayTo(self.history.images_played()) };
        self.send_then(Command::Add(Box::new(settings)), FollowUp::FocusNewest);
        self.send(catch_up);
        Ok(())
    }

    /// The weights of a past step are gone, so a fork from there replays the run, and takes the action on the way.
    /// A run that has diverged forks from where it was last learning.
    fn past_fork(&self, action: Option<Action>) -> Option<Settings> {
        let lead = self.shown()?.focus().lead();
        let looked_at = self.view.choices.scrub.and(lead.probe).map(|probe| (probe.step, probe.changes));
        let (step, changes) = looked_at.or(lead.info.last_good.map(|good| (good.step, good.changes)))?;
        let mut settings = Settings { name: lead.info.group.clone(), ..lead.info.log.replay(changes) };
        if !std::mem::take(&mut settings.sweep).is_empty() {
            settings.seeds = 1;
        }
        match action {
            Some(action) if action.restarting_key().is_some() => settings = settings.with(action.values()),
            _ => settings.changes.extend(action.map(|action| Change { step, action })),
        }
        Some(settings)
    }

    pub fn is_training(&self) -> bool {
        self.history.roster.playing || self.history.roster.stepping
    }

    pub fn has_ended(&self) -> bool {
        let runs = &self.history.roster.runs;
        !runs.is_empty() && runs.iter().all(|run| run.status != Status::Running)
    }

    fn try_to_handle(&mut self, action: UserAction) -> Result<()> {
        let entry = self.view.focused_entry;
        match action {
            UserAction::Command(command) => self.command(command)?,
            UserAction::Act(action) if self.own_models.is_some() => self.messages.code = self.python_for(&action),
            UserAction::SavePicture(..) => bail!("a picture is saved from its panel"),
            UserAction::Act(action) if self.view.choices.scrub.is_some() => self.fork(Some(action))?,
            UserAction::SetTyped(key, text) => self.try_to_handle(UserAction::Act(key.parse(&text)?.into()))?,
            UserAction::Act(action) if self.gets_a_copy() => self.command(Command::Compare { entry, action })?,
            UserAction::Act(action) => {
                self.command(Command::Act { entry: (!self.view.edits_all_runs).then_some(entry), action })?
            }
            UserAction::Fork(action) => self.fork(action)?,
            UserAction::PlayOrPause => {
                self.view.choices.scrub = None;
                self.command(if self.is_training() { Command::Pause } else { Command::Play })?;
            }
            UserAction::View(edits) => self.view = self.view.edited(&edits)?,
            UserAction::OpenScene(index) => {
                _ = self.open(Opening::of(Document::Experiment(Experiment::from_toml(SCENES[index].toml)?)))
            }
            UserAction::OpenLesson(index) => {
                let (name, lesson) = &LESSONS[index];
                self.open(Opening::of(Document::Lesson(lesson.clone())).at(Some((*name).to_owned())));
            }
            UserAction::Choose { folder } => self.host.choose(folder)?,
            UserAction::CloseRecord => self.close_record(),
            UserAction::CancelReading => self.host.cancel_reading(),
            UserAction::Save(export) => self.export(export)?,
            UserAction::Share(sharing) => {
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
            UserAction::ShowText(shown) => self.shows_text = shown,
            UserAction::Learn(chosen) => self.learn(chosen)?,
            UserAction::Type(Field::Keys, text) => self.typed_keys = text,
            UserAction::Type(field, text) => self.lesson.write(&*self.host, field, &text),
            UserAction::ApplyKeys => self.try_to_handle(UserAction::Act(Action::parse_any(&self.typed_keys)?))?,
            UserAction::Dismiss => {
                self.messages.clear_error();
                self.messages.notice = None;
                self.messages.code = None;
            }
        }
        Ok(())
    }

    /// A change by hand is measured from its unchanged copy, unless another baseline is given.
    pub fn summary(&self) -> Summary<'_> {
        let given = self.view.table_baseline.as_deref().or(Summary::baseline_in(&self.history));
        let copy = self.history.roster.runs.iter().find(|info| info.settings.unchanged_copy_of.is_some());
        Summary::of(&self.history, given.or(copy.map(|info| info.group.as_str())))
    }

    /// A plot's description, and its picture.
    pub fn picture(&self, plot: Plot) -> Result<(Card, String)> {
        let (card, note) = self.view.card_to_save(plot, &self.history)?;
        let svg = card_svg(&card, &note, self.view.sheet(CARD_SIZE));
        Ok((card, svg))
    }

    fn export(&mut self, export: Export) -> Result<()> {
        let info = self.shown().context("there is no run yet")?.focus().lead().info.clone();
        let summary = || self.summary();
        let (name, bytes) = match export {
            Export::Lab => {
                self.send_then(Command::Save, FollowUp::Download);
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
            Export::SummaryCsv => ("summary.csv".to_owned(), summary_csv(&summary())?),
            Export::SummaryMarkdown => ("summary.md".to_owned(), summary_markdown(&summary()).into_bytes()),
            Export::SummaryLatex => ("summary.tex".to_owned(), summary_latex(&summary()).into_bytes()),
            Export::RunsCsv => ("runs.csv".to_owned(), runs_csv(&self.history)?),
            Export::PlotCsv(plot) => (format!("{}.csv", plot.file_stem()), card_csv(&self.picture(plot)?.0)?),
            Export::ModelTable => {
                let model = self.history.model.as_ref().context("no checkpoint is open")?;
                ("layers.csv".to_owned(), table_csv(&model_table(model, true, self.view.model_sort))?)
            }
            Export::Report => {
                ("report.html".to_owned(), lesson_report(self).context("no lesson is open")?.into_bytes())
            }
        };
        self.host.save(&name, &bytes)
    }
}
