//! One checkpoint or two of one model, and the record that they write.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{BnLayer, Model};
use crate::{
    data::plain_name,
    experiment::Settings,
    norm::Kind,
    record::{ModelRecord, Probe, Reading, Site},
    spelling::excerpt,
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
    let own = parts(first);
    let other = parts(second);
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
        let own = model.positions();
        let other = truth.positions();
        for (one, positions, other, others) in [(&model, &own, &truth, &other), (&truth, &other, &model, &own)] {
            let lacking =
                positions.iter().filter(|(key, _)| !others.contains_key(key)).map(|(_, position)| *position).min();
            if let Some(layer) = lacking.map(|position| &one.layers[position]) {
                let name = excerpt(&layer.name);
                let channels = layer.mean.len();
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

    pub fn record(&self) -> ModelRecord {
        let Model { name, layers, notes, eps, .. } = &self.model;
        let site = |layer: &BnLayer| Site {
            name: layer.name.clone(),
            norm: Kind::Batch.into(),
            channels: layer.mean.len(),
            geometry: None,
        };
        let mut readings = Vec::new();
        for ((index, layer), number) in layers.iter().enumerate().zip(1..=u16::MAX) {
            let metrics = layer.metrics(self.truth.as_ref().map(|truth| &truth.layers[index]), *eps);
            readings.extend(metrics.into_iter().map(|(metric, value)| Reading {
                layer: Some(number),
                metric,
                value: value as f32,
            }));
        }
        let probe = Probe {
            readings,
            sites: Arc::new(layers.iter().map(site).collect()),
            settings: Arc::new(Settings { eps: *eps, ..Settings::default() }),
            ..Probe::default()
        };
        ModelRecord {
            name: name.clone(),
            truth: self.truth.as_ref().map(|truth| truth.name.clone()),
            notes: notes.clone(),
            probe,
        }
    }
}
