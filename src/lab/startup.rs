//! Checks that a GPU computes what the CPU does before any run depends on it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ndarray::{Array3, Array4};
use rand::RngExt;

use super::{Engine, Position};
use crate::{
    backend::Backend,
    data::{Dataset, Feed, Images, Pixels},
    experiment::Experiment,
    net::Weights,
    random::{Purpose, stream},
    record::{Metric, Reading},
};

/// Small, but between them they run every shader. The second has masks.
const TRIALS: [&str; 2] = [
    "net=resnet&widths=6,16&blocks=1&norm=bn,sn+ws,bcn:2,ln,gn:2&dropout=0.1&batch=5&accumulate=2&probe_size=7&measure=",
    "net=unet&widths=4,6&blocks=1&norm=renorm,ln-pixel,none/in&batch=2&probe_size=7&measure=",
];
const TRIAL_STEPS: u64 = 2;

async fn trial(backend: &Backend, keys: &str, has_masks: bool) -> Result<Vec<Reading>> {
    let images = |count: usize| {
        let mut rng = stream(0, Purpose::Drawing, count as u64);
        let pixels = Pixels::Bytes(Array4::from_shape_simple_fn((count, 16, 16, 3), || rng.random()));
        let masks = has_masks.then(|| Array3::from_shape_simple_fn((count, 16, 16), || rng.random_range(0..3)));
        Images { pixels, labels: (0..count).map(|index| index % 3).collect(), masks }
    };
    let dataset = Dataset { train: images(20), test: images(7), classes: vec![String::new(); 3], notes: Vec::new() };
    let settings = Experiment::from_link(keys)?.runs.remove(0);
    let feed = Feed::new(Arc::new(dataset), None);
    let mut engine = Engine::new(backend, &settings, &feed, Weights::default(), false)?;
    let losses = engine.train(&mut Position::default(), TRIAL_STEPS).await?;
    let losses = losses.into_iter().map(|value| Reading { layer: None, metric: Metric::TrainLoss, value });
    Ok(losses.chain(engine.probe().await?.readings).collect())
}

async fn trials(backend: &Backend) -> Result<Vec<Reading>> {
    Ok([trial(backend, TRIALS[0], false).await?, trial(backend, TRIALS[1], true).await?].concat())
}

async fn check_against_cpu(gpu: &Backend) -> Result<()> {
    for (expected, actual) in trials(&Backend::cpu()).await?.into_iter().zip(trials(gpu).await?) {
        // A count can tip either way on the last bit.
        let slack = match expected.metric {
            Metric::Proximity | Metric::ProximityExact => 0.02,
            Metric::DeadFraction | Metric::DeadFractionExact => 0.3,
            metric if metric.is_score() => 0.2,
            _ => 1e-4 + 5e-3 * expected.value.abs(),
        };
        let name = expected.metric.name();
        let actual = actual.value;
        let expected = expected.value;
        ensure!((actual - expected).abs() <= slack, "it gave {actual} for {name}, where the CPU gives {expected}");
    }
    Ok(())
}

pub(super) async fn checked(opened: Result<Backend>) -> Result<Backend> {
    let backend = opened?;
    if matches!(backend, Backend::Gpu(_)) {
        check_against_cpu(&backend).await.with_context(|| format!("{} failed its check", backend.detail()))?;
    }
    Ok(backend)
}
