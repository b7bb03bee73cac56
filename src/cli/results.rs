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
    figures::Figures,
};
use crate::{
    export::{metrics_csv, model_py, runs_csv, summary_csv, summary_latex, summary_markdown},
    lab::{BlockingLab, Command},
    record::{Record, RunId, Summary},
};

const RUN_FILES: [&str; 2] = ["weights.safetensors", "model.py"];

const TABLE_FILES: [&str; 4] = ["summary.csv", "summary.md", "summary.tex", "runs.csv"];

pub struct Results {
    figures: Figures,
    out: PathBuf,
    /// The step and the number of probes at which each run's own files were last written.
    written: HashMap<RunId, (u64, usize)>,
}

impl Results {
    /// Sets earlier results aside and writes to the folder, so that one which cannot be written costs no training.
    pub fn start(out: &Path, history: &Record, figures: Figures) -> Result<Self> {
        let names = history.roster.runs.iter().map(|info| info.name.as_str()).collect_vec();
        let inside = out.read_dir().into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
        // The folder may be the user's own, so only what a run wrote moves, or what this one would write over.
        let is_run = |folder: &PathBuf| match RUN_FILES.map(|file| out.join(folder).join(file).exists()) {
            [true, true] => true,
            has => has.contains(&true) && names.iter().any(|name| folder == Path::new(name)),
        };
        let earlier: BTreeSet<PathBuf> = inside
            .filter(is_run)
            .chain(["metrics.csv", "lab.normscope", "plots"].into_iter().chain(TABLE_FILES).map(PathBuf::from))
            .collect();
        set_aside(out, earlier, &names)?;
        write_with(&out.join("metrics.csv"), |file| metrics_csv(history, file))?;
        for folder in names.iter().map(|name| out.join(name)) {
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(Self { figures, out: out.to_owned(), written: HashMap::new() })
    }

    pub async fn save(&mut self, lab: &mut BlockingLab, has_ended: bool) -> Result<()> {
        write(&self.out.join("lab.normscope"), lab.ask(Command::Save).await?.context("the lab sent no file")?)?;
        write_with(&self.out.join("metrics.csv"), |file| metrics_csv(&lab.history, file))?;
        let summary = Summary::of(&lab.history, self.figures.client.view.table_baseline.as_deref());
        let tables = [
            summary_csv(&summary)?,
            summary_markdown(&summary).into(),
            summary_latex(&summary).into(),
            runs_csv(&lab.history)?,
        ];
        TABLE_FILES.into_iter().zip(tables).try_for_each(|(file, bytes)| write(&self.out.join(file), bytes))?;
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
        self.figures.of_lab(lab, &self.out.join("plots"), has_ended).await.map(drop)
    }
}
