//! Makes room in a folder that already holds results, without losing any.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tell;

/// Moves those of `paths` that are in `out` to a new sub-folder of it, whose name is none of `taken`, and says so.
pub fn set_aside(out: &Path, paths: impl IntoIterator<Item = PathBuf>, taken: &[&str]) -> Result<()> {
    let paths: Vec<PathBuf> = paths.into_iter().filter(|path| out.join(path).symlink_metadata().is_ok()).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let is_free =
        |name: &String| !out.join(name).exists() && !taken.iter().any(|taken| taken.eq_ignore_ascii_case(name));
    let folder = out.join((1..).map(|number| format!("earlier-{number}")).find(is_free).expect("some number is free"));
    for path in paths {
        let target = folder.join(&path);
        let moved = std::fs::create_dir_all(target.parent().unwrap_or(&folder))
            .and_then(|()| std::fs::rename(out.join(&path), &target));
        moved.with_context(|| format!("cannot write in {}, to move its earlier results aside", out.display()))?;
    }
    tell(format_args!("The earlier results in {} are now in {}.", out.display(), folder.display()));
    Ok(())
}
