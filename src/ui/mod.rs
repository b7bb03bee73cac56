//! The egui app. Views read the history and send commands; they keep no copy of the lab.

mod app;
mod card;
mod client;
mod figure;
mod findings;
mod inspector;
mod network;
mod notices;
mod pages;
mod picker;
mod pool_picture;
mod runs;
mod scenes;
mod settings;
mod theme;
mod ticks;
mod toolbar;
mod view;
mod widgets;

pub use app::App;
pub use client::{Client, Host};
pub use scenes::{SCENES, Scene};
