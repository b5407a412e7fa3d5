//! One step of Gauss-Newton for all nodes and unknowns together.
//!
//! The nodes are eliminated from the last to the first by orthogonal transformations, as in a square-root information
//! smoother (Bierman, Factorization Methods for Discrete Sequential Estimation, 1977). That takes time in proportion to
//! their number, and never multiplies the segments' Jacobians, so chaos does it no harm.

use super::objective::{Guess, Objective, Piece, is_logarithmic, scale};
use super::triangle::{Rows, dot};

/// How the linear problem is weighted. Variables are in units of their sizes, and unknowns of their scales.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub sizes: &'a [f64],
    pub gap: f64,
    /// Of each node's step. It must be above zero.
    pub node_damping: f64,
}

pub struct Elimination {
    /// For each node, the triangle that gives its step from that of the node before and those of the unknowns.
    pub nodes: Vec<Rows>,
    /// The triangle that is left for the unknowns.
    pub reduced: Rows,
    pub scales: Vec<f64>,
}

pub fn eliminate(objective: &Objective, guess: &Guess, pieces: &[Piece], weights: Weights) -> Elimination {
    let n = objective.variables();
    let unknowns = objective.setting.unknowns;
    let m = unknowns.len();
    let scales: Vec<f64> =
        unknowns.iter().zip(&guess.parameters).map(|(unknown, &value)| scale(unknown, value)).collect();
    let units = [weights.sizes, &scales, &[1.0]].concat();
    let mut nodes = Vec::with_capacity(pieces.len() + 1);
    // What the later segments say of the next node and the unknowns.
    let mut carried = Rows::zeros(n + m, n + m + 1);
    for (k, piece) in pieces.iter().enumerate().rev() {
        // The columns are the next node, this node, the unknowns and the residual.
        let first_own = 2 * n + m;
        let first_damping = first_own + piece.rows.count();
        let mut stack = Rows::zeros(first_damping + n, 2 * n + m + 1);
        if objective.segments[k].is_linked {
            for (i, size) in weights.sizes.iter().enumerate() {
                let weight = weights.gap / size;
                stack[(i, i)] = -weights.gap;
                for j in 0..n + m {
                    stack[(i, n + j)] = weight * piece.shot.jacobian[j * n + i] * units[j];
                }
                stack[(i, 2 * n + m)] = weight * objective.gap(guess, pieces, k, i);
            }
        }
        // With no gap above them, the carried rows must lead, so that the next node's triangle is theirs.
        let first_carried = if objective.segments[k].is_linked { n } else { 0 };
        for (j, unit) in units.iter().enumerate() {
            let column = if j < n { j } else { n + j };
            stack.column_mut(column)[first_carried..][..n + m].copy_from_slice(carried.column(j));
            for (cell, own) in stack.column_mut(n + j)[first_own..].iter_mut().zip(piece.rows.column(j)) {
                *cell = own * unit;
            }
        }
        for i in 0..n {
            stack[(first_damping + i, n + i)] = weights.node_damping;
        }
        stack.triangularise();
        nodes.push(stack.block(0..n, 0));
        carried = stack.block(n..2 * n + m, n);
    }
    let mut first = Rows::zeros(n, 2 * n + m + 1);
    for j in 0..=n + m {
        first.column_mut(if j < n { j } else { n + j }).copy_from_slice(&carried.column(j)[..n]);
    }
    nodes.push(first);
    nodes.reverse();
    // The last segment has no next node.
    nodes.pop();
    Elimination { nodes, reduced: carried.block(n..n + m, n), scales }
}

impl Elimination {
    /// The steps of the unknowns that keep within `limits`, by an active set (Stark and Parker, Computational Statistics 10, 1995).
    fn bounded_step(&self, damping: &[f64], limits: &[[f64; 2]]) -> Vec<f64> {
        let m = limits.len();
        let mut step = vec![0.0; m];
        let mut is_held = vec![false; m];
        for _ in 0..4 * m {
            let wanted = self.step_with_held(damping, &step, &is_held);
            let reach =
                |j: usize| (wanted[j].clamp(limits[j][0], limits[j][1]) - step[j]) / (wanted[j] - step[j]);
            let outside =
                (0..m).filter(|&j| !is_held[j] && !(limits[j][0]..=limits[j][1]).contains(&wanted[j]));
            if let Some(first) = outside.min_by(|&a, &b| reach(a).total_cmp(&reach(b))) {
                let share = reach(first);
                for j in 0..m {
                    step[j] += share * (wanted[j] - step[j]);
                }
                step[first] = wanted[first].clamp(limits[first][0], limits[first][1]);
                is_held[first] = true;
                continue;
            }
            step = wanted;
            let residuals = self.reduced_residuals(&step);
            let pulls_inwards = |&j: &usize| {
                let slope = dot(self.reduced.column(j), &residuals) + damping[j] * damping[j] * step[j];
                is_held[j] && if slope > 0.0 { step[j] > limits[j][0] } else { step[j] < limits[j][1] }
            };
            let Some(released) = (0..m).find(pulls_inwards) else { break };
            is_held[released] = false;
        }
        step
    }

    /// The best step in which the held unknowns have theirs of `step`.
    fn step_with_held(&self, damping: &[f64], step: &[f64], is_held: &[bool]) -> Vec<f64> {
        let m = step.len();
        let held: Vec<f64> =
            step.iter().zip(is_held).map(|(&step, &is_held)| if is_held { step } else { 0.0 }).collect();
        let mut rows = Rows::zeros(2 * m, m + 1);
        rows.column_mut(m)[..m].copy_from_slice(&self.reduced_residuals(&held));
        for j in 0..m {
            if !is_held[j] {
                rows.column_mut(j)[..m].copy_from_slice(self.reduced.column(j));
            }
            rows[(m + j, j)] = damping[j];
        }
        rows.triangularise();
        let free = rows.solve(m, &[], 1.0);
        (0..m).map(|j| if is_held[j] { step[j] } else { free[j] }).collect()
    }

    fn reduced_residuals(&self, step: &[f64]) -> Vec<f64> {
        let mut residuals = self.reduced.residuals().to_vec();
        for (j, step) in step.iter().enumerate() {
            for (residual, slope) in residuals.iter_mut().zip(self.reduced.column(j)) {
                *residual += slope * step;
            }
        }
        residuals
    }

    /// The guess after a step, and by how much that would lower the cost of a linear model. `damping` is that of each
    /// unknown, and `approach` the share of the way to a bound of zero that it may go.
    pub fn step(
        &self,
        objective: &Objective,
        guess: &Guess,
        sizes: &[f64],
        damping: &[f64],
        approach: f64,
    ) -> (Guess, f64) {
        let unknowns = objective.setting.unknowns;
        let mut limits = Vec::new();
        for ((unknown, &value), scale) in unknowns.iter().zip(&guess.parameters).zip(&self.scales) {
            limits.push(unknown.bounds.map(|bound| {
                if is_logarithmic(unknown) {
                    (bound / value).ln() * value.signum()
                } else {
                    (bound - value) / scale * if bound == 0.0 { approach } else { 1.0 }
                }
            }));
        }
        let step = self.bounded_step(damping, &limits);
        let mut moved = guess.clone();
        for (j, (unknown, value)) in unknowns.iter().zip(&mut moved.parameters).enumerate() {
            let stepped = if is_logarithmic(unknown) {
                *value * (step[j] * value.signum()).exp()
            } else {
                *value + step[j] * self.scales[j]
            };
            let [low, high] = unknown.bounds;
            // Rounding must not leave an unknown just beside the bound that has stopped it.
            let reached = [low, high]
                .into_iter()
                .find(|bound| (stepped - bound).abs() <= 1e-14 * self.scales[j].max(bound.abs()));
            *value = reached.unwrap_or(stepped.clamp(low, high));
        }
        let after = self.reduced_residuals(&step);
        let mut gain = dot(self.reduced.residuals(), self.reduced.residuals()) - dot(&after, &after);

        let n = sizes.len();
        let mut known = [&vec![0.0; n][..], &step].concat();
        for (k, rows) in self.nodes.iter().enumerate() {
            let node_step = rows.solve(n, &known, 1.0);
            for ((value, step), size) in moved.nodes[k * n..].iter_mut().zip(&node_step).zip(sizes) {
                *value += step * size;
            }
            known[..n].copy_from_slice(&node_step);
            gain += dot(rows.residuals(), rows.residuals());
        }
        (moved, gain)
    }
}
