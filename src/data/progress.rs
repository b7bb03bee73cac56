//! How far the reading of a large file has come, and the way to give it up.

use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
    rc::Rc,
};

use super::Source;

/// The host hears of each such part of a pass.
const PARTS: u64 = 500;

/// Reading may take several passes, such as unpacking and then decoding. Each counts its own bytes.
#[derive(Clone)]
pub struct Progress(Rc<Pass>);

struct Pass {
    report: Box<dyn Fn(f32) -> bool>,
    done: Cell<u64>,
    total: Cell<u64>,
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(|_| true)
    }
}

impl Progress {
    /// `report` gets the share that is done, and says whether to go on.
    pub fn new(report: impl Fn(f32) -> bool + 'static) -> Self {
        Self(Rc::new(Pass { report: Box::new(report), done: Cell::new(0), total: Cell::new(0) }))
    }

    pub(super) fn start(&self, bytes: u64) {
        self.0.done.set(0);
        self.0.total.set(bytes);
    }

    pub(super) fn add(&self, bytes: u64) -> io::Result<()> {
        let Pass { report, done, total } = &*self.0;
        let part = (total.get() / PARTS).max(1);
        let before = done.replace(done.get() + bytes);
        if before / part == done.get() / part || report((done.get() as f32 / total.get() as f32).min(1.0)) {
            Ok(())
        } else {
            Err(io::Error::other("reading was cancelled"))
        }
    }
}

pub(super) struct Counted(pub Box<dyn Source>, pub Progress);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// So that one call for a whole array still shows its progress.
        const MOST_AT_ONCE: usize = 4 << 20;
        let wanted = buffer.len().min(MOST_AT_ONCE);
        let count = self.0.read(&mut buffer[..wanted])?;
        self.1.add(count as u64).map(|()| count)
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
