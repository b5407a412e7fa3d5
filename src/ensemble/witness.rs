//! What a run keeps of a few trajectories, for the check to compare with.

use super::{Chunk, DeviceStamp};
use crate::problem::{Column, Ends, Problem, Status};
use crate::sampling::Inputs;

/// The most trajectories in the check's sample.
pub const MAX_WITNESSES: usize = 20;

/// How one trajectory of the check's sample ended in the run itself.
pub struct Witness {
    pub index: u64,
    /// Accepted and rejected steps together.
    pub attempts: u64,
    pub status: Status,
    /// See [`row_values`].
    pub values: Vec<f64>,
    pub model: String,
    pub inputs: Vec<f64>,
    /// A hash of the bits of every result. `None` if the row comes from a run folder that lacks some of them.
    pub fingerprint: Option<u64>,
}

/// One trajectory's cell in each column. It is NaN where the column is not numeric.
pub fn row_values(columns: &[(String, Column)], inputs: &Inputs, ends: &Ends, row: usize) -> Vec<f64> {
    let cell = |column: Column| column.values(inputs, ends).get(row).copied().unwrap_or(f64::NAN);
    columns.iter().map(|&(_, column)| cell(column)).collect()
}

impl Witness {
    pub fn new(problem: &Problem, chunk: &Chunk, row: usize, stamp: &DeviceStamp) -> Self {
        let Chunk { inputs, ends } = chunk;
        Self {
            index: inputs.indices[row],
            attempts: ends.steps[row] as u64 + u64::from(ends.rejected[row]),
            status: ends.status[row],
            values: row_values(&problem.columns(), inputs, ends, row),
            model: stamp.model(),
            inputs: inputs.row(row),
            fingerprint: Some(problem.fingerprint(inputs, ends, row)),
        }
    }
}
