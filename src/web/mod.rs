//! The browser host. One module serves twice: as the app behind `<norm-scope>`, and as the lab in its worker.

mod element;
mod worker;

use wasm_bindgen::JsError;

fn js_error(error: impl Into<anyhow::Error>) -> JsError {
    JsError::new(&format!("{:#}", error.into()))
}
