//! Tables and figures, from the command line.

use std::fs::{read, read_to_string};

use itertools::Itertools;
use normscope::{experiment::Value, view::Panel};
use tempfile::TempDir;

use crate::support::*;

fn trained(keys: &str) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let (code, text) =
        normscope(&folder, &["run", &format!("#{TINY}&steps=8&{keys}"), "--out", "out", "--backend", "cpu"]);
    assert_eq!(code, Some(0), "{text}");
    (folder, text)
}

fn rows(folder: &TempDir, file: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(folder.path().join("out").join(file)).unwrap();
    reader.into_records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

/// The words of a picture, and its size.
fn words(folder: &TempDir, file: &str) -> (String, [String; 2]) {
    let svg = read_to_string(folder.path().join(file)).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let size = ["width", "height"].map(|side| document.root_element().attribute(side).unwrap().to_owned());
    (document.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text()).join("\n"), size)
}

#[test]
fn the_summary_has_t_intervals_and_pairs_its_differences_by_seed() {
    let (folder, text) = trained("seeds=3&sweep=norm=bn|ln;lr=0.01|0.1&baseline=norm=ln");
    let metrics = rows(&folder, "metrics.csv");
    let losses = |cell: &str| -> ndarray::Array1<f64> {
        let own = metrics.iter().filter(|row| row[0].starts_with(cell) && row[1] == "8" && row[3] == "test_loss");
        own.map(|row| row[4].parse().unwrap()).collect()
    };
    let own = losses("run norm=bn lr=0.1");
    let gaps = &own - &losses("run norm=ln lr=0.1");
    let reach = |values: &ndarray::Array1<f64>| 4.302_653 * values.std(1.0) / 3f64.sqrt();
    let (mean, gap) = (own.mean().unwrap(), gaps.mean().unwrap());
    let expected =
        [3.0, mean, own.std(1.0), mean - reach(&own), mean + reach(&own), gap, gap - reach(&gaps), gap + reach(&gaps)];
    let summary = rows(&folder, "summary.csv");
    assert_eq!(summary[0].join(","), "run,metric,n,mean,sd,low,high,difference,difference_low,difference_high");
    let row = summary.iter().find(|row| row[..2] == ["run norm=bn lr=0.1", "test_loss"]).unwrap();
    for (cell, want) in row[2..].iter().zip_eq(expected) {
        assert!((cell.parse::<f64>().unwrap() - want).abs() < 1e-4 * (1.0 + want.abs()), "{row:?} is not {expected:?}");
    }
    assert_eq!(text.lines().filter(|line| line.contains("norm=")).count(), 4, "{text}");
    let runs = rows(&folder, "runs.csv");
    assert_eq!(runs[0], ["run", "seed", "norm", "lr"]);
    assert!(runs[1..].iter().map(|row| &row[0]).eq(metrics[1..].iter().map(|row| &row[0]).unique()));
}

#[test]
fn one_seed_gives_no_bounds_and_a_name_stays_text_in_every_table() {
    let (folder, _) = trained("run=a_b%20%26%20100%25&run==x~y");
    assert!(
        rows(&folder, "summary.csv")[1..]
            .iter()
            .all(|row| [4, 5, 6, 8, 9].iter().all(|column| row[*column].is_empty()))
    );
    assert_eq!(rows(&folder, "runs.csv")[2][0], "'=x~y");
    let [markdown, latex] =
        ["md", "tex"].map(|ending| read_to_string(folder.path().join(format!("out/summary.{ending}"))).unwrap());
    assert!(markdown.contains(r"| a\_b \& 100% |") && markdown.contains(r"=x\~y"), "{markdown}");
    assert!(latex.contains(r"a\_b \& 100\% &") && latex.contains(r"=x\textasciitilde{}y"), "{latex}");
}

#[test]
fn a_baseline_that_names_nothing_is_refused_before_training() {
    let folder = tempfile::tempdir().unwrap();
    let (code, text) = normscope(&folder, &["run", "#run=a&run=b", "--baseline", "c", "--out", "out"]);
    assert!(code == Some(1) && text.contains("the runs are a, b") && !folder.path().join("out").exists(), "{text}");
}

#[test]
fn every_panel_can_be_drawn_from_a_saved_lab() {
    let (folder, _) = trained("sweep=norm=sn|in~ln&measure=batch,percentiles");
    let panels = Panel::ALL
        .iter()
        .filter(|panel| panel.members() == [**panel] && **panel != Panel::Model)
        .map(Value::show)
        .collect_vec();
    let (code, text) = normscope(&folder, &["plot", "out/lab.normscope", "--out", "p", "--show", &panels.join(",")]);
    assert_eq!(code, Some(0), "{text}");
    assert_eq!(folder.path().join("p").read_dir().unwrap().count(), panels.len());
    for panel in panels {
        let (words, _) = words(&folder, &format!("p/{panel}.svg"));
        assert!(words.len() > 20 && !words.contains(['`', '_']) && !words.contains("Looking"), "{panel}: {words}");
    }
    assert!(words(&folder, "p/pools.svg").0.contains("SN-micro"));
}

#[test]
fn a_figure_obeys_its_keys_and_carries_what_the_screen_knew() {
    let (folder, _) = trained(
        "seeds=2&changes=4:lr=0.01&run=first&run=second&norm=ln&show=proximity&figure=1&figure_title=A%20<b>&figure_size=700x400",
    );
    assert_eq!(folder.path().join("out/plots").read_dir().unwrap().count(), 2);
    let (maps, size) = words(&folder, "out/plots/proximity.svg");
    assert!(
        ["A <b>", "first", "second", "step 8, 2 seeds"].iter().all(|part| maps.contains(part))
            && !maps.contains("healthy"),
        "{maps}"
    );
    assert_eq!(size, ["700", "400"]);
    // The lab was saved with that view, so it gives the same picture.
    assert_eq!(normscope(&folder, &["plot", "out", "--out", "p"]).0, Some(0));
    assert_eq!(words(&folder, "p/proximity.svg"), (maps, size));
    assert_eq!(normscope(&folder, &["plot", "out", "--out", "p", "--figure", "2"]).0, Some(0));
    let (lines, _) = words(&folder, "p/proximity.svg");
    assert!(["learning rate 0.01", "range of the seeds"].iter().all(|part| lines.contains(part)), "{lines}");

    for (format, signature) in [("png", &b"\x89PNG"[..]), ("pdf", b"%PDF")] {
        assert_eq!(normscope(&folder, &["plot", "out", "--out", "p", "--format", format]).0, Some(0));
        assert!(read(folder.path().join(format!("p/proximity.{format}"))).unwrap().starts_with(signature));
    }
    let png = image::open(folder.path().join("p/proximity.png")).unwrap().into_luma8();
    assert_eq!(png.dimensions(), (1400, 800));
    assert!(png.rows().take(70).flatten().filter(|pixel| pixel[0] < 80).count() > 300, "the title is drawn");
    let (code, text) = normscope(&folder, &["plot", "out", "--out", "p", "--show", "switch"]);
    assert!(code == Some(1) && text.contains("No layer uses Switchable"), "{text}");
}

#[test]
fn a_checkpoint_is_drawn_and_a_mistyped_view_key_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let model = root().join("tests/files/plain.pt").display().to_string();
    assert_eq!(normscope(&folder, &["plot", &model, "--out", "p", "--figure-title", "Mine"]).0, Some(0));
    assert!(words(&folder, "p/model_firing.svg").0.starts_with("Mine"));
    let (code, text) = normscope(&folder, &["run", "--out", "out", "--figure-size", "big"]);
    assert!(code == Some(1) && text.contains("1280x720"), "{text}");
}
