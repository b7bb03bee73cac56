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
    /// Its place among the pools of the mean, and among those of the variance, where it is one of them.
    pub places: [Option<usize>; 2],
}

/// Each position is first standardized on its own, over its channels. No table of planes can say that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pixelwise {
    pub centred: bool,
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
    /// How many logits mix the mean's pools, and the variance's. With none, each channel has one such pool.
    pub logits: [usize; 2],
    pub centred: bool,
    /// Whether training corrects its output toward the estimates, as Batch Renormalization does.
    pub renormalized: bool,
    pub affine: Affine,
}

impl Transform {
    pub const MOST_POOLS: usize = 2 * super::Composition::MOST_BRANCHES;

    pub(super) fn new<const POOLS: usize>(pools: [Pool; POOLS]) -> Self {
        Self { pools: pools.into(), logits: [0; 2], centred: true, renormalized: false, affine: Affine::Channel }
    }

    pub fn is_switched(&self) -> bool {
        self.logits != [0; 2]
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
    pub pixelwise: Option<Pixelwise>,
    pub transforms: Vec<Transform>,
    pub tracking: Tracking,
    /// The channels that StatDiff compares: its own groups where it has just one kind, and else all.
    pub group_size: usize,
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

    pub fn switch(&self) -> Option<&Transform> {
        self.transforms.iter().find(|transform| transform.is_switched())
    }

    /// How many values stand behind the smallest statistic, for planes of `pixels` values.
    /// A switch can move away from its smaller pools, so its largest counts.
    pub fn values_per_statistic(&self, batch: usize, pixels: usize) -> Option<usize> {
        let of_moment = |(transform, moment): (&Transform, usize)| {
            let pools =
                transform.pools.iter().filter(|pool| !pool.channels.is_empty() && pool.places[moment].is_some());
            let sizes = pools.filter_map(|pool| match pool.source {
                Source::Group(size) => Some(size.saturating_mul(pixels)),
                Source::Batch(most) => Some(most.min(batch).saturating_mul(pixels)),
                Source::Estimates => None,
            });
            if transform.logits[moment] > 0 { sizes.max() } else { sizes.min() }
        };
        let of_position = self.pixelwise.map(|_| self.group_size);
        itertools::iproduct!(&self.transforms, 0..2).filter_map(of_moment).chain(of_position).min()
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
        for transform in adapted.transforms.iter_mut().filter(|transform| transform.renormalized) {
            // The correction compares the batch's statistics with the estimates, which it finds as a second pool.
            match mode {
                Mode::Batches(_) => transform.pools.push(Pool {
                    source: Source::Estimates,
                    places: [None; 2],
                    ..transform.pools[0].clone()
                }),
                _ => transform.renormalized = false,
            }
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
