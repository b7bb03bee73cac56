//! Measures a network on the probe images, in test mode. Nothing here changes training.

use std::ops::Range;

use anyhow::{Context, Result};
use itertools::Itertools;
use rand::RngExt;

use super::{
    engine::{Engine, load},
    inspection::{Activations, first_maps},
    scores::{Scores, answers},
    summary::Summary,
};
use crate::{
    backend::Session,
    data::{Batch, Draw, ImageShape, InputLayout, NO_LABEL, UNLABELLED},
    experiment::Measure,
    net::{Owner, Pass, ProgramId, Slice, Store, layout::*},
    norm::softmax,
    random::{Purpose, stream},
    record::{Answer, ChannelStatistics, Flow, Inspection, Metric, Probe, Reading, percentiles},
};

/// Where one pass's results lie in the readback.
#[derive(Clone)]
struct PassReads {
    scores: Range<usize>,
    /// Of each layer's input, and of its output.
    summaries: Vec<[Range<usize>; 2]>,
}

fn run_pass(session: &mut Session, program: ProgramId, pass: &Pass) -> PassReads {
    session.run(program as usize);
    PassReads {
        scores: session.read(pass.scores),
        summaries: pass
            .summaries
            .iter()
            .map(|own| [own.of_input, own.of_output].map(|slice| session.read(slice)))
            .collect(),
    }
}

/// Reads an activation's shards, which then lie one after another.
fn read_shards(session: &mut Session, shards: &[Slice]) -> Range<usize> {
    shards.iter().map(|shard| session.read(*shard)).reduce(|first, next| first.start..next.end).unwrap_or_default()
}

impl Engine {
    fn load_probe_images(&mut self) {
        if self.probe_labels.is_empty() {
            let mut batch = Batch::default();
            for pass in self.plan.watch.iter().chain([&self.plan.running]) {
                let indices = (0..pass.input.samples).collect_vec();
                self.feed.fill(&mut batch, &Draw::for_probing(&self.settings, &indices), self.plan.input_layout);
                load(&batch, pass, &mut self.session);
            }
            self.probe_labels = batch.labels;
        }
    }

    /// Puts `estimate_noise` on the estimates, and returns the true ones to put back.
    async fn disturb_estimates(&mut self) -> Result<Option<Vec<f32>>> {
        let noise = self.settings.estimate_noise as f32;
        let slice = self.plan.parameters.estimates;
        if noise == 0.0 {
            return Ok(None);
        }
        let kept = self.read_now(slice).await?;
        let mut noisy = kept.clone();
        let mut rng = stream(self.settings.seed, Purpose::EstimateNoise, 0);
        for placement in self.plan.parameters.placements.iter().filter(|placement| placement.store == Store::Estimates)
        {
            placement
                .view_mut(&mut noisy)
                .iter_mut()
                .for_each(|estimate| *estimate *= 1.0 + noise * rng.random_range(-1.0..1.0f32));
        }
        self.session.write(slice, &noisy);
        Ok(Some(kept))
    }

    fn restore_estimates(&mut self, kept: Option<Vec<f32>>) {
        if let Some(kept) = kept {
            self.session.write(self.plan.parameters.estimates, &kept);
        }
    }

    async fn recalibrated_scores(&mut self) -> Result<Scores> {
        let kept = self.read_now(self.plan.parameters.estimates).await?;
        self.recalibrate().await?;
        self.run(ProgramId::ProbeRunning);
        self.restore_estimates(Some(kept));
        let scores = self.read_now(self.plan.running.scores).await?;
        Ok(Scores::of(&self.plan.probe_net, &scores, &self.probe_labels))
    }

    /// The probe's moment, settings and sites are left for the caller to fill in.
    pub async fn probe(&mut self) -> Result<Probe> {
        self.load_probe_images();
        self.run(ProgramId::PrepareProbe);
        let measures = |measure| self.settings.measure.contains(&measure);
        let in_batches = measures(Measure::Batch);
        let recalibrates = measures(Measure::Recalibrated);
        let wants_percentiles = measures(Measure::Percentiles);
        let recalibrated = if recalibrates { Some(self.recalibrated_scores().await?) } else { None };
        let kept = self.disturb_estimates().await?;

        let plan = &self.plan;
        let session = &mut self.session;
        let running = run_pass(session, ProgramId::ProbeRunning, &plan.running);
        let [exact, batches] =
            [(ProgramId::ProbeExact, &plan.exact), (ProgramId::ProbeBatches, &plan.batches)].map(|(program, pass)| {
                pass.as_ref().map_or_else(|| running.clone(), |pass| run_pass(session, program, pass))
            });
        let watched = plan.watch.as_ref().filter(|_| wants_percentiles).map(|pass| {
            session.run(ProgramId::Watch as usize);
            pass.layers.iter().map(|layer| read_shards(session, &layer.values)).collect_vec()
        });
        let estimates = session.read(plan.parameters.estimates);
        let norms = plan
            .parameters
            .layers
            .iter()
            .map(|extents| session.read(plan.parameters.values.at(extents.norm)))
            .collect_vec();
        let gradients = self.has_gradients.then(|| session.read(plan.step_gradients));
        self.restore_estimates(kept);
        let read = self.session.finish().await?;

        let scores =
            |pass: &PassReads| Scores::of(&self.plan.probe_net, &read[pass.scores.clone()], &self.probe_labels);
        let all = [Some(scores(&running)), Some(scores(&exact)), in_batches.then(|| scores(&batches)), recalibrated];
        let accuracies = Metric::ACCURACIES
            .into_iter()
            .zip(&all)
            .map(|(metric, own)| (metric, own.as_ref().map(|own| own.accuracy)));
        let mious =
            Metric::MIOUS.into_iter().zip(&all).map(|(metric, own)| (metric, own.as_ref().and_then(|own| own.miou)));
        let whole = itertools::chain!([(Metric::TestLoss, all[0].as_ref().map(|own| own.loss))], accuracies, mious);
        let readings =
            whole.filter_map(|(metric, value)| Some(Reading { layer: None, metric, value: value? })).collect();
        let probe_size = self.plan.running.input.samples;
        let mut probe = Probe { readings, probe_size, ..Probe::default() };
        let sites = self.plan.net.sites();
        for (position, layer) in self.plan.net.layers.iter().enumerate() {
            let Owner::Layer(index) = layer.owner else { continue };
            let shape = layer.conv.output;
            let extents = self.plan.parameters.layers[position];
            let [[input, running], [exact_input, exact]] = [&running, &exact]
                .map(|pass| pass.summaries[position].clone().map(|range| Summary { values: &read[range], shape }));
            let switch_weights = |moment: usize| {
                let pools = layer.description.switch().map_or(0, |transform| transform.logits[moment]);
                let mut weights = read[norms[position].clone()]
                    .iter()
                    .skip(logits_at(shape, moment))
                    .take(pools)
                    .copied()
                    .collect_vec();
                softmax(&mut weights);
                weights
            };
            let statistics = ChannelStatistics {
                firing: running.row(FIRING),
                input: input.input(),
                normalized: running.moments(Z_MEAN, Z_VARIANCE),
                exact_input: exact_input.input(),
                exact_firing: exact.row(FIRING),
                exact_normalized: exact.moments(Z_MEAN, Z_VARIANCE),
                sampling_errors: [MEAN_SCATTER, VARIANCE_SCATTER]
                    .map(|row| exact_input.row(row) / probe_size.saturating_sub(1).max(1) as f64),
                estimates: Summary { values: &read[estimates.start + extents.estimates.0..], shape }.moments(0, 1),
                switch: [0, 1].map(switch_weights),
            };
            let mut metrics = statistics.metrics(&sites[index], self.settings.eps);
            if let Some(gradients) = &gradients {
                let filter = &read[gradients.start + extents.filter.0..][..extents.filter.1];
                metrics
                    .push((Metric::GradNorm, filter.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>().sqrt()));
            }
            if let Some(watched) = &watched {
                let values = read[watched[position].clone()]
                    .chunks_exact(shape.pitch)
                    .flat_map(|pixel| &pixel[..shape.channels]);
                let [p1, p20, _, p80, p99] = percentiles(values.copied().collect()).map(f64::from);
                metrics.extend(Metric::PERCENTILES.into_iter().zip([p1, p20, p80, p99]));
            }
            let number = Some(index as u16 + 1);
            probe.readings.extend(metrics.into_iter().map(|(metric, value)| Reading {
                layer: number,
                metric,
                value: value as f32,
            }));
            probe.channels.push(statistics.channels());
        }
        Ok(probe)
    }

    /// Passes the watched images, and keeps their activations.
    async fn watch(&mut self) -> Result<()> {
        self.load_probe_images();
        let kept = self.disturb_estimates().await?;
        self.run(ProgramId::Watch);
        self.restore_estimates(kept);
        Ok(())
    }

    /// A probe image as the network gets it, and its label or its mask's.
    fn picture(&self, image: usize) -> ((ImageShape, Vec<f32>), Vec<f32>) {
        // Noise is drawn image after image, so the picture needs those before it too.
        let shape = self.feed.padded_shape(self.settings.test_padding());
        let indices = (0..=image).collect_vec();
        let mut batch = Batch::default();
        let layout = InputLayout::ChannelsLast { pitch: shape.channels };
        self.feed.fill(&mut batch, &Draw::for_probing(&self.settings, &indices), layout);
        let labels = batch.labels.split_off(batch.labels.len() / indices.len() * image);
        ((shape, batch.images.split_off(image * shape.values())), labels)
    }

    /// The engine must have been planned as watched.
    pub async fn flow(&mut self, image: usize) -> Result<Flow> {
        self.watch().await?;
        let pass = self.plan.watch.as_ref().context("the plan keeps no activations")?;
        let images = pass.input.samples;
        let image = image.min(images - 1);
        let shard =
            pass.input.shards.iter().position(|shard| shard.contains(&image)).expect("the shards hold every image");
        let within = image - pass.input.shards[shard].start;
        let main = self.plan.probe_net.layers.iter().zip(&pass.layers).filter(|(layer, _)| layer.is_main());
        let outputs = main
            .map(|(layer, own)| {
                (layer.conv.output, self.session.read(own.output[shard].samples(&(within..within + 1))))
            })
            .collect_vec();
        let [gradients, scores] =
            [pass.logit_gradients, pass.scores].map(|all| self.session.read(all.samples(&(image..image + 1))));
        let read = self.session.finish().await?;
        let (picture, labels) = self.picture(image);
        let answer = if self.feed.dataset.has_masks() {
            let pixels = picture.0.height * picture.0.width;
            let class = |label: &f32| if *label == NO_LABEL { UNLABELLED } else { *label as u8 };
            let predicted =
                answers(&self.plan.probe_net, &read[scores])[..pixels].iter().map(|class| *class as u8).collect();
            Answer::Mask { truth: labels[..pixels].iter().map(class).collect(), predicted }
        } else {
            let label = labels[0] as usize;
            // The loss leaves (probability - truth) / images.
            let probability =
                |(class, slope): (usize, &f32)| (slope * images as f32 + f32::from(class == label)).clamp(0.0, 1.0);
            Answer::Class { label, probabilities: read[gradients].iter().enumerate().map(probability).collect() }
        };
        let maps = outputs.into_iter().map(|(shape, range)| first_maps(shape, &read[range])).collect();
        Ok(Flow { image, images, picture, maps, answer })
    }

    /// `number` counts from 1. The engine must have been planned as watched.
    pub async fn inspect(&mut self, number: u16, image: usize) -> Result<Inspection> {
        let owner = Owner::Layer(usize::from(number).saturating_sub(1));
        let position = self
            .plan
            .net
            .layers
            .iter()
            .position(|layer| layer.owner == owner)
            .with_context(|| format!("there is no {owner}"))?;
        self.watch().await?;
        let plan = &self.plan;
        let session = &mut self.session;
        let pass = plan.watch.as_ref().context("the plan keeps no activations")?;
        let layer = &plan.probe_net.layers[position];
        let buffers = &pass.layers[position];
        let image = image.min(pass.input.samples - 1);
        let values = read_shards(session, &buffers.values);
        let standardized = read_shards(session, &buffers.standardized);
        let skip = layer.skip.map(|source| read_shards(session, &pass.layers[source].output));
        let norm = plan.parameters.values.at(plan.parameters.layers[position].norm);
        let tables = [buffers.tables.coefficients, buffers.tables.work, norm].map(|slice| session.read(slice));
        let read = session.finish().await?;
        let [coefficients, work, parameters] = tables.map(|range| &read[range]);
        let activations = Activations {
            layer,
            values: read[values].to_vec(),
            standardized: read[standardized].to_vec(),
            skip: skip.map(|skip| read[skip].to_vec()),
            coefficients,
            work,
            parameters,
        };

        let label = self.feed.dataset.split(self.settings.probe_on).labels[image];
        Ok(activations.inspect(number, image, label, self.picture(image).0))
    }
}
