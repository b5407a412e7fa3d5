//! Keeps other files out of run folders, where they would replace the folder's own or be read as its rows.

use std::path::{Path, PathBuf};

use super::Manifest;
use crate::error::{Error, Result};

/// The summary and the plots that a run folder may hold have names that begin so.
pub const REPORT: &str = "_report";

/// The path with the links and dots of its folders resolved, as far as those exist. Its last name stays as it is.
fn in_resolved_folder(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (absolute.parent(), absolute.file_name()) {
        (Some(folder), Some(name)) => resolved(folder).join(name),
        _ => absolute,
    }
}

/// A path with links and dots resolved, as far as it exists. Two names of one file give the same.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| in_resolved_folder(path))
}

/// The run folder that holds a resolved path, at any depth.
fn enclosing(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| Manifest::is_in(folder))
}

fn is_report_of(folder: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // Dask and DuckDB take every `.parquet` file under a folder for its rows.
    file.parent() == Some(folder) && name.starts_with(REPORT) && !name.ends_with(".parquet")
}

/// Refuses an output that would land in any run folder, or in the `planned` one, which may not have been started.
pub fn refuse_file_in_a_folder(file: &Path, planned: Option<&Path>) -> Result<()> {
    let planned = planned.map(resolved);
    // A link in a folder, and a link into one.
    for place in [in_resolved_folder(file), resolved(file)] {
        let folder = planned.as_deref().filter(|folder| place.starts_with(folder)).or(enclosing(&place));
        if let Some(folder) = folder
            && !is_report_of(folder, &place)
        {
            return Err(Error::Input(format!(
                "{} would be taken for a part of the run folder {}: put it outside",
                file.display(),
                folder.display()
            )));
        }
    }
    Ok(())
}

pub(super) fn refuse_nested_folder(new: &Path) -> Result<()> {
    match enclosing(&resolved(new)) {
        Some(outer) => Err(Error::Input(format!(
            "{} is inside the run folder {}, and would be taken for a part of it: put it outside",
            new.display(),
            outer.display()
        ))),
        None => Ok(()),
    }
}
