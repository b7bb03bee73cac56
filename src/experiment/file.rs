//! The TOML form of an experiment.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use toml::{Table, Value as Toml};

use super::{Edits, Experiment, Key, edit, is_built_in};
use crate::spelling::fold;

impl Experiment {
    /// Reads a file, and makes the paths in it relative to its folder.
    pub fn from_file(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut experiment = Self::from_bytes(&bytes).with_context(|| path.display().to_string())?;
        // Absolute, so that the experiment still finds its files when it is saved elsewhere.
        let folder = std::path::absolute(path)?.with_file_name("");
        let beside = |name: &mut String| *name = folder.join(&name).to_string_lossy().into_owned();
        for run in &mut experiment.runs {
            let swept = run
                .sweep
                .iter_mut()
                .filter(|axis| ["data", "init"].contains(&axis.key.as_str()))
                .flat_map(|axis| &mut axis.values);
            swept
                .chain([&mut run.data])
                .chain(&mut run.init)
                .filter(|name| !name.is_empty() && !is_built_in(name))
                .for_each(beside);
        }
        Ok(experiment)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed, "this is not UTF-8 text; save it as UTF-8");
        Self::from_toml(&text)
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        let mut table: Table = toml::from_str(text).map_err(|error| anyhow!("{}", error.to_string().trim_end()))?;
        let run_key = table.keys().find(|key| fold(key) == "run").cloned();
        let runs = match run_key.and_then(|key| table.remove(&key)) {
            None => Vec::new(),
            Some(Toml::Array(runs)) => runs,
            Some(_) => bail!("each run starts with `[[run]]`, in double brackets"),
        };
        let own = |(index, run): (usize, &Toml)| {
            let table = run.as_table().context("each run starts with `[[run]]`")?;
            edits_of(table).with_context(|| format!("run {}", index + 1))
        };
        Self::from_edits(&edits_of(&table)?, &runs.iter().enumerate().map(own).collect::<Result<Vec<_>>>()?)
    }

    pub fn to_toml(&self) -> String {
        let (shared, runs) = self.to_edits();
        let lines =
            |edits: &Edits| edits.iter().map(|(key, text)| format!("{key} = {}\n", literal(key, text))).join("");
        lines(&shared) + &runs.iter().map(|own| format!("\n[[run]]\n{}", lines(own))).join("")
    }
}

fn edits_of(table: &Table) -> Result<Edits> {
    let pair = |(name, value): (&String, &Toml)| {
        let key = Key::find(name)?;
        Ok(edit(key.name, text_of(value, key.separator).with_context(|| format!("`{}`", key.name))?))
    };
    let edits: Edits = table.iter().map(pair).collect::<Result<_>>()?;
    if let Some((key, _)) = edits.iter().duplicates_by(|(key, _)| key).next() {
        bail!("`{key}` is given twice; keep one");
    }
    Ok(edits)
}

fn text_of(value: &Toml, separator: &str) -> Result<String> {
    Ok(match value {
        Toml::String(text) => text.clone(),
        Toml::Array(items) => items.iter().map(|item| text_of(item, ",")).collect::<Result<Vec<_>>>()?.join(separator),
        // The table form of a sweep: `batch = [2, 8, 32]` under `[sweep]`.
        Toml::Table(axes) => {
            ensure!(separator == ";", "a table cannot stand here; give a value");
            let axis = |(key, values)| Ok(format!("{key}={}", text_of(values, "|")?));
            axes.iter().map(axis).collect::<Result<Vec<_>>>()?.join(separator)
        }
        other => other.to_string(),
    })
}

fn literal(key: &str, text: &str) -> Toml {
    let is_text = ["name", "data", "init"].contains(&key);
    text.parse().ok().filter(|_| !is_text).unwrap_or_else(|| text.into())
}
