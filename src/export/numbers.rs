//! A plot's numbers, or a table, as CSV.

use anyhow::Result;

use super::markup::Cell;
use crate::plots::{Axis, Card, Mark, Scale};

/// The plots hold 32-bit measurements as 64-bit numbers, whose extra digits mean nothing.
fn digits(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 { value.to_string() } else { (value as f32).to_string() }
}

fn place(axis: &Axis, value: f64) -> String {
    match &axis.scale {
        Scale::Named(names) => Cell(names.get(value.round() as usize).map_or("", |name| name)).to_string(),
        Scale::Count => digits(value.round()),
        _ => digits(value),
    }
}

pub fn card_csv(card: &Card) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["figure", "series", "x", "y", "low", "high"])?;
    for (index, figure) in card.figures.iter().enumerate() {
        let whose = card.facets.get(index).map(|name| format!(", {name}")).unwrap_or_default();
        let title = Cell(&format!("{}{whose} by {}", figure.y.title, figure.x.title)).to_string();
        let mut row = |series: &str, x: f64, values: [Option<f64>; 3]| {
            let [y, low, high] = values.map(|value| value.map(digits).unwrap_or_default());
            writer.write_record([&title, &Cell(series).to_string(), &place(&figure.x, x), &y, &low, &high])
        };
        let has_line =
            |dots: &str| figure.marks.iter().any(|mark| matches!(mark, Mark::Line { name, .. } if name == dots));
        for mark in &figure.marks {
            match mark {
                Mark::Dots { name, shape, .. } if has_line(name) || *shape == Mark::CROSS => {}
                Mark::Line { name, points, .. } | Mark::Dots { name, points, .. } => {
                    points.iter().try_for_each(|[x, y]| row(name, *x, [Some(*y), None, None]))?
                }
                Mark::Band { name, points, .. } => {
                    points.iter().try_for_each(|[x, low, high]| row(name, *x, [None, Some(*low), Some(*high)]))?
                }
                Mark::Bars(blocks) => blocks.iter().try_for_each(|block| {
                    let [low, high] = block.y;
                    row(&block.text, block.x[0].midpoint(block.x[1]), [high - low, low, high].map(Some))
                })?,
                Mark::Cells(cells) => cells.iter().try_for_each(|cell| {
                    let series = match &figure.y.scale {
                        Scale::Named(names) => format!("{} {}", figure.y.title, names[cell.row]),
                        _ => format!("channel {}", cell.row + 1),
                    };
                    row(&series, cell.block.x[0].midpoint(cell.block.x[1]), [cell.value, None, None])
                })?,
                Mark::Vertical { .. }
                | Mark::Horizontal { .. }
                | Mark::Shade { .. }
                | Mark::Label { .. }
                | Mark::End { .. } => {}
            }
        }
    }
    Ok(writer.into_inner()?)
}

/// The cells are names, and numbers that are never negative.
pub fn table_csv(rows: &[Vec<String>]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.write_record(row.iter().map(|cell| Cell(cell).to_string())))?;
    Ok(writer.into_inner()?)
}
