//! The families of network, as graphs.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Filters, Graph, NodeId, Owner, Shape};
use crate::{
    data::ImageShape,
    experiment::{Family, Settings, Xbn},
    norm::Norm,
};

const BOTTLENECK_EXPANSION: usize = 4;
const MOST_LAYERS: usize = 1024;

struct Builder<'a> {
    settings: &'a Settings,
    graph: Graph,
    depth: usize,
    shortcuts: usize,
}

pub(super) fn graph_of(settings: &Settings, image: ImageShape) -> Result<Graph> {
    ensure!(
        settings.xbn == Xbn::None || settings.net == Family::Bottleneck,
        "`xbn` places a layer in each bottleneck, so it needs `net = \"bottleneck\"`"
    );
    if let Some(stage) = settings.xbn_stages.iter().find(|stage| **stage > settings.widths.len()) {
        bail!("`xbn_stages`: there is no stage {stage}; this network has {}", settings.widths.len());
    }
    let images = match settings.net {
        Family::Mlp => Shape::new(1, 1, image.values()),
        _ => Shape::new(image.height, image.width, image.channels),
    };
    let mut builder = Builder { settings, graph: Graph::new(images), depth: 0, shortcuts: 0 };
    let mut x = Graph::IMAGES;
    if builder.is_residual() {
        let stem = Filters { channels: settings.widths[0], kernel: 3, stride: settings.stem_stride, groups: 1 };
        x = builder.layer(x, stem, None, settings.xbn != Xbn::None);
    }
    let mut stage_outputs = Vec::new();
    for (index, (stage, block)) in (0..settings.widths.len()).cartesian_product(0..settings.blocks).enumerate() {
        let chosen = settings.xbn_stages.is_empty() || settings.xbn_stages.contains(&(stage + 1));
        let xbn = if chosen && index.is_multiple_of(settings.xbn_every) { settings.xbn } else { Xbn::None };
        x = builder.block(x, settings.widths[stage], if stage > 0 && block == 0 { 2 } else { 1 }, xbn)?;
        stage_outputs.extend((block + 1 == settings.blocks).then_some(x));
    }
    for across in stage_outputs.into_iter().rev().skip(1).filter(|_| settings.net == Family::Unet) {
        x = builder.graph.enlarge_and_join(x, across);
        for _ in 0..settings.blocks {
            x = builder.block(x, builder.graph.shape(across).channels, 1, Xbn::None)?;
        }
    }
    Ok(builder.graph)
}

impl Builder<'_> {
    fn is_residual(&self) -> bool {
        matches!(self.settings.net, Family::Resnet | Family::Bottleneck)
    }

    fn listed_norm(&self, depth: usize) -> Norm {
        self.settings.norm[depth % self.settings.norm.len()]
    }

    fn block(&mut self, mut x: NodeId, channels: usize, stride: usize, xbn: Xbn) -> Result<NodeId> {
        let point = Filters { channels, kernel: 1, stride: 1, groups: 1 };
        let spatial = Filters { kernel: 3, stride, ..point };
        let path = match self.settings.net {
            Family::Mlp => vec![point],
            Family::Plain | Family::Unet if self.depth == 0 => {
                vec![Filters { stride: self.settings.stem_stride, ..spatial }]
            }
            Family::Plain | Family::Unet => vec![spatial],
            Family::Resnet => vec![spatial, Filters { stride: 1, ..spatial }],
            Family::Bottleneck => {
                let groups = self.settings.cardinality;
                if !channels.is_multiple_of(groups) {
                    let valid = (1..=channels).filter(|groups| channels.is_multiple_of(*groups)).join(", ");
                    bail!(
                        "`cardinality`: a width of {channels} does not split into {groups} groups; the valid counts are {valid}"
                    );
                }
                vec![
                    point,
                    Filters { groups, ..spatial },
                    Filters { channels: channels * BOTTLENECK_EXPANSION, ..point },
                ]
            }
        };
        let outputs = path[path.len() - 1].channels;
        let mut skip = self.is_residual().then_some(x);
        if self.is_residual() && (stride > 1 || self.graph.shape(x).channels != outputs) {
            let norm = self.settings.shortcut_norm.unwrap_or(self.listed_norm(self.depth + path.len() - 1));
            let projected =
                self.graph.convolve(x, Owner::Shortcut(self.shortcuts), Filters { channels: outputs, stride, ..point });
            skip = Some(self.graph.normalize(projected, norm));
            self.shortcuts += 1;
        }
        for (place, filters) in (1..).zip(&path) {
            x = self.layer(x, *filters, skip.filter(|_| place == path.len()), place == xbn as usize);
        }
        ensure!(
            self.depth <= MOST_LAYERS,
            "the network has more layers than the limit of {MOST_LAYERS}; lower `blocks`"
        );
        Ok(x)
    }

    fn layer(&mut self, x: NodeId, filters: Filters, skip: Option<NodeId>, is_batch_free: bool) -> NodeId {
        let norm = if is_batch_free { self.settings.xbn_norm } else { self.listed_norm(self.depth) };
        let rate = self.settings.dropout.iter().cycle().nth(self.depth).map_or(0.0, |rate| *rate as f32);
        let x = self.graph.convolve(x, Owner::Layer(self.depth), filters);
        let x = self.graph.normalize(x, norm);
        let x = skip.map_or(x, |skip| self.graph.add(x, skip));
        let x = self.graph.relu(x);
        self.depth += 1;
        self.graph.dropout(x, rate)
    }
}
