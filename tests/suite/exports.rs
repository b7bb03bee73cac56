//! Plots, their numbers and PyTorch code, as `normscope run` writes them.

use std::fs;

use itertools::Itertools;
use normscope::client::{Export, UserAction};
use normscope::view::{Panel, Plot};

use crate::{support::*, user::*};

const NAME: &str = "=1+&'x";

fn run(link: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (code, text) =
        normscope(&folder, &["run", &format!("#{TINY}&steps=8&{link}"), "--out", ".", "--backend", "cpu"]);
    assert!(code == Some(0) || text.contains("diverged"), "{text}");
    folder
}

/// Parses every picture, and returns their names.
fn pictures(folder: &tempfile::TempDir) -> Vec<String> {
    let paths = fs::read_dir(folder.path().join("plots")).unwrap().map(|entry| entry.unwrap().path());
    let checked = paths.filter(|path| path.extension().unwrap() == "svg").map(|path| {
        let text = fs::read_to_string(&path).unwrap();
        let attributes = roxmltree::Document::parse(&text)
            .unwrap()
            .descendants()
            .flat_map(|node| node.attributes().map(|attribute| attribute.value().to_owned()))
            .join(" ");
        assert!(
            !attributes.contains("NaN") && !attributes.contains("inf") && path.with_extension("csv").exists(),
            "{}",
            path.display()
        );
        path.file_stem().unwrap().to_str().unwrap().to_owned()
    });
    checked.sorted().collect()
}

#[test]
fn every_plot_is_written_with_the_numbers_that_were_recorded() {
    let folder = run("measure=batch,percentiles&run=%3D1%2B%26'x&norm=sn,bn&run=sweep&sweep=lr=0.1|0.2;batch=2|4");
    let names = pictures(&folder);
    for plot in normscope::plots::PLOTS.iter().map(|(name, _)| *name).chain(["esm_deviation", "sweep_test_accuracy"]) {
        assert!(names.iter().any(|name| name == plot), "{plot} is not in {names:?}");
    }
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let svg = read("plots/esm.svg");
    let texts = roxmltree::Document::parse(&svg)
        .unwrap()
        .descendants()
        .filter_map(|node| Some(node.text()?.to_owned()))
        .collect_vec();
    assert!(
        [NAME, "Estimation shift", "layer", "relative ESM"].iter().all(|text| texts.iter().any(|own| own == text)),
        "{texts:?}"
    );
    let recorded = read("metrics.csv")
        .lines()
        .find_map(|line| Some(line.strip_prefix(&format!("'{NAME},8,3,esm_relative,"))?.to_owned()))
        .unwrap();
    assert!(read("plots/esm.csv").contains(&format!("relative ESM by layer,'{NAME}: esm_relative,3,{recorded},,\n")));
    assert_eq!(read("plots/proximity.csv").matches(",channel ").count(), 5 * (6 + 6 + 10 + 10), "a map for each run");
    assert!(read(&format!("{NAME}/model.py")).contains("SETTINGS = \"name==1+%26%27x&"));
}

#[test]
fn plots_survive_divergence_and_an_empty_history() {
    for keys in ["norm=none&lr=1e9", "norm=fixed&sigma_sigma=10&blocks=8", "steps=0"] {
        assert!(pictures(&run(keys)).len() >= 5, "{keys}");
    }
}

#[test]
fn the_app_exports_what_the_command_line_does() {
    let (folder, mut user) = (run(""), User::at(&format!("{TINY}&steps=8")));
    user.handle(UserAction::PlayOrPause).wait();
    for (export, name, path) in [
        (
            UserAction::SavePicture(Plot::Panel(Panel::StatDiff), normscope::export::Format::Svg),
            "statdiff.svg",
            "plots/statdiff.svg",
        ),
        (UserAction::Save(Export::PlotCsv(Plot::Panel(Panel::Loss))), "loss.csv", "plots/loss.csv"),
        (UserAction::Save(Export::PyTorch), "model.py", "run/model.py"),
    ] {
        assert_eq!(user.handle(export).download(name), fs::read(folder.path().join(path)).unwrap(), "{name}");
    }
}

/// `tests/reference/check_export.py` runs such files in PyTorch, this one included.
#[test]
fn the_pytorch_code_is_the_code_that_was_checked_and_has_only_the_layers_in_use() {
    let code = |keys: &str| fs::read_to_string(run(keys).path().join("run/model.py")).unwrap();
    let expected = fs::read_to_string(root().join("tests/fixtures/exported_model.py.txt")).unwrap();
    assert_eq!(
        code(
            "net=resnet&blocks=4&dropout=0,0.1&norm=bn,ln,in,gn:2+ws,sn,sn-micro,bcn:2,bcn-micro:2,fixed,ghost:2,rms,ibn,none"
        ),
        expected
    );
    let classes = |keys: &str| {
        code(keys).lines().filter_map(|line| Some(line.strip_prefix("class ")?.split('(').next()?.to_owned())).join(" ")
    };
    assert_eq!(classes("norm=bn,gn:2"), "Layer Net");
    assert_eq!(classes("norm=sn"), "Affine ComposedNorm2d Layer Net");
}
