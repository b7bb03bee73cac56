//! Tables for a terminal.

use comfy_table::{CellAlignment, Table, presets};

use crate::{
    experiment::Value,
    plots::{Names, summary_caption, summary_table},
    record::{Record, Summary},
};

pub fn backend(history: &Record) -> String {
    history.backend.as_ref().map(|(kind, detail)| format!("{} ({detail})", kind.show())).unwrap_or_default()
}

pub fn summary(summary: &Summary<'_>) -> String {
    format!("{}\n{}", of(summary_table(summary, Names::Typed), 1), summary_caption(summary))
}

/// The first row holds the headings. The first few columns hold words, and the rest numbers.
pub fn of(rows: Vec<Vec<String>>, word_columns: usize) -> Table {
    let mut table = Table::new();
    let printable = |row: Vec<String>| row.into_iter().map(|cell| cell.replace(char::is_control, "\u{fffd}"));
    table.load_preset(presets::NOTHING).add_rows(rows.into_iter().map(printable));
    table.column_iter_mut().skip(word_columns).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
