//! Tables for a terminal.

use comfy_table::{CellAlignment, Table, presets};

use crate::{
    experiment::Value,
    record::{Metric, Record, Status},
};

const LOSS_STEPS: usize = 20;

pub fn backend(history: &Record) -> String {
    history.backend.as_ref().map(|(kind, detail)| format!("{} ({detail})", kind.show())).unwrap_or_default()
}

pub fn summary(history: &Record) -> Table {
    let mut rows = vec![
        ["run", "steps", "train loss", "accuracy", "proximity_exact", "statdiff_exact", "esm_relative", ""]
            .map(str::to_owned)
            .into(),
    ];
    let number = |value: Option<f32>| match value {
        Some(value) if value.abs() >= 1e4 => format!("{value:.1e}"),
        Some(value) => format!("{value:.3}"),
        None => "-".to_owned(),
    };
    for (info, run) in history.runs() {
        let overall = |metric| run.probes.last().and_then(|probe| probe.overall(probe.form_of(metric)));
        rows.push(vec![
            info.name.clone(),
            run.now.step.to_string(),
            number(run.recent_loss(LOSS_STEPS)),
            overall(Metric::TestAccuracy).map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share)),
            number(overall(Metric::Proximity)),
            number(overall(Metric::StatDiff)),
            number(overall(Metric::EsmRelative)),
            if matches!(info.status, Status::Diverged { .. }) { "diverged" } else { "" }.to_owned(),
        ]);
    }
    of(rows, 1)
}

/// The first row holds the headings. The first few columns hold words, and the rest numbers.
pub fn of(rows: Vec<Vec<String>>, word_columns: usize) -> Table {
    let mut table = Table::new();
    let printable = |row: Vec<String>| row.into_iter().map(|cell| cell.replace(char::is_control, "\u{fffd}"));
    table.load_preset(presets::NOTHING).add_rows(rows.into_iter().map(printable));
    table.column_iter_mut().skip(word_columns).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
