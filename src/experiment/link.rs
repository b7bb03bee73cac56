//! The link form of an experiment: `norm=gn:4,bn&batch=2`, where `run=NAME` starts a run.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Edits, Experiment, edit};

pub const LONGEST_LINK: usize = 65_536;

/// The pairs in the part of a link after `#`.
pub fn read_link(fragment: &str) -> Result<Edits> {
    ensure!(fragment.len() <= LONGEST_LINK, "the link is longer than the limit of {LONGEST_LINK} characters");
    Ok(pairs_in_link(fragment))
}

/// For links that we wrote into a file, which may hold any number of changes.
pub fn pairs_in_link(fragment: &str) -> Edits {
    // A plus is part of `gn+ws` and `1e+3`, not a space.
    form_urlencoded::parse(fragment.replace('+', "%2B").as_bytes()).into_owned().collect()
}

pub fn write_link(pairs: &[(String, String)]) -> String {
    pairs.iter().map(|(key, value)| format!("{}={}", escape(key).replace('=', "%3D"), escape(value))).join("&")
}

impl Experiment {
    pub fn from_link(fragment: &str) -> Result<Self> {
        Self::from_pairs(read_link(fragment)?)
    }

    pub fn from_long_link(fragment: &str) -> Result<Self> {
        Self::from_pairs(pairs_in_link(fragment))
    }

    pub fn from_pairs(pairs: Edits) -> Result<Self> {
        let mut shared = Edits::new();
        let mut runs = Vec::<Edits>::new();
        for (key, value) in pairs {
            if key == "run" {
                runs.push(vec![edit("name", value)]);
            } else {
                runs.last_mut().unwrap_or(&mut shared).push((key, value));
            }
        }
        Self::from_edits(&shared, &runs)
    }

    pub fn to_pairs(&self) -> Edits {
        let (shared, runs) = self.to_edits();
        let own = runs.into_iter().zip(&self.runs).flat_map(|(edits, run)| {
            [edit("run", &run.name)].into_iter().chain(edits.into_iter().filter(|(key, _)| key != "name"))
        });
        shared.into_iter().chain(own).collect()
    }

    pub fn to_link(&self) -> String {
        write_link(&self.to_pairs())
    }
}

/// Percent-encodes a value, but leaves readable the punctuation that a fragment allows.
fn escape(value: &str) -> String {
    let encoded: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let readable = [("+", "%20"), ("%2B", "+"), ("%3A", ":"), ("%2C", ","), ("%3B", ";"), ("%3D", "="), ("%2F", "/")];
    readable.iter().fold(encoded, |text, (from, to)| text.replace(from, to))
}
