//! A study as bytes that another machine can read: a line of JSON, then its files, then its columns.

use serde::{Deserialize, Serialize};

use super::{Given, Origin, Recipe, Study};
use crate::error::{Error, Result};

const FORMAT: u32 = 1;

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

impl Study {
    pub fn pack(&self) -> Vec<u8> {
        let (Recipe { name, study, files }, columns) =
            (self.recipe.clone(), self.given.clone().unwrap_or_default());
        let header = Header {
            format: FORMAT,
            name,
            study,
            warnings: self.warnings.clone(),
            files: files.iter().map(|(label, bytes)| (label.clone(), bytes.len())).collect(),
            columns: columns
                .names
                .into_iter()
                .zip(columns.values.iter().map(|values| 8 * values.len()))
                .collect(),
        };
        let mut bytes = format!("{}\n", serde_json::json!(header)).into_bytes();
        files.values().for_each(|file| bytes.extend_from_slice(file));
        bytes.extend(columns.values.iter().flatten().flat_map(|value| value.to_le_bytes()));
        bytes
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let refuse =
            |why: &dyn std::fmt::Display| Error::Input(format!("these bytes are not a whole study: {why}"));
        let (line, mut rest) =
            bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let header: Header = serde_json::from_slice(line).map_err(|why| refuse(&why))?;
        if header.format > FORMAT {
            return Err(refuse(&"a later version wrote them"));
        }
        let mut take = |(name, length): (String, usize)| {
            Ok((name, rest.split_off(..length).ok_or_else(|| refuse(&"they end early"))?))
        };
        let files = header
            .files
            .into_iter()
            .map(&mut take)
            .map(|file: Result<_>| file.map(|(label, bytes)| (label, bytes.to_vec().into())));
        let recipe = Recipe { name: header.name, study: header.study, files: files.collect::<Result<_>>()? };
        let numbers = |(name, bytes): (String, &[u8])| {
            (name, bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect())
        };
        let columns =
            header.columns.into_iter().map(|column| take(column).map(numbers)).collect::<Result<_>>()?;
        Ok(Self {
            warnings: header.warnings,
            ..Self::read(&Origin::Recipe(recipe), &[], Given { marked: columns, loose: Vec::new() })?
        })
    }
}
