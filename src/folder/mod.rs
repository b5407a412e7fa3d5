//! A run folder: a manifest, Parquet parts, and the checks that were made on them. `docs/long-runs.md` has the format.
//!
//! The manifest is written once, and parts are judged against it. A sound part is never written again.

mod checks;
mod discrete;
mod findings;
mod guard;
mod manifest;
mod part_file;
mod parts;
mod rare;
mod schema;

use std::fs::{DirEntry, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use guard::{REPORT, refuse_file_in_a_folder, resolved};
pub use manifest::Manifest;
pub use parts::{PartLog, Parts};

use crate::ensemble::{Checkpoints, NUMERICS, Shard};
use crate::error::{Error, Result};
use crate::formats::{PendingFile, create_folder};
use crate::output::ColumnFilter;
use crate::precision::Precision;
use crate::problem::Problem;
use schema::{SIDE_FOLDERS, Schema};

/// The folder of locks, drafts and checkpoints.
const WORK: &str = "_work";
/// A file that is no Parquet file, and sorts before all that are. Its name appears in the reader's error.
const TRIPWIRE: &str = "_bare-folder/read-only-the-part-files-with-a-glob.parquet";

pub struct Folder {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub precision: Precision,
    /// Lets through those of this version's tables and columns that the folder has.
    pub columns: ColumnFilter,
    /// How the folder differs from one that this version would start.
    pub warnings: Vec<String>,
    schema: Schema,
    digest: u32,
    /// `None` unless this process is filling the folder.
    workspace: Option<Workspace>,
}

/// The folder of one shard's drafts and checkpoints.
struct Workspace {
    checkpoints: Checkpoints,
    /// Keeps other processes out of it.
    _lock: File,
}

impl Workspace {
    fn claim(run_folder: &Path, shard: Shard, interval: Duration) -> Result<Self> {
        let folder = run_folder.join(WORK).join(format!("{}-of-{}", shard.index, shard.count));
        let lock = create_folder(&folder)
            .and_then(|()| File::create(folder.with_extension("lock")))
            .map_err(|why| unwritable(run_folder, &why))?;
        match lock.try_lock() {
            Ok(()) => PendingFile::remove_abandoned_in(&folder),
            Err(TryLockError::WouldBlock) => {
                let Shard { index, count } = shard;
                return Err(Error::ShardBusy { folder: run_folder.to_owned(), index, count });
            }
            // With no locks, as with locks that are local to a node, two jobs compute the same parts. That wastes only time.
            Err(TryLockError::Error(_)) => {}
        }
        Ok(Self { checkpoints: Checkpoints { folder, interval }, _lock: lock })
    }
}

fn unwritable(run_folder: &Path, why: &std::io::Error) -> Error {
    Error::Input(format!("cannot write in {}: {why}", run_folder.display()))
}

/// Nothing, for a folder that cannot be listed.
fn entries(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    std::fs::read_dir(path).into_iter().flatten().flatten()
}

fn name_starts_with(entry: &DirEntry, characters: &[char]) -> bool {
    entry.file_name().to_string_lossy().starts_with(characters)
}

/// Starts a file in a run folder, and makes any folder that it needs.
fn draft(drafts: &Path, path: &Path) -> Result<PendingFile> {
    if let Some(parent) = path.parent() {
        create_folder(parent).map_err(|why| PendingFile::error(path, why))?;
    }
    // Work has been done by now, so the failure is the run's, and not the arguments'.
    PendingFile::drafted_in(Some(drafts), path).map_err(|why| Error::Run(why.to_string()))
}

fn draft_of(drafts: &Path, path: &Path, contents: &[u8]) -> Result<PendingFile> {
    let mut file = draft(drafts, path)?;
    file.write(contents)?;
    Ok(file)
}

impl Folder {
    /// Whether an output's name asks for a run folder.
    pub fn is_meant(path: &Path) -> bool {
        path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
    }

    /// For reading. `problem` is the manifest's study, as this version reads it.
    pub fn open(path: &Path, manifest: Manifest, problem: &Problem) -> Result<Self> {
        let refuse =
            |why: String| Error::Input(format!("cannot open the run folder {}: {why}", path.display()));
        let precision = Precision::named(&manifest.precision)
            .ok_or_else(|| refuse(format!("its precision, {}, is unknown", manifest.precision)))?;
        let trajectories = problem.ensemble.trajectories();
        if manifest.trajectories != trajectories {
            return Err(refuse(format!(
                "it has {} trajectories, but this version makes {trajectories} of its study; use lagrangia {}",
                manifest.trajectories, manifest.version
            )));
        }
        let digest = manifest.digest();
        let schema = match &manifest.tables {
            Some(schema) => schema.clone(),
            None => Schema::of_parts(path, digest, problem),
        };
        let columns = schema.filter(problem).map_err(refuse)?;
        let mut warnings = schema.differences(problem, manifest.paths);
        let read_otherwise = manifest.earlier_reading().differences();
        if !read_otherwise.is_empty() {
            warnings.push(format!(
                "{} keeps an earlier version's reading of {}; a new folder would get today's",
                path.display(),
                read_otherwise.join(", and of ")
            ));
        }
        Ok(Self {
            path: path.to_owned(),
            manifest,
            precision,
            columns,
            warnings,
            schema,
            digest,
            workspace: None,
        })
    }

    /// Starts a folder with this manifest, unless it has one. Returns the folder's, which is of the same run.
    pub fn start(path: &Path, wanted: &Manifest) -> Result<Manifest> {
        // The manifest is looked for last, since another job may be starting the folder now: its parts come after it.
        let stranger = entries(path).find(|entry| !name_starts_with(entry, &['_', '.']));
        if !Manifest::exists(path) {
            guard::refuse_nested_folder(path)?;
            if let Some(stranger) = stranger {
                return Err(Error::Input(format!(
                    "{} holds {} and is not a run folder: name a new or an empty one",
                    path.display(),
                    stranger.file_name().display()
                )));
            }
            let drafts = path.join(WORK);
            create_folder(&drafts).map_err(|why| unwritable(path, &why))?;
            wanted.write_if_first(path, &drafts)?;
        }
        let manifest = Manifest::read(path)?;
        manifest.admit(wanted, path)?;
        Ok(manifest)
    }

    /// Starts a folder, or takes up one that holds the same run, to fill one shard of it.
    pub fn fill(
        path: &Path,
        wanted: &Manifest,
        problem: &Problem,
        shard: Shard,
        checkpoint_interval: Duration,
    ) -> Result<Self> {
        let manifest = Self::start(path, wanted)?;
        let workspace = Workspace::claim(path, shard, checkpoint_interval)?;
        let mut folder = Self { workspace: Some(workspace), ..Self::open(path, manifest, problem)? };
        let manifest = &folder.manifest;
        if let Some(lacking) = folder.schema.unwritable(problem, manifest.paths) {
            return Err(Error::Input(format!(
                "cannot add to {}: this version does not make its {lacking}. `lagrangia report` still opens it; \
                 finish it with lagrangia {}, or use a new folder",
                path.display(),
                manifest.version
            )));
        }
        if manifest.numerics != NUMERICS {
            folder.warnings.push(format!(
                "{} was started with version {} of the numerics, and this lagrangia has version {NUMERICS}: \
                 its parts stay as they are, and any that are missing get the numerics of this version",
                path.display(),
                manifest.numerics
            ));
        }
        folder.lay_tripwire()?;
        Ok(folder)
    }

    /// Before format 3, side tables end in `.parquet`, so Dask and DuckDB would mix them into the rows of the bare
    /// folder. This makes such a read fail instead. pandas passes over it.
    fn lay_tripwire(&self) -> Result<()> {
        let tripwire = self.path.join(TRIPWIRE);
        let is_needed = self.manifest.side_extension() == "parquet"
            && SIDE_FOLDERS.iter().any(|name| self.path.join(name).is_dir())
            && !tripwire.exists();
        if is_needed {
            let text = b"This folder holds several tables. Read its rows as FOLDER/part-*\n";
            PendingFile::publish(vec![draft_of(self.drafts(), &tripwire, text)?])?;
        }
        Ok(())
    }

    /// Waits until no other job is replacing a damaged part. `None` on a file system without locks.
    fn lock_repairs(&self) -> Option<File> {
        let file = File::create(self.path.join(WORK).join("repairs.lock")).ok()?;
        file.lock().ok()?;
        Some(file)
    }

    fn drafts(&self) -> &Path {
        self.workspace.as_ref().map_or(&self.path, |workspace| &workspace.checkpoints.folder)
    }

    /// Starts a file in this folder.
    pub fn draft(&self, path: &Path) -> Result<PendingFile> {
        if self.workspace.is_some() { draft(self.drafts(), path) } else { PendingFile::create(path) }
    }
}

/// Whether a part or a check that states this digest belongs to the run with that one. The first files stated none.
fn is_of_run(stated: Option<u32>, digest: u32) -> bool {
    stated.is_none_or(|stated| stated == digest)
}
