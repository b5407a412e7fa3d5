//! The files that a study names. Their contents are kept, so that it can be read again where they are not.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;

use super::{Item, Source, bundled};
use crate::error::{Error, Result};
use crate::formats::pictures::{carried_study, is_picture};
use crate::formats::text::decode;

pub const MAX_TEXT_BYTES: u64 = 16 << 20;
/// A study may list a million numbers with all their digits.
const MAX_STUDY_BYTES: u64 = 32 << 20;
const MAX_PICTURE_BYTES: u64 = 512 << 20;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";

#[derive(Clone, Default)]
pub struct Files {
    /// By [`file_label`]. They are unpacked, since gzip gives other bytes each time that it packs a file.
    pub contents: BTreeMap<String, Bytes>,
    /// By [`file_label`]. A file that one matches is read in its rewritten form.
    pub rewrites: BTreeMap<String, Rewrite>,
    /// Whether there are no files but the `contents`.
    pub is_closed: bool,
    /// Everything that was read from the disk, as it was then.
    pub read: BTreeMap<PathBuf, Bytes>,
    /// Whether `read` stands in for the disk.
    pub is_confined: bool,
    /// What was doubtful in reading them.
    pub warnings: Vec<String>,
}

/// A stored file, and the form in which today's rules read it as an earlier version did.
#[derive(Clone)]
pub struct Rewrite {
    pub original: Bytes,
    pub rewritten: Bytes,
}

impl Rewrite {
    /// A file that was recoded may come as it was, or saved anew as UTF-8.
    fn matches(&self, bytes: &[u8]) -> bool {
        *bytes == self.original || decode(bytes) == decode(&self.rewritten)
    }
}

/// What a file is stored under: the key that names it, and the name as it is written there.
pub fn file_label(key: &str, written: &str) -> String {
    format!("{key} = {written}")
}

fn gunzip(path: &Path, packed: &[u8], limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let mut bytes = Vec::new();
    MultiGzDecoder::new(packed)
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|why| Error::Input(format!("cannot unpack {name}, which is damaged or cut short: {why}")))?;
    if bytes.len() as u64 > limit {
        return Err(Error::Input(format!("{name} unpacks to over {} MB, too large to read", limit >> 20)));
    }
    Ok(bytes)
}

impl Files {
    pub(super) fn closed(contents: BTreeMap<String, Bytes>) -> Self {
        Self { contents, is_closed: true, ..Self::default() }
    }

    pub fn read(&mut self, path: &Path, limit: u64) -> Result<Bytes> {
        if self.is_confined {
            // The message is the same whether or not the file exists.
            let refusal = "the explorer reads only the files that the study named at its start: to use another, save the \
                           study and start again";
            return self.read.get(path).cloned().ok_or_else(|| Error::Input(refusal.to_owned()));
        }
        let name = path.display();
        let cannot_read = |why: io::Error| Error::Input(format!("cannot read {name}: {why}"));
        if self.is_closed {
            return Err(cannot_read(io::ErrorKind::NotFound.into()));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .map_err(cannot_read)?
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(cannot_read)?;
        if bytes.len() as u64 > limit {
            return Err(Error::Input(format!("{name} is over {} MB, too large to read", limit >> 20)));
        }
        if bytes.starts_with(GZIP_SIGNATURE) {
            bytes = gunzip(path, &bytes, limit)?;
        }
        let bytes = Bytes::from(bytes);
        self.read.insert(path.to_owned(), bytes.clone());
        Ok(bytes)
    }

    /// A study by its path or, if there is no such file, by the name that it is bundled under.
    pub(super) fn study(&mut self, path: &Path, name: &str) -> Result<Source> {
        let is_file = if self.is_confined { self.read.contains_key(path) } else { path.is_file() };
        match bundled(name) {
            Ok(text) if !is_file => Ok(Source::unsaved(name, text)),
            Err(hint) if !self.is_confined && !path.exists() => {
                Err(Error::Input(format!("there is no file or bundled study `{}`{hint}", path.display())))
            }
            _ if is_picture(path) => {
                let carried = carried_study(&self.read(path, MAX_PICTURE_BYTES)?, MAX_STUDY_BYTES as usize);
                let text = carried.ok_or_else(|| {
                    Error::Input(format!(
                        "{} carries no study. A picture has one as lagrangia wrote it, but not once another program has saved it",
                        path.display()
                    ))
                })?;
                Source::decode(path, text.as_bytes(), &mut self.warnings)
            }
            _ => Source::decode(path, &self.read(path, MAX_STUDY_BYTES)?, &mut self.warnings),
        }
    }

    /// The file that an item names, if it has at most `limit` bytes, packed or unpacked.
    pub fn named(&mut self, item: &Item, limit: u64) -> Result<(PathBuf, Bytes)> {
        let label = file_label(&item.key, item.text()?);
        let path = item.path()?;
        if !self.contents.contains_key(&label) {
            if !self.is_closed && !self.is_confined && path.is_dir() {
                return Err(item.error(format!(
                    "{} is a folder: name one file. If it holds a table in Parquet parts, as Dask writes, join them \
                     with pandas.read_parquet(folder).to_parquet(file)",
                    path.display()
                )));
            }
            let bytes = self.read(&path, limit).map_err(|error| item.error(error.to_string()))?;
            self.contents.insert(label.clone(), bytes);
        }
        if let Some(rewrite) = self.rewrites.get(&label)
            && rewrite.matches(&self.contents[&label])
        {
            self.contents.insert(label.clone(), rewrite.rewritten.clone());
        }
        Ok((path, self.contents[&label].clone()))
    }

    /// The text file that an item names.
    pub fn text(&mut self, item: &Item) -> Result<Source> {
        let (path, bytes) = self.named(item, MAX_TEXT_BYTES)?;
        Source::decode(&path, &bytes, &mut self.warnings)
    }
}
