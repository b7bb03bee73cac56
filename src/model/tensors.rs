//! The named tensors of a checkpoint: one file, or the shards in a Hugging Face folder.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pytorch_reader::{DType, PytorchReader};
use safetensors::Dtype;

use super::safetensors::{Place, header};
use crate::{
    data::{Files, Source, check_readable, extension, file_name},
    net::floats,
    spelling::some_of,
};

/// What a trainer keeps beside the weights, in the same formats.
const NOT_WEIGHTS: [&str; 5] = ["optimizer", "scheduler", "training_args", "rng_state", "scaler"];

/// Whether a file of this name holds a model, which we may or may not be able to read.
pub fn is_checkpoint(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let endings = ["safetensors", "pt", "pth", "ckpt", "onnx", "keras", "pb", "tflite", "gguf"];
    endings.contains(&extension(name.strip_suffix(".tar").unwrap_or(&name)).as_str())
        || (name.ends_with(".bin") && name.contains("model"))
}

/// For `model-00001-of-00003.safetensors`, what its fellows share and how many they are.
pub fn shard_of(path: &str) -> Option<(&str, usize)> {
    let (start, end) = path.rsplit_once("-of-")?;
    Some((start.trim_end_matches(|letter: char| letter.is_ascii_digit()), end.split('.').next()?.parse().ok()?))
}

enum Stored {
    /// With the position of its file in `sources`.
    Safetensors(usize, Place),
    Pickled(pytorch_reader::Tensor),
}

#[derive(Default)]
pub struct Tensors {
    stored: BTreeMap<String, Stored>,
    /// Each safetensors file, and where its data starts.
    sources: Vec<(Box<dyn Source>, u64)>,
    pub metadata: BTreeMap<String, String>,
}

/// The files that make up the one model among these.
fn model_files(files: &Files) -> Result<Vec<usize>> {
    if let [only] = &files.entries[..] {
        return check_readable(&only.path).map(|()| vec![0]);
    }
    let path = |place: &usize| files.entries[*place].path.as_str();
    let is_weights = |place: &usize| {
        is_checkpoint(path(place)) && !NOT_WEIGHTS.iter().any(|word| file_name(path(place)).starts_with(word))
    };
    // A repository often holds one model in several formats, and older checkpoints in sub-folders.
    let rank = |place: &usize| {
        let is_usual = ["model.", "model-", "pytorch_model.", "pytorch_model-"]
            .iter()
            .any(|start| file_name(path(place)).starts_with(start));
        (
            check_readable(path(place)).is_err(),
            path(place).matches('/').count(),
            !is_usual,
            extension(path(place)) != "safetensors",
        )
    };
    let best = (0..files.entries.len()).filter(is_weights).min_set_by_key(rank);
    let first = path(best.first().context("there is no checkpoint in this folder")?);
    check_readable(first).with_context(|| first.to_owned())?;
    match best.iter().map(|place| shard_of(path(place))).all_equal_value() {
        Ok(Some((_, count))) => {
            ensure!(count == best.len(), "{} of its {count} shards are here; give the folder with them all", best.len())
        }
        _ => ensure!(
            best.len() == 1,
            "it holds several checkpoints ({}); give one, or two",
            some_of(&best.iter().map(path).collect_vec())
        ),
    }
    Ok(best)
}

impl Tensors {
    pub fn open(mut files: Files) -> Result<Self> {
        let mut tensors = Self::default();
        for place in model_files(&files)? {
            let added = tensors.add(&mut files, place);
            if files.entries.len() > 1 { added.with_context(|| files.entries[place].path.clone()) } else { added }?;
        }
        Ok(tensors)
    }

    fn add(&mut self, files: &mut Files, place: usize) -> Result<()> {
        let mut source = files.open(place)?;
        let mut start = Vec::new();
        source.by_ref().take(262).read_to_end(&mut start)?;
        source.rewind()?;
        // A zip archive, a bare pickle or a tar archive: PyTorch has written all three.
        let is_pickled = start.starts_with(b"PK") || start.starts_with(&[0x80]) || start.get(257..) == Some(b"ustar");
        if is_pickled && start.get(8) != Some(&b'{') {
            let reader = PytorchReader::from_bytes(files.read(place)?, None);
            let reader = reader.context("it cannot be read as a PyTorch checkpoint; if it is whole, save the model's `state_dict()` with `torch.save`")?;
            self.stored.extend(reader.into_tensors().into_iter().map(|(name, tensor)| (name, Stored::Pickled(tensor))));
            return Ok(());
        }
        let (data_start, header) = header(&mut source)?;
        let file = self.sources.len();
        self.stored.extend(header.tensors.into_iter().map(|(name, place)| (name, Stored::Safetensors(file, place))));
        self.metadata.extend(header.notes.into_iter().flatten());
        self.sources.push((source, data_start));
        Ok(())
    }

    /// Only a pickle can nest a state dict among other things.
    pub fn is_pickled(&self) -> bool {
        self.sources.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stored.keys().map(String::as_str)
    }

    /// The number of values in a tensor, if there is one of this name.
    pub fn count(&self, name: &str) -> Option<u64> {
        self.stored.get(name).map(|stored| match stored {
            Stored::Safetensors(_, place) => place.count(),
            Stored::Pickled(tensor) => tensor.num_elements() as u64,
        })
    }

    pub fn read(&mut self, name: &str) -> Result<Vec<f32>> {
        match &self.stored[name] {
            Stored::Safetensors(file, place) => {
                let (source, data_start) = &mut self.sources[*file];
                place.read(source, *data_start)
            }
            Stored::Pickled(tensor) => {
                let kind = match tensor.dtype() {
                    DType::F64 => Dtype::F64,
                    DType::F32 => Dtype::F32,
                    DType::F16 => Dtype::F16,
                    DType::BF16 => Dtype::BF16,
                    other => bail!("its type is {other:?}; save it as floats"),
                };
                floats(kind, &tensor.read()?)
            }
        }
    }
}
