//! Runs the Python package's tests, on the command and the web app as they were last built.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{tools, wheel};

/// Installs what the tests need, and returns the Python that has it.
pub fn install(shell: &Shell) -> Result<PathBuf> {
    let python = tools::python_with(shell, "python-tools", "python/requirements-tools.txt")?;
    // On Linux, PyTorch comes with gigabytes of GPU libraries, which uv unpacks far sooner than pip does.
    cmd!(shell, "{python} -m uv pip install --quiet --python {python} --requirement python/tests/requirements.txt")
        .run()?;
    Ok(python)
}

pub fn test(shell: &Shell, python: &Path) -> Result<()> {
    cmd!(shell, "{python} -m pytest --quiet").envs(wheel::built_files(shell)).run()?;
    Ok(())
}
