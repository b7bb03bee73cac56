//! Where each tensor lies in a backend's flat buffers.

use ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder, StrideShape};

use super::{
    Architecture, Owner, Role, Slice, TensorKey,
    buffers::{ALIGNMENT, Buffers},
    layout::{AFFINE_ROWS, LOGIT_FLOATS, logits_at},
};

/// The optimizer treats the flat parameters as samples of this many floats, so that threads can share them.
pub const BLOCK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// The values, and alike the gradients, moments and rates.
    Parameters,
    Estimates,
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub key: TensorKey,
    pub store: Store,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl Placement {
    fn strided(&self) -> StrideShape<IxDyn> {
        IxDyn(&self.shape).strides(IxDyn(&self.strides))
    }

    pub fn view<'a>(&self, flat: &'a [f32]) -> ArrayViewD<'a, f32> {
        ArrayViewD::from_shape(self.strided(), &flat[self.offset..]).expect("a tensor lies within its store")
    }

    pub fn view_mut<'a>(&self, flat: &'a mut [f32]) -> ArrayViewMutD<'a, f32> {
        ArrayViewMutD::from_shape(self.strided(), &mut flat[self.offset..]).expect("a tensor lies within its store")
    }
}

/// An offset and a length within a store.
pub type Extent = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub struct LayerExtents {
    /// `[tap][input of the group][output]`
    pub filter: Extent,
    pub norm: Extent,
    /// A row of means, then a row of variances.
    pub estimates: Extent,
}

#[derive(Clone, Debug)]
pub struct Parameters {
    pub values: Slice,
    pub gradients: Slice,
    pub first_moments: Slice,
    pub second_moments: Slice,
    /// Each value's multiple of the learning rate. 0 freezes it.
    pub rates: Slice,
    /// Each value's weight decay.
    pub decays: Slice,
    /// Each value's position in `placements`, since Adam counts steps by tensor.
    pub tensors: Slice,
    pub estimates: Slice,
    pub layers: Vec<LayerExtents>,
    pub head: Extent,
    pub placements: Vec<Placement>,
}

impl Slice {
    pub fn at(self, (offset, len): Extent) -> Self {
        self.part(offset, len)
    }
}

fn reserve(end: &mut usize, len: usize) -> Extent {
    let start = *end;
    *end = (start + len).next_multiple_of(ALIGNMENT);
    (start, len)
}

impl Parameters {
    pub(super) fn new(net: &Architecture, buffers: &mut Buffers) -> Self {
        let mut values_end = 0;
        let mut estimates_end = 0;
        let extents = net.layers.iter().map(|layer| {
            let pitch = layer.conv.output.pitch;
            LayerExtents {
                filter: reserve(&mut values_end, layer.conv.fan_in() * pitch),
                norm: reserve(&mut values_end, AFFINE_ROWS * pitch + LOGIT_FLOATS),
                estimates: reserve(&mut estimates_end, 2 * pitch),
            }
        });
        let layers: Vec<LayerExtents> = extents.collect();
        let features = net.output().channels;
        let head = reserve(&mut values_end, (features + 1) * net.classes);
        let place = |(key @ (owner, role), shape): (TensorKey, Vec<usize>)| {
            let (offset, strides) = match (owner, role) {
                (Owner::Head, Role::Filter) => (head.0, vec![1, net.classes]),
                (Owner::Head, _) => (head.0 + features * net.classes, vec![1]),
                _ => {
                    let position = net.layers.iter().position(|layer| layer.owner == owner).expect("a layer owns it");
                    locate(role, &net.layers[position], layers[position])
                }
            };
            let store = if role.is_estimate() { Store::Estimates } else { Store::Parameters };
            Placement { key, store, offset, shape, strides }
        };
        let placements = net.tensor_shapes().into_iter().map(place).collect();
        let [values, gradients, first_moments, second_moments, rates, decays, tensors] =
            [(); 7].map(|()| buffers.whole(values_end.next_multiple_of(BLOCK)));
        let estimates = buffers.whole(estimates_end);
        Self {
            values,
            gradients,
            first_moments,
            second_moments,
            rates,
            decays,
            tensors,
            estimates,
            layers,
            head,
            placements,
        }
    }
}

/// A layer's tensor's offset and strides.
fn locate(role: Role, layer: &super::Layer, extents: LayerExtents) -> (usize, Vec<usize>) {
    let conv = &layer.conv;
    let pitch = layer.conv.output.pitch;
    let tap = conv.group_inputs() * pitch;
    let offset = match role {
        Role::Filter => return (extents.filter.0, vec![1, pitch, conv.kernel * tap, tap]),
        Role::RunningMean => extents.estimates.0,
        Role::RunningVariance => extents.estimates.0 + pitch,
        Role::MeanLogits => extents.norm.0 + logits_at(conv.output, 0),
        Role::VarianceLogits => extents.norm.0 + logits_at(conv.output, 1),
        _ => {
            let mut rows = layer.description.transforms.iter().flat_map(|transform| Role::of_affine(transform.affine));
            extents.norm.0 + pitch * rows.position(|row| row == role).expect("the other roles are affine")
        }
    };
    (offset, vec![1])
}
