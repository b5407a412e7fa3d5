//! `constraints`: equations in the coordinates and time, or linear in the velocities; and inequalities.

use super::inequalities;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, Relation, Relations, Resolver, parse_relations};
use crate::mechanics::{Constraint, Inequality, ROUNDED_ZERO, System};
use crate::problem::{MAX_LAWS, Requirement};
use crate::study::scope::Scope;

/// Their rank is found with dense matrices, at a cost that grows as the cube of their number.
const MAX_CONSTRAINTS: usize = 240;

/// What messages call one of the system's equations. The study states the first `stated`, and the rest are quaternions'.
pub fn constraint_name(system: &System, position: usize, stated: usize) -> String {
    if position >= stated {
        return "a quaternion's unit length".to_owned();
    }
    let mut number = position;
    for taken in system.inequalities.iter().filter_map(|inequality| inequality.number) {
        number += usize::from(taken <= number);
    }
    format!("constraint {}", number + 1)
}

/// What `constraints` states.
#[derive(Default)]
pub struct Stated<'i> {
    /// The equations, each with the entry that states it. An entry with `for` states several.
    pub equations: Vec<(Constraint, &'i Item)>,
    pub inequalities: Vec<Inequality>,
    pub requirements: Vec<Requirement>,
}

pub fn read<'i>(scope: Scope, table: &'i Item) -> Result<Stated<'i>> {
    let mut stated = Stated::default();
    for entry in table.list("constraints") {
        let item = match entry.is_table() {
            true => entry.allow(&inequalities::KEYS)?.require("holds", "holds = \"y >= 0\"")?,
            false => entry,
        };
        let Relations { differences, counters } =
            parse_relations(item.text()?).map_err(|error| item.located(&error))?;
        let members: Vec<Vec<_>> = scope.resolve(item, |resolver| {
            let of_member = |member: &Resolver| {
                differences.iter().map(|(_, difference)| member.any(difference)).collect()
            };
            resolver.counting(&counters)?.iter().map(|(member, _)| of_member(member)).collect()
        })?;
        let contact = inequalities::Entry { scope, item: entry, counters: &counters };
        for (member, residuals) in members.into_iter().enumerate() {
            for (&(relation, _), residual) in differences.iter().zip(residuals) {
                let value = scope.finite(item, scope.with_limits(scope.between_impulses(residual.expr)))?;
                if relation == Relation::Equal {
                    if let Some(stray) = inequalities::KEYS[1..].iter().find_map(|key| entry.get(key)) {
                        return Err(stray.error("this goes with a one-sided constraint, such as `y >= 0`"));
                    }
                    if stated.equations.len() == MAX_CONSTRAINTS {
                        return Err(item.error(format!("a system has at most {MAX_CONSTRAINTS} constraints")));
                    }
                    stated.equations.push((constraint(scope, item, value)?, item));
                    continue;
                }
                let number = stated.equations.len() + stated.inequalities.len();
                let sign = if relation == Relation::AtLeast { 1.0 } else { -1.0 };
                stated.inequalities.push(contact.inequality(
                    member,
                    number,
                    value,
                    sign,
                    &mut stated.requirements,
                )?);
                check_contact_count(item, &stated.inequalities)?;
            }
        }
    }
    Ok(stated)
}

pub fn check_contact_count(item: &Item, inequalities: &[Inequality]) -> Result<()> {
    let frictions = inequalities.iter().filter(|inequality| inequality.friction.is_some()).count();
    if inequalities.len() + frictions > MAX_LAWS {
        return Err(item.error(format!(
            "there are too many contacts: the most is {MAX_LAWS}, in which a joint's limit counts as one, and a contact with friction as two"
        )));
    }
    Ok(())
}

/// The constraint that `value` is zero.
fn constraint(scope: Scope, item: &Item, value: Expr) -> Result<Constraint> {
    let Scope { graph: g, state, .. } = scope;
    let slopes = g.gradient(value, &state.velocities);
    let is_holonomic = !g.depends_on(&[value], &state.velocities);
    let is_identity = !state.coordinates.is_empty()
        && scope.folded_value(value).is_some_and(|value| value.abs() < ROUNDED_ZERO);
    if g.depends_on(&[value], state.stepped_first_order()) {
        Err(item.error("a constraint cannot hold a first-order state"))
    } else if g.depends_on(&slopes, &state.velocities) {
        Err(item.error("a constraint must be linear in the velocities"))
    } else if is_holonomic && !is_identity && !g.depends_on(&[value], &state.coordinates) {
        Err(item.error("this holds no coordinate and no velocity, so it constrains nothing"))
    } else {
        Ok(Constraint { value, is_holonomic, inertia: g.number(0.0) })
    }
}
