//! The GPU backend: WGSL compute through wgpu.

mod dispatch;
mod loops;
mod session;
mod shaders;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, anyhow, bail};

pub use session::Session;
use shaders::{TABLE_THREADS, WIDE_TABLE_THREADS};

use crate::net::{Conv, Target, Tuning};

const ADVICE: &str = if cfg!(target_arch = "wasm32") {
    "use a browser with WebGPU on a secure page, or the cpu backend"
} else {
    "install a Vulkan, Metal or DirectX 12 driver (on Debian: apt install mesa-vulkan-drivers), or use the cpu backend"
};

pub struct Gpu {
    pub name: String,
    cuts_loops_short: bool,
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: HashMap<&'static str, wgpu::ComputePipeline>,
    /// The first thing that went wrong. wgpu reports by callback, and nothing after it can be trusted.
    fault: Arc<OnceLock<String>>,
}

impl Gpu {
    pub async fn adapter() -> Result<wgpu::Adapter> {
        let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let instance = wgpu::Instance::new(descriptor);
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        instance.request_adapter(&options).await.map_err(|_| anyhow!("no GPU adapter was found; {ADVICE}"))
    }

    /// `revise` gets each shader's name and source before it is compiled, which lets a test play a faulty driver.
    pub async fn open(adapter: &wgpu::Adapter, revise: impl Fn(&str, String) -> String) -> Result<Self> {
        let info = adapter.get_info();

        let wide = wgpu::Limits {
            max_compute_invocations_per_workgroup: WIDE_TABLE_THREADS as u32,
            max_compute_workgroup_size_x: WIDE_TABLE_THREADS as u32,
            max_compute_workgroup_storage_size: 32 << 10,
            ..wgpu::Limits::default()
        };
        let is_wide = info.device_type != wgpu::DeviceType::Cpu && wide.check_limits(&adapter.limits());
        let (table_threads, limits) =
            if is_wide { (WIDE_TABLE_THREADS, wide) } else { (TABLE_THREADS, wgpu::Limits::default()) };
        let required_limits = wgpu::Limits {
            max_storage_buffer_binding_size: adapter.limits().max_storage_buffer_binding_size.min(1 << 30),
            max_buffer_size: adapter.limits().max_buffer_size,
            ..limits
        };
        let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (device, queue) =
            adapter.request_device(&descriptor).await.map_err(|error| anyhow!("{error}; {ADVICE}"))?;

        let fault = Arc::new(OnceLock::new());
        let on_error = fault.clone();
        let on_loss = fault.clone();
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        device.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("the device was lost ({message})")));
        let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let pipelines = shaders::compile(&device, table_threads, revise);
        if let Some(error) = scope.pop().await {
            bail!("a shader did not compile: {error}");
        }
        let cuts_loops_short = loops::cuts_loops_short(&info);
        let kind = if info.device_type == wgpu::DeviceType::Cpu { "software adapter" } else { "WebGPU" };
        let name = if info.name.is_empty() { kind.to_owned() } else { info.name };
        Ok(Self { name, cuts_loops_short, device, queue, pipelines, fault })
    }

    pub fn target(&self) -> Target {
        let limits = self.device.limits();
        let most_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Target {
            lanes: 4,
            image_lanes: 4,
            most_floats: most_bytes as usize / size_of::<f32>(),
            tune,
            admit: if self.cuts_loops_short { loops::admit } else { |_| Ok(()) },
        }
    }

    pub fn fault(&self) -> Option<String> {
        self.fault.get().map(|fault| fault.split_whitespace().take(40).collect::<Vec<_>>().join(" "))
    }

    fn check(&self) -> Result<()> {
        self.fault().map_or(Ok(()), |fault| Err(anyhow!("{fault}")).context("the GPU failed"))
    }
}

/// Small chunks give the weight gradient its threads; their partial sums must not outgrow the activations.
fn tune(conv: &Conv, samples: usize, _learns: bool) -> Tuning {
    const LEAST_PIXELS: usize = 48;
    const MOST_PARTIAL_FLOATS: usize = 1 << 21;
    let partials = (MOST_PARTIAL_FLOATS / conv.filter_floats()).clamp(1, 64);
    let chunk = LEAST_PIXELS.div_ceil(conv.output.pixels()).max(samples.div_ceil(partials));
    Tuning { winograd: false, chunk: chunk.min(samples) }
}
