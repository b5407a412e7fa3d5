//! The eigenvalues of a product of Jacobians.
//!
//! Orthogonal iteration round the cycle splits the product into blocks of very different sizes, and each block is
//! multiplied out alone. So a small multiplier keeps its digits beside a large one.

use nalgebra::{Complex, DMatrix};

use crate::mechanics::monodromy_eigenvalues;

/// Multipliers whose moduli differ tenfold have parted after this many rounds.
const MAX_ROUNDS: usize = 16;
/// Blocks are apart once the basis leaks less than this from one to another.
const APART: f64 = 1e-14;

/// The `count` largest multipliers, in falling modulus. `accuracy` is the Jacobians' relative error.
pub fn multipliers(jacobians: &[DMatrix<f64>], count: usize, accuracy: f64) -> Option<Vec<Complex<f64>>> {
    let n = jacobians[0].nrows();
    let mut basis = DMatrix::identity(n, n);
    let mut triangles = Vec::new();
    // The product, in the basis of the last round, is `turn` times the triangles.
    let mut turn = basis.clone();
    for _ in 0..MAX_ROUNDS {
        let first = basis.clone();
        triangles.clear();
        for jacobian in jacobians {
            let (next, triangle) = (jacobian * &basis).qr().unpack();
            basis = next;
            triangles.push(triangle);
        }
        turn = first.tr_mul(&basis);
        if (1..n).all(|k| is_apart(&turn, k)) {
            break;
        }
    }

    let mut all = Vec::new();
    let mut first = 0;
    for end in (1..=n).filter(|&end| end == n || is_apart(&turn, end)) {
        let size = end - first;
        let mut product = DMatrix::identity(size, size);
        for triangle in &triangles {
            let block = triangle.view((first, first), (size, size));
            // What a leg shrinks below its own error has no digits left.
            let is_noise = block.amax() < accuracy * triangle.amax().max(1.0);
            product = block * product * f64::from(!is_noise);
        }
        let block = turn.view((first, first), (size, size)) * product;
        all.extend(monodromy_eigenvalues(&block, accuracy * jacobians.len() as f64)?);
        first = end;
    }
    all.sort_by(|a, b| b.norm_sqr().total_cmp(&a.norm_sqr()).then(b.im.total_cmp(&a.im)));
    all.truncate(count);
    Some(all)
}

fn is_apart(turn: &DMatrix<f64>, first_row: usize) -> bool {
    turn.view((first_row, 0), (turn.nrows() - first_row, first_row)).amax() <= APART
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_multiplier_keeps_its_digits() {
        let cat = DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 1.0, 1.0]);
        let golden: f64 = (3.0 + 5f64.sqrt()) / 2.0;
        let found = multipliers(&vec![cat; 40], 2, 1e-14).unwrap();
        assert!((found[0].re / golden.powi(40) - 1.0).abs() < 1e-12);
        assert!((found[1].re * golden.powi(40) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn an_error_in_a_shear_makes_no_instability() {
        let shear = DMatrix::from_row_slice(2, 2, &[1.0, 30.0, 1e-12, 1.0]);
        for value in multipliers(&[shear], 2, 1e-12).unwrap() {
            assert!((value - 1.0).norm_sqr().sqrt() < 1e-9, "{value}");
        }
    }
}
