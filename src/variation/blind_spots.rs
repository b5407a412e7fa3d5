//! Where tangent equations miss something: they know nothing of a jump that no event declares.

use super::flow;
use crate::expr::{Binary, Expr, ExprSet, Node, Unary};
use crate::problem::{Problem, Reduction, Trigger, margin_of};

/// Warnings about the motion, and about the first `measures`, which are differentiated.
pub fn blind_spots(problem: &Problem, measures: usize) -> Vec<String> {
    let (g, flow) = (&*problem.graph, flow(problem));
    let own: ExprSet = problem.own_components().into_iter().collect();
    let is_rough = |roots: &[Expr], kinks_count: bool| {
        let changing = g.dependents(roots, &own);
        changing.iter().any(|&e| match g.node(e) {
            Node::Select(condition, ..) => changing.contains(&condition),
            Node::Unary(Unary::Sign | Unary::Floor, _) | Node::Binary(Binary::Mod, ..) => true,
            Node::Unary(Unary::Abs, _) | Node::Binary(Binary::Min | Binary::Max, ..) => kinks_count,
            _ => false,
        })
    };
    let mut warnings = Vec::new();
    if is_rough(&flow.values().copied().collect::<Vec<_>>(), false) {
        warnings.push("a force switches with the state, and tangents miss any jump there: smooth it, as with tanh, unless it is continuous".to_owned());
    }
    for event in problem.events.iter().filter(|event| event.stop.is_some() || !event.set.is_empty()) {
        let margin = match event.trigger {
            Trigger::When(condition) => margin_of(g, condition),
            Trigger::Crossing { value, .. } => value,
            Trigger::Every(_) => continue,
        };
        if is_rough(&[margin], false) && g.is_zero(g.derivative(margin, &flow)) {
            warnings.push(format!("`{}` is triggered by something that changes in steps, so tangents miss how its hits shift: compare a smooth quantity", event.name));
        }
    }
    for measure in problem.measures[..measures].iter().filter(|measure| measure.reduction != Reduction::End) {
        // The largest size of something is never at its kink.
        let inner =
            if let Node::Unary(Unary::Abs, inner) = g.node(measure.expr) { inner } else { measure.expr };
        if is_rough(&[inner], measure.reduction.is_extreme()) {
            let flaw = if measure.reduction.is_extreme() {
                "its extreme is at a kink or a jump"
            } else {
                "its integrand jumps"
            };
            warnings.push(format!(
                "the derivatives of `{}` are wrong where {flaw}: smooth it, as with tanh",
                measure.name
            ));
        }
    }
    warnings
}
