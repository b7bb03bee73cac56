//! The layer page: what is averaged, the formula with live numbers, distributions and feature maps.

use egui::{Align, Color32, ColorImage, Layout, Rect, RichText, Sense, Stroke, Ui, UiBuilder, vec2};
use itertools::Itertools;

use super::{card, frame::Frame, pool_picture, theme, widgets::texture};
use crate::{
    data::ImageShape,
    norm::{Branch, Source, Transform},
    plots::{Card, Palette, number},
    record::{Inspection, Site, TransformNumbers},
    view::{Panel, Plot},
};

/// Shows one of the inspector's panels that is not a plot, or why it is empty.
pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect, name: Panel) {
    let shown = frame.shown;
    let number = frame.view.layer as u16 + 1;
    let Some(layer) = shown.focus().lead().sites.get(frame.view.layer) else {
        return;
    };
    let channel = frame.view.channel.min(layer.channels - 1);
    let inspection = shown.inspection(frame.history, number);
    if name == Panel::Pools && frame.is_picture && shown.is_comparison() {
        return pools_side_by_side(ui, frame, rect);
    }
    if name == Panel::Pools {
        return pools(ui, frame, rect, layer, channel, inspection);
    }
    let title = if name == Panel::Maps { "Feature maps" } else { "Each channel against ReLU's zero" }.to_owned();
    let Some(inspection) = inspection else {
        let reason = if shown.focus().lead().info.is_own_model {
            "A record holds each channel's statistics, and no activations."
        } else if shown.choices.scrub.is_some() {
            "Activations are kept for the present moment only."
        } else {
            "Looking…"
        };
        card::show(ui, frame, rect, Plot::Panel(name), &Card { title, ..Card::default() }.vacant(reason, None));
        return;
    };
    let reading = "What each channel passes to the ReLU for one image: blue passes, red is cut to 0.".to_owned();
    let card = Card { title, reading, ..Card::default() };
    card::shell(ui, frame, rect, &card, Some(Plot::Panel(name)), |ui, frame| {
        feature_maps(ui, frame, inspection, channel)
    });
}

/// Each run's normalizer in the chosen layer.
fn pools_side_by_side(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect) {
    let reading = "The coloured values share one mean and one variance with the outlined tile.".to_owned();
    let card = Card { title: "What each normalizer averages over".to_owned(), reading, ..Card::default() };
    card::shell(ui, frame, rect, &card, None, |ui, frame| {
        let runs = frame.shown.shown().map(|series| series.lead());
        let layers = runs.filter_map(|run| Some((run.sites.get(frame.view.layer)?, run.settings.batch))).collect_vec();
        let area = ui.available_rect_before_wrap();
        let down = (layers.len() as f32 * area.height() / area.width() * 1.2).sqrt().round().max(1.0) as usize;
        let across = layers.len().div_ceil(down);
        let size = area.size() / vec2(across as f32, down as f32);
        for (index, (layer, batch)) in layers.into_iter().enumerate() {
            let cell =
                Rect::from_min_size(area.min + size * vec2((index % across) as f32, (index / across) as f32), size);
            let ui = &mut ui.new_child(UiBuilder::new().id_salt(index).max_rect(cell.shrink2(vec2(6.0, 5.0))));
            ui.label(theme::strong(layer.norm.label(), 15.0).color(frame.shown.palette.norm(layer.norm.kind)));
            ui.add(egui::Label::new(RichText::new(layer.norm.kind.entry().summary).size(11.5)).truncate());
            pool_picture::show(
                ui,
                ui.available_rect_before_wrap(),
                layer,
                batch,
                frame.view.channel.min(layer.channels - 1),
            );
        }
    });
}

fn pools(
    ui: &mut Ui,
    frame: &mut Frame<'_>,
    rect: Rect,
    layer: &Site,
    channel: usize,
    inspection: Option<&Inspection>,
) {
    let batch = frame.shown.focus().lead().settings.batch;
    let how = if frame.is_picture {
        "The coloured values share the outlined one's statistic."
    } else {
        "Point at one to light the values that share its statistic."
    };
    let reading = format!("Each tile is one channel of one image. {how}");
    let title = format!("What {} averages over in {}", layer.norm.label(), crate::spelling::excerpt(&layer.name));
    let card = Card { title, reading, ..Card::default() };
    card::shell(ui, frame, rect, &card, Some(Plot::Panel(Panel::Pools)), |ui, frame| {
        let area = ui.available_rect_before_wrap();
        let (picture, words) = if area.width() < card::SIDE_BY_SIDE {
            area.split_top_bottom_at_fraction(0.55)
        } else {
            area.split_left_right_at_fraction(0.54)
        };
        if let Some(channel) = pool_picture::show(ui, picture.shrink(2.0), layer, batch, channel) {
            frame.view.channel = channel;
        }
        formula(
            &mut ui.new_child(UiBuilder::new().max_rect(words.shrink2(vec2(6.0, 0.0)))),
            frame,
            layer,
            channel,
            inspection,
        );
    });
}

fn source_words(transform: &Transform, moment: usize, channel: usize, layer: &Site) -> String {
    let words = |source: Source| match source {
        Source::Group(1) => "this tile".to_owned(),
        Source::Group(size) if size == layer.channels => "all of this image".to_owned(),
        Source::Group(size) => format!("{size} channels of this image"),
        Source::Batch(_) | Source::Estimates => "the running estimates".to_owned(),
    };
    transform
        .pools
        .iter()
        .filter(|pool| pool.channels.contains(&channel) && pool.places[moment].is_some())
        .map(|pool| words(pool.source))
        .join(", ")
}

fn formula(ui: &mut Ui, frame: &Frame<'_>, layer: &Site, channel: usize, inspection: Option<&Inspection>) {
    let signed = |value: f32, [plus, minus]: [&str; 2]| {
        format!("{} {}", if value < 0.0 { minus } else { plus }, number(value.abs().into()))
    };
    let is_roomy = ui.available_width() > 330.0 && ui.available_height() > 220.0;
    let size = if is_roomy { 18.0 } else { 14.0 };
    ui.spacing_mut().item_spacing.y = if is_roomy { 7.0 } else { 3.0 };
    ui.label(theme::muted(ui, format!("Channel {} of image {}, in test mode", channel + 1, frame.view.image + 1)));
    let description = layer.description();
    let transforms = &description.transforms;
    if let Some(form) = description.pixelwise {
        ui.label(theme::strong(if form.centred { "h = (x − μ) / σ" } else { "h = x / σ" }, size));
        let what = if form.centred { "μ and σ" } else { "σ, a root mean square" };
        ui.label(theme::muted(ui, format!("Each position has its own {what}, from its {} channels.", layer.channels)));
    }
    for (index, transform) in transforms.iter().enumerate() {
        let input = if index == 0 && description.pixelwise.is_none() { "x" } else { "h" };
        let output = if index + 1 == transforms.len() { "y" } else { "h" };
        let symbols = match (transform.pools.is_empty(), transform.centred) {
            (true, _) => format!("{output} = γ {input} + β"),
            (_, true) => format!("{output} = γ ({input} − μ) / σ + β"),
            (_, false) => format!("{output} = γ {input} / σ + β"),
        };
        ui.label(theme::strong(symbols, size));
        if let Some(TransformNumbers { mean, deviation, scale, shift }) =
            inspection.and_then(|inspection| inspection.transforms.get(channel)?.get(index)).copied()
        {
            let standardized = match (transform.pools.is_empty(), transform.centred) {
                (true, _) => input.to_owned(),
                (_, true) => format!("({input} {}) / {}", signed(mean, ["−", "+"]), number(deviation.into())),
                (_, false) => format!("{input} / {}", number(deviation.into())),
            };
            let text = format!("= {} {standardized} {}", number(scale.into()), signed(shift, ["+", "−"]));
            ui.label(RichText::new(text).size(size - 1.0).color(frame.shown.palette.norm(layer.norm.kind)));
        }
        if !transform.pools.is_empty() {
            let [mean, deviation] = [0, 1].map(|moment| source_words(transform, moment, channel, layer));
            ui.label(theme::muted(
                ui,
                match transform.centred {
                    false => format!("σ, a root mean square, comes from {deviation}."),
                    true if mean == deviation => format!("μ and σ come from {mean}."),
                    true => format!("μ comes from {mean}, and σ from {deviation}."),
                },
            ));
        }
        for (moment, symbol) in ["μ", "σ²"].into_iter().enumerate().filter(|(moment, _)| transform.logits[*moment] > 0)
        {
            let weight = |metric| frame.shown.focus().lead().probe?.value(Some(frame.view.layer as u16 + 1), metric);
            let term =
                |(branch, metric): (Branch, _)| Some(format!("{:.2} {}", weight(metric)?, branch.norm().label()));
            let terms = layer.mixture(moment).into_iter().filter_map(term).join(" + ");
            ui.label(RichText::new(format!("{symbol} = {terms}")).size(12.0));
        }
    }
    if layer.norm.weight_standardization {
        ui.label(theme::muted(ui, "x comes from filters with mean 0 and variance 1."));
    }
}

/// `range` gives the values of black and white, where they are not the picture's own extremes.
pub fn picture_of((shape, values): &(ImageShape, Vec<f32>), range: Option<(f32, f32)>) -> ColorImage {
    let (low, high) = range.or(values.iter().copied().minmax().into_option()).unwrap_or_default();
    let byte = |value: f32| (255.0 * (value - low) / (high - low)) as u8;
    let color = |pixel: &[f32]| {
        if let [red, green, blue, ..] = *pixel {
            Color32::from_rgb(byte(red), byte(green), byte(blue))
        } else {
            Color32::from_gray(byte(pixel[0]))
        }
    };
    ColorImage::new([shape.width, shape.height], values.chunks_exact(shape.channels).map(color).collect())
}

/// All the maps in one image, `across` to a row, on one colour scale.
fn atlas_of(inspection: &Inspection, across: usize, palette: Palette) -> ColorImage {
    let (shape, values) = &inspection.maps;
    let reach = inspection.after.iter().flat_map(|percentiles| [-percentiles[0], percentiles[4]]).fold(1e-6, f32::max);
    let mut atlas =
        ColorImage::filled([across * shape.width, shape.channels.div_ceil(across) * shape.height], palette.card);
    for (index, value) in values.iter().enumerate() {
        let map = index / (shape.height * shape.width);
        let y = index / shape.width % shape.height;
        let x = index % shape.width;
        atlas[(map % across * shape.width + x, map / across * shape.height + y)] =
            palette.diverging(0.5 + 0.5 * (value / reach).abs().powf(0.6).copysign(*value));
    }
    atlas
}

fn feature_maps(ui: &mut Ui, frame: &mut Frame<'_>, inspection: &Inspection, chosen: usize) {
    const PICTURE: f32 = 96.0;
    let area = ui.available_rect_before_wrap().shrink2(vec2(0.0, 4.0));
    let palette = frame.shown.palette;
    let count = inspection.maps.0.channels;
    let (side, grid) = area.split_left_right_at_x(area.left() + PICTURE + 12.0);
    let column = &mut ui.new_child(
        UiBuilder::new().max_rect(side.with_max_x(side.left() + PICTURE)).layout(Layout::top_down(Align::Center)),
    );
    column.image((
        texture(column, "picture", picture_of(&inspection.picture, None)).id(),
        egui::Vec2::splat((area.height() - 62.0).clamp(32.0, PICTURE)),
    ));
    let class = frame
        .history
        .preview(&frame.shown.focus().lead().info.settings)
        .and_then(|data| data.classes.get(inspection.label));
    column.label(theme::muted(
        column,
        format!("image {}: {}", inspection.image + 1, class.map_or("", |class| &class.name)),
    ));
    column.horizontal(|ui| {
        for (arrow, name, step) in [("←", "Previous image", inspection.images - 1), ("→", "Next image", 1)] {
            if ui.add(egui::Button::new(arrow).min_size(vec2(45.0, 22.0))).accessible_name(name).clicked() {
                frame.view.image = (inspection.image + step) % inspection.images;
            }
        }
    });
    if count < inspection.after.len() {
        column.label(theme::muted(column, format!("first {count} channels")));
    }
    let size_for = |across: usize| (grid.width() / across as f32).min(grid.height() / count.div_ceil(across) as f32);
    let across = (1..=count).max_by(|a, b| size_for(*a).total_cmp(&size_for(*b))).unwrap_or(1);
    let size = size_for(across);
    let cells = vec2(across as f32, count.div_ceil(across) as f32);
    let atlas = texture(ui, "maps", atlas_of(inspection, across, palette));
    for map in 0..count {
        let place = vec2((map % across) as f32, (map / across) as f32);
        let rect = Rect::from_min_size(grid.min + place * size, vec2(size - 3.0, size - 3.0));
        ui.painter().image(
            atlas.id(),
            rect,
            Rect::from_min_size((place / cells).to_pos2(), vec2(1.0, 1.0) / cells),
            Color32::WHITE,
        );
        if map == chosen {
            ui.painter().rect_stroke(rect, 0.0, Stroke::new(1.5, palette.text), egui::StrokeKind::Outside);
        }
        let name = format!("Channel {}", map + 1);
        let response = ui.interact(rect, ui.scope_id().with(map), Sense::click());
        response.widget_info(|| egui::WidgetInfo::selected(egui::Role::Button, true, map == chosen, &name));
        if response.on_hover_text(name).clicked() {
            frame.view.channel = map;
        }
    }
}
