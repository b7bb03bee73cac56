//! The PyTorch layer that stands for each normalizer, in `model.py` and in the Python package alike.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::norm::{Kind, Norm};

/// A call of a class of `torch.nn`, or of the package's `layers.py`.
#[derive(Serialize)]
pub struct Constructor {
    class: &'static str,
    args: Vec<Value>,
    kwargs: Map<String, Value>,
}

impl Constructor {
    pub fn of(norm: Norm, channels: usize, eps: f64, momentum: f64) -> Self {
        let class = match norm.kind {
            Kind::None => "Affine",
            Kind::Batch => "nn.BatchNorm2d",
            Kind::Layer | Kind::Instance | Kind::Group => "nn.GroupNorm",
            Kind::LayerPixel => "LayerNorm2d",
            Kind::RmsPixel => "RMSNorm2d",
            Kind::Renorm => "BatchRenorm2d",
            Kind::Switch | Kind::SwitchMicro | Kind::Rms | Kind::Composed => "ComposedNorm2d",
            Kind::BatchChannel => "BatchChannelNorm2d",
            Kind::BatchChannelMicro => "MicroBatchChannelNorm2d",
            Kind::Fixed => "FixedStatistics2d",
            Kind::Ghost => "GhostNorm2d",
            Kind::InstanceBatch => "InstanceBatchNorm2d",
        };
        let args = match norm.kind {
            Kind::Layer => vec![json!(1), json!(channels)],
            Kind::Instance => vec![json!(channels); 2],
            Kind::Group => vec![json!(norm.count), json!(channels)],
            _ => [json!(channels)]
                .into_iter()
                .chain(norm.as_composition().map(|pools| json!(pools.to_string())))
                .collect(),
        };
        let tracks = !matches!(class, "Affine" | "nn.GroupNorm" | "LayerNorm2d" | "RMSNorm2d");
        let kwargs = [
            ("groups", json!(norm.count), matches!(norm.kind, Kind::BatchChannel | Kind::BatchChannelMicro)),
            ("size", json!(norm.count), norm.kind == Kind::Ghost),
            ("eps", json!(eps), norm.kind != Kind::None),
            ("momentum", json!(momentum), tracks),
        ];
        let kwargs =
            kwargs.into_iter().filter(|(.., is_taken)| *is_taken).map(|(name, value, _)| (name.to_owned(), value));
        Self { class, args, kwargs: kwargs.collect() }
    }
}

impl fmt::Display for Constructor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = self.kwargs.iter().map(|(name, value)| format!("{name}={value}"));
        write!(out, "{}({})", self.class, self.args.iter().map(Value::to_string).chain(named).join(", "))
    }
}
