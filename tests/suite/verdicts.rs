//! A change beside its unchanged copy, and the verdict on it.

use normscope::{
    client::UserAction,
    experiment::{Value, edit},
    findings::{Comparison, verdict},
    lab::Command,
    record::Metric,
};
use rayon::prelude::*;

use crate::{support::*, user::*};

fn step(user: &mut User, steps: u64) -> &mut User {
    user.handle(UserAction::Command(Command::Step(steps)))
}

#[test]
fn a_change_by_hand_leaves_an_unchanged_copy_that_a_link_holds_and_either_can_be_kept() {
    for keeps_change in [true, false] {
        let mut user = User::at(TINY);
        step(&mut user, 8).handle(UserAction::Act(action("norm=ln,bn")));
        assert!(user.client.verdict().unwrap().outcome.contains("too early"));
        let copy = user.client.comparison().unwrap().unchanged;
        assert!(copy.1.probes.iter().all(|probe| probe.sites == copy.0.sites));
        // Both take a change of the test, and one in quick succession joins the first.
        step(&mut user, 4)
            .handle(UserAction::Act(action("test_shift=contrast:0.5")))
            .handle(UserAction::Act(action("lr=0.01")));
        step(&mut user, 8);
        let headline = user.client.verdict().unwrap().headline;
        assert_eq!(
            headline,
            "At step 8 you changed layers 1 and 3 to Layer Normalization (LN), and learning rate from 0.05 to 0.01."
        );
        let mut replayed = User::at(&user.client.link(true).fragment());
        assert_eq!((replayed.wait().rows(), replayed.client.verdict()), (user.rows(), user.client.verdict()));

        step(user.handle(UserAction::Command(Command::EndComparison { entry: 0, keeps_change })), 4);
        let changes = if keeps_change {
            "8:norm=ln,bn;12:test_shift=contrast:0.5;12:lr=0.01"
        } else {
            "12:test_shift=contrast:0.5"
        };
        assert_eq!(user.client.history.roster.experiment.runs[0].changes.show(), changes);
        assert_eq!(user.rows(), Bench::tiny(&format!("changes={changes}")).step(24).rows());
    }
}

#[test]
fn the_flow_gives_every_layers_maps_and_the_answer_that_was_scored() {
    let mut user = User::at(&format!("{TINY}&net=resnet&probe_size=1"));
    let (info, history) = step(&mut user, 8).client.history.runs().next().unwrap();
    let flow = history.flow.as_ref().unwrap();
    let loss = history.probes.last().unwrap().overall(Metric::TestLoss).unwrap();
    let normscope::record::Answer::Class { label, probabilities } = &flow.answer else {
        panic!("the answer is a mask")
    };
    assert!((probabilities[*label].ln() + loss).abs() < 1e-3 && (probabilities.iter().sum::<f32>() - 1.0).abs() < 1e-4);
    assert_eq!((flow.maps.len(), info.sites[6].geometry.unwrap().skip_from), (9, Some(5)));
}

/// None of these seeds was looked at in choosing the constants of the verdict.
#[test]
fn gn_in_the_first_layer_is_always_found_and_a_null_change_hardly_ever() {
    let trials = rounds(2, 30) as u64;
    let outcomes = (1000..1000 + trials).into_par_iter().map(|seed| {
        let mut bench = Bench::on(cpu(), scene("opening").edited(&[edit("seed", seed)]).unwrap());
        bench.step(200);
        ["norm=gn:4,bn,bn,bn,bn,bn,sn,sn", "eps=1.01e-5"].map(|change| {
            bench.ask(Command::Compare { entry: 0, action: action(change) }).step(300);
            let comparison = Comparison::of(&bench.0.history, 0).unwrap();
            let outcome =
                (verdict(&comparison, None).is_better, comparison.differences(None).iter().any(|row| row.clear));
            bench.ask(Command::Undo);
            outcome
        })
    });
    let outcomes: Vec<_> = outcomes.collect();
    let found = outcomes.iter().filter(|[(is_better, _), _]| *is_better == Some(true)).count() as u64;
    let claimed = outcomes.iter().filter(|[_, (_, any)]| *any).count() as u64;
    println!("GN in layer 1 found in {found} of {trials}; an effect of the null change claimed in {claimed}");
    assert!(found == trials && claimed <= trials.div_ceil(10), "{found} found and {claimed} claimed in {trials}");
}
