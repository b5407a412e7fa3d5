//! Constraints: the forces that hold them, and the way back onto them.

use super::factorise::Factors;
use super::{LawForces, Pivot, System};
use crate::expr::{Expr, Graph};

#[derive(Clone, Debug)]
pub struct Constraint {
    /// Zero where it holds.
    pub value: Expr,
    /// Whether `value` is free of velocities; if not, it is linear in them.
    pub is_holonomic: bool,
    /// Inertia against motion that would break it. That changes no motion and no multiplier, but it
    /// keeps M regular where only the constraint determines a coordinate, as for a quaternion's length.
    pub inertia: Expr,
}

/// The constraints at three levels: `f(q, t) = 0`, `A q' + b = 0` and `A q'' + γ = 0`.
#[derive(Clone, Debug, Default)]
pub struct ConstraintJacobian {
    /// `f`, or zero for a constraint on velocities.
    pub position_residuals: Vec<Expr>,
    /// `A q' + b`
    pub velocity_residuals: Vec<Expr>,
    /// `A`, row by row.
    pub rows: Vec<Vec<Expr>>,
    /// `γ`
    pub curvatures: Vec<Expr>,
}

impl ConstraintJacobian {
    /// A row for each constraint, whether or not it follows from others.
    pub fn stated(g: &Graph, system: &System) -> Self {
        let constraints = &system.constraints;
        let rates = system.state.kinematics(g);
        let slip = |c: &Constraint| if c.is_holonomic { g.derivative(c.value, &rates) } else { c.value };
        let velocity_residuals: Vec<Expr> = constraints.iter().map(slip).collect();
        let row = |&slip: &Expr| g.gradient(slip, &system.state.velocities);
        Self {
            position_residuals: constraints
                .iter()
                .map(|c| if c.is_holonomic { c.value } else { g.number(0.0) })
                .collect(),
            rows: velocity_residuals.iter().map(row).collect(),
            curvatures: g.derivatives(&velocity_residuals, &rates),
            velocity_residuals,
        }
    }

    /// `Aᵀλ` on one coordinate.
    pub fn force(&self, g: &Graph, multipliers: &[Expr], coordinate: usize) -> Expr {
        g.sum(self.rows.iter().zip(multipliers).map(|(row, &multiplier)| g.mul(multiplier, row[coordinate])))
    }
}

/// Solves the KKT system `M q'' = f + Aᵀλ`, `A q'' + γ = 0`, with `M` and the Schur complement `A M⁻¹ Aᵀ` factorised.
pub struct KktSolver {
    mass: Factors,
    /// `M⁻¹ Aᵀ`: for each coordinate, the constraints that move it, and how much.
    responses: Vec<Vec<(usize, Expr)>>,
    complement: Factors,
}

/// What the equations of motion come to.
#[derive(Clone)]
pub struct Motion {
    pub accelerations: Vec<Expr>,
    /// One for each independent row. [`System::multipliers`] gives one for each constraint.
    pub multipliers: Vec<Expr>,
    pub pivots: Vec<Pivot>,
    pub laws: LawForces,
}

fn sparse_dot(g: &Graph, sparse: &[(usize, Expr)], dense: &[Expr]) -> Expr {
    g.sum(sparse.iter().map(|&(k, entry)| g.mul(entry, dense[k])))
}

impl KktSolver {
    pub fn new(g: &Graph, mass: &[Vec<Expr>], rows: &[Vec<Expr>]) -> Self {
        let mass = Factors::new(g, mass);
        let responses: Vec<Vec<Expr>> = rows.iter().map(|row| mass.solve(g, row)).collect();
        let slopes: Vec<_> = rows.iter().map(|row| g.nonzero(row)).collect();
        let entry = |i: usize, j: usize| sparse_dot(g, &slopes[i.max(j)], &responses[i.min(j)]);
        let row = |i: usize| (0..rows.len()).map(|j| entry(i, j)).collect();
        let complement = Factors::new(g, &(0..rows.len()).map(row).collect::<Vec<_>>());
        let of_coordinate = |i: usize| g.nonzero(&responses.iter().map(|y| y[i]).collect::<Vec<_>>());
        Self { responses: (0..mass.pivots.len()).map(of_coordinate).collect(), mass, complement }
    }

    pub fn pivots(&self) -> Vec<Pivot> {
        [&self.mass.pivots[..], &self.complement.pivots].concat()
    }

    /// The least change, in the metric of M, that takes these residuals to zero; and its multipliers.
    pub fn correction(&self, g: &Graph, residuals: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
        let multipliers = self.complement.solve(g, &residuals.iter().map(|&r| g.neg(r)).collect::<Vec<_>>());
        (self.responses.iter().map(|response| sparse_dot(g, response, &multipliers)).collect(), multipliers)
    }

    pub fn motion(&self, g: &Graph, force: &[Expr], jacobian: &ConstraintJacobian) -> Motion {
        let free = self.mass.solve(g, force);
        let excess = jacobian
            .rows
            .iter()
            .zip(&jacobian.curvatures)
            .map(|(a, &c)| g.add(sparse_dot(g, &g.nonzero(a), &free), c));
        let (change, multipliers) = self.correction(g, &excess.collect::<Vec<_>>());
        let accelerations = free.iter().zip(change).map(|(&a, b)| g.add(a, b)).collect();
        Motion { accelerations, multipliers, pivots: self.pivots(), laws: LawForces::default() }
    }
}

/// The ways back onto the constraints: one Newton step for the coordinates, and an exact one for
/// the velocities.
pub struct Projection {
    pub shifts: Vec<Expr>,
    pub impulses: Vec<Expr>,
    pub pivots: Vec<Pivot>,
}

impl Projection {
    pub fn new(g: &Graph, mass: &[Vec<Expr>], jacobian: &ConstraintJacobian) -> Self {
        let solver = KktSolver::new(g, mass, &jacobian.rows);
        Self {
            shifts: solver.correction(g, &jacobian.position_residuals).0,
            impulses: solver.correction(g, &jacobian.velocity_residuals).0,
            pivots: solver.pivots(),
        }
    }
}
