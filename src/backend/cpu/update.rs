//! PyTorch's SGD and Adam, and the sums of gradients that come before them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::vector::{columns, load, store};
use crate::net::{Rule, layout::*};

#[simd]
pub fn add<S: Simd>(simd: S, gradient: &[f32], total: &mut [f32]) {
    for at in columns(simd, total.len()) {
        store(simd, total, at, load(simd, gradient, at) + load(simd, total, at));
    }
}

#[simd]
pub fn accumulate<S: Simd>(simd: S, weight: f32, gradients: &[f32], controls: &[f32], total: &mut [f32]) {
    if controls[CONTINUES] == 0.0 {
        total.fill(0.0);
    }
    for at in columns(simd, total.len()) {
        store(simd, total, at, load(simd, gradients, at).mul_add(weight, load(simd, total, at)));
    }
}

#[simd]
pub fn update<S: Simd>(simd: S, rule: Rule, reads: [&[f32]; 5], writes: [&mut [f32]; 3]) {
    let [gradients, rates, decays, tensors, controls] = reads;
    let [values, first_moments, second_moments] = writes;
    for at in columns(simd, values.len()) {
        let value = load(simd, values, at);
        let rate = load(simd, rates, at);
        let old_first = load(simd, first_moments, at);
        // A frozen value keeps its moments too, as in PyTorch when it has no gradient.
        let learns = rate.simd_gt(0.0);
        let gradient = value.mul_add(load(simd, decays, at), load(simd, gradients, at));
        let first =
            old_first.mul_add(rule.momentum, if rule.adam { gradient * (1.0 - rule.momentum) } else { gradient });
        let mut direction = first;
        if rule.adam {
            let old_second = load(simd, second_moments, at);
            let second = (gradient * gradient - old_second).mul_add(ADAM_SECOND_RATE, old_second);
            store(simd, second_moments, at, learns.select(second, old_second));
            // Tensors of different ages never share a vector: each row of parameters starts on a new one.
            let corrections = &controls[CORRECTIONS + 2 * tensors[at] as usize..];
            direction = first / corrections[0] / ((second / corrections[1]).sqrt() + ADAM_EPS);
        }
        store(simd, first_moments, at, learns.select(first, old_first));
        store(simd, values, at, learns.select(value - direction * rate * controls[RATE], value));
    }
}
