//! Plain-language findings computed from a run's metrics, each with its plot and a fix to try in a fork.

mod fixes;
mod rules;

pub use fixes::{everywhere, with_layer};

use crate::{diagnostics::Probe, experiment::Action, lab::RunInfo};

/// The plot that a finding points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Proximity,
    StatDiff,
    Esm,
    Switch,
    Statistics,
    Position,
    Gradients,
    Percentiles,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub text: String,
    pub topic: Topic,
    pub layer: Option<u16>,
    /// What to try, in a few words, and the action that tries it.
    pub fix: Option<(String, Action)>,
}

/// The most pressing comes first.
pub fn findings(info: &RunInfo, probe: &Probe) -> Vec<Finding> {
    let Ok(net) = info.architecture() else { return Vec::new() };
    let case = rules::Case { info, settings: &info.settings, net: &net, probe };
    rules::RULES.iter().filter_map(|rule| rule(&case)).collect()
}
