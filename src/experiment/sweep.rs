//! One axis of a sweep: a key and the values it takes.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Key, Settings, Value, edit};
use crate::spelling::excerpt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub key: String,
    pub values: Vec<String>,
}

impl Value for Axis {
    const SEPARATOR: &str = ";";

    fn parse(text: &str) -> Result<Self> {
        let (name, values) =
            text.split_once('=').with_context(|| format!("`{}` is not of the form `batch=2|8|32`", excerpt(text)))?;
        let key = Key::find(name)?;
        ensure!(!["name", "seeds", "sweep", "changes"].contains(&key.name), "`{}` cannot be swept", key.name);
        let canonical = |value| Ok(key.text(&Settings::default().edited(&[edit(key.name, value)])?));
        let values: Vec<String> = values
            .split('|')
            .map(canonical)
            .collect::<Result<_>>()
            .with_context(|| format!("the values of `{0}` stand between bars, as in `{0}=a|b|c`", key.name))?;
        ensure!(values.iter().all_unique(), "`{}` takes the same value twice", key.name);
        Ok(Self { key: key.name.to_owned(), values })
    }

    fn show(&self) -> String {
        format!("{}={}", self.key, self.values.join("|"))
    }
}
