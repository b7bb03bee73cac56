//! How each type of value is read from text and written back.

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;

use crate::{
    norm::Norm,
    spelling::{excerpt, fold},
};

pub trait Value: Sized {
    /// What stands between the items of a list of this type.
    const SEPARATOR: &str = ",";
    /// The words that a value can be, where there are only a few.
    const CHOICES: &[&str] = &[];

    fn parse(text: &str) -> Result<Self>;
    fn show(&self) -> String;

    /// The numbers that a key's range applies to.
    fn numbers(&self) -> Vec<f64> {
        Vec::new()
    }
}

impl Value for f64 {
    fn parse(text: &str) -> Result<Self> {
        let number = text.replace('_', "").replace('−', "-").parse().ok().filter(|number: &f64| number.is_finite());
        number.with_context(|| format!("`{}` is not a number; write it like 0.05 or 1e-4", excerpt(text)))
    }

    fn show(&self) -> String {
        if *self != 0.0 && self.abs() < 1e-3 { format!("{self:e}") } else { self.to_string() }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![*self]
    }
}

macro_rules! whole_number {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Result<Self> {
                // `1e3` and `32.0` are whole numbers too. `1.000` may be one or a thousand.
                let grouped = text.rsplit_once('.').is_some_and(|(_, after)| after == "000");
                let float = f64::parse(text).ok().filter(|number| number.fract() == 0.0 && *number >= 0.0 && !grouped);
                let number = text.parse().ok().or(float.map(|number| number as $type));
                number.with_context(|| format!("`{}` is not a whole number of 0 or more, such as 32", excerpt(text)))
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn numbers(&self) -> Vec<f64> {
                vec![*self as f64]
            }
        }
    )*};
}
whole_number!(usize, u64);

impl Value for bool {
    const CHOICES: &[&str] = &["true", "false"];

    fn parse(text: &str) -> Result<Self> {
        match fold(text).as_str() {
            // An attribute that is present but empty is true, as in HTML.
            "true" | "yes" | "on" | "1" | "" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => bail!("`{}` is neither true nor false", excerpt(text)),
        }
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.to_owned())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

impl Value for Norm {
    fn parse(text: &str) -> Result<Self> {
        text.parse()
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Result<Self> {
        match T::parse(text) {
            _ if text.is_empty() => Ok(None),
            Err(_) if ["all", "none"].contains(&fold(text).as_str()) => Ok(None),
            parsed => parsed.map(Some),
        }
    }

    fn show(&self) -> String {
        self.as_ref().map(T::show).unwrap_or_default()
    }

    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

impl<T: Value> Value for Vec<T> {
    const SEPARATOR: &str = T::SEPARATOR;

    fn parse(text: &str) -> Result<Self> {
        let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let items = inner.split(T::SEPARATOR).map(|item| item.trim().trim_matches(['"', '\'']));
        let parsed: Result<Self> = items.filter(|item| !item.is_empty()).map(T::parse).collect();
        parsed.or_else(|error| if ["all", "none"].contains(&fold(text).as_str()) { Ok(Vec::new()) } else { Err(error) })
    }

    fn show(&self) -> String {
        self.iter().map(T::show).join(T::SEPARATOR)
    }

    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

pub fn choose(text: &str, choices: &[&str]) -> Result<usize> {
    let position = choices.iter().position(|choice| fold(choice) == fold(text));
    position.ok_or_else(|| anyhow!("`{}` is not one of {}", excerpt(text), choices.join(", ")))
}

/// An enum whose values are words.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl Value for $name {
            const CHOICES: &[&str] = &[$($word),*];

            fn parse(text: &str) -> anyhow::Result<Self> {
                $crate::experiment::choose(text, Self::CHOICES).map(|index| Self::ALL[index])
            }

            fn show(&self) -> String {
                Self::CHOICES[*self as usize].to_owned()
            }
        }
    };
}
pub(crate) use choice;
