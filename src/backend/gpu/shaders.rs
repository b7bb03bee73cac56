//! Assembles and compiles the shaders. Constants come from Rust, so the twins cannot drift apart.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    net::layout,
    norm::{Tracking, Transform},
};

pub const THREADS: usize = 64;
/// The one workgroup of a combine step: what every adapter allows, and what most hardware does.
pub const TABLE_THREADS: usize = 256;
pub const WIDE_TABLE_THREADS: usize = 1024;
/// Vectors of channels that one workgroup of a reduction covers.
pub const PLANE_COLUMNS: usize = 4;
pub const FROM_GROUP: usize = 0;
pub const FROM_BATCH: usize = 1;
pub const FROM_ESTIMATES: usize = 2;
/// The place of a pool that a mixture does not have.
pub const NO_PLACE: usize = Transform::MOST_POOLS;

const CONSTANTS: &[(&str, usize)] = &[
    ("THREADS", THREADS),
    ("PLANE_COLUMNS", PLANE_COLUMNS),
    ("FROM_GROUP", FROM_GROUP),
    ("FROM_BATCH", FROM_BATCH),
    ("FROM_ESTIMATES", FROM_ESTIMATES),
    ("NO_PLACE", NO_PLACE),
    ("MOST_POOLS", Transform::MOST_POOLS),
    ("TRACK_OFF", Tracking::Off as usize),
    ("TRACK_UNBIASED", Tracking::Unbiased as usize),
    ("TRACK_ABOUT_ESTIMATE", Tracking::AboutEstimate as usize),
];

macro_rules! shaders {
    ($($name:literal $(+ $part:literal)*),* $(,)?) => {
        &[$(($name, &[shaders!(@text "common"), $(shaders!(@text $part),)* shaders!(@text $name)])),*]
    };
    (@text $name:literal) => { include_str!(concat!("../../../shaders/", $name, ".wgsl")) };
}

/// Each shader, with the shared files that it includes.
const SHADERS: &[(&str, &[&str])] = shaders![
    "filter" + "sum" + "standardize",
    "conv",
    "join",
    "join_grad",
    "pixelwise" + "position",
    "pixelwise_grad" + "position",
    "mask_loss",
    "mask_grad",
    "total",
    "reduce" + "sum" + "plane",
    "combine" + "normalizer" + "blocks" + "transform",
    "apply",
    "dropout",
    "firing" + "sum" + "plane",
    "summarize" + "sum" + "normalizer",
    "loss",
    "head_grad",
    "pool_grad",
    "reduce_grad" + "sum" + "plane",
    "combine_grad" + "sum" + "normalizer" + "blocks" + "transform",
    "apply_grad",
    "weight_grad",
    "filter_grad" + "sum" + "standardize",
    "add",
    "accumulate",
    "update",
];

pub fn compile(
    device: &wgpu::Device,
    table_threads: usize,
    revise: impl Fn(&str, String) -> String,
) -> HashMap<&'static str, wgpu::ComputePipeline> {
    let of_device = [("TABLE_THREADS", table_threads)];
    let whole = CONSTANTS
        .iter()
        .chain(&of_device)
        .chain(layout::CONSTANTS)
        .map(|(name, value)| format!("const {name} = {value}u;\n"));
    let floats = layout::FLOAT_CONSTANTS.iter().map(|(name, value)| format!("const {name} = {value:e}f;\n"));
    let constants = whole.chain(floats).join("");
    let compile_one = |(name, parts): &(&'static str, &[&str])| {
        let source = wgpu::ShaderSource::Wgsl(revise(name, constants.clone() + &parts.join("\n")).into());
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(name), source });
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: None,
            module: &module,
            entry_point: None,
            // Workgroup memory is always written before it is read.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        };
        (*name, device.create_compute_pipeline(&descriptor))
    };
    SHADERS.iter().map(compile_one).collect()
}
