//! A plan resident on the GPU. Many steps are queued, and one readback ends them.

use std::{num::NonZeroU64, panic::AssertUnwindSafe, sync::Arc};

use anyhow::{Result, anyhow, bail};
use futures_channel::oneshot;
use futures_util::FutureExt;
use wgpu::BufferUsages;

use super::{Gpu, dispatch::Dispatch};
use crate::net::{Op, Slice};

/// A multiple of WebGPU's alignment for a uniform binding, and room for the largest `Args`.
const ARGS_WORDS: usize = 256;
/// A program of this many dispatches takes longer to encode than a submission costs.
const WORTH_SUBMITTING: usize = 32;
const MOST_WORKGROUPS_A_ROW: usize = 65_535;

struct Call {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    workgroups: [u32; 2],
}

enum Job {
    /// From this offset in the uploads. `Queue::write_buffer` would land before every step of the submission.
    Write(Slice, usize),
    Run(usize),
    /// To this offset in the readback.
    Read(Slice, usize),
}

pub struct Session {
    gpu: Arc<Gpu>,
    buffers: Vec<wgpu::Buffer>,
    programs: Vec<Vec<Call>>,
    jobs: Vec<Job>,
    uploads: Vec<f32>,
    read_floats: usize,
    presentation: wgpu::Buffer,
    readback: wgpu::Buffer,
}

fn bytes(floats: usize) -> u64 {
    (floats * size_of::<f32>()) as u64
}

impl Gpu {
    fn buffer(&self, floats: usize, usage: BufferUsages) -> wgpu::Buffer {
        let size = bytes(floats.max(1));
        let usage = usage | BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    fn grow(&self, buffer: &mut wgpu::Buffer, floats: usize) {
        if buffer.size() < bytes(floats) {
            *buffer = self.buffer(floats + floats / 4, buffer.usage());
        }
    }

    fn calls(&self, ops: &[Op], buffers: &[wgpu::Buffer]) -> Vec<Call> {
        let args = self.buffer(ops.len() * ARGS_WORDS, BufferUsages::UNIFORM);
        let mut words = Vec::new();
        let call = |(index, op): (usize, &Op)| {
            let dispatch = Dispatch::of(op);
            words.extend(dispatch.args);
            words.resize((index + 1) * ARGS_WORDS, 0);
            let operands =
                op.reads.iter().chain(&op.writes).map(|slice| (&buffers[slice.buffer], slice.offset, slice.len));
            let entry = |(binding, (buffer, offset, len))| {
                let range = wgpu::BufferBinding { buffer, offset: bytes(offset), size: NonZeroU64::new(bytes(len)) };
                wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
            };
            let entries: Vec<_> =
                (0..).zip([(&args, index * ARGS_WORDS, ARGS_WORDS)].into_iter().chain(operands)).map(entry).collect();
            let pipeline = self.pipelines[dispatch.shader].clone();
            let layout = &pipeline.get_bind_group_layout(0);
            let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(dispatch.shader),
                layout,
                entries: &entries,
            });
            let rows = dispatch.workgroups.div_ceil(MOST_WORKGROUPS_A_ROW);
            Call { pipeline, bindings, workgroups: [dispatch.workgroups.div_ceil(rows) as u32, rows as u32] }
        };
        let calls = ops.iter().enumerate().map(call).collect();
        self.queue.write_buffer(&args, 0, bytemuck::cast_slice(&words));
        calls
    }
}

impl Session {
    pub fn new(gpu: Arc<Gpu>, buffer_sizes: &[usize], programs: &[Vec<Op>]) -> Self {
        let buffers: Vec<_> =
            buffer_sizes.iter().map(|len| gpu.buffer(*len, BufferUsages::STORAGE | BufferUsages::COPY_SRC)).collect();
        let programs = programs.iter().map(|ops| gpu.calls(ops, &buffers)).collect();
        let presentation = gpu.buffer(0, BufferUsages::COPY_SRC);
        let readback = gpu.buffer(0, BufferUsages::MAP_READ);
        Self { gpu, buffers, programs, jobs: Vec::new(), uploads: Vec::new(), read_floats: 0, presentation, readback }
    }

    pub fn write(&mut self, slice: Slice, values: &[f32]) {
        if self.jobs.is_empty() {
            return self.gpu.queue.write_buffer(
                &self.buffers[slice.buffer],
                bytes(slice.offset),
                bytemuck::cast_slice(values),
            );
        }
        self.jobs.push(Job::Write(slice, self.uploads.len()));
        self.uploads.extend_from_slice(values);
    }

    pub fn run(&mut self, program: usize) {
        self.jobs.push(Job::Run(program));
    }

    pub fn read(&mut self, slice: Slice) -> usize {
        self.jobs.push(Job::Read(slice, self.read_floats));
        self.read_floats += slice.len;
        self.read_floats - slice.len
    }

    pub async fn finish(&mut self) -> Result<Vec<f32>> {
        self.gpu.check()?;
        // wgpu panics if the device is lost while it waits.
        let values = AssertUnwindSafe(self.submit_and_read()).catch_unwind().await;
        let values = values.unwrap_or_else(|_| Err(anyhow!("its driver gave up")));
        if let Err(error) = &values {
            _ = self.gpu.fault.set(error.to_string());
        }
        self.gpu.check().and(values)
    }

    async fn submit_and_read(&mut self) -> Result<Vec<f32>> {
        // WebGPU may report an uncaptured error after the readback, or never. A buffer that could not be allocated shows here too.
        let scope = self.gpu.device.push_error_scope(wgpu::ErrorFilter::Validation);
        self.submit();
        let refusal = scope.pop();
        let floats = std::mem::take(&mut self.read_floats);
        let (done, mapped) = oneshot::channel();
        let range = ..bytes(floats.max(1));
        self.readback.map_async(wgpu::MapMode::Read, range, move |result| _ = done.send(result));
        if let Some(error) = refusal.await {
            bail!("{error}");
        }
        // In a browser this returns at once, and the event loop does the waiting.
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        self.gpu.check()?;
        mapped.await??;
        let values = bytemuck::pod_collect_to_vec(&self.readback.get_mapped_range(range)?[..bytes(floats) as usize]);
        self.readback.unmap();
        Ok(values)
    }

    fn submit(&mut self) {
        let gpu = &self.gpu;
        gpu.grow(&mut self.presentation, self.uploads.len());
        gpu.grow(&mut self.readback, self.read_floats);
        gpu.queue.write_buffer(&self.presentation, 0, bytemuck::cast_slice(&self.uploads));
        self.uploads.clear();
        let new_encoder = || gpu.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        let mut encoder = new_encoder();
        for job in self.jobs.drain(..) {
            match job {
                Job::Write(slice, from) => encoder.copy_buffer_to_buffer(
                    &self.presentation,
                    bytes(from),
                    &self.buffers[slice.buffer],
                    bytes(slice.offset),
                    bytes(slice.len),
                ),
                Job::Read(slice, to) => encoder.copy_buffer_to_buffer(
                    &self.buffers[slice.buffer],
                    bytes(slice.offset),
                    &self.readback,
                    bytes(to),
                    bytes(slice.len),
                ),
                Job::Run(program) => {
                    let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
                    for call in &self.programs[program] {
                        pass.set_pipeline(&call.pipeline);
                        pass.set_bind_group(0, &call.bindings, &[]);
                        pass.dispatch_workgroups(call.workgroups[0], call.workgroups[1], 1);
                    }
                    drop(pass);
                    // The GPU starts on this while the next is encoded.
                    if self.programs[program].len() >= WORTH_SUBMITTING {
                        gpu.queue.submit([std::mem::replace(&mut encoder, new_encoder()).finish()]);
                    }
                }
            }
        }
        gpu.queue.submit([encoder.finish()]);
    }
}

impl Drop for Session {
    /// A browser would otherwise keep the memory until its next garbage collection.
    fn drop(&mut self) {
        self.buffers.iter().chain([&self.presentation, &self.readback]).for_each(wgpu::Buffer::destroy);
    }
}
