//! The rules that hold whatever the user does: numbers belong to their step, and nothing that took time is lost.

use futures_channel::mpsc::unbounded;
use itertools::Itertools;
use normscope::{
    client::{Export, Field, Move, Part, SECTIONS, UserAction, text_panel},
    experiment::{Action, BackendChoice, Key, Value, edit},
    findings::{cure, findings},
    lab::{Command, Event, Library, Request, serve},
    plots::{PLOTS, Palette, ShownRuns, Sweep},
    record::{Metric, Record, Status},
    view::{Panel, Plot},
};
use rand::{RngExt, seq::IndexedRandom};

use crate::{support::*, user::*};

fn command(user: &mut User, command: Command) -> &mut User {
    user.handle(UserAction::Command(command))
}

fn shown(user: &User) -> ShownRuns<'_> {
    ShownRuns::new(&user.client.history, &user.client.view.choices, Palette::LIGHT).unwrap()
}

fn text(user: &User) -> String {
    text_panel(&user.client).iter().map(Part::html).collect()
}

/// Something that a control of the text panel, or a key's list, offers.
fn some_control(user: &User, rng: &mut impl rand::Rng) -> UserAction {
    let offered = text_panel(&user.client).into_iter().filter_map(|part| match part {
        Part::Buttons(items) | Part::Select(_, items) => Some(items),
        _ => None,
    });
    // These would make the walk slow, or leave it for other data.
    let is_quick = |key| {
        !matches!(key, Key::Sweep | Key::Widths | Key::Blocks | Key::ProbeSize | Key::Net | Key::TrainSize | Key::Seeds)
    };
    let control =
        SECTIONS.iter().flat_map(|(_, controls)| *controls).filter(|control| is_quick(control.key)).collect_vec();
    let lists = offered.chain([pick(rng, &control).options(&user.client, None)]).collect_vec();
    let list = if rng.random_bool(0.3) { &lists[0] } else { lists.choose(rng).unwrap() };
    let item = list.choose(rng).filter(|item| item.enabled && !matches!(item.action, UserAction::Share(_)));
    item.map_or(UserAction::Command(Command::Step(1)), |item| item.action.clone())
}

#[test]
fn under_a_random_walk_numbers_belong_to_their_step_undo_restores_and_links_replay() {
    for seed in 0..rounds(6, 60) as u64 {
        let mut rng = rng(seed);
        let mut user = User::at(&format!("{TINY}&probe_every=5&lr=0.01"));
        let mut done = Vec::new();
        for _ in 0..40 {
            let action = match rng.random_range(0..8) {
                0 => UserAction::View(vec![edit("scrub", rng.random_range(0..=user.client.history.most_images()))]),
                1 => UserAction::View(vec![edit("tab", pick(&mut rng, &["layer", "overview"]))]),
                2 | 3 => UserAction::Command(Command::Step(rng.random_range(1..4))),
                _ => some_control(&user, &mut rng),
            };
            done.push(format!("{action:?}"));
            let before = (user.rows(), user.client.history.roster.clone());
            user.handle(action);
            for _ in 0..2 {
                if user.lab.is_busy() {
                    user.tick();
                }
            }
            command(&mut user, Command::Pause);
            let history = &user.client.history;
            for (info, run) in history.runs().filter(|(info, _)| info.status.trouble().is_none()) {
                let probe = run.probes.last().unwrap();
                assert_eq!((probe.step, &probe.sites), (run.now.step, &info.sites), "seed {seed}: {done:?}");
            }
            let shown = shown(&user);
            let lead = shown.focus().lead();
            if let Some(probe) = lead.probe.filter(|_| lead.info.status.trouble().is_none()) {
                assert_eq!((shown.step(), lead.sites), (probe.step, &probe.sites[..]), "seed {seed}: {done:?}");
                assert_eq!(lead.settings.batch, lead.info.log.settings_after(probe.changes).batch);
            }
            let is_new = |ticket: &u32| !before.1.undoable.contains(ticket);
            let has_lost_rows = before
                .0
                .iter()
                .any(|(name, step, ..)| history.runs().all(|(info, run)| info.name != *name || run.now.step < *step));
            let can_undo = history.roster.undoable.last().is_some_and(is_new);
            assert!(can_undo || !has_lost_rows || done[done.len() - 1].contains("Undo"), "seed {seed}: {done:?}");
            if can_undo && rng.random_bool(0.3) {
                command(&mut user, Command::Undo);
                let other = user
                    .rows()
                    .into_iter()
                    .zip_longest(before.0)
                    .find(|pair| pair.as_ref().both().is_none_or(|(a, b)| a != b));
                assert_eq!(
                    (other, &user.client.history.roster.experiment),
                    (None, &before.1.experiment),
                    "seed {seed}: {done:?}"
                );
            }
        }
        let link = user.client.link(true).fragment();
        let replayed = User::at(&link).wait().rows();
        let difference =
            user.rows().into_iter().zip_longest(replayed).find(|pair| pair.as_ref().both().is_none_or(|(a, b)| a != b));
        assert_eq!(difference, None, "seed {seed}: {link}");
    }
}

#[test]
fn a_pause_is_probed_and_its_score_is_that_of_the_weights_saved_there() {
    let keys = format!("{TINY}&probe_every=1000&probe_size=64");
    let mut user = User::at(&keys);
    user.handle(UserAction::PlayOrPause).tick().tick().tick().handle(UserAction::PlayOrPause);
    let loss = |user: &User| {
        shown(user).focus().lead().probe.map(|probe| (probe.step, probe.overall(Metric::TestLoss))).unwrap()
    };
    let (step, paused) = loss(&user);
    assert!(step > 0 && step == shown(&user).step());
    let folder = tempfile::tempdir().unwrap();
    let weights =
        written(&folder, "w.safetensors", user.handle(UserAction::Save(Export::Weights)).download("run.safetensors"));
    let rows = user.rows();
    user.drop_files(&[&weights]);
    assert_eq!((shown(&user).focus().name.as_str(), loss(&user)), ("weights", (0, paused)));
    assert_eq!(user.rows()[..rows.len()], rows, "the run beside the weights is as it was");
    let accuracy = PLOTS.iter().find(|(name, _)| *name == "accuracy").unwrap().1(&shown(&user));
    assert_eq!(accuracy.title, "Accuracy on 64 test images");
}

#[test]
fn looking_back_shows_the_past_and_a_fix_there_forks_from_it() {
    let mut user = User::at(&format!("{TINY}&changes=10:norm=ln lr=0.01&at=20"));
    user.wait().handle(UserAction::View(vec![edit("scrub", 4 * 8)]));
    assert!(text(&user).contains("Layers of run at step 8") && !user.client.may_change(Key::Lr));
    assert!(shown(&user).focus().lead().norms().iter().all(|norm| norm.label() == "BN"));
    user.handle(UserAction::Fork(Some(Action::Recalibrate))).wait();
    let fork = shown(&user).focus().lead();
    assert_eq!(
        (fork.info.log.changes().map(Value::show).join(";"), fork.history.now.step),
        ("8:recalibrate".to_owned(), 20)
    );
    command(user.handle(UserAction::View(vec![edit("scrub", 4)])), Command::Step(1));
    assert_eq!(shown(&user).step(), 21);
}

#[test]
fn undo_covers_openings_removals_and_leaving_a_lesson_and_play_erases_nothing() {
    let mut user = User::at(&format!("{TINY}&steps=6&run=a&run=b&norm=ln"));
    user.handle(UserAction::PlayOrPause).wait().handle(UserAction::Act(Action::Recalibrate));
    let before = (user.rows(), user.client.address());
    assert_eq!(user.handle(UserAction::PlayOrPause).wait().rows(), before.0);
    let removal = UserAction::Command(Command::Remove { entry: 1 });
    for action in [UserAction::Act(setting("blocks", 1)), UserAction::OpenScene(1), UserAction::OpenLesson(0), removal]
    {
        assert_ne!(user.handle(action.clone()).rows(), before.0);
        command(command(&mut user, Command::Pause), Command::Undo);
        assert_eq!((user.rows(), user.client.address()), before, "{action:?}");
    }
    user.handle(UserAction::OpenLesson(0)).handle(UserAction::Learn(Move::Leave));
    assert!(user.client.lesson.course.is_none());
    assert!(command(&mut user, Command::Undo).client.lesson.course.is_some());
}

#[test]
fn going_back_after_divergence_returns_to_settings_that_were_learning() {
    for changes in [&["lr=1e4"][..], &["lr=3", "lr=1e4"], &["norm=none+ws"]] {
        let mut bench = Bench::on(cpu(), experiment("widths=8,16&blocks=2&norm=none&lr=0.03&probe_size=256&steps=900"));
        bench.step(300);
        for change in changes {
            if bench.run(0).0.status == Status::Running {
                bench.act(change).step(60);
            }
        }
        let info = bench.run(0).0.clone();
        assert!(cure(&info).unwrap().label.starts_with("to step"), "{changes:?}");
        let (info, history) = bench.ask(Command::Recover(info.id)).run(0);
        assert_eq!((info.settings.lr, info.log.changes().len(), history.now.step), (0.03, 0, 300), "{changes:?}");
        assert!(bench.step(50).accuracy(0) > 0.3 && bench.last("run", Metric::DeadFraction) < 0.5, "{changes:?}");
        assert!(matches!(bench.ask(Command::Undo).run(0).0.status, Status::Diverged { .. }));
    }
}

#[test]
fn a_run_at_chance_always_has_a_finding() {
    for keys in ["lr=0", "lr=0&norm=ln", "norm=none&lr=2", "norm=gn:2&lr=1e-9&optimizer=adam"] {
        let bench =
            Bench::finished(experiment(&format!("{TINY}&batch=16&probe_size=256&probe_every=20&steps=80&{keys}")));
        let (info, history) = bench.run(0);
        let at_chance =
            history.probes.iter().filter(|probe| probe.overall(Metric::TestAccuracy).unwrap() < 0.15).collect_vec();
        assert!(!at_chance.is_empty() && at_chance.iter().all(|probe| !findings(info, probe).is_empty()), "{keys}");
    }
}

#[test]
fn a_sweeps_cell_is_named_opened_exported_and_forked() {
    let mut user = User::at(&format!("{TINY}&steps=8"));
    user.write(Field::Keys, "sweep=batch=2|8;norm=bn|gn:2 lr = 0.1 dropout= momentum=0.5")
        .handle(UserAction::ApplyKeys);
    assert_eq!((&user.client.messages.error, user.client.history.roster.runs.len()), (&None, 4));
    let progress = |record: &Record| Sweep::find(record, 0).unwrap().progress().0;
    assert_eq!(progress(&command(&mut user, Command::CancelSweep).client.history), "0 of 4 runs, 4 cancelled");
    command(&mut user, Command::Undo).handle(UserAction::PlayOrPause).wait();
    const TEST_LOSS: usize = 3;
    let history = &user.client.history;
    let clicked = history.runs().map(|(info, run)| {
        let at =
            [f64::from(info.settings.batch == 8), run.probes.last().unwrap().overall(Metric::TestLoss).unwrap().into()];
        Sweep::find(history, 0).unwrap().run_at(at, TEST_LOSS, false).filter(|id| *id == info.id).unwrap()
    });
    user.client.view.choices.focus = Some(clicked.collect_vec()[1]);
    for (panel, words) in [(Panel::Loss, "batch 2, GN:2"), (Panel::Sweep, "open: batch 2, GN:2")] {
        let svg = user
            .handle(UserAction::SavePicture(Plot::Panel(panel), normscope::export::Format::Svg))
            .download(&format!("{}.svg", panel.show()));
        assert!(String::from_utf8(svg).unwrap().contains(words), "{words}");
    }
    user.handle(UserAction::Fork(Some(action("steps=12")))).handle(UserAction::PlayOrPause).wait();
    let mut alone = Bench::tiny("batch=2&norm=gn:2&lr=0.1&momentum=0.5&steps=12");
    assert_eq!(shown(&user).focus().lead().probe.unwrap().readings, alone.finish().probe(0).readings);
}

#[test]
fn pause_interrupts_a_long_step() {
    let (requests, inbox) = unbounded();
    let send = |ticket, command| requests.unbounded_send(Request { ticket, command }).unwrap();
    send(1, Command::Open(experiment(TINY)));
    send(2, Command::Step(1_000_000_000));
    let record = std::cell::RefCell::<Record>::default();
    let emit = |events: Vec<Event>| {
        for event in events {
            match event {
                Event::Update(update) => record.borrow_mut().apply(update),
                Event::Done { ticket: 3, .. } => requests.close_channel(),
                _ => {}
            }
        }
        if record.borrow().roster.stepping && record.borrow().most_images() > 20 {
            send(3, Command::Pause);
        }
    };
    pollster::block_on(serve(BackendChoice::Cpu, Library::from_disk(), inbox, emit, async || {}));
    let record = record.into_inner();
    let (_, run) = record.runs().next().unwrap();
    assert!(run.now.step > 5 && run.probes.last().unwrap().step == run.now.step);
}

#[test]
fn what_reads_the_record_knows_no_trainer() {
    for module in ["record", "plots", "findings", "lesson", "view"] {
        for file in std::fs::read_dir(root().join("src").join(module)).unwrap().map(|entry| entry.unwrap().path()) {
            let source = std::fs::read_to_string(&file).unwrap();
            let paths = source.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
            let named =
                paths.flat_map(|path| path.rsplit("::").skip(1)).find(|name| ["lab", "net", "backend"].contains(name));
            assert_eq!(named, None, "{}", file.display());
        }
    }
}
