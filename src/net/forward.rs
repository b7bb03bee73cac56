//! Lowers a forward pass to operations.

use std::ops::Range;

use itertools::Itertools;

use super::{
    Conv, Head, Kernel, Normalize, Op, Shape, Slice,
    layout::{COEFFICIENT_ROWS, MOMENT_ROWS, SCORE_FLOATS, SUMMARY_ROWS, transform_table},
    planner::Planner,
};
use crate::norm::{Description, Mode, Source};

/// Shards start on multiples of this many samples, which keeps their parts of each table aligned.
const SHARD_MULTIPLE: usize = 16;

/// The images of a pass and the filters that it convolves them with. Several passes may share them.
#[derive(Clone, Debug)]
pub struct Input {
    pub samples: usize,
    /// Activations too large for one buffer are kept in several, by these ranges of samples.
    pub shards: Vec<Range<usize>>,
    pub images: Vec<Slice>,
    pub labels: Slice,
    pub(super) convs: Vec<TunedConv>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TunedConv {
    pub conv: Conv,
    pub chunk: usize,
    pub filter: Slice,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Tracks estimates, drops out, and keeps what the backward pass needs.
    Learn,
    /// Keeps every activation, for the host to look at.
    Watch,
    /// Summarizes each layer.
    Measure,
    /// Only scores the images.
    Score,
}

/// A layer's buffers. Only passes that keep them leave them intact.
#[derive(Clone, Debug)]
pub struct LayerBuffers {
    /// The convolution's output, a slice for each shard.
    pub values: Vec<Slice>,
    pub output: Vec<Slice>,
    pub moments: Slice,
    pub work: Slice,
    pub coefficients: Slice,
    pub(super) normalize: Normalize,
    /// The samples that the normalizer takes as one plane.
    pub(super) stack: usize,
}

#[derive(Clone, Debug)]
pub struct Pass {
    pub input: Input,
    pub layers: Vec<LayerBuffers>,
    /// A summary for each layer, if the pass measures.
    pub summaries: Vec<Slice>,
    pub scores: Slice,
    pub(super) features: Slice,
    pub logit_gradients: Slice,
}

/// On tiny planes the tables would be as large as the activations. A normalizer that only looks
/// across the whole batch cannot tell samples from pixels, so several samples stack into one plane.
fn stack_height(description: &Description, shape: Shape, samples: usize) -> usize {
    const ROOMY_PLANE: usize = 32;
    let is_blind = description.pools().all(|pool| [Source::Batch(samples), Source::Estimates].contains(&pool.source));
    (1..=ROOMY_PLANE / shape.pixels()).rfind(|stack| is_blind && samples.is_multiple_of(*stack)).unwrap_or(1)
}

impl Planner<'_> {
    /// Plans the input of `samples` images, and the operations that prepare its filters.
    pub(super) fn input(&mut self, samples: usize, learns: bool, ops: &mut Vec<Op>) -> Input {
        let largest =
            self.net.layers.iter().map(|layer| layer.conv.output.floats()).fold(self.net.input.floats(), usize::max);
        let fitting = (self.target.most_floats / largest / SHARD_MULTIPLE).max(1) * SHARD_MULTIPLE;
        let size = if learns { samples } else { fitting.min(samples) };
        let shards = (0..samples).step_by(size).map(|start| start..(start + size).min(samples)).collect_vec();
        let images = shards.iter().map(|shard| self.buffers.per_sample(shard.len(), self.net.input.floats())).collect();
        let mut convs = Vec::new();
        for (layer, extents) in self.net.layers.iter().zip(&self.parameters.layers) {
            let tuning = (self.target.tune)(&layer.conv, samples, learns);
            // Winograd's transforms take whole vectors of inputs, which the images may not have.
            let conv = Conv { winograd: tuning.winograd && layer.input.is_some(), ..layer.conv };
            let both_ways = learns && layer.input.is_some();
            let filter = self.buffers.whole(if both_ways { conv.mirror_offset() } else { 0 } + conv.filter_floats());
            let kernel = Kernel::Filter { conv, standardize: layer.norm.weight_standardization, both_ways };
            ops.push(Op::new(kernel, 1, &[self.parameters.values.at(extents.filter)], &[filter]));
            convs.push(TunedConv { conv, chunk: tuning.chunk, filter });
        }
        Input { samples, shards, images, labels: self.buffers.per_sample(samples, 1), convs }
    }

    pub(super) fn forward(&mut self, input: &Input, mode: Mode, purpose: Purpose, ops: &mut Vec<Op>) -> Pass {
        let mut layers = Vec::<LayerBuffers>::new();
        let mut summaries = Vec::new();
        let keeps = matches!(purpose, Purpose::Learn | Purpose::Watch);
        for position in 0..self.net.layers.len() {
            let buffers = self.layer(position, input, &layers, mode, purpose, ops);
            if purpose == Purpose::Measure {
                summaries.push(self.summarize(input, &buffers, ops));
            }
            layers.push(buffers);
            if !keeps {
                self.release(position, &layers);
            }
        }
        let samples = input.samples;
        let head = self.head();
        let features = self.buffers.per_sample(samples, MOMENT_ROWS * head.features.pitch);
        let last = &layers[layers.len() - 1].output;
        for (shard, output) in input.shards.iter().zip(last) {
            ops.push(Op::new(Kernel::Reduce(head.features), shard.len(), &[*output], &[features.samples(shard)]));
        }
        last.iter().filter(|_| !keeps).for_each(|output| self.buffers.give_back(*output));
        let scores = self.buffers.per_sample(samples, SCORE_FLOATS);
        let logit_gradients = self.buffers.per_sample(samples, head.classes);
        let reads = [features, self.parameters.values.at(self.parameters.head), input.labels];
        ops.push(Op::new(Kernel::Loss(head), samples, &reads, &[scores, logit_gradients]));
        Pass { input: input.clone(), layers, summaries, scores, features, logit_gradients }
    }

    pub(super) fn head(&self) -> Head {
        Head { features: self.net.output(), classes: self.net.classes }
    }

    pub(super) fn dropout(&self, position: usize, samples: usize, values: Slice) -> Option<Op> {
        let layer = &self.net.layers[position];
        let kernel = Kernel::Dropout { shape: layer.conv.output, rate: layer.dropout, salt: position as u32 };
        (layer.dropout > 0.0).then(|| Op::new(kernel, samples, &[self.controls], &[values]))
    }

    fn layer(
        &mut self,
        position: usize,
        input: &Input,
        earlier: &[LayerBuffers],
        mode: Mode,
        purpose: Purpose,
        ops: &mut Vec<Op>,
    ) -> LayerBuffers {
        let layer = &self.net.layers[position];
        let extents = self.parameters.layers[position];
        let samples = input.samples;
        let shape = layer.conv.output;
        let TunedConv { conv, chunk, filter } = input.convs[position];
        let description =
            layer.description.in_mode(mode, samples, purpose == Purpose::Learn && self.settings.update_estimates);
        let stack = if purpose == Purpose::Learn { stack_height(&description, shape, samples) } else { 1 };
        let stacked = Shape { height: stack * shape.height, ..shape };
        let normalize = Normalize {
            shape: stacked,
            description,
            eps: self.settings.eps as f32,
            stat_momentum: self.settings.stat_momentum as f32,
        };
        let tables = transform_table(&normalize.description, normalize.description.transforms.len());
        let [moments, work, coefficients] = [MOMENT_ROWS, tables, COEFFICIENT_ROWS]
            .map(|rows| self.buffers.borrow(samples / stack, rows * shape.pitch));
        let [values, output] = [(); 2]
            .map(|()| input.shards.iter().map(|shard| self.buffers.borrow(shard.len(), shape.floats())).collect_vec());
        let sources = layer.input.map_or(&input.images, |source| &earlier[source].output);
        for (index, shard) in input.shards.iter().enumerate() {
            ops.push(
                Op::new(Kernel::Conv(conv), shard.len(), &[sources[index], filter], &[values[index]]).in_chunks(chunk),
            );
            let planes = shard.start / stack..shard.end / stack;
            ops.push(Op::new(
                Kernel::Reduce(stacked),
                planes.len(),
                &[values[index].stacked(stack)],
                &[moments.samples(&planes)],
            ));
        }
        let reads = [moments, self.parameters.values.at(extents.norm)];
        let writes = [self.parameters.estimates.at(extents.estimates), work, coefficients];
        ops.push(Op::new(Kernel::Combine(normalize.clone()), samples / stack, &reads, &writes));
        for (index, shard) in input.shards.iter().enumerate() {
            // Without a skip the operand is never read, but a shader needs something bound.
            let skip = layer.skip.map_or(values[index], |source| earlier[source].output[index]);
            let kernel = Kernel::Apply { shape: stacked, relu: layer.has_relu, skip: layer.skip.is_some() };
            let planes = shard.start / stack..shard.end / stack;
            let reads = [values[index].stacked(stack), coefficients.samples(&planes), skip.stacked(stack)];
            ops.push(Op::new(kernel, planes.len(), &reads, &[output[index].stacked(stack)]));
        }
        if purpose == Purpose::Learn {
            ops.extend(self.dropout(position, samples, output[0]));
        }
        LayerBuffers { values, output, moments, work, coefficients, normalize, stack }
    }

    fn summarize(&mut self, input: &Input, layer: &LayerBuffers, ops: &mut Vec<Op>) -> Slice {
        let shape = layer.normalize.shape;
        let counts = self.buffers.borrow(input.samples, shape.pitch);
        for (shard, output) in input.shards.iter().zip(&layer.output) {
            ops.push(Op::new(Kernel::Firing(shape), shard.len(), &[*output], &[counts.samples(shard)]));
        }
        let summary = self.buffers.whole(SUMMARY_ROWS * shape.pitch);
        let kernel = Kernel::Summarize(layer.normalize.clone());
        ops.push(Op::new(kernel, input.samples, &[layer.moments, layer.work, counts], &[summary]));
        self.buffers.give_back(counts);
        summary
    }

    /// Frees what no layer after `position` reads.
    fn release(&mut self, position: usize, layers: &[LayerBuffers]) {
        let layer = &self.net.layers[position];
        let own = &layers[position];
        let later = &self.net.layers[position + 1..];
        let read_later = |source: &usize| later.iter().any(|layer| [layer.input, layer.skip].contains(&Some(*source)));
        let spent = [layer.input, layer.skip].into_iter().flatten().filter(|source| !read_later(source));
        let outputs = spent.flat_map(|source| &layers[source].output);
        for slice in outputs.chain(&own.values).chain([&own.moments, &own.work, &own.coefficients]) {
            self.buffers.give_back(*slice);
        }
    }
}
