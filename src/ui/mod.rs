//! The egui app. Views read the client and state actions; they keep no copy of the lab.

mod app;
mod card;
mod composer;
mod data;
mod figure;
mod findings;
mod flow;
mod form;
mod frame;
mod grid;
mod inspector;
mod listing;
mod model;
mod network;
mod notices;
mod pages;
mod picker;
mod picture;
mod pool_icon;
mod pool_picture;
mod runs;
mod save_menu;
mod settings;
mod shapes;
mod summary;
mod theme;
mod toolbar;
mod widgets;

pub use app::{App, handle};
pub use listing::{Widget, list_widgets};
pub use picture::picture;
