//! One normalizer in some network.

use serde::{Deserialize, Serialize};

use super::Metric;
use crate::norm::{Branch, Description, Norm};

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
    /// The site whose output is joined to this one's enlarged input.
    pub joins: Option<u16>,
    pub follows_dropout: bool,
}

impl Site {
    pub fn description(&self) -> Description {
        self.norm.describe(self.channels).expect("a source gives only normalizers that fit")
    }

    pub fn uses_estimates(&self) -> bool {
        self.description().estimated_channels().is_some()
    }

    /// The pools that its switch mixes for the mean (0) or the variance (1), each with the metric of its weight.
    pub fn mixture(&self, moment: usize) -> Vec<(Branch, Metric)> {
        let [instance, layer, batch] = Metric::SWITCH[moment];
        let mut of_groups = Metric::SWITCH_GROUPS[moment].into_iter();
        let named = |branch| match branch {
            Branch::Instance => Some((branch, instance)),
            Branch::Layer => Some((branch, layer)),
            Branch::Batch => Some((branch, batch)),
            Branch::Groups(_) => Some((branch, of_groups.next()?)),
        };
        self.norm.mixture(moment).into_iter().filter_map(named).collect()
    }

    pub fn pixels(&self) -> Option<usize> {
        self.geometry.map(|geometry| geometry.height * geometry.width)
    }

    /// How many values stand behind each of its statistics in training.
    pub fn values_per_statistic(&self, batch: usize) -> Option<usize> {
        self.description().values_per_statistic(batch, self.pixels()?)
    }
}
