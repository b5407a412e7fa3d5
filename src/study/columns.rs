//! An ensemble's table, given as values.
//!
//! In the study, a mark stands for each column. So setting or removing that key is all it takes to drop the column.

use std::sync::Arc;

use super::document::{Item, Value};
use crate::error::{Error, Result};
use crate::formats::{MAX_CELLS, csv};

/// The key of the mark, as in `x = { array = true }`.
pub const MARK: &str = "array";

pub type Pairs = Vec<(String, Vec<f64>)>;

#[derive(Default)]
pub struct Given {
    /// By the name of the entry that has the mark. A later one replaces an earlier.
    pub marked: Pairs,
    /// Named as a file's columns are. They get their marks when the study is read.
    pub loose: Pairs,
}

/// Columns of equal length, with the names of their entries.
#[derive(Clone, Default)]
pub struct Columns {
    pub names: Vec<String>,
    pub values: Arc<Vec<Vec<f64>>>,
}

impl Columns {
    /// Those of the pool that the document has marks for, if any. A column of one value serves every row.
    pub fn marked(document: &Item, mut pool: Pairs) -> Result<Option<Self>> {
        let entries = [document.section("parameters")?, document.section("initial")?];
        let is_marked = |item: &&Item| matches!(item.get(MARK), Some(Item { value: Value::Truth(true), .. }));
        let take = |item: &Item| Some(pool.remove(pool.iter().rposition(|(name, _)| *name == item.name)?));
        let (names, mut values): (Vec<String>, Vec<Vec<f64>>) =
            entries.into_iter().flatten().filter(is_marked).filter_map(take).unzip();
        let Some(longest) = (0..names.len()).max_by_key(|&k| values[k].len()) else { return Ok(None) };
        let rows = values[longest].len();
        for (name, column) in names.iter().zip(&mut values) {
            let why = match column.iter().position(|value| !value.is_finite()) {
                Some(k) => format!(
                    "`{name}` is {} at position {k}, counted from 0: expected a finite number",
                    column[k]
                ),
                None if column.is_empty() => format!("`{name}` has no values"),
                None if ![1, rows].contains(&column.len()) => {
                    format!("`{name}` has {} values, but `{}` has {rows}", column.len(), names[longest])
                }
                None if rows * names.len() > MAX_CELLS => format!("a table has at most {MAX_CELLS} cells"),
                None => {
                    column.resize(rows, column[0]);
                    continue;
                }
            };
            return Err(Error::Input(why));
        }
        Ok(Some(Self { names, values: Arc::new(values) }))
    }

    pub fn rows(&self) -> usize {
        self.values[0].len()
    }

    pub fn to_pairs(&self) -> Pairs {
        self.names.iter().cloned().zip(self.values.iter().cloned()).collect()
    }

    /// As a file that reads back exactly.
    pub fn to_csv(&self) -> Vec<u8> {
        csv::reals_to_bytes(&self.names, &self.values)
    }
}
