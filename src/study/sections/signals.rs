//! `[signals]`: recorded values or waypoints, as functions of time or of any other argument.

use std::sync::Arc;

use super::batches::{self, BatchedSignal};
use super::inputs::InputValues;
use super::sheet::{Sheet, cannot_use, folded, other_format, stem};
use super::time_column::{self, Fraction, TimeColumn};
use crate::document::{ARRAY_MARK, Files, Item, MAX_TEXT_BYTES, Source, Value};
use crate::error::Result;
use crate::expr::{Expr, Interpolation};
use crate::formats::csv::{Sampling, Stamp};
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

/// The seconds since 1970 of the years 2001 to 2096.
const PRESENT: std::ops::Range<f64> = 1e9..4e9;
const SMALL_UNITS: [(&str, f64); 3] = [("milliseconds", 1e-3), ("microseconds", 1e-6), ("nanoseconds", 1e-9)];

struct Samples {
    /// What the times count from. On a late clock that is about the first sample's time, and otherwise 0.
    epoch: f64,
    /// In ascending order.
    times: Vec<f64>,
    /// Empty if a program gave a sequence for each trajectory.
    values: Vec<f64>,
}

pub struct ReadSignals {
    /// As expressions see them.
    pub signals: Signals,
    /// As the solver must know them.
    pub recordings: Vec<Recording>,
    /// Of each one's samples.
    pub values: Vec<(String, Vec<f64>)>,
    /// Those with a sequence for each row of the table, and the symbol for that row's number.
    pub batched: Vec<BatchedSignal>,
    pub row: Option<Expr>,
}

pub fn read(scope: Scope, root: &Item, files: &mut Files) -> Result<ReadSignals> {
    let mut signals = Signals::new();
    let mut recordings = Vec::new();
    let mut all_values = Vec::new();
    let mut batched: Vec<BatchedSignal> = Vec::new();
    let mut row = None;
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
        let name = table.name.clone();
        let value = if let Some(mark) = marked_values(table) {
            let sequences = batches::stored(&name, mark, files)?;
            let row = *row.get_or_insert_with(|| scope.graph.symbol("row"));
            let offset = batched.iter().map(BatchedSignal::width).sum();
            let value = interpolation.through_row(scope.graph, &name, &times, row, offset, time);
            batched.push(BatchedSignal { name, interpolation, times: times.into(), sequences });
            value
        } else {
            let value = interpolation.through(scope.graph, &name, &times, &values, time);
            all_values.push((name, values));
            value
        };
        let parameters = parameters_in_samples(scope.with_signals(&signals), table)?;
        signals
            .insert(table.name.clone(), Signal::new(value, interpolation, parameters, epoch, [first, last]));
    }
    Ok(ReadSignals { signals, recordings, values: all_values, batched, row })
}

/// The parameters that a signal's listed samples use.
fn parameters_in_samples(scope: Scope, table: &Item) -> Result<Vec<Expr>> {
    let samples = formulas_in_samples(table).map(|item| scope.constant(item)).collect::<Result<Vec<_>>>()?;
    Ok(scope.graph.symbols_in(&samples))
}

fn formulas_in_samples(table: &Item) -> impl Iterator<Item = &Item> {
    // A long list of plain numbers is not made into items.
    let lists = [table.get("times"), table.get("values")].into_iter().flatten();
    let samples = lists.filter(|list| matches!(list.value, Value::Array(_))).flat_map(Item::one_or_many);
    samples.filter(|item| matches!(item.value, Value::Text(_)))
}

/// A signal's `values`, if they stand for a program's sequences.
fn marked_values(table: &Item) -> Option<&Item> {
    table.get("values").filter(|values| values.get(ARRAY_MARK).is_some())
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
    let is_marked = marked_values(table).is_some();
    let values = if is_marked { Vec::new() } else { numbers(scope, value_list)? };
    if let Some(k) = disorder(&times) {
        return Err(time_list.array()?[k].error(must_increase(&times, k)));
    }
    if !is_marked && times.len() != values.len() {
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

/// A signal's samples are numbers before any input is shifted, so they would not follow one.
pub fn refuse_shifted_samples(scope: Scope, root: &Item, values: &InputValues) -> Result<()> {
    if values.shifts.is_empty() {
        return Ok(());
    }
    let g = scope.graph;
    for item in root.section("signals")?.iter().flat_map(formulas_in_samples) {
        let used = g.symbols_in(&[scope.constant(item)?]);
        let formulas: Vec<Expr> = used.iter().filter_map(|symbol| values.of.get(symbol).copied()).collect();
        if let Some((name, _)) = values.shifts.iter().find(|(_, shift)| g.depends_on(&formulas, &[*shift])) {
            return Err(item.error(format!(
                "a signal's samples are fixed numbers, so `{name}` cannot be differentiated by or moved while this \
                 uses it: list plain numbers, and multiply the signal by `{name}` where it is used"
            )));
        }
    }
    Ok(())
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
    let mut position = |item: &Item| -> Result<usize> {
        let position = sheet.position(item)?;
        warnings.extend(sheet.other_meaning(item, position));
        Ok(position)
    };
    let column = position(column)?;
    let time = match time {
        Some(item) => position(item)?,
        None => default_time(&sheet, column, &mut warnings),
    };
    if time == column {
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

    let mut wanted = vec![time, column];
    wanted.extend(fraction.as_ref().map(|fraction| fraction.column));
    sheet.csv.trim_blank_ends(&wanted);
    let mut columns = sheet.columns(&wanted, None)?.into_iter();
    let mut written = columns.next().expect("the times were asked for");
    let values = columns.next().expect("the values were asked for");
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
