//! An experiment, and the runs that its seeds and sweeps expand to.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Edits, Setting, Settings};
use crate::spelling::excerpt;

pub const MOST_RUNS: usize = 1024;
const MOST_REPEATED: f64 = 4e6;
const LONGEST_NAME: usize = 100;

/// One [`Settings`] for each `[[run]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub runs: Vec<Settings>,
}

/// One network to train: a run of the experiment, at one seed and one cell of its sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    /// Which of the experiment's runs this comes from.
    pub entry: usize,
    /// Unique within the experiment, and safe as a folder's name.
    pub name: String,
    /// The name that it shares with its other seeds.
    pub group: String,
    /// The swept keys' values; empty outside a sweep.
    pub cell: Vec<Setting>,
    pub settings: Settings,
}

impl Default for Experiment {
    fn default() -> Self {
        Self { runs: vec![Settings::default()] }
    }
}

impl Experiment {
    /// Builds an experiment from keys that apply to every run, and each run's own.
    pub(super) fn from_edits(shared: &Edits, runs: &[Edits]) -> Result<Self> {
        ensure!(runs.len() <= MOST_RUNS, "{} runs are more than the limit of {MOST_RUNS}", runs.len());
        check_bulk(runs.len() as f64 * length_of(shared))?;
        let base = Settings::default().edited(shared)?;
        let settings = |(index, own): (usize, &Edits)| base.edited(own).with_context(|| format!("run {}", index + 1));
        let runs: Vec<_> = runs.iter().enumerate().map(settings).try_collect()?;
        Ok(Self { runs: if runs.is_empty() { vec![base] } else { runs } })
    }

    /// The reverse of [`Self::from_edits`], listing only what differs from the defaults.
    pub(super) fn to_edits(&self) -> (Edits, Vec<Edits>) {
        let mut own = self.runs.iter().map(Settings::to_edits).collect_vec();
        let shared = own[0].iter().filter(|edit| own.iter().all(|edits| edits.contains(edit))).cloned().collect_vec();
        own.iter_mut().for_each(|edits| edits.retain(|edit| !shared.contains(edit)));
        (shared, if own.len() == 1 { Vec::new() } else { own })
    }

    /// The experiment with the edits made in every run.
    pub fn edited(&self, edits: &[(String, String)]) -> Result<Self> {
        Ok(Self { runs: self.runs.iter().map(|run| run.edited(edits)).try_collect()? })
    }

    pub fn expand(&self) -> Result<Vec<RunSpec>> {
        let count = |run: &Settings| run.sweep.iter().fold(run.seeds as f64, |n, axis| n * axis.values.len() as f64);
        let total: f64 = self.runs.iter().map(count).sum();
        ensure!(
            total <= MOST_RUNS as f64,
            "{total} runs, with seeds and sweeps, are more than the limit of {MOST_RUNS}"
        );
        let repeated = self.runs.iter().filter(|run| count(run) > 1.0);
        check_bulk(repeated.map(|run| count(run) * length_of(&run.to_edits())).sum())?;
        let mut specs = Vec::new();
        for (entry, run) in self.runs.iter().enumerate() {
            check_name(&run.name)?;
            ensure!(run.sweep.len() <= 2, "`sweep` varies one or two keys, not {}", run.sweep.len());
            ensure!(run.sweep.iter().map(|axis| &axis.key).all_unique(), "`sweep` names one key twice");
            let axes = run.sweep.iter().map(|axis| axis.values.iter().cloned());
            // Seeds come last, so that a sweep shows its whole shape before it refines it.
            for (repeat, cell) in (0..run.seeds as u64).cartesian_product(axes.multi_cartesian_product()) {
                let mut settings = run.with(&cell);
                settings.seed += repeat;
                let suffix = cell.iter().map(|value| format!(" {value}")).join("");
                let group = format!("{}{}", run.name, suffix.replace(is_reserved, "-"));
                let name = if run.seeds > 1 { format!("{group} seed={}", settings.seed) } else { group.clone() };
                specs.push(RunSpec { entry, name, group, cell, settings });
            }
        }
        // Folder names ignore case on Windows and macOS.
        if let Some(spec) = specs.iter().duplicates_by(|spec| spec.name.to_lowercase()).next() {
            bail!("two runs are named `{}`; give each its own `name`", spec.name);
        }
        Ok(specs)
    }
}

/// Joins a run's name and a number into the name that a fork gets.
pub const FORK: &str = " fork ";

impl Settings {
    /// Whether the app named it, so that its name says nothing about it.
    pub fn has_fork_name(&self) -> bool {
        self.name.rsplit_once(FORK).is_some_and(|(_, number)| number.parse::<usize>().is_ok())
    }
    /// What differs from the defaults, as a user would type it.
    pub fn to_edits(&self) -> Edits {
        self.differences_from(&Self::default()).iter().map(Setting::to_edit).collect()
    }
}

fn length_of(edits: &Edits) -> f64 {
    edits.iter().map(|(_, text)| text.len() as f64).sum()
}

/// A short link can give a long list to each of many runs.
fn check_bulk(characters: f64) -> Result<()> {
    ensure!(
        characters <= MOST_REPEATED,
        "the settings that the runs share come to more than the limit of {MOST_REPEATED} characters in all"
    );
    Ok(())
}

fn is_reserved(character: char) -> bool {
    character.is_control() || r#"/\:*?"<>|"#.contains(character)
}

fn check_name(name: &str) -> Result<()> {
    let taken =
        ["metrics.csv", "runs.csv", "summary.csv", "summary.md", "summary.tex", "experiment.toml", "lab.normscope"]
            .contains(&name.to_lowercase().as_str());
    // Windows keeps these for devices, whatever follows a dot.
    let stem = name.split('.').next().unwrap_or_default().trim().to_lowercase();
    let is_port = stem.len() == 4
        && ["com", "lpt"].iter().any(|port| stem.strip_prefix(port).is_some_and(|rest| rest.parse::<u8>().is_ok()));
    let taken = taken || (cfg!(windows) && (is_port || ["con", "prn", "aux", "nul"].contains(&stem.as_str())));
    ensure!(
        !(name.is_empty() || name.len() > LONGEST_NAME || name.contains(is_reserved) || name.ends_with('.') || taken),
        r#"`name`: `{}` cannot name the run's folder; use 1 to {LONGEST_NAME} characters, without / \ : * ? " < > | or a last dot, and no name that a file or a device has"#,
        excerpt(name)
    );
    Ok(())
}
