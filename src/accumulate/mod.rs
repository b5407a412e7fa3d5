//! Accumulators whose state depends only on which values they were given, not on the order or the grouping.
//!
//! They hold integers alone. So a device can reduce a chunk, the host can add another from stored rows, and the
//! result has the same bits however the ensemble was cut. Each is wide enough for 2⁴⁰ values, which is more than
//! an ensemble may have.

mod cells;
mod counts;
mod moments;
mod octave;
mod sketch;

pub use cells::{Cell, CellRun, Cells, Sum};
pub use counts::Counts;
pub use moments::Spread;
pub use octave::{Contents, OCTAVES, Survey};
pub use sketch::Sketch;

/// What a device made of some trajectories, for accumulators to take in.
#[derive(Default)]
pub struct Reduced {
    pub counts: Counts,
    /// For each sketch, the octaves that hold any value.
    pub sketches: Vec<Vec<(Survey, Contents)>>,
    /// For each set of cells.
    pub cells: Vec<Vec<CellRun>>,
}
