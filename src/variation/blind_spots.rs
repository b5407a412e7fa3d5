//! Where the variational equations miss something: they know nothing of a jump that no event declares.

use crate::expr::{Binary, Expr, ExprSet, Graph, Node, Unary};
use crate::problem::{Problem, Reduction, Trigger, margin_of};

/// Whether any of `roots` jumps as the `state` changes.
fn has_jump(g: &Graph, roots: &[Expr], state: &ExprSet) -> bool {
    let changing = g.dependents(roots, state);
    changing.iter().any(|&e| match g.node(e) {
        Node::Select(condition, ..) => changing.contains(&condition),
        node => matches!(node, Node::Unary(Unary::Sign | Unary::Floor, _) | Node::Binary(Binary::Mod, ..)),
    })
}

/// Whether the slope of `root` jumps as the `state` changes.
fn has_kink(g: &Graph, root: Expr, state: &ExprSet) -> bool {
    let is_kink =
        |node| matches!(node, Node::Unary(Unary::Abs, _) | Node::Binary(Binary::Min | Binary::Max, ..));
    g.dependents(&[root], state).iter().any(|&e| is_kink(g.node(e)))
}

/// Warnings about the motion, and about the first `measures`, which are differentiated.
pub fn blind_spots(problem: &Problem, measures: usize) -> Vec<String> {
    let g = &*problem.graph;
    let flow = problem.ode.flow(g);
    let state: ExprSet = problem.ode.own_components().into_iter().collect();
    let mut warnings = Vec::new();
    if has_jump(g, &flow.values().copied().collect::<Vec<_>>(), &state) {
        warnings.push(
            "a force switches with the state, and tangents miss any jump there: smooth it, as with tanh, unless it is \
             continuous"
                .to_owned(),
        );
    }
    for event in problem.events.iter().filter(|event| event.cuts_steps()) {
        let margin = match event.trigger {
            Trigger::When(condition) => margin_of(g, condition),
            Trigger::Crossing { value, .. } => value,
            Trigger::Every(_) => continue,
        };
        if has_jump(g, &[margin], &state) && g.is_zero(g.derivative(margin, &flow)) {
            warnings.push(format!(
                "`{}` is triggered by something that changes in steps, so tangents miss how its hits shift: compare a \
                 smooth quantity",
                event.name
            ));
        }
    }
    for measure in problem.measures[..measures].iter().filter(|measure| measure.reduction != Reduction::End) {
        // The largest absolute value is never at the kink of `abs`.
        let inner = match g.node(measure.expr) {
            Node::Unary(Unary::Abs, inner) => inner,
            _ => measure.expr,
        };
        let is_extreme = measure.reduction.is_extreme();
        if has_jump(g, &[inner], &state) || (is_extreme && has_kink(g, inner, &state)) {
            let flaw = if is_extreme { "its extreme is at a kink or a jump" } else { "its integrand jumps" };
            warnings.push(format!(
                "the derivatives of `{}` are wrong where {flaw}: smooth it, as with tanh",
                measure.name
            ));
        }
    }
    warnings
}
