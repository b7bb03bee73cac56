//! Calls the function behind each kernel.

use fearless_simd::Simd;

use super::{
    apply, combine::combine, combine_grad::combine_grad, dropout::dropout, filter, join, loss, masks, pixelwise,
    reduce, schedule::Task, summarize::summarize, update, vector::Scratch,
};
use crate::net::Kernel;

/// An operation's operands, cut to a chunk of samples. Those that it lacks are empty.
pub struct Operands<'a> {
    pub first_sample: usize,
    pub reads: [&'a [f32]; 5],
    pub writes: [&'a mut [f32]; 3],
}

pub fn run<S: Simd>(simd: S, task: &Task, operands: Operands<'_>, scratch: &mut Scratch) {
    let Operands { first_sample, reads: [a, b, c, d, e], writes: [x, y, z] } = operands;
    let convolver = || task.convolver.as_ref().expect("convolutions are given their tables");
    match &task.op.kernel {
        Kernel::Filter { conv, standardize, both_ways } => {
            filter::filter(simd, conv, *standardize, *both_ways, a, x, scratch)
        }
        Kernel::Conv(_) => convolver().convolve(simd, a, b, x, false, scratch),
        Kernel::Join(shapes) => join::join(simd, *shapes, a, b, x),
        Kernel::JoinGrad(shapes) => join::join_grad(simd, *shapes, a, x, y),
        Kernel::Pixelwise { shape, form, eps } => pixelwise::pixelwise(simd, *shape, *form, *eps, a, x),
        Kernel::PixelwiseGrad { shape, form, eps } => pixelwise::pixelwise_grad(simd, *shape, *form, *eps, a, x),
        Kernel::MaskLoss { head, learns } => masks::mask_loss(simd, *head, *learns, [a, b, c], [x, y], scratch),
        Kernel::MaskGrad(head) => masks::mask_grad(simd, *head, [a, b, c, d], [x, y], scratch),
        Kernel::Total => masks::total(simd, a, x),
        Kernel::Reduce(shape) => reduce::reduce(simd, *shape, a, x),
        Kernel::Combine(normalize) => combine(simd, normalize, [a, b], [x, y, z]),
        Kernel::Apply { shape, relu, skip } => apply::apply(simd, *shape, *relu, *skip, [a, b, c], x),
        Kernel::Dropout { shape, rate, salt } => dropout(simd, *shape, *rate, *salt, first_sample, a, x),
        Kernel::Firing(shape) => reduce::firing(simd, *shape, a, x),
        Kernel::Summarize(normalize) => summarize(simd, normalize, [a, b, c], x),
        Kernel::Loss(head) => loss::loss(simd, *head, task.op.samples, [a, b, c], [x, y]),
        Kernel::HeadGrad(head) => loss::head_grad(simd, *head, a, b, x),
        Kernel::PoolGrad(head) => loss::pool_grad(simd, *head, a, b, x),
        Kernel::ReduceGrad { shape, relu } => reduce::reduce_grad(simd, *shape, *relu, [a, b, c], x, y),
        Kernel::CombineGrad(normalize) => combine_grad(simd, normalize, [a, b, c, d], [x, y, z]),
        Kernel::ApplyGrad(shape) => apply::apply_grad(simd, *shape, a, b, x),
        Kernel::InputGrad { add, .. } => convolver().convolve(simd, a, b, x, *add, scratch),
        Kernel::WeightGrad(_) => convolver().weight_grad(simd, a, b, x, scratch),
        Kernel::FilterGrad { conv, standardize, .. } => filter::filter_grad(simd, conv, *standardize, a, b, x),
        Kernel::Add => update::add(simd, a, x),
        Kernel::Accumulate { weight } => update::accumulate(simd, *weight, a, b, x),
        Kernel::Update(rule) => update::update(simd, *rule, [a, b, c, d, e], [x, y, z]),
    }
}
