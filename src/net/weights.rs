//! What a run has learned, in PyTorch's layouts and apart from any backend.

use std::collections::BTreeMap;

use ndarray::ArrayD;
use rand::RngExt;

use super::{Architecture, Layer, Owner};
use crate::{
    experiment::Settings,
    norm::Affine,
    random::{Purpose, normal, stream},
};

/// What a tensor does. A live swap keeps each tensor whose role and shape remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Filter,
    Bias,
    Scale,
    Shift,
    GroupScale,
    GroupShift,
    TargetStd,
    TargetMean,
    MeanLogits,
    VarianceLogits,
    RunningMean,
    RunningVariance,
}

impl Role {
    pub const ALL: [Self; 12] = [
        Self::Filter,
        Self::Bias,
        Self::Scale,
        Self::Shift,
        Self::GroupScale,
        Self::GroupShift,
        Self::TargetStd,
        Self::TargetMean,
        Self::MeanLogits,
        Self::VarianceLogits,
        Self::RunningMean,
        Self::RunningVariance,
    ];

    pub fn of_affine(affine: Affine) -> [Self; 2] {
        match affine {
            Affine::Channel => [Self::Scale, Self::Shift],
            Affine::Group(_) => [Self::GroupScale, Self::GroupShift],
            Affine::Target => [Self::TargetStd, Self::TargetMean],
        }
    }

    pub fn is_estimate(self) -> bool {
        matches!(self, Self::RunningMean | Self::RunningVariance)
    }
}

pub type TensorKey = (Owner, Role);

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub value: ArrayD<f32>,
    /// The optimizer's state: SGD's velocity, or Adam's two moments.
    pub first_moment: ArrayD<f32>,
    pub second_moment: ArrayD<f32>,
    /// The steps that have gone into the moments. A tensor that a swap adds starts at 0.
    pub updates: u64,
}

impl From<ArrayD<f32>> for Tensor {
    fn from(value: ArrayD<f32>) -> Self {
        let zeros = ArrayD::zeros(value.raw_dim());
        Self { value, first_moment: zeros.clone(), second_moment: zeros, updates: 0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    pub tensors: BTreeMap<TensorKey, Tensor>,
}

impl Layer {
    fn tensor_shapes(&self) -> Vec<(Role, Vec<usize>)> {
        let conv = &self.conv;
        let channels = self.conv.output.channels;
        let mut shapes = vec![(Role::Filter, vec![channels, conv.group_inputs(), conv.kernel, conv.kernel])];
        for transform in &self.description.transforms {
            shapes
                .extend(Role::of_affine(transform.affine).map(|role| (role, vec![channels / transform.affine_span()])));
            let sides = [Role::MeanLogits, Role::VarianceLogits].into_iter().zip(transform.logits);
            shapes.extend(sides.filter(|(_, count)| *count > 0).map(|(role, count)| (role, vec![count])));
        }
        // Every layer tracks estimates, so that one which becomes BN has them.
        shapes.extend([Role::RunningMean, Role::RunningVariance].map(|role| (role, vec![channels])));
        shapes
    }
}

impl Architecture {
    pub fn tensor_shapes(&self) -> Vec<(TensorKey, Vec<usize>)> {
        let of_layer = |layer: &Layer| {
            let owner = layer.owner;
            layer.tensor_shapes().into_iter().map(move |(role, shape)| ((owner, role), shape))
        };
        let head = [(Role::Filter, vec![self.classes, self.output().channels]), (Role::Bias, vec![self.classes])];
        self.layers.iter().flat_map(of_layer).chain(head.map(|(role, shape)| ((Owner::Head, role), shape))).collect()
    }
}

impl Weights {
    /// The tensors that `net` needs: kept where role and shape remain, and at their initial values where new.
    pub fn fitted_to(mut self, net: &Architecture, settings: &Settings) -> Self {
        let last_scale =
            |layer: &Layer| Some((layer.owner, Role::of_affine(layer.description.transforms.last()?.affine)[0]));
        let block_ends = net.layers.iter().filter(|layer| layer.skip.is_some());
        // Only at the start: a zero scale that a swap brought in would silence a trained block.
        let starts_at_zero = settings.zero_init_residual && self.tensors.is_empty();
        let zeroed: Vec<TensorKey> = block_ends.filter(|_| starts_at_zero).filter_map(last_scale).collect();
        let fit = |(key, shape): (TensorKey, Vec<usize>)| {
            let kept = self.tensors.remove(&key).filter(|tensor| tensor.value.shape() == shape);
            let new =
                || if zeroed.contains(&key) { ArrayD::zeros(shape.clone()) } else { initial(key, &shape, settings) };
            (key, kept.unwrap_or_else(|| new().into()))
        };
        Self { tensors: net.tensor_shapes().into_iter().map(fit).collect() }
    }

    /// Drops what was drawn or gathered under settings that no longer hold.
    pub fn forget_outdated(&mut self, old: &Settings, new: &Settings) {
        if (old.sigma_mu, old.sigma_sigma) != (new.sigma_mu, new.sigma_sigma) {
            self.tensors.retain(|(_, role), _| !Role::of_affine(Affine::Target).contains(role));
        }
        if old.optimizer != new.optimizer {
            self.tensors.values_mut().for_each(|tensor| *tensor = tensor.value.clone().into());
        }
    }
}

fn initial((owner, role): TensorKey, shape: &[usize], settings: &Settings) -> ArrayD<f32> {
    let (path, index) = match owner {
        Owner::Layer(index) => (0, index),
        Owner::Shortcut(index) => (1, index),
        Owner::Head => (2, 0),
    };
    // A stream for each tensor, so that no choice of normalizer moves a convolution's weights.
    let mut rng = stream(settings.seed, Purpose::Weights, (index as u64) << 16 | path << 8 | role as u64);
    let fan_in = shape[1..].iter().product::<usize>() as f32;
    ArrayD::from_shape_simple_fn(shape, || match role {
        Role::Filter if owner == Owner::Head => rng.random_range(-1.0..1.0f32) / fan_in.sqrt(),
        Role::Filter => normal(&mut rng) * (2.0 / fan_in).sqrt() * settings.init_scale as f32,
        Role::TargetMean => normal(&mut rng) * settings.sigma_mu as f32,
        Role::TargetStd => (normal(&mut rng) * settings.sigma_sigma as f32).exp(),
        Role::Scale | Role::GroupScale | Role::MeanLogits | Role::VarianceLogits | Role::RunningVariance => 1.0,
        Role::Bias | Role::Shift | Role::GroupShift | Role::RunningMean => 0.0,
    })
}
