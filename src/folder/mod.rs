//! A run folder: a manifest, Parquet parts, and the checks that were made on them. `docs/long-runs.md` has the format.

mod manifest;
mod parts;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use manifest::Manifest;
pub use parts::{Parts, Seen};

use crate::check::Check;
use crate::ensemble::{Checkpoints, Shard};
use crate::error::{Error, Result};
use crate::formats::PendingFile;

pub struct Folder {
    pub path: PathBuf,
    pub manifest: Manifest,
    digest: u32,
    /// For one that is being filled: where drafts and checkpoints go, and the lock that keeps others out of there.
    work: Option<(Checkpoints, File)>,
}

/// The check of one job, which speaks for the parts of its shard that these models made.
#[derive(Serialize, Deserialize)]
pub struct Record {
    run: Option<u32>,
    pub shard: Shard,
    pub models: Vec<String>,
    pub check: Check,
}

fn cannot_write(path: &Path, why: std::io::Error) -> Error {
    Error::Input(format!("cannot write in {}: {why}", path.display()))
}

fn entries(path: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(path).into_iter().flatten().flatten()
}

/// Another process never sees part of it.
fn write_whole(drafts: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = draft(drafts, path)?;
    file.write(bytes)?;
    PendingFile::publish(vec![file]).map(drop)
}

fn draft(drafts: &Path, path: &Path) -> Result<PendingFile> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(|why| PendingFile::error(path, why))?;
    PendingFile::drafted_in(Some(drafts), path).map_err(|why| Error::Run(why.to_string()))
}

impl Folder {
    /// Whether an output's name asks for one.
    pub fn is_meant(path: &Path) -> bool {
        path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let manifest = Manifest::read(path)?;
        Ok(Self { path: path.to_owned(), digest: manifest.digest(), manifest, work: None })
    }

    /// Starts a folder, or takes up one that holds the same run.
    pub fn fill(path: &Path, wanted: &Manifest, shard: Shard, interval: Duration) -> Result<Self> {
        // In this order, since another job may be starting the folder now: its parts come after its manifest.
        let stranger =
            entries(path).find(|entry| !entry.file_name().to_string_lossy().starts_with(['_', '.']));
        if let Some(stranger) = stranger.filter(|_| !Manifest::exists(path)) {
            let (path, name) = (path.display(), stranger.file_name());
            return Err(Error::Input(format!(
                "{path} holds {} and is not a run folder: name a new or an empty one",
                name.display()
            )));
        }
        let drafts = path.join("_work").join(format!("{}-of-{}", shard.index, shard.count));
        let lock = std::fs::create_dir_all(&drafts)
            .and_then(|()| File::create(drafts.with_extension("lock")))
            .map_err(|why| cannot_write(path, why))?;
        // Some network file systems have no locks. Two jobs then write the same parts, which wastes only time.
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::Run(format!(
                    "another process is filling shard {}/{} of {}",
                    shard.index,
                    shard.count,
                    path.display()
                )));
            }
            Err(TryLockError::Error(_)) => {}
            Ok(()) => entries(&drafts)
                .filter(|entry| entry.file_name().to_string_lossy().starts_with('.'))
                .for_each(|draft| drop(std::fs::remove_file(draft.path()))),
        }
        wanted.write_if_first(path, &drafts)?;
        let folder = Self::read(path)?;
        folder.manifest.admit(wanted, path)?;
        Ok(Self { work: Some((Checkpoints { folder: drafts, interval }, lock)), ..folder })
    }

    fn owns(&self, run: Option<u32>) -> bool {
        run.is_none_or(|digest| digest == self.digest)
    }

    fn drafts(&self) -> &Path {
        self.work.as_ref().map_or(&self.path, |(checkpoints, _)| &checkpoints.folder)
    }

    pub fn draft(&self, path: &Path) -> Result<PendingFile> {
        draft(self.drafts(), path)
    }

    pub fn keep_record(&self, shard: Shard, models: Vec<String>, check: Check) -> Result<()> {
        let record = Record { run: Some(self.digest), shard, models, check };
        let models = crc32fast::hash(record.models.concat().as_bytes());
        // A verdict against the parts stands as long as they do, whatever a later check finds.
        let verdict = if record.check.disagreement.is_some() { "-disagrees" } else { "" };
        let path = self
            .path
            .join("_checks")
            .join(format!("{}-of-{}-{models:08x}{verdict}.json", shard.index, shard.count));
        write_whole(self.drafts(), &path, format!("{:#}\n", serde_json::json!(record)).as_bytes())
    }

    /// One that cannot be read leaves its parts unchecked.
    pub fn records(&self) -> Vec<Record> {
        let mut paths: Vec<PathBuf> = entries(&self.path.join("_checks")).map(|entry| entry.path()).collect();
        paths.sort();
        let records = paths.iter().filter_map(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        records.filter(|record: &Record| self.owns(record.run)).collect()
    }
}
