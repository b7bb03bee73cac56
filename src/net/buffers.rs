//! Planned memory: which buffers exist, and which parts of them an operation touches.

use std::{collections::BTreeMap, ops::Range};

/// Slices start on multiples of this many floats: WebGPU's alignment for a binding.
pub const ALIGNMENT: usize = 64;

/// How a slice divides among samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Whole,
    /// This many floats for each sample.
    Sample(usize),
    /// This many floats for each chunk of samples.
    Chunk(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub buffer: usize,
    pub offset: usize,
    pub len: usize,
    pub span: Span,
}

impl Slice {
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.len
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len, "a part lies within its slice");
        Self { offset: self.offset + offset, len, ..self }
    }

    /// The part that belongs to these samples.
    pub fn samples(self, samples: &Range<usize>) -> Self {
        match self.span {
            Span::Sample(floats) => self.part(samples.start * floats, samples.len() * floats),
            _ => self,
        }
    }

    pub fn spanning(self, span: Span) -> Self {
        Self { span, ..self }
    }

    /// The same floats, with every `stack` samples taken as one.
    pub fn stacked(self, stack: usize) -> Self {
        match self.span {
            Span::Sample(floats) => self.spanning(Span::Sample(stack * floats)),
            _ => self,
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer && self.offset < other.range().end && other.offset < self.range().end
    }
}

#[derive(Default)]
pub struct Buffers {
    pub sizes: Vec<usize>,
    /// Buffers that may be used again, by their samples and floats a sample.
    idle: BTreeMap<(usize, usize), Vec<Slice>>,
}

impl Buffers {
    pub fn whole(&mut self, len: usize) -> Slice {
        self.sizes.push(len);
        Slice { buffer: self.sizes.len() - 1, offset: 0, len, span: Span::Whole }
    }

    pub fn per_sample(&mut self, samples: usize, floats: usize) -> Slice {
        self.whole(samples * floats).spanning(Span::Sample(floats))
    }

    /// Like [`Self::per_sample`], for a buffer that is written in full before it is read.
    /// Reuse keeps the division among samples, so threads on different samples never meet.
    pub fn borrow(&mut self, samples: usize, floats: usize) -> Slice {
        let idle = self.idle.get_mut(&(samples, floats)).and_then(Vec::pop);
        idle.unwrap_or_else(|| self.per_sample(samples, floats))
    }

    pub fn give_back(&mut self, slice: Slice) {
        if let Span::Sample(floats) = slice.span {
            self.idle.entry((slice.len / floats, floats)).or_default().push(slice);
        }
    }
}
