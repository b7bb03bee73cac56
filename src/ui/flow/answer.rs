//! What the network makes of the test picture, and its score on all of them.

use egui::{Align2, Color32, ColorImage, FontId, Rect, Stroke, Ui, pos2, vec2};
use itertools::Itertools;

use super::{Subject, child, picture::split_name};
use crate::{
    data::{ClassPreview, UNLABELLED, class_color},
    findings::Difference,
    plots::{Swatch, grouped},
    record::{Answer, Flow, Metric, Probe},
    ui::{
        frame::Frame,
        inspector::picture_of,
        theme,
        widgets::{legend_entry, texture},
    },
};

const SCORE_HEIGHT: f32 = 44.0;

pub(super) fn show(ui: &mut Ui, frame: &Frame<'_>, subject: Subject<'_>) {
    let rect = ui.max_rect();
    let classes = frame.history.preview(subject.run.settings).map(|preview| &preview.classes);
    let copy = subject.comparison.and_then(|comparison| comparison.unchanged.1.flow.as_ref());
    let area = rect.with_max_y(rect.bottom() - SCORE_HEIGHT);
    if let Some((flow, classes)) = subject.flow.zip(classes) {
        let copy =
            copy.filter(|copy| copy.image == flow.image && copy.picture.0 == flow.picture.0).map(|copy| &copy.answer);
        match &flow.answer {
            Answer::Class { label, probabilities } => {
                likeliest(ui, subject, area, classes, *label, probabilities, copy)
            }
            Answer::Mask { truth, predicted } => masks(ui, subject, area, classes, flow, [predicted, truth], copy),
        }
    } else if frame.shown.choices.scrub.is_some() && !subject.run.info.is_own_model {
        caption(ui, subject, area.min + vec2(0.0, 18.0), Align2::LEFT_CENTER, "answers are kept for the present only");
    }
    let averages = frame.memory.verdict.as_ref().and_then(|(verdict, ..)| verdict.scores);
    score(&mut child(ui, "accuracy", rect.with_min_y(area.bottom())), subject, averages);
}

fn caption(ui: &Ui, subject: Subject<'_>, at: egui::Pos2, anchor: Align2, text: &str) {
    ui.painter().text(at, anchor, text, FontId::proportional(11.5), subject.palette.muted);
}

fn likeliest(
    ui: &Ui,
    subject: Subject<'_>,
    rect: Rect,
    classes: &[ClassPreview],
    label: usize,
    probabilities: &[f32],
    copy: Option<&Answer>,
) {
    let palette = subject.palette;
    let painter = ui.painter();
    caption(ui, subject, rect.min + vec2(0.0, 18.0), Align2::LEFT_CENTER, "its answer");
    if copy.is_some() {
        caption(
            ui,
            subject,
            rect.right_top() + vec2(-22.0, 18.0),
            Align2::RIGHT_CENTER,
            &format!("ticks: {}", subject.copy_name()),
        );
    }
    // The true class is always among the three.
    let ranked =
        (0..probabilities.len()).sorted_by(|a, b| probabilities[*b].total_cmp(&probabilities[*a])).collect_vec();
    let rivals = ranked.iter().filter(|class| **class != label).take(2).collect_vec();
    for (row, class) in ranked.iter().filter(|class| **class == label || rivals.contains(class)).enumerate() {
        let y = rect.top() + 39.0 + row as f32 * ((rect.height() - 46.0) / 3.0).min(28.0);
        let track = Rect::from_x_y_ranges(rect.left() + 92.0..=rect.right(), y - 6.0..=y + 6.0);
        let color = if *class == label { palette.good } else { palette.text };
        let name: String = classes.get(*class).map_or("", |class| &class.name).chars().take(12).collect();
        let font = if *class == label { theme::strong_font(11.5) } else { FontId::proportional(11.5) };
        painter.text(pos2(rect.left(), y), Align2::LEFT_CENTER, name, font, color);
        painter.rect_filled(track, 3.0, palette.page);
        painter.rect_filled(track.with_max_x(track.left() + track.width() * probabilities[*class]), 3.0, color);
        if let Some(Answer::Class { probabilities, .. }) = copy
            && let Some(share) = probabilities.get(*class)
        {
            painter.vline(
                track.left() + track.width() * share,
                track.y_range().expand(3.0),
                Stroke::new(2.0, palette.muted),
            );
        }
    }
}

/// The picture under its predicted mask, beside the truth and the copy's.
fn masks(
    ui: &mut Ui,
    subject: Subject<'_>,
    rect: Rect,
    classes: &[ClassPreview],
    flow: &Flow,
    [predicted, truth]: [&Vec<u8>; 2],
    copy: Option<&Answer>,
) {
    const GAP: f32 = 5.0;
    let of_copy =
        if let Some(Answer::Mask { predicted, .. }) = copy { Some((subject.copy_name(), predicted)) } else { None };
    let all = [("its answer", predicted), ("the truth", truth)].into_iter().chain(of_copy).collect_vec();
    let color_of = |class: u8| {
        let [red, green, blue] = class_color(class);
        Color32::from_rgb(red, green, blue)
    };
    let picture = picture_of(&flow.picture, None);
    let side = ((rect.width() + GAP) / all.len() as f32 - GAP).min(rect.height() - 44.0);
    for (index, (name, mask)) in all.iter().enumerate() {
        let tint = |(pixel, class): (&Color32, &u8)| {
            pixel.lerp_to_gamma(color_of(*class), if *class == 0 { 0.45 } else { 0.8 })
        };
        let image = ColorImage::new(picture.resolution(), picture.pixels().iter().zip(*mask).map(tint).collect());
        let place = Rect::from_min_size(rect.min + vec2((side + GAP) * index as f32, 27.0), vec2(side, side));
        caption(ui, subject, place.center_top() - vec2(0.0, 9.0), Align2::CENTER_CENTER, name);
        let whole = Rect::from_x_y_ranges(0.0..=1.0, 0.0..=1.0);
        ui.painter().image(texture(ui, &format!("mask {index}"), image).id(), place, whole, Color32::WHITE);
    }
    let legend = rect.with_min_y(rect.top() + 29.0 + side);
    let ui = &mut child(ui, "classes", legend);
    ui.shrink_clip_rect(legend.expand2(vec2(0.0, 3.0)));
    ui.spacing_mut().interact_size.y = 14.0;
    ui.spacing_mut().item_spacing.x = 1.0;
    ui.horizontal(|ui| {
        for (class, own) in
            (0..=u8::MAX).zip(classes).skip(1).filter(|(class, _)| all.iter().any(|(_, mask)| mask.contains(class)))
        {
            legend_entry(ui, &Swatch::Fill(color_of(class)), &own.name);
        }
        if truth.contains(&UNLABELLED) {
            legend_entry(ui, &Swatch::Fill(color_of(UNLABELLED)), "not counted");
        }
    });
}

/// Once there is a verdict, these are its averages: a single probe can be far off, and would seem to contradict it.
fn score(ui: &mut Ui, subject: Subject<'_>, averages: Option<(u64, Difference)>) {
    let of_probe = |probe: &Probe| probe.overall(probe.form_of(Metric::TestAccuracy)).map(f64::from);
    let Some((probe, latest)) = subject.run.probe.and_then(|probe| Some((probe, of_probe(probe)?))) else { return };
    let (own, copy) =
        averages.map_or((latest, subject.copy.and_then(of_probe)), |(_, row)| (row.changed, Some(row.unchanged)));
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let is_narrow = ui.available_width() < 220.0;
    ui.horizontal(|ui| {
        ui.label(theme::strong(percent(own), if is_narrow { 22.0 } else { 28.0 }));
        let other = match copy.map(percent) {
            Some(share) if subject.copy_name() == "copy" => format!("{share} without your change"),
            Some(share) => format!("{share} for {}", subject.copy_name()),
            None => format!("at step {}", grouped(probe.step)),
        };
        let split = if is_narrow { String::new() } else { format!("{} ", split_name(subject)) };
        let count = grouped(probe.probe_size as u64);
        let what = match subject.run.info.has_masks {
            true if averages.is_some() => "overlap (mIoU), on average".to_owned(),
            false if averages.is_some() => "right, on average".to_owned(),
            true if is_narrow => "overlap (mIoU)".to_owned(),
            true => "overlap with the truth (mIoU)".to_owned(),
            false => format!("of {count} {split}pictures right"),
        };
        ui.label(theme::muted(ui, format!("{what}\n{other}")).size(11.0));
    });
}
