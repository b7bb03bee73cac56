//! The papers' effects, as the shipped experiments show them. Orderings are asserted, on the mean of two seeds.

use normscope::{
    diagnostics::Metric::{self, *},
    experiment::edit,
    lab::RunHistory,
};

use crate::support::*;

fn run(file: &str, edits: &[(&str, &str)]) -> Bench {
    let edits: Vec<_> = [("seeds", "2")].iter().chain(edits).map(|(key, value)| edit(key, value)).collect();
    Bench::finished(scene(file).edited(&edits).unwrap())
}

fn at(layer: u16, metric: Metric, steps: std::ops::RangeInclusive<u64>) -> impl Fn(&RunHistory) -> Option<f32> {
    move |history| {
        let values: Option<Vec<f32>> = history
            .probes
            .iter()
            .filter(|probe| steps.contains(&probe.step))
            .map(|probe| probe.value(Some(layer), metric))
            .collect();
        values.map(|values| values.iter().sum::<f32>() / values.len() as f32)
    }
}

#[test]
fn bn_fails_at_batch_one_and_gn_does_not() {
    let bench =
        run("batch-size", &[("sweep", "batch=32|1;norm=bn|gn:4+ws"), ("images", "4096"), ("probe_every", "9999")]);
    let accuracy = |cell: &str| bench.last(&format!("run {cell}"), TestAccuracy);
    assert!(accuracy("batch=1 norm=bn") < accuracy("batch=32 norm=bn") - 0.3);
    assert!(accuracy("batch=1 norm=gn-4+ws") > accuracy("batch=32 norm=gn-4+ws") - 0.05);
}

#[test]
fn the_switch_turns_from_bn_at_a_small_batch() {
    let bench = run("switch-weights", &[("probe_every", "9999")]);
    let last_layer = |name| bench.mean(name, |history| history.probes.last()?.value(Some(8), SnMeanBn));
    assert!(bench.last("batch 32", SnMeanBn) > bench.last("batch 2", SnMeanBn));
    assert!(last_layer("batch 32") > 0.4 && last_layer("batch 2") < 0.25);
}

#[test]
fn ws_and_bcn_pull_statdiff_back() {
    let bench = run("statdiff", &[("probe_every", "999"), ("steps", "250")]);
    let [ln, gn, bn, bcn, ln_ws, gn_ws] =
        ["LN", "GN", "BN", "BCN", "LN+WS", "GN+WS"].map(|name| bench.last(name, StatDiff));
    assert!(
        ln > 2.0 * ln_ws && gn > 2.0 * gn_ws && gn > 2.0 * bcn && bn < bcn.min(gn_ws),
        "{ln} {gn} {bn} {bcn} {ln_ws} {gn_ws}"
    );
}

#[test]
fn a_high_rate_kills_channels_under_ln_and_gn() {
    let bench = run("dead-channels", &[("probe_every", "999")]);
    let [gn, ln, bn, bcn] = ["GN", "LN", "BN", "BCN"].map(|name| bench.last(name, DeadFraction));
    assert!(gn.min(ln) > bn.max(bcn), "{gn} {ln} {bn} {bcn}");
}

#[test]
fn a_network_placed_near_the_singularities_does_worse() {
    let bench =
        Bench::finished(experiment("norm=fixed&steps=300&schedule=cosine&probe_every=999&seeds=2&sweep=sigma_mu=0|3"));
    let of = |cell: &str, metric| bench.last(&format!("run sigma_mu={cell}"), metric);
    assert!(of("3", TestAccuracy) < of("0", TestAccuracy) - 0.02 && of("3", Proximity) > 3.0 * of("0", Proximity));
    assert!((of("3", SigmaMu) - 3.0).abs() < 0.5, "a live run's place is in the map's own units");
}

#[test]
fn shift_accumulates_and_gn_blocks_it() {
    let bench = run("shift-accumulates", &[]);
    let of = |name, layer, metric| bench.mean(name, at(layer, metric, 40..=200));
    assert!(of("BN", 16, EsmSigma) > 3.0 * of("BN", 2, EsmSigma).max(of("BN", 16, EsmSigmaOwn)));
    assert!(of("BN", 16, EsmSigma) > 3.0 * of("GNBN", 16, EsmSigma));
}

#[test]
fn both_set_ups_show_shift() {
    let same = run("shift-same-data", &[("steps", "10")]);
    assert!(same.mean("BN", at(20, EsmSigma, 10..=10)) > 2.0 * same.mean("GNBN", at(20, EsmSigma, 10..=10)));
    let few = run("shift-few-images", &[("seeds", "1"), ("probe_every", "100")]);
    let [bn_few, bn_many, gnbn_many] =
        ["BN 32", "BN 512", "GNBN 512"].map(|name| few.mean(name, at(20, EsmSigma, 100..=100)));
    assert!(bn_few > 3.0 * bn_many && bn_many > gnbn_many);
}

#[test]
fn batch_free_layers_withstand_noise_on_the_estimates() {
    let bench = run("estimate-noise", &[("probe_every", "999")]);
    let loss = |name| {
        bench.mean(name, |history| {
            Some(history.probes[1].overall(TestAccuracy)? - history.probes[2].overall(TestAccuracy)?)
        })
    };
    assert!(loss("BN") > loss("XBN P2") && loss("GN") == 0.0, "{} {}", loss("BN"), loss("XBN P2"));
}

#[test]
fn ibn_withstands_a_loss_of_contrast() {
    let bench = run("ibn", &[("probe_every", "999"), ("seeds", "1")]);
    assert!(bench.last("IBN", TestAccuracy) > bench.last("BN", TestAccuracy) + 0.2);
}
