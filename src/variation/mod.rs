//! A problem goes in; a larger one comes out, which also integrates the exact tangent equations.
//! Tangent vectors are more components of the state, so every method, the step control and the
//! check take them as they take the rest.

mod blind_spots;
mod chaos;
mod derivatives;
mod impacts;

pub use blind_spots::blind_spots;
pub use chaos::{Chaos, add_chaos};
pub use derivatives::add_derivatives;

use crate::expr::{Expr, ExprMap, Unary};
use crate::mechanics::{Equations, Projection};
use crate::problem::{Companion, Problem};

/// Adds a copy of the system's components with these starts. [`complete`] gives it its rates.
pub fn add_copy(
    problem: &mut Problem,
    suffix: &str,
    starts: &[Expr],
    drive: Option<ExprMap<Expr>>,
) -> Companion {
    let companion = Companion { first: problem.starts.len(), drive };
    for (name, &start) in problem.state_names().iter().zip(starts) {
        problem.add_component(&format!("{name}_{suffix}"), start);
    }
    problem.companions.copies.push(companion.clone());
    companion
}

fn symbols(problem: &Problem, companion: &Companion) -> Vec<Expr> {
    problem.system.state.components()[companion.first..][..problem.companions.own].to_vec()
}

/// Times this close differ only by rounding.
fn blur(problem: &Problem) -> Expr {
    let (g, solver) = (&*problem.graph, &problem.solver);
    let [start, until] = [solver.start, solver.until].map(|time| g.unary(Unary::Abs, time));
    g.scale(8.0 * solver.precision.rounding(), g.add(start, until))
}

/// How a state is put back on the constraints, if there are any.
fn projection(problem: &Problem) -> Option<Projection> {
    (!problem.system.constraints.is_empty()).then(|| {
        let equations = Equations::derive(&problem.graph, &problem.system);
        Projection::new(&problem.graph, &equations.mass, &equations.restraint)
    })
}

/// The time derivative of time and of each own component.
fn flow(problem: &Problem) -> ExprMap<Expr> {
    let (g, system) = (&*problem.graph, &problem.system);
    let mut rates = system.flow(g);
    rates.extend(
        system.state.velocities.iter().copied().zip(Equations::derive(g, system).solve(g).accelerations),
    );
    let own = problem.own_components();
    rates.retain(|symbol, _| own.contains(symbol) || *symbol == system.state.time);
    rates
}

/// Gives the copies their rates.
pub fn complete(problem: &mut Problem) {
    if !problem.companions.copies.is_empty() {
        let accelerations =
            Equations::derive(&problem.graph, &problem.system).solve(&problem.graph).accelerations;
        problem.system.rates = problem.with_companion_rates(&accelerations, &problem.system.rates);
    }
}
