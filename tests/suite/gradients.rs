//! The backward pass against finite differences of the loss.

use normscope::{
    backend::Backend,
    data::Feed,
    experiment::Settings,
    lab::{Engine, Position},
    net::{Architecture, Role, Weights},
    norm::CATALOG,
    random::{Purpose, normal, stream},
};
use pollster::block_on;

use crate::support::*;

/// A difference holds only if no ReLU changes sides within it, and f32 sets a floor under its size.
const NUDGES: [f32; 4] = [2e-3, 1e-3, 5e-4, 2.5e-4];

fn check(backend: &Backend, keys: &str) {
    check_network(backend, keys, described_network);
}

fn check_network(backend: &Backend, keys: &str, build: impl Fn(&Settings, &Feed) -> Architecture) {
    // At a rate of 1 with no momentum, a step subtracts the gradient. Estimates hold still, as no gradient flows through them.
    let fixed = "widths=8&batch=4&train_size=4&stem_stride=4&lr=1&momentum=0&weight_decay=0&update_estimates=no&sigma_mu=0.5&sigma_sigma=0.3";
    let settings = settings(&format!("{fixed}&probe_size=1&{keys}"));
    let feed = feed(&settings);
    let mut engine =
        Engine::of(&build(&settings, &feed), backend, &settings, &feed, Weights::default(), false).unwrap();
    let (mut start, mut rng) = (block_on(engine.download()).unwrap(), stream(1, Purpose::Weights, 0));
    for (_, tensor) in start.tensors.iter_mut().filter(|((_, role), _)| *role != Role::Filter && !role.is_estimate()) {
        tensor.value.mapv_inplace(|value| value + 0.3 * normal(&mut rng));
    }
    let mut loss_at = |weights: &Weights| {
        engine.upload(weights);
        let loss = block_on(engine.train(&mut Position::default(), 1)).unwrap()[0];
        (loss, block_on(engine.download()).unwrap())
    };
    let (loss, stepped) = loss_at(&start);
    let learns = |role: &Role| !role.is_estimate() && !matches!(role, Role::TargetMean | Role::TargetStd);
    for (key, tensor) in start.tensors.iter().filter(|((_, role), _)| learns(role)) {
        let gradient = &tensor.value - &stepped.tensors[key].value;
        let unit = |direction: ndarray::ArrayD<f32>| &direction / direction.pow2().sum().sqrt().max(1e-12);
        // Part along the gradient, for a strong signal, and part at random, to catch what it lacks.
        let direction = unit(unit(gradient.clone()) + 0.7 * unit(gradient.mapv(|_| normal(&mut rng))));
        let slopes = NUDGES.map(|size| {
            [size, -size].map(|nudge| {
                let mut moved = start.clone();
                moved.tensors.get_mut(key).unwrap().value.scaled_add(nudge, &direction);
                (loss_at(&moved).0 - loss) / nudge
            })
        });
        // A ReLU that changes sides shows as a kink: the slopes up and down differ. The choice ignores the answer.
        let kink = |(size, [up, down]): &(f32, [f32; 2])| (up - down).abs() + 1e-6 / size;
        let (_, [up, down]) = NUDGES.into_iter().zip(slopes).min_by(|a, b| kink(a).total_cmp(&kink(b))).unwrap();
        let (measured, derived) = (up.midpoint(down), (&gradient * &direction).sum());
        assert!(
            (measured - derived).abs() <= 0.03 * derived.abs() + 5e-4,
            "{keys} on {}: {key:?} has slope {measured}, not {derived}",
            backend.detail()
        );
    }
}

#[test]
fn every_normalizer_has_the_right_gradient() {
    // Renorm's corrections pass no gradient by definition, so no difference can check it. PyTorch's fixtures do.
    let entries = CATALOG.iter().filter(|entry| entry.name != "renorm");
    for (entry, suffix, backend) in itertools::iproduct!(entries, ["", "+ws"], [cpu(), gpu()]) {
        check(&backend, &format!("blocks=2&norm={}{suffix},ln", entry.name.replace("ghost", "ghost:2")));
    }
}

#[test]
fn every_family_has_the_right_gradient() {
    let families = [
        "net=resnet&widths=4,6",
        "net=bottleneck&widths=4,6&cardinality=2",
        "net=mlp&norm=ln",
        "norm=none/in,gn:2/bn,in~gn:2~bn/ln~bn",
        "widths=6,9&dropout=0.3",
    ];
    for (family, backend) in itertools::iproduct!(families, [cpu(), gpu()]) {
        check(&backend, &format!("blocks=1&{family}"));
    }
}

#[test]
fn gradients_add_where_a_tensor_has_several_readers() {
    every_backend().iter().for_each(|backend| check_network(backend, "", branching_network));
}
