//! `normscope run`: trains an experiment to its end and writes the results.

use std::{
    path::Path,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::{
    arguments::{Setup, Source},
    figures::Figures,
    library_with_bar, print,
    process::{INTERRUPTED_CODE, stop_flag},
    results::Results,
    table, tell,
};
use crate::{
    experiment::{Action, Edits, is_built_in},
    export::Format,
    findings::cure,
    lab::{BlockingLab, Command, Lab, Pacing},
    lesson::Document,
    record::{RunInfo, Status, Summary},
    spelling::some_of,
    view::View,
};

/// Counted from the end of one save to the start of the next.
const SAVE_EVERY: Duration = Duration::from_secs(20);

/// The commands that set the lab up, and the view keys that come with them.
fn opening(setup: &Setup) -> Result<(Vec<Command>, Edits)> {
    let mut view = Edits::new();
    const LESSON: &str = "this is a lesson; `normscope check` runs its steps, and `normscope` alone opens it";
    let flags = &setup.flags.0;
    let experiment = match setup.source()? {
        Source::Link(mut link) => {
            ensure!(link.lesson.is_none() || link.experiment.is_some(), LESSON);
            ensure!(link.records.is_empty(), "a record is not trained here; `normscope plot` draws it");
            view = std::mem::take(&mut link.view);
            let mut experiment = link.experiment.take().unwrap_or_default();
            // A run that the app would train without end stops where the link's author did.
            let images = link.images(&experiment).filter(|images| *images > 0);
            let flags_end_it = flags.iter().any(|(key, _)| key == "steps");
            experiment
                .runs
                .iter_mut()
                .filter(|run| run.is_endless() && !flags_end_it)
                .for_each(|run| run.images = images);
            experiment
        }
        Source::Document(Document::Experiment(experiment)) => experiment,
        Source::Document(Document::Lesson(_)) => bail!(LESSON),
        Source::Other(file) => {
            bail!(
                "{} is not an experiment; give data with `--data`, a model to `normscope inspect`, and a record to `normscope plot`",
                file.name
            )
        }
        Source::Lab(lab) => {
            let (data, live) = setup.flags.for_lab()?;
            return Ok((
                vec![Command::Restore { lab, data }, Command::Act { entry: None, action: Action::Set(live) }],
                view,
            ));
        }
    };
    Ok((vec![Command::Open(experiment.overridden(flags)?)], view))
}

pub fn run(setup: &Setup, out: &Path, format: Format) -> Result<ExitCode> {
    let (opening, view) = opening(setup)?;
    let view = [view, setup.view.0.clone()].concat();
    View::default().edited(&view)?;
    let stop = stop_flag()?;
    setup.threads.pool()?.install(|| {
        pollster::block_on(async {
            let own = stop.clone();
            let (library, bar) = library_with_bar(move || !own.load(Ordering::Relaxed))?;
            let mut lab = BlockingLab::new(Lab::open(setup.backend, library, Pacing::InTurn).await?);
            for command in opening {
                let outcome = lab.ask(command).await;
                bar.finish_and_clear();
                outcome?;
            }
            describe_data(&lab);
            let step = lab.history.runs().map(|(_, history)| history.now.step).max().unwrap_or(0);
            lab.history.roster.experiment.idle_keys(&setup.flags.0, step)?.iter().for_each(tell);
            lab.notices.drain(..).for_each(tell);
            lab.view.extend(view);
            let figures = Figures::new(&lab.view, format, true)?;
            let baseline =
                figures.client.view.table_baseline.clone().or(Summary::baseline_in(&lab.history).map(str::to_owned));
            if let Some(name) =
                baseline.as_deref().filter(|name| !Summary::of(&lab.history, Some(name)).has_named_baseline())
            {
                let names = lab.history.roster.runs.iter().map(|info| &info.group).unique().collect_vec();
                bail!("`baseline`: no run or sweep value is called `{name}`; the runs are {}", some_of(&names));
            }
            let mut results = Results::start(out, &lab.history, figures)?;
            train(&mut lab, &mut results, &stop).await?;
            let saved = results.save(&mut lab, true).await;
            print(table::summary(&Summary::of(&lab.history, baseline.as_deref())));
            saved?;
            report(&lab, out, stop.load(Ordering::Relaxed))
        })
    })
}

fn describe_data(lab: &BlockingLab) {
    let own = lab.history.roster.runs.iter().map(|info| &info.settings).filter(|settings| !is_built_in(&settings.data));
    for settings in own.unique_by(|settings| (&settings.data, settings.image_size)) {
        if let Some(preview) = lab.history.preview(settings) {
            tell(format_args!("{}: {}", settings.data, [preview.summary()].iter().chain(&preview.notes).join(" ")));
        }
    }
}

async fn train(lab: &mut BlockingLab, results: &mut Results, stop: &AtomicBool) -> Result<()> {
    let total = lab.history.runs().filter_map(|(info, _)| info.last_step).sum();
    let style = ProgressStyle::with_template("{bar:36} {human_pos}/{human_len} steps on {msg}, {eta} left")?;
    let bar = ProgressBar::new(total).with_style(style).with_message(table::backend(&lab.history));
    lab.ask(Command::Play).await?;
    let mut saved = Instant::now();
    while lab.history.roster.playing && !stop.load(Ordering::Relaxed) {
        if saved.elapsed() > SAVE_EVERY {
            results.save(lab, false).await?;
            saved = Instant::now();
        }
        lab.tick().await;
        lab.notices.drain(..).for_each(|notice| bar.suspend(|| tell(notice)));
        bar.set_position(lab.history.runs().map(|(_, history)| history.now.step).sum());
    }
    bar.finish_and_clear();
    // An interrupted run is probed too, so that the metrics end at the step of the weights.
    lab.ask(Command::Pause).await.map(|_| ())
}

fn report(lab: &BlockingLab, out: &Path, was_interrupted: bool) -> Result<ExitCode> {
    let backend = table::backend(&lab.history);
    print(format_args!("Trained on {backend}. Results are in {}", out.display()));
    if was_interrupted {
        tell("interrupted: the metrics and weights so far were kept");
        return Ok(INTERRUPTED_CODE.into());
    }
    // Finding where training diverges is part of what a sweep is for.
    let counts = |info: &&RunInfo| info.cell.is_empty() || matches!(info.status, Status::Failed(_));
    let stopped = || lab.history.roster.runs.iter().filter(counts);
    let troubles = stopped().filter_map(|info| Some(format!("`{}` {}", info.name, info.status.trouble()?))).join("; ");
    if !troubles.is_empty() {
        let advice = stopped().filter_map(cure).map(|cure| cure.advice).unique().join(" ");
        bail!("{troubles}. What came before was kept. {advice}");
    }
    Ok(ExitCode::SUCCESS)
}
