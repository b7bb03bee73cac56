//! A chip for each run, which is also the legend of a comparison.

use egui::{Button, RichText, Stroke, Ui, vec2};

use itertools::Itertools;

use super::{frame::Frame, theme, widgets::marker};
use crate::{
    lab::Command,
    plots::{READABLE_RUNS, Series},
    spelling::excerpt,
    view::{Control, Panel},
};

/// Past this many runs, chips give only names, and the hover text the rest.
const DESCRIBED_RUNS: usize = 6;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>) {
    let shown = frame.shown;
    let is_told_by_flow = frame.view.panels().contains(&Panel::Flow)
        && frame.client.lesson.course.is_none()
        && !frame.view.presentation.is_own_model
        && shown.series.len() == 2
        && frame.client.comparison().is_some();
    if is_told_by_flow || (shown.series.len() == 1 && !shown.names_runs()) {
        return;
    }
    egui::ScrollArea::vertical().id_salt("runs").max_height(56.0).min_scrolled_height(20.0).show(ui, |ui| {
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().button_padding = vec2(7.0, 2.0);
            shown.series.iter().for_each(|series| chip(ui, frame, series));
            let focus = shown.focus().entry();
            let cells = frame.history.roster.runs.iter().filter(|info| info.entry == focus).map(|info| &info.group);
            let has_few_cells = (2..=READABLE_RUNS).contains(&cells.unique().count());
            if has_few_cells
                && focus == 0
                && shown.choices.cell.is_some()
                && ui.button(theme::muted(ui, "Show all cells")).clicked()
            {
                frame.view.choices.focus = None;
                frame.view.choices.cell = None;
            }
            let may_remove = frame.history.roster.experiment.runs.len() > 1
                && !frame.view.presentation.locks(Control::Fork)
                && frame.client.lesson.course.is_none();
            if may_remove
                && ui
                    .button(theme::muted(ui, "Remove"))
                    .on_hover_text(format!("Remove {}", shown.focus().name))
                    .clicked()
            {
                frame.view.choices.toggled.clear();
                frame.send(Command::Remove { entry: focus });
            }
        });
    });
}

fn chip(ui: &mut Ui, frame: &mut Frame<'_>, series: &Series<'_>) {
    let palette = frame.shown.palette;
    let entry = series.entry();
    let info = series.lead().info;
    let is_focus = series.index == frame.shown.focus().index;
    let (ink, text) = if series.shown { (series.color, palette.text) } else { (palette.line, palette.muted) };
    let troubled = series.members.iter().any(|member| member.info.status.trouble().is_some());
    let says_more = info.cell.is_empty()
        && !series.difference.trim_start_matches("all ").replace(":4", "").eq_ignore_ascii_case(&series.name);
    // In a lesson, what sets a run apart may be the answer to the question.
    let described = frame.shown.series.len() <= DESCRIBED_RUNS && says_more && frame.client.lesson.course.is_none();
    let detail = if troubled {
        "stopped".to_owned()
    } else if described {
        excerpt(&series.difference)
    } else {
        String::new()
    };
    let atoms = (
        RichText::new(marker(series.index)).size(11.0).color(ink),
        theme::strong(&series.name, 12.5).color(text),
        RichText::new(detail).size(theme::SMALL).color(if troubled { palette.bad } else { palette.muted }),
    );
    let edge = if is_focus { Stroke::new(1.5, series.color) } else { Stroke::new(1.5, palette.line) };
    let button =
        Button::new(atoms).fill(palette.card).stroke(edge).corner_radius(11).wrap_mode(egui::TextWrapMode::Extend);
    let hint =
        format!("{}\nClick to edit this run. Right-click or press and hold to show or hide it.", series.difference);
    let response = ui.add(button).accessible_name(format!("Run {}", info.group)).on_hover_text(hint.trim());
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_toggled(is_focus.into()));
    if response.clicked() {
        frame.view.choices.focus = Some(info.id);
    }
    if response.secondary_clicked() && !frame.view.choices.toggled.remove(&entry) {
        frame.view.choices.toggled.insert(entry);
    }
}
