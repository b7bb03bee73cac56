//! Builds the Python package's wheel, with the command and the web app inside.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{dist, tools};

pub fn build(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build --release --locked").run()?;
    dist::build(shell)?;
    let wheel = pack(shell)?;
    println!("{}", wheel.display());
    Ok(wheel)
}

/// The command and the web app as they were last built, for `python/build_hook.py` and the package's tests.
pub fn built_files(shell: &Shell) -> [(&'static str, PathBuf); 2] {
    let command = format!("release/normscope{}", std::env::consts::EXE_SUFFIX);
    [("NORMSCOPE", tools::target_dir(shell).join(command)), ("NORMSCOPE_WEB", shell.current_dir().join("dist"))]
}

fn pack(shell: &Shell) -> Result<PathBuf> {
    let python = tools::python_with(shell, "python-tools", "python/requirements-tools.txt")?;
    let folder = tools::target_dir(shell).join("wheels");
    shell.remove_path(&folder)?;
    cmd!(shell, "{python} -m pip wheel --quiet --no-deps --wheel-dir {folder} .").envs(built_files(shell)).run()?;
    shell.read_dir(&folder)?.pop().context("pip wrote no wheel")
}
