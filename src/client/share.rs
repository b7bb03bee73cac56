//! Links to what is on screen, and the panel that offers them.

use itertools::Itertools;

use super::{Client, Export, FileKind, Form, Item, Part, Tone, UserAction};
use crate::{
    data::DROPPED,
    experiment::{Edits, Experiment, LONGEST_LINK, Value},
    export::escape,
    view::{Control, Link, Page, Panel, Presentation, TextSize, Theme, View},
};

const PANELS: [Panel; 8] = [
    Panel::Network,
    Panel::Proximity,
    Panel::StatDiff,
    Panel::Esm,
    Panel::Switch,
    Panel::Training,
    Panel::Inspector,
    Panel::Findings,
];

const ELEMENT_NEEDS: &str = "On another site, the element works only if the app's host sends `Access-Control-Allow-Origin: *`. \
    A content security policy must allow that host under `script-src`, `connect-src` and `worker-src`, with `'wasm-unsafe-eval'` for scripts and `blob:` for workers.";

/// What the author has chosen for those who open the link.
#[derive(Clone, Debug)]
pub struct Sharing {
    presentation: Presentation,
    pub(super) was_playing: bool,
    stops: bool,
    as_lesson: bool,
    as_homework: bool,
}

fn toggled<T: PartialEq + Clone>(list: &[T], item: T) -> Vec<T> {
    if list.contains(&item) {
        list.iter().filter(|own| **own != item).cloned().collect()
    } else {
        [list, &[item]].concat()
    }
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

    fn located(&self) -> Experiment {
        let mut experiment = self.history.experiment_with_stops();
        experiment.files().for_each(|name| *name = self.host.locate(name));
        experiment
    }

    /// The experiment with its changes, and the view. With `stops`, it also holds how far training has come.
    pub fn link(&self, stops: bool) -> Link {
        let experiment = self.located();
        let has_sweep = experiment.runs.iter().any(|run| !run.sweep.is_empty());
        let at = self.history.images_played() as f64 / experiment.runs[0].images_per_step() as f64;
        Link {
            at: (stops && !has_sweep).then_some(at),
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

    fn shared_link(&self, sharing: &Sharing) -> Link {
        if sharing.as_lesson {
            return self.lesson_link(sharing.presentation.clone(), sharing.as_homework);
        }
        let (view, presentation) = (self.view_for_others(true).0, sharing.presentation.clone());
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
        let (mut link, mut experiments) =
            (Link { lesson: None, ..self.shared_link(&sharing) }, vec![self.history.experiment_with_stops()]);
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

    pub fn share_form(&self) -> Option<Form> {
        let sharing = self.sharing.as_ref()?;
        let mut form = vec![Part::Heading("Share".to_owned())];
        form.extend(self.share_options(sharing));
        let (fragment, site) = (self.shared_link(sharing).fragment(), self.host.site());
        let is_local = |address: &String| {
            address.starts_with(DROPPED) || (site.is_none() && FileKind::of(address) == FileKind::Document)
        };
        if sharing.as_lesson && self.lesson.address.as_ref().is_none_or(is_local) {
            let advice = "This lesson came from a file on your machine, which a link cannot hold. Put the file beside the web app, or download it from there as one HTML file.";
            form.push(Part::Callout(Tone::Warning, advice.to_owned()));
        } else if fragment.len() > LONGEST_LINK {
            form.push(Part::Callout(
                Tone::Warning,
                "There are too many changes for a link. Save the whole lab from the File menu.".to_owned(),
            ));
        } else {
            let folder = site.clone().unwrap_or("normscope/".to_owned());
            let (page, script) = (format!("{folder}index.html#{fragment}"), escape(&format!("{folder}normscope.js")));
            let frame = format!(
                r#"<iframe src="{}" title="normscope" width="100%" height="720" style="border: 0"></iframe>"#,
                escape(&page)
            );
            let element = format!(
                "<script type=\"module\" src=\"{script}\"></script>\n<norm-scope link=\"{}\" autoplay><a href=\"{}\">Open normscope</a></norm-scope>",
                escape(&fragment),
                escape(&page)
            );
            form.extend([
                Part::Snippet("Link".to_owned(), page),
                Part::Snippet("In an iframe, on any site".to_owned(), frame),
                Part::Snippet("As an element, on the app's own site".to_owned(), element),
                Part::Note(ELEMENT_NEEDS.to_owned()),
            ]);
            let files = self.located().files().map(|name| name.clone()).collect_vec();
            if files.iter().chain(&self.lesson.address).any(|name| name.contains("://")) {
                let advice = "Its files are on another site than the app, so only the element on that site, or the HTML file, will find them.";
                form.push(Part::Callout(Tone::Warning, advice.to_owned()));
            }
            let replays = "It replays the changes that you made. On another machine the digits drift.";
            let mut notes = Vec::from_iter((!sharing.as_lesson).then_some(replays));
            notes.extend(
                site.is_none().then_some("Put the address of your copy of the web app in place of `normscope/`."),
            );
            notes.extend(files.first().map(|_| "It names your data or weights, but does not hold them."));
            form.push(Part::Note(notes.join(" ")));
        }
        let page = cfg!(target_arch = "wasm32")
            .then(|| Item::new("Download as one HTML file", UserAction::Save(Export::Page)));
        form.push(Part::Buttons(
            page.into_iter().chain([Item::new("Close", UserAction::Share(None)).on(true)]).collect(),
        ));
        Some(form)
    }

    fn share_options(&self, sharing: &Sharing) -> Form {
        let with = |label: &str, on: bool, change: &dyn Fn(&mut Sharing)| {
            let mut changed = sharing.clone();
            change(&mut changed);
            Item::new(label, UserAction::Share(Some(changed))).on(on)
        };
        let presentation = &sharing.presentation;
        let mut options = Vec::from_iter(
            self.lesson
                .course
                .as_ref()
                .map(|_| with("The lesson, not only these runs", sharing.as_lesson, &|own| own.as_lesson ^= true)),
        );
        options.push(match sharing.as_lesson {
            true => with("As homework", sharing.as_homework, &|own| own.as_homework ^= true),
            false => with("Stop where I am now", sharing.stops, &|own| own.stops ^= true),
        });
        let settings = Control::Settings;
        let toolbar = Control::Toolbar;
        options.extend([
            with("Lock the settings", presentation.lock.contains(&settings), &|own| {
                own.presentation.lock = toggled(&presentation.lock, settings)
            }),
            with("Hide the toolbar", presentation.hide.contains(&toolbar), &|own| {
                own.presentation.hide = toggled(&presentation.hide, toolbar)
            }),
            with("Large text", presentation.text_size == TextSize::Large, &|own| {
                own.presentation.text_size = presentation.text_size.other()
            }),
        ]);
        let panel = |panel: Panel| {
            with(&panel.show(), presentation.show.contains(&panel), &|own| {
                own.presentation.show = toggled(&presentation.show, panel)
            })
        };
        let theme =
            |theme: &Theme| with(&theme.show(), presentation.theme == *theme, &|own| own.presentation.theme = *theme);
        let panels =
            (!sharing.as_lesson).then(|| Part::Toggles("Only these panels".to_owned(), PANELS.map(panel).into()));
        let themes = Part::Select("Theme".to_owned(), Theme::ALL.iter().map(theme).collect());
        [Part::Toggles("Options".to_owned(), options)].into_iter().chain(panels).chain([themes]).collect()
    }
}
