//! What the system has to say about `[initial]`: a velocity from an energy, and the projection onto constraints.

use super::inputs::InputValues;
use super::system::constraint_name;
use crate::document::Value;
use crate::error::Result;
use crate::expr::{Binary, Expr, Notation, Printer};
use crate::mechanics::{System, root_of};
use crate::problem::Requirement;
use crate::sampling::Ensemble;
use crate::study::defaults;
use crate::study::scope::Scope;

const ROOTS: [(&str, f64); 2] = [("larger", 1.0), ("smaller", -1.0)];

/// With `project_starts`, a start may be this many times further from a constraint: 5% of what that involves.
const LENIENCE: f64 = 5e4;

pub struct Starts {
    /// Each state component's starting value: an input, or a number.
    pub values: Vec<Expr>,
    /// With a hidden input for each start that the host must compute.
    pub ensemble: Ensemble,
}

/// The velocity that gives the system the energy that `[initial]` asks for, and the requirement that there is one.
pub fn velocity_from_energy(
    scope: Scope,
    values: &InputValues,
    system: &System,
) -> Result<Option<(Expr, Requirement)>> {
    let Some((k, item)) = values.by_energy else { return Ok(None) };
    let g = scope.graph;
    item.allow(&["energy", "root"])?;
    if system.typed_equations().is_some() {
        return Err(item.error("`equations` have no energy to start from: give the velocity's formula"));
    }
    if !system.conjugates().contains(&scope.state.components()[k]) {
        return Err(item.error(match system.hamiltonian() {
            Some(_) => "an `energy` sets a momentum, as in p = { energy = 1 }",
            None => "an `energy` sets a velocity, as in x_dot = { energy = 1 }",
        }));
    }
    let wanted = item.require("energy", "energy = 1")?;
    if wanted.is_table() {
        return Err(wanted.error("to vary the energy, make it a parameter: energy = \"E\""));
    }
    let default = item.with_value(Value::Text(defaults::ROOT.to_owned()));
    let sign = item.get("root").unwrap_or(&default).choice(&ROOTS)?;
    let at_start = |e: Expr| g.substitute(g.substitute(e, &values.at_start), &values.of);
    let energy = at_start(scope.number(wanted)?);
    let excess = g.sub(at_start(system.energy(g)), energy);
    let (root, margin) = root_of(g, excess, scope.symbols.starts[k], sign);
    // A fixed start must stay a number, even where there is no root.
    let missing = g.number(if g.value(margin).is_some() { 0.0 } else { f64::NAN });
    let velocity = g.select(g.binary(Binary::LessEqual, g.number(0.0), margin), root, missing);
    let complaint = format!("no `{}` gives the energy", item.name);
    Ok(Some((velocity, Requirement { margin, complaint, quantity: energy })))
}

/// The starts moved onto the constraints, and the requirements that they were nearly on them already.
/// `is_lenient` is the flag `project_starts`.
pub fn projected(
    scope: Scope,
    values: &InputValues,
    system: &System,
    stated_constraints: usize,
    is_lenient: bool,
) -> (Starts, Vec<Requirement>) {
    let g = scope.graph;
    let mut starts = Starts { values: scope.symbols.starts.clone(), ensemble: scope.ensemble.clone() };
    let mut requirements = Vec::new();
    if system.constraints.is_empty() {
        return (starts, requirements);
    }
    let (projected, violations) = system.with(g, &scope.ensemble.fixed).onto_constraints(g, &values.at_start);
    for violation in violations {
        let mut constraint = constraint_name(system, violation.constraint, stated_constraints);
        let value = system.constraints[violation.constraint].value;
        let printer = Printer::new(g, &[value], Notation::Text);
        if printer.intermediates.is_empty() {
            constraint += &format!(", {} = 0", printer.text(value));
        }
        let what = if violation.is_rate {
            "starting velocities violate the time derivative of"
        } else {
            "start violates"
        };
        let complaint = format!("the {what} {constraint}, with a residual of");
        let mut margin = violation.margin;
        if is_lenient {
            let distance = g.abs(violation.residual);
            margin = g.sub(g.scale(LENIENCE, g.add(margin, distance)), distance);
        }
        requirements.push(Requirement { margin, complaint, quantity: violation.residual });
    }
    for (k, value) in projected.into_iter().enumerate() {
        let name = format!("{}_projected", scope.state_names().components[k]);
        starts.values[k] = starts.ensemble.precompute(g, &name, value);
    }
    (starts, requirements)
}
