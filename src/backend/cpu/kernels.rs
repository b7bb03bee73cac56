//! Calls the function behind each kernel.

use fearless_simd::Simd;

use super::{
    apply, combine::combine, combine_grad::combine_grad, dropout::dropout, filter, loss, reduce, schedule::Task,
    summarize::summarize, update, vector::Scratch,
};
use crate::net::Kernel;

/// An operation's operands, cut to a chunk of samples. Those that it lacks are empty.
pub struct Operands<'a> {
    pub first_sample: usize,
    pub reads: [&'a [f32]; 4],
    pub writes: [&'a mut [f32]; 3],
}

pub fn run<S: Simd>(simd: S, task: &Task, operands: Operands<'_>, scratch: &mut Scratch) {
    let Operands { first_sample, reads: [a, b, c, d], writes: [x, y, z] } = operands;
    let convolver = || task.convolver.as_ref().expect("convolutions are given their tables");
    match &task.op.kernel {
        Kernel::Filter { conv, standardize, both_ways } => {
            filter::filter(simd, conv, *standardize, *both_ways, a, x, scratch)
        }
        Kernel::Conv(_) => convolver().convolve(simd, a, b, x, false, scratch),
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
        Kernel::Update(rule) => update::update(simd, *rule, [a, b, c, d], [x, y, z]),
    }
}
