//! Every key as a control: its label and its usual values, for the canvas and the text panel alike.

use itertools::Itertools;

use super::{Client, Item, UserAction};
use crate::{
    experiment::{Action, BUILT_IN, Effect, Key, Setting},
    plots::Member,
};

pub struct KeyControl {
    pub key: Key,
    pub label: &'static str,
    /// Empty where the key lists its values itself.
    pub usual: &'static [&'static str],
}

const fn control(key: Key, label: &'static str, usual: &'static [&'static str]) -> KeyControl {
    KeyControl { key, label, usual }
}

/// Those that are always at hand.
pub const MAIN_KEYS: &[KeyControl] = &[
    control(Key::Batch, "Batch size", &["1", "2", "4", "8", "16", "32", "64", "128"]),
    control(Key::Lr, "Learning rate", &["0", "0.001", "0.003", "0.01", "0.05", "0.15", "0.4", "1", "3", "30"]),
];

const SHIFTS: &[&str] = &[
    "",
    "contrast:0.75",
    "contrast:0.5",
    "contrast:0.25",
    "brightness:-0.5",
    "brightness:-1",
    "brightness:1",
    "noise:0.25",
    "noise:0.5",
    "noise:1",
    "blur:0.7",
    "blur:1.5",
    "style:0.8",
    "pad:8",
    "pad:16",
];
/// Only the test images can be padded.
const TRAIN_SHIFTS: &[&str] = SHIFTS.split_at(SHIFTS.len() - 2).0;

#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[KeyControl])] = &[
    ("Optimizer", &[
        control(Key::Optimizer, "Optimizer", &[]),
        control(Key::Schedule, "Schedule", &[]),
        control(Key::Steps, "Steps", &["", "40", "200", "400", "600", "2000"]),
        control(Key::Epochs, "Epochs", &["", "1", "2", "5", "10", "30"]),
        control(Key::Warmup, "Warm-up steps", &["0", "20", "100", "500"]),
        control(Key::Momentum, "Momentum", &["0", "0.5", "0.9", "0.99"]),
        control(Key::WeightDecay, "Weight decay", &["0", "1e-4", "0.001", "0.01"]),
        control(Key::DecayOn, "Decay on", &[]),
        control(Key::Accumulate, "Batches a step", &["1", "2", "4", "8", "16"]),
        control(Key::LrBatch, "Rate is for batch", &["", "32"]),
        control(Key::SwitchLr, "SN switch rate ×", &["0", "1", "3", "10"]),
        control(Key::Dropout, "Dropout", &["", "0.1", "0.3", "0.5"]),
    ]),
    ("Statistics", &[
        control(Key::StatMomentum, "Momentum", &["0.001", "0.01", "0.1", "0.5", "0.9", "0.99"]),
        control(Key::LearnAffine, "Learn scale and shift", &[]),
        control(Key::UpdateEstimates, "Update the estimates", &[]),
        control(Key::BatchStatistics, "Train on batch statistics", &[]),
        control(Key::EstimateNoise, "Noise on estimates", &["0", "0.1", "0.2", "0.4", "0.6"]),
        control(Key::Eps, "Epsilon", &["1e-8", "1e-5", "0.001", "0.1"]),
        control(Key::SigmaMu, "Fixed: means' spread", &["0", "1", "2", "3"]),
        control(Key::SigmaSigma, "Fixed: scales' spread", &["0", "0.5", "1", "2"]),
    ]),
    ("Architecture", &[
        control(Key::Net, "Family", &[]),
        control(Key::Widths, "Widths", &["8,16", "8,16,32", "16", "16,32", "24,40", "72", "128", "32,64,128"]),
        control(Key::Blocks, "Blocks a stage", &["1", "2", "3", "4", "8", "16"]),
        control(Key::StemStride, "Stem stride", &["1", "2"]),
        control(Key::Cardinality, "Cardinality", &["1", "2", "4", "8"]),
        control(Key::ZeroInitResidual, "Blocks start at zero scale", &[]),
        control(Key::InitScale, "Initial scale", &["0.01", "0.1", "0.3", "1", "3", "10"]),
        control(Key::Xbn, "XBNBlock", &[]),
        control(Key::XbnNorm, "… with", &["gn:4", "in"]),
        control(Key::XbnEvery, "… every k-th", &["1", "2", "3", "4"]),
        control(Key::XbnStages, "… in stages", &["", "1", "2", "1,2"]),
    ]),
    ("Data and probe", &[
        control(Key::Data, "Data set", &BUILT_IN),
        control(Key::ImageSize, "Resize files to", &["", "16", "32", "64"]),
        control(Key::TrainSize, "Training images", &["", "32", "64", "512", "2048"]),
        control(Key::Order, "Order", &[]),
        control(Key::TrainShift, "Training shift", TRAIN_SHIFTS),
        control(Key::Augment, "Augmentation", &["", "flip", "crop:2", "flip,crop:2", "flip,crop:4"]),
        control(Key::TestShift, "Test shift", SHIFTS),
        control(Key::ProbeOn, "Probe on", &[]),
        control(Key::ProbeSize, "Probe images", &["32", "128", "256", "512", "1024"]),
        control(Key::FinalProbeSize, "… in the last probe", &["", "1024", "all"]),
        control(Key::ProbeEvery, "Probe every", &["1", "5", "10", "20", "50", "200"]),
        control(Key::Measure, "Also measure", &["", "batch", "batch,recalibrated", "batch,percentiles", "batch,recalibrated,percentiles"]),
        control(Key::Init, "Start from file", &[""]),
    ]),
    ("Compare", &[
        control(Key::Seed, "Seed", &["0", "1", "2", "3"]),
        control(Key::Seeds, "Seeds a run", &["1", "2", "3", "5"]),
        control(Key::Sweep, "Sweep", &["", "lr=0.01|0.03|0.1|0.3|1", "norm=bn|ln|in|gn:4|sn|bcn:4", "batch=2|8|32;norm=bn|gn:4", "stat_momentum=0.001|0.01|0.1|0.9", "lr=0.05|0.4;norm=bn|ln|gn:4"]),
        control(Key::Images, "Images to train on", &["", "6144", "12288"]),
    ]),
];

/// In equal steps a small batch would see fewer images, so a sweep over the batch is given a length in images.
fn with_fair_length(value: Setting, client: &Client) -> Action {
    let sweeps_batch = matches!(&value, Setting::Sweep(axes) if axes.iter().any(|axis| axis.key == Key::Batch));
    let has_length = client.history.roster.experiment.runs.iter().any(|run| run.has_length());
    Action::Set(
        [value].into_iter().chain((sweeps_batch && !has_length).then_some(Setting::Images(Some(12_288)))).collect(),
    )
}

impl KeyControl {
    /// Its value in a run, at the moment on screen. Absent where it is swept.
    pub fn value(&self, client: &Client, run: Member<'_>) -> Option<Setting> {
        // A run's own seed is not its entry's, which is what an edit would replace.
        let settings = if self.key.effect() == Effect::Live {
            run.settings
        } else {
            &client.history.roster.experiment.runs[run.info.entry]
        };
        run.info.cell.iter().all(|swept| swept.key() != self.key).then(|| settings.get(self.key))
    }

    pub fn written(&self, value: Option<&Setting>) -> String {
        let Some(text) = value.map(Setting::text) else { return "swept".to_owned() };
        match (text.as_str(), self.key) {
            ("", Key::TrainSize | Key::XbnStages) => "all".to_owned(),
            ("", Key::Steps | Key::Epochs | Key::Images | Key::FinalProbeSize | Key::ImageSize | Key::LrBatch) => {
                "not set".to_owned()
            }
            ("", _) => "none".to_owned(),
            _ => text,
        }
    }

    pub fn hint(&self) -> String {
        let restarts = if self.key.effect() == Effect::Restart { " Starts the run again." } else { "" };
        format!("{}: {}{restarts}", self.key, self.key.help().replace('`', ""))
    }

    /// The usual values, and the present one.
    pub fn options(&self, client: &Client, current: Option<&Setting>) -> Vec<Item> {
        let usual = if self.usual.is_empty() { self.key.choices() } else { self.usual };
        let values =
            usual.iter().map(|text| self.key.parse(text).expect("the usual values are valid")).chain(current.cloned());
        let item = |value: Setting| {
            let is_current = Some(&value) == current;
            let label = self.written(Some(&value));
            Item::new(label, UserAction::Act(with_fair_length(value, client)))
                .on(is_current)
                .enabled(client.may_change(self.key))
        };
        values.unique_by(Setting::text).map(item).collect()
    }
}
