//! When each switch matters. In `if(t > 1, mod(1/t, 1), 0)`, the `mod` flips without end before it does.

use super::Switch;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node};

/// Adds `condition` to the ways in which `e` is used.
fn add_use(g: &Graph, uses: &mut ExprMap<Expr>, e: Expr, condition: Expr) {
    let known = uses.entry(e).or_insert(condition);
    if *known != condition {
        *known = g.any([*known, condition]);
    }
}

/// Adds the conditions under which `roots` use each symbol, given that the roots are used where `condition` holds.
/// Only a choice that cannot change within a step counts.
fn spread(g: &Graph, roots: &[Expr], condition: Expr, moving: &ExprSet, symbols: &mut ExprMap<Expr>) {
    let changing = g.dependents(roots, moving);
    // The condition under which a factor such as `(t > 1)` is not zero.
    let gate = |factor: Expr| match g.node(factor) {
        Node::Select(holds, _, otherwise) if g.is_zero(otherwise) && !changing.contains(&holds) => holds,
        _ => g.number(1.0),
    };
    let mut uses: ExprMap<Expr> = roots.iter().map(|&root| (root, condition)).collect();
    for (e, node) in g.reachable(roots).into_iter().rev() {
        let used = uses[&e];
        match node {
            Node::Symbol(_) => add_use(g, symbols, e, used),
            Node::Select(holds, then, otherwise) if !changing.contains(&holds) => {
                add_use(g, &mut uses, holds, used);
                add_use(g, &mut uses, then, g.and(used, holds));
                add_use(g, &mut uses, otherwise, g.and(used, g.not(holds)));
            }
            // If both factors are gates, each must still be followed, to open the other.
            Node::Binary(Binary::Mul, a, b) if g.value(gate(a)).is_some() != g.value(gate(b)).is_some() => {
                add_use(g, &mut uses, a, g.and(used, gate(b)));
                add_use(g, &mut uses, b, g.and(used, gate(a)));
            }
            _ => {
                for operand in node.operands() {
                    add_use(g, &mut uses, operand, used);
                }
            }
        }
    }
}

/// Sets each switch's `is_used`. `roots` are all the expressions that hold modes.
pub fn note_uses(g: &Graph, switches: &mut [Switch], roots: &[Expr], moving: &ExprSet) {
    let mut uses = ExprMap::default();
    spread(g, roots, g.number(1.0), moving, &mut uses);
    for switch in switches.iter_mut().rev() {
        switch.is_used = g.any(switch.symbols().filter_map(|symbol| uses.get(&symbol).copied()));
        spread(g, &[switch.argument()], switch.is_used, moving, &mut uses);
    }
}
