//! The main controls and the current values as text, for those who cannot see or point at the canvas.

use itertools::Itertools;

use super::{Client, Export, Field, Item, Part, Reading, Sheet, Tone, Wish, html::literally};
use crate::{
    diagnostics::{Metric, Probe},
    experiment::{Action, Key, Value, edit},
    findings::{everywhere, findings, with_layer},
    lab::{Command, RunInfo},
    lesson::LESSONS,
    norm::{CATALOG, Norm},
    plots::{Lineup, grouped, model_table, number},
    view::{SCENES, TextSize, Theme},
};

/// Longer lists would slow the page. The `norm` key still reaches every layer, and the metrics' file every row.
const MOST_ROWS: usize = 64;
const BY_LAYER: [Metric; 6] = [
    Metric::Proximity,
    Metric::DeadFraction,
    Metric::StatDiff,
    Metric::EsmRelative,
    Metric::EsmSigma,
    Metric::SnMeanBn,
];
/// The keys that are always at hand, with their labels and usual values.
pub const MAIN_KEYS: [(&str, &str, &[&str]); 2] = [
    ("batch", "Batch size", &["1", "2", "4", "8", "16", "32", "64", "128"]),
    ("lr", "Learning rate", &["0", "0.001", "0.003", "0.01", "0.05", "0.15", "0.4", "1", "3", "30"]),
];

fn written(probe: Option<&Probe>, layer: Option<u16>, metric: Metric) -> String {
    match probe.and_then(|probe| probe.value(layer, metric)) {
        Some(share) if metric.is_share() => format!("{:.1}%", 100.0 * share),
        Some(value) => number(value.into()),
        None => "none".to_owned(),
    }
}

impl Client {
    pub fn controls_sheet(&self) -> Sheet {
        let mut sheet = vec![Part::Heading("Controls and values".to_owned())];
        let lineup = self.lineup();
        sheet.push(Part::Buttons(self.main_buttons()));
        sheet.extend(self.menus());
        if let Some(lineup) = &lineup {
            sheet.extend(self.settings(lineup));
            sheet.extend(self.values(lineup));
        }
        let stopped = self.history.roster.runs.iter().filter(|run| run.cell.is_empty());
        let stopped =
            stopped.filter_map(|run| Some(format!("“{}” {}.", run.name, run.status.trouble()?))).take(MOST_ROWS);
        let messages = [&self.history.fatal, &self.error, &self.notice].into_iter().flatten().cloned().chain(stopped);
        sheet.extend(messages.map(|message| Part::Callout(Tone::Warning, message)));
        sheet.extend(self.awaits_file().then(|| Part::Buttons(self.file_request())));
        if let Some(Reading { name, share, .. }) = self.reading() {
            sheet.push(Part::Progress(format!("Reading {name}"), *share));
            sheet.push(Part::Buttons(vec![Item::new("Cancel reading", Wish::CancelReading)]));
        }
        sheet
    }

    fn main_buttons(&self) -> Vec<Item> {
        let (roster, staging) = (&self.history.roster, &self.view.staging);
        let buttons = [
            ("transport", Item::new(if roster.playing { "Pause" } else { "Play" }, Wish::PlayOrPause).on(true)),
            ("transport", Item::new("Step", Wish::Command(Command::Step(1)))),
            ("transport", Item::new("Reset", Wish::Command(Command::Reset))),
            ("fork", Item::new("Fork", Wish::Fork(None))),
            ("fork", Item::new("Undo", Wish::Command(Command::Undo)).enabled(roster.can_undo)),
            ("share", Item::new("Share", Wish::Share(Some(self.sharing_now())))),
        ];
        let shown = buttons.into_iter().filter(|(control, _)| !staging.hides(control));
        let is_free = |control| !staging.locks(control) && !roster.runs.is_empty();
        let usable = shown.map(|(control, item)| Item { enabled: item.enabled && is_free(control), ..item });
        usable.chain(self.shows_text.then(|| Item::new("Close", Wish::ShowText(false)))).collect()
    }

    fn menus(&self) -> Sheet {
        let staging = &self.view.staging;
        if staging.locks("menus") {
            return Vec::new();
        }
        let lessons =
            LESSONS.iter().enumerate().map(|(index, (_, lesson))| Item::new(&lesson.title, Wish::OpenLesson(index)));
        let scenes = SCENES.iter().enumerate().map(|(index, scene)| Item::new(scene.title(), Wish::OpenScene(index)));
        let opening = [("Open files…", false), ("Open a folder…", true)]
            .map(|(label, folder)| Item::new(label, Wish::Choose { folder }));
        let save = |(label, export)| Item::new(label, Wish::Save(export)).enabled(!self.history.roster.runs.is_empty());
        let files = opening.into_iter().chain(Export::MENU.map(save));
        let menus = [
            ("Lessons", lessons.collect_vec()),
            ("Experiments", scenes.collect()),
            ("File", files.collect()),
            ("Display", self.display_options()),
        ];
        menus
            .into_iter()
            .filter(|(name, _)| *name != "Lessons" || self.view.has_lesson_panel())
            .map(|(name, items)| Part::Menu(name.to_owned(), items))
            .collect()
    }

    pub fn display_options(&self) -> Vec<Item> {
        let staging = &self.view.staging;
        let labels = ["The system's theme", "Light", "Dark"];
        let themes = Theme::ALL.iter().zip(labels).map(|(theme, label)| {
            Item::new(label, Wish::View(vec![edit("theme", theme.show())])).on(staging.theme == *theme)
        });
        let other = staging.text_size.other();
        themes
            .chain([Item::new("Large text", Wish::View(vec![edit("text_size", other.show())]))
                .on(other == TextSize::Normal)])
            .collect()
    }

    fn settings(&self, lineup: &Lineup<'_>) -> Sheet {
        let (info, staging) = (lineup.focus().lead().info, &self.view.staging);
        let run = |series: &crate::plots::Series<'_>| {
            Item::new(series.name, Wish::View(vec![edit("current", series.entry() + 1)]))
                .on(series.entry() == info.entry)
        };
        let mut sheet = Vec::from_iter(
            (lineup.series.len() > 1 && !staging.locks("runs"))
                .then(|| Part::Select("Run".to_owned(), lineup.series.iter().map(run).collect())),
        );
        if !self.view.panels().contains(&"network") {
            return sheet;
        }
        if !staging.hides("norm") {
            sheet.extend(normalizers(info, !staging.locks("norm")));
        }
        for (name, label, usual) in MAIN_KEYS.into_iter().filter(|(name, ..)| !staging.hides(name)) {
            let current = Key::find(name).expect("controls name real keys").text(&info.settings);
            let item = |value: &str| {
                Item::new(value, Wish::Act(Action::Set(vec![edit(name, value)])))
                    .on(value == current)
                    .enabled(!staging.locks(name))
            };
            sheet.push(Part::Select(
                label.to_owned(),
                usual.iter().copied().chain([current.as_str()]).unique().map(item).collect(),
            ));
        }
        if !staging.locks("settings") {
            let (label, button) = (
                "Any keys, as in stat_momentum=0.5, or recalibrate".to_owned(),
                Some(Item::new("Apply", Wish::ApplyKeys)),
            );
            sheet.push(Part::Field { label, field: Field::Keys, text: self.typed_keys.clone(), button });
        }
        sheet
    }

    fn values(&self, lineup: &Lineup<'_>) -> Sheet {
        let table = |caption: String, head: Vec<&str>, rows: &mut dyn Iterator<Item = Vec<String>>| {
            Part::Table(
                caption,
                [head.into_iter().map(str::to_owned).collect()].into_iter().chain(rows.take(MOST_ROWS)).collect(),
            )
        };
        let lead = lineup.focus().lead();
        let mut runs = lineup.series.iter().map(|series| {
            let scores =
                [Metric::TestLoss, Metric::TestAccuracy].map(|metric| written(series.lead().probe, None, metric));
            [series.name.to_owned(), grouped(series.lead().history.now.step)].into_iter().chain(scores).collect()
        });
        let mut layers = (1..).zip(&lead.info.norms).map(|(layer, norm)| {
            [layer.to_string(), norm.label()]
                .into_iter()
                .chain(BY_LAYER.map(|metric| written(lead.probe, Some(layer), metric)))
                .collect()
        });
        let caption =
            format!("Layers of {} at step {}", lineup.focus().name, grouped(lead.probe.map_or(0, |probe| probe.step)));
        let mut sheet = vec![
            table("Runs".to_owned(), vec!["run", "step", "test_loss", "test_accuracy"], &mut runs),
            table(
                caption,
                ["layer", "normalizer"].into_iter().chain(BY_LAYER.map(Metric::name)).collect(),
                &mut layers,
            ),
        ];
        let found =
            lead.probe.filter(|_| self.view.panels().contains(&"findings")).map(|probe| findings(lead.info, probe));
        sheet.push(Part::Markdown(
            found.iter().flatten().map(|finding| format!("- {}\n", literally(&finding.text))).join(""),
        ));
        if let Some(preview) = self.history.preview(&lead.info.settings) {
            sheet.push(Part::Note(literally(&format!("Data: {} {}", preview.summary(), preview.notes.join(" ")))));
        }
        if let Some(checkpoints) = &self.history.checkpoints {
            sheet.push(Part::Markdown(
                checkpoints.faults().iter().map(|fault| format!("- {}\n", literally(fault))).join(""),
            ));
            sheet.push(Part::Table(
                format!("{}: {}", checkpoints.model.name, checkpoints.size()),
                model_table(checkpoints, false, self.view.model_sort).into_iter().take(4 * MOST_ROWS).collect(),
            ));
        }
        sheet
    }
}

fn normalizers(info: &RunInfo, enabled: bool) -> Sheet {
    let Ok(net) = info.architecture() else { return Vec::new() };
    let select = |label: String, current: Option<Norm>, action: &dyn Fn(Norm) -> Action| {
        let norms = CATALOG.iter().map(|entry| Norm::from(entry.kind)).chain(current).unique();
        Part::Select(
            label,
            norms
                .map(|norm| Item::new(norm.label(), Wish::Act(action(norm))).on(Some(norm) == current).enabled(enabled))
                .collect(),
        )
    };
    let all =
        select("Normalizer of all layers".to_owned(), info.norms.iter().copied().all_equal_value().ok(), &everywhere);
    let each = (1..).zip(&info.norms).filter(|_| info.norms.len() <= MOST_ROWS).map(|(number, norm)| {
        select(format!("Normalizer of layer {number}"), Some(*norm), &|norm| {
            with_layer(&net, &info.settings, number, norm)
        })
    });
    [all].into_iter().chain(each).collect()
}
