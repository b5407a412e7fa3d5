//! Values that have no place in any text: those from a program, and those of a stored study.

use serde_json::Value as Json;

use crate::error::{Error, Result};

/// Whole numbers below this are written without a point. All of them are exact in f64.
const MAX_WHOLE: f64 = 1e15;

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Number(f64),
    Text(String),
    Array(Vec<Literal>),
    /// The order of the entries is that of axes, components and columns.
    Table(Vec<(String, Literal)>),
}

/// The number as an integer, if that is how it is written.
pub(super) fn as_whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < MAX_WHOLE).then_some(number as i64)
}

impl Literal {
    pub const EMPTY_TABLE: Self = Self::Table(Vec::new());

    pub(super) fn finite(&self) -> Option<f64> {
        match *self {
            Self::Number(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }

    /// A table's entry, which is added as an empty table if it is missing. `None` if this is no table.
    pub fn entry(&mut self, name: &str) -> Option<&mut Literal> {
        let Self::Table(entries) = self else { return None };
        let position = entries.iter().position(|(known, _)| known == name).unwrap_or(entries.len());
        if position == entries.len() {
            entries.push((name.to_owned(), Self::EMPTY_TABLE));
        }
        Some(&mut entries[position].1)
    }

    /// As manifests, summaries and packed studies hold it.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Bool(truth) => Json::from(*truth),
            Self::Number(number) => as_whole(*number).map_or(Json::from(*number), Json::from),
            Self::Text(text) => Json::from(text.as_str()),
            Self::Array(items) => items.iter().map(Self::to_json).collect(),
            Self::Table(entries) => {
                entries.iter().map(|(name, entry)| (name.clone(), entry.to_json())).collect()
            }
        }
    }

    pub fn from_json(json: &Json) -> Result<Self> {
        Self::from_json_at(json, "")
    }

    fn from_json_at(json: &Json, key: &str) -> Result<Self> {
        Ok(match json {
            Json::Null => return Err(Error::Input(format!("the stored study is damaged: `{key}` is null"))),
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(items) => {
                Self::Array(items.iter().map(|item| Self::from_json_at(item, key)).collect::<Result<_>>()?)
            }
            Json::Object(entries) => {
                let mut table = Vec::new();
                for (name, entry) in entries {
                    table.push((name.clone(), Self::from_json_at(entry, &super::joined(key, name))?));
                }
                Self::Table(table)
            }
        })
    }
}
