//! The equations in the form `M q'' + C q' + G + remainder = Q`, and T by its degree in the velocities.

use super::{Equations, System};
use crate::expr::{Expr, ExprMap, Graph};

/// `C`, from the Christoffel symbols of `M`: `2C = M' + J - Jᵀ`, where `J` is `d(M q')/dq`.
pub fn coriolis_matrix(g: &Graph, system: &System, mass: &[Vec<Expr>]) -> Vec<Vec<Expr>> {
    let (state, n) = (&system.state, mass.len());
    let moving = state.coordinates.iter().copied().zip(state.velocities.iter().copied()).collect();
    let changes = g.derivatives(&mass.concat(), &moving);
    let momenta: Vec<Expr> = mass.iter().map(|row| g.dot(row, &state.velocities)).collect();
    let columns: Vec<Vec<Expr>> = state.coordinates.iter().map(|&q| g.partials(&momenta, q)).collect();
    let entry =
        |i: usize, j: usize| g.scale(0.5, g.add(changes[i * n + j], g.sub(columns[j][i], columns[i][j])));
    (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
}

impl System {
    /// `G = dV/dq`
    pub fn gravity(&self, g: &Graph) -> Vec<Expr> {
        self.state.coordinates.iter().map(|&q| g.partial(self.potential, q)).collect()
    }

    pub fn at_rest(&self, g: &Graph) -> ExprMap<Expr> {
        self.state.velocities.iter().map(|&v| (v, g.number(0.0))).collect()
    }

    /// The parts of T of degree 2, 1 and 0, if it has no others.
    pub fn kinetic_parts(&self, g: &Graph, equations: &Equations) -> Option<[Expr; 3]> {
        let (velocities, rest) = (&self.state.velocities, self.at_rest(g));
        if g.symbols_in(&equations.mass.concat()).iter().any(|symbol| velocities.contains(symbol)) {
            return None;
        }
        let slopes: Vec<Expr> = velocities.iter().map(|&v| g.partial(self.kinetic, v)).collect();
        let linear = g.dot(&g.substitute_all(&slopes, &rest), velocities);
        let constant = g.substitute(self.kinetic, &rest);
        Some([g.sub(g.sub(self.kinetic, linear), constant), linear, constant])
    }
}
