//! The names of a study's files, for a copy of it that lies in another folder.

use std::path::Path;

use super::sections::recordings::is_given;
use crate::document::{Item, Value};

fn names_a_file(item: &Item) -> bool {
    let is_in = |section: &str| item.key.starts_with(section);
    ["system.urdf", "ensemble.table"].contains(&item.key.as_str())
        || is_in("fit.data")
        || (item.name == "file" && (is_in("signals.") || is_in("plot")))
}

/// Makes the names of files absolute, unless they lead from `folder` to the same files as they are.
pub fn relocate(item: &mut Item, folder: Option<&Path>) {
    if let Value::Table(entries) | Value::Array(entries) = &mut item.value {
        for entry in entries {
            relocate(entry, folder);
        }
    } else if names_a_file(item)
        && let (Ok(written), Ok(path)) = (item.text(), item.path())
        && !is_given(written)
        && let Ok(path) = path.canonicalize()
        && folder.and_then(|folder| folder.join(written).canonicalize().ok()).as_ref() != Some(&path)
    {
        item.value = Value::Text(path.display().to_string());
    }
}
