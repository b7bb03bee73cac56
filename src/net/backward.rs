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
        let head = self.head();
        let depth = self.net.layers.len();
        let values = self.parameters.values;
        let gradients = self.parameters.gradients;
        let top = self.buffers.borrow(samples, head.features.floats());
        ops.push(Op::new(
            Kernel::PoolGrad(head),
            samples,
            &[pass.logit_gradients, values.at(self.parameters.head)],
            &[top],
        ));
        // These read every sample's share, so they wait until the end, where they can run side by side.
        let reads = [pass.features, pass.logit_gradients];
        let mut totals = vec![Op::new(Kernel::HeadGrad(head), samples, &reads, &[gradients.at(self.parameters.head)])];
        let mut output_gradients: Vec<Option<Slice>> = vec![None; depth];
        output_gradients[depth - 1] = Some(top);

        for (position, layer) in self.net.layers.iter().enumerate().rev() {
            let above = output_gradients[position].expect("every layer's output is used");
            let gradient = self.through_normalizer(position, pass, above, ops);
            match layer.skip.map(|source| &mut output_gradients[source]) {
                Some(first @ None) => *first = Some(above),
                Some(Some(total)) => {
                    ops.push(Op::new(Kernel::Add, samples, &[above], &[*total]));
                    self.buffers.give_back(above);
                }
                None => self.buffers.give_back(above),
            }

            let TunedConv { conv, chunk, filter } = pass.input.convs[position];
            let count = samples.div_ceil(chunk);
            let dense = conv.taps() * conv.tap_floats();
            let partials = self.buffers.whole(count * dense).spanning(Span::Chunk(dense));
            let input = layer.input.map_or(pass.input.images[0], |source| pass.layers[source].output[0]);
            ops.push(Op::new(Kernel::WeightGrad(conv), samples, &[input, gradient], &[partials]).in_chunks(chunk));
            let extent = self.parameters.layers[position].filter;
            let kernel = Kernel::FilterGrad { conv, standardize: layer.norm.weight_standardization, partials: count };
            totals.push(Op::new(kernel, 1, &[partials, values.at(extent)], &[gradients.at(extent)]));

            if let Some(source) = layer.input {
                let kernel = Kernel::InputGrad { conv, add: output_gradients[source].is_some() };
                let below =
                    *output_gradients[source].get_or_insert_with(|| self.buffers.borrow(samples, conv.input.floats()));
                let mirrored = filter.part(conv.mirror_offset(), conv.filter_floats());
                ops.push(Op::new(kernel, samples, &[gradient, mirrored], &[below]).in_chunks(chunk));
            }
        }
        ops.append(&mut totals);
    }

    /// From the gradient of a layer's output to that of its convolution's output, which takes that output's place.
    fn through_normalizer(&mut self, position: usize, pass: &Pass, above: Slice, ops: &mut Vec<Op>) -> Slice {
        let samples = pass.input.samples;
        let own = &pass.layers[position];
        let shape = own.normalize.shape;
        let planes = samples / own.stack;
        let extent = self.parameters.layers[position].norm;
        let tables @ [sums, slopes] =
            [SUM_ROWS, SLOPE_ROWS].map(|rows| self.buffers.borrow(planes, rows * shape.pitch));
        ops.extend(self.dropout(position, samples, above));
        let [values, output, above] = [own.values[0], own.output[0], above].map(|slice| slice.stacked(own.stack));
        let kernel = Kernel::ReduceGrad { shape, relu: self.net.layers[position].has_relu };
        ops.push(Op::new(kernel, planes, &[values, own.moments, output], &[above, sums]));
        let reads = [own.moments, sums, self.parameters.values.at(extent), own.coefficients];
        let writes = [own.work, slopes, self.parameters.gradients.at(extent)];
        ops.push(Op::new(Kernel::CombineGrad(own.normalize.clone()), planes, &reads, &writes));
        ops.push(Op::new(Kernel::ApplyGrad(shape), planes, &[above, slopes], &[values]));
        tables.into_iter().for_each(|table| self.buffers.give_back(table));
        own.values[0]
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
        let rule = Rule {
            adam: settings.optimizer == Optimizer::Adam,
            momentum: settings.momentum as f32,
            weight_decay: settings.weight_decay as f32,
        };
        let writes = [parameters.values, parameters.first_moments, parameters.second_moments].map(in_blocks);
        let reads = [gradients, in_blocks(parameters.rates), in_blocks(parameters.tensors), self.controls];
        (gradients, Op::new(Kernel::Update(rule), blocks, &reads, &writes))
    }
}
