//! The Euler-Lagrange equations, by differentiation alone.

use super::System;
use super::constraints::{Motion, Restraint, Solver};
use crate::expr::{Expr, Graph};

/// `M q'' = f + Aᵀλ`, and what the methods in canonical variables need beside it.
#[derive(Clone, Debug)]
pub struct Equations {
    /// `d²L/dq'dq'`, row by row. Mirrored entries are the same expression.
    pub mass: Vec<Vec<Expr>>,
    pub force: Vec<Expr>,
    /// `dL/dq'`.
    pub momenta: Vec<Expr>,
    /// `dL/dq + Q`.
    pub momentum_rates: Vec<Expr>,
    pub restraint: Restraint,
}

impl Equations {
    pub fn derive(g: &Graph, system: &System) -> Self {
        let restraint = Restraint::new(g, system);
        let padding = system.constraints.iter().zip(&restraint.slips);
        let padding = g.sum(padding.map(|(c, &slip)| g.mul(g.scale(0.5, c.inertia), g.power(slip, 2))));
        let system = &System { lagrangian: g.add(system.lagrangian, padding), ..system.clone() };
        let momenta = system.momenta(g);
        let velocities = system.state.velocities.iter().enumerate();
        let triangle: Vec<Vec<Expr>> = velocities.map(|(j, &v)| g.partials(&momenta[..=j], v)).collect();
        let row = |i: usize| (0..momenta.len()).map(|j| triangle[i.max(j)][i.min(j)]).collect();
        let pulls = system.state.coordinates.iter().map(|&q| g.partial(system.lagrangian, q));
        let momentum_rates: Vec<Expr> = pulls.zip(&system.forces).map(|(a, &b)| g.add(a, b)).collect();
        // The part of dp/dt that holds no acceleration.
        let carried = g.derivatives(&momenta, &system.flow(g));
        Self {
            mass: (0..momenta.len()).map(row).collect(),
            force: momentum_rates.iter().zip(carried).map(|(&a, b)| g.sub(a, b)).collect(),
            momenta,
            momentum_rates,
            restraint,
        }
    }

    pub fn solve(&self, g: &Graph) -> Motion {
        Solver::new(g, &self.mass, &self.restraint.rows).motion(g, &self.force, &self.restraint)
    }
}
