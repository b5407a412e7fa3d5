//! Extends a problem's [`Ode`](crate::ode::Ode) with tangent vectors or a twin, and adds the columns made from them.
//!
//! Tangent vectors are more components of the state, so every method, the step controller and the check take them as
//! they take the rest.

mod blind_spots;
mod chaos;
mod copies;
mod derivatives;
mod saltation;
mod vectors;

pub use blind_spots::blind_spots;
pub use chaos::{Chaos, add_chaos};
pub use copies::{add_twin, complete, rates_with_copies};
pub use derivatives::add_derivatives;

use crate::expr::{Expr, Unary};
use crate::problem::Problem;

/// Times this close differ only by rounding.
fn time_tolerance(problem: &Problem) -> Expr {
    let g = &*problem.graph;
    let start = g.unary(Unary::Abs, problem.solver.start);
    let until = g.unary(Unary::Abs, problem.solver.until);
    g.scale(8.0 * problem.solver.precision.rounding(), g.add(start, until))
}

/// 1 if the run goes forwards in time, and -1 if backwards.
fn direction(problem: &Problem) -> Expr {
    let g = &*problem.graph;
    g.unary(Unary::Sign, g.sub(problem.solver.until, problem.solver.start))
}

#[cfg(test)]
mod tests;
