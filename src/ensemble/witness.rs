//! What a run keeps of a few trajectories, for the check to compare with.

use super::{Chunk, Maker};
use crate::problem::Problem;

/// The trajectories in the check's sample.
pub const MAX_WITNESSES: usize = 20;

/// How one trajectory of the sample ended in the run itself.
pub struct Witness {
    pub index: u64,
    pub attempts: u64,
    pub model: String,
    pub given: Vec<f64>,
    pub fingerprint: Vec<u64>,
}

impl Witness {
    pub fn new(problem: &Problem, Chunk { inputs, ends }: &Chunk, row: usize, maker: &Maker) -> Self {
        Self {
            index: inputs.indices[row],
            attempts: ends.steps[row] as u64 + u64::from(ends.rejected[row]),
            model: maker.model(),
            given: inputs.row(row),
            fingerprint: problem.fingerprint(inputs, ends, row),
        }
    }
}
