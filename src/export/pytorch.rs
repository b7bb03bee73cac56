//! A run's network as stand-alone PyTorch.

use anyhow::Result;
use itertools::Itertools;

use super::Constructor;
use crate::{
    data::ImageShape,
    experiment::{Augmentation, DecayOn, Experiment, Family, Settings},
    net::{Architecture, Layer, Owner},
    record::RunInfo,
};

const PARTS: &str = include_str!("../../python/normscope/layers.py");

fn module_list(name: &str, layers: &[&Layer], settings: &Settings) -> String {
    let line = |layer: &&Layer| {
        let conv = layer.conv;
        let class = if layer.norm.weight_standardization { "StandardizedConv2d" } else { "nn.Conv2d" };
        let options = [("stride", conv.stride, 1), ("padding", conv.kernel / 2, 0), ("groups", conv.groups, 1)];
        let options = options
            .iter()
            .filter(|(_, value, usual)| value != usual)
            .map(|(name, value, _)| format!(", {name}={value}"))
            .join("");
        let inputs = conv.input.channels;
        let outputs = conv.output.channels;
        let kernel = conv.kernel;
        format!(
            "            Layer({class}({inputs}, {outputs}, {kernel}{options}, bias=False), {}),\n",
            Constructor::of(layer.norm, outputs, settings.eps, settings.stat_momentum)
        )
    };
    if layers.is_empty() {
        String::new()
    } else {
        format!("        self.{name} = nn.ModuleList([\n{}        ])\n", layers.iter().map(line).join(""))
    }
}

fn forward(net: &Architecture, settings: &Settings) -> String {
    let mut lines = Vec::from_iter(net.mask_factor.map(|_| "size = x.shape[2:]".to_owned()));
    lines.push("x = (x - self.mean) / self.std".to_owned());
    lines.extend((settings.net == Family::Mlp).then(|| "x = x.flatten(1)[:, :, None, None]".to_owned()));
    for (position, layer) in net.layers.iter().enumerate() {
        match layer.owner {
            Owner::Layer(index) => {
                lines.extend(layer.joins.map(|source| {
                    format!("x = torch.cat([enlarge(x, 2, across_{source}.shape[2:]), across_{source}], 1)")
                }));
                let skip = if layer.skip.is_some() { " + skip" } else { "" };
                lines.push(format!("x = F.relu(self.layers[{index}](x){skip})"));
                lines.extend(
                    (layer.dropout > 0.0).then(|| format!("x = F.dropout(x, {}, self.training)", layer.dropout)),
                );
                lines
                    .extend(net.layers.iter().any(|later| later.skip == Some(position)).then(|| "skip = x".to_owned()));
                let is_joined = net.layers.iter().any(|later| later.joins == Some(position));
                lines.extend(is_joined.then(|| format!("across_{position} = x")));
            }
            Owner::Shortcut(index) => lines.push(format!("skip = self.shortcuts[{index}](x)")),
            Owner::Head => {}
        }
    }
    lines.push(match net.mask_factor {
        Some(factor) => format!("return enlarge(self.head(x.movedim(1, 3)).movedim(3, 1), {factor}, size)"),
        None => "return self.head(x.mean((2, 3)))".to_owned(),
    });
    lines.iter().map(|line| format!("        {line}\n")).join("")
}

/// What it takes to train the network on in PyTorch as it was trained here, where that is not the usual way.
fn recipe_notes(settings: &Settings) -> String {
    let augmentation = |own: &Augmentation| match own {
        Augmentation::Flip => "Half of the training images were flipped left to right.".to_owned(),
        Augmentation::Crop(pixels) => {
            format!("Training images were padded by {pixels} at their median, and cropped at random.")
        }
    };
    let notes = itertools::chain!(
        (settings.init_scale != 1.0)
            .then(|| format!("The filters started at {} times Kaiming's normal draw.", settings.init_scale)),
        (settings.warmup > 0)
            .then(|| format!("The rate was multiplied by min(1, (steps done + 1) / {}).", settings.warmup)),
        (settings.decay_on == DecayOn::Weights)
            .then(|| "Weight decay applied only to parameters with ndim > 1.".to_owned()),
        settings.augment.iter().map(augmentation),
    );
    notes.map(|note| format!("# {note}\n")).join("")
}

/// The parts of `layers.py` that some code needs, and those that they need.
fn parts_for(code: &str) -> String {
    let mut needed = code.to_owned();
    let mut parts = Vec::new();
    // A part uses only those before it. The first is the imports.
    for part in PARTS.trim_end().split("\n\n\n").skip(1).collect_vec().into_iter().rev() {
        let name = part.split([' ', '(']).nth(1).unwrap_or_default();
        if needed.split(|character: char| !character.is_alphanumeric() && character != '_').any(|word| word == name) {
            needed += part;
            parts.insert(0, part);
        }
    }
    parts.join("\n\n\n")
}

pub fn model_py(info: &RunInfo) -> Result<String> {
    let settings = &*info.settings;
    let net = Architecture::new(settings, info.image, info.classes)?.for_task(settings, info.has_masks)?;
    let each = if info.has_masks { " at each pixel" } else { "" };
    let ImageShape { height, width, channels } = info.image;
    let (main, shortcuts): (Vec<&Layer>, Vec<&Layer>) = net.layers.iter().partition(|layer| layer.is_main());
    let lists = module_list("layers", &main, settings) + &module_list("shortcuts", &shortcuts, settings);
    let [means, deviations] =
        [0, 1].map(|moment| info.input_moments.iter().map(|pair| format!("{:?}", pair[moment])).join(", "));
    let features = net.output().channels;
    let classes = net.classes;
    let forward = forward(&net, settings);
    let scale = match info.input_range {
        [0.0..=0.25, 0.75..=1.0] => "in 0..1".to_owned(),
        [low, high] => format!("on the scale where the training pixels run from {low:?} to {high:?}"),
    };
    let class = format!(
        r#"class Net(nn.Module):
    """Takes (N, {channels}, {height}, {width}) images {scale}, and gives the logits of {classes} classes{each}."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", per_channel(torch.tensor([{means}])), persistent=False)
        self.register_buffer("std", per_channel(torch.tensor([{deviations}])), persistent=False)
{lists}        self.head = nn.Linear({features}, {classes})

    def forward(self, x: Tensor) -> Tensor:
{forward}"#
    );
    // A link is percent-encoded, so no name in it can end the string. The user's folders stay out of it.
    let mut experiment =
        Experiment { runs: vec![Settings { changes: Vec::new(), sweep: Vec::new(), seeds: 1, ..settings.clone() }] };
    experiment.files().for_each(|path| *path = crate::data::name_without_folder(path));
    let link = experiment.to_link();
    let parts = parts_for(&class);
    let notes = recipe_notes(settings);
    Ok(format!(
        r#""""A network that was trained in normscope.

    net = Net()
    net.load_state_dict(safetensors.torch.load_file("weights.safetensors"))
    net.eval()
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The run's last settings, where they are not normscope's defaults.
SETTINGS = "{link}"
{notes}

{parts}


{class}"#
    ))
}
