//! How a table in text is laid out: what divides its cells, which line is its header, and which are rows.

use std::borrow::Cow;
use std::ops::Range;

use crate::expr::normalize;

/// The header is among this many lines from the top.
const LONGEST_PREAMBLE: usize = 100;
/// How pandas writes an empty cell that is alone in its row.
const LONE_EMPTY_CELL: &str = "\"\"";

pub struct Layout {
    /// Empty if the file has only numbers.
    pub header: Vec<String>,
    /// The bytes of the header's line, and of each row's.
    pub heading: Range<usize>,
    pub rows: Vec<Range<usize>>,
    pub delimiter: char,
}

/// Splits a line into cells, minding quotes.
pub fn split<'t>(line: &'t str, delimiter: char, cells: &mut Vec<Cow<'t, str>>) {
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

pub fn cells(line: &str, delimiter: char) -> Vec<Cow<'_, str>> {
    let mut cells = Vec::new();
    split(line, delimiter, &mut cells);
    cells
}

pub fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .or_else(|_| cell.replace('−', "-").replace(',', ".").parse())
        .ok()
        .filter(|value: &f64| value.is_finite())
}

/// Whether it begins with what a spreadsheet shows for a formula that failed, in any language.
fn is_spreadsheet_error(line: &str) -> bool {
    let (cell, rest) = line.split_at(line.find([',', ';', '\t', '|', ' ', '"']).unwrap_or(line.len()));
    let is_shouted = cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase);
    let is_too_wide =
        cell.len() > 2 && cell.trim_matches('#').is_empty() && rest.starts_with([',', ';', '\t']);
    is_shouted || is_too_wide || ["#N/A", "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д"].contains(&cell)
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '"']);
    (line.starts_with('#') && !is_spreadsheet_error(line)) || line.starts_with("sep=")
}

/// A header may hold any mark, but a row of numbers holds only a delimiter and perhaps decimal commas.
fn delimiter(row: &str) -> char {
    let is_spaced = row
        .split(',')
        .any(|cell| cell.trim().contains(' ') && cell.split_whitespace().all(|part| number(part).is_some()));
    let divides = |&mark: &char| row.match_indices(mark).any(|(at, _)| !row[..at].trim_end().ends_with(','));
    ['\t', ';', '|'].into_iter().find(divides).unwrap_or(if row.contains(',') && !is_spaced {
        ','
    } else {
        ' '
    })
}

/// A way of dividing lines, and the cells that it gives a row.
#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    delimiter: char,
    width: usize,
}

impl Dialect {
    fn of(row: &str) -> Self {
        let delimiter = delimiter(row.trim_matches(' '));
        Self { delimiter, width: cells(row, delimiter).len() }
    }

    /// A line as a header, and how many of its names are wanted.
    fn names(self, line: &str, is_wanted: &impl Fn(&str) -> bool) -> (Vec<String>, usize) {
        let divided = |mark: char| {
            let bare = line.trim_start_matches(' ').trim_start_matches('#');
            let names: Vec<String> = cells(bare, mark).iter().map(|name| normalize(name)).collect();
            let wanted = names.iter().filter(|name| is_wanted(name)).count();
            (names, wanted)
        };
        // NumPy writes its header as it is given, whatever divides the numbers.
        let fits = |(names, wanted): &(Vec<String>, usize)| {
            names.len() == self.width && (*wanted > 0 || is_remark(line))
        };
        let found = [';', '\t', ' ', ',', self.delimiter].map(divided).into_iter().filter(fits);
        let (own, best) = (divided(self.delimiter), found.max_by_key(|(_, wanted)| *wanted));
        best.filter(|(_, wanted)| *wanted > own.1 || own.1 == 0).unwrap_or(own)
    }

    fn is_row(self, line: &str) -> bool {
        let cells = cells(line, self.delimiter);
        let numbers = cells.iter().filter(|cell| number(cell).is_some()).count();
        !is_remark(line)
            && cells.len() >= self.width
            && 2 * numbers > cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// That of most rows near the end, where no title is. Of equals, the first: a footer or a cut comes last.
    fn find<'t>(mut backwards: impl Iterator<Item = &'t str>) -> Self {
        let last: Vec<&str> = backwards.by_ref().take(LONGEST_PREAMBLE).collect();
        let is_numeric = |line: &&&str| {
            !is_remark(line)
                && line
                    .trim_start_matches(|c: char| !c.is_alphanumeric())
                    .starts_with(|c: char| c.is_ascii_digit())
        };
        let rows = || last.iter().filter(is_numeric).map(|row| (Self::of(row), *row));
        let sound: Vec<Self> = rows()
            .filter(|&(dialect, row)| dialect.width > 1 && dialect.is_row(row))
            .map(|(dialect, _)| dialect)
            .collect();
        let votes = |dialect: &&Self| sound.iter().filter(|other| other == dialect).count();
        let any =
            || rows().find(|(dialect, _)| dialect.width > 1).or(rows().next()).map(|(dialect, _)| dialect);
        sound
            .iter()
            .max_by_key(votes)
            .copied()
            .or_else(any)
            .unwrap_or_else(|| Self::of(last.first().unwrap_or(&"")))
    }
}

impl Layout {
    /// `is_wanted` knows some of the names that the header is expected to hold, which tells it from a title.
    pub fn find(text: &str, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut start = 0;
        let spans = text.split('\n').map(|line| {
            start += line.len() + 1;
            start - line.len() - 1..start - 1
        });
        let line = |span: &Range<usize>| &text[span.clone()];
        let is_filled = |line: &str| line.contains(|c: char| !c.is_whitespace() && !",;|\"".contains(c));
        let mut lines: Vec<Range<usize>> =
            spans.filter(|span| is_filled(line(span)) || line(span) == LONE_EMPTY_CELL).collect();
        let dialect = Dialect::find(lines.iter().rev().map(line));
        let (names, width) = (|span: &Range<usize>| dialect.names(line(span), &is_wanted), dialect.width);
        let preamble = &lines
            [..lines.iter().take(LONGEST_PREAMBLE).take_while(|span| !dialect.is_row(line(span))).count()];
        let score = |span: &Range<usize>| {
            let (names, wanted) = names(span);
            (wanted > 0 && names.len() >= width, wanted * 1000 / names.len().max(1), !is_remark(line(span)))
        };
        let named = (0..preamble.len())
            .rev()
            .max_by_key(|&k| score(&preamble[k]))
            .filter(|&k| score(&preamble[k]).1 > 0);
        let plain =
            || preamble.iter().position(|span| !is_remark(line(span)) && names(span).0.len() >= width);
        let any = || preamble.iter().rposition(|span| !is_remark(line(span)) || names(span).0.len() == width);
        let position = named.or_else(plain).or_else(any);
        let (header, heading) =
            position.map_or((Vec::new(), 0..0), |k| (names(&lines[k]).0, lines[k].clone()));
        // One column has no delimiter, so its commas are decimal.
        let is_single = header.len() == 1 && dialect.delimiter == ',' && !line(&heading).contains(',');
        // Files that were joined may order their columns differently. Kept as a row, the second header is refused.
        let is_other_header = |span: &Range<usize>| {
            let (names, wanted) = names(span);
            wanted == names.len() && wanted == header.len() && names != header
        };
        lines.drain(..position.map_or(0, |k| k + 1));
        lines.retain(|span| {
            if is_remark(line(span)) {
                is_other_header(span)
            } else {
                header.len() == 1 || line(span) != LONE_EMPTY_CELL
            }
        });
        Self { header, heading, rows: lines, delimiter: if is_single { '\t' } else { dialect.delimiter } }
    }
}
