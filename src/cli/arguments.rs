//! The command line's grammar. The experiment's flags come from the table of keys.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Parser, Subcommand};

use crate::experiment::{BackendChoice, Edits, Experiment, KEYS, Settings, Value, edit};

/// Train small CNNs, change the normalizer in any layer, and watch what it does.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub task: Option<Task>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Subcommand)]
pub enum Task {
    /// Train without a window, and write the metrics and weights
    Run {
        /// The folder for metrics.csv and each run's weights
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        setup: Setup,
    },
}

#[derive(Args)]
pub struct Setup {
    /// An experiment's TOML file, or a link to it
    #[arg(value_name = "FILE")]
    source: Option<PathBuf>,
    /// `auto`, `cpu`, or `gpu` for WGSL on any adapter
    #[arg(long, default_value = "auto", value_parser = BackendChoice::parse)]
    pub backend: BackendChoice,
    /// CPU threads; results do not depend on it [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    flags: Flags,
}

/// Experiment keys given as flags. They override the file's, in every run.
struct Flags(Edits);

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(KEYS.iter().map(|key| {
            let default = key.text(&Settings::default());
            let choices = if key.choices.len() > 1 && default != "true" && default != "false" {
                format!(" [{}]", key.choices.join(", "))
            } else {
                String::new()
            };
            let default = if default.is_empty() { default } else { format!(" [default: {default}]") };
            let flag =
                Arg::new(key.name).long(key.name.replace('_', "-")).value_name("VALUE").allow_negative_numbers(true);
            let flag = if key.name.contains('_') { flag.alias(key.name) } else { flag };
            flag.help(format!("{}{choices}{default}", key.help)).help_heading("Experiment keys")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(KEYS.iter().filter_map(|key| Some(edit(key.name, matches.get_one::<String>(key.name)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Setup {
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.flags.0.is_empty()
    }

    pub fn experiment(&self) -> Result<Experiment> {
        let link = |path: &Path| {
            path.to_str().filter(|_| !path.exists())?.split_once('#').map(|(_, fragment)| fragment.to_owned())
        };
        let experiment = match &self.source {
            None => Experiment::default(),
            Some(path) => match link(path) {
                Some(fragment) => Experiment::from_link(&fragment).context("the link")?,
                None => Experiment::from_file(path)?,
            },
        };
        experiment.edited(&self.flags.0)
    }

    /// The lab runs inside its pool, so that handing out work needs no thread to be woken.
    pub fn thread_pool(&self) -> Result<rayon::ThreadPool> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Ok(rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(cores, NonZeroUsize::get).min(256))
            .build()?)
    }
}
