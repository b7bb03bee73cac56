//! Forks, undo, seeds, sweeps and scrubbing.

use normscope::{
    experiment::Value,
    lab::Command,
    record::{Metric, Status},
};
use pollster::block_on;

use crate::support::*;

#[test]
fn a_fork_races_from_the_same_weights_and_batches() {
    for backend in [cpu(), gpu()] {
        let mut bench = Bench::on(backend.clone(), experiment(TINY));
        bench
            .step(5)
            .ask(Command::Fork { entry: 0, cell: Vec::new(), action: None })
            .ask(Command::Fork { entry: 0, cell: Vec::new(), action: Some(action("norm=ln")) })
            .step(5);
        assert_eq!(bench.weights(0), bench.weights(1));
        assert_eq!(bench.weights(2), Bench::on(backend, experiment(TINY)).step(5).act("norm=ln").step(5).weights(0));
        assert_eq!(bench.run(2).1.probes[..3], bench.run(0).1.probes[..3], "a fork keeps its past");
        assert_eq!(bench.ask(Command::Remove { entry: 1 }).run(1).0.name, "run fork 2");
    }
}

#[test]
fn undo_returns_to_the_moment_before_the_change() {
    let (mut bench, mut control) = (Bench::tiny(""), Bench::tiny(""));
    bench.step(5).act("recalibrate").step(2).act("norm=sn").step(6).ask(Command::Fork {
        entry: 0,
        cell: Vec::new(),
        action: None,
    });
    bench.ask(Command::Undo).ask(Command::Undo).ask(Command::Undo).step(5);
    assert_eq!((bench.rows(), bench.weights(0)), (control.step(5).step(5).rows(), control.weights(0)));
    assert!(bench.refusal(Command::Undo).contains("no change"));
}

#[test]
fn runs_keep_in_step_by_images_seen() {
    let mut bench = Bench::tiny("run=small&batch=2&run=large&batch=16");
    bench.step(3);
    assert_eq!([bench.run(0).1.now.step, bench.run(1).1.now.step], [24, 3]);
    bench.ask(Command::Play);
    for _ in 0..8 {
        block_on(bench.0.tick());
        assert!(bench.run(0).1.now.images.abs_diff(bench.run(1).1.now.images) < 16);
    }
}

#[test]
fn each_seed_is_the_run_that_seed_gives_alone() {
    let mut bench = Bench::tiny("seed=4&seeds=3");
    assert_eq!(bench.step(3).run(2).0.name, "run seed=6");
    assert_eq!(bench.weights(2), Bench::tiny("seed=6").step(3).weights(0));
}

#[test]
fn a_sweep_marks_a_diverged_cell_and_goes_on() {
    let mut bench = Bench::tiny("steps=12&sweep=lr=1e6|0.01;norm=none|gn:2");
    let statuses: Vec<_> = bench
        .finish()
        .0
        .history
        .runs()
        .map(|(info, _)| (info.name.clone(), matches!(info.status, Status::Diverged { .. })))
        .collect();
    assert_eq!(
        (statuses[0].0.as_str(), statuses[0].1, statuses[3].0.as_str(), statuses[3].1),
        ("run lr=1000000 norm=none", true, "run lr=0.01 norm=gn-2", false)
    );
    assert_eq!(bench.weights(3), Bench::tiny("lr=0.01&norm=gn:2").step(12).weights(0));
}

#[test]
fn a_cancelled_sweep_stops() {
    let mut bench = Bench::tiny("steps=100000&sweep=lr=0.01|0.02|0.03");
    bench.ask(Command::Play);
    block_on(bench.0.tick());
    let roster = &bench.ask(Command::CancelSweep).0.history.roster;
    assert!(!roster.playing && roster.runs.iter().all(|run| run.status == Status::Cancelled));
}

#[test]
fn scrubbing_finds_the_probe_of_that_moment() {
    let mut bench = Bench::tiny("");
    let history = bench.step(14).run(0).1;
    assert_eq!([Some(0), Some(9 * 4), None].map(|images| history.probe_at(images).unwrap().step), [0, 8, 14]);
}

#[test]
fn the_noise_floor_is_the_shift_that_true_estimates_would_show() {
    // With frozen weights and estimates from all 4,096 training images, the first layer's shift is sampling noise alone.
    let of = |probe_size: usize, metric| {
        let mut bench = Bench::tiny(&format!(
            "train_size=4096&batch=64&recalibrate_size=4096&widths=16&blocks=1&seeds=4&probe_size={probe_size}"
        ));
        bench.act("recalibrate").last("run", metric)
    };
    let (few, many) = (of(32, Metric::EsmRelativeFloor), of(512, Metric::EsmRelativeFloor));
    assert!((3.0..5.5).contains(&(few / many)), "16 times the images give a quarter of the noise: {few}, {many}");
    assert!((0.1..3.0).contains(&(of(32, Metric::EsmRelative) / few)));
}

#[test]
fn batch_average_over_every_image_gives_the_first_layer_its_exact_statistics() {
    for backend in [cpu(), gpu()] {
        let mut bench =
            Bench::on(backend, experiment(&format!("{TINY}&probe_on=train&probe_size=64&measure=recalibrated")));
        let promised = bench.step(6).probe(0).overall(Metric::TestAccuracyRecalibrated);
        let probe = bench.act("recalibrate").probe(0);
        assert!(probe.value(Some(1), Metric::EsmRelative).unwrap() < 1e-5);
        assert_eq!(probe.overall(Metric::TestAccuracy), promised);
    }
}

#[test]
fn a_zero_start_silences_each_block() {
    let weights = Bench::tiny("net=resnet&blocks=1&zero_init_residual").weights(0);
    let is_zero = |name: &str| weights[&format!("{name}.norm.weight")].1.iter().all(|scale| *scale == 0.0);
    assert_eq!(
        ["layers.0", "layers.1", "layers.2", "layers.4", "shortcuts.0"].map(is_zero),
        [false, false, true, true, false]
    );
}

#[test]
fn mending_or_restarting_one_run_leaves_the_others_alone() {
    let mut bench = Bench::tiny("run=calm&run=wild&norm=none&changes=2:lr=1e6");
    let calm = bench.step(10).weights(0);
    assert!(bench.run(1).0.status.trouble().is_some());
    bench.ask(Command::Act { entry: Some(1), action: action("lr=0.01") });
    assert_eq!((&bench.run(1).0.status, bench.run(1).1.now.step), (&Status::Running, 0));
    bench.ask(Command::Act { entry: Some(1), action: setting("blocks", 1) });
    assert_eq!((bench.run(1).1.now.step, bench.run(0).1.now.step, bench.weights(0)), (0, 10, calm));
    // The change that it diverged after stays dropped.
    let settings = bench.step(10).0.history.roster.experiment.runs[1].clone();
    assert_eq!((settings.lr, settings.changes.show(), &bench.run(1).0.status), (0.01, String::new(), &Status::Running));
}

#[test]
fn an_edit_that_could_only_lose_results_is_refused() {
    let edit = |text| Command::Act { entry: None, action: action(text) };
    assert!(Bench::tiny("sweep=batch=2|4").refusal(edit("batch=8")).contains("`batch` is swept"));
    assert!(Bench::tiny("").step(9).refusal(edit("steps=5")).contains("raise `steps` first"));
}

#[test]
fn steps_and_images_are_counted_through_a_change_of_batch() {
    let mut bench = Bench::tiny("images=100&changes=10:batch=2");
    assert_eq!(bench.step(20).run(0).1.now.step, 20);
    assert_eq!(bench.act("batch=8").finish().run(0).1.now.images, 100);
    assert_eq!(Bench::tiny("sweep=lr=0.01|0.02").step(7).probe(0).step, 7);
}

#[test]
fn a_file_that_changed_under_its_name_is_read_again() {
    let (mut bench, folder) = (Bench::tiny(""), tempfile::tempdir().unwrap());
    for seed in [1, 2] {
        let bytes = Bench::tiny(&format!("seed={seed}")).file(0);
        let action = setting("init", written(&folder, "w", &bytes).display());
        assert_eq!(bench.ask(Command::Act { entry: None, action }).file(0), bytes);
    }
}
