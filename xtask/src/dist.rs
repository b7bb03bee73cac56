//! Builds `dist/`: static files that work under any path with no special headers, and that are also an npm package.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use xshell::{Shell, cmd};

use crate::tools::{self, WASM};

/// Each binary, and the name of the module made from it.
const MODULES: [(&str, &str); 2] = [("normscope", "core"), ("readers", "readers")];
const PRELOADS: &str = "<!-- cargo xtask dist lists the modules here -->";

pub fn build(shell: &Shell) -> Result<PathBuf> {
    tools::wasm_target(shell)?;
    // A RUSTFLAGS in the environment would replace the flag in .cargo/config.toml, and lose SIMD without a word.
    let flags =
        std::env::var("RUSTFLAGS").ok().map(|flags| ("RUSTFLAGS", format!("{flags} -C target-feature=+simd128")));
    cmd!(shell, "cargo build --profile web --bins --features web-readers --target {WASM}").envs(flags).run()?;
    let dist = shell.current_dir().join("dist");
    shell.remove_path(&dist)?;
    for (binary, module) in MODULES {
        wasm_bindgen_cli_support::Bindgen::new()
            .input_path(tools::target_dir(shell).join(WASM).join(format!("web/{binary}.wasm")))
            .web(true)?
            .typescript(true)
            .omit_default_module_path(true)
            .remove_name_section(true)
            .remove_producers_section(true)
            .out_name(module)
            .generate(&dist)?;
    }
    gate_frames(shell, &dist)?;
    let scripts = shell.read_dir("web")?.into_iter().filter(|path| !path.ends_with("frames.js"));
    for file in scripts.chain(["LICENSE", "assets/NOTICE.md"].map(PathBuf::from)) {
        shell.copy_file(file, &dist)?;
    }
    list_files(shell, &dist)?;
    package(shell, &dist)?;
    Ok(dist)
}

/// Sends eframe's requests for animation frames through `web/frames.js`, which says why.
/// It is appended, because the worker loads the glue from an address where no import would resolve.
fn gate_frames(shell: &Shell, dist: &Path) -> Result<()> {
    let mut glue = shell.read_file(dist.join("core.js"))?;
    for (call, gated) in
        [("arg0.requestAnimationFrame(", "requestFrame("), ("arg0.cancelAnimationFrame(", "cancelFrame(")]
    {
        ensure!(glue.contains(call), "wasm-bindgen no longer writes `{call}`; update xtask/src/dist.rs");
        glue = glue.replace(call, gated);
    }
    shell.write_file(dist.join("core.js"), glue + "\n" + &shell.read_file("web/frames.js")?)?;
    let types = shell.read_file(dist.join("core.d.ts"))?
        + "\nexport function wake(): void;\nexport function reportFailedFrames(report: (reason: string) => void): void;\n";
    Ok(shell.write_file(dist.join("core.d.ts"), types)?)
}

/// Writes `files.js`, in the one form that bundlers follow, and the page, which preloads every module.
fn list_files(shell: &Shell, dist: &Path) -> Result<()> {
    let names = shell.read_dir(dist)?.into_iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let names: Vec<String> =
        names.filter(|name| (name.ends_with(".js") || name.ends_with(".wasm")) && name != "page.js").collect();
    let entries: String =
        names.iter().map(|name| format!("  \"{name}\": new URL(\"./{name}\", import.meta.url),\n")).collect();
    let size = std::fs::metadata(dist.join("core_bg.wasm"))?.len();
    shell.write_file(
        dist.join("files.js"),
        format!("export const MODULE_BYTES = {size};\nexport const FILES = {{\n{entries}}};\n"),
    )?;
    let modules = names
        .iter()
        .map(String::as_str)
        .filter(|name| name.ends_with(".js") && *name != "readers.js")
        .chain(["files.js"]);
    let preloads: Vec<String> = modules.map(|name| format!(r#"<link rel="modulepreload" href="{name}" />"#)).collect();
    Ok(shell.write_file(
        dist.join("index.html"),
        shell.read_file("index.html")?.replace(PRELOADS, &preloads.join("\n    ")),
    )?)
}

fn package(shell: &Shell, dist: &Path) -> Result<()> {
    let metadata: serde_json::Value =
        serde_json::from_str(&cmd!(shell, "cargo metadata --no-deps --format-version 1").quiet().read()?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let own = packages.find(|package| package["name"] == "normscope").context("cargo does not list the package")?;
    let manifest = json!({
        "name": own["name"],
        "version": own["version"],
        "description": own["description"],
        "license": own["license"],
        "type": "module",
        "main": "./normscope.js",
        "types": "./types.d.ts",
    });
    shell.write_file(dist.join("package.json"), format!("{manifest:#}\n"))?;
    Ok(shell.copy_file("docs/embedding.md", dist.join("README.md"))?)
}
