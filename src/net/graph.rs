//! A network as a small graph of operations, and the pass that fuses it into the layers that the kernels run.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Conv, Layer, Owner, Shape};
use crate::norm::Norm;

/// The output of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(usize);

#[derive(Clone, Copy, Debug)]
pub struct Filters {
    pub channels: usize,
    pub kernel: usize,
    pub stride: usize,
    pub groups: usize,
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Images,
    Convolve(Owner, Conv),
    Normalize(Norm),
    Add,
    /// Repeats each value of its first input twice each way, and appends the channels of its second.
    EnlargeAndJoin,
    Relu,
    Dropout(f32),
}

#[derive(Clone, Debug)]
struct Node {
    operation: Operation,
    inputs: Vec<NodeId>,
    shape: Shape,
}

/// Nodes are in the order that they run. The head pools the last one's output.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<Node>,
}

impl Graph {
    pub const IMAGES: NodeId = NodeId(0);

    pub fn new(images: Shape) -> Self {
        Self { nodes: vec![Node { operation: Operation::Images, inputs: Vec::new(), shape: images }] }
    }

    pub fn shape(&self, node: NodeId) -> Shape {
        self.nodes[node.0].shape
    }

    fn push(&mut self, operation: Operation, inputs: &[NodeId], shape: Shape) -> NodeId {
        self.nodes.push(Node { operation, inputs: inputs.into(), shape });
        NodeId(self.nodes.len() - 1)
    }

    /// `owner` names the filters and the parameters of the normalizer that follows.
    pub fn convolve(&mut self, from: NodeId, owner: Owner, filters: Filters) -> NodeId {
        let Filters { channels, kernel, stride, groups } = filters;
        let input = self.shape(from);
        let output = Shape::new(input.height.div_ceil(stride), input.width.div_ceil(stride), channels);
        let conv = Conv { input, output, kernel, stride, groups, winograd: false };
        self.push(Operation::Convolve(owner, conv), &[from], output)
    }

    pub fn normalize(&mut self, from: NodeId, norm: Norm) -> NodeId {
        self.push(Operation::Normalize(norm), &[from], self.shape(from))
    }

    pub fn add(&mut self, first: NodeId, second: NodeId) -> NodeId {
        self.push(Operation::Add, &[first, second], self.shape(first))
    }

    pub fn enlarge_and_join(&mut self, deeper: NodeId, across: NodeId) -> NodeId {
        let Shape { height, width, channels, .. } = self.shape(across);
        let shape = Shape::new(height, width, self.shape(deeper).channels + channels);
        self.push(Operation::EnlargeAndJoin, &[deeper, across], shape)
    }

    pub fn relu(&mut self, from: NodeId) -> NodeId {
        self.push(Operation::Relu, &[from], self.shape(from))
    }

    pub fn dropout(&mut self, from: NodeId, rate: f32) -> NodeId {
        self.push(Operation::Dropout(rate), &[from], self.shape(from))
    }

    /// Each convolution takes in the normalizer, sum, ReLU and dropout that follow it, since one kernel applies them all.
    pub(super) fn fuse(&self) -> Result<Vec<Layer>> {
        let readers = self.nodes.iter().flat_map(|node| &node.inputs).map(|input| input.0).counts();
        let mut layers: Vec<Layer> = Vec::new();
        // The layer that computes each node, or none for the images.
        let mut homes: Vec<Option<usize>> = vec![None];
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            ensure!(readers.contains_key(&index) || index + 1 == self.nodes.len(), "nothing reads node {index}");
            // Of two terms, the later one's layer adds the other.
            let last = node.inputs.iter().map(|input| input.0).max().unwrap_or(0);
            let source = &self.nodes[last];
            let follows_join = matches!(source.operation, Operation::EnlargeAndJoin);
            if let Operation::Convolve(owner, conv) = node.operation {
                // A join is made on the way into the convolution that reads it.
                let [input, joins] = match follows_join {
                    true => [0, 1].map(|side| homes[source.inputs[side].0]),
                    false => [homes[last], None],
                };
                ensure!(!follows_join || input.and(joins).is_some(), "a join takes the outputs of two layers");
                layers.push(Layer { joins, ..Layer::new(owner, conv, input) });
                homes.push(Some(layers.len() - 1));
                continue;
            }
            if matches!(node.operation, Operation::EnlargeAndJoin) {
                homes.push(None);
                continue;
            }
            let home = homes[last].filter(|_| readers[&last] == 1);
            let home = home.with_context(|| format!("node {index} does not follow a layer that is its alone"))?;
            let layer = &mut layers[home];
            match (self.nodes[last].operation, node.operation) {
                (Operation::Convolve(..), Operation::Normalize(norm)) => layer.norm = norm,
                (Operation::Normalize(_), Operation::Add) => {
                    let other = node.inputs.iter().map(|input| input.0).min().unwrap_or(0);
                    ensure!(self.nodes[other].shape == self.nodes[last].shape, "node {index} adds two shapes");
                    layer.skip =
                        Some(homes[other].filter(|other| *other < home).context("a sum adds an earlier layer")?);
                }
                (Operation::Normalize(_) | Operation::Add, Operation::Relu) => layer.has_relu = true,
                (Operation::Relu, Operation::Dropout(rate)) => layer.dropout = rate,
                (before, after) => bail!("no kernel takes {after:?} after {before:?}"),
            }
            homes.push(Some(home));
        }
        Ok(layers)
    }
}
