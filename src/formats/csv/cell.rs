//! What one cell holds.

/// What R, pandas, MATLAB, databases and loggers write for a value that they lack.
const MISSING: [&str; 18] = [
    "NA", "<NA>", "N/A", "n/a", "NaN", "-NaN", "nan", "-nan", "NAN", "NULL", "null", "None", "missing",
    "#N/A", "#NV", "-", "--", "---",
];

/// A finite number, which may have a decimal comma, a typographic minus, or Fortran's `D` before its exponent.
pub fn number(cell: &str) -> Option<f64> {
    let plain = || cell.replace('−', "-").replace(',', ".");
    let fortran = || plain().replace("D+", "e+").replace("D-", "e-");
    let value: f64 = cell.parse().or_else(|_| plain().parse()).or_else(|_| fortran().parse()).ok()?;
    value.is_finite().then_some(value)
}

pub fn is_blank(cell: &str) -> bool {
    cell.is_empty() || MISSING.contains(&cell)
}

/// Signs and brackets may come first.
pub fn begins_with_a_digit(text: &str) -> bool {
    text.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(char::is_numeric)
}

/// Whether the cell is text, and neither a damaged number nor what a program writes in place of a number.
pub fn is_word(cell: &str) -> bool {
    let is_value = cell.parse::<f64>().is_ok() || cell.to_lowercase().parse::<bool>().is_ok();
    !is_blank(cell) && !is_value && !begins_with_a_digit(cell) && !cell.starts_with('#')
}

/// `Force` and `N` from `Force (N)` or `Force[N]`. The brackets of `x[2]` hold an index, and no unit.
pub fn split_unit(name: &str) -> (&str, Option<&str>) {
    let opening = match name.chars().last() {
        Some(')') => name.find('('),
        Some(']') => name.rfind('['),
        _ => None,
    };
    let Some(opening) = opening else { return (name, None) };
    let unit = name[opening + 1..name.len() - 1].trim();
    if unit.parse::<i64>().is_ok() { (name, None) } else { (name[..opening].trim_end(), Some(unit)) }
}

/// A time with all its written digits. An f64 holds a time since 1970 only to 240 ns.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// Within the range of an `i64`, or the sum of two such.
    whole: i128,
    rest: f64,
}

impl Stamp {
    pub fn parse(cell: &str) -> Option<Self> {
        let value = number(cell)?;
        let (whole, fraction) = cell.split_once(['.', ',']).unwrap_or((cell, "0"));
        // An exponent is how programs write a float, which has no more digits to give.
        let Ok(whole) = whole.parse::<i64>() else { return Some(value.into()) };
        if !fraction.bytes().all(|c| c.is_ascii_digit()) {
            return Some(value.into());
        }
        Some(Self { whole: whole.into(), rest: number(&format!("0.{fraction}"))?.copysign(value) })
    }

    pub fn plus(self, time: f64) -> Self {
        let time = Self::from(time);
        Self { whole: self.whole + time.whole, rest: self.rest + time.rest }
    }

    pub fn since(self, earlier: Self) -> f64 {
        (self.whole - earlier.whole) as f64 + (self.rest - earlier.rest)
    }
}

impl From<f64> for Stamp {
    fn from(value: f64) -> Self {
        let whole = value as i64;
        Self { whole: whole.into(), rest: value - whole as f64 }
    }
}
