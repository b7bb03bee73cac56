//! The `.normscope` file: a whole lab.
//!
//! It is a line of text that gives the version, then these structs in postcard's encoding, gzipped. They hold only
//! numbers and names that users also see, so that the program can change around them. Any change to them is a new
//! version. Version 2 is version 1 followed by an [`Appendix`], which holds the fields that are marked `skip`.

use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, bail};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::{data::read_within_limit, spelling::excerpt};

const SIGNATURE: &str = "normscope lab ";
const VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedLab {
    /// The experiment without the changes made by hand, as a link.
    pub experiment: String,
    /// The view's keys.
    pub view: Vec<(String, String)>,
    /// The names that readings number their metrics by.
    pub metrics: Vec<String>,
    pub runs: Vec<SavedRun>,
    /// The files that `init` names.
    #[serde(skip)]
    pub starts: Vec<(String, Vec<u8>)>,
    /// Another model's checkpoint, and perhaps the one that it is compared with.
    #[serde(skip)]
    pub checkpoints: Vec<SavedModel>,
}

#[derive(Serialize, Deserialize)]
struct Appendix {
    /// Those of every tensor, in the order of the file.
    updates: Vec<u64>,
    /// Those of every probe, in the order of the file.
    exact_channels: Vec<Vec<Vec<ExactChannel>>>,
    starts: Vec<(String, Vec<u8>)>,
    checkpoints: Vec<SavedModel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedModel {
    pub name: String,
    /// Each layer's name, then its running means, running variances, scales and shifts. What it lacks is empty.
    pub layers: Vec<(String, [Vec<f32>; 4])>,
    pub notes: Vec<String>,
    pub eps: f64,
    pub is_measured: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRun {
    pub data_checksum: u32,
    pub state: SavedState,
    /// Where a run that has stopped would go back to.
    pub last_good: Option<SavedState>,
    pub history: SavedHistory,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedState {
    /// As they stand, as a link.
    pub settings: String,
    /// The images seen by each change that has been taken.
    pub marks: Vec<u64>,
    pub live_edits: Vec<(u64, Vec<(String, String)>)>,
    pub step: u64,
    pub images: u64,
    /// Only version 1 uses it, for the `updates` of all tensors.
    pub optimizer_steps: u64,
    pub epoch: u64,
    pub offset: u64,
    pub status: SavedStatus,
    pub probes: u64,
    /// Only version 1 uses it.
    pub recorded_step: Option<u64>,
    pub probed_since_change: bool,
    pub healthy: bool,
    pub tensors: Vec<SavedTensor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SavedStatus {
    Running,
    Finished,
    Cancelled,
    Diverged(u64, String),
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTensor {
    /// As in `layers.0.conv.weight`.
    pub name: String,
    pub shape: Vec<u64>,
    /// The value and the optimizer's two moments. A moment that is all zeros is empty.
    pub values: [Vec<f32>; 3],
    #[serde(skip)]
    pub updates: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedHistory {
    /// Each kept step, the images seen by then, and its loss.
    pub losses: Vec<(u64, u64, f32)>,
    pub probes: Vec<SavedProbe>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedProbe {
    pub turn: u64,
    pub step: u64,
    pub images: u64,
    pub recorded: bool,
    /// The layer, the metric's number and the value.
    pub readings: Vec<(Option<u16>, u16, f32)>,
    pub norms: String,
    /// By layer and channel: firing, mean, deviation, running mean and running deviation.
    pub channels: Vec<Vec<[f32; 5]>>,
    #[serde(skip)]
    pub exact_channels: Vec<Vec<ExactChannel>>,
}

/// Under exact statistics: a channel's firing, and its mean and deviation once normalized.
pub type ExactChannel = (f32, Option<[f32; 2]>);

impl SavedLab {
    fn states(&mut self) -> impl Iterator<Item = &mut SavedState> {
        self.runs.iter_mut().flat_map(|run| [&mut run.state].into_iter().chain(&mut run.last_good))
    }

    fn probes(&mut self) -> impl Iterator<Item = &mut SavedProbe> {
        self.runs.iter_mut().flat_map(|run| &mut run.history.probes)
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        let appendix = Appendix {
            exact_channels: self.probes().map(|probe| std::mem::take(&mut probe.exact_channels)).collect(),
            updates: self.states().flat_map(|state| &state.tensors).map(|tensor| tensor.updates).collect(),
            starts: std::mem::take(&mut self.starts),
            checkpoints: std::mem::take(&mut self.checkpoints),
        };
        let mut packer = GzEncoder::new(format!("{SIGNATURE}{VERSION}\n").into_bytes(), Compression::fast());
        packer.write_all(&postcard::to_stdvec(&(self, appendix))?)?;
        Ok(packer.finish()?)
    }

    fn from_bytes(bytes: &[u8], version: u32) -> Result<Self> {
        let (mut lab, rest) = postcard::take_from_bytes::<Self>(bytes)?;
        if version == 1 {
            for SavedState { tensors, optimizer_steps, .. } in lab.states() {
                // A tensor with no second moment has not been updated by Adam.
                tensors
                    .iter_mut()
                    .filter(|tensor| !tensor.values[2].is_empty())
                    .for_each(|tensor| tensor.updates = *optimizer_steps);
            }
            return Ok(lab);
        }
        let Appendix { updates, exact_channels, starts, checkpoints } = postcard::from_bytes(rest)?;
        lab.probes().zip(exact_channels).for_each(|(probe, channels)| probe.exact_channels = channels);
        lab.states()
            .flat_map(|state| &mut state.tensors)
            .zip(updates)
            .for_each(|(tensor, updates)| tensor.updates = updates);
        Ok(Self { starts, checkpoints, ..lab })
    }

    pub fn read(source: impl Read) -> Result<Self> {
        let mut source = BufReader::new(source);
        let mut line = Vec::new();
        source.by_ref().take(64).read_until(b'\n', &mut line)?;
        let line = String::from_utf8_lossy(&line);
        let Some(version) = line.strip_prefix(SIGNATURE).map(str::trim) else { bail!("this is not a saved lab") };
        let Some(version) = version.parse().ok().filter(|version| (1..=VERSION).contains(version)) else {
            bail!(
                "this lab is in format version {}, from a newer normscope than this one, which reads version {VERSION}; update normscope",
                excerpt(version)
            );
        };
        let bytes = read_within_limit(GzDecoder::new(source));
        bytes.and_then(|bytes| Self::from_bytes(&bytes, version)).context("the saved lab is damaged or incomplete")
    }
}
