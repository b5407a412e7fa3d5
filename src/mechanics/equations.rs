//! The Euler-Lagrange equations, by differentiation; an arm's share of them, by recursion.

use super::constraints::{ConstraintJacobian, KktSolver, Motion};
use super::{Space, System};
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
    pub constraints: ConstraintJacobian,
}

impl System {
    pub fn equations(&self, g: &Graph) -> Equations {
        Equations::derive(g, self)
    }

    /// The equations, solved for the accelerations and the multipliers.
    pub fn motion(&self, g: &Graph) -> Motion {
        self.equations(g).solve(g)
    }
}

impl Equations {
    fn derive(g: &Graph, system: &System) -> Self {
        let mut equations = Self::differentiate(g, &system.without_arm());
        let Some(tree) = system.arm.as_ref().map(|arm| &arm.tree) else { return equations };
        let (velocities, zeros) = (&system.state.velocities, vec![g.number(0.0); equations.force.len()]);
        let bias = tree.inverse_dynamics(g, velocities, &zeros, tree.gravity);
        let momenta = tree.inverse_dynamics(g, &zeros, velocities, Space(g).zero());
        let carried = g.derivatives(&momenta, &system.state.kinematics(g));
        for (i, row) in tree.mass_matrix(g).into_iter().enumerate() {
            equations.mass[i].iter_mut().zip(row).for_each(|(entry, more)| *entry = g.add(*entry, more));
            equations.force[i] = g.sub(equations.force[i], bias[i]);
            equations.momenta[i] = g.add(equations.momenta[i], momenta[i]);
            equations.momentum_rates[i] = g.add(equations.momentum_rates[i], g.sub(carried[i], bias[i]));
        }
        equations
    }

    fn differentiate(g: &Graph, system: &System) -> Self {
        let jacobian = ConstraintJacobian::new(g, system);
        let padding = system.constraints.iter().zip(&jacobian.velocity_residuals);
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
            constraints: jacobian,
        }
    }

    pub fn solve(&self, g: &Graph) -> Motion {
        KktSolver::new(g, &self.mass, &self.constraints.rows).motion(g, &self.force, &self.constraints)
    }
}
