//! Keeps the digits of `t - t0` on a clock that starts late, such as one that counts seconds since 1970.

use std::f64::consts::TAU;

use super::Problem;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::precision::Precision;

/// A difference is rewritten if, at the start, it is smaller than this share of its terms.
const CANCELLATION: f64 = 0.25;
/// A drive whose phase at the start exceeds this many radians loses its whole turns.
const MAX_PHASE: f64 = 1e3;

#[derive(Clone, Copy)]
pub struct LateStart {
    time: Expr,
    start: f64,
    /// The symbol for `t - start`, which the clock knows without a subtraction.
    pub since_start: Expr,
    /// In f32, a kernel takes the whole turns out of every drive by itself.
    reduces_phases: bool,
}

/// `slope * t + offset`
#[derive(Clone, Copy)]
struct Line {
    slope: f64,
    offset: f64,
}

impl Line {
    fn scaled(self, factor: f64) -> Self {
        Self { slope: factor * self.slope, offset: factor * self.offset }
    }

    fn plus(self, other: Self) -> Self {
        Self { slope: self.slope + other.slope, offset: self.offset + other.offset }
    }
}

impl LateStart {
    /// `None` unless all trajectories start at one time other than zero.
    pub fn new(problem: &Problem) -> Option<Self> {
        let g = &*problem.graph;
        let start = g.value(problem.fold(problem.solver.start)).filter(|&start| start != 0.0)?;
        let reduces_phases = problem.solver.precision != Precision::F32;
        Some(Self { time: problem.ode.time(), start, since_start: g.symbol("since_start"), reduces_phases })
    }

    /// `None` unless the node is a line in time, with numbers for coefficients.
    fn line(self, e: Expr, node: Node, lines: &ExprMap<Line>) -> Option<Line> {
        let of = |operand: Expr| lines.get(&operand).copied();
        let constant = |operand: Expr| of(operand).filter(|line| line.slope == 0.0).map(|line| line.offset);
        match node {
            Node::Number(bits) => Some(Line { slope: 0.0, offset: f64::from_bits(bits) }),
            Node::Symbol(_) => (e == self.time).then_some(Line { slope: 1.0, offset: 0.0 }),
            Node::Unary(Unary::Neg, a) => Some(of(a)?.scaled(-1.0)),
            Node::Binary(Binary::Add, a, b) => Some(of(a)?.plus(of(b)?)),
            Node::Binary(Binary::Sub, a, b) => Some(of(a)?.plus(of(b)?.scaled(-1.0))),
            // The graph puts a number first in a product.
            Node::Binary(Binary::Mul, a, b) => Some(of(b)?.scaled(constant(a)?)),
            Node::Binary(Binary::Div, a, b) => Some(of(a)?.scaled(constant(b)?.recip())),
            _ => None,
        }
    }

    /// `t - start`, as a node that no simplifier takes apart and that still has a derivative by `t`.
    fn difference(self, g: &Graph) -> Expr {
        g.binary(Binary::Fraction, self.time, g.number(self.start))
    }

    /// An angle without the whole turns that its terms `w*t` have made before the start. Their rounding would be noise
    /// in the equations, which adaptive steps would chase.
    fn without_early_turns(self, g: &Graph, angle: Expr) -> Expr {
        let reduced = |term: Expr| self.without_early_turns(g, term);
        let frequency = g.linear_coefficient(angle, self.time);
        if frequency.is_some_and(|frequency| g.is_zero(frequency)) {
            return angle;
        }
        let at_start = g.substitute(angle, &ExprMap::from_iter([(self.time, g.number(self.start))]));
        match (g.node(angle), frequency) {
            _ if g.value(at_start).is_some_and(|phase| phase.abs() <= MAX_PHASE) => angle,
            (node @ (Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..)), _) => {
                g.rebuild(node, reduced)
            }
            (_, Some(frequency)) => {
                let phase = g.binary(Binary::Mod, at_start, g.number(TAU));
                g.add(g.mul(frequency, self.difference(g)), phase)
            }
            _ => angle,
        }
    }

    /// `roots` in terms of [`Self::since_start`], where that keeps more digits than `t` does.
    pub fn rewrite(self, g: &Graph, roots: &[Expr]) -> Vec<Expr> {
        let isolated = g.substitute_all(roots, &self.isolation(g, roots));
        g.substitute_all(&isolated, &ExprMap::from_iter([(self.difference(g), self.since_start)]))
    }

    /// The substitution that keeps a simplifier from adding small times in `roots` to the large start.
    pub fn isolation(self, g: &Graph, roots: &[Expr]) -> ExprMap<Expr> {
        let mut lines = ExprMap::default();
        let mut shifted = ExprMap::default();
        for (e, node) in g.reachable(roots) {
            if let (Node::Unary(op @ (Unary::Sin | Unary::Cos | Unary::Tan), angle), true) =
                (node, self.reduces_phases)
                && let reduced = self.without_early_turns(g, angle)
                && reduced != angle
            {
                shifted.insert(e, g.unary(op, reduced));
            }
            let Some(line) = self.line(e, node, &lines) else { continue };
            lines.insert(e, line);
            let at_start = line.slope.mul_add(self.start, line.offset);
            let is_sum = matches!(node, Node::Binary(Binary::Add | Binary::Sub, ..));
            if is_sum && at_start.abs() < CANCELLATION * (line.slope * self.start).abs() {
                shifted.insert(e, g.add(g.scale(line.slope, self.difference(g)), g.number(at_start)));
            }
        }
        shifted
    }
}
