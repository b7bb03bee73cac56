//! The desktop's and the command line's files.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    rc::Rc,
};

use anyhow::{Result, bail, ensure};
use futures_util::future::LocalBoxFuture;

use super::{Library, Store};
use crate::{
    data::{Dataset, Files, Progress, extension, file_name, plain_name},
    model::Model,
};

type Report = Rc<dyn Fn(&str, f32) -> bool>;

struct Disk(Report);

impl Disk {
    fn read<T>(&self, name: &str, files: Files, read: impl FnOnce(Files) -> Result<T>) -> Result<T> {
        let report = self.0.clone();
        let name = file_name(name).to_owned();
        let goes_on = Rc::new(Cell::new(true));
        let answer = goes_on.clone();
        let progress = Progress::new(move |share| {
            answer.update(|goes_on| goes_on && report(&name, share));
            answer.get()
        });
        // Some decoders panic on a damaged file, which is no reason to lose the lab.
        let outcome = catch_unwind(AssertUnwindSafe(|| read(files.reporting(progress))));
        // Whichever reader was cut short would call the file damaged.
        ensure!(goes_on.get(), "reading was cancelled");
        outcome.unwrap_or_else(|_| bail!("it is damaged"))
    }
}

impl Store for Disk {
    fn open(&self, name: &str) -> LocalBoxFuture<'_, Result<Files>> {
        // Files that were chosen together are named one a line.
        Box::pin(std::future::ready(Files::all_on_disk(plain_name(name).lines().map(Path::new))))
    }

    fn dataset(&self, name: &str, files: Files, image_size: Option<usize>) -> LocalBoxFuture<'_, Result<Dataset>> {
        Box::pin(std::future::ready(self.read(name, files, |files| Dataset::read(files, image_size))))
    }

    fn model(&self, name: &str, files: Files) -> LocalBoxFuture<'_, Result<Model>> {
        Box::pin(std::future::ready(self.read(name, files, Model::read)))
    }

    fn look_alikes(&self, name: &str) -> Vec<String> {
        let beside = std::path::absolute(name).and_then(|path| path.with_file_name("").read_dir());
        let paths = beside.into_iter().flatten().flatten().map(|entry| entry.path().to_string_lossy().into_owned());
        // Any folder could be a data set, and each would have to be read to the end.
        paths.filter(|path| !extension(name).is_empty() && extension(path) == extension(name)).collect()
    }
}

impl Library {
    pub fn from_disk() -> Self {
        Self::from_disk_reporting(|_, _| true)
    }

    /// `report` gets a file's name and the share of it that has been read, and says whether to go on.
    pub fn from_disk_reporting(report: impl Fn(&str, f32) -> bool + 'static) -> Self {
        Self::new(Disk(Rc::new(report)))
    }
}
