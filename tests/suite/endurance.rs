//! Long and rough use. `NORMSCOPE_LONG=1` runs the long forms.

use normscope::{
    client::UserAction,
    experiment::edit,
    lab::Command,
    plots::{PLOTS, Palette, ShownRuns},
    record::{MOST_LOSSES, MOST_PROBES, Metric, Moment, Probe, Reading, Scope, Update},
};
use rand::RngExt;

use crate::{support::*, user::*};

fn abuse(user: &mut User, rng: &mut impl rand::Rng, moves: usize) {
    for _ in 0..moves {
        let norms = ["bn", "ln", "in", "gn:2+ws", "sn", "bcn:2", "bcn-micro:2", "fixed", "rms", "ibn", "none"];
        let swap = action(&format!("norm={},{} batch={}", pick(rng, &norms), pick(rng, &norms), pick(rng, &[2, 4, 8])));
        let (roster, reached) = (&user.client.history.roster, user.client.history.most_images());
        let runs = roster.experiment.runs.len();
        let action = match rng.random_range(0..9) {
            0 if runs < 5 => UserAction::Fork(Some(swap)),
            1 if runs > 1 => UserAction::Command(Command::Remove { entry: rng.random_range(0..runs) }),
            2 => UserAction::Command(Command::Reset),
            3 if !roster.undoable.is_empty() => UserAction::Command(Command::Undo),
            4 | 5 => UserAction::View(vec![
                edit("scrub", rng.random_range(0..=reached)),
                edit("tab", pick(rng, &["layer", "overview"])),
                edit("current", rng.random_range(1..=runs)),
            ]),
            _ => UserAction::Act(swap),
        };
        let client = &user.handle(action).handle(UserAction::Command(Command::Step(rng.random_range(1..9)))).client;
        assert_eq!(client.messages.error, None);
        let shown = ShownRuns::new(&client.history, &client.view.choices, Palette::LIGHT).unwrap();
        assert!(
            PLOTS.iter().map(|(_, plot)| plot(&shown)).all(|card| card.vacancy.is_some() || !card.figures.is_empty())
        );
    }
    while user.client.history.roster.runs.len() > 1 {
        user.handle(UserAction::Command(Command::Remove { entry: 1 }));
    }
    user.handle(UserAction::View(vec![edit("tab", "overview"), edit("scrub", "")]))
        .handle(UserAction::Act(action("norm=bn batch=4")));
    // Enough to push all else out of Undo's reach.
    (0..21).for_each(|_| _ = user.handle(UserAction::Command(Command::Reset)));
}

#[test]
fn random_swaps_forks_resets_and_scrubs_leave_no_error_and_no_memory_behind() {
    // On one thread, so that the counter sees every allocation.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let (mut user, mut rng) = (User::at(&format!("{TINY}&lr=0.01")), rng(7));
        abuse(&mut user, &mut rng, 100);
        let growth = allocation_counter::measure(|| abuse(&mut user, &mut rng, rounds(300, 10_000))).bytes_current;
        assert!(growth < 200_000, "{growth} bytes were kept");
    });
}

#[test]
fn history_stays_bounded_over_a_million_steps_and_keeps_its_spikes() {
    const SPIKES: [u64; 3] = [70, 333_330, 777_770];
    let mut bench = Bench::tiny("");
    let (run, mut probe, history) = (bench.run(0).0.id, bench.probe(0).clone(), &mut bench.0.history);
    let mut add = |tens: std::ops::Range<u64>| {
        for step in tens.map(|tens| 10 * tens) {
            let height = if SPIKES.contains(&step) { 50.0 } else { 1.0 + (step as f32).sin() / 2.0 };
            let spiked = |reading: &Reading| Reading {
                value: if reading.metric == Metric::EsmRelative { height } else { reading.value },
                ..*reading
            };
            probe = Probe {
                turn: probe.turn + 1,
                step,
                images: 4 * step,
                readings: probe.readings.iter().map(spiked).collect(),
                ..probe.clone()
            };
            history.apply(Update::Trained {
                run,
                losses: [[0.9; 9].as_slice(), &[height]].concat(),
                images_per_step: 4,
            });
            history.apply(Update::Probed { run, probe: probe.clone() });
        }
    };
    let kept = allocation_counter::measure(|| add(1..100_001)).bytes_max;
    assert!(kept < 24 << 20, "{kept} bytes");
    for _ in ["as it stands", "after going back"] {
        let own = history.runs().next().unwrap().1;
        assert!(
            own.probes.len() <= MOST_PROBES
                && history.rows().filter(|row| row.metric == "train_loss").count() <= MOST_LOSSES
        );
        for (metric, scope) in [(Metric::TrainLoss, Scope::Overall), (Metric::EsmRelative, Scope::Layer(2))] {
            let drawn = own.trace(scope, metric).unwrap().stretches();
            assert_eq!(
                drawn.concat().iter().filter(|point| point.1 == 50.0).map(|point| point.0.step).collect::<Vec<_>>(),
                SPIKES
            );
            assert_eq!(drawn.len(), 1, "thinning leaves no gaps");
        }
        history.apply(Update::Rewound { run, to: Moment { step: 999_000, images: 3_996_000 }, probes: 99_901 });
    }
}
