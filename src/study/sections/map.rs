//! `system.map`: what cannot go with an iterated map.

use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{MAX_STEPS, Problem, Trigger, snapped};

/// The keys of `[system]` and of `[solver]` that a map takes.
const SYSTEM_KEYS: [&str; 3] = ["use", "map", "modes"];
const SOLVER_KEYS: [&str; 4] = ["start", "until", "precision", "max_steps"];
/// The trajectories whose counts are evaluated at once.
const BLOCK: usize = 4096;

pub fn is_stated(root: &Item) -> bool {
    root.get("system").is_some_and(|table| table.get("map").is_some())
}

/// Refuses, beside a map, whatever belongs to a motion in continuous time.
pub fn refuse_flow_keys(root: &Item) -> Result<()> {
    if !is_stated(root) {
        return Ok(());
    }
    if let Some(item) = root.section("system")?.iter().find(|item| !SYSTEM_KEYS.contains(&item.name.as_str()))
    {
        return Err(
            item.key_error(format!("a `map` is the whole system, so it cannot go with `{}`", item.name))
        );
    }
    if root.get("solver").is_some() {
        let entries = super::solver::table(root)?.entries()?;
        if let Some(item) = entries.iter().find(|item| !SOLVER_KEYS.contains(&item.name.as_str())) {
            return Err(item.key_error(format!(
                "a map is iterated, not integrated, so it takes no `{}`: `until` is the number of iterations",
                item.name
            )));
        }
    }
    if let Some(item) = root.get("controller") {
        return Err(item.key_error("a map takes no [controller]: write the control into `system.map`"));
    }
    if let Some(item) = root.section("noise")?.iter().find(|item| item.is_table()) {
        return Err(item.error(
            "a map's noise is \"white\", a new number for each iteration: for one with a memory, add a component to the map",
        ));
    }
    Ok(())
}

/// What can be judged only once the events and the ensemble are known.
pub fn check(problem: &Problem, root: &Item) -> Result<()> {
    if !problem.is_map() {
        return Ok(());
    }
    let item_at = |key: &str| key.split('.').fold(root, |item, name| item.get(name).unwrap_or(item));
    for (key, count) in problem.iteration_counts() {
        if let Some(value) =
            first_value(problem, count, |value| value.is_finite() && snapped(value).fract() != 0.0)
        {
            return Err(item_at(&key).error(format!(
                "this counts a map's iterations, so it must be a whole number, but is {value}"
            )));
        }
    }
    let iterations = problem.graph.sub(problem.solver.until, problem.solver.start);
    if let Some(value) =
        first_value(problem, iterations, |value| value.round() < 0.0 || value > MAX_STEPS.into())
    {
        let why = if value < 0.0 {
            "a map cannot run backwards: to do that, type its inverse".to_owned()
        } else {
            format!("this gives {value:.3e} iterations; the most is {MAX_STEPS}")
        };
        return Err(item_at("solver.until").error(why));
    }
    for event in &problem.events {
        if let Trigger::Crossing { value, .. } = event.trigger
            && problem.can_come_round(value)
        {
            return Err(item_at(&format!("events.{}.crossing", event.name)).error(
                "a map has no path between iterates, so a `wrap`, `mod` or `atan2` that comes round would pass for a crossing: \
                 use `modulo`, or `when`",
            ));
        }
    }
    Ok(())
}

/// The first value that an expression of the inputs takes in the ensemble, of those that are `wanted`.
fn first_value(problem: &Problem, e: Expr, wanted: impl Fn(f64) -> bool) -> Option<f64> {
    let mut indices = problem.ensemble.representatives(&problem.graph, &[e]).peekable();
    while indices.peek().is_some() {
        let inputs = problem.inputs(indices.by_ref().take(BLOCK).collect());
        if let Some(value) = problem.evaluate(e, &inputs).into_iter().find(|&value| wanted(value)) {
            return Some(value);
        }
    }
    None
}
