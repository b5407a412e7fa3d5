//! A table of numbers in text, as spreadsheets, loggers and NumPy save it.

use std::sync::Arc;

use super::document::Item;
use super::source::{Place, Source};
use crate::error::Result;
use crate::expr::{nearest, normalize};

pub struct Sheet {
    source: Arc<Source>,
    /// Empty if the file has only numbers.
    header: Vec<String>,
    /// Each row's cells, and the bytes of its line.
    rows: Vec<(Vec<String>, std::ops::Range<usize>)>,
    delimiter: u8,
}

/// Splits lines into cells, minding quotes.
fn cells(reader: &mut csv_core::Reader, line: &str, delimiter: u8) -> Vec<String> {
    let (terminated, mut cell, mut cells) = (format!("{line}\n"), vec![0; line.len() + 1], Vec::new());
    let mut rest = terminated.as_bytes();
    reader.reset();
    loop {
        let (outcome, read, written) = reader.read_field(rest, &mut cell);
        cells.push(String::from_utf8_lossy(&cell[..written]).trim().trim_matches('"').to_owned());
        rest = &rest[read..];
        if !matches!(outcome, csv_core::ReadFieldResult::Field { record_end: false }) {
            break;
        }
    }
    cells.retain(|cell| delimiter != b' ' || !cell.is_empty());
    // Spreadsheets pad rows with empty cells.
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

impl Sheet {
    pub fn new(source: Source) -> Result<Self> {
        let source = Arc::new(source);
        let text = &source.text;
        let is_remark = |line: &str| line.starts_with('#') || line.starts_with("sep=");
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        // A header may hold any mark, but numbers hold only a delimiter and perhaps decimal commas.
        let last = lines().rfind(|line| !is_remark(line)).unwrap_or("");
        let delimiter =
            [b'\t', b';', b','].into_iter().find(|&mark| last.contains(char::from(mark))).unwrap_or(b' ');
        let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        let mut sheet = Self { source: source.clone(), header: Vec::new(), rows: Vec::new(), delimiter };
        let (mut start, mut remark) = (0, None);
        for line in text.split('\n') {
            let span = start..start + line.len();
            start = span.end + 1;
            let line = line.trim_matches(' ');
            if is_remark(line) {
                remark = remark
                    .filter(|_| !sheet.rows.is_empty())
                    .or(line.strip_prefix('#').filter(|_| sheet.rows.is_empty()));
            } else {
                sheet.rows.extend(
                    Some((cells(&mut reader, line, delimiter), span)).filter(|(cells, _)| !cells.is_empty()),
                );
            }
        }
        let has_header = sheet
            .rows
            .first()
            .is_some_and(|(cells, _)| cells.iter().any(|cell| sheet.number(cell).is_none()));
        let header = if has_header {
            Some(sheet.rows.remove(0).0)
        } else {
            remark.map(|line| cells(&mut reader, line.trim(), delimiter))
        };
        let width = sheet.rows.iter().map(|(cells, _)| cells.len()).max().unwrap_or(0);
        sheet.header = header
            .filter(|header| has_header || header.len() == width)
            .unwrap_or_default()
            .iter()
            .map(|name| normalize(name))
            .collect();
        let is_too_wide = |row: &usize| has_header && sheet.rows[*row].0.len() > sheet.header.len();
        match (0..sheet.rows.len()).find(is_too_wide) {
            Some(row) => Err(sheet.place(row).error(&format!(
                "this row has more cells than the {} that the header names",
                sheet.header.len()
            ))),
            None => Ok(sheet),
        }
    }

    fn number(&self, cell: &str) -> Option<f64> {
        let plain = if self.delimiter == b',' {
            cell.replace('−', "-")
        } else {
            cell.replace('−', "-").replace(',', ".")
        };
        plain.parse().ok().filter(|value: &f64| value.is_finite())
    }

    pub fn place(&self, row: usize) -> Place {
        Place { source: self.source.clone(), span: self.rows[row].1.clone() }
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

    pub fn column(&self, k: usize) -> Result<Vec<f64>> {
        let holding = |mark: char| {
            self.rows.iter().position(|(cells, _)| cells.get(k).is_some_and(|cell| cell.contains(mark)))
        };
        if let Some((row, _)) = holding(',').zip(holding('.')) {
            return Err(self
                .place(row)
                .error("this column has both commas and points: remove the separators of thousands"));
        }
        let value = |(row, (cells, _)): (usize, &(Vec<String>, _))| {
            let cell = cells.get(k).map_or("", String::as_str);
            self.number(cell).ok_or_else(|| {
                let name = self.header.get(k).map_or(format!("{}", k + 1), |name| format!("`{name}`"));
                self.place(row).error(&format!("column {name}: expected a number, found {cell:?}"))
            })
        };
        self.rows.iter().enumerate().map(value).collect()
    }
}
