//! Changes during training, and replay.

use normscope::{
    experiment::Experiment,
    lab::{Command, Watch},
    record::{Metric, Status},
};

use crate::support::*;

#[test]
fn a_swap_keeps_what_was_learned_and_shows_at_once() {
    for backend in [cpu(), gpu()] {
        let mut bench = Bench::on(backend, experiment(TINY));
        let (before, rows) = (bench.step(6).weights(0), bench.rows());
        let after = bench.act("norm=bn,bcn:2,gn:2,sn").weights(0);
        for (old, new) in [
            ("layers.2.conv.weight", "layers.2.conv.weight"),
            ("layers.2.norm.weight", "layers.2.norm.weight"),
            ("layers.1.norm.weight", "layers.1.norm.batch_weight"),
            ("layers.1.norm.bias", "layers.1.norm.batch_bias"),
            ("layers.3.norm.running_var", "layers.3.norm.running_var"),
        ] {
            assert_eq!(before[old], after[new], "{old}");
        }
        assert_eq!(
            (&after["layers.1.norm.weight"].1, &after["layers.3.norm.mean_weight"].1),
            (&vec![1.0; 2], &vec![1.0; 3])
        );
        let probe = bench.probe(0);
        assert_eq!((probe.step, probe.value(Some(3), Metric::EsmMu)), (6, None));
        assert!(probe.value(Some(4), Metric::SnMeanBn).is_some());
        let earlier =
            |rows: &Rows| rows.iter().filter(|row| row.1 < 6 || row.3 == "train_loss").cloned().collect::<Rows>();
        let swapped = bench.rows();
        assert_eq!(earlier(&swapped), earlier(&rows), "only this step's probe is replaced");
        assert_eq!(bench.step(2).rows()[..swapped.len()], swapped);
        assert_eq!(bench.run(0).0.log.taken().len(), 1);
    }
}

#[test]
fn swapping_there_and_back_loses_nothing_not_even_momentum() {
    let (mut swapped, mut untouched) = (Bench::tiny(""), Bench::tiny(""));
    swapped.step(5).act("norm=gn:2+ws").act("norm=bn").step(5);
    assert_eq!(swapped.weights(0), untouched.step(10).weights(0));
}

#[test]
fn a_layer_that_becomes_bn_has_estimates() {
    let mut bench = Bench::tiny("norm=gn:2&lr=0");
    bench.step(80).act("norm=bn");
    let shift = bench.probe(0).value(Some(1), Metric::EsmRelative).unwrap();
    assert!(shift < 0.3, "{shift}");
    assert_ne!(bench.weights(0)["layers.0.norm.running_var"].1, vec![1.0; 6]);
}

#[test]
fn batch_size_and_rate_change_live() {
    let mut bench = Bench::tiny("");
    let before = bench.step(3).act("batch=7 lr=0").weights(0);
    assert_eq!(bench.step(2).run(0).1.now.images, 3 * 4 + 2 * 7);
    assert_eq!(bench.weights(0)["layers.1.conv.weight"], before["layers.1.conv.weight"]);
}

#[test]
fn a_refused_change_leaves_the_run_untouched() {
    let (mut bench, mut control) = (Bench::tiny("widths=72&blocks=1"), Bench::tiny("widths=72&blocks=1"));
    let roster = bench.step(2).0.history.roster.clone();
    let refusal = bench.refusal(Command::Act { entry: None, action: action("lr=0.5 norm=gn:32") });
    assert!(refusal.contains("layer 1") && refusal.contains("1, 2, 3, 4, 6, 8, 9, 12, 18, 24, 36, 72"), "{refusal}");
    assert!(
        bench.refusal(Command::Act { entry: None, action: setting("data", "nowhere.npz") }).contains("nowhere.npz")
    );
    assert_eq!(bench.0.history.roster, roster);
    assert_eq!(bench.step(2).rows(), control.step(2).step(2).rows());
}

#[test]
fn reset_replays_and_a_new_seed_does_not() {
    let mut bench = Bench::tiny("dropout=0.2&train_shift=noise:0.1");
    let rows = bench.step(9).rows();
    assert_eq!(bench.ask(Command::Reset).step(9).rows(), rows);
    bench.ask(Command::Act { entry: None, action: setting("seed", 1) });
    assert_eq!(bench.run(0).1.now.step, 0);
    assert_ne!(bench.step(9).rows(), rows);
}

#[test]
fn reset_keeps_the_changes_made_by_hand_as_settings() {
    let mut bench = Bench::tiny("");
    bench.step(3).act("norm=ln").ask(Command::Reset).step(4);
    assert_eq!(bench.rows(), Bench::tiny("norm=ln").step(4).rows());
}

#[test]
fn runs_that_differ_in_norm_start_from_the_same_convolutions() {
    let mut bench = Bench::tiny("run=a&run=b&norm=fixed,bcn:2,sn&sigma_mu=1");
    let (a, b) = (bench.weights(0), bench.weights(1));
    assert!(a.keys().filter(|name| !name.contains(".norm.")).all(|name| a[name] == b[name]));
}

#[test]
fn threads_pauses_probes_and_the_inspector_leave_the_bits_alone() {
    let train = |threads: usize, keys: &'static str, pieces: &'static [u64]| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut bench = Bench::on(cpu(), experiment(&format!("norm=bn,sn,gn+ws&probe_size=40&{keys}")));
            for steps in pieces {
                let run = bench.run(0).0.id;
                bench.step(*steps).ask(Command::Watch(Some(Watch { run, layer: 2, image: 0 })));
            }
            bench.weights(0)
        })
    };
    assert_eq!(
        train(1, "", &[12]),
        train(3, "probe_every=1&measure=batch,recalibrated,percentiles&estimate_noise=0.3", &[5, 1, 6])
    );
}

#[test]
fn the_saved_experiment_replays_a_session() {
    let mut bench = Bench::tiny("steps=16");
    bench
        .step(3)
        .act("norm=sn,gn:2 batch=6")
        .step(4)
        .act("recalibrate")
        .ask(Command::Fork { entry: 0, cell: Vec::new(), action: Some(action("optimizer=adam lr=0.01")) })
        .finish();
    let saved = bench.0.history.replay();
    for replayed in [experiment(&saved.to_link()), Experiment::from_toml(&saved.to_toml()).unwrap()] {
        let mut replay = Bench::finished(replayed);
        assert_eq!([replay.weights(0), replay.weights(1)], [bench.weights(0), bench.weights(1)]);
    }
}

#[test]
fn saved_weights_start_another_run() {
    let mut bench = Bench::tiny("norm=bcn:2,sn,fixed,gn:2&sigma_mu=1");
    let (bytes, loss) = (bench.step(5).file(0), bench.probe(0).overall(Metric::TestLoss));
    let mut resumed = Bench::empty(cpu());
    let folder = tempfile::tempdir().unwrap();
    let path = written(&folder, "w", &bytes);
    let open = |keys: &str| Command::Open(experiment(&format!("{TINY}&init={}&seed=9&{keys}", path.display())));
    assert_eq!(resumed.ask(open("norm=bcn:2,sn,fixed,gn:2")).probe(0).overall(Metric::TestLoss), loss);
    assert_eq!(
        resumed.ask(open("norm=ln")).weights(0)["layers.0.norm.weight"],
        tensors(&bytes)["layers.0.norm.batch_weight"]
    );
    assert_eq!(resumed.0.notices, ["w was saved with norm bcn:2,sn,fixed,gn:2, and this run has norm ln."]);
    assert!(resumed.refusal(open("widths=8,10")).contains("was saved with widths 6,10"));
    assert!(resumed.refusal(open("widths=8,10")).contains("`layers.0.conv.weight` has shape [6, 1, 3, 3]"));
    assert!(resumed.refusal(open("blocks=3")).contains("layers.2.conv.weight"));
}

#[test]
fn a_run_is_endless_only_on_a_constant_rate_with_no_steps() {
    let last_step = |keys| Bench::tiny(keys).run(0).0.last_step;
    assert_eq!(
        [last_step(""), last_step("steps=7"), last_step("schedule=cosine"), last_step("images=10")],
        [None, Some(7), Some(600), Some(3)]
    );
    let mut bench = Bench::tiny("steps=7");
    assert_eq!((&bench.step(50).run(0).0.status.clone(), bench.probe(0).step), (&Status::Finished, 7));
}

#[test]
fn the_inspector_agrees_with_the_probe() {
    for backend in [cpu(), gpu()] {
        let mut bench = Bench::on(backend, experiment(&format!("{TINY}&net=resnet&blocks=1&norm=bcn:2,bn")));
        let run = bench.step(8).run(0).0.id;
        bench.ask(Command::Watch(Some(Watch { run, layer: 2, image: 3 })));
        let (inspection, channels) = (&bench.0.history.inspection.as_ref().unwrap().1, &bench.probe(0).channels[1]);
        for (index, channel) in channels.iter().enumerate() {
            let numbers = inspection.transforms[index][0];
            assert!(
                (numbers.mean - channel.running_mean).abs() < 1e-4
                    && (numbers.deviation / channel.running_deviation - 1.0).abs() < 1e-3
            );
            for (percentile, value) in [0.01, 0.2, 0.5, 0.8, 0.99].into_iter().zip(inspection.after[index]) {
                assert!(
                    (value > 0.0) == (channel.firing > 1.0 - percentile)
                        || (channel.firing - 1.0 + percentile).abs() < 0.01
                );
            }
        }
        assert_eq!((inspection.image, inspection.label, inspection.maps.1.len()), (3, 1, 6 * 14 * 14));
    }
}

#[test]
fn changes_at_one_step_replay_as_they_were_made_by_hand() {
    for (keys, step, changes) in [
        ("net=resnet&zero_init_residual=true", 0, &["norm=bcn:2"][..]),
        ("norm=sn&optimizer=adam&lr=0.01", 3, &["norm=bn", "norm=sn"]),
        ("norm=bcn:2", 2, &["norm=bcn:1", "optimizer=adam lr=0.01", "norm=bcn:2"]),
    ] {
        let mut by_hand = Bench::tiny(keys);
        changes.iter().fold(by_hand.step(step), |bench, change| bench.act(change)).step(4);
        let mut replayed = Bench::on(cpu(), by_hand.0.history.roster.experiment.clone());
        assert!(replayed.step(step + 4).file(0) == by_hand.file(0), "{keys}");
    }
}

#[test]
fn the_advice_after_divergence_fits_the_cause_and_mends_it() {
    for (keys, advice) in [
        ("norm=none+ws&blocks=4", "Nothing normalizes after Weight Standardization"),
        ("norm=bn+ws&batch_statistics=false&update_estimates=false&blocks=4", "`batch_statistics` off"),
        ("norm=none&net=resnet&blocks=60&lr=0.001", "the rate is not the cause"),
        ("norm=none&changes=6:lr=0.05;7:lr=1e4", "lower `lr`"),
    ] {
        let mut bench = Bench::tiny(&format!("lr=0.01&{keys}"));
        let info = bench.step(30).run(0).0.clone();
        assert!(
            normscope::findings::cure(&info).is_some_and(|cure| cure.advice.contains(advice)),
            "{keys}: {:?}",
            info.status
        );
        if !advice.contains("lr") {
            assert_eq!(bench.ask(Command::Recover(info.id)).step(30).run(0).0.status, Status::Running, "{keys}");
        }
    }
}

#[test]
fn the_default_batch_fits_a_small_set_and_another_is_refused_with_a_way_out_that_exists() {
    let (folder, set) = (tempfile::tempdir().unwrap(), crate::imports::Set::new(8, 1, 7, 1));
    let data = format!("data={}", written(&folder, "few.csv", set.csv()).display());
    let mut bench = Bench::on(cpu(), experiment(&data));
    assert_eq!(bench.step(2).run(0).0.settings.batch, 18);
    assert!(bench.0.notices[0].contains("only 18 training images"));
    assert!(
        bench.refusal(Command::Open(experiment(&format!("{data}&batch=20")))).ends_with("18 training images; lower it")
    );
    assert!(bench.refusal(Command::Open(experiment("train_size=8&batch=20"))).ends_with("raise `train_size`"));
}
