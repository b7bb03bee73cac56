//! The project's chores: `cargo xtask <task>`.

mod bench;
mod checks;
mod dist;
mod python;
mod serve;
mod tools;
mod wheel;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
enum Task {
    /// Build the web app into dist/
    Dist,
    /// Build the web app and serve it on this machine
    Serve {
        /// The port [default: 8080, or a free one if that is taken]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Build the Python package into target/wheels/
    Wheel,
    /// Check formatting, lints and types, then run the Rust, browser and Python tests
    Test,
    /// Time training beside PyTorch and the browser's peers
    Bench(bench::Options),
}

fn main() -> Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    match task {
        Task::Dist => dist::build(&shell).map(|_| ()),
        Task::Serve { port } => serve::serve(&dist::build(&shell)?, port),
        Task::Wheel => wheel::build(&shell).map(|_| ()),
        Task::Test => checks::run(&shell),
        Task::Bench(options) => bench::run(&shell, &options),
    }
}
