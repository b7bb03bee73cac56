//! `normscope run`: trains an experiment to its end and writes the results.

use std::{
    io::Write,
    path::Path,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::{arguments::Setup, table};
use crate::{
    backend::Backend,
    export::{metrics_csv, write_atomically},
    lab::{Command, Desk, Library, Pacing, RunInfo, Status},
};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// What a shell reports for a program ended by Ctrl-C.
const INTERRUPTED_CODE: u8 = 130;

pub fn run(setup: &Setup, out: &Path) -> Result<ExitCode> {
    let experiment = setup.experiment()?;
    ctrlc::set_handler(|| {
        // A second Ctrl-C does not wait for the files.
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED_CODE.into());
        }
    })?;
    setup.thread_pool()?.install(|| {
        pollster::block_on(async {
            let mut desk = Desk::new(Backend::open(setup.backend).await?, Library::from_disk(), Pacing::InTurn);
            desk.ask(Command::Open(experiment)).await?;
            // Before training, so that an unwritable folder costs no results.
            for (info, _) in desk.history.runs() {
                let folder = out.join(&info.name);
                std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            }
            train(&mut desk).await?;
            save(&mut desk, out).await?;
            report(&desk, out)
        })
    })
}

async fn train(desk: &mut Desk) -> Result<()> {
    let total = desk.history.runs().filter_map(|(info, _)| info.last_step).sum();
    let style = ProgressStyle::with_template("{bar:36} {human_pos}/{human_len} steps on {msg}, {eta} left")?;
    let bar = ProgressBar::new(total).with_style(style).with_message(table::backend(&desk.history));
    desk.ask(Command::Play).await?;
    while desk.history.roster.playing && !INTERRUPTED.load(Ordering::Relaxed) {
        desk.tick().await;
        bar.set_position(desk.history.runs().map(|(_, history)| history.now.step).sum());
    }
    bar.finish_and_clear();
    Ok(())
}

async fn save(desk: &mut Desk, out: &Path) -> Result<()> {
    write_atomically(&out.join("metrics.csv"), &metrics_csv(&desk.history)?)?;
    // A run that Ctrl-C kept from starting has nothing to put in place of an earlier result.
    let started = desk.history.runs().filter(|(_, history)| !history.probes.is_empty());
    for (id, name) in started.map(|(info, _)| (info.id, info.name.clone())).collect_vec() {
        let bytes = desk.ask(Command::ExportWeights(id)).await?.context("the lab sent no weights")?;
        write_atomically(&out.join(name).join("weights.safetensors"), &bytes)?;
    }
    Ok(())
}

fn report(desk: &Desk, out: &Path) -> Result<ExitCode> {
    // The files are written by now, so a closed pipe is no failure.
    _ = writeln!(
        std::io::stdout(),
        "{}\nTrained on {}. Results are in {}",
        table::summary(&desk.history),
        table::backend(&desk.history),
        out.display()
    );
    if INTERRUPTED.load(Ordering::Relaxed) {
        eprintln!("interrupted: the metrics and weights so far were kept");
        return Ok(INTERRUPTED_CODE.into());
    }
    // Finding where training diverges is part of what a sweep is for.
    let counts = |info: &&RunInfo| info.cell.is_empty() || matches!(info.status, Status::Failed(_));
    let troubles = desk
        .history
        .roster
        .runs
        .iter()
        .filter(counts)
        .filter_map(|info| Some(format!("`{}` {}", info.name, info.status.trouble()?)))
        .join("; ");
    if !troubles.is_empty() {
        bail!("{troubles}. What came before was kept; for divergence, try a lower `lr`");
    }
    Ok(ExitCode::SUCCESS)
}
