//! Finds the tables of paths and hits that an earlier run left beside a table which is about to be replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::beside;
use crate::formats::{Fingerprint, TableFormat, TableHeader};

/// The part of a result table's provenance that lists the tables which were written with it.
#[derive(Default, Serialize, Deserialize)]
pub struct SideTables {
    /// By `paths`, or by the event's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub side_tables: BTreeMap<String, Fingerprint>,
}

impl SideTables {
    fn recorded_for(table: &Path, header: &TableHeader) -> Option<Self> {
        if let Some(about) = &header.about {
            return serde_json::from_str(about).ok();
        }
        let files = [table.with_extension("about.json"), table.with_extension("json")];
        let file = File::open(files.iter().find(|file| file.is_file())?).ok()?;
        serde_json::from_reader(BufReader::new(file)).ok()
    }
}

/// A file with the name of one of the earlier table's side tables.
pub struct SideFile {
    pub path: PathBuf,
    recorded: Option<Fingerprint>,
}

impl SideFile {
    /// Whether it is that side table as the earlier run wrote it, and the user has not protected it.
    pub fn is_disposable(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|file| file.is_file() && !file.permissions().readonly())
            && self.recorded.is_some_and(|fingerprint| fingerprint.matches(&self.path))
    }
}

pub fn side_files(table: &Path, format: TableFormat) -> Vec<SideFile> {
    let header = TableHeader::read(table, format);
    let recorded = header.as_ref().and_then(|header| SideTables::recorded_for(table, header));
    let recorded = recorded.unwrap_or_default().side_tables;
    let mut names = BTreeSet::from(["paths"]);
    names.extend(recorded.keys().map(String::as_str));
    // Earlier versions recorded none.
    let columns = header.iter().flat_map(|header| &header.columns);
    names.extend(columns.filter_map(|column| column.strip_suffix("_count")));
    // Another program's files can have any text in them.
    names.retain(|name| !name.contains(std::path::is_separator));
    let mut files = Vec::new();
    for name in names {
        let path = beside(table, name);
        if path.is_file() {
            files.push(SideFile { path, recorded: recorded.get(name).copied() });
        }
    }
    files
}
