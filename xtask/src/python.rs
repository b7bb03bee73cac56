//! Runs the Python package's tests, on the command and the web app as they were last built.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{tools, wheel};

pub fn test(shell: &Shell) -> Result<()> {
    let python = tools::python_with(shell, "python-tools", "python/requirements-tools.txt")?;
    // On Linux, PyTorch comes with gigabytes of GPU libraries, which uv unpacks far sooner than pip does.
    cmd!(shell, "{python} -m uv pip install --quiet --python {python} --requirement python/tests/requirements.txt")
        .run()?;
    cmd!(shell, "{python} -m pytest --quiet").envs(wheel::built_files(shell)).run()?;
    Ok(())
}
