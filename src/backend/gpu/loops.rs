//! Mesa's software driver ends a thread's loops after 65,535 rounds in all, and says nothing.
//! Work that could reach that is refused there, since its results would be wrong.

use anyhow::{Result, ensure};

use super::shaders::{PLANE_COLUMNS, TABLE_THREADS, THREADS};
use crate::net::{Kernel, Op};

const MOST_ROUNDS: usize = 65_535;
/// For sums across a workgroup, and other short loops.
const ALLOWANCE: usize = 3_000;

pub fn cuts_loops_short(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.name.contains("llvmpipe")
}

/// An upper bound on the rounds that one thread goes, apart from the allowance.
fn rounds(op: &Op) -> usize {
    match &op.kernel {
        Kernel::Combine(normalize) | Kernel::CombineGrad(normalize) => {
            let description = &normalize.description;
            (op.samples * normalize.shape.pitch).div_ceil(TABLE_THREADS)
                * (6 + 6 * description.transforms.len() + 8 * description.pools().count())
                + normalize.shape.channels
        }
        Kernel::Conv(conv) | Kernel::InputGrad { conv, .. } => {
            conv.taps() * conv.input.pitch.max(conv.output.pitch) / 4
        }
        Kernel::WeightGrad(conv) => {
            op.chunk.unwrap_or(op.samples) * (1 + (conv.output.height + 1) * (conv.output.width + 2))
        }
        Kernel::Filter { conv, .. } => 8 * conv.fan_in() / THREADS,
        Kernel::FilterGrad { conv, partials, .. } => {
            conv.fan_in().div_ceil(THREADS) * (partials + 6) * conv.groups.min(4)
        }
        Kernel::Reduce(shape) | Kernel::Firing(shape) | Kernel::ReduceGrad { shape, .. } => {
            2 * shape.pixels() * PLANE_COLUMNS / THREADS
        }
        Kernel::Summarize(_) => 3 * op.samples / THREADS,
        Kernel::Loss(head) => head.classes.div_ceil(THREADS) * head.features.channels + 3 * head.classes,
        Kernel::HeadGrad(_) | Kernel::Total => op.samples,
        Kernel::Pixelwise { shape, .. } | Kernel::PixelwiseGrad { shape, .. } => 5 * shape.pitch,
        Kernel::MaskLoss { head: mask, .. } => {
            (3 * mask.head.classes + mask.factor.pow(2)) * (mask.head.features.channels + 2) + 2 * mask.factor.pow(2)
        }
        Kernel::MaskGrad(head) => head.classes + head.features.pixels(),
        Kernel::PoolGrad(head) => head.classes + head.features.pixels(),
        Kernel::Apply { .. }
        | Kernel::ApplyGrad(_)
        | Kernel::Dropout { .. }
        | Kernel::Add
        | Kernel::Join(_)
        | Kernel::JoinGrad(_)
        | Kernel::Accumulate { .. }
        | Kernel::Update(_) => 0,
    }
}

pub fn admit(op: &Op) -> Result<()> {
    ensure!(
        rounds(op) + ALLOWANCE <= MOST_ROUNDS,
        "this is too large for the llvmpipe software adapter, which cuts long loops short; lower `probe_size`, `batch` or `widths`, or use the cpu backend"
    );
    Ok(())
}
