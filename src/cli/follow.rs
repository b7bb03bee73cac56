//! Reads records from disk, as far as they have been written.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{client::Client, record::stored::RECORD_FILE};

/// A record that is open in a client.
pub struct Follower {
    path: PathBuf,
    number: u32,
}

impl Follower {
    /// `path` is the record's file or its folder.
    pub fn open(client: &mut Client, path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(RECORD_FILE) } else { path.to_owned() };
        let mut follower = Self { number: client.open_record(&path.to_string_lossy())?, path };
        follower.catch_up(client).map(|_| follower)
    }

    /// Returns whether the record is still open.
    pub fn catch_up(&mut self, client: &mut Client) -> Result<bool> {
        let Some(mut offset) = client.record_offset(self.number) else { return Ok(false) };
        let mut read = || {
            let mut file = File::open(&self.path)?;
            // The folder was emptied, and a new job has begun in it.
            if file.metadata()?.len() < offset {
                self.number = client.open_record(&self.path.to_string_lossy())?;
                offset = 0;
            }
            file.seek(SeekFrom::Start(offset))?;
            read_on(&mut file, &mut |bytes| client.read_record(self.number, bytes))
        };
        read().with_context(|| self.path.display().to_string()).map(|()| true)
    }
}

/// Hands over all that lies past the file's position, in pieces.
pub fn read_on(file: &mut File, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut piece = vec![0; 4 << 20];
    loop {
        match file.read(&mut piece)? {
            0 => return Ok(()),
            count => take(&piece[..count])?,
        }
    }
}
