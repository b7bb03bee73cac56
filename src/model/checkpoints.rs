//! One checkpoint or two of one model, and what they show in words.

use std::collections::HashMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{BnLayer, Health, LARGEST_HALF, Model, SMALL_SCALE};
use crate::{
    data::plain_name,
    diagnostics::LARGE_SHIFT,
    spelling::{excerpt, some_of},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints {
    pub model: Model,
    /// Its layers are in the order of the model's.
    pub truth: Option<Model>,
}

/// Two files of one name get the nearest folders that differ, or else their turn.
fn tell_apart(first: &mut Model, second: &mut Model) {
    let parts = |model: &Model| plain_name(&model.path).rsplit(['/', '\\']).map(str::to_owned).collect_vec();
    let (own, other) = (parts(first), parts(second));
    let names = match own.iter().zip(&other).position(|(own, other)| own != other) {
        Some(depth) => [own, other].map(|parts| parts[..=depth].iter().rev().join("/")),
        None => [format!("the first {}", own[0]), format!("the second {}", other[0])],
    };
    [first.name, second.name] = names;
}

/// How much of the start all layers' names share, as when one file keeps the model under a key of its own.
fn shared_start(layers: &[BnLayer]) -> usize {
    let first = layers.first().map_or("", |layer| &layer.name);
    let mut ends = first.rmatch_indices('.').map(|(dot, _)| dot + 1);
    ends.find(|end| layers.iter().all(|layer| layer.name.starts_with(&first[..*end]))).unwrap_or(0)
}

impl Model {
    /// Each layer's position, by its own part of its name and its channels.
    fn positions(&self) -> HashMap<(String, usize), usize> {
        let start = shared_start(&self.layers);
        self.layers.iter().map(|layer| (layer.name[start..].to_owned(), layer.mean.len())).zip(0..).collect()
    }
}

impl Checkpoints {
    pub fn of_two(mut first: Model, mut second: Model) -> Result<Self> {
        tell_apart(&mut first, &mut second);
        let (mut model, mut truth) =
            if first.is_measured && !second.is_measured { (second, first) } else { (first, second) };
        let (own, other) = (model.positions(), truth.positions());
        for (one, positions, other, others) in [(&model, &own, &truth, &other), (&truth, &other, &model, &own)] {
            let lacking =
                positions.iter().filter(|(key, _)| !others.contains_key(key)).map(|(_, position)| *position).min();
            if let Some(layer) = lacking.map(|position| &one.layers[position]) {
                let (name, channels) = (excerpt(&layer.name), layer.mean.len());
                bail!("these are not one model: {} has no layer `{name}` of {channels} channels", other.name);
            }
        }
        // A measured checkpoint knows the order in which its layers run.
        let order = if truth.is_measured { &other } else { &own }
            .iter()
            .sorted_by_key(|(_, position)| **position)
            .collect_vec();
        for (layers, positions) in [(&mut model.layers, &own), (&mut truth.layers, &other)] {
            *layers = order.iter().map(|(key, _)| layers[positions[key]].clone()).collect();
        }
        Ok(Self { model, truth: Some(truth) })
    }

    /// Each layer's three forms of ESM; empty for one checkpoint.
    pub fn shifts(&self) -> Vec<[f64; 3]> {
        let pairs = self.model.layers.iter().zip(self.truth.iter().flat_map(|truth| &truth.layers));
        pairs.map(|(layer, truth)| layer.shift_from(truth, self.model.eps)).collect()
    }

    /// What the shifts say of the estimates.
    pub fn verdict(&self) -> String {
        let Some(truth) = &self.truth else {
            return "One checkpoint cannot show whether its estimates fit your data. normscope's `estimate_shift.py` makes a second that does.".to_owned();
        };
        let shifts = self.model.layers.iter().zip(self.shifts()).map(|(layer, shift)| (excerpt(&layer.name), shift[2]));
        let shifted = shifts.filter(|(_, shift)| *shift > f64::from(LARGE_SHIFT)).collect_vec();
        let against = format!("Against {}, relative ESM is above {LARGE_SHIFT} in", truth.name);
        let Some((first, _)) = shifted.first() else { return format!("{against} no layer.") };
        let worst = shifted
            .iter()
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .take(3)
            .map(|(name, shift)| format!("{name} ({shift:.2})"))
            .join(", ");
        format!(
            "{against} {} of {} layers, first in `{first}`. It is largest in {worst}.",
            shifted.len(),
            truth.layers.len()
        )
    }

    pub fn size(&self) -> String {
        let layers = &self.model.layers;
        format!("{} BN layers, {} channels.", layers.len(), layers.iter().map(|layer| layer.mean.len()).sum::<usize>())
    }

    /// A sentence for each kind of fault that is there, the gravest first, with the layers that have most of it.
    pub fn faults(&self) -> Vec<String> {
        let Model { layers, eps, notes, .. } = &self.model;
        let health = layers.iter().map(|layer| (excerpt(&layer.name), layer.health(*eps))).collect_vec();
        let of_channels = |what: &str, count: fn(&Health) -> usize| {
            let counts = health.iter().map(|(name, health)| (name, count(health))).filter(|(_, count)| *count > 0);
            let counts = counts.sorted_by_key(|(_, count)| std::cmp::Reverse(*count)).collect_vec();
            let total: usize = counts.iter().map(|(_, count)| count).sum();
            let worst = counts.iter().take(3).map(|(name, count)| format!("{name} ({count})")).join(", ");
            (total > 0).then(|| {
                format!("Channels {what}: {total}, {} {worst}.", if counts.len() > 3 { "most in" } else { "in" })
            })
        };
        let of_layers = |what: &str, has: fn(&Health) -> bool| {
            let names = health.iter().filter(|(_, health)| has(health)).map(|(name, _)| name).collect_vec();
            (!names.is_empty()).then(|| format!("{what}: {}.", some_of(&names)))
        };
        let faults = [
            of_layers("Estimates that were never updated, and are still 0 and 1", |health| health.was_never_updated),
            of_channels("with a value that is not finite, or a negative variance", |health| health.broken),
            of_channels(&format!("with a variance above {LARGEST_HALF}, which breaks half precision"), |health| {
                health.huge_variances
            }),
            of_channels(&format!("with a variance below {eps:e}"), |health| health.tiny_variances),
            of_channels(&format!("with a scale below {SMALL_SCALE:e}"), |health| health.small_scales.unwrap_or(0)),
            of_channels("that would hardly ever fire", |health| health.dead.unwrap_or(0)),
            of_layers(
                "Layers whose scale or shift is not in the file, so that their dead channels are unknown",
                |health| health.dead.is_none(),
            ),
        ];
        let mut faults = faults.into_iter().flatten().collect_vec();
        faults.extend(faults.is_empty().then(|| "No channel is dead, switched off or broken.".to_owned()));
        [faults, notes.clone()].concat()
    }
}
