//! The `.normscope-record` file, which another program's training appends to and the app follows.
//!
//! It is a line of text that gives the version, then frames. A frame is its length and its CRC-32, each in four
//! little-endian bytes, then a [`Frame`] in postcard's encoding. Any change to these types is a new version.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::spelling::excerpt;

pub const RECORD_EXTENSION: &str = "normscope-record";
/// Its name in the folder that it is written to.
pub const RECORD_FILE: &str = "record.normscope-record";
pub const RECORD_HEADER: &[u8] = b"normscope record 1\n";
const SIGNATURE: &[u8] = b"normscope record ";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSite {
    pub name: String,
    pub norm: String,
    pub channels: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredProbe {
    /// It replaces the earlier probes from this step on.
    pub step: u64,
    pub images: u64,
    pub batch: u32,
    pub probe_size: u32,
    /// Each step since the last probe, the images seen by then, and its loss.
    pub losses: Vec<(u64, u64, f32)>,
    /// The layer, the metric's number and the value.
    pub readings: Vec<(Option<u16>, u16, f32)>,
    /// By layer and channel, the fields of [`super::Channel`] in their order. A long record has them for some probes only.
    pub channels: Vec<Vec<[f32; 8]>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    /// What holds for the probes that follow: the run's name, the names that readings number their metrics by, and the sites.
    Setup {
        name: String,
        metrics: Vec<String>,
        sites: Vec<StoredSite>,
    },
    Probe(StoredProbe),
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(bytes);
    sum.sum()
}

impl Frame {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let body = postcard::to_stdvec(self)?;
        Ok([&u32::try_from(body.len())?.to_le_bytes()[..], &checksum(&body).to_le_bytes(), &body].concat())
    }
}

/// Cuts a record's bytes into frames, however they arrive.
#[derive(Clone, Default)]
pub struct FrameReader {
    waiting: Vec<u8>,
    /// Where the next frame starts, in `waiting` and in the file.
    start: usize,
    whole_bytes: u64,
}

impl FrameReader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.waiting.drain(..std::mem::take(&mut self.start));
        self.waiting.extend_from_slice(bytes);
    }

    pub fn drop_unfinished(&mut self) -> u64 {
        self.waiting.truncate(self.start);
        self.whole_bytes
    }

    fn advance(&mut self, bytes: usize) {
        self.start += bytes;
        self.whole_bytes += bytes as u64;
    }

    /// Absent until all of the next frame has come.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        if self.whole_bytes == 0 {
            if !self.waiting.starts_with(RECORD_HEADER) {
                if RECORD_HEADER.starts_with(&self.waiting) {
                    return Ok(None);
                }
                let version = self.waiting.strip_prefix(SIGNATURE).context("this is not a normscope record")?;
                let version = String::from_utf8_lossy(version.split(|byte| *byte == b'\n').next().unwrap_or_default());
                bail!(
                    "this record is in format version {}, and this normscope reads version 1; update normscope",
                    excerpt(&version)
                );
            }
            self.advance(RECORD_HEADER.len());
        }
        let Some((head, rest)) = self.waiting[self.start..].split_first_chunk::<8>() else { return Ok(None) };
        let [length, sum] = bytemuck::cast::<_, [[u8; 4]; 2]>(*head).map(u32::from_le_bytes);
        // A crash of the machine can leave zeros where the last writes were to go.
        let Some(body) = rest.get(..length as usize).filter(|body| !body.is_empty()) else { return Ok(None) };
        ensure!(checksum(body) == sum, "the record is damaged after byte {}", self.whole_bytes);
        let frame = postcard::from_bytes(body).context("the record is damaged")?;
        self.advance(8 + length as usize);
        Ok(Some(frame))
    }
}
