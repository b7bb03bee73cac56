//! Composed normalizers and the training recipe, as users type them.

use itertools::Itertools;
use normscope::{
    data::{Batch, Draw, InputLayout},
    experiment::{Experiment, Settings, edit},
    lab::Command,
    norm::{Kind, Norm},
    random::Purpose,
    record::Metric,
};

use crate::support::*;

fn refusal(keys: &str) -> String {
    match Experiment::from_link(&format!("{TINY}&{keys}")) {
        Ok(experiment) => Bench::empty(cpu()).refusal(Command::Open(experiment)),
        Err(error) => format!("{error:#}"),
    }
}

#[test]
fn a_composed_name_has_one_spelling_and_a_named_one_goes_by_its_name() {
    for (typed, usual) in [
        ("GN:4 / BN", "gn:4/bn"),
        ("GroupNorm/BatchNorm+WS", "gn:4/bn+ws"),
        ("none/in", "none/in"),
        ("in~gn:8~ln/in~gn:8~ln", "in~gn:8~ln"),
        ("in~ln~bn", "sn"),
        ("none/ln", "rms"),
        ("LayerNorm2d", "ln-pixel"),
        ("RMSNorm2d", "rms-pixel"),
        ("LayerNorm", "ln"),
        ("BatchRenorm2d", "renorm"),
    ] {
        let norm: Norm = typed.parse().unwrap();
        assert_eq!(norm.to_string(), usual);
        assert_eq!(usual.parse::<Norm>().unwrap(), norm);
    }
    let link = experiment("norm=none/in+ws,in~gn:2~bn/ln").to_link();
    assert_eq!(settings(&link).norm.iter().join(","), "none/in+ws,in~gn:2~bn/ln");
}

#[test]
fn what_makes_no_sense_is_refused_with_its_cause() {
    for (keys, cause) in [
        ("norm=bn/none", "stands alone and first"),
        ("norm=bn/", "a pool is missing"),
        ("norm=bn/ln/in", "one `/`"),
        ("norm=sn/bn", "not a pool"),
        ("norm=bn~bn", "twice"),
        ("norm=in~ln~bn~gn:1~gn:2~gn:3~gn:6", "at most 6"),
        ("norm=gn:4/bn", "valid group counts are 1, 2, 3, 6"),
        ("norm=in/bn&net=mlp", "one value"),
        ("norm=ln-pixel&widths=1", "one channel"),
        ("epochs=2&steps=5", "both say when to stop"),
        ("augment=rotate", "neither `flip`"),
        ("augment=crop:28", "miss an image"),
        ("train_shift=pad:4", "`test_shift` only"),
        ("test_shift=pad:1.5", "whole pixels"),
        ("test_shift=pad:2&net=mlp", "one size only"),
        ("data=scenes&net=mlp", "cannot predict"),
        ("init_scale=0", "out of range"),
        ("final_probe_size=0", "out of range"),
    ] {
        let message = refusal(keys);
        assert!(message.contains(cause), "{keys}: {message}");
    }
}

#[test]
fn a_mixture_reports_the_weight_of_each_of_its_pools() {
    let mut bench = Bench::tiny("norm=in~gn:2~gn:1~bn/ln&switch_lr=10");
    let probe = bench.step(8).probe(0);
    let weights = [Metric::SnMeanIn, Metric::SnMeanGn1, Metric::SnMeanGn2, Metric::SnMeanBn]
        .map(|metric| probe.value(Some(1), metric).unwrap());
    assert!((weights.iter().sum::<f32>() - 1.0).abs() < 1e-5 && !weights.iter().all_equal(), "{weights:?}");
    assert_eq!([Metric::SnMeanLn, Metric::SnVarLn].map(|metric| probe.value(Some(1), metric)), [None; 2]);
    assert_eq!(probe.sites[0].norm.kind, Kind::Composed);
}

#[test]
fn the_length_given_at_the_nearest_level_wins() {
    let last_step = |experiment: Experiment| Bench::on(cpu(), experiment).run(0).0.last_step.unwrap();
    let of = |keys: &str| experiment(&format!("{TINY}&{keys}"));
    // An epoch of 64 images in batches of 5 has 12 steps.
    assert_eq!(last_step(of("epochs=2.5&batch=5")), 30);
    assert_eq!(last_step(of("images=400&run=a&steps=7")), 7);
    assert_eq!(last_step(of("steps=7&run=a&epochs=1")), 16);
    assert_eq!(last_step(of("images=400&steps=7")), 100);
    assert_eq!(last_step(of("images=400").overridden(&[edit("epochs", 2)]).unwrap()), 32);
    let mixed = of("images=400&run=a&steps=7&run=b&run=c&epochs=1");
    assert_eq!(experiment(&mixed.to_link()), mixed);
}

#[test]
fn the_rate_is_a_row_at_every_step() {
    let bench = Bench::finished(experiment(&format!("{TINY}&steps=6&lr=0.04&warmup=4&changes=5:lr=0.01")));
    let rates = bench.0.history.rows().filter(|row| row.metric == "lr").map(|row| (row.step, row.value)).collect_vec();
    assert_eq!(rates, [(1, 0.01), (2, 0.02), (3, 0.03), (4, 0.04), (5, 0.04), (6, 0.01)]);
}

#[test]
fn only_the_last_probe_takes_the_final_size() {
    let of = |keys: &str| Bench::finished(experiment(&format!("{TINY}&steps=8&{keys}")));
    let (mut bench, whole) = (of("final_probe_size=all"), of("probe_size=1024"));
    let sizes = |bench: &Bench| bench.run(0).1.probes.iter().map(|probe| probe.probe_size).collect_vec();
    assert_eq!(sizes(&bench), [12, 12, 1024]);
    assert_eq!(bench.probe(0).readings, whole.probe(0).readings);
    let folder = tempfile::tempdir().unwrap();
    let saved = written(&folder, "a.normscope", pollster::block_on(bench.0.ask(Command::Save)).unwrap().unwrap());
    assert_eq!(sizes(Bench::empty(cpu()).ask(restore(&saved))), [12, 12, 1024]);
}

#[test]
fn the_initial_scale_multiplies_the_filters_alone() {
    let [usual, scaled] = ["", "init_scale=4"].map(|keys| Bench::tiny(keys).weights(0));
    for (name, (_, values)) in &usual {
        let factor = if name.ends_with("conv.weight") { 4.0 } else { 1.0 };
        assert_eq!(values.iter().map(|value| factor * value).collect_vec(), scaled[name].1, "{name}");
    }
}

fn drawn(settings: &Settings, is_probe: bool) -> Vec<Vec<f32>> {
    let indices = (0..40).collect_vec();
    let draw = if is_probe {
        Draw::for_probing(settings, &indices)
    } else {
        Draw::for_training(settings, &indices, Purpose::TrainShift, 0)
    };
    let mut batch = Batch::default();
    feed(settings).fill(&mut batch, &draw, InputLayout::ChannelsLast { pitch: 1 });
    batch.images.chunks(batch.images.len() / indices.len()).map(<[f32]>::to_vec).collect()
}

#[test]
fn flipping_takes_about_half_and_leaves_the_noise_as_it_was() {
    let [plain, flipped] =
        ["", "&augment=flip"].map(|keys| drawn(&settings(&format!("train_shift=noise:0.5{keys}")), false));
    let mirror = |image: &Vec<f32>| image.chunks(28).flat_map(|row| row.iter().rev().copied()).collect_vec();
    assert!(plain.iter().zip(&flipped).all(|(plain, own)| own == plain || *own == mirror(plain)));
    assert!((10..=30).contains(&plain.iter().zip(&flipped).filter(|(plain, own)| plain != own).count()));
    assert_eq!(drawn(&settings("augment=flip,crop:4"), true), drawn(&settings(""), true));
}

#[test]
fn style_gives_each_image_its_own_gain_and_level_and_pad_surrounds_it() {
    let [plain, styled, padded] =
        ["", "style:0.8", "pad:2"].map(|shift| drawn(&settings(&format!("test_shift={shift}")), true));
    let mut gains = Vec::new();
    for (plain, styled) in plain.iter().zip(&styled) {
        let (low, high) = plain.iter().position_minmax_by(|a, b| a.total_cmp(b)).into_option().unwrap();
        let gain = (styled[high] - styled[low]) / (plain[high] - plain[low]);
        assert!(plain.iter().zip(styled).all(|(x, y)| (styled[low] + gain * (x - plain[low]) - y).abs() < 1e-3));
        gains.push(f64::from(gain.ln()));
    }
    assert!((0.55..1.05).contains(&ndarray::Array1::from(gains).std(1.0)));
    assert_eq!(padded[0].chunks(32).skip(2).take(28).flat_map(|row| &row[2..30]).copied().collect_vec(), plain[0]);
    assert!(padded.iter().map(|image| image[0]).all_equal());
}
