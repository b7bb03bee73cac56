//! Links to what is on screen, and the panel that offers them.

use itertools::Itertools;

use super::{Client, Export, FileKind, Item, Part, Sheet, Tone, Wish};
use crate::{
    data::DROPPED,
    experiment::{Edits, Experiment, LONGEST_LINK, Value},
    export::escape,
    view::{Control, Link, Page, Panel, Staging, TextSize, Theme, View},
};

const PANELS: [&str; 8] = ["network", "proximity", "statdiff", "esm", "switch", "training", "inspector", "findings"];

const ELEMENT_NEEDS: &str = "On another site, the element works only if the app's host sends `Access-Control-Allow-Origin: *`. \
    A content security policy must allow that host under `script-src`, `connect-src` and `worker-src`, with `'wasm-unsafe-eval'` for scripts and `blob:` for workers.";

/// What the author has chosen for those who open the link.
#[derive(Clone, Debug)]
pub struct Sharing {
    staging: Staging,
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
    pub(super) fn view_for_others(&self, with_staging: bool) -> (View, Edits) {
        let base = View { page: self.first_page(), ..View::default() };
        let mut view = self.view.clone();
        if !with_staging {
            view.staging = base.staging.clone();
        } else if view.page == Page::Lesson && view.has_tabs() {
            view.staging.show = view.lesson_panels.clone();
        }
        if matches!(view.page, Page::Lesson | Page::Model) {
            view.page = base.page;
        }
        let edits = view.differences_from(&base);
        (view, edits)
    }

    fn located(&self) -> Experiment {
        let mut experiment = self.history.roster.experiment.clone();
        experiment.files().for_each(|name| *name = self.host.locate(name));
        experiment
    }

    /// The experiment with its changes, and the view. With `stops`, it also holds how far training has come.
    pub fn link(&self, stops: bool) -> Link {
        let experiment = self.located();
        let has_sweep = experiment.runs.iter().any(|run| !run.sweep.is_empty());
        let at = self.history.most_images() as f64 / experiment.runs[0].images_per_step() as f64;
        Link {
            at: (stops && !has_sweep).then_some(at),
            experiment: Some(experiment),
            view: self.view_for_others(true).1,
            ..Link::default()
        }
    }

    fn lesson_link(&self, staging: Staging, homework: bool) -> Link {
        let view = View { staging, ..View::default() }.differences_from(&View::default());
        Link {
            lesson: self.lesson_address.clone(),
            lesson_keys: self.lesson_keys.clone(),
            homework,
            view,
            ..Link::default()
        }
    }

    /// All that is on screen: the lesson if there is one, and else the experiment.
    pub fn whole_link(&self, stops: bool) -> Link {
        match &self.course {
            Some(course) if self.lesson_address.is_some() => {
                self.lesson_link(self.view.staging.clone(), course.lesson.homework)
            }
            _ => self.link(stops),
        }
    }

    /// What a reload should come back to. Absent until something is open.
    pub fn address(&self) -> Option<String> {
        let is_open = !self.history.roster.runs.is_empty() && !self.is_staging();
        is_open.then(|| self.whole_link(!self.history.roster.playing).fragment())
    }

    /// The view keys that say how the page presents the app.
    pub fn staging_keys(&self) -> Edits {
        self.lesson_link(self.view.staging.clone(), false).view
    }

    pub fn sharing_now(&self) -> Sharing {
        let as_homework = self.course.as_ref().is_some_and(|course| course.lesson.homework);
        Sharing {
            staging: self.view.staging.clone(),
            was_playing: self.history.roster.playing,
            stops: true,
            as_lesson: self.course.is_some(),
            as_homework,
        }
    }

    fn shared_link(&self, sharing: &Sharing) -> Link {
        if sharing.as_lesson {
            return self.lesson_link(sharing.staging.clone(), sharing.as_homework);
        }
        let (view, staging) = (self.view_for_others(true).0, sharing.staging.clone());
        let show = if staging.show.is_empty() && self.view.has_tabs() {
            view.staging.show.clone()
        } else {
            staging.show.clone()
        };
        let view = View { staging: Staging { show, ..staging }, ..view };
        Link {
            view: view.differences_from(&View { page: self.first_page(), ..View::default() }),
            ..self.link(sharing.stops)
        }
    }

    pub(super) fn save_page(&self) {
        let sharing = self.sharing.clone().unwrap_or_else(|| self.sharing_now());
        let (mut link, mut experiments) =
            (Link { lesson: None, ..self.shared_link(&sharing) }, vec![self.history.roster.experiment.clone()]);
        let lesson = self.course.as_ref().filter(|_| sharing.as_lesson).map(|course| &course.lesson);
        match lesson {
            Some(lesson) => {
                link.lesson = Some("lesson.toml".to_owned());
                experiments = lesson.steps.iter().map(|step| step.stages[1].clone()).collect();
            }
            None => link.experiment = Some(experiments[0].clone()),
        }
        let files = experiments.iter_mut().flat_map(Experiment::files).map(|name| name.clone()).unique().collect();
        self.host.save_page(&link.fragment(), lesson.map(|lesson| lesson.source.as_str()), files);
    }

    pub fn share_sheet(&self) -> Option<Sheet> {
        let sharing = self.sharing.as_ref()?;
        let mut sheet = vec![Part::Heading("Share".to_owned())];
        sheet.extend(self.share_options(sharing));
        let (fragment, site) = (self.shared_link(sharing).fragment(), self.host.site());
        let is_local = |address: &String| {
            address.starts_with(DROPPED) || (site.is_none() && FileKind::of(address) == FileKind::Document)
        };
        if sharing.as_lesson && self.lesson_address.as_ref().is_none_or(is_local) {
            let advice = "This lesson came from a file on your machine, which a link cannot hold. Put the file beside the web app, or download it from there as one HTML file.";
            sheet.push(Part::Callout(Tone::Warning, advice.to_owned()));
        } else if fragment.len() > LONGEST_LINK {
            sheet.push(Part::Callout(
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
            sheet.extend([
                Part::Snippet("Link".to_owned(), page),
                Part::Snippet("In an iframe, on any site".to_owned(), frame),
                Part::Snippet("As an element, on the app's own site".to_owned(), element),
                Part::Note(ELEMENT_NEEDS.to_owned()),
            ]);
            let files = self.located().files().map(|name| name.clone()).collect_vec();
            if files.iter().chain(&self.lesson_address).any(|name| name.contains("://")) {
                let advice = "Its files are on another site than the app, so only the element on that site, or the HTML file, will find them.";
                sheet.push(Part::Callout(Tone::Warning, advice.to_owned()));
            }
            let replays = "It replays the changes that you made. On another machine the digits drift.";
            let mut notes = Vec::from_iter((!sharing.as_lesson).then_some(replays));
            notes.extend(
                site.is_none().then_some("Put the address of your copy of the web app in place of `normscope/`."),
            );
            notes.extend(files.first().map(|_| "It names your data or weights, but does not hold them."));
            sheet.push(Part::Note(notes.join(" ")));
        }
        let page =
            cfg!(target_arch = "wasm32").then(|| Item::new("Download as one HTML file", Wish::Save(Export::Page)));
        sheet.push(Part::Buttons(page.into_iter().chain([Item::new("Close", Wish::Share(None)).on(true)]).collect()));
        Some(sheet)
    }

    fn share_options(&self, sharing: &Sharing) -> Sheet {
        let with = |label: &str, on: bool, change: &dyn Fn(&mut Sharing)| {
            let mut changed = sharing.clone();
            change(&mut changed);
            Item::new(label, Wish::Share(Some(changed))).on(on)
        };
        let staging = &sharing.staging;
        let mut options = Vec::from_iter(
            self.course
                .as_ref()
                .map(|_| with("The lesson, not only these runs", sharing.as_lesson, &|own| own.as_lesson ^= true)),
        );
        options.push(match sharing.as_lesson {
            true => with("As homework", sharing.as_homework, &|own| own.as_homework ^= true),
            false => with("Stop where I am now", sharing.stops, &|own| own.stops ^= true),
        });
        let (settings, toolbar) = (Control("settings"), Control("toolbar"));
        options.extend([
            with("Lock the settings", staging.lock.contains(&settings), &|own| {
                own.staging.lock = toggled(&staging.lock, settings)
            }),
            with("Hide the toolbar", staging.hide.contains(&toolbar), &|own| {
                own.staging.hide = toggled(&staging.hide, toolbar)
            }),
            with("Large text", staging.text_size == TextSize::Large, &|own| {
                own.staging.text_size = staging.text_size.other()
            }),
        ]);
        let panel = |name| {
            with(name, staging.show.contains(&Panel(name)), &|own| {
                own.staging.show = toggled(&staging.show, Panel(name))
            })
        };
        let theme = |theme: &Theme| with(&theme.show(), staging.theme == *theme, &|own| own.staging.theme = *theme);
        let panels =
            (!sharing.as_lesson).then(|| Part::Toggles("Only these panels".to_owned(), PANELS.map(panel).into()));
        let themes = Part::Select("Theme".to_owned(), Theme::ALL.iter().map(theme).collect());
        [Part::Toggles("Options".to_owned(), options)].into_iter().chain(panels).chain([themes]).collect()
    }
}
