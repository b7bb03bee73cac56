//! Counter-based randomness: every draw is a function of the seed, its purpose and an index.

use rand::{SeedableRng, rngs::ChaCha8Rng};
use rand_distr::{Distribution, StandardNormal};

/// Each purpose has its own stream, so drawing for one never disturbs another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Weights,
    Order,
    Dropout,
    TrainShift,
    TestShift,
    EstimateNoise,
    Recalibration,
    Drawing,
    Split,
    Augmentation,
}

pub fn stream(seed: u64, purpose: Purpose, index: u64) -> ChaCha8Rng {
    let words = [seed, purpose as u64, index, 0].map(u64::to_le_bytes);
    ChaCha8Rng::from_seed(bytemuck::cast(words))
}

pub fn normal(rng: &mut ChaCha8Rng) -> f32 {
    StandardNormal.sample(rng)
}
