//! Weights as safetensors, under the names that PyTorch would give them.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::{bf16, f16};
use itertools::Itertools;
use ndarray::ArrayD;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::{Architecture, Owner, Role, TensorKey, Weights};
use crate::{
    data::name_without_folder,
    experiment::{Key, Setting, Settings, is_built_in, read_link, write_link},
    norm::Affine,
    spelling::{excerpt, some_of},
};

/// Where a file's metadata holds the [`NETWORK_KEYS`] that it was saved under, as a link.
pub const NETWORK_NOTE: &str = "normscope.network";
/// What decides the function that a set of weights computes.
pub const NETWORK_KEYS: [Key; 12] = [
    Key::Net,
    Key::Widths,
    Key::Blocks,
    Key::StemStride,
    Key::Cardinality,
    Key::Norm,
    Key::ShortcutNorm,
    Key::Xbn,
    Key::XbnNorm,
    Key::XbnEvery,
    Key::XbnStages,
    Key::Eps,
];

/// Those, and the images that it was meant for and is standardized by.
fn saved_keys() -> impl Iterator<Item = Key> {
    NETWORK_KEYS.into_iter().chain([Key::Data, Key::ImageSize, Key::TrainSize])
}

fn network_of(settings: &Settings) -> Vec<Setting> {
    // The user's folders stay out of it.
    let data = if is_built_in(&settings.data) { settings.data.clone() } else { name_without_folder(&settings.data) };
    let settings = Settings { data, ..settings.clone() };
    saved_keys().map(|key| settings.get(key)).collect()
}

/// The keys in a file's [`NETWORK_NOTE`], which may have been written by anyone.
pub fn network_in(note: &str) -> Result<Vec<Setting>> {
    let edits =
        read_link(note)?.into_iter().filter(|(name, _)| saved_keys().any(|key| key.name() == name)).collect_vec();
    Setting::parse_all(&edits).context("its metadata")
}

/// How the network that a file was saved from differs from this one, as far as the file tells.
pub fn difference_from_saved(bytes: &[u8], net: &Architecture, settings: &Settings) -> Option<String> {
    let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
    let Some(note) = header.metadata().as_ref().and_then(|notes| notes.get(NETWORK_NOTE)) else {
        let has = |owner, role| header.info(&name((owner, role), true)).is_some();
        let differs = |layer: &&super::Layer| {
            let transforms = &layer.description.transforms;
            has(layer.owner, Role::RunningMean) != layer.description.estimated_channels().is_some()
                || (has(layer.owner, Role::MeanLogits) || has(layer.owner, Role::VarianceLogits))
                    != layer.description.switch().is_some()
                || has(layer.owner, Role::Scale)
                    != transforms.iter().any(|transform| matches!(transform.affine, Affine::Group(_)))
        };
        let layers = net.layers.iter().filter(differs).map(|layer| layer.owner.to_string()).collect_vec();
        return (!layers.is_empty())
            .then(|| format!("was saved under other normalizers than this run has in {}", some_of(&layers)));
    };
    let saved = Settings::default().with(&network_in(note).ok()?);
    // Two lists can spell the same normalizers.
    let norms = |settings| {
        Architecture::outline(settings).ok().map(|net| net.layers.iter().map(|layer| layer.norm).collect_vec())
    };
    let has_same_norms = norms(&saved).is_some() && norms(&saved) == norms(settings);
    let differs =
        |(saved, own): &(Setting, Setting)| saved != own && !(has_same_norms && saved.key().places_normalizers());
    let (saved, own): (Vec<_>, Vec<_>) =
        network_of(&saved).into_iter().zip(network_of(settings)).filter(differs).unzip();
    let list = |values: &[Setting]| {
        let edits = values.iter().map(Setting::to_edit);
        edits.map(|(key, text)| format!("{key} {}", if text.is_empty() { "none" } else { &text })).join(", ")
    };
    (!saved.is_empty()).then(|| format!("was saved with {}, and this run has {}", list(&saved), list(&own)))
}

fn prefix(owner: Owner) -> String {
    match owner {
        Owner::Layer(index) => format!("layers.{index}"),
        Owner::Shortcut(index) => format!("shortcuts.{index}"),
        Owner::Head => "head".to_owned(),
    }
}

/// In a BCN layer, `weight` and `bias` are the groups', and the channels' belong to the batch transform.
fn name((owner, role): TensorKey, is_bcn: bool) -> String {
    let suffix = match role {
        Role::Filter if owner == Owner::Head => "weight",
        Role::Filter => "conv.weight",
        Role::Bias => "bias",
        Role::Scale if is_bcn => "norm.batch_weight",
        Role::Shift if is_bcn => "norm.batch_bias",
        Role::Scale | Role::GroupScale => "norm.weight",
        Role::Shift | Role::GroupShift => "norm.bias",
        Role::TargetStd => "norm.target_std",
        Role::TargetMean => "norm.target_mean",
        Role::MeanLogits => "norm.mean_weight",
        Role::VarianceLogits => "norm.var_weight",
        Role::RunningMean => "norm.running_mean",
        Role::RunningVariance => "norm.running_var",
    };
    format!("{}.{suffix}", prefix(owner))
}

impl Weights {
    pub fn to_safetensors(&self, net: &Architecture, settings: &Settings) -> Result<Vec<u8>> {
        let estimating = net.layers.iter().filter(|layer| layer.description.estimated_channels().is_some());
        let estimating = estimating.map(|layer| layer.owner).collect_vec();
        let saved = self.tensors.iter().filter(|((owner, role), _)| !role.is_estimate() || estimating.contains(owner));
        let flat = saved
            .map(|(key, tensor)| (*key, tensor.value.shape(), tensor.value.iter().copied().collect_vec()))
            .collect_vec();
        let mut views = Vec::new();
        for (key, shape, values) in &flat {
            let is_bcn = self.tensors.contains_key(&(key.0, Role::GroupScale));
            views
                .push((name(*key, is_bcn), TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(values))?));
        }
        let notes =
            [(NETWORK_NOTE.to_owned(), write_link(&network_of(settings).iter().map(Setting::to_edit).collect_vec()))];
        Ok(safetensors::serialize(views, Some(notes.into()))?)
    }

    /// Reads the file as a live swap would treat it: the convolutions and the head must fit,
    /// and a layer that was saved under another normalizer keeps what the two have in common.
    pub fn from_safetensors(bytes: &[u8], net: &Architecture) -> Result<Self> {
        let file =
            SafeTensors::deserialize(bytes).map_err(|error| anyhow!("this is not a safetensors file ({error})"))?;
        let mut weights = Self::default();
        let shapes = net.tensor_shapes();
        for (key @ (owner, role), shape) in &shapes {
            let is_bcn = file.tensor(&name((*owner, Role::Scale), true)).is_ok();
            let of_groups = Role::of_affine(Affine::Group(1)).contains(role);
            let name = name(*key, is_bcn);
            let Some(view) = file.tensor(&name).ok().filter(|_| is_bcn || !of_groups) else {
                ensure!(
                    !matches!(role, Role::Filter | Role::Bias),
                    "`{name}` is missing; set `net`, `widths` and `blocks` as in the run that saved it"
                );
                continue;
            };
            let may_differ = of_groups || matches!(role, Role::MeanLogits | Role::VarianceLogits);
            ensure!(
                view.shape() == shape || may_differ,
                "`{name}` has shape {:?}, but this network needs {shape:?}",
                view.shape()
            );
            let values = floats(view.dtype(), view.data()).with_context(|| format!("`{name}`"))?;
            ensure!(values.iter().all(|value| value.is_finite()), "`{name}`: it holds NaN or infinity");
            ensure!(
                *role != Role::RunningVariance || values.iter().all(|value| *value >= 0.0),
                "`{name}` holds a negative variance"
            );
            weights.tensors.insert(*key, ArrayD::from_shape_vec(view.shape(), values)?.into());
        }
        let owners = shapes.iter().map(|((owner, _), _)| *owner).dedup();
        let known = owners
            .cartesian_product(Role::ALL)
            .flat_map(|key| [name(key, false), name(key, true)])
            .collect::<HashSet<_>>();
        let stray = file
            .names()
            .into_iter()
            .filter(|name| !known.contains(*name) && !name.ends_with("num_batches_tracked"))
            .min();
        if let Some(name) = stray {
            bail!(
                "this network has no place for `{}`; set `net`, `widths` and `blocks` as in the run that saved it",
                excerpt(name)
            );
        }
        Ok(weights)
    }
}

pub fn floats(kind: Dtype, data: &[u8]) -> Result<Vec<f32>> {
    Ok(match kind {
        Dtype::F32 => data.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
        Dtype::F64 => data.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes) as f32).collect(),
        Dtype::F16 => data.as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).into()).collect(),
        Dtype::BF16 => data.as_chunks().0.iter().map(|bytes| bf16::from_le_bytes(*bytes).into()).collect(),
        other => bail!("its type is {other}; save it as floats"),
    })
}

/// A name that tells every role apart, for saved labs: the channels' affine step is always called the batch transform's.
pub fn key_name(key: TensorKey) -> String {
    name(key, true)
}

pub fn key_from_name(text: &str) -> Result<TensorKey> {
    let index = text.split('.').nth(1).and_then(|index| index.parse().ok()).unwrap_or(0);
    let mut keys = [Owner::Layer(index), Owner::Shortcut(index), Owner::Head].into_iter().cartesian_product(Role::ALL);
    keys.find(|key| key_name(*key) == text).with_context(|| format!("there is no tensor `{}`", excerpt(text)))
}
