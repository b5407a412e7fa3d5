//! A closed chain of states, and distances between such chains.

use nalgebra::DMatrix;

/// Each node is meant to be the image of the one before, and the first that of the last.
#[derive(Clone)]
pub struct Cycle {
    /// A column for each node.
    pub nodes: DMatrix<f64>,
    /// The discrete part of each node, which Newton's method leaves alone.
    pub modes: DMatrix<f64>,
    /// About how long it takes from each node to the next.
    pub durations: Vec<f64>,
    pub parameter: f64,
    /// The client's number for all else that the equations need.
    pub setting: usize,
    /// Cycles can be the same, or lie on one branch, only if they share this.
    pub family: usize,
}

/// A change in a cycle.
#[derive(Clone)]
pub struct Displacement {
    pub nodes: DMatrix<f64>,
    pub parameter: f64,
}

impl Displacement {
    /// The nodes count by their mean, so that going twice round a cycle changes no length.
    pub fn dot(&self, other: &Self) -> f64 {
        self.nodes.dot(&other.nodes) / self.nodes.ncols() as f64 + self.parameter * other.parameter
    }

    pub fn length(&self) -> f64 {
        self.dot(self).sqrt()
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { nodes: &self.nodes * factor, parameter: self.parameter * factor }
    }

    pub fn unit(&self) -> Self {
        self.scaled(self.length().recip())
    }

    /// This plus a multiple of another.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        Self {
            nodes: &self.nodes + &other.nodes * factor,
            parameter: self.parameter + other.parameter * factor,
        }
    }

    pub fn largest(&self) -> f64 {
        self.nodes.amax().max(self.parameter.abs())
    }

    /// The same change in the cycle that goes twice round.
    pub fn doubled(&self) -> Self {
        let count = self.nodes.ncols();
        let order: Vec<usize> = (0..count).chain(0..count).collect();
        Self { nodes: self.nodes.select_columns(&order), parameter: self.parameter }
    }
}

impl Cycle {
    pub fn len(&self) -> usize {
        self.nodes.ncols()
    }

    pub fn period(&self) -> f64 {
        self.durations.iter().sum()
    }

    /// How many times larger than their scale the nodes are, or else 1. Errors grow with it.
    pub fn magnitude(&self) -> f64 {
        self.nodes.amax().max(1.0)
    }

    /// Moved by a multiple of a displacement.
    pub fn moved(&self, factor: f64, by: &Displacement) -> Self {
        Self {
            nodes: &self.nodes + &by.nodes * factor,
            modes: self.modes.clone(),
            durations: self.durations.clone(),
            parameter: self.parameter + by.parameter * factor,
            ..*self
        }
    }

    /// `count` nodes from the `first` on, going round as often as that takes.
    pub fn stretch(&self, first: usize, count: usize) -> Self {
        let order: Vec<usize> = (first..first + count).map(|k| k % self.len()).collect();
        Self {
            nodes: self.nodes.select_columns(&order),
            modes: self.modes.select_columns(&order),
            durations: order.iter().map(|&k| self.durations[k]).collect(),
            ..*self
        }
    }
}

/// Where nodes lie.
#[derive(Clone)]
pub struct Space {
    /// For each row of a node, its period if it is an angle.
    pub periods: Vec<Option<f64>>,
}

impl Space {
    /// A difference in one row, the short way round.
    pub fn shortest(&self, row: usize, difference: f64) -> f64 {
        match self.periods[row] {
            Some(period) => difference - period * (difference / period).round(),
            None => difference,
        }
    }

    /// `to - from`, node by node.
    pub fn difference(&self, to: &Cycle, from: &Cycle) -> Displacement {
        let entry = |row, node| self.shortest(row, to.nodes[(row, node)] - from.nodes[(row, node)]);
        Displacement {
            nodes: DMatrix::from_fn(to.nodes.nrows(), to.len(), entry),
            parameter: to.parameter - from.parameter,
        }
    }

    /// Whether each node of `first` is near the one of `second` that is `shift` further on.
    fn matches(&self, first: &Cycle, second: &Cycle, shift: usize, tolerance: f64) -> bool {
        (0..first.len()).all(|node| {
            let other = (node + shift) % second.len();
            let is_near = |row: usize| {
                self.shortest(row, first.nodes[(row, node)] - second.nodes[(row, other)]).abs() <= tolerance
            };
            (0..self.periods.len()).all(is_near) && first.modes.column(node) == second.modes.column(other)
        })
    }

    /// Whether two cycles are the same, whichever node each begins with.
    pub fn is_same(&self, first: &Cycle, second: &Cycle, tolerance: f64) -> bool {
        first.family == second.family
            && first.len() == second.len()
            && (first.parameter - second.parameter).abs() <= tolerance
            && (0..first.len()).any(|shift| self.matches(first, second, shift, tolerance))
    }

    /// The fewest nodes after which a cycle repeats.
    pub fn least_length(&self, cycle: &Cycle, tolerance: f64) -> usize {
        let repeats = |&count: &usize| {
            cycle.len().is_multiple_of(count) && self.matches(cycle, cycle, count, tolerance)
        };
        (1..cycle.len()).find(repeats).unwrap_or(cycle.len())
    }
}
