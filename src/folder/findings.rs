//! What the searches of a job have left in a folder.

use serde::{Deserialize, Serialize};

use super::{Folder, draft_of};
use crate::error::Result;
use crate::formats::PendingFile;
use crate::output::{Finding, Findings};

const FILE: &str = "_findings.json";

#[derive(Serialize, Deserialize)]
struct Record {
    run: u32,
    #[serde(flatten)]
    findings: Findings,
}

impl Folder {
    /// They replace those that it has.
    pub fn store_findings(&self, findings: &Findings) -> Result<()> {
        let record = Record { run: self.digest, findings: findings.clone() };
        let text = format!("{}\n", serde_json::json!(record));
        PendingFile::publish(vec![draft_of(self.drafts(), &self.path.join(FILE), text.as_bytes())?]).map(drop)
    }

    /// Empty also if the record cannot be read. The next job then searches again.
    pub fn stored_findings(&self) -> Findings {
        let bytes = std::fs::read(self.path.join(FILE)).unwrap_or_default();
        let record = serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.run == self.digest);
        let findings = record.map(|record| record.findings);
        findings.filter(|findings| findings.tables.values().all(Finding::is_sound)).unwrap_or_default()
    }
}
