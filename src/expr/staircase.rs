//! Data inside expressions: functions that are constant between knots.

use std::sync::Arc;

use super::{Expr, ExprMap, Graph, Node};

/// What a staircase is to the piecewise polynomial that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    /// `smoothness` is the degree less the coefficient's power: 0 for the one whose derivative jumps at the knots.
    Coefficient { smoothness: u8 },
    /// Where each polynomial begins.
    Knot,
    /// Whether the argument is inside the table.
    Range,
    /// Anything else, such as the number of a step.
    Other,
}

#[derive(Clone, Debug)]
pub struct Staircase {
    pub name: String,
    pub piece: Piece,
    /// Where each step begins, ascending. The first step also covers all that is before it.
    pub knots: Arc<[f64]>,
    pub values: Vec<f64>,
}

impl Staircase {
    pub fn step(&self, x: f64) -> usize {
        self.knots[1..].partition_point(|&knot| knot <= x)
    }

    pub fn at(&self, x: f64) -> f64 {
        self.values[self.step(x)]
    }
}

/// How smooth some expressions are at the knots of the tables that they read.
pub struct Smoothness {
    /// A table's knots, with the smoothness of each of its staircases that counts on a knot.
    found: Vec<(Arc<[f64]>, u8)>,
}

impl Smoothness {
    /// On a knot, the k-th derivative of a polynomial is left with the coefficient of the k-th power alone.
    pub fn new(g: &Graph, roots: &[Expr]) -> Self {
        let mut on_knots = ExprMap::default();
        for (e, node) in g.reachable(roots) {
            if let Node::Lookup(index, argument) = node
                && g.staircase(index).piece == Piece::Knot
            {
                on_knots.insert(e, argument);
            }
        }
        let mut found = Vec::new();
        for (_, node) in g.reachable(&g.substitute_all(roots, &on_knots)) {
            let Node::Lookup(index, _) = node else { continue };
            let staircase = g.staircase(index);
            match staircase.piece {
                Piece::Coefficient { smoothness } => found.push((staircase.knots.clone(), smoothness)),
                Piece::Other => found.push((staircase.knots.clone(), 0)),
                Piece::Knot | Piece::Range => {}
            }
        }
        Self { found }
    }

    /// The order of the expressions' first derivative that may jump at the knots of this lookup.
    pub fn at(&self, g: &Graph, lookup: Node) -> u8 {
        let Node::Lookup(index, _) = lookup else { return 0 };
        let own = &g.staircase(index).knots;
        let orders = self.found.iter().filter(|(knots, _)| Arc::ptr_eq(knots, own));
        orders.map(|&(_, order)| order).min().unwrap_or(u8::MAX)
    }
}
