//! What the system has to say about the starts: a velocity from an energy, and the constraints.

use super::findings::Findings;
use super::inputs::Values;
use super::names::Names;
use crate::error::Result;
use crate::expr::{Binary, Expr, Notation, Printer};
use crate::mechanics::{System, root_of};
use crate::problem::Requirement;

/// Each state component's starting value. Settles `names.ensemble` for good.
pub fn finish(
    names: &mut Names,
    values: &Values,
    system: &System,
    findings: &mut Findings,
) -> Result<Vec<Expr>> {
    let (g, n) = (names.graph, system.state.coordinates.len());
    if let Some((k, item)) = values.by_energy {
        item.allow(&["energy", "root"])?;
        if !(n..2 * n).contains(&k) {
            return Err(item.error("an `energy` sets a velocity, as in x_dot = { energy = 1 }"));
        }
        let wanted = item.require("energy", "energy = 1")?;
        if wanted.entries().is_ok() {
            return Err(wanted.error("to vary the energy, make it a parameter: energy = \"E\""));
        }
        let sign =
            item.get("root").map_or(Ok(1.0), |root| root.choice(&[("larger", 1.0), ("smaller", -1.0)]))?;
        let starting = |e: Expr| g.substitute(g.substitute(e, &values.at_start), &values.of);
        let (energy, unknown) = (starting(names.number(wanted)?), names.starts[k]);
        let (root, margin) = root_of(g, g.sub(starting(system.energy(g)), energy), unknown, sign);
        // A fixed start must stay a number, even where there is none.
        let missing = g.number(if g.value(margin).is_some() { 0.0 } else { f64::NAN });
        values.settle(names, g.select(g.binary(Binary::LessEqual, g.number(0.0), margin), root, missing))?;
        let complaint = format!("no `{}` gives the energy", item.name);
        findings.requirements.push(Requirement { margin, complaint, quantity: energy });
    }
    if system.constraints.is_empty() {
        return Ok(names.starts.clone());
    }
    let (projected, violations) = system.with(g, &names.ensemble.fixed).onto_constraints(g, &values.at_start);
    for violation in violations {
        let (k, value) = (violation.constraint, system.constraints[violation.constraint].value);
        let printer = Printer::new(g, &[value], Notation::Text);
        let text = if printer.intermediates.is_empty() {
            format!(", {} = 0", printer.text(value))
        } else {
            String::new()
        };
        let which = if k < names.stated_constraints {
            format!("constraint {}", k + 1)
        } else {
            "a quaternion's unit length".to_owned()
        };
        let what = if violation.is_rate {
            "starting velocities violate the time derivative of"
        } else {
            "start violates"
        };
        let complaint = format!("the {what} {which}{text}, with a residual of");
        findings.requirements.push(Requirement {
            margin: violation.margin,
            complaint,
            quantity: violation.residual,
        });
    }
    let labels = system.state.names(g).into_iter().map(|name| name + "_projected");
    Ok(labels.zip(projected).map(|(name, e)| names.ensemble.precompute(g, &name, e)).collect())
}
