//! The atomic writer: a file appears under its name only once it is complete.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// In bytes, on common file systems.
const MAX_NAME_LENGTH: usize = 255;

/// A draft that is renamed when it is published. The draft's name begins with a dot.
///
/// Dropping it leaves nothing behind, and any older file of that name as it was.
pub struct PendingFile {
    pub path: PathBuf,
    /// The name that the draft gets.
    target: PathBuf,
    draft: NamedTempFile,
}

/// Removes the drafts of one file that killed processes left: those that no one holds a lock on.
fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_draft = entry.file_name().to_string_lossy().starts_with(prefix);
        if is_draft && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            drop(std::fs::remove_file(entry.path()));
        }
    }
}

impl PendingFile {
    /// Fails now, before any work, if the file could not be written later.
    pub fn create(path: &Path) -> Result<Self> {
        Self::drafted_in(None, path)
    }

    /// The draft is beside the file, unless `drafts` is another folder on its disk. That folder's owner
    /// removes the drafts that killed processes leave there.
    ///
    /// A link stays a link, and its target is written. With `drafts` the link itself is replaced, since its target
    /// belongs to some other owner.
    pub fn drafted_in(drafts: Option<&Path>, path: &Path) -> Result<Self> {
        let refuse = |why: &dyn Display| Error::Input(format!("cannot write {}: {why}", path.display()));
        let target = match path.canonicalize() {
            Ok(resolved) if drafts.is_none() => resolved,
            _ => path.to_owned(),
        };
        if target.exists() && !target.is_file() {
            return Err(refuse(&"it is not a regular file"));
        }
        if target.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(refuse(&"it is read-only"));
        }
        let Some(name) = target.file_name().filter(|name| name.len() <= MAX_NAME_LENGTH) else {
            return Err(refuse(&"its name is too long"));
        };
        let folder = match target.parent() {
            Some(parent) if !parent.as_os_str().is_empty() => parent,
            _ => Path::new("."),
        };
        if !folder.is_dir() {
            return Err(refuse(&format!("there is no folder {}", folder.display())));
        }
        let prefix = format!(".lagrangia-{:08x}-", crc32fast::hash(name.as_encoded_bytes()));
        // Windows' locks would keep the owner's other handles from writing.
        let is_locked = cfg!(unix) && drafts.is_none();
        if is_locked {
            remove_abandoned(folder, &prefix);
        }
        // Plain creation gives the draft the permissions of any other file that the user makes.
        let draft = tempfile::Builder::new()
            .prefix(&prefix)
            .suffix(".part")
            .make_in(drafts.unwrap_or(folder), |path| File::create_new(path))
            .map_err(|why| refuse(&why))?;
        if is_locked {
            drop(draft.as_file().try_lock());
        }
        Ok(Self { path: path.to_owned(), target, draft })
    }

    pub fn error(path: &Path, why: impl Display) -> Error {
        Error::Run(format!("cannot write {}: {why}", path.display()))
    }

    /// Appends, with no buffer.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.draft.as_file_mut().write_all(bytes).map_err(|why| Self::error(&self.path, why))
    }

    /// For a library that wants to own what it writes to.
    pub(super) fn handle(&self) -> Result<File> {
        self.draft.as_file().try_clone().map_err(|why| Self::error(&self.path, why))
    }

    /// An unnamed file on the same disk.
    pub(super) fn scratch(&self) -> Result<File> {
        let folder = self.draft.path().parent().unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map_err(|why| Self::error(&self.path, why))
    }

    fn sync(&self) -> Result<()> {
        self.draft.as_file().sync_all().map_err(|why| Self::error(&self.path, why))
    }

    /// Names the files in order, and none until all are safely on the disk. Returns their paths.
    pub fn publish(files: Vec<Self>) -> Result<Vec<PathBuf>> {
        for file in &files {
            file.sync()?;
        }
        let mut paths = Vec::new();
        for Self { path, target, draft } in files {
            draft.persist(target).map_err(|why| Self::error(&path, why.error))?;
            paths.push(path);
        }
        Ok(paths)
    }

    /// Publishes without clobbering: of several processes that race to write one file, the first wins.
    pub fn publish_if_absent(self) -> Result<()> {
        self.sync()?;
        match self.draft.persist_noclobber(&self.target) {
            Err(why) if !self.target.exists() => Err(Self::error(&self.path, why.error)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafted(path: &Path, text: &str) -> PendingFile {
        let mut file = PendingFile::create(path).unwrap();
        file.write(text.as_bytes()).unwrap();
        file
    }

    #[test]
    fn the_old_file_stays_until_the_new_is_published() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        std::fs::write(&path, "old").unwrap();
        drop(drafted(&path, "dropped"));
        let file = drafted(&path, "new");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        PendingFile::publish(vec![file]).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_followed_unless_the_folder_has_its_own_drafts() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("target");
        let link = folder.path().join("link");
        std::fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        PendingFile::publish(vec![drafted(&link, "through")]).unwrap();
        PendingFile::publish(vec![PendingFile::drafted_in(Some(folder.path()), &link).unwrap()]).unwrap();
        assert_eq!([target, link].map(|path| std::fs::read_to_string(path).unwrap()), ["through", ""]);
    }

    #[test]
    fn the_first_of_two_writers_wins_without_clobbering() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("manifest.json");
        let first = drafted(&path, "first");
        let second = drafted(&path, "second");
        first.publish_if_absent().unwrap();
        second.publish_if_absent().unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
