//! The small record that is kept of each trajectory: its cell, and a few states from the judged time.

use rustc_hash::FxHashMap;

use crate::ensemble::{Chunk, Sink};
use crate::error::{Error, Result};
use crate::problem::{AttractorSearch, Problem, Status};

pub const SAMPLES: usize = AttractorSearch::SAMPLES;

/// The trajectories that share their swept parameters.
pub struct Members {
    /// The value of each swept input.
    pub swept: Vec<f64>,
    /// The positions of the trajectories that ran to the end.
    pub finished: Vec<u32>,
    /// How many there are with those that failed or were stopped.
    pub count: u64,
}

/// A trajectory's position is its place in the order of arrival.
pub struct Records<'p> {
    problem: &'p Problem,
    search: &'p AttractorSearch,
    pub indices: Vec<u64>,
    /// The time of each trajectory's last sample.
    pub times: Vec<f64>,
    samples: Vec<f64>,
    pub cells: Vec<Members>,
    /// By the bits of the swept inputs.
    cell_numbers: FxHashMap<Vec<u64>, usize>,
    pub stopped: u64,
}

impl<'p> Records<'p> {
    /// `count` trajectories are to come, at most.
    pub fn new(problem: &'p Problem, search: &'p AttractorSearch, count: u64) -> Result<Self> {
        let numbers = count as f64 * (SAMPLES * problem.ode.layout().own().len()) as f64;
        let mut samples = Vec::new();
        if count > u32::MAX.into() || samples.try_reserve_exact(numbers as usize).is_err() {
            return Err(Error::Input(format!(
                "[attractors] keeps {SAMPLES} states of each trajectory, and {:.0} GB for those is more than there is \
                 memory for: use fewer starts",
                numbers * 8e-9
            )));
        }
        Ok(Self {
            problem,
            search,
            indices: Vec::new(),
            times: Vec::new(),
            samples,
            cells: Vec::new(),
            cell_numbers: FxHashMap::default(),
            stopped: 0,
        })
    }

    fn width(&self) -> usize {
        self.problem.ode.layout().own().len()
    }

    /// One of a finished trajectory's `SAMPLES` states, in order of time.
    pub fn sample(&self, position: u32, number: usize) -> &[f64] {
        let width = self.width();
        &self.samples[(position as usize * SAMPLES + number) * width..][..width]
    }

    pub fn samples(&self, position: u32) -> impl DoubleEndedIterator<Item = &[f64]> + Clone {
        (0..SAMPLES).map(move |number| self.sample(position, number))
    }

    fn cell(&mut self, key: &[u64]) -> &mut Members {
        let number = self.cell_numbers.get(key).copied().unwrap_or(self.cells.len());
        if number == self.cells.len() {
            self.cell_numbers.insert(key.to_vec(), number);
            let swept = key.iter().map(|&bits| f64::from_bits(bits)).collect();
            self.cells.push(Members { swept, finished: Vec::new(), count: 0 });
        }
        &mut self.cells[number]
    }
}

impl Sink for Records<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let width = self.width();
        let row_length = 1 + ends.state.len();
        let is_sampled = !self.problem.held_components().is_empty();
        let mut key = Vec::new();
        for (row, &status) in ends.status.iter().enumerate() {
            let position = self.indices.len() as u32;
            let hits = ends.events[self.search.event].records.of(row);
            let count = hits.len() / row_length;
            // A controller takes no sample at the end of the run, so its demands there are stale.
            let count = count - usize::from(is_sampled && count > 1);
            let is_finished = status == Status::Finished && count > 0;
            self.indices.push(inputs.indices[row]);
            self.stopped += u64::from(status == Status::Stopped);
            if is_finished {
                self.times.push(hits[(count - 1) * row_length]);
                // A short run has fewer hits, and some then stand for two samples.
                for number in 0..SAMPLES {
                    let hit = (number * (count - 1) + (SAMPLES - 1) / 2) / (SAMPLES - 1);
                    self.samples.extend(&hits[hit * row_length + 1..][..width]);
                }
            } else {
                self.times.push(f64::NAN);
                self.samples.resize(self.samples.len() + SAMPLES * width, f64::NAN);
            }
            key.clear();
            key.extend(self.search.swept.iter().map(|&k| inputs.columns[k][row].to_bits()));
            let cell = self.cell(&key);
            cell.count += 1;
            if is_finished {
                cell.finished.push(position);
            }
        }
        Ok(())
    }
}
