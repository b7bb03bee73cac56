//! What an axis spans, where it has its ticks, and what they read. A log axis is drawn in powers of ten.

use itertools::Itertools;

use super::{Block, Figure, Mark, Point, Scale, number};

/// A value's place along the axis. On a log axis, 0 and below have none.
pub fn place(scale: &Scale, value: f64) -> Option<f64> {
    Some(if *scale == Scale::Log { value.log10() } else { value }).filter(|place| place.is_finite())
}

pub fn label(scale: &Scale, place: f64) -> String {
    match scale {
        Scale::Log => number(10f64.powf(place)),
        Scale::Percent => format!("{}%", number(100.0 * place)),
        Scale::Named(names) => names.get(place.round() as usize).cloned().unwrap_or_default(),
        Scale::Hidden => String::new(),
        _ if (1e4..1e6).contains(&place.abs()) => format!("{}k", number(place / 1e3)),
        _ if (1e6..1e9).contains(&place.abs()) => format!("{}M", number(place / 1e6)),
        _ => number(place),
    }
}

/// At most about `most` round places between two others.
pub fn ticks(scale: &Scale, [low, high]: [f64; 2], most: f64) -> Vec<f64> {
    let evenly = |low: f64, high: f64, least_step: f64| {
        let rough = ((high - low) / most).max(least_step);
        let unit = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|multiple| multiple * unit)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(rough);
        ((low / step).ceil() as i64..=(high / step).floor() as i64).take(64).map(move |index| index as f64 * step)
    };
    match scale {
        Scale::Hidden => Vec::new(),
        Scale::Linear | Scale::Percent => evenly(low, high, 0.0).collect(),
        Scale::Count => evenly(low, high, 1.0).collect(),
        Scale::Named(names) => (0..names.len())
            .step_by((names.len() as f64 / most).ceil().max(1.0) as usize)
            .map(|index| index as f64)
            .collect(),
        Scale::Log if high - low < 1.05 => {
            // Even steps crowd at the top of a log axis, so the top sets their size.
            let bottom = 10f64.powf(low);
            let top = 10f64.powf(high);
            evenly(bottom, top, 0.7 * (top - top / 10f64.powf((high - low) / most))).map(f64::log10).collect()
        }
        Scale::Log if 2.0 * (high - low) < most => {
            let decades = (low.floor() as i32..=high as i32)
                .flat_map(|power| [f64::from(power), f64::from(power) + 3f64.log10()]);
            decades.filter(|place| (low..=high).contains(place)).collect()
        }
        Scale::Log => evenly(low, high, 1.0).collect(),
    }
}

pub fn placed(figure: &Figure, [x, y]: Point) -> Option<Point> {
    Some([place(&figure.x.scale, x)?, place(&figure.y.scale, y)?])
}

/// The ranges that hold every mark, so that nothing is clipped.
pub fn bounds(figure: &Figure) -> [[f64; 2]; 2] {
    let mut points: Vec<Point> = Vec::new();
    for mark in &figure.marks {
        match mark {
            Mark::Line { points: own, .. } | Mark::Dots { points: own, .. } => points.extend(own),
            Mark::Band { points: own, .. } => {
                points.extend(own.iter().flat_map(|[x, low, high]| [[*x, *low], [*x, *high]]))
            }
            Mark::Cells(cells) => points.extend(cells.iter().flat_map(|cell| cell.block.corners())),
            Mark::Bars(blocks) => points.extend(blocks.iter().flat_map(Block::corners)),
            _ => {}
        }
    }
    [(&figure.x, 0), (&figure.y, 1)].map(|(axis, index)| {
        let values = points
            .iter()
            .map(|point| point[index])
            .chain(axis.includes.iter().copied())
            .filter(|value| value.is_finite());
        let (low, high) = values
            .filter(|value| axis.scale != Scale::Log || *value > 0.0)
            .minmax()
            .into_option()
            .unwrap_or((1.0, 1.0));
        let [low, high] = [low, high].map(|value| place(&axis.scale, value).unwrap_or(0.0));
        let margin = match axis.scale {
            _ if high - low <= 1e-6 * high.abs() => 0.5 * high.abs().max(1.0),
            Scale::Count | Scale::Named(_) | Scale::Hidden => 0.0,
            _ => (high - low) * if index == 0 { 0.035 } else { 0.06 },
        };
        [low - margin, high + margin]
    })
}
