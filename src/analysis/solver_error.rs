//! Tells a column that the inputs move from one that varies only by rounding or by the solver's error.
//!
//! No tolerance can do that: an error grows with the steps, a fixed step has no tolerance, and a real variation can be
//! far smaller than its offset. So the pairs of rows that differ most are run again, far more accurately. A real
//! difference comes back, and an error does not.

use crate::ensemble::{Chunk, Device, Engine};
use crate::expr::rounding_bounds;
use crate::precision::Precision;
use crate::problem::{Column, Problem, Reduction};

const PAIRS: usize = 8;
/// A difference above this share of a trajectory's largest number is taken as real, with no rerun.
const MAX_ERROR: f64 = 0.05;
/// A difference below this share may be the rerun's own error.
const MAX_RERUN_ERROR: f64 = 1e-9;
/// Not a round number, so that the rerun never takes the very steps of the run.
const RERUN_RTOL: f64 = 3e-13;
/// Whole numbers up to this are exact in every precision, and far apart.
const MAX_COUNT: f64 = 1e4;

/// The rows A and B of one sample.
struct Pair {
    /// Of A. That of B is the next.
    index: u64,
    values: [f64; 2],
    /// The index of one of the sample's rows, and that row's time and state at the end.
    ended: u64,
    end: Vec<f64>,
}

impl Pair {
    fn gap(&self) -> f64 {
        self.values[0] - self.values[1]
    }
}

/// The samples whose rows A and B differ most in a column, the widest first.
pub struct WidestPairs {
    problem: Problem,
    column: Column,
    pairs: Vec<Pair>,
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The root mean square, in a unit that keeps the squares within range.
fn rms(values: &[f64], unit: f64) -> f64 {
    let squares: f64 = values.iter().map(|value| (value / unit).powi(2)).sum();
    (squares / values.len() as f64).sqrt() * unit
}

impl WidestPairs {
    pub fn new(problem: &Problem, column: Column) -> Self {
        Self { problem: problem.clone(), column, pairs: Vec::new() }
    }

    /// `index` is that of the sample's row A, and `row` is where the chunk has any of the sample's rows.
    pub fn offer(&mut self, index: u64, values: [f64; 2], chunk: &Chunk, row: usize) {
        let gap = (values[0] - values[1]).abs();
        let rank = self.pairs.partition_point(|pair| pair.gap().abs() >= gap);
        if gap > 0.0 && rank < PAIRS {
            let mut end = vec![chunk.ends.time[row]];
            end.extend(chunk.ends.state.iter().map(|component| component[row]));
            self.pairs.insert(rank, Pair { index, values, ended: chunk.inputs.indices[row], end });
            self.pairs.truncate(PAIRS);
        }
    }

    /// `typical_gap` is the root mean square of A - B over all samples.
    pub fn differ_only_by_error(&self, typical_gap: f64) -> bool {
        let Some(widest) = self.pairs.first() else { return true };
        let mut values = self.pairs.iter().flat_map(|pair| pair.values);
        if values.all(|value| value.fract() == 0.0 && value.abs() <= MAX_COUNT) {
            return false;
        }
        let gap = widest.gap().abs();
        let [terms, largest_number] = self.magnitudes(widest);
        // No rerun is more accurate than f64.
        if gap <= 4.0 * Precision::F64.rounding() * terms {
            return true;
        }
        if gap > MAX_ERROR * largest_number || matches!(self.column, Column::Input(_) | Column::Steps) {
            return false;
        }
        let Some(accurate) = self.accurate_gaps() else { return false };
        let gaps: Vec<f64> = self.pairs.iter().map(Pair::gap).collect();
        let changes: Vec<f64> = gaps.iter().zip(&accurate).map(|(gap, accurate)| gap - accurate).collect();
        let comes_back = rms(&changes, gap) <= rms(&gaps, gap) / 2.0;
        // In chaos a difference does not come back either, but one of the usual size takes its place.
        let shrinks = rms(&accurate, gap) <= typical_gap / 4.0;
        // An accurate run's error is no larger than the rerun's. But the rerun's error may also swamp a real value that
        // has decayed, and is then far above it.
        let is_like_rerun_error = gap <= MAX_RERUN_ERROR * terms
            || (gap <= MAX_RERUN_ERROR * largest_number && rms(&accurate, gap) <= 30.0 * gap);
        !comes_back && (shrinks || is_like_rerun_error)
    }

    /// The size of the terms that the column's value is rounded from; and the largest number of any kind that went into
    /// it, at the start or the end.
    fn magnitudes(&self, pair: &Pair) -> [f64; 2] {
        let problem = &self.problem;
        let at_start = problem.at_start(pair.ended);
        let mut at_end = at_start.clone();
        let moving = [vec![problem.ode.time()], problem.ode.components()].concat();
        at_end.extend(moving.iter().copied().zip(pair.end.iter().copied()));

        let mut terms = largest(pair.values);
        let mut numbers = vec![terms];
        for (point, is_end) in [(&at_start, false), (&at_end, true)] {
            numbers.extend(problem.ode.own_components().iter().map(|component| point[component]));
            let Column::Measure(k) = self.column else { continue };
            let measure = &problem.measures[k];
            let value_of = |symbol| point.get(&symbol).copied().unwrap_or(0.0);
            let (_, bound) = rounding_bounds(&problem.graph, &[problem.fold(measure.expr)], value_of)[0];
            let size = bound / Precision::F32.rounding();
            numbers.push(size);
            if is_end && measure.reduction == Reduction::End && size.is_finite() {
                terms = terms.max(size);
            }
        }
        [terms, largest(numbers)]
    }

    /// A - B for each pair, by the most accurate method in f64. `None` if that fails for any row.
    fn accurate_gaps(&self) -> Option<Vec<f64>> {
        let mut solver = self.problem.most_accurate(RERUN_RTOL).solver;
        solver.precision = Precision::F64;
        let accurate = Problem { solver, saving: None, ..self.problem.clone() };
        let mut indices: Vec<u64> = self.pairs.iter().flat_map(|pair| [pair.index, pair.index + 1]).collect();
        indices.sort_unstable();
        let chunk = Engine::new(&accurate, &Device::Cpu).ok()?.rows(&accurate, &indices, &|_| Ok(())).ok()?;
        let value = |index: u64| {
            let row = chunk.inputs.indices.binary_search(&index).ok()?;
            let value = self.column.values(&chunk.inputs, &chunk.ends)[row];
            (chunk.counts_in(self.column, row) && value.is_finite()).then_some(value)
        };
        self.pairs.iter().map(|pair| Some(value(pair.index)? - value(pair.index + 1)?)).collect()
    }
}
