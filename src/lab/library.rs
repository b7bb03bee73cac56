//! The data sets and weight files that experiments name.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, anyhow};
use futures_util::future::LocalBoxFuture;
use itertools::Itertools;

use crate::{
    data::{DROPPED, Dataset, Feed, Files, Source, file_name, plain_name, read_within_limit},
    experiment::{BUILT_IN, Settings, is_built_in},
    model::Model,
};

/// How a host reaches the files that an experiment names.
pub trait Store {
    fn open(&self, name: &str) -> LocalBoxFuture<'_, Result<Files>>;

    /// Reads the files that [`Self::open`] has just given.
    fn dataset<'a>(
        &'a self,
        name: &'a str,
        files: Files,
        image_size: Option<usize>,
    ) -> LocalBoxFuture<'a, Result<Dataset>>;

    fn model<'a>(&'a self, name: &'a str, files: Files) -> LocalBoxFuture<'a, Result<Model>>;

    /// The files that this one may have been renamed to.
    fn look_alikes(&self, _name: &str) -> Vec<String> {
        Vec::new()
    }
}

/// What has been read. It outlasts the files, so that Reset needs none of them.
#[derive(Clone, Default)]
pub(super) struct Contents {
    /// By `data`, `image_size` and `train_size`.
    feeds: HashMap<(String, Option<usize>, Option<usize>), Feed>,
    /// By `init`.
    pub starts: HashMap<String, Arc<Vec<u8>>>,
}

impl Contents {
    /// A file may have changed since it was read.
    pub fn forget(&mut self, is_stale: impl Fn(&str) -> bool) {
        self.feeds.retain(|(data, ..), _| is_built_in(data) || !is_stale(data));
        self.starts.retain(|name, _| !is_stale(name));
    }
}

pub struct Library {
    store: Box<dyn Store>,
    pub(super) contents: Contents,
    /// The last file that could not be found.
    pub(super) missing: Option<String>,
}

impl Library {
    pub fn new(store: impl Store + 'static) -> Self {
        Self { store: Box::new(store), contents: Contents::default(), missing: None }
    }

    async fn open(&mut self, name: &str) -> Result<Files> {
        self.store.open(name).await.inspect_err(|_| self.missing = Some(name.to_owned()))
    }

    pub(super) async fn file(&mut self, name: &str) -> Result<Box<dyn Source>> {
        self.open(name).await?.only()
    }

    pub async fn model(&mut self, name: &str) -> Result<Model> {
        let read = async { self.store.model(name, self.store.open(name).await?).await };
        let model = read.await.with_context(|| plain_name(name).to_owned())?;
        Ok(Model { path: name.to_owned(), name: file_name(name).to_owned(), ..model })
    }

    pub async fn feed(&mut self, settings: &Settings) -> Result<Feed> {
        let name = &settings.data;
        let side = settings.image_size;
        let key = (name.clone(), side, settings.train_size);
        if !self.contents.feeds.contains_key(&key) {
            let dataset = match self.contents.feeds.iter().find(|((data, size, _), _)| data == name && *size == side) {
                Some((_, feed)) => feed.dataset.clone(),
                None => {
                    Arc::new(self.dataset(name, side).await.with_context(|| format!("`data`: {}", plain_name(name)))?)
                }
            };
            self.contents.feeds.insert(key.clone(), Feed::new(dataset, settings.train_size));
        }
        Ok(self.contents.feeds[&key].clone())
    }

    pub async fn dataset(&mut self, name: &str, image_size: Option<usize>) -> Result<Dataset> {
        if let Some(dataset) = Dataset::built_in(name) {
            return dataset;
        }
        let advice = |error| match name.starts_with(DROPPED) {
            true => error,
            false => anyhow!("{error:#}; give a file, a folder, or one of {}", BUILT_IN.join(", ")),
        };
        let files = self.open(name).await.map_err(advice)?;
        self.store.dataset(name, files, image_size).await
    }

    /// The bytes of a file that `init` names.
    pub(super) async fn start(&mut self, name: &str) -> Result<Arc<Vec<u8>>> {
        if !self.contents.starts.contains_key(name) {
            let bytes = self.file(name).await.and_then(read_within_limit)?;
            self.contents.starts.insert(name.to_owned(), Arc::new(bytes));
        }
        Ok(self.contents.starts[name].clone())
    }

    /// The name of the data that has this checksum: one of `given`, one in use, or one at or near `places`.
    pub(super) async fn find_data(
        &mut self,
        settings: &Settings,
        checksum: u32,
        given: &[String],
        places: &[String],
    ) -> Result<String> {
        let in_use = self.contents.feeds.keys().map(|(data, ..)| data.clone()).sorted();
        // A built-in set is called by its own name, even if a copy of it is open.
        let in_use = in_use.filter(|_| !is_built_in(&settings.data)).collect_vec();
        let renamed = places
            .last()
            .filter(|_| !is_built_in(&settings.data))
            .map(|place| self.store.look_alikes(place))
            .unwrap_or_default();
        let mut fault = None;
        for name in given.iter().chain(&in_use).chain(places).chain(&renamed).unique() {
            let error = match self.feed(&Settings { data: name.clone(), ..settings.clone() }).await {
                Ok(feed) if feed.dataset.checksum() == checksum => return Ok(name.clone()),
                Ok(_) => anyhow!("`data`: {} is not the data that this lab was trained on", plain_name(name)),
                Err(error) => error,
            };
            let was_found = self.missing.take().is_none();
            if given.contains(name) || (places.contains(name) && was_found) {
                fault.get_or_insert(error);
            }
            self.contents.forget(|own| own == name && !in_use.contains(name));
        }
        self.missing = Some(settings.data.clone());
        Err(fault.unwrap_or_else(|| anyhow!("it was trained on {}, which is not here", plain_name(&settings.data))))
    }
}
