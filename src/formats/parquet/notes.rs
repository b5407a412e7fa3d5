//! What pandas, Arrow and Spark record in a file's metadata, because Parquet's own schema cannot say it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};
use serde_json::{Value, json};

/// pandas' `RangeIndex`, which is stored as these numbers and not as a column.
pub struct RangeIndex {
    pub name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// `None` unless the index is a range with a name. `note` is the metadata `pandas`.
    pub fn named_in(note: &str) -> Option<Self> {
        let note: Value = serde_json::from_str(note).ok()?;
        let range = &note["index_columns"][0];
        Some(Self {
            name: range["name"].as_str()?.to_owned(),
            start: range["start"].as_i64()?,
            stop: range["stop"].as_i64()?,
            step: range["step"].as_i64().filter(|&step| step != 0)?,
        })
    }

    /// The metadata for this index with another length.
    pub fn note_for(&self, rows: usize) -> String {
        let stop = self.start.saturating_add(self.step.saturating_mul(rows as i64));
        let range = json!({ "name": self.name, "start": self.start, "stop": stop, "step": self.step });
        json!({ "index_columns": [range] }).to_string()
    }

    fn length(&self) -> i128 {
        let [start, stop, step] = [self.start, self.stop, self.step].map(i128::from);
        ((stop - start + step - step.signum()) / step).max(0)
    }

    /// Arrow keeps the note as it is when it slices, filters or joins tables, so only the length shows that it is stale.
    pub fn has_length(&self, rows: usize) -> bool {
        self.length() == rows as i128
    }

    pub fn values(&self, rows: usize) -> Result<Vec<f64>, String> {
        if !self.has_length(rows) {
            return Err(format!(
                "the index `{}` is recorded only as a range of {} values, but the table has {rows} rows, so it \
                 was cut or joined afterwards: call `reset_index()` on the data frame before converting it",
                self.name,
                self.length()
            ));
        }
        Ok((0..rows).map(|row| self.start as f64 + row as f64 * self.step as f64).collect())
    }
}

/// What a column of bare whole numbers stands for.
#[derive(Clone, Copy)]
pub enum Count {
    Plain,
    /// Of ticks, of which this many make a second.
    Duration(f64),
    /// Of months, or of the calendar's periods since 1970.
    Calendar,
}

/// `note` is the metadata `ARROW:schema`, which pandas, Dask and Polars write. `None` if it cannot be read.
pub fn count_in_arrow(note: &str, column: &str) -> Option<Count> {
    let bytes = BASE64_STANDARD.decode(note).ok()?;
    // An IPC message starts with its length, which since Arrow 0.15 follows a marker.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let MessageHeaderRef::Schema(schema) = MessageRef::read_as_root(message).ok()?.header().ok()?? else {
        return None;
    };
    for field in schema.fields().ok()?? {
        let field = field.ok()?;
        if field.name().ok()? == Some(column) {
            return count_in_field(field).ok();
        }
    }
    Some(Count::Plain)
}

fn count_in_field(field: FieldRef) -> planus::Result<Count> {
    for entry in field.custom_metadata()?.into_iter().flatten() {
        if entry?.value()? == Some("pandas.period") {
            return Ok(Count::Calendar);
        }
    }
    let Some(TypeRef::Duration(duration)) = field.type_()? else { return Ok(Count::Plain) };
    Ok(Count::Duration(match duration.unit()? {
        TimeUnit::Second => 1.0,
        TimeUnit::Millisecond => 1e3,
        TimeUnit::Microsecond => 1e6,
        TimeUnit::Nanosecond => 1e9,
    }))
}

/// `note` is Spark's schema. It stores an interval of days to seconds in microseconds, and a longer one in months.
pub fn count_in_spark(note: &str, column: &str) -> Option<Count> {
    let note: Value = serde_json::from_str(note).ok()?;
    let field = note["fields"].as_array()?.iter().find(|field| field["name"] == column);
    let interval = field.and_then(|field| field["type"].as_str()?.strip_prefix("interval "));
    Some(match interval {
        None => Count::Plain,
        Some(units) if units.starts_with("year") || units.starts_with("month") => Count::Calendar,
        Some(_) => Count::Duration(1e6),
    })
}
