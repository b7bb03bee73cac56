//! The lab's runs, and all that it takes to make and check them.

use std::collections::HashSet;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Event, Library, engine::architecture, run::Run};
use crate::{
    backend::Backend,
    data::{Feed, file_name, plain_name},
    experiment::{Action, Experiment, Key, RunSpec, Settings},
    net::{Plan, Weights, difference_from_saved},
    record::{RunId, Update},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// For a screen: runs keep in step by images seen, and may be endless. Sweep cells take turns.
    Together,
    /// For the command line: each core takes a run to its end.
    InTurn,
}

pub(super) struct RunSet {
    pub backend: Backend,
    pub library: Library,
    pub pacing: Pacing,
    /// The experiment as it was opened, without the changes made by hand.
    pub entries: Vec<Settings>,
    pub runs: Vec<Run>,
    /// How many of the runs that take turns may train at once.
    pub window: usize,
    pub events: Vec<Event>,
    /// What setting up the runs had to decide, since the experiment was opened.
    pub notices: Vec<String>,
    next_id: u32,
}

fn threads() -> usize {
    #[cfg(not(target_arch = "wasm32"))]
    return rayon::current_num_threads();
    #[cfg(target_arch = "wasm32")]
    1
}

/// Names the run in an error, where there are several to tell apart.
fn naming<T>(result: Result<T>, name: &str, among: usize) -> Result<T> {
    if among > 1 { result.with_context(|| format!("run `{name}`")) } else { result }
}

/// Makes the default batch fit a small data set, and says so.
pub(super) fn fit_batch(spec: &mut RunSpec, feed: &Feed) -> Option<String> {
    let images = feed.train_labels().len();
    let usual = Settings::default().batch;
    let is_swept = spec.cell.iter().any(|value| value.key() == Key::Batch);
    (spec.settings.batch == usual && images < usual && !is_swept).then(|| {
        spec.settings.batch = images;
        format!("There are only {images} training images, so a batch is {images}, not {usual}.")
    })
}

impl RunSet {
    pub fn new(backend: Backend, library: Library, pacing: Pacing) -> Self {
        Self {
            backend,
            library,
            pacing,
            entries: Vec::new(),
            runs: Vec::new(),
            window: 1,
            events: Vec::new(),
            notices: Vec::new(),
            next_id: 0,
        }
    }

    pub fn tell(&mut self, update: Update) {
        self.events.push(Event::Update(update));
    }

    pub fn gather_updates(&mut self) {
        self.events.extend(self.runs.iter_mut().flat_map(|run| run.updates.drain(..)).map(Event::Update));
    }

    pub fn new_id(&mut self) -> RunId {
        self.next_id += 1;
        RunId(self.next_id)
    }

    pub fn run_mut(&mut self, id: RunId) -> Result<&mut Run> {
        self.runs.iter_mut().find(|run| run.id == id).context("that run is gone")
    }

    pub fn runs_of(&self, entry: usize) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.spec.entry == entry)
    }

    pub fn keeps_in_step(&self, run: &Run) -> bool {
        self.pacing == Pacing::Together && run.spec.cell.is_empty()
    }

    /// The experiment with the changes made by hand among its `changes`.
    pub fn replayable(&self) -> Experiment {
        let mut runs = self.entries.clone();
        for own in self.runs.chunk_by(|a, b| a.spec.entry == b.spec.entry) {
            let longest = own.iter().map(|run| run.state.log.changes()).max_by_key(ExactSizeIterator::len);
            runs[own[0].spec.entry].changes = longest.into_iter().flatten().cloned().collect();
        }
        Experiment { runs }
    }

    pub fn run_from(&mut self, spec: RunSpec, feed: Feed, weights: Weights) -> Run {
        Run::new(self.new_id(), spec, feed, weights, self.backend.clone(), self.pacing == Pacing::Together)
    }

    fn notify(&mut self, notice: Option<String>) {
        let news = notice.filter(|notice| !self.notices.contains(notice));
        self.notices.extend(news);
    }

    pub async fn new_run(&mut self, mut spec: RunSpec) -> Result<Run> {
        let feed = self.library.feed(&spec.settings).await?;
        self.notify(fit_batch(&mut spec, &feed));
        let weights = match &spec.settings.init {
            Some(name) => self
                .start_weights(name, &spec.settings, &feed)
                .await
                .with_context(|| format!("`init`: {}", plain_name(name)))?,
            None => Weights::default(),
        };
        Ok(self.run_from(spec, feed, weights))
    }

    async fn start_weights(&mut self, name: &str, settings: &Settings, feed: &Feed) -> Result<Weights> {
        let bytes = self.library.start(name).await?;
        let net = architecture(settings, feed)?;
        let weights = Weights::from_safetensors(&bytes, &net);
        let Some(difference) = difference_from_saved(&bytes, &net, settings) else { return weights };
        self.notify(Some(format!("{} {difference}.", file_name(name))));
        weights.with_context(|| format!("remove this run or clear its `init`, since the file {difference}"))
    }

    async fn new_runs(&mut self, experiment: &Experiment, chosen: impl Fn(usize) -> bool) -> Result<Vec<Run>> {
        let specs = experiment.expand()?;
        let mut fresh = Vec::new();
        for spec in specs.iter().filter(|spec| chosen(spec.entry)) {
            fresh.push(naming(self.new_run(spec.clone()).await, &spec.name, specs.len())?);
        }
        Ok(fresh)
    }

    /// Checks runs, each with the action that it is about to take, and returns how many may take turns at once.
    pub fn check<'a>(&self, runs: impl Iterator<Item = (&'a Run, Option<&'a Action>)>) -> Result<usize> {
        let runs = runs.collect_vec();
        let mut together = 0.0;
        let mut largest_in_turn = 1.0f64;
        for (run, action) in &runs {
            let bytes = naming(run.check(*action), &run.spec.name, runs.len())?;
            if self.keeps_in_step(run) { together += bytes } else { largest_in_turn = largest_in_turn.max(bytes) }
        }
        Plan::check_budget(together + largest_in_turn)?;
        Ok((((Plan::MEMORY_BUDGET - together) / largest_in_turn) as usize).clamp(1, threads()))
    }

    /// Opens an experiment, if the steps that are to follow it could be opened too.
    pub async fn open(&mut self, experiment: Experiment, steps: &[Experiment]) -> Result<()> {
        self.library.contents.forget(|_| true);
        for (number, step) in (1..).zip(steps) {
            let runs = self.new_runs(step, |_| true).await;
            runs.and_then(|runs| self.check(runs.iter().map(|run| (run, None))))
                .with_context(|| format!("step {number}"))?;
        }
        self.notices.clear();
        self.restart(experiment, |_| true).await
    }

    /// Makes `experiment` the lab's, and starts the chosen entries from step 0. The others go on as they are.
    pub async fn restart(&mut self, experiment: Experiment, chosen: impl Fn(usize) -> bool) -> Result<()> {
        let fresh = self.new_runs(&experiment, &chosen).await?;
        let kept = self.runs.iter().filter(|run| !chosen(run.spec.entry));
        self.window = self.check(kept.chain(&fresh).map(|run| (run, None)))?;
        self.runs.retain(|run| !chosen(run.spec.entry));
        self.admit(experiment, fresh).await;
        Ok(())
    }

    /// Adds runs that have passed their checks.
    pub async fn admit(&mut self, mut experiment: Experiment, mut fresh: Vec<Run>) {
        self.describe_data(&fresh);
        for run in &mut fresh {
            if self.keeps_in_step(run) {
                run.advance(0, true).await;
            }
        }
        self.runs.append(&mut fresh);
        self.runs.sort_by_key(|run| run.spec.entry);
        let in_use: HashSet<&str> = experiment.files().map(|name| name.as_str()).collect();
        self.library.contents.forget(|name| !in_use.contains(name));
        self.entries = experiment.runs;
    }

    pub fn describe_data(&mut self, runs: &[Run]) {
        let data_of = |run: &Run| (run.spec.settings.data.clone(), run.spec.settings.image_size);
        for run in runs.iter().unique_by(|run| data_of(run)) {
            self.tell(Update::Described { data: data_of(run), preview: run.feed.dataset.preview() });
        }
    }

    pub async fn probe_all(&mut self) {
        for run in &mut self.runs {
            run.probe_here().await;
        }
    }
}
