//! The short table that ends `normscope run`.

use comfy_table::{CellAlignment, Table, presets};

use crate::{
    diagnostics::Metric,
    experiment::Value,
    lab::{History, Status},
};

const LOSS_STEPS: usize = 20;

pub fn backend(history: &History) -> String {
    history.backend.as_ref().map(|(kind, detail)| format!("{} ({detail})", kind.show())).unwrap_or_default()
}

pub fn summary(history: &History) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["run", "steps", "train loss", "accuracy", "proximity", "statdiff", "esm_relative", ""]);
    let number = |value: Option<f32>| match value {
        Some(value) if value.abs() >= 1e4 => format!("{value:.1e}"),
        Some(value) => format!("{value:.3}"),
        None => "-".to_owned(),
    };
    for (info, run) in history.runs() {
        let overall = |metric| run.probes.last().and_then(|probe| probe.overall(metric));
        table.add_row([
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
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
