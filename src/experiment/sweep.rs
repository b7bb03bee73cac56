//! One axis of a sweep: a key and the values it takes.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Key, Setting, Value};
use crate::spelling::excerpt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub key: Key,
    pub values: Vec<Setting>,
}

impl Value for Axis {
    const SEPARATOR: &str = ";";

    fn parse(text: &str) -> Result<Self> {
        let (name, values) =
            text.split_once('=').with_context(|| format!("`{}` is not of the form `batch=2|8|32`", excerpt(text)))?;
        let key = Key::find(name)?;
        ensure!(
            ![Key::Name, Key::Seeds, Key::Sweep, Key::Changes, Key::Baseline].contains(&key),
            "`{key}` cannot be swept"
        );
        let values: Vec<Setting> = values
            .split('|')
            .map(|value| key.parse(value))
            .collect::<Result<_>>()
            .with_context(|| format!("the values of `{key}` stand between bars, as in `{key}=a|b|c`"))?;
        ensure!(values.iter().map(Setting::text).all_unique(), "`{key}` takes the same value twice");
        Ok(Self { key, values })
    }

    fn show(&self) -> String {
        format!("{}={}", self.key, self.values.iter().map(Setting::text).join("|"))
    }
}
