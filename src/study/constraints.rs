//! `constraints`: equations in the coordinates and time, or linear in the velocities.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::expr::{ExprMap, parse_equation};
use crate::mechanics::{Constraint, System};

/// The constraints, each with the entry that states it.
pub fn read<'i>(names: &Names, table: &'i Item) -> Result<Vec<(Constraint, &'i Item)>> {
    let (g, state, mut constraints) = (names.graph, &names.state, Vec::new());
    for item in table.list("constraints") {
        let (equation, counters) = parse_equation(item.text()?).map_err(|error| item.located(&error))?;
        let values = names.resolving(item, |resolver| {
            resolver
                .counting(&counters)?
                .iter()
                .map(|(member, _)| member.any(&equation))
                .collect::<std::result::Result<Vec<_>, _>>()
        })?;
        for value in values {
            let value = names.checked(item, value.expr)?;
            let slopes: Vec<_> = state.velocities.iter().map(|&v| g.partial(value, v)).collect();
            let is_holonomic = !g.depends_on(&[value], &state.velocities);
            let why = if g.depends_on(&[value], &state.first_order) {
                "a constraint cannot hold a first-order state"
            } else if g.depends_on(&slopes, &state.velocities) {
                "a constraint must be linear in the velocities"
            } else if is_holonomic && !g.depends_on(&[value], &state.coordinates) {
                "this holds no coordinate and no velocity, so it constrains nothing"
            } else if constraints.len() == state.coordinates.len() {
                "there are more constraints than coordinates, so some are redundant"
            } else {
                constraints.push((Constraint { value, is_holonomic, inertia: g.number(0.0) }, item));
                continue;
            };
            return Err(item.error(why));
        }
    }
    Ok(constraints)
}

/// `stated` has the entry of each constraint that the study states, and `point` a typical start.
pub fn check_independent(
    names: &Names,
    system: &System,
    stated: &[&Item],
    point: &ExprMap<f64>,
) -> Result<()> {
    let Some((culprit, others)) = system.redundant_constraint(names.graph, point) else { return Ok(()) };
    let Some(item) = others.iter().chain([&culprit]).rev().find_map(|&k| stated.get(k)) else {
        return Ok(());
    };
    let name = |k: usize| {
        if k < stated.len() {
            format!("constraint {}", k + 1)
        } else {
            "a quaternion's unit length".to_owned()
        }
    };
    let why = match others.into_iter().map(name).collect::<Vec<_>>().join(" and ") {
        others if others.is_empty() => {
            "has no slope where it holds, so no force can hold it: do not square it".to_owned()
        }
        others => format!("is redundant: it repeats or contradicts {others}, so remove one"),
    };
    Err(item.error(format!("{} {why}", name(culprit))))
}
