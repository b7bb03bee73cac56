//! Why a run diverged, and the change that would keep it from doing so.

use itertools::Itertools;

use super::{RunInfo, Status};
use crate::{
    experiment::{Action, Value, edit},
    norm::{Kind, Norm, Source},
};

/// From this spread on, some channel's deviation under `fixed` is tens of times the others'.
const WILD_SIGMA_SIGMA: f64 = 1.5;

pub struct Cure {
    /// A sentence with the cause and the way out.
    pub advice: String,
    /// What follows "Go back," on a button.
    pub label: &'static str,
    pub action: Action,
}

impl RunInfo {
    /// Absent unless the run has diverged.
    pub fn cure(&self) -> Option<Cure> {
        let Status::Diverged { step, .. } = self.status else { return None };
        let (settings, net) = (&self.settings, self.architecture().ok()?);
        let cure =
            |advice: &str, label, edits| Some(Cure { advice: advice.to_owned(), label, action: Action::Set(edits) });
        let replacing = |replace: &dyn Fn(Norm) -> Norm| {
            let mut edits = vec![edit("norm", settings.norm.iter().copied().map(replace).collect_vec().show())];
            edits.extend(settings.shortcut_norm.map(|norm| edit("shortcut_norm", replace(norm))));
            edits.push(edit("xbn_norm", replace(settings.xbn_norm)));
            edits
        };
        let standardized = || net.layers.iter().filter(|layer| layer.norm.weight_standardization);
        // Weight Standardization makes a layer's output some ten times its input, and counts on a normalizer to undo that.
        if standardized().any(|layer| layer.norm.kind == Kind::None) {
            let advice = "Nothing normalizes after Weight Standardization, which enlarges each layer's output. Drop `+ws` from `none`, or use `gn+ws`.";
            return cure(
                advice,
                "without Weight Standardization",
                replacing(&|norm| if norm.kind == Kind::None { Kind::None.into() } else { norm }),
            );
        }
        let is_frozen = |layer: &crate::net::Layer| {
            !settings.batch_statistics && layer.description.pools().all(|pool| matches!(pool.source, Source::Batch(_)))
        };
        if standardized().any(is_frozen) {
            let advice = "With `batch_statistics` off, nothing normalizes after Weight Standardization, which enlarges each layer's output. Turn it on, or drop `+ws`.";
            return cure(advice, "on batch statistics", vec![edit("batch_statistics", true)]);
        }
        if settings.sigma_sigma >= WILD_SIGMA_SIGMA && net.layers.iter().any(|layer| layer.norm.kind == Kind::Fixed) {
            let advice = "Under `fixed`, so large a `sigma_sigma` gives some channels enormous deviations. Lower it to 1 or less.";
            return cure(advice, "with sigma_sigma at 1", vec![edit("sigma_sigma", 1)]);
        }
        // Before the first update, the rate has played no part.
        if step == 1 {
            let advice = "The values grew from layer to layer before any update, so the rate is not the cause. Normalize the layers, or use fewer `blocks`.";
            let mut edits = replacing(&|norm| if norm.kind == Kind::None { Kind::Layer.into() } else { norm });
            edits.push(edit("batch_statistics", true));
            return cure(advice, "with every layer normalized", edits);
        }
        cure("Try a lower `lr`.", "with a tenth of the rate", vec![edit("lr", format!("{:.2e}", settings.lr / 10.0))])
    }
}
