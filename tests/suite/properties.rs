//! Seeded checks of what must hold for any input.

use itertools::Itertools;
use ndarray::Array4;
use normscope::{
    backend::Backend,
    data::{Dataset, Feed, Images, Pixels},
    experiment::{Experiment, Key, Settings, Value, edit},
    lab::{Engine, Position},
    net::{Architecture, Owner, Role, Weights},
    view::{Control, Link, Panel, View},
};
use pollster::block_on;
use rand::RngExt;

use crate::support::*;

const FURTHER_NORMS: [&str; 5] = ["renorm", "ln-pixel", "rms-pixel", "gn:2/bn", "in~gn:2~bn"];
const NORMS: [&str; 13] =
    ["bn", "ln", "in", "gn:2", "sn", "sn-micro", "bcn:2", "bcn-micro:2", "fixed", "ghost:2", "rms", "ibn", "none"];

#[test]
fn an_experiment_and_its_view_survive_the_link_and_the_file() {
    let values = [
        "",
        "0",
        "1",
        "3",
        "17",
        "0.25",
        "1e-7",
        "0.30000000000000004",
        "false",
        "2,4",
        "gn:2+ws,bn",
        "ln",
        "noise:0.5,blur:1",
        "cosine",
        "adam",
        "resnet",
        "p2",
        "train",
        "by-class",
        "percentiles",
        "flip,crop:2",
        "weights",
        "gn:2/bn+ws,none/in",
        "lr=0.1|0.2;norm=bn|ln",
        "5:lr=0.1 norm=ln,bn;9:recalibrate",
        "a b&c=d#e%20+ü 名",
        "run",
        "it's \"quoted\"",
    ];
    let mut seen = std::collections::HashSet::new();
    for mut rng in (0..rounds(300, 20_000) as u64).map(rng) {
        let mut run = |mut run: Settings, edits: usize| {
            for _ in 0..edits {
                run = run.edited(&[edit(pick(&mut rng, Key::ALL).name(), pick(&mut rng, &values))]).unwrap_or(run);
            }
            run
        };
        let shared = run(Settings::default(), 80);
        let mut runs = vec![run(shared.clone(), 30), run(shared.clone(), 30), shared];
        runs.truncate(rng.random_range(1..=3));
        seen.extend(runs[0].differences_from(&Settings::default()).into_iter().map(|value| value.key()));
        let edits = [
            edit("show", pick(&mut rng, Panel::CHOICES)),
            edit("lock", pick(&mut rng, Control::CHOICES)),
            edit("layer", rng.random_range(1..9)),
            edit("sweep_result", "test-error"),
        ];
        let view = View::default().edited(&edits).unwrap().differences_from(&View::default());
        let link = Link {
            experiment: Some(Experiment { runs }),
            view,
            at: Some(f64::from(rng.random_range(0..999)) / 16.0),
            ..Link::default()
        };
        assert_eq!(Link::parse(&format!("https://example.org/#{}", link.fragment())).unwrap(), link);
        assert_eq!(Experiment::from_toml(&link.experiment.as_ref().unwrap().to_toml()).ok(), link.experiment);
    }
    assert_eq!(seen.len(), Key::ALL.len(), "every key was tried");
}

fn random_feed(rng: &mut impl rand::Rng, [height, width, channels]: [usize; 3]) -> Feed {
    let mut images = |count: usize| Images {
        pixels: Pixels::Bytes(Array4::from_shape_simple_fn((count, height, width, channels), || rng.random())),
        labels: (0..count).map(|index| index % 3).collect(),
        masks: None,
    };
    Feed::new(
        Dataset { train: images(24), test: images(9), classes: vec![String::new(); 3], notes: Vec::new() }.into(),
        None,
    )
}

#[test]
fn the_cpu_and_the_gpu_agree_on_random_shapes() {
    for mut rng in (0..rounds(16, 400) as u64).map(rng) {
        let shape = [rng.random_range(7..20), rng.random_range(7..20), rng.random_range(1..5)];
        let (feed, norms) = (
            random_feed(&mut rng, shape),
            (0..3)
                .map(|_| {
                    pick(&mut rng, &[&NORMS[..], &FURTHER_NORMS].concat()).to_owned() + pick(&mut rng, &["", "+ws"])
                })
                .join(","),
        );
        let keys = format!(
            "net={}&widths={},{}&blocks={}&stem_stride={}&batch={}&norm={norms}&lr=0.001&probe_size=9",
            pick(&mut rng, &["plain", "resnet", "bottleneck"]),
            2 * rng.random_range(1..12),
            2 * rng.random_range(1..12),
            rng.random_range(1..3),
            rng.random_range(1..3),
            2 * rng.random_range(1..6),
        );
        let outcome = |backend: &Backend, nudge: f32| {
            let (settings, mut rng) = (settings(&keys), crate::support::rng(nudge.to_bits().into()));
            let mut weights = Weights::default()
                .fitted_to(&Architecture::new(&settings, feed.dataset.shape(), 3).unwrap(), &settings);
            weights.tensors.values_mut().for_each(|tensor| {
                tensor.value.mapv_inplace(|value| value * (1.0 + nudge * rng.random_range(-1.0..1.0)))
            });
            let mut engine = Engine::new(backend, &settings, &feed, weights, false).unwrap();
            let loss = block_on(engine.train(&mut Position::default(), 1)).unwrap();
            // After one step, the optimizer's velocity is the gradient.
            let gradient = block_on(engine.download())
                .unwrap()
                .tensors
                .into_values()
                .flat_map(|tensor| tensor.first_moment)
                .collect_vec();
            [loss, gradient]
        };
        let ([loss, gradient], [gpu_loss, gpu_gradient]) = (outcome(&cpu(), 0.0), outcome(&gpu(), 0.0));
        assert!(distance(&loss, &gpu_loss) <= 1e-4 * norm(&loss), "{shape:?} {keys}: {loss:?}, {gpu_loss:?}");
        // Where a ReLU is on the edge, rounding decides the gradient. The CPU then disagrees with itself
        // once the weights move in their last bits, and the GPU may be off by as much, but no more.
        let (gap, nudged) = (distance(&gradient, &gpu_gradient), |index| outcome(&cpu(), 1e-6 + 1e-9 * index as f32));
        let is_explained = || (0..60).any(|index| 2.0 * distance(&gradient, &nudged(index)[1]) >= gap);
        assert!(gap <= 1e-3 * norm(&gradient) || is_explained(), "{shape:?} {keys}: {gap} of {}", norm(&gradient));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Alteration {
    ScaleAllFilters,
    ScaleAGroup,
    ScaleOneFilter,
    /// Adds one filter to all, which moves every channel alike.
    OffsetAllFilters,
    /// Adds a constant to one filter's weights.
    RaiseOneFilter,
    /// Takes the batch's images one half at a time.
    HalveTheBatch,
}

/// Whether a first step's loss is the same after the alteration. On 1x1 maps, moving all channels alike is a shift.
fn is_invariant(norm: &str, alteration: Alteration, seed: u64) -> bool {
    let net = if alteration == Alteration::OffsetAllFilters { "mlp" } else { "plain" };
    let (keys, mut rng) = (format!("net={net}&widths=8&blocks=1&norm={norm}&eps=1e-12&seed={seed}&batch=8"), rng(seed));
    let (feed, plain) = (random_feed(&mut rng, [6, 6, 2]), settings(&keys));
    let weights = Weights::default().fitted_to(&Architecture::new(&plain, feed.dataset.shape(), 3).unwrap(), &plain);
    let (mut altered, factor) = (weights.clone(), rng.random_range(3.0..6.0f32));
    let filters = &mut altered.tensors.get_mut(&(Owner::Layer(0), Role::Filter)).unwrap().value;
    let first = filters.outer_iter().next().unwrap().to_owned();
    for (channel, mut filter) in filters.outer_iter_mut().enumerate() {
        match (alteration, channel) {
            (Alteration::ScaleAllFilters, _) | (Alteration::ScaleAGroup, 0..4) | (Alteration::ScaleOneFilter, 0) => {
                filter *= factor
            }
            (Alteration::OffsetAllFilters, _) => filter += &(&first * factor),
            (Alteration::RaiseOneFilter, 0) => filter += factor,
            _ => {}
        }
    }
    let split = if alteration == Alteration::HalveTheBatch {
        settings(&format!("{keys}&batch=4&accumulate=2"))
    } else {
        plain.clone()
    };
    let [before, after] = [(plain, weights), (split, altered)].map(|(settings, weights)| {
        let mut engine = Engine::new(&cpu(), &settings, &feed, weights, false).unwrap();
        block_on(engine.train(&mut Position::default(), 1)).unwrap()[0]
    });
    (before - after).abs() < 1e-5
}

#[test]
fn each_normalizer_has_its_invariances_and_no_others() {
    use Alteration::*;
    let table: [(Alteration, &[&str]); 5] = [
        (ScaleAllFilters, &["bn", "ln", "in", "gn:2", "sn", "sn-micro", "bcn:2", "fixed", "ghost:2", "rms", "ibn"]),
        (ScaleAGroup, &["bn", "in", "gn:2", "bcn:2", "fixed", "ghost:2", "ibn"]),
        (ScaleOneFilter, &["bn", "in", "bcn:2", "fixed", "ghost:2", "ibn"]),
        (RaiseOneFilter, &[]),
        (HalveTheBatch, &["ln", "in", "gn:2", "sn-micro", "ghost:2", "rms", "none"]),
    ];
    let always = |norm: &str, alteration| (0..rounds(3, 30) as u64).all(|seed| is_invariant(norm, alteration, seed));
    for (alteration, expected) in table {
        assert_eq!(NORMS.into_iter().filter(|norm| always(norm, alteration)).collect_vec(), expected, "{alteration:?}");
    }
    assert_eq!(
        ["bn", "ln", "gn:2", "rms", "none"].map(|norm| always(norm, OffsetAllFilters)),
        [false, true, true, false, false]
    );
    assert!(always("none+ws", RaiseOneFilter));
}
