//! Everything that must pass, quickest first.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{
    dist, python,
    tools::{self, WASM},
};

pub fn run(shell: &Shell) -> Result<()> {
    tools::system_packages(shell)?;
    shell.set_var("CHROMIUM", tools::chromium()?);
    if cfg!(target_os = "linux") {
        for program in ["Xvfb", "xdotool"] {
            tools::require(&[program], "xvfb xdotool libxkbcommon-x11-0 libgl1 libegl1 mesa-vulkan-drivers")?;
        }
    }
    tools::wasm_target(shell)?;
    let npm = tools::node_packages(shell)?;
    let linter = tools::python_with(shell, "lint-python", "tests/reference/requirements-lint.txt")?;

    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "{linter} -m ruff check .").run()?;
    cmd!(shell, "{linter} -m mypy").run()?;
    cmd!(shell, "{npm} run --silent lint").run()?;
    // PyTorch is a long download, which the builds need not wait for.
    let python_shell = shell.clone();
    let installing = std::thread::spawn(move || python::install(&python_shell));
    // With the profiles of the builds below, which then find their macros and build scripts compiled.
    cmd!(shell, "cargo clippy --release --workspace --all-targets --locked -- -D warnings").run()?;
    cmd!(shell, "cargo clippy --profile web --target {WASM} --features web-readers --locked -- -D warnings").run()?;

    // Much of the web build keeps only one core busy, so the Rust tests are built and run beside it.
    let web_shell = shell.clone();
    let web_build = std::thread::spawn(move || dist::build(&web_shell));
    // In release, since the tests train networks. This also builds the binary that the desktop test opens.
    let tested = cmd!(shell, "cargo test --release --locked").run();
    web_build.join().expect("the web build does not panic")?;
    tested?;
    cmd!(shell, "{npm} run --silent types").run()?;
    shell.set_var("NORMSCOPE", tools::target_dir(shell).join("release/normscope"));
    // The browser tests keep about one core busy.
    let python_shell = shell.clone();
    let python_tests = std::thread::spawn(move || {
        python::test(&python_shell, &installing.join().expect("the installation does not panic")?)
    });
    let tested = cmd!(shell, "{npm} test").run();
    python_tests.join().expect("the Python tests do not panic")?;
    Ok(tested?)
}
