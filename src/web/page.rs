//! What the page does for the app.

use anyhow::{Context, Result};
use normscope::{
    client::Host,
    data::{DROPPED, dropped_name, plain_name},
    export::{Format, PNG_SCALE},
    lab::Request,
    lesson::Document,
    net::Architecture,
};
use wasm_bindgen::prelude::*;

use super::files::from_js;

#[wasm_bindgen]
extern "C" {
    /// None of these may call back into the app before it returns.
    #[wasm_bindgen(
        typescript_type = "import('./connection.js').PageHost & { post(request: Uint8Array): void, cancelReading(): void }"
    )]
    #[derive(Clone)]
    pub type PageHost;

    #[wasm_bindgen(method)]
    fn post(this: &PageHost, request: Vec<u8>);

    #[wasm_bindgen(method)]
    fn download(this: &PageHost, name: &str, bytes: Vec<u8>);

    #[wasm_bindgen(method, js_name = downloadPng)]
    fn download_png(this: &PageHost, name: &str, svg: &str, scale: f32);
    #[wasm_bindgen(method, js_name = downloadPage)]
    fn download_page(this: &PageHost, link: &str, lesson: Option<&str>, files: Vec<String>);

    #[wasm_bindgen(method, js_name = choose)]
    fn open_chooser(this: &PageHost, folder: bool);

    #[wasm_bindgen(method, js_name = document)]
    fn document_text(this: &PageHost, name: &str) -> Option<String>;

    #[wasm_bindgen(method, catch)]
    fn store(this: &PageHost, key: &str, text: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn stored(this: &PageHost, key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(method, catch, js_name = storeInTab)]
    fn store_in_tab(this: &PageHost, key: &str, text: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch, js_name = storedInTab)]
    fn stored_in_tab(this: &PageHost, key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(method, js_name = cancelReading)]
    fn end_reader(this: &PageHost);

    #[wasm_bindgen(method, js_name = site)]
    fn site_address(this: &PageHost) -> Option<String>;

    #[wasm_bindgen(method, js_name = locate)]
    fn address_of(this: &PageHost, name: &str) -> String;

    /// The user has changed something on the canvas.
    #[wasm_bindgen(method)]
    pub fn changed(this: &PageHost);
}

/// The files that a dropped document names are the user's too.
pub fn parse_document(text: &str, address: &str) -> Result<Document> {
    let mut document = Document::parse(text, Architecture::sites_of).with_context(|| plain_name(address).to_owned())?;
    if address.starts_with(DROPPED) {
        document.files().for_each(|name| *name = dropped_name(name));
    }
    Ok(document)
}

impl Host for PageHost {
    fn send(&self, request: Request) {
        self.post(postcard::to_stdvec(&request).expect("requests serialize"));
    }

    fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.download(name, bytes.to_vec());
        Ok(())
    }

    fn save_picture(&self, name: &str, svg: &str, format: Format) -> Result<()> {
        if format == Format::Png {
            self.download_png(name, svg, PNG_SCALE)
        } else {
            self.download(name, svg.into())
        }
        Ok(())
    }

    fn picture_formats(&self) -> &'static [Format] {
        &[Format::Svg, Format::Png]
    }

    fn choose(&self, folder: bool) -> Result<()> {
        self.open_chooser(folder);
        Ok(())
    }

    fn cancel_reading(&self) {
        self.end_reader();
    }

    fn document(&self, name: &str) -> Result<Document> {
        parse_document(&self.document_text(name).unwrap_or_default(), name)
    }

    fn keep_in_tab(&self, key: &str, text: &str) {
        // Without it, a reload asks for the student's name again.
        _ = self.store_in_tab(key, text);
    }

    fn recall_in_tab(&self, key: &str) -> Option<String> {
        self.stored_in_tab(key).ok().flatten()
    }

    fn keep(&self, key: &str, text: &str) -> Result<()> {
        self.store(key, text).map_err(from_js)
    }

    fn recall(&self, key: &str) -> Option<String> {
        self.stored(key).ok().flatten()
    }

    fn site(&self) -> Option<String> {
        self.site_address()
    }

    fn locate(&self, name: &str) -> String {
        if name.starts_with(DROPPED) { name.to_owned() } else { self.address_of(name) }
    }

    fn save_page(&self, link: &str, lesson: Option<&str>, files: Vec<String>) {
        self.download_page(link, lesson, files);
    }
}
