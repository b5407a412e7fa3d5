//! How a table in text is laid out: what divides its cells, which line is its header, and where its rows are.

use std::collections::BTreeMap;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::split::{Splitter, number};
use crate::formats::text::REPLACEMENT;

/// The header is among this many lines from the top.
const MAX_PREAMBLE: usize = 100;
/// This many lines from the end vote on the dialect.
const VOTERS: usize = 100;
/// How pandas writes an empty cell that is alone in its row.
const LONE_EMPTY_CELL: &str = "\"\"";

pub struct Layout {
    /// The names, in Unicode's composed form (NFC). Empty if the file has only numbers.
    pub header: Vec<String>,
    /// The bytes of the header's line.
    pub heading: Range<usize>,
    /// The bytes of each row.
    pub rows: Vec<Range<usize>>,
    pub delimiter: char,
    /// Most files have none, and their rows need not be searched one by one.
    pub has_quotes: bool,
}

/// A way of dividing lines, and the number of cells that it gives a row.
#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    delimiter: char,
    width: usize,
}

/// A line that is read as if it were the header.
#[derive(Default)]
struct Names {
    names: Vec<String>,
    /// How many of them the caller wants.
    wanted: usize,
}

/// Tries lines of one text with one delimiter after another.
struct Sniffer<'t> {
    text: &'t str,
    is_wanted: &'t dyn Fn(&str) -> bool,
    splitters: BTreeMap<char, Splitter<'t>>,
}

/// Whether the line begins with what a spreadsheet shows for a formula that failed, in any language.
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

fn begins_with_a_number(line: &str) -> bool {
    line.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(|c: char| c.is_ascii_digit())
}

/// The bytes of each line that holds more than spaces and delimiters.
fn filled_lines(text: &str) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split('\n') {
        if line == LONE_EMPTY_CELL || line.contains(|c: char| !c.is_whitespace() && !",;|\"".contains(c)) {
            lines.push(start..start + line.len());
        }
        start += line.len() + 1;
    }
    lines
}

/// A header may hold any mark, but a row of numbers holds only a delimiter and perhaps decimal commas.
fn delimiter_of(row: &str) -> char {
    for mark in ['\t', ';', '|'] {
        // After a comma, a tab only aligns.
        if row.match_indices(mark).any(|(at, _)| !row[..at].trim_end().ends_with(',')) {
            return mark;
        }
    }
    // As `5 1` stands between the commas of `0,5 1,5`.
    let is_spaced_numbers =
        |text: &str| text.trim().contains(' ') && text.split_whitespace().all(|part| number(part).is_some());
    if row.contains(',') && !row.split(',').any(is_spaced_numbers) { ',' } else { ' ' }
}

impl<'t> Sniffer<'t> {
    fn line(&self, span: &Range<usize>) -> &'t str {
        &self.text[span.clone()]
    }

    fn splitter(&mut self, delimiter: char) -> &mut Splitter<'t> {
        self.splitters.entry(delimiter).or_insert_with(|| Splitter::new(delimiter))
    }

    fn dialect_of(&mut self, row: &'t str) -> Dialect {
        let delimiter = delimiter_of(row.trim_matches(' '));
        Dialect { delimiter, width: self.splitter(delimiter).cells(row).len() }
    }

    /// Whether the line is wide enough, and mostly numbers.
    fn is_row(&mut self, line: &'t str, dialect: Dialect) -> bool {
        let cells = self.splitter(dialect.delimiter).cells(line);
        // A number beside a replaced byte counts, so that its row is refused and not taken for a title.
        let trimmed = cells.iter().map(|cell| cell.trim_matches([REPLACEMENT, ' ']));
        let numbers = trimmed.clone().filter(|cell| number(cell).is_some()).count();
        let filled = trimmed.filter(|cell| !cell.is_empty()).count();
        !is_remark(line) && cells.len() >= dialect.width && 2 * numbers > filled
    }

    /// The dialect of most rows near the end, where no title is.
    fn find_dialect(&mut self, lines: &[Range<usize>]) -> Dialect {
        // Both lists run backwards through the file.
        let mut numeric = Vec::new();
        let mut votes = Vec::new();
        for span in lines.iter().rev().take(VOTERS) {
            let line = self.line(span);
            if !is_remark(line) && begins_with_a_number(line) {
                let dialect = self.dialect_of(line);
                numeric.push(dialect);
                if dialect.width > 1 && self.is_row(line, dialect) {
                    votes.push(dialect);
                }
            }
        }
        // A tie goes to the earliest line, since a footer or a cut comes last.
        let winner = votes.iter().max_by_key(|&dialect| votes.iter().filter(|&vote| vote == dialect).count());
        let wide = numeric.iter().find(|dialect| dialect.width > 1);
        match winner.or(wide).or(numeric.first()) {
            Some(&dialect) => dialect,
            None => self.dialect_of(lines.last().map_or("", |span| self.line(span))),
        }
    }

    fn names_divided_by(&mut self, line: &'t str, delimiter: char) -> Names {
        let bare = line.trim_start_matches(' ').trim_start_matches('#');
        let cells = self.splitter(delimiter).cells(bare);
        let names: Vec<String> = cells.iter().map(|name| name.nfc().collect()).collect();
        let wanted = names.iter().filter(|name| (self.is_wanted)(name)).count();
        Names { names, wanted }
    }

    /// NumPy writes its header as it is given, whatever divides the numbers. So other delimiters are tried too.
    fn names(&mut self, line: &'t str, dialect: Dialect) -> Names {
        let own = self.names_divided_by(line, dialect.delimiter);
        let best = [';', '\t', ' ', ',', dialect.delimiter]
            .into_iter()
            .map(|delimiter| self.names_divided_by(line, delimiter))
            .filter(|found| found.names.len() == dialect.width && (found.wanted > 0 || is_remark(line)))
            .max_by_key(|found| found.wanted);
        match best {
            Some(best) if best.wanted > own.wanted || own.wanted == 0 => best,
            _ => own,
        }
    }

    /// The header's position among the lines.
    fn find_header(&mut self, lines: &[Range<usize>], dialect: Dialect) -> Option<usize> {
        struct Candidate {
            width: usize,
            wanted_per_mille: usize,
            is_remark: bool,
        }
        let mut preamble = Vec::new();
        for span in lines.iter().take(MAX_PREAMBLE) {
            let line = self.line(span);
            if self.is_row(line, dialect) {
                break;
            }
            let Names { names, wanted } = self.names(line, dialect);
            let wanted_per_mille = wanted * 1000 / names.len().max(1);
            preamble.push(Candidate { width: names.len(), wanted_per_mille, is_remark: is_remark(line) });
        }
        let rank = |line: &Candidate| {
            (line.wanted_per_mille > 0 && line.width >= dialect.width, line.wanted_per_mille, !line.is_remark)
        };
        // Reversed, so that a tie goes to the earliest line.
        if let Some((position, best)) = preamble.iter().enumerate().rev().max_by_key(|(_, line)| rank(line))
            && best.wanted_per_mille > 0
        {
            return Some(position);
        }
        let first_wide = preamble.iter().position(|line| !line.is_remark && line.width >= dialect.width);
        first_wide.or(preamble.iter().rposition(|line| !line.is_remark || line.width == dialect.width))
    }

    /// Whether a remark names as many wanted columns as the header, but others or in another order.
    fn is_other_header(&mut self, remark: &'t str, header: &[String], dialect: Dialect) -> bool {
        let Names { names, wanted } = self.names(remark, dialect);
        wanted == names.len() && wanted == header.len() && names != header
    }
}

impl Layout {
    /// `is_wanted` knows some of the names that the header is expected to hold, which tells it from a title.
    pub fn find(text: &str, is_wanted: &dyn Fn(&str) -> bool) -> Self {
        let mut sniffer = Sniffer { text, is_wanted, splitters: BTreeMap::new() };
        let mut rows = filled_lines(text);
        let dialect = sniffer.find_dialect(&rows);
        let mut header = Vec::new();
        let mut heading = 0..0;
        if let Some(position) = sniffer.find_header(&rows, dialect) {
            heading = rows[position].clone();
            header = sniffer.names(sniffer.line(&heading), dialect).names;
            rows.drain(..=position);
        }
        // One column has no delimiter, so its commas are decimal.
        let is_single =
            header.len() == 1 && dialect.delimiter == ',' && !sniffer.line(&heading).contains(',');
        let delimiter = if is_single { '\t' } else { dialect.delimiter };

        let has_quotes = text.contains('"');
        let mut end_of_last_row = 0;
        rows.retain_mut(|span| {
            let line = sniffer.line(span);
            if span.start < end_of_last_row {
                return false;
            }
            if is_remark(line) {
                // Files that were joined may order their columns differently. As a row, the second header is refused.
                return sniffer.is_other_header(line, &header, dialect);
            }
            if has_quotes && line.contains('"') {
                span.end = span.start + sniffer.splitter(delimiter).row_length(&text[span.start..]);
                end_of_last_row = span.end;
            }
            header.len() == 1 || line != LONE_EMPTY_CELL
        });
        Self { header, heading, rows, delimiter, has_quotes }
    }
}
