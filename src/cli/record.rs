//! `normscope record`: what the Python package talks to. It turns channel statistics into metrics, and appends them to a record.
//!
//! Each request and each answer is one line of JSON. A probe's line is followed by its statistics as little-endian floats.

use std::{
    fs::File,
    io::{BufRead, Read, Seek, SeekFrom, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use ndarray::{Array1, ArrayView2};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    export::Constructor,
    norm::Norm,
    record::{
        Channel, ChannelStatistics, FollowedRecord, Metric, Moments, RunId, Site, check_same_layers,
        stored::{Frame, RECORD_FILE, RECORD_HEADER, StoredProbe, StoredSite},
    },
};

/// Five in test mode, five under exact statistics, two of estimates and two of sampling errors.
const ROWS: usize = 14;
/// Each time that the file has grown by this much, half as many probes keep their channels.
const DETAIL_BYTES: u64 = 128 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Constructor { norm: String, channels: usize, eps: f64, momentum: f64 },
    Probe(ProbeRequest),
}

#[derive(Deserialize)]
struct ProbeRequest {
    step: u64,
    images: u64,
    batch: u32,
    probe_size: u32,
    losses: Vec<(u64, u64, Option<f32>)>,
    scores: Map<String, Value>,
    sites: Vec<SiteRequest>,
}

#[derive(Deserialize)]
struct SiteRequest {
    #[serde(flatten)]
    site: StoredSite,
    eps: f64,
    mean_weights: Vec<Option<f32>>,
    variance_weights: Vec<Option<f32>>,
}

struct Writer {
    file: File,
    name: String,
    /// Those that the file has, and those that this process has last written.
    layers: Vec<Site>,
    written: Vec<StoredSite>,
    probes: u64,
}

impl Writer {
    /// Also returns the last step and the images seen by then.
    fn open(folder: &Path) -> Result<(Self, [u64; 2])> {
        std::fs::create_dir_all(folder)?;
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(folder.join(RECORD_FILE))?;
        // Some cluster file systems have no locks, which is no reason to refuse.
        ensure!(!matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)), "another job is writing to it");
        let mut record = FollowedRecord::new(RunId(0));
        super::follow::read_on(&mut file, &mut |bytes| record.read(bytes, &mut drop))?;
        file.set_len(record.drop_unfinished())?;
        if file.seek(SeekFrom::End(0))? == 0 {
            file.write_all(RECORD_HEADER)?;
        }
        let name =
            folder.canonicalize()?.file_name().map_or("model".into(), |name| name.to_string_lossy().into_owned());
        let last = record.moments.last().copied().unwrap_or_default();
        Ok((
            Self { file, name, layers: record.sites.to_vec(), written: Vec::new(), probes: 0 },
            [last.step, last.images],
        ))
    }

    fn append(&mut self, stored: Vec<StoredSite>, sites: Vec<Site>, mut probe: StoredProbe) -> Result<()> {
        check_same_layers(&self.layers, &sites)?;
        let mut bytes = Vec::new();
        if stored != self.written {
            let metrics = Metric::ALL.iter().map(|metric| metric.name().to_owned()).collect();
            bytes = Frame::Setup { name: self.name.clone(), metrics, sites: stored.clone() }.to_bytes()?;
        }
        let end = self.file.stream_position()?;
        if !self.probes.is_multiple_of(1 << (end / DETAIL_BYTES).min(6)) {
            probe.channels.clear();
        }
        bytes.extend(Frame::Probe(probe).to_bytes()?);
        if let Err(error) = self.file.write_all(&bytes) {
            // Half a frame would hide all that follows it.
            self.file.set_len(end).and_then(|()| self.file.seek(SeekFrom::Start(end)))?;
            return Err(error).context("cannot write the record");
        }
        (self.layers, self.written) = (sites, stored);
        self.probes += 1;
        Ok(())
    }
}

fn statistics_of(request: &SiteRequest, floats: &[f32]) -> Result<ChannelStatistics> {
    let table = ArrayView2::from_shape((ROWS, request.site.channels as usize), floats)?;
    let row = |row: usize| -> Array1<f64> { table.row(row).mapv(f64::from) };
    let moments = |first: usize| Moments { mean: row(first), deviation: row(first + 1).sqrt() };
    let weights = |weights: &Vec<Option<f32>>| weights.iter().map(|weight| weight.unwrap_or(f32::NAN)).collect();
    Ok(ChannelStatistics {
        firing: row(0),
        input: moments(1),
        normalized: moments(3),
        exact_firing: row(5),
        exact_input: moments(6),
        exact_normalized: moments(8),
        estimates: moments(10),
        sampling_errors: [row(12), row(13)],
        switch: [&request.mean_weights, &request.variance_weights].map(weights),
    })
}

fn probe(request: ProbeRequest, input: &mut impl Read, writer: Option<&mut Writer>) -> Result<Value> {
    // Read before anything can be refused, so that the next request starts where it should.
    let mut floats = vec![0.0f32; ROWS * request.sites.iter().map(|own| own.site.channels as usize).sum::<usize>()];
    input.read_exact(bytemuck::cast_slice_mut(&mut floats))?;
    let stored = request.sites.iter().map(|own| own.site.clone()).collect_vec();
    let sites: Vec<Site> = stored.iter().map(StoredSite::load).try_collect()?;
    check_same_layers(&[], &sites)?;

    let mut named = Map::new();
    let mut readings = Vec::new();
    for (name, value) in request.scores {
        let metric = Metric::named(&name).with_context(|| format!("`{name}` is not a metric"))?;
        readings.push((None, metric as u16, value.as_f64().map_or(f32::NAN, |value| value as f32)));
        named.insert(name, value);
    }
    let mut channels = Vec::new();
    let mut rest = &floats[..];
    for ((own, site), layer) in request.sites.iter().zip(&sites).zip(1..=u16::MAX) {
        let statistics = statistics_of(own, rest.split_off(..ROWS * site.channels).unwrap_or_default())?;
        for (metric, value) in statistics.metrics(site, own.eps) {
            readings.push((Some(layer), metric as u16, value as f32));
            named.insert(format!("{}/{}", metric.name(), site.name), json!(value));
        }
        let fields = |own: Channel| {
            let [mean, deviation] = own.normalized.unwrap_or_default();
            [
                own.firing,
                own.mean,
                own.deviation,
                own.running_mean,
                own.running_deviation,
                own.exact_firing,
                mean,
                deviation,
            ]
        };
        channels.push(statistics.channels().into_iter().map(fields).collect());
    }
    if let Some(writer) = writer {
        let ProbeRequest { step, images, batch, probe_size, .. } = request;
        let losses =
            request.losses.into_iter().map(|(step, images, loss)| (step, images, loss.unwrap_or(f32::NAN))).collect();
        writer.append(stored, sites, StoredProbe { step, images, batch, probe_size, losses, readings, channels })?;
    }
    Ok(json!({ "readings": named }))
}

fn answer(line: &str, input: &mut impl Read, writer: Option<&mut Writer>) -> Result<Value> {
    match serde_json::from_str(line)? {
        Request::Probe(request) => probe(request, input, writer),
        Request::Constructor { norm, channels, eps, momentum } => {
            let norm: Norm = norm.parse()?;
            norm.describe(channels)?;
            let mut answer = serde_json::to_value(Constructor::of(norm, channels, eps, momentum))?;
            answer["name"] = json!(Norm { weight_standardization: false, ..norm }.to_string());
            answer["ws"] = json!(norm.weight_standardization);
            Ok(answer)
        }
    }
}

pub fn record(folder: Option<&Path>) -> Result<ExitCode> {
    // Ctrl-C is for the training, which may still have a last probe to hand over.
    super::process::stop_flag()?;
    let reply =
        |answer: Result<Value>| super::print(answer.unwrap_or_else(|error| json!({ "error": format!("{error:#}") })));
    let opened = folder.map(|folder| Writer::open(folder).with_context(|| folder.display().to_string())).transpose();
    let (mut writer, last) = opened.inspect_err(|error| reply(Err(anyhow!("{error:#}"))))?.unzip();
    let [step, images] = last.unwrap_or_default();
    reply(Ok(json!({ "step": step, "images": images })));
    let mut input = std::io::stdin().lock();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        reply(answer(&std::mem::take(&mut line), &mut input, writer.as_mut()));
    }
    Ok(ExitCode::SUCCESS)
}
