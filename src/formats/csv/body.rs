//! The lines below a header: which are rows of numbers, and which are units, remarks or empty.

use std::ops::Range;

use super::cell::{begins_with_a_digit, is_blank, is_word, number};
use super::layout::{Layout, is_filled, line_number};
use super::split::Splitter;
use crate::formats::FormatError;

/// This many rows from the top show what the rows look like.
const SAMPLE: usize = 100;
/// Campbell's loggers write two rows below the names, and some oscilloscopes three.
const MAX_UNIT_ROWS: usize = 3;
/// The labels of rows that sum up a table.
const SUMMARIES: [&str; 14] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "minimum",
    "max",
    "maximum",
    "count",
];

/// What the rows have in common, and what is set aside.
#[derive(Default)]
pub struct Body {
    /// The first row of units, if there is one.
    pub units: Vec<String>,
    /// How many cells most rows have, with the empty ones at their ends.
    pub usual_width: usize,
    /// What was skipped or guessed.
    pub warnings: Vec<FormatError>,
}

struct Survey<'t, 'l> {
    text: &'t str,
    layout: &'l mut Layout,
    splitter: Splitter<'t>,
    /// For each column, whether it holds a number near the top.
    is_numeric: Vec<bool>,
    body: Body,
}

impl Body {
    /// Leaves only rows of numbers, sound or not, in the layout. `is_wanted` knows some names of columns.
    pub fn find(text: &str, layout: &mut Layout, is_wanted: &dyn Fn(&str) -> bool) -> Self {
        let splitter = Splitter::new(layout.delimiter);
        let mut survey = Survey { text, layout, splitter, is_numeric: Vec::new(), body: Self::default() };
        survey.find_numeric_columns();
        survey.take_units(is_wanted);
        survey.take_closing_remarks();
        survey.find_row_names();
        survey.measure_width();
        survey.warn_of_empty_rows();
        survey.body
    }
}

impl<'t> Survey<'t, '_> {
    fn line(&self, row: usize) -> &'t str {
        &self.text[self.layout.rows[row].clone()]
    }

    fn cells(&mut self, row: usize) -> Vec<String> {
        let line = self.line(row);
        self.splitter.cells(line).into_iter().map(str::to_owned).collect()
    }

    fn sample(&self) -> Range<usize> {
        0..self.layout.rows.len().min(SAMPLE)
    }

    fn warn(&mut self, span: &Range<usize>, why: &str) {
        let message = format!("row {}: {why}", line_number(self.text, span));
        self.body.warnings.push(FormatError::new(span, message));
    }

    fn find_numeric_columns(&mut self) {
        for row in self.sample() {
            let cells = self.cells(row);
            self.is_numeric.resize(self.is_numeric.len().max(cells.len()), false);
            for (is_numeric, cell) in self.is_numeric.iter_mut().zip(&cells) {
                *is_numeric |= number(cell).is_some();
            }
        }
    }

    /// The cells that stand in columns of numbers.
    fn in_numeric_columns<'c>(&self, cells: &'c [String]) -> impl Iterator<Item = &'c String> {
        cells.iter().zip(&self.is_numeric).filter(|(_, is_numeric)| **is_numeric).map(|(cell, _)| cell)
    }

    fn is_units(&self, cells: &[String], is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let is_unit = |cell: &String| is_word(cell) || cell.starts_with("1/") || cell == "-";
        // A second header may order the columns in another way. But `m` can be both a mass and a unit.
        let is_other_header = cells.len() > 1
            && cells.iter().all(|cell| is_wanted(cell) && self.layout.header.contains(cell))
            && cells[0] != cells[1];
        !is_other_header
            && cells.iter().all(|cell| number(cell).is_none())
            && self.in_numeric_columns(cells).all(|cell| is_unit(cell) || is_blank(cell))
            && self.in_numeric_columns(cells).any(is_unit)
    }

    fn take_units(&mut self, is_wanted: &dyn Fn(&str) -> bool) {
        if self.layout.header.is_empty() {
            return;
        }
        for _ in 0..MAX_UNIT_ROWS.min(self.layout.rows.len()) {
            let cells = self.cells(0);
            if !self.is_units(&cells, is_wanted) || self.hides_rows(0) {
                return;
            }
            let span = self.layout.rows.remove(0);
            self.warn(&span, "this is taken for a row of units, and skipped; no number is converted");
            if self.body.units.is_empty() {
                self.body.units = cells;
            }
        }
    }

    /// Whether a stray quote may have taken rows into this one.
    fn hides_rows(&self, row: usize) -> bool {
        self.line(row).lines().skip(1).any(begins_with_a_digit)
    }

    /// A row that is damaged, or that has lost its numbers, must not pass for a remark.
    fn is_closing_remark(&self, cells: &[String]) -> bool {
        let Some(first) = cells.iter().position(|cell| !cell.is_empty()) else { return false };
        let label = &cells[first];
        let width = self.layout.width;
        if self.is_numeric.get(first) != Some(&true) {
            // Rows begin with a name or a date, so only what is far too short is no row.
            return cells.len() == 1 && width > 1;
        }
        if !is_word(label) {
            // As in `2 rows`.
            let has_words = label.split(' ').skip(1).any(|word| word.len() > 3 && is_word(word));
            let is_rule = label.starts_with("---") && !cells.concat().contains(char::is_alphanumeric);
            return (cells.len() == 1 && width > 1 && has_words) || (is_rule && label.len() > 3);
        }
        let is_summary = label.ends_with(':') || SUMMARIES.contains(&label.to_lowercase().as_str());
        is_summary
            || cells.len() != width
            || self.in_numeric_columns(cells).all(|cell| number(cell).is_none())
    }

    fn take_closing_remarks(&mut self) {
        if !self.is_numeric.contains(&true) {
            return;
        }
        let mut end = self.layout.rows.len();
        while end > 1 {
            let cells = self.cells(end - 1);
            if !self.is_closing_remark(&cells) || self.hides_rows(end - 1) {
                break;
            }
            end -= 1;
        }
        let remarks = self.layout.rows.split_off(end);
        match &remarks[..] {
            [] => {}
            [only] => self.warn(only, "this is taken for a remark after the table, and skipped"),
            [first, ..] => {
                let count = remarks.len();
                self.warn(first, &format!("the last {count} rows are taken for remarks, and skipped"));
            }
        }
    }

    /// R's `write.table` begins each row with the row's name, and gives that column no cell in the header.
    /// So does pandas, between spaces.
    fn find_row_names(&mut self) {
        let names = self.layout.header.len();
        let mut are_quoted = true;
        let mut count_from_0 = true;
        let mut count_from_1 = true;
        let mut are_words = true;
        let mut has_points = false;
        let mut widest = 0;
        for row in self.sample() {
            let line = self.line(row);
            let cells = self.cells(row);
            let Some(name) = cells.first() else { return };
            // R quotes no number, which tells its names from a file in which every cell is quoted.
            are_quoted &= line.starts_with('"') && line.matches('"').count() < 2 * cells.len();
            count_from_0 &= *name == row.to_string();
            count_from_1 &= *name == (row + 1).to_string();
            are_words &= is_word(name);
            has_points |= line.contains('.');
            widest = widest.max(cells.len());
        }
        // Under the header `x,k`, the row `1,5,2` may hold a decimal comma.
        let may_be_split = self.layout.delimiter == ',' && !has_points;
        let are_counted = count_from_0 || count_from_1;
        if names == 0 || widest != names + 1 || !(are_quoted || are_words || (are_counted && !may_be_split)) {
            return;
        }
        self.layout.header.insert(0, String::new());
        if !are_quoted {
            let why =
                "the rows have one cell more than this header, so their first is taken for a row's name";
            self.warn(&self.layout.heading.clone(), why);
        }
    }

    fn measure_width(&mut self) {
        let mut widths = Vec::new();
        for row in self.sample() {
            let line = self.line(row);
            widths.push(self.splitter.split(line).width);
        }
        widths.sort_unstable();
        let Some(&widest) = widths.last() else { return };
        self.body.usual_width = widths[widths.len() / 2];
        // LabVIEW always names a last column `Comment`, and gives it a cell only where there is one.
        if let Some(name) = self.layout.header.get(widest).filter(|name| *name != "Comment") {
            let why =
                format!("the rows end before `{name}`, so the names are given to their cells from the left");
            self.warn(&self.layout.heading.clone(), &why);
        }
    }

    /// Spreadsheets pad a table with empty rows below it. One that is above a row may have lost its numbers.
    fn warn_of_empty_rows(&mut self) {
        let Layout { rows, heading, delimiter, width, .. } = &*self.layout;
        // With one column, an empty cell is a blank line. A file may also have one after every line.
        let is_double_spaced = rows.windows(2).all(|pair| pair[1].start > pair[0].end + 1)
            && rows.first().is_some_and(|first| first.start > heading.end + 1);
        let is_blank_a_row = *width == 1 && !is_double_spaced;
        let mut first = None;
        let mut count = 0;
        let mut start = if heading.is_empty() { self.text.len() } else { heading.end + 1 };
        for row in rows {
            while start < row.start {
                let line = self.text[start..].split('\n').next().unwrap_or("");
                let has_cells = line.contains('"') || (*delimiter != ' ' && line.contains(*delimiter));
                if !is_filled(line) && (has_cells || is_blank_a_row) {
                    first.get_or_insert(start..start + line.len());
                    count += 1;
                }
                start += line.len() + 1;
            }
            start = row.end + 1;
        }
        if let Some(first) = first {
            let others = if count > 1 { format!(", with {} more like it", count - 1) } else { String::new() };
            self.warn(&first, &format!("this row is empty, and is skipped{others}"));
        }
    }
}
