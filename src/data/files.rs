//! A file, a folder or an archive as one list of files, wherever a host keeps them.

use std::io::{Cursor, Read, Seek};

use anyhow::{Context, Result, ensure};

use super::{Progress, file_name, progress::Counted};

/// The most that one unpacked file, or one data set in memory, may take.
pub const MOST_BYTES: u64 = if cfg!(target_pointer_width = "32") { 1 << 30 } else { 4 << 30 };
const MOST_FILES: usize = 1_000_000;

pub trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

#[derive(Clone)]
pub struct Entry {
    /// With `/` between folders.
    pub path: String,
    pub size: u64,
}

impl Entry {
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }
}

pub fn check_size(bytes: f64, what: &str) -> Result<()> {
    let gib = |bytes: f64| bytes / f64::from(1 << 30);
    ensure!(
        bytes <= MOST_BYTES as f64,
        "{what} {:.1} GiB, over the limit of {} GiB",
        gib(bytes),
        gib(MOST_BYTES as f64)
    );
    Ok(())
}

pub fn check_count(files: usize) -> Result<()> {
    ensure!(files <= MOST_FILES, "it holds more files than the limit of {MOST_FILES}");
    Ok(())
}

/// Reads to the end, but not past the limit, whatever size a header has promised.
pub fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as f64, "it unpacks to more than")?;
    Ok(bytes)
}

type Opener = Box<dyn FnMut(usize) -> Result<Box<dyn Source>>>;

pub struct Files {
    pub entries: Vec<Entry>,
    /// Which entries have been opened, so that the others can be reported.
    pub(super) used: Vec<bool>,
    pub(super) progress: Progress,
    pub(super) opener: Opener,
}

impl Files {
    pub fn new(entries: Vec<Entry>, opener: impl FnMut(usize) -> Result<Box<dyn Source>> + 'static) -> Self {
        Self { used: vec![false; entries.len()], entries, progress: Progress::default(), opener: Box::new(opener) }
    }

    /// The same files, whose reading is a pass of `progress`.
    pub fn reporting(self, progress: Progress) -> Self {
        let mut open = self.opener;
        let counter = progress.clone();
        progress.start(self.entries.iter().map(|entry| entry.size).sum());
        Self { progress, ..Self::new(self.entries, move |index| Ok(Box::new(Counted(open(index)?, counter.clone())))) }
    }

    pub fn in_memory(files: Vec<(String, Vec<u8>)>) -> Self {
        let entries =
            files.iter().map(|(path, bytes)| Entry { path: path.clone(), size: bytes.len() as u64 }).collect();
        let contents: Vec<_> = files.into_iter().map(|(_, bytes)| Shared(bytes.into())).collect();
        Self::new(entries, move |index| Ok(Box::new(Cursor::new(contents[index].clone()))))
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn on_disk(path: &std::path::Path) -> Result<Self> {
        Self::all_on_disk([path])
    }

    /// Each entry's path starts with the name of the file or folder that it was found by.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn all_on_disk<'a>(paths: impl IntoIterator<Item = &'a std::path::Path>) -> Result<Self> {
        let mut entries = Vec::new();
        let mut places = Vec::new();
        let is_shown =
            |found: &walkdir::DirEntry| found.depth() == 0 || !found.file_name().as_encoded_bytes().starts_with(b".");
        for path in paths {
            let root = path.metadata().and_then(|_| std::path::absolute(path))?;
            for found in walkdir::WalkDir::new(&root).follow_links(true).into_iter().filter_entry(is_shown) {
                let found = found?;
                if found.file_type().is_file() {
                    check_count(entries.len() + 1)?;
                    let inside = found.path().strip_prefix(root.parent().unwrap_or(&root))?;
                    entries.push(Entry {
                        path: inside.to_string_lossy().replace('\\', "/"),
                        size: found.metadata()?.len(),
                    });
                    places.push(found.into_path());
                }
            }
        }
        Ok(Self::new(entries, move |index| Ok(Box::new(std::io::BufReader::new(std::fs::File::open(&places[index])?)))))
    }

    pub fn open(&mut self, index: usize) -> Result<Box<dyn Source>> {
        self.used[index] = true;
        (self.opener)(index)
    }

    pub fn read(&mut self, index: usize) -> Result<Vec<u8>> {
        check_size(self.entries[index].size as f64, "it takes")?;
        read_within_limit(self.open(index)?)
    }

    /// For what must be one file, not a folder.
    pub fn only(mut self) -> Result<Box<dyn Source>> {
        (self.entries.len() == 1).then(|| self.open(0)).context("this is a folder; give one file")?
    }
}

#[derive(Clone)]
struct Shared(std::rc::Rc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
