//! `carry = true`, on an axis of `[parameters]`: which axis has it, and what cannot go with it.

use super::{sensitivity, tangents};
use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{Problem, Scheduler};
use crate::sampling::Source;

/// The entry of `[parameters]` that is carried along, if one is.
pub fn axis(root: &Item) -> Result<Option<&Item>> {
    if let Some(item) = root.section("initial")?.iter().find_map(|start| start.get("carry")) {
        return Err(item.key_error(
            "`carry` is for an axis of [parameters]: a start cannot both be swept and be carried over",
        ));
    }
    let mut carried: Option<&Item> = None;
    for parameter in root.section("parameters")? {
        let Some(item) = parameter.get("carry") else { continue };
        if super::distributions::is_random(parameter) {
            return Err(item.key_error(
                "`carry` is for an axis, whose points have an order, and not for a distribution",
            ));
        } else if !parameter.flag("carry", false)? {
            continue;
        } else if let Some(other) = carried {
            return Err(item
                .key_error(format!("only one axis can have `carry`, and `{}` has it already", other.name)));
        }
        carried = Some(parameter);
    }
    if carried.is_some() {
        refuse_sections(root)?;
    }
    Ok(carried)
}

fn refuse_sections(root: &Item) -> Result<()> {
    let entry = |section: &str, key: &str| root.get(section)?.get(key);
    if let Some(item) = root.get("rare") {
        return Err(item.key_error("[rare] draws each trajectory by itself, so it cannot go with `carry`"));
    }
    if let Some(item) = entry("controller", "kind").filter(|kind| kind.is_text("inverse-dynamics")) {
        return Err(item
            .error("under inverse dynamics the motion starts on its target, so it cannot go with `carry`"));
    }
    Ok(())
}

/// The shifts by which the starts' derivatives are carried: those of `[sensitivity]`, and not those of a linearisation.
pub fn shifts<'s>(
    root: &Item,
    shifts: &'s [(String, Expr)],
    components: usize,
) -> Result<&'s [(String, Expr)]> {
    match root.get("sensitivity") {
        Some(table) if !sensitivity::derivative_entries(root)?.is_empty() => {
            tangents::check_size(table, (1 + shifts.len()) * components)?;
            Ok(shifts)
        }
        _ => Ok(&[]),
    }
}

/// What can be judged only of the whole problem.
pub fn check(problem: &Problem, root: &Item) -> Result<()> {
    let (Some(carry), Some(item)) = (&problem.ensemble.carry, axis(root)?) else { return Ok(()) };
    let g = &*problem.graph;
    let ensemble = &problem.ensemble;
    let constraints: Vec<Expr> =
        problem.ode.system().constraints.iter().map(|constraint| constraint.value).collect();
    if ensemble
        .sources_of(g, &constraints)
        .any(|source| matches!(source, Source::Axis(k) if *k == carry.axis))
    {
        return Err(item.error(
            "a constraint changes along this axis, so a state that `carry` takes over would violate it: \
             write the system in coordinates that need no constraint",
        ));
    }
    if ensemble
        .sources_of(g, Scheduler::new(problem).times())
        .any(|source| matches!(source, Source::Carried { .. }))
    {
        return Err(item
            .error("with `carry`, no time or interval, such as `until` or `every`, may depend on a start"));
    }
    Ok(())
}
