//! Chunks go in; counts and statistics come out, the same however the ensemble was cut.

mod convergence;
mod moments;
mod quantiles;
mod sobol;

pub use convergence::Convergence;
pub use moments::Spread;
pub use quantiles::Quantiles;
pub use sobol::{Indices, SobolSums};

use rayon::prelude::*;

use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Column, Problem, Status};
use crate::sampling::Ensemble;
use moments::Moments;

pub const PERCENTILES: [u8; 6] = [1, 5, 25, 75, 95, 99];
/// The normal score that leaves 2.5% beyond it.
const Z_95: f64 = 1.959_963_984_540_054;
/// Up to this many values in all, quantiles are exact.
const MOST_VALUES_KEPT: u64 = 1 << 23;

pub struct ColumnStatistics {
    pub name: String,
    pub column: Column,
    /// `None` if no trajectory has a value there.
    pub spread: Option<Spread>,
    /// The median, and a bound on its error.
    pub median: Option<(f64, f64)>,
    pub percentiles: [Option<(f64, f64)>; 6],
}

/// Wilson's 95% interval for a probability.
pub fn interval(hits: u64, trials: u64) -> [f64; 2] {
    let (share, weight) = (hits as f64 / trials as f64, Z_95 * Z_95 / trials as f64);
    let reach = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt();
    [
        if hits == 0 { 0.0 } else { (share + weight / 2.0 - reach) / (1.0 + weight) },
        if hits == trials { 1.0 } else { (share + weight / 2.0 + reach) / (1.0 + weight) },
    ]
}

/// Failed trajectories, empty cells and the rows that only serve Sobol indices are left out of every statistic.
pub struct Tally {
    columns: Vec<(String, Column, Moments, Quantiles)>,
    /// By status code.
    counts: [u64; 8],
    /// The index of the first trajectory with each status.
    first: [Option<u64>; 8],
    ensemble: Ensemble,
    /// The independent trajectories, and those of them that did not fail.
    pub independent: u64,
    pub counted: u64,
    /// For each event, how many of the latter it hit.
    pub hit: Vec<u64>,
    pub sobol: Vec<SobolSums>,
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
        Self {
            ensemble: problem.ensemble.clone(),
            independent: 0,
            counted: 0,
            hit: vec![0; problem.events.len()],
            sobol: problem.sobol.iter().map(|column| SobolSums::new(problem, column)).collect(),
            columns: columns.collect(),
            counts: [0; 8],
            first: [None; 8],
            steps: 0,
            rejected: 0,
        }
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
        let columns = self.columns.par_iter_mut();
        columns
            .map(|(name, column, moments, quantiles)| ColumnStatistics {
                name: name.clone(),
                column: *column,
                spread: moments.summary(),
                median: quantiles.at(0.5),
                percentiles: PERCENTILES.map(|percent| quantiles.at(f64::from(percent) / 100.0)),
            })
            .collect()
    }
}

impl Sink for Tally {
    fn accept(&mut self, chunk @ Chunk { inputs, ends }: &Chunk) -> Result<()> {
        for (&status, &index) in ends.status.iter().zip(&inputs.indices) {
            self.counts[status as usize] += 1;
            self.first[status as usize].get_or_insert(index);
        }
        self.steps += ends.steps.iter().map(|&steps| steps as u64).sum::<u64>();
        self.rejected += ends.rejected.iter().map(|&steps| u64::from(steps)).sum::<u64>();
        self.sobol.iter_mut().try_for_each(|sums| sums.accept(chunk))?;
        let counts = chunk.counts(&self.ensemble);
        self.independent +=
            inputs.indices.iter().filter(|&&index| self.ensemble.is_independent(index)).count() as u64;
        self.counted += counts.iter().filter(|&&counts| counts).count() as u64;
        for (hit, event) in self.hit.iter_mut().zip(&ends.events) {
            *hit += event.count.iter().zip(&counts).filter(|&(&hits, &counts)| counts && hits > 0.0).count()
                as u64;
        }
        let any_left_out = counts.contains(&false);
        // Sharing out the columns of a small chunk would cost more than it saves.
        let together = if counts.len() < 4096 { usize::MAX } else { 1 };
        self.columns.par_iter_mut().with_min_len(together).for_each(|(_, column, moments, quantiles)| {
            let mut values = std::borrow::Cow::from(column.values(inputs, ends));
            if any_left_out {
                values
                    .to_mut()
                    .iter_mut()
                    .zip(&counts)
                    .filter(|(_, counts)| !**counts)
                    .for_each(|(value, _)| *value = f64::NAN);
            }
            moments.extend(&values);
            quantiles.extend(&values);
        });
        Ok(())
    }
}
