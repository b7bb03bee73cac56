//! A plan loaded on a backend, with a run's weights in it: the part that trains.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::RngExt;

use super::{
    scores::{count_labels, mean_loss},
    summary::Summary,
};
use crate::{
    backend::{Backend, Session},
    data::{Batch, BatchOrder, Cursor, Draw, Feed},
    experiment::{Augmentation, DecayOn, Optimizer, Order, Settings},
    net::{Architecture, Owner, Pass, Plan, ProgramId, Role, Slice, Store, Tensor, Weights, layout::*},
    random::{Purpose, stream},
};

/// A loss above this is divergence. WGSL does not promise NaN or infinity, so size counts too.
pub(super) const DIVERGED_ABOVE: f32 = 1e8;

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub step: u64,
    pub images: u64,
    pub cursor: Cursor,
}

pub struct Engine {
    pub plan: Plan,
    pub session: Session,
    pub(super) settings: Settings,
    pub(super) feed: Feed,
    pub(super) batch: Batch,
    order: BatchOrder,
    /// Each placed tensor's [`Tensor::updates`].
    updates: Vec<u64>,
    /// Whether the buffers hold a step's gradients.
    pub(super) has_gradients: bool,
    /// Empty until the buffers hold the probe's images.
    pub(super) probe_labels: Vec<f32>,
}

/// Checks settings against their data, and gives the network that they describe.
pub(super) fn architecture(settings: &Settings, feed: &Feed) -> Result<Architecture> {
    let available = feed.train_labels().len();
    let way_out = if available < feed.dataset.train.labels.len() { ", or raise `train_size`" } else { "" };
    ensure!(
        settings.batch <= available,
        "`batch`: {} is more than the {available} training images; lower it{way_out}",
        settings.batch
    );
    let image = feed.dataset.shape();
    let side = image.height.min(image.width);
    let reach: usize =
        settings.augment.iter().map(|own| if let Augmentation::Crop(pixels) = own { *pixels } else { 0 }).sum();
    ensure!(
        reach < side,
        "`augment`: a crop that pads by {reach} could miss an image of side {side} altogether; the number is the padding, as in crop:4"
    );
    Architecture::new(settings, image, feed.dataset.classes.len())?.for_task(settings, feed.dataset.has_masks())
}

impl Engine {
    /// Takes what fits of `weights`, and starts the rest afresh.
    pub fn new(backend: &Backend, settings: &Settings, feed: &Feed, weights: Weights, watched: bool) -> Result<Self> {
        Self::of(&architecture(settings, feed)?, backend, settings, feed, weights, watched)
    }

    /// For any network, not only the one that `settings` describe.
    pub fn of(
        net: &Architecture,
        backend: &Backend,
        settings: &Settings,
        feed: &Feed,
        weights: Weights,
        watched: bool,
    ) -> Result<Self> {
        let plan = Plan::new(net, settings, feed.probe_size(settings), watched, backend.target())?;
        let mut engine = Self {
            session: backend.load(&plan.buffer_sizes, &plan.programs),
            plan,
            settings: settings.for_data(feed.train_labels().len()).into_owned(),
            feed: feed.clone(),
            batch: Batch::default(),
            order: BatchOrder::new(settings, Purpose::Order),
            updates: Vec::new(),
            has_gradients: false,
            probe_labels: Vec::new(),
        };
        engine.upload(&weights.fitted_to(net, settings));
        Ok(engine)
    }

    pub fn upload(&mut self, weights: &Weights) {
        let parameters = &self.plan.parameters;
        let [mut values, mut first, mut second, mut rates, mut decays, mut tensors] =
            [(); 6].map(|()| vec![0.0; parameters.values.len]);
        let mut estimates = vec![0.0; parameters.estimates.len];
        self.updates = parameters.placements.iter().map(|placement| weights.tensors[&placement.key].updates).collect();
        for (index, placement) in parameters.placements.iter().enumerate() {
            let tensor = &weights.tensors[&placement.key];
            if placement.store == Store::Estimates {
                placement.view_mut(&mut estimates).assign(&tensor.value);
                continue;
            }
            placement.view_mut(&mut values).assign(&tensor.value);
            placement.view_mut(&mut first).assign(&tensor.first_moment);
            placement.view_mut(&mut second).assign(&tensor.second_moment);
            placement.view_mut(&mut rates).fill(rate_of(placement.key.1, &self.settings));
            if self.settings.decay_on == DecayOn::All || placement.key.1 == Role::Filter {
                placement.view_mut(&mut decays).fill(self.settings.weight_decay as f32);
            }
            placement.view_mut(&mut tensors).fill(index as f32);
        }
        let slices = [
            parameters.values,
            parameters.first_moments,
            parameters.second_moments,
            parameters.rates,
            parameters.decays,
            parameters.tensors,
            parameters.estimates,
        ];
        for (slice, values) in slices.into_iter().zip([values, first, second, rates, decays, tensors, estimates]) {
            self.session.write(slice, &values);
        }
    }

    pub async fn download(&mut self) -> Result<Weights> {
        let parameters = &self.plan.parameters;
        let slices = [parameters.values, parameters.first_moments, parameters.second_moments, parameters.estimates];
        let ranges = slices.map(|slice| self.session.read(slice));
        let read = self.session.finish().await?;
        let [values, first, second, estimates] = ranges.map(|range| &read[range]);
        let tensors = parameters.placements.iter().zip(self.updates.iter().copied()).map(|(placement, updates)| {
            let take = |flat| placement.view(flat).to_owned();
            let tensor = match placement.store {
                Store::Estimates => take(estimates).into(),
                Store::Parameters => {
                    Tensor { value: take(values), first_moment: take(first), second_moment: take(second), updates }
                }
            };
            (placement.key, tensor)
        });
        Ok(Weights { tensors: tensors.collect() })
    }

    /// An engine in the same state that probes as `settings` say.
    pub(super) async fn replanned(&mut self, backend: &Backend, settings: &Settings) -> Result<Self> {
        let mut engine = Self::new(backend, settings, &self.feed.clone(), self.download().await?, false)?;
        engine.session.write(engine.plan.step_gradients, &self.read_now(self.plan.step_gradients).await?);
        engine.has_gradients = self.has_gradients;
        Ok(engine)
    }

    pub(super) fn run(&mut self, program: ProgramId) {
        self.session.run(program as usize);
    }

    pub(super) async fn read_now(&mut self, slice: Slice) -> Result<Vec<f32>> {
        let range = self.session.read(slice);
        Ok(self.session.finish().await?[range].to_vec())
    }

    /// Queues the forward and backward pass of a step's batch with this index, and returns how many labels it has.
    pub fn learn(&mut self, position: &mut Position, index: usize) -> usize {
        let settings = &self.settings;
        let indices = self.order.next(&mut position.cursor, self.feed.train_labels());
        let draw = Draw::for_training(settings, indices, Purpose::TrainShift, position.images);
        self.feed.fill(&mut self.batch, &draw, self.plan.input_layout);
        load(&self.batch, &self.plan.learn, &mut self.session);
        let labels = count_labels(&self.batch.labels);
        let mut controls = vec![0.0; self.plan.controls.len];
        if settings.optimizer == Optimizer::Adam {
            let betas = [settings.momentum, 1.0 - f64::from(ADAM_SECOND_RATE)];
            for (corrections, updates) in controls[CORRECTIONS..].as_chunks_mut().0.iter_mut().zip(&self.updates) {
                *corrections = betas.map(|beta| (1.0 - beta.powf(*updates as f64 + 1.0)) as f32);
            }
        }
        controls[RATE] =
            settings.learning_rate(position.step, position.images - (index * settings.batch) as u64) as f32;
        controls[DROPOUT_KEY] =
            stream(settings.seed, Purpose::Dropout, position.images).random_range(0..1 << 24) as f32;
        controls[PER_LABEL] = 1.0 / labels as f32;
        controls[CONTINUES] = f32::from(index > 0);
        self.session.write(self.plan.controls, &controls);
        position.images += settings.batch as u64;
        self.run(ProgramId::Learn);
        labels
    }

    /// Trains `steps` steps in one submission, and returns their losses.
    pub async fn train(&mut self, position: &mut Position, steps: u64) -> Result<Vec<f32>> {
        let mut batches = Vec::new();
        for _ in 0..steps {
            for batch in 0..self.settings.accumulate {
                batches.push((self.learn(position, batch), self.session.read(self.plan.learn.scores)));
            }
            self.run(ProgramId::Update);
            position.step += 1;
            for (updates, placement) in self.updates.iter_mut().zip(&self.plan.parameters.placements) {
                *updates += u64::from(rate_of(placement.key.1, &self.settings) > 0.0);
            }
            self.has_gradients = true;
        }
        let scores = self.session.finish().await?;
        let of_step = |batches: &[(usize, std::ops::Range<usize>)]| {
            let losses = batches.iter().map(|(labels, range)| mean_loss(&scores[range.clone()], *labels));
            (losses.sum::<f64>() / batches.len() as f64) as f32
        };
        Ok(batches.chunks_exact(self.settings.accumulate).map(of_step).collect())
    }

    /// Where the next step's values first grow past all reason. It spoils the estimates, so the engine is spent.
    pub(super) async fn first_bad_place(mut self, mut position: Position) -> Result<Owner> {
        self.learn(&mut position, 0);
        let tables = self
            .plan
            .learn
            .layers
            .iter()
            .map(|layer| [layer.tables.moments, layer.output[0]].map(|slice| self.session.read(slice)))
            .collect_vec();
        let read = self.session.finish().await?;
        // Moments hold variances, whose scale is the square of the values'.
        let sane =
            |range: &std::ops::Range<usize>, limit: f32| read[range.clone()].iter().all(|value| value.abs() < limit);
        let bad = tables.iter().position(|[moments, output]| {
            !sane(moments, DIVERGED_ABOVE * DIVERGED_ABOVE) || !sane(output, DIVERGED_ABOVE.sqrt())
        });
        Ok(bad.map_or(Owner::Head, |position| self.plan.net.layers[position].owner))
    }

    /// Estimates by batch average: training batches pass in training mode, and nothing learns.
    pub(super) async fn batch_average(&mut self) -> Result<Vec<f32>> {
        /// Bounds what one submission uploads.
        const BATCHES_A_SUBMISSION: usize = 64;
        let settings = self.settings.clone();
        let mut cursor = Cursor::default();
        let batches = (settings.recalibrate_size.min(self.feed.train_labels().len()) / settings.batch).max(1);
        // Always shuffled: batches of one class would only repeat the fault that this is meant to mend.
        let mut order =
            BatchOrder::new(&Settings { order: Order::Shuffled, ..settings.clone() }, Purpose::Recalibration);
        let mut read = Vec::new();
        for index in 0..batches {
            let indices = order.next(&mut cursor, self.feed.train_labels());
            let draw = Draw::for_training(&settings, indices, Purpose::Recalibration, !(index as u64));
            self.feed.fill(&mut self.batch, &draw, self.plan.input_layout);
            load(&self.batch, &self.plan.survey, &mut self.session);
            self.run(ProgramId::Survey);
            self.plan.survey.summaries.iter().for_each(|summary| _ = self.session.read(summary.of_input));
            if (index + 1) % BATCHES_A_SUBMISSION == 0 || index + 1 == batches {
                read.extend(self.session.finish().await?);
            }
        }
        let mut estimates = vec![0.0; self.plan.parameters.estimates.len];
        let mut start = 0;
        for (layer, extents) in self.plan.net.layers.iter().zip(&self.plan.parameters.layers) {
            let shape = layer.conv.output;
            let summaries =
                || read.chunks_exact(read.len() / batches).map(|all| Summary { values: &all[start..], shape });
            let zeros = || ndarray::Array1::<f64>::zeros(shape.channels);
            let mean = summaries().fold(zeros(), |sum, summary| sum + summary.row(INPUT_MEAN)) / batches as f64;
            let spread = |summary: Summary<'_>| summary.row(INPUT_VARIANCE) + (summary.row(INPUT_MEAN) - &mean).pow2();
            let variance = summaries().fold(zeros(), |sum, summary| sum + spread(summary)) / batches as f64;
            for (row, values) in estimates[extents.estimates.0..].chunks_mut(shape.pitch).zip([&mean, &variance]) {
                row.iter_mut().zip(values).for_each(|(estimate, value)| *estimate = *value as f32);
            }
            start += SUMMARY_ROWS * shape.pitch;
        }
        Ok(estimates)
    }

    pub(super) async fn recalibrate(&mut self) -> Result<()> {
        let estimates = self.batch_average().await?;
        self.session.write(self.plan.parameters.estimates, &estimates);
        Ok(())
    }
}

/// Puts a batch in a pass's input.
pub(super) fn load(batch: &Batch, pass: &Pass, session: &mut Session) {
    let floats = batch.images.len() / pass.input.samples;
    for (shard, slice) in pass.input.shards.iter().zip(&pass.input.images) {
        session.write(*slice, &batch.images[shard.start * floats..][..slice.len]);
    }
    session.write(pass.input.labels, &batch.labels);
}

fn rate_of(role: Role, settings: &Settings) -> f32 {
    match role {
        Role::Filter | Role::Bias => 1.0,
        Role::Scale | Role::Shift | Role::GroupScale | Role::GroupShift => f32::from(settings.learn_affine),
        Role::MeanLogits | Role::VarianceLogits => settings.switch_lr as f32,
        Role::TargetStd | Role::TargetMean | Role::RunningMean | Role::RunningVariance => 0.0,
    }
}
