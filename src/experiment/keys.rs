//! The one table of experiment keys.

use std::{borrow::Cow, fmt, ops::RangeInclusive};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Amount, Augmentation, Axis, Change, Shift, ShiftKind,
    value::{Value, choice},
};
use crate::{
    norm::{Kind, Norm},
    spelling::{excerpt, fold, nearest},
};

choice!(Split { Test = "test", Train = "train" });
choice!(Order { Shuffled = "shuffled", Sequential = "sequential", ByClass = "by-class" });
choice!(Family { Plain = "plain", Resnet = "resnet", Bottleneck = "bottleneck", Mlp = "mlp", Unet = "unet" });
choice!(DecayOn { All = "all", Weights = "weights" });
choice!(Schedule { Constant = "constant", Cosine = "cosine" });
choice!(Optimizer { Sgd = "sgd", Adam = "adam" });
choice!(
    /// Which layer of a bottleneck is batch-free.
    Xbn { None = "none", P1 = "p1", P2 = "p2", P3 = "p3" }
);
choice!(
    /// Measurements that cost a further pass at each probe.
    Measure { Batch = "batch", Recalibrated = "recalibrated", Percentiles = "percentiles" }
);
choice!(BackendChoice { Auto = "auto", Cpu = "cpu", Gpu = "gpu" });

/// The data sets that need no file.
pub const BUILT_IN: [&str; 4] = ["fashion", "shapes", "shapes-sketch", "scenes"];

/// The keys that say when to stop. Of several that are given together, the last here counts.
pub const LENGTH_KEYS: [Key; 3] = [Key::Steps, Key::Epochs, Key::Images];

pub fn is_built_in(data: &str) -> bool {
    BUILT_IN.iter().any(|name| fold(name) == fold(data))
}

/// When a new value takes effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// At once, keeping what was learned.
    Live,
    /// The run starts again.
    Restart,
}

macro_rules! keys {
    ($($effect:ident $name:ident: $type:ty = $default:expr, $([$low:literal, $high:literal],)? $help:literal;)*) => { pastey::paste! {
        /// Everything that defines one run.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Settings { $(#[doc = $help] pub $name: $type),* }

        /// The name of one of the settings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Key { $([<$name:camel>]),* }

        /// A key with its value.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Setting { $([<$name:camel>]($type)),* }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $default),* }
            }
        }

        impl Settings {
            pub fn get(&self, key: Key) -> Setting {
                match key { $(Key::[<$name:camel>] => Setting::[<$name:camel>](self.$name.clone())),* }
            }

            fn set(&mut self, setting: Setting) {
                match setting { $(Setting::[<$name:camel>](value) => self.$name = value),* }
            }
        }

        impl Setting {
            pub fn key(&self) -> Key {
                match self { $(Self::[<$name:camel>](_) => Key::[<$name:camel>]),* }
            }

            /// The value in its usual spelling.
            pub fn text(&self) -> String {
                match self { $(Self::[<$name:camel>](value) => value.show()),* }
            }
        }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::[<$name:camel>]),*];

            pub fn name(self) -> &'static str {
                [$(stringify!($name)),*][self as usize]
            }

            pub fn effect(self) -> Effect {
                [$(Effect::$effect),*][self as usize]
            }

            pub fn help(self) -> &'static str {
                [$($help),*][self as usize]
            }

            pub fn separator(self) -> &'static str {
                [$(<$type>::SEPARATOR),*][self as usize]
            }

            pub fn choices(self) -> &'static [&'static str] {
                [$(<$type>::CHOICES),*][self as usize]
            }

            fn read(self, text: &str) -> Result<Setting> {
                match self {
                    $(Self::[<$name:camel>] => {
                        let value: $type = Value::parse(text)?;
                        $(check_range(&value, $low as f64..=$high as f64)?;)?
                        Ok(Setting::[<$name:camel>](value))
                    })*
                }
            }
        }
    }};
}

keys! {
    Restart name: String = "run".into(), "The run's name, in plots and files.";
    Restart seed: u64 = 0, [0, 4294967295u32], "Fixes the initial weights and the batch order.";
    Restart seeds: usize = 1, [1, 32], "Repeats the run on this many seeds, counting up from `seed`.";
    Restart sweep: Vec<Axis> = vec![], "One or two keys to vary, as in `batch=2|8|32; norm=bn|gn`.";
    Restart changes: Vec<Change> = vec![], "Changes made on the way, as in `100: norm=gn lr=0.01; 200: recalibrate`.";

    Restart unchanged_copy_of: Option<String> = None, "The name of the run that this one is the unchanged copy of. The app compares the two.";
    Restart baseline: Option<String> = None, "The run or sweep value that tables take differences from, if not the first run.";
    Restart data: String = "fashion".into(), "A built-in set (`fashion`, `shapes`, `shapes-sketch`, `scenes`), or the path of a data set.";
    Restart image_size: Option<usize> = None, [2, 512], "Resizes a file's images to this side. Otherwise only large or mixed pictures are resized, to 32.";
    Restart train_size: Option<usize> = None, [1, 1e7], "Train on the first n images, not on all.";
    Live probe_on: Split = Split::Test, "The split that diagnostics and test scores use.";
    Live probe_size: usize = 512, [1, 1e6], "Diagnostics and test scores use the first n images of that split.";
    Live final_probe_size: Option<Amount> = None, [1, 1e6], "The same for the last probe, if not `probe_size`. `all` takes the whole split.";
    Live augment: Vec<Augmentation> = vec![], "Random changes to the training images and their masks, as in `flip,crop:4`.";
    Live order: Order = Order::Shuffled, "The order of the training images.";
    Live train_shift: Vec<Shift> = vec![], "Alters the training images, as in `contrast:0.5,noise:0.3`.";
    Live test_shift: Vec<Shift> = vec![], "Alters the probe images: `contrast`, `brightness`, `noise`, `blur`, `style` or `pad`, with a strength.";

    Restart net: Family = Family::Plain, "The network family.";
    Restart widths: Vec<usize> = vec![16, 32], [1, 4096], "Channels in each stage. Each later stage starts with stride 2.";
    Restart blocks: usize = 4, [1, 256], "Blocks in a stage.";
    Restart stem_stride: usize = 2, [1, 16], "The first convolution's stride.";
    Restart cardinality: usize = 1, [1, 4096], "Groups in a bottleneck's 3x3 convolution (ResNeXt).";
    Restart zero_init_residual: bool = false, "Starts the last scale of each residual block at 0.";
    Restart init_scale: f64 = 1.0, [1e-12, 1e6], "Multiplies the initial filters.";
    Restart init: Option<String> = None, "A safetensors file to start from.";
    Live dropout: Vec<f64> = vec![], [0, 0.95], "Dropout rates after each layer's ReLU, repeated over the layers.";

    Live norm: Vec<Norm> = vec![Kind::Batch.into()], "Normalizers, repeated over the main path's layers.";
    Live shortcut_norm: Option<Norm> = None, "The normalizer of projection shortcuts, if not that of the block's last layer.";
    Live xbn: Xbn = Xbn::None, "XBNBlock: the stem, and this place in each bottleneck, take `xbn_norm`.";
    Live xbn_norm: Norm = Kind::Group.into(), "XBNBlock's batch-free normalizer.";
    Live xbn_every: usize = 1, [1, 256], "XBNBlock goes in every k-th block, from the first.";
    Live xbn_stages: Vec<usize> = vec![], [1, 64], "The stages (from 1) that get XBNBlock, if not all.";
    Live eps: f64 = 1e-5, [1e-20, 1000], "Added to each variance.";
    Live stat_momentum: f64 = 0.1, [0, 1], "estimate += stat_momentum × (batch value − estimate). Keras' number is 1 minus this.";
    Live sigma_mu: f64 = 0.0, [0, 100], "The spread of the channel means that `fixed` draws.";
    Live sigma_sigma: f64 = 0.0, [0, 10], "The spread of the log deviations that `fixed` draws.";
    Live learn_affine: bool = true, "Whether the normalizers' scales and shifts learn.";
    Live update_estimates: bool = true, "Whether training updates the running estimates.";
    Live batch_statistics: bool = true, "Whether training uses the batch's statistics, not the running estimates.";
    Live estimate_noise: f64 = 0.0, [0, 0.99], "At test time, multiplies each estimate by 1 + U(−x, x).";

    Live batch: usize = 32, [1, 65536], "Images that are normalized together.";
    Live accumulate: usize = 1, [1, 1024], "Batches whose gradients are averaged into one step.";
    Live steps: Option<u64> = None, [0, 1e9], "Steps to train: 600 if not given, or endless in the app on a constant rate.";
    Live epochs: Option<f64> = None, [0, 1e6], "Train for this many passes over the training images, in place of `steps`.";
    Live images: Option<u64> = None, [1, 1e12], "Train for this many images, in place of `steps`.";
    Live optimizer: Optimizer = Optimizer::Sgd, "PyTorch's SGD or Adam.";
    Live lr: f64 = 0.05, [0, 1e9], "The learning rate.";
    Live lr_batch: Option<usize> = None, [1, 65536], "Scales `lr` by (images a step) / `lr_batch`.";
    Live schedule: Schedule = Schedule::Constant, "`cosine` reaches 0 at the last step.";
    Live warmup: u64 = 0, [0, 1e9], "The rate climbs evenly from 0 over this many steps.";
    Live momentum: f64 = 0.9, [0, 0.9999], "SGD's momentum, or Adam's first beta.";
    Live weight_decay: f64 = 1e-4, [0, 100], "Pulls the parameters that `decay_on` names toward 0.";
    Live decay_on: DecayOn = DecayOn::All, "What weight decay applies to: `all` that learns, or only the filters and the head's matrix.";
    Live switch_lr: f64 = 1.0, [0, 1000], "Multiplies the learning rate of SN's switch.";

    Live probe_every: u64 = 50, [1, 1e9], "Steps between probes. Step 0 and the last step are probed too.";
    Restart probe_at: Vec<u64> = vec![], "Further steps to probe. A link lists here the steps where its run was stopped.";
    Live measure: Vec<Measure> = vec![Measure::Batch], "Further measurements at each probe: `batch`, `recalibrated`, `percentiles`.";
    Live recalibrate_size: usize = 1024, [1, 1e6], "Training images that a recalibration passes.";
}

pub(super) fn check_range(value: &impl Value, range: RangeInclusive<f64>) -> Result<()> {
    match value.numbers().into_iter().find(|number| !range.contains(number)) {
        Some(number) => {
            bail!("{} is out of range; use {} to {}", number.show(), range.start().show(), range.end().show())
        }
        None => Ok(()),
    }
}

impl Key {
    pub fn find(name: &str) -> Result<Self> {
        let folded = fold(name);
        Self::ALL.iter().copied().find(|key| fold(key.name()) == folded).with_context(|| {
            let usual = [("learningrate", "lr"), ("batchsize", "batch"), ("dataset", "data")];
            let meant = usual.iter().find(|(typed, _)| *typed == folded).map(|(_, key)| *key);
            match meant.or_else(|| nearest(name, Self::ALL.iter().map(|key| key.name()))) {
                Some(meant) => format!("`{}` is not a key. Did you mean `{meant}`?", excerpt(name)),
                None => format!("`{}` is not a key. `normscope run --help` lists them all", excerpt(name)),
            }
        })
    }

    pub fn parse(self, text: &str) -> Result<Setting> {
        let mut setting = self.read(text.trim()).with_context(|| format!("`{self}`"))?;
        match &mut setting {
            Setting::Widths(widths) => ensure!(!widths.is_empty(), "`widths` needs at least one width, as in `16,32`"),
            Setting::Norm(norms) => {
                ensure!(!norms.is_empty(), "`norm` needs at least one normalizer, such as `bn` or `none`")
            }
            Setting::TrainShift(shifts) => ensure!(
                shifts.iter().all(|shift| shift.kind != ShiftKind::Pad),
                "`train_shift`: pad is for `test_shift` only; to pad and crop in training, use `augment` with crop:4"
            ),
            Setting::Changes(changes) => changes.sort_by_key(|change| change.step),
            Setting::ProbeAt(steps) => steps.sort_unstable(),
            Setting::Init(init) => _ = init.take_if(|path| fold(path) == "none"),
            _ => {}
        }
        Ok(setting)
    }

    pub fn text(self, settings: &Settings) -> String {
        settings.get(self).text()
    }

    /// What a reader calls it.
    pub fn label(self) -> String {
        let label = match self {
            Self::Lr => "learning rate",
            Self::LrBatch => "rate's batch",
            Self::SwitchLr => "switch rate",
            Self::Eps => "epsilon",
            Self::StatMomentum => "estimates' momentum",
            Self::LearnAffine => "learning scale and shift",
            Self::Accumulate => "batches a step",
            Self::Norm => "normalizer",
            Self::Net => "network",
            Self::Init => "starting weights",
            Self::InitScale => "initial scale",
            Self::Augment => "augmentation",
            Self::SigmaMu => "fixed means' spread",
            Self::SigmaSigma => "fixed scales' spread",
            Self::Xbn => "XBNBlock",
            Self::XbnNorm => "XBNBlock's normalizer",
            Self::XbnEvery => "XBNBlock's spacing",
            Self::XbnStages => "XBNBlock's stages",
            Self::ShortcutNorm => "shortcuts' normalizer",
            Self::ZeroInitResidual => "zero start",
            _ => self.name(),
        };
        label.replace('_', " ")
    }

    /// Whether it decides which normalizer a layer has.
    pub fn places_normalizers(self) -> bool {
        matches!(self, Self::Norm | Self::ShortcutNorm | Self::Xbn | Self::XbnNorm | Self::XbnEvery | Self::XbnStages)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.key(), self.text())
    }
}

impl Setting {
    /// Reads keys and values as a user typed them.
    pub fn parse_all(edits: &[(String, String)]) -> Result<Vec<Self>> {
        let mut values = edits.iter().map(|(name, text)| Key::find(name)?.parse(text)).collect::<Result<Vec<_>>>()?;
        Self::settle_length(&mut values)?;
        Ok(values)
    }

    fn is_length(&self) -> bool {
        matches!(self, Self::Steps(Some(_)) | Self::Epochs(Some(_)) | Self::Images(Some(_)))
    }

    /// Leaves one length among values that were given together.
    pub(super) fn settle_length(values: &mut Vec<Self>) -> Result<()> {
        let [steps, epochs, images] =
            LENGTH_KEYS.map(|key| values.iter().any(|own| own.key() == key && own.is_length()));
        ensure!(
            !(epochs && (steps || images)),
            "`epochs` and `{}` both say when to stop; give one",
            LENGTH_KEYS[if steps { 0 } else { 2 }]
        );
        values.retain(|value| !(images && value.key() == Key::Steps && value.is_length()));
        Ok(())
    }

    /// The value as a reader would say it.
    pub fn value_in_words(&self) -> String {
        match self {
            Self::Norm(norms) => norms.iter().map(|norm| norm.label()).collect::<Vec<_>>().join(", "),
            Self::XbnNorm(norm) | Self::ShortcutNorm(Some(norm)) => norm.label(),
            Self::TestShift(shifts) | Self::TrainShift(shifts) if !shifts.is_empty() => {
                self.text().replace(':', " ").replace(',', ", ")
            }
            Self::Xbn(place) if *place != Xbn::None => self.text().to_uppercase(),
            _ => match self.text().as_str() {
                "" => "none",
                "true" => "on",
                "false" => "off",
                text => text,
            }
            .to_owned(),
        }
    }

    pub fn in_words(&self) -> String {
        match self {
            Self::Norm(_) => self.value_in_words(),
            _ if self.text().is_empty() => format!("no {}", self.key().label()),
            _ => format!("{} {}", self.key().label(), self.value_in_words()),
        }
    }

    pub fn to_edit(&self) -> (String, String) {
        (self.key().name().to_owned(), self.text())
    }

    /// The name of the file that it stands for, if it does.
    pub fn file(&self) -> Option<&String> {
        match self {
            Self::Data(name) if !is_built_in(name) => Some(name),
            Self::Init(name) => name.as_ref(),
            _ => None,
        }
    }
}

const DEFAULT_STEPS: u64 = 600;

impl Settings {
    /// A copy with these values. A later one overrides an earlier one, and a length of any kind replaces the last.
    pub fn with(&self, values: &[Setting]) -> Self {
        let mut settings = self.clone();
        for value in values {
            if value.is_length() {
                (settings.steps, settings.epochs, settings.images) = (None, None, None);
            }
            settings.set(value.clone());
        }
        settings
    }

    /// A copy with the keys that a user typed.
    pub fn edited(&self, edits: &[(String, String)]) -> Result<Self> {
        Ok(self.with(&Setting::parse_all(edits)?))
    }

    /// The values that turn `base` into these settings.
    pub fn differences_from(&self, base: &Self) -> Vec<Setting> {
        Key::ALL.iter().map(|key| self.get(*key)).filter(|value| *value != base.get(value.key())).collect()
    }

    /// The first step after this one that is due a probe.
    pub fn next_probe(&self, step: u64) -> u64 {
        let listed = self.probe_at.get(self.probe_at.partition_point(|listed| *listed <= step));
        (step + 1).next_multiple_of(self.probe_every).min(listed.copied().unwrap_or(u64::MAX))
    }

    pub fn probes_at(&self, step: u64) -> bool {
        step == 0 || self.next_probe(step - 1) == step
    }

    pub fn images_per_step(&self) -> u64 {
        (self.batch * self.accumulate) as u64
    }

    /// With `epochs` turned into `images`, as [`Self::last_step`] and [`Self::learning_rate`] need it.
    pub fn for_data(&self, train_images: usize) -> Cow<'_, Self> {
        let Some(epochs) = self.epochs else { return Cow::Borrowed(self) };
        // An epoch's last, short batch is dropped.
        let images = epochs * (train_images / self.batch * self.batch) as f64;
        Cow::Owned(self.with(&[Setting::Images(Some(images.round() as u64))]))
    }

    /// The pixels that `test_shift` adds on each side.
    pub fn test_padding(&self) -> usize {
        self.test_shift.iter().filter(|shift| shift.kind == ShiftKind::Pad).map(|shift| shift.strength as usize).sum()
    }

    /// These settings as the last probe takes them.
    pub fn for_last_probe(&self) -> Self {
        let size = |amount| if let Amount::First(count) = amount { count } else { usize::MAX };
        Self { probe_size: self.final_probe_size.map_or(self.probe_size, size), ..self.clone() }
    }

    pub fn has_length(&self) -> bool {
        LENGTH_KEYS.iter().any(|key| self.get(*key).is_length())
    }

    /// The last step, where there must be one, for a run that has come this far.
    pub fn last_step(&self, steps_done: u64, images_seen: u64) -> u64 {
        let by_images =
            self.images.map(|images| steps_done + images.saturating_sub(images_seen).div_ceil(self.images_per_step()));
        by_images.or(self.steps).unwrap_or(DEFAULT_STEPS)
    }

    /// Whether the app trains this run until it is paused.
    pub fn is_endless(&self) -> bool {
        !self.has_length() && self.schedule == Schedule::Constant && self.sweep.is_empty()
    }

    pub fn learning_rate(&self, steps_done: u64, images_seen: u64) -> f64 {
        let scaled = self.lr * self.lr_batch.map_or(1.0, |batch| self.images_per_step() as f64 / batch as f64);
        let scaled = scaled * ((steps_done + 1) as f64 / self.warmup.max(1) as f64).min(1.0);
        match self.schedule {
            Schedule::Constant => scaled,
            Schedule::Cosine => {
                let (done, all) =
                    self.images.map_or((steps_done, self.last_step(0, 0)), |images| (images_seen, images));
                let progress = done as f64 / all.max(1) as f64;
                scaled * (1.0 + (std::f64::consts::PI * progress.min(1.0)).cos()) / 2.0
            }
        }
    }
}
