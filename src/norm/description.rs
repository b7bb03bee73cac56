//! The vocabulary that both backends interpret.
//!
//! A normalizer is one or two transforms. Each transform standardizes by a mixture of pools of the
//! (sample, channel) table of means and variances, then scales and shifts.

use std::ops::Range;

use anyhow::{Result, ensure};

/// Where a pool's mean and variance come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This many adjacent channels of one sample.
    Group(usize),
    /// One channel of up to this many adjacent samples.
    Batch(usize),
    /// The running estimates. No gradient flows through them.
    Estimates,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub source: Source,
    /// The channels that use this pool.
    pub channels: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affine {
    /// The learned per-channel scale and shift, which survive a live swap.
    Channel,
    /// Learned, and shared by this many adjacent channels.
    Group(usize),
    /// Drawn once a channel and never learned.
    Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    /// With no pools, the transform is its affine step alone.
    pub pools: Vec<Pool>,
    /// Whether two learned softmaxes mix the pools. Otherwise each channel has one pool.
    pub switched: bool,
    pub centred: bool,
    pub affine: Affine,
}

impl Transform {
    pub const MOST_POOLS: usize = 3;

    pub(super) fn new<const POOLS: usize>(pools: [Pool; POOLS]) -> Self {
        Self { pools: pools.into(), switched: false, centred: true, affine: Affine::Channel }
    }

    /// Channels that share one scale and shift.
    pub fn affine_span(&self) -> usize {
        if let Affine::Group(size) = self.affine { size } else { 1 }
    }
}

/// Which batch variance the running estimate follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    Off,
    Unbiased,
    Biased,
    /// The mean square about the old running mean.
    AboutEstimate,
}

/// Which statistics stand in for the batch's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As in training, with the images cut into batches of this size.
    Batches(usize),
    /// The running estimates: test mode.
    Running,
    /// The exact statistics of all the images given.
    Exact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub transforms: Vec<Transform>,
    pub tracking: Tracking,
}

impl Description {
    pub const MOST_TRANSFORMS: usize = 2;

    /// The parameters' rows and the shaders' arguments have room for only so much.
    pub fn check_size(&self) -> Result<()> {
        ensure!(
            self.transforms.len() <= Self::MOST_TRANSFORMS
                && self.transforms.iter().all(|transform| transform.pools.len() <= Transform::MOST_POOLS),
            "a normalizer has at most {} transforms of {} pools",
            Self::MOST_TRANSFORMS,
            Transform::MOST_POOLS
        );
        Ok(())
    }
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.transforms.iter().flat_map(|transform| &transform.pools)
    }

    /// The channels that use running estimates at test time, if any do.
    pub fn estimated_channels(&self) -> Option<Range<usize>> {
        self.pools().find(|pool| !matches!(pool.source, Source::Group(_))).map(|pool| pool.channels.clone())
    }

    /// The size of the layer's own groups, where its last transform has just one way to group channels.
    pub fn group_size(&self) -> Option<usize> {
        match self.transforms.last()?.pools[..] {
            [Pool { source: Source::Group(size), .. }] => Some(size),
            _ => None,
        }
    }

    pub fn switch(&self) -> Option<&Transform> {
        self.transforms.iter().find(|transform| transform.switched)
    }

    /// How many values stand behind the smallest statistic, for planes of `pixels` values.
    /// A switch can move away from its smaller pools, so its largest counts.
    pub fn values_per_statistic(&self, batch: usize, pixels: usize) -> Option<usize> {
        let of_transform = |transform: &Transform| {
            let sizes =
                transform.pools.iter().filter(|pool| !pool.channels.is_empty()).filter_map(|pool| match pool.source {
                    Source::Group(size) => Some(size.saturating_mul(pixels)),
                    Source::Batch(most) => Some(most.min(batch).saturating_mul(pixels)),
                    Source::Estimates => None,
                });
            if transform.switched { sizes.max() } else { sizes.min() }
        };
        self.transforms.iter().filter_map(of_transform).min()
    }

    pub fn in_mode(&self, mode: Mode, samples: usize, track: bool) -> Self {
        let mut adapted = self.clone();
        for pool in adapted.transforms.iter_mut().flat_map(|transform| &mut transform.pools) {
            pool.source = match (pool.source, mode) {
                (Source::Group(size), _) => Source::Group(size),
                (_, Mode::Exact) => Source::Batch(samples),
                (Source::Batch(most), Mode::Batches(size)) => Source::Batch(most.min(size).min(samples)),
                (Source::Estimates, _) | (_, Mode::Running) => Source::Estimates,
            };
        }
        if !track {
            adapted.tracking = Tracking::Off;
        }
        adapted
    }
}

/// Turns a switch's logits into its weights.
pub fn softmax(values: &mut [f32]) {
    let highest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    values.iter_mut().for_each(|value| *value = (*value - highest).exp());
    let total: f32 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
}
