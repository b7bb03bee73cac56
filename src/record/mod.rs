//! The record: all that has been measured, whatever measured it.
//!
//! The trainer and a checkpoint write it. Plots, findings and lessons read it, and nothing behind it.

mod inspection;
mod metric;
mod probe;
mod roster;
mod site;
mod statistics;
mod store;
mod thinning;
mod trace;

pub use inspection::{Flow, Inspection, TransformNumbers, percentiles};
pub use metric::Metric;
pub use probe::{Channel, ModelRecord, Probe, Reading};
pub use roster::{LastGood, Roster, RunId, RunInfo, Status};
pub use site::{Geometry, Site};
pub use statistics::{ChannelStatistics, LARGEST_HALF, Moments, SMALL_SCALE, dead_share, is_dead};
pub use store::{Record, Row, RunRecord, Scope, Update};
pub use thinning::{MOST_LOSSES, MOST_PROBES};
pub use trace::{Moment, Trace};
