//! The tabs, and the grid of cards under each.

use egui::{ProgressBar, Rect, RichText, Sense, Ui, UiBuilder, vec2};

use super::{
    card, findings, inspector, theme,
    view::{Frame, Page},
    widgets::{dropdown, grouped},
};
use crate::{
    experiment::{Action, edit},
    lab::Command,
    plots::{self, Card, SWEEP_METRICS, Sweep},
};

const GAP: f32 = 8.0;
const LEAST_CARD_HEIGHT: f32 = 205.0;

pub fn tabs(ui: &mut Ui, frame: &mut Frame<'_>, caption: &str) {
    ui.horizontal_wrapped(|ui| {
        let layer = format!("Layer {}", frame.view.layer + 1);
        for (page, name) in
            [(Page::Overview, "Overview"), (Page::Details, "Diagnosis"), (Page::Layer, &layer), (Page::Sweep, "Sweep")]
        {
            let tab = ui.selectable_value(&mut frame.view.page, page, theme::strong(name, 13.0));
            if page == Page::Layer {
                tab.accessible_name("Inspector");
            }
        }
        if ui.max_rect().width() < 2.0 * card::SIDE_BY_SIDE {
            ui.end_row()
        } else {
            ui.add_space(8.0)
        }
        match frame.view.choices.scrub.and(frame.lineup.focus().lead().probe) {
            Some(probe) => {
                ui.label(
                    RichText::new(format!("Looking back at step {}", grouped(probe.step)))
                        .color(frame.lineup.palette.accent),
                );
                if ui.button("Back to now").clicked() {
                    frame.view.choices.scrub = None;
                }
            }
            None => _ = ui.label(RichText::new(caption).size(12.5).color(frame.lineup.palette.muted)),
        }
    });
}

/// Four places for cards, then three for loss, accuracy and findings. With no height to fill, they stack.
fn places(ui: &mut Ui, height: Option<f32>, cards: usize) -> (Vec<Rect>, Vec<Rect>) {
    let width = ui.available_width();
    ui.spacing_mut().item_spacing.y = GAP;
    let mut row = |height: f32, shares: &[f32]| {
        let (whole, _) = ui.allocate_exact_size(vec2(width, height), Sense::hover());
        let (room, mut left) = (width - GAP * (shares.len() - 1) as f32, whole.left());
        let cut = |share: &f32| {
            left += share * room + GAP;
            Rect::from_x_y_ranges(left - GAP - share * room..=left - GAP, whole.y_range())
        };
        shares.iter().map(cut).collect::<Vec<_>>()
    };
    let Some(height) = height else {
        let tall = if width < card::SIDE_BY_SIDE { 390.0 } else { 270.0 };
        return (
            (0..cards).flat_map(|_| row(tall, &[1.0])).collect(),
            (0..3).flat_map(|_| row(190.0, &[1.0])).collect(),
        );
    };
    let strip = (0.245 * height).clamp(140.0, 240.0);
    let each = ((height - strip - 2.0 * GAP - 1.0) / 2.0).max(LEAST_CARD_HEIGHT);
    let main =
        if cards == 1 { row(2.0 * each + GAP, &[1.0]) } else { [row(each, &[0.5; 2]), row(each, &[0.5; 2])].concat() };
    (main, row(strip, &[0.33, 0.31, 0.36]))
}

pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, height: Option<f32>) {
    let (lineup, page) = (frame.lineup, frame.view.page);
    let (main, strip) = places(ui, height, if page == Page::Sweep { 1 } else { 4 });
    match page {
        Page::Overview | Page::Details => {
            for (rect, build) in
                main.into_iter().zip(if page == Page::Overview { plots::OVERVIEW } else { plots::DETAILS })
            {
                card::show(ui, frame, rect, &build(lineup));
            }
        }
        Page::Layer => inspector::show(ui, frame, &main),
        Page::Sweep => sweep(ui, frame, main[0]),
    }
    card::show(ui, frame, strip[0], &plots::loss(lineup));
    card::show(ui, frame, strip[1], &plots::accuracy(lineup));
    findings::show(ui, frame, strip[2]);
}

fn sweep(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let Some(sweep) = Sweep::find(frame.history, frame.lineup.focus().entry()) else {
        let card = Card {
            title: "Sweep".to_owned(),
            reading: "Trains one run for each value of one or two keys, and plots the results.".to_owned(),
            ..Card::default()
        };
        let remedy = Action::Set(vec![edit("sweep", "lr=0.01|0.03|0.1|0.3|1"), edit("steps", 200)]);
        card::show(
            ui,
            frame,
            rect,
            &card.vacant(
                "Nothing is swept. Choose a sweep under Compare, or an experiment from the menu.",
                Some(("Sweep the learning rate", remedy)),
            ),
        );
        return;
    };
    let mut as_map = frame.view.sweep_as_map.unwrap_or(sweep.suits_map());
    let controls = ui.new_child(UiBuilder::new().max_rect(rect)).horizontal_wrapped(|ui| {
        dropdown(ui, "Result to plot", SWEEP_METRICS[frame.view.sweep_metric].0.into(), 210.0, |ui| {
            for (index, (name, ..)) in SWEEP_METRICS.iter().enumerate() {
                if ui.selectable_value(&mut frame.view.sweep_metric, index, *name).clicked() {
                    ui.close();
                }
            }
        });
        if sweep.axes.len() == 2
            && [(false, "Curves"), (true, "Map")]
                .map(|(map, name)| ui.selectable_value(&mut as_map, map, name).clicked())
                .contains(&true)
        {
            frame.view.sweep_as_map = Some(as_map);
        }
        let (ended, total, share) = sweep.progress();
        ui.add(ProgressBar::new(share).desired_width(220.0).text(format!("{ended} of {total} runs")));
        if ended < total && ui.button("Cancel sweep").clicked() {
            frame.send(Command::CancelSweep);
        }
    });
    let card = sweep.card(frame.lineup, frame.view.sweep_metric, as_map);
    if let Some([x, y]) = card::show(ui, frame, rect.with_min_y(controls.response.rect.bottom() + 6.0), &card) {
        let row = if as_map { y.round() as usize } else { 0 };
        frame.view.choices.focus = sweep.run_at([x.round() as usize, row]).or(frame.view.choices.focus);
    }
}
