//! Solves with the mass matrix as straight-line code. Structural zeros fold away in the graph.

use crate::expr::{Binary, Expr, Graph};

/// The matrix is singular where `value` is lost in the rounding of `diagonal`.
#[derive(Clone, Copy, Debug)]
pub struct Pivot {
    pub value: Expr,
    pub diagonal: Expr,
}

impl Pivot {
    /// How many rounding errors of its diagonal entry a pivot must exceed.
    pub const ROUNDING_ERRORS: f64 = 16.0;
}

/// `M = Lᵀ D L`. Eliminating the last coordinate first leaves no fill-in for a tree of bodies
/// numbered from its root (Featherstone, "Efficient factorization of the joint-space inertia
/// matrix for branched kinematic trees", 2005).
pub struct Factors {
    /// For each row `k`, the multipliers that are not zero, each with its column `i < k`.
    multipliers: Vec<Vec<(usize, Expr)>>,
    /// Where a pivot was zero, as in `L = x' y'`: the earlier row that was added to its row, and with which sign.
    mixtures: Vec<Option<(usize, Expr)>>,
    pub pivots: Vec<Pivot>,
}

impl Factors {
    pub fn new(g: &Graph, mass: &[Vec<Expr>]) -> Self {
        let mut rest = mass.to_vec();
        let mut multipliers = vec![Vec::new(); mass.len()];
        let mut mixtures = vec![None; mass.len()];
        for k in (0..mass.len()).rev() {
            if g.is_zero(rest[k][k])
                && let Some(j) = (0..k).rfind(|&j| !g.is_zero(rest[k][j]))
            {
                // With this sign, the two terms of the new pivot cannot cancel.
                let opposed = g.binary(Binary::Less, g.mul(rest[k][j], rest[j][j]), g.number(0.0));
                let sign = g.select(opposed, g.number(-1.0), g.number(1.0));
                rest[k][k] = g.add(g.scale(2.0, g.mul(sign, rest[k][j])), rest[j][j]);
                for i in 0..k {
                    rest[k][i] = g.add(rest[k][i], g.mul(sign, rest[i.max(j)][i.min(j)]));
                }
                mixtures[k] = Some((j, sign));
            }
            let row = g.nonzero(&rest[k][..k]);
            let inverse = g.power(rest[k][k], -1);
            multipliers[k] = row.iter().map(|&(i, entry)| (i, g.mul(entry, inverse))).collect();
            for (position, &(i, multiplier)) in multipliers[k].iter().enumerate() {
                for &(j, entry) in &row[..=position] {
                    rest[i][j] = g.sub(rest[i][j], g.mul(multiplier, entry));
                }
            }
        }
        let pivots = (0..mass.len()).map(|k| Pivot { value: rest[k][k], diagonal: mass[k][k] });
        Self { multipliers, mixtures, pivots: pivots.collect() }
    }

    pub fn solve(&self, g: &Graph, right: &[Expr]) -> Vec<Expr> {
        let mut x = right.to_vec();
        for k in (0..x.len()).rev() {
            if let Some((j, sign)) = self.mixtures[k] {
                x[k] = g.add(x[k], g.mul(sign, x[j]));
            }
            for &(i, multiplier) in &self.multipliers[k] {
                x[i] = g.sub(x[i], g.mul(multiplier, x[k]));
            }
        }
        for k in 0..x.len() {
            let pivot = self.pivots[k].value;
            let inverse_exists = self.multipliers[k].iter().any(|&(_, entry)| !g.is_zero(entry));
            let scaled = if inverse_exists || g.value(pivot).is_some() {
                g.mul(x[k], g.power(pivot, -1))
            } else {
                g.div(x[k], pivot)
            };
            let earlier = self.multipliers[k].iter();
            x[k] = earlier.fold(scaled, |total, &(i, multiplier)| g.sub(total, g.mul(multiplier, x[i])));
            if let Some((j, sign)) = self.mixtures[k] {
                x[j] = g.add(x[j], g.mul(sign, x[k]));
            }
        }
        x
    }
}
