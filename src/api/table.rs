//! Results as named columns.

use std::borrow::Cow;
use std::sync::Arc;

use crate::ensemble::Chunk;
use crate::error::{Error, Result};
use crate::formats::Cells;
use crate::hint::Hint;
use crate::output;
use crate::problem;
use crate::run::InMemoryRun;

/// Named columns of equal length, the same as in a `.csv` output.
pub struct Table {
    chunk: Arc<Chunk>,
    names: Vec<String>,
    columns: Vec<Stored>,
}

enum Stored {
    /// In the chunk, which saves a copy.
    Shared(problem::Column),
    Own(Cells<'static>),
}

/// The cells of one column.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Quantities. NaN is an empty cell, such as the time of an event that never happened.
    Numbers(&'a [f64]),
    /// `index`, `sample`, `steps`, `hit`, the counts of events, and a cell's `count` and `failed`.
    Integers(&'a [i64]),
    /// `status` and `stopped_by`.
    Labels {
        /// Each cell's position in `words`.
        codes: &'a [u32],
        /// The empty word is an empty cell.
        words: &'a [String],
    },
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table").field("names", &self.names).field("rows", &self.rows()).finish()
    }
}

impl Table {
    pub(super) fn new(run: &InMemoryRun, table: output::Table) -> Self {
        let problem = &run.plan.main.problem;
        let chunk = &run.rows;
        let results = problem.columns();
        let stored = |(k, cells): (usize, Cells)| match cells {
            Cells::Real(Cow::Borrowed(_)) if table == output::Table::Ends => Stored::Shared(results[k].1),
            Cells::Real(values) => Stored::Own(Cells::Real(values.into_owned().into())),
            Cells::Whole(values) => Stored::Own(Cells::Whole(values)),
            Cells::Label(codes, words) => Stored::Own(Cells::Label(codes, words)),
        };
        let columns = table.cells(problem, chunk, 0..chunk.inputs.len()).into_iter().enumerate().map(stored);
        let filter = &run.plan.columns;
        Self {
            chunk: chunk.clone(),
            names: filter.apply(problem, table, table.header(problem)),
            columns: filter.apply(problem, table, columns.collect()),
        }
    }

    pub(super) fn of_finding(run: &InMemoryRun, rows: &output::Finding) -> Self {
        Self {
            chunk: run.rows.clone(),
            names: rows.header(),
            columns: rows.cells().into_iter().map(Stored::Own).collect(),
        }
    }

    pub(super) fn of_cells(run: &InMemoryRun) -> Self {
        let table = output::CellTable::new(&run.plan.main.problem, &run.plan.columns);
        let names = table.header();
        let columns = table.of_all(&run.rows).into_iter().map(Stored::Own).collect();
        Self { chunk: run.rows.clone(), names, columns }
    }

    /// The columns' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.columns[0] {
            Stored::Shared(_) => self.chunk.inputs.len(),
            Stored::Own(cells) => cells.rows(),
        }
    }

    /// A column of any kind.
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let k = position("column", name, self.names.iter().map(String::as_str))?;
        Ok(match &self.columns[k] {
            Stored::Shared(column) => Column::Numbers(column.values(&self.chunk.inputs, &self.chunk.ends)),
            Stored::Own(Cells::Real(values)) => Column::Numbers(values),
            Stored::Own(Cells::Whole(values)) => Column::Integers(values),
            Stored::Own(Cells::Label(codes, words)) => Column::Labels { codes, words },
        })
    }

    /// A column of [quantities](Column::Numbers).
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        let Column::Numbers(values) = self.column(name)? else { return Err(other_kind(name, "numbers")) };
        Ok(values)
    }

    /// A column of [counts](Column::Integers).
    pub fn integers(&self, name: &str) -> Result<&[i64]> {
        let Column::Integers(values) = self.column(name)? else { return Err(other_kind(name, "integers")) };
        Ok(values)
    }

    /// A column of [words](Column::Labels).
    pub fn labels(&self, name: &str) -> Result<Vec<&str>> {
        let Column::Labels { codes, words } = self.column(name)? else {
            return Err(other_kind(name, "labels"));
        };
        Ok(codes.iter().map(|&code| words[code as usize].as_str()).collect())
    }
}

fn other_kind(name: &str, wanted: &str) -> Error {
    Error::Input(format!(
        "`{name}` does not hold {wanted}: counts are `integers`, words `labels`, and the rest `numbers`"
    ))
}

/// Where a name stands among those of some kind of thing.
pub(super) fn position<'n>(
    kind: &str,
    name: &str,
    names: impl Iterator<Item = &'n str> + Clone,
) -> Result<usize> {
    names.clone().position(|known| known == name).ok_or_else(|| {
        let hint =
            Hint::nearest(name, names.clone()).or_list("expected one of", names).or("the study has none");
        Error::Input(format!("there is no {kind} `{name}`{hint}"))
    })
}
