//! Chunks go in; counts and statistics come out, the same however the ensemble was cut.

mod moments;
mod quantiles;

pub use moments::Spread;

use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Column, Problem, Status};
use moments::Moments;
use quantiles::Quantiles;

/// Up to this many values in all, medians are exact.
const MOST_VALUES_KEPT: u64 = 1 << 23;

pub struct ColumnStatistics {
    pub name: String,
    pub column: Column,
    /// `None` if no trajectory has a value there.
    pub spread: Option<Spread>,
    /// The median, and a bound on its error.
    pub median: Option<(f64, f64)>,
}

/// Failed trajectories and empty cells are left out of every statistic.
pub struct Tally {
    columns: Vec<(String, Column, Moments, Quantiles)>,
    /// By status code.
    counts: [u64; 8],
    /// The index of the first trajectory with each status.
    first: [Option<u64>; 8],
    pub steps: u64,
    pub rejected: u64,
}

impl Tally {
    pub fn new(problem: &Problem) -> Self {
        let numeric: Vec<_> =
            problem.columns().into_iter().filter(|(_, column)| column.is_numeric()).collect();
        let exact = problem.ensemble.trajectories().saturating_mul(numeric.len() as u64) <= MOST_VALUES_KEPT;
        let columns = numeric
            .into_iter()
            .map(|(name, column)| (name, column, Moments::default(), Quantiles::new(exact)));
        Self { columns: columns.collect(), counts: [0; 8], first: [None; 8], steps: 0, rejected: 0 }
    }

    pub fn count(&self, status: Status) -> u64 {
        self.counts[status as usize]
    }

    pub fn first(&self, status: Status) -> Option<u64> {
        self.first[status as usize]
    }

    pub fn trajectories(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn succeeded(&self) -> u64 {
        self.count(Status::Finished) + self.count(Status::Stopped)
    }

    pub fn statistics(&mut self) -> Vec<ColumnStatistics> {
        let columns = self.columns.iter_mut();
        columns
            .map(|(name, column, moments, quantiles)| ColumnStatistics {
                name: name.clone(),
                column: *column,
                spread: moments.summary(),
                median: quantiles.median(),
            })
            .collect()
    }
}

impl Sink for Tally {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        for (&status, &index) in ends.status.iter().zip(&inputs.indices) {
            self.counts[status as usize] += 1;
            self.first[status as usize].get_or_insert(index);
        }
        self.steps += ends.steps.iter().map(|&steps| steps as u64).sum::<u64>();
        self.rejected += ends.rejected.iter().map(|&steps| u64::from(steps)).sum::<u64>();
        let any_failed = ends.status.iter().any(|status| status.has_failed());
        for (_, column, moments, quantiles) in &mut self.columns {
            let mut values = std::borrow::Cow::from(column.values(inputs, ends));
            if any_failed {
                values
                    .to_mut()
                    .iter_mut()
                    .zip(&ends.status)
                    .filter(|(_, status)| status.has_failed())
                    .for_each(|(value, _)| *value = f64::NAN);
            }
            moments.extend(&values);
            quantiles.extend(&values);
        }
        Ok(())
    }
}
