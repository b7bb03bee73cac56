//! The whole lab as one file.

use std::{fs, path::Path};

use normscope::{
    client::{Export, UserAction},
    experiment::{Setting, edit},
    lab::Command,
    record::{Probe, Status},
    view::Page,
};
use pollster::block_on;

use crate::{support::*, user::*};

pub fn restored(path: &Path) -> Bench {
    let mut bench = Bench::empty(cpu());
    bench.ask(restore(path));
    bench
}

pub fn saved(bench: &mut Bench) -> Vec<u8> {
    block_on(bench.0.ask(Command::Save)).unwrap().unwrap()
}

#[test]
fn a_resumed_lab_continues_exactly_as_the_unbroken_one() {
    let keys = "net=resnet&norm=bn,sn,bcn:2+ws,fixed&sigma_mu=1&dropout=0.1&train_shift=noise:0.2&optimizer=adam&lr=0.01&seeds=2&changes=30:batch=8";
    let (mut bench, folder) = (Bench::tiny(keys), tempfile::tempdir().unwrap());
    bench
        .step(5)
        .act("norm=gn:2,sn")
        .step(6)
        .ask(Command::Fork { entry: 0, cell: Vec::new(), action: Some(action("recalibrate")) })
        .step(3);
    let mut resumed = restored(&written(&folder, "a.normscope", saved(&mut bench)));
    // A fork's early probes were taken under its parent's name, which the file does not repeat.
    let probes = |bench: &Bench| {
        let unnamed = |probe: &Probe| Probe {
            settings: probe.settings.with(&[Setting::Name(String::new())]).into(),
            ..probe.clone()
        };
        bench.run(3).1.probes.iter().map(unnamed).collect::<Vec<_>>()
    };
    assert_eq!((resumed.rows(), probes(&resumed)), (bench.rows(), probes(&bench)));
    assert_eq!(resumed.step(25).rows(), bench.step(25).rows());
    assert_eq!(saved(&mut resumed), saved(&mut bench));
    assert_eq!(resumed.ask(Command::Reset).step(4).rows(), bench.ask(Command::Reset).step(4).rows());
}

#[test]
fn a_diverged_run_can_still_go_back_once_reopened() {
    let (mut bench, folder) = (Bench::tiny("norm=none&changes=6:lr=1e6"), tempfile::tempdir().unwrap());
    let mut resumed = restored(&written(&folder, "a.normscope", saved(bench.step(20))));
    assert!(matches!(resumed.run(0).0.status, Status::Diverged { .. }) && resumed.rows() == bench.rows());
    assert_eq!(resumed.act("lr=0.01").step(9).rows(), bench.act("lr=0.01").step(9).rows());
}

#[test]
fn the_command_line_resumes_a_lab_that_has_moved_with_its_data() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(root().join("tests/fixtures/colour.npz"), folder.path().join("set.npz")).unwrap();
    let run = |more: &[&str]| normscope(&folder, &[&["run", "--backend", "cpu"], more].concat());
    for (steps, out) in [("4", "half"), ("8", "whole")] {
        assert_eq!(run(&[&format!("#{TINY}&data=set.npz"), "--steps", steps, "--out", out]).0, Some(0));
    }
    fs::rename(folder.path().join("set.npz"), folder.path().join("half/set.npz")).unwrap();
    let resume = ["half/lab.normscope", "--steps", "8", "--out", "resumed"];
    assert_eq!(run(&resume).0, Some(0));
    for file in ["metrics.csv", "run/weights.safetensors"] {
        assert_eq!(
            fs::read(folder.path().join("resumed").join(file)).unwrap(),
            fs::read(folder.path().join("whole").join(file)).unwrap()
        );
    }
    fs::copy(folder.path().join("half/lab.normscope"), folder.path().join("whole/moved.normscope")).unwrap();
    assert_eq!(run(&["whole/moved.normscope", "--data", "half/set.npz", "--out", "x"]).0, Some(0));
    assert!(run(&["half/lab.normscope", "--blocks", "3", "--out", "x"]).1.contains("`blocks` cannot change"));
    fs::copy(root().join("tests/reference/fashion.npz"), folder.path().join("half/set.npz")).unwrap();
    assert!(run(&resume).1.contains("not the data that this lab was trained on"));
}

#[test]
fn a_lab_keeps_its_view_and_a_bad_one_is_refused_by_name() {
    let (mut user, folder) = (User::at(TINY), tempfile::tempdir().unwrap());
    user.handle(UserAction::Command(Command::Step(5)))
        .handle(UserAction::View(vec![edit("tab", "diagnosis")]))
        .handle(UserAction::Save(Export::Lab));
    let (bytes, mut other) = (user.download("lab.normscope"), User::at("widths=4&probe_size=4"));
    let (before, mut flipped) = (other.rows(), bytes.clone());
    flipped[bytes.len() / 2] ^= 1;
    for (bad, expected) in [
        (
            [b"normscope lab 3", &bytes[15..]].concat(),
            "bad.normscope: this lab is in format version 3, from a newer normscope",
        ),
        (bytes[..bytes.len() - 3].to_vec(), "damaged or incomplete"),
        (flipped, "damaged or incomplete"),
        (b"steps = 3".to_vec(), "not a saved lab"),
    ] {
        let message =
            other.drop_files(&[&written(&folder, "bad.normscope", bad)]).client.messages.error.take().unwrap();
        assert!(message.contains(expected) && other.rows() == before, "{message}");
    }
    assert_eq!(other.drop_files(&[&written(&folder, "good.normscope", bytes)]).rows(), user.rows());
    assert_eq!(other.client.view.page, Page::Details);
}

/// `lab-1.csv` is the metrics of the same experiment, trained without a break for 4 more steps. Other machines' digits drift.
#[test]
fn a_lab_of_each_format_version_opens_whole() {
    let mut bench = restored(&root().join("tests/fixtures/lab-1.normscope"));
    let expected = fs::read_to_string(root().join("tests/fixtures/lab-1.csv")).unwrap();
    let mut rows = bench.act("steps=12").finish().rows();
    // The rate and the layers' exact metrics are newer than that file.
    rows.retain(|(_, _, layer, metric, _)| *metric != "lr" && (layer.is_none() || !metric.ends_with("_exact")));
    assert_eq!(rows.len(), expected.lines().count() - 1);
    for ((run, step, layer, metric, bits), line) in rows.into_iter().zip(expected.lines().skip(1)) {
        let (key, value) = line.rsplit_once(',').unwrap();
        let (actual, value) = (f32::from_bits(bits), value.parse::<f32>().unwrap());
        assert_eq!(key, format!("{run},{step},{},{metric}", layer.map_or(String::new(), |layer| layer.to_string())));
        assert!(
            if step <= 8 { actual == value } else { (actual - value).abs() <= 1e-3 + 1e-2 * value.abs() },
            "{line}: {actual}"
        );
    }
}
