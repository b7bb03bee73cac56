use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use normscope::{
    backend::{Backend, cpu::Cpu},
    data::{Dataset, Feed, Files},
    experiment::{Action, BackendChoice, Experiment, Key, Settings, Value},
    findings::{Finding, findings},
    lab::{BlockingLab, Command, Lab, Library, Pacing},
    lesson::Document,
    net::{Architecture, Filters, Graph, Owner, Shape},
    norm::Kind,
    record::{Metric, Probe, RunInfo, RunRecord},
    view::SCENES,
};
use pollster::block_on;

/// A network small enough for a software GPU.
pub const TINY: &str = "widths=6,10&blocks=2&batch=4&train_size=64&probe_size=12&probe_every=4&norm=bn";

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).to_owned()
}

pub fn cpu() -> Backend {
    Backend::Cpu(Cpu::default())
}

/// Fails, with the line that installs a driver, where there is no adapter.
pub fn gpu() -> Backend {
    static GPU: OnceLock<Backend> = OnceLock::new();
    GPU.get_or_init(|| block_on(Backend::open(BackendChoice::Gpu)).unwrap()).clone()
}

pub fn every_backend() -> Vec<Backend> {
    Cpu::at_every_level().into_iter().map(Backend::Cpu).chain([gpu()]).collect()
}

pub fn experiment(link: &str) -> Experiment {
    Experiment::from_link(link).unwrap()
}

pub fn settings(link: &str) -> Settings {
    experiment(link).runs.remove(0)
}

pub fn feed(settings: &Settings) -> Feed {
    block_on(Library::from_disk().feed(settings)).unwrap()
}

pub fn described_network(settings: &Settings, feed: &Feed) -> Architecture {
    Architecture::new(settings, feed.dataset.shape(), feed.dataset.classes.len())
        .and_then(|net| net.for_task(settings, feed.dataset.has_masks()))
        .unwrap()
}

pub fn branching_network(settings: &Settings, feed: &Feed) -> Architecture {
    let image = feed.dataset.shape();
    let mut graph = Graph::new(Shape::new(image.height, image.width, image.channels));
    let (mut x, mut first) = (Graph::IMAGES, None);
    // The first layer feeds the second, and is added to each of the three after it.
    for index in 0..4 {
        let filters = Filters { channels: 6, kernel: 3, stride: if index == 0 { 4 } else { 1 }, groups: 1 };
        x = graph.convolve(x, Owner::Layer(index), filters);
        x = graph.normalize(x, Kind::Layer.into());
        x = first.map_or(x, |first| graph.add(x, first));
        x = graph.relu(x);
        first.get_or_insert(x);
    }
    Architecture::of_graph(&graph, settings, 10).unwrap()
}

pub fn scene(file: &str) -> Experiment {
    Experiment::from_toml(SCENES.iter().find(|scene| scene.file == file).unwrap().toml).unwrap()
}

pub fn from_file(path: &Path) -> Experiment {
    let Document::Experiment(experiment) = Document::from_file(path, Architecture::sites_of).unwrap() else {
        panic!("it is a lesson")
    };
    experiment
}

pub fn written(folder: &impl AsRef<Path>, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.as_ref().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn restore(path: &Path) -> Command {
    Command::Restore { lab: path.display().to_string(), data: Vec::new() }
}

pub fn action(text: &str) -> Action {
    Action::parse(text).unwrap()
}

/// Any key, not only one that can change during a run.
pub fn setting(key: &str, value: impl ToString) -> Action {
    Key::find(key).unwrap().parse(&value.to_string()).unwrap().into()
}

pub type Rows = Vec<(String, u64, Option<u16>, &'static str, u32)>;
pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

pub fn tensors(bytes: &[u8]) -> Tensors {
    let file = safetensors::SafeTensors::deserialize(bytes).unwrap();
    file.tensors()
        .into_iter()
        .map(|(name, view)| (name, (view.shape().to_vec(), bytemuck::pod_collect_to_vec(view.data()))))
        .collect()
}

pub fn distance(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (f64::from(*a) - f64::from(*b)).powi(2)).sum::<f64>().sqrt()
}

pub fn norm(values: &[f32]) -> f64 {
    distance(values, &vec![0.0; values.len()])
}

/// The lab as the app has it, with commands that wait.
pub struct Bench(pub BlockingLab);

impl Bench {
    pub fn on(backend: Backend, experiment: Experiment) -> Self {
        let mut bench = Self::empty(backend);
        bench.ask(Command::Open(experiment));
        bench
    }

    pub fn empty(backend: Backend) -> Self {
        Self(BlockingLab::new(Lab::new(backend, Library::from_disk(), Pacing::Together)))
    }

    pub fn tiny(more: &str) -> Self {
        Self::on(cpu(), experiment(&format!("{TINY}&{more}")))
    }

    pub fn finished(experiment: Experiment) -> Self {
        let mut bench = Self::on(cpu(), experiment);
        bench.finish();
        bench
    }

    pub fn ask(&mut self, command: Command) -> &mut Self {
        block_on(self.0.ask(command)).unwrap();
        self
    }

    pub fn refusal(&mut self, command: Command) -> String {
        block_on(self.0.ask(command)).unwrap_err().to_string()
    }

    pub fn step(&mut self, steps: u64) -> &mut Self {
        self.ask(Command::Step(steps))
    }

    pub fn act(&mut self, text: &str) -> &mut Self {
        self.ask(Command::Act { entry: None, action: action(text) })
    }

    pub fn finish(&mut self) -> &mut Self {
        block_on(self.0.finish()).unwrap();
        self
    }

    pub fn run(&self, index: usize) -> (&RunInfo, &RunRecord) {
        self.0.history.runs().nth(index).unwrap()
    }

    pub fn probe(&self, index: usize) -> &Probe {
        self.run(index).1.probes.last().unwrap()
    }

    pub fn accuracy(&self, index: usize) -> f32 {
        self.probe(index).overall(Metric::TestAccuracy).unwrap()
    }

    /// The mean over the runs (seeds or cells) whose names start so.
    pub fn mean(&self, name: &str, value: impl Fn(&RunRecord) -> Option<f32>) -> f32 {
        let named =
            self.0.history.runs().filter(|(info, _)| format!("{} ", info.name).starts_with(&format!("{name} ")));
        let values: Vec<f32> = named.map(|(_, history)| value(history).unwrap()).collect();
        assert!(!values.is_empty(), "no run is named {name}");
        values.iter().sum::<f32>() / values.len() as f32
    }

    pub fn last(&self, name: &str, metric: Metric) -> f32 {
        self.mean(name, |history| history.probes.last()?.overall(metric))
    }

    pub fn finding(&self, index: usize, words: &str) -> Finding {
        let all = findings(self.run(index).0, self.probe(index));
        all.iter()
            .find(|finding| finding.text.contains(words))
            .unwrap_or_else(|| panic!("no `{words}` in {all:#?}"))
            .clone()
    }

    pub fn rows(&self) -> Rows {
        self.0
            .history
            .rows()
            .map(|row| (row.run.to_owned(), row.step, row.layer, row.metric, row.value.to_bits()))
            .collect()
    }

    pub fn file(&mut self, index: usize) -> Vec<u8> {
        let id = self.run(index).0.id;
        block_on(self.0.ask(Command::ExportWeights(id))).unwrap().unwrap()
    }

    pub fn weights(&mut self, index: usize) -> Tensors {
        tensors(&self.file(index))
    }
}

pub type NamedFiles = Vec<(String, Vec<u8>)>;

pub fn read_files(files: NamedFiles) -> anyhow::Result<Dataset> {
    Dataset::read(Files::in_memory(files), None)
}

pub fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let (order, shape) = (if fortran { "True" } else { "False" }, itertools::join(shape, ", "));
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape},), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn zipped(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Runs the program with no display, and returns its exit code and all that it printed.
pub fn normscope(folder: &impl AsRef<Path>, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_normscope"));
    let output = command.current_dir(folder).env_remove("DISPLAY").args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn message<T>(outcome: anyhow::Result<T>) -> String {
    format!("{:#}", outcome.err().expect("it should be refused"))
}

/// The short form of a test of endurance, or the long one if `NORMSCOPE_LONG` is set.
pub fn rounds(short: usize, long: usize) -> usize {
    if std::env::var_os("NORMSCOPE_LONG").is_some() { long } else { short }
}

pub fn rng(seed: u64) -> rand::rngs::ChaCha8Rng {
    rand::SeedableRng::seed_from_u64(seed)
}

pub fn pick<T: Copy>(rng: &mut impl rand::Rng, options: &[T]) -> T {
    *rand::seq::IndexedRandom::choose(options, rng).unwrap()
}
