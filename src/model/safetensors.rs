//! A safetensors file, read a tensor at a time, so that its size does not matter.

use std::{
    collections::BTreeMap,
    io::{Read, SeekFrom},
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::{data::Source, net::floats};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

/// The library's own has offsets of 32 bits in a browser, and refuses a whole file for one type that it does not know.
#[derive(Deserialize)]
pub struct Header {
    #[serde(rename = "__metadata__")]
    pub notes: Option<BTreeMap<String, String>>,
    #[serde(flatten)]
    pub tensors: BTreeMap<String, Place>,
}

#[derive(Deserialize)]
pub struct Place {
    dtype: serde_json::Value,
    shape: Vec<u64>,
    data_offsets: [u64; 2],
}

impl Place {
    pub fn count(&self) -> u64 {
        self.shape.iter().fold(1, |count, side| count.saturating_mul(*side))
    }

    pub fn read(&self, source: &mut dyn Source, data_start: u64) -> Result<Vec<f32>> {
        let kind = safetensors::Dtype::deserialize(&self.dtype)?;
        let [start, end] = self.data_offsets;
        ensure!(
            end.checked_sub(start) == Some(self.count() * kind.bitsize() as u64 / 8),
            "its size does not fit its shape"
        );
        let mut bytes = vec![0; (end - start) as usize];
        source.seek(SeekFrom::Start(data_start + start))?;
        source.read_exact(&mut bytes)?;
        floats(kind, &bytes)
    }
}

/// Where the tensors' bytes start, and what they are.
pub fn header(source: &mut dyn Source) -> Result<(u64, Header)> {
    let size = source.seek(SeekFrom::End(0))?;
    let mut start = [0; 9];
    source.rewind()?;
    source.read_exact(&mut start).context("this is too short for a checkpoint")?;
    ensure!(
        !start.starts_with(b"version h"),
        "this is a Git LFS pointer, not the weights; fetch them with `git lfs pull`"
    );
    let length = u64::from_le_bytes(*start.first_chunk().expect("nine bytes hold eight"));
    ensure!(
        start[8] == b'{' && length <= LONGEST_HEADER,
        "this is neither a safetensors file nor a PyTorch checkpoint"
    );
    let mut json = Vec::new();
    source.seek(SeekFrom::Start(8))?;
    source.take(length).read_to_end(&mut json)?;
    let header: Header = serde_json::from_slice(&json).context("its header is damaged")?;
    let promised =
        (8 + length).saturating_add(header.tensors.values().map(|place| place.data_offsets[1]).max().unwrap_or(0));
    ensure!(
        promised == size,
        "its header describes {promised} bytes, but it has {size}; the download may be incomplete"
    );
    let mut stretches = header.tensors.values().map(|place| place.data_offsets).sorted();
    let joined = stretches.try_fold(0, |reached, [start, end]| (start == reached).then_some(end));
    ensure!(joined.is_some(), "its header is damaged: its tensors overlap or leave a gap");
    Ok((8 + length, header))
}
