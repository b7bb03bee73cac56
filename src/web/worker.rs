//! The lab inside a Web Worker. `web/worker.js` carries its messages.

use std::rc::Rc;

use anyhow::anyhow;
use futures_channel::mpsc::{UnboundedSender, unbounded};
use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

use super::js_error;
use crate::{
    experiment::{BackendChoice, Value},
    lab::{Event, Library, Reader, Request, serve},
};

#[wasm_bindgen]
extern "C" {
    /// What `web/worker.js` gives the lab.
    #[wasm_bindgen(
        typescript_type = "{ post(events: Uint8Array): void, breathe(): Promise<unknown>, read(name: string): Promise<Uint8Array> }"
    )]
    pub type WorkerHost;

    #[wasm_bindgen(method)]
    fn post(this: &WorkerHost, events: Vec<u8>);

    #[wasm_bindgen(method)]
    fn breathe(this: &WorkerHost) -> Promise;

    #[wasm_bindgen(method)]
    fn read(this: &WorkerHost, name: &str) -> Promise;
}

#[wasm_bindgen]
pub struct LabService {
    requests: UnboundedSender<Request>,
}

#[wasm_bindgen]
impl LabService {
    #[wasm_bindgen(constructor)]
    pub fn new(backend: &str, host: WorkerHost) -> Result<Self, JsError> {
        console_error_panic_hook::set_once();
        let backend = BackendChoice::parse(backend).map_err(|error| js_error(error.context("`backend`")))?;
        let ((requests, inbox), host) = (unbounded(), Rc::new(host));
        let files = host.clone();
        let reader: Reader = Box::new(move |name| {
            let reading = JsFuture::from(files.read(&name));
            Box::pin(async {
                reading
                    .await
                    .map(|bytes| Uint8Array::from(bytes).to_vec())
                    .map_err(|error| anyhow!("{}", js_sys::Error::from(error).message()))
            })
        });
        spawn_local(async move {
            let emit = |events: Vec<Event>| host.post(postcard::to_stdvec(&events).expect("events serialize"));
            serve(backend, Library::new(reader), inbox, emit, async || _ = JsFuture::from(host.breathe()).await).await;
        });
        Ok(Self { requests })
    }

    pub fn receive(&self, request: &[u8]) -> Result<(), JsError> {
        // If the lab is gone, it has already said why.
        _ = self.requests.unbounded_send(postcard::from_bytes(request)?);
        Ok(())
    }
}
