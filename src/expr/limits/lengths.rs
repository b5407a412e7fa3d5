//! A length `r` has no slope at zero, but a function of it that is flat there has: `cos(r)`, or `exp(-(r/w)^2)`. At zero
//! such a function takes the form `a + b r²`, which has the same first and second derivatives.

use std::collections::BTreeSet;

use super::Workspace;
use super::quotients::Users;
use super::slopes::{Slopes, Spot};
use crate::expr::{Binary, Expr, ExprMap, Node, Unary};

/// How many nodes above one length are tried.
const MAX_TRIED: usize = 64;

pub fn rewrite(space: &Workspace, root: Expr) -> Expr {
    let g = &space.graph;
    let nodes = g.reachable(&[root]);
    let users = Users::new(&nodes);
    let mut limits = ExprMap::default();
    for &(length, node) in &nodes {
        if g.length_parts(node).is_some() && space.known(length).is_none_or(|value| value == 0.0) {
            limits.extend(flat_functions(space, length, &users));
        }
    }
    let mut new = ExprMap::<Expr>::default();
    for (e, node) in nodes {
        let typed = g.rebuild(node, |a| new[&a]);
        new.insert(
            e,
            limits.get(&e).map_or(typed, |limit: &Limit| g.select(limit.condition, limit.form, typed)),
        );
    }
    new[&root]
}

struct Limit {
    condition: Expr,
    form: Expr,
}

/// The nodes nearest to the length that are flat in it at zero.
fn flat_functions(space: &Workspace, length: Expr, users: &Users) -> Vec<(Expr, Limit)> {
    let g = &space.graph;
    let mut slopes = Slopes::new(space, Spot { pivot: length, value: g.number(0.0) }, 1.0);
    let mut found = Vec::new();
    // The rules of differentiation already serve a length's own powers, and a `hypot` of it.
    let needs_slope =
        |user: &Expr| !matches!(g.node(*user), Node::Power(..) | Node::Binary(Binary::Hypot, ..));
    let mut pending: BTreeSet<Expr> = users.of(length).iter().copied().filter(needs_slope).collect();
    let mut degrees = ExprMap::from_iter([(length, 1)]);
    for _ in 0..MAX_TRIED {
        let Some(e) = pending.pop_first() else { break };
        let Some(slope) = slopes.slope(e) else { continue };
        let mut degree = |a: Expr| degrees.get(&a).copied().or((slopes.at_spot(a) == Some(a)).then_some(0));
        let degree = match g.node(e) {
            Node::Unary(Unary::Neg, a) => degree(a),
            Node::Power(a, n) => degree(a).map(|d| d * n),
            Node::Binary(Binary::Mul, a, b) => degree(a).zip(degree(b)).map(|(a, b)| a + b),
            Node::Binary(Binary::Div, a, b) => degree(a).zip(degree(b)).map(|(a, b)| a - b),
            _ => None,
        };
        degrees.extend(degree.map(|degree| (e, degree)));
        if !slopes.vanishes(slope) {
            pending.extend(users.of(e));
        } else if let Some(power) = degree {
            // `k*r*r` is `k*r^2` everywhere.
            let coefficient = g.substitute(e, &ExprMap::from_iter([(length, g.number(1.0))]));
            found.push((
                e,
                Limit { condition: g.number(1.0), form: g.mul(coefficient, g.power(length, power)) },
            ));
        } else if let Some(value) = slopes.at_spot(e)
            && let Some(curvature) = slopes.slope(slope).and_then(|second| slopes.at_spot(second))
        {
            let form = g.add(value, g.mul(curvature, g.power(length, 2)));
            found.push((e, Limit { condition: g.within(length, 0.0), form }));
        }
    }
    found
}
