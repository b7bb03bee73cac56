//! Zip, tar and gzip.

use std::{
    collections::HashMap,
    io::{Cursor, Read, Seek, SeekFrom},
};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use zip::ZipArchive;

use super::{is_litter, some_of};
use crate::data::{
    Entry, Files, Source, check_readable,
    files::{check_count, check_size, read_within_limit},
};

const GZIP: &[u8] = &[0x1f, 0x8b];
/// A zip's files are read one at a time, so together they may be this many times the limit for one.
const ZIP_ALLOWANCE: f64 = 16.0;

/// The files inside, if this is a lone archive.
pub fn unpack(mut files: Files) -> Result<Files> {
    let Ok((index, _)) = files.listed().exactly_one() else { return Ok(files) };
    ensure!(files.entries[index].size > 0, "the file is empty");
    check_readable(&files.entries[index].path)?;
    let mut source = files.open(index)?;
    let mut start = start_of(&mut source)?;
    source.rewind()?;
    if start.starts_with(b"PK") {
        return Ok(Files { progress: files.progress, ..zip(source)? });
    }
    let mut stream: Box<dyn Read> = source;
    if start.starts_with(GZIP) {
        let mut plain = MultiGzDecoder::new(stream);
        start = start_of(&mut plain).context("the archive is damaged")?;
        stream = Box::new(Cursor::new(start.clone()).chain(plain));
    }
    if start.get(257..262) != Some(b"ustar") {
        return Ok(files);
    }
    Ok(tar(stream).context("the archive cannot be read")?.reporting(files.progress))
}

/// Puts the arrays of each `.npz` in its place. One that was saved without a name takes its file's.
pub fn unpack_arrays(mut files: Files) -> Result<Files> {
    let packed = files.named(|name| name.ends_with(".npz"));
    let mut archives = Vec::new();
    let others = files.entries.iter().cloned().enumerate().filter(|(index, _)| !packed.contains(index));
    let mut members = others.map(|(index, entry)| (entry, (None, index))).collect_vec();
    for place in packed {
        let path = files.entries[place].path.clone();
        let archive =
            files.open(place).and_then(zip).with_context(|| format!("{path} is damaged, or not an .npz archive"))?;
        for (index, Entry { path: key, size }) in archive.entries.iter().cloned().enumerate() {
            let path =
                if key == "arr_0.npy" { format!("{}y", &path[..path.len() - 1]) } else { format!("{path}/{key}") };
            members.push((Entry { path, size }, (Some(archives.len()), index)));
        }
        archives.push(archive);
    }
    let (entries, places): (_, Vec<_>) = members.into_iter().unzip();
    Ok(Files::new(entries, move |member| {
        let (archive, index) = places[member];
        archive.map_or(&mut files, |archive| &mut archives[archive]).open(index)
    }))
}

fn start_of(source: &mut impl Read) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    source.take(512).read_to_end(&mut start)?;
    Ok(start)
}

pub fn gunzipped(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(GZIP) {
        return Ok(bytes);
    }
    read_within_limit(MultiGzDecoder::new(&bytes[..])).context("it cannot be unpacked")
}

fn zip(source: Box<dyn Source>) -> Result<Files> {
    const DAMAGED: &str = "the archive is damaged or incomplete";
    let mut archive = ZipArchive::new(source).context(DAMAGED)?;
    check_count(archive.len())?;
    if archive.has_duplicate_names() {
        let directory = archive.central_directory_start();
        let mut source = archive.into_inner();
        let names = zip_names(&mut source, directory).context(DAMAGED)?;
        check_unique(names.iter().map(String::as_str))?;
        archive = ZipArchive::new(source)?;
    }
    let mut entries = Vec::new();
    let mut places = Vec::new();
    for place in 0..archive.len() {
        let file = archive.by_index_data(place).context(DAMAGED)?;
        if !file.is_dir() {
            entries.push(Entry { path: file.name()?.replace('\\', "/"), size: file.size() });
            places.push(place);
        }
    }
    let total: f64 = entries.iter().map(|entry| entry.size as f64).sum();
    check_size(total / ZIP_ALLOWANCE, "a sixteenth of it unpacks to")?;
    Ok(Files::new(entries, move |index| {
        let file = archive.by_index(places[index])?;
        let size = file.size();
        Ok(Box::new(Cursor::new(read_within_limit(file.take(size.saturating_add(1)))?)))
    }))
}

/// Every name in a zip's directory. The library lists only the last of those that are alike.
fn zip_names(source: &mut impl Source, directory: u64) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut header = [0; 46];
    source.seek(SeekFrom::Start(directory))?;
    while source.read_exact(&mut header).is_ok() && header.starts_with(b"PK\x01\x02") {
        let [name, extra, comment] =
            [28, 30, 32].map(|at| usize::from(u16::from_le_bytes([header[at], header[at + 1]])));
        let mut rest = vec![0; name + extra + comment];
        source.read_exact(&mut rest)?;
        names.push(String::from_utf8_lossy(&rest[..name]).into_owned());
        check_count(names.len())?;
    }
    Ok(names)
}

fn check_unique<'a>(paths: impl Iterator<Item = &'a str>) -> Result<()> {
    let twice = paths.filter(|path| !path.ends_with('/') && !is_litter(path)).duplicates().collect_vec();
    ensure!(
        twice.is_empty(),
        "the archive holds {} more than once, so one may be meant to replace the other; give each file a name of its own",
        some_of(&twice)
    );
    Ok(())
}

/// A tar file can only be read from start to end, so its files are kept in memory.
fn tar(stream: impl Read) -> Result<Files> {
    let mut files = Vec::<(String, Vec<u8>)>::new();
    let mut links = Vec::new();
    let mut total = 0.0;
    for entry in tar::Archive::new(stream).entries()? {
        let entry = entry?;
        total += entry.size() as f64;
        check_size(total, "it unpacks to more than")?;
        check_count(files.len() + 1)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        let kind = entry.header().entry_type();
        if let Some(target) = entry.link_name_bytes().filter(|_| kind.is_hard_link() || kind.is_symlink()) {
            let target = String::from_utf8_lossy(&target);
            links.push((
                files.len(),
                if kind.is_symlink() { format!("{path}/../{target}") } else { target.into_owned() },
            ));
            files.push((path, Vec::new()));
        } else if kind.is_file() {
            let bytes = read_within_limit(entry)?;
            ensure!(bytes.len() as u64 == size, "it ends in the middle of {path}");
            files.push((path, bytes));
        }
    }
    check_unique(files.iter().map(|(path, _)| path.as_str()))?;
    let places: HashMap<String, usize> = files.iter().map(|(path, _)| plain_path(path)).zip(0..).collect();
    for (link, target) in links {
        // A link that leads out of the archive stays an empty file, which any reader names.
        let bytes = places.get(&plain_path(&target)).map(|place| files[*place].1.clone()).unwrap_or_default();
        total += bytes.len() as f64;
        check_size(total, "it unpacks to more than")?;
        files[link].1 = bytes;
    }
    Ok(Files::in_memory(files))
}

/// Without `.` and `..`.
fn plain_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
