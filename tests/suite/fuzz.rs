//! Our own parsers on mangled input. Each must answer or refuse, and never panic. `NORMSCOPE_LONG=1` tries far more.

use std::panic::{AssertUnwindSafe, catch_unwind};

use normscope::{
    client::{Opening, Part},
    data::Feed,
    experiment::Experiment,
    lesson::Document,
    model::Model,
    net::Architecture,
    norm::Norm,
    view::Link,
};
use rand::RngExt;

use crate::{imports::Set, lessons::LESSON, support::*};

const TOKENS: [&str; 30] = [
    "",
    "0",
    "-1",
    "1e309",
    "nan",
    "18446744073709551615",
    "4294967296",
    "65536",
    "é",
    "\u{fffd}",
    "İ",
    " ",
    "\n",
    "{",
    "}",
    ":",
    ";",
    "=",
    "|",
    "&",
    ",",
    "%",
    "%FF",
    "+ws",
    "\"",
    "[[step]]",
    "run=",
    " layer ",
    "<",
    "\0",
];

fn mangled(rng: &mut impl rand::Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.random_range(1..4) {
        // Headers come first, and matter most.
        let reach = if rng.random_bool(0.3) { bytes.len().min(20) } else { bytes.len() };
        let start = rng.random_range(0..=reach);
        let end = (start + rng.random_range(0..6)).min(bytes.len());
        let piece = match rng.random_range(0..8) {
            0 => (start..end).map(|_| pick(rng, &[0, 1, 3, 0x7f, 0xff])).collect(),
            1 => (start..end).map(|_| rng.random()).collect(),
            2 => bytes[rng.random_range(0..=start)..start].iter().take(40).copied().collect(),
            3 if rng.random_bool(0.3) => return bytes[..start].to_vec(),
            _ => pick(rng, &TOKENS).as_bytes().to_vec(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

/// `parse` says whether it took the input. Some must be taken and some refused, or the test would prove little.
fn fuzz(samples: &[&[u8]], count: usize, parse: impl Fn(&[u8]) -> bool) {
    let (mut rng, mut outcomes) = (rng(1), [0; 2]);
    for sample in samples.iter().cycle().take(rounds(count, 200 * count)) {
        let input = mangled(&mut rng, sample);
        let taken = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        outcomes[usize::from(taken.unwrap_or_else(|_| panic!("it panicked on {}", input.escape_ascii())))] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}

#[test]
fn normalizer_names() {
    fuzz(&[b"gn:4+ws", b"BatchNorm2d", b"bcn-micro:16 ws", b"ghost:2"], 20_000, |bytes| {
        let Ok(norm) = String::from_utf8_lossy(bytes).parse::<Norm>() else { return false };
        assert_eq!(norm.to_string().parse::<Norm>().unwrap(), norm);
        norm.describe(16).is_ok()
    });
}

#[test]
fn links() {
    let samples = [
        "v=1&widths=4,6&blocks=2&norm=gn:2+ws,bn&changes=5:lr=0.1%20batch=2;9:recalibrate&run=a&seed=3&run=b&test_shift=noise:0.5&at=3.5",
        "sweep=batch=2|4;norm=bn|ln&seeds=2&images=64&show=esm,training&lock=lr&toggled=1,2&layer=3&scrub=9&current=2",
        "lesson=2&homework&theme=dark",
    ];
    fuzz(&samples.map(str::as_bytes), 6000, |bytes| {
        let Ok(link) = Link::parse(&String::from_utf8_lossy(bytes)) else { return false };
        assert_eq!(Link::parse(&link.fragment()).unwrap().fragment(), link.fragment());
        let shape = normscope::data::ImageShape { height: 9, width: 9, channels: 1 };
        for spec in link.experiment.iter().flat_map(Experiment::expand).flatten().take(4) {
            spec.settings.over_time().iter().for_each(|settings| _ = Architecture::new(settings, shape, 3));
        }
        Opening::of_link(link, Document::Experiment(Experiment::default()), Vec::new(), true).is_ok()
    });
}

#[test]
fn lessons() {
    let bench = Bench::tiny("name=A");
    fuzz(&[LESSON.as_bytes()], 6000, |bytes| {
        let Ok(Document::Lesson(lesson)) = Document::parse(&String::from_utf8_lossy(bytes), Architecture::sites_of)
        else {
            return false;
        };
        for step in lesson.steps {
            step.checks.iter().for_each(|check| _ = (check.holds(&bench.0.history), check.written(&bench.0.history)));
            assert!(!Part::Markdown(step.text).html().contains("<script"));
        }
        true
    });
}

#[test]
fn data_files() {
    let (grey, colour) = (Set::new(3, 1, 2, 1), Set::new(32, 3, 2, 1));
    let table = vec![("a.csv".to_owned(), grey.csv().into_bytes())];
    let arrays = vec![
        ("x.npy".to_owned(), npy("<i2", true, &[4, 2, 2], &[1; 32])),
        ("y.npy".to_owned(), npy("|b1", false, &[4, 2], &[1, 0, 0, 1, 1, 0, 0, 1])),
    ];
    for files in
        [grey.idx("train"), colour.cifar("data_batch_1.bin", &[]), colour.cifar("train.bin", &[1]), table, arrays]
    {
        for index in 0..files.len() {
            fuzz(&[&files[index].1], 1500, |bytes| {
                let mut files = files.clone();
                files[index].1 = bytes.to_vec();
                read_files(files).map(|dataset| (dataset.preview(), Feed::new(dataset.into(), None))).is_ok()
            });
        }
    }
}

#[test]
fn checkpoints() {
    let sample = Bench::tiny("widths=2&blocks=1").file(0);
    fuzz(&[&sample], 6000, |bytes| {
        let model = Model::read(normscope::data::Files::in_memory(vec![("m".to_owned(), bytes.to_vec())]));
        model.map(|model| normscope::model::Checkpoints { model, truth: None }.record()).is_ok()
    });
}
