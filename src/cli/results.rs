//! What `normscope run` leaves in its folder.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{
    disk::{write, write_with},
    earlier::set_aside,
};
use crate::{
    export::{card_csv, card_svg, metrics_csv, model_py},
    lab::{BlockingLab, Command},
    plots::{Card, Choices, PLOTS, Palette, READABLE_RUNS, SWEEP_METRICS, ShownRuns, Swatch, Sweep},
    record::{Record, RunId},
};

const RUN_FILES: [&str; 2] = ["weights.safetensors", "model.py"];

pub struct Results {
    out: PathBuf,
    /// The step and the number of probes at which each run's own files were last written.
    written: HashMap<RunId, (u64, usize)>,
}

impl Results {
    /// Sets earlier results aside and writes to the folder, so that one which cannot be written costs no training.
    pub fn start(out: &Path, history: &Record) -> Result<Self> {
        let names = history.roster.runs.iter().map(|info| info.name.as_str()).collect_vec();
        let inside = out.read_dir().into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
        // The folder may be the user's own, so only what a run wrote moves, or what this one would write over.
        let is_run = |folder: &PathBuf| match RUN_FILES.map(|file| out.join(folder).join(file).exists()) {
            [true, true] => true,
            has => has.contains(&true) && names.iter().any(|name| folder == Path::new(name)),
        };
        let earlier: BTreeSet<PathBuf> =
            inside.filter(is_run).chain(["metrics.csv", "lab.normscope", "plots"].map(PathBuf::from)).collect();
        set_aside(out, earlier, &names)?;
        write_with(&out.join("metrics.csv"), |file| metrics_csv(history, file))?;
        for folder in names.iter().map(|name| out.join(name)) {
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(Self { out: out.to_owned(), written: HashMap::new() })
    }

    pub async fn save(&mut self, lab: &mut BlockingLab) -> Result<()> {
        write(&self.out.join("lab.normscope"), lab.ask(Command::Save).await?.context("the lab sent no file")?)?;
        write_with(&self.out.join("metrics.csv"), |file| metrics_csv(&lab.history, file))?;
        let started = lab.history.runs().filter(|(_, history)| !history.probes.is_empty());
        for (info, reached) in
            started.map(|(info, history)| (info.clone(), (history.now.step, history.probes.len()))).collect_vec()
        {
            if self.written.insert(info.id, reached) != Some(reached) {
                let [weights, model] = RUN_FILES.map(|file| self.out.join(&info.name).join(file));
                write(&weights, lab.weights(info.id).await?)?;
                write(&model, model_py(&info)?)?;
            }
        }
        plots(&lab.history, &self.out.join("plots"))
    }
}

pub fn plot_files(name: &str) -> [String; 2] {
    ["svg", "csv"].map(|extension| format!("{name}.{extension}"))
}

/// An empty plot leaves no files, not even those of an earlier moment of this run.
pub fn plot(folder: &Path, name: &str, card: &Card, runs: &[(Swatch, String)]) -> Result<()> {
    let [svg, csv] = plot_files(name).map(|file| folder.join(file));
    if card.figures.is_empty() {
        [svg, csv].iter().for_each(|stale| _ = std::fs::remove_file(stale));
        return Ok(());
    }
    write(&svg, card_svg(card, runs))?;
    write(&csv, card_csv(card)?)
}

fn plots(history: &Record, folder: &Path) -> Result<()> {
    let entries = history.roster.experiment.runs.len();
    let choices = Choices { toggled: (READABLE_RUNS..entries).collect(), ..Choices::default() };
    let shown = |choices: &Choices| ShownRuns::new(history, choices, Palette::LIGHT).context("there are no runs");
    let together = shown(&choices)?;
    let save = |name: &str, card: Card| plot(folder, name, &card, &together.run_keys(&card));
    for (name, describe) in PLOTS {
        save(name, describe(&together))?;
        for (form, suffix) in ["mean", "deviation"].into_iter().enumerate().filter(|_| *name == "esm") {
            save(&format!("esm_{suffix}"), describe(&shown(&Choices { esm_form: Some(form), ..choices.clone() })?))?;
        }
    }
    let sweeps = (0..entries).filter(|entry| !history.roster.experiment.runs[*entry].sweep.is_empty());
    for (number, sweep) in (1..).zip(sweeps.filter_map(|entry| Sweep::find(history, entry))) {
        for (index, (_, metric, _)) in SWEEP_METRICS.iter().enumerate().unique_by(|(_, (_, metric, _))| *metric) {
            let is_measured =
                history.runs().any(|(_, run)| run.probes.last().is_some_and(|probe| probe.overall(*metric).is_some()));
            let card = if is_measured { sweep.card(&together, index, sweep.suits_map()) } else { Card::default() };
            plot(
                folder,
                &format!("sweep{}_{}", if number > 1 { number.to_string() } else { String::new() }, metric.name()),
                &card,
                &[],
            )?;
        }
    }
    Ok(())
}
