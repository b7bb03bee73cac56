//! The bar along the top: transport, lessons, experiments, files and the backend in use.

use egui::{Align, Button, Key, Layout, RichText, Ui};
use itertools::Itertools;

use super::{
    frame::Frame,
    theme,
    widgets::{Icon, icon_button, menu},
};
use crate::{
    client::{Export, Wish},
    experiment::{Action, Value, edit},
    lab::Command,
    lesson::LESSONS,
    plots::grouped,
    view::SCENES,
};

/// Below the first width the bar takes two rows. From the second it lines up with the plots, and names the backend.
const WIDTHS: [f32; 2] = [930.0, 1200.0];

type Menu = fn(&mut Ui, &mut Frame<'_>);
const MENUS: [(&str, Menu); 5] = [
    ("menus", lessons),
    ("menus", |ui, frame| experiments(ui, frame.wishes)),
    ("menus", |ui, frame| files(ui, frame.wishes, true)),
    ("menus", display),
    ("share", |ui, frame| {
        frame.wishes.extend(ui.button("Share").clicked().then(|| Wish::Share(Some(frame.client.sharing_now()))))
    }),
];

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    let [is_one_row, is_roomy] = WIDTHS.map(|width| ui.available_width() >= width);
    ui.horizontal(|ui| {
        ui.set_min_height(28.0);
        ui.label(theme::strong("normscope", 18.0));
        ui.add_space(if is_roomy { 128.0 } else { 4.0 });
        frame.control(ui, "transport", transport);
        step_count(ui, frame);
        if is_one_row {
            frame.control(ui, "fork", changes);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if is_roomy {
                    backend(ui, frame);
                    ui.add_space(6.0);
                }
                MENUS.into_iter().rev().for_each(|(name, add)| frame.control(ui, name, add));
            });
        }
    });
    if !is_one_row
        && !frame.is_cramped(ui)
        && !["menus", "share", "fork"].iter().all(|control| frame.view.staging.hides(control))
    {
        ui.horizontal_wrapped(|ui| {
            MENUS.into_iter().for_each(|(name, add)| frame.control(ui, name, add));
            frame.control(ui, "fork", changes);
        });
    }
}

fn transport(ui: &mut Ui, frame: &mut Frame<'_>) {
    if icon_button(ui, Icon::Reset, "Reset", "Back to step 0, with the same seed").clicked() {
        frame.send(Command::Reset);
    }
    let (icon, name) = if frame.history.roster.playing { (Icon::Pause, "Pause") } else { (Icon::Play, "Play") };
    let spacebar = ui.memory(|memory| memory.focused().is_none()) && ui.input(|input| input.key_pressed(Key::Space));
    let hint = if frame.client.has_ended() { "Train again from step 0" } else { "Play or pause (Space)" };
    if icon_button(ui, icon, name, hint).clicked() || (spacebar && ui.is_enabled()) {
        frame.wishes.push(Wish::PlayOrPause);
    }
    if icon_button(ui, Icon::Step, "Step", "One step, then a probe").clicked() {
        frame.send(Command::Step(1));
    }
}

fn step_count(ui: &mut Ui, frame: &Frame<'_>) {
    let lead = frame.lineup.focus().lead();
    let of = lead.info.last_step.map(|last| format!(" of {}", grouped(last))).unwrap_or_default();
    // A fixed width, so that the buttons after it hold still while it counts.
    ui.allocate_ui_with_layout(egui::vec2(134.0, 28.0), Layout::left_to_right(Align::Center), |ui| {
        ui.set_min_width(134.0);
        ui.label(format!("step {}{of}", grouped(lead.history.now.step)));
    });
}

fn changes(ui: &mut Ui, frame: &mut Frame<'_>) {
    let hint = "Copy this run as it stands. Change the copy, and race the two on the same batches.";
    if ui.button("Fork").on_hover_text(hint).clicked() {
        frame.wishes.push(Wish::Fork(None));
    }
    let undo = ui.add_enabled(frame.history.roster.can_undo, Button::new("Undo"));
    if undo.on_hover_text("Go back to the moment before the last change").clicked() {
        frame.send(Command::Undo);
    }
    frame.control(ui, "seed", |ui, frame| {
        let settings = &frame.history.roster.experiment.runs[frame.lineup.focus().entry()];
        let hint = format!("Start again from other weights and batches. The seed is {}.", settings.seed);
        if ui.button("New seed").on_hover_text(hint).clicked() {
            let seed = (settings.seed + settings.seeds as u64) % (1 << 32);
            frame.send(Command::Act { entry: None, action: Action::Set(vec![edit("seed", seed)]) });
        }
    });
}

fn lessons(ui: &mut Ui, frame: &mut Frame<'_>) {
    if frame.view.has_lesson_panel() {
        menu(ui, RichText::new("Lessons").color(frame.lineup.palette.accent), &mut |ui| {
            let chosen = LESSONS
                .iter()
                .zip(1..)
                .position(|((_, lesson), number)| ui.button(format!("{number}. {}", lesson.title)).clicked());
            frame.wishes.extend(chosen.map(Wish::OpenLesson));
        });
    }
}

pub fn experiments(ui: &mut Ui, wishes: &mut Vec<Wish>) {
    menu(ui, "Experiments", &mut |ui| {
        for (group, mut scenes) in &SCENES.iter().enumerate().chunk_by(|(_, scene)| scene.group) {
            let mut list = |ui: &mut Ui| {
                wishes.extend(
                    scenes
                        .by_ref()
                        .filter(|(_, scene)| ui.button(scene.title()).clicked())
                        .map(|(index, _)| Wish::OpenScene(index)),
                )
            };
            if group.is_empty() { list(ui) } else { menu(ui, group, &mut list) }
        }
    });
}

pub fn files(ui: &mut Ui, wishes: &mut Vec<Wish>, can_save: bool) {
    menu(ui, "File", &mut |ui| {
        for (label, folder) in
            [("Open an experiment, lesson, lab, data or model…", false), ("Open a folder of data…", true)]
        {
            wishes.extend(ui.button(label).clicked().then_some(Wish::Choose { folder }));
        }
        if !can_save {
            return;
        }
        ui.separator();
        wishes.extend(
            Export::MENU
                .into_iter()
                .filter(|(label, _)| ui.button(*label).clicked())
                .map(|(_, export)| Wish::Save(export)),
        );
    });
}

fn display(ui: &mut Ui, frame: &mut Frame<'_>) {
    menu(ui, "Display", &mut |ui| {
        let options = frame.client.display_options().into_iter();
        frame
            .wishes
            .extend(options.filter(|item| ui.selectable_label(item.on, &item.label).clicked()).map(|item| item.wish));
        ui.separator();
        frame.wishes.extend(ui.button("Controls and values as text").clicked().then_some(Wish::ShowText(true)));
        backend(ui, frame);
    });
}

fn backend(ui: &mut Ui, frame: &Frame<'_>) {
    if let Some((kind, detail)) = &frame.history.backend {
        let short = detail.split(" (").next().unwrap_or_default();
        let text = RichText::new(format!("{} · {short}", kind.show().to_uppercase()))
            .size(12.0)
            .color(frame.lineup.palette.muted);
        ui.add(egui::Label::new(text).extend()).on_hover_text(format!("Training runs on this backend: {detail}"));
    }
}
