//! The record that the Python package has `normscope record` write.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use itertools::Itertools;
use normscope::record::{FollowedRecord, Metric, RunId, Update};
use serde_json::{Value, json};

use crate::support::*;

/// Two channels of mean 1 and variance 4, whose running mean is off by `error`.
fn probe(step: u64, error: f32, layers: usize) -> Vec<u8> {
    let site = |index| json!({"name": format!("block.bn{index}"), "norm": "bn", "channels": 2, "eps": 1e-5, "mean_weights": [], "variance_weights": []});
    let request = json!({"probe": {
        "step": step, "images": 4 * step, "batch": 4, "probe_size": 8, "losses": [[step, 4 * step, 0.5]],
        "scores": {"test_accuracy": 0.75}, "sites": (0..layers).map(site).collect_vec(),
    }});
    let rows =
        [0.5, 1.0, 4.0, 0.0, 1.0, 0.5, 1.0, 4.0, 0.0, 1.0, 1.0 + error, 4.0, 0.01, 0.01].map(|value: f32| [value; 2]);
    [format!("{request}\n").into_bytes(), bytemuck::cast_slice(&rows).repeat(layers)].concat()
}

fn serve(folder: &Path, requests: &[Vec<u8>]) -> Vec<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_normscope"));
    let mut child = command
        .arg("record")
        .arg(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    _ = child.stdin.take().unwrap().write_all(&requests.concat());
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The step and the first layer's shift at each probe that stands, read in pieces of this size.
fn probes(bytes: &[u8], piece: usize) -> Vec<(u64, f32)> {
    let mut record = FollowedRecord::new(RunId(0));
    let mut all = Vec::new();
    let mut take = |update| match update {
        Update::Probed { probe, .. } => all.push((probe.step, probe.value(Some(1), Metric::EsmRelative).unwrap())),
        Update::Rewound { probes, .. } => all.truncate(probes),
        _ => {}
    };
    bytes.chunks(piece).for_each(|piece| record.read(piece, &mut take).unwrap());
    all
}

#[test]
fn a_record_cut_anywhere_opens_up_to_its_last_probe_and_a_resumed_job_appends() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("record.normscope-record");
    let answers = serve(folder.path(), &[probe(10, 1.0, 2), probe(20, 2.0, 2), probe(30, 3.0, 2)]);
    assert_eq!(answers[1]["readings"]["esm_relative/block.bn1"], 0.5);
    let bytes = std::fs::read(&file).unwrap();
    let whole = [(10, 0.5), (20, 1.0), (30, 1.5)];
    assert_eq!(probes(&bytes, 1), whole);
    assert!((1..bytes.len()).all(|end| whole[..2].starts_with(&probes(&bytes[..end], 64))));

    std::fs::write(&file, &bytes[..bytes.len() - 9]).unwrap();
    let answers = serve(folder.path(), &[probe(15, 4.0, 2), probe(25, 0.0, 3), probe(25, 0.0, 2)]);
    assert_eq!(answers[0], json!({"step": 20, "images": 80}));
    assert!(answers[2]["error"].as_str().unwrap().contains("other layers"));
    assert_eq!(probes(&std::fs::read(&file).unwrap(), 999), [(10, 0.5), (15, 2.0), (25, 0.0)]);
}

#[test]
fn a_file_that_is_no_record_of_ours_is_left_alone() {
    for (contents, cause) in
        [("my own notes on this run", "not a normscope record"), ("normscope record 7\nlater", "version 7")]
    {
        let folder = tempfile::tempdir().unwrap();
        let file = written(&folder, "record.normscope-record", contents);
        assert!(serve(folder.path(), &[])[0]["error"].as_str().unwrap().contains(cause));
        assert_eq!(std::fs::read_to_string(file).unwrap(), contents);
    }
}

#[test]
fn records_are_drawn_together_under_their_own_names() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["before", "after"] {
        serve(&folder.path().join(name), &[probe(10, 1.0, 3), probe(20, 2.0, 3)]);
    }
    let (code, text) = normscope(
        &folder,
        &["plot", "before", "after", "--out", "p", "--show", "flow,esm,proximity,statdiff,pools,findings"],
    );
    assert_eq!(code, Some(0), "{text}");
    let [flow, esm] =
        ["flow", "esm"].map(|name| std::fs::read_to_string(folder.path().join(format!("p/{name}.svg"))).unwrap());
    assert!(flow.contains("block.bn2") && esm.contains(">before<") && esm.contains(">after<"));
}

#[test]
fn a_record_of_each_format_version_opens_whole() {
    let probes = probes(&std::fs::read(root().join("tests/fixtures/record-1.normscope-record")).unwrap(), 1 << 20);
    assert!(probes.iter().all(|(_, shift)| shift.is_finite()));
    assert_eq!(probes.iter().map(|(step, _)| *step).filter(|step| *step > 1).collect_vec(), [10, 20, 30, 40, 50, 60]);
}
