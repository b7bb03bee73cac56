//! A network's graph, fused into the layers that the planner lowers.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Conv, Graph, Head, Join, MaskHead, Shape, families::graph_of};
use crate::{
    data::ImageShape,
    experiment::{Family, Settings},
    norm::{Description, Kind, Mode, Norm, Source, Tracking},
    record::{Geometry, Site},
};

/// Who a tensor belongs to. Indices count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Layer(usize),
    Shortcut(usize),
    Head,
}

impl fmt::Display for Owner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layer(index) => write!(out, "layer {}", index + 1),
            Self::Shortcut(index) => write!(out, "shortcut {}", index + 1),
            Self::Head => out.write_str("the head"),
        }
    }
}

/// A convolution with the nodes that were fused into it.
#[derive(Clone, Debug)]
pub struct Layer {
    pub owner: Owner,
    pub conv: Conv,
    pub norm: Norm,
    pub description: Description,
    /// The position of the layer that feeds this one; the images feed the first.
    pub input: Option<usize>,
    /// The position of the layer whose output is joined to the enlarged input.
    pub joins: Option<usize>,
    /// The position of the layer whose output is added before the ReLU.
    pub skip: Option<usize>,
    pub has_relu: bool,
    pub dropout: f32,
}

impl Layer {
    pub(super) fn new(owner: Owner, conv: Conv, input: Option<usize>) -> Self {
        let description =
            Description { pixelwise: None, transforms: Vec::new(), tracking: Tracking::Off, group_size: 1 };
        Self {
            owner,
            conv,
            norm: Kind::None.into(),
            description,
            input,
            joins: None,
            skip: None,
            has_relu: false,
            dropout: 0.0,
        }
    }
    /// The positions of the layers whose outputs it reads.
    pub fn sources(&self) -> impl Iterator<Item = usize> + use<> {
        [self.input, self.joins, self.skip].into_iter().flatten()
    }

    pub fn is_main(&self) -> bool {
        matches!(self.owner, Owner::Layer(_))
    }
}

#[derive(Clone, Debug)]
pub struct Architecture {
    pub input: Shape,
    /// In the order they run: a projection shortcut comes just before its block.
    pub layers: Vec<Layer>,
    pub classes: usize,
    /// If it answers for each pixel, how much its head's output is enlarged.
    pub mask_factor: Option<usize>,
}

impl Architecture {
    pub fn new(settings: &Settings, image: ImageShape, classes: usize) -> Result<Self> {
        Self::of_graph(&graph_of(settings, image)?, settings, classes)
    }

    pub fn of_graph(graph: &Graph, settings: &Settings, classes: usize) -> Result<Self> {
        let mut layers = graph.fuse()?;
        for Layer { owner, conv, norm, description, .. } in &mut layers {
            *description = describe(*norm, conv, settings).with_context(|| format!("`norm`: {owner} (`{norm}`)"))?;
        }
        Ok(Self { input: graph.shape(Graph::IMAGES), layers, classes, mask_factor: None })
    }

    /// The same network, answering for each pixel if the data `has_masks`.
    pub fn for_task(self, settings: &Settings, has_masks: bool) -> Result<Self> {
        ensure!(
            !has_masks || settings.net != Family::Mlp,
            "`net`: mlp has no positions, so it cannot predict this data's masks; use unet or plain"
        );
        let path = std::iter::successors(self.layers.last(), |layer| Some(&self.layers[layer.input?])).collect_vec();
        let after = |factor: usize, layer: &&Layer| {
            factor.saturating_mul(layer.conv.stride) / if layer.joins.is_some() { 2 } else { 1 }
        };
        let factor = path.iter().rev().fold(1, after).min(self.input.height.max(self.input.width));
        Ok(Self { mask_factor: has_masks.then_some(factor), ..self })
    }

    pub fn head(&self) -> Head {
        Head { features: self.output(), classes: self.classes }
    }

    pub fn mask_head(&self) -> Option<MaskHead> {
        let Shape { height, width, .. } = self.input;
        self.mask_factor.map(|factor| MaskHead { head: self.head(), height, width, factor })
    }

    pub(super) fn join_of(&self, layer: &Layer) -> Option<Join> {
        let [deeper, across] = [layer.input?, layer.joins?].map(|source| self.layers[source].conv.output);
        Some(Join { deeper, across, output: layer.conv.input })
    }

    /// The main path's normalizers, as the record knows them.
    pub fn sites(&self) -> Vec<Site> {
        let on_main_path = |source: usize| {
            let mut upstream =
                std::iter::successors(Some(&self.layers[source]), |layer| Some(&self.layers[layer.input?]));
            upstream.find_map(|layer| if let Owner::Layer(index) = layer.owner { Some(index as u16 + 1) } else { None })
        };
        let site = |layer: &Layer| {
            let Conv { output, kernel, .. } = layer.conv;
            let geometry = Geometry {
                height: output.height,
                width: output.width,
                kernel,
                fan_in: layer.conv.fan_in(),
                is_dense: layer.conv.input.pixels() == 1 && kernel == 1,
                skip_from: layer.skip.and_then(on_main_path),
                joins: layer.joins.and_then(on_main_path),
                follows_dropout: layer.input.is_some_and(|input| self.layers[input].dropout > 0.0),
            };
            Site {
                name: layer.owner.to_string(),
                norm: layer.norm,
                channels: output.channels,
                geometry: Some(geometry),
            }
        };
        self.main_path().map(site).collect()
    }

    /// The layers that these settings give on any images that are large enough.
    pub fn outline(settings: &Settings) -> Result<Self> {
        Self::new(settings, ImageShape { height: 4096, width: 4096, channels: 3 }, 2)
    }

    pub fn sites_of(settings: &Settings) -> Result<Vec<Site>> {
        Ok(Self::outline(settings)?.sites())
    }

    /// The layers that diagnostics number, from the input on.
    pub fn main_path(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| layer.is_main())
    }

    pub fn output(&self) -> Shape {
        self.layers.last().map_or(self.input, |layer| layer.conv.output)
    }

    pub fn has_estimates(&self) -> bool {
        self.layers.iter().any(|layer| layer.description.estimated_channels().is_some())
    }
}

/// The normalizer's description, if it has enough values to work with at this place.
fn describe(norm: Norm, conv: &Conv, settings: &Settings) -> Result<Description> {
    let output = conv.output;
    let batch = settings.batch;
    let description = norm.describe(output.channels)?;
    let mode = if settings.batch_statistics { Mode::Batches(batch) } else { Mode::Running };
    let in_training = description.in_mode(mode, batch, true);
    if in_training.values_per_statistic(batch, output.pixels()) == Some(1) {
        ensure!(description.pixelwise.is_none(), "a position with one channel has nothing to be normalized over");
        let lone_image = in_training.pools().any(|pool| pool.source == Source::Batch(1));
        let way_out =
            if lone_image { "a `batch` of 2 or more, or `ln`" } else { "`bn`, `ln`, or `gn` with fewer groups" };
        bail!("on a 1x1 map each statistic would rest on one value, and the output would be constant; use {way_out}");
    }
    for pool in in_training.pools() {
        if let Source::Batch(slice) = pool.source {
            let valid = || (1..=batch).filter(|size| batch.is_multiple_of(*size)).join(", ");
            ensure!(
                batch.is_multiple_of(slice),
                "a batch of {batch} does not split into slices of {slice}; the valid sizes are {}",
                valid()
            );
        }
    }
    ensure!(
        !norm.weight_standardization || conv.fan_in() > 1,
        "a filter of one weight cannot be standardized; drop `+ws` or widen the layer before it"
    );
    Ok(description)
}
