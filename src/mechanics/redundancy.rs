//! Whether the constraints are independent, and whether the mass matrix needs their help.

use nalgebra::{DMatrix, DVector};

use super::System;
use super::constraints::ConstraintJacobian;
use super::numeric::{Residuals, complement};
use crate::expr::{Expr, ExprMap, Graph};

fn matrix_at(g: &Graph, rows: &[Vec<Expr>], point: &ExprMap<f64>) -> DMatrix<f64> {
    DMatrix::from_row_slice(rows.len(), rows[0].len(), &g.values_at(&rows.concat(), |symbol| point[&symbol]))
}

impl System {
    /// A state near `point` that obeys the holonomic constraints if any does, and is special in no other way.
    fn ordinary_state(&self, g: &Graph, jacobian: &ConstraintJacobian, point: &ExprMap<f64>) -> ExprMap<f64> {
        let state = &self.state;
        let mut random = fastrand::Rng::with_seed(0);
        let mut near = point.clone();
        let size = state.coordinates.iter().map(|q| point[q].abs()).fold(0.0, f64::max);
        let size = if size > 0.0 { size } else { 1.0 };
        for symbol in state.components().into_iter().chain([state.time]) {
            near.insert(symbol, point[&symbol] + 0.05 * size * (0.2 + random.f64()));
        }
        let start =
            DVector::from_iterator(state.coordinates.len(), state.coordinates.iter().map(|q| near[q]));
        let (end, _) = Residuals::new(g, &jacobian.position_residuals, &state.coordinates, &near)
            .descend(&start, &start.map(|_| size));
        near.extend(state.coordinates.iter().copied().zip(end.iter().copied()));
        near
    }

    /// The first constraint that adds nothing to earlier ones, or contradicts them, and those of
    /// them that it needs for that. `point` has a typical value of every symbol.
    pub fn redundant_constraint(&self, g: &Graph, point: &ExprMap<f64>) -> Option<(usize, Vec<usize>)> {
        let jacobian = ConstraintJacobian::new(g, self);
        let rows = matrix_at(g, &jacobian.rows, &self.ordinary_state(g, &jacobian, point));
        if rows.iter().any(|entry| !entry.is_finite()) {
            return None;
        }
        let &culprit = complement(&rows, 1e-8).1.first()?;
        let is_needed = |&k: &usize| complement(&rows.rows(0, culprit + 1).remove_row(k), 1e-8).1.is_empty();
        Some((culprit, (0..culprit).filter(is_needed).collect()))
    }

    /// Where M is singular, as with a massless pulley, gives each constraint an inertia of about the system's own.
    pub fn regularize(&mut self, g: &Graph, point: &ExprMap<f64>) {
        let equations = self.equations(g);
        let state = self.ordinary_state(g, &equations.constraints, point);
        let mass = matrix_at(g, &equations.mass, &state);
        let rows = matrix_at(g, &equations.constraints.rows, &state);
        let scale = DMatrix::from_diagonal(
            &mass.diagonal().map(|m| if m == 0.0 { 1.0 } else { m.abs().sqrt().recip() }),
        );
        if complement(&(&scale * &mass * &scale), 1e-10).1.is_empty() {
            return;
        }
        for (constraint, row) in self.constraints.iter_mut().zip(rows.row_iter()) {
            let inertia = mass.trace() / mass.nrows() as f64 / row.norm_squared();
            if g.is_zero(constraint.inertia) && inertia.is_finite() {
                constraint.inertia = g.number(inertia);
            }
        }
    }
}
