//! What each plot shows, as plain descriptions built from the history. Nothing here draws.

mod esm;
mod figure;
mod labels;
mod layer;
mod model;
mod model_table;
mod palette;
mod proximity;
mod series;
mod shown;
mod statdiff;
mod summary_table;
mod sweep;
mod switch;
pub mod ticks;
mod training;
mod words;

pub use figure::*;
pub use labels::end_labels;
pub use layer::{distributions, estimate_and_truth};
pub use model::MODEL_PLOTS;
pub use model_table::{model_columns, model_table};
pub use palette::Palette;
pub use shown::{Choices, Member, READABLE_RUNS, Series, ShownRuns};
pub use summary_table::{Names, summary_caption, summary_table};
pub use sweep::{SWEEP_METRICS, Sweep};
pub use switch::triangle;
pub use words::{describe_change, grouped, number};

type Plot = fn(&ShownRuns<'_>) -> Card;

/// The plots of runs, by the names that `show` and exported files use.
pub const PLOTS: &[(&str, Plot)] = &[
    ("proximity", proximity::card),
    ("statdiff", statdiff::card),
    ("esm", esm::card),
    ("switch", switch::card),
    ("statistics", training::statistics),
    ("position", proximity::position),
    ("gradients", layer::gradients),
    ("percentiles", layer::percentiles),
    ("loss", training::loss),
    ("accuracy", training::accuracy),
];
