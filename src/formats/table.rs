//! Columns of cells, and the formats that they are written in.

use std::borrow::Cow;

use super::PendingFile;
use super::csv::CsvWriter;
use super::npz::NpzWriter;
use super::parquet::ParquetWriter;
use crate::error::Result;

/// Some rows of one column.
pub enum Cells<'a> {
    Whole(Vec<i64>),
    /// NaN is an empty cell, and none is infinite.
    Real(Cow<'a, [f64]>),
    /// Positions in a list of words, of which "" is an empty cell.
    Label(Vec<u32>, Vec<String>),
}

/// The type of a column's [`Cells`]. The names in quotes are those of a run folder's manifest.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum CellKind {
    #[serde(rename = "integer")]
    Whole,
    #[serde(rename = "number")]
    Real,
    #[serde(rename = "word")]
    Label,
}

impl<'a> Cells<'a> {
    pub fn kind(&self) -> CellKind {
        match self {
            Self::Whole(_) => CellKind::Whole,
            Self::Real(_) => CellKind::Real,
            Self::Label(..) => CellKind::Label,
        }
    }

    /// Infinite values become empty cells.
    pub fn real(values: impl Into<Cow<'a, [f64]>>) -> Self {
        let mut values = values.into();
        // A fold has no early exit, so it is vectorised.
        let has_infinity = values.iter().fold(false, |any, value| any | value.is_infinite());
        if has_infinity {
            for value in values.to_mut() {
                if value.is_infinite() {
                    *value = f64::NAN;
                }
            }
        }
        Self::Real(values)
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Whole(values) => values.len(),
            Self::Real(values) => values.len(),
            Self::Label(codes, _) => codes.len(),
        }
    }
}

/// Writes one table, a block of rows at a time.
pub trait Writer: Send {
    fn write(&mut self, block: &[Cells]) -> Result<()>;

    /// `about` is JSON that says what made the table, for a format that can hold it.
    fn finish(self: Box<Self>, about: &str) -> Result<PendingFile>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum TableFormat {
    Csv,
    Parquet,
    Npz,
}

impl TableFormat {
    /// `kinds` is a block, which may be empty, with the type and the words of each column.
    pub fn writer(self, file: PendingFile, header: &[String], kinds: &[Cells]) -> Result<Box<dyn Writer>> {
        Ok(match self {
            Self::Csv => Box::new(CsvWriter::new(file, header)?),
            Self::Parquet => Box::new(ParquetWriter::new(file, header, kinds)?),
            Self::Npz => Box::new(NpzWriter::new(file, header, kinds)?),
        })
    }
}
