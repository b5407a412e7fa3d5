//! The cells of a map as they are drawn, in three bytes each.
//!
//! A value is kept as a share of its line's range, in 16 bits. No line spans more than the colour bar, which has 1,024
//! colours, so a value moves by at most 1/128 of a colour. The few values that lie far beyond the rest of their line are kept
//! whole, since the bar may leave them out.

use std::collections::BTreeMap;

use super::ticks::{extent, fraction};

/// A line's scale leaves out the values that are this many times as far apart as all but its outer ones.
const FENCE: f64 = 16.0;
const OUTER_SHARE: f64 = 0.25;
/// A value that its share would change by more than this part of itself is kept whole too.
const MAX_CHANGE: f64 = 0.01;
/// About this many cells stand for all in choosing the ends of the colour bar.
const SAMPLED_CELLS: usize = 1 << 15;

/// A value that is NaN is drawn as failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Value(f64),
    /// One of the basins, and a value that darkens its hue.
    Basin(u8, f64),
    Empty,
    Failed,
    Infeasible,
    /// Its trajectories were not run.
    Missing,
    /// No point of a density lies in it.
    Blank,
}

/// What a cell is, apart from its place on the colour bar.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class(u8);

impl Class {
    /// Basins have the codes below this.
    const VALUE: u8 = 32;
    const EMPTY: u8 = 33;
    const FAILED: u8 = 34;
    const INFEASIBLE: u8 = 35;
    const MISSING: u8 = 36;
    const BLANK: u8 = 37;
    /// Added to the code of a value that a logarithmic bar has no place for.
    const NOT_POSITIVE: u8 = 64;

    /// The class, and the value if the bar has a place for it.
    fn of(cell: Cell, log: bool) -> (Self, Option<f64>) {
        let (code, value) = match cell {
            Cell::Value(value) if !value.is_nan() => (Self::VALUE, value),
            Cell::Basin(basin, value) if !value.is_nan() => (basin, value),
            Cell::Value(_) | Cell::Basin(..) | Cell::Failed => return (Self(Self::FAILED), None),
            Cell::Empty => return (Self(Self::EMPTY), None),
            Cell::Infeasible => return (Self(Self::INFEASIBLE), None),
            Cell::Missing => return (Self(Self::MISSING), None),
            Cell::Blank => return (Self(Self::BLANK), None),
        };
        if log && value <= 0.0 { (Self(code + Self::NOT_POSITIVE), None) } else { (Self(code), Some(value)) }
    }

    fn cell(self, value: impl FnOnce() -> f64) -> Cell {
        let value = || if self.0 >= Self::NOT_POSITIVE { 0.0 } else { value() };
        match self.0 % Self::NOT_POSITIVE {
            Self::VALUE => Cell::Value(value()),
            Self::EMPTY => Cell::Empty,
            Self::FAILED => Cell::Failed,
            Self::INFEASIBLE => Cell::Infeasible,
            Self::MISSING => Cell::Missing,
            Self::BLANK => Cell::Blank,
            basin => Cell::Basin(basin, value()),
        }
    }
}

/// The values of one line, from the share 0 to the share `u16::MAX`.
#[derive(Clone)]
struct Scale {
    low: f64,
    high: f64,
    /// The logarithms of both, if shares are of those.
    logarithms: Option<(f64, f64)>,
}

impl Scale {
    fn new(low: f64, high: f64, log: bool) -> Self {
        // Over a range this narrow the two scales agree, and logarithms would lose the differences.
        let is_wide = log && high / low - 1.0 > 1e-9;
        Self { low, high, logarithms: is_wide.then(|| (low.ln(), high.ln())) }
    }

    fn share(&self, value: f64) -> u16 {
        let share = match self.logarithms {
            Some((low, high)) => fraction(value.ln(), low, high),
            None => fraction(value, self.low, self.high),
        };
        (share * f64::from(u16::MAX) + 0.5) as u16
    }

    fn value(&self, share: u16) -> f64 {
        let share = f64::from(share) / f64::from(u16::MAX);
        let (low, high) = self.logarithms.unwrap_or((self.low, self.high));
        let range = high - low;
        let between =
            if range.is_finite() { low + share * range } else { low * (1.0 - share) + high * share };
        let value = if self.logarithms.is_some() { between.exp() } else { between };
        value.clamp(self.low, self.high)
    }
}

/// The least and the greatest value that is no outlier.
fn inner_extent(values: &mut [f64], log: bool) -> [f64; 2] {
    if values.is_empty() {
        return [1.0; 2];
    }
    let outer = (OUTER_SHARE * values.len() as f64) as usize;
    let [low, high] =
        [outer, values.len() - 1 - outer].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    let fences = if log {
        low / (high / low).powf(FENCE)..=high * (high / low).powf(FENCE)
    } else {
        low - FENCE * (high - low)..=high + FENCE * (high - low)
    };
    extent(values.iter().copied().filter(|value| fences.contains(value))).map_or([1.0; 2], Into::into)
}

#[derive(Clone)]
struct Line {
    scale: Scale,
    classes: Vec<Class>,
    shares: Vec<u16>,
    /// The positions of the values beyond the scale, in ascending order, and those values.
    outliers: Vec<(usize, f64)>,
}

#[derive(Clone)]
pub struct Raster {
    pub(super) log: bool,
    /// The values at the ends of the colour bar, in ascending order; by default those of the data.
    range: Option<(f64, f64)>,
    /// Whether a line is a column, from the left; or else a row, from the bottom.
    is_by_column: bool,
    lines: Vec<Line>,
    /// The least and the greatest value that the bar has a place for, exactly.
    extremes: Vec<f64>,
    /// A cell of each class.
    examples: BTreeMap<Class, Cell>,
}

impl Raster {
    pub fn new(log: bool, range: Option<(f64, f64)>, is_by_column: bool) -> Self {
        Self { log, range, is_by_column, lines: Vec::new(), extremes: Vec::new(), examples: BTreeMap::new() }
    }

    pub fn lines(&self) -> usize {
        self.lines.len()
    }

    pub fn push_line(&mut self, cells: &[Cell]) {
        let mut values: Vec<f64> = cells.iter().filter_map(|&cell| Class::of(cell, self.log).1).collect();
        if let Some((least, greatest)) = extent(values.iter().chain(&self.extremes).copied()) {
            self.extremes = vec![least, greatest];
        }
        // Whatever is beyond the bar has the colour of its end.
        let on_bar = |value: f64| self.range.map_or(value, |(first, last)| value.clamp(first, last));
        let [low, high] = inner_extent(&mut values, self.log).map(on_bar);
        let scale = Scale::new(low, high, self.log);
        let step = (high / 2.0 - low / 2.0) / f64::from(u16::MAX);
        let mut classes = Vec::with_capacity(cells.len());
        let mut shares = Vec::with_capacity(cells.len());
        let mut outliers = Vec::new();
        for (position, &cell) in cells.iter().enumerate() {
            let (class, value) = Class::of(cell, self.log);
            if classes.last() != Some(&class) {
                self.examples.insert(class, cell);
            }
            classes.push(class);
            shares.push(value.map_or(0, |value| scale.share(value)));
            let is_lost = |value: &f64| {
                !(low..=high).contains(value)
                    || (!self.log && MAX_CHANGE * value.abs() < step && *value != low)
            };
            let outlier = value.map(on_bar).filter(is_lost);
            outliers.extend(outlier.map(|value| (position, value)));
        }
        self.lines.push(Line { scale, classes, shares, outliers });
    }

    /// A line that has not been given is missing.
    pub(super) fn get(&self, column: usize, row: usize) -> Cell {
        let (line, position) = if self.is_by_column { (column, row) } else { (row, column) };
        let Some(line) = self.lines.get(line) else { return Cell::Missing };
        line.classes[position].cell(|| match line.outliers.binary_search_by_key(&position, |&(at, _)| at) {
            Ok(k) => line.outliers[k].1,
            Err(_) => line.scale.value(line.shares[position]),
        })
    }

    /// Some of the values that the bar has a place for, from all over, with the least and the greatest.
    pub(super) fn sample(&self) -> Vec<f64> {
        let length = self.lines.first().map_or(0, |line| line.classes.len());
        let count = self.lines.len() * length;
        let mut random = fastrand::Rng::with_seed(0);
        let stride = count.div_ceil(SAMPLED_CELLS).max(1);
        let mut values = if stride > 1 || self.range.is_some() { self.extremes.clone() } else { Vec::new() };
        for first in (0..count).step_by(stride) {
            let k = random.usize(first..count.min(first + stride));
            let cell = if self.is_by_column {
                self.get(k / length, k % length)
            } else {
                self.get(k % length, k / length)
            };
            values.extend(Class::of(cell, self.log).1);
        }
        values
    }

    pub(super) fn examples(&self) -> impl Iterator<Item = Cell> {
        self.examples.values().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(values: &[f64], log: bool, range: Option<(f64, f64)>) -> Vec<f64> {
        let mut raster = Raster::new(log, range, false);
        raster.push_line(&values.iter().map(|&value| Cell::Value(value)).collect::<Vec<_>>());
        let value = |column| match raster.get(column, 0) {
            Cell::Value(value) => value,
            other => panic!("{other:?}"),
        };
        (0..values.len()).map(value).collect()
    }

    #[test]
    fn a_value_keeps_its_place_on_the_bar_at_any_offset_and_magnitude() {
        for (first, step) in [(0.0, 1.0), (1e9, 1e-6), (0.0, 1e-300), (-1e308, 1e305), (0.3, 0.0)] {
            let values: Vec<f64> = (0..1000).map(|k| first + step * f64::from(k)).collect();
            for (kept, value) in read_back(&values, false, None).iter().zip(&values) {
                assert!((kept - value).abs() <= step / 100.0, "{kept} for {value}");
            }
        }
    }

    #[test]
    fn a_logarithmic_bar_tells_small_values_apart() {
        let kept = read_back(&[1e-30, 2e-30, -4.0, 1e10], true, None);
        assert!((kept[1] / 2e-30 - 1.0).abs() < 1e-3 && kept[2] == 0.0, "{kept:?}");
    }

    #[test]
    fn an_outlier_takes_no_resolution_from_its_line() {
        let values: Vec<f64> = (0..100).map(f64::from).chain([1e20]).collect();
        let kept = read_back(&values, false, None);
        assert!((kept[37] - 37.0).abs() < 0.01 && kept[100] == 1e20, "{kept:?}");
    }

    #[test]
    fn an_outlier_takes_no_resolution_from_a_stated_range() {
        let kept = read_back(&[-1e20, 1.25, 1e20], false, Some((1.0, 2.0)));
        assert!(kept[0] == 1.0 && (kept[1] - 1.25).abs() < 1e-5 && kept[2] == 2.0, "{kept:?}");
    }
}
