//! Cycles of a map that has one parameter: Newton's method by multiple shooting, and pseudo-arclength continuation.
//!
//! It knows no physics. Its clients give it [`Equations`] in scaled units, in which the state has a size of about 1 and
//! the parameter goes from 0 to 1. All work is on batches, whose members take their iterations in step.

mod branches;
mod catalogue;
mod condense;
mod cycle;
mod locate;
mod multipliers;
mod newton;
mod spectrum;
mod trace;

use nalgebra::DMatrix;

pub use branches::{Diagram, follow};
pub use catalogue::Catalogue;
pub use cycle::{Cycle, Space};
pub use locate::{Bifurcation, Kind};
pub use multipliers::multipliers;
pub use newton::{Solution, solve};
pub use spectrum::Spectrum;
pub use trace::{End, Point};

use crate::error::Result;

/// A cycle's equations to first order. Each has a column, or an entry, for each node.
#[derive(Clone)]
pub struct Linearisation {
    /// The image of a node, less the next node.
    pub residuals: DMatrix<f64>,
    /// The image's derivatives by the node, and by the parameter.
    pub jacobians: Vec<DMatrix<f64>>,
    pub by_parameter: DMatrix<f64>,
    /// The time from each node to its image.
    pub durations: Vec<f64>,
    /// How many of the Jacobians' directions belong to the motion. They map the others to zero.
    pub dimension: usize,
}

pub trait Equations {
    fn space(&self) -> &Space;

    /// The error in a residual, for a Jacobian of size 1.
    fn accuracy(&self) -> f64;

    /// `None` for a cycle that has no image.
    fn linearise(&mut self, cycles: &[&Cycle]) -> Result<Vec<Option<Linearisation>>>;

    /// Guesses for the same solution with its nodes on the other side of a jump, if the equations have jumps.
    fn across_jumps(&mut self, _cycle: &Cycle) -> Result<Vec<Cycle>> {
        Ok(Vec::new())
    }

    /// `None` if the eigenvalues cannot be found.
    fn spectra(&self, solutions: &[&Solution]) -> Vec<Option<Spectrum>>;
}
