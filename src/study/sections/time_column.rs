//! Which column of a signal's file holds the times, if the study does not say.

use super::sheet::stem;
use crate::formats::csv::{Sheet, split_unit};

const TIME_WORDS: [&str; 17] = [
    "time",
    "times",
    "timestamp",
    "timestamps",
    "stamp",
    "elapsed",
    "runtime",
    "uptime",
    "zeit",
    "temps",
    "tiempo",
    "tempo",
    "tijd",
    "czas",
    "время",
    "时间",
    "時間",
];
/// The units that mean time even as a column's whole name.
const LONG_UNITS: [&str; 22] = [
    "sec",
    "secs",
    "second",
    "seconds",
    "ms",
    "msec",
    "millis",
    "millisecond",
    "milliseconds",
    "µs",
    "μs",
    "usec",
    "micros",
    "microsecond",
    "microseconds",
    "nanos",
    "nanosecond",
    "nanoseconds",
    "minutes",
    "hours",
    "days",
    "years",
];
/// Alone, these may as well be an arc length, a minimum or a height.
const SHORT_UNITS: [&str; 7] = ["s", "us", "ns", "min", "h", "hr", "d"];
const COUNTERS: [&str; 12] =
    ["#", "n", "i", "no", "no.", "id", "index", "row", "scan", "sample", "frame", "step"];

/// How the names of a split stamp's two columns end, with the second's ticks in a second.
const WHOLE_SECONDS: [&str; 3] = ["sec", "secs", "seconds"];
const FRACTIONS: [(&[&str], f64); 3] = [
    (&["nanosec", "nanosecs", "nsec", "nsecs", "nanos", "nanoseconds"], 1e9),
    (&["microsec", "usec", "usecs", "micros", "microseconds"], 1e6),
    (&["millisec", "msec", "msecs", "millis", "milliseconds"], 1e3),
];

/// The column that holds the rest of a stamp, beside its whole seconds.
pub struct Fraction {
    pub column: usize,
    pub ticks_per_second: f64,
}

pub struct TimeColumn {
    pub column: usize,
    /// Whether another column could be meant.
    pub is_guess: bool,
    /// Another column that means time.
    pub rival: Option<usize>,
}

/// The cells of only this many columns are looked at, since a file may have a time beside each of its channels.
const MAX_CANDIDATES: usize = 32;

/// How plainly a name means time, from the plainest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    /// `t` or `time`.
    Exact,
    /// `Time (s)`, `t_ms` or `%time`.
    Time,
    /// `Seconds`.
    Unit,
    /// `sim_time` or `x [s]`, but also `rise time`. So the column must rise too.
    Mention,
}

/// The words of `elapsedTime_ms`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_unit(word: &str) -> bool {
    LONG_UNITS.contains(&word) || SHORT_UNITS.contains(&word)
}

fn is_unit_of_time(unit: &str) -> bool {
    let unit = unit.trim_matches(['(', ')', '[', ']']);
    // `S` and `H` are siemens and henries.
    SHORT_UNITS.contains(&unit) || LONG_UNITS.contains(&unit.to_lowercase().as_str())
}

/// ROS writes `header.stamp.nanosec` beside `header.stamp.sec`, and C programs `tv_usec` beside `tv_sec`.
pub fn fraction_of(header: &[String], seconds: usize) -> Option<Fraction> {
    let name = words(header.get(seconds)?);
    let (_, prefix) = name.split_last().filter(|(last, _)| WHOLE_SECONDS.contains(&last.as_str()))?;
    for column in [seconds + 1, seconds.wrapping_sub(1)] {
        let other = header.get(column).map(|name| words(name)).unwrap_or_default();
        let Some(ending) = other.strip_prefix(prefix).map(<[String]>::concat) else { continue };
        if let Some(&(_, ticks_per_second)) =
            FRACTIONS.iter().find(|(names, _)| names.contains(&ending.as_str()))
        {
            return Some(Fraction { column, ticks_per_second });
        }
    }
    None
}

/// `unit` is the column's cell in a row of units.
fn meaning(name: &str, unit: Option<&str>) -> Option<Meaning> {
    if name == "t" || name == "time" {
        return Some(Meaning::Exact);
    }
    let has_time_unit = split_unit(name).1.or(unit).is_some_and(is_unit_of_time);
    let words = words(name);
    let Some((first, rest)) = words.split_first() else { return has_time_unit.then_some(Meaning::Mention) };
    let is_time_word = |word: &String| TIME_WORDS.contains(&word.as_str());
    // A bare `T` is as often a temperature.
    let is_symbol = first == "t" && (!rest.is_empty() || has_time_unit || name.ends_with('t'));
    let is_only_time = rest.iter().all(|word| is_time_word(word) || is_unit(word));
    // LabVIEW calls its times `X_Value`.
    if ((is_time_word(first) || is_symbol) && is_only_time) || name == "X_Value" {
        Some(Meaning::Time)
    } else if LONG_UNITS.contains(&first.as_str()) && is_only_time {
        Some(Meaning::Unit)
    } else {
        (has_time_unit || words.iter().any(is_time_word)).then_some(Meaning::Mention)
    }
}

pub fn is_called_time(name: &str) -> bool {
    meaning(name, None).is_some_and(|meaning| meaning <= Meaning::Time)
}

/// The columns whose names mean time: those of numbers from the plainest, and then the others.
fn candidates(sheet: &Sheet, values: usize) -> Vec<(Meaning, usize)> {
    let header = sheet.header();
    let mut named = Vec::new();
    let fractions: Vec<Option<usize>> =
        (0..header.len()).map(|k| fraction_of(header, k).map(|fraction| fraction.column)).collect();
    for (column, name) in header.iter().enumerate() {
        let is_fraction = fractions.iter().skip(column.saturating_sub(1)).take(3).any(|&k| k == Some(column));
        let meaning =
            if fractions[column].is_some() { Some(Meaning::Time) } else { meaning(name, sheet.unit(column)) };
        if let Some(meaning) = meaning
            && !is_fraction
            && (column != values || meaning == Meaning::Exact)
        {
            named.push((meaning, column));
        }
    }
    named.sort();
    let mut numeric = Vec::new();
    let mut others = Vec::new();
    for (meaning, column) in named.into_iter().take(MAX_CANDIDATES) {
        let numbers = sheet.first_numbers(column);
        if numbers.is_empty() {
            others.push((meaning, column));
        } else if meaning != Meaning::Mention || numbers.first() < numbers.last() {
            numeric.push((meaning, column));
        }
    }
    // A column of times of day is refused, which is better than taking a counter in its place.
    others.retain(|&(meaning, _)| meaning != Meaning::Mention);
    [numeric, others].concat()
}

/// The first column, after any row numbers of pandas or R.
fn first_column(sheet: &Sheet) -> usize {
    let header = sheet.header();
    let is_unnamed = |k: usize| header[k].is_empty() || header[k].starts_with("Unnamed: ");
    (0..header.len()).find(|&k| !is_unnamed(k) || sheet.has_fractions(k)).unwrap_or(0)
}

/// The column called `t` or `time`, else one whose name plainly means time, else the first. `values` is the signal's
/// own column.
pub fn find(sheet: &Sheet, values: usize) -> TimeColumn {
    let header = sheet.header();
    let first = first_column(sheet);
    let candidates = candidates(sheet, values);
    let Some(&(meaning, column)) = candidates.first() else {
        let is_counter = header.get(first).is_some_and(|name| COUNTERS.contains(&stem(name).as_str()));
        let capital = header.iter().position(|name| name == "T").filter(|&column| column != values);
        let column = capital.filter(|_| is_counter || first == values).unwrap_or(first);
        return TimeColumn { column, is_guess: true, rival: None };
    };
    let rival = candidates.iter().map(|&(_, other)| other).find(|&other| header[other] != header[column]);
    let has_other_unit = sheet.unit(column).is_some_and(|unit| !unit.is_empty() && !is_unit_of_time(unit));
    let is_guess = candidates.len() > 1 || has_other_unit || (meaning != Meaning::Exact && column != first);
    // Under `Time,A,Time,B`, each channel has its own times.
    let own = header.iter().take(values).rposition(|name| *name == header[column]);
    TimeColumn { column: own.unwrap_or(column), is_guess, rival }
}
