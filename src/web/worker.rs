//! The lab inside a Web Worker. `web/worker.js` carries its messages.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use anyhow::{Context, Result};
use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::future::LocalBoxFuture;
use js_sys::{Promise, Uint8Array};
use normscope::{
    data::{Dataset, Files, file_name},
    experiment::{BackendChoice, Value},
    lab::{Command, Event, Library, Request, Store, serve},
    model::Model,
    record::{Record, Update},
};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

use super::files::{BrowserFiles, from_js, to_js};

#[wasm_bindgen]
extern "C" {
    /// What `web/worker.js` gives the lab.
    #[wasm_bindgen(
        typescript_type = "{ post(events: Uint8Array): void, breathe(): Promise<unknown>, rescued(lab: Uint8Array): void, open(name: string): Promise<unknown>, read(name: string, files: any, asModel: boolean, imageSize?: number): Promise<Uint8Array> }"
    )]
    #[derive(Clone)]
    pub type WorkerHost;

    #[wasm_bindgen(method)]
    fn post(this: &WorkerHost, events: Vec<u8>);

    #[wasm_bindgen(method)]
    fn breathe(this: &WorkerHost) -> Promise;

    #[wasm_bindgen(method)]
    fn rescued(this: &WorkerHost, lab: Vec<u8>);

    #[wasm_bindgen(method)]
    fn open(this: &WorkerHost, name: &str) -> Promise;

    #[wasm_bindgen(method)]
    fn read(this: &WorkerHost, name: &str, files: BrowserFiles, as_model: bool, image_size: Option<usize>) -> Promise;
}

struct BrowserStore {
    host: WorkerHost,
    last_opened: RefCell<Option<BrowserFiles>>,
}

impl BrowserStore {
    /// Has the readers' module read the files that were last opened.
    async fn read(&self, name: &str, as_model: bool, image_size: Option<usize>) -> Result<Vec<u8>> {
        let files = self.last_opened.take().context("no file is open")?;
        let packed =
            JsFuture::from(self.host.read(file_name(name), files, as_model, image_size)).await.map_err(from_js)?;
        Ok(Uint8Array::from(packed).to_vec())
    }
}

impl Store for BrowserStore {
    fn open(&self, name: &str) -> LocalBoxFuture<'_, Result<Files>> {
        let opening = JsFuture::from(self.host.open(name));
        Box::pin(async {
            let files: BrowserFiles = opening.await.map_err(from_js)?.unchecked_into();
            self.last_opened.replace(Some(files.clone()));
            files.files()
        })
    }

    fn dataset<'a>(
        &'a self,
        name: &'a str,
        _: Files,
        image_size: Option<usize>,
    ) -> LocalBoxFuture<'a, Result<Dataset>> {
        Box::pin(async move { Dataset::unpack(&self.read(name, false, image_size).await?) })
    }

    fn model<'a>(&'a self, name: &'a str, _: Files) -> LocalBoxFuture<'a, Result<Model>> {
        Box::pin(async move { Ok(postcard::from_bytes(&self.read(name, true, None).await?)?) })
    }
}

#[wasm_bindgen]
pub struct LabService {
    requests: UnboundedSender<Request>,
    is_rescuing: Rc<Cell<bool>>,
}

#[wasm_bindgen]
impl LabService {
    #[wasm_bindgen(constructor)]
    pub fn new(backend: &str, host: WorkerHost) -> Self {
        let (requests, inbox) = unbounded();
        let backend = BackendChoice::parse(backend);
        let is_rescuing = Rc::<Cell<bool>>::default();
        // A second copy of the page's, so that the whole lab can be saved if the page fails.
        let history = RefCell::<Record>::default();
        let own_rescuing = is_rescuing.clone();
        spawn_local(async move {
            let emit = |events: Vec<Event>| {
                host.post(postcard::to_stdvec(&events).expect("events serialize"));
                let history = &mut *history.borrow_mut();
                for event in events {
                    match event {
                        Event::Update(update) => history.apply(update),
                        Event::Saved(lab) if own_rescuing.get() => {
                            lab.completed(history, Vec::new(), None).into_iter().for_each(|bytes| host.rescued(bytes))
                        }
                        _ => {}
                    }
                }
            };
            let library = Library::new(BrowserStore { host: host.clone(), last_opened: RefCell::default() });
            match backend {
                Ok(backend) => {
                    serve(backend, library, inbox, emit, async || _ = JsFuture::from(host.breathe()).await).await
                }
                Err(error) => emit(vec![Event::Update(Update::Fatal(format!("`backend`: {error:#}")))]),
            }
        });
        Self { requests, is_rescuing }
    }

    /// Saves the lab without the page's help.
    pub fn rescue(&self) {
        self.is_rescuing.set(true);
        for command in [Command::Pause, Command::Save] {
            _ = self.requests.unbounded_send(Request { ticket: 0, command });
        }
    }

    pub fn receive(&self, request: &[u8]) -> Result<(), JsError> {
        // If the lab is gone, it has already said why.
        _ = self.requests.unbounded_send(postcard::from_bytes(request).map_err(to_js)?);
        Ok(())
    }
}
