//! A CSV file in a study's terms: its errors have places, and items name its columns.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::document::{Item, Place, Source, Value};
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::formats::csv;
use crate::formats::text::REPLACEMENT;
use crate::hint::Hint;

/// The first bytes of files that people may take for tables, and what those files are.
const OTHER_FORMATS: [(&[u8], &str); 12] = [
    (b"PAR1", "a Parquet file"),
    (b"PK\x03\x04", "a workbook or an archive"),
    (b"\xd0\xcf\x11\xe0", "a workbook"),
    (b"BZh91AY", "compressed with bzip2"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"ARROW1", "a Feather file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"MATLAB 5.0 MAT-file", "a MAT-file"),
    (b"MATLAB 7.3 MAT-file", "a MAT-file"),
    (b"TDSm", "a TDMS file"),
];

pub fn cannot_use(item: &Item, path: &Path, why: String) -> Error {
    item.error(format!("cannot use {}: {why}", path.display()))
}

/// What a file is, if it is known to be no text.
pub fn other_format(bytes: &[u8]) -> Option<&'static str> {
    OTHER_FORMATS.iter().find(|(signature, _)| bytes.starts_with(signature)).map(|&(_, kind)| kind)
}

/// A name in lower case, with `_` for each space.
pub fn folded(name: &str) -> String {
    name.to_lowercase().replace(' ', "_")
}

/// A column's name, folded and without its unit.
pub fn stem(name: &str) -> String {
    folded(csv::split_unit(name).0)
}

pub struct Sheet<'s> {
    source: &'s Arc<Source>,
    pub csv: csv::Sheet<'s>,
}

impl<'s> Sheet<'s> {
    /// `is_wanted` knows some of the names that the header is expected to hold.
    pub fn new(source: &'s Arc<Source>, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self { source, csv: csv::Sheet::new(&source.text, is_wanted) }
    }

    pub fn place(&self, row: usize) -> Place {
        Place { source: self.source.clone(), span: self.csv.row_span(row) }
    }

    pub fn heading(&self) -> Place {
        Place { source: self.source.clone(), span: self.csv.header_span() }
    }

    /// What was skipped or guessed in finding the rows.
    pub fn warnings(&self) -> Vec<String> {
        let place = |span: &Range<usize>| Place { source: self.source.clone(), span: span.clone() };
        self.csv.warnings().iter().map(|warning| place(&warning.span).describe(&warning.message)).collect()
    }

    /// A skipped line that may have been a row.
    pub fn doubt(&self) -> Option<Error> {
        let doubt = self.csv.doubt()?;
        Some(Place { source: self.source.clone(), span: doubt.span.clone() }.error(&doubt.message))
    }

    /// `required` is a column of words that no row may leave empty.
    pub fn columns(&self, wanted: &[usize], required: Option<usize>) -> Result<Vec<Vec<f64>>> {
        self.csv.columns(wanted, required).map_err(|error| self.source.located(error))
    }

    /// The position of the column that `item` names, or numbers from 1.
    pub fn position(&self, item: &Item) -> Result<usize> {
        if let Value::Number(number @ 1.0..) = item.value {
            if number.fract() != 0.0 {
                return Err(item.expected("a whole number"));
            }
            return Ok(number as usize - 1);
        }
        let wanted = normalize(item.text()?.trim());
        if wanted.contains(REPLACEMENT) {
            return Err(item.error("this name cannot be read"));
        }
        let header = self.csv.header();
        let mut matches: Vec<usize> = (0..header.len()).filter(|&k| header[k] == wanted).collect();
        if matches.is_empty() {
            matches.extend((0..header.len()).filter(|&k| csv::split_unit(&header[k]).0 == wanted));
        }
        if matches.is_empty() {
            matches.extend((0..header.len()).filter(|&k| header[k].to_lowercase() == wanted.to_lowercase()));
        }
        if matches.is_empty() {
            matches.extend((0..header.len()).filter(|&k| stem(&header[k]) == folded(&wanted)));
        }
        let why = match matches[..] {
            [only] => return Ok(only),
            [] if header.is_empty() => "has no header: give the column's number, from 1".to_owned(),
            [] => {
                let hint = Hint::nearest(&wanted, header).or_list("it has", header);
                format!("has no column `{wanted}`{hint}")
            }
            _ => format!("has several columns `{wanted}`: give the column's number, from 1"),
        };
        Err(item.error(format!("{} {why}", self.source.name)))
    }

    /// The column's name, if that tells it from all others.
    pub fn unique_name(&self, column: usize) -> Option<&String> {
        let header = self.csv.header();
        let name = header.get(column).filter(|name| !name.is_empty())?;
        (header.iter().filter(|&other| other == name).count() == 1).then_some(name)
    }

    /// A warning that names the column which `item` was taken for, if it may have meant another.
    pub fn other_meaning(&self, item: &Item, column: usize) -> Option<String> {
        let header = self.csv.header();
        let name = self.unique_name(column)?;
        let number = (column + 1).to_string();
        let why = if let Value::Text(wanted) = &item.value {
            // As `F/N` and `F_x` begin with `F`.
            let begins_so = |name: &&String| {
                name.strip_prefix(wanted.as_str())
                    .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
            };
            let rival = header.iter().find(begins_so).filter(|_| !begins_so(&name))?;
            format!("`{name}` is taken for `{wanted}`, and not `{rival}`")
        } else if header[0].is_empty() && !self.csv.has_fractions(0) {
            format!("column {number} is `{name}`, since the rows' names count as column 1")
        } else if *name != number && header.contains(&number) {
            format!("column {number} is `{name}`, and not the one called `{number}`")
        } else {
            return None;
        };
        Some(self.heading().describe(&format!("{why}: state the column's name as it is written, in quotes")))
    }
}
