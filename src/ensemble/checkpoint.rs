//! Trajectories that are saved in mid-flight, so that a long chunk outlives its process.
//!
//! A file holds one kernel's memory on one model of device. Any other run ignores it, and starts those trajectories over.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::backend::{Program, Progress};
use crate::error::{Error, Result};
use crate::sampling::Indices;

/// Work that is quicker than this is quicker to redo than to save.
const WORTH_KEEPING: Duration = Duration::from_millis(20);

/// Checkpoints that take longer than this are spaced out, so that they take at most a tenth of a run.
const SLOW_WRITE: Duration = Duration::from_secs(1);

pub struct Checkpoints {
    /// No other process may write there.
    pub folder: PathBuf,
    pub interval: Duration,
}

/// The checkpoint of one batch.
pub struct Checkpoint<'a> {
    checkpoints: &'a Checkpoints,
    path: PathBuf,
    /// A hash of everything that the saved memory depends on. The file's checksum starts from it.
    key: u32,
}

impl Checkpoints {
    /// `origin` is a hash of the kernel, the device and the inputs.
    pub fn of(&self, indices: &Indices, origin: u32) -> Checkpoint<'_> {
        let mut hasher = crc32fast::Hasher::new_with_initial(origin);
        for run in indices.runs() {
            hasher.update(bytemuck::bytes_of(&[run.start, run.end]));
        }
        let path = self.folder.join(format!("{}+{}", indices.at(0), indices.len()));
        Checkpoint { checkpoints: self, path, key: hasher.finalize() }
    }

    pub fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.contains('+'))
    }

    /// How many trajectories were saved together with this one as the first.
    pub fn count_from(&self, index: u64) -> Option<u64> {
        self.names().filter_map(|name| name.strip_prefix(&format!("{index}+"))?.parse().ok()).max()
    }

    /// Every part is safe elsewhere.
    pub fn clear(&self) {
        for name in self.names() {
            drop(std::fs::remove_file(self.folder.join(name)));
        }
    }

    /// The trajectories are safe elsewhere. A file that stays does no harm.
    pub fn discard(&self, indices: &Indices) {
        for name in self.names() {
            let first = name.split('+').next().and_then(|first| first.parse().ok());
            if first.is_some_and(|first| indices.position(first).is_some()) {
                drop(std::fs::remove_file(self.folder.join(name)));
            }
        }
    }
}

impl Checkpoint<'_> {
    /// `None` unless the file is there, whole, and of this batch.
    fn verified(&self) -> Option<&Path> {
        let mut file = File::open(&self.path).ok()?;
        let mut left = file.metadata().ok()?.len().checked_sub(4)?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.key);
        let mut buffer = vec![0; 1 << 16];
        while left > 0 {
            let piece = &mut buffer[..left.min(1 << 16) as usize];
            file.read_exact(piece).ok()?;
            hasher.update(piece);
            left -= piece.len() as u64;
        }
        let mut stated = [0; 4];
        file.read_exact(&mut stated).ok()?;
        (stated == hasher.finalize().to_le_bytes()).then_some(&self.path)
    }

    fn write(&self, program: &mut dyn Program) -> Result<()> {
        let folder = &self.checkpoints.folder;
        let unwritable = |why: std::io::Error| {
            Error::Run(format!("cannot write a checkpoint in {}: {why}", folder.display()))
        };
        let mut draft = tempfile::Builder::new()
            .prefix(".")
            .make_in(folder, |path| File::create_new(path))
            .map_err(unwritable)?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.key);
        program.save(&mut |bytes| {
            hasher.update(bytes);
            draft.write_all(bytes).map_err(unwritable)
        })?;
        draft.write_all(&hasher.finalize().to_le_bytes()).map_err(unwritable)?;
        draft.as_file().sync_all().map_err(unwritable)?;
        draft.persist(&self.path).map(drop).map_err(|why| unwritable(why.error))
    }

    /// Takes the loaded batch to its end. It goes on from the last checkpoint, and writes another now and then, and
    /// when told to stop. `has_more` says that the batch reaches no folder until others have ended too.
    pub fn finish(&self, program: &mut dyn Program, has_more: bool, progress: Progress) -> Result<()> {
        if let Some(saved) = self.verified() {
            program.restore(saved)?;
        }
        let began = Instant::now();
        let mut interval = self.checkpoints.interval;
        loop {
            let due = Instant::now() + interval;
            let is_stopped = AtomicBool::new(false);
            let watch = |done: f64| {
                progress(done).inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))?;
                if Instant::now() > due { Err(Error::Interrupted) } else { Ok(()) }
            };
            match program.advance(u64::MAX, &watch) {
                Err(Error::Interrupted) => {
                    let writing = Instant::now();
                    self.write(program)?;
                    if writing.elapsed() > SLOW_WRITE {
                        interval = self.checkpoints.interval.max(10 * writing.elapsed());
                    }
                }
                Ok(()) if has_more && began.elapsed() > WORTH_KEEPING => return self.write(program),
                outcome => return outcome,
            }
            if is_stopped.into_inner() {
                return Err(Error::Interrupted);
            }
        }
    }
}
