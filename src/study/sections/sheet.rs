//! A CSV file in a study's terms: its errors have places, and items name its columns.

use std::sync::Arc;

use crate::document::{Item, Place, Source, Value};
use crate::error::Result;
use crate::expr::normalize;
use crate::formats::csv;
use crate::formats::text::REPLACEMENT;
use crate::hint::Hint;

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
            matches.extend((0..header.len()).filter(|&k| header[k].to_lowercase() == wanted.to_lowercase()));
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

    /// The column that is called the time, or else the first that has a name: pandas saves row numbers under none.
    pub fn time_column(&self) -> Result<usize> {
        let header = self.csv.header();
        for (position, name) in header.iter().enumerate() {
            let (word, rest) = name.split_at(name.find(|c: char| !c.is_alphanumeric()).unwrap_or(name.len()));
            if !["t", "time", "timestamp"].contains(&word.to_lowercase().as_str()) {
                continue;
            }
            // The byte may have been a space before a unit, or a letter of another word.
            if rest.starts_with(REPLACEMENT) {
                let why =
                    format!("cannot tell whether `{name}` is the time: give its column's number as `time`");
                return Err(self.heading().error(&why));
            }
            return Ok(position);
        }
        Ok(header.iter().position(|name| !name.is_empty()).unwrap_or(0))
    }
}
