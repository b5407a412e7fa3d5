//! Makes a stored study say how its tables were read when its run began, so that it keeps its rows.

use serde_json::Value;

use super::sections::{signals, time_column};
use crate::document::{Recipe, file_label};
use crate::formats::csv::Sheet;
use crate::formats::text::decode;

/// The version of the rules by which text tables are read. Raise it if a file that was read gives other numbers, or
/// is refused, and have [`Recipe::migrated_from_reading`] undo that.
pub const READING: u32 = 2;

/// The version of those rules in a file that states none.
pub fn first_reading() -> u32 {
    1
}

impl Recipe {
    /// Version 1 found a signal's time by another rule, and read rows that were short of cells. This names that
    /// column, and pads those rows. A job that adds to the run must then do the same, or it is refused.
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
            let wanted = ["column", "time"].map(|key| signal[key].as_str().unwrap_or(name));
            let sheet = Sheet::new(&text, |name| signals::is_wanted(name, &wanted));
            let earlier = first_time_column(sheet.header());
            let named =
                sheet.header().iter().position(|name| name.to_lowercase() == wanted[0].to_lowercase());
            let values = signal["column"].as_f64().map(|number| number.max(1.0) as usize - 1).or(named);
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

/// The first column whose name begins with one of three words in any letter case, or else the first that has a name.
fn first_time_column(header: &[String]) -> usize {
    let is_time = |name: &String| {
        let word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or("");
        ["t", "time", "timestamp"].contains(&word.to_lowercase().as_str())
    };
    header.iter().position(is_time).or(header.iter().position(|name| !name.is_empty())).unwrap_or(0)
}
