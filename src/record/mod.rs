//! The record: all that has been measured, whatever measured it.
//!
//! The trainer, a checkpoint and a watched PyTorch model write it. Plots, findings and lessons read it, and nothing behind it.

mod following;
mod inspection;
mod metric;
mod probe;
mod roster;
mod site;
mod statistics;
mod store;
pub mod stored;
mod summary;
mod thinning;
mod trace;

pub use following::{FollowedRecord, check_same_layers};
pub use inspection::{Answer, Flow, Inspection, TransformNumbers, percentiles};
pub use metric::Metric;
pub use probe::{Channel, ModelRecord, Probe, Reading};
pub use roster::{LastGood, Roster, RunId, RunInfo, Status};
pub use site::{Geometry, Site};
pub use statistics::{ChannelStatistics, LARGEST_HALF, Moments, SMALL_SCALE, dead_share, is_dead};
pub use store::{Record, Row, RunRecord, Scope, Update};
pub use summary::{Estimate, Group, Summary};
pub use thinning::{MOST_LOSSES, MOST_PROBES};
pub use trace::{Moment, Trace};
