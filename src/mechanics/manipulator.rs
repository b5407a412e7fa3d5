//! The equations in the form `M q'' + C q' + G + remainder = Q`, and T by its degree in the velocities.

use super::{Equations, System};
use crate::expr::{Expr, ExprMap, Graph, Partials};

/// `C`, from the Christoffel symbols of `M`: `2C = M' + J - Jᵀ`, where `J` is `d(M q')/dq`.
pub fn coriolis_matrix(g: &Graph, system: &System, mass: &[Vec<Expr>]) -> Vec<Vec<Expr>> {
    let state = &system.state;
    let n = mass.len();
    let moving = state.coordinates.iter().copied().zip(state.velocities.iter().copied()).collect();
    let changes = g.derivatives(&mass.concat(), &moving);
    let momenta: Vec<Expr> = mass.iter().map(|row| g.dot(row, &state.velocities)).collect();
    let momenta = Partials::new(g, &momenta);
    let columns: Vec<Vec<Expr>> = state.coordinates.iter().map(|&q| momenta.by(q)).collect();
    let entry =
        |i: usize, j: usize| g.scale(0.5, g.add(changes[i * n + j], g.sub(columns[j][i], columns[i][j])));
    (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
}

impl System {
    /// `G = dV/dq`
    pub fn gravity(&self, g: &Graph) -> Vec<Expr> {
        let zeros = vec![g.number(0.0); self.forces.len()];
        self.feedforward(g, &zeros, &zeros)
    }

    /// `M a + C v + G`, where `v` is the velocities or zeros.
    pub fn feedforward(&self, g: &Graph, v: &[Expr], a: &[Expr]) -> Vec<Expr> {
        let others = self.without_arm();
        let mut forces = g.gradient(others.potential, &self.state.coordinates);
        if v.iter().chain(a).any(|&rate| !g.is_zero(rate)) {
            let mass = System { constraints: Vec::new(), ..others }.equations(g).mass;
            for ((force, m), c) in forces.iter_mut().zip(&mass).zip(coriolis_matrix(g, self, &mass)) {
                *force = g.sum([g.dot(m, a), g.dot(&c, v), *force]);
            }
        }
        if let Some(arm) = &self.arm {
            let more = arm.tree.inverse_dynamics(g, v, a, arm.tree.gravity);
            for (force, more) in forces.iter_mut().zip(more) {
                *force = g.add(*force, more);
            }
        }
        forces
    }

    /// The further forces that would give these accelerations, friction and all. Constraints are ignored.
    pub fn inverse_dynamics(&self, g: &Graph, accelerations: &[Expr]) -> Vec<Expr> {
        let others = self.without_arm().equations(g);
        let by_arm = self
            .arm
            .as_ref()
            .map(|arm| arm.tree.inverse_dynamics(g, &self.state.velocities, accelerations, arm.tree.gravity));
        let needed = |i: usize| {
            let by_others = g.sub(g.dot(&others.mass[i], accelerations), others.force[i]);
            by_arm.as_ref().map_or(by_others, |by_arm| g.add(by_arm[i], by_others))
        };
        (0..accelerations.len()).map(needed).collect()
    }

    pub fn at_rest(&self, g: &Graph) -> ExprMap<Expr> {
        self.state.velocities.iter().map(|&v| (v, g.number(0.0))).collect()
    }

    /// The parts of T of degree 2, 1 and 0, if it has no others.
    pub fn kinetic_parts(&self, g: &Graph, equations: &Equations) -> Option<[Expr; 3]> {
        let velocities = &self.state.velocities;
        let rest = self.at_rest(g);
        if g.symbols_in(&equations.mass.concat()).iter().any(|symbol| velocities.contains(symbol)) {
            return None;
        }
        let slopes = g.gradient(self.kinetic, velocities);
        let linear = g.dot(&g.substitute_all(&slopes, &rest), velocities);
        let constant = g.substitute(self.kinetic, &rest);
        Some([g.sub(g.sub(self.kinetic, linear), constant), linear, constant])
    }
}
