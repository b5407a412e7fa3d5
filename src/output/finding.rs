//! Small tables that a search makes of a whole run, such as its periodic orbits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::formats::{Cells, PendingFile, TableFormat};

/// [`Cells`] as JSON can hold them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredCells {
    Integer(Vec<i64>),
    Number(Vec<Option<f64>>),
    Word { codes: Vec<u32>, words: Vec<String> },
}

/// Named columns of equal length.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    columns: Vec<(String, StoredCells)>,
}

/// What some searches have found, and what they have to say of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Each name tells the table's file from that of the result table, as in `out.orbits.csv`.
    pub tables: BTreeMap<String, Finding>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn add(&mut self, name: &str, table: Finding) {
        self.tables.insert(name.to_owned(), table);
    }

    pub fn get(&self, name: &str) -> Option<&Finding> {
        self.tables.get(name)
    }

    pub fn merge(&mut self, other: Self) {
        self.tables.extend(other.tables);
        self.warnings.extend(other.warnings);
    }
}

impl Finding {
    pub fn add(&mut self, name: &str, cells: Cells) {
        let stored = match cells {
            Cells::Whole(values) => StoredCells::Integer(values),
            Cells::Real(values) => {
                StoredCells::Number(values.iter().map(|&value| value.is_finite().then_some(value)).collect())
            }
            Cells::Label(codes, words) => StoredCells::Word { codes, words },
        };
        self.columns.push((name.to_owned(), stored));
    }

    pub fn add_integers(&mut self, name: &str, values: impl IntoIterator<Item = usize>) {
        self.add(name, Cells::Whole(values.into_iter().map(|value| value as i64).collect()));
    }

    /// NaN is an empty cell.
    pub fn add_numbers(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        self.add(name, Cells::Real(values.into_iter().collect()));
    }

    /// `codes` are positions in `words`.
    pub fn add_words(&mut self, name: &str, words: &[&str], codes: impl IntoIterator<Item = usize>) {
        let words = words.iter().map(|&word| word.to_owned()).collect();
        self.add(name, Cells::Label(codes.into_iter().map(|code| code as u32).collect(), words));
    }

    pub fn header(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn cells(&self) -> Vec<Cells<'static>> {
        let cells = |stored: &StoredCells| match stored {
            StoredCells::Integer(values) => Cells::Whole(values.clone()),
            StoredCells::Number(values) => {
                Cells::Real(values.iter().map(|value| value.unwrap_or(f64::NAN)).collect())
            }
            StoredCells::Word { codes, words } => Cells::Label(codes.clone(), words.clone()),
        };
        self.columns.iter().map(|(_, stored)| cells(stored)).collect()
    }

    /// Whether it is a table at all. One that was read from a damaged file may not be.
    pub fn is_sound(&self) -> bool {
        let cells = self.cells();
        let has_words = |column: &Cells| match column {
            Cells::Label(codes, words) => codes.iter().all(|&code| (code as usize) < words.len()),
            _ => true,
        };
        !cells.is_empty() && cells.iter().all(|column| column.rows() == cells[0].rows() && has_words(column))
    }

    /// Empty unless the table has such a numeric column.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        match self.columns.iter().find(|(known, _)| known == name) {
            Some((_, StoredCells::Integer(values))) => values.iter().map(|&value| value as f64).collect(),
            Some((_, StoredCells::Number(values))) => {
                values.iter().map(|value| value.unwrap_or(f64::NAN)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Empty unless the table has such a column of words.
    pub fn words(&self, name: &str) -> Vec<&str> {
        match self.columns.iter().find(|(known, _)| known == name) {
            Some((_, StoredCells::Word { codes, words })) => {
                codes.iter().map(|&code| words[code as usize].as_str()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `about` is JSON that says what made the table. Returns the file, ready to be published.
    pub fn write(&self, format: TableFormat, file: PendingFile, about: &str) -> Result<PendingFile> {
        let cells = self.cells();
        let mut writer = format.writer(file, &self.header(), &cells)?;
        if cells[0].rows() > 0 {
            writer.write(&cells)?;
        }
        writer.finish(about)
    }
}
