//! Keys given on top of an experiment, as flags or attributes. Each takes effect, is refused, or is said to have none.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Action, Experiment, Family, Key, Setting, Settings, Value, Xbn, is_built_in};
use crate::norm::Kind;

fn gives(values: &[Setting], key: Key) -> bool {
    values.iter().any(|value| value.key() == key && !value.text().is_empty())
}

impl Experiment {
    /// The experiment with these keys in every run, in place of a sweep over them or a change to them at step 0.
    pub fn overridden(&self, edits: &[(String, String)]) -> Result<Self> {
        let values = Setting::parse_all(edits)?;
        let keys = values.iter().map(Setting::key).collect_vec();
        let mut experiment = self.clone();
        for run in &mut experiment.runs {
            run.sweep.retain(|axis| !keys.contains(&axis.key));
            run.changes.retain_mut(|change| match &mut change.action {
                Action::Set(own) if change.step == 0 => {
                    own.retain(|value| !keys.contains(&value.key()));
                    !own.is_empty()
                }
                _ => true,
            });
            *run = run.with(&values);
            if let Some(axis) = run.sweep.iter().find(|axis| gives(&values, axis.key)) {
                bail!("`{}` is given, and also swept; give one of the two", axis.key);
            }
        }
        Ok(experiment)
    }

    /// A sentence for each of these keys, given at `step`, that has no effect here or not to the end.
    pub fn idle_keys(&self, edits: &[(String, String)], step: u64) -> Result<Vec<String>> {
        let all = self.expand()?.iter().flat_map(|spec| spec.settings.over_time()).collect_vec();
        let mut notes = Vec::new();
        for (name, _) in edits {
            let key = Key::find(name)?;
            let needs: Option<Vec<&str>> = all.iter().map(|settings| settings.unmet_need(key)).collect();
            notes.extend(needs.iter().flatten().next().map(|need| format!("`{key}` has no effect without {need}.")));
            let later = self
                .runs
                .iter()
                .flat_map(|run| &run.changes)
                .find(|change| change.step > step && change.action.sets(key));
            notes.extend(later.map(|change| format!("`{key}` holds only until the change `{}`.", change.show())));
        }
        Ok(notes)
    }
}

impl Settings {
    /// What a key needs before it does anything, if these settings lack that.
    fn unmet_need(&self, key: Key) -> Option<&'static str> {
        let norms = self
            .norm
            .iter()
            .chain(&self.shortcut_norm)
            .chain([&self.xbn_norm].into_iter().filter(|_| self.xbn != Xbn::None));
        let has = |kinds: &[Kind]| norms.clone().any(|norm| kinds.contains(&norm.kind));
        let (is_met, need) = match key {
            Key::ImageSize => (!is_built_in(&self.data), "`data` from a file"),
            Key::StemStride => (self.net != Family::Mlp, "a `net` of convolutions"),
            Key::Cardinality => (self.net == Family::Bottleneck, "`net` bottleneck"),
            Key::ZeroInitResidual | Key::ShortcutNorm => {
                (matches!(self.net, Family::Resnet | Family::Bottleneck), "`net` resnet or bottleneck")
            }
            Key::XbnNorm | Key::XbnEvery | Key::XbnStages => (self.xbn != Xbn::None, "`xbn`"),
            Key::SigmaMu | Key::SigmaSigma => (has(&[Kind::Fixed]), "the normalizer `fixed`"),
            Key::SwitchLr => (norms.clone().any(|norm| norm.has_switch()), "the normalizer `sn`, or another mixture"),
            Key::DecayOn => (self.weight_decay > 0.0, "`weight_decay`"),
            Key::InitScale => (self.init.is_none(), "filters drawn afresh, not from `init`"),
            _ => (true, ""),
        };
        (!is_met).then_some(need)
    }
}
