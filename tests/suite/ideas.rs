//! The effects that the further experiments claim, on the mean of two seeds. The thresholds were chosen from seeds 0 to 5.

use normscope::{
    experiment::{Experiment, edit},
    record::Metric::{self, *},
};

use crate::support::*;

fn unseen(file: &str) -> Bench {
    let edits = [("seed", "100"), ("seeds", "2"), ("probe_every", "9999")].map(|(key, value)| edit(key, value));
    Bench::finished(scene(file).edited(&edits).unwrap())
}

fn in_layer(bench: &Bench, name: &str, layer: u16, metric: Metric) -> f32 {
    bench.mean(name, |history| history.probes.last()?.value(Some(layer), metric))
}

#[test]
fn the_first_switch_turns_from_bn_when_each_picture_has_its_own_style() {
    let bench = unseen("switch-style");
    let [styled, plain] = ["SN styled", "SN plain"].map(|name| in_layer(&bench, name, 1, SnMeanBn));
    assert!(styled < 0.5 * plain, "{styled} {plain}");
    let [sn, bn] = ["SN styled", "BN styled"].map(|name| bench.last(name, TestAccuracy));
    assert!(sn > bn + 0.01, "{sn} {bn}");
}

#[test]
fn the_last_layer_chooses_larger_groups_and_the_first_hardly_chooses() {
    let bench = unseen("group-choice");
    for name in ["batch 32", "batch 2"] {
        let weights = |layer: u16| {
            [SnMeanIn, SnMeanGn1, SnMeanGn2, SnMeanGn3, SnMeanLn].map(|metric| in_layer(&bench, name, layer, metric))
        };
        let (first, last) = (weights(1), weights(8));
        assert!(first.iter().all(|weight| (weight - 1.0 / 6.0).abs() < 0.05), "{name}: {first:?}");
        assert!(last[0] < 0.6 * last[1] && last[1] < last[4], "{name}: {last:?}");
    }
    let [large, small] = ["batch 32", "batch 2"].map(|name| in_layer(&bench, name, 8, SnMeanBn));
    assert!(large > 0.25 && small < 0.12, "{large} {small}");
}

#[test]
fn small_initial_filters_stop_learning_only_without_bn() {
    let bench = unseen("poor-init");
    let [none_usual, none_small, bn_usual, bn_small] =
        ["none usual", "none small", "BN usual", "BN small"].map(|name| bench.last(name, TestAccuracy));
    assert!(none_usual > 0.5 && none_small < 0.2, "{none_usual} {none_small}");
    assert!(bn_usual > 0.65 && bn_small > bn_usual - 0.03, "{bn_usual} {bn_small}");
}

#[test]
fn bn_on_each_gpu_trails_synchronized_bn_and_gn() {
    let bench = unseen("unsynced-bn");
    let [together, apart, gn] = ["synchronized", "per GPU", "GN+WS"].map(|name| bench.last(name, TestAccuracy));
    assert!(together.min(gn) > apart + 0.02, "{together} {apart} {gn}");
}

#[test]
fn decay_kills_channels_only_when_it_reaches_the_scales() {
    let bench = unseen("decay-scales");
    let [all, weights] = ["all", "weights"].map(|name| bench.last(name, DeadFractionExact));
    assert!(all > 0.06 && weights < 0.02, "{all} {weights}");
}

#[test]
fn both_layer_norms_learn_but_one_cannot_stand_in_for_the_other() {
    let bench = unseen("layer-norms");
    let [whole, pixel, ported] = ["LN", "LN-pixel", "ported"].map(|name| bench.last(name, TestAccuracy));
    assert!(whole.min(pixel) > 0.55 && ported < pixel - 0.08, "{whole} {pixel} {ported}");
}

/// On the built-in images, for two steps.
#[test]
fn every_study_trains() {
    let edits = [("seeds", "1"), ("steps", "2"), ("probe_size", "16"), ("final_probe_size", "16")]
        .map(|(key, value)| edit(key, value));
    let files: Vec<_> = std::fs::read_dir(root().join("experiments/studies")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let path = file.unwrap().path();
        let study = Experiment::from_toml(&std::fs::read_to_string(&path).unwrap()).unwrap();
        let bench = Bench::finished(study.edited(&edits).unwrap());
        let last_steps: Vec<u64> = bench.0.history.runs().map(|(_, run)| run.probes.last().unwrap().step).collect();
        assert!(last_steps.len() >= 3 && last_steps.iter().all(|step| *step == 2), "{}", path.display());
    }
}
