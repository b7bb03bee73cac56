//! Groups a program's operations into phases whose jobs are independent of each other.
//!
//! Operations that work sample by sample are fused: a job takes one chunk of samples through
//! all of them while it is in cache. The chunks depend on shapes alone, so results do not
//! depend on the number of threads.

use itertools::{Itertools, iproduct};

use super::conv::Convolver;
use crate::net::{Kernel, Op, Slice, Span};

/// Chunks of a phase that has no convolution to set their size.
const DEFAULT_CHUNKS: usize = 8;

pub struct Task {
    pub op: Op,
    pub convolver: Option<Convolver>,
}

/// Either each job takes a chunk of samples through all the tasks, or each job is one task.
pub struct Phase {
    pub tasks: Vec<Task>,
    /// Roughly the floats that the phase moves, with arithmetic counted in.
    pub cost: usize,
}

impl Phase {
    pub fn samples(&self) -> usize {
        self.tasks[0].op.samples
    }

    /// Samples in a job, if the jobs are chunks.
    pub fn chunk(&self) -> Option<usize> {
        let chosen = self.tasks.iter().find_map(|task| task.op.chunk);
        self.tasks[0].op.kernel.is_per_sample().then(|| chosen.unwrap_or(self.samples().div_ceil(DEFAULT_CHUNKS)))
    }

    pub fn jobs(&self) -> usize {
        self.chunk().map_or(self.tasks.len(), |chunk| self.samples().div_ceil(chunk))
    }

    fn admits(&self, op: &Op) -> bool {
        self.tasks.iter().all(|Task { op: earlier, .. }| {
            match (earlier.kernel.is_per_sample(), op.kernel.is_per_sample()) {
                (true, true) => {
                    let same_chunks =
                        earlier.samples == op.samples && earlier.chunk.zip(op.chunk).is_none_or(|(a, b)| a == b);
                    same_chunks && hazards(earlier, op).all(|(a, b)| a == b && a.span != Span::Whole)
                }
                (false, false) => hazards(earlier, op).next().is_none(),
                _ => false,
            }
        })
    }
}

/// The overlapping slices of two operations, where at least one writes.
fn hazards<'a>(a: &'a Op, b: &'a Op) -> impl Iterator<Item = (&'a Slice, &'a Slice)> {
    let pairs = iproduct!(&a.writes, b.reads.iter().chain(&b.writes)).chain(iproduct!(&a.reads, &b.writes));
    pairs.filter(|(a, b)| a.overlaps(**b))
}

pub fn schedule(ops: &[Op], lanes: usize) -> Vec<Phase> {
    let mut phases: Vec<Phase> = Vec::new();
    for op in ops {
        let aliased =
            iproduct!(&op.reads, &op.writes).chain(op.writes.iter().tuple_combinations()).any(|(a, b)| a.overlaps(*b));
        assert!(!aliased, "what an operation writes is apart from its other operands");
        assert!(
            !op.kernel.is_per_sample() || op.writes.iter().all(|slice| slice.span != Span::Whole),
            "chunks write apart"
        );
        let task = Task { op: op.clone(), convolver: Convolver::new(op, lanes) };
        match phases.last_mut().filter(|phase| phase.admits(op)) {
            Some(phase) => {
                phase.tasks.push(task);
                phase.cost = phase.cost.saturating_add(cost(op));
            }
            None => phases.push(Phase { tasks: vec![task], cost: cost(op) }),
        }
    }
    phases
}

fn cost(op: &Op) -> usize {
    /// Multiply-adds in the time it takes to move one float.
    const ARITHMETIC_PER_FLOAT: usize = 8;
    let moved: usize = op.reads.iter().chain(&op.writes).map(|slice| slice.len).sum();
    match &op.kernel {
        Kernel::Conv(conv) | Kernel::WeightGrad(conv) | Kernel::InputGrad { conv, .. } => moved
            .saturating_add((op.samples * conv.output.floats() / ARITHMETIC_PER_FLOAT).saturating_mul(conv.fan_in())),
        _ => moved,
    }
}
