//! The native hosts: the window, and `normscope run`.

mod arguments;
mod desktop;
mod run;
mod table;

use std::process::ExitCode;

use arguments::{Arguments, Task};
use clap::Parser;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.task {
        Some(Task::Run { setup, out }) => run::run(&setup, &out),
        None => desktop::open(&arguments.setup).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
