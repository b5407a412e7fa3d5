//! The Euler-Lagrange equations, by differentiation; an arm's share of them, by recursion.

use super::constraints::{ConstraintJacobian, KktSolver, Motion};
use super::{LawJacobian, LawSolver, Projection, Space, System};
use crate::expr::{Expr, Graph, Partials};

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
    pub laws: LawJacobian,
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
        let velocities = &system.state.velocities;
        let zeros = vec![g.number(0.0); equations.force.len()];
        let bias = tree.inverse_dynamics(g, velocities, &zeros, tree.gravity);
        let momenta = tree.inverse_dynamics(g, &zeros, velocities, Space(g).zero());
        let carried = g.derivatives(&momenta, &system.state.kinematics(g));
        for (i, row) in tree.mass_matrix(g).into_iter().enumerate() {
            for (entry, more) in equations.mass[i].iter_mut().zip(row) {
                *entry = g.add(*entry, more);
            }
            equations.force[i] = g.sub(equations.force[i], bias[i]);
            equations.momenta[i] = g.add(equations.momenta[i], momenta[i]);
            equations.momentum_rates[i] = g.add(equations.momentum_rates[i], g.sub(carried[i], bias[i]));
        }
        equations
    }

    /// `d/dt(dL/dq') = dL/dq + Q`. The left side is `M q''` plus the change of the momenta at constant velocities.
    fn differentiate(g: &Graph, system: &System) -> Self {
        let jacobian = ConstraintJacobian::stated(g, system);
        let mut lent_inertia = g.number(0.0);
        for (constraint, &residual) in system.constraints.iter().zip(&jacobian.velocity_residuals) {
            lent_inertia = g.add(lent_inertia, g.mul(g.scale(0.5, constraint.inertia), g.power(residual, 2)));
        }
        let system = &System { lagrangian: g.add(system.lagrangian, lent_inertia), ..system.clone() };
        let momenta = system.momenta(g);
        let n = momenta.len();
        let triangle = g.hessian_triangle(&momenta, &system.state.velocities);
        let mass = (0..n).map(|i| (0..n).map(|j| triangle[i.max(j)][i.min(j)]).collect()).collect();
        let lagrangian = Partials::new(g, &[system.lagrangian]);
        let mut momentum_rates = Vec::new();
        for (&q, &applied) in system.state.coordinates.iter().zip(&system.forces) {
            momentum_rates.push(g.add(lagrangian.by(q)[0], applied));
        }
        let at_constant_velocities = g.derivatives(&momenta, &system.flow(g));
        let force = momentum_rates.iter().zip(at_constant_velocities).map(|(&a, b)| g.sub(a, b)).collect();
        Self {
            mass,
            force,
            momenta,
            momentum_rates,
            constraints: ConstraintJacobian::new(g, system),
            laws: LawJacobian::new(g, system),
        }
    }

    pub fn solve(&self, g: &Graph) -> Motion {
        self.with_laws(g, self.solve_without_laws(g))
    }

    /// The motion while no force law is active.
    pub fn solve_without_laws(&self, g: &Graph) -> Motion {
        KktSolver::new(g, &self.mass, &self.constraints.rows).motion(g, &self.force, &self.constraints)
    }

    /// Adds the forces of the active laws to such a motion.
    pub fn with_laws(&self, g: &Graph, free: Motion) -> Motion {
        match self.law_solver(g) {
            Some(solver) => solver.add_forces(free),
            None => free,
        }
    }

    /// `None` without force laws.
    pub fn law_solver<'a>(&'a self, g: &'a Graph) -> Option<LawSolver<'a>> {
        (!self.laws.laws.is_empty()).then(|| LawSolver::new(g, &self.mass, &self.constraints, &self.laws))
    }

    /// The way back onto the constraints and the active laws.
    pub fn projection(&self, g: &Graph) -> Projection {
        let projection = Projection::new(g, &self.mass, &self.constraints);
        match self.law_solver(g) {
            Some(solver) => solver.extend(projection),
            None => projection,
        }
    }
}
