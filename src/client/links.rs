//! Links to what is on screen.

use itertools::Itertools;

use super::Client;
use crate::{
    experiment::{Edits, Experiment},
    record::Status,
    view::{Link, Page, Presentation, View},
};

/// What the author has chosen for those who open the link.
#[derive(Clone, Debug)]
pub struct Sharing {
    pub(super) presentation: Presentation,
    pub(super) was_playing: bool,
    pub(super) stops: bool,
    pub(super) as_lesson: bool,
    pub(super) as_homework: bool,
}

impl Client {
    /// The view without what only this app has, a lesson or a checkpoint, and its keys.
    pub(super) fn view_for_others(&self, with_presentation: bool) -> (View, Edits) {
        let base = View { page: self.first_page(), ..View::default() };
        let mut view = self.view.clone();
        if !with_presentation {
            view.presentation = base.presentation.clone();
        } else if view.page == Page::Lesson && view.has_tabs() {
            view.presentation.show = view.lesson_panels.clone();
        }
        if matches!(view.page, Page::Lesson | Page::Model) {
            view.page = base.page;
        }
        let edits = view.differences_from(&base);
        (view, edits)
    }

    pub(super) fn located(&self) -> Experiment {
        let mut experiment = self.history.experiment_with_stops();
        experiment.files().for_each(|name| *name = self.host.locate(name));
        experiment
    }

    /// The experiment with its changes, and the view. With `stops`, it also holds how far training has come.
    pub fn link(&self, stops: bool) -> Link {
        let experiment = self.located();
        let has_sweep = experiment.runs.iter().any(|run| !run.sweep.is_empty());
        let at = self.history.images_played() as f64 / experiment.runs[0].images_per_step() as f64;
        let played = self.history.images_played();
        let is_behind =
            self.history.runs().any(|(info, run)| info.status == Status::Running && run.now.images < played);
        let furthest = |entry: usize| {
            self.history
                .runs()
                .filter(|(info, _)| info.entry == entry)
                .map(|(_, run)| run.now.images)
                .max()
                .unwrap_or(0)
        };
        Link {
            at: (stops && !has_sweep).then_some(at),
            at_each: (0..experiment.runs.len()).filter(|_| stops && !has_sweep && is_behind).map(furthest).collect(),
            experiment: Some(experiment),
            view: self.view_for_others(true).1,
            ..Link::default()
        }
    }

    fn lesson_link(&self, presentation: Presentation, homework: bool) -> Link {
        let view = View { presentation, ..View::default() }.differences_from(&View::default());
        Link {
            lesson: self.lesson.address.clone(),
            lesson_keys: self.lesson.keys.clone(),
            homework,
            view,
            ..Link::default()
        }
    }

    /// All that is on screen: the lesson if there is one, and else the experiment.
    pub fn whole_link(&self, stops: bool) -> Link {
        if let Some(own) = &self.own_models {
            return Link {
                records: own.addresses(),
                view: self.view.differences_from(&View::default()),
                ..Link::default()
            };
        }
        match &self.lesson.course {
            Some(course) if self.lesson.address.is_some() => {
                self.lesson_link(self.view.presentation.clone(), course.lesson.homework)
            }
            _ => self.link(stops),
        }
    }

    /// What a reload should come back to. Absent until something is open.
    pub fn address(&self) -> Option<String> {
        let is_open = !self.history.roster.runs.is_empty() && !self.requests.is_opening();
        is_open.then(|| self.whole_link(!self.history.roster.playing).fragment())
    }

    /// The view keys that say how the page presents the app.
    pub fn presentation_keys(&self) -> Edits {
        self.lesson_link(self.view.presentation.clone(), false).view
    }

    pub fn sharing_now(&self) -> Sharing {
        let as_homework = self.lesson.course.as_ref().is_some_and(|course| course.lesson.homework);
        Sharing {
            presentation: self.view.presentation.clone(),
            was_playing: self.history.roster.playing,
            stops: true,
            as_lesson: self.lesson.course.is_some(),
            as_homework,
        }
    }

    pub(super) fn shared_link(&self, sharing: &Sharing) -> Link {
        if sharing.as_lesson {
            return self.lesson_link(sharing.presentation.clone(), sharing.as_homework);
        }
        let view = self.view_for_others(true).0;
        let presentation = sharing.presentation.clone();
        let show = if presentation.show.is_empty() && self.view.has_tabs() {
            view.presentation.show.clone()
        } else {
            presentation.show.clone()
        };
        let view = View { presentation: Presentation { show, ..presentation }, ..view };
        Link {
            view: view.differences_from(&View { page: self.first_page(), ..View::default() }),
            ..self.link(sharing.stops)
        }
    }

    pub(super) fn save_page(&self) {
        let sharing = self.sharing.clone().unwrap_or_else(|| self.sharing_now());
        let mut link = Link { lesson: None, ..self.shared_link(&sharing) };
        let mut experiments = vec![self.history.experiment_with_stops()];
        let lesson = self.lesson.course.as_ref().filter(|_| sharing.as_lesson).map(|course| &course.lesson);
        match lesson {
            Some(lesson) => {
                link.lesson = Some("lesson.toml".to_owned());
                experiments = lesson.steps.iter().map(|step| step.after.clone()).collect();
            }
            None => link.experiment = Some(experiments[0].clone()),
        }
        let files = experiments.iter_mut().flat_map(Experiment::files).map(|name| name.clone()).unique().collect();
        self.host.save_page(&link.fragment(), lesson.map(|lesson| lesson.source.as_str()), files);
    }
}
