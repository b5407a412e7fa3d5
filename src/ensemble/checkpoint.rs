//! Trajectories that are saved in mid-flight, so that a long chunk outlives its process.
//!
//! A file holds one kernel's memory on one model of device. Any other run ignores it, and starts those trajectories over.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::sampling::Inputs;

pub struct Checkpoints {
    /// No other process may write there.
    pub folder: PathBuf,
    pub interval: Duration,
}

/// Of everything that the saved memory depends on.
pub fn key(kernel_and_device: u32, fields: &[Vec<f64>]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(kernel_and_device);
    fields.iter().for_each(|column| hasher.update(bytemuck::cast_slice(column)));
    hasher.finalize()
}

fn checksum(key: u32, memory: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(key);
    hasher.update(memory);
    hasher.finalize().to_le_bytes()
}

impl Checkpoints {
    fn path(&self, inputs: &Inputs) -> PathBuf {
        self.folder.join(format!("{}+{}", inputs.indices[0], inputs.len()))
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

    pub fn read(&self, inputs: &Inputs, key: u32) -> Option<Vec<u8>> {
        let mut memory = std::fs::read(self.path(inputs)).ok()?;
        let stated = memory.split_off(memory.len().checked_sub(4)?);
        (stated == checksum(key, &memory)).then_some(memory)
    }

    pub fn write(&self, inputs: &Inputs, key: u32, memory: &[u8]) -> Result<()> {
        let write = || {
            let mut draft = tempfile::Builder::new()
                .prefix(".")
                .make_in(&self.folder, |path| std::fs::File::create_new(path))?;
            draft.write_all(memory)?;
            draft.write_all(&checksum(key, memory))?;
            draft.as_file().sync_all()?;
            draft.persist(self.path(inputs)).map(drop).map_err(|why| why.error)
        };
        write().map_err(|why| {
            Error::Run(format!("cannot write a checkpoint in {}: {why}", self.folder.display()))
        })
    }

    /// Every part is safe elsewhere.
    pub fn clear(&self) {
        self.names().for_each(|name| drop(std::fs::remove_file(self.folder.join(name))));
    }

    /// The trajectories are safe elsewhere. A file that stays does no harm.
    pub fn discard(&self, inputs: &Inputs) {
        let is_among = |name: &String| {
            let first = name.split('+').next().and_then(|first| first.parse().ok());
            first.is_some_and(|first: u64| inputs.indices.binary_search(&first).is_ok())
        };
        self.names().filter(is_among).for_each(|name| drop(std::fs::remove_file(self.folder.join(name))));
    }
}
