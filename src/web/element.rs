//! The app on a canvas, with the calls that `web/normscope.js` builds `<norm-scope>` from.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use super::js_error;
use crate::{
    experiment::{Action, Edits, Experiment, Key, Value, edit},
    lab::{Command, Event, Request},
    ui::{App, Client, Host, SCENES},
};

#[wasm_bindgen]
extern "C" {
    /// What `web/normscope.js` gives the app.
    #[wasm_bindgen(
        typescript_type = "{ post(request: Uint8Array): void, download(name: string, bytes: Uint8Array): void, chooseFile(): void }"
    )]
    pub type PageHost;

    #[wasm_bindgen(method)]
    fn post(this: &PageHost, request: Vec<u8>);

    #[wasm_bindgen(method)]
    fn download(this: &PageHost, name: &str, bytes: Vec<u8>);

    #[wasm_bindgen(method, js_name = chooseFile)]
    fn open_chooser(this: &PageHost);
}

impl Host for PageHost {
    fn send(&self, request: Request) {
        self.post(postcard::to_stdvec(&request).expect("requests serialize"));
    }

    fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.download(name, bytes.to_vec());
        Ok(())
    }

    fn choose_file(&self) {
        self.open_chooser();
    }
}

/// What the last frame drew, since a canvas tells a page nothing.
#[derive(Default)]
struct LastFrame {
    widgets: RefCell<Vec<serde_json::Value>>,
    seconds: Cell<f32>,
    count: Cell<u32>,
}

struct Canvas {
    app: App,
    last_frame: Rc<LastFrame>,
}

impl eframe::App for Canvas {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        self.last_frame.seconds.set(frame.info().cpu_usage.unwrap_or_default());
        self.last_frame.count.update(|count| count + 1);
        self.app.show(ui);
    }

    fn output_hook(&mut self, _: &egui::Context, output: &mut egui::FullOutput) {
        let Some(tree) = &output.platform_output.accesskit_update else { return };
        let described = tree.nodes.iter().filter_map(|(_, node)| {
            let (label, bounds) = (node.label().or(node.value())?, node.bounds()?);
            Some(json!({ "label": label, "x": bounds.x0, "y": bounds.y0, "width": bounds.width(), "height": bounds.height() }))
        });
        self.last_frame.widgets.replace(described.collect());
    }
}

#[wasm_bindgen]
pub struct Scope {
    runner: eframe::WebRunner,
    client: Rc<RefCell<Client>>,
    context: Rc<RefCell<egui::Context>>,
    last_frame: Rc<LastFrame>,
}

/// Reads `[key, value]` pairs, where a value is text or a list of texts.
fn edits_from(json: &str) -> Result<Edits> {
    let pairs: Vec<(String, Vec<String>)> = serde_json::from_str(json)?;
    pairs.into_iter().map(|(name, items)| Ok(edit(&name, items.join(Key::find(&name)?.separator)))).collect()
}

/// Methods that return a number return a ticket, which a reply from [`Scope::receive`] will carry.
#[wasm_bindgen]
impl Scope {
    #[wasm_bindgen(constructor)]
    pub fn new(host: PageHost) -> Self {
        let client = Rc::new(RefCell::new(Client::new(Box::new(host))));
        Self { runner: eframe::WebRunner::new(), client, context: Rc::default(), last_frame: Rc::default() }
    }

    pub fn draw(&self, canvas: HtmlCanvasElement) -> js_sys::Promise {
        let (runner, client, context, last_frame) =
            (self.runner.clone(), self.client.clone(), self.context.clone(), self.last_frame.clone());
        let create: eframe::AppCreator<'static> = Box::new(move |creation| {
            context.replace(creation.egui_ctx.clone());
            Ok(Box::new(Canvas { app: App::new(&creation.egui_ctx, client), last_frame }))
        });
        let options = eframe::WebOptions { dithering: false, ..Default::default() };
        wasm_bindgen_futures::future_to_promise(async move {
            runner.start(canvas, options, create).await.map(|()| JsValue::UNDEFINED)
        })
    }

    pub fn destroy(&self) {
        self.runner.destroy();
    }

    /// Runs a call on the client. An error shows on the canvas too.
    fn with_client<T>(&self, call: impl FnOnce(&mut Client) -> Result<T>) -> Result<T, JsError> {
        let client = &mut self.client.borrow_mut();
        self.context.borrow().request_repaint();
        call(client).inspect_err(|error| client.error = Some(format!("{error:#}"))).map_err(js_error)
    }

    /// Opens a link, a file or a built-in experiment, in that order of preference, with edits on top.
    pub fn open(
        &self,
        link: Option<String>,
        file: Option<Vec<u8>>,
        scene: Option<String>,
        edits: &str,
    ) -> Result<u32, JsError> {
        self.with_client(|client| {
            let (experiment, caption) = match (link, file, scene) {
                (Some(link), ..) => (Experiment::from_link(&link).context("the link")?, String::new()),
                (_, Some(bytes), _) => (Experiment::from_bytes(&bytes).context("`src`")?, String::new()),
                (.., Some(name)) => {
                    let names = || SCENES.iter().map(|scene| scene.file).join(", ");
                    let scene = SCENES
                        .iter()
                        .find(|scene| scene.file == name)
                        .with_context(|| format!("`scene` is one of {}", names()))?;
                    (Experiment::from_toml(scene.toml)?, scene.caption())
                }
                _ => (Experiment::default(), String::new()),
            };
            Ok(client.open(experiment.edited(&edits_from(edits)?)?, caption))
        })
    }

    pub fn set(&self, edits: &str) -> Result<u32, JsError> {
        self.with_client(
            |client| Ok(client.send(Command::Act { entry: None, action: Action::Set(edits_from(edits)?) })),
        )
    }

    #[wasm_bindgen(js_name = openFile)]
    pub fn open_file(&self, name: &str, bytes: Vec<u8>) {
        // Nobody waits for this, so the message on the canvas is all there is to give.
        _ = self.with_client(|client| client.open_file(name, Some(bytes)).with_context(|| name.to_owned()));
    }

    fn send(&self, command: Command) -> u32 {
        self.client.borrow_mut().send(command)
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

    pub fn step(&self, steps: u32) -> u32 {
        self.send(Command::Step(steps.into()))
    }

    pub fn flush(&self) -> u32 {
        self.send(Command::Flush)
    }

    /// Takes in the worker's message, and returns its replies as JSON: `[ticket, error or null]` pairs.
    pub fn receive(&self, message: &[u8]) -> Result<String, JsError> {
        let events: Vec<Event> = postcard::from_bytes(message)?;
        self.context.borrow().request_repaint_after(Client::repaint_delay(&events));
        Ok(serde_json::to_string(&self.client.borrow_mut().receive(events))?)
    }

    /// Shows a message on the canvas. A fatal one stays.
    pub fn complain(&self, message: String, fatal: bool) {
        let client = &mut *self.client.borrow_mut();
        *if fatal { &mut client.history.fatal } else { &mut client.error } = Some(message);
        self.context.borrow().request_repaint();
    }

    pub fn fatal(&self) -> Option<String> {
        self.client.borrow().history.fatal.clone()
    }

    pub fn backend(&self) -> Option<String> {
        self.client.borrow().history.backend.as_ref().map(|(kind, _)| kind.show())
    }

    /// The rows as JSON. A value that is not finite is null there.
    pub fn metrics(&self) -> Result<String, JsError> {
        Ok(serde_json::to_string(&self.client.borrow().history.rows().collect_vec())?)
    }

    /// The labelled widgets and their bounds, as JSON. Gathering starts with the first call.
    pub fn widgets(&self) -> String {
        self.context.borrow().enable_accesskit();
        self.context.borrow().request_repaint();
        json!(*self.last_frame.widgets.borrow()).to_string()
    }

    /// The frames drawn so far, and the last one's milliseconds.
    pub fn frames(&self) -> Vec<f64> {
        vec![self.last_frame.count.get().into(), f64::from(self.last_frame.seconds.get()) * 1e3]
    }
}
