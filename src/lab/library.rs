//! The data sets and weight files that experiments name.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail};
use futures_util::future::LocalBoxFuture;

use crate::{
    data::{Dataset, Feed},
    experiment::{BUILT_IN, Settings, is_built_in},
    net::{Architecture, Weights},
    spelling::excerpt,
};

/// How a host reads a file that an experiment names.
pub type Reader = Box<dyn Fn(String) -> LocalBoxFuture<'static, Result<Vec<u8>>>>;

pub struct Library {
    reader: Reader,
    provided: HashMap<String, Arc<[u8]>>,
    feeds: HashMap<(String, Option<usize>), Feed>,
}

impl Library {
    pub fn new(reader: Reader) -> Self {
        Self { reader, provided: HashMap::new(), feeds: HashMap::new() }
    }

    pub fn from_disk() -> Self {
        Self::new(Box::new(|path| Box::pin(async { Ok(std::fs::read(path)?) })))
    }

    pub(super) fn provide(&mut self, name: String, bytes: Vec<u8>) {
        self.feeds.retain(|(data, _), _| *data != name);
        self.provided.insert(name, bytes.into());
    }

    /// A file may have changed since it was read.
    pub(super) fn forget_files(&mut self) {
        self.feeds.retain(|(data, _), _| is_built_in(data));
    }

    async fn read(&self, name: &str) -> Result<Arc<[u8]>> {
        match self.provided.get(name) {
            Some(bytes) => Ok(bytes.clone()),
            None => Ok((self.reader)(name.to_owned()).await?.into()),
        }
    }

    pub async fn feed(&mut self, settings: &Settings) -> Result<Feed> {
        let (name, key) = (&settings.data, (settings.data.clone(), settings.train_size));
        if !self.feeds.contains_key(&key) {
            let dataset = match self.feeds.iter().find(|((data, _), _)| data == name) {
                Some((_, feed)) => feed.dataset.clone(),
                None => Arc::new(self.dataset(name).await.with_context(|| format!("`data`: {name}"))?),
            };
            self.feeds.insert(key.clone(), Feed::new(dataset, settings.train_size));
        }
        Ok(self.feeds[&key].clone())
    }

    async fn dataset(&self, name: &str) -> Result<Dataset> {
        if let Some(dataset) = Dataset::built_in(name) {
            return dataset;
        }
        match self.read(name).await {
            Ok(bytes) => Dataset::from_npz(&bytes),
            Err(error) => {
                bail!("{}; give an .npz file, or one of {}", excerpt(&error.to_string()), BUILT_IN.join(", "))
            }
        }
    }

    /// The weights that `init` names, or none.
    pub(super) async fn start_weights(&self, settings: &Settings, net: &Architecture) -> Result<Weights> {
        let Some(name) = &settings.init else { return Ok(Weights::default()) };
        self.read(name)
            .await
            .and_then(|bytes| Weights::from_safetensors(&bytes, net))
            .with_context(|| format!("`init`: {name}"))
    }
}
