//! How expressions change when one symbol is shifted, as an angle is by a turn, or the time by a drive's period.

use std::f64::consts::{PI, TAU};

use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// A change that is this small beside the changes that it is made of has cancelled.
const CANCELLED: f64 = 1e-9;

/// Whether `change` is a whole number of periods, but for rounding.
pub fn is_whole_periods(change: f64, period: f64) -> bool {
    let turns = change / period;
    turns == 0.0 || (turns - turns.round()).abs() <= CANCELLED * turns.round().abs()
}

impl Graph {
    /// How far each root moves when `symbol` is shifted from a point: exactly 0 if it repeats, and NaN if that is unknown.
    ///
    /// The change is carried through each node. So a term that does not repeat shows beside any larger one that does,
    /// and the point's units do not matter. A switch repeats only if its argument and both its branches do, wherever the
    /// point lies. Only a factor that is free of the `moving` symbols can be zero for good.
    pub fn changes_by_shift(
        &self,
        roots: &[Expr],
        symbol: Expr,
        shift: f64,
        moving: &ExprSet,
        point: impl Fn(Expr) -> f64,
    ) -> Vec<f64> {
        let nodes = self.reachable(roots);
        let all: Vec<Expr> = nodes.iter().map(|&(e, _)| e).collect();
        let values = |shift: f64| -> ExprMap<f64> {
            let shifted = |other: Expr| if other == symbol { point(other) + shift } else { point(other) };
            all.iter().copied().zip(self.values_at(&all, shifted)).collect()
        };
        let before = values(0.0);
        let after = values(shift);

        let varying = self.dependents(roots, moving);
        let mut changes = ExprMap::<f64>::default();
        for (e, node) in nodes {
            let is_still = |operand: Expr| changes[&operand] == 0.0;
            let is_mirrored =
                |operand: Expr| sum(before[&operand], after[&operand]) == 0.0 && before[&operand] != 0.0;
            let times = |factor: Expr, change: f64| match before[&factor] {
                0.0 if varying.contains(&factor) => f64::NAN,
                0.0 => 0.0,
                value => value * change,
            };
            let shared =
                |a: Expr, b: Expr| if sum(changes[&a], -changes[&b]) == 0.0 { changes[&a] } else { f64::NAN };
            let difference = after[&e] - before[&e];
            let change = match node {
                _ if e == symbol => shift,
                _ if node.operands().all(is_still) => 0.0,
                Node::Unary(Unary::Neg, a) => -changes[&a],
                Node::Binary(Binary::Add, a, b) => sum(changes[&a], changes[&b]),
                Node::Binary(Binary::Sub, a, b) => sum(changes[&a], -changes[&b]),
                Node::Binary(Binary::Mul, a, b) if is_still(a) => times(a, changes[&b]),
                Node::Binary(Binary::Mul, a, b) if is_still(b) => times(b, changes[&a]),
                Node::Binary(Binary::Div, a, b) if is_still(b) => changes[&a] / before[&b],
                Node::Unary(Unary::Sin | Unary::Cos, a) if is_whole_periods(changes[&a], TAU) => 0.0,
                Node::Unary(Unary::Tan, a) if is_whole_periods(changes[&a], PI) => 0.0,
                Node::Unary(Unary::Floor, a) if is_whole_periods(changes[&a], 1.0) => changes[&a].round(),
                Node::Binary(Binary::Mod, a, b)
                    if is_still(b) && is_whole_periods(changes[&a], before[&b]) =>
                {
                    0.0
                }
                Node::Binary(Binary::Less | Binary::LessEqual, a, b) => 0.0 * shared(a, b),
                Node::Binary(Binary::Min | Binary::Max, a, b) => shared(a, b),
                Node::Select(condition, a, b) if is_still(condition) => shared(a, b),
                Node::Unary(Unary::Sign | Unary::Floor | Unary::Not, _)
                | Node::Binary(Binary::And | Binary::Or, ..)
                | Node::Select(..)
                | Node::Lookup(..)
                | Node::Entry(..) => f64::NAN,
                // An even function of what has only changed its sign, as a sine does in half a turn.
                _ if node.operands().all(|operand| is_still(operand) || is_mirrored(operand))
                    && difference.abs() < CANCELLED * before[&e].abs() =>
                {
                    0.0
                }
                // The function has saturated or underflowed here.
                _ if difference == 0.0 => f64::NAN,
                _ => difference,
            };
            changes.insert(e, change);
        }
        roots.iter().map(|root| changes[root]).collect()
    }
}

fn sum(first: f64, second: f64) -> f64 {
    let total = first + second;
    if total.abs() <= CANCELLED * first.abs().max(second.abs()) { 0.0 } else { total }
}
