//! Holds a plan's buffers and runs its phases, on rayon's threads where there are any.
#![allow(unsafe_code, reason = "jobs borrow disjoint parts of shared buffers")]

use std::{cell::RefCell, ops::Range, slice};

use fearless_simd::dispatch;

use super::{
    Cpu,
    kernels::{self, Operands},
    schedule::{Phase, Task, schedule},
    vector::{Aligned, Scratch},
};
use crate::net::{Op, Slice, Span};

pub struct Session {
    cpu: Cpu,
    buffers: Vec<(Aligned, usize)>,
    programs: Vec<Vec<Phase>>,
    reads: Vec<f32>,
    memory: Memory,
}

/// Where each buffer starts, and its length, for the time of one run.
#[derive(Default)]
struct Memory(Vec<(*mut f32, usize)>);

// SAFETY: the pointers are used only while `Session::run` holds the buffers exclusively,
// and the schedule keeps each job's writes apart from all that other jobs touch.
unsafe impl Sync for Memory {}
// SAFETY: as above.
unsafe impl Send for Memory {}

impl Memory {
    fn start(&self, slice: Slice) -> *mut f32 {
        let (start, len) = self.0[slice.buffer];
        assert!(slice.range().end <= len, "a slice lies within its buffer");
        start.wrapping_add(slice.offset)
    }
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Session {
    pub fn new(cpu: Cpu, buffer_sizes: &[usize], programs: &[Vec<Op>]) -> Self {
        Self {
            cpu,
            buffers: buffer_sizes.iter().map(|len| (Aligned::default(), *len)).collect(),
            programs: programs.iter().map(|ops| schedule(ops, cpu.lanes())).collect(),
            reads: Vec::new(),
            memory: Memory::default(),
        }
    }

    pub fn write(&mut self, slice: Slice, values: &[f32]) {
        let (buffer, len) = &mut self.buffers[slice.buffer];
        buffer.first(*len)[slice.range()].copy_from_slice(values);
    }

    pub fn read(&mut self, slice: Slice) -> usize {
        let (buffer, len) = &mut self.buffers[slice.buffer];
        self.reads.extend_from_slice(&buffer.first(*len)[slice.range()]);
        self.reads.len() - slice.len
    }

    pub fn take_reads(&mut self) -> Vec<f32> {
        std::mem::take(&mut self.reads)
    }

    pub fn run(&mut self, program: usize) {
        self.memory.0.clear();
        self.memory.0.extend(self.buffers.iter_mut().map(|(buffer, len)| (buffer.first(*len).as_mut_ptr(), *len)));
        for phase in &self.programs[program] {
            for_each_job(phase, |job| self.run_job(phase, job));
        }
    }

    fn run_job(&self, phase: &Phase, job: usize) {
        match phase.chunk() {
            Some(chunk) => {
                let samples = job * chunk..phase.samples().min((job + 1) * chunk);
                phase.tasks.iter().for_each(|task| self.run_task(task, Some((job, &samples))));
            }
            None => self.run_task(&phase.tasks[job], None),
        }
    }

    fn run_task(&self, task: &Task, chunk: Option<(usize, &Range<usize>)>) {
        let cut = |slice: Slice| match (chunk, slice.span) {
            (Some((job, _)), Span::Chunk(floats)) => slice.part(job * floats, floats),
            (Some((_, samples)), _) => slice.samples(samples),
            (None, _) => slice,
        };
        let first_sample = chunk.map_or(0, |(_, samples)| samples.start);
        let mut operands = Operands { first_sample, reads: Default::default(), writes: Default::default() };
        for (operand, slice) in operands.reads.iter_mut().zip(task.op.reads.iter().copied().map(cut)) {
            // SAFETY: in bounds, and `schedule` checked that nothing writes it while this task runs.
            *operand = unsafe { slice::from_raw_parts(self.memory.start(slice), slice.len) };
        }
        for (operand, slice) in operands.writes.iter_mut().zip(task.op.writes.iter().copied().map(cut)) {
            // SAFETY: in bounds, and `schedule` checked that nothing else touches it while this task runs.
            *operand = unsafe { slice::from_raw_parts_mut(self.memory.start(slice), slice.len) };
        }
        SCRATCH
            .with_borrow_mut(|scratch| dispatch!(self.cpu.level, simd => kernels::run(simd, task, operands, scratch)));
    }
}

fn for_each_job(phase: &Phase, job: impl Fn(usize) + Sync) {
    /// Below this cost, handing work to another core takes longer than doing it.
    const WORTH_SHARING: usize = 400_000;
    if phase.cost >= WORTH_SHARING && phase.jobs() > 1 {
        #[cfg(not(target_arch = "wasm32"))]
        {
            use rayon::prelude::*;
            return (0..phase.jobs()).into_par_iter().for_each(&job);
        }
    }
    (0..phase.jobs()).for_each(job);
}
