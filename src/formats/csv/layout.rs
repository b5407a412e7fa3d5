//! How a table in text is laid out: what divides its cells, which line is its header, and where its rows are.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::cell::{begins_with_a_digit, is_blank, is_word, number};
use super::split::Splitter;
use crate::formats::text::REPLACEMENT;

/// The header is among this many lines from the top.
const MAX_PREAMBLE: usize = 1000;
/// Quoted line breaks may spread a header over this many lines.
const MAX_HEADER_LINES: usize = 100;
/// Campbell's loggers write two rows below the names, and some oscilloscopes three.
pub const MAX_UNIT_ROWS: usize = 3;
/// This many lines from the end vote on the dialect.
const VOTERS: usize = 100;
/// How pandas writes an empty cell that is alone in its row.
const LONE_EMPTY_CELL: &str = "\"\"";

pub struct Layout {
    /// The names, in Unicode's composed form (NFC). Empty if the file has only numbers.
    pub header: Vec<String>,
    /// The bytes of the header's line.
    pub heading: Range<usize>,
    /// The bytes of each row. [`Body`](super::body::Body) then takes out the units and the closing remarks.
    pub rows: Vec<Range<usize>>,
    /// The lines below the header that begin with a remark's mark.
    pub remarks: Vec<Range<usize>>,
    pub earlier_table: Option<EarlierTable>,
    /// The lines above the header that hold only numbers.
    pub numbers_above: Vec<Range<usize>>,
    pub delimiter: char,
    /// How many cells most rows fill.
    pub width: usize,
    /// Most files have none, and their rows need not be searched one by one.
    pub has_quotes: bool,
}

/// A line above the header that names wanted columns too, and has numbers under those names.
pub struct EarlierTable {
    pub heading: Range<usize>,
    /// How many wanted columns it names.
    pub wanted: usize,
}

/// A way of dividing lines, and the number of cells that it gives a row.
#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    delimiter: char,
    width: usize,
    /// Whether a row's first cell is a number, so that a line that begins with a word is no row.
    begins_with_a_number: bool,
}

/// A line that is read as if it were the header.
#[derive(Default)]
struct Names {
    names: Vec<String>,
    /// How many of them the caller wants.
    wanted: usize,
}

/// A line above the rows, which may be the header.
struct Candidate {
    width: usize,
    wanted_per_mille: usize,
    is_remark: bool,
    /// Whether it has both words and numbers, as an instrument's `Sample rate,1000` has.
    is_setting: bool,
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
    let is_marked = ["sep=", "% ", "%%", "// "].iter().any(|mark| line.starts_with(mark));
    (line.starts_with('#') && !is_spreadsheet_error(line)) || is_marked
}

/// What follows the mark of a remark.
pub fn without_mark(line: &str) -> &str {
    let bare = line.trim_start_matches(' ').trim_start_matches('#');
    bare.strip_prefix("% ").or(bare.strip_prefix("// ")).unwrap_or(bare)
}

/// Whether the line holds more than spaces and delimiters.
pub fn is_filled(line: &str) -> bool {
    line.contains(|c: char| !c.is_whitespace() && !",;|\"".contains(c))
}

/// From 1, as an editor or a spreadsheet counts.
pub fn line_number(text: &str, span: &Range<usize>) -> usize {
    text[..span.start].matches('\n').count() + 1
}

fn filled_lines(text: &str) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split('\n') {
        if line == LONE_EMPTY_CELL || is_filled(line) {
            lines.push(start..start + line.len());
        }
        start += line.len() + 1;
    }
    lines
}

/// The row without the marks in its quoted cells, but for commas, which may be decimal.
fn without_quoted_marks(row: &str) -> Cow<'_, str> {
    if !row.contains('"') {
        return row.into();
    }
    let mut kept = String::new();
    let mut is_quoted = false;
    for c in row.chars() {
        if c == '"' {
            // The quote of `5" disk` opens nothing.
            is_quoted = !is_quoted && !kept.ends_with(char::is_alphanumeric);
        }
        if !(is_quoted && "\t;|".contains(c)) {
            kept.push(c);
        }
    }
    kept.into()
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
        let delimiter = delimiter_of(&without_quoted_marks(row.trim_matches(' ')));
        let cells = self.splitter(delimiter).cells(row);
        let begins_with_a_number = cells.first().is_some_and(|cell| number(cell).is_some());
        Dialect { delimiter, width: cells.len(), begins_with_a_number }
    }

    /// Whether the line is wide enough, and mostly numbers.
    fn is_row(&mut self, line: &'t str, dialect: Dialect) -> bool {
        let cells = self.splitter(dialect.delimiter).cells(line);
        // A number beside a replaced byte counts, so that its row is refused and not taken for a title.
        let trimmed = cells.iter().map(|cell| cell.trim_matches([REPLACEMENT, ' ']));
        let numbers = trimmed.clone().filter(|cell| number(cell).is_some()).count();
        let filled = trimmed.filter(|cell| !cell.is_empty()).count();
        let is_labelled = dialect.begins_with_a_number && cells.first().is_some_and(|cell| is_word(cell));
        !is_remark(line) && !is_labelled && cells.len() >= dialect.width && 2 * numbers > filled
    }

    /// The dialect of most rows near the end, where no title is.
    fn find_dialect(&mut self, lines: &[Range<usize>]) -> Dialect {
        // Both lists run backwards through the file.
        let mut numeric = Vec::new();
        let mut votes = Vec::new();
        for span in lines.iter().rev().take(VOTERS) {
            let line = self.line(span);
            if !is_remark(line) && begins_with_a_digit(line) {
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
        let found = match winner.or(wide).or(numeric.first()) {
            Some(&dialect) => dialect,
            None => self.dialect_of(lines.last().map_or("", |span| self.line(span))),
        };
        // Below rows that begin with labels, a closing remark must not decide.
        let has_lone_number = numeric.iter().any(|dialect| dialect.width == 1);
        if found.delimiter == ' ' && votes.is_empty() && !has_lone_number {
            return self.labelled_dialect(lines).filter(|dialect| dialect.delimiter != ' ').unwrap_or(found);
        }
        found
    }

    /// The dialect of the last two neighbouring lines that share one, and hold numbers.
    fn labelled_dialect(&mut self, lines: &[Range<usize>]) -> Option<Dialect> {
        let mut below = None;
        for span in lines.iter().rev().take(VOTERS) {
            let line = self.line(span);
            let dialect = self.dialect_of(line);
            let cells = self.splitter(dialect.delimiter).cells(line);
            let own = cells.iter().any(|cell| number(cell).is_some()).then_some(dialect);
            if own.is_some() && own == below {
                return own;
            }
            below = own;
        }
        None
    }

    fn names_divided_by(&mut self, line: &'t str, delimiter: char) -> Names {
        let mut names: Vec<String> = Vec::new();
        for cell in self.splitter(delimiter).cells(without_mark(line)) {
            let name: String = cell.replace('\n', " ").nfc().collect();
            match names.last_mut() {
                // The space of `Time (s)` divides nothing.
                Some(last)
                    if delimiter == ' ' && name.starts_with(['(', '[']) && !last.ends_with([')', ']']) =>
                {
                    *last += &format!(" {name}");
                }
                _ => names.push(name),
            }
        }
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

    /// Joins to the line at `position` those that its quoted cells run over, unless a row is among them.
    fn join_quoted_lines(&mut self, lines: &mut Vec<Range<usize>>, position: usize, dialect: Dialect) {
        let start = lines[position].start;
        let line = self.line(&lines[position]);
        if is_remark(line) || line.matches('"').count().is_multiple_of(2) {
            return;
        }
        let last = (position + MAX_HEADER_LINES).min(lines.len() - 1);
        let window = &self.text[start..lines[last].end];
        let end = start + self.splitter(dialect.delimiter).row_length(window);
        let after = lines.partition_point(|span| span.start < end);
        let is_closed = self.text[start..end].matches('"').count().is_multiple_of(2);
        if is_closed && !lines[position + 1..after].iter().any(|span| self.is_row(self.line(span), dialect)) {
            lines.drain(position + 1..after);
            lines[position].end = end;
        }
    }

    fn candidate(&mut self, line: &'t str, dialect: Dialect) -> Candidate {
        let Names { names, wanted } = self.names(line, dialect);
        let has_words = names.iter().any(|name| !is_blank(name) && number(name).is_none());
        let is_remark = is_remark(line);
        Candidate {
            // A row with blank cells is no header.
            width: if has_words || wanted > 0 { names.len() } else { 0 },
            wanted_per_mille: wanted * 1000 / names.len().max(1),
            is_remark,
            is_setting: !is_remark
                && names.first().is_some_and(|name| is_word(name))
                && names.iter().any(|name| begins_with_a_digit(name)),
        }
    }

    /// The header's position among the lines.
    fn find_header(&mut self, lines: &mut Vec<Range<usize>>, dialect: Dialect) -> Option<usize> {
        let mut preamble = Vec::new();
        // An instrument's settings come before its header, though they may name the same channels.
        let mut after_settings = 0;
        while preamble.len() < lines.len().min(MAX_PREAMBLE) {
            let position = preamble.len();
            if self.is_row(self.line(&lines[position]), dialect) {
                after_settings =
                    preamble.iter().rposition(|line: &Candidate| line.is_setting).map_or(0, |k| k + 1);
                break;
            }
            self.join_quoted_lines(lines, position, dialect);
            preamble.push(self.candidate(self.line(&lines[position]), dialect));
        }
        let rank = |&position: &usize| {
            let line = &preamble[position];
            let fits = line.wanted_per_mille > 0 && line.width >= dialect.width;
            let follows_settings =
                fits && !line.is_remark && after_settings > 0 && position >= after_settings;
            (follows_settings, fits, line.wanted_per_mille, !line.is_remark)
        };
        // Reversed, so that a tie goes to the earliest line.
        let best = (0..preamble.len()).rev().max_by_key(rank)?;
        if preamble[best].wanted_per_mille > 0 {
            return Some(best);
        }
        let is_wide = |&k: &usize| !preamble[k].is_remark && preamble[k].width >= dialect.width;
        let first_wide = (after_settings..preamble.len()).chain(0..after_settings).find(is_wide);
        let may_be_header =
            |line: &Candidate| line.width == dialect.width || (!line.is_remark && line.width > 0);
        first_wide.or(preamble.iter().rposition(may_be_header))
    }

    /// The lines above the header are titles or settings, unless this finds a table among them.
    fn find_earlier_table(&mut self, preamble: &[Range<usize>], dialect: Dialect) -> Option<EarlierTable> {
        for (position, heading) in preamble.iter().enumerate() {
            for row in preamble[position + 1..].iter().take(MAX_UNIT_ROWS + 1) {
                let row = self.line(row);
                let delimiter = self.dialect_of(row).delimiter;
                let names = self.names_divided_by(self.line(heading), delimiter).names;
                let is_wanted = self.is_wanted;
                // LabVIEW's settings repeat `Time` for each channel.
                let wanted = names.iter().filter(|name| is_wanted(name)).collect::<BTreeSet<_>>().len();
                let cells = self.splitter(delimiter).cells(row);
                let has_numbers = names.iter().zip(&cells).all(|(name, cell)| {
                    !begins_with_a_digit(name) && (!is_wanted(name) || number(cell).is_some())
                });
                // With one column, a comma is decimal.
                let is_as_wide = cells.len() == names.len() || (names.len() == 1 && number(row).is_some());
                // As `Sweep of k` is, above `Run number 3`.
                let is_prose = delimiter == ' ' && dialect.delimiter != ' ' && 2 * wanted < names.len();
                if wanted > 0 && has_numbers && is_as_wide && !is_prose && !is_remark(row) {
                    return Some(EarlierTable { heading: heading.clone(), wanted });
                }
            }
        }
        None
    }

    fn has_only_numbers(&mut self, line: &'t str) -> bool {
        let delimiter = self.dialect_of(line).delimiter;
        self.splitter(delimiter).cells(line).iter().all(|cell| number(cell).is_some())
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
        let mut preamble = Vec::new();
        if let Some(position) = sniffer.find_header(&mut rows, dialect) {
            heading = rows[position].clone();
            header = sniffer.names(sniffer.line(&heading), dialect).names;
            preamble = rows.drain(..=position).take(position).collect();
        }
        let earlier_table = sniffer.find_earlier_table(&preamble, dialect);
        let mut numbers_above = preamble;
        numbers_above.retain(|span| sniffer.has_only_numbers(sniffer.line(span)));
        // One column has no delimiter, so its commas are decimal. But R's `"1",0.5` is a row's name and its number.
        let has_row_name = rows.first().is_some_and(|span| sniffer.line(span).contains("\","));
        let is_single = header.len() == 1
            && dialect.delimiter == ','
            && !sniffer.line(&heading).contains(',')
            && !has_row_name;
        let delimiter = if is_single { '\t' } else { dialect.delimiter };
        let width = if is_single { 1 } else { dialect.width };

        let has_quotes = text.contains('"');
        let mut end_of_last_row = 0;
        let mut remarks = Vec::new();
        rows.retain_mut(|span| {
            let line = sniffer.line(span);
            // Files that were joined repeat their header.
            if span.start < end_of_last_row || (line == sniffer.line(&heading) && !begins_with_a_digit(line))
            {
                return false;
            }
            if is_remark(line) {
                // Files that were joined may order their columns differently. As a row, the second header is refused.
                let is_header = sniffer.is_other_header(line, &header, dialect);
                if !is_header {
                    remarks.push(span.clone());
                }
                return is_header;
            }
            if has_quotes && line.contains('"') {
                span.end = span.start + sniffer.splitter(delimiter).row_length(&text[span.start..]);
                end_of_last_row = span.end;
            }
            header.len() == 1 || line != LONE_EMPTY_CELL
        });
        Self { header, heading, rows, remarks, earlier_table, numbers_above, delimiter, width, has_quotes }
    }
}
