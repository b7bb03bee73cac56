//! Builds what the benchmarks time, fetches their peers, and runs them. They print Markdown tables.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{dist, tools};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Suite {
    /// Every normalizer on the three workloads, beside PyTorch
    Native,
    /// Each normalizer beside BN
    Norms,
    /// Other families, widths and batches, beside PyTorch
    Wide,
    /// A U-Net with masks at batch 1 and 16, beside PyTorch
    Unet,
    /// Each kernel alone, beside a copy of its bytes
    Kernels,
    /// The WGSL path beside PyTorch with CUDA; needs an NVIDIA GPU
    Gpu,
    /// A step in Chromium, beside TensorFlow.js and jax-js
    Browser,
    /// Start-up, swaps, frames and memory in Chromium
    App,
    /// Imports, inspection, exports and saved labs, on the command line and in Chromium
    Features,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(default_values = ["native", "norms", "wide", "unet", "kernels", "browser", "app", "features"])]
    suites: Vec<Suite>,
    /// A Python that has PyTorch [default: one is set up in the target folder]
    #[arg(long)]
    python: Option<PathBuf>,
    /// Turns that each side takes; the median counts
    #[arg(long, default_value = "3")]
    rounds: String,
    #[arg(long, default_value = "2")]
    threads: String,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    for suite in &options.suites {
        let name = clap::ValueEnum::to_possible_value(suite).expect("no suite is hidden").get_name().to_owned();
        let python = || {
            options
                .python
                .clone()
                .map_or_else(|| tools::python_with(shell, "torch-python", "benches/peers/requirements.txt"), Ok)
        };
        let folder = tools::target_dir(shell).join("bench-files");
        if *suite == Suite::Features {
            cmd!(shell, "cargo build --release").run()?;
            let python = python()?;
            let binary = tools::target_dir(shell).join("release/normscope");
            let rounds = &options.rounds;
            cmd!(shell, "{python} benches/peers/features.py {binary} {folder} --rounds {rounds}").run()?;
        }
        if matches!(suite, Suite::Browser | Suite::App | Suite::Features) {
            shell.set_var("CHROMIUM", tools::chromium()?);
            dist::build(shell)?;
            tools::node_packages(shell)?;
            let _in_peers = shell.push_dir("benches/peers");
            tools::node_packages(shell)?;
            cmd!(shell, "node {name}.js {folder}").run()?;
        } else {
            let python = python()?;
            let binary = step_binary(shell)?;
            let Options { rounds, threads, .. } = options;
            cmd!(shell, "{python} benches/peers/native.py {binary} {name} --rounds {rounds} --threads {threads}")
                .run()?;
        }
    }
    Ok(())
}

fn step_binary(shell: &Shell) -> Result<String> {
    let messages = cmd!(shell, "cargo build --release --bench step --message-format json-render-diagnostics").read()?;
    let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let step = artifacts.find(|artifact| artifact["target"]["name"] == "step");
    step.and_then(|artifact| Some(artifact["executable"].as_str()?.to_owned())).context("cargo built no benchmark")
}
