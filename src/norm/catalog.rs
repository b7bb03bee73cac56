//! Every normalizer: what users call it, and what it is made of.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Affine, Branch, Composition, Description, Pixelwise, Pool, Source, Tracking, Transform};
use crate::spelling::{excerpt, fold, nearest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    None,
    Batch,
    Layer,
    Instance,
    Group,
    Switch,
    SwitchMicro,
    BatchChannel,
    BatchChannelMicro,
    Fixed,
    Ghost,
    Rms,
    InstanceBatch,
    LayerPixel,
    RmsPixel,
    Renorm,
    /// Any other [`Composition`].
    Composed,
}

/// What the number after a colon counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Nothing,
    Groups,
    Samples,
}

pub struct Entry {
    pub kind: Kind,
    pub name: &'static str,
    pub label: &'static str,
    pub count: Count,
    /// Other spellings, already folded.
    aliases: &'static [&'static str],
    /// On light and on dark. They follow Okabe and Ito's set, which is safe for colour-blind readers.
    pub colors: [u32; 2],
    pub summary: &'static str,
}

const DEFAULT_COUNT: usize = 4;

#[rustfmt::skip]
pub const CATALOG: &[Entry] = &[
    Entry { kind: Kind::Batch, name: "bn", label: "BN", count: Count::Nothing, aliases: &["batch"], colors: [0x0072b2, 0x3f9fdc], summary: "Each channel, over the batch" },
    Entry { kind: Kind::Layer, name: "ln", label: "LN", count: Count::Nothing, aliases: &["layer"], colors: [0x009e73, 0x22c094], summary: "Each image, all channels and positions" },
    Entry { kind: Kind::LayerPixel, name: "ln-pixel", label: "LN-pixel", count: Count::Nothing, aliases: &["layernorm2d", "pixellayer"], colors: [0x7b3fe4, 0xb794ff], summary: "Each position, over its channels" },
    Entry { kind: Kind::Instance, name: "in", label: "IN", count: Count::Nothing, aliases: &["instance"], colors: [0xe69f00, 0xf0b429], summary: "Each channel of each image" },
    Entry { kind: Kind::Group, name: "gn", label: "GN", count: Count::Groups, aliases: &["group"], colors: [0xd55e00, 0xf47c2c], summary: "Each image, over groups of channels" },
    Entry { kind: Kind::Switch, name: "sn", label: "SN", count: Count::Nothing, aliases: &["switch", "switchable"], colors: [0xbb5f9b, 0xde8fbf], summary: "A learned mix of IN, LN and BN" },
    Entry { kind: Kind::SwitchMicro, name: "sn-micro", label: "SN-micro", count: Count::Nothing, aliases: &[], colors: [0x882255, 0xc4638f], summary: "SN without BN, for batch 1" },
    Entry { kind: Kind::BatchChannel, name: "bcn", label: "BCN", count: Count::Groups, aliases: &["batchchannel"], colors: [0x4a3a9c, 0xa396f0], summary: "BN, then GN" },
    Entry { kind: Kind::BatchChannelMicro, name: "bcn-micro", label: "BCN-micro", count: Count::Groups, aliases: &[], colors: [0x8a7fd0, 0xcbc3fa], summary: "Running estimates, then GN" },
    Entry { kind: Kind::Renorm, name: "renorm", label: "Renorm", count: Count::Nothing, aliases: &["batchre", "brn"], colors: [0x24467d, 0x86a9e8], summary: "BN, corrected toward its estimates" },
    Entry { kind: Kind::Ghost, name: "ghost", label: "Ghost", count: Count::Samples, aliases: &["ghostbn", "ghostbatch", "gbn"], colors: [0x4aa8de, 0x9ad4f5], summary: "BN within slices of the batch" },
    Entry { kind: Kind::InstanceBatch, name: "ibn", label: "IBN", count: Count::Nothing, aliases: &[], colors: [0x8c8c26, 0xc2c24e], summary: "IN on half the channels, BN on the rest" },
    Entry { kind: Kind::Rms, name: "rms", label: "RMS", count: Count::Nothing, aliases: &[], colors: [0x3f7f3a, 0x8ccf78], summary: "LN without centring" },
    Entry { kind: Kind::RmsPixel, name: "rms-pixel", label: "RMS-pixel", count: Count::Nothing, aliases: &["rmsnorm2d"], colors: [0x9c4f9f, 0xd9a0dc], summary: "LN-pixel without centring" },
    Entry { kind: Kind::Fixed, name: "fixed", label: "Fixed", count: Count::Nothing, aliases: &[], colors: [0x8a5a2b, 0xc79a6b], summary: "BN, then frozen random statistics" },
    Entry { kind: Kind::None, name: "none", label: "None", count: Count::Nothing, aliases: &["identity"], colors: [0x808893, 0x8f97a3], summary: "Scale and shift only" },
];

/// It has no name to choose it by, so it stands apart from the list.
#[rustfmt::skip]
const COMPOSED: Entry = Entry { kind: Kind::Composed, name: "own", label: "Own", count: Count::Nothing, aliases: &[], colors: [0xc2185b, 0xff6fa5], summary: "Pools of your own choice" };

impl Kind {
    pub fn entry(self) -> &'static Entry {
        CATALOG.iter().find(|entry| entry.kind == self).unwrap_or(&COMPOSED)
    }

    /// When people choose it.
    pub fn usage(self) -> &'static str {
        match self {
            Self::Batch => "The usual choice for CNNs with large batches.",
            Self::Layer => "GroupNorm(1), not the LayerNorm of transformers.",
            Self::LayerPixel => "The LayerNorm of transformers and ConvNeXt.",
            Self::RmsPixel => "The RMSNorm of language models.",
            Self::Renorm => "For small batches, to train as it will be tested.",
            Self::Composed => "To try an idea of your own.",
            Self::Instance => "For style transfer, where contrast should not count.",
            Self::Group => "For detection and segmentation, with small batches.",
            Self::Switch => "When you do not know which one suits the task.",
            Self::SwitchMicro => "For SN when a batch is a single picture.",
            Self::BatchChannel => "To keep GN's channels from dying.",
            Self::BatchChannelMicro => "For the same, with very small batches.",
            Self::Ghost => "For very large batches, to keep some noise.",
            Self::InstanceBatch => "When test pictures differ in style.",
            Self::Rms => "To see whether centring matters.",
            Self::Fixed => "Only for experiments on dead channels.",
            Self::None => "To see what normalizing is for.",
        }
    }
}

/// One entry of an experiment's `norm` list, such as `gn:4+ws`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Norm {
    pub kind: Kind,
    /// Groups, or samples in a ghost batch; see [`Count`].
    pub count: usize,
    pub weight_standardization: bool,
    /// Empty unless its kind is [`Kind::Composed`].
    pub composition: Composition,
}

impl From<Composition> for Norm {
    /// One that has a name goes by it.
    fn from(composition: Composition) -> Self {
        let mut named = CATALOG.iter().map(|entry| Self::from(entry.kind));
        let own = Self { composition, ..Kind::Composed.into() };
        named.find(|norm| norm.as_composition() == Some(composition)).unwrap_or(own)
    }
}

impl From<Kind> for Norm {
    fn from(kind: Kind) -> Self {
        Self { kind, count: DEFAULT_COUNT, weight_standardization: false, composition: Composition::default() }
    }
}

impl Norm {
    /// The pools that define it, if it is defined by composing them.
    pub fn as_composition(self) -> Option<Composition> {
        use Branch::*;
        match self.kind {
            Kind::Composed => Some(self.composition),
            Kind::Switch => Composition::new(&[Instance, Layer, Batch], &[Instance, Layer, Batch]).ok(),
            Kind::SwitchMicro => Composition::new(&[Instance, Layer], &[Instance, Layer]).ok(),
            Kind::Rms => Composition::new(&[], &[Layer]).ok(),
            _ => None,
        }
    }

    /// The pools whose mix it learns, for the mean (0) or for the variance (1).
    pub fn mixture(self, moment: usize) -> Vec<Branch> {
        self.as_composition().map(|own| own.side(moment)).filter(|side| side.len() > 1).unwrap_or_default()
    }

    pub fn has_switch(self) -> bool {
        (0..2).any(|moment| !self.mixture(moment).is_empty())
    }
    /// The definition of every normalizer, for a layer of `channels` channels.
    pub fn describe(self, channels: usize) -> Result<Description> {
        if self.kind.entry().count == Count::Groups && !channels.is_multiple_of(self.count) {
            let valid = (1..=channels).filter(|groups| channels.is_multiple_of(*groups)).join(", ");
            bail!("{channels} channels do not split into {} groups; the valid group counts are {valid}", self.count);
        }
        let pool = |source| Pool { source, channels: 0..channels, places: [Some(0); 2] };
        let instance = pool(Source::Group(1));
        let layer = pool(Source::Group(channels));
        let batch = pool(Source::Batch(usize::MAX));
        let group_size = channels / self.count;
        let group = Transform::new([pool(Source::Group(group_size))]);
        let group_after_batch = Transform { affine: Affine::Group(group_size), ..group.clone() };
        let transforms = match self.kind {
            Kind::None | Kind::LayerPixel | Kind::RmsPixel => vec![Transform::new([])],
            Kind::Renorm => vec![Transform { renormalized: true, ..Transform::new([batch]) }],
            Kind::Batch => vec![Transform::new([batch])],
            Kind::Layer => vec![Transform::new([layer])],
            Kind::Instance => vec![Transform::new([instance])],
            Kind::Group => vec![group],
            Kind::Switch | Kind::SwitchMicro | Kind::Rms | Kind::Composed => {
                vec![self.as_composition().unwrap_or_default().transform(channels)?]
            }
            Kind::BatchChannel => vec![Transform::new([batch]), group_after_batch],
            Kind::BatchChannelMicro => vec![Transform::new([pool(Source::Estimates)]), group_after_batch],
            Kind::Fixed => vec![Transform { affine: Affine::Target, ..Transform::new([batch]) }, Transform::new([])],
            Kind::Ghost => vec![Transform::new([pool(Source::Batch(self.count))])],
            Kind::InstanceBatch => {
                let half = channels / 2;
                vec![Transform::new([
                    Pool { channels: 0..half, ..instance },
                    Pool { channels: half..channels, ..batch },
                ])]
            }
        };
        let tracking = match self.kind {
            Kind::Switch => Tracking::Biased,
            Kind::Composed if (0..2).any(|moment| self.composition.side(moment).contains(&Branch::Batch)) => {
                Tracking::Biased
            }
            Kind::BatchChannelMicro => Tracking::AboutEstimate,
            _ => Tracking::Unbiased,
        };
        let pixelwise = match self.kind {
            Kind::LayerPixel => Some(Pixelwise { centred: true }),
            Kind::RmsPixel => Some(Pixelwise { centred: false }),
            _ => None,
        };
        // A composed normalizer has no one way of grouping its channels.
        let group_size = match transforms.last().map(|transform| &transform.pools[..]) {
            Some([Pool { source: Source::Group(size), .. }]) if self.kind != Kind::Composed => *size,
            _ => channels,
        };
        Ok(Description { pixelwise, transforms, tracking, group_size })
    }

    /// The name shown on screen, such as `GN:4+WS`.
    pub fn label(self) -> String {
        match self.kind {
            Kind::Composed => self.to_string().to_uppercase().replace("NONE", "none"),
            _ => self.spelled(self.kind.entry().label, "+WS"),
        }
    }

    fn spelled(self, name: &str, suffix: &str) -> String {
        let count = if self.kind.entry().count == Count::Nothing { String::new() } else { format!(":{}", self.count) };
        format!("{name}{count}{}", if self.weight_standardization { suffix } else { "" })
    }
}

impl fmt::Display for Norm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Composed => out.write_str(&self.spelled(&self.composition.to_string(), "+ws")),
            _ => out.write_str(&self.spelled(self.kind.entry().name, "+ws")),
        }
    }
}

impl FromStr for Norm {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        // A link turns `+` into a space, so either joins the suffix on.
        let before_suffix = lower.strip_suffix("ws").filter(|rest| rest.ends_with(['+', ' ']));
        let rest = before_suffix.map_or(lower.as_str(), |rest| rest.trim_end_matches(['+', ' ']));
        let weight_standardization = before_suffix.is_some();
        if rest.contains(['/', '~']) {
            return Ok(Self { weight_standardization, ..rest.parse::<Composition>()?.into() });
        }
        let (name, count) = rest.split_once(':').map_or((rest, None), |(name, count)| (name, Some(count.trim())));
        let folded = fold(name);
        let suffixes = ["normalization", "normalisation", "norm2d", "norm"];
        let stem = suffixes.iter().find_map(|suffix| folded.strip_suffix(suffix)).unwrap_or(&folded);
        // The whole name comes first: `LayerNorm2d` is not `LayerNorm`.
        let named = |name: &str| CATALOG.iter().find(|entry| fold(entry.name) == name || entry.aliases.contains(&name));
        let Some(entry) = named(&folded).or_else(|| named(stem)) else {
            let spellings = || CATALOG.iter().flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]));
            let meant = nearest(stem, spellings()).and_then(|name| name.parse::<Norm>().ok());
            let hint = meant.map(|norm| format!(" Did you mean `{}`?", norm.kind.entry().name)).unwrap_or_default();
            let names = CATALOG.iter().map(|entry| entry.name).join(", ");
            bail!(
                "`{}` is not a normalizer.{hint} Choose from {names}, or compose one like gn:4/bn, each also with +ws",
                excerpt(text.trim())
            );
        };
        ensure!(
            count.is_none() || entry.count != Count::Nothing,
            "`{0}` takes no count: write `{0}` alone",
            entry.name
        );
        let count = count.map_or(Some(DEFAULT_COUNT), |count| count.parse().ok().filter(|count| *count > 0));
        let count = count.with_context(|| {
            format!("`{}` needs a whole number from 1 after the colon, as in `{}:4`", excerpt(text.trim()), entry.name)
        })?;
        Ok(Self { count, weight_standardization, ..entry.kind.into() })
    }
}
