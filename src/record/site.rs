//! One normalizer in some network.

use serde::{Deserialize, Serialize};

use crate::norm::{Description, Norm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub name: String,
    pub norm: Norm,
    pub channels: usize,
    /// A checkpoint does not say what surrounds its normalizers.
    pub geometry: Option<Geometry>,
}

/// The convolution that feeds a site, and what lies around it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub height: usize,
    pub width: usize,
    pub kernel: usize,
    pub fan_in: usize,
    pub is_dense: bool,
    /// The site, counted from 1, whose output is added to this one's, perhaps through a projection.
    pub skip_from: Option<u16>,
    pub follows_dropout: bool,
}

impl Site {
    pub fn description(&self) -> Description {
        self.norm.describe(self.channels).expect("a source gives only normalizers that fit")
    }

    pub fn uses_estimates(&self) -> bool {
        self.description().estimated_channels().is_some()
    }

    pub fn pixels(&self) -> Option<usize> {
        self.geometry.map(|geometry| geometry.height * geometry.width)
    }

    /// How many values stand behind each of its statistics in training.
    pub fn values_per_statistic(&self, batch: usize) -> Option<usize> {
        self.description().values_per_statistic(batch, self.pixels()?)
    }
}
