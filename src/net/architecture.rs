//! The four network families as a list of layers: convolution, normalizer, optional skip, ReLU.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Conv, Shape};
use crate::{
    data::ImageShape,
    experiment::{Family, Settings, Xbn},
    norm::{Description, Mode, Norm, Source},
};

const BOTTLENECK_EXPANSION: usize = 4;
const MOST_LAYERS: usize = 1024;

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

#[derive(Clone, Debug)]
pub struct Layer {
    pub owner: Owner,
    pub conv: Conv,
    pub norm: Norm,
    pub description: Description,
    /// The position of the layer that feeds this one; the images feed the first.
    pub input: Option<usize>,
    /// The position of the layer whose output is added before the ReLU.
    pub skip: Option<usize>,
    pub dropout: f32,
}

impl Layer {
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
}

impl Architecture {
    pub fn new(settings: &Settings, image: ImageShape, classes: usize) -> Result<Self> {
        let input = match settings.net {
            Family::Mlp => Shape::new(1, 1, image.values()),
            _ => Shape::new(image.height, image.width, image.channels),
        };
        ensure!(
            settings.xbn == Xbn::None || settings.net == Family::Bottleneck,
            "`xbn` places a layer in each bottleneck, so it needs `net = \"bottleneck\"`"
        );
        if let Some(stage) = settings.xbn_stages.iter().find(|stage| **stage > settings.widths.len()) {
            bail!("`xbn_stages`: there is no stage {stage}; this network has {}", settings.widths.len());
        }
        let mut builder =
            Builder { settings, net: Self { input, layers: Vec::new(), classes }, depth: 0, shortcuts: 0 };
        if builder.is_residual() {
            let batch_free = settings.xbn != Xbn::None;
            builder.add_main(
                Site { channels: settings.widths[0], kernel: 3, stride: settings.stem_stride, groups: 1 },
                None,
                batch_free,
            )?;
        }
        for (index, (stage, block)) in (0..settings.widths.len()).cartesian_product(0..settings.blocks).enumerate() {
            let chosen = settings.xbn_stages.is_empty() || settings.xbn_stages.contains(&(stage + 1));
            let xbn = if chosen && index.is_multiple_of(settings.xbn_every) { settings.xbn } else { Xbn::None };
            builder.add_block(settings.widths[stage], if stage > 0 && block == 0 { 2 } else { 1 }, xbn)?;
            ensure!(
                builder.depth <= MOST_LAYERS,
                "the network has more layers than the limit of {MOST_LAYERS}; lower `blocks`"
            );
        }
        Ok(builder.net)
    }

    /// The layers that these settings give on any images that are large enough.
    pub fn outline(settings: &Settings) -> Result<Self> {
        Self::new(settings, ImageShape { height: 4096, width: 4096, channels: 3 }, 2)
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

/// A convolution that is yet to be given its input.
#[derive(Clone, Copy)]
struct Site {
    channels: usize,
    kernel: usize,
    stride: usize,
    groups: usize,
}

struct Builder<'a> {
    settings: &'a Settings,
    net: Architecture,
    depth: usize,
    shortcuts: usize,
}

impl Builder<'_> {
    fn is_residual(&self) -> bool {
        matches!(self.settings.net, Family::Resnet | Family::Bottleneck)
    }

    fn last_main(&self) -> Option<usize> {
        self.net.layers.iter().rposition(Layer::is_main)
    }

    fn listed_norm(&self, depth: usize) -> Norm {
        self.settings.norm[depth % self.settings.norm.len()]
    }

    fn add_block(&mut self, channels: usize, stride: usize, xbn: Xbn) -> Result<()> {
        let point = Site { channels, kernel: 1, stride: 1, groups: 1 };
        let spatial = Site { kernel: 3, stride, ..point };
        let path = match self.settings.net {
            Family::Mlp => vec![point],
            Family::Plain if self.depth == 0 => vec![Site { stride: self.settings.stem_stride, ..spatial }],
            Family::Plain => vec![spatial],
            Family::Resnet => vec![spatial, Site { stride: 1, ..spatial }],
            Family::Bottleneck => {
                let groups = self.settings.cardinality;
                if !channels.is_multiple_of(groups) {
                    let valid = (1..=channels).filter(|groups| channels.is_multiple_of(*groups)).join(", ");
                    bail!(
                        "`cardinality`: a width of {channels} does not split into {groups} groups; the valid counts are {valid}"
                    );
                }
                vec![point, Site { groups, ..spatial }, Site { channels: channels * BOTTLENECK_EXPANSION, ..point }]
            }
        };
        let outputs = path[path.len() - 1].channels;
        let mut skip = self.last_main().filter(|_| self.is_residual());
        if self.is_residual() && (stride > 1 || self.net.output().channels != outputs) {
            let norm = self.settings.shortcut_norm.unwrap_or(self.listed_norm(self.depth + path.len() - 1));
            skip = Some(self.net.layers.len());
            self.add(Owner::Shortcut(self.shortcuts), Site { channels: outputs, stride, ..point }, norm, None, 0.0)?;
            self.shortcuts += 1;
        }
        for (place, site) in (1..).zip(&path) {
            self.add_main(*site, skip.filter(|_| place == path.len()), place == xbn as usize)?;
        }
        Ok(())
    }

    fn add_main(&mut self, site: Site, skip: Option<usize>, batch_free: bool) -> Result<()> {
        let norm = if batch_free { self.settings.xbn_norm } else { self.listed_norm(self.depth) };
        let dropout = self.settings.dropout.iter().cycle().nth(self.depth).map_or(0.0, |rate| *rate as f32);
        self.depth += 1;
        self.add(Owner::Layer(self.depth - 1), site, norm, skip, dropout)
    }

    fn add(&mut self, owner: Owner, site: Site, norm: Norm, skip: Option<usize>, dropout: f32) -> Result<()> {
        let input = self.last_main();
        let from = input.map_or(self.net.input, |position| self.net.layers[position].conv.output);
        let output = Shape::new(from.height.div_ceil(site.stride), from.width.div_ceil(site.stride), site.channels);
        let conv = Conv {
            input: from,
            output,
            kernel: site.kernel,
            stride: site.stride,
            groups: site.groups,
            winograd: false,
        };
        let description =
            describe(norm, &conv, self.settings).with_context(|| format!("`norm`: {owner} (`{norm}`)"))?;
        self.net.layers.push(Layer { owner, conv, norm, description, input, skip, dropout });
        Ok(())
    }
}

/// The normalizer's description, if it has enough values to work with at this place.
fn describe(norm: Norm, conv: &Conv, settings: &Settings) -> Result<Description> {
    let (output, batch) = (conv.output, settings.batch);
    let description = norm.describe(output.channels)?;
    let mode = if settings.batch_statistics { Mode::Batches(batch) } else { Mode::Running };
    let in_training = description.in_mode(mode, batch, true);
    if in_training.values_per_statistic(batch, output.pixels()) == Some(1) {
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
