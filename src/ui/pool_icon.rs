//! A normalizer's pools as a small grid: a row for each picture, and a column for each channel. A dot is one position.

use egui::{Color32, Painter, Rect, vec2};

use crate::{
    norm::{Description, Source},
    plots::Palette,
};

pub const COLUMNS: usize = 8;
const ROWS: usize = 4;

/// Lights the values that share a statistic with the first picture's first channel, or the first that a pool has.
pub fn paint(
    painter: &Painter,
    rect: Rect,
    description: &Description,
    [batch, channels]: [usize; 2],
    color: Color32,
    palette: Palette,
) {
    let cell = rect.size() / vec2(COLUMNS as f32, ROWS as f32);
    let gap = (0.15 * cell.x).min(2.0);
    for (row, column) in itertools::iproduct!(0..ROWS.min(batch), 0..COLUMNS) {
        let is_lit = description.pools().filter(|pool| !pool.channels.is_empty()).any(|pool| {
            let first = pool.channels.start * COLUMNS / channels;
            match pool.source {
                Source::Group(size) => {
                    row == 0 && (first..first + (size * COLUMNS).div_ceil(channels)).contains(&column)
                }
                Source::Batch(size) => column == first && row < size,
                Source::Estimates => column == first,
            }
        });
        let place = Rect::from_min_size(rect.min + cell * vec2(column as f32, row as f32), cell - vec2(gap, gap));
        painter.rect_filled(place, gap, if is_lit { color } else { palette.line });
        if description.pixelwise.is_some() && row == 0 {
            painter.circle_filled(place.center(), (0.24 * place.size().min_elem()).max(1.3), color);
        }
    }
}

pub fn words(description: &Description) -> &'static str {
    let spans_batch = description.pools().any(|pool| !matches!(pool.source, Source::Group(_)));
    let spans_picture = description.pools().any(|pool| matches!(pool.source, Source::Group(_)));
    match (spans_batch, spans_picture) {
        (true, true) => "both",
        (true, false) => "the batch",
        (false, true) => "one picture",
        (false, false) if description.pixelwise.is_some() => "one position",
        (false, false) => "nothing",
    }
}
