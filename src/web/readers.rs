//! The readers of data and checkpoints as a WebAssembly module of their own, so that a first visit does not wait for them.

#[cfg(target_arch = "wasm32")]
mod files;

#[cfg(target_arch = "wasm32")]
mod exports {
    use normscope::{
        data::{Dataset, Files, Progress},
        model::Model,
    };
    use wasm_bindgen::prelude::*;

    use super::files::{BrowserFiles, to_js};

    /// The page cancels by ending this worker, so reading always goes on.
    fn reporting(files: BrowserFiles, report: js_sys::Function) -> anyhow::Result<Files> {
        Ok(files.files()?.reporting(Progress::new(move |share| report.call1(&JsValue::NULL, &share.into()).is_ok())))
    }

    #[wasm_bindgen(js_name = readDataset)]
    pub fn read_dataset(
        files: BrowserFiles,
        report: js_sys::Function,
        image_size: Option<usize>,
    ) -> Result<Vec<u8>, JsError> {
        reporting(files, report).and_then(|files| Dataset::read(files, image_size)?.pack()).map_err(to_js)
    }

    #[wasm_bindgen(js_name = readModel)]
    pub fn read_model(files: BrowserFiles, report: js_sys::Function) -> Result<Vec<u8>, JsError> {
        reporting(files, report).and_then(|files| Ok(postcard::to_stdvec(&Model::read(files)?)?)).map_err(to_js)
    }
}

fn main() {}
