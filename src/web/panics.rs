//! Tells the page or the worker of a panic, after which this instance of the module cannot be trusted.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;

thread_local! {
    /// A panic hook can capture nothing of JavaScript's.
    static REPORT: RefCell<Option<js_sys::Function>> = const { RefCell::new(None) };
}

#[wasm_bindgen(js_name = reportPanics)]
pub fn report_panics(#[wasm_bindgen(unchecked_param_type = "(reason: string) => void")] report: js_sys::Function) {
    REPORT.set(Some(report));
    std::panic::set_hook(Box::new(|panic| {
        REPORT.with_borrow(|report| {
            report.iter().for_each(|report| _ = report.call1(&JsValue::NULL, &panic.to_string().into()))
        })
    }));
}
