//! Reads columns of numbers, as spreadsheets, loggers, pandas and NumPy save them.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::body::{Body, Sampling};
use super::cell::{Stamp, begins_with_a_digit, is_blank, number};
use super::layout::{Layout, line_number};
use super::split::{Row, Splitter};
use crate::formats::FormatError;

/// The rows that one thread reads at a time.
const PIECE: usize = 1 << 14;
/// This many rows from the top show what a column holds.
const SAMPLE: usize = 100;

/// A text whose header and rows have been found. Cells are read when their columns are asked for.
pub struct Sheet<'t> {
    text: &'t str,
    layout: Layout,
    body: Body,
    /// The last column in which any row has a number. Only a short row makes it worth a search.
    last_numeric: OnceLock<usize>,
    /// The columns in which a blank cell reads as NaN.
    pub columns_with_gaps: Vec<usize>,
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
        let mut layout = Layout::find(text, &is_wanted);
        let body = Body::find(text, &mut layout, &is_wanted);
        Self { text, layout, body, last_numeric: OnceLock::new(), columns_with_gaps: Vec::new() }
    }

    /// What was skipped or guessed.
    pub fn warnings(&self) -> &[FormatError] {
        &self.body.warnings
    }

    /// A skipped line that may have been a row, for a caller that needs every row.
    pub fn doubt(&self) -> Option<&FormatError> {
        self.body.doubt.as_ref()
    }

    /// The clock that the file states, if its first column only counts samples.
    pub fn sampling(&self) -> Option<Sampling> {
        self.body.sampling
    }

    /// The column's cell in the row of units.
    pub fn unit(&self, column: usize) -> Option<&str> {
        self.body.units.get(column).map(String::as_str)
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

    /// Whether a cell of the column passes the test.
    fn any_cell(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let mut splitter = Splitter::new(self.layout.delimiter);
        (0..self.layout.rows.len()).any(|row| test(cell(&splitter.cells(self.row_text(row)), column)))
    }

    pub fn has_numbers(&self, column: usize) -> bool {
        self.any_cell(column, |cell| number(cell).is_some())
    }

    /// The numbers that the column has near the top.
    pub fn first_numbers(&self, column: usize) -> Vec<f64> {
        let mut splitter = Splitter::new(self.layout.delimiter);
        let rows = 0..self.layout.rows.len().min(SAMPLE);
        rows.filter_map(|row| number(cell(&splitter.cells(self.row_text(row)), column))).collect()
    }

    /// Whether the column begins with numbers that are not whole, and so do not number the rows.
    pub fn has_fractions(&self, column: usize) -> bool {
        self.first_numbers(column).iter().any(|value| value.fract() != 0.0)
    }

    /// The column's numbers, with all their digits. Other cells are left out.
    pub fn stamps(&self, column: usize) -> impl Iterator<Item = Stamp> {
        let mut splitter = Splitter::new(self.layout.delimiter);
        (0..self.layout.rows.len())
            .filter_map(move |row| Stamp::parse(cell(&splitter.cells(self.row_text(row)), column)))
    }

    /// Leaves out the rows at each end in which one of these columns is blank, unless that is all of them.
    pub fn trim_blank_ends(&mut self, columns: &[usize]) {
        self.trim_ends(columns, columns.len());
    }

    /// The same for rows in which all these columns are blank.
    pub fn trim_empty_ends(&mut self, columns: &[usize]) {
        self.trim_ends(columns, 1);
    }

    fn trim_ends(&mut self, columns: &[usize], least_filled: usize) {
        let mut splitter = Splitter::new(self.layout.delimiter);
        let mut is_kept = |&row: &usize| {
            let text = self.row_text(row);
            let cells = splitter.cells(text);
            // A stray quote may have taken in rows, which `check_quotes` must see.
            text.contains('\n')
                || columns.iter().filter(|&&column| !is_blank(cell(&cells, column))).count() >= least_filled
        };
        let rows = 0..self.layout.rows.len();
        if let Some(first) = rows.clone().find(&mut is_kept)
            && let Some(last) = rows.rev().find(&mut is_kept)
        {
            self.layout.rows.truncate(last + 1);
            self.layout.rows.drain(..first);
        }
    }

    /// The text with blank cells added to make its rows equally wide, if some row is refused for its width.
    pub fn padded(&self) -> Option<String> {
        let delimiter = self.layout.delimiter;
        let mut splitter = Splitter::new(delimiter);
        let rows = 0..self.layout.rows.len();
        rows.clone().find(|&row| self.misfit(&splitter.split(self.row_text(row))).is_some())?;
        let widths: Vec<usize> = rows.map(|row| splitter.split(self.row_text(row)).width).collect();
        let widest = widths.iter().copied().fold(self.header().len(), usize::max);
        let blank = if delimiter == ' ' { " NaN".to_owned() } else { delimiter.to_string() };
        let mut text = String::new();
        let mut copied = 0;
        for (span, width) in self.layout.rows.iter().zip(widths) {
            text += &self.text[copied..span.end];
            text += &blank.repeat(widest - width);
            copied = span.end;
        }
        Some(text + &self.text[copied..])
    }

    /// The text without any earlier table, rows that begin with `#`, and labels of summaries, if it has some.
    pub fn without_doubtful_lines(&self) -> Option<String> {
        let earlier =
            self.layout.earlier_table.iter().map(|table| table.heading.start..self.layout.heading.start);
        let mut edits: Vec<(Range<usize>, &str)> = earlier.map(|span| (span, "")).collect();
        edits.extend(self.body.marked_rows.iter().map(|span| (span.clone(), "#")));
        edits.extend(self.body.summary_labels.iter().map(|span| (span.clone(), "row")));
        if edits.is_empty() {
            return None;
        }
        edits.sort_by_key(|(span, _)| span.start);
        let mut text = String::new();
        let mut copied = 0;
        for (span, replacement) in edits {
            if span.start >= copied {
                text += &self.text[copied..span.start];
                text += replacement;
                copied = span.end;
            }
        }
        Some(text + &self.text[copied..])
    }

    /// The numbers of the `wanted` columns. `required` is a column of words that no row may leave empty.
    pub fn columns(&self, wanted: &[usize], required: Option<usize>) -> Result<Vec<Vec<f64>>, FormatError> {
        if let Some(error) = &self.body.refusal {
            return Err(FormatError::new(&error.span, error.message.clone()));
        }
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
            let split = splitter.split(self.row_text(row));
            // A wanted cell that is missing is the plainer fault.
            if (delimiter == ' ' && split.width > 0)
                || wanted
                    .iter()
                    .all(|column| *column < split.cells.len() || self.columns_with_gaps.contains(column))
            {
                self.check_width(row, &split)?;
            }
            let cells = split.cells;
            if let Some(column) = required
                && cell(&cells, column).is_empty()
            {
                return Err(self.error(Address { row, column }, "the cell is empty"));
            }
            for (values, &column) in columns.iter_mut().zip(wanted) {
                let address = Address { row, column };
                let cell = cell(&cells, column);
                values.push(self.value(cell, column).ok_or_else(|| self.not_a_number(address, cell))?);
                if may_have_commas {
                    marks.note(cell, address, delimiter);
                }
            }
        }
        Ok(Piece { columns, marks })
    }

    fn value(&self, cell: &str, column: usize) -> Option<f64> {
        number(cell)
            .or_else(|| (self.columns_with_gaps.contains(&column) && is_blank(cell)).then_some(f64::NAN))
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
            wanted.iter().all(|&column| self.value(cell(cells, column), column).is_some())
                && required.is_none_or(|column| !cell(cells, column).is_empty())
        };
        let mut possible_rows = 0;
        let mut is_any_whole = false;
        for line in text.lines() {
            // The line's other quotes may be sound, or stray too.
            let readings = [quoted.split(line), unquoted.split(line)];
            if readings.iter().any(|split| is_row(&split.cells)) {
                possible_rows += 1;
                is_any_whole |= readings.iter().any(|split| self.misfit(split).is_none());
            }
        }
        if possible_rows > 1 && is_any_whole {
            let why = if text.matches('"').count().is_multiple_of(2) {
                "a quote here opens a cell whose next lines look like rows: \
                 if they are rows, remove the quotes, and if they are a note, join them into one line"
            } else {
                "a quote here takes the rows below into its cell: close it, or remove it"
            };
            return Err(FormatError::new(
                &self.row_span(row),
                format!("row {}: {why}", self.line_number(row)),
            ));
        }
        Ok(())
    }

    fn full_width(&self) -> usize {
        if self.header().is_empty() { self.body.usual_width } else { self.header().len() }
    }

    fn last_numeric(&self) -> usize {
        *self.last_numeric.get_or_init(|| {
            let mut splitter = Splitter::new(self.layout.delimiter);
            let rows = 0..self.layout.rows.len();
            let last_of = |row| splitter.cells(self.row_text(row)).iter().rposition(|c| number(c).is_some());
            rows.filter_map(last_of).max().unwrap_or(0)
        })
    }

    fn check_width(&self, row: usize, split: &Row) -> Result<(), FormatError> {
        match self.misfit(split) {
            Some(why) => {
                Err(self.error(Address { row, column: split.cells.len().min(self.full_width()) }, &why))
            }
            None => Ok(()),
        }
    }

    /// What is wrong with a row's number of cells, if anything. A cell too many or too few shifts the others, but
    /// loggers leave out a last cell that would hold a note.
    fn misfit(&self, split: &Row) -> Option<String> {
        let cells = &split.cells;
        let written = split.width;
        let full = self.full_width();
        let has_header = !self.header().is_empty();
        let usual = self.body.usual_width;
        let has_last_number = || {
            let last = cell(cells, self.last_numeric());
            number(last).is_some() || (is_blank(last) && !last.is_empty())
        };
        let is_long = cells.len() > full && (has_header || cells[full..].iter().any(|c| number(c).is_some()));
        // Between spaces, a name of two words would shift the names too.
        let is_spaced = self.layout.delimiter == ' ' && has_header;
        let is_short = if is_spaced {
            written < full
        } else {
            written < full.max(usual) && cells.len() < full && !has_last_number()
        };
        if !is_long && !is_short {
            return None;
        }
        let count = if is_long { cells.len() } else { written };
        let expected = if has_header && count != full {
            format!("the header names {full}")
        } else {
            format!("most rows have {usual}")
        };
        let remedy = if is_short { ": write each cell, also an empty one" } else { "" };
        Some(format!("it has {count} cells, but {expected}{remedy}"))
    }

    fn not_a_number(&self, address: Address, cell: &str) -> FormatError {
        if cell.is_empty() {
            return self.error(address, "the cell is empty");
        }
        let shown: String = cell.chars().take(40).collect();
        let is_grouped = number(&cell.replace([',', '.', '\'', ' ', '\u{a0}', '\u{202f}'], "")).is_some();
        let remedy = if begins_with_a_digit(cell) && cell.contains(':') {
            ": save dates and times of day as seconds"
        } else if is_grouped {
            ": remove any separators of thousands"
        } else {
            ""
        };
        self.error(address, &format!("expected a number, found {shown:?}{remedy}"))
    }

    fn line_number(&self, row: usize) -> usize {
        line_number(self.text, &self.row_span(row))
    }

    fn error(&self, Address { row, column }: Address, why: &str) -> FormatError {
        let name = match self.header().get(column) {
            Some(name) if !name.is_empty() => format!("`{name}`"),
            _ => (column + 1).to_string(),
        };
        FormatError::new(&self.row_span(row), format!("row {}, column {name}: {why}", self.line_number(row)))
    }
}
