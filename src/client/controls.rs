//! The buttons and menus, each described once. The canvas and the text panel both show these descriptions.

use itertools::Itertools;

use super::{Client, Export, Item, UserAction};
use crate::{
    experiment::{Key, Setting, Value, edit},
    findings::Verdict,
    lab::Command,
    lesson::LESSONS,
    view::{Control, SCENES, TextSize, Theme},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Button {
    Play,
    Step,
    Reset,
    Fork,
    Undo,
    NewSeed,
    Share,
    CloseRecord,
}

impl Button {
    pub const ALL: [Self; 8] =
        [Self::Play, Self::Step, Self::Reset, Self::Fork, Self::Undo, Self::NewSeed, Self::Share, Self::CloseRecord];

    /// Absent where the page hides it.
    pub fn item(self, client: &Client) -> Option<Item> {
        let roster = &client.history.roster;
        let command = |label: &str, command| Item::new(label, UserAction::Command(command));
        let (control, item) = match self {
            Self::Play => (
                Control::Transport,
                Item::new(if client.is_training() { "Pause" } else { "Play" }, UserAction::PlayOrPause)
                    .on(true)
                    .hint("Play or pause (Space)"),
            ),
            Self::Step => (Control::Transport, command("Step", Command::Step(1)).hint("One step, then a probe")),
            Self::Reset => {
                (Control::Transport, command("Reset", Command::Reset).hint("Back to step 0, with the same seed"))
            }
            Self::Fork => {
                let hint = "Copy this run as it stands. Change the copy, and race the two on the same batches.";
                (Control::Fork, Item::new("Fork", UserAction::Fork(None)).hint(hint))
            }
            Self::Undo => {
                let hint = "Go back to the moment before the last change";
                (Control::Fork, command("Undo", Command::Undo).enabled(!roster.undoable.is_empty()).hint(hint))
            }
            Self::NewSeed => {
                let settings = roster.experiment.runs.get(client.view.focused_entry)?;
                let action = Setting::Seed((settings.seed + settings.seeds as u64) % (1 << 32)).into();
                let hint = format!("Start again from other weights and batches. The seed is {}.", settings.seed);
                let key = Key::Seed;
                let item = command("New seed", Command::Act { entry: None, action })
                    .hint(hint)
                    .enabled(!client.view.presentation.locks(key));
                (Control::Fork, Some(item).filter(|_| !client.view.presentation.hides(key))?)
            }
            Self::CloseRecord => {
                let item = Item::new("Close record", UserAction::CloseRecord)
                    .hint("Close the record on screen. After the last one, the experiment comes back.");
                (Control::Menus, client.own_models.as_ref().map(|_| item)?)
            }
            Self::Share => (Control::Share, Item::new("Share", UserAction::Share(Some(client.sharing_now())))),
        };
        let item = match self {
            Self::Play | Self::Step if client.has_ended() => {
                item.enabled(false).hint("Every run has ended. Raise Steps to train on, or Reset to start again.")
            }
            _ => item,
        };
        let is_free = !client.view.presentation.locks(control) && !roster.runs.is_empty();
        (!client.view.presentation.hides(control)).then_some(Item { enabled: item.enabled && is_free, ..item })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Menu {
    Lessons,
    Experiments,
    File,
    Display,
}

/// Items that belong together. On the canvas, a group with a title is a submenu.
pub struct Group {
    pub title: &'static str,
    pub items: Vec<Item>,
}

impl Menu {
    pub const ALL: [Self; 4] = [Self::Lessons, Self::Experiments, Self::File, Self::Display];

    pub fn title(self) -> &'static str {
        ["Lessons", "Experiments", "File", "Display"][self as usize]
    }

    pub fn is_offered(self, client: &Client) -> bool {
        self != Self::Lessons || client.view.has_lesson_panel()
    }

    pub fn groups(self, client: &Client) -> Vec<Group> {
        let untitled = |items: Vec<Item>| Group { title: "", items };
        match self {
            Self::Lessons => {
                let item = |(index, (_, lesson)): (usize, &(_, crate::lesson::Lesson))| {
                    Item::new(format!("{}. {}", index + 1, lesson.title), UserAction::OpenLesson(index))
                };
                vec![untitled(LESSONS.iter().enumerate().map(item).collect())]
            }
            Self::Experiments => {
                let groups = (0..SCENES.len()).chunk_by(|index| SCENES[*index].group);
                let item = |index: usize| Item::new(SCENES[index].title(), UserAction::OpenScene(index));
                groups.into_iter().map(|(title, scenes)| Group { title, items: scenes.map(item).collect() }).collect()
            }
            Self::File => {
                let opening = [("Open an experiment, lesson, lab, data or model…", false), ("Open a folder…", true)];
                let opening = opening.map(|(label, folder)| Item::new(label, UserAction::Choose { folder }));
                let saving = Export::MENU
                    .into_iter()
                    .filter(|(_, export)| client.own_models.is_none() || matches!(export, Export::Metrics));
                let saving = saving.map(|(label, export)| Item::new(label, UserAction::Save(export)));
                let saving = (!client.history.roster.runs.is_empty()).then(|| untitled(saving.collect()));
                [untitled(opening.into())].into_iter().chain(saving).collect()
            }
            Self::Display => {
                let presentation = &client.view.presentation;
                let themes = Theme::ALL.iter().zip(["The system's theme", "Light", "Dark"]).map(|(theme, label)| {
                    Item::new(label, UserAction::View(vec![edit("theme", theme.show())]))
                        .on(presentation.theme == *theme)
                });
                let size = Item::new(
                    "Large text",
                    UserAction::View(vec![edit("text_size", presentation.text_size.other().show())]),
                );
                vec![untitled(themes.chain([size.on(presentation.text_size == TextSize::Large)]).collect())]
            }
        }
    }
}

/// The next thing to try, and the two ways to end a comparison.
pub fn verdict_buttons(client: &Client, verdict: &Verdict) -> Vec<Item> {
    let presentation = &client.view.presentation;
    let next =
        verdict.next.iter().filter(|(_, action)| presentation.allows(action) && client.view.choices.scrub.is_none());
    let next = next.map(|(label, action)| {
        let lead = if client.comparison().is_some() { "Keep it, and try" } else { "Try" };
        Item::new(format!("{lead} {label}"), UserAction::Act(action.clone())).on(true)
    });
    let endings = [
        ("Keep it", true, "Keep the change, and drop the unchanged copy"),
        ("Take it back", false, "Go on with the unchanged copy"),
    ];
    let endings = endings.into_iter().filter(|_| client.comparison().is_some() && !presentation.locks(Control::Fork));
    let ending = |(label, keeps_change, hint)| {
        Item::new(label, UserAction::Command(Command::EndComparison { entry: client.view.focused_entry, keeps_change }))
            .hint(hint)
    };
    next.chain(endings.map(ending)).collect()
}
