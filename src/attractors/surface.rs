//! Constraints and contacts: how a leg is put where they allow it to be, and the directions that they leave free.

use nalgebra::{DMatrix, DVector};

use super::cell::Cell;
use super::space::Space;
use crate::expr::{Binary, Evaluator, Expr, ExprMap};
use crate::problem::Problem;

/// A contact is closed within this many units.
const CLOSED: f64 = 1e-7;
/// Gradients of length 1 do not span a direction in which their squares add up to less than this.
const FREE: f64 = 1e-10;

/// Gives a problem these starts, mirrored in any contact that they are beyond, and put on the constraints.
pub fn start_from(problem: &mut Problem, state: &[Expr]) {
    let g = &*problem.graph.clone();
    let components = problem.ode.components();
    let coordinates = problem.ode.system().state.coordinates.clone();
    let mut start: ExprMap<Expr> =
        components.iter().copied().zip(problem.ode.starts().iter().copied()).collect();
    start.extend(components.iter().copied().zip(state.iter().copied()));
    start.insert(problem.ode.time(), problem.solver.start);
    for inequality in &problem.ode.system().inequalities {
        let gap = problem.fold(inequality.gap);
        let gradient: Vec<Expr> = coordinates.iter().map(|&q| g.partial(gap, q)).collect();
        let factor = g.div(g.scale(-2.0, gap), g.dot(&gradient, &gradient));
        let is_beyond = g.binary(Binary::Less, gap, g.number(0.0));
        let mirror = |(&q, &slope): (&Expr, &Expr)| g.select(is_beyond, g.add(q, g.mul(factor, slope)), q);
        let mirrored: Vec<Expr> = coordinates.iter().zip(&gradient).map(mirror).collect();
        let values = g.substitute_all(&mirrored, &start);
        start.extend(coordinates.iter().copied().zip(values));
    }
    let mut values: Vec<Expr> = components.iter().map(|component| start[component]).collect();
    if !problem.ode.system().constraints.is_empty() {
        values = problem.folded_system().onto_constraints(g, &start).0;
    }
    for (k, &given) in state.iter().enumerate() {
        let name = format!("leg_begins_{k}");
        let value = if values[k] == given { given } else { problem.ensemble.precompute(g, &name, values[k]) };
        problem.ode.set_start(k, value);
    }
    problem.restart_law_modes();
}

pub struct Surface {
    /// For each restriction, which a constraint or a closed contact holds at zero: the position of its contact's gap.
    gaps: Vec<Option<usize>>,
    /// From the time, the state and the inputs: each restriction's value, and its slope along each moving component.
    evaluator: Evaluator,
}

impl Surface {
    pub fn new(problem: &Problem, space: &Space) -> Self {
        let g = &*problem.graph;
        let system = problem.ode.system();
        let kinematics = system.state.kinematics(g);
        let mut values = Vec::new();
        let mut gaps = Vec::new();
        for constraint in &system.constraints {
            values.push(constraint.value);
            if constraint.is_holonomic {
                values.push(g.derivative(constraint.value, &kinematics));
            }
        }
        gaps.resize(values.len(), None);
        for inequality in &system.inequalities {
            let gap = Some(values.len());
            values.extend([inequality.gap, g.derivative(inequality.gap, &kinematics)]);
            gaps.resize(values.len(), gap);
        }
        let components = problem.ode.own_components();
        let mut outputs = Vec::new();
        for value in g.substitute_all(&values, &problem.ensemble.fixed) {
            outputs.push(value);
            outputs.extend(space.moving.iter().map(|&k| g.partial(value, components[k])));
        }
        let symbols = [vec![problem.ode.time()], components, problem.ensemble.symbols()].concat();
        Self { gaps, evaluator: Evaluator::new(g, &symbols, &outputs) }
    }

    /// For each state, orthonormal columns that span the moves of the moving components, in their units, which keep to the
    /// constraints and to the contacts that are closed in all the states.
    pub fn free_directions(
        &mut self,
        space: &Space,
        cell: &Cell,
        states: &[&[f64]],
        units: &[f64],
    ) -> Vec<DMatrix<f64>> {
        let size = space.moving.len();
        if self.gaps.is_empty() {
            return vec![DMatrix::identity(size, size); states.len()];
        }
        let mut is_zero = vec![true; self.gaps.len()];
        let mut normals = Vec::new();
        for &state in states {
            self.evaluator.evaluate(&[&[cell.time], state, &cell.inputs].concat());
            let outputs: Vec<f64> = self.evaluator.outputs().collect();
            let mut own = Vec::new();
            for (is_zero, parts) in is_zero.iter_mut().zip(outputs.chunks(1 + size)) {
                let gradient = DVector::from_fn(size, |k, _| parts[1 + k] * units[space.moving[k]]);
                *is_zero &= parts[0].abs() <= CLOSED * gradient.norm();
                own.push(gradient.try_normalize(0.0).filter(|normal| normal.sum().is_finite()));
            }
            normals.push(own);
        }
        let directions = |normals: Vec<Option<DVector<f64>>>| {
            let mut squares = DMatrix::<f64>::zeros(size, size);
            for (normal, gap) in normals.into_iter().zip(&self.gaps) {
                if let Some(normal) = normal.filter(|_| gap.is_none_or(|gap| is_zero[gap])) {
                    squares += &normal * normal.transpose();
                }
            }
            let eigen = squares.symmetric_eigen();
            let free: Vec<usize> = (0..size).filter(|&k| eigen.eigenvalues[k] < FREE).collect();
            eigen.eigenvectors.select_columns(&free)
        };
        normals.into_iter().map(directions).collect()
    }
}
