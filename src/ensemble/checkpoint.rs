//! Trajectories that are saved in mid-flight, so that a long chunk outlives its process.
//!
//! A file holds one kernel's memory on one model of device. Any other run ignores it, and starts those trajectories over.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::backend::{Program, Progress};
use crate::error::{Error, Result};
use crate::formats::PendingFile;
use crate::sampling::Indices;

/// Work that is quicker than this is quicker to redo than to save.
const MIN_SAVED_WORK: Duration = Duration::from_millis(20);

/// Checkpoints that take longer than this are spaced out, so that they take at most a tenth of a run.
const SLOW_WRITE: Duration = Duration::from_secs(1);

pub struct Checkpoints {
    /// One job's, unless the file system's locks let a second onto the same shard.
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
    /// `key` is a hash of the kernel, the device and the inputs.
    pub fn of(&self, indices: &Indices, key: u32) -> Checkpoint<'_> {
        let mut hasher = crc32fast::Hasher::new_with_initial(key);
        for run in indices.runs() {
            hasher.update(bytemuck::bytes_of(&[run.start, run.end]));
        }
        let key = hasher.finalize();
        // With the key in the name, a job on another device cannot replace the file between its test and its use.
        let path = self.folder.join(format!("{}+{}+{key:08x}", indices.at(0), indices.len()));
        Checkpoint { checkpoints: self, path, key }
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
        let prefix = format!("{index}+");
        self.names().filter_map(|name| name.strip_prefix(&prefix)?.split_once('+')?.0.parse().ok()).max()
    }

    /// Deletes every checkpoint, once all parts are stored.
    pub fn clear(&self) {
        for name in self.names() {
            drop(std::fs::remove_file(self.folder.join(name)));
        }
    }

    /// Deletes the checkpoints of trajectories that are now stored. A file that stays does no harm.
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
    /// Whether the file is there, whole, and of this batch.
    fn is_sound(&self) -> bool {
        // A second job on the shard may have stored these trajectories, and deleted the file, while it was read.
        self.has_its_checksum().unwrap_or(false) && self.path.exists()
    }

    fn has_its_checksum(&self) -> std::io::Result<bool> {
        let mut file = File::open(&self.path)?;
        let mut stated = [0; 4];
        let mut left = file.metadata()?.len().saturating_sub(stated.len() as u64);
        let mut hasher = crc32fast::Hasher::new_with_initial(self.key);
        let mut buffer = vec![0; 1 << 16];
        while left > 0 {
            let piece = &mut buffer[..left.min(1 << 16) as usize];
            file.read_exact(piece)?;
            hasher.update(piece);
            left -= piece.len() as u64;
        }
        file.read_exact(&mut stated)?;
        Ok(stated == hasher.finalize().to_le_bytes())
    }

    fn write(&self, program: &mut dyn Program) -> Result<()> {
        // The run has begun, so a failure is not the arguments' fault.
        let mut file = PendingFile::drafted_in(Some(&self.checkpoints.folder), &self.path)
            .map_err(|why| Error::Run(why.to_string()))?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.key);
        program.save(&mut |bytes| {
            hasher.update(bytes);
            file.write(bytes)
        })?;
        file.write(&hasher.finalize().to_le_bytes())?;
        PendingFile::publish(vec![file]).map(drop)
    }

    /// Takes the loaded batch to its end. It goes on from the last checkpoint, and writes another now and then, and
    /// when told to stop. `has_more` says that the batch reaches no folder until others have ended too.
    pub fn finish(&self, program: &mut dyn Program, has_more: bool, progress: Progress) -> Result<()> {
        if self.is_sound() {
            program.restore(&self.path)?;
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
                Ok(()) if has_more && began.elapsed() > MIN_SAVED_WORK => return self.write(program),
                outcome => return outcome,
            }
            if is_stopped.into_inner() {
                return Err(Error::Interrupted);
            }
        }
    }
}
