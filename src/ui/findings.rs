//! The findings' card.

use egui::{Rect, RichText, ScrollArea, Ui, vec2};

use super::{
    card, theme,
    view::{Frame, Page},
};
use crate::{
    findings::{Finding, Topic, findings},
    plots::Card,
};

/// While training runs, findings hold still for this long.
const HOLD_SECONDS: f64 = 1.5;

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let (lead, now) = (frame.lineup.focus().lead(), ui.input(|input| input.time));
    let (view, subject) = (&mut *frame.view, Some((lead.info.id, lead.info.marks.len())));
    let holds =
        frame.history.roster.playing && (now - view.findings_time < HOLD_SECONDS || ui.rect_contains_pointer(rect));
    // Findings read the settings as they now stand, which a probe from before a change was not taken under.
    let probe = lead.probe.filter(|probe| lead.info.marks.last().is_none_or(|(change, _)| change.step <= probe.step));
    if !holds || view.findings.is_empty() || view.findings_subject != subject || view.choices.scrub.is_some() {
        (view.findings_time, view.findings_subject) = (now, subject);
        view.findings = probe.map(|probe| findings(lead.info, probe)).unwrap_or_default();
    }
    let silence = match probe {
        Some(_) => "Nothing stands out. Change a layer's normalizer, the batch size or the learning rate, and watch.",
        None => "There are findings only for moments since the last change.",
    };
    let title = if frame.lineup.is_comparison() {
        format!("Findings for {}", frame.lineup.focus().name)
    } else {
        "Findings".to_owned()
    };
    card::shell(ui, frame, rect, &Card { title, ..Card::default() }, |ui, frame| {
        ScrollArea::vertical().auto_shrink(false).min_scrolled_height(20.0).show(ui, |ui| {
            if frame.view.findings.is_empty() {
                ui.label(theme::muted(ui, silence));
            }
            frame.view.findings.clone().into_iter().for_each(|finding| entry(ui, frame, finding, now));
        });
    });
}

fn entry(ui: &mut Ui, frame: &mut Frame<'_>, finding: Finding, now: f64) {
    let small = |text: String| RichText::new(text).size(theme::SMALL);
    let text = ui.label(RichText::new(&finding.text).size(12.0));
    let buttons = ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().button_padding = vec2(6.0, 2.0);
        if ui.button(small("Show the plot".to_owned())).clicked() {
            let is_detail =
                matches!(finding.topic, Topic::Statistics | Topic::Position | Topic::Gradients | Topic::Percentiles);
            (frame.view.page, frame.view.spotlight) =
                (if is_detail { Page::Details } else { Page::Overview }, Some((finding.topic, now)));
        }
        let accent = frame.lineup.palette.accent;
        if let Some((_, action)) =
            finding.fix.filter(|(label, _)| ui.button(small(format!("Try {label} in a fork")).color(accent)).clicked())
        {
            frame.fork(Some(action));
        }
    });
    if ui.rect_contains_pointer(text.rect.union(buttons.response.rect)) {
        frame.hovered_layer = finding.layer;
    }
    ui.add_space(5.0);
}
