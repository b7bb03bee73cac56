//! The findings' card.

use egui::{Rect, RichText, ScrollArea, Ui, vec2};

use super::{card, frame::Frame, theme};
use crate::{
    client::UserAction,
    findings::{Finding, Topic, findings},
    plots::{Card, grouped},
    view::{Control, Page, Panel, Plot},
};

/// While training runs, findings hold still for this long.
const HOLD_SECONDS: f64 = 1.5;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let lead = frame.shown.focus().lead();
    let now = ui.input(|input| input.time);
    let memory = &mut *frame.memory;
    let subject = Some((lead.info.id, lead.info.log.taken().len()));
    let holds =
        frame.history.roster.playing && (now - memory.findings_time < HOLD_SECONDS || ui.rect_contains_pointer(rect));
    let probe = lead.probe;
    if !holds || memory.findings.is_empty() || memory.findings_subject != subject || frame.view.choices.scrub.is_some()
    {
        memory.findings_time = now;
        memory.findings_subject = subject;
        memory.findings_step = probe.map_or(0, |probe| probe.step);
        memory.findings = probe.map(|probe| findings(lead.info, probe)).unwrap_or_default();
    }
    let silence = match probe {
        Some(_) => "Nothing stands out. Change a layer's normalizer, the batch size or the learning rate, and watch.",
        None => "This run has not been probed yet.",
    };
    let title = if frame.shown.names_runs() {
        format!("Findings for {}", frame.shown.focus().name)
    } else {
        "Findings".to_owned()
    };
    card::shell(
        ui,
        frame,
        rect,
        &Card { title, ..Card::default() },
        Some(Plot::Panel(Panel::Findings)),
        |ui, frame| {
            ScrollArea::vertical().auto_shrink(false).min_scrolled_height(20.0).show(ui, |ui| {
                if frame.memory.findings_step != frame.shown.step() && !frame.memory.findings.is_empty() {
                    ui.label(theme::muted(ui, format!("At step {}:", grouped(frame.memory.findings_step))));
                }
                if frame.memory.findings.is_empty() {
                    ui.label(theme::muted(ui, silence));
                }
                frame.memory.findings.clone().into_iter().for_each(|finding| entry(ui, frame, finding, now));
            });
        },
    );
}

fn entry(ui: &mut Ui, frame: &mut Frame<'_>, finding: Finding, now: f64) {
    let small = |text: String| RichText::new(text).size(theme::SMALL);
    let text = ui.label(RichText::new(&finding.text).size(12.0));
    let buttons = ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().button_padding = vec2(6.0, 2.0);
        if frame.view.has_tabs() && ui.button(small("Show the plot".to_owned())).clicked() {
            let is_detail =
                matches!(finding.topic, Topic::Statistics | Topic::Position | Topic::Gradients | Topic::Percentiles);
            frame.view.turn_to(if is_detail { Page::Details } else { Page::Overview });
            frame.memory.spotlight = Some((finding.topic, now));
        }
        let is_open =
            |action: &_| frame.view.presentation.allows(action) && !frame.view.presentation.locks(Control::Fork);
        let accent = frame.shown.palette.accent;
        if let Some((_, action)) = finding
            .fix
            .filter(|(_, action)| is_open(action))
            .filter(|(label, _)| ui.button(small(format!("Try {label} in a fork")).color(accent)).clicked())
        {
            frame.actions.push(UserAction::Fork(Some(action)));
        }
    });
    if ui.rect_contains_pointer(text.rect.union(buttons.response.rect)) {
        frame.hovered_layer = finding.layer;
    }
    ui.add_space(5.0);
}
