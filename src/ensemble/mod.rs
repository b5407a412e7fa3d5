//! Cuts an ensemble into chunks, shares them among devices, and hands them to the sinks in order.
//! It never holds the whole ensemble.

mod chains;
mod checkpoint;
mod device;
mod engine;
mod fallback;
mod job;
mod kept;
#[cfg(test)]
mod noise_tests;
mod plain;
mod queue;
mod recovery;
mod resident;
mod selection;
mod spool;
mod stamp;
mod statistics;
mod stream;
#[cfg(test)]
mod tests;
mod witness;

pub use checkpoint::Checkpoints;
pub use device::{Device, DeviceChoice};
pub use engine::{Engine, Tamper, Trace, Watch};
pub use fallback::open_engines;
pub use job::{Archive, Job, JobOutcome, StoredPart};
pub use kept::KeptPrograms;
pub use selection::{Selection, Shard};
pub use spool::{Spool, read_chunk, write_chunk};
pub use stamp::{DeviceStamp, NUMERICS, first_numerics};
pub use statistics::Statistics;
pub use witness::{MAX_WITNESSES, Witness, row_values};

use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{Ends, Problem};
use crate::sampling::{Ensemble, Inputs};

/// Some trajectories of a run in ascending order: what they were given, and how they ended.
#[derive(Clone)]
pub struct Chunk {
    pub inputs: Inputs,
    pub ends: Ends,
}

impl Chunk {
    pub fn empty(problem: &Problem) -> Self {
        let inputs = Inputs { indices: Vec::new(), columns: vec![Vec::new(); problem.ensemble.varied.len()] };
        Self { inputs, ends: Ends::new(problem, 0) }
    }

    /// Whether each trajectory may enter a statistic or a picture as an ordinary value.
    pub fn counts(&self, ensemble: &Ensemble) -> Vec<bool> {
        let rows = self.inputs.indices.iter().zip(&self.ends.status);
        rows.map(|(&index, status)| !status.has_failed() && ensemble.is_independent(index)).collect()
    }
}

/// Receives the chunks in order.
pub trait Sink: Send {
    fn accept(&mut self, chunk: &Chunk) -> Result<()>;

    /// All that the sink gathers, if it needs no rows. A device may then add to that, in place of `accept`.
    fn statistics(&mut self) -> Option<&mut Statistics> {
        None
    }

    /// Asked after a pass, by a picture whose saved rows were too far apart. It then accepts the chunks of the rerun.
    fn rerun(&mut self) -> Option<Rerun> {
        None
    }
}

/// Some trajectories to run again, with their paths saved more often.
#[derive(Clone, PartialEq)]
pub struct Rerun {
    /// In ascending order.
    pub indices: Vec<u64>,
    /// The share of the run that is repeated. It is below 1 only if all of the trajectories end well before that.
    pub share: f64,
    /// That length over the interval between rows. It need not be whole.
    pub intervals: f64,
    /// The time before which no row is wanted.
    pub after: Option<Expr>,
}

impl Rerun {
    /// Of the whole run.
    pub fn new(indices: Vec<u64>, intervals: f64) -> Self {
        Self { indices, share: 1.0, intervals, after: None }
    }
}

/// A chunk as a sink keeps every row.
impl Sink for Chunk {
    fn accept(&mut self, more: &Chunk) -> Result<()> {
        self.inputs.indices.extend(&more.inputs.indices);
        for (column, more) in self.inputs.columns.iter_mut().zip(&more.inputs.columns) {
            column.extend(more);
        }
        self.ends.append(more.ends.clone());
        Ok(())
    }
}
