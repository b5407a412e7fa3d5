//! The trajectories that a search found to meet a rare condition, as rows of a result table.

use super::{Finding, Table};
use crate::ensemble::Chunk;
use crate::problem::{Column, Problem};

/// The chunk's indices are the samples whose noise its trajectories have. `index` counts the rows instead, so that
/// it stays the same when the table is run as `ensemble.table`.
pub fn rare_rows(problem: &Problem, chunk: &Chunk) -> Finding {
    let rows = chunk.inputs.len();
    let mut table = Finding::default();
    for ((name, column), cells) in
        problem.columns().into_iter().zip(Table::Ends.cells(problem, chunk, 0..rows))
    {
        match column {
            Column::Index => table.add_integers(&name, 0..rows),
            Column::Sample if !problem.ensemble.has_noise_keys() => {}
            Column::Sample => table.add_integers(&name, chunk.inputs.indices.iter().map(|&k| k as usize)),
            _ => table.add(&name, cells),
        }
    }
    table
}
