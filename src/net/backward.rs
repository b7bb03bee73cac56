//! Lowers the backward pass and the optimizer to operations.

use super::{
    Kernel, Op, Pass, Rule, Slice, Span,
    forward::TunedConv,
    layout::{SLOPE_ROWS, SUM_ROWS},
    parameters::BLOCK,
    planner::Planner,
};
use crate::experiment::Optimizer;

impl Planner<'_> {
    pub(super) fn backward(&mut self, pass: &Pass, ops: &mut Vec<Op>) {
        let samples = pass.input.samples;
        let depth = self.net.layers.len();
        let values = self.parameters.values;
        let gradients = self.parameters.gradients;
        let (top, head_total) = self.through_head(pass, ops);
        // These read every sample's share, so they wait until the end, where they can run side by side.
        let mut totals = vec![head_total];
        let mut output_gradients: Vec<Option<Slice>> = vec![None; depth];
        output_gradients[depth - 1] = Some(top);

        for (position, layer) in self.net.layers.iter().enumerate().rev() {
            let above = output_gradients[position].expect("every layer's output is used");
            let gradient = self.through_normalizer(position, pass, above, ops);
            match layer.skip {
                Some(source) => self.add_gradient(&mut output_gradients[source], above, samples, ops),
                None => self.buffers.give_back(above),
            }

            let TunedConv { conv, chunk, filter } = pass.input.convs[position];
            let count = samples.div_ceil(chunk);
            let dense = conv.taps() * conv.tap_floats();
            let partials = self.buffers.whole(count * dense).spanning(Span::Chunk(dense));
            let source = layer.input.map_or(pass.input.images[0], |source| pass.layers[source].output[0]);
            let input = pass.layers[position].joined.first().copied().unwrap_or(source);
            ops.push(Op::new(Kernel::WeightGrad(conv), samples, &[input, gradient], &[partials]).in_chunks(chunk));
            let extent = self.parameters.layers[position].filter;
            let kernel = Kernel::FilterGrad { conv, standardize: layer.norm.weight_standardization, partials: count };
            totals.push(Op::new(kernel, 1, &[partials, values.at(extent)], &[gradients.at(extent)]));

            let Some(source) = layer.input else { continue };
            let mut of_join = None;
            let target = if layer.joins.is_some() { &mut of_join } else { &mut output_gradients[source] };
            let kernel = Kernel::InputGrad { conv, add: target.is_some() };
            let below = *target.get_or_insert_with(|| self.buffers.borrow(samples, conv.input.floats()));
            let mirrored = filter.part(conv.mirror_offset(), conv.filter_floats());
            ops.push(Op::new(kernel, samples, &[gradient, mirrored], &[below]).in_chunks(chunk));
            if let Some((join, across)) = self.net.join_of(layer).zip(layer.joins) {
                let parts = [join.deeper, join.across].map(|shape| self.buffers.borrow(samples, shape.floats()));
                ops.push(Op::new(Kernel::JoinGrad(join), samples, &[below], &parts));
                self.buffers.give_back(below);
                for (source, part) in [source, across].into_iter().zip(parts) {
                    self.add_gradient(&mut output_gradients[source], part, samples, ops);
                }
            }
        }
        ops.append(&mut totals);
    }

    /// Counts one reader's gradient into a tensor's.
    fn add_gradient(&mut self, total: &mut Option<Slice>, gradient: Slice, samples: usize, ops: &mut Vec<Op>) {
        match total {
            None => *total = Some(gradient),
            Some(total) => {
                ops.push(Op::new(Kernel::Add, samples, &[gradient], &[*total]));
                self.buffers.give_back(gradient);
            }
        }
    }

    /// Returns the gradient of the last layer's output, and the operation that finishes the head's own.
    fn through_head(&mut self, pass: &Pass, ops: &mut Vec<Op>) -> (Slice, Op) {
        let samples = pass.input.samples;
        let head = self.net.head();
        let [values, gradients] =
            [self.parameters.values, self.parameters.gradients].map(|all| all.at(self.parameters.head));
        let top = self.buffers.borrow(samples, head.features.floats());
        if self.net.mask_factor.is_some() {
            let shares = self.buffers.per_sample(samples, values.len);
            let reads = [pass.features, pass.logit_gradients, values, self.controls];
            ops.push(Op::new(Kernel::MaskGrad(head), samples, &reads, &[top, shares]));
            return (top, Op::new(Kernel::Total, samples, &[shares], &[gradients]));
        }
        ops.push(Op::new(Kernel::PoolGrad(head), samples, &[pass.logit_gradients, values], &[top]));
        (top, Op::new(Kernel::HeadGrad(head), samples, &[pass.features, pass.logit_gradients], &[gradients]))
    }

    /// From the gradient of a layer's output to that of its convolution's output, which takes that output's place.
    fn through_normalizer(&mut self, position: usize, pass: &Pass, above: Slice, ops: &mut Vec<Op>) -> Slice {
        let samples = pass.input.samples;
        let buffers = &pass.layers[position];
        let own = &buffers.tables;
        let shape = own.normalize.shape;
        let planes = samples / own.stack;
        let extent = self.parameters.layers[position].norm;
        let tables @ [sums, slopes] =
            [SUM_ROWS, SLOPE_ROWS].map(|rows| self.buffers.borrow(planes, rows * shape.pitch));
        ops.extend(self.dropout(position, samples, above));
        let [values, output, above] =
            [buffers.normalized_input()[0], buffers.output[0], above].map(|slice| slice.stacked(own.stack));
        let kernel = Kernel::ReduceGrad { shape, relu: self.net.layers[position].has_relu };
        ops.push(Op::new(kernel, planes, &[values, own.moments, output], &[above, sums]));
        let reads = [own.moments, sums, self.parameters.values.at(extent), own.coefficients];
        let writes = [own.work, slopes, self.parameters.gradients.at(extent)];
        ops.push(Op::new(Kernel::CombineGrad(own.normalize.clone()), planes, &reads, &writes));
        ops.push(Op::new(Kernel::ApplyGrad(shape), planes, &[above, slopes], &[values]));
        tables.into_iter().for_each(|table| self.buffers.give_back(table));
        if let Some(form) = own.normalize.description.pixelwise {
            let kernel =
                Kernel::PixelwiseGrad { shape: self.net.layers[position].conv.output, form, eps: own.normalize.eps };
            ops.push(Op::new(kernel, samples, &buffers.standardized, &buffers.values));
        }
        buffers.values[0]
    }

    /// Adds accumulation to `learn` if a step has several batches. Returns the step's gradients and its update.
    pub(super) fn optimizer(&mut self, learn: &mut Vec<Op>) -> (Slice, Op) {
        let parameters = &self.parameters;
        let settings = self.settings;
        let blocks = parameters.values.len / BLOCK;
        let in_blocks = |slice: Slice| slice.spanning(Span::Sample(BLOCK));
        let mut gradients = in_blocks(parameters.gradients);
        if settings.accumulate > 1 {
            let total = self.buffers.per_sample(blocks, BLOCK);
            let kernel = Kernel::Accumulate { weight: 1.0 / settings.accumulate as f32 };
            learn.push(Op::new(kernel, blocks, &[gradients, self.controls], &[total]));
            gradients = total;
        }
        let rule = Rule { adam: settings.optimizer == Optimizer::Adam, momentum: settings.momentum as f32 };
        let writes = [parameters.values, parameters.first_moments, parameters.second_moments].map(in_blocks);
        let [rates, decays, tensors] = [parameters.rates, parameters.decays, parameters.tensors].map(in_blocks);
        let reads = [gradients, rates, decays, tensors, self.controls];
        (gradients, Op::new(Kernel::Update(rule), blocks, &reads, &writes))
    }
}
