//! Reads columns of numbers, as spreadsheets, loggers, pandas and NumPy save them.

use std::ops::Range;

use rayon::prelude::*;

use super::layout::Layout;
use super::split::{Splitter, number};
use crate::formats::FormatError;

/// The rows that one thread reads at a time.
const PIECE: usize = 1 << 14;

/// A text whose header and rows have been found. Cells are read when their columns are asked for.
pub struct Sheet<'t> {
    text: &'t str,
    layout: Layout,
}

/// A cell's row and column, from 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    row: usize,
    column: usize,
}

/// The points and commas in some numbers, which are decimal marks or stand between thousands.
#[derive(Default)]
struct Marks {
    first_point: Option<Address>,
    first_comma: Option<Address>,
    /// Whether some mark can only be decimal.
    is_decimal: bool,
}

/// Some rows' numbers.
struct Piece {
    columns: Vec<Vec<f64>>,
    marks: Marks,
}

/// Whether a mark could stand between thousands, as in 1,250.
fn may_be_grouped(cell: &str, mark: char) -> bool {
    let Some((head, tail)) = cell.trim_start_matches(['-', '−', '+']).split_once(mark) else {
        return false;
    };
    (1..=3).contains(&head.len())
        && !head.starts_with('0')
        && tail.len() == 3
        && tail.bytes().all(|c| c.is_ascii_digit())
}

/// A row may end before the column.
fn cell<'c>(cells: &[&'c str], column: usize) -> &'c str {
    cells.get(column).copied().unwrap_or("")
}

impl Marks {
    /// Semicolons come from where commas are decimal, and points stand between thousands.
    fn note(&mut self, cell: &str, address: Address, delimiter: char) {
        if cell.contains(',') {
            self.first_comma.get_or_insert(address);
            self.is_decimal |= delimiter == ';' || !may_be_grouped(cell, ',');
        } else if (self.first_point.is_none() || !self.is_decimal) && cell.contains('.') {
            self.first_point.get_or_insert(address);
            self.is_decimal |= delimiter != ';' || !may_be_grouped(cell, '.');
        }
    }

    fn add_later(&mut self, later: &Self) {
        self.first_point = self.first_point.or(later.first_point);
        self.first_comma = self.first_comma.or(later.first_comma);
        self.is_decimal |= later.is_decimal;
    }

    /// The cell that could be read in two ways, if any, and the remedy.
    fn ambiguity(&self) -> Option<(Address, &'static str)> {
        match (self.first_comma, self.first_point) {
            (Some(comma), Some(point)) => Some((
                comma.max(point),
                "the numbers have both commas and points: remove the separators of thousands",
            )),
            (Some(comma), None) if !self.is_decimal => Some((
                comma,
                "this comma could be decimal or stand between thousands: save the file with points",
            )),
            (None, Some(point)) if !self.is_decimal => Some((
                point,
                "this point could be decimal or stand between thousands: \
                 save the file with commas between its cells",
            )),
            _ => None,
        }
    }
}

impl<'t> Sheet<'t> {
    /// `is_wanted` knows some of the names that the header is expected to hold, which tells it from a title.
    pub fn new(text: &'t str, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self { text, layout: Layout::find(text, &is_wanted) }
    }

    /// Empty if the file has only numbers.
    pub fn header(&self) -> &[String] {
        &self.layout.header
    }

    pub fn header_span(&self) -> Range<usize> {
        self.layout.heading.clone()
    }

    pub fn row_span(&self, row: usize) -> Range<usize> {
        self.layout.rows[row].clone()
    }

    fn row_text(&self, row: usize) -> &'t str {
        &self.text[self.row_span(row)]
    }

    /// Whether a cell of the column passes the test, among the first `max_rows`.
    fn any_cell(&self, column: usize, max_rows: usize, test: impl Fn(&str) -> bool) -> bool {
        let mut splitter = Splitter::new(self.layout.delimiter);
        let mut rows = 0..self.layout.rows.len().min(max_rows);
        rows.any(|row| test(cell(&splitter.cells(self.row_text(row)), column)))
    }

    /// Whether any row has something in this column.
    pub fn is_used(&self, column: usize) -> bool {
        self.any_cell(column, usize::MAX, |cell| !cell.is_empty())
    }

    /// Whether the column begins with numbers that are not whole, and so do not number the rows.
    pub fn has_fractions(&self, column: usize) -> bool {
        self.any_cell(column, 100, |cell| number(cell).is_some_and(|value| value.fract() != 0.0))
    }

    /// The numbers of the `wanted` columns. `required` is a column of words that no row may leave empty.
    pub fn columns(&self, wanted: &[usize], required: Option<usize>) -> Result<Vec<Vec<f64>>, FormatError> {
        let rows = self.layout.rows.len();
        // All are collected, so that the error is that of the first bad row.
        let pieces: Vec<Result<Piece, FormatError>> = (0..rows)
            .into_par_iter()
            .step_by(PIECE)
            .map(|first| self.read(first..rows.min(first + PIECE), wanted, required))
            .collect();
        let mut columns: Vec<Vec<f64>> = wanted.iter().map(|_| Vec::with_capacity(rows)).collect();
        let mut marks = Marks::default();
        for piece in pieces {
            let piece = piece?;
            marks.add_later(&piece.marks);
            for (column, values) in columns.iter_mut().zip(piece.columns) {
                column.extend(values);
            }
        }
        match marks.ambiguity() {
            Some((address, why)) => Err(self.error(address, why)),
            None => Ok(columns),
        }
    }

    fn read(
        &self,
        rows: Range<usize>,
        wanted: &[usize],
        required: Option<usize>,
    ) -> Result<Piece, FormatError> {
        let delimiter = self.layout.delimiter;
        let mut splitter = Splitter::new(delimiter);
        let mut unquoted = Splitter::without_quoting(delimiter);
        let mut columns: Vec<Vec<f64>> = wanted.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        let mut marks = Marks::default();
        let may_have_commas = delimiter != ',' || self.layout.has_quotes;
        for row in rows {
            self.check_quotes(row, wanted, required, &mut splitter, &mut unquoted)?;
            let cells = splitter.cells(self.row_text(row));
            self.check_width(row, cells.len())?;
            if let Some(column) = required
                && cell(&cells, column).is_empty()
            {
                return Err(self.error(Address { row, column }, "the cell is empty"));
            }
            for (values, &column) in columns.iter_mut().zip(wanted) {
                let address = Address { row, column };
                let cell = cell(&cells, column);
                values.push(number(cell).ok_or_else(|| self.not_a_number(address, cell))?);
                if may_have_commas {
                    marks.note(cell, address, delimiter);
                }
            }
        }
        Ok(Piece { columns, marks })
    }

    /// A quoted cell may run over several lines. But a stray quote does too, and would hide the rows on them.
    fn check_quotes(
        &self,
        row: usize,
        wanted: &[usize],
        required: Option<usize>,
        quoted: &mut Splitter<'t>,
        unquoted: &mut Splitter<'t>,
    ) -> Result<(), FormatError> {
        let text = self.row_text(row);
        if !self.layout.has_quotes || !text.contains('\n') {
            return Ok(());
        }
        let is_row = |cells: &[&str]| {
            wanted.iter().all(|&column| number(cell(cells, column)).is_some())
                && required.is_none_or(|column| !cell(cells, column).is_empty())
        };
        let mut possible_rows = 0;
        for line in text.lines() {
            // The line's other quotes may be sound, or stray too.
            if is_row(&quoted.cells(line)) || is_row(&unquoted.cells(line)) {
                possible_rows += 1;
            }
        }
        if possible_rows > 1 {
            let why = "a quote here takes the rows below into its cell: close it, or remove it";
            return Err(FormatError::new(
                &self.row_span(row),
                format!("row {}: {why}", self.line_number(row)),
            ));
        }
        Ok(())
    }

    fn check_width(&self, row: usize, cells: usize) -> Result<(), FormatError> {
        let names = self.header().len();
        // Between spaces, a missing cell would shift the rest.
        let is_short = self.layout.delimiter == ' ' && (1..names).contains(&cells);
        if names > 0 && (cells > names || is_short) {
            let why = format!("it has {cells} cells, but the header names {names}");
            return Err(self.error(Address { row, column: cells.min(names) }, &why));
        }
        Ok(())
    }

    fn not_a_number(&self, address: Address, cell: &str) -> FormatError {
        if cell.is_empty() {
            return self.error(address, "the cell is empty");
        }
        let shown: String = cell.chars().take(40).collect();
        self.error(address, &format!("expected a number, found {shown:?}"))
    }

    /// From 1, as an editor or a spreadsheet counts.
    fn line_number(&self, row: usize) -> usize {
        self.text[..self.row_span(row).start].matches('\n').count() + 1
    }

    fn error(&self, Address { row, column }: Address, why: &str) -> FormatError {
        let name = match self.header().get(column) {
            Some(name) if !name.is_empty() => format!("`{name}`"),
            _ => (column + 1).to_string(),
        };
        FormatError::new(&self.row_span(row), format!("row {}, column {name}: {why}", self.line_number(row)))
    }
}
