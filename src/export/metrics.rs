//! `metrics.csv`.

use std::io::Write;

use anyhow::Result;

use super::markup::Cell;
use crate::record::{Record, Row};

pub fn metrics_csv(history: &Record, out: impl Write) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    writer.write_record(["run", "step", "layer", "metric", "value"])?;
    for Row { run, step, layer, metric, value } in history.rows() {
        writer.serialize((format_args!("{}", Cell(run)), step, layer, metric, value))?;
    }
    Ok(writer.flush()?)
}
