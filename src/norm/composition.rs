//! Normalizers that users compose from pools: `gn:4/bn`, `none/in`, `in~gn:4~ln~bn`.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Kind, Norm, Pool, Source, Transform};
use crate::spelling::excerpt;

/// One pool by name, which stands for other values in layers of other widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Branch {
    Instance,
    /// This many groups.
    Groups(u16),
    Layer,
    Batch,
}

impl Branch {
    /// The normalizer that has this pool alone.
    pub fn norm(self) -> Norm {
        match self {
            Self::Instance => Kind::Instance.into(),
            Self::Groups(count) => Norm { count: count.into(), ..Kind::Group.into() },
            Self::Layer => Kind::Layer.into(),
            Self::Batch => Kind::Batch.into(),
        }
    }

    fn source(self, channels: usize) -> Result<Source> {
        Ok(self.norm().describe(channels)?.transforms[0].pools[0].source)
    }
}

impl FromStr for Branch {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "a pool is missing; write it like `gn:4/bn` or `in~ln~bn`");
        let norm: Norm = text.parse()?;
        ensure!(!norm.weight_standardization, "`+ws` goes at the very end, as in `gn:4/bn+ws`");
        Ok(match norm.kind {
            Kind::Instance => Self::Instance,
            Kind::Group => Self::Groups(norm.count.try_into().ok().context("no layer has that many groups")?),
            Kind::Layer => Self::Layer,
            Kind::Batch => Self::Batch,
            Kind::None => bail!("`none` stands alone and first, as in `none/in`, where it means no centring"),
            _ => bail!("`{norm}` is not a pool; the pools are bn, ln, in and gn:G"),
        })
    }
}

/// The pools of the mean, then those of the variance. A side with several learns their mix, and a mean with none is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Composition([[Option<Branch>; Composition::MOST_BRANCHES]; 2]);

impl Composition {
    pub const MOST_BRANCHES: usize = 6;

    pub fn new(mean: &[Branch], variance: &[Branch]) -> Result<Self> {
        ensure!(!variance.is_empty(), "the variance needs a pool, as in `bn/ln`");
        for side in [mean, variance] {
            ensure!(side.len() <= Self::MOST_BRANCHES, "a mixture has at most {} pools", Self::MOST_BRANCHES);
            if let Some(branch) = side.iter().duplicates().next() {
                bail!("`{}` is in one mixture twice", branch.norm());
            }
        }
        Ok(Self([mean, variance].map(|side| std::array::from_fn(|place| side.get(place).copied()))))
    }

    /// The mean's pools (0) or the variance's (1).
    pub fn side(&self, moment: usize) -> Vec<Branch> {
        self.0[moment].iter().flatten().copied().collect()
    }

    pub(super) fn transform(&self, channels: usize) -> Result<Transform> {
        let sides = [self.side(0), self.side(1)];
        let pool = |branch: &Branch| {
            let places = sides.each_ref().map(|side| side.iter().position(|own| own == branch));
            anyhow::Ok(Pool { source: branch.source(channels)?, channels: 0..channels, places })
        };
        Ok(Transform {
            pools: sides.iter().flatten().unique().map(pool).try_collect()?,
            logits: sides.each_ref().map(|side| if side.len() > 1 { side.len() } else { 0 }),
            centred: !sides[0].is_empty(),
            ..Transform::new([])
        })
    }
}

impl fmt::Display for Composition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mean, variance] = [0, 1].map(|moment| self.side(moment).iter().map(|branch| branch.norm()).join("~"));
        match mean.as_str() {
            "" => write!(out, "none/{variance}"),
            _ if mean == variance && mean.contains('~') => out.write_str(&mean),
            _ => write!(out, "{mean}/{variance}"),
        }
    }
}

impl FromStr for Composition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (mean, variance) = text.split_once('/').unwrap_or((text, text));
            ensure!(!variance.contains('/'), "one `/` parts the mean's pools from the variance's");
            let side = |text: &str| text.split('~').map(str::parse).collect::<Result<Vec<Branch>>>();
            let is_uncentred = !mean.contains('~') && mean.parse().ok() == Some(Norm::from(Kind::None));
            Self::new(&if is_uncentred { Vec::new() } else { side(mean)? }, &side(variance)?)
        };
        read().with_context(|| format!("`{}`", excerpt(text)))
    }
}
