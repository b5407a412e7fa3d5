//! `equations`: second-order equations of motion as they stand, which are solved for the accelerations.

use std::sync::Arc;

use super::{MAX_COUPLED, add_forces_and_rates, too_coupled};
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Equation, Expr, ExprMap, Resolver, parse_equation};
use crate::mechanics::{Formulation, System, TypedEquations, is_fuller_than, solve_linear};
use crate::study::scope::Scope;

/// `list` is the table's `equations`.
pub(super) fn read(scope: Scope, table: &Item, list: &Item) -> Result<System> {
    let g = scope.graph;
    let names = &scope.state_names().coordinates;
    let accelerations: Vec<Expr> = names.iter().map(|q| g.symbol(&format!("{}''", q.name))).collect();
    let mut typed = TypedEquations { accelerations, sides: Vec::new(), mass: Vec::new(), force: Vec::new() };

    // With this, `energy()` and its like say why there are none.
    let mut system = System::empty(g, scope.state.clone());
    system.formulation = Formulation::Equations(Arc::new(typed.clone()));
    let unloaded = system.clone();
    let scope = scope.with_energies(&unloaded);

    let mut stated = Vec::new();
    for item in list.one_or_many() {
        let members = members(scope.with_accelerations(&typed.accelerations), item)?;
        stated.extend(members.into_iter().map(|sides| (item, sides)));
    }
    // Elsewhere an acceleration is the solution, and no unknown.
    scope.symbols.forget_definitions_with(&typed.accelerations);
    if stated.len() != names.len() {
        return Err(list.error(format!(
            "each coordinate needs one equation, but `coordinates` names {} and this states {}",
            names.len(),
            stated.len()
        )));
    }
    for (item, sides) in stated {
        add_equation(scope, item, sides, &mut typed)?;
    }

    if is_fuller_than(g, &typed.mass, MAX_COUPLED) {
        return Err(too_coupled(list, "these equations"));
    }
    let known = |e: Expr| scope.folded_value(e);
    let vanishes = |e: Expr| system.vanishes(g, scope.ensemble.fold(g, e));
    system.forces = solve_linear(g, &typed.mass, &typed.force, known, vanishes).map_err(|k| {
        let name = &names[k].name;
        list.error(format!(
            "these do not determine `{name}''`: the matrix of the accelerations' factors is singular"
        ))
    })?;
    system.lagrangian = g.scale(0.5, g.dot(&scope.state.velocities, &scope.state.velocities));
    system.formulation = Formulation::Equations(Arc::new(typed));
    add_forces_and_rates(scope, table, &mut system)?;
    Ok(system)
}

/// The two sides of each equation that an entry states. An entry with `for` states several.
fn members(scope: Scope, item: &Item) -> Result<Vec<[Expr; 2]>> {
    let Equation { sides: [left, right], counters } =
        parse_equation(item.text()?).map_err(|error| item.located(&error))?;
    let members: Vec<_> = scope.resolve(item, |resolver| {
        let of_member = |member: &Resolver| Ok([member.any(&left)?, member.any(&right)?]);
        resolver.counting(&counters)?.iter().map(|(member, _)| of_member(member)).collect()
    })?;
    let numbers = members.into_iter().map(|sides| sides.map(|side| side.as_number(scope.graph)));
    Ok(numbers.map(|sides| sides.map(|side| scope.between_impulses(side))).collect())
}

/// Splits an equation into its row of the mass matrix and its force.
fn add_equation(scope: Scope, item: &Item, sides: [Expr; 2], typed: &mut TypedEquations) -> Result<()> {
    let g = scope.graph;
    let zero = g.number(0.0);
    let residual = g.sub(sides[0], sides[1]);
    if let Some(part) = g.nonlinear_part(residual, &typed.accelerations) {
        let held = g.symbols_in(&[part]).into_iter().find(|symbol| typed.accelerations.contains(symbol));
        let name = held.and_then(|symbol| g.name(symbol)).unwrap_or_default();
        return Err(item.error(format!(
            "an equation must be linear in the accelerations, but `{name}` is in a power, a function, a condition or a \
             product of accelerations: solve for it"
        )));
    }
    let mut row = vec![zero; typed.accelerations.len()];
    let mut at_rest = ExprMap::default();
    for symbol in g.symbols_in(&[residual]) {
        if let Ok(column) = typed.accelerations.binary_search(&symbol) {
            row[column] = scope.finite(item, scope.with_limits(g.partial(residual, symbol)))?;
            at_rest.insert(symbol, zero);
        }
    }
    if at_rest.is_empty() {
        return Err(
            item.error("this holds no acceleration, such as x'': an equation of first order goes in `rates`")
        );
    }
    let force = g.substitute(g.sub(sides[1], sides[0]), &at_rest);
    typed.force.push(scope.checked_load(item, scope.with_limits(force))?);
    typed.mass.push(row);
    typed.sides.push(sides);
    Ok(())
}
