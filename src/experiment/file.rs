//! The TOML form of an experiment.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use toml::{Table, Value as Toml};

use super::{Edits, Experiment, Key, Setting, edit, is_built_in};
use crate::spelling::fold;

const LONGEST_FILE: usize = 4 << 20;

pub fn toml_table(text: &str) -> Result<Table> {
    ensure!(text.len() <= LONGEST_FILE, "the file is longer than the limit of 4 MiB");
    // Decoders put this character in place of what they cannot read.
    ensure!(!text.contains(char::REPLACEMENT_CHARACTER), "this is not UTF-8 text; save it as UTF-8");
    toml::from_str(&with_plain_spaces(text)).map_err(|error| anyhow!("{}", error.to_string().trim_end()))
}

/// Text that was pasted from a page or a slide has spaces and line ends which TOML does not know. Strings keep their spaces.
fn with_plain_spaces(text: &str) -> String {
    let is_odd = |letter: char| !letter.is_ascii() && (letter.is_whitespace() || letter == '\u{200b}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // As many bytes as before, so that a token's place holds in both.
    let spaced: String =
        text.chars().map(|letter| if is_odd(letter) { " ".repeat(letter.len_utf8()) } else { letter.into() }).collect();
    let tokens = toml_parser::Source::new(&spaced).lex().map(|token| {
        let own = &text[token.span().start()..token.span().end()];
        if token.kind().encoding().is_some() { own.to_owned() } else { own.replace(is_odd, " ") }
    });
    tokens.collect()
}

/// Where `data` is a built-in set's name and `folder` holds something of that name, the user means their own.
pub fn prefer_own_data(name: &mut String, folder: &Path) {
    let own = folder.join(name.trim());
    // `--out shapes` does not make a data set.
    if is_built_in(name) && own.exists() && !own.join("metrics.csv").exists() {
        *name = format!("./{}", name.trim());
    }
}

impl Experiment {
    /// Makes the paths relative to a file's folder, and absolute, so that they hold when the experiment is saved elsewhere.
    pub fn place_beside(&mut self, file: &Path) -> Result<()> {
        let folder = std::path::absolute(file)?.with_file_name("");
        self.files().for_each(|name| *name = folder.join(&name).to_string_lossy().into_owned());
        Ok(())
    }

    /// The names of the files that it reads.
    pub fn files(&mut self) -> impl Iterator<Item = &mut String> {
        let names = self.runs.iter_mut().flat_map(|run| {
            let swept = run.sweep.iter_mut().flat_map(|axis| &mut axis.values).filter_map(|value| match value {
                Setting::Data(name) | Setting::Init(Some(name)) => Some(name),
                _ => None,
            });
            swept.chain([&mut run.data]).chain(&mut run.init)
        });
        names.filter(|name| !name.is_empty() && !is_built_in(name))
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        Self::from_table(toml_table(text)?)
    }

    pub fn from_table(mut table: Table) -> Result<Self> {
        let run_key = table.keys().find(|key| fold(key) == "run").cloned();
        let runs = match run_key.and_then(|key| table.remove(&key)) {
            None => Vec::new(),
            Some(Toml::Array(runs)) => runs,
            Some(_) => bail!("each run starts with `[[run]]`, in double brackets"),
        };
        let own = |(index, run): (usize, &Toml)| {
            let table = run.as_table().context("each run starts with `[[run]]`")?;
            settings_of(table).with_context(|| format!("run {}", index + 1))
        };
        Self::from_edits(&settings_of(&table)?, &runs.iter().enumerate().map(own).collect::<Result<Vec<_>>>()?)
    }

    pub fn to_toml(&self) -> String {
        let (shared, runs) = self.to_edits();
        let lines =
            |edits: &Edits| edits.iter().map(|(key, text)| format!("{key} = {}\n", literal(key, text))).join("");
        lines(&shared) + &runs.iter().map(|own| format!("\n[[run]]\n{}", lines(own))).join("")
    }
}

/// Keys of any kind, with their values as text.
pub fn edits_of(table: &Table) -> Result<Edits> {
    table
        .iter()
        .map(|(name, value)| Ok(edit(name, text_of(value, ",").with_context(|| format!("`{name}`"))?)))
        .collect()
}

fn settings_of(table: &Table) -> Result<Edits> {
    let pair = |(name, value): (&String, &Toml)| {
        let key = Key::find(name)?;
        Ok(edit(key.name(), text_of(value, key.separator()).with_context(|| format!("`{key}`"))?))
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
    let is_text =
        matches!(Key::find(key), Ok(Key::Name | Key::UnchangedCopyOf | Key::Baseline | Key::Data | Key::Init));
    text.parse().ok().filter(|_| !is_text).unwrap_or_else(|| text.into())
}
