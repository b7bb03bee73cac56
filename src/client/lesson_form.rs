//! The lesson's panel: read, predict, change, and see why.

use super::{Client, Export, Field, Form, Item, Move, Part, Tone, UserAction, html::literally};
use crate::{
    lab::Command,
    lesson::{Course, LESSONS, Outcome, Prompt, Quantity, Step, StepWork},
    record::Status,
    view::Control,
};

fn learn(label: impl Into<String>, chosen: Move) -> Item {
    Item::new(label, UserAction::Learn(chosen))
}

/// What the learner is told of a step's result. Homework gives the numbers, and leaves the meaning to them.
pub(super) fn result(course: &Course, step: &Step, record: &StepWork, outcome: &Outcome) -> Form {
    if course.lesson.homework {
        let quantities = step.quantities();
        let label = |name: &String| {
            quantities.iter().find(|quantity| quantity.to_string() == *name).map_or(name.clone(), Quantity::label)
        };
        let rows = outcome.numbers.iter().map(|(name, value)| vec![label(name), value.clone()]);
        let head = vec!["Run and measure".to_owned(), "Value".to_owned()];
        return vec![Part::Table("What your runs measured".to_owned(), [head].into_iter().chain(rows).collect())];
    }
    let verdict = match (step.answer, outcome.unmet.is_empty()) {
        (_, false) => Some(Part::Callout(
            Tone::Warning,
            format!(
                "Your runs came out differently from what the text below expects. This did not hold: {}",
                outcome.unmet.join("; ")
            ),
        )),
        (Some(answer), _) if record.prediction == Some(answer) => {
            Some(Part::Callout(Tone::Good, "✓ You predicted it.".to_owned()))
        }
        (answer, _) => answer.map(|answer| {
            Part::Callout(Tone::Warning, format!("Not quite. The answer is “{}”.", step.choices[answer]))
        }),
    };
    verdict.into_iter().chain([Part::Markdown(outcome.explanation.clone())]).collect()
}

pub fn lesson_form(client: &Client) -> Option<Form> {
    let course = client.lesson.course.as_ref().filter(|_| client.view.has_lesson_panel())?;
    let lesson = &course.lesson;
    let progress = &course.progress;
    let index = progress.step;
    let count = lesson.steps.len();
    let title = literally(&lesson.title);
    if let Some(prompt) = &course.prompt {
        return Some(
            [
                vec![Part::Note(format!("**{title}**"))],
                prompt_parts(course, prompt),
                vec![Part::Note(lesson.paper.clone())],
            ]
            .concat(),
        );
    }
    let mut form = match (progress.begun, index < count) {
        (false, _) => greeting(course),
        (_, true) => step_parts(client, course),
        (_, false) => closing_parts(client, course),
    };
    let place = if !progress.begun {
        "homework".to_owned()
    } else if index < count {
        format!("step {} of {count}", index + 1)
    } else {
        "summary".to_owned()
    };
    form.insert(0, Part::Note(format!("**{title}** · {place}")));
    if lesson.homework && progress.begun {
        let correct = learn("Correct the name", Move::Ask(Some(Prompt::CorrectName(progress.name.clone()))));
        let label = format!("Working as {}", progress.name.trim());
        form.insert(1, Part::Menu(label, vec![correct, learn("I am someone else", Move::AnotherStudent)]));
    }
    let mut buttons = Vec::new();
    if progress.begun {
        buttons.push(learn("Back", Move::GoTo(index.saturating_sub(1))).enabled(index > 0));
        let is_done = course.current().1.outcome.is_some();
        let next = if !is_done {
            "Skip"
        } else if index + 1 < count {
            "Next"
        } else {
            "Finish"
        };
        buttons.extend((index < count).then(|| learn(next, Move::GoTo(index + 1)).on(is_done)));
    }
    buttons.extend((!client.view.presentation.locks(Control::Menus)).then(|| learn("Leave the lesson", Move::Leave)));
    form.extend(client.lesson.warning.clone().map(|warning| Part::Callout(Tone::Warning, warning)));
    form.extend([Part::Buttons(buttons), Part::Note(lesson.paper.clone())]);
    Some(form)
}

fn step_parts(client: &Client, course: &Course) -> Form {
    let (step, record) = course.current();
    let mut form = vec![Part::Heading(step.title.clone()), Part::Markdown(step.text.clone())];
    if !step.ask.is_empty() {
        let choice = |(index, label): (usize, &String)| {
            learn(label, Move::Predict(index)).on(record.prediction == Some(index)).enabled(!record.changed)
        };
        form.push(Part::Choices(step.ask.clone(), step.choices.iter().enumerate().map(choice).collect()));
    }
    match client.outcome() {
        Some(outcome) => {
            form.extend(result(course, step, record, outcome));
            if !client.requests.is_opening() && !client.runs_count() {
                form.push(Part::Note(
                    "These numbers are those of the lesson's own runs. The plots now show others.".to_owned(),
                ));
                form.push(Part::Buttons(vec![learn("Put the lesson's runs back", Move::RestoreRuns)]));
            }
        }
        None if record.changed => form.push(waiting(client, "Training. Watch the plots.")),
        None => {
            let waits = step.forks && (client.requests.is_opening() || client.has_lesson_runs() && !client.has_ended());
            let has_predicted = step.choices.is_empty() || record.prediction.is_some();
            form.push(Part::Buttons(vec![learn(&step.button, Move::Change).on(true).enabled(has_predicted && !waits)]));
            if waits {
                form.push(waiting(client, "The run to be copied is still training."));
            } else if !has_predicted {
                form.push(Part::Note("Choose a prediction first.".to_owned()));
            }
        }
    }
    if course.lesson.homework && (record.outcome.is_some() || !record.written.is_empty()) {
        let label = if step.write.is_empty() { "What happened, and why?" } else { &step.write };
        form.push(Part::Field {
            label: label.to_owned(),
            field: Field::Answer,
            text: record.written.clone(),
            button: None,
        });
    }
    form
}

/// How far the runs in training have come, or the click that would let them finish.
fn waiting(client: &Client, label: &str) -> Part {
    let running = client.history.runs().filter(|(info, _)| info.status == Status::Running);
    let shares: Option<Vec<f32>> =
        running.map(|(info, history)| Some(history.now.step as f32 / info.last_step?.max(1) as f32)).collect();
    match shares {
        _ if client.requests.is_opening() => Part::Progress(label.to_owned(), 0.0),
        Some(shares) if !shares.is_empty() && client.history.roster.playing => {
            Part::Progress(label.to_owned(), shares.iter().sum::<f32>() / shares.len() as f32)
        }
        _ if client.has_lesson_runs() => Part::Buttons(vec![learn("Go on training", Move::RestoreRuns).on(true)]),
        Some(shares) if !shares.is_empty() => {
            Part::Buttons(vec![Item::new("Go on training", UserAction::Command(Command::Play)).on(true)])
        }
        _ => Part::Buttons(vec![learn("Put the lesson's runs back", Move::RestoreRuns).on(true)]),
    }
}

fn closing_parts(client: &Client, course: &Course) -> Form {
    let lesson = &course.lesson;
    let records = &course.progress.records;
    let done = records.iter().filter(|record| record.outcome.is_some()).count();
    let mut form = vec![Part::Heading(if lesson.homework { "Hand it in" } else { "What to take away" }.to_owned())];
    form.push(Part::Markdown(match lesson.homework {
        true => {
            "Your report holds your predictions, your answers, the plots, and a link that reruns each step.".to_owned()
        }
        false => lesson.closing.clone(),
    }));
    form.extend(
        (done < records.len())
            .then(|| Part::Callout(Tone::Warning, format!("You have done {done} of the {} steps.", records.len()))),
    );
    let unanswered = records
        .iter()
        .filter(|record| lesson.homework && record.outcome.is_some() && record.written.trim().is_empty())
        .count();
    form.extend(
        (unanswered > 0)
            .then(|| Part::Callout(Tone::Warning, format!("Written answers that are still empty: {unanswered}."))),
    );
    let place = LESSONS.iter().position(|(_, built_in)| built_in.source == lesson.source);
    let next = place
        .map(|place| place + 1)
        .filter(|next| *next < LESSONS.len() && !lesson.homework && !client.view.presentation.locks(Control::Menus));
    let mut buttons = Vec::from_iter(next.map(|next| {
        Item::new(format!("Next lesson: {}", LESSONS[next].1.title), UserAction::OpenLesson(next)).on(true)
    }));
    buttons.push(Item::new("Download my report", UserAction::Save(Export::Report)).on(lesson.homework));
    form.push(Part::Buttons(buttons));
    form.push(Part::Menu("Start over".to_owned(), vec![learn("Erase my answers…", Move::Ask(Some(Prompt::Erase)))]));
    form
}

fn prompt_parts(course: &Course, prompt: &Prompt) -> Form {
    match prompt {
        Prompt::CorrectName(name) => vec![
            Part::Heading("Correct the name".to_owned()),
            Part::Markdown("Your answers and numbers stay as they are.".to_owned()),
            Part::Field {
                label: "Your name".to_owned(),
                field: Field::Name,
                text: name.clone(),
                button: Some(learn("Save", Move::CorrectName).on(true)),
            },
            Part::Buttons(vec![learn("Cancel", Move::Ask(None))]),
        ],
        Prompt::Erase => {
            let whose = if course.lesson.homework {
                format!("{}'s", literally(course.progress.name.trim()))
            } else {
                "your".to_owned()
            };
            vec![
                Part::Heading("Erase all the answers?".to_owned()),
                Part::Markdown(format!(
                    "This removes {whose} predictions, answers and numbers from this computer. It cannot be undone."
                )),
                Part::Buttons(vec![learn("Keep them", Move::Ask(None)).on(true), learn("Erase them", Move::Erase)]),
            ]
        }
    }
}

fn greeting(course: &Course) -> Form {
    let text = "Your name sets the random seed, so your numbers will be your own. Your work stays on this computer under that name. To go on with earlier work, type the same name.";
    let button = Some(learn("Begin", Move::Begin).on(true));
    vec![
        Part::Heading(course.lesson.title.clone()),
        Part::Markdown(text.to_owned()),
        Part::Field { label: "Your name".to_owned(), field: Field::Name, text: course.progress.name.clone(), button },
    ]
}
