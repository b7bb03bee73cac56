//! Links hold the experiment, its changes and the view.

use normscope::{
    client::UserAction,
    experiment::edit,
    lab::{Command, Lab, Library, Pacing},
    view::{Link, Panel, View},
};

use crate::{support::*, user::*};

fn step(steps: u64) -> UserAction {
    UserAction::Command(Command::Step(steps))
}

#[test]
fn a_link_replays_what_its_author_saw() {
    let mut author = User::at(TINY);
    author
        .handle(step(8))
        .handle(UserAction::Fork(Some(action("norm=gn:2 batch=2"))))
        .handle(step(4))
        .handle(UserAction::Act(action("batch=8")))
        .handle(step(4));
    author.handle(UserAction::View(vec![
        edit("tab", "diagnosis"),
        edit("esm", "mean"),
        edit("scrub", 16),
        edit("theme", "dark"),
    ]));
    let link = author.client.link(true).fragment();
    assert!(
        link.starts_with("v=1&")
            && link.contains("changes=8:norm=gn:2%20batch=2;16:batch=8")
            && link.ends_with("&at=20"),
        "{link}"
    );
    assert!(!link.contains("lr") && !link.contains("layer"), "it lists only what differs: {link}");
    let mut reader = User::at(&format!("https://example.org/lab/#{link}"));
    let state = |user: &User| {
        user.client
            .history
            .runs()
            .map(|(_, run)| (run.now, run.probes.last().unwrap().readings.clone()))
            .collect::<Vec<_>>()
    };
    assert_eq!(state(reader.wait()), state(&author));
    assert_eq!(reader.client.link(true).fragment(), link);
}

#[test]
fn links_with_no_version_still_open_and_newer_ones_are_refused() {
    assert_eq!(Link::parse("#norm=gn:4,bn&batch=2").unwrap().experiment, Some(experiment("norm=gn:4,bn&batch=2")));
    assert_eq!(Link::parse("#v=1").unwrap().experiment, Some(experiment("")));
    assert_eq!(Link::parse("#show=esm").unwrap().experiment, None);
    assert!(message(Link::parse("v=2&novelty=1")).contains("version 2 of the link format"));
    assert!(message(Link::parse("shwo=esm")).contains("Did you mean `show`?"));
    assert!(message(Link::parse("lock=nothing")).contains("transport"));
    assert!(message(Link::parse(&"name=x&".repeat(10_000))).contains("limit of 65536"));
}

#[test]
fn show_picks_the_panels() {
    let view = View::default().edited(&[edit("show", "ESM, training,network")]).unwrap();
    assert_eq!((view.cards(), view.has_tabs()), ((vec![Panel::Esm], vec![Panel::Loss, Panel::Accuracy]), false));
    assert!(View::default().edited(&[edit("show", "inspector")]).unwrap().inspects() && !view.inspects());
}

#[test]
fn a_locked_control_is_out_of_reach_by_every_path() {
    let mut user = User::at(&format!("{TINY}&lock=lr,transport"));
    for action in
        [UserAction::Act(action("lr=1")), UserAction::Fork(Some(action("lr=1"))), UserAction::PlayOrPause, step(1)]
    {
        assert!(user.handle(action).client.messages.error.take().unwrap().contains("locked"));
    }
    assert_eq!(
        *user.handle(UserAction::Act(action("batch=2"))).client.history.roster.runs[0].settings,
        settings(&format!("{TINY}&batch=2"))
    );
}

#[test]
fn share_offers_a_link_and_two_snippets_in_which_a_name_stays_text() {
    let mut user = User::at(&format!("{TINY}&name=a'b%26c"));
    let sharing = user.client.sharing_now();
    let html = user.handle(UserAction::Share(Some(sharing))).press("esm").press("Lock the settings").html();
    assert_eq!(html.matches("name=a%27b%26c").count(), 4, "{html}");
    assert!(
        html.contains("&amp;show=esm&amp;lock=settings&amp;at=0")
            && html.contains("&lt;iframe src=")
            && html.contains("&lt;norm-scope link=")
    );
    assert!(user.client.view.presentation.lock.is_empty(), "the author's own view stays as it is");
}

#[test]
fn a_link_whose_data_is_missing_opens_once_the_file_is_dropped() {
    let mut user = User::at("widths=4&batch=2&data=elsewhere/colour.npz");
    assert!(user.client.messages.error.as_ref().unwrap().contains("drop it here"));
    user.drop_files(&[&root().join("tests/fixtures/colour.npz")]);
    assert_eq!((user.client.messages.error.clone(), user.client.history.roster.runs[0].settings.batch), (None, 2));
}

#[test]
fn a_crashed_lab_replays_the_experiment_and_then_gives_up() {
    let mut user = User::at(TINY);
    // At its own step, a change made by hand is recorded from before it, and a scheduled one from after.
    let rows = |user: &User| user.rows().into_iter().filter(|row| row.1 != 4).collect::<Vec<_>>();
    let before = rows(user.handle(step(4)).handle(UserAction::Act(action("lr=0.01"))).handle(step(4)));
    for (steps, goes_on) in [(8, true), (0, true), (0, true), (0, false)] {
        user.lab = Lab::new(cpu(), Library::from_disk(), Pacing::Together);
        assert_eq!(user.client.recover("a test"), goes_on);
        assert_eq!(user.wait().rows().last().unwrap().1, steps);
        assert!(
            steps == 0 || (rows(&user) == before && user.client.messages.notice.as_ref().unwrap().contains("a test"))
        );
    }
    assert!(user.client.history.fatal.unwrap().contains("crashed 4 times"));
}
