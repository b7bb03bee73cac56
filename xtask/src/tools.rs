//! Finds or fetches what the tasks need, and names the install line for what cannot be fetched.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub const WASM: &str = "wasm32-unknown-unknown";

pub fn target_dir(shell: &Shell) -> PathBuf {
    shell.current_dir().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub fn require(programs: &[&str], install: &str) -> Result<PathBuf> {
    let found = programs.iter().find_map(|program| which::which(program).ok());
    found.with_context(|| format!("{} is needed. On Debian or Ubuntu: sudo apt install {install}", programs[0]))
}

/// On Debian and Ubuntu, installs what the tests need and the machine lacks. Elsewhere, [`require`] names what is missing.
pub fn system_packages(shell: &Shell) -> Result<()> {
    const PACKAGES: [&str; 11] = [
        "mesa-vulkan-drivers",
        "libvulkan1",
        "xvfb",
        "xdotool",
        "libxkbcommon-x11-0",
        "libgl1",
        "libegl1",
        "libgl1-mesa-dri",
        "libxcursor1",
        "libxi6",
        "python3-venv",
    ];
    if which::which("apt-get").is_err() {
        return Ok(());
    }
    let is_installed = |package: &&str| {
        let format = "${db:Status-Status}";
        cmd!(shell, "dpkg-query --show --showformat {format} {package}")
            .quiet()
            .ignore_stderr()
            .read()
            .is_ok_and(|status| status.starts_with("installed"))
    };
    let mut missing: Vec<&str> = PACKAGES.into_iter().filter(|package| !is_installed(package)).collect();
    missing.extend(chromium().is_err().then_some("chromium"));
    missing.extend(which::which("npm").is_err().then_some("npm"));
    if missing.is_empty() {
        return Ok(());
    }
    let runner = if cmd!(shell, "id -u").quiet().read()? == "0" { "env" } else { "sudo" };
    cmd!(shell, "{runner} apt-get update --quiet").run()?;
    cmd!(
        shell,
        "{runner} DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends {missing...}"
    )
    .run()?;
    Ok(())
}

pub fn wasm_target(shell: &Shell) -> Result<()> {
    let libraries = cmd!(shell, "rustc --print target-libdir --target {WASM}").quiet().read()?;
    if !shell.path_exists(libraries) {
        cmd!(shell, "rustup target add {WASM}").run().with_context(|| format!("install Rust's {WASM} target"))?;
    }
    Ok(())
}

/// The browser that tests and benchmarks drive. `CHROMIUM` overrides the search.
pub fn chromium() -> Result<PathBuf> {
    let named = std::env::var_os("CHROMIUM").map(PathBuf::from);
    named.map_or_else(|| require(&["chromium", "chromium-browser", "google-chrome"], "chromium"), Ok)
}

/// Installs the npm packages of the current folder, and returns `npm`.
pub fn node_packages(shell: &Shell) -> Result<PathBuf> {
    let npm = require(&["npm"], "nodejs npm")?;
    cmd!(shell, "{npm} install --no-audit --no-fund --no-save --loglevel error").run()?;
    Ok(npm)
}

/// A virtual environment in the target folder with these requirements, and its Python.
pub fn python_with(shell: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = target_dir(shell).join(name);
    let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    if !python.exists() {
        let system = require(&["python3", "python"], "python3-venv")?;
        cmd!(shell, "{system} -m venv {folder}").run().context("on Debian or Ubuntu: sudo apt install python3-venv")?;
    }
    cmd!(shell, "{python} -m pip install --quiet --requirement {requirements}").run()?;
    Ok(python)
}
