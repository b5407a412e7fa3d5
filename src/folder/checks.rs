//! The checks that jobs have left in a folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Folder, draft_of, entries, is_of_run};
use crate::check::Check;
use crate::ensemble::{DeviceStamp, Shard};
use crate::error::Result;
use crate::formats::PendingFile;

const CHECKS: &str = "_checks";

/// The check of one job.
#[derive(Serialize, Deserialize)]
pub struct CheckRecord {
    run: Option<u32>,
    shard: Shard,
    models: Vec<String>,
    pub check: Check,
}

impl CheckRecord {
    /// A check speaks for the parts of its shard that its models of device made.
    pub fn covers(&self, part: u64, stamp: &DeviceStamp) -> bool {
        self.shard.count > 0 && self.shard.holds(part) && self.models.contains(&stamp.model())
    }
}

impl Folder {
    pub fn store_check(&self, shard: Shard, models: Vec<String>, check: Check) -> Result<()> {
        let models_digest = crc32fast::hash(models.concat().as_bytes());
        // A verdict against the parts has a name of its own, so it stands whatever a later check finds.
        let verdict = if check.disagreement.is_some() { "-disagrees" } else { "" };
        let name = format!("{}-of-{}-{models_digest:08x}{verdict}.json", shard.index, shard.count);
        let record = CheckRecord { run: Some(self.digest), shard, models, check };
        let text = format!("{:#}\n", serde_json::json!(record));
        let file = draft_of(self.drafts(), &self.path.join(CHECKS).join(name), text.as_bytes())?;
        PendingFile::publish(vec![file]).map(drop)
    }

    /// A record that cannot be read leaves its parts unchecked.
    pub fn check_records(&self) -> Vec<CheckRecord> {
        let mut paths: Vec<PathBuf> = entries(&self.path.join(CHECKS)).map(|entry| entry.path()).collect();
        paths.sort();
        let mut records = Vec::new();
        for path in paths {
            if let Ok(bytes) = std::fs::read(path)
                && let Ok(record) = serde_json::from_slice::<CheckRecord>(&bytes)
                && is_of_run(record.run, self.digest)
            {
                records.push(record);
            }
        }
        records
    }
}
