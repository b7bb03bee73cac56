//! What each plot shows, as plain descriptions built from the history. Nothing here draws.

mod esm;
mod figure;
mod layer;
mod lineup;
mod palette;
mod proximity;
mod series;
mod statdiff;
mod sweep;
mod switch;
mod training;
mod words;

pub use figure::*;
pub use layer::{distributions, estimate_and_truth, gradients, percentiles};
pub use lineup::{Choices, Lineup, Member, Series};
pub use palette::Palette;
pub use sweep::{SWEEP_METRICS, Sweep};
pub use training::{accuracy, loss};
pub use words::{describe_change, number};

/// The four plots of the first screen.
pub const OVERVIEW: [fn(&Lineup<'_>) -> Card; 4] = [proximity::card, statdiff::card, esm::card, switch::card];
/// The plots that explain a gap between training and test mode, and how training goes by depth.
pub const DETAILS: [fn(&Lineup<'_>) -> Card; 4] = [training::statistics, proximity::position, gradients, percentiles];
