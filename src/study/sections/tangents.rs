//! The tangent vectors that `[chaos]` and `[sensitivity]` need between them.

use super::{noise, sensitivity};
use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::Problem;
use crate::variation::{self, Chaos};

/// A step is straight-line code, which must be compiled.
const MAX_COMPONENTS: usize = 10_000;
/// Projected vectors start as formulas of the inputs, whose Gram-Schmidt is written out for each component.
const MAX_PROJECTED_COMPONENTS: usize = 1000;

/// Adds the tangent equations and their columns. The measures at the positions `differentiated` get derivatives too.
pub fn add(
    root: &Item,
    problem: &mut Problem,
    chaos: &Chaos,
    shifts: &[(String, Expr)],
    differentiated: &[usize],
) -> Result<()> {
    let for_chaos = chaos_vectors(chaos);
    let table = match (root.get("chaos"), root.get("sensitivity")) {
        (Some(table), _) if for_chaos > 0 => table,
        (_, Some(table)) if !shifts.is_empty() => table,
        _ => return Ok(()),
    };
    noise::check_tangents(root, problem, !shifts.is_empty())?;
    let twins = problem.ode.copies.len();
    let uncounted = if problem.ode.laws().is_empty() {
        2 * problem.noise.sources.len()
    } else {
        problem.ode.layout().len() - problem.ode.layout().own().len()
    };
    let copies = 1 + twins + shifts.len() + for_chaos;
    check_size(table, copies * problem.ode.layout().own().len() + 2 * chaos.lyapunov)?;

    check_projected_size(table, problem, chaos)?;
    let g = &*problem.graph;
    let times = opening_times(problem);
    for ((_, shift), item) in shifts.iter().zip(sensitivity::derivative_entries(root)?) {
        if twins > 0 {
            return Err(item.error("there are no derivatives beside a twin"));
        }
        let changes = problem.ensemble.clone().slopes(g, *shift);
        if problem.is_map()
            && problem.iteration_counts().iter().any(|(_, e)| !g.is_zero(g.derivative(*e, &changes)))
        {
            return Err(item.error("there are no derivatives by an input that counts a map's iterations"));
        }
        let slopes = g.derivatives(&times, &changes);
        if slopes.iter().any(|&slope| !g.is_zero(slope)) {
            let why = "there are no derivatives by an input that moves `start` or an `after`";
            return Err(item.error(why));
        }
    }
    variation::add_derivatives(problem, shifts, differentiated);
    variation::add_chaos(problem, chaos);
    // The vectors' notes of impacts take components too, and only now is it known how many.
    check_size(table, problem.ode.layout().len() - uncounted)?;
    Ok(())
}

fn chaos_vectors(chaos: &Chaos) -> usize {
    let exponents = chaos.lyapunov.max(if chaos.megno { 1 } else { 0 });
    let alignment = chaos.gali.unwrap_or(0).max(if chaos.sali { 2 } else { 0 });
    let jacobian = if chaos.ftle || chaos.floquet { chaos.free } else { 0 };
    exponents + alignment + jacobian
}

pub fn check_size(table: &Item, size: usize) -> Result<()> {
    if size > MAX_COMPONENTS {
        let why =
            format!("with its tangent vectors the state has {size} components; the most is {MAX_COMPONENTS}");
        return Err(table.error(why));
    }
    Ok(())
}

fn check_projected_size(table: &Item, problem: &Problem, chaos: &Chaos) -> Result<()> {
    let ode = &problem.ode;
    let is_sampled = problem.events.iter().any(|event| event.role.holds_samples());
    let is_projected = !ode.system().constraints.is_empty() || ode.laws().can_drift || is_sampled;
    let size = chaos_vectors(chaos) * ode.layout().own().len();
    if is_projected && size > MAX_PROJECTED_COMPONENTS {
        return Err(table.error(format!(
            "the tangent vectors have {size} components; with constraints, contacts or a sampled controller the most is \
             {MAX_PROJECTED_COMPONENTS}: ask for fewer vectors"
        )));
    }
    Ok(())
}

/// The times at which the run, an event that acts, or a measure begins.
fn opening_times(problem: &Problem) -> Vec<Expr> {
    let mut times = vec![problem.solver.start];
    times.extend(problem.events.iter().filter(|event| event.cuts_steps()).filter_map(|event| event.after));
    times.extend(problem.measures.iter().filter_map(|measure| measure.after));
    times
}
