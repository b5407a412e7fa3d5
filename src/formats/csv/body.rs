//! The lines below a header: which are rows of numbers, and which are units, remarks or empty.

use std::ops::Range;

use rayon::prelude::*;

use super::cell::{begins_with_a_digit, is_blank, is_word, number};
use super::layout::{Layout, MAX_UNIT_ROWS, is_filled, line_number, without_mark};
use super::split::Splitter;
use super::summary::Summary;
use super::units::{is_known_unit, is_rule, is_stand_in, may_be_unit};
use crate::formats::FormatError;

/// This many rows from the top show what the rows look like.
const SAMPLE: usize = 100;
/// A run writes the names of events here, and an event may be called `total` or `max`.
const NO_LABELS: [&str; 2] = ["status", "event"];

/// The clock of a file whose first column only counts its samples.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub start: f64,
    pub increment: f64,
}

/// What the rows have in common, and what is set aside.
#[derive(Default)]
pub struct Body {
    /// The first row of units, if there is one.
    pub units: Vec<String>,
    /// How many cells most rows have, with the empty ones at their ends.
    pub usual_width: usize,
    /// What was skipped or guessed.
    pub warnings: Vec<FormatError>,
    pub sampling: Option<Sampling>,
    /// Why the rows cannot be told from the other lines.
    pub refusal: Option<FormatError>,
    /// A skipped line that may have been a row. A signal can spare it, since a run beyond its times is refused.
    pub doubt: Option<FormatError>,
    /// The lines that begin with a remark's mark, but are read or refused.
    pub marked_rows: Vec<Range<usize>>,
    /// The labels of the rows that are skipped or refused as summaries, in columns of text.
    pub summary_labels: Vec<Range<usize>>,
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
        survey.judge_preamble();
        survey.take_sampling();
        survey.find_units_in_a_remark();
        survey.judge_marked_rows();
        survey.take_units(is_wanted);
        survey.take_closing_remarks();
        survey.refuse_inner_totals();
        survey.find_row_names();
        survey.measure_width();
        survey.warn_of_empty_rows();
        survey.body
    }
}

/// Ends a warning about the first of `count` rows.
fn others(count: usize) -> String {
    if count > 1 { format!(", with {} more like it", count - 1) } else { String::new() }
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

    fn located(&self, span: &Range<usize>, why: &str) -> FormatError {
        FormatError::new(span, format!("row {}: {why}", line_number(self.text, span)))
    }

    fn warn(&mut self, span: &Range<usize>, why: &str) {
        self.body.warnings.push(self.located(span, why));
    }

    fn refuse(&mut self, span: &Range<usize>, why: &str) {
        if self.body.refusal.is_none() {
            self.body.refusal = Some(self.located(span, why));
        }
    }

    fn judge_preamble(&mut self) {
        if let Some(table) = &self.layout.earlier_table {
            let second = line_number(self.text, &self.layout.heading);
            let why = format!("a table begins here, and another at row {second}: keep one in each file");
            let error = Some(self.located(&table.heading, &why));
            // An instrument's `Channel,F` above `Rate,1000` looks like a table that has one wanted column.
            if table.wanted > 1 {
                self.body.refusal = error;
            } else {
                self.body.doubt = error;
            }
        }
        // One number alone may be a title, such as a year, or a count of the rows.
        if let [first, rest @ ..] = &self.layout.numbers_above.clone()[..]
            && (!rest.is_empty() || number(self.text[first.clone()].trim()).is_none())
        {
            self.warn(first, "the numbers above the header are taken for titles, and skipped");
        }
    }

    /// Rigol's oscilloscopes write `X,CH1,Start,Increment` above `Sequence,Volt,0,1e-3`.
    fn take_sampling(&mut self) {
        let [.., start, increment] = &self.layout.header[..] else { return };
        if start != "Start" || increment != "Increment" || self.layout.rows.is_empty() {
            return;
        }
        let cells = self.cells(0);
        if let [units @ .., start, increment] = &cells[..]
            && cells.len() == self.layout.header.len()
            && cells[0] == "Sequence"
            && let (Some(start), Some(increment)) = (number(start), number(increment))
        {
            let span = self.layout.rows.remove(0);
            self.warn(&span, "this is taken for a row of units, and skipped; no number is converted");
            self.layout.header.truncate(units.len());
            self.body.units = units.to_vec();
            self.body.sampling = Some(Sampling { start, increment });
            self.find_numeric_columns();
        }
    }

    /// As in `# s, N`, or in `#,s,N` where `#` is the unit of a counter.
    fn find_units_in_a_remark(&mut self) {
        let Some(remark) = self.layout.remarks.first() else { return };
        if self.layout.rows.first().is_some_and(|row| row.start < remark.start) {
            return;
        }
        let line = &self.text[remark.clone()];
        for reading in [without_mark(line), line] {
            let cells = self.splitter.cells(reading);
            if cells.len() == self.layout.header.len()
                && cells.iter().all(|cell| may_be_unit(cell) || is_blank(cell))
                && cells.iter().any(|cell| is_known_unit(cell))
            {
                self.body.units = cells.into_iter().map(str::to_owned).collect();
                return;
            }
        }
    }

    /// The cells of a line that begins with a remark's mark, without that mark, if they are those of a whole row.
    fn cells_of_marked_row(&mut self, line: &'t str) -> Option<Vec<String>> {
        let cells: Vec<String> =
            self.splitter.cells(without_mark(line)).into_iter().map(str::to_owned).collect();
        let min_width = self.is_numeric.iter().rposition(|&is_numeric| is_numeric).map_or(2, |last| last + 1);
        let max_width = self.layout.header.len().max(self.is_numeric.len());
        let labels = usize::from(self.is_numeric.first() != Some(&true));
        // Such a row must be refused if it is damaged, and not skipped.
        let is_numbered = labels == 1
            && line
                .strip_prefix('#')
                .and_then(|rest| rest.split_once(self.layout.delimiter))
                .is_some_and(|(label, _)| self.layout.delimiter != ' ' && label.parse::<u64>().is_ok());
        let is_row = (min_width..=max_width).contains(&cells.len())
            && cells[labels..].iter().any(|cell| number(cell).is_some())
            && self.in_numeric_columns(&cells).all(|cell| number(cell).is_some() || is_blank(cell));
        (is_row || is_numbered).then_some(cells)
    }

    /// Where rows begin with labels, `#2,3` is a row, `# b,3` is a remark, and `#b,3` may be either.
    fn judge_marked_rows(&mut self) {
        let has_labels = self.is_numeric.first() != Some(&true);
        let has_other_rows = self.is_numeric.contains(&true);
        let mut skipped = Vec::new();
        for span in std::mem::take(&mut self.layout.remarks) {
            let line = self.text[span.clone()].trim_start();
            let Some(cells) = self.cells_of_marked_row(line) else { continue };
            let is_quoted = line.starts_with('"');
            let is_joined = line.starts_with('#') && !without_mark(line).starts_with(' ');
            if !has_labels || !(is_quoted || is_joined) {
                skipped.push(span);
                continue;
            }
            if !is_quoted && has_other_rows && cells[0].parse::<u64>().is_err() {
                let why = "this may be a row or a remark: put its label in quotes, or a space after the `#`";
                self.refuse(&span, why);
            }
            self.body.marked_rows.push(span);
        }
        if let Some(first) = skipped.first() {
            self.warn(
                first,
                &format!("this row is marked as a remark, and is skipped{}", others(skipped.len())),
            );
        }
        if !self.body.marked_rows.is_empty() {
            self.layout.rows.extend_from_slice(&self.body.marked_rows);
            self.layout.rows.sort_by_key(|span| span.start);
            self.find_numeric_columns();
        }
    }

    fn find_numeric_columns(&mut self) {
        self.is_numeric.clear();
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
        let is_unit = |cell: &String| may_be_unit(cell);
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
        let mut doubt = None;
        for _ in 0..MAX_UNIT_ROWS.min(self.layout.rows.len()) {
            let cells = self.cells(0);
            if !self.is_units(&cells, is_wanted) || self.hides_rows(0) {
                break;
            }
            let span = self.layout.rows.remove(0);
            self.warn(&span, "this is taken for a row of units, and skipped; no number is converted");
            // Descriptions may stand above the units, so the last of these rows decides.
            let is_known = self.in_numeric_columns(&cells).any(|cell| is_known_unit(cell));
            let why = "this row has neither numbers nor known units: remove it, or put its units in brackets";
            doubt = (!is_known).then(|| self.located(&span, why));
            if !self.body.units.iter().any(|cell| is_known_unit(cell)) {
                self.body.units = cells;
            }
        }
        self.body.doubt = self.body.doubt.take().or(doubt);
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
        if is_rule(label) && !cells.concat().contains(char::is_alphanumeric) {
            return true;
        }
        if self.is_numeric.get(first) != Some(&true) {
            // Rows begin with a name or a date, so only what is far too short is no row.
            return cells.len() == 1 && width > 1;
        }
        if !is_word(label) {
            // As in `2 rows`.
            let has_words = label.split(' ').skip(1).any(|word| word.len() > 3 && is_word(word));
            return cells.len() == 1 && width > 1 && has_words;
        }
        // A row may lack a closing note.
        let has_all_numbers = cells.len() > 1 && !self.is_numeric.iter().skip(cells.len()).any(|&is| is);
        let is_full = cells.len() == width || (has_all_numbers && cells.len() <= self.layout.header.len());
        !is_stand_in(label) && (label.ends_with(':') || Summary::of(label).is_some() || !is_full)
    }

    /// A summary's label in a column of text, with its bytes.
    fn summary_label(&mut self, row: usize) -> Option<(Summary, Range<usize>)> {
        for (column, cell) in self.cells(row).iter().enumerate() {
            let name = self.layout.header.get(column).map_or("", String::as_str);
            if self.is_numeric.get(column) != Some(&true)
                && !NO_LABELS.contains(&name)
                && let Some(summary) = Summary::of(cell)
            {
                let start = self.layout.rows[row].start + self.line(row).find(cell.as_str())?;
                return Some((summary, start..start + cell.len()));
            }
        }
        None
    }

    /// The numbers of each column, in the rows above `end`.
    fn numbers_above(&mut self, end: usize) -> Vec<Vec<f64>> {
        let mut columns = vec![Vec::new(); self.is_numeric.len()];
        for row in 0..end {
            for (numbers, cell) in columns.iter_mut().zip(self.cells(row)) {
                numbers.extend(number(&cell));
            }
        }
        columns
    }

    fn take_closing_remarks(&mut self) {
        if !self.is_numeric.contains(&true) {
            return;
        }
        let mut end = self.layout.rows.len();
        // From the last row upwards.
        let mut summaries = Vec::new();
        while end > 1 && !self.hides_rows(end - 1) {
            let cells = self.cells(end - 1);
            if let Some((summary, label)) = self.summary_label(end - 1) {
                summaries.push((end - 1, summary, label));
            } else if !self.is_closing_remark(&cells) {
                break;
            }
            end -= 1;
        }
        let columns = if summaries.is_empty() { Vec::new() } else { self.numbers_above(end) };
        for (row, summary, label) in summaries {
            let cells = self.cells(row);
            let fits = |(cell, numbers): (&String, &Vec<f64>)| {
                number(cell).is_none_or(|value| summary.fits(value, numbers))
            };
            if !cells.iter().zip(&columns).all(fits) {
                end = row + 1;
                break;
            }
            self.body.summary_labels.push(label);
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

    /// A subtotal among the rows must not become one of them.
    fn refuse_inner_totals(&mut self) {
        if !self.is_numeric.contains(&false) {
            return;
        }
        let text = self.text;
        let delimiter = self.layout.delimiter;
        // A quick search, which knows nothing of quotes or columns.
        let has_total = |span: &Range<usize>| {
            let mut words = text[span.clone()].split(delimiter).filter(|cell| !begins_with_a_digit(cell));
            words.any(|cell| Summary::of(cell) == Some(Summary::Total))
        };
        let rows: Vec<usize> = self.layout.rows.par_iter().positions(has_total).collect();
        for row in rows {
            if let Some((Summary::Total, label)) = self.summary_label(row) {
                let why = format!(
                    "this row is labelled `{}`, but is not below the table: remove it, or change its label",
                    &text[label.clone()]
                );
                self.refuse(&self.layout.rows[row].clone(), &why);
                self.body.summary_labels.push(label);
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
            self.warn(&first, &format!("this row is empty, and is skipped{}", others(count)));
        }
    }
}
