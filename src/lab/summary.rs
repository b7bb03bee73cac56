//! Reads channel statistics out of the tables that a backend leaves.

use ndarray::{Array1, ArrayView1};

use crate::{
    net::{Shape, layout::*},
    record::Moments,
};

/// Rows of channels, as in [`crate::net::layout`].
#[derive(Clone, Copy)]
pub(super) struct Summary<'a> {
    pub values: &'a [f32],
    pub shape: Shape,
}

impl Summary<'_> {
    pub fn row(self, row: usize) -> Array1<f64> {
        ArrayView1::from(&self.values[row * self.shape.pitch..][..self.shape.channels]).mapv(f64::from)
    }

    pub fn moments(self, mean: usize, variance: usize) -> Moments {
        Moments { mean: self.row(mean), deviation: self.row(variance).sqrt() }
    }

    pub fn input(self) -> Moments {
        self.moments(INPUT_MEAN, INPUT_VARIANCE)
    }
}
