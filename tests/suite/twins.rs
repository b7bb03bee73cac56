//! Each WGSL kernel against its Rust twin, on the same inputs.

use std::collections::HashSet;

use normscope::{
    backend::{Backend, Session, cpu::Cpu},
    data::Feed,
    experiment::Settings,
    lab::{Command, Engine, Position},
    net::{Architecture, Kernel, Normalize, Op, Plan, ProgramId, Shape, Slice, Span, Target, Weights, layout::*},
    norm::{Kind, Mode, Norm},
    random::{Purpose, normal, stream},
};
use pollster::block_on;

use crate::support::*;

fn read(session: &mut Session, slice: Slice) -> Vec<f32> {
    session.read(slice);
    block_on(session.finish()).unwrap()
}

/// Runs a plan one operation at a time, and gives the GPU the CPU's operands before each.
fn compare_kernels(
    keys: &str,
    build: fn(&Settings, &Feed) -> Architecture,
    seen: &mut HashSet<std::mem::Discriminant<Kernel>>,
) {
    let (settings, gpu) = (settings(&format!("{TINY}&{keys}")), gpu());
    // The narrowest level pads channels as the GPU does.
    let cpu = Backend::Cpu(*Cpu::at_every_level().last().unwrap());
    let feed = feed(&settings);
    let mut engine = Engine::of(&build(&settings, &feed), &gpu, &settings, &feed, Weights::default(), true).unwrap();
    block_on(engine.train(&mut Position::default(), 2)).unwrap();
    block_on(engine.probe()).unwrap();
    let (sizes, ops) = (&engine.plan.buffer_sizes, engine.plan.programs.concat());
    let programs: Vec<Vec<Op>> = ops.iter().map(|op| vec![op.clone()]).collect();
    let [mut on_cpu, mut on_gpu] = [&cpu, &gpu].map(|backend| backend.load(sizes, &programs));
    let parameters = &engine.plan.parameters;
    let inputs = [&engine.plan.learn, &engine.plan.running]
        .into_iter()
        .flat_map(|pass| pass.input.images.iter().chain([&pass.input.labels]));
    for slice in inputs.chain([
        &parameters.values,
        &parameters.first_moments,
        &parameters.second_moments,
        &parameters.rates,
        &parameters.decays,
        &parameters.tensors,
        &parameters.estimates,
        &engine.plan.controls,
    ]) {
        on_cpu.write(*slice, &read(&mut engine.session, *slice));
    }
    let checked = engine.plan.programs[..ProgramId::Watch as usize].iter().map(Vec::len).sum();
    for (index, op) in ops.iter().enumerate().take(checked) {
        for slice in op.reads.iter().chain(&op.writes) {
            on_gpu.write(*slice, &read(&mut on_cpu, *slice));
        }
        on_cpu.run(index);
        on_gpu.run(index);
        // Each twin uses the work tables in its own way; what they hold is checked through what reads them.
        let work = match op.kernel {
            Kernel::Combine(_) => Some(1),
            Kernel::CombineGrad(_) => Some(0),
            _ => None,
        };
        for (_, slice) in op.writes.iter().enumerate().filter(|(position, _)| Some(*position) != work) {
            let (expected, mut actual) = (read(&mut on_cpu, *slice), read(&mut on_gpu, *slice));
            if let Kernel::Summarize(Normalize { shape, .. }) = op.kernel {
                actual.chunks_mut(shape.pitch).for_each(|row| row[shape.channels..].fill(0.0));
            }
            let error = distance(&expected, &actual);
            assert!(
                error <= 1e-4 * norm(&expected) + 1e-7,
                "{keys}: {:?} is off by {error} in {}",
                op.kernel,
                norm(&expected)
            );
        }
        seen.insert(std::mem::discriminant(&op.kernel));
    }
}

#[test]
fn each_kernel_agrees_with_its_twin() {
    let mut seen = HashSet::new();
    for keys in [
        "blocks=4&batch=6&norm=bn,sn+ws,gn:2,bcn:2+ws,in,fixed,none,bcn-micro:5&sigma_mu=1&sigma_sigma=0.3",
        "net=resnet&blocks=1&batch=6&norm=ghost:3,ibn,rms,sn-micro,ln+ws&dropout=0.2,0&accumulate=2",
        "net=bottleneck&blocks=1&widths=6,9&cardinality=3&batch=3&norm=bn+ws&data=shapes&stem_stride=3",
        "batch=5&norm=renorm,ln-pixel,in~gn:2~ln~bn/gn:1~bn,rms-pixel+ws&decay_on=weights",
        "net=unet&data=scenes&blocks=1&widths=5,7,6&stem_stride=3&norm=none/bn,gn:1/in,bn~ln/in&augment=crop:3&test_shift=pad:1",
        "net=mlp&batch=9&norm=bn,ln&optimizer=adam&lr=0.001",
        "net=mlp&widths=70,10&batch=67&train_size=67&probe_size=83&norm=ln,sn,bcn:2,ghost:67",
    ] {
        compare_kernels(keys, described_network, &mut seen);
    }
    compare_kernels("", branching_network, &mut seen);
    assert_eq!(seen.len(), 27, "every kind of kernel ran");
}

/// The mean and variance that a normalizer of `kind` finds in one channel.
fn statistics(backend: &Backend, kind: Kind, samples: usize, values: &[f32]) -> (f32, f32) {
    let shape = Shape::new(values.len() / samples, 1, 1).padded(backend.target().lanes);
    let description = Norm::from(kind).describe(1).unwrap().in_mode(Mode::Batches(samples), samples, true);
    let rows = [shape.pixels(), MOMENT_ROWS, transform_table(&description, 1), COEFFICIENT_ROWS];
    let sizes: Vec<usize> = rows
        .iter()
        .map(|rows| samples * rows)
        .chain([AFFINE_ROWS + LOGIT_FLOATS, 2])
        .map(|rows| rows * shape.pitch)
        .collect();
    let span = |buffer: usize| rows.get(buffer).map_or(Span::Whole, |rows| Span::Sample(rows * shape.pitch));
    let [input, moments, work, coefficients, parameters, estimates] =
        [0, 1, 2, 3, 4, 5].map(|buffer| Slice { buffer, offset: 0, len: sizes[buffer], span: span(buffer) });
    let combine = Kernel::Combine(Normalize { shape, description, eps: 1e-12, stat_momentum: 1.0 });
    let program = vec![
        Op::new(Kernel::Reduce(shape), samples, &[input], &[moments]),
        Op::new(combine, samples, &[moments, parameters], &[estimates, work, coefficients]),
    ];
    let mut session = backend.load(&sizes, &[program]);
    session.write(
        input,
        &values
            .iter()
            .flat_map(|value| (0..shape.pitch).map(|lane| if lane == 0 { *value } else { 0.0 }))
            .collect::<Vec<_>>(),
    );
    session.write(parameters, &vec![1.0; parameters.len]);
    session.run(0);
    let (tracked, gain) = (read(&mut session, estimates), read(&mut session, coefficients)[shape.pitch]);
    assert!(
        (gain.powi(-2) - tracked[shape.pitch]).abs() <= 1e-3 * tracked[shape.pitch] + 2e-12,
        "{}, {samples}: the layer divides by {}, but tracks {tracked:?}",
        backend.detail(),
        gain.powi(-2)
    );
    (tracked[0], tracked[shape.pitch])
}

#[test]
fn a_small_spread_survives_a_large_mean() {
    let mut rng = stream(0, Purpose::Weights, 0);
    let values: Vec<f32> = (0..32_768).map(|_| 100.0 + 0.01 * normal(&mut rng)).collect();
    let truth = ndarray::Array1::from_iter(values.iter().map(|value| f64::from(*value))).var(0.0);
    // As one plane, as a batch of planes, and as a batch of single values.
    for (backend, samples) in itertools::iproduct!(every_backend(), [1, 32, 32_768]) {
        let (mean, variance) = statistics(&backend, Kind::Batch, samples, &values);
        assert!(
            (mean - 100.0).abs() < 1e-3 && (f64::from(variance) / truth - 1.0).abs() < 0.01,
            "{}, {samples}: {mean}, {variance}",
            backend.detail()
        );
    }
}

#[test]
fn a_constant_channel_has_no_variance_at_all() {
    for backend in every_backend() {
        assert_eq!(statistics(&backend, Kind::Batch, 7, &[0.1; 7 * 53]), (0.1, 0.0), "{}", backend.detail());
    }
}

#[test]
fn a_probe_too_large_for_one_buffer_gives_the_same_scores_in_shards() {
    let settings = settings(&format!("{TINY}&net=resnet&blocks=1&probe_size=40"));
    let net = Architecture::new(&settings, feed(&settings).dataset.shape(), 10).unwrap();
    let backend = gpu();
    let mut whole = Engine::new(&backend, &settings, &feed(&settings), Weights::default(), false).unwrap();
    let mut sharded = Engine::new(&backend, &settings, &feed(&settings), Weights::default(), false).unwrap();
    sharded.plan =
        Plan::new(&net, &settings, 40, false, Target { most_floats: 16 * 28 * 28 * 4, ..backend.target() }).unwrap();
    assert_eq!(sharded.plan.running.input.shards, [0..16, 16..32, 32..40]);
    sharded.session = backend.load(&sharded.plan.buffer_sizes, &sharded.plan.programs);
    sharded.upload(&block_on(whole.download()).unwrap());
    assert_eq!(block_on(sharded.probe()).unwrap(), block_on(whole.probe()).unwrap());
}

#[test]
fn a_large_table_is_right_on_the_gpu_or_refused() {
    let mut agreed = 0;
    for width in [8, 72, 300, 1024] {
        let keys = format!("net=mlp&widths={width}&blocks=1&norm=sn&batch=1024&probe_size=1024&measure=&data=shapes");
        let mut on_gpu = Bench::empty(gpu());
        if let Err(refusal) = block_on(on_gpu.0.ask(Command::Open(experiment(&keys)))) {
            assert!(refusal.to_string().contains("llvmpipe"), "{refusal}");
            continue;
        }
        let (actual, expected) = (on_gpu.step(1).weights(0), Bench::on(cpu(), experiment(&keys)).step(1).weights(0));
        for (name, (_, values)) in &expected {
            assert!(distance(values, &actual[name].1) <= 1e-4 * norm(values), "{name} at width {width}");
        }
        agreed += 1;
    }
    assert!(agreed >= 3);
}

#[test]
fn a_normalizer_that_the_kernels_have_no_room_for_is_refused() {
    let settings = settings(&format!("{TINY}&norm=sn,bcn:2"));
    for (backend, layer) in itertools::iproduct!([cpu(), gpu()], [0, 1]) {
        let mut net = Architecture::new(&settings, feed(&settings).dataset.shape(), 10).unwrap();
        let transforms = &mut net.layers[layer].description.transforms;
        let (pool, transform) = (transforms[0].pools[0].clone(), transforms[0].clone());
        if layer == 0 {
            transforms[0].pools.resize(13, pool)
        } else {
            transforms.push(transform)
        }
        assert!(
            message(Plan::new(&net, &settings, 1, false, backend.target()))
                .contains("at most 2 transforms of 12 pools")
        );
    }
}
