//! The app without its drawing: what it knows, what the user can ask of it, and its panels of text.

mod action;
mod controls;
mod files;
mod form;
mod html;
mod key_controls;
mod lesson_form;
mod lesson_state;
mod links;
mod messages;
mod opening;
mod own_model;
mod picked;
mod rehearsal;
mod report;
mod requests;
mod share_form;
mod teaching;
mod text_panel;

use std::{collections::HashMap, time::Duration};

pub use action::{Export, Field, Move, UserAction};
use anyhow::Result;
pub use controls::{Button, Menu, verdict_buttons};
pub use form::{Form, Item, Part, Tone};
pub use html::markdown_events;
pub use key_controls::{KeyControl, MAIN_KEYS, SECTIONS};
pub use lesson_form::lesson_form;
pub use lesson_state::LessonState;
pub use links::Sharing;
pub use messages::{Messages, Reading, plain_words};
pub use opening::Opening;
pub use picked::{FileGroup, FileKind, Picked, group_files};
pub use rehearsal::{honest_ranges, rehearse};
pub use share_form::share_form;
pub use text_panel::text_panel;

use self::{
    messages::Awaited,
    opening::Caption,
    requests::{FollowUp, Requests},
};
use crate::{
    data::name_without_folder,
    experiment::{Action, Edits, Key, Setting},
    export::Format,
    findings::{Comparison, Verdict, invitation, of_own_model, verdict},
    lab::{Command, Event, FlowWatch, Request, Watch},
    lesson::Document,
    model::Checkpoints,
    plots::{Choices, Palette, ShownRuns},
    record::{Record, Update},
    view::{Page, View},
};

/// Training repaints no more often than this, which leaves the cores to the lab.
const REPAINT_AFTER: Duration = Duration::from_millis(80);

/// What differs between the browser and the desktop.
pub trait Host {
    fn send(&self, request: Request);

    /// Offers a file to the user.
    fn save(&self, name: &str, bytes: &[u8]) -> Result<()>;

    /// The same for a picture, which the host turns into one of its [`Self::picture_formats`].
    fn save_picture(&self, name: &str, svg: &str, _format: Format) -> Result<()> {
        self.save(name, svg.as_bytes())
    }
    fn picture_formats(&self) -> &'static [Format] {
        &[Format::Svg]
    }
    /// Asks the user for files or a folder, and hands them to [`Client::open_files`] when they come.
    fn choose(&self, folder: bool) -> Result<()>;

    /// Gives up on the file that is being read.
    fn cancel_reading(&self);

    /// One of the TOML files that were handed over.
    fn document(&self, name: &str) -> Result<Document>;

    /// Keeps text on this machine, across reloads.
    fn keep(&self, key: &str, text: &str) -> Result<()>;

    fn recall(&self, key: &str) -> Option<String>;

    /// Keeps text until the browser's tab is closed. Only the web app has tabs.
    fn keep_in_tab(&self, _key: &str, _text: &str) {}

    fn recall_in_tab(&self, _key: &str) -> Option<String> {
        None
    }

    /// Keeps a saved lab for the next start. Only the desktop app asks for that.
    fn keep_lab(&self, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// The address of the folder that the web app is served from.
    fn site(&self) -> Option<String> {
        None
    }

    /// How a link should name a file that the experiment reads.
    fn locate(&self, name: &str) -> String {
        name_without_folder(name)
    }

    /// Offers the app as one page, which opens this link or lesson and holds these files. Only the web app can.
    fn save_page(&self, _link: &str, _lesson: Option<&str>, _files: Vec<String>) {}
}

/// What was on screen before something else was opened, for Undo.
struct Place {
    view: View,
    caption: Option<Caption>,
    lesson: LessonState,
}

pub struct Client {
    pub history: Record,
    pub view: View,
    pub messages: Messages,
    pub lesson: LessonState,
    /// Present while the Share panel is open.
    pub sharing: Option<Sharing>,
    /// Whether the controls and values are on screen as text.
    pub shows_text: bool,
    pub host: Box<dyn Host>,
    /// What wrote the record's model.
    checkpoints: Option<Checkpoints>,
    own_models: Option<own_model::OwnModels>,
    caption: Option<Caption>,
    /// By the ticket of the command that left each.
    places: HashMap<u32, Place>,
    /// Keys that are being typed into the text controls.
    typed_keys: String,
    requests: Requests,
    watch: Option<Watch>,
    flow_watch: FlowWatch,
    /// How often the lab has crashed on this experiment.
    crashes: u32,
}

impl Client {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self {
            history: Record::default(),
            view: View::default(),
            messages: Messages::default(),
            lesson: LessonState::default(),
            sharing: None,
            shows_text: false,
            host,
            checkpoints: None,
            own_models: None,
            caption: None,
            places: HashMap::new(),
            typed_keys: String::new(),
            requests: Requests::default(),
            watch: None,
            flow_watch: FlowWatch::default(),
            crashes: 0,
        }
    }

    /// Returns the ticket that the reply will carry.
    pub fn send(&mut self, command: Command) -> u32 {
        use Command::*;
        // What there is to undo is the opening of the records.
        if matches!(command, Undo) && self.own_models.is_some() {
            self.close_records();
            return self.send(Flush);
        }
        let is_change = command.can_be_undone() || matches!(command, SwitchTo(_) | ReadModels(_) | Undo);
        if is_change {
            self.messages.clear_error();
        }
        if is_change || matches!(command, Step(_)) {
            self.view.choices.scrub = None;
        }
        let ticket = self.requests.next_ticket();
        self.host.send(Request { ticket, command });
        ticket
    }

    fn send_then(&mut self, command: Command, follow_up: FollowUp) -> u32 {
        let ticket = self.send(command);
        self.requests.follow_ups.insert(ticket, follow_up);
        ticket
    }

    /// Changes keys in every run, and the view with them if that succeeds. A page's script is not bound by its locks.
    pub fn set(&mut self, values: Vec<Setting>, view: Edits) -> u32 {
        self.send_then(Command::Act { entry: None, action: Action::Set(values) }, FollowUp::EditView(view))
    }

    /// Whether the reader may change a key now. The past cannot be changed.
    pub fn may_change(&self, key: Key) -> bool {
        !self.view.presentation.locks(key) && self.view.choices.scrub.is_none()
    }

    fn show_checkpoints(&mut self, checkpoints: Option<Checkpoints>) {
        self.history.apply(Update::Model(checkpoints.as_ref().map(Checkpoints::record)));
        self.checkpoints = checkpoints;
    }

    /// Leaves no lesson open.
    fn take_place(&mut self) -> Place {
        Place { view: self.view.clone(), caption: self.caption.take(), lesson: std::mem::take(&mut self.lesson) }
    }

    fn return_to(&mut self, place: Place) {
        Place { view: self.view, caption: self.caption, lesson: self.lesson } = place;
    }

    /// Keeps the lesson and the view for an Undo of this command.
    fn leave_place(&mut self, ticket: u32) {
        let place = self.take_place();
        self.places.insert(ticket, place);
        self.places.retain(|ticket, _| self.history.roster.undoable.contains(ticket));
    }

    /// Has the host keep the lab for the next start.
    pub fn keep_lab(&mut self) {
        if !self.history.roster.runs.is_empty() && self.own_models.is_none() {
            self.send_then(Command::Save, FollowUp::KeepLab);
        }
    }

    /// Whether something that was asked of the lab is still to be followed up.
    pub fn is_waiting(&self) -> bool {
        !self.requests.follow_ups.is_empty()
    }

    pub fn report(&mut self, outcome: Result<impl Sized>) {
        if let Err(error) = outcome {
            self.messages.error = Some(format!("{error:#}"));
        }
    }

    /// Takes in the lab's events, and returns its replies: each a ticket and perhaps an error.
    pub fn receive(&mut self, events: Vec<Event>) -> Vec<(u32, Option<String>)> {
        let mut replies = Vec::new();
        for event in events {
            if let Event::Done { ticket, error } = &event {
                replies.push((*ticket, error.clone()));
            }
            let outcome = self.take(event);
            self.report(outcome);
        }
        self.settle();
        replies
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Update(update) => {
                self.own_models.as_mut().map_or(&mut self.history, |own| &mut own.lab_history).apply(update)
            }
            Event::Done { ticket, error } => self.conclude(ticket, error)?,
            Event::File { name, bytes } => self.host.save(&name, &bytes)?,
            Event::Saved(lab) => {
                self.requests.saved_lab =
                    lab.completed(&self.history, self.view_for_others(false).1, self.checkpoints.as_ref())?
            }
            Event::Models(models) => self.take_models(models)?,
            Event::Checkpoints(checkpoints) => self.show_checkpoints(Some(checkpoints)),
            Event::Notice(notice) => self.messages.notice = Some(notice),
            Event::Reading { name, share } => self.messages.show_reading(name, share),
            Event::Missing(name) => self.requests.missing = Some(name),
            Event::View(edits) => {
                if let Some(FollowUp::Show(opening)) = self.requests.follow_ups.values_mut().next() {
                    // Keys that came with the opening outrank the saved ones.
                    opening.view.splice(..0, edits);
                }
            }
            Event::Undone(ticket) => {
                if let Some(place) = self.places.remove(&ticket) {
                    self.return_to(place);
                }
            }
        }
        Ok(())
    }

    fn conclude(&mut self, ticket: u32, error: Option<String>) -> Result<()> {
        self.messages.end_reading();
        let missing = self.requests.missing.take().filter(|file| FileKind::of(file) != FileKind::Lab);
        match (self.requests.follow_ups.remove(&ticket), error) {
            (Some(FollowUp::Show(opening)), Some(error)) => {
                let Some(file) = missing else { anyhow::bail!(error) };
                self.messages.awaited = Some(Awaited { file, opening: *opening });
                anyhow::bail!("{error}. Choose the file, or drop it here.")
            }
            (Some(FollowUp::BeginStep(before)), Some(error)) => {
                self.lesson.course.iter_mut().for_each(|course| course.progress.clone_from(&before));
                anyhow::bail!(error)
            }
            (_, Some(error)) => anyhow::bail!(error),
            (Some(FollowUp::Show(opening)), None) => self.show(ticket, *opening)?,
            (Some(FollowUp::LeaveLesson), None) => {
                self.leave_place(ticket);
                self.view.page = Page::Overview;
            }
            (Some(FollowUp::FocusNewest), None) => {
                self.view.awaited_entry = Some(self.history.roster.experiment.runs.len() - 1);
                self.view.edits_all_runs = false;
            }
            (Some(FollowUp::BeginStep(_)), None) => {
                self.lesson.keep_progress(&*self.host);
                self.begin_step()?
            }
            (Some(FollowUp::Download), None) => {
                self.host.save("lab.normscope", &std::mem::take(&mut self.requests.saved_lab))?
            }
            (Some(FollowUp::KeepLab), None) => self.host.keep_lab(&std::mem::take(&mut self.requests.saved_lab))?,
            (Some(FollowUp::TurnTo(page)), None) => self.view.turn_to(page),
            (Some(FollowUp::EditView(edits)), None) => self.view = self.view.edited(&edits)?,
            (Some(FollowUp::Settle) | None, None) => {}
        }
        Ok(())
    }

    /// Brings all that follows from the history and the view up to date.
    pub fn settle(&mut self) {
        self.view.follow(&self.history);
        // The lab keeps a layer's activations only while the inspector looks at them.
        let run = self.view.inspects().then(|| self.shown()).flatten().map(|shown| shown.focus().lead().info.id);
        let watch = run.map(|run| Watch { run, layer: self.view.layer as u16 + 1, image: self.view.image });
        if std::mem::replace(&mut self.watch, watch) != watch {
            self.send(Command::Watch(watch));
        }
        let flows = self.view.flows().then(|| self.shown()).flatten().map(|shown| {
            let copy = self.comparison().map(|comparison| comparison.unchanged.0.id);
            FlowWatch { runs: [shown.focus().lead().info.id].into_iter().chain(copy).collect(), image: self.view.image }
        });
        let flows = flows.unwrap_or_default();
        if self.flow_watch != flows {
            self.flow_watch = flows.clone();
            self.send(Command::WatchFlow(flows));
        }
        self.conclude_step();
    }

    /// The focused run beside its unchanged copy or, in a lesson, beside the run that the step changed.
    pub fn comparison(&self) -> Option<Comparison<'_>> {
        if let ([first, second], true) = (&self.history.roster.runs[..], self.own_models.is_some()) {
            let [own, other] = if self.view.focused_entry == 0 { [first, second] } else { [second, first] };
            return Comparison::between(&self.history, &own.name, &other.name)
                .filter(|_| own.sites.len() == other.sites.len());
        }
        let Some(course) = &self.lesson.course else { return Comparison::of(&self.history, self.view.focused_entry) };
        let step = course.current().0;
        let comparison = Comparison::between(&self.history, &step.after.runs.last()?.name, step.control.as_ref()?);
        comparison.filter(|comparison| comparison.changed.0.entry == self.view.focused_entry)
    }

    /// What the last change did, or else an invitation to make one. A lesson has its own words.
    pub fn verdict(&self) -> Option<Verdict> {
        let lead = self.shown().filter(|_| self.lesson.course.is_none())?.focus().lead();
        if lead.info.is_own_model {
            return Some(of_own_model(lead.info, lead.probe));
        }
        Some(self.comparison().map_or_else(
            || invitation(lead.info, lead.probe, self.gets_a_copy()),
            |comparison| verdict(&comparison, self.view.choices.scrub),
        ))
    }

    /// The runs as an exported picture shows them.
    fn shown(&self) -> Option<ShownRuns<'_>> {
        ShownRuns::new(&self.history, &Choices { hovered_layer: None, ..self.view.choices.clone() }, Palette::LIGHT)
    }

    /// How soon to draw: at once for a reply, and in a while for more of the same training.
    pub fn repaint_delay(events: &[Event]) -> Duration {
        if events.iter().any(|event| matches!(event, Event::Done { .. })) { Duration::ZERO } else { REPAINT_AFTER }
    }
}
