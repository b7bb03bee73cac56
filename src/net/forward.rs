//! Lowers a forward pass to operations.

use std::ops::Range;

use itertools::Itertools;

use super::{
    Conv, Kernel, Normalize, Op, Shape, Slice,
    layout::{COEFFICIENT_ROWS, MOMENT_ROWS, SCORE_FLOATS, SUMMARY_ROWS, transform_table},
    planner::Planner,
};
use crate::norm::{Description, Mode, Source, Tracking};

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
    /// The convolution's input, where it is a join, and its output. Each has a slice for each shard.
    pub(super) joined: Vec<Slice>,
    pub values: Vec<Slice>,
    /// What a per-pixel normalizer makes of the values, before the tables take over. Empty for any other.
    pub standardized: Vec<Slice>,
    pub output: Vec<Slice>,
    pub tables: Tables,
    /// Those of the values themselves, where [`Self::tables`] are of the standardized ones.
    input_tables: Option<Tables>,
}

/// What a normalizer has found out about one tensor.
#[derive(Clone, Debug)]
pub struct Tables {
    pub moments: Slice,
    pub work: Slice,
    pub coefficients: Slice,
    pub(super) normalize: Normalize,
    /// The samples that the normalizer takes as one plane.
    pub(super) stack: usize,
}

impl LayerBuffers {
    /// The tensor that the coefficients apply to.
    pub fn normalized_input(&self) -> &[Slice] {
        if self.standardized.is_empty() { &self.values } else { &self.standardized }
    }
}

/// A layer's summaries. The two are one, unless its normalizer is per-pixel.
#[derive(Clone, Copy, Debug)]
pub struct Summaries {
    pub of_input: Slice,
    pub of_output: Slice,
}

#[derive(Clone, Debug)]
pub struct Pass {
    pub input: Input,
    pub layers: Vec<LayerBuffers>,
    /// For each layer, if the pass measures.
    pub summaries: Vec<Summaries>,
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
        let largest = self
            .net
            .layers
            .iter()
            .map(|layer| layer.conv.output.floats().max(layer.conv.input.floats()))
            .fold(1, usize::max);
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
        let labels = self.buffers.per_sample(samples, self.net.mask_head().map_or(1, |head| head.label_floats()));
        Input { samples, shards, images, labels, convs }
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
        let last = &layers[layers.len() - 1].output;
        let [features, scores, logit_gradients] = self.loss(input, last, purpose == Purpose::Learn, ops);
        last.iter().filter(|_| !keeps).for_each(|output| self.buffers.give_back(*output));
        Pass { input: input.clone(), layers, summaries, scores, features, logit_gradients }
    }

    /// Returns the head's input, the scores and the logits' gradients.
    fn loss(&mut self, input: &Input, last: &[Slice], learns: bool, ops: &mut Vec<Op>) -> [Slice; 3] {
        let samples = input.samples;
        let head = self.net.head();
        let parameters = self.parameters.values.at(self.parameters.head);
        if let Some(mask_head) = self.net.mask_head() {
            let scores = self.buffers.per_sample(samples, mask_head.score_floats());
            // A probe keeps no logits, which would take pixels times classes times images.
            let floats = if learns { head.features.pixels() * head.classes } else { 4 };
            let logit_gradients = self.buffers.per_sample(samples, floats);
            for (shard, features) in input.shards.iter().zip(last) {
                let reads = [*features, parameters, input.labels.samples(shard)];
                let writes = [scores, logit_gradients].map(|slice| slice.samples(shard));
                ops.push(Op::new(Kernel::MaskLoss { head: mask_head, learns }, shard.len(), &reads, &writes));
            }
            return [last[0], scores, logit_gradients];
        }
        let features = self.buffers.per_sample(samples, MOMENT_ROWS * head.features.pitch);
        for (shard, output) in input.shards.iter().zip(last) {
            ops.push(Op::new(Kernel::Reduce(head.features), shard.len(), &[*output], &[features.samples(shard)]));
        }
        let scores = self.buffers.per_sample(samples, SCORE_FLOATS);
        let logit_gradients = self.buffers.per_sample(samples, head.classes);
        ops.push(Op::new(
            Kernel::Loss(head),
            samples,
            &[features, parameters, input.labels],
            &[scores, logit_gradients],
        ));
        [features, scores, logit_gradients]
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
        let samples = input.samples;
        let shape = layer.conv.output;
        let TunedConv { conv, chunk, filter } = input.convs[position];
        let sources = layer.input.map_or(&input.images, |source| &earlier[source].output);
        let join = self.net.join_of(layer).zip(layer.joins);
        let joined = join.map(|(join, _)| self.activations(input, join.output)).unwrap_or_default();
        let values = self.activations(input, shape);
        for (index, shard) in input.shards.iter().enumerate() {
            if let Some((join, across)) = join {
                let reads = [sources[index], earlier[across].output[index]];
                ops.push(Op::new(Kernel::Join(join), shard.len(), &reads, &[joined[index]]));
            }
            let reads = [*joined.get(index).unwrap_or(&sources[index]), filter];
            ops.push(Op::new(Kernel::Conv(conv), shard.len(), &reads, &[values[index]]).in_chunks(chunk));
        }

        let learns = purpose == Purpose::Learn;
        let description = layer.description.in_mode(mode, samples, learns && self.settings.update_estimates);
        let mut tables = self.tables(position, input, &values, description.clone(), learns, ops);
        let mut input_tables = None;
        let mut standardized = Vec::new();
        if let Some(form) = description.pixelwise {
            standardized = self.activations(input, shape);
            for (shard, from, to) in itertools::izip!(&input.shards, &values, &standardized) {
                let kernel = Kernel::Pixelwise { shape, form, eps: self.settings.eps as f32 };
                ops.push(Op::new(kernel, shard.len(), &[*from], &[*to]));
            }
            let untracked = Description { tracking: Tracking::Off, ..description };
            let own = self.tables(position, input, &standardized, untracked, learns, ops);
            input_tables = Some(std::mem::replace(&mut tables, own));
        }

        let output = self.activations(input, shape);
        let buffers = LayerBuffers { joined, values, standardized, output, tables, input_tables };
        let LayerBuffers { output, tables: Tables { coefficients, normalize, stack, .. }, .. } = &buffers;
        let (values, stacked, stack) = (buffers.normalized_input(), normalize.shape, *stack);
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
        buffers
    }

    fn activations(&mut self, input: &Input, shape: Shape) -> Vec<Slice> {
        input.shards.iter().map(|shard| self.buffers.borrow(shard.len(), shape.floats())).collect()
    }

    /// Reduces a tensor to its table, and combines that into coefficients.
    fn tables(
        &mut self,
        position: usize,
        input: &Input,
        values: &[Slice],
        description: Description,
        learns: bool,
        ops: &mut Vec<Op>,
    ) -> Tables {
        let extents = self.parameters.layers[position];
        let shape = self.net.layers[position].conv.output;
        let stack = if learns { stack_height(&description, shape, input.samples) } else { 1 };
        let stacked = Shape { height: stack * shape.height, ..shape };
        let rows = [MOMENT_ROWS, transform_table(&description, description.transforms.len()), COEFFICIENT_ROWS];
        let [moments, work, coefficients] =
            rows.map(|rows| self.buffers.borrow(input.samples / stack, rows * shape.pitch));
        for (shard, values) in input.shards.iter().zip(values) {
            let planes = shard.start / stack..shard.end / stack;
            ops.push(Op::new(
                Kernel::Reduce(stacked),
                planes.len(),
                &[values.stacked(stack)],
                &[moments.samples(&planes)],
            ));
        }
        let normalize = Normalize {
            shape: stacked,
            description,
            eps: self.settings.eps as f32,
            stat_momentum: self.settings.stat_momentum as f32,
        };
        let reads = [moments, self.parameters.values.at(extents.norm)];
        let writes = [self.parameters.estimates.at(extents.estimates), work, coefficients];
        ops.push(Op::new(Kernel::Combine(normalize.clone()), input.samples / stack, &reads, &writes));
        Tables { moments, work, coefficients, normalize, stack }
    }

    fn summarize(&mut self, input: &Input, layer: &LayerBuffers, ops: &mut Vec<Op>) -> Summaries {
        let shape = layer.tables.normalize.shape;
        let counts = self.buffers.borrow(input.samples, shape.pitch);
        for (shard, output) in input.shards.iter().zip(&layer.output) {
            ops.push(Op::new(Kernel::Firing(shape), shard.len(), &[*output], &[counts.samples(shard)]));
        }
        let mut summary_of = |tables: &Tables| {
            let summary = self.buffers.whole(SUMMARY_ROWS * shape.pitch);
            let kernel = Kernel::Summarize(tables.normalize.clone());
            ops.push(Op::new(kernel, input.samples, &[tables.moments, tables.work, counts], &[summary]));
            summary
        };
        let of_output = summary_of(&layer.tables);
        let of_input = layer.input_tables.as_ref().map_or(of_output, summary_of);
        self.buffers.give_back(counts);
        Summaries { of_input, of_output }
    }

    /// Frees what no layer after `position` reads.
    fn release(&mut self, position: usize, layers: &[LayerBuffers]) {
        let layer = &self.net.layers[position];
        let own = &layers[position];
        let later = &self.net.layers[position + 1..];
        let spent =
            layer.sources().unique().filter(|source| !later.iter().flat_map(super::Layer::sources).contains(source));
        let outputs = spent.flat_map(|source| &layers[source].output);
        let tables =
            own.input_tables.iter().chain([&own.tables]).flat_map(|own| [&own.moments, &own.work, &own.coefficients]);
        for slice in itertools::chain!(outputs, &own.joined, &own.values, &own.standardized, tables) {
            self.buffers.give_back(*slice);
        }
    }
}
