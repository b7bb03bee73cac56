//! Opening experiments, lessons, labs, data and models. Nothing on screen changes until the lab has accepted them.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Client, Sequel};
use crate::{
    data::file_name,
    experiment::{Action, Edits, Experiment, edit},
    lab::{Command, History},
    lesson::{Course, Document, Lesson},
    model::{Checkpoints, Model},
    view::{Link, Page, SCENES, View},
};

/// After this many crashes on one experiment, the lab is left stopped.
const MOST_CRASHES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Document,
    Lab,
    Model,
    Data,
}

impl FileKind {
    pub fn of(name: &str) -> Self {
        match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "toml" => Self::Document,
            "normscope" => Self::Lab,
            "safetensors" | "pt" | "pth" | "ckpt" => Self::Model,
            _ if file_name(name) == "pytorch_model.bin" => Self::Model,
            _ => Self::Data,
        }
    }
}

enum Subject {
    Experiment(Experiment),
    Course(Box<Course>),
    Lab(String),
}

pub struct Opening {
    subject: Subject,
    pub(super) view: Edits,
    /// Whether the view starts from nothing, and not from how the page presents the app.
    restages: bool,
    lesson_address: Option<String>,
    lesson_keys: Edits,
    /// What the lab does once it is open.
    then: Option<Command>,
}

impl Opening {
    /// It starts training.
    pub fn of(document: Document) -> Self {
        let subject = match document {
            Document::Experiment(experiment) => Subject::Experiment(experiment),
            Document::Lesson(lesson) => Subject::Course(Box::new(Course::new(lesson))),
        };
        Self {
            subject,
            view: Edits::new(),
            restages: false,
            lesson_address: None,
            lesson_keys: Edits::new(),
            then: Some(Command::Play),
        }
    }

    pub fn of_lab(name: String) -> Self {
        Self { subject: Subject::Lab(name), then: None, ..Self::of(Document::Experiment(Experiment::default())) }
    }

    /// What a link names, or else `fallback`, with `keys` of any kind on top. A lesson's file is the fallback too.
    pub fn of_link(mut link: Link, fallback: Document, keys: Edits, plays: bool) -> Result<Self> {
        let edits = [std::mem::take(&mut link.lesson_keys), link.take_own(keys)?].concat();
        let mut document = match (link.experiment.take(), &link.lesson) {
            (Some(experiment), _) => Document::Experiment(experiment),
            (None, Some(name)) if FileKind::of(name) != FileKind::Document => {
                Document::Lesson(Lesson::built_in(name)?.1.clone())
            }
            (None, lesson) => {
                ensure!(
                    lesson.is_none() || matches!(fallback, Document::Lesson(_)),
                    "`lesson`: that file has no `[[step]]`"
                );
                fallback
            }
        };
        document.edit(&edits)?;
        let then = match &mut document {
            Document::Experiment(experiment) => {
                link.images(experiment).map(Command::PlayTo).or(plays.then_some(Command::Play))
            }
            Document::Lesson(lesson) => {
                lesson.homework |= link.homework;
                None
            }
        };
        Ok(Self {
            view: link.view,
            restages: true,
            lesson_address: link.lesson,
            lesson_keys: edits,
            then,
            ..Self::of(document)
        })
    }

    pub fn named(self, lesson_address: Option<String>) -> Self {
        Self { lesson_address: self.lesson_address.or(lesson_address), ..self }
    }
}

/// The caption of the scene that an experiment is, whatever was changed on the way.
fn caption_of(experiment: &Experiment) -> String {
    let unchanged = |experiment: &Experiment| experiment.edited(&[edit("changes", ""), edit("seed", 0)]).ok();
    let own = unchanged(experiment);
    let scene =
        SCENES.iter().find(|scene| Experiment::from_toml(scene.toml).is_ok_and(|other| unchanged(&other) == own));
    scene.map(|scene| scene.caption()).unwrap_or_default()
}

impl Client {
    pub fn open(&mut self, mut opening: Opening) -> u32 {
        (self.missing, self.refused) = (None, None);
        let command = match &mut opening.subject {
            Subject::Experiment(experiment) => Command::Open(experiment.clone()),
            Subject::Lab(name) => Command::Restore(name.clone()),
            Subject::Course(course) => {
                let stored = self.host.recall(&course.storage_key());
                if let Some(Err(error)) = stored.map(|stored| course.resume(&stored)) {
                    self.notice = Some(format!("Your earlier progress in this lesson cannot be read: {error:#}."));
                }
                Command::Open(course.stage())
            }
        };
        self.send_then(command, Sequel::Show(Box::new(opening)))
    }

    /// The page that an experiment opens on.
    pub(super) fn first_page(&self) -> Page {
        if self.history.roster.runs.iter().any(|run| !run.cell.is_empty()) { Page::Sweep } else { Page::Overview }
    }

    pub(super) fn show(&mut self, opening: Opening) -> Result<()> {
        let staging = if opening.restages { View::default().staging } else { self.view.staging.clone() };
        self.view = View { staging, page: self.first_page(), ..View::default() }.edited(&opening.view)?;
        (self.course, self.sharing, self.lesson_address, self.caption) =
            (None, None, opening.lesson_address, String::new());
        (self.lesson_keys, self.crashes) = (opening.lesson_keys, 0);
        match opening.subject {
            Subject::Course(course) => {
                self.course = Some(*course);
                return self.begin_step();
            }
            Subject::Experiment(experiment) => self.caption = caption_of(&experiment),
            Subject::Lab(_) => {}
        }
        if self.view.page == Page::Lesson {
            self.view.page = Page::Overview;
        }
        self.send_then(opening.then.unwrap_or(Command::Pause), Sequel::Settle);
        Ok(())
    }

    /// Opens what was dropped or chosen together. Loose files of one data set must come as one name.
    pub fn open_files(&mut self, names: &[String]) -> Result<()> {
        let of_kind = |kind| names.iter().filter(|name| FileKind::of(name) == kind).cloned().collect_vec();
        let (documents, labs, models, data) =
            (of_kind(FileKind::Document), of_kind(FileKind::Lab), of_kind(FileKind::Model), of_kind(FileKind::Data));
        ensure!(documents.len() + labs.len() < 2, "open one experiment, lesson or saved lab at a time");
        ensure!(!self.view.staging.locks("menus"), "this page does not open files");
        names.iter().for_each(|name| _ = self.send(Command::Offer(name.clone())));
        let is_awaited = names.iter().any(|name| Some(file_name(name)) == self.missing.as_deref());
        if let Some(name) = documents.first() {
            self.open(Opening::of(self.host.document(name)?));
        } else if let Some(name) = labs.first() {
            self.open(Opening::of_lab(name.clone()));
        } else if let Some(opening) = self.refused.take_if(|_| is_awaited) {
            self.open(*opening);
        } else {
            ensure!(models.len() <= 2, "open one checkpoint, or two of one model");
            for name in data {
                ensure!(!self.view.staging.locks("data"), "the data set is locked on this page");
                let action = Action::Set(vec![edit("data", name)]);
                self.send_then(Command::Act { entry: None, action }, Sequel::TurnTo(Page::Data));
            }
            if !models.is_empty() {
                self.send(Command::ReadModels(models));
            }
        }
        Ok(())
    }

    /// A second checkpoint of the model on show is compared with it. Our own weights also become the runs' start.
    pub(super) fn take_models(&mut self, models: Vec<(String, Model)>) -> Result<()> {
        let start = models.iter().exactly_one().ok().filter(|(_, model)| model.is_ours).map(|(path, _)| path.clone());
        let mut models = models.into_iter().map(|(_, model)| model);
        let (Some(model), second) = (models.next(), models.next()) else { return Ok(()) };
        let earlier =
            self.history.checkpoints.as_ref().map(|shown| shown.model.clone()).filter(|earlier| *earlier != model);
        let checkpoints = match second {
            Some(second) => Checkpoints::of_two(model, second)?,
            None => {
                let paired = earlier.and_then(|earlier| Checkpoints::of_two(earlier, model.clone()).ok());
                paired.unwrap_or(Checkpoints { model, truth: None })
            }
        };
        self.history.checkpoints = Some(checkpoints).filter(|checkpoints| !checkpoints.model.layers.is_empty());
        match start.filter(|_| !self.view.staging.locks("init")) {
            Some(path) => _ = self.send(Command::Act { entry: None, action: Action::Set(vec![edit("init", path)]) }),
            None => self.view.turn_to(Page::Model),
        }
        Ok(())
    }

    /// Replays the experiment in a lab that the host has started in place of one that crashed. Says whether it will.
    pub fn recover(&mut self, reason: &str) -> bool {
        self.crashes += 1;
        if self.crashes > MOST_CRASHES {
            self.history.fatal = Some(format!("It crashed {} times, last with: {reason}", self.crashes));
            return false;
        }
        // The new lab numbers its runs afresh.
        let History { roster, checkpoints, .. } = &mut self.history;
        let (roster, checkpoints) = (std::mem::take(roster), checkpoints.take());
        let images = std::mem::take(&mut self.history).most_images();
        (self.history.checkpoints, self.watch, self.view.choices.focus) = (checkpoints, None, None);
        (self.history.roster.experiment, self.view.awaited_entry) =
            (roster.experiment.clone(), Some(self.view.focused_entry));
        let waiting = self.sequels.drain().filter_map(|(ticket, sequel)| {
            if let Sequel::Show(opening) = sequel { Some((ticket, opening)) } else { None }
        });
        if let Some((_, opening)) = waiting.max_by_key(|(ticket, _)| *ticket).filter(|_| roster.runs.is_empty()) {
            self.notice = Some(format!("The lab crashed ({reason}), and has started again."));
            self.open(*opening);
            return true;
        }
        // If the replay itself is what crashes, it is not tried again.
        let replays = self.crashes == 1;
        let next = if replays { "and is replaying the experiment" } else { "at step 0" };
        self.notice = Some(format!("The lab crashed ({reason}). It has started again {next}."));
        self.send(Command::Open(roster.experiment));
        if replays {
            self.send(if roster.playing { Command::Play } else { Command::PlayTo(images) });
        }
        true
    }
}
