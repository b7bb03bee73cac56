//! For each operation: its shader, the words of that shader's `Args`, and its number of workgroups.

use super::shaders::{FROM_BATCH, FROM_ESTIMATES, FROM_GROUP, NO_PLACE, PLANE_COLUMNS, THREADS};
use crate::{
    net::{Conv, Head, Join, Kernel, Normalize, Op, Shape},
    norm::{Description, Source, Transform},
};

pub struct Dispatch {
    pub shader: &'static str,
    pub args: Vec<u32>,
    pub workgroups: usize,
}

/// A value as a shader's uniform struct holds it.
trait Words {
    fn push_to(&self, words: &mut Vec<u32>);
}

macro_rules! words {
    ($($value:expr),*) => {{
        let mut words = Vec::new();
        $($value.push_to(&mut words);)*
        words
    }};
}

macro_rules! impl_words {
    ($($type:ty: |$value:ident| $words:expr;)*) => {$(
        impl Words for $type {
            fn push_to(&self, words: &mut Vec<u32>) {
                let $value = self;
                words.extend($words);
            }
        }
    )*};
}

impl_words! {
    u32: |value| [*value];
    usize: |value| [*value as u32];
    bool: |value| [u32::from(*value)];
    f32: |value| [value.to_bits()];
    Shape: |shape| words![shape.height, shape.width, shape.channels, shape.pitch];
    Join: |join| words![join.deeper, join.across, join.output];
    Head: |head| words![head.features, head.classes];
    Conv: |conv| words![conv.input, conv.output, conv.kernel, conv.stride, conv.groups, conv.mirror_offset()];
}

const POOL_WORDS: usize = 8;
const TRANSFORM_WORDS: usize = Transform::MOST_POOLS * POOL_WORDS + 8;

fn transform_words(transform: &Transform) -> Vec<u32> {
    let mut words = Vec::new();
    for pool in &transform.pools {
        let (source, size) = match pool.source {
            Source::Group(size) => (FROM_GROUP, size),
            Source::Batch(size) => (FROM_BATCH, size),
            Source::Estimates => (FROM_ESTIMATES, 1),
        };
        let [in_mean, in_variance] = pool.places.map(|place| place.unwrap_or(NO_PLACE));
        words.extend(words![source, size, pool.channels.start, pool.channels.end, in_mean, in_variance, 0u32, 0u32]);
    }
    words.resize(Transform::MOST_POOLS * POOL_WORDS, 0);
    let Transform { pools, logits, centred, renormalized, .. } = transform;
    [words, words![logits[0], logits[1], pools.len(), centred, renormalized, transform.affine_span(), 0u32, 0u32]]
        .concat()
}

fn normalizer_words(normalize: &Normalize, samples: usize) -> Vec<u32> {
    let description = &normalize.description;
    let mut transforms: Vec<u32> = description.transforms.iter().flat_map(transform_words).collect();
    transforms.resize(Description::MOST_TRANSFORMS * TRANSFORM_WORDS, 0);
    let rest = words![
        description.transforms.len(),
        samples,
        (description.tracking as usize),
        normalize.eps,
        normalize.stat_momentum
    ];
    [words![normalize.shape], transforms, rest].concat()
}

impl Dispatch {
    pub fn of(op: &Op) -> Self {
        let samples = op.samples;
        let threads = |count: usize| count.div_ceil(THREADS);
        let planes = |shape: &Shape| samples * (shape.pitch / 4).div_ceil(PLANE_COLUMNS);
        let vectors = |shape: &Shape| threads(samples * shape.floats() / 4);
        let filters = |conv: &Conv, standardize| {
            if standardize { conv.output.pitch / 4 } else { threads(conv.fan_in() * conv.output.pitch / 4) }
        };
        let tiles = |shape: Shape| threads(samples.div_ceil(4) * shape.floats() / 4);
        let (shader, args, workgroups) = match &op.kernel {
            Kernel::Filter { conv, standardize, both_ways } => {
                ("filter", words![conv, standardize, both_ways], filters(conv, *standardize))
            }
            Kernel::Conv(conv) => ("conv", words![conv, samples, false, false], tiles(conv.output)),
            Kernel::Join(join) => ("join", words![join, samples], threads(samples * join.output.floats())),
            Kernel::JoinGrad(join) => {
                ("join_grad", words![join, samples], threads(samples * join.deeper.floats().max(join.across.floats())))
            }
            Kernel::Pixelwise { shape, form, eps } => {
                ("pixelwise", words![shape, samples, form.centred, eps], threads(samples * shape.pixels()))
            }
            Kernel::PixelwiseGrad { shape, form, eps } => {
                ("pixelwise_grad", words![shape, samples, form.centred, eps], threads(samples * shape.pixels()))
            }
            Kernel::MaskLoss { head: mask, learns } => (
                "mask_loss",
                words![
                    mask.head,
                    samples,
                    mask.height,
                    mask.width,
                    mask.factor,
                    mask.label_floats(),
                    mask.score_floats(),
                    learns
                ],
                threads(samples * mask.head.features.pixels()),
            ),
            Kernel::MaskGrad(head) => {
                ("mask_grad", words![head, samples], threads(op.writes[0].len.max(op.writes[1].len)))
            }
            Kernel::Total => ("total", words![samples], threads(op.writes[0].len)),
            Kernel::Reduce(shape) => ("reduce", words![shape, samples], planes(shape)),
            Kernel::Combine(normalize) => ("combine", normalizer_words(normalize, samples), 1),
            Kernel::Apply { shape, relu, skip } => ("apply", words![shape, samples, relu, skip], vectors(shape)),
            Kernel::Dropout { shape, rate, salt } => {
                ("dropout", words![shape, samples, rate, salt], threads(samples * shape.floats()))
            }
            Kernel::Firing(shape) => ("firing", words![shape, samples], planes(shape)),
            Kernel::Summarize(normalize) => {
                ("summarize", normalizer_words(normalize, samples), normalize.shape.channels)
            }
            Kernel::Loss(head) => ("loss", words![head, samples], samples),
            Kernel::HeadGrad(head) => ("head_grad", words![head, samples], threads(op.writes[0].len)),
            Kernel::PoolGrad(head) => ("pool_grad", words![head, samples], threads(samples * head.features.pitch)),
            Kernel::ReduceGrad { shape, relu } => ("reduce_grad", words![shape, samples, relu], planes(shape)),
            Kernel::CombineGrad(normalize) => ("combine_grad", normalizer_words(normalize, samples), 1),
            Kernel::ApplyGrad(shape) => ("apply_grad", words![shape, samples], vectors(shape)),
            Kernel::InputGrad { conv, add } => ("conv", words![conv.reversed(), samples, true, add], tiles(conv.input)),
            Kernel::WeightGrad(conv) => {
                ("weight_grad", words![conv, samples, op.chunk.unwrap_or(samples)], threads(op.writes[0].len / 16))
            }
            Kernel::FilterGrad { conv, standardize, partials } => {
                ("filter_grad", words![conv, standardize, partials], filters(conv, *standardize))
            }
            Kernel::Add => ("add", words![op.writes[0].len / 4], threads(op.writes[0].len / 4)),
            Kernel::Accumulate { weight } => ("accumulate", words![weight], threads(op.writes[0].len / 4)),
            Kernel::Update(rule) => ("update", words![rule.adam, rule.momentum], threads(op.writes[0].len)),
        };
        Self { shader, args, workgroups }
    }
}
