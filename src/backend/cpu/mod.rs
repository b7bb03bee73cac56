//! The CPU backend: one source for simd128, SSE, AVX2, AVX-512 and NEON, chosen at run time.

mod apply;
mod combine;
mod combine_grad;
mod conv;
mod direct;
mod dropout;
mod filter;
mod join;
mod kernels;
mod loss;
mod masks;
mod matmul;
mod pixelwise;
mod plane;
mod reduce;
mod schedule;
mod session;
mod strips;
mod summarize;
mod tables;
mod update;
mod vector;
mod winograd;
mod winograd_transforms;

use fearless_simd::{Level, dispatch};

pub use session::Session;

use crate::net::Target;

#[derive(Clone, Copy)]
pub struct Cpu {
    level: Level,
}

impl Default for Cpu {
    fn default() -> Self {
        Self { level: Level::new() }
    }
}

impl Cpu {
    /// This machine at every instruction set it has, so that tests cover more than the best.
    pub fn at_every_level() -> Vec<Self> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [Some(best), best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(best)];
        levels.into_iter().flatten().map(|level| Self { level }).collect()
    }

    fn lanes(self) -> usize {
        dispatch!(self.level, simd => vector::lanes_of(simd))
    }

    pub fn instruction_set(self) -> &'static str {
        match self.lanes() {
            16 => "AVX-512",
            8 => "AVX2",
            _ if cfg!(target_arch = "wasm32") => "simd128",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ => "SSE",
        }
    }

    pub fn target(self) -> Target {
        // Kernels index with 32-bit offsets.
        Target { lanes: self.lanes(), image_lanes: 1, most_floats: 1 << 29, tune: conv::tune, admit: |_| Ok(()) }
    }
}
