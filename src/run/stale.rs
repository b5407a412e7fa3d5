//! Finds the tables of paths and hits that an earlier run left beside a table which is about to be replaced.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::beside;
use crate::formats::{TableFormat, TableHeader};

const PATHS: &str = "paths";

/// A file with the name of one of the earlier table's side tables.
pub struct SideFile {
    pub path: PathBuf,
    /// Whether it is that side table, as the earlier run wrote it.
    pub is_ours: bool,
}

/// The result table that an earlier run wrote.
struct EarlierTable {
    header: TableHeader,
    /// When a CSV's provenance was written, which was after all of its tables.
    finished: Option<SystemTime>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl EarlierTable {
    fn read(path: &Path, format: TableFormat) -> Option<Self> {
        let header = TableHeader::read(path, format)?;
        let provenance = [path.with_extension("about.json"), path.with_extension("json")];
        Some(Self { header, finished: provenance.iter().find_map(|file| modified(file)) })
    }

    fn events(&self) -> impl Iterator<Item = &str> {
        let counted = self.header.columns.iter().filter_map(|column| column.strip_suffix("_count"));
        // Another program's table can have any text in its header.
        counted.filter(|name| !name.contains(std::path::is_separator))
    }

    /// The first columns of a side table: the inputs, `hit` for hits, `t`, and the state's first component.
    fn leading_columns(&self, name: &str) -> Option<Vec<String>> {
        let columns = &self.header.columns;
        let position = |wanted: &str| columns.iter().position(|column| column == wanted);
        let mut leading = columns[..position("status")?].to_vec();
        if name != PATHS {
            leading.push("hit".to_owned());
        }
        leading.push("t".to_owned());
        leading.push(columns.get(position("steps")? + 1)?.clone());
        Some(leading)
    }

    fn has_side_table(&self, name: &str, path: &Path, format: TableFormat) -> bool {
        let Some(side) = TableHeader::read(path, format) else { return false };
        let is_edited = format == TableFormat::Csv && modified(path) > self.finished;
        side.about == self.header.about
            && self.leading_columns(name).is_some_and(|leading| side.columns.starts_with(&leading))
            && !is_edited
            && !path.is_symlink()
    }
}

pub fn side_files(table: &Path, format: TableFormat) -> Vec<SideFile> {
    let earlier = EarlierTable::read(table, format);
    let mut names = vec![PATHS];
    if let Some(earlier) = &earlier {
        names.extend(earlier.events());
    }
    let mut files = Vec::new();
    for name in names {
        let path = beside(table, name);
        if path.is_file() {
            let is_ours = earlier.as_ref().is_some_and(|earlier| earlier.has_side_table(name, &path, format));
            files.push(SideFile { path, is_ours });
        }
    }
    files
}
