//! The files that a study names. They are kept, so that it can be read again where they are not.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::document::Item;
use super::source::Source;
use crate::error::{Error, Result};

pub const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Default)]
pub struct Files {
    /// By the key that names each, and the name as it is written there.
    pub contents: BTreeMap<String, Bytes>,
    /// Whether there are no files but those.
    pub is_closed: bool,
    /// Everything that was read from the disk.
    pub paths: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

pub fn label(key: &str, written: &str) -> String {
    format!("{key} = {written}")
}

impl Files {
    pub fn read(&mut self, path: &Path, limit: u64) -> Result<Bytes> {
        let (name, mut bytes) = (path.display(), Vec::new());
        let file =
            if self.is_closed { Err(std::io::ErrorKind::NotFound.into()) } else { std::fs::File::open(path) };
        file.and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|why| Error::Input(format!("cannot read {name}: {why}")))?;
        if bytes.len() as u64 > limit {
            return Err(Error::Input(format!("{name} is over {} MB, too large to read", limit >> 20)));
        }
        self.paths.push(path.to_owned());
        Ok(bytes.into())
    }

    /// The file that an item names.
    pub fn named(&mut self, item: &Item, limit: u64) -> Result<(PathBuf, Bytes)> {
        let (label, path) = (label(&item.key, item.text()?), item.place.source.beside(item.text()?));
        if !self.contents.contains_key(&label) {
            let bytes = self.read(&path, limit).map_err(|error| item.error(error.to_string()))?;
            self.contents.insert(label.clone(), bytes);
        }
        Ok((path, self.contents[&label].clone()))
    }

    pub fn text(&mut self, item: &Item) -> Result<Source> {
        let (path, bytes) = self.named(item, LARGEST_FILE)?;
        Source::decode(&path, &bytes, &mut self.warnings)
    }
}
