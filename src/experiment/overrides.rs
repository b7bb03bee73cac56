//! Keys given on top of an experiment, as flags or attributes. Each takes effect, is refused, or is said to have none.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Action, Edits, Experiment, Family, Key, Settings, Value, Xbn, edit, is_built_in};
use crate::norm::Kind;

fn gives(edits: &[(String, String)], name: &str) -> bool {
    edits.iter().any(|(key, value)| Key::find(key).is_ok_and(|key| key.name == name) && !value.trim().is_empty())
}

/// `images` outranks `steps`, so whoever asks for `steps` later means to end it.
pub fn with_implied(edits: &[(String, String)]) -> Edits {
    let ends_images = gives(edits, "steps") && !gives(edits, "images");
    edits.iter().cloned().chain(ends_images.then(|| edit("images", ""))).collect()
}

impl Experiment {
    /// The experiment with these keys in every run, in place of a sweep over them or a change to them at step 0.
    pub fn overridden(&self, edits: &[(String, String)]) -> Result<Self> {
        let edits = with_implied(edits);
        let names: Vec<&str> = edits.iter().map(|(name, _)| Key::find(name).map(|key| key.name)).try_collect()?;
        let mut experiment = self.clone();
        for run in &mut experiment.runs {
            run.sweep.retain(|axis| !names.contains(&axis.key.as_str()));
            run.changes.retain_mut(|change| match &mut change.action {
                Action::Set(own) if change.step == 0 => {
                    own.retain(|(key, _)| !names.contains(&key.as_str()));
                    !own.is_empty()
                }
                _ => true,
            });
            *run = run.edited(&edits)?;
            if let Some(axis) = run.sweep.iter().find(|axis| gives(&edits, &axis.key)) {
                bail!("`{}` is given, and also swept; give one of the two", axis.key);
            }
        }
        Ok(experiment)
    }

    /// A sentence for each of these keys, given at `step`, that has no effect here or not to the end.
    pub fn idle_keys(&self, edits: &[(String, String)], step: u64) -> Result<Vec<String>> {
        let specs = self.expand()?;
        let all: Vec<Vec<Settings>> = specs.iter().map(|spec| spec.settings.over_time()).try_collect()?;
        let mut notes = Vec::new();
        for (name, _) in edits {
            let name = Key::find(name)?.name;
            let needs: Option<Vec<&str>> = all.iter().flatten().map(|settings| settings.unmet_need(name)).collect();
            notes.extend(needs.iter().flatten().next().map(|need| format!("`{name}` has no effect without {need}.")));
            let sets_it =
                |action: &Action| matches!(action, Action::Set(own) if own.iter().any(|(key, _)| key == name));
            let later = self
                .runs
                .iter()
                .flat_map(|run| &run.changes)
                .find(|change| change.step > step && sets_it(&change.action));
            notes.extend(later.map(|change| format!("`{name}` holds only until the change `{}`.", change.show())));
        }
        Ok(notes)
    }
}

impl Settings {
    /// What a key needs before it does anything, if these settings lack that.
    fn unmet_need(&self, key: &str) -> Option<&'static str> {
        let norms = self
            .norm
            .iter()
            .chain(&self.shortcut_norm)
            .chain([&self.xbn_norm].into_iter().filter(|_| self.xbn != Xbn::None));
        let has = |kinds: &[Kind]| norms.clone().any(|norm| kinds.contains(&norm.kind));
        let (is_met, need) = match key {
            "image_size" => (!is_built_in(&self.data), "`data` from a file"),
            "stem_stride" => (self.net != Family::Mlp, "a `net` of convolutions"),
            "cardinality" => (self.net == Family::Bottleneck, "`net` bottleneck"),
            "zero_init_residual" | "shortcut_norm" => {
                (matches!(self.net, Family::Resnet | Family::Bottleneck), "`net` resnet or bottleneck")
            }
            "xbn_norm" | "xbn_every" | "xbn_stages" => (self.xbn != Xbn::None, "`xbn`"),
            "sigma_mu" | "sigma_sigma" => (has(&[Kind::Fixed]), "the normalizer `fixed`"),
            "switch_lr" => (has(&[Kind::Switch, Kind::SwitchMicro]), "the normalizer `sn`"),
            _ => (true, ""),
        };
        (!is_met).then_some(need)
    }
}
