//! What a flip does to the state, where the equations hold the time derivative of something that jumps.

use super::Problem;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::precision::Precision;

/// A change within this many rounding errors is no jump. An expression such as `if(t > 1, t - 1, 0)` makes those.
const ROUNDINGS: f64 = 256.0;

/// What the rounding error of `e` is in proportion to, however deep its terms cancel.
fn size_of_all_terms(g: &Graph, e: Expr) -> Expr {
    let mut sizes = ExprMap::<Expr>::default();
    for (part, node) in g.reachable(&[e]) {
        let size = match node {
            Node::Binary(Binary::Add | Binary::Sub | Binary::Fraction, a, b) => g.add(sizes[&a], sizes[&b]),
            Node::Binary(Binary::Mul, a, b) => g.add(g.mul(sizes[&a], g.abs(b)), g.mul(g.abs(a), sizes[&b])),
            Node::Binary(Binary::Div, a, b) => g.div(sizes[&a], g.abs(b)),
            Node::Power(a, n) => g.mul(sizes[&a], g.abs(g.power(a, n - 1))),
            Node::Unary(Unary::Neg, a) => sizes[&a],
            Node::Unary(
                Unary::Sin | Unary::Cos | Unary::Tan | Unary::Tanh | Unary::Erf | Unary::Bessel(_),
                a,
            ) => g.add(g.abs(part), sizes[&a]),
            Node::Select(condition, a, b) => g.select(condition, sizes[&a], sizes[&b]),
            _ => g.abs(part),
        };
        sizes.insert(part, size);
    }
    sizes[&e]
}

impl Problem {
    /// Whether these changes alter `e` by more than the rounding of a precision. The time of the flip has its rounding too.
    pub(super) fn has_jumped(&self, e: Expr, changes: &ExprMap<Expr>, precision: Precision) -> Expr {
        let g = &*self.graph;
        let speed = g.abs(g.derivative(e, &self.ode.system().state.kinematics(g)));
        let time = g.add(g.abs(self.ode.time()), g.abs(self.solver.start));
        let size = g.add(size_of_all_terms(g, e), g.mul(speed, time));
        let noise = g.scale(ROUNDINGS * precision.rounding(), g.add(size, g.substitute(size, changes)));
        g.less(noise, g.abs(g.sub(g.substitute(e, changes), e)))
    }

    /// The components that the impulses move at a flip, each with how far. `changes` is all else that the flip does.
    ///
    /// A response that the flip or the impulse itself changes, as in `m*v' = -m'*v`, has no such simple sum. The state
    /// is then NaN.
    pub(super) fn impulse_shifts(&self, changes: &ExprMap<Expr>) -> Vec<(Expr, Expr)> {
        let g = &*self.graph;
        let zero = g.number(0.0);
        let components = self.ode.own_components();
        let mut shifts = vec![zero; components.len()];
        for impulse in &self.ode.impulses {
            let has_jumped = self.has_jumped(impulse.jumping, changes, self.solver.precision);
            let jump = g.sub(g.substitute(impulse.jumping, changes), impulse.jumping);
            for (shift, &response) in shifts.iter_mut().zip(impulse.responses.iter().flatten()) {
                *shift = g.add(*shift, g.select(has_jumped, g.mul(response, jump), zero));
            }
        }
        let shifted: ExprMap<Expr> = components
            .iter()
            .zip(&shifts)
            .map(|(&component, &shift)| (component, g.add(component, shift)))
            .collect();
        // One threshold for all precisions, so that branches which were matched with a rounded π fail in none.
        let is_clear = |e: Expr, changes: &ExprMap<Expr>| self.has_jumped(e, changes, Precision::F32);
        let varies = |&response: &Expr| g.any([is_clear(response, changes), is_clear(response, &shifted)]);
        let mut faults = Vec::new();
        for impulse in &self.ode.impulses {
            let is_undefined =
                impulse.responses.as_ref().map_or(g.number(1.0), |all| g.any(all.iter().map(varies)));
            faults.push(g.and(is_clear(impulse.jumping, changes), is_undefined));
        }
        if let Some(last) = shifts.last_mut() {
            *last = g.select(g.any(faults), g.number(f64::NAN), *last);
        }
        components.into_iter().zip(shifts).filter(|&(_, shift)| !g.is_zero(shift)).collect()
    }
}
