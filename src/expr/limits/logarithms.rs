//! `x*log(x)` is 0 at 0, as is any product of a logarithm and a factor that vanishes where the logarithm is infinite.

use super::Workspace;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};

/// The most zeros that are remembered for one node.
const MAX_ZEROS: usize = 8;

pub fn rewrite(space: &Workspace, root: Expr) -> Expr {
    let g = &space.graph;
    let mut new = ExprMap::<Expr>::default();
    // For each polynomial in logarithms, the expressions at whose zeros it is infinite.
    let mut singular = ExprMap::<Vec<Expr>>::default();
    for (e, node) in g.reachable(&[root]) {
        let mut rewritten = g.rebuild(node, |a| new[&a]);
        let of = |a: Expr| singular.get(&a).cloned().unwrap_or_default();
        let mut zeros = match node {
            Node::Unary(Unary::Log, argument) => zeros_and_poles(g, argument),
            Node::Unary(Unary::Neg, a) | Node::Power(a, _) | Node::Binary(Binary::Div, a, _) => of(a),
            Node::Binary(Binary::Add | Binary::Sub, a, b) => [of(a), of(b)].concat(),
            Node::Binary(Binary::Mul, a, b) => {
                let mut remaining = Vec::new();
                for (factor, other) in [(a, b), (b, a)] {
                    for zero in of(other) {
                        if vanishes_like_a_power(g, factor, zero) {
                            let limit = g.unary(Unary::Vanishing, new[&factor]);
                            rewritten = g.select(g.within(new[&zero], 0.0), limit, rewritten);
                        } else {
                            remaining.push(zero);
                        }
                    }
                }
                remaining
            }
            _ => Vec::new(),
        };
        zeros.sort_unstable();
        zeros.dedup();
        zeros.truncate(MAX_ZEROS);
        if !zeros.is_empty() {
            singular.insert(e, zeros);
        }
        new.insert(e, rewritten);
    }
    new[&root]
}

fn vanishes_like_a_power(g: &Graph, e: Expr, zero: Expr) -> bool {
    let is_root_of_zero = |&factor: &Expr| match g.node(factor) {
        Node::Unary(Unary::Sqrt, base) | Node::Binary(Binary::Pow, base, _) => g.vanishes_with(base, &[zero]),
        _ => false,
    };
    let mut zeros = vec![zero];
    if let Node::Unary(Unary::Sqrt, square) = g.node(zero) {
        zeros.push(square);
    }
    g.vanishes_with(e, &zeros) || g.factors(e).iter().any(is_root_of_zero)
}

/// The factors above and below the line.
fn zeros_and_poles(g: &Graph, argument: Expr) -> Vec<Expr> {
    let mut found = g.factors(argument);
    if let Node::Binary(Binary::Div, _, divisor) = g.node(argument) {
        found.extend(g.factors(divisor));
    }
    for k in 0..found.len() {
        if let Node::Unary(Unary::Abs, inner) = g.node(found[k]) {
            found.extend(g.factors(inner));
        }
    }
    found
}
