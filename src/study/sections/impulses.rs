//! What the impulses in `[system]` do to the state, as where a damper feels the rate of a step.

use super::system::{self, Robot};
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::ode::Impulse;
use crate::study::scope::Scope;

/// `roots` with zeros for the impulses inside saturating functions. A bounded force passes on no impulse.
fn unsaturated(g: &Graph, roots: &[Expr], zeros: &ExprMap<Expr>) -> Vec<Expr> {
    let impulsive = g.dependents(roots, &zeros.keys().copied().collect());
    // `max(a, low)` has `Max` for its bound, if just one of its operands holds an impulse.
    let one_sided = |e: Expr| match g.node(e) {
        Node::Binary(op @ (Binary::Min | Binary::Max), a, b)
            if impulsive.contains(&a) != impulsive.contains(&b) =>
        {
            Some((op, if impulsive.contains(&a) { a } else { b }))
        }
        _ => None,
    };
    let mut bounded = ExprMap::default();
    for (e, _) in g.reachable(roots).into_iter().filter(|(e, _)| impulsive.contains(e)) {
        let is_clamp =
            one_sided(e).is_some_and(|(outer, inner)| one_sided(inner).is_some_and(|(op, _)| op != outer));
        let saturates = matches!(
            g.node(e),
            Node::Unary(Unary::Tanh | Unary::Atan | Unary::Erf | Unary::Erfc | Unary::Sign, _)
        );
        if is_clamp || saturates {
            bounded.insert(e, g.substitute(e, zeros));
        }
    }
    g.substitute_all(roots, &bounded)
}

/// Reads the system once more, with a symbol for each impulse, unless it has none.
pub fn read(scope: Scope, table: &Item, robot: Option<&Robot>) -> Result<Vec<Impulse>> {
    let g = scope.graph;
    let all = scope.jumping();
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let zeros = scope.no_impulses();
    let mut ensemble = scope.ensemble.clone();
    ensemble.fixed.extend(zeros.clone());
    let mut system = system::read(scope.with_ensemble(&ensemble).with_impulses(), table, robot)?.system;
    system.forces = unsaturated(g, &system.forces, &zeros);
    system.rates = unsaturated(g, &system.rates, &zeros);
    let mut differentiated: Vec<Expr> = system.differentiated_mut().into_iter().map(|e| *e).collect();
    let applied = [&system.forces[..], &system.rates].concat();
    let positions = vec![g.number(0.0); system.state.coordinates.len()];
    let rates = [positions, system.equations(g).solve(g).accelerations, system.rates.clone()].concat();
    let symbols: Vec<Expr> = all.iter().map(|jumping| jumping.symbol).collect();

    let mut impulses = Vec::new();
    // A later entry may be the derivative of an earlier one.
    for jumping in all.iter().rev() {
        let is_differentiated = g.depends_on(&differentiated, &[jumping.symbol]);
        if !is_differentiated && !g.depends_on(&applied, &[jumping.symbol]) {
            continue;
        }
        let responses: Vec<Expr> = rates.iter().map(|&rate| g.partial(rate, jumping.symbol)).collect();
        let is_switched =
            |(part, node)| g.branching(node).is_some() && g.depends_on(&[part], &[jumping.symbol]);
        let is_linear =
            !g.depends_on(&responses, &symbols) && !g.reachable(&applied).into_iter().any(is_switched);
        impulses.push(Impulse {
            jumping: g.substitute(jumping.value, &zeros),
            responses: (is_linear && !is_differentiated).then_some(responses),
        });
        differentiated.push(jumping.value);
    }
    Ok(impulses)
}
