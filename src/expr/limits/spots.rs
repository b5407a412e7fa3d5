//! Finds the places where a divisor vanishes.

use super::Workspace;
use super::slopes::{Slopes, Spot};
use super::zero_test::ZeroTest;
use crate::expr::{Binary, Expr, ExprSet, Graph, Node, Unary};

/// A divisor with more nodes than this is not searched for the zeros of its parts.
const MAX_SEARCHED: usize = 64;

/// `nodes` is all that an expression reaches.
pub fn find(space: &Workspace, nodes: &[(Expr, Node)]) -> Vec<Spot> {
    let g = &space.graph;
    let present: ExprSet = nodes.iter().map(|&(e, _)| e).collect();
    let mut zero_test = ZeroTest::new(space);
    let mut spots: Vec<Spot> = Vec::new();
    for &(_, node) in nodes {
        let Node::Binary(Binary::Div, numerator, divisor) = node else { continue };
        for factor in g.factors(divisor) {
            if !space.spend(g.reachable(&[factor]).len() + g.factors(numerator).len()) {
                return spots;
            }
            for candidate in candidates(space, factor, numerator) {
                // `x² + y²` vanishes as the square of its root.
                let root = g.unary(Unary::Sqrt, candidate);
                let has_root = present.contains(&root) && g.squared_parts(candidate).is_some();
                let spot = zero_of(space, if has_root { root } else { candidate });
                let mut is_same =
                    |other: &Spot| other.pivot == spot.pivot && zero_test.are_equal(other.value, spot.value);
                if !spots.iter().any(&mut is_same) && Slopes::new(space, spot, 1.0).vanishes(factor) {
                    spots.push(spot);
                }
            }
        }
    }
    spots
}

/// Expressions at whose zeros a divisor's factor may vanish.
fn candidates(space: &Workspace, factor: Expr, numerator: Expr) -> Vec<Expr> {
    use Unary::*;
    let g = &space.graph;
    let mut found = vec![factor];
    let parts = g.reachable(&[factor]);
    if parts.len() == 1 || parts.len() > MAX_SEARCHED || g.length_parts(g.node(factor)).is_some() {
        return found;
    }
    let less_one = |a| g.sub(a, g.number(1.0));
    for (e, node) in parts {
        match node {
            Node::Symbol(_) => found.push(e),
            Node::Unary(
                Exp | Sin | Cos | Tan | Sinh | Cosh | Tanh | Asin | Atan | Asinh | Atanh | Erf | Erfc
                | Bessel(_),
                a,
            ) => found.extend(g.factors(a)),
            Node::Unary(Log, a) => found.push(less_one(a)),
            Node::Binary(Binary::Sub, a, b) => found
                .extend(equal_arguments(g, a, b).or_else(|| equal_arguments(g, b, a)).unwrap_or_default()),
            Node::Binary(Binary::Pow, base, exponent) => {
                found.extend(g.factors(exponent));
                found.push(less_one(base));
            }
            _ => {}
        }
    }
    found.extend(g.factors(numerator).into_iter().filter(|&a| g.reachable(&[a]).len() <= MAX_SEARCHED));
    found.retain(|&a| g.value(a).is_none());
    found
}

/// Where one function of two arguments has equal values, as in `w0^2 - w^2` or `4 - w^2`.
fn equal_arguments(g: &Graph, a: Expr, b: Expr) -> Option<Vec<Expr>> {
    let (x, y, is_even) = match (g.node(a), g.node(b)) {
        (Node::Unary(f, x), Node::Unary(h, y)) if f == h => (x, y, false),
        (Node::Power(x, m), Node::Power(y, n)) if m == n => (x, y, n % 2 == 0),
        (Node::Power(x, n), _) => {
            let root = g.value(b).filter(|&value| value > 0.0)?.powf(f64::from(n).recip());
            (x, g.number(root), n % 2 == 0)
        }
        _ => return None,
    };
    Some(if is_even { vec![g.sub(x, y), g.add(x, y)] } else { vec![g.sub(x, y)] })
}

/// Solves `e = 0` for a symbol in which it is linear, so that other spellings of `e` are seen to vanish too. Failing
/// that, `e` itself is the pivot.
fn zero_of(space: &Workspace, e: Expr) -> Spot {
    let g = &space.graph;
    let zero = g.number(0.0);
    let mut solvable = Vec::new();
    if matches!(g.node(e), Node::Binary(Binary::Add | Binary::Sub, ..))
        && g.reachable(&[e]).len() <= MAX_SEARCHED
    {
        for symbol in g.symbols_in(&[e]) {
            if let Some(coefficient) = g.linear_coefficient(e, symbol)
                && !space.moves(coefficient)
                && space.known(coefficient) != Some(0.0)
            {
                solvable.push((symbol, coefficient));
            }
        }
    }
    let merit = |&(symbol, coefficient): &(Expr, Expr)| {
        (space.known(symbol).is_none(), space.known(coefficient).is_some(), space.moves(symbol))
    };
    match solvable.into_iter().max_by_key(merit) {
        Some((pivot, coefficient)) => {
            let rest = g.substitute(e, &[(pivot, zero)].into_iter().collect());
            Spot { pivot, value: g.neg(g.div(rest, coefficient)) }
        }
        None => Spot { pivot: e, value: zero },
    }
}
