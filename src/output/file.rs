//! A file that appears under its name only once it is complete.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Dropping it leaves nothing behind, and any older file of that name as it was.
pub struct PendingFile {
    pub path: PathBuf,
    /// `path` with links followed, so that a link stays a link.
    target: PathBuf,
    draft: NamedTempFile,
}

/// The drafts of one file that killed processes left, which no one holds a lock on.
fn remove_abandoned(folder: &Path, prefix: &str) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)) {
        if std::fs::File::open(draft.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            drop(std::fs::remove_file(draft.path()));
        }
    }
}

impl PendingFile {
    /// Fails now, before any work, if the file could not be written later.
    pub fn create(path: &Path) -> Result<Self> {
        Self::drafted_in(None, path)
    }

    /// The draft is beside the file, unless another folder on its disk is given.
    pub fn drafted_in(drafts: Option<&Path>, path: &Path) -> Result<Self> {
        let refuse =
            |why: &dyn std::fmt::Display| Error::Input(format!("cannot write {}: {why}", path.display()));
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if target.exists() && !target.is_file() {
            return Err(refuse(&"it is not a regular file"));
        } else if target.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(refuse(&"it is read-only"));
        } else if target.file_name().is_none_or(|name| name.len() > 255) {
            return Err(refuse(&"its name is too long"));
        }
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(refuse(&format!("there is no folder {}", folder.display())));
        }
        let prefix = format!(
            ".lagrangia-{:08x}-",
            crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes())
        );
        // Windows' locks would keep the owner's other handles from writing.
        let is_locked = cfg!(unix) && drafts.is_none();
        if is_locked {
            remove_abandoned(folder, &prefix);
        }
        // Plain creation gives it the permissions of any other file that the user makes.
        let create = |path: &Path| {
            std::fs::File::create_new(path).inspect(|file| drop(is_locked.then(|| file.try_lock())))
        };
        let draft = tempfile::Builder::new()
            .prefix(&prefix)
            .suffix(".part")
            .make_in(drafts.unwrap_or(folder), create);
        Ok(Self { path: path.to_owned(), draft: draft.map_err(|why| refuse(&why))?, target })
    }

    pub fn error(path: &Path, why: impl std::fmt::Display) -> Error {
        Error::Run(format!("cannot write {}: {why}", path.display()))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.draft.as_file_mut().write_all(bytes).map_err(|why| Self::error(&self.path, why))
    }

    /// For a library that wants to own what it writes to.
    pub fn handle(&self) -> Result<std::fs::File> {
        self.draft.as_file().try_clone().map_err(|why| Self::error(&self.path, why))
    }

    /// An unnamed file on the same disk.
    pub fn scratch(&self) -> Result<std::fs::File> {
        tempfile::tempfile_in(self.draft.path().parent().unwrap_or(Path::new(".")))
            .map_err(|why| Self::error(&self.path, why))
    }

    /// Names none of the files until all are safely on the disk.
    pub fn publish(files: Vec<Self>) -> Result<Vec<PathBuf>> {
        files.iter().try_for_each(|file| {
            file.draft.as_file().sync_all().map_err(|why| Self::error(&file.path, why))
        })?;
        let publish = |file: Self| {
            file.draft
                .persist(&file.target)
                .map(|_| file.path.clone())
                .map_err(|why| Self::error(&file.path, why.error))
        };
        files.into_iter().map(publish).collect()
    }
}
