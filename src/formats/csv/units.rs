//! What tells a row of units from a row whose numbers are lost.

use super::cell::{is_blank, is_word};

const PREFIXES: &str = "fpnuµμmcdhkMGT";
const SYMBOLS: [&str; 42] = [
    "m", "g", "s", "A", "K", "mol", "cd", "N", "Nm", "Ns", "Nms", "J", "W", "Wh", "V", "C", "F", "H", "S",
    "T", "Wb", "Pa", "Hz", "Ω", "l", "L", "M", "h", "d", "eV", "bar", "rad", "sr", "dB", "AU", "au", "pc",
    "Å", "in", "ft", "yr", "Da",
];
/// In lower case and in the singular.
const NAMES: [&str; 38] = [
    "sec",
    "second",
    "min",
    "minute",
    "hr",
    "hour",
    "day",
    "year",
    "meter",
    "metre",
    "inch",
    "gram",
    "kg",
    "lb",
    "lbf",
    "psi",
    "atm",
    "newton",
    "joule",
    "watt",
    "volt",
    "amp",
    "ampere",
    "ohm",
    "hertz",
    "kelvin",
    "deg",
    "degc",
    "degree",
    "radian",
    "rpm",
    "rev",
    "percent",
    "ppm",
    "count",
    "unit",
    "unitless",
    "dimensionless",
];
/// What programs and people write where a number is lacking.
const FAILURES: [&str; 20] = [
    "err",
    "error",
    "fehler",
    "fail",
    "failed",
    "fault",
    "invalid",
    "bad",
    "overflow",
    "ovf",
    "ovld",
    "timeout",
    "undef",
    "undefined",
    "unknown",
    "tbd",
    "todo",
    "nan",
    "null",
    "nil",
];
const MATHEMATICS: [&str; 8] = ["pi", "π", "tau", "sqrt", "exp", "sin", "cos", "∞"];

fn letter_runs(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|c: char| !c.is_alphabetic() && c != '∞').filter(|run| !run.is_empty())
}

/// Whether the cell stands for a number, as `pi/2`, `ERR` and `?` do.
pub fn is_stand_in(cell: &str) -> bool {
    let lower = cell.to_lowercase();
    let is_failure = letter_runs(&lower).next().is_some_and(|run| FAILURES.contains(&run));
    let is_formula = letter_runs(&lower).any(|run| MATHEMATICS.contains(&run));
    !cell.contains(' ') && (is_failure || is_formula || cell.starts_with(['?', '=']) && !is_rule(cell))
}

/// A line that is drawn under a header or a table.
pub fn is_rule(cell: &str) -> bool {
    cell.len() > 3 && cell.chars().all(|c| "-=+_".contains(c))
}

pub fn may_be_unit(cell: &str) -> bool {
    !is_stand_in(cell) && (is_word(cell) || cell.starts_with("1/") || cell == "-" || cell == "#")
}

/// Whether the cell is in brackets, or is made of common units, as `kN/m^2` is.
pub fn is_known_unit(cell: &str) -> bool {
    let is_known = |run: &str| {
        let lower = run.to_lowercase();
        let unprefixed = run.strip_prefix(|c| PREFIXES.contains(c)).unwrap_or(run);
        [run, unprefixed].iter().any(|symbol| SYMBOLS.contains(symbol))
            || [&lower, lower.trim_end_matches('s')].iter().any(|name| NAMES.contains(name))
    };
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    let is_sign = ["-", "%", "°", "#"].contains(&cell) || is_rule(cell);
    let has_letters = cell.contains(char::is_alphabetic) && !is_blank(cell);
    is_bracketed || is_sign || (has_letters && letter_runs(cell).all(is_known))
}
