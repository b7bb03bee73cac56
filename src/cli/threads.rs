//! The `--threads` flag.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

#[derive(Args)]
pub struct Threads {
    /// CPU threads; results do not depend on it [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    /// The lab runs inside its pool, so that handing out work needs no thread to be woken.
    pub fn pool(&self) -> Result<rayon::ThreadPool> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Ok(rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(cores, NonZeroUsize::get).min(256))
            .build()?)
    }
}
