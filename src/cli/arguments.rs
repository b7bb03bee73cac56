//! The command line's grammar. The experiment's flags come from the table of keys.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Parser, Subcommand};

use super::{check, inspect, plot, threads::Threads};
use crate::{
    client::{FileKind, Picked},
    data::{check_readable, extension},
    experiment::{BackendChoice, Edits, Effect, Key, Setting, Settings, Value, edit, prefer_own_data},
    export::Format,
    lesson::Document,
    net::Architecture,
    view::{Link, VIEW_KEYS},
};

/// A file with any other unknown ending is read as TOML.
const DATA_ENDINGS: [&str; 8] = ["npz", "zip", "csv", "tsv", "gz", "tar", "tgz", "parquet"];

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
    /// Train without a window, and write the metrics, plots, weights and PyTorch code
    #[command(mut_arg("source", |source| source.help("An experiment's TOML file, a link, or a saved lab")))]
    Run {
        /// The folder for the results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The plots' format: `svg`, `png` or `pdf`
        #[arg(long, default_value = "svg", value_parser = Format::parse)]
        format: Format,
        #[command(flatten)]
        setup: Setup,
    },
    /// Draw panels from a saved lab, a record of your own model, or a checkpoint
    Plot(plot::Options),
    /// Show a checkpoint's BN layers, the shift between two checkpoints, or a data set's classes
    Inspect(inspect::Options),
    /// Run a lesson's checks on several seeds
    Check(check::Options),
    /// Serve the Python package on standard input and output
    #[command(hide = true)]
    Record { folder: Option<PathBuf> },
}

#[derive(Args)]
pub struct Setup {
    /// An experiment's or a lesson's TOML file, a link, a saved lab, data, a checkpoint or a record [default: the lab as you left it]
    #[arg(value_name = "FILE")]
    source: Option<PathBuf>,
    /// `auto`, `cpu`, or `gpu` for WGSL on any adapter
    #[arg(long, default_value = "auto", value_parser = BackendChoice::parse)]
    pub backend: BackendChoice,
    #[command(flatten)]
    pub threads: Threads,
    #[command(flatten)]
    pub flags: Flags,
    #[command(flatten)]
    pub view: ViewFlags,
}

fn flag(key: &'static str, help: String, heading: &'static str) -> Arg {
    let flag = Arg::new(key).long(key.replace('_', "-")).value_name("VALUE").allow_negative_numbers(true);
    if key.contains('_') { flag.alias(key) } else { flag }.help(help).help_heading(heading)
}

fn given(matches: &ArgMatches, keys: impl Iterator<Item = &'static str>) -> Edits {
    keys.filter_map(|key| Some(edit(key, matches.get_one::<String>(key)?))).collect()
}

/// View keys given as flags.
pub struct ViewFlags(pub Edits);

impl Args for ViewFlags {
    fn augment_args(command: Command) -> Command {
        command.args(VIEW_KEYS.iter().map(|key| flag(key.name, key.help.to_owned(), "View keys")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ViewFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(given(matches, VIEW_KEYS.iter().map(|key| key.name))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// Experiment keys given as flags. They override the file's, in every run.
pub struct Flags(pub Edits);

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(Key::ALL.iter().map(|key| {
            let default = key.text(&Settings::default());
            let choices = if key.choices().len() > 1 && default != "true" && default != "false" {
                format!(" [{}]", key.choices().join(", "))
            } else {
                String::new()
            };
            let default = if default.is_empty() { default } else { format!(" [default: {default}]") };
            flag(key.name(), format!("{}{choices}{default}", key.help()), "Experiment keys")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = given(matches, Key::ALL.iter().map(|key| key.name()));
        flags.iter_mut().filter(|(key, _)| key == "data").for_each(|(_, name)| prefer_own_data(name, Path::new("")));
        if flags
            .iter()
            .filter(|(key, value)| ["steps", "epochs", "images"].contains(&key.as_str()) && !value.is_empty())
            .count()
            > 1
        {
            return Err(clap::Error::raw(
                clap::error::ErrorKind::ArgumentConflict,
                "--steps, --epochs and --images each say when to stop; give one",
            ));
        }
        Ok(Self(flags))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Flags {
    /// For a saved lab: where its data is now, and the keys to change live.
    pub fn for_lab(&self) -> Result<(Vec<String>, Vec<Setting>)> {
        let (data, live): (Edits, Edits) = self.0.iter().cloned().partition(|(key, _)| key == "data");
        let live = Setting::parse_all(&live)?;
        for key in live.iter().map(Setting::key) {
            ensure!(key.effect() == Effect::Live, "`{key}` cannot change in a saved lab, whose runs would start again");
        }
        Ok((data.into_iter().map(|(_, path)| path).collect(), live))
    }
}

/// What the first argument names.
pub enum Source {
    Link(Link),
    Document(Document),
    Lab(String),
    /// Data, a model or a record.
    Other(Picked),
}

impl Setup {
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.flags.0.is_empty() && self.view.0.is_empty()
    }

    /// The file's name, as it holds from any folder.
    pub fn path(&self) -> Option<String> {
        Some(std::path::absolute(self.source.as_ref()?).ok()?.to_string_lossy().into_owned())
    }

    pub fn source(&self) -> Result<Source> {
        let Some(path) = &self.source else { return Ok(Source::Link(Link::default())) };
        let name = path.to_string_lossy().into_owned();
        if !path.exists() && (name.contains('#') || name.contains('=') && !name.ends_with(".toml")) {
            return Link::parse(&name).map(Source::Link).context("the link");
        }
        check_readable(&name).with_context(|| name.clone())?;
        let picked = Picked::on_disk(std::slice::from_ref(path)).remove(0);
        Ok(match picked.kind {
            FileKind::Lab => Source::Lab(name),
            FileKind::Model | FileKind::Record => Source::Other(picked),
            FileKind::Data if path.is_dir() || DATA_ENDINGS.contains(&extension(&name).as_str()) => {
                Source::Other(picked)
            }
            _ => Source::Document(Document::from_file(path, Architecture::sites_of)?),
        })
    }
}
