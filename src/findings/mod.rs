//! Plain-language findings computed from a run's metrics, each with its plot and a fix to try in a fork.

mod comparison;
mod divergence;
mod fixes;
pub mod model;
mod rules;
mod verdict;

pub use comparison::{Comparison, Difference, SETTLING_STEPS};
pub use divergence::{Cure, cure};
pub use fixes::{everywhere, with_layer};
pub use verdict::{Verdict, invitation, of_own_model, verdict};

use crate::{
    experiment::Action,
    record::{Probe, RunInfo},
};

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

/// What a probe shows, under the settings that it was taken under. The most pressing comes first.
pub fn findings(info: &RunInfo, probe: &Probe) -> Vec<Finding> {
    let case = rules::Case { info, settings: &probe.settings, sites: &probe.sites, probe };
    let rules = if info.is_own_model { rules::RULES_FOR_ANY_MODEL } else { rules::RULES };
    rules.iter().filter_map(|rule| rule(&case)).collect()
}
