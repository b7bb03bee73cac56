//! Results on their way out.

mod metrics;

pub use metrics::metrics_csv;

/// Writes a file whole or not at all, so that an interruption cannot spoil an earlier one.
#[cfg(not(target_arch = "wasm32"))]
pub fn write_atomically(path: &std::path::Path, bytes: &[u8]) -> anyhow::Result<()> {
    use std::io::Write;

    use anyhow::Context;

    let write = || {
        let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
