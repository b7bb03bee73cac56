//! Finds the BN layers among a checkpoint's tensors, and reads only those.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{BnLayer, DEFAULT_EPS, Model, tensors::Tensors};
use crate::{
    data::Files,
    net::{NETWORK_NOTE, network_in},
    spelling::{excerpt, some_of},
};

const MOST_CHANNELS: u64 = 4_000_000;
/// What `DataParallel` and `torch.compile` put before every name.
const WRAPPERS: [&str; 2] = ["module.", "_orig_mod."];
/// Words in the keys that training scripts keep a state dict under, and an averaged copy of it.
const CONTAINERS: [&str; 5] = ["state", "model", "net", "weights", "params"];
const AVERAGES: [&str; 4] = ["ema", "swa", "avg", "average"];
/// Where a checkpoint of measured statistics lists the layers in the order that they ran.
const ORDER_NOTE: &str = "normscope.measured";

impl Model {
    /// Its name is left for the caller to give.
    pub fn read(files: Files) -> Result<Self> {
        let mut tensors = Tensors::open(files)?;
        let prefixes =
            tensors.names().filter_map(|key| key.strip_suffix("running_mean")).map(str::to_owned).collect_vec();
        let mut layers = Vec::new();
        let mut skipped = Vec::new();
        let mut total = 0u64;
        for prefix in prefixes {
            let channels = tensors.count(&format!("{prefix}running_mean")).unwrap_or(0);
            total = total.saturating_add(channels);
            ensure!(total <= MOST_CHANNELS, "it has more BN channels than the limit of {MOST_CHANNELS}");
            let mut first_of = |endings: &[&str]| {
                let key = endings
                    .iter()
                    .map(|ending| format!("{prefix}{ending}"))
                    .find(|key| tensors.count(key) == Some(channels));
                key.map_or(Ok(Vec::new()), |key| tensors.read(&key).with_context(|| format!("`{}`", excerpt(&key))))
            };
            // BCN keeps its batch transform's affine step under other names.
            let layer = BnLayer {
                name: prefix.trim_end_matches('.').to_owned(),
                mean: first_of(&["running_mean"])?,
                variance: first_of(&["running_var"])?,
                scale: first_of(&["batch_weight", "weight", "gamma"])?,
                shift: first_of(&["batch_bias", "bias", "beta"])?,
            };
            if layer.variance.is_empty() { skipped.push(layer.name) } else { layers.push(layer) }
        }
        let mut notes = Vec::from_iter(
            (!skipped.is_empty()).then(|| format!("Left out for want of a `running_var`: {}.", some_of(&skipped))),
        );
        if tensors.is_pickled() {
            unnest(&mut layers, &mut notes);
        }
        layers.iter_mut().for_each(|layer| layer.name = unwrapped(&layer.name));

        let is_ours = !tensors.is_pickled()
            && ["layers.0.conv.weight", "head.weight"].iter().all(|key| tensors.count(key).is_some());
        ensure!(
            is_ours || !layers.is_empty(),
            "it has no BN layers: no `running_mean` with a `running_var` of its size"
        );
        let network =
            is_ours.then(|| network_in(tensors.metadata.get(NETWORK_NOTE).map_or("", String::as_str))).transpose()?;
        let order = tensors.metadata.get(ORDER_NOTE);
        let ran = order.iter().flat_map(|order| order.lines()).map(unwrapped).collect_vec();
        layers.sort_by(|a, b| natord::compare(&a.name, &b.name));
        layers.sort_by_cached_key(|layer| ran.iter().position(|name| *name == layer.name).unwrap_or(usize::MAX));
        Ok(Self {
            path: String::new(),
            name: String::new(),
            layers,
            notes,
            eps: DEFAULT_EPS,
            network,
            is_measured: order.is_some(),
        })
    }
}

/// Takes the state dict out of what a training script saved around it.
fn unnest(layers: &mut Vec<BnLayer>, notes: &mut Vec<String>) {
    let root = |layer: &BnLayer| layer.name.split_once('.').map(|(root, _)| root.to_owned());
    let has_word = |root: &str, words: &[&str]| root.to_lowercase().split('_').any(|part| words.contains(&part));
    let is_average = |layer: &BnLayer| root(layer).is_some_and(|root| has_word(&root, &AVERAGES));
    if !layers.iter().all(is_average) {
        let averages =
            layers.extract_if(.., |layer| is_average(layer)).filter_map(|layer| root(&layer)).unique().collect_vec();
        notes.extend(
            (!averages.is_empty()).then(|| format!("The averaged copy under `{}` is left out.", some_of(&averages))),
        );
    }
    if let Ok(Some(shared)) = layers.iter().map(root).all_equal_value()
        && (has_word(&shared, &CONTAINERS) || has_word(&shared, &AVERAGES))
    {
        layers.iter_mut().for_each(|layer| _ = layer.name.drain(..=shared.len()));
    }
}

fn unwrapped(mut name: &str) -> String {
    while let Some(inner) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
        name = inner;
    }
    name.to_owned()
}
