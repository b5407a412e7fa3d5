//! Langevin equations: the thermal forces of a dissipation, and Itô's noise in Stratonovich's terms.

use super::System;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};

/// What a product of white noise and a state that it moves means.
#[derive(Clone, Copy, PartialEq)]
pub enum Calculus {
    Stratonovich,
    Ito,
}

/// The friction matrix Γ of a dissipation that is quadratic in the velocities, and its Cholesky factor.
pub struct FrictionMatrix {
    /// The lower triangle of Γ, row by row.
    entries: Vec<Vec<Expr>>,
}

/// A column of the Cholesky factor of Γ: how one independent thermal force acts on each coordinate.
pub struct ThermalColumn {
    /// The first coordinate that it acts on.
    pub coordinate: usize,
    pub factors: Vec<Expr>,
}

impl FrictionMatrix {
    /// A pivot within this many rounding errors of its diagonal entry is zero.
    const ROUNDING_ERRORS: f64 = 16.0;

    /// `None` unless the dissipation is quadratic in the velocities.
    pub fn of(g: &Graph, system: &System, dissipation: Expr) -> Option<Self> {
        let velocities = &system.state.velocities;
        if !g.switches_of_energy(dissipation, &velocities.iter().copied().collect()).is_empty() {
            return None;
        }
        let entries = g.hessian_triangle(&g.gradient(dissipation, velocities), velocities);
        let is_constant = |&entry: &Expr| {
            !g.depends_on(&[entry], velocities) || velocities.iter().all(|&v| system.ignores(g, entry, v))
        };
        entries.iter().flatten().all(is_constant).then_some(Self { entries })
    }

    /// The columns that are not zero. Γ may be singular, as for a damper between two masses.
    ///
    /// `known` gives an expression's value, if that is the same always and everywhere; `rounding` is the relative error
    /// of all other values. The error is the first coordinate at which Γ is known not to be positive semidefinite.
    /// Where that shows only along a trajectory, the factors are NaN.
    pub fn columns(
        &self,
        g: &Graph,
        known: impl Fn(Expr) -> Option<f64>,
        rounding: f64,
    ) -> Result<Vec<ThermalColumn>, usize> {
        let n = self.entries.len();
        let zero = g.number(0.0);
        let mut columns: Vec<ThermalColumn> = Vec::new();
        for k in 0..n {
            let coupled: Vec<_> = columns.iter().filter(|column| column.factors[k] != zero).collect();
            let reduced = |i: usize| {
                let earlier = coupled.iter().map(|column| g.mul(column.factors[i], column.factors[k]));
                g.sub(self.entries[i][k], g.sum(earlier))
            };
            let pivot = reduced(k);
            let error = if known(pivot).is_some() { f64::EPSILON } else { rounding };
            let noise = g.scale(Self::ROUNDING_ERRORS * error, self.entries[k][k]);
            let is_zero = g.binary(Binary::Within, pivot, noise);
            if known(is_zero) == Some(1.0) {
                if (k + 1..n).any(|i| self.is_indefinite(g, &known, reduced(i), [i, k])) {
                    return Err(k);
                }
                continue;
            }
            if known(pivot).is_some_and(|value| value < 0.0) {
                return Err(k);
            }
            let root = g.unary(Unary::Sqrt, pivot);
            let mut factors = vec![zero; n];
            factors[k] = g.select(is_zero, zero, root);
            for (i, factor) in factors.iter_mut().enumerate().skip(k + 1) {
                *factor = g.select(is_zero, zero, g.div(reduced(i), root));
            }
            columns.push(ThermalColumn { coordinate: k, factors });
        }
        Ok(columns)
    }

    /// Whether `entry`, which lies below a pivot of zero in this row and column, is known not to be zero too.
    fn is_indefinite(
        &self,
        g: &Graph,
        known: impl Fn(Expr) -> Option<f64>,
        entry: Expr,
        [row, column]: [usize; 2],
    ) -> bool {
        let scale = g.mul(self.entries[row][row], self.entries[column][column]);
        known(g.below(g.scale(1e-12, scale), g.power(entry, 2))) == Some(1.0)
    }
}

impl System {
    /// How fast a unit of this white noise moves each velocity and each first-order state.
    pub fn noise_gains(&self, g: &Graph, accelerations: &[Expr], noise: Expr) -> ExprMap<Expr> {
        let moved = self.state.velocities.iter().chain(&self.state.first_order).copied();
        let gains = g.partials(&[accelerations, &self.rates].concat(), noise);
        moved.zip(gains).filter(|&(_, gain)| !g.is_zero(gain)).collect()
    }

    /// Whether this noise's factor jumps as a state that the noise moves passes some value. No drift then turns Itô's
    /// sense into Stratonovich's.
    pub fn has_jumping_factor(&self, g: &Graph, noise: Expr) -> bool {
        let factors = g.partials(&[&self.forces[..], &self.rates].concat(), noise);
        let movable = self.state.velocities.iter().chain(&self.state.first_order).copied().collect();
        let is_kink = |node: Node| {
            matches!(
                node,
                Node::Unary(Unary::Abs | Unary::Sqrt, _) | Node::Binary(Binary::Min | Binary::Max, ..)
            )
        };
        let switches = g.switches(&factors, &movable).into_iter();
        let jumps: Vec<Expr> = switches.filter(|&(_, node)| !is_kink(node)).map(|(e, _)| e).collect();
        if jumps.is_empty() {
            return false;
        }
        let gains = self.noise_gains(g, &self.motion(g).accelerations, noise);
        g.symbols_in(&jumps).iter().any(|symbol| gains.contains_key(symbol))
    }

    /// What each force, and then each rate, gains if these noises are meant in Itô's sense and are stepped in
    /// Stratonovich's. For a term `b ξ` that is -1/2 times the derivative of `b` along the gains of ξ.
    pub fn ito_corrections(&self, g: &Graph, noises: &[Expr]) -> Vec<Expr> {
        let loads = [&self.forces[..], &self.rates].concat();
        let zero = g.number(0.0);
        let mut corrections = vec![zero; loads.len()];
        let mut accelerations = None;
        for &noise in noises {
            let factors = g.partials(&loads, noise);
            if !g.depends_on(&factors, &[&self.state.velocities[..], &self.state.first_order].concat()) {
                continue;
            }
            let accelerations = accelerations.get_or_insert_with(|| self.motion(g).accelerations);
            let gains = self.noise_gains(g, accelerations, noise);
            for (correction, factor) in corrections.iter_mut().zip(factors) {
                // A factor such as `sqrt(x)` has an infinite slope just where the noise vanishes.
                let moving = g.symbols_in(&[factor]).into_iter().filter_map(|symbol| gains.get(&symbol));
                let is_still =
                    moving.fold(g.number(1.0), |all, &gain| g.and(all, g.binary(Binary::Within, gain, zero)));
                let slope = g.select(is_still, zero, g.derivative(factor, &gains));
                *correction = g.sub(*correction, g.scale(0.5, slope));
            }
        }
        corrections
    }
}
