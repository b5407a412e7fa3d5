//! Least squares by Householder's reflections, in place. A fit needs the triangular factor of a hundred thousand small
//! matrices a second, and never the orthogonal one.

use std::ops::{Index, IndexMut, Range};

/// A matrix in column order. Its last column is the residual, so that a row stands for `a·x + r`.
#[derive(Clone, Default)]
pub struct Rows {
    count: usize,
    width: usize,
    cells: Vec<f64>,
}

impl Index<(usize, usize)> for Rows {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.cells[column * self.count + row]
    }
}

impl IndexMut<(usize, usize)> for Rows {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.cells[column * self.count + row]
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four sums do not wait for each other.
    let (a_fours, a_rest) = a.as_chunks::<4>();
    let (b_fours, b_rest) = b.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        sums = [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1], sums[2] + a[2] * b[2], sums[3] + a[3] * b[3]];
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

impl Rows {
    pub fn zeros(count: usize, width: usize) -> Self {
        Self { count, width, cells: vec![0.0; count * width] }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.cells[column * self.count..][..self.count]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.cells[column * self.count..][..self.count]
    }

    pub fn residuals(&self) -> &[f64] {
        self.column(self.width - 1)
    }

    pub fn is_finite(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_finite())
    }

    /// Some rows, from a column on. Rows past the last are zeros.
    pub fn block(&self, rows: Range<usize>, first_column: usize) -> Self {
        let mut block = Self::zeros(rows.len(), self.width - first_column);
        let present = rows.start.min(self.count)..rows.end.min(self.count);
        for column in 0..block.width {
            block.column_mut(column)[..present.len()]
                .copy_from_slice(&self.column(first_column + column)[present.clone()]);
        }
        block
    }

    /// Makes the matrix upper triangular, and keeps the sum of the squares of the rows for every `x`. Rows that are far
    /// heavier than the others must come first.
    pub fn triangularise(&mut self) {
        let count = self.count;
        for k in 0..self.width.min(count) {
            let (earlier, later) = self.cells.split_at_mut((k + 1) * count);
            let pivot = &mut earlier[k * count + k..];
            let norm = dot(pivot, pivot).sqrt();
            if norm == 0.0 {
                continue;
            }
            let diagonal = -norm.copysign(pivot[0]);
            pivot[0] -= diagonal;
            let factor = (diagonal * pivot[0]).recip();
            for column in later.chunks_exact_mut(count) {
                let column = &mut column[k..];
                let share = factor * dot(pivot, column);
                for (cell, reflector) in column.iter_mut().zip(&*pivot) {
                    *cell += share * reflector;
                }
            }
            pivot.fill(0.0);
            pivot[0] = diagonal;
        }
    }

    /// The first `count` entries of the `x` that makes the first `count` rows of a triangular matrix zero. `rest` are the
    /// entries after those, and `residual` is the factor on the last column. Columns between the two are left out.
    pub fn solve(&self, count: usize, rest: &[f64], residual: f64) -> Vec<f64> {
        let mut x: Vec<f64> = self.residuals()[..count].iter().map(|r| -residual * r).collect();
        for (column, value) in (count..).zip(rest) {
            for (entry, cell) in x.iter_mut().zip(self.column(column)) {
                *entry -= cell * value;
            }
        }
        for k in (0..count).rev() {
            let value = x[k] / self[(k, k)];
            x[k] = value;
            for (entry, cell) in x[..k].iter_mut().zip(self.column(k)) {
                *entry -= cell * value;
            }
        }
        x
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    #[test]
    fn it_solves_least_squares_as_the_singular_values_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, unknowns) in [(3, 3), (9, 2), (40, 7)] {
            let matrix = DMatrix::from_fn(count, unknowns + 1, |_, _| random.f64() - 0.5);
            let mut rows = Rows { count, width: unknowns + 1, cells: matrix.as_slice().to_vec() };
            rows.triangularise();
            let svd = matrix.columns(0, unknowns).svd(true, true);
            let expected = svd.solve(&-matrix.column(unknowns), 0.0).unwrap();
            for (found, expected) in rows.solve(unknowns, &[], 1.0).iter().zip(&expected) {
                assert!((found - expected).abs() < 1e-11, "{found} against {expected}");
            }
        }
    }
}
