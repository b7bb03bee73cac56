//! The lessons' claims, their file format, and a learner's way through one.

use normscope::{
    client::{Field, UserAction, honest_ranges, rehearse},
    experiment::Experiment,
    lab::{Command, Lab, Library, Pacing},
    lesson::{Check, Course, Document, LESSONS},
    net::Architecture,
    record::Metric,
    view::Link,
};
use pollster::block_on;
use rayon::prelude::*;

use crate::{support::*, user::*};

pub const LESSON: &str = r#"
title = "Tiny <b>урок</b>"
closing = "The end."
[experiment]
widths = [6]
blocks = 2
batch = 4
steps = 12
probe_size = 16
probe_every = 4
name = "A"

[[step]]
title = "First"
view = { show = "accuracy,esm" }
text = "See <script>alert(1)</script> [this](javascript:alert(1)) ![a cat](https://example.org/cat.png) and [that](https://example.org)."
ask = "Which?"
choices = ["<i>one</i>", "two"]
answer = 2
button = "Copy"
name = "B"
change = "norm=ln"
explain = "Secret: B has {B: test_loss}, from {B: values layer 1} values."
checks = ["{B: values layer 1} > 2 * 500 + 100", "{A: esm_mu layer 1 from 4} > 0"]
write = "Why?"

[[step]]
title = "Second"
button = "Mend"
name = "C"
change = "12: recalibrate"
explain = "Now {C: esm_mu}."
checks = ["{C: test_loss} < 0"]
"#;

fn learner(machine: &Machine, link: &str) -> User {
    User::on(machine.clone(), link, Document::parse(LESSON, Architecture::sites_of).unwrap())
}

#[test]
fn every_claim_of_every_lesson_holds_on_several_seeds() {
    assert_eq!(LESSONS.len(), std::fs::read_dir(root().join("lessons")).unwrap().count());
    let cases: Vec<_> = itertools::iproduct!(LESSONS.iter(), 100..100 + rounds(3, 12) as u64).collect();
    let failures = cases.into_par_iter().flat_map_iter(|((name, lesson), seed)| {
        assert!(
            lesson.paper.contains("https://")
                && lesson.steps.iter().all(|step| !step.checks.is_empty() && step.answer.is_some()),
            "{name}"
        );
        Document::parse(&lesson.source, Architecture::sites_of).unwrap();
        let verdicts = block_on(rehearse(&mut Bench::empty(cpu()).0, lesson, seed)).unwrap();
        verdicts
            .into_iter()
            .flat_map(|verdict| verdict.failures)
            .map(move |failure| format!("{name}, seed {seed}: {failure}"))
    });
    assert_eq!(failures.collect::<Vec<_>>(), Vec::<String>::new());
}

#[test]
fn a_learner_predicts_changes_and_reads_their_own_numbers() {
    let mut user = learner(&Machine::default(), "");
    assert!(!user.try_press("Copy") && !user.html().contains("Secret"));
    user.press("<i>one</i>").press("Copy");
    assert!(
        !user.try_press("two") && !user.html().contains("Secret"),
        "the prediction is final, and the result is not in"
    );
    let loss =
        user.wait().client.history.runs().nth(1).unwrap().1.probes.last().unwrap().overall(Metric::TestLoss).unwrap();
    let expected =
        format!("B has <data>{}</data>, from <data>1,176</data> values", normscope::plots::number(loss.into()));
    assert!(user.html().contains(&expected) && user.html().contains("The answer is “two”"), "{}", user.html());

    let ids = |user: &User| user.client.history.roster.runs.iter().map(|run| run.id).collect::<Vec<_>>();
    let before = ids(&user);
    user.press("Next").press("Mend");
    assert!(
        ids(&user).starts_with(&before) && user.client.has_ended(),
        "the earlier runs stay, and the fork needs no training"
    );
    assert!(user.html().contains("This did not hold: (C: test_loss ="), "a claim that fails is owned up to");
    assert!(user.press("Finish").html().contains("The end."));
}

#[test]
fn a_lessons_fork_is_the_run_that_training_from_the_start_gives() {
    let Document::Lesson(lesson) = Document::parse(LESSON, Architecture::sites_of).unwrap() else {
        panic!("it is a lesson")
    };
    let normscope::lesson::Step { before, after, .. } = lesson.steps[1].clone();
    let mut switched = Bench::empty(cpu());
    switched.ask(Command::SwitchTo(before)).finish().ask(Command::SwitchTo(after.clone())).finish();
    let mut whole = Bench::finished(after);
    assert!(switched.file(2) == whole.file(2));
    // A fork has taken no step of its own, so it has no gradient to report.
    assert!(
        whole
            .probe(2)
            .readings
            .iter()
            .filter(|reading| reading.metric != Metric::GradNorm)
            .eq(&switched.probe(2).readings)
    );
}

#[test]
fn a_lessons_text_stays_text() {
    let mut user = learner(&Machine::default(), "");
    user.press("two").press("Copy").wait().press("Next").press("Skip").press("Download my report");
    let report = String::from_utf8(user.download("report.html")).unwrap();
    let page = user.press("Back").press("Back").html();
    assert!(
        page.contains("&lt;script&gt;") && page.contains(r#"<a href="https://example.org""#) && page.contains("урок")
    );
    for html in [page, report] {
        ["<script", "<b>", "<i>", "javascript:", "cat.png"]
            .iter()
            .for_each(|markup| assert!(!html.contains(markup), "{markup}"));
    }
}

#[test]
fn homework_hides_its_answers_survives_a_reload_and_can_be_rerun_for_marking() {
    let machine = Machine::default();
    let mut user = learner(&machine, "homework");
    assert!(user.press("Begin").client.messages.error.as_ref().unwrap().contains("name"));
    user.write(Field::Name, " Ada  <L>")
        .press("Begin")
        .press("two")
        .press("Copy")
        .wait()
        .write(Field::Answer, "</blockquote>Because.");
    assert_eq!(user.client.history.roster.runs[1].settings.seed, Course::seed_for("ada <l>"));
    assert_ne!(Course::seed_for("ada <l>"), Course::seed_for("Grace"));
    let (rows, page) = (user.rows(), user.html());
    assert!(page.contains("B: test loss") && !page.contains("Secret") && !page.contains("predicted"));

    let mut user = learner(&machine, "homework");
    assert_eq!(user.html(), page);
    assert!(learner(&machine, "").try_press("two"), "the plain lesson has progress of its own");
    let report =
        String::from_utf8(user.press("Next").press("Skip").press("Download my report").download("report.html"))
            .unwrap();
    for expected in
        ["Ada  &lt;L&gt;", "Prediction:</strong> two", "&lt;/blockquote&gt;Because.", "This step was not done"]
    {
        assert!(report.contains(expected), "{expected}");
    }
    assert!(report.matches("data:image/svg+xml").count() == 2 && !report.contains("Secret"));
    let link = report.split("normscope run \"").nth(1).unwrap().split('"').next().unwrap().replace("&amp;", "&");
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(normscope(&folder, &["run", &link, "--out", ".", "--backend", "cpu"]).0, Some(0));
    let marked = std::fs::read_to_string(folder.path().join("metrics.csv")).unwrap();
    let (.., loss) = rows.iter().rfind(|row| row.3 == "test_loss").unwrap();
    assert!(marked.contains(&format!("B,12,,test_loss,{}\n", f32::from_bits(*loss))));
}

#[test]
fn progress_stored_by_version_1_still_opens() {
    let Document::Lesson(lesson) = Document::parse(LESSON, Architecture::sites_of).unwrap() else {
        panic!("it is a lesson")
    };
    let (machine, key) = (Machine::default(), Course::new(lesson).storage_key());
    let stored = std::fs::read_to_string(root().join("tests/fixtures/progress-1.json")).unwrap();
    assert_eq!(key, "normscope-lesson-1e14eefd");
    machine.storage.borrow_mut().insert(key, stored);
    assert!(learner(&machine, "").press("Back").html().contains("B has <data>2.5</data>"));
}

#[test]
fn a_learner_who_has_wandered_off_is_offered_the_way_back() {
    let mut user = learner(&Machine::default(), "");
    user.press("two").press("Copy").handle(UserAction::Command(Command::Remove { entry: 1 })).wait();
    assert!(user.press("Put the lesson's runs back").wait().html().contains("You predicted it"));
}

#[test]
fn a_mistake_in_a_lesson_is_named_when_it_opens() {
    for (from, to, expected) in [
        ("answer = 2", "answer = 3", "step 1: `answer` is the number of one of the 2"),
        ("explain = \"Now", "expalin = \"Now", "step 2: unknown field `expalin`"),
        ("{C: esm_mu}", "{C: esm_muu}", "Did you mean `esm_mu`?"),
        ("{C: esm_mu}", "{D: esm_mu}", "no run is named `D`; this step has A, B, C"),
        ("} < 0", "} 0", "is not a comparison"),
        ("steps = 12", "", "never ends"),
        ("name = \"B\"", "name = \"A\"", "two runs are named `A`"),
        ("norm=ln", "nrom=ln", "Did you mean `norm`?"),
        ("values layer 1} values", "values layer 5} values", "the run has only 2 layers"),
        ("show = \"accuracy,esm\"", "layer = 5", "`layer`: there are only 2 layers"),
        ("12: recalibrate", "13: recalibrate", "would never happen, since the run ends at step 12"),
        ("layer 1 from 4", "layer 1 from 13", "the run ends at step 12"),
        ("norm=ln", "norm=gn:5", "run `B`: `norm`: layer 1 (`gn:5`): 6 channels do not split"),
        ("{C: esm_mu}", "{C esm_mu}", "`{C esm_mu}` is not of the form"),
        ("{C: esm_mu}", "{B: esm_mu}", "keeps no estimates"),
        ("The end.", "It was {A: test_loss}.", "`closing`: `{A: test_loss}` would be shown as it stands"),
        ("accuracy,esm", "acuracy", "`show`: `acuracy` is not one of"),
    ] {
        let message = message(Document::parse(&LESSON.replace(from, to), Architecture::sites_of));
        assert!(message.contains(expected), "{message}");
    }
    assert!(
        message(normscope::client::Opening::of_link(
            Link::parse("lesson=nine").unwrap(),
            Document::Experiment(Experiment::default()),
            Vec::new(),
            true
        ))
        .contains("small-batches")
    );
}

#[test]
fn checks_do_arithmetic_in_the_usual_order() {
    let history = &Bench::tiny("").0.history;
    for (check, holds) in [
        ("1 + 2 * 3 > 6.9", true),
        ("1 + 2 * 3 > 7.1", false),
        ("1 - 6 / 3 * 2 < -2.9", true),
        ("1 - 6 / 3 * 2<-3.1", false),
        ("{run: sn_mean_bn} < 9", false),
    ] {
        assert_eq!(Check::parse(check).unwrap().holds(history), holds, "{check}");
    }
}

#[test]
fn the_check_command_fails_on_a_false_claim() {
    let folder = tempfile::tempdir().unwrap();
    written(&folder, "own.toml", LESSON);
    let (code, text) = normscope(&folder, &["check", "own.toml", "--seeds", "2"]);
    assert!(
        code == Some(1)
            && text.contains("seed 1, step 1")
            && text.contains("2 checks hold")
            && text.contains("2 of the lesson's claims"),
        "{text}"
    );
    written(&folder, "own.toml", LESSON.replace("} < 0", "} > 0"));
    assert_eq!(normscope(&folder, &["check", "own.toml", "--student", "Ada"]).0, Some(0));
}

#[test]
fn a_crash_and_a_second_tab_lose_nothing_and_a_step_that_cannot_run_is_found_at_once() {
    let machine = Machine::default();
    let (mut first, mut second) = (learner(&machine, ""), learner(&machine, ""));
    first.press("two").press("Copy").lab = Lab::new(cpu(), Library::from_disk(), Pacing::Together);
    assert!(first.client.recover("a test"));
    first.client.settle();
    assert!(first.wait().html().contains("You predicted it"));
    second.press("Skip");
    assert!(learner(&machine, "").press("Back").html().contains("You predicted it"));

    let user = User::on(
        Machine::default(),
        "",
        Document::parse(&LESSON.replace("12: recalibrate", "batch=5000"), Architecture::sites_of).unwrap(),
    );
    assert!(
        user.client.lesson.course.is_none()
            && user.client.messages.error.unwrap().starts_with("step 2: run `C`: `batch`: 5000 is more than")
    );
}

#[test]
fn keys_in_a_lessons_link_reach_every_run_and_stay_in_its_address() {
    let user = User::at("lesson=shift&seed=3");
    assert_eq!(
        (user.client.history.roster.runs[0].settings.seed, user.client.address().unwrap().as_str()),
        (3, "v=1&lesson=shift&seed=3")
    );
}

#[test]
fn the_example_lesson_holds() {
    let (code, text) = normscope(&root(), &["check", "examples/own-lesson.toml"]);
    assert_eq!(code, Some(0), "{text}");
}

fn student(machine: &Machine, name: &str) -> User {
    let mut user = learner(&machine.in_new_tab(), "homework");
    user.write(Field::Name, name).press("Begin");
    user
}

#[test]
fn each_student_on_a_computer_has_work_of_their_own_under_a_name_that_can_be_corrected() {
    let machine = Machine::default();
    let mut first = student(&machine, "Aad");
    let rows = first.press("two").press("Copy").wait().write(Field::Answer, "Hers.").rows();
    let second = student(&machine, "Grace").html();
    assert!(second.contains("Working as Grace") && !second.contains("Hers."));
    first.press("Correct the name").write(Field::Name, "Grace").press("Save");
    assert!(first.client.messages.error.as_ref().unwrap().contains("other work under that name"));
    assert_eq!(first.write(Field::Name, "Ada").press("Save").wait().rows(), rows);
    assert!(first.html().contains("Working as Ada") && !student(&machine, "Aad").html().contains("Hers."));
    assert!(!first.press("I am someone else").html().contains("Hers."));
    assert!(first.write(Field::Name, "ada").press("Begin").html().contains("Hers."));

    first.press("Next").press("Skip").press("Erase my answers…").press("Keep them").press("Download my report");
    assert!(String::from_utf8(first.download("report.html")).unwrap().contains("first typed: Aad"));
    assert!(student(&machine, "Ada").press("Back").press("Back").html().contains("Hers."));
    first.press("Erase my answers…").press("Erase them");
    assert!(machine.storage.borrow().values().all(|stored| !stored.contains("Hers.")));
}

#[test]
fn homework_stored_by_release_0_1_becomes_its_students_own() {
    let (machine, stored) =
        (Machine::default(), std::fs::read_to_string(root().join("tests/fixtures/progress-1.json")).unwrap());
    machine
        .storage
        .borrow_mut()
        .insert("normscope-homework-1e14eefd".to_owned(), stored.replace(r#""name":"""#, r#""name":"Ada""#));
    assert!(learner(&machine, "homework").press("Back").html().contains("Working as Ada"));
    assert!(!student(&machine, "Grace").html().contains("2.5") && student(&machine, "Ada").html().contains("2.5"));
}

#[test]
fn an_edited_lesson_shows_its_new_text_and_numbers_and_keeps_the_prediction() {
    let machine = Machine::default();
    let before = learner(&machine, "").press("two").press("Copy").wait().html();
    let edited = |edits: &[(&str, &str)]| {
        let text = edits.iter().fold(LESSON.to_owned(), |text, (from, to)| text.replace(from, to));
        User::on(machine.clone(), "", Document::parse(&text, Architecture::sites_of).unwrap())
    };
    assert_eq!(edited(&[("Secret", "Look")]).html(), before.replace("Secret", "Look"));
    let reordered = edited(&[(r#"["<i>one</i>", "two"]"#, r#"["two", "<i>one</i>"]"#), ("answer = 2", "answer = 1")]);
    assert!(reordered.html().contains("You predicted it"));
    let mut other = edited(&[("norm=ln", "norm=in")]);
    assert!(!other.html().contains("Secret") && other.wait().html().contains("from <data>196</data> values"));
}

#[test]
fn an_explanation_follows_a_new_seed() {
    let mut user = learner(&Machine::default(), "");
    let before = user.press("two").press("Copy").wait().html();
    user.handle(UserAction::Command(Command::Act { entry: None, action: setting("seed", 5) }));
    assert!(!user.html().contains("Secret"));
    let after = user.press("Go on training").wait().html();
    assert!(after.contains("Secret") && after != before);
}

#[test]
fn the_markers_ranges_hold_what_other_processors_give() {
    let text = std::fs::read_to_string(root().join("examples/own-lesson.toml")).unwrap();
    let (Document::Lesson(lesson), seed) =
        (Document::parse(&text, Architecture::sites_of).unwrap(), Course::seed_for("Ada"))
    else {
        panic!("it is a lesson")
    };
    let ranges = block_on(honest_ranges(&mut Bench::empty(cpu()).0, &lesson, seed)).unwrap().remove(0);
    // The narrowest level rounds as a browser does.
    let narrowest = normscope::backend::Backend::Cpu(*normscope::backend::cpu::Cpu::at_every_level().last().unwrap());
    let numbers = block_on(rehearse(&mut Bench::empty(narrowest).0, &lesson, seed)).unwrap().remove(0).numbers;
    for ((quantity, range), (_, value)) in ranges.into_iter().zip(numbers) {
        let [low, high] = range.unwrap();
        assert!(
            (low..=high).contains(&value.unwrap()) && high - low < 0.3,
            "{quantity}: {value:?} is not in {low} to {high}"
        );
    }
}
