//! The equations of motion and their constraints as one dense KKT system, solved with pivoting.

use crate::mechanics::Pivot;
use crate::problem::Status;

/// `x` and then `λ`, such that `M x = force + Aᵀλ` and `A x + residuals = 0`. Matrices go row by row.
pub fn solve(
    mass: &[f64],
    rows: &[f64],
    force: &[f64],
    residuals: &[f64],
    error_size: f64,
) -> Result<Vec<f64>, Status> {
    let n = force.len();
    let size = n + residuals.len();
    // The diagonal of M, and the length of each constraint's row, are scaled to 1.
    let size_of = |i: usize| match mass[i * n + i] {
        0.0 => mass[i * n..][..n].iter().map(|entry| entry.abs()).sum(),
        diagonal => diagonal.abs(),
    };
    let mut scale: Vec<f64> = (0..n).map(|i| size_of(i).sqrt().recip()).collect();
    for k in 0..residuals.len() {
        scale.push((0..n).map(|i| (rows[k * n + i] * scale[i]).powi(2)).sum::<f64>().sqrt().recip());
    }
    if scale.iter().any(|s| s.is_infinite()) {
        return Err(Status::Singular);
    }
    let entry = |i: usize, j: usize| match (i < n, j < n) {
        (true, true) => mass[i * n + j],
        (true, false) => -rows[(j - n) * n + i],
        (false, true) => -rows[(i - n) * n + j],
        (false, false) => 0.0,
    };
    let mut matrix = Vec::with_capacity(size * size);
    for i in 0..size {
        matrix.extend((0..size).map(|j| entry(i, j) * (scale[i] * scale[j])));
    }
    let mut x: Vec<f64> =
        force.iter().chain(residuals).zip(&scale).map(|(value, scale)| value * scale).collect();
    eliminate(&mut matrix, &mut x, Pivot::ROUNDING_ERRORS * error_size)?;
    for (x, scale) in x.iter_mut().zip(scale) {
        *x *= scale;
    }
    Ok(x)
}

/// Gaussian elimination with partial pivoting.
fn eliminate(matrix: &mut [f64], x: &mut [f64], min_pivot: f64) -> Result<(), Status> {
    let n = x.len();
    for k in 0..n {
        let best =
            (k..n).max_by(|&a, &b| matrix[a * n + k].abs().total_cmp(&matrix[b * n + k].abs())).unwrap_or(k);
        for j in 0..n {
            matrix.swap(k * n + j, best * n + j);
        }
        x.swap(k, best);
        if matrix[k * n + k].abs() <= min_pivot {
            return Err(Status::Singular);
        }
        for i in k + 1..n {
            let factor = matrix[i * n + k] / matrix[k * n + k];
            for j in k..n {
                matrix[i * n + j] -= factor * matrix[k * n + j];
            }
            x[i] -= factor * x[k];
        }
    }
    for k in (0..n).rev() {
        x[k] = (x[k] - (k + 1..n).map(|j| matrix[k * n + j] * x[j]).sum::<f64>()) / matrix[k * n + k];
    }
    Ok(())
}
