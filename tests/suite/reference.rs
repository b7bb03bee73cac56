//! Against values that PyTorch made in double precision (`tests/reference/make_fixtures.py`).

use std::{collections::HashMap, fs, path::Path};

use normscope::backend::Backend;

use crate::support::*;

type Key = (u64, Option<u16>, String);

fn tolerance(metric: &str, expected: f32) -> f32 {
    // These count events, so one value on the other side of a threshold moves them by a whole step.
    match metric {
        _ if metric.starts_with("test_accuracy") => 0.03,
        _ if metric.starts_with("test_miou") => 0.01,
        "dead_fraction" | "dead_fraction_exact" => 0.03,
        "proximity" | "proximity_exact" => 0.005,
        "lr" => 1e-6 * expected,
        _ => 2e-4 + 5e-3 * expected.abs(),
    }
}

fn check(folder: &Path, backend: Backend) {
    let case = format!("{} on {}", folder.file_name().unwrap().display(), backend.detail());
    let experiment = from_file(&folder.join("case.toml"));
    let has_changes = !experiment.runs[0].changes.is_empty();
    let mut bench = Bench::on(backend, experiment);
    let rows = bench.finish().0.history.rows();
    let actual: HashMap<Key, f32> = rows.map(|row| ((row.step, row.layer, row.metric.to_owned()), row.value)).collect();
    let mut reader = csv::Reader::from_path(folder.join("metrics.csv")).unwrap();
    let records = reader.deserialize::<(String, u64, Option<u16>, String, f32)>().map(Result::unwrap);
    let expected: HashMap<Key, f32> =
        records.map(|(_, step, layer, metric, value)| ((step, layer, metric), value)).collect();
    for (key, want) in &expected {
        let got = actual.get(key).copied().unwrap_or(f32::NAN);
        assert!((got - want).abs() <= tolerance(&key.2, *want), "{case}: {key:?} is {got}, not {want}");
    }
    for key in actual.keys() {
        assert!(expected.contains_key(key), "{case}: {key:?} should be absent");
    }

    let [start, expected] =
        ["start", "weights"].map(|name| tensors(&fs::read(folder.join(format!("{name}.safetensors"))).unwrap()));
    let actual = bench.weights(0);
    assert_eq!(actual.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>(), "{case}");
    for (name, (shape, want)) in &expected {
        assert_eq!(&actual[name].0, shape, "{case}: {name}");
        // Judged against the update, since a wrong gradient barely moves a weight.
        let kept = start.get(name).filter(|tensor| &tensor.0 == shape).map(|tensor| distance(&tensor.1, want));
        // What a swap adds starts at 0 or 1, and may take the name of what it replaces.
        let rounded: Vec<f32> = want.iter().map(|value| value.round()).collect();
        let added = has_changes.then(|| distance(&rounded, want));
        let update = kept.into_iter().chain(added).reduce(f64::min).unwrap();
        let error = distance(&actual[name].1, want);
        assert!(
            error <= 0.02 * update + 1e-6 * (1.0 + norm(want)),
            "{case}: {name} is off by {error} on an update of {update}"
        );
    }
}

#[test]
fn every_metric_and_tensor_agrees_with_pytorch_on_every_backend() {
    let entries = fs::read_dir(root().join("tests/fixtures")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), 27);
    for (folder, backend) in itertools::iproduct!(&folders, every_backend()) {
        check(folder, backend);
    }
}

#[test]
fn the_defaults_with_a_cosine_schedule_reach_78_percent() {
    let accuracy = Bench::finished(experiment("schedule=cosine")).accuracy(0);
    assert!(accuracy >= 0.78, "{accuracy}");
}
