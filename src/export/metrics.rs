//! `metrics.csv`.

use anyhow::Result;

use crate::lab::{History, Row};

pub fn metrics_csv(history: &History) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(["run", "step", "layer", "metric", "value"])?;
    for Row { run, step, layer, metric, value } in history.rows() {
        // A spreadsheet would take such a name for a formula.
        let guard = if run.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        writer.serialize((format_args!("{guard}{run}"), step, layer, metric, value))?;
    }
    Ok(writer.into_inner()?)
}
