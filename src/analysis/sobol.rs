//! Sobol indices by Jansen's estimators (1999), which use only differences, with intervals by the delta method.

use std::sync::OnceLock;

use super::Z_95;
use super::solver_error::WidestPairs;
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Column, Problem};

/// A share of the variance, and half the width of its 95% interval.
#[derive(Clone, Copy)]
pub struct Share {
    pub value: f64,
    pub reach: f64,
}

impl Share {
    pub fn interval(self) -> [f64; 2] {
        [self.value - self.reach, self.value + self.reach]
    }
}

pub struct Indices {
    pub input: String,
    pub first: Share,
    pub total: Share,
}

/// Sums of a term, of its square, and of its product with the variance's term.
#[derive(Clone, Copy, Default)]
struct Sums([f64; 3]);

impl Sums {
    fn add(&mut self, term: f64, variance: f64) {
        self.0 = [self.0[0] + term, self.0[1] + term * term, self.0[2] + term * variance];
    }
}

pub struct SobolSums {
    pub name: String,
    column: Column,
    inputs: Vec<String>,
    /// The rows of the sample in hand.
    pending: Vec<f64>,
    /// The index that follows them.
    next: u64,
    variance: Sums,
    parts: Vec<[Sums; 2]>,
    /// The points of the grid that have a sample. All see the same draws, so more do not narrow an interval.
    pub cells: u64,
    /// The rows in one, and the latest that had a sample.
    draws: u64,
    cell: Option<u64>,
    /// The first difference that is not zero. In this unit, fourth powers stay within range.
    unit: Option<f64>,
    pub samples: u64,
    /// The samples with a row that failed or has no value.
    pub left_out: u64,
    widest: WidestPairs,
    /// Settled when it is first asked, since that may integrate.
    varies: OnceLock<bool>,
}

impl SobolSums {
    pub fn new(problem: &Problem, (name, column): &(String, Column)) -> Self {
        let inputs = problem.ensemble.design.names.clone();
        let parts = vec![Default::default(); inputs.len()];
        Self {
            name: name.clone(),
            column: *column,
            inputs,
            pending: Vec::new(),
            next: 0,
            variance: Sums::default(),
            parts,
            cells: 0,
            draws: problem.ensemble.draws(),
            cell: None,
            unit: None,
            samples: 0,
            left_out: 0,
            widest: WidestPairs::new(problem, *column),
            varies: OnceLock::new(),
        }
    }

    /// Whether the column varies by more than rounding and the solver's error.
    pub fn varies(&self) -> bool {
        let Sums([variance, ..]) = self.variance;
        let typical_gap = (2.0 * variance / self.samples as f64).sqrt() * self.unit.unwrap_or(1.0).abs();
        *self.varies.get_or_init(|| variance > 0.0 && !self.widest.differ_only_by_error(typical_gap))
    }

    /// The values are NaN if the column does not vary.
    pub fn indices(&self) -> Vec<Indices> {
        let Sums([variance, square, _]) = self.variance;
        let variance = if self.varies() { variance } else { f64::NAN };
        let n = self.samples as f64;
        let cells = self.cells as f64;
        let share = |Sums([sum, own_square, product]): Sums| {
            let value = sum / variance;
            let scatter = (own_square - 2.0 * value * product + value * value * square).max(0.0);
            Share { value, reach: Z_95 * (cells * scatter * n / (n - cells)).sqrt() / variance }
        };
        self.inputs
            .iter()
            .zip(&self.parts)
            .map(|(input, &[first, total])| Indices {
                input: input.clone(),
                first: share(first),
                total: share(total),
            })
            .collect()
    }
}

impl Sink for SobolSums {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let Chunk { inputs, ends } = chunk;
        let rows = self.inputs.len() as u64 + 2;
        let values = self.column.values(inputs, ends);
        for (row, (&value, &index)) in values.iter().zip(&inputs.indices).enumerate() {
            // A sample that reaches into a part that is not here cannot be used.
            if index % rows == 0 || index != self.next {
                self.pending.clear();
            }
            self.next = index + 1;
            self.pending.push(if chunk.counts_in(self.column, row) { value } else { f64::NAN });
            if self.pending.len() < self.inputs.len() + 2 {
                continue;
            }
            if self.pending.iter().all(|value| value.is_finite()) {
                let a = self.pending[0];
                let b = self.pending[1];
                self.widest.offer(index + 1 - rows, [a, b], chunk, row);
                let cell = index / self.draws;
                self.cells += u64::from(self.cell.replace(cell) != Some(cell));
                self.unit = self.unit.or(self.pending.iter().map(|value| value - a).find(|&gap| gap != 0.0));
                let half_square = |gap: f64| (gap / self.unit.unwrap_or(1.0)).powi(2) / 2.0;
                let variance = half_square(a - b);
                self.variance.add(variance, variance);
                for ([first, total], &mixed) in self.parts.iter_mut().zip(&self.pending[2..]) {
                    first.add(variance - half_square(b - mixed), variance);
                    total.add(half_square(a - mixed), variance);
                }
                self.samples += 1;
            } else {
                self.left_out += 1;
            }
            self.pending.clear();
        }
        Ok(())
    }
}
