//! Opening experiments, lessons and labs. Nothing on screen changes until the lab has accepted them.

use anyhow::{Result, ensure};

use super::{Client, FileKind, FollowUp, LessonState, lesson_state};
use crate::{
    data::file_name,
    experiment::{Action, Edits, Experiment, Setting, Settings, Shift},
    lab::Command,
    lesson::{Course, Document, Lesson, Step},
    view::{Link, Page, SCENES, View},
};

/// After this many crashes on one experiment, the lab is left stopped.
const MOST_CRASHES: u32 = 3;

enum Subject {
    Experiment(Experiment),
    Course(Box<Course>),
    /// With the data that the user has given for it.
    Lab(String, Vec<String>),
}

pub struct Opening {
    subject: Subject,
    pub(super) view: Edits,
    /// Whether the view starts from nothing, and not from how the page presents the app.
    resets_presentation: bool,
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
            resets_presentation: false,
            lesson_address: None,
            lesson_keys: Edits::new(),
            then: Some(Command::Play),
        }
    }

    pub fn of_lab(name: String, data: Vec<String>) -> Self {
        Self { subject: Subject::Lab(name, data), ..Self::of(Document::Experiment(Experiment::default())).paused() }
    }

    pub fn paused(self) -> Self {
        Self { then: None, ..self }
    }

    /// Changes live keys as soon as it is open.
    pub fn then_set(self, values: Vec<Setting>) -> Self {
        Self { then: Some(Command::Act { entry: None, action: Action::Set(values) }), ..self }
    }

    pub fn with_view(self, view: Edits) -> Self {
        Self { view, ..self }
    }

    /// With the file that the user has given for one that was missing.
    pub(super) fn with_file(mut self, missing: &str, given: &str) -> Self {
        let mut replace = |experiment: &mut Experiment| {
            experiment.files().filter(|name| *name == missing).for_each(|name| given.clone_into(name))
        };
        match &mut self.subject {
            Subject::Experiment(experiment) => replace(experiment),
            Subject::Course(course) => {
                course.lesson.steps.iter_mut().flat_map(Step::experiments).for_each(&mut replace)
            }
            Subject::Lab(_, data) => *data = vec![given.to_owned()],
        }
        self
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
            Document::Experiment(_) if !link.at_each.is_empty() => Some(Command::PlayEachTo(link.at_each.clone())),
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
            resets_presentation: true,
            lesson_address: link.lesson,
            lesson_keys: edits,
            then,
            ..Self::of(document)
        })
    }

    /// Where its file is, if it is a lesson.
    pub fn at(self, lesson_address: Option<String>) -> Self {
        Self { lesson_address: self.lesson_address.or(lesson_address), ..self }
    }
}

/// What to look for in a built-in experiment, which holds only while it trains and tests on its own data.
pub(super) struct Caption {
    shifts: Vec<Vec<Shift>>,
    text: String,
    data: Vec<String>,
}

/// The caption of the scene that an experiment is, whatever was changed on the way.
fn caption_of(experiment: &Experiment) -> Option<Caption> {
    let unchanged = |experiment: &Experiment| {
        let run = |run: &Settings| Settings { changes: Vec::new(), probe_at: Vec::new(), seed: 0, ..run.clone() };
        experiment.runs.iter().filter(|run| run.unchanged_copy_of.is_none()).map(run).collect::<Vec<_>>()
    };
    let own = unchanged(experiment);
    let scene =
        SCENES.iter().find(|scene| Experiment::from_toml(scene.toml).is_ok_and(|other| unchanged(&other) == own))?;
    Some(Caption {
        text: scene.caption(),
        shifts: own.iter().map(|run| run.test_shift.clone()).collect(),
        data: own.into_iter().map(|run| run.data).collect(),
    })
}

impl Client {
    pub fn caption(&self) -> String {
        let Some(run) = self.history.roster.experiment.runs.get(self.view.focused_entry) else { return String::new() };
        let now = self.history.roster.runs.iter().find(|info| info.entry == self.view.focused_entry);
        let by_hand =
            now.filter(|info| info.log.by_hand().any(|change| change.action.sets(crate::experiment::Key::TestShift)));
        let shift = by_hand.map(|info| &info.settings.test_shift);
        match &self.caption {
            _ if self.own_models.is_some() => String::new(),
            Some(caption)
                if shift.is_some_and(|shift| !caption.shifts.contains(shift)) && run.train_shift.is_empty() =>
            {
                match shift.filter(|shift| !shift.is_empty()) {
                    Some(shift) => format!(
                        "Trained on the pictures as they are, and tested with {}.",
                        Setting::TestShift(shift.clone()).value_in_words()
                    ),
                    None => "Trained and tested on the pictures as they are.".to_owned(),
                }
            }
            Some(caption) if caption.data.contains(&run.data) => caption.text.clone(),
            _ if self.lesson.course.is_some()
                || run.sweep.iter().any(|axis| axis.key == crate::experiment::Key::Data) =>
            {
                String::new()
            }
            _ if run.data == Settings::default().data => "Training on Fashion-MNIST.".to_owned(),
            _ => format!("Training on {}.", file_name(&run.data)),
        }
    }

    pub fn open(&mut self, mut opening: Opening) -> u32 {
        let command = match &mut opening.subject {
            Subject::Experiment(experiment) => Command::Open(experiment.clone()),
            Subject::Lab(lab, data) => Command::Restore { lab: lab.clone(), data: data.clone() },
            Subject::Course(course) => {
                if let Err(error) = lesson_state::resume(course, &*self.host) {
                    self.messages.notice =
                        Some(format!("Your earlier progress in this lesson cannot be read: {error:#}."));
                }
                let steps = course.lesson.steps.iter().map(|step| step.after.clone()).collect();
                Command::OpenLesson { first: course.experiment(), steps }
            }
        };
        self.send_then(command, FollowUp::Show(Box::new(opening)))
    }

    /// The page that an experiment opens on.
    pub(super) fn first_page(&self) -> Page {
        if self.history.roster.runs.iter().any(|run| !run.cell.is_empty()) {
            Page::Sweep
        } else if self.has_one_run() {
            Page::Network
        } else {
            Page::Overview
        }
    }

    /// Apart from an unchanged copy, and from seeds.
    pub fn has_one_run(&self) -> bool {
        let mut runs = self.history.roster.experiment.runs.iter().filter(|run| run.unchanged_copy_of.is_none());
        runs.next().is_some_and(|run| run.sweep.is_empty()) && runs.next().is_none()
    }

    pub(super) fn show(&mut self, ticket: u32, opening: Opening) -> Result<()> {
        self.close_records();
        self.leave_place(ticket);
        let presentation =
            if opening.resets_presentation { View::default().presentation } else { self.view.presentation.clone() };
        self.view = View { presentation, page: self.first_page(), ..View::default() }.edited(&opening.view)?;
        self.sharing = None;
        self.crashes = 0;
        match opening.subject {
            Subject::Course(course) => {
                self.lesson = LessonState::open(&*self.host, *course, opening.lesson_address, opening.lesson_keys);
                return self.begin_step();
            }
            Subject::Experiment(experiment) => self.caption = caption_of(&experiment),
            Subject::Lab(..) => {}
        }
        if self.view.page == Page::Lesson {
            self.view.page = Page::Overview;
        }
        self.send_then(opening.then.unwrap_or(Command::Pause), FollowUp::Settle);
        Ok(())
    }

    /// Replays the experiment in a lab that the host has started in place of one that crashed. Says whether it will.
    pub fn recover(&mut self, reason: &str) -> bool {
        self.close_records();
        self.crashes += 1;
        self.messages.end_reading();
        if self.crashes > MOST_CRASHES {
            self.history.fatal = Some(format!("It crashed {} times, last with: {reason}", self.crashes));
            return false;
        }
        // The new lab numbers its runs afresh.
        let images = self.history.images_played();
        let experiment = self.history.experiment_with_stops();
        let old = std::mem::take(&mut self.history);
        let roster = old.roster;
        self.history.model = old.model;
        self.history.roster.experiment = roster.experiment;
        self.watch = None;
        self.flow_watch = Default::default();
        self.view.choices.focus = None;
        self.view.awaited_entry = Some(self.view.focused_entry);
        let waiting = std::mem::take(&mut self.requests.follow_ups).into_iter().filter_map(|(ticket, follow_up)| {
            if let FollowUp::Show(opening) = follow_up { Some((ticket, opening)) } else { None }
        });
        if let Some((_, opening)) = waiting.max_by_key(|(ticket, _)| *ticket).filter(|_| roster.runs.is_empty()) {
            self.messages.notice = Some(format!("The lab crashed ({reason}), and has started again."));
            self.open(*opening);
            return true;
        }
        // If the replay itself is what crashes, it is not tried again.
        let replays = self.crashes == 1;
        let next = if replays { "and is replaying the experiment" } else { "at step 0" };
        self.messages.notice = Some(format!("The lab crashed ({reason}). It has started again {next}."));
        self.send(Command::Open(experiment));
        if replays {
            self.send(if roster.playing { Command::Play } else { Command::PlayTo(images) });
        }
        true
    }
}
