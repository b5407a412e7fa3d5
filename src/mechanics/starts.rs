//! Starting values that follow from an energy, or from the constraints.

use super::System;
use super::constraints::{ConstraintJacobian, Projection};
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};

/// A start this near a constraint, relative to the size of what that involves, is moved onto it.
const NEAR: f64 = 1e-6;
/// A search covers the sizes from e^-60 to e^60, and halves that range until f64 can no longer.
const SEARCHED: (f64, usize) = (60.0, 60);

/// The larger (`sign` 1) or smaller (-1) root of a residual that is convex in `unknown`, as an
/// energy is in a velocity; and a margin that is negative, or not a number, where there is none.
pub fn root_of(g: &Graph, residual: Expr, unknown: Expr, sign: f64) -> (Expr, Expr) {
    let at = |e: Expr, value: Expr| g.substitute(e, &ExprMap::from_iter([(unknown, value)]));
    let zero = g.number(0.0);
    let slope = g.partial(residual, unknown);
    let bend = g.partial(slope, unknown);
    let abs = |e| g.unary(Unary::Abs, e);
    if !g.depends_on(&[bend], &[unknown]) {
        let middle = g.neg(g.div(at(slope, zero), bend));
        let square = g.sub(g.power(middle, 2), g.div(g.scale(2.0, at(residual, zero)), bend));
        let half_width = g.unary(Unary::Sqrt, g.binary(Binary::Max, square, zero));
        // At the edge of the allowed region, rounding must not decide against a start at rest.
        let inputs = g.symbols_in(&[square]);
        return (
            g.add(middle, g.scale(sign, half_width)),
            g.add(square, g.scale(1e-14, g.sensitivity(square, &inputs))),
        );
    }
    let value = |exponent: Expr| g.scale(sign, g.unary(Unary::Exp, exponent));
    let exponent = (0..SEARCHED.1).fold(g.number(-SEARCHED.0), |low, k| {
        let higher = g.add(low, g.number(SEARCHED.0 * 0.5f64.powi(k as i32)));
        // Past a limit such as the speed of light the residual is not a number, and so not negative.
        g.select(g.binary(Binary::Less, at(residual, value(higher)), zero), higher, low)
    });
    // Bisection leaves the root no derivative by the inputs. A step of Newton's method gives it the right one.
    let bisected = value(exponent);
    let step = g.div(at(residual, bisected), at(slope, bisected));
    let root = g.select(g.less(abs(step), g.scale(NEAR, abs(bisected))), g.sub(bisected, step), bisected);
    let shortfall = g.neg(at(residual, zero));
    let allowed = g.add(g.scale(1e-6, shortfall), g.scale(1e-12, abs(at(g.mul(unknown, slope), root))));
    (root, g.sub(g.add(allowed, g.number(1e-40)), abs(at(residual, root))))
}

/// How a state stands to one level of one constraint.
pub struct Violation {
    pub constraint: usize,
    /// Whether it is the time derivative of a holonomic constraint that is meant.
    pub is_rate: bool,
    pub residual: Expr,
    /// Negative where the state is too far off to be moved onto the constraint.
    pub margin: Expr,
}

impl System {
    /// The state nearest `start` that obeys the constraints, and how far `start` is from each.
    pub fn onto_constraints(&self, g: &Graph, start: &ExprMap<Expr>) -> (Vec<Expr>, Vec<Violation>) {
        let state = &self.state;
        let equations = self.equations(g);
        let jacobian = ConstraintJacobian::stated(g, self);
        let abs = |e| g.unary(Unary::Abs, e);
        let mut violations = Vec::new();
        for (level, residuals) in
            [&jacobian.position_residuals, &jacobian.velocity_residuals].into_iter().enumerate()
        {
            for (k, &residual) in residuals.iter().enumerate().filter(|(_, residual)| !g.is_zero(**residual))
            {
                let row = &jacobian.rows[k];
                let parts = [&state.coordinates, &state.velocities][level];
                let involved = parts.iter().zip(row).filter(|(_, slope)| !g.is_zero(**slope));
                let size =
                    involved.fold(g.number(0.0), |most, (&part, _)| g.binary(Binary::Max, most, abs(part)));
                let reach = g.binary(Binary::Max, g.scale(NEAR, size), g.number(1e-15));
                // At the origin the state has no size, but the equation's sides do.
                let side = if let Node::Binary(Binary::Sub, left, _) = g.node(residual) {
                    abs(left)
                } else {
                    g.number(0.0)
                };
                let allowed = g.binary(
                    Binary::Max,
                    g.mul(reach, g.sum(row.iter().map(|&a| abs(a)))),
                    g.scale(NEAR, side),
                );
                let margin = g.sub(allowed, abs(residual));
                violations.push(Violation {
                    constraint: k,
                    is_rate: level == 1 && self.constraints[k].is_holonomic,
                    residual: g.substitute(residual, start),
                    margin: g.substitute(margin, start),
                });
            }
        }
        let projection = Projection::new(g, &equations.mass, &equations.constraints);
        let mut near = start.clone();
        let shifts = (&state.coordinates, &projection.shifts);
        // Two Newton steps take 1e-6 below rounding.
        for (symbols, changes) in [shifts, shifts, (&state.velocities, &projection.impulses)] {
            for (symbol, change) in symbols.iter().zip(g.substitute_all(changes, &near)) {
                // Where M is singular there is no way back, and the first step will say so.
                let is_finite = g.binary(Binary::Less, abs(change), g.number(f64::MAX));
                near.insert(*symbol, g.add(near[symbol], g.select(is_finite, change, g.number(0.0))));
            }
        }
        (state.components().iter().map(|symbol| near[symbol]).collect(), violations)
    }
}
