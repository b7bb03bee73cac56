//! A plan loaded on a backend, with a run's weights in it: the part that trains.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::RngExt;

use super::summary::Summary;
use crate::{
    backend::{Backend, Session},
    data::{Batch, BatchOrder, Cursor, Feed, InputLayout},
    experiment::{Optimizer, Order, Settings, Shift, Split},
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
    /// Whether the buffers hold a step's gradients, and the probe's images.
    pub(super) has_gradients: bool,
    pub(super) has_probe_images: bool,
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
    Architecture::new(settings, feed.dataset.shape(), feed.dataset.classes.len())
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
            settings: settings.clone(),
            feed: feed.clone(),
            batch: Batch::default(),
            order: BatchOrder::new(settings, Purpose::Order),
            updates: Vec::new(),
            has_gradients: false,
            has_probe_images: false,
        };
        engine.upload(&weights.fitted_to(net, settings));
        Ok(engine)
    }

    pub fn upload(&mut self, weights: &Weights) {
        let parameters = &self.plan.parameters;
        let [mut values, mut first, mut second, mut rates, mut tensors] =
            [(); 5].map(|()| vec![0.0; parameters.values.len]);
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
            placement.view_mut(&mut tensors).fill(index as f32);
        }
        let slices = [
            parameters.values,
            parameters.first_moments,
            parameters.second_moments,
            parameters.rates,
            parameters.tensors,
            parameters.estimates,
        ];
        for (slice, values) in slices.into_iter().zip([values, first, second, rates, tensors, estimates]) {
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

    pub(super) fn run(&mut self, program: ProgramId) {
        self.session.run(program as usize);
    }

    pub(super) async fn read_now(&mut self, slice: Slice) -> Result<Vec<f32>> {
        let range = self.session.read(slice);
        Ok(self.session.finish().await?[range].to_vec())
    }

    /// Queues the forward and backward pass of a step's batch with this index.
    pub fn learn(&mut self, position: &mut Position, index: usize) {
        let settings = &self.settings;
        let indices = self.order.next(&mut position.cursor, self.feed.train_labels());
        let source = Draw {
            split: Split::Train,
            indices,
            shifts: &settings.train_shift,
            stream: (settings.seed, Purpose::TrainShift, position.images),
        };
        source.load(&self.feed, &mut self.batch, &self.plan, &self.plan.learn, &mut self.session);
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
        controls[CONTINUES] = f32::from(index > 0);
        self.session.write(self.plan.controls, &controls);
        position.images += settings.batch as u64;
        self.run(ProgramId::Learn);
    }

    /// Trains `steps` steps in one submission, and returns their losses.
    pub async fn train(&mut self, position: &mut Position, steps: u64) -> Result<Vec<f32>> {
        for _ in 0..steps {
            for batch in 0..self.settings.accumulate {
                self.learn(position, batch);
                self.session.read(self.plan.learn.scores);
            }
            self.run(ProgramId::Update);
            position.step += 1;
            for (updates, placement) in self.updates.iter_mut().zip(&self.plan.parameters.placements) {
                *updates += u64::from(rate_of(placement.key.1, &self.settings) > 0.0);
            }
            self.has_gradients = true;
        }
        let scores = self.session.finish().await?;
        Ok(scores
            .chunks_exact(self.settings.images_per_step() as usize * SCORE_FLOATS)
            .map(|scores| mean_scores(scores)[0])
            .collect())
    }

    /// Where the next step's values first grow past all reason. It spoils the estimates, so the engine is spent.
    pub(super) async fn first_bad_place(mut self, mut position: Position) -> Result<Owner> {
        self.learn(&mut position, 0);
        let tables = self
            .plan
            .learn
            .layers
            .iter()
            .map(|layer| [layer.moments, layer.output[0]].map(|slice| self.session.read(slice)))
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
            let source = Draw {
                split: Split::Train,
                indices,
                shifts: &settings.train_shift,
                stream: (settings.seed, Purpose::Recalibration, !(index as u64)),
            };
            source.load(&self.feed, &mut self.batch, &self.plan, &self.plan.survey, &mut self.session);
            self.run(ProgramId::Survey);
            self.plan.survey.summaries.iter().for_each(|summary| _ = self.session.read(*summary));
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

/// Images to put in a pass's input.
pub(super) struct Draw<'a> {
    pub split: Split,
    pub indices: &'a [usize],
    pub shifts: &'a [Shift],
    /// The stream that noise comes from.
    pub stream: (u64, Purpose, u64),
}

impl Draw<'_> {
    pub fn fill(&self, feed: &Feed, batch: &mut Batch, layout: InputLayout) {
        let mut rng = stream(self.stream.0, self.stream.1, self.stream.2);
        feed.fill(batch, self.split, self.indices, self.shifts, &mut rng, layout);
    }

    pub fn load(&self, feed: &Feed, batch: &mut Batch, plan: &Plan, pass: &Pass, session: &mut Session) {
        self.fill(feed, batch, plan.input_layout);
        for (shard, slice) in pass.input.shards.iter().zip(&pass.input.images) {
            session.write(*slice, &batch.images[shard.start * plan.net.input.floats()..][..slice.len]);
        }
        session.write(pass.input.labels, &batch.labels);
    }
}

/// The mean loss and the accuracy.
pub(super) fn mean_scores(scores: &[f32]) -> [f32; SCORE_FLOATS] {
    let samples = scores.chunks_exact(SCORE_FLOATS);
    [0, 1].map(|column| {
        (samples.clone().map(|score| f64::from(score[column])).sum::<f64>() / samples.len() as f64) as f32
    })
}

fn rate_of(role: Role, settings: &Settings) -> f32 {
    match role {
        Role::Filter | Role::Bias => 1.0,
        Role::Scale | Role::Shift | Role::GroupScale | Role::GroupShift => f32::from(settings.learn_affine),
        Role::MeanLogits | Role::VarianceLogits => settings.switch_lr as f32,
        Role::TargetStd | Role::TargetMean | Role::RunningMean | Role::RunningVariance => 0.0,
    }
}
