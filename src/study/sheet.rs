//! A table of numbers in text, as spreadsheets, loggers, pandas and NumPy save it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::document::Item;
use super::source::{Place, Source};
use crate::error::{Error, Result};
use crate::expr::{nearest, normalize};

/// The header is among this many lines from the top.
const LONGEST_PREAMBLE: usize = 100;
/// The rows that one thread reads at a time.
const PIECE: usize = 1 << 14;

pub struct Sheet {
    source: Arc<Source>,
    /// Empty if the file has only numbers.
    pub header: Vec<String>,
    /// The bytes of the header's line, and of each row's.
    heading: Range<usize>,
    rows: Vec<Range<usize>>,
    delimiter: char,
}

/// Some rows' numbers.
#[derive(Default)]
struct Piece {
    columns: Vec<Vec<f64>>,
    /// The row and column of the first cell with each mark, and whether some comma can only be decimal.
    point: Option<(usize, usize)>,
    comma: Option<(usize, usize)>,
    is_decimal: bool,
}

/// Splits a line into cells, minding quotes.
fn split<'t>(line: &'t str, delimiter: char, cells: &mut Vec<Cow<'t, str>>) {
    cells.clear();
    if line.contains('"') {
        let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter as u8).build();
        let (terminated, mut cell) = (format!("{line}\n"), vec![0; line.len() + 1]);
        let (mut rest, mut is_last) = (terminated.as_bytes(), false);
        while !is_last {
            let (outcome, read, written) = reader.read_field(rest, &mut cell);
            cells.push(String::from_utf8_lossy(&cell[..written]).trim().trim_matches('"').to_owned().into());
            (rest, is_last) =
                (&rest[read..], !matches!(outcome, csv_core::ReadFieldResult::Field { record_end: false }));
        }
    } else {
        cells.extend(line.split(delimiter).map(|cell| cell.trim().into()));
    }
    cells.retain(|cell| delimiter != ' ' || !cell.is_empty());
    // Spreadsheets pad rows with empty cells.
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
}

fn cells(line: &str, delimiter: char) -> Vec<Cow<'_, str>> {
    let mut cells = Vec::new();
    split(line, delimiter, &mut cells);
    cells
}

fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .or_else(|_| cell.replace('−', "-").replace(',', ".").parse())
        .ok()
        .filter(|value: &f64| value.is_finite())
}

/// Whether a comma could stand between thousands, as in 1,250.
fn may_be_grouped(cell: &str) -> bool {
    cell.trim_start_matches(['-', '−', '+']).split_once(',').is_some_and(|(head, tail)| {
        head.len() <= 3 && tail.len() == 3 && !head.starts_with('0') && !head.is_empty()
    })
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '"']);
    line.starts_with('#') || line.starts_with("sep=")
}

/// A header may hold any mark, but a row of numbers holds only a delimiter and perhaps decimal commas.
fn delimiter(row: &str) -> char {
    let is_spaced = row
        .split(',')
        .any(|cell| cell.trim().contains(' ') && cell.split_whitespace().all(|part| number(part).is_some()));
    ['\t', ';', '|']
        .into_iter()
        .find(|&mark| row.contains(mark))
        .unwrap_or(if row.contains(',') && !is_spaced { ',' } else { ' ' })
}

impl Sheet {
    /// `is_wanted` knows some of the names that the header is expected to hold, which tells it from a title.
    pub fn new(source: Source, is_wanted: impl Fn(&str) -> bool) -> Self {
        let source = Arc::new(source);
        let (text, mut start) = (&source.text, 0);
        let spans = text.split('\n').map(|line| {
            start += line.len() + 1;
            start - line.len() - 1..start - 1
        });
        let mut lines: Vec<Range<usize>> = spans.collect();
        let line = |span: &Range<usize>| &text[span.clone()];
        lines.retain(|span| line(span).contains(|c: char| !c.is_whitespace() && !",;|\"".contains(c)));
        let is_numeric = |line: &&str| {
            !is_remark(line)
                && line
                    .trim_start_matches(|c: char| !c.is_alphanumeric())
                    .starts_with(|c: char| c.is_ascii_digit())
        };
        let rows = || {
            lines
                .iter()
                .rev()
                .take(LONGEST_PREAMBLE)
                .map(line)
                .filter(is_numeric)
                .map(|row| row.trim_matches(' '))
        };
        let last = rows()
            .find(|row| cells(row, delimiter(row)).len() > 1)
            .or(rows().next())
            .or(lines.last().map(line))
            .unwrap_or("");
        let mut delimiter = delimiter(last.trim_matches(' '));
        let width = cells(last, delimiter).len();
        let names = |span: &Range<usize>| -> Vec<String> {
            // NumPy writes its header as it is given, whatever divides the numbers.
            let bare = line(span).trim_start_matches(' ').trim_start_matches('#');
            let marks = [delimiter, ',', ' '].into_iter().take(if is_remark(line(span)) { 3 } else { 1 });
            let found = marks
                .map(|mark| cells(bare, mark))
                .find(|cells| cells.len() == width)
                .unwrap_or_else(|| cells(bare, delimiter));
            found.iter().map(|name| normalize(name)).collect()
        };
        let is_row = |span: &Range<usize>| {
            let cells = cells(line(span), delimiter);
            !is_remark(line(span))
                && cells.len() >= width
                && 2 * cells.iter().filter(|cell| number(cell).is_some()).count()
                    > cells.iter().filter(|cell| !cell.is_empty()).count()
        };
        let preamble = &lines[..lines.iter().take(LONGEST_PREAMBLE).take_while(|span| !is_row(span)).count()];
        let score = |span: &Range<usize>| {
            let names = names(span);
            let wanted = names.iter().filter(|name| is_wanted(name)).count();
            (wanted > 0 && names.len() >= width, wanted * 1000 / names.len().max(1))
        };
        let named = (0..preamble.len())
            .rev()
            .max_by_key(|&k| score(&preamble[k]))
            .filter(|&k| score(&preamble[k]).1 > 0);
        let plain = || preamble.iter().position(|span| !is_remark(line(span)) && names(span).len() >= width);
        let any = || preamble.iter().rposition(|span| !is_remark(line(span)) || names(span).len() == width);
        let position = named.or_else(plain).or_else(any);
        let (header, heading) = position.map_or((Vec::new(), 0..0), |k| (names(&lines[k]), lines[k].clone()));
        // One column has no delimiter, so its commas are decimal.
        if header.len() == 1 && delimiter == ',' && !line(&heading).contains(',') {
            delimiter = '\t';
        }
        lines.drain(..position.map_or(0, |k| k + 1));
        lines.retain(|span| !is_remark(line(span)));
        Self { source: source.clone(), header, heading, rows: lines, delimiter }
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
                    || (self.delimiter == ' ' && cells.len() < self.header.len()))
            {
                let why = format!("it has {} cells, but the header names {}", cells.len(), self.header.len());
                return Err(self.error((row, cells.len().min(self.header.len())), &why));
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
                    piece.is_decimal |= self.delimiter == ';' || !may_be_grouped(cell);
                } else if piece.point.is_none() && cell.contains('.') {
                    piece.point = Some((row, k));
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
            _ => Ok((0..wanted.len())
                .map(|k| pieces.iter().flat_map(|piece| &piece.columns[k]).copied().collect())
                .collect()),
        }
    }
}
