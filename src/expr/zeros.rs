//! Where an expression vanishes, as far as its shape shows. Nothing here adds a node to the graph.

use super::{Binary, Expr, Graph, Node, Unary};

/// Bounds each search, which would otherwise visit a shared part once for every path to it.
const MAX_VISITS: usize = 256;

impl Graph {
    /// The factors of a product or of a quotient's numerator, other than numbers. A power's base counts twice.
    pub fn factors(&self, e: Expr) -> Vec<Expr> {
        let mut factors = Vec::new();
        let mut pending = vec![e];
        for _ in 0..MAX_VISITS {
            let Some(part) = pending.pop() else { break };
            match self.node(part) {
                Node::Number(_) => {}
                Node::Unary(Unary::Neg, a) | Node::Binary(Binary::Div, a, _) => pending.push(a),
                Node::Binary(Binary::Mul, a, b) => pending.extend([b, a]),
                Node::Power(a, _) => pending.extend([a, a]),
                _ => factors.push(part),
            }
        }
        factors
    }

    /// The squared factors of a sum of squares. `None` for anything else.
    pub(super) fn squared_parts(&self, sum: Expr) -> Option<Vec<Expr>> {
        let mut parts = Vec::new();
        let mut pending = vec![sum];
        for _ in 0..MAX_VISITS {
            let Some(term) = pending.pop() else { return Some(parts) };
            if let Node::Binary(Binary::Add, a, b) = self.node(term) {
                pending.extend([a, b]);
                continue;
            }
            let factors = self.factors(term);
            let is_repeated = |factor: &&Expr| factors.iter().filter(|other| other == factor).count() > 1;
            let before = parts.len();
            parts.extend(factors.iter().filter(is_repeated));
            if parts.len() == before {
                // A sum of squares may be scaled as a whole.
                let is_sum = |factor: &&Expr| matches!(self.node(**factor), Node::Binary(Binary::Add, ..));
                pending.push(*factors.iter().rfind(is_sum)?);
            }
        }
        None
    }

    /// What vanishes with a length: a `hypot`, or the root of a sum of squares. `None` for anything else.
    pub(super) fn length_parts(&self, node: Node) -> Option<Vec<Expr>> {
        match node {
            Node::Unary(Unary::Sqrt, square) => self.squared_parts(square),
            Node::Binary(Binary::Hypot, a, b) => {
                let parts = |side| self.length_parts(self.node(side)).unwrap_or_else(|| self.factors(side));
                Some([parts(a), parts(b)].concat())
            }
            _ => None,
        }
    }

    /// Whether `e` is zero wherever all of `zeros` are.
    pub(super) fn vanishes_with(&self, e: Expr, zeros: &[Expr]) -> bool {
        self.vanishes_within(e, zeros, &mut { MAX_VISITS })
    }

    fn vanishes_within(&self, e: Expr, zeros: &[Expr], visits: &mut usize) -> bool {
        use Unary::{Abs, Asin, Asinh, Atan, Atanh, Bessel, Erf, Neg, Sin, Sinh, Tan, Tanh};
        if zeros.contains(&e) || self.is_zero(e) {
            return true;
        } else if *visits == 0 {
            return false;
        }
        *visits -= 1;
        let mut vanishes = |part| self.vanishes_within(part, zeros, visits);
        let is_mirrored = |a, b| zeros.iter().any(|&zero| self.node(zero) == Node::Binary(Binary::Sub, b, a));
        match self.node(e) {
            Node::Unary(
                Neg | Abs | Sin | Tan | Sinh | Tanh | Asin | Atan | Asinh | Atanh | Erf | Bessel(1..),
                a,
            )
            | Node::Power(a, _) => vanishes(a),
            Node::Binary(Binary::Mul, a, b) => vanishes(a) || vanishes(b),
            Node::Binary(Binary::Div, a, b) => vanishes(a) && !vanishes(b),
            Node::Binary(Binary::Sub, a, b) if is_mirrored(a, b) => true,
            Node::Binary(Binary::Add | Binary::Sub, a, b) | Node::Select(_, a, b) => {
                vanishes(a) && vanishes(b)
            }
            _ => false,
        }
    }
}
