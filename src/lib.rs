//! normscope: train small CNNs, change the normalizer in any layer, and watch what it does.
//!
//! No module imports one below it in this list.

mod spelling;

pub mod random;

pub mod norm;

pub mod experiment;

pub mod data;

pub mod record;

pub mod findings;

pub mod plots;

pub mod view;

pub mod lesson;

pub mod net;

pub mod backend;

pub mod model;

pub mod lab;

pub mod export;

pub mod client;

pub mod ui;

#[cfg(not(target_arch = "wasm32"))]
pub mod cli;
