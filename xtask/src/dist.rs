//! Builds `dist/`: static files that work under any path, with no special headers.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools::{self, WASM};

pub fn build(shell: &Shell) -> Result<PathBuf> {
    tools::wasm_target(shell)?;
    // A RUSTFLAGS in the environment would replace the flag in .cargo/config.toml, and lose SIMD without a word.
    let flags =
        std::env::var("RUSTFLAGS").ok().map(|flags| ("RUSTFLAGS", format!("{flags} -C target-feature=+simd128")));
    cmd!(shell, "cargo build --profile web --lib --target {WASM}").envs(flags).run()?;
    let dist = shell.current_dir().join("dist");
    shell.remove_path(&dist)?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(tools::target_dir(shell).join(WASM).join("web/normscope.wasm"))
        .web(true)?
        .typescript(true)
        .remove_name_section(true)
        .remove_producers_section(true)
        .out_name("core")
        .generate(&dist)?;
    shell.write_file(dist.join("core.js"), with_gated_frames(shell.read_file(dist.join("core.js"))?)?)?;
    let scripts =
        shell.read_dir("web")?.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "js"));
    for file in scripts.chain(["index.html", "LICENSE", "assets/NOTICE.md"].map(PathBuf::from)) {
        shell.copy_file(file, &dist)?;
    }
    Ok(dist)
}

/// Sends eframe's requests for animation frames through `web/frames.js`, which says why.
fn with_gated_frames(mut glue: String) -> Result<String> {
    for (call, gated) in
        [("arg0.requestAnimationFrame(", "requestFrame("), ("arg0.cancelAnimationFrame(", "cancelFrame(")]
    {
        ensure!(glue.contains(call), "wasm-bindgen no longer writes `{call}`; update xtask/src/dist.rs");
        glue = glue.replace(call, gated);
    }
    Ok(glue + "\nimport { cancelFrame, requestFrame } from \"./frames.js\";\n")
}
