//! Piecewise polynomials through samples, as expressions that can be differentiated like any other.

use std::sync::Arc;

use super::{Expr, Graph, Piece, Staircase};

#[derive(Clone, Copy, PartialEq)]
pub enum Interpolation {
    Held,
    Linear,
    /// A spline whose first two pieces are one cubic, and so are its last two ("not-a-knot").
    Cubic,
    /// A spline with no slope at either end.
    CubicFromRest,
}

impl Interpolation {
    /// How many polynomials pass through this many samples.
    pub fn pieces(self, samples: usize) -> usize {
        if self == Self::Held { samples } else { samples - 1 }
    }

    /// What follows a signal's name in those of its coefficients, from the constant term up.
    pub fn suffixes(self) -> &'static [&'static str] {
        match self {
            Self::Held => &[""],
            Self::Linear => &["_c0", "_c1"],
            Self::Cubic | Self::CubicFromRest => &["_c0", "_c1", "_c2", "_c3"],
        }
    }

    /// Writes every piece's constant term, then every piece's linear one, and so on.
    pub fn coefficients(self, knots: &[f64], values: &[f64], out: &mut [f64]) {
        let pieces = self.pieces(knots.len());
        let (constant, higher) = out.split_at_mut(pieces);
        constant.copy_from_slice(&values[..pieces]);
        if self == Self::Held {
            return;
        }
        for k in 0..pieces {
            higher[k] = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
        }
        if self == Self::Linear {
            return;
        }
        let widths: Vec<f64> = knots.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let slopes = self.slopes(&widths, &higher[..pieces]);
        for k in 0..pieces {
            let chord = higher[k];
            higher[k] = slopes[k];
            higher[pieces + k] = (3.0 * chord - 2.0 * slopes[k] - slopes[k + 1]) / widths[k];
            higher[2 * pieces + k] = (slopes[k] + slopes[k + 1] - 2.0 * chord) / widths[k].powi(2);
        }
    }

    /// There must be two samples or more, in ascending order of `knots`.
    pub fn through(self, g: &Graph, name: &str, knots: &[f64], values: &[f64], x: Expr) -> Expr {
        let pieces = self.pieces(knots.len());
        let starts: Arc<[f64]> = knots[..pieces].into();
        let mut all = vec![0.0; pieces * self.suffixes().len()];
        self.coefficients(knots, values, &mut all);
        let mut coefficients = Vec::new();
        for (suffix, values) in self.suffixes().iter().zip(all.chunks(pieces)) {
            let piece =
                Piece::Coefficient { smoothness: (self.suffixes().len() - 1 - coefficients.len()) as u8 };
            let name = format!("{name}{suffix}");
            coefficients
                .push(g.lookup(Staircase { name, piece, knots: starts.clone(), values: values.to_vec() }, x));
        }
        polynomial(g, name, starts, coefficients, x)
    }

    /// The same for a trajectory's own samples, whose [`coefficients`](Self::coefficients) begin at `offset` in its `row`
    /// of the graph's batch.
    pub fn through_row(
        self,
        g: &Graph,
        name: &str,
        knots: &[f64],
        row: Expr,
        offset: usize,
        x: Expr,
    ) -> Expr {
        let pieces = self.pieces(knots.len());
        let starts: Arc<[f64]> = knots[..pieces].into();
        let values = (0..pieces).map(|k| k as f64).collect();
        let step = g.lookup(
            Staircase { name: format!("{name}_piece"), piece: Piece::Other, knots: starts.clone(), values },
            x,
        );
        let entry = |k: usize| g.entry((offset + k * pieces) as u32, row, step);
        polynomial(g, name, starts, (0..self.suffixes().len()).map(entry).collect(), x)
    }

    /// The slope at each knot that makes the second derivative continuous (de Boor, A Practical Guide to Splines, IV).
    fn slopes(self, h: &[f64], chords: &[f64]) -> Vec<f64> {
        let n = h.len();
        // The weights of an end's slope and of its neighbour's, and what they come to.
        let end = |near: usize, far: usize| match (self, n) {
            (Self::CubicFromRest, _) => [1.0, 0.0, 0.0],
            (_, 1) => [1.0, 0.0, chords[0]],
            (_, 2) => [1.0, 1.0, 2.0 * chords[near]],
            _ => {
                let both = h[near] + h[far];
                [
                    h[far],
                    both,
                    ((h[near] + 2.0 * both) * h[far] * chords[near] + h[near].powi(2) * chords[far]) / both,
                ]
            }
        };
        let [a, b, c] = end(0, 1);
        let [x, y, z] = end(n - 1, n.saturating_sub(2));
        let inner = (1..n).map(|k| {
            [h[k], 2.0 * (h[k - 1] + h[k]), h[k - 1], 3.0 * (h[k] * chords[k - 1] + h[k - 1] * chords[k])]
        });
        let mut rows: Vec<[f64; 4]> =
            [[0.0, a, b, c]].into_iter().chain(inner).chain([[y, x, 0.0, z]]).collect();
        for k in 1..=n {
            let above = rows[k - 1];
            let factor = rows[k][0] / rows[k - 1][1];
            rows[k][1] -= factor * above[2];
            rows[k][3] -= factor * above[3];
        }
        let mut slopes = vec![0.0; n + 2];
        for k in (0..=n).rev() {
            slopes[k] = (rows[k][3] - rows[k][2] * slopes[k + 1]) / rows[k][1];
        }
        slopes
    }
}

/// By Horner's rule, in the distance of `x` from the start of its piece.
fn polynomial(g: &Graph, name: &str, starts: Arc<[f64]>, coefficients: Vec<Expr>, x: Expr) -> Expr {
    if let [constant] = coefficients[..] {
        return constant;
    }
    let start = Staircase {
        name: format!("{name}_knot"),
        piece: Piece::Knot,
        values: starts.to_vec(),
        knots: starts,
    };
    let offset = g.sub(x, g.lookup(start, x));
    coefficients.into_iter().rfold(g.number(0.0), |sum, coefficient| g.add(coefficient, g.mul(offset, sum)))
}
