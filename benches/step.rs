//! Times the engine on random images, and prints one JSON line. `cargo xtask bench` sets it beside the peers.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Parser;
use ndarray::{Array3, Array4};
use normscope::{
    backend::{Backend, Session},
    data::{Dataset, Feed, Images, Pixels},
    experiment::{BackendChoice, Experiment, Value},
    lab::{Engine, Position},
    net::{Kernel, Op, ProgramId, Weights},
    random::{Purpose, stream},
};
use pollster::block_on;
use rand::RngExt;
use serde_json::json;

#[derive(Parser)]
struct Options {
    /// Experiment keys, as in a link
    #[arg(default_value = "")]
    keys: String,
    #[arg(long, default_value_t = 28)]
    side: usize,
    #[arg(long, default_value_t = 1)]
    channels: usize,
    /// Segment: each pixel has one of five classes, as in `scenes`
    #[arg(long)]
    masks: bool,
    #[arg(long, default_value = "cpu", value_parser = BackendChoice::parse)]
    backend: BackendChoice,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Also time each kind of kernel alone, beside a copy of the bytes that it touches
    #[arg(long)]
    kernels: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn classes(&self) -> u8 {
        if self.masks { 5 } else { 10 }
    }
}

/// The median milliseconds of `work`, after a first call that warms it up.
fn median_ms(seconds: f64, mut work: impl FnMut()) -> f64 {
    work();
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || start.elapsed().as_secs_f64() < seconds {
        let before = Instant::now();
        work();
        times.push(before.elapsed());
    }
    times.sort();
    Duration::as_secs_f64(&times[times.len() / 2]) * 1e3
}

fn random_images(options: &Options, count: usize) -> Images {
    let mut rng = stream(0, Purpose::Drawing, count as u64);
    let pixels = Array4::from_shape_simple_fn((count, options.side, options.side, options.channels), || rng.random());
    if options.masks {
        let class = || rng.random_range(0..options.classes());
        let masks = Array3::from_shape_simple_fn((count, options.side, options.side), class);
        return Images::with_masks(Pixels::Bytes(pixels), masks);
    }
    Images::new(Pixels::Bytes(pixels), (0..count).map(|index| index % usize::from(options.classes())).collect())
}

/// For each kind of kernel in a step: its milliseconds, and those of copying as many bytes.
fn kernel_times(backend: &Backend, engine: &Engine) -> BTreeMap<String, [f64; 2]> {
    const REPEATS: usize = 4;
    let ops = engine.plan.programs[..=ProgramId::Update as usize].concat();
    let programs: Vec<Vec<Op>> = ops.iter().map(|op| vec![op.clone()]).collect();
    let mut session: Session = backend.load(&engine.plan.buffer_sizes, &programs);
    let mut times = BTreeMap::<String, [f64; 2]>::new();
    for (index, op) in ops.iter().enumerate() {
        // Untouched memory is one shared page of zeros, which would flatter every read.
        op.reads.iter().for_each(|slice| session.write(*slice, &vec![0.25; slice.len]));
        let run = median_ms(0.005, || {
            (0..REPEATS).for_each(|_| session.run(index));
            block_on(session.finish()).expect("the kernel runs");
        });
        let mut touched: Vec<_> = op.reads.iter().chain(&op.writes).map(|slice| (slice.buffer, slice.len)).collect();
        touched.sort_unstable();
        touched.dedup();
        // A copy of the largest operand, or one that moves as many bytes in all if that is more.
        let in_place =
            if matches!(op.kernel, Kernel::ReduceGrad { .. } | Kernel::ApplyGrad(_)) { op.writes[0].len } else { 0 };
        let moved = touched.iter().map(|(_, len)| len).sum::<usize>() + in_place;
        let source = vec![0.25f32; touched.iter().map(|(_, len)| *len).fold(moved / 2, usize::max)];
        let mut target = source.clone();
        let copy =
            median_ms(0.002, || (0..REPEATS).for_each(|_| std::hint::black_box(&mut target).copy_from_slice(&source)));
        let name: String = format!("{:?}", op.kernel).chars().take_while(char::is_ascii_alphabetic).collect();
        let total = times.entry(name).or_default();
        *total = [total[0] + run / REPEATS as f64, total[1] + copy / REPEATS as f64];
    }
    times
}

fn measure(options: &Options) -> Result<serde_json::Value> {
    let settings = Experiment::from_link(&format!("lr=0.001&measure=&{}", options.keys))?.runs.remove(0);
    let (train, test) = (random_images(options, settings.batch.max(1024)), random_images(options, settings.probe_size));
    let classes = (0..options.classes()).map(|class| class.to_string()).collect();
    let feed = Feed::new(Arc::new(Dataset { train, test, classes, notes: Vec::new() }), None);
    let backend = block_on(Backend::open(options.backend))?;
    let mut engine = Engine::new(&backend, &settings, &feed, Weights::default(), false)?;
    // A GPU takes several steps in a submission, as it does in the app.
    let (steps, mut position) = (if backend.kind() == BackendChoice::Gpu { 8 } else { 1 }, Position::default());
    let step_ms = median_ms(options.seconds, || _ = block_on(engine.train(&mut position, steps)).expect("it trains"))
        / steps as f64;
    let probe_ms = median_ms(options.seconds / 4.0, || _ = block_on(engine.probe()).expect("it probes"));
    let replan_ms = median_ms(0.0, || {
        let weights = block_on(engine.download()).expect("it downloads");
        engine = Engine::new(&backend, &settings, &feed, weights, false).expect("it plans");
    });
    let kernels = options.kernels.then(|| kernel_times(&backend, &engine));
    Ok(
        json!({ "device": backend.detail(), "step_ms": step_ms, "probe_ms": probe_ms, "replan_ms": replan_ms, "kernels": kernels }),
    )
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!(
        "{}",
        rayon::ThreadPoolBuilder::new().num_threads(options.threads).build()?.install(|| measure(&options))?
    );
    Ok(())
}
