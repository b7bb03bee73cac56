//! A run's plan: its buffers and its programs. Any change of settings may throw it away.

use anyhow::{Result, ensure};

use super::{
    Architecture, Op, Parameters, Pass, Slice,
    buffers::Buffers,
    forward::Purpose,
    layout::{CORRECTIONS, transform_table},
    planner::{Planner, Target},
};
use crate::{
    data::{ImageShape, InputLayout},
    experiment::{Family, Measure, Settings},
    norm::Mode,
};

/// The probe images that the inspector and the percentiles look at.
const WATCHED_IMAGES: usize = 32;
const GIB: f64 = (1u64 << 30) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramId {
    /// Forward and backward on one batch.
    Learn,
    Update,
    /// Summarizes a training batch without learning from it, for recalibration.
    Survey,
    /// Prepares the probe's filters; the next three need it.
    PrepareProbe,
    ProbeRunning,
    ProbeExact,
    ProbeBatches,
    Watch,
}

pub struct Plan {
    /// The network, with this target's padding.
    pub net: Architecture,
    /// The same on the probe's images, which `pad` makes larger.
    pub probe_net: Architecture,
    pub buffer_sizes: Vec<usize>,
    /// Indexed by [`ProgramId`].
    pub programs: Vec<Vec<Op>>,
    pub parameters: Parameters,
    pub controls: Slice,
    /// The gradients that the last update used.
    pub step_gradients: Slice,
    pub input_layout: InputLayout,
    pub learn: Pass,
    pub survey: Pass,
    pub running: Pass,
    /// Absent where no layer has estimates, since they would equal `running`.
    pub exact: Option<Pass>,
    pub batches: Option<Pass>,
    pub watch: Option<Pass>,
}

impl Plan {
    /// What all the runs in training at one time may take together.
    pub const MEMORY_BUDGET: f64 = if cfg!(target_pointer_width = "32") { 2.0 * GIB } else { 8.0 * GIB };

    /// An estimate of a plan's bytes that is safe to take before planning, whatever the sizes.
    pub fn footprint(net: &Architecture, settings: &Settings, probe_size: usize) -> f64 {
        let mut weights = net.output().channels as f64 * net.classes as f64;
        let mut kept = 0.0;
        let mut largest = 0.0f64;
        let mut awaiting_joins = 0.0;
        for layer in &net.layers {
            let conv = &layer.conv;
            let output = layer.conv.output.padded(16);
            let tables = 12 + transform_table(&layer.description, layer.description.transforms.len());
            let tensors = if layer.description.pixelwise.is_some() { 3.0 } else { 2.0 };
            let joined = layer.joins.map_or(0.0, |_| conv.input.padded(16).pitch as f64 * output.pixels() as f64);
            let sample = (tensors * output.pixels() as f64 + tables as f64) * output.pitch as f64 + joined;
            awaiting_joins += joined;
            weights += conv.taps() as f64 * conv.input.padded(4).pitch as f64 * output.pitch as f64;
            kept += sample;
            largest = largest.max(sample);
        }
        let positions = net.mask_factor.map_or(0.0, |_| net.output().pixels() as f64);
        let masks = net.mask_factor.map_or(0.0, |_| 2.0 * net.input.pixels() as f64) + 12.0 * positions;
        let image = 2.0 * net.input.padded(4).floats() as f64 + masks;
        kept += positions * net.classes as f64;
        let grown = |side: usize| (side + 2 * settings.test_padding()) as f64 / side as f64;
        let probe = probe_size as f64 * grown(net.input.height) * grown(net.input.width);
        let batch = settings.batch as f64;
        // Each weight is held by the host and the optimizer, and in filters and partial gradients.
        4.0 * (28.0 * weights
            + batch * (kept + 3.0 * largest + image)
            + probe * (3.0 * largest + awaiting_joins + image))
    }

    pub fn check_budget(bytes: f64) -> Result<()> {
        ensure!(
            bytes <= Self::MEMORY_BUDGET,
            "this needs about {:.1} GiB, over the memory budget of {} GiB; lower `widths`, `blocks`, `batch`, `probe_size`, the images' size or the number of runs",
            bytes / GIB,
            Self::MEMORY_BUDGET / GIB
        );
        Ok(())
    }

    pub fn new(
        net: &Architecture,
        settings: &Settings,
        probe_size: usize,
        watched: bool,
        target: Target,
    ) -> Result<Self> {
        Self::check_budget(Self::footprint(net, settings, probe_size))?;
        net.layers.iter().try_for_each(|layer| layer.description.check_size())?;
        let probe_net = padded(&on_probe_images(net, settings)?, target);
        let net = padded(net, target);
        let input_layout = match settings.net {
            Family::Mlp => InputLayout::Flat { len: net.input.pitch },
            _ => InputLayout::ChannelsLast { pitch: net.input.pitch },
        };
        let mut buffers = Buffers::default();
        let parameters = Parameters::new(&net, &mut buffers);
        let controls = buffers.whole((CORRECTIONS + 2 * parameters.placements.len()).next_multiple_of(4));
        let mut planner = Planner { net: &net, settings, target, buffers, parameters, controls };
        let mut programs = [(); 8].map(|()| Vec::new());
        let [learn_ops, update_ops, survey_ops, prepare_ops, running_ops, exact_ops, batches_ops, watch_ops] =
            &mut programs;

        let training = if settings.batch_statistics { Mode::Batches(settings.batch) } else { Mode::Running };
        let batch = planner.input(settings.batch, true, learn_ops);
        survey_ops.clone_from(learn_ops);
        let learn = planner.forward(&batch, training, Purpose::Learn, learn_ops);
        planner.backward(&learn, learn_ops);
        let (step_gradients, update) = planner.optimizer(learn_ops);
        update_ops.push(update);
        let survey = planner.forward(&batch, Mode::Batches(settings.batch), Purpose::Measure, survey_ops);

        planner.net = &probe_net;
        let probe = planner.input(probe_size, false, prepare_ops);
        let running = planner.forward(&probe, Mode::Running, Purpose::Measure, running_ops);
        let exact = net.has_estimates().then(|| planner.forward(&probe, Mode::Exact, Purpose::Measure, exact_ops));
        let batches = (net.has_estimates() && settings.measure.contains(&Measure::Batch))
            .then(|| planner.forward(&probe, Mode::Batches(settings.batch), Purpose::Score, batches_ops));
        let watch = (watched || settings.measure.contains(&Measure::Percentiles)).then(|| {
            let few = planner.input(WATCHED_IMAGES.min(probe_size), false, watch_ops);
            planner.forward(&few, Mode::Running, Purpose::Watch, watch_ops)
        });

        let Planner { buffers, parameters, .. } = planner;
        let largest = buffers.sizes.iter().copied().max().unwrap_or(0);
        ensure!(
            largest <= target.most_floats,
            "one tensor takes {} MiB, over this backend's limit of {} MiB; lower `batch` or `widths`, or use the cpu backend",
            largest >> 18,
            target.most_floats >> 18
        );
        programs.iter().flatten().try_for_each(target.admit)?;
        let buffer_sizes = buffers.sizes;
        let programs = programs.into();
        Ok(Self {
            net,
            probe_net,
            buffer_sizes,
            programs,
            parameters,
            controls,
            step_gradients,
            input_layout,
            learn,
            survey,
            running,
            exact,
            batches,
            watch,
        })
    }
}

fn on_probe_images(net: &Architecture, settings: &Settings) -> Result<Architecture> {
    let more = 2 * settings.test_padding();
    if more == 0 {
        return Ok(net.clone());
    }
    ensure!(settings.net != Family::Mlp, "`test_shift`: pad makes the images larger, and an mlp takes one size only");
    let image =
        ImageShape { height: net.input.height + more, width: net.input.width + more, channels: net.input.channels };
    Architecture::new(settings, image, net.classes)?.for_task(settings, net.mask_factor.is_some())
}

fn padded(net: &Architecture, Target { lanes, image_lanes, .. }: Target) -> Architecture {
    let mut net = net.clone();
    net.input = net.input.padded(image_lanes);
    for layer in &mut net.layers {
        layer.conv.input = layer.conv.input.padded(if layer.input.is_some() { lanes } else { image_lanes });
        layer.conv.output = layer.conv.output.padded(lanes);
    }
    net
}
