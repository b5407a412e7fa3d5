//! Makes a stored study say how its tables were read when its run began, so that it keeps its rows.

use serde_json::Value;

use super::sections::{time_column, timed_file};
use crate::document::{Recipe, file_label};
use crate::formats::csv::{Sheet, split_unit};
use crate::formats::text::decode;

/// The version of the rules by which text tables are read. Raise it if a file that was read gives other numbers, or
/// is refused, and have [`Recipe::migrated_from_reading`] undo that.
pub const READING: u32 = 2;

/// The version of those rules in a file that states none.
pub fn first_reading() -> u32 {
    1
}

impl Recipe {
    /// Version 1 found a signal's columns by other rules, and read rows that were short of cells. This numbers those
    /// columns, and pads those rows. [`EarlierReading`](super::EarlierReading) does the same for a job that adds to the run.
    pub fn migrated_from_reading(mut self, reading: u32) -> Self {
        if reading >= READING {
            return self;
        }
        self = super::parquet_migration::as_first_read(self);
        self = super::text_migration::as_first_read(self);
        if let Some(file) = self.study["ensemble"]["table"].as_str()
            && let Some(bytes) = self.files.get_mut(&file_label("ensemble.table", file))
            && !bytes.starts_with(b"PAR1")
        {
            // Only a result table has columns that are skipped, so that a short row could pass.
            let text = decode(bytes);
            let sheet = Sheet::new(&text, |name| name == "status");
            if sheet.header().iter().any(|name| name == "status")
                && let Some(padded) = sheet.padded()
            {
                *bytes = padded.into();
            }
        }
        for (name, signal) in
            self.study.get_mut("signals").and_then(Value::as_object_mut).into_iter().flatten()
        {
            let Some(file) = signal["file"].as_str() else { continue };
            let Some(bytes) = self.files.get_mut(&file_label(&format!("signals.{name}.file"), file)) else {
                continue;
            };
            let text = decode(bytes);
            let wanted = ["column", "time"].map(|key| signal[key].as_str().unwrap_or(name).trim().to_owned());
            let sheet = Sheet::new(&text, |name| timed_file::is_wanted(name, &[&wanted[0], &wanted[1]]));
            let header = sheet.header();
            let earlier = first_time_column(header);
            let named = first_named_column(header, &wanted[0]);
            let values = signal["column"].as_f64().map(|number| number.max(1.0) as usize - 1).or(named);
            for (key, wanted) in ["column", "time"].into_iter().zip(&wanted) {
                let is_by_name = signal[key].is_string() || (key == "column" && signal[key].is_null());
                let has_rival =
                    !header.contains(wanted) && header.iter().any(|name| split_unit(name).0 == wanted);
                if is_by_name
                    && has_rival
                    && let Some(column) = first_named_column(header, wanted)
                {
                    signal[key] = (column + 1).into();
                }
            }
            if signal["time"].is_null()
                && values.is_some_and(|k| time_column::find(&sheet, k).column != earlier)
            {
                signal["time"] = (earlier + 1).into();
            }
            if let Some(padded) = sheet.padded() {
                *bytes = padded.into();
            }
        }
        self
    }
}

/// The column with this name, or else with it in any letter case. A unit in brackets was part of the name.
fn first_named_column(header: &[String], wanted: &str) -> Option<usize> {
    let exact = header.iter().position(|name| name == wanted);
    exact.or(header.iter().position(|name| name.to_lowercase() == wanted.to_lowercase()))
}

/// The first column whose name begins with one of three words in any letter case, or else the first that has a name.
fn first_time_column(header: &[String]) -> usize {
    let is_time = |name: &String| {
        let word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or("");
        ["t", "time", "timestamp"].contains(&word.to_lowercase().as_str())
    };
    header.iter().position(is_time).or(header.iter().position(|name| !name.is_empty())).unwrap_or(0)
}
