//! A row's cells, as the `csv` crate splits them.

use std::io::{Cursor, SeekFrom};

use csv::{Position, Reader, ReaderBuilder, StringRecord};

/// Splits rows that lie anywhere in a text. Making one is slow, so it serves many rows.
pub struct Splitter<'t> {
    reader: Reader<Cursor<&'t str>>,
    record: StringRecord,
    delimiter: char,
}

pub struct Row<'c> {
    /// As [`Splitter::cells`] gives them.
    pub cells: Vec<&'c str>,
    /// How many cells are written, with the empty ones at the end.
    pub width: usize,
}

impl<'t> Splitter<'t> {
    pub fn new(delimiter: char) -> Self {
        Self::with(&mut ReaderBuilder::new(), delimiter)
    }

    /// A quote is a character like any other.
    pub fn without_quoting(delimiter: char) -> Self {
        Self::with(ReaderBuilder::new().quoting(false), delimiter)
    }

    fn with(builder: &mut ReaderBuilder, delimiter: char) -> Self {
        // The small buffer keeps `row_length` from copying much more than the row.
        builder.delimiter(delimiter as u8).has_headers(false).flexible(true).buffer_capacity(512);
        Self { reader: builder.from_reader(Cursor::new("")), record: StringRecord::new(), delimiter }
    }

    fn read_first_row(&mut self, text: &'t str) {
        *self.reader.get_mut() = Cursor::new(text);
        self.reader.seek_raw(SeekFrom::Start(0), Position::new()).expect("memory can be read");
        self.reader.read_record(&mut self.record).expect("text that is cut at ASCII marks is still text");
    }

    /// The bytes of the row that `text` begins with, without its line end. A quoted cell may hold line ends.
    pub fn row_length(&mut self, text: &'t str) -> usize {
        self.read_first_row(text);
        text[..self.reader.position().byte() as usize].trim_end_matches('\n').len()
    }

    /// The cells, trimmed, up to the last that holds anything: spreadsheets pad rows with empty cells.
    pub fn cells(&mut self, row: &'t str) -> Vec<&str> {
        self.split(row).cells
    }

    pub fn split(&mut self, row: &'t str) -> Row<'_> {
        self.read_first_row(row);
        let mut cells = Vec::with_capacity(self.record.len());
        for cell in &self.record {
            // After a space, as in `1, "x"`, the crate takes quotes for text.
            let cell = cell.trim().trim_matches('"');
            // A run of spaces is one delimiter.
            if self.delimiter != ' ' || !cell.is_empty() {
                cells.push(cell);
            }
        }
        let width = cells.len();
        while cells.last() == Some(&"") {
            cells.pop();
        }
        Row { cells, width }
    }
}
