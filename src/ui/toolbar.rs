//! The bar along the top: transport, experiments, files and the backend in use.

use egui::{Align, Button, Key, Layout, RichText, Ui};
use itertools::Itertools;

use super::{
    SCENES, theme,
    view::{Frame, Wish},
    widgets::{Icon, grouped, icon_button},
};
use crate::{
    experiment::{Action, Value, edit},
    lab::{Command, Status},
};

/// Below this width the bar takes two rows.
const ONE_ROW: f32 = 900.0;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    let is_roomy = ui.available_width() >= ONE_ROW;
    ui.horizontal(|ui| {
        ui.set_min_height(28.0);
        ui.label(theme::strong("normscope", 18.0));
        ui.add_space(if is_roomy { 128.0 } else { 4.0 });
        transport(ui, frame);
        if is_roomy {
            ui.add_space(8.0);
            changes(ui, frame);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                backend(ui, frame);
                ui.add_space(6.0);
                files(ui, frame);
                experiments(ui, frame.wishes);
            });
        }
    });
    if !is_roomy {
        ui.horizontal_wrapped(|ui| {
            experiments(ui, frame.wishes);
            files(ui, frame);
            changes(ui, frame);
            backend(ui, frame);
        });
    }
}

fn transport(ui: &mut Ui, frame: &mut Frame<'_>) {
    let (roster, lead) = (&frame.history.roster, frame.lineup.focus().lead());
    let has_ended = roster.runs.iter().all(|run| run.status != Status::Running);
    if icon_button(ui, Icon::Reset, "Reset", "Back to step 0, with the same seed").clicked() {
        frame.send(Command::Reset);
    }
    let (icon, name, command) =
        if roster.playing { (Icon::Pause, "Pause", Command::Pause) } else { (Icon::Play, "Play", Command::Play) };
    let spacebar = ui.memory(|memory| memory.focused().is_none()) && ui.input(|input| input.key_pressed(Key::Space));
    if icon_button(ui, icon, name, if has_ended { "Train again from step 0" } else { "Play or pause (Space)" })
        .clicked()
        || spacebar
    {
        if has_ended {
            frame.send(Command::Reset);
        }
        frame.view.choices.scrub = None;
        frame.send(command);
    }
    if icon_button(ui, Icon::Step, "Step", "One step, then a probe").clicked() {
        frame.send(Command::Step(1));
    }
    let of = lead.info.last_step.map(|last| format!(" of {}", grouped(last))).unwrap_or_default();
    // A fixed width, so that the buttons after it hold still while it counts.
    ui.allocate_ui_with_layout(egui::vec2(126.0, 28.0), Layout::left_to_right(Align::Center), |ui| {
        ui.set_min_width(126.0);
        ui.label(format!("step {}{of}", grouped(lead.history.now.step)));
    });
}

fn changes(ui: &mut Ui, frame: &mut Frame<'_>) {
    if ui
        .button("Fork")
        .on_hover_text("Copy this run as it stands. Change the copy, and race the two on the same batches.")
        .clicked()
    {
        frame.fork(None);
    }
    let undo = ui.add_enabled(frame.history.roster.can_undo, Button::new("Undo"));
    if undo.on_hover_text("Go back to the moment before the last change").clicked() {
        frame.send(Command::Undo);
    }
    let settings = &frame.history.roster.experiment.runs[frame.lineup.focus().entry()];
    if ui
        .button("New seed")
        .on_hover_text(format!("Start again from other weights and batches. The seed is {}.", settings.seed))
        .clicked()
    {
        let seed = (settings.seed + settings.seeds as u64) % (1 << 32);
        frame.send(Command::Act { entry: None, action: Action::Set(vec![edit("seed", seed)]) });
    }
}

pub fn experiments(ui: &mut Ui, wishes: &mut Vec<Wish>) {
    ui.menu_button("Experiments", |ui| {
        for (group, scenes) in &SCENES.iter().chunk_by(|scene| scene.group) {
            let list = |ui: &mut Ui| {
                wishes.extend(scenes.filter(|scene| ui.button(scene.title()).clicked()).map(Wish::OpenScene))
            };
            if group.is_empty() { list(ui) } else { _ = ui.menu_button(group, list) }
        }
    });
}

fn files(ui: &mut Ui, frame: &mut Frame<'_>) {
    let run = frame.lineup.focus().lead().info.id;
    ui.menu_button("File", |ui| {
        let items = [
            ("Open an experiment, data or weights…", Wish::ChooseFile),
            ("Save the experiment (.toml)", Wish::SaveExperiment),
            ("Save the metrics (.csv)", Wish::SaveMetrics),
            ("Save the weights (.safetensors)", Wish::Command(Command::ExportWeights(run))),
        ];
        frame.wishes.extend(items.into_iter().filter(|(label, _)| ui.button(*label).clicked()).map(|(_, wish)| wish));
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
