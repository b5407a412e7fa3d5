//! The atomic writer: a file appears under its name only once it is complete.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::drafts;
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

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// Makes the folder's new names outlast a power cut.
fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows opens no folder, and a user may be allowed to write in one but not to read it.
    let Ok(handle) = File::open(folder) else { return Ok(()) };
    let cannot_sync_folders = [ErrorKind::InvalidInput, ErrorKind::Unsupported, ErrorKind::PermissionDenied];
    match handle.sync_all() {
        Err(why) if cannot_sync_folders.contains(&why.kind()) => Ok(()),
        outcome => outcome,
    }
}

/// Makes a folder and any missing ones above it, so that they outlast a power cut.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
    let missing: Vec<&Path> = path.ancestors().take_while(is_missing).collect();
    if !missing.is_empty() {
        std::fs::create_dir_all(path)?;
    }
    for folder in missing {
        sync_folder(folder_of(folder))?;
    }
    Ok(())
}

/// The draft gets the mode and, if the user may give it, the group of the file that it is to replace.
#[cfg(unix)]
fn create_draft(path: &Path, replaced: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
    let Some(replaced) = replaced else { return File::create_new(path) };
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    drop(fchown(&file, None, Some(replaced.gid())));
    // Some file systems have no modes.
    drop(file.set_permissions(replaced.permissions()));
    Ok(file)
}

#[cfg(not(unix))]
fn create_draft(path: &Path, _: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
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
        let replaced = target.metadata().ok();
        if replaced.as_ref().is_some_and(|file| file.permissions().readonly()) {
            return Err(refuse(&"it is read-only"));
        }
        let Some(name) = target.file_name().filter(|name| name.len() <= MAX_NAME_LENGTH) else {
            return Err(refuse(&"its name is too long"));
        };
        let folder = folder_of(&target);
        if !folder.is_dir() {
            return Err(refuse(&format!("there is no folder {}", folder.display())));
        }
        let prefix = format!("{}{:08x}-", drafts::PREFIX, crc32fast::hash(name.as_encoded_bytes()));
        // Windows' locks would keep the owner's other handles from writing.
        let is_locked = cfg!(unix) && drafts.is_none();
        if is_locked {
            drafts::remove_abandoned(folder, &prefix);
        }
        let draft = tempfile::Builder::new()
            .prefix(&(prefix + &drafts::this_owner()))
            .suffix(".part")
            .make_in(drafts.unwrap_or(folder), |path| create_draft(path, replaced.as_ref()))
            .map_err(|why| refuse(&why))?;
        if is_locked {
            drop(draft.as_file().try_lock());
        }
        Ok(Self { path: path.to_owned(), target, draft })
    }

    /// For the owner of a folder of drafts, who holds its lock.
    pub fn remove_abandoned_in(folder: &Path) {
        drafts::remove_abandoned(folder, drafts::PREFIX);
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
        let mut files = files.into_iter().peekable();
        while let Some(Self { path, target, draft }) = files.next() {
            draft.persist(&target).map_err(|why| Self::error(&path, why.error))?;
            // A name in one folder must be on the disk before the next in another, for the order to outlast a power cut.
            let folder = folder_of(&target);
            if files.peek().is_none_or(|next| folder_of(&next.target) != folder) {
                sync_folder(folder).map_err(|why| Self::error(&path, why))?;
            }
            paths.push(path);
        }
        Ok(paths)
    }

    /// Publishes without clobbering: of several processes that race to write one file, the first wins.
    pub fn publish_if_absent(self) -> Result<()> {
        self.sync()?;
        match std::fs::hard_link(self.draft.path(), &self.target) {
            Err(why) if why.kind() != ErrorKind::AlreadyExists => self.publish_by_election(),
            _ => sync_folder(folder_of(&self.target)).map_err(|why| Self::error(&self.path, why)),
        }
    }

    /// For a file system with no hard links, or none between folders.
    ///
    /// No file system renames a folder over one that holds a file. So each writer puts its draft in a folder and renames
    /// that to one agreed name, and all then publish the winner's contents. A winner that is killed holds nobody up.
    fn publish_by_election(self) -> Result<()> {
        const ENTRY: &str = "draft";
        let Self { path, target, draft } = self;
        let failed = |why: io::Error| Self::error(&path, why);
        let drafts = folder_of(draft.path()).to_owned();
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let winner = target.with_file_name(format!(".first-{name}"));

        let candidate = tempfile::Builder::new().tempdir_in(&drafts).map_err(failed)?;
        draft.persist(candidate.path().join(ENTRY)).map_err(|why| failed(why.error))?;
        let candidacy = std::fs::rename(candidate.path(), &winner);
        let contents = std::fs::read(winner.join(ENTRY));
        // The winner is removed only once the file exists. So if the file is still absent, these were the first contents.
        if !target.exists() {
            let contents = contents.map_err(|why| failed(candidacy.err().unwrap_or(why)))?;
            let mut file = Self::drafted_in(Some(&drafts), &target)?;
            file.write(&contents)?;
            Self::publish(vec![file])?;
        }
        drop(std::fs::remove_dir_all(winner));
        Ok(())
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

    #[test]
    fn writers_that_race_in_an_election_all_read_one_winner() {
        for _ in 0..20 {
            let folder = tempfile::tempdir().unwrap();
            let path = &folder.path().join("manifest.json");
            let start = &std::sync::Barrier::new(4);
            let seen = std::thread::scope(|scope| {
                let writers = ["a", "b", "c", "d"].map(|text| {
                    let mut file = PendingFile::drafted_in(Some(folder.path()), path).unwrap();
                    file.write(text.as_bytes()).unwrap();
                    scope.spawn(move || {
                        start.wait();
                        file.publish_by_election().unwrap();
                        std::fs::read_to_string(path).unwrap()
                    })
                });
                writers.map(|writer| writer.join().unwrap())
            });
            assert!(seen.iter().all(|text| *text == std::fs::read_to_string(path).unwrap()), "{seen:?}");
        }
    }

    #[test]
    fn a_winner_that_was_killed_holds_nobody_up() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("manifest.json");
        std::fs::create_dir(folder.path().join(".first-manifest.json")).unwrap();
        std::fs::write(folder.path().join(".first-manifest.json/draft"), "killed").unwrap();
        drafted(&path, "second").publish_by_election().unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "killed");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
