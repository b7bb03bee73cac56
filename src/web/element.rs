//! The calls that `web/normscope.js` builds `<norm-scope>` from.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::OnceLock,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use normscope::{
    client::{
        Client, FileKind, Form, LessonState, Opening, Part, Picked, UserAction, group_files, lesson_form, share_form,
        text_panel,
    },
    experiment::{Action, Edits, Experiment, Key, Setting, Value, edit},
    lab::{Command, Event},
    lesson::Document,
    record::Update,
    view::{Link, SCENES},
};
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use super::{
    canvas::{self, Shared},
    files::to_js,
    page::{PageHost, parse_document},
};

#[wasm_bindgen]
pub struct Scope {
    shared: Rc<Shared>,
    /// One serves every canvas in turn, since each new one would wrap the panic hook once more.
    runner: OnceLock<eframe::WebRunner>,
    /// Each form as the page last showed it, so that a press means what was on screen.
    forms: RefCell<HashMap<String, Form>>,
}

/// Reads `[key, value]` pairs, where a value is a list of texts.
fn edits_from(json: &str) -> Result<Edits> {
    let pairs: Vec<(String, Vec<String>)> = serde_json::from_str(json)?;
    Ok(pairs
        .into_iter()
        .map(|(name, items)| edit(&name, items.join(Key::find(&name).map_or(",", Key::separator))))
        .collect())
}

fn scene(name: &str) -> Result<Experiment> {
    let names = || format!("`scene` is one of {}", SCENES.iter().map(|scene| scene.file).join(", "));
    Experiment::from_toml(SCENES.iter().find(|scene| scene.file == name).with_context(names)?.toml)
}

#[wasm_bindgen(js_name = paletteCss)]
pub fn palette_css() -> String {
    normscope::plots::Palette::css()
}

/// Takes `[name, the paths in it if it is a folder]` pairs as JSON, and returns the groups to open.
#[wasm_bindgen(js_name = groupFiles)]
pub fn group_dropped(items: &str) -> Result<String, JsError> {
    let picked = |(name, paths): (String, Option<Vec<String>>)| Picked {
        kind: paths.map_or(FileKind::of(&name), |paths| FileKind::of_folder(&paths)),
        name,
    };
    Ok(serde_json::to_string(&group_files(
        &serde_json::from_str::<Vec<_>>(items)?.into_iter().map(picked).collect_vec(),
    ))?)
}

/// Methods that return a number return a ticket, which a reply from [`Scope::receive`] will carry.
#[wasm_bindgen]
impl Scope {
    #[wasm_bindgen(constructor)]
    pub fn new(host: PageHost) -> Self {
        let shared = Shared {
            client: RefCell::new(Client::new(Box::new(host.clone()))),
            host,
            context: RefCell::default(),
            is_engaged: Cell::default(),
            is_touched: Cell::default(),
            magnification: Cell::new(1.0),
            widgets: RefCell::default(),
            seconds: Cell::default(),
            frames: Cell::default(),
            panics: Cell::default(),
        };
        Self { shared: Rc::new(shared), runner: OnceLock::new(), forms: RefCell::default() }
    }

    pub fn draw(&self, canvas: HtmlCanvasElement) -> js_sys::Promise {
        let runner = self.runner.get_or_init(eframe::WebRunner::new).clone();
        wasm_bindgen_futures::future_to_promise(canvas::start(runner, canvas, self.shared.clone()))
    }

    /// Lets go of the canvas. All else stays as it is.
    pub fn undraw(&self) {
        self.runner.get().into_iter().for_each(eframe::WebRunner::destroy);
        self.shared.context.take();
    }

    fn repaint_after(&self, delay: Duration) {
        self.shared.context.borrow().iter().for_each(|context| context.request_repaint_after(delay));
    }

    pub fn engage(&self, is_engaged: bool, is_touched: bool) {
        self.shared.is_engaged.set(is_engaged);
        self.shared.is_touched.set(is_touched);
    }

    pub fn magnify(&self, magnification: f32) {
        self.shared.magnification.set(magnification);
        self.repaint_after(Duration::ZERO);
    }

    /// Runs a call on the client. An error shows on the canvas too.
    fn with_client<T>(&self, call: impl FnOnce(&mut Client) -> Result<T>) -> Result<T, JsError> {
        let client = &mut self.shared.client.borrow_mut();
        self.repaint_after(Duration::ZERO);
        self.shared.host.changed();
        let outcome =
            call(client).inspect_err(|error| client.messages.error = Some(format!("{error:#}"))).map_err(to_js);
        client.settle();
        outcome
    }

    /// Opens a link, a file or a built-in experiment, in that order of preference, with edits on top.
    /// `address` is how a link would name the file.
    pub fn open(
        &self,
        link: &str,
        file: Option<String>,
        address: Option<String>,
        scene_name: Option<String>,
        edits: &str,
        plays: bool,
    ) -> Result<u32, JsError> {
        self.with_client(|client| {
            let fallback = match file {
                Some(text) => parse_document(&text, address.as_deref().unwrap_or("`src`"))?,
                None => Document::Experiment(scene_name.as_deref().map(scene).transpose()?.unwrap_or_default()),
            };
            let opening =
                Opening::of_link(Link::parse(link).context("the link")?, fallback, edits_from(edits)?, plays)?;
            Ok(client.open(opening.at(address)))
        })
    }

    /// Opens the lab that was saved when the page failed, under the `presentation` that [`Self::status`] last gave.
    pub fn resume(&self, lab: String, presentation: &str) -> Result<u32, JsError> {
        self.with_client(|client| {
            Ok(client.open(Opening::of_lab(lab, Vec::new()).with_view(serde_json::from_str(presentation)?)))
        })
    }

    #[wasm_bindgen(js_name = keptLessonFile)]
    pub fn kept_lesson_file(&self, address: &str) -> Option<String> {
        LessonState::kept_file(&*self.shared.client.borrow().host, address)
    }

    /// Shows how much of a file has been read.
    pub fn reading(&self, name: String, share: f32) {
        self.shared.client.borrow_mut().receive(vec![Event::Reading { name, share }]);
        self.repaint_after(Client::repaint_delay(&[]));
    }

    /// Takes the view's keys as well as the experiment's.
    pub fn set(&self, edits: &str) -> Result<u32, JsError> {
        self.with_client(|client| {
            let mut own = Link::default();
            let edits = own.take_own(edits_from(edits)?)?;
            ensure!(
                Link { view: Edits::new(), ..own.clone() } == Link::default(),
                "`lesson`, `homework`, `record` and `at` are attributes only"
            );
            Ok(client.set(Setting::parse_all(&edits)?, own.view))
        })
    }

    pub fn fork(&self, edits: &str) -> Result<u32, JsError> {
        self.with_client(|client| {
            let action = Action::Set(Setting::parse_all(&edits_from(edits)?)?);
            Ok(client.send(client.fork_command(Some(action))))
        })
    }

    pub fn compare(&self, edits: &str) -> Result<u32, JsError> {
        self.with_client(|client| {
            let action = Action::Set(Setting::parse_all(&edits_from(edits)?)?);
            Ok(client.send(Command::Compare { entry: client.view.focused_entry, action }))
        })
    }

    /// The rows as JSON.
    pub fn verdict(&self) -> Result<String, JsError> {
        let client = self.shared.client.borrow();
        Ok(serde_json::to_string(
            &client.comparison().map(|comparison| comparison.differences(None)).unwrap_or_default(),
        )?)
    }

    #[wasm_bindgen(js_name = openFiles)]
    pub fn open_files(&self, files: &str) {
        // The message on the canvas, and the status, are all there is to give.
        _ = self.with_client(|client| client.open_files(&serde_json::from_str::<Vec<Picked>>(files)?));
    }

    #[wasm_bindgen(js_name = openRecord)]
    pub fn open_record(&self, address: &str) -> Result<u32, JsError> {
        self.with_client(|client| client.open_record(address))
    }

    #[wasm_bindgen(js_name = recordOffset)]
    pub fn record_offset(&self, record: u32) -> Option<f64> {
        self.shared.client.borrow_mut().record_offset(record).map(|offset| offset as f64)
    }

    #[wasm_bindgen(js_name = readRecord)]
    pub fn read_record(&self, record: u32, bytes: &[u8]) -> Result<(), JsError> {
        self.with_client(|client| client.read_record(record, bytes))
    }

    fn send(&self, command: Command) -> u32 {
        self.shared.client.borrow_mut().send(command)
    }

    pub fn play(&self) -> u32 {
        self.send(Command::Play)
    }

    pub fn pause(&self) -> u32 {
        self.send(Command::Pause)
    }

    pub fn reset(&self) -> u32 {
        self.send(Command::Reset)
    }

    pub fn undo(&self) -> u32 {
        self.send(Command::Undo)
    }

    pub fn step(&self, steps: u32) -> u32 {
        self.send(Command::Step(steps.into()))
    }

    pub fn flush(&self) -> u32 {
        self.send(Command::Flush)
    }

    pub fn suspend(&self, suspended: bool) -> u32 {
        self.send(Command::Suspend(suspended))
    }

    /// Takes in the worker's message. Returns JSON: its `replies` as `[ticket, error or null]`, and the rows of its `probes`.
    pub fn receive(&self, message: &[u8]) -> Result<String, JsError> {
        let events = postcard::from_bytes::<Vec<Event>>(message)?;
        let client = &mut *self.shared.client.borrow_mut();
        self.repaint_after(Client::repaint_delay(&events));
        let probed = events.iter().filter_map(|event| match event {
            Event::Update(Update::Probed { run, probe }) if probe.recorded => Some((*run, probe.turn)),
            _ => None,
        });
        let probed = probed.collect_vec();
        let replies = client.receive(events);
        let probes = probed.into_iter().filter_map(|(run, turn)| {
            let (info, history) = client.history.runs().find(|(info, _)| info.id == run)?;
            Some(history.probes.iter().rfind(|probe| probe.turn == turn)?.rows(&info.name).collect_vec())
        });
        #[derive(serde::Serialize)]
        struct News<Replies, Probes> {
            replies: Replies,
            probes: Probes,
        }
        Ok(serde_json::to_string(&News { replies, probes: probes.collect_vec() })?)
    }

    /// Call it once a new worker is listening. Returns whether the lab goes on.
    pub fn recover(&self, reason: &str) -> Result<bool, JsError> {
        self.with_client(|client| Ok(client.recover(reason)))
    }

    /// Shows a message on the canvas.
    pub fn complain(&self, message: String) {
        _ = self.with_client(|_| Err::<(), _>(anyhow::anyhow!(message)));
    }

    #[wasm_bindgen(js_name = isOpen)]
    pub fn is_open(&self) -> bool {
        !self.shared.client.borrow().history.roster.runs.is_empty()
    }

    pub fn fatal(&self) -> Option<String> {
        self.shared.client.borrow().history.fatal.clone()
    }

    pub fn backend(&self) -> Option<String> {
        self.shared.client.borrow().history.backend.as_ref().map(|(kind, _)| kind.show())
    }

    /// The whole state as the part of a link after `#`.
    pub fn link(&self) -> String {
        self.shared.client.borrow().whole_link(true).fragment()
    }

    /// All that the page mirrors or announces, as JSON.
    pub fn status(&self) -> String {
        let client = self.shared.client.borrow();
        let lesson = client.lesson.course.as_ref().map(|course| {
            let (step, record) = course.current();
            let correct =
                step.answer.zip(record.prediction).filter(|_| record.outcome.is_some() && !course.lesson.homework);
            json!({
                "title": course.lesson.title,
                "step": course.progress.step + 1,
                "steps": course.lesson.steps.len(),
                "prediction": record.prediction.map(|choice| choice + 1),
                "done": record.outcome.is_some(),
                "correct": correct.map(|(answer, prediction)| answer == prediction),
            })
        });
        let status = json!({
            "address": client.address(),
            "presentation": client.presentation_keys(),
            "waiting": client.is_waiting(),
            "awaitsFile": client.messages.awaits_file(),
            "playing": client.history.roster.playing,
            "undoable": client.history.roster.undoable,
            "ended": client.has_ended(),
            "error": client.history.fatal.as_ref().or(client.messages.error.as_ref()),
            "theme": client.view.presentation.theme.show(),
            "textSize": client.view.presentation.text_size.show(),
            "showsText": client.shows_text,
            "lesson": lesson,
        });
        status.to_string()
    }

    /// The HTML of each part of the `lesson`, `share` or `controls` form. Empty if it is not open.
    pub fn form(&self, name: String) -> Vec<String> {
        let client = self.shared.client.borrow();
        let form = match name.as_str() {
            "lesson" => lesson_form(&client).unwrap_or_default(),
            "share" => share_form(&client).unwrap_or_default(),
            _ => text_panel(&client),
        };
        self.forms.borrow_mut().entry(name).insert_entry(form).get().iter().map(Part::html).collect()
    }

    /// A press on an item of a form's part or, with no item, the text typed into it.
    pub fn press(&self, form: &str, part: usize, item: Option<usize>, text: String) {
        let action = self.forms.borrow().get(form).and_then(|form| form.get(part)?.action(item, text));
        self.handle(action);
    }

    #[wasm_bindgen(js_name = playOrPause)]
    pub fn play_or_pause(&self) {
        self.handle([UserAction::PlayOrPause]);
    }

    #[wasm_bindgen(js_name = closeDialogs)]
    pub fn close_dialogs(&self) {
        self.handle([UserAction::Share(None), UserAction::ShowText(false)]);
    }

    fn handle(&self, actions: impl IntoIterator<Item = UserAction>) {
        _ = self.with_client(|client| {
            actions.into_iter().for_each(|action| client.handle(action));
            Ok(())
        });
    }

    /// The rows as JSON. A value that is not finite is null there.
    pub fn metrics(&self) -> Result<String, JsError> {
        Ok(serde_json::to_string(&self.shared.client.borrow().history.rows().collect_vec())?)
    }

    /// The labelled widgets and their bounds, as JSON. Gathering starts with the first call.
    pub fn widgets(&self) -> String {
        self.shared.context.borrow().iter().for_each(egui::Context::enable_accesskit);
        self.repaint_after(Duration::ZERO);
        json!(*self.shared.widgets.borrow()).to_string()
    }

    pub fn panic(&self) {
        self.shared.panics.set(true);
        self.repaint_after(Duration::ZERO);
    }

    /// The frames drawn so far, and the last one's milliseconds.
    pub fn frames(&self) -> Vec<f64> {
        vec![self.shared.frames.get().into(), f64::from(self.shared.seconds.get()) * 1e3]
    }
}
