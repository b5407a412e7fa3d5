//! `[signals]`: recorded values or waypoints, as functions of time.

use std::sync::Arc;

use super::sheet::{Sheet, cannot_use, folded, other_format, stem};
use super::time_column::{self, TimeColumn};
use crate::document::{Files, Item, MAX_TEXT_BYTES, Source, Value};
use crate::error::Result;
use crate::expr::Interpolation;
use crate::formats::csv::Stamp;
use crate::problem::Recording;
use crate::study::defaults;
use crate::study::scope::{Scope, Signal, Signals};

const KEYS: [&str; 8] = ["file", "time", "column", "origin", "time_unit", "times", "values", "interpolation"];
const INTERPOLATIONS: [(&str, Interpolation); 4] = [
    ("held", Interpolation::Held),
    ("linear", Interpolation::Linear),
    ("cubic", Interpolation::Cubic),
    ("cubic-from-rest", Interpolation::CubicFromRest),
];

/// Times that are this many gaps from 0 leave few digits for what happens within a gap.
const LATE: f64 = 1e4;

struct Samples {
    /// What the times count from. On a late clock that is about the first sample's time, and otherwise 0.
    epoch: f64,
    /// In ascending order.
    times: Vec<f64>,
    values: Vec<f64>,
}

pub struct ReadSignals {
    /// As expressions see them.
    pub signals: Signals,
    /// As the solver must know them.
    pub recordings: Vec<Recording>,
    /// Of each one's samples.
    pub values: Vec<(String, Vec<f64>)>,
}

pub fn read(scope: Scope, root: &Item, files: &mut Files) -> Result<ReadSignals> {
    let mut signals = Signals::new();
    let mut recordings = Vec::new();
    let mut all_values = Vec::new();
    for table in root.section("signals")? {
        table.allow(&KEYS)?;
        let interpolation = table.choice_or("interpolation", &INTERPOLATIONS, defaults::INTERPOLATION)?;
        let given = table.exactly_one(&["file", "times"])?;
        let Samples { epoch, times, values } = if given.name == "times" {
            listed(scope.with_signals(&signals), table, given)?
        } else {
            recorded(scope, table, given, files)?
        };
        let [first, .., last] = times[..] else {
            return Err(table.error("a signal needs at least two samples"));
        };
        // Two samples that nearly coincide must not make every step that short.
        let closest = times.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        let spacing = closest.max((last - first) / times.len() as f64 / 16.0);
        recordings.push(Recording { name: table.name.clone(), span: [epoch + first, epoch + last], spacing });

        // `LateStart` keeps the digits of this difference.
        let time = scope.graph.sub(scope.state.time, scope.graph.number(epoch));
        let value = interpolation.through(scope.graph, &table.name, &times, &values, time);
        let is_smooth = !matches!(interpolation, Interpolation::Held | Interpolation::Linear);
        signals.insert(table.name.clone(), Signal { value, is_smooth });
        all_values.push((table.name.clone(), values));
    }
    Ok(ReadSignals { signals, recordings, values: all_values })
}

/// The first time if the clock is late, and otherwise 0.
fn epoch_of(times: &[f64]) -> f64 {
    let [first, .., last] = times[..] else { return 0.0 };
    let span = last - first;
    let is_late = first.abs() > span && first.abs() > LATE * span / times.len() as f64;
    if is_late { first } else { 0.0 }
}

/// The position of the first time that does not follow the one before.
fn disorder(times: &[f64]) -> Option<usize> {
    (1..times.len()).find(|&k| times[k] <= times[k - 1])
}

fn must_increase(times: &[f64], k: usize) -> String {
    format!("times must increase, but {} follows {}", times[k], times[k - 1])
}

fn listed(scope: Scope, table: &Item, time_list: &Item) -> Result<Samples> {
    table.allow(&["times", "values", "interpolation"])?;
    let value_list = table.require("values", "values = [0, 1]")?;
    let times = numbers(scope, time_list)?;
    let values = numbers(scope, value_list)?;
    if let Some(k) = disorder(&times) {
        return Err(time_list.array()?[k].error(must_increase(&times, k)));
    }
    if times.len() != values.len() {
        return Err(value_list.expected(&format!("a value for each of {} times", times.len())));
    }
    let epoch = epoch_of(&times);
    Ok(Samples { epoch, times: times.iter().map(|time| time - epoch).collect(), values })
}

fn numbers(scope: Scope, list: &Item) -> Result<Vec<f64>> {
    list.numbers(|item| {
        scope.known_value(scope.constant(item)?).ok_or_else(|| item.error("this cannot use a varied input"))
    })
}

/// Whether a name may be that of a signal's times, or of one of these columns. It tells a header from a title.
pub fn is_wanted(name: &str, columns: &[&str]) -> bool {
    let is_named = |column: &&str| [folded(name), stem(name)].contains(&folded(column));
    columns.iter().any(is_named) || time_column::is_called_time(name)
}

fn recorded(scope: Scope, table: &Item, file: &Item, files: &mut Files) -> Result<Samples> {
    table.allow(&["file", "time", "column", "origin", "time_unit", "interpolation"])?;
    let own_name = table.with_value(Value::Text(table.name.clone()));
    let column = table.get("column").unwrap_or(&own_name);
    let time = table.get("time");
    let wanted = [column, time.unwrap_or(&own_name)].map(|item| item.text().unwrap_or(&table.name));
    let (path, bytes) = files.named(file, MAX_TEXT_BYTES)?;
    if let Some(kind) = other_format(&bytes) {
        return Err(cannot_use(file, &path, format!("it is {kind}; save it as CSV")));
    }
    let source = Arc::new(Source::decode(&path, &bytes, &mut files.warnings)?);
    let mut sheet = Sheet::new(&source, |name| is_wanted(name, &wanted));
    let mut warnings = sheet.warnings();
    let column = sheet.position(column)?;
    let time = match time {
        Some(item) => sheet.position(item)?,
        None => default_time(&sheet, column, &mut warnings),
    };
    if time == column {
        return Err(table.error("the times and the values would be one column: name the first with `time`"));
    }
    // Several signals may share a file.
    warnings.retain(|warning| !files.warnings.contains(warning));
    files.warnings.extend(warnings);

    // The file's first time comes before the blank ends go, so that all its columns share one clock.
    let origin = table.optional("origin", |item| origin(scope, item, sheet.csv.stamps(time).next()))?;
    sheet.csv.trim_blank_ends(&[time, column]);
    let [written, values] =
        sheet.columns(&[time, column], None)?.try_into().expect("two columns were asked for");
    // An origin of the study's own may leave the clock late.
    let offset = origin.map_or(0.0, |origin| origin.since(0.0.into()));
    let mut epoch = epoch_of(&written.iter().map(|time| time - offset).collect::<Vec<f64>>());
    let mut times = written.clone();
    if origin.is_some() || epoch != 0.0 {
        let zero = origin.unwrap_or(0.0.into()).plus(epoch);
        times = sheet.csv.stamps(time).map(|stamp| stamp.since(zero)).collect();
    }
    if let Some(row) = disorder(&times) {
        return Err(sheet.place(row).error(&must_increase(&written, row)));
    }
    if let Some(item) = table.get("time_unit") {
        let unit = scope.fixed(item)?;
        for time in times.iter_mut().chain([&mut epoch]) {
            *time = in_units(*time, unit);
        }
        if disorder(&times).is_some() || !times.iter().all(|time| (epoch + time).is_finite()) {
            return Err(item.expected("a positive number, such as 1e-9 for nanoseconds"));
        }
    }
    Ok(Samples { epoch, times, values })
}

/// The column of times, for a signal that names none. `values` is its own column.
fn default_time(sheet: &Sheet, values: usize, warnings: &mut Vec<String>) -> usize {
    let TimeColumn { column, is_guess } = time_column::find(&sheet.csv, values);
    if is_guess {
        let number = column + 1;
        let name = sheet.csv.header().get(column).filter(|name| !name.is_empty());
        let shown = name.map(|name| format!(", `{name}`,")).unwrap_or_default();
        let why = format!(
            "column {number}{shown} is taken for the time: state `time = {number}`, or another column"
        );
        warnings.push(sheet.heading().describe(&why));
    }
    column
}

/// The file's time at which t is 0.
fn origin(scope: Scope, item: &Item, first: Option<Stamp>) -> Result<Stamp> {
    if item.is_text("first") { Ok(first.unwrap_or(0.0.into())) } else { Ok(scope.fixed(item)?.into()) }
}

/// 1e-9 is not exact in binary, but 1e9 is. Dividing by that keeps a round time round.
fn in_units(time: f64, unit: f64) -> f64 {
    let ticks = unit.recip().round();
    if ticks.recip() == unit { time / ticks } else { time * unit }
}
