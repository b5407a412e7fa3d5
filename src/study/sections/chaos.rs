//! `[chaos]`: a twin, and the indicators that come from tangent vectors.

use super::controller::ControllerStates;
use super::system;
use crate::document::{Item, Value};
use crate::error::{Error, Result};
use crate::expr::{Expr, ExprMap};
use crate::problem::Problem;
use crate::study::scope::Scope;
use crate::variation::{self, Chaos};

const KEYS: [&str; 8] = ["lyapunov", "sali", "gali", "megno", "ftle", "floquet", "after", "twin"];

fn table(root: &Item) -> Result<Option<&Item>> {
    root.optional("chaos", |table| table.allow(&KEYS))
}

/// Adds a twin that starts a little way off, if the study asks for one. Returns its symbol for each component.
pub fn add_twin(scope: Scope, root: &Item, problem: &mut Problem) -> Result<Option<ExprMap<Expr>>> {
    let Some(item) = table(root)?.and_then(|table| table.get("twin")) else { return Ok(None) };
    let has_impacts = root.section("events")?.iter().any(|event| event.get("set").is_some());
    if has_impacts || !problem.events.is_empty() || !problem.ode.system().constraints.is_empty() {
        let why = "a twin cannot have impacts, samples or constraints of its own: use `lyapunov`, which can";
        return Err(item.error(why));
    }
    let mut starts = problem.ode.starts().to_vec();
    for (k, offset) in scope.state_names().by_component(item.entries()?)? {
        starts[k] = scope.graph.add(starts[k], scope.constant(offset)?);
    }
    Ok(Some(variation::add_twin(problem, &starts)))
}

pub fn read(scope: Scope, root: &Item, problem: &Problem) -> Result<Chaos> {
    let Some(table) = table(root)? else { return Ok(Chaos::default()) };
    let g = scope.graph;
    // A controller's applied demands and the user's modes are no directions of the motion.
    let of_plant =
        2 * scope.state.coordinates.len() + system::first_order_states(system::table(root)?)?.len();
    let free = of_plant + ControllerStates::read(root, scope.state_names().longest_delay)?.memory();
    let is_sampled = problem.events.iter().any(|event| event.role.holds_samples());
    let remembered = if is_sampled { of_plant..free } else { 0..0 };
    let components = scope.state.components();
    let ranks = problem.ode.system().constraint_ranks(g);
    let dimension = free.saturating_sub(ranks.on_coordinates + ranks.on_velocities);

    let after = table.optional("after", |item| scope.constant(item))?;
    let chaos = Chaos {
        lyapunov: vectors(scope, table.get("lyapunov"), 1, dimension)?.unwrap_or(0),
        gali: vectors(scope, table.get("gali"), 2, dimension)?,
        sali: table.flag("sali", false)?,
        megno: table.flag("megno", false)?,
        ftle: table.flag("ftle", false)?,
        floquet: table.flag("floquet", false)?,
        after,
        free,
        before_first_sample: remembered.map(|k| (components[k], scope.symbols.starts[k])).collect(),
    };
    if let Some(item) = table.get("after")
        && (chaos.ftle || chaos.floquet)
        && !chaos.before_first_sample.is_empty()
    {
        return Err(item.error(
            "with a sampled `ki` or a `delay`, `ftle` and `floquet` count from the start: remove this",
        ));
    }
    refuse_varied_delay(scope, root, table)?;
    if let (Some(after), Some(item)) = (after, table.get("after")) {
        let solver = &problem.solver;
        let past_end = g.mul(g.sub(after, solver.until), g.sub(solver.until, solver.start));
        if scope.folded_value(past_end).is_some_and(|past_end| past_end >= 0.0) {
            return Err(item.error("this leaves none of the run to measure"));
        }
    }
    if dimension < if chaos.sali { 2 } else { 1 } {
        return Err(too_few_dimensions(table, dimension));
    }
    Ok(chaos)
}

/// All trajectories have the queue of the longest delay, and its spare places would count in a tangent vector's length.
/// They only add Floquet multipliers of 0.
fn refuse_varied_delay(scope: Scope, root: &Item, table: &Item) -> Result<()> {
    let Some(delay) = root.get("controller").and_then(|controller| controller.get("delay")) else {
        return Ok(());
    };
    if scope.state_names().longest_delay == 0 || scope.fixed(delay).is_ok() {
        return Ok(());
    }
    let mut indicators =
        ["lyapunov", "sali", "gali", "megno", "ftle"].into_iter().filter_map(|key| table.get(key));
    match indicators.find(|item| !matches!(item.value, Value::Bool(false))) {
        Some(item) => Err(item.error(
            "the dimension of the motion follows from `controller.delay`, so here that cannot vary: \
             run the study once for each delay",
        )),
        None => Ok(()),
    }
}

/// How many tangent vectors a key asks for: a number, `"all"`, or `true` for the least that makes sense.
fn vectors(scope: Scope, item: Option<&Item>, min: usize, dimension: usize) -> Result<Option<usize>> {
    let Some(item) = item else { return Ok(None) };
    match item.value {
        Value::Bool(false) => Ok(None),
        _ if dimension < min => Err(too_few_dimensions(item, dimension)),
        Value::Bool(true) => Ok(Some(min)),
        _ if item.is_text("all") => Ok(Some(dimension)),
        _ => Ok(Some(scope.count(item, min as u64, dimension as u64)? as usize)),
    }
}

fn too_few_dimensions(item: &Item, dimension: usize) -> Error {
    item.error(format!("the motion has too few dimensions for this: {dimension}"))
}
