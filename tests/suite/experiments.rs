//! What users type: files, links, and mistakes.

use normscope::{
    experiment::{Experiment, Key, Settings, Value},
    lab::Command,
    norm::{CATALOG, Norm},
    record::Metric,
    view::SCENES,
};

use crate::support::*;

#[test]
fn a_file_and_a_link_say_the_same() {
    let file = Experiment::from_toml("widths = [16]\nStat-Momentum = 0.9\n[[run]]\nname = 'a'\nnorm = ['gn:4+ws', 'bn']\n[[run]]\nname = 'b'\nwidths = '8, 16'").unwrap();
    assert_eq!(file, experiment("widths=16&stat_momentum=0.9&run=a&norm=gn:4+ws,bn&run=b&widths=8,16"));
    assert_eq!(experiment("norm=gn:4,bn&batch=2").to_link(), "norm=gn:4,bn&batch=2");
    assert_eq!(Experiment::from_toml("").unwrap().runs, [Settings::default()]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "name = \"é\"\r\nbatch = 2\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(from_file(&written(&folder, "saved.toml", &bytes)), experiment("name=é&batch=2"));
    }
}

#[test]
fn the_usual_spellings_of_normalizers_work() {
    let spellings = [
        ("BatchNorm2d", "bn"),
        (" group_norm : 8 ", "gn:8"),
        ("GN + WS", "gn:4+ws"),
        ("BCN_micro", "bcn-micro:4"),
        ("RMSNorm", "rms"),
        ("Layer Normalization", "ln"),
    ];
    for (typed, meant) in spellings {
        assert_eq!(typed.parse::<Norm>().unwrap().to_string(), meant);
    }
}

#[test]
fn a_mistake_is_named_with_its_way_out() {
    let cases = [
        ("stat_momentun=0.1", "Did you mean `stat_momentum`?"),
        ("learning_rate=0.1", "Did you mean `lr`?"),
        ("norm=grop", "Did you mean `gn`?"),
        ("norm=gn:0", "a whole number from 1"),
        ("norm=bn:4", "takes no count"),
        ("batch=0", "`batch`: 0 is out of range; use 1 to 65536"),
        ("batch=2.5", "`batch`: `2.5` is not a whole number"),
        ("lr=0,05", "`lr`: `0,05` is not a number; write it like 0.05"),
        ("lr=nan", "is not a number"),
        ("net=vgg", "plain, resnet, bottleneck, mlp"),
        ("widths=", "at least one width"),
        ("batch=64&train_size=32", "64 is more than the 32 training images"),
        ("net=mlp&batch=1", "layer 1 (`bn`): on a 1x1 map"),
        ("net=mlp&norm=bn,in", "layer 2 (`in`)"),
        ("net=bottleneck&cardinality=3", "the valid counts are 1, 2, 4, 8, 16"),
        ("norm=ghost:5", "the valid sizes are 1, 2, 4, 8, 16, 32"),
        ("xbn=p2", "needs `net = \"bottleneck\"`"),
        ("widths=4096,4096&blocks=200", "memory budget"),
        ("run=a&run=A", "two runs are named"),
        ("name=../out", "cannot name the run's folder"),
        ("changes=10:widths=4", "`widths` cannot change during a run"),
        ("changes=10:norm=gn:5", "do not split into 5 groups"),
        ("sweep=batch=2,4", "between bars"),
        ("data=mnist", "fashion, shapes, shapes-sketch"),
    ];
    for (link, expected) in cases {
        let message = match Experiment::from_link(link) {
            Ok(experiment) => Bench::empty(cpu()).refusal(Command::Open(experiment)),
            Err(error) => format!("{error:#}"),
        };
        assert!(message.contains(expected), "{link}: {message}");
    }
}

#[test]
fn every_shipped_experiment_opens_and_survives_both_forms() {
    assert_eq!(
        std::fs::read_dir(root().join("experiments"))
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().is_file())
            .count(),
        SCENES.len(),
        "each file is in the menu"
    );
    for scene in SCENES {
        let opened = Experiment::from_toml(scene.toml).unwrap();
        assert_eq!(
            (&experiment(&opened.to_link()), &Experiment::from_toml(&opened.to_toml()).unwrap()),
            (&opened, &opened),
            "{}",
            scene.file
        );
        assert!(
            !scene.caption().is_empty() && Bench::on(cpu(), opened).run(0).0.status.trouble().is_none(),
            "{}",
            scene.file
        );
    }
}

#[test]
fn the_docs_name_every_key_normalizer_and_metric_and_their_examples_open() {
    let [keys, concepts] = ["experiments", "concepts"]
        .map(|page| std::fs::read_to_string(root().join(format!("docs/{page}.md"))).unwrap());
    Key::ALL.iter().for_each(|key| assert!(keys.contains(&format!("`{key}`")), "{key}"));
    CATALOG.iter().for_each(|entry| assert!(concepts.contains(&format!("`{}", entry.name)), "{}", entry.name));
    Metric::ALL
        .iter()
        .for_each(|metric| assert!(concepts.contains(&format!("`{}`", metric.name())), "{}", metric.name()));
    let examples: Vec<&str> = keys.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() >= 2);
    examples.into_iter().for_each(|example| _ = Bench::on(cpu(), Experiment::from_toml(example).unwrap()));
}

#[test]
fn the_docs_name_every_view_key_panel_control_and_lesson_and_their_examples_open() {
    use normscope::{lesson::LESSONS, view};
    let read = |path: &str| std::fs::read_to_string(root().join(path)).unwrap();
    let (embedding, lessons) = (read("docs/embedding.md"), read("docs/lessons.md"));
    for name in view::VIEW_KEYS
        .iter()
        .map(|key| key.name)
        .chain(view::Panel::CHOICES.iter().copied())
        .chain(view::Control::CHOICES.iter().copied())
    {
        assert!(embedding.contains(&format!("`{name}`")), "{name}");
    }
    LESSONS
        .iter()
        .for_each(|(name, lesson)| assert!(lessons.contains(&format!("`{name}` | {}", lesson.title)), "{name}"));
    assert!(lessons.contains(&read("examples/own-lesson.toml")));
    let pages = [embedding, lessons].concat();
    let links = pages
        .split("index.html#")
        .skip(1)
        .filter_map(|rest| rest.split(['`', '\n']).next())
        .filter(|link| link.contains('='));
    assert!(links.map(view::Link::parse).collect::<Result<Vec<_>, _>>().unwrap().len() >= 3);
}

/// The fenced commands of the data and lesson pages, on stand-ins for the files that they name.
#[test]
fn the_docs_commands_run() {
    let folder = tempfile::tempdir().unwrap();
    let weights = Bench::tiny("").file(0);
    ["model", "before", "after"].iter().for_each(|name| _ = written(&folder, &format!("{name}.safetensors"), &weights));
    written(&folder, "pets/all.csv", crate::imports::Set::new(4, 1, 20, 1).csv());
    written(&folder, "my.toml", crate::lessons::LESSON.replace("} < 0", "} > 0"));
    let pages = ["data", "lessons"]
        .map(|page| std::fs::read_to_string(root().join(format!("docs/{page}.md"))).unwrap())
        .concat();
    let commands: Vec<_> =
        pages.lines().filter_map(|line| line.strip_prefix("normscope ")?.split(" #").next()).collect();
    assert!(commands.len() >= 6);
    for command in commands {
        let (code, text) = normscope(&folder, &command.split_whitespace().collect::<Vec<_>>());
        assert_eq!(code, Some(0), "{command}: {text}");
    }
}
