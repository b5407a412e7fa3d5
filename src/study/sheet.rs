//! A table of numbers in text, as spreadsheets, loggers, pandas and NumPy save it.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::dialect::{Layout, cells, number, split};
use super::document::Item;
use super::source::{Place, Source};
use crate::error::{Error, Result};
use crate::expr::{nearest, normalize};

/// The rows that one thread reads at a time.
const PIECE: usize = 1 << 14;

pub struct Sheet {
    source: Arc<Source>,
    /// Empty if the file has only numbers.
    pub header: Vec<String>,
    /// A column of words that no row may leave empty.
    pub required: Option<usize>,
    /// The bytes of the header's line, and of each row's.
    heading: Range<usize>,
    rows: Vec<Range<usize>>,
    delimiter: char,
}

/// Some rows' numbers.
#[derive(Default)]
struct Piece {
    columns: Vec<Vec<f64>>,
    /// The row and column of the first cell with each mark, and whether some can only be decimal.
    point: Option<(usize, usize)>,
    comma: Option<(usize, usize)>,
    is_decimal: bool,
}

/// Whether a mark could stand between thousands, as in 1,250.
fn may_be_grouped(cell: &str, mark: char) -> bool {
    cell.trim_start_matches(['-', '−', '+']).split_once(mark).is_some_and(|(head, tail)| {
        (1..=3).contains(&head.len())
            && !head.starts_with('0')
            && tail.len() == 3
            && tail.bytes().all(|c| c.is_ascii_digit())
    })
}

impl Sheet {
    /// `is_wanted` knows some of the names that the header is expected to hold.
    pub fn new(source: Source, is_wanted: impl Fn(&str) -> bool) -> Self {
        let Layout { header, heading, rows, delimiter } = Layout::find(&source.text, is_wanted);
        Self { source: Arc::new(source), header, required: None, heading, rows, delimiter }
    }

    pub fn place(&self, row: usize) -> Place {
        Place { source: self.source.clone(), span: self.rows[row].clone() }
    }

    pub fn heading(&self) -> Place {
        Place { source: self.source.clone(), span: self.heading.clone() }
    }

    /// The position of the column that `item` names, or numbers from 1.
    pub fn position(&self, item: &Item) -> Result<usize> {
        if let super::document::Value::Number(number @ 1.0..) = item.value {
            return (number.fract() == 0.0)
                .then_some(number as usize - 1)
                .ok_or_else(|| item.expected("a whole number"));
        }
        let (wanted, file) = (normalize(item.text()?.trim()), &self.source.name);
        let is_exact = self.header.contains(&wanted);
        let fits = |name: &String| {
            if is_exact { *name == wanted } else { name.to_lowercase() == wanted.to_lowercase() }
        };
        match (0..self.header.len()).filter(|&k| fits(&self.header[k])).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] if self.header.is_empty() => {
                Err(item.error(format!("{file} has no header: give the column's number, from 1")))
            }
            [] => {
                let advice = nearest(&wanted, self.header.iter().map(String::as_str));
                let advice = advice.map_or(format!("it has {}", self.header.join(", ")), |near| {
                    format!("did you mean `{near}`?")
                });
                Err(item.error(format!("{file} has no column `{wanted}`: {advice}")))
            }
            _ => Err(item
                .error(format!("{file} has several columns `{wanted}`: give the column's number, from 1"))),
        }
    }

    /// The one that is called so, or else the first that has a name: pandas saves row numbers under none.
    pub fn time_column(&self) -> usize {
        let is_time = |name: &String| {
            let word = name.to_lowercase().split(|c: char| !c.is_alphanumeric()).next().map(str::to_owned);
            matches!(word.as_deref(), Some("t" | "time" | "timestamp"))
        };
        self.header
            .iter()
            .position(is_time)
            .or(self.header.iter().position(|name| !name.is_empty()))
            .unwrap_or(0)
    }

    fn error(&self, (row, k): (usize, usize), why: &str) -> Error {
        let name = self
            .header
            .get(k)
            .filter(|name| !name.is_empty())
            .map_or((k + 1).to_string(), |name| format!("`{name}`"));
        self.place(row).error(&format!("row {}, column {name}: {why}", self.place(row).line()))
    }

    /// Whether any row has something in this column.
    pub fn is_used(&self, k: usize) -> bool {
        self.rows.iter().any(|span| {
            cells(&self.source.text[span.clone()], self.delimiter).get(k).is_some_and(|cell| !cell.is_empty())
        })
    }

    /// Whether the column begins with numbers that could not be those of rows.
    pub fn has_fractions(&self, k: usize) -> bool {
        self.rows.iter().take(100).any(|span| {
            let cells = cells(&self.source.text[span.clone()], self.delimiter);
            cells.get(k).and_then(|cell| number(cell)).is_some_and(|value| value.fract() != 0.0)
        })
    }

    fn read(&self, rows: Range<usize>, wanted: &[usize]) -> Result<Piece> {
        let (mut piece, mut cells) = (
            Piece { columns: vec![Vec::with_capacity(rows.len()); wanted.len()], ..Piece::default() },
            Vec::new(),
        );
        for row in rows {
            let line = &self.source.text[self.rows[row].clone()];
            split(line, self.delimiter, &mut cells);
            // Between spaces, a missing cell would shift the rest.
            if !self.header.is_empty()
                && (cells.len() > self.header.len()
                    || (self.delimiter == ' ' && (1..self.header.len()).contains(&cells.len())))
            {
                let why = format!("it has {} cells, but the header names {}", cells.len(), self.header.len());
                return Err(self.error((row, cells.len().min(self.header.len())), &why));
            }
            if let Some(k) = self.required.filter(|&k| cells.get(k).is_none_or(|cell| cell.is_empty())) {
                return Err(self.error((row, k), "the cell is empty"));
            }
            for (column, &k) in piece.columns.iter_mut().zip(wanted) {
                let cell = cells.get(k).map_or("", |cell| &**cell);
                let why = || {
                    if cell.is_empty() {
                        "the cell is empty".to_owned()
                    } else {
                        format!("expected a number, found {:?}", cell.chars().take(40).collect::<String>())
                    }
                };
                column.push(number(cell).ok_or_else(|| self.error((row, k), &why()))?);
                if cell.contains(',') {
                    piece.comma.get_or_insert((row, k));
                    piece.is_decimal |= self.delimiter == ';' || !may_be_grouped(cell, ',');
                } else if (piece.point.is_none() || !piece.is_decimal) && cell.contains('.') {
                    piece.point.get_or_insert((row, k));
                    // Semicolons come from where commas are decimal, and points stand between thousands.
                    piece.is_decimal |= self.delimiter != ';' || !may_be_grouped(cell, '.');
                }
            }
        }
        Ok(piece)
    }

    pub fn columns(&self, wanted: &[usize]) -> Result<Vec<Vec<f64>>> {
        let firsts = (0..self.rows.len()).into_par_iter().step_by(PIECE);
        let pieces: Vec<Result<Piece>> =
            firsts.map(|first| self.read(first..self.rows.len().min(first + PIECE), wanted)).collect();
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        match (pieces.iter().find_map(|piece| piece.comma), pieces.iter().find_map(|piece| piece.point)) {
            (Some(comma), Some(point)) => Err(self.error(
                comma.max(point),
                "the numbers have both commas and points: remove the separators of thousands",
            )),
            (Some(cell), None) if pieces.iter().all(|piece| !piece.is_decimal) => Err(self.error(
                cell,
                "this comma could be decimal or stand between thousands: save the file with points",
            )),
            (None, Some(cell)) if pieces.iter().all(|piece| !piece.is_decimal) => Err(self.error(
                cell,
                "this point could be decimal or stand between thousands: save the file with commas between its cells",
            )),
            _ => Ok((0..wanted.len())
                .map(|k| pieces.iter().flat_map(|piece| &piece.columns[k]).copied().collect())
                .collect()),
        }
    }
}
