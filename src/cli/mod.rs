//! The native hosts: the window, and the commands that need none.

mod arguments;
mod check;
mod desktop;
mod dialogs;
mod disk;
mod earlier;
mod figures;
mod follow;
mod inspect;
mod plot;
mod process;
mod record;
mod results;
mod run;
mod table;
mod threads;

use std::process::ExitCode;

use arguments::{Arguments, Task};
use clap::Parser;
pub use disk::write_with;
use indicatif::{ProgressBar, ProgressStyle};

use crate::lab::Library;

pub fn main() -> ExitCode {
    process::quieten_drivers();
    let arguments = Arguments::parse();
    let outcome = match arguments.task {
        Some(Task::Run { setup, out, format }) => run::run(&setup, &out, format),
        Some(Task::Plot(options)) => plot::plot(options),
        Some(Task::Inspect(options)) => inspect::inspect(&options),
        Some(Task::Check(options)) => check::check(&options),
        Some(Task::Record { folder }) => record::record(folder.as_deref()),
        None => desktop::open(&arguments.setup).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        tell(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Prints a result. A reader that has closed the pipe is no failure.
fn print(text: impl std::fmt::Display) {
    _ = std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{text}\n"));
}

/// Prints a remark. A terminal that has been closed is no failure either.
fn tell(text: impl std::fmt::Display) {
    _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{text}\n"));
}

/// Files on disk, with a bar while a large one is read. The bar is for the caller to clear.
fn library_with_bar(goes_on: impl Fn() -> bool + 'static) -> anyhow::Result<(Library, ProgressBar)> {
    const PARTS: f32 = 1000.0;
    let bar =
        ProgressBar::new(PARTS as u64).with_style(ProgressStyle::with_template("{bar:36} {percent}% reading {msg}")?);
    let own = bar.clone();
    let library = Library::from_disk_reporting(move |name, share| {
        own.set_message(name.to_owned());
        own.set_position((share * PARTS) as u64);
        goes_on()
    });
    Ok((library, bar))
}
