//! Gaussian elimination as straight-line code, for a matrix that need not be symmetric or definite.
//!
//! Rows are exchanged by selects, since any one order may meet a zero pivot where the matrix is regular. Every choice
//! gives the same solution, so none is a switch.

use std::collections::{BTreeMap, BTreeSet};

use super::Pivot;
use crate::expr::{Expr, Graph};

/// Another row takes the pivot's place only if its entry is this many times larger, relative to its row.
const RELUCTANCE: f64 = 4.0;

/// One linear equation.
#[derive(Clone)]
struct Row {
    /// By column. Structural zeros are left out.
    entries: BTreeMap<usize, Entry>,
    right: Expr,
    /// The sum of the magnitudes of its first entries, which takes the equation's units out of comparisons.
    norm: Expr,
}

#[derive(Clone, Copy)]
struct Entry {
    value: Expr,
    /// The sum of the magnitudes of what has been subtracted from it.
    subtracted: Expr,
}

/// `abs` would be a switch.
fn magnitude(g: &Graph, e: Expr) -> Expr {
    g.select(g.below(e, g.number(0.0)), g.neg(e), e)
}

impl Row {
    fn new(g: &Graph, coefficients: &[Expr], right: Expr) -> Self {
        let zero = g.number(0.0);
        let nonzero = coefficients.iter().enumerate().filter(|&(_, &value)| value != zero);
        let entries: BTreeMap<usize, Entry> =
            nonzero.map(|(column, &value)| (column, Entry { value, subtracted: zero })).collect();
        let norm = g.sum(entries.values().map(|entry| magnitude(g, entry.value)));
        Self { entries, right, norm }
    }

    fn entry(&self, g: &Graph, column: usize) -> Entry {
        let zero = || Entry { value: g.number(0.0), subtracted: g.number(0.0) };
        self.entries.get(&column).copied().unwrap_or_else(zero)
    }

    fn merit(&self, g: &Graph, column: usize) -> Expr {
        g.div(magnitude(g, self.entry(g, column).value), self.norm)
    }

    fn select(g: &Graph, condition: Expr, then: &Self, otherwise: &Self) -> Self {
        let columns: BTreeSet<usize> = then.entries.keys().chain(otherwise.entries.keys()).copied().collect();
        let mut entries = BTreeMap::new();
        for column in columns {
            let a = then.entry(g, column);
            let b = otherwise.entry(g, column);
            let value = g.select(condition, a.value, b.value);
            entries
                .insert(column, Entry { value, subtracted: g.select(condition, a.subtracted, b.subtracted) });
        }
        Self {
            entries,
            right: g.select(condition, then.right, otherwise.right),
            norm: g.select(condition, then.norm, otherwise.norm),
        }
    }

    fn subtract(&mut self, g: &Graph, multiplier: Expr, other: &Self) {
        for (&column, entry) in &other.entries {
            let old = self.entry(g, column);
            let term = g.mul(multiplier, entry.value);
            let subtracted = g.add(old.subtracted, magnitude(g, term));
            self.entries.insert(column, Entry { value: g.sub(old.value, term), subtracted });
        }
        self.right = g.sub(self.right, g.mul(multiplier, other.right));
    }
}

/// The solution of `matrix x = right`. It is not finite where a pivot is lost in the rounding of f64.
///
/// `known` gives an expression's value if that is the same always and everywhere, and `vanishes` tells whether an
/// expression is always zero. The error is the first unknown that the equations never determine.
pub fn solve_linear(
    g: &Graph,
    matrix: &[Vec<Expr>],
    right: &[Expr],
    known: impl Fn(Expr) -> Option<f64>,
    vanishes: impl Fn(Expr) -> bool,
) -> Result<Vec<Expr>, usize> {
    let mut rest: Vec<Row> = matrix.iter().zip(right).map(|(row, &right)| Row::new(g, row, right)).collect();
    let mut triangle = Vec::new();
    for column in 0..matrix.len() {
        let first = rest.iter().position(|row| row.entries.contains_key(&column)).ok_or(column)?;
        let mut leading = rest.remove(first);
        for row in rest.iter_mut().filter(|row| row.entries.contains_key(&column)) {
            let is_better = g.below(g.scale(RELUCTANCE, leading.merit(g, column)), row.merit(g, column));
            match known(is_better) {
                Some(0.0) => {}
                Some(_) => std::mem::swap(&mut leading, row),
                None => {
                    let better = Row::select(g, is_better, row, &leading);
                    *row = Row::select(g, is_better, &leading, row);
                    leading = better;
                }
            }
        }
        let Entry { value, subtracted } = leading.entries.remove(&column).ok_or(column)?;
        let mut pivot = value;
        let mut is_lost = g.number(0.0);
        if !g.is_zero(subtracted) {
            is_lost =
                g.below(magnitude(g, value), g.scale(Pivot::ROUNDING_ERRORS * f64::EPSILON, subtracted));
            pivot = g.select(is_lost, g.number(0.0), value);
        }
        if known(is_lost) == Some(1.0) || vanishes(value) {
            return Err(column);
        }
        for row in &mut rest {
            if let Some(entry) = row.entries.remove(&column) {
                row.subtract(g, g.div(entry.value, pivot), &leading);
            }
        }
        triangle.push((pivot, leading));
    }
    let mut solution = vec![g.number(0.0); matrix.len()];
    for (column, (pivot, row)) in triangle.iter().enumerate().rev() {
        let later = g.sum(row.entries.iter().map(|(&k, entry)| g.mul(entry.value, solution[k])));
        solution[column] = g.div(g.sub(row.right, later), *pivot);
    }
    Ok(solution)
}
