//! The head of each layer: its feature maps, the skip that reaches it, and its picker.

use egui::{Align2, Color32, ColorImage, FontId, Rangef, Rect, Shape, Stroke, Ui, pos2, vec2};

use itertools::Itertools;

use super::{OPEN_COLUMN, Subject, child};
use crate::{
    experiment::Key,
    findings::with_layer,
    ui::{
        frame::Frame,
        picker::{self, Room},
        widgets::{chevron, name_within, texture},
    },
};

const PICKER_HEIGHT: f32 = 26.0;

/// The part of a model that a layer belongs to, such as `body.layer2` for `body.layer2.0.bn1`.
fn stage(name: &str) -> &str {
    let numbered = name.match_indices('.').find(|(at, _)| name[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
    numbered.map(|(at, _)| &name[..at]).or(name.rsplit_once('.').map(|(parent, _)| parent)).unwrap_or_default()
}

pub(super) fn heads(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, columns: &[Rangef], band: Rangef) {
    let palette = subject.palette;
    let label_y = band.min + 18.0;
    let picker_top = band.max - PICKER_HEIGHT - 8.0;
    let middle = Rangef::new(label_y + 10.0, picker_top - 8.0);
    let mut labelled_up_to = f32::NEG_INFINITY;
    let stages = subject.run.sites.iter().map(|site| stage(&site.name)).collect_vec();
    let has_stages = subject.run.info.is_own_model && !stages.iter().all_equal();
    for (index, (column, site)) in columns.iter().zip(subject.run.sites).enumerate() {
        let painter = ui.painter().clone();
        if let Some(source) = site.geometry.and_then(|geometry| geometry.skip_from.or(geometry.joins)) {
            let [from, to] = [columns[usize::from(source) - 1].center() + 2.0, column.center() - 2.0];
            let foot = label_y - 8.0;
            // A U-Net's skips are nested, so a longer one runs higher.
            let rise = (3.0 + 9.0 * (to - from) / (columns[columns.len() - 1].max - columns[0].min)).max(5.0);
            let bend = (0.3 * (to - from)).min(8.0);
            let path = [pos2(from, foot), pos2(from + bend, foot - rise), pos2(to - bend, foot - rise), pos2(to, foot)];
            painter.line(path.into(), Stroke::new(1.2, palette.muted));
            painter.add(Shape::circle_filled(pos2(to, foot), 2.0, palette.muted));
        }
        let font = FontId::proportional(11.5);
        if column.span() < OPEN_COLUMN {
            let strip = Rect::from_x_y_ranges(
                column.shrink((0.12 * column.span()).min(3.0)),
                picker_top..=picker_top + PICKER_HEIGHT,
            );
            painter.rect_filled(strip, 2.0, palette.norm(site.norm.kind));
            let label = painter.layout_no_wrap(site.norm.kind.entry().label.to_owned(), font.clone(), palette.card);
            if label.size().x + 4.0 < strip.width() {
                painter.galley(strip.center() - label.size() / 2.0, label, palette.card);
            }
            maps(
                ui,
                subject,
                index,
                Rect::from_center_size(pos2(column.center(), middle.center()), vec2(strip.width(), middle.span())),
            );
            if has_stages {
                let is_strip = |other: &usize| columns[*other].span() < OPEN_COLUMN && stages[*other] == stages[index];
                let last = (index..columns.len()).take_while(is_strip).last().unwrap_or(index);
                let run = Rangef::new(column.min, columns[last].max);
                if !index.checked_sub(1).is_some_and(|before| is_strip(&before)) && run.span() > 28.0 {
                    let name = name_within(stages[index], run.span());
                    painter.text(pos2(run.center(), label_y), Align2::CENTER_CENTER, name, font, palette.muted);
                    painter.hline(run.shrink(2.0), label_y + 9.0, Stroke::new(1.0, palette.muted));
                }
                continue;
            }
            let is_clear = columns.get(index + 1).is_none_or(|next| next.span() < OPEN_COLUMN || column.span() > 18.0);
            if column.center() - 10.0 > labelled_up_to && is_clear {
                labelled_up_to = painter
                    .text(pos2(column.center(), label_y), Align2::CENTER_CENTER, index + 1, font, palette.muted)
                    .right()
                    + 3.0;
            }
            continue;
        }
        labelled_up_to = painter
            .text(
                pos2(column.center(), label_y),
                Align2::CENTER_CENTER,
                name_within(&site.name, column.span()),
                font,
                palette.muted,
            )
            .right();
        chevron(&painter, pos2(column.min, middle.center()), 3.0, palette.muted);
        let side = middle.span().min(column.span() - 14.0);
        maps(ui, subject, index, Rect::from_center_size(pos2(column.center(), middle.center()), vec2(side, side)));
        let width = (column.span() - 8.0).min(104.0);
        pick(
            ui,
            frame,
            subject,
            index,
            Rect::from_min_size(pos2(column.center() - width / 2.0, picker_top), vec2(width, PICKER_HEIGHT)),
        );
    }
}

pub(super) fn row_head(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, index: usize, rect: Rect) {
    let side = if subject.run.info.is_own_model { 0.0 } else { rect.height() - 10.0 };
    maps(ui, subject, index, Rect::from_min_size(rect.min + vec2(2.0, 5.0), vec2(side, side)));
    let skip = subject.run.sites[index]
        .geometry
        .and_then(|own| {
            own.skip_from
                .map(|source| format!(", adds {source}"))
                .or(own.joins.map(|source| format!(", joins {source}")))
        })
        .unwrap_or_default();
    let corner = rect.min + vec2(side + 8.0, 5.0);
    ui.painter().text(
        corner,
        Align2::LEFT_TOP,
        name_within(&subject.run.sites[index].name, rect.width()) + &skip,
        FontId::proportional(11.0),
        subject.palette.muted,
    );
    pick(
        ui,
        frame,
        subject,
        index,
        Rect::from_min_size(corner + vec2(0.0, 17.0), vec2(rect.width() - side - 12.0, PICKER_HEIGHT + 2.0)),
    );
}

/// A square of maps, or a stack of them in a strip. Ink is where a channel fires.
fn maps(ui: &Ui, subject: Subject<'_>, index: usize, rect: Rect) {
    let palette = subject.palette;
    if subject.run.info.is_own_model {
        // With no maps to show, a bar gives the layer's width.
        let [own, most] = [&subject.run.sites[index..=index], subject.run.sites]
            .map(|sites| sites.iter().map(|site| site.channels).max().unwrap_or(1));
        let size = vec2(rect.width().min(18.0), rect.height() * (own as f32 / most as f32).sqrt());
        ui.painter().rect_filled(Rect::from_center_size(rect.center(), size), 2.0, palette.line);
        return;
    }
    let Some((shape, values)) = subject.flow.map(|flow| &flow.maps[index]).filter(|_| rect.width() >= 4.0) else {
        ui.painter().rect_filled(rect, 2.0, palette.page);
        return;
    };
    let pixels = shape.height * shape.width;
    let highest = |values: &[f32]| values.iter().copied().fold(1e-9, f32::max);
    let overall = highest(values);
    // Each map gets much of the range, but a faint channel stays fainter than a strong one.
    let inked = values.chunks(pixels).flat_map(|map| {
        let top = highest(map).max(if pixels > 1 { 0.3 * overall } else { overall });
        map.iter().map(move |value| palette.page.lerp_to_gamma(palette.text, (value / top).clamp(0.0, 1.0)))
    });
    let image = ColorImage::new([shape.width, shape.channels * shape.height], inked.collect());
    let id = texture(ui, &format!("flow {index}"), image).id();
    let across = if rect.width() < 0.6 * rect.height() { 1 } else { (shape.channels as f32).sqrt().ceil() as usize };
    let side = (rect.width() / across as f32).min(rect.height() / shape.channels.div_ceil(across) as f32);
    let corner = rect.center() - side * vec2(across as f32, shape.channels.div_ceil(across) as f32) / 2.0;
    for map in 0..shape.channels {
        let place =
            Rect::from_min_size(corner + side * vec2((map % across) as f32, (map / across) as f32), vec2(side, side));
        let part = Rect::from_x_y_ranges(
            0.0..=1.0,
            map as f32 / shape.channels as f32..=(map + 1) as f32 / shape.channels as f32,
        );
        ui.painter().image(id, place.shrink((0.04 * side).min(1.0)), part, Color32::WHITE);
    }
}

fn pick(ui: &mut Ui, frame: &mut Frame<'_>, subject: Subject<'_>, index: usize, rect: Rect) {
    let site = &subject.run.sites[index];
    let color = subject.palette.norm(site.norm.kind);
    let ui = &mut child(ui, ("picker", index), rect);
    if !frame.client.may_change(Key::Norm) {
        ui.disable();
    }
    ui.spacing_mut().interact_size.y = rect.height();
    ui.spacing_mut().button_padding.x = if rect.width() < 100.0 { 3.0 } else { 9.0 };
    ui.spacing_mut().icon_spacing = 1.0;
    let visuals = ui.visuals_mut();
    visuals.widgets.inactive.weak_bg_fill = color;
    visuals.widgets.hovered.weak_bg_fill = color.lerp_to_gamma(subject.palette.text, 0.2);
    visuals.widgets.active.weak_bg_fill = color;
    visuals.widgets.open.weak_bg_fill = color;
    let ink = if color.intensity() > 0.56 { Color32::from_gray(20) } else { Color32::WHITE };
    let room = || Room::of(std::slice::from_ref(site), subject.run.settings);
    if let Some(norm) =
        picker::show(ui, &format!("Normalizer of layer {}", index + 1), Some(site.norm), room, rect.width(), Some(ink))
    {
        frame.view.layer = index;
        frame.act(with_layer(subject.run.info, index as u16 + 1, norm));
    }
}
