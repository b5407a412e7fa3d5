//! An ensemble's table, given as values.

use std::sync::Arc;

use super::parquet::MOST_CELLS;
use crate::error::{Error, Result};
use crate::expr::normalize;

/// Columns of equal length, with their names.
#[derive(Clone, Default)]
pub struct Columns {
    pub names: Vec<String>,
    pub values: Arc<Vec<Vec<f64>>>,
}

impl Columns {
    /// `None` if there are none. A column of one value serves every row.
    pub fn new(columns: Vec<(String, Vec<f64>)>) -> Result<Option<Self>> {
        let (names, mut values): (Vec<String>, Vec<Vec<f64>>) = columns.into_iter().unzip();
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
                None if rows * names.len() > MOST_CELLS => format!("a table has at most {MOST_CELLS} cells"),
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

    /// Whether two names give the same input, as `x'` and `x_dot_start` do.
    pub fn are_same(a: &str, b: &str) -> bool {
        let plain = |name: &str| normalize(name.strip_suffix("_start").unwrap_or(name)).replace('\'', "_dot");
        plain(a) == plain(b)
    }

    pub fn to_pairs(&self) -> Vec<(String, Vec<f64>)> {
        self.names.iter().cloned().zip(self.values.iter().cloned()).collect()
    }

    /// As a file that reads back exactly.
    pub fn to_csv(&self) -> String {
        let row = |row: usize| {
            self.values.iter().map(|column| format!("{:?}", column[row])).collect::<Vec<_>>().join(",") + "\n"
        };
        std::iter::once(self.names.join(",") + "\n").chain((0..self.rows()).map(row)).collect()
    }
}
