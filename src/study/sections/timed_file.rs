//! A CSV file with a column of times, as signals and a fit's recordings are read.

use std::sync::Arc;

use super::sheet::{Sheet, cannot_use, folded, other_format, stem};
use super::time_column::{self, Fraction, TimeColumn};
use crate::document::{Files, Item, MAX_TEXT_BYTES, Source, Value};
use crate::error::Result;
use crate::formats::csv::{Sampling, Stamp};
use crate::study::scope::Scope;

/// The keys that say how a file's times are read.
pub const CLOCK_KEYS: [&str; 3] = ["time", "origin", "time_unit"];

/// Times that are this many gaps from 0 leave few digits for what happens within a gap.
const LATE: f64 = 1e4;

/// The seconds since 1970 of the years 2001 to 2096.
const PRESENT: std::ops::Range<f64> = 1e9..4e9;
const SMALL_UNITS: [(&str, f64); 3] = [("milliseconds", 1e-3), ("microseconds", 1e-6), ("nanoseconds", 1e-9)];

/// What the columns are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Every row between the first and the last has a value, and a later time.
    Signal,
    /// Any cell may be blank, and rows may share a time.
    Observations,
}

/// What is to be read of a file.
pub struct Selection<'i> {
    pub file: &'i Item,
    /// The table that has any of the [`CLOCK_KEYS`].
    pub clock: &'i Item,
    /// Each is a column's name or number.
    pub columns: &'i [Item],
    pub purpose: Purpose,
}

pub struct TimedColumns {
    /// What the times count from. On a late clock that is about the first time, and otherwise 0.
    pub epoch: f64,
    /// In ascending order.
    pub times: Vec<f64>,
    pub columns: Vec<Vec<f64>>,
}

/// The first time if the clock is late, and otherwise 0.
pub fn epoch_of(times: &[f64]) -> f64 {
    let [first, .., last] = times[..] else { return 0.0 };
    let span = last - first;
    let is_late = first.abs() > span && first.abs() > LATE * span / times.len() as f64;
    if is_late { first } else { 0.0 }
}

/// The position of the first time that does not follow the one before.
pub fn disorder(times: &[f64]) -> Option<usize> {
    (1..times.len()).find(|&k| times[k] <= times[k - 1])
}

pub fn must_increase(times: &[f64], k: usize) -> String {
    format!("times must increase, but {} follows {}", times[k], times[k - 1])
}

/// Whether a name may be that of a signal's times, or of one of these columns. It tells a header from a title.
pub fn is_wanted(name: &str, columns: &[&str]) -> bool {
    let is_named = |column: &&str| [folded(name), stem(name)].contains(&folded(column));
    columns.iter().any(is_named) || time_column::is_called_time(name)
}

/// The first row whose time is too early for this purpose, and why.
fn misplaced(times: &[f64], written: &[f64], purpose: Purpose) -> Option<(usize, String)> {
    if purpose == Purpose::Signal {
        return disorder(times).map(|row| (row, must_increase(written, row)));
    }
    let row = (1..times.len()).find(|&k| times[k] < times[k - 1])?;
    let why = format!(
        "times must not go backwards, but {} follows {}: if a new recording begins here, give it a file of its own",
        written[row],
        written[row - 1]
    );
    Some((row, why))
}

pub fn read(scope: Scope, selection: &Selection, files: &mut Files) -> Result<TimedColumns> {
    let &Selection { file, clock: table, purpose, .. } = selection;
    let time = table.get("time");
    let wanted: Vec<&str> =
        selection.columns.iter().chain(time).map(|item| item.text().unwrap_or(&table.name)).collect();
    let (path, bytes) = files.named(file, MAX_TEXT_BYTES)?;
    if let Some(kind) = other_format(&bytes) {
        return Err(cannot_use(file, &path, format!("it is {kind}; save it as CSV")));
    }
    let source = Arc::new(Source::decode(&path, &bytes, &mut files.warnings)?);
    let mut sheet = Sheet::new(&source, |name| is_wanted(name, &wanted));
    let mut warnings = sheet.warnings();
    let mut position = |item: &Item| -> Result<usize> {
        let position = sheet.position(item)?;
        warnings.extend(sheet.other_meaning(item, position));
        Ok(position)
    };
    let positions = selection.columns.iter().map(&mut position).collect::<Result<Vec<usize>>>()?;
    let column = positions[0];
    let time = match time {
        Some(item) => position(item)?,
        None => default_time(&sheet, column, &mut warnings),
    };
    if let Some(k) = (1..positions.len()).find(|&k| positions[..k].contains(&positions[k])) {
        return Err(selection.columns[k].error("this column is named twice"));
    }
    if positions.contains(&time) {
        return Err(table.error("the times and the values would be one column: name the first with `time`"));
    }
    if let Some(Sampling { start, increment }) = sheet.csv.sampling()
        && table.get("time_unit").is_none()
    {
        let origin =
            if start == 0.0 { String::new() } else { format!(" and `origin = {}`", -start / increment) };
        let why = format!(
            "its first column counts samples: for seconds, state `time_unit = {increment:e}`{origin}"
        );
        return Err(cannot_use(file, &path, why));
    }
    let fraction = fraction(&sheet, time, column, &mut warnings);

    // The file's first time comes before the blank ends go, so that all its columns share one clock.
    let first = stamps(&sheet, time, fraction.as_ref()).next().unwrap_or(0.0.into());
    let origin = table.optional("origin", |item| origin(scope, item, first, &mut warnings))?;
    let is_present = |&&(_, unit): &&(&str, f64)| PRESENT.contains(&(first.since(0.0.into()) * unit));
    if origin.is_some()
        && table.get("time_unit").is_none()
        && let Some((name, unit)) = SMALL_UNITS.iter().find(is_present)
    {
        warnings.push(table.describe(&format!(
            "the times look like {name} since 1970, so t counts {name}: \
             state `time_unit = {unit:e}` for seconds, or `time_unit = 1`"
        )));
    }
    // Several signals may share a file.
    warnings.retain(|warning| !files.warnings.contains(warning));
    files.warnings.extend(warnings);

    let mut wanted = [&[time], &positions[..]].concat();
    wanted.extend(fraction.as_ref().map(|fraction| fraction.column));
    match purpose {
        Purpose::Signal => sheet.csv.trim_blank_ends(&wanted),
        Purpose::Observations => {
            sheet.csv.trim_empty_ends(&wanted);
            sheet.csv.columns_with_gaps.clone_from(&positions);
        }
    }
    let mut columns = sheet.columns(&wanted, None)?;
    let mut written = columns.remove(0);
    columns.truncate(positions.len());
    if fraction.is_some() {
        written = stamps(&sheet, time, fraction.as_ref()).map(|stamp| stamp.since(0.0.into())).collect();
    }
    // An origin of the study's own may leave the clock late.
    let offset = origin.map_or(0.0, |origin| origin.since(0.0.into()));
    let mut epoch = epoch_of(&written.iter().map(|time| time - offset).collect::<Vec<f64>>());
    let mut times = written.clone();
    if origin.is_some() || epoch != 0.0 {
        let zero = origin.unwrap_or(0.0.into()).plus(epoch);
        times = stamps(&sheet, time, fraction.as_ref()).map(|stamp| stamp.since(zero)).collect();
    }
    if let Some((row, why)) = misplaced(&times, &written, purpose) {
        return Err(sheet.place(row).error(&why));
    }
    if let Some(item) = table.get("time_unit") {
        let unit = scope.fixed(item)?;
        for time in times.iter_mut().chain([&mut epoch]) {
            *time = in_units(*time, unit);
        }
        if unit <= 0.0
            || misplaced(&times, &written, purpose).is_some()
            || !times.iter().all(|time| (epoch + time).is_finite())
        {
            return Err(item.expected("a positive number, such as 1e-9 for nanoseconds"));
        }
    }
    Ok(TimedColumns { epoch, times, columns })
}

/// The column of times, for a signal that names none. `values` is its own column.
fn default_time(sheet: &Sheet, values: usize, warnings: &mut Vec<String>) -> usize {
    let TimeColumn { column, is_guess, rival } = time_column::find(&sheet.csv, values);
    if is_guess {
        let number = column + 1;
        let name = sheet.csv.header().get(column).filter(|name| !name.is_empty());
        let shown = name.map(|name| format!(", `{name}`,")).unwrap_or_default();
        let rival =
            rival.map(|k| format!(", though `{}` may be meant", sheet.csv.header()[k])).unwrap_or_default();
        let stated = sheet.unique_name(column).map_or(number.to_string(), |name| format!("{name:?}"));
        let why = format!(
            "column {number}{shown} is taken for the time{rival}: state `time = {stated}`, or another column"
        );
        warnings.push(sheet.heading().describe(&why));
    }
    column
}

/// The second column of a split stamp. Two columns that each hold the whole time are no such pair.
fn fraction(sheet: &Sheet, time: usize, values: usize, warnings: &mut Vec<String>) -> Option<Fraction> {
    let header = sheet.csv.header();
    let fraction = time_column::fraction_of(header, time).filter(|fraction| fraction.column != values)?;
    let numbers = |column| sheet.csv.stamps(column).map(|stamp| stamp.since(0.0.into()));
    let is_split = numbers(time).all(|seconds| seconds.fract() == 0.0)
        && sheet.csv.has_numbers(fraction.column)
        && numbers(fraction.column).all(|ticks| (0.0..fraction.ticks_per_second).contains(&ticks));
    if is_split && !header[time].contains("stamp") {
        let why = format!("`{}` and `{}` are added up for the time", header[time], header[fraction.column]);
        warnings.push(sheet.heading().describe(&why));
    }
    is_split.then_some(fraction)
}

/// The times, with all their digits.
fn stamps(sheet: &Sheet, time: usize, fraction: Option<&Fraction>) -> impl Iterator<Item = Stamp> {
    let mut rests = fraction.map(|&Fraction { column, ticks_per_second }| {
        sheet.csv.stamps(column).map(move |ticks| ticks.since(0.0.into()) / ticks_per_second)
    });
    sheet
        .csv
        .stamps(time)
        .map(move |stamp| stamp.plus(rests.as_mut().and_then(Iterator::next).unwrap_or(0.0)))
}

/// The file's time at which t is 0, with the digits that were written for it.
fn origin(scope: Scope, item: &Item, first: Stamp, warnings: &mut Vec<String>) -> Result<Stamp> {
    if item.is_text("first") {
        return Ok(first);
    }
    if let Value::Text(text) = &item.value
        && text.trim().chars().all(|c| c.is_ascii_digit() || "+-.".contains(c))
        && let Some(stamp) = Stamp::parse(text.trim())
    {
        return Ok(stamp);
    }
    // The shortest digits that give this f64 are those that were written, if those were few.
    let value = scope.fixed(item)?;
    let digits = value.abs().to_string().replace('.', "").trim_matches('0').len();
    let is_exact = value.fract() == 0.0 && value.abs() < 2f64.powi(f64::MANTISSA_DIGITS as i32);
    if value.abs() >= PRESENT.start && digits > f64::DIGITS as usize && !is_exact {
        warnings.push(item.describe(&format!("this is rounded to {value}: give all its digits as a string")));
    }
    Ok(Stamp::parse(&value.to_string()).unwrap_or(value.into()))
}

/// 1e-9 is not exact in binary, but 1e9 is. Dividing by that keeps a round time round.
fn in_units(time: f64, unit: f64) -> f64 {
    let ticks = unit.recip().round();
    if ticks.recip() == unit { time / ticks } else { time * unit }
}
