//! The labels of rows that sum up a table.

use super::cell::split_unit;

#[derive(Clone, Copy, PartialEq)]
pub enum Summary {
    Total,
    /// `Total of all runs`, but also `total failure`.
    PerhapsTotal,
    Mean,
    Min,
    Max,
    Count,
    Deviation,
}

const LABELS: [(Summary, &[&str]); 6] = [
    (
        Summary::Total,
        &[
            "total",
            "totals",
            "subtotal",
            "sub-total",
            "grand total",
            "sum",
            "summe",
            "gesamt",
            "somme",
            "suma",
            "totaal",
            "totale",
            "Итого",
            "合计",
            "合計",
        ],
    ),
    (Summary::Mean, &["mean", "average", "avg", "median", "mittelwert", "moyenne"]),
    (Summary::Min, &["min", "minimum"]),
    (Summary::Max, &["max", "maximum"]),
    (Summary::Count, &["count"]),
    (Summary::Deviation, &["std", "stdev", "std dev", "sd", "standard deviation"]),
];

impl Summary {
    pub fn of(label: &str) -> Option<Self> {
        let label = split_unit(label.trim_matches([' ', '"', ':', '.'])).0;
        // Excel calls the subtotal of a group `steel Total`.
        if label.ends_with(" Total") {
            return Some(Self::Total);
        }
        let found =
            LABELS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(label)));
        let first_word = label.split([' ', '_']).next().unwrap_or("");
        let begins_so = ["total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first_word));
        found.map(|&(summary, _)| summary).or(begins_so.then_some(Self::PerhapsTotal))
    }

    /// Whether `value` could sum up these numbers in this way. If not, `min` or `mean` is the name of a case.
    pub fn fits(self, value: f64, numbers: &[f64]) -> bool {
        let min = numbers.iter().copied().fold(f64::INFINITY, f64::min);
        let max = numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        match self {
            Self::Total => true,
            _ if numbers.len() < 2 => false,
            // The file may hold the total with few digits.
            Self::PerhapsTotal => (numbers.iter().sum::<f64>() - value).abs() <= 1e-2 * value.abs(),
            Self::Mean => (min..=max).contains(&value),
            Self::Min => value == min,
            Self::Max => value == max,
            Self::Count => value == numbers.len() as f64,
            Self::Deviation => (0.0..=max - min).contains(&value),
        }
    }
}
