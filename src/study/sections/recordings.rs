//! `fit.data`: the recordings, and the signals that are columns of them.

use std::collections::HashSet;

use bytes::Bytes;

use super::signals;
use super::timed_file::{self, Purpose, Selection, TimedColumns};
use crate::document::{Files, Item, Literal, MAX_TEXT_BYTES, NamedColumns, Override, Value, file_label};
use crate::error::{Error, Result};
use crate::formats::csv;
use crate::measurements::Series;
use crate::study::scope::Scope;

/// The parameters that a fit declares: a recording's number from 1, and the times of its first and last rows.
pub const NUMBER: &str = "recording";
pub const START: &str = "recording_start";
pub const END: &str = "recording_end";

const MAX_RECORDINGS: usize = 1000;
/// In all recordings together.
const MAX_CELLS: usize = 10_000_000;
const MAX_VALUE: f64 = 1e100;

/// The changes that make a program's columns the recordings. Each is kept as a CSV file of the study, so that it is read
/// and stored as any other.
pub fn given(recordings: &[NamedColumns]) -> Result<Vec<Override>> {
    let mut names = Vec::new();
    let mut overrides = Vec::new();
    for (columns, number) in recordings.iter().zip(1..) {
        let name = format!("<recording {number}>");
        let Some((first_name, first)) = columns.first() else {
            return Err(Error::Input(format!("recording {number} has no columns")));
        };
        if let Some((other_name, other)) = columns.iter().find(|(_, values)| values.len() != first.len()) {
            return Err(Error::Input(format!(
                "in recording {number}, `{other_name}` has {} values, but `{first_name}` has {}",
                other.len(),
                first.len()
            )));
        }
        let header: Vec<String> =
            columns.iter().map(|(name, _)| format!("\"{}\"", name.replace('"', "\"\""))).collect();
        let values: Vec<Vec<f64>> = columns.iter().map(|(_, values)| values.clone()).collect();
        let label = file_label(&format!("fit.data[{number}]"), &name);
        overrides.push(Override::Store { label, bytes: csv::reals_to_bytes(&header, &values).into() });
        names.push(Literal::Text(name));
    }
    if !names.is_empty() {
        overrides.insert(0, Override::Put { key: "fit.data".to_owned(), value: Literal::Array(names) });
    }
    Ok(overrides)
}

/// Whether a name in `fit.data` stands for a program's columns.
pub fn is_given(name: &str) -> bool {
    name.starts_with("<recording ")
}

/// Whether a signal is a column of each recording: it has no source, or its file is a recording. Files are known by their
/// contents, since one has many names, and none that a run folder could resolve.
pub fn holds_signal(fit: &Item, signal: &Item, files: &mut Files) -> Result<bool> {
    let Some(file) = signal.get("file") else { return Ok(signal.get("times").is_none()) };
    let own = contents(file, files)?;
    for recording in fit.list("data") {
        if contents(recording, files)? == own {
            return Ok(true);
        }
    }
    Ok(false)
}

fn contents(file: &Item, files: &mut Files) -> Result<Bytes> {
    Ok(files.named(file, MAX_TEXT_BYTES)?.1)
}

/// `observed` are the entries of `fit.observe`.
pub fn read(
    scope: Scope,
    root: &Item,
    fit: &Item,
    observed: &[Item],
    files: &mut Files,
) -> Result<Vec<Series>> {
    let data = fit.require("data", "data = \"swing.csv\"")?;
    if !(1..=MAX_RECORDINGS).contains(&data.one_or_many().len()) {
        return Err(data.expected(&format!("a file, or from 1 to {MAX_RECORDINGS} of them")));
    }
    let columns: Vec<Item> = observed.iter().map(column_named_by).collect();
    let mut own_signals = Vec::new();
    for signal in root.section("signals")? {
        if holds_signal(fit, signal, files)? {
            own_signals.push(signal);
        }
    }
    let mut all = Vec::new();
    let mut seen = HashSet::new();
    let mut cells = 0;
    for file in data.one_or_many() {
        if !seen.insert(contents(file, files)?) {
            return Err(file.error("this recording is listed twice, which would count its noise as evidence"));
        }
        let selection = Selection { file, clock: fit, columns: &columns, purpose: Purpose::Observations };
        let mut series = observed_rows(timed_file::read(scope, &selection, files)?, file)?;
        cells += series.times.len() * columns.len();
        if cells > MAX_CELLS {
            return Err(
                file.error(format!("the recordings have more than {MAX_CELLS} cells: average or thin them"))
            );
        }
        for signal in &own_signals {
            let [first, last] = span_of_signal(scope, fit, signal, file, &series, files)?;
            series.driven = [series.driven[0].max(first), series.driven[1].min(last)];
        }
        all.push(series);
    }
    Ok(all)
}

/// A key of `observe` is a column's name or, for a file with no header, its number.
fn column_named_by(entry: &Item) -> Item {
    entry.with_value(match entry.name.parse::<u32>() {
        Ok(number @ 1..) => Value::Number(number.into()),
        _ => Value::Text(entry.name.clone()),
    })
}

fn observed_rows(file: TimedColumns, name: &Item) -> Result<Series> {
    let TimedColumns { epoch, times, columns } = file;
    let rows: Vec<usize> =
        (0..times.len()).filter(|&row| columns.iter().any(|column| !column[row].is_nan())).collect();
    if rows.last().is_none_or(|&last| epoch + times[last] <= epoch + times[0]) {
        return Err(name.error("this recording has no observation after the time of its first row"));
    }
    if let Some(value) = columns.iter().flatten().find(|value| value.abs() > MAX_VALUE) {
        return Err(name.error(format!(
            "this recording holds {value:e}, whose square would overflow: leave such a cell empty"
        )));
    }
    Ok(Series {
        driven: [f64::NEG_INFINITY, f64::INFINITY],
        start: epoch + times[0],
        times: rows.iter().map(|&row| epoch + times[row]).collect(),
        values: columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect(),
    })
}

/// The times that a signal covers in a recording, with room for rounding. They must include all the rows.
fn span_of_signal(
    scope: Scope,
    fit: &Item,
    signal: &Item,
    file: &Item,
    series: &Series,
    files: &mut Files,
) -> Result<[f64; 2]> {
    let samples = signals::in_recording(scope, fit, signal, file, files)?;
    let [first, .., last] = samples.times[..] else { return Ok(series.driven) };
    let [first, last] = [first, last].map(|time| samples.epoch + time);
    let slack = 1e-9 * (last - first);
    if series.start < first - slack || last + slack < series.end() {
        return Err(signal.error(format!(
            "in {} this is recorded from t = {first} to {last}, but the rows go from {} to {}",
            file.text()?,
            series.start,
            series.end()
        )));
    }
    Ok([first - slack, last + slack])
}
