//! One test binary, since each would link the whole app.

mod command_line;
mod comparing;
mod data;
mod endurance;
mod experiments;
mod exports;
mod faults;
mod fuzz;
mod gradients;
mod imports;
mod lessons;
mod links;
mod live;
mod misreads;
mod models;
mod nothing_lost;
mod papers;
mod plots;
mod problems;
mod properties;
mod reference;
mod rules;
mod saved;
mod support;
mod twins;
mod user;
