//! No work is lost and no input is dropped in silence.

use std::{
    fs,
    time::{Duration, Instant},
};

use normscope::{
    client::{Export, UserAction},
    lab::Command,
    record::Metric,
};

use crate::{imports::Set, saved::*, support::*, user::*};

fn run(folder: &tempfile::TempDir, keys: &str, flags: &str) -> (Option<i32>, String) {
    let source = if keys.ends_with(".normscope") { keys.to_owned() } else { format!("#{TINY}&{keys}") };
    normscope(folder, &["run", &source, "--backend", "cpu"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

#[test]
fn a_run_that_is_killed_outright_has_saved_within_30_seconds() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_normscope"));
    let arguments = ["run", "--steps", "1e9", "--out", ".", "--backend", "cpu", "--threads", "1"];
    let (mut child, start) = (command.current_dir(&folder).args(arguments).spawn().unwrap(), Instant::now());
    while !folder.path().join("run/model.py").exists() && start.elapsed().as_secs() < 120 {
        std::thread::sleep(Duration::from_millis(100));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(restored(&folder.path().join("lab.normscope")).run(0).1.now.step > 0);
}

#[test]
fn earlier_results_move_aside_whole_and_the_users_own_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let read = |path: &str| fs::read(folder.path().join(path)).ok();
    written(&folder, "out/notes/model.py", "mine");
    assert_eq!(run(&folder, "steps=2&run=a&run=b&norm=sn", "--out out").0, Some(0));
    let files = ["metrics.csv", "lab.normscope", "plots/switch.svg", "a/weights.safetensors", "b/model.py"];
    let first = files.map(|file| read(&format!("out/{file}")).unwrap());
    for number in 1..=2 {
        let (code, text) = run(&folder, "steps=3&run=a", "--out out");
        assert!(code == Some(0) && text.contains(&format!("are now in out/earlier-{number}")), "{text}");
    }
    assert!(files.map(|file| read(&format!("out/earlier-1/{file}")).unwrap()) == first);
    assert_eq!(
        [read("out/b/model.py"), read("out/plots/switch.svg"), read("out/notes/model.py")],
        [None, None, Some(b"mine".into())]
    );
    let (code, text) = run(&folder, "steps=1e9", "--out out/metrics.csv/inside");
    assert!(code == Some(1) && text.contains("cannot write"), "{text}");
}

#[test]
fn every_flag_takes_effect_or_is_answered() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = |keys: &str, flags: &str| {
        let (code, text) = run(&folder, keys, &format!("--out out {flags}"));
        assert_eq!(code, Some(0), "{text}");
        let bench = restored(&folder.path().join("out/lab.normscope"));
        let (info, history) = bench.run(0);
        (bench.0.history.roster.runs.len(), history.now.step, info.settings.batch, info.settings.lr)
    };
    assert_eq!(outcome("sweep=batch=2|8;norm=bn|ln&steps=1", "--batch 3"), (2, 1, 3, 0.05));
    assert_eq!(outcome("changes=0:lr=0.5&steps=1", "--lr 0.01"), (1, 1, 4, 0.01));
    assert_eq!(outcome("images=400", "--steps 2"), (1, 2, 4, 0.05));
    assert_eq!(outcome("images=8", "--lr 0.05"), (1, 2, 4, 0.05));
    assert_eq!(outcome("out/lab.normscope", "--steps 5"), (1, 5, 4, 0.05));
    for (keys, flags, expected) in [
        ("", "--steps 2 --images 8", "give one"),
        ("", "--batch 2 --sweep batch=2|4", "also swept"),
        ("out/lab.normscope", "--data shapes", "shapes is not the data that this lab was trained on"),
        ("steps=1", "--xbn-norm in", "`xbn_norm` has no effect without `xbn`"),
        ("steps=2&changes=1:lr=0.1", "--lr 0.01", "`lr` holds only until the change `1:lr=0.1`"),
    ] {
        let text = run(&folder, keys, &format!("--out other {flags}")).1;
        assert!(text.contains(expected), "{flags}: {text}");
    }
    assert!(normscope(&folder, &["out/lab.normscope", "--blocks", "3"]).1.contains("`blocks` cannot change"));
    assert!(normscope(&folder, &["inspect", "fashion", "--out", "x"]).1.contains("are for a checkpoint"));
    assert!(!normscope(&folder, &["run", "--help"]).1.contains("lesson"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_good_run_prints_no_error_where_there_is_no_login_session() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_normscope"));
    let output = command
        .env_remove("XDG_RUNTIME_DIR")
        .current_dir(&folder)
        .args(["run", "--steps", "1", "--out", "."])
        .output()
        .unwrap();
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap().as_str()), (Some(0), ""));
}

#[test]
fn a_lab_whose_seeds_count_past_the_highest_opens() {
    let (mut bench, folder) = (Bench::tiny("seed=4294967295&seeds=2"), tempfile::tempdir().unwrap());
    let mut resumed = restored(&written(&folder, "a.normscope", saved(bench.step(2))));
    assert_eq!(resumed.step(3).rows(), bench.step(3).rows());
}

#[test]
fn the_work_for_many_changes_or_runs_grows_in_proportion() {
    let allocations = |keys: String| {
        let experiment = normscope::experiment::Experiment::from_long_link(&format!(
            "widths=1&blocks=1&stem_stride=16&batch=2&probe_size=2&{keys}"
        ));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.install(|| {
            let lab =
                normscope::lab::Lab::new(cpu(), normscope::lab::Library::from_disk(), normscope::lab::Pacing::InTurn);
            let mut bench = Bench(normscope::lab::BlockingLab::new(lab));
            allocation_counter::measure(|| _ = bench.ask(Command::Open(experiment.unwrap())).finish()).count_total
                as f64
        })
    };
    let changes = |count: usize| {
        format!(
            "steps={count}&changes={}",
            itertools::join((0..count).map(|step| format!("{step}:lr=0.0{}", step % 9)), ";")
        )
    };
    let runs = |count: usize| format!("steps=2{}", itertools::join((0..count).map(|run| format!("&run=r{run}")), ""));
    for keys in [&changes as &dyn Fn(usize) -> String, &runs] {
        let ratio = allocations(keys(1000)) / allocations(keys(125));
        assert!(ratio < 12.0, "eight times as many took {ratio} times the allocations");
    }
}

#[test]
fn a_lab_holds_its_init_and_its_checkpoints_and_finds_its_data_under_any_name() {
    let (folder, table) = (tempfile::tempdir().unwrap(), Set::new(8, 1, 6, 1).csv());
    let mut user = User::at(TINY);
    user.drop_files(&[&written(&folder, "a/set.csv", &table)])
        .handle(UserAction::Command(Command::Step(3)))
        .handle(UserAction::Save(Export::Weights));
    let weights = written(&folder, "a/w.safetensors", user.download("run.safetensors"));
    user.drop_files(&[&weights]).drop_files(&[&root().join("tests/files/plain.pt")]);
    let at_start = user.handle(UserAction::Command(Command::Reset)).rows();
    let bytes = user
        .handle(UserAction::Command(Command::Step(2)))
        .handle(UserAction::Save(Export::Lab))
        .download("lab.normscope");
    fs::remove_dir_all(folder.path().join("a")).unwrap();
    let [lab, renamed, wrong] =
        [("b/lab.normscope", bytes), ("c/renamed.csv", table.into()), ("c/set.csv", Set::new(8, 1, 6, 2).csv().into())]
            .map(|(name, bytes)| written(&folder, name, bytes));

    let mut together = User::at(TINY);
    assert_eq!(together.drop_files(&[&renamed, &lab]).rows(), user.rows());
    assert_eq!(together.client.history.model.as_ref().unwrap().name, "plain.pt");
    assert_eq!(together.handle(UserAction::Command(Command::Reset)).rows(), at_start);
    let mut asked = User::at(TINY);
    assert_eq!(asked.drop_files(&[&lab]).client.messages.file_request()[0].label, "Choose set.csv…");
    assert!(asked.drop_files(&[&wrong]).client.messages.error.as_ref().unwrap().contains("not the data"));
    assert_eq!(asked.drop_files(&[&renamed]).rows(), user.rows());
    fs::rename(renamed, lab.with_file_name("beside.csv")).unwrap();
    assert_eq!(restored(&lab).rows(), user.rows());
}

#[test]
fn a_refused_file_leaves_the_good_one_of_its_name_in_use() {
    let (folder, mut user) = (tempfile::tempdir().unwrap(), User::at(TINY));
    let rows = user.drop_files(&[&written(&folder, "set.csv", Set::new(8, 1, 6, 1).csv())]).rows();
    assert!(user.drop_files(&[&written(&folder, "set.csv", "spoilt")]).client.messages.error.is_some());
    assert_eq!((user.handle(UserAction::Command(Command::Reset)).rows(), &user.client.messages.error), (rows, &None));
}

#[test]
fn weights_open_as_the_network_that_they_were_saved_from() {
    let (folder, keys) =
        (tempfile::tempdir().unwrap(), "data=shapes&net=resnet&widths=4&norm=ln&changes=2:norm=gn:4+ws eps=0.01");
    let mut bench = Bench::tiny(keys);
    let path = written(&folder, "w.safetensors", bench.step(9).file(0));
    let mut user = User::at("probe_size=12&changes=0:norm=in&sweep=lr=0.1|0.2");
    let history = &user.drop_files(&[&path]).client.history;
    assert_eq!(
        history.runs().next().unwrap().1.probes[0].overall(Metric::TestLoss),
        bench.probe(0).overall(Metric::TestLoss)
    );
    assert_eq!((&user.client.messages.error, &user.client.messages.notice), (&None, &None));

    // Saved under `gn:2+ws`, before files recorded that.
    let mut user = User::at(TINY);
    let notice = user
        .drop_files(&[&root().join("tests/fixtures/weights-0.1.safetensors")])
        .client
        .messages
        .notice
        .clone()
        .unwrap();
    assert!(notice.contains("saved under other normalizers than this run has in layer 1"), "{notice}");
}

#[test]
fn nothing_panics_while_no_experiment_is_open() {
    let mut user = User::at("norm=gn:5");
    for action in [
        UserAction::Share(Some(user.client.sharing_now())),
        UserAction::Save(Export::Lab),
        UserAction::Fork(None),
        UserAction::Command(Command::Reset),
    ] {
        let client = &user.handle(action).client;
        assert!(
            normscope::client::share_form(client).is_some()
                && !normscope::client::text_panel(client).is_empty()
                && client.messages.error.is_some()
        );
    }
}
