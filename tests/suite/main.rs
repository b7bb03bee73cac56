//! One test binary, since each would link the whole app.

mod command_line;
mod comparing;
mod data;
mod experiments;
mod gradients;
mod live;
mod papers;
mod plots;
mod problems;
mod reference;
mod support;
mod twins;
