//! What it would take to factorise a system's mass matrix and constraints, told before any of their entries is derived.

use std::collections::BTreeSet;

use super::System;
use crate::expr::{Expr, ExprMap, Graph};

/// The multiply-adds that factorise a full matrix of this many rows.
fn work_of_full_matrix(rows: usize) -> usize {
    (0..rows).map(work_of_row).sum()
}

/// The multiply-adds that eliminate a row with this many entries before its diagonal.
fn work_of_row(entries: usize) -> usize {
    entries * (entries + 1) / 2
}

/// `rows` has the columns before the diagonal in which each row has an entry. The last row is eliminated first.
fn takes_more_work(mut rows: Vec<BTreeSet<usize>>, full_rows: usize) -> bool {
    let allowed = work_of_full_matrix(full_rows);
    let mut work = 0;
    while let Some(mut row) = rows.pop() {
        work += work_of_row(row.len());
        if work > allowed {
            return true;
        }
        // Its entries pass to the last of the rows that it changes.
        if let Some(parent) = row.pop_last() {
            rows[parent].append(&mut row);
        }
    }
    false
}

/// Whether [`solve_linear`](super::solve_linear) would take more work than for a full matrix of this many rows.
pub fn is_fuller_than(g: &Graph, matrix: &[Vec<Expr>], full_rows: usize) -> bool {
    let last = matrix.len().saturating_sub(1);
    let mut rows = vec![BTreeSet::new(); matrix.len()];
    for (i, row) in matrix.iter().enumerate() {
        for (j, _) in g.nonzero(row).into_iter().filter(|&(j, _)| j != i) {
            rows[last - i.min(j)].insert(last - i.max(j));
        }
    }
    takes_more_work(rows, full_rows)
}

impl System {
    /// Whether the factors would take more work than those of this many coordinates that are all coupled.
    pub fn is_more_coupled_than(&self, g: &Graph, coordinates: usize) -> bool {
        self.state.coordinates.len() + self.constraints.len() > coordinates
            && takes_more_work(self.lower_pattern(g), coordinates)
    }

    /// The columns before the diagonal in which each row of the KKT matrix may have an entry. The constraints come first.
    fn lower_pattern(&self, g: &Graph) -> Vec<BTreeSet<usize>> {
        let first = self.constraints.len();
        let velocities = &self.state.velocities;
        let mut row_of: ExprMap<usize> = velocities.iter().copied().zip(first..).collect();
        let used = |e: Expr, row_of: &ExprMap<usize>| -> Vec<usize> {
            g.symbols_in(&[e]).iter().filter_map(|symbol| row_of.get(symbol).copied()).collect()
        };
        let mut rows = vec![BTreeSet::new(); first + velocities.len()];
        for (row, momentum) in (first..).zip(self.without_arm().momenta(g)) {
            rows[row].extend(used(momentum, &row_of).into_iter().filter(|&column| column < row));
        }
        let joints = self.arm.as_ref().map_or(0, |arm| arm.tree.joints());
        for (joint, row) in rows[first..][..joints].iter_mut().enumerate() {
            row.extend(first..first + joint);
        }
        row_of.extend(self.state.coordinates.iter().copied().zip(first..));
        for (column, constraint) in self.constraints.iter().enumerate() {
            for row in used(constraint.value, &row_of) {
                rows[row].insert(column);
            }
        }
        rows
    }
}
