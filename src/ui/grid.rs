//! Where cards go.

use egui::{Rect, Sense, Ui, vec2};

use super::card;

const GAP: f32 = 8.0;
/// Below this width, cards stack.
const TWO_COLUMNS: f32 = 760.0;
const LEAST_CARD_HEIGHT: f32 = 205.0;

/// Places for cards that fill a height, then for a low strip of them. Where they do not fit, they run on below it.
pub fn places(ui: &mut Ui, height: f32, cards: usize, in_strip: usize, side_by_side: bool) -> Vec<Rect> {
    let width = ui.available_width();
    ui.spacing_mut().item_spacing.y = GAP;
    let mut rows = |count: usize, across: usize, height: f32| {
        let row = |first: usize| {
            let whole = ui.allocate_exact_size(vec2(width, height), Sense::hover()).0;
            let here = across.min(count - first);
            let pitch = (width + GAP) / here as f32;
            (0..here).map(move |index| {
                Rect::from_min_size(whole.min + vec2(pitch * index as f32, 0.0), vec2(pitch - GAP, height))
            })
        };
        (0..count).step_by(across).flat_map(row).collect::<Vec<_>>()
    };
    let is_wide = width >= TWO_COLUMNS;
    let across = if is_wide && (side_by_side || cards > 2 || height < 2.0 * LEAST_CARD_HEIGHT + GAP) { 2 } else { 1 };
    let strip = if is_wide { (0.245 * height).clamp(140.0, 240.0) } else { 190.0 };
    let count = cards.div_ceil(across).max(1) as f32;
    let room = height - 1.0 - if in_strip > 0 { strip + GAP } else { 0.0 };
    let least = match width {
        _ if cards == 1 && in_strip == 0 => LEAST_CARD_HEIGHT,
        ..card::SIDE_BY_SIDE => 390.0,
        _ => LEAST_CARD_HEIGHT + if is_wide { 0.0 } else { 35.0 },
    };
    let main = rows(cards, across, ((room + GAP) / count - GAP).max(least));
    [main, rows(in_strip, if is_wide { 3 } else { 1 }, strip)].concat()
}
