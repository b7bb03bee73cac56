//! Each real problem: its experiment shows the fault, a finding names it, and the finding's fix mends it.

use normscope::{
    experiment::edit,
    lab::Command,
    record::{Metric::*, Status},
};

use crate::support::*;

/// Trains to `step`, takes the fix of the finding with these words in a fork, and trains both on for `more` steps.
fn try_fix(file: &str, step: u64, words: &str, more: u64) -> Bench {
    let mut experiment = scene(file).edited(&[edit("probe_every", 99_999), edit("steps", "")]).unwrap();
    experiment.runs.truncate(1);
    let mut bench = Bench::on(cpu(), experiment);
    let (_, fix) = bench.step(step).finding(0, words).fix.unwrap();
    bench.ask(Command::Fork { entry: 0, cell: Vec::new(), action: Some(fix) }).step(more);
    bench
}

#[test]
fn a_gap_in_test_mode_shows_in_the_three_way_evaluation() {
    let bench = try_fix("test-mode-gap", 200, "The estimates are off", 0);
    let [running, batch, exact] =
        [TestAccuracy, TestAccuracyBatch, TestAccuracyExact].map(|metric| bench.probe(0).overall(metric).unwrap());
    assert!(running < 0.35 && batch > 0.6 && exact > 0.6 && bench.accuracy(1) > 0.6, "{running} {batch} {exact}");
}

#[test]
fn recalibration_closes_the_gap_with_no_weight_changed() {
    let mut bench = try_fix("short-training", 40, "still holds 67% of its starting value", 0);
    let gap = |run| (bench.probe(run).overall(TestAccuracyExact).unwrap() - bench.accuracy(run)).abs();
    let shift = |run| bench.probe(run).overall(EsmRelative).unwrap();
    assert!(shift(1) < 0.25 * shift(0) && gap(1) < gap(0), "{} {} {} {}", shift(0), shift(1), gap(0), gap(1));
    let (before, after) = (bench.weights(0), bench.weights(1));
    assert!(before.keys().all(|name| (before[name] == after[name]) != name.contains("running")));
}

#[test]
fn keras_momentum_is_recognized() {
    let bench = try_fix("keras-momentum", 1000, "it is 0.01 here", 500);
    let first_layer = |run| bench.probe(run).value(Some(1), EsmRelative).unwrap();
    assert!(first_layer(1) < 0.5 * first_layer(0), "{} {}", first_layer(0), first_layer(1));
}

#[test]
fn bn_at_batch_one_is_mended_by_gn() {
    let bench = try_fix("batch-one", 2000, "BN trains as IN", 3000);
    assert!(
        bench.accuracy(0) < 0.4 && bench.accuracy(1) > bench.accuracy(0) + 0.25,
        "{} {}",
        bench.accuracy(0),
        bench.accuracy(1)
    );
}

#[test]
fn sn_at_batch_one_is_offered_its_micro_form() {
    let bench = try_fix("switch-batch-one", 1, "Its authors drop it", 1);
    assert!(bench.probe(1).overall(SnMeanLn).is_some() && bench.probe(1).overall(SnMeanBn).is_none());
}

#[test]
fn the_refusals_name_the_layer_and_the_way_out() {
    let refusal =
        |file, change| Bench::on(cpu(), scene(file)).refusal(Command::Act { entry: None, action: action(change) });
    assert!(refusal("one-value", "batch=1").contains("use a `batch` of 2 or more"));
    assert!(refusal("one-value", "norm=bn,in").contains("layer 2"));
    assert!(refusal("uneven-groups", "norm=gn:32").contains("24, 36, 72"));
}

#[test]
fn freezing_the_affine_step_does_not_freeze_bn() {
    let bench = Bench::finished(scene("frozen-bn").edited(&[edit("probe_every", 999)]).unwrap());
    assert!(bench.finding(0, "its estimates still move").fix.is_some());
    let [half, whole, gn] = [0, 1, 2].map(|run| bench.accuracy(run));
    assert!(whole > half + 0.1 && gn > half + 0.1, "{half} {whole} {gn}");
}

#[test]
fn accumulation_is_a_larger_batch_only_without_bn() {
    for (norm, is_same) in [("gn:2", true), ("ln", true), ("in", true), ("bn", false)] {
        let mut bench = Bench::tiny(&format!("norm={norm}&run=whole&batch=16&run=parts&batch=2&accumulate=8"));
        let filter = |bench: &mut Bench, run| bench.weights(run)["layers.1.conv.weight"].1.clone();
        let start = filter(&mut bench, 0);
        let (whole, parts) = (filter(bench.step(1), 0), filter(&mut bench, 1));
        assert_eq!(distance(&whole, &parts) < 1e-2 * distance(&whole, &start), is_same, "{norm}");
    }
    assert_eq!(try_fix("accumulation", 1, "Accumulation is not a larger batch", 0).run(1).0.settings.batch, 32);
}

#[test]
fn batches_of_one_class_keep_bn_at_chance() {
    let bench = try_fix("by-class", 20, "Each batch holds one class", 580);
    assert!(bench.accuracy(0) < 0.25 && bench.accuracy(1) > 0.5, "{} {}", bench.accuracy(0), bench.accuracy(1));
}

#[test]
fn dropout_makes_the_test_variance_fall_short() {
    let bench = try_fix("dropout", 200, "Dropout adds variance", 50);
    let shortfall = |run| {
        bench.probe(run).channels[2].iter().map(|channel| channel.deviation / channel.running_deviation).sum::<f32>()
            / 16.0
    };
    assert!(shortfall(0) < 0.9 && (shortfall(1) - 1.0).abs() < 0.07, "{} {}", shortfall(0), shortfall(1));
}

#[test]
fn a_test_shift_is_cancelled_by_gn_in_the_first_layer() {
    let bench = try_fix("test-shift", 250, "fit the training pictures", 150);
    assert!(bench.accuracy(1) > bench.accuracy(0) + 0.2, "{} {}", bench.accuracy(0), bench.accuracy(1));
}

#[test]
fn a_diverged_run_stops_names_the_layer_and_can_go_back() {
    for backend in [cpu(), gpu()] {
        let mut bench =
            Bench::on(backend, experiment(&format!("{TINY}&steps=40&run=wild&norm=none&changes=6:lr=3000&run=calm")));
        let info = bench.finish().run(0).0.clone();
        let Status::Diverged { step, place } = &info.status else { panic!("{:?}", info.status) };
        assert!((8..=12).contains(step) && place.starts_with("layer"), "{step} {place}");
        assert_eq!((bench.run(0).1.now.step, &bench.run(1).0.status), (*step, &Status::Finished));
        let (info, history) = bench.ask(Command::Recover(info.id)).run(0);
        assert_eq!((&info.status, info.settings.lr, history.now.step), (&Status::Running, 0.05, 0));
    }
    let mut bench = Bench::finished(scene("divergence"));
    let id = bench.run(0).0.id;
    bench.ask(Command::Recover(id)).finish();
    assert!(bench.run(0).0.status == Status::Finished && bench.accuracy(0) > 0.3, "{}", bench.accuracy(0));
}

#[test]
fn inherited_shift_and_drift_are_found_with_their_fixes() {
    let mut bench = try_fix("shift-accumulates", 20, "mostly because of earlier layers", 0);
    let layer = usize::from(bench.finding(0, "mostly because of earlier layers").layer.unwrap());
    assert_eq!(bench.run(1).0.sites[layer - 2].norm.to_string(), "gn:4");
    bench.finding(1, "estimates are stale");
    bench = try_fix("statdiff", 150, "have drifted apart", 150);
    let mended =
        bench.run(1).0.sites.iter().position(|site| site.norm.to_string() == "bcn:4").map(|index| index as u16 + 1);
    assert!(bench.probe(1).value(mended, StatDiff).unwrap() < 0.6 * bench.probe(0).value(mended, StatDiff).unwrap());
}
