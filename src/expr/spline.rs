//! Piecewise polynomials through samples, as expressions that can be differentiated like any other.

use std::sync::Arc;

use super::{Expr, Graph, Staircase};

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
    /// There must be two samples or more, in ascending order of `knots`.
    pub fn through(self, g: &Graph, name: &str, knots: &[f64], values: &[f64], x: Expr) -> Expr {
        let pieces = if self == Self::Held { knots.len() } else { knots.len() - 1 };
        let starts: Arc<[f64]> = knots[..pieces].into();
        let part = |suffix: &str, value: &dyn Fn(usize) -> f64| {
            g.lookup(
                Staircase {
                    name: format!("{name}{suffix}"),
                    knots: starts.clone(),
                    values: (0..pieces).map(value).collect(),
                },
                x,
            )
        };
        if self == Self::Held {
            return part("", &|k| values[k]);
        }
        let widths: Vec<f64> = knots.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let chords: Vec<f64> = (0..pieces).map(|k| (values[k + 1] - values[k]) / widths[k]).collect();
        let mut coefficients = vec![part("_c0", &|k| values[k])];
        if self == Self::Linear {
            coefficients.push(part("_c1", &|k| chords[k]));
        } else {
            let slopes = self.slopes(&widths, &chords);
            coefficients.extend([
                part("_c1", &|k| slopes[k]),
                part("_c2", &|k| (3.0 * chords[k] - 2.0 * slopes[k] - slopes[k + 1]) / widths[k]),
                part("_c3", &|k| (slopes[k] + slopes[k + 1] - 2.0 * chords[k]) / widths[k].powi(2)),
            ]);
        }
        let offset = g.sub(x, part("_knot", &|k| knots[k]));
        coefficients
            .into_iter()
            .rfold(g.number(0.0), |sum, coefficient| g.add(coefficient, g.mul(offset, sum)))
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
