//! Gram-Schmidt as one operation. Written out in the graph, it would take the cube of the system's size.

use crate::expr::Expr;

/// A vector whose squared length is no more than this has no direction.
pub const MIN_SQUARE: f64 = 1e-36;

/// Vectors that are made orthogonal after each step, for the renormalisation to read.
#[derive(Clone, Debug)]
pub struct Orthogonalisation {
    pub vectors: Vec<Vec<Expr>>,
    /// Only this many parts of a vector, the first, enter inner products.
    pub dimension: usize,
    /// A symbol for each part of each result, vector by vector.
    pub results: Vec<Expr>,
}

/// Modified Gram-Schmidt without normalising, on numbers. `rounded` gets each share and each new part.
pub fn orthogonalise(vectors: &mut [Vec<f64>], dimension: usize, mut rounded: impl FnMut(f64) -> f64) {
    let dot = |a: &[f64], b: &[f64]| a[..dimension].iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut rest = vectors;
    while let [earlier, later @ ..] = rest {
        let square = dot(earlier, earlier);
        let inverse = if square > MIN_SQUARE { square.recip() } else { 0.0 };
        for vector in later.iter_mut() {
            let share = rounded(dot(vector, earlier) * inverse);
            for (part, along) in vector.iter_mut().zip(earlier.iter()) {
                *part = rounded(*part - share * along);
            }
        }
        rest = later;
    }
}
