//! The layer page: what is averaged, the formula with live numbers, distributions and feature maps.

use egui::{Align, Color32, ColorImage, Layout, Rect, RichText, Sense, Stroke, Ui, UiBuilder, vec2};
use itertools::Itertools;

use super::{card, frame::Frame, pool_picture, theme, widgets::texture};
use crate::{
    diagnostics::{Inspection, Metric, StageNumbers},
    net::Layer,
    norm::{Source, Stage},
    plots::{Card, Palette, number},
    view::Name,
};

/// Shows one of the inspector's panels that is not a plot, or why it is empty.
pub fn show(ui: &mut Ui, frame: &mut Frame<'_>, rect: Rect, name: Name) {
    let (lineup, number) = (frame.lineup, frame.view.layer as u16 + 1);
    let info = lineup.focus().lead().info;
    let Some(layer) = info.architecture().ok().and_then(|net| net.main_path().nth(frame.view.layer).cloned()) else {
        return;
    };
    let (channel, inspection) =
        (frame.view.channel.min(layer.conv.output.channels - 1), lineup.inspection(frame.history, number));
    if name == "pools" {
        return pools(ui, frame, rect, &layer, channel, inspection);
    }
    let title = if name == "maps" { "Feature maps" } else { "Each channel against ReLU's zero" }.to_owned();
    let Some(inspection) = inspection else {
        let reason = if lineup.choices.scrub.is_some() {
            "Activations are kept for the present moment only."
        } else {
            "Looking…"
        };
        card::show(ui, frame, rect, name, &Card { title, ..Card::default() }.vacant(reason, None));
        return;
    };
    let reading = "What each channel passes to the ReLU for one image: blue passes, red is cut to 0.".to_owned();
    let card = Card { title, reading, ..Card::default() };
    card::shell(ui, frame, rect, &card, None, |ui, frame| feature_maps(ui, frame, inspection, channel));
}

fn pools(
    ui: &mut Ui,
    frame: &mut Frame<'_>,
    rect: Rect,
    layer: &Layer,
    channel: usize,
    inspection: Option<&Inspection>,
) {
    let (info, number) = (frame.lineup.focus().lead().info, frame.view.layer + 1);
    let reading =
        "Each tile is one channel of one image. Point at one to light the values that share its statistic.".to_owned();
    let card = Card {
        title: format!("What {} averages over in layer {number}", layer.norm.label()),
        reading,
        ..Card::default()
    };
    card::shell(ui, frame, rect, &card, None, |ui, frame| {
        let area = ui.available_rect_before_wrap();
        let (picture, words) = if area.width() < card::SIDE_BY_SIDE {
            area.split_top_bottom_at_fraction(0.55)
        } else {
            area.split_left_right_at_fraction(0.54)
        };
        if let Some(channel) = pool_picture::show(ui, picture.shrink(2.0), layer, info.settings.batch, channel) {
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

fn source_words(stage: &Stage, channel: usize, layer: &Layer) -> String {
    let words = |source: Source| match source {
        Source::Group(1) => "this tile".to_owned(),
        Source::Group(size) if size == layer.conv.output.channels => "all of this image".to_owned(),
        Source::Group(size) => format!("{size} channels of this image"),
        Source::Batch(_) | Source::Estimates => "the running estimates".to_owned(),
    };
    stage.pools.iter().filter(|pool| pool.channels.contains(&channel)).map(|pool| words(pool.source)).join(", ")
}

fn formula(ui: &mut Ui, frame: &Frame<'_>, layer: &Layer, channel: usize, inspection: Option<&Inspection>) {
    let signed = |value: f32, [plus, minus]: [&str; 2]| {
        format!("{} {}", if value < 0.0 { minus } else { plus }, number(value.abs().into()))
    };
    let is_roomy = ui.available_width() > 330.0 && ui.available_height() > 220.0;
    let size = if is_roomy { 18.0 } else { 14.0 };
    ui.spacing_mut().item_spacing.y = if is_roomy { 7.0 } else { 3.0 };
    ui.label(theme::muted(ui, format!("Channel {} of image {}, in test mode", channel + 1, frame.view.image + 1)));
    let stages = &layer.description.stages;
    for (index, stage) in stages.iter().enumerate() {
        let (input, output) = (if index == 0 { "x" } else { "h" }, if index + 1 == stages.len() { "y" } else { "h" });
        let symbols = match (stage.pools.is_empty(), stage.centred) {
            (true, _) => format!("{output} = γ {input} + β"),
            (_, true) => format!("{output} = γ ({input} − μ) / σ + β"),
            (_, false) => format!("{output} = γ {input} / σ + β"),
        };
        ui.label(theme::strong(symbols, size));
        if let Some(StageNumbers { mean, deviation, scale, shift }) =
            inspection.and_then(|inspection| inspection.stages.get(channel)?.get(index)).copied()
        {
            let standardized = match (stage.pools.is_empty(), stage.centred) {
                (true, _) => input.to_owned(),
                (_, true) => format!("({input} {}) / {}", signed(mean, ["−", "+"]), number(deviation.into())),
                (_, false) => format!("{input} / {}", number(deviation.into())),
            };
            let text = format!("= {} {standardized} {}", number(scale.into()), signed(shift, ["+", "−"]));
            ui.label(RichText::new(text).size(size - 1.0).color(frame.lineup.palette.norm(layer.norm.kind)));
        }
        if !stage.pools.is_empty() {
            let what = if stage.centred { "μ and σ come" } else { "σ, a root mean square, comes" };
            ui.label(theme::muted(ui, format!("{what} from {}.", source_words(stage, channel, layer))));
        }
        for (symbol, metrics) in ["μ", "σ²"].into_iter().zip(Metric::SWITCH).filter(|_| stage.switched) {
            let weight = |metric| frame.lineup.focus().lead().probe?.value(Some(frame.view.layer as u16 + 1), metric);
            let terms = metrics
                .into_iter()
                .zip(["IN", "LN", "BN"])
                .filter_map(|(metric, name)| Some(format!("{:.2} {name}", weight(metric)?)))
                .join(" + ");
            ui.label(RichText::new(format!("{symbol} = {terms}")).size(12.0));
        }
    }
    if layer.norm.weight_standardization {
        ui.label(theme::muted(ui, "x comes from filters with mean 0 and variance 1."));
    }
}

fn picture_of(inspection: &Inspection) -> ColorImage {
    let (shape, values) = &inspection.picture;
    let (low, high) = values.iter().copied().minmax().into_option().unwrap_or_default();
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
        let (map, y, x) =
            (index / (shape.height * shape.width), index / shape.width % shape.height, index % shape.width);
        atlas[(map % across * shape.width + x, map / across * shape.height + y)] =
            palette.diverging(0.5 + 0.5 * (value / reach).abs().powf(0.6).copysign(*value));
    }
    atlas
}

fn feature_maps(ui: &mut Ui, frame: &mut Frame<'_>, inspection: &Inspection, chosen: usize) {
    const PICTURE: f32 = 96.0;
    let (area, palette, count) =
        (ui.available_rect_before_wrap().shrink2(vec2(0.0, 4.0)), frame.lineup.palette, inspection.maps.0.channels);
    let (side, grid) = area.split_left_right_at_x(area.left() + PICTURE + 12.0);
    let column = &mut ui.new_child(
        UiBuilder::new().max_rect(side.with_max_x(side.left() + PICTURE)).layout(Layout::top_down(Align::Center)),
    );
    column.image((texture(column, "picture", picture_of(inspection)).id(), vec2(PICTURE, PICTURE)));
    let class = frame
        .history
        .preview(&frame.lineup.focus().lead().info.settings)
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
    let (size, cells) = (size_for(across), vec2(across as f32, count.div_ceil(across) as f32));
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
