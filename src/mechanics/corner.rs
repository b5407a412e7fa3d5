//! What a step in the Lagrangian does to the velocities: a potential step, or a mass that is switched.
//!
//! The Weierstrass-Erdmann corner conditions hold at a boundary `s(q, t) = 0`: the momenta change by `λ ∇s`, and the
//! energy by `-λ ∂s/∂t`. That is a quadratic equation for λ. Where it has no root, the motion is reflected.

use super::{ConstraintJacobian, Equations, KktSolver, System};
use crate::expr::{Binary, Expr, ExprMap, Graph, Unary};

/// A Lagrangian that is not quadratic in the velocities can take only a change of them below this share.
const MAX_LINEAR_CHANGE: f64 = 1e-4;

/// Where the Lagrangian changes branch.
pub struct Boundary {
    /// `∇s`, which is zero for a switch in time.
    pub gradient: Vec<Expr>,
    /// `ds/dt` on arrival.
    pub rate: Expr,
    /// The sign of a rate that leads to the far side. A motion that rests on the boundary may have another.
    pub outward: Expr,
}

pub struct Corner {
    /// Or a Hamiltonian's momenta.
    pub velocities: Vec<Expr>,
    /// Whether the motion stays on the side that it came from.
    pub is_reflected: Expr,
}

/// The change of the velocities that an impulse makes, within the constraints and the contacts that these modes close.
fn response(g: &Graph, equations: &Equations, closed: &[Expr], impulse: &[Expr]) -> Vec<Expr> {
    let rows = equations.constraints.rows.clone();
    let curvatures = vec![g.number(0.0); rows.len()];
    let solver = KktSolver::new(g, &equations.mass, &rows);
    let free = solver
        .motion(g, impulse, &ConstraintJacobian { rows, curvatures, ..Default::default() })
        .accelerations;
    let Some(laws) = equations.law_solver(g).filter(|_| !closed.is_empty()) else { return free };
    let residuals: Vec<Expr> = equations.laws.rows.iter().map(|row| g.dot(row, &free)).collect();
    free.iter().zip(laws.solve(closed, &residuals).changes).map(|(&free, held)| g.add(free, held)).collect()
}

impl Corner {
    /// `beyond` is the substitution that turns the near side's expressions into the far side's.
    pub fn new(
        g: &Graph,
        system: &System,
        equations: &Equations,
        beyond: &ExprMap<Expr>,
        boundary: &Boundary,
    ) -> Self {
        let free = Self::within(g, system, equations, beyond, boundary, &[]);
        if !system.laws.has_contacts() {
            return free;
        }
        // A steep ramp would press the motion along such a contact, with no impact.
        let changes: Vec<Expr> = free
            .velocities
            .iter()
            .zip(&system.state.velocities)
            .map(|(&new, &old)| g.sub(new, old))
            .collect();
        let mut closed = Vec::new();
        for (law, row) in system.laws.all.iter().zip(&equations.laws.rows) {
            let is_pressed =
                if law.is_normal() { g.less(g.dot(row, &changes), g.number(0.0)) } else { g.number(0.0) };
            closed.push(g.select(is_pressed, law.mode, g.number(0.0)));
        }
        Self::within(g, system, equations, beyond, boundary, &closed)
    }

    /// `closed` has a mode for each force law, or is empty.
    fn within(
        g: &Graph,
        system: &System,
        equations: &Equations,
        beyond: &ExprMap<Expr>,
        boundary: &Boundary,
        closed: &[Expr],
    ) -> Self {
        let Boundary { gradient, rate, outward } = boundary;
        let zero = g.number(0.0);
        let velocities = &system.state.velocities;
        let far = system.with(g, beyond);
        let far_equations = far.equations(g);
        let plus = |base: &[Expr], factor: Expr, direction: &[Expr]| -> Vec<Expr> {
            base.iter().zip(direction).map(|(&a, &b)| g.add(a, g.mul(factor, b))).collect()
        };

        // The velocities that keep the momenta, and what they cost in energy.
        let shortfall = plus(&equations.momenta, g.number(-1.0), &far_equations.momenta);
        let change = response(g, &far_equations, closed, &shortfall);
        let coasting = plus(velocities, g.number(1.0), &change);
        let work = g.dot(&plus(velocities, g.number(0.5), &change), &shortfall);
        let climb = g.add(g.sub(far.energy(g), system.energy(g)), work);

        let normal = response(g, &far_equations, closed, gradient);
        let coasting_rate = g.add(*rate, g.dot(gradient, &change));
        let discriminant =
            g.sub(g.power(coasting_rate, 2), g.mul(g.scale(2.0, g.dot(gradient, &normal)), climb));
        let far_rate = g.mul(
            g.select(g.is_nonzero(*rate), g.unary(Unary::Sign, *rate), *outward),
            g.unary(Unary::Sqrt, discriminant),
        );
        // This form of the root does not cancel, and serves a gradient of zero too.
        let rates = g.add(coasting_rate, far_rate);
        let impulse = g.select(g.is_nonzero(rates), g.div(g.scale(-2.0, climb), rates), zero);
        let passing = plus(&coasting, impulse, &normal);

        let near_normal = response(g, equations, closed, gradient);
        let rebound = g.div(
            g.scale(-2.0, g.select(g.less(zero, g.mul(*outward, *rate)), *rate, zero)),
            g.dot(gradient, &near_normal),
        );
        let reflected = plus(velocities, rebound, &near_normal);
        let is_reflected = g.less(discriminant, zero);
        let mut after: Vec<Expr> =
            reflected.iter().zip(passing).map(|(&back, on)| g.select(is_reflected, back, on)).collect();

        if g.depends_on(&equations.mass.concat(), velocities) {
            let size = |vector: &[Expr]| g.sum(vector.iter().map(|&part| g.abs(part)));
            let jump = size(&plus(&after, g.number(-1.0), velocities));
            let is_small = g.binary(Binary::LessEqual, jump, g.scale(MAX_LINEAR_CHANGE, size(velocities)));
            for velocity in &mut after {
                *velocity = g.select(is_small, *velocity, g.number(f64::NAN));
            }
        }
        Self { velocities: after, is_reflected }
    }
}
