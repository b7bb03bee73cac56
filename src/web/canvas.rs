//! The app on a canvas, as a guest: it leaves the wheel and the finger to the page until it is engaged.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use egui::Event;
use normscope::{
    client::Client,
    ui::{App, Widget, list_widgets},
};
use wasm_bindgen::JsValue;
use web_sys::HtmlCanvasElement;

use super::page::PageHost;

/// What the canvas and the page's calls share.
pub struct Shared {
    pub client: RefCell<Client>,
    pub host: PageHost,
    pub context: RefCell<Option<egui::Context>>,
    pub is_engaged: Cell<bool>,
    /// Whether the pointer is a finger, whose moves scroll the page.
    pub is_touched: Cell<bool>,
    pub magnification: Cell<f32>,
    /// What the last frame drew and how long it took, since a canvas tells a page nothing.
    pub widgets: RefCell<Vec<Widget>>,
    pub seconds: Cell<f32>,
    pub frames: Cell<u32>,
    /// Set by a test, to see what the page does after a panic.
    pub panics: Cell<bool>,
}

struct Canvas {
    app: App,
    shared: Rc<Shared>,
}

impl eframe::App for Canvas {
    fn raw_input_hook(&mut self, _: &egui::Context, input: &mut egui::RawInput) {
        if !self.shared.is_engaged.get() {
            let hovers = !self.shared.is_touched.get();
            input.events.retain(|event| match event {
                Event::MouseWheel { .. } | Event::Zoom(_) | Event::Touch { .. } | Event::PointerButton { .. } => false,
                Event::PointerMoved(_) => hovers,
                _ => true,
            });
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        let shared = &self.shared;
        shared.seconds.set(frame.info().cpu_usage.unwrap_or_default());
        shared.frames.update(|count| count + 1);
        self.app.magnification = shared.magnification.get();
        let client = &mut shared.client.borrow_mut();
        assert!(!shared.panics.get(), "a test asked for this");
        if self.app.show(ui, client) {
            shared.host.changed();
        }
    }

    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        list_widgets(context, output).into_iter().for_each(|widgets| _ = self.shared.widgets.replace(widgets));
    }
}

pub async fn start(
    runner: eframe::WebRunner,
    canvas: HtmlCanvasElement,
    shared: Rc<Shared>,
) -> Result<JsValue, JsValue> {
    let claims = || {
        let shared = shared.clone();
        Box::new(move |_: &Event| shared.is_engaged.get())
    };
    let options = eframe::WebOptions {
        dithering: false,
        should_stop_propagation: claims(),
        should_prevent_default: claims(),
        ..Default::default()
    };
    let create: eframe::AppCreator<'static> = Box::new(move |creation| {
        shared.context.replace(Some(creation.egui_ctx.clone()));
        Ok(Box::new(Canvas { app: App::new(&creation.egui_ctx), shared }))
    });
    runner.start(canvas, options, create).await.map(|()| JsValue::UNDEFINED)
}
