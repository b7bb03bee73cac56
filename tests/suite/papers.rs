//! The papers' effects, as the shipped experiments show them. Orderings are asserted, on the mean of two seeds.

use std::ops::RangeInclusive;

use normscope::{
    experiment::edit,
    record::{
        Metric::{self, *},
        Probe, RunRecord,
    },
};

use crate::support::*;

fn run(file: &str, edits: &[(&str, &str)]) -> Bench {
    let edits: Vec<_> = [("seeds", "2")].iter().chain(edits).map(|(key, value)| edit(key, value)).collect();
    Bench::finished(scene(file).edited(&edits).unwrap())
}

/// On seeds other than 0 to 3, from which the thresholds were chosen.
fn run_unseen(file: &str, edits: &[(&str, &str)]) -> Bench {
    run(file, &[edits, &[("seed", "100")]].concat())
}

fn averaged(history: &RunRecord, steps: &RangeInclusive<u64>, value: impl Fn(&Probe) -> Option<f32>) -> Option<f32> {
    let values: Option<Vec<f32>> =
        history.probes.iter().filter(|probe| steps.contains(&probe.step)).map(value).collect();
    values.map(|values| values.iter().sum::<f32>() / values.len() as f32)
}

fn at(layer: u16, metric: Metric, steps: RangeInclusive<u64>) -> impl Fn(&RunRecord) -> Option<f32> {
    move |history| averaged(history, &steps, |probe| probe.value(Some(layer), metric))
}

fn overall(metric: Metric, steps: RangeInclusive<u64>) -> impl Fn(&RunRecord) -> Option<f32> {
    move |history| averaged(history, &steps, |probe| probe.overall(metric))
}

#[test]
fn the_opening_scene_learns_and_fails_only_in_test_mode() {
    let bench = run_unseen("opening", &[("steps", "300"), ("probe_every", "999")]);
    let (first, last) = (bench.mean("run", overall(TestAccuracy, 0..=0)), bench.last("run", TestAccuracy));
    let exact = bench.last("run", TestAccuracyExact);
    assert!(first < 0.25 && exact > 0.5 && exact > last + 0.1, "{first} {last} {exact}");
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
fn one_channel_a_group_trains_worst() {
    let bench = run_unseen("group-count", &[("sweep", "norm=gn:1|gn:4|gn:16")]);
    let [one, four, sixteen] = [1, 4, 16].map(|groups| bench.last(&format!("run norm=gn-{groups}"), TestAccuracy));
    assert!(one.min(four) > sixteen + 0.2, "{one} {four} {sixteen}");
}

#[test]
fn the_last_output_spreads_without_a_normalizer() {
    let bench = run_unseen("percentiles", &[("probe_every", "999")]);
    let of = |name: &str, metric: Metric| bench.mean(name, at(8, metric, 400..=400));
    let [none, bn, gn] = ["none", "BN", "GN"].map(|name| of(name, Percentile99) - of(name, Percentile1));
    assert!(none > 2.0 * bn.max(gn), "{none} {bn} {gn}");
}

#[test]
fn a_zero_scale_shuts_off_the_branch_and_lowers_the_early_loss() {
    let bench = run_unseen("zero-start", &[("steps", "10"), ("probe_every", "1"), ("probe_size", "16")]);
    let gradient = |name: &str, layer: u16, step: u64| bench.mean(name, at(layer, GradNorm, step..=step));
    // Layer 2 is inside the first block. The stem still learns, through the skips.
    assert!(gradient("scale 0", 2, 1) == 0.0 && gradient("scale 1", 2, 1) > 0.1);
    assert!(gradient("scale 0", 1, 1) > 0.03 && gradient("scale 0", 2, 10) > 0.0);
    let [one, zero] = ["scale 1", "scale 0"].map(|name| bench.mean(name, |history| history.recent_loss(10)));
    assert!(zero < one - 0.05, "{one} {zero}");
}

#[test]
fn accumulated_batches_match_one_large_batch_under_gn_only() {
    let bench = run_unseen("accumulation", &[("steps", "5"), ("seeds", "1")]);
    let loss = |name: String| bench.last(&name, TestLoss);
    let [bn, gn] = ["BN", "GN"].map(|kind| (loss(format!("{kind} 2x16")) - loss(format!("{kind} 32"))).abs());
    assert!(bn > 2e-3 && gn < 2e-4, "{bn} {gn}");
}

#[test]
fn the_switch_turns_from_bn_at_a_small_batch() {
    let bench = run("switch-weights", &[("probe_every", "9999")]);
    let last_layer = |name| bench.mean(name, |history| history.probes.last()?.value(Some(8), SnMeanBn));
    assert!(bench.last("batch 32", SnMeanBn) > bench.last("batch 2", SnMeanBn));
    assert!(last_layer("batch 32") > 0.4 && last_layer("batch 2") < 0.25);
}

#[test]
fn the_switch_follows_the_batch_more_than_the_data() {
    let sweep = "batch=32|2;data=fashion|shapes-sketch";
    let bench = run_unseen("switch-data", &[("sweep", sweep), ("probe_every", "9999")]);
    let last_layer = |batch: u32, data: &str| {
        let name = format!("run batch={batch} data={data}");
        bench.mean(&name, |history| history.probes.last()?.value(Some(8), SnMeanBn))
    };
    let [large, small] = [32, 2].map(|batch| ["fashion", "shapes-sketch"].map(|data| last_layer(batch, data)));
    let (by_batch, by_data) = ((large[0] - small[0]).min(large[1] - small[1]), small[1] - small[0]);
    assert!(by_batch > by_data && by_data > 0.04, "{large:?} {small:?}");
}

#[test]
fn batch_averages_beat_moving_averages() {
    let bench = run_unseen("batch-average", &[]);
    let [moving, batch] =
        [TestAccuracy, TestAccuracyRecalibrated].map(|metric| bench.mean("run", overall(metric, 20..=300)));
    assert!(batch > moving + 0.02, "{moving} {batch}");
}

#[test]
fn at_batch_one_the_bn_branch_trains_as_in_and_changes_at_test_time() {
    let bench = run_unseen("switch-batch-one", &[("steps", "2048"), ("measure", "batch")]);
    // Equal statistics get equal gradients.
    assert!((bench.last("SN", SnMeanBn) - bench.last("SN", SnMeanIn)).abs() < 1e-3);
    let gap = |probe: &Probe| Some((probe.overall(TestAccuracy)? - probe.overall(TestAccuracyBatch)?).abs());
    let [sn, micro] = ["SN", "SN-micro"].map(|name| bench.mean(name, |history| averaged(history, &(256..=2048), gap)));
    assert!(sn > 0.01 && micro < 0.002, "{sn} {micro}");
}

#[test]
fn at_batch_one_only_the_micro_form_of_bcn_works() {
    let bench = run_unseen("bcn-forms", &[("steps", "4096"), ("probe_every", "9999")]);
    let [bcn, micro] = ["BCN", "BCN-micro"].map(|name| bench.last(name, TestAccuracy));
    assert!(bcn < 0.35 && micro > 0.65, "{bcn} {micro}");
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
    let edits = [edit("seed", 100), edit("seeds", 2), edit("probe_every", 999)];
    let mut experiment = scene("singularity-map").edited(&edits).unwrap();
    experiment.runs[0] = experiment.runs[0].edited(&[edit("sweep", "sigma_mu=0|3")]).unwrap();
    let bench = Bench::finished(experiment);
    let of = |cell: &str, metric| bench.last(&format!("map sigma_mu={cell}"), metric);
    assert!(of("3", TestAccuracy) < of("0", TestAccuracy) - 0.02 && of("3", Proximity) > 3.0 * of("0", Proximity));
    assert!((of("3", SigmaMu) - 3.0).abs() < 0.5, "a live run's place is in the map's own units");
    for metric in [SigmaMu, SigmaSigma] {
        let [bn, ln, gn] = ["BN", "LN", "GN"].map(|name| bench.last(name, metric));
        assert!(bn < 0.06 && ln.min(gn) > 0.2, "{metric:?}: {bn} {ln} {gn}");
    }
}

#[test]
fn shift_accumulates_and_gn_blocks_it() {
    let bench = run("shift-accumulates", &[]);
    let of = |name, layer, metric| bench.mean(name, at(layer, metric, 40..=200));
    assert!(of("BN", 16, EsmSigma) > 3.0 * of("BN", 2, EsmSigma).max(of("BN", 16, EsmSigmaOwn)));
    assert!(of("BN", 16, EsmSigma) > 3.0 * of("GNBN", 16, EsmSigma));
    assert!(of("BN", 16, EsmRelative) < 2.0 * of("GNBN", 16, EsmRelative), "much of the raw gap is scale");
}

#[test]
fn one_batch_free_layer_in_each_bottleneck_lowers_the_shift() {
    let bench = run_unseen("xbn", &[("steps", "100"), ("probe_every", "20"), ("probe_size", "128")]);
    for (info, _) in bench.0.history.runs() {
        // The runs are BN, P1, P2 and P3, and the stem comes before the first bottleneck.
        let place = info.entry;
        for (index, site) in info.sites.iter().enumerate() {
            let is_batch_free = place > 0 && (index == 0 || index % 3 == place % 3);
            assert_eq!(site.norm.to_string(), if is_batch_free { "gn:4" } else { "bn" }, "{} at {index}", info.name);
        }
    }
    let [bn, p1, p2, p3] = ["BN", "P1", "P2", "P3"].map(|name| bench.mean(name, overall(EsmSigma, 20..=80)));
    assert!(bn > 1.5 * p1.max(p2).max(p3), "{bn} {p1} {p2} {p3}");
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
fn statistics_of_the_shifted_images_recover_the_accuracy() {
    let bench = run_unseen("test-shift", &[("probe_every", "999")]);
    let [running, batch, exact] =
        [TestAccuracy, TestAccuracyBatch, TestAccuracyExact].map(|metric| bench.last("run", metric));
    assert!(batch.min(exact) > 0.7 && running < exact - 0.25, "{running} {batch} {exact}");
}

#[test]
fn ibn_withstands_a_loss_of_contrast() {
    let bench = run("ibn", &[("probe_every", "999"), ("seeds", "1")]);
    assert!(bench.last("IBN", TestAccuracy) > bench.last("BN", TestAccuracy) + 0.2);
}
