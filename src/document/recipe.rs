//! A study with all its files, to be stored in a run folder or sent to another machine.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::NamedColumns;
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Recipe {
    /// What its output files are called by default.
    pub name: String,
    /// Its sections with all overrides applied, as manifests and summaries hold them.
    pub study: serde_json::Value,
    /// By [`file_label`](super::file_label).
    pub files: BTreeMap<String, Bytes>,
}

/// A study as bytes: a line of JSON, then its files, then its arrays as little-endian f64.
pub struct Packed {
    pub recipe: Recipe,
    pub arrays: NamedColumns,
    /// They are kept, since they point into text that is not.
    pub warnings: Vec<String>,
}

const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    name: String,
    study: serde_json::Value,
    warnings: Vec<String>,
    /// Each with its length in bytes.
    files: Vec<(String, usize)>,
    columns: Vec<(String, usize)>,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::Input(format!("these bytes are not a whole study: {why}"))
}

impl Packed {
    pub fn into_bytes(self) -> Vec<u8> {
        let Recipe { name, study, files } = self.recipe;
        let header = Header {
            format: FORMAT,
            name,
            study,
            warnings: self.warnings,
            files: files.iter().map(|(label, bytes)| (label.clone(), bytes.len())).collect(),
            columns: self
                .arrays
                .iter()
                .map(|(name, values)| (name.clone(), size_of_val(&values[..])))
                .collect(),
        };
        let mut bytes = format!("{}\n", serde_json::json!(header)).into_bytes();
        for file in files.values() {
            bytes.extend_from_slice(file);
        }
        for (_, values) in &self.arrays {
            bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let header_length = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let (line, mut rest) = bytes.split_at(header_length);
        let header: Header = serde_json::from_slice(line).map_err(damaged)?;
        if header.format > FORMAT {
            return Err(damaged("a later version wrote them"));
        }
        let mut take = |length: usize| rest.split_off(..length).ok_or_else(|| damaged("they end early"));
        let mut files = BTreeMap::new();
        for (label, length) in header.files {
            files.insert(label, Bytes::copy_from_slice(take(length)?));
        }
        let mut arrays = Vec::new();
        for (name, length) in header.columns {
            let (numbers, _) = take(length)?.as_chunks();
            arrays.push((name, numbers.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()));
        }
        let mut recipe = Recipe { name: header.name, study: header.study, files };
        if header.format == 1 {
            recipe = recipe.migrated_from_format_1();
        }
        Ok(Self { recipe, arrays, warnings: header.warnings })
    }
}
