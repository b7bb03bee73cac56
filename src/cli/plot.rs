//! `normscope plot`: draws panels from a saved lab, a record or a checkpoint.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pollster::block_on;

use super::{
    arguments::ViewFlags, figures::Figures, follow::Follower, inspect::read_checkpoints, library_with_bar, print,
};
use crate::{
    backend::Backend,
    client::{FileKind, Picked},
    experiment::Value,
    export::Format,
    lab::{BlockingLab, Command, Lab, Pacing},
    model::DEFAULT_EPS,
    record::Update,
};

#[derive(clap::Args)]
pub struct Options {
    /// A saved lab or the folder that `run` wrote, one or more records of your own model, or one or two checkpoints
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
    /// The folder for the pictures. Each panel in `--show` gives one; without it, every plot does.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// `svg`, `png` or `pdf`
    #[arg(long, default_value = "svg", value_parser = Format::parse)]
    format: Format,
    /// Where a saved lab's data is now
    #[arg(long, value_name = "FILE")]
    data: Option<String>,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn plot(Options { sources, out, format, data, view }: Options) -> Result<ExitCode> {
    for source in &sources {
        source.metadata().with_context(|| source.display().to_string())?;
    }
    let lab_in = |source: PathBuf| Some(source.join("lab.normscope")).filter(|lab| lab.exists()).unwrap_or(source);
    let sources = sources.into_iter().map(lab_in).collect_vec();
    let picked = Picked::on_disk(&sources);
    let mut figures = Figures::new(&view.0, format, false)?;
    let written = match (picked.iter().map(|file| file.kind).all_equal_value(), &sources[..]) {
        (Ok(FileKind::Lab), [_]) => block_on(async {
            let (library, bar) = library_with_bar(|| true)?;
            let mut lab = BlockingLab::new(Lab::new(Backend::cpu(), library, Pacing::InTurn));
            let restored = lab.ask(Command::Restore { lab: picked[0].name.clone(), data: Vec::from_iter(data) }).await;
            bar.finish_and_clear();
            restored?;
            lab.history.apply(Update::Model(lab.checkpoints.as_ref().map(|checkpoints| checkpoints.record())));
            let view = [lab.view.clone(), view.0].concat();
            Figures::new(&view, format, false)?.of_lab(&mut lab, &out, true).await
        })?,
        (Ok(FileKind::Record), _) => {
            sources.iter().try_for_each(|source| Follower::open(&mut figures.client, source).map(drop))?;
            ensure!(figures.client.history.roster.runs.len() == sources.len(), "a record has no probe yet");
            figures.client.view = figures.client.view.edited(&view.0)?;
            figures.client.settle();
            figures.write(&out)?
        }
        (Ok(FileKind::Model), [first, rest @ ..]) if rest.len() < 2 => {
            figures.client.history.model = Some(read_checkpoints(first, rest.first(), DEFAULT_EPS)?.record());
            figures.write(&out)?
        }
        (Ok(FileKind::Document), _) => {
            bail!("an experiment must be trained first; `normscope run` does that, and takes the same flags")
        }
        _ => bail!("give one saved lab, one or more records, or one or two checkpoints"),
    };
    print(format_args!("Wrote {} in {}", written.join(", "), out.display()));
    Ok(ExitCode::SUCCESS)
}
