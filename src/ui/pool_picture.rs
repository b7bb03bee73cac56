//! The N x C x HW block, with the values that share a statistic lit. It is drawn from the description that the kernels run.

use egui::{Align2, Color32, FontId, Pos2, Rect, Sense, Shape, Stroke, Ui, Vec2, vec2};

use super::theme;
use crate::{
    norm::{Branch, Pool, Source},
    plots::Palette,
    record::Site,
};

const MOST_SAMPLES: usize = 8;
const MOST_CHANNELS: usize = 32;
/// The share of the block's depth that stands for one position.
const SLICE: f32 = 0.14;

/// Whether `cell` goes into the statistic that `pool` gives to `pointed`. Both are (sample, channel).
fn shares(pool: &Pool, pointed: (usize, usize), cell: (usize, usize)) -> bool {
    pool.channels.contains(&pointed.1)
        && match pool.source {
            Source::Group(size) => cell.0 == pointed.0 && cell.1 / size == pointed.1 / size,
            Source::Batch(size) => cell.1 == pointed.1 && cell.0 / size == pointed.0 / size,
            Source::Estimates => cell.1 == pointed.1,
        }
}

/// That of the normalizer which averages the way this pool does.
fn color_of(pool: &Pool, layer: &Site, palette: Palette) -> Color32 {
    palette.branch(match pool.source {
        _ if layer.description().pools().count() == 1 => return palette.norm(layer.norm.kind),
        Source::Group(1) => Branch::Instance,
        Source::Group(size) if size == layer.channels => Branch::Layer,
        Source::Group(size) => Branch::Groups((layer.channels / size) as u16),
        Source::Batch(_) | Source::Estimates => Branch::Batch,
    })
}

/// Returns a channel that was clicked.
pub fn show(ui: &mut Ui, area: Rect, layer: &Site, batch: usize, chosen: usize) -> Option<usize> {
    let palette = theme::palette(ui);
    let description = layer.description();
    let samples = batch.min(MOST_SAMPLES);
    let channels = layer.channels.min(MOST_CHANNELS);
    // The window of channels follows the chosen one.
    let first = (chosen / MOST_CHANNELS * MOST_CHANNELS).min(layer.channels - channels);
    let depth = if layer.pixels() != Some(1) { vec2(34.0, -26.0) } else { vec2(5.0, -4.0) };
    let face = Rect::from_min_max(area.min + vec2(18.0, 28.0), area.max - vec2(36.0, 20.0));
    let tile = vec2(face.width() / channels as f32, (face.height() / samples as f32).min(44.0));
    let face = Rect::from_center_size(face.center(), tile * vec2(channels as f32, samples as f32));
    let response = ui.interact(face, ui.scope_id().with("pools"), Sense::click()).accessible_name("Block of values");
    let tile_at = |at: Pos2| {
        (
            (((at.y - face.top()) / tile.y) as usize).min(samples - 1),
            first + (((at.x - face.left()) / tile.x) as usize).min(channels - 1),
        )
    };
    let pointed = response.hover_pos().map_or((0, chosen), tile_at);

    let painter = ui.painter();
    let side = |corner: Pos2, depth: Vec2, along: Vec2, color: Color32, shade: f32| {
        let corners = vec![corner, corner + depth, corner + depth + along, corner + along];
        painter.add(Shape::convex_polygon(
            corners,
            color.lerp_to_gamma(Color32::BLACK, shade),
            Stroke::new(0.8, palette.card),
        ));
    };
    for (sample, column) in itertools::iproduct!(0..samples, 0..channels) {
        // The smallest pool shows on top, since the larger ones hold it.
        let sharing = description.pools().filter(|pool| shares(pool, pointed, (sample, first + column)));
        let pool = sharing.min_by_key(|pool| if let Source::Group(size) = pool.source { size } else { usize::MAX });
        let color = pool.map_or(palette.card.lerp_to_gamma(palette.muted, 0.2), |pool| color_of(pool, layer, palette));
        let rect = Rect::from_min_size(face.min + tile * vec2(column as f32, sample as f32), tile);
        painter.rect_filled(rect.shrink(0.5), 0.0, color);
        if sample == 0 {
            side(rect.left_top(), depth, vec2(tile.x, 0.0), color, 0.06);
        }
        if description.pixelwise.is_some() && sample == pointed.0 {
            // One position is the front slice of the block, with nothing behind it.
            let color = palette.norm(layer.norm.kind);
            painter.rect_filled(rect.shrink(0.5), 0.0, color);
            if sample == 0 {
                side(rect.left_top(), SLICE * depth, vec2(tile.x, 0.0), color, 0.06);
            }
        }
        if column + 1 == channels {
            side(rect.right_top(), depth, vec2(0.0, tile.y), color, 0.16);
            if description.pixelwise.is_some() && sample == pointed.0 {
                side(rect.right_top(), SLICE * depth, vec2(0.0, tile.y), palette.norm(layer.norm.kind), 0.16);
            }
        }
    }
    let outlined = Rect::from_min_size(face.min + tile * vec2((pointed.1 - first) as f32, pointed.0 as f32), tile);
    painter.rect_stroke(outlined, 0.0, Stroke::new(1.5, palette.text), egui::StrokeKind::Inside);

    let font = FontId::proportional(11.0);
    let part = |shown: usize, all: usize| if shown < all { format!("{shown} of {all}") } else { all.to_string() };
    let size = layer.geometry.map(|own| format!("{}×{} ", own.height, own.width)).unwrap_or_default();
    let across = format!("C: {} channels; depth: {size}positions", part(channels, layer.channels));
    painter.text(face.left_bottom() + vec2(0.0, 3.0), Align2::LEFT_TOP, across, font.clone(), palette.muted);
    let down = painter.layout_no_wrap(format!("N: {} in a batch", part(samples, batch)), font, palette.muted);
    painter.add(
        egui::epaint::TextShape::new(face.left_bottom() - vec2(17.0, 0.0), down, palette.muted)
            .with_angle(-std::f32::consts::FRAC_PI_2),
    );
    response.clicked().then_some(pointed.1)
}
