//! Eigenvectors of a large matrix, by inverse iteration on its Hessenberg form. Each takes the square of the size, where
//! a singular value decomposition would take the cube.

use nalgebra::{Complex, DMatrix, DVector};

type Vector = DVector<Complex<f64>>;

const ITERATIONS: usize = 3;
/// The shift misses the eigenvalue by this share of the matrix's size. That is more than rounding splits a repeated
/// eigenvalue by, so all of its vectors grow alike.
const OFFSET: f64 = 1e-12;

/// `A = Q H Qᵀ`
pub struct InverseIteration {
    matrix: DMatrix<f64>,
    q: DMatrix<f64>,
    /// A column for each row of H.
    rows: DMatrix<f64>,
    size: f64,
    random: fastrand::Rng,
}

/// The LU factors of `H - λ I`.
struct Shifted {
    /// Each row of U, from its diagonal on.
    upper: Vec<Vec<Complex<f64>>>,
    /// For each row but the last, whether it was exchanged with the next, and the multiple of it that the next lost.
    eliminations: Vec<(bool, Complex<f64>)>,
}

impl Shifted {
    fn solve(&self, mut x: Vector) -> Vector {
        for (k, &(is_exchanged, multiplier)) in self.eliminations.iter().enumerate() {
            if is_exchanged {
                x.swap_rows(k, k + 1);
            }
            let lost = multiplier * x[k];
            x[k + 1] -= lost;
        }
        for (k, row) in self.upper.iter().enumerate().rev() {
            let known: Complex<f64> = row[1..].iter().zip(&x.as_slice()[k + 1..]).map(|(a, b)| a * b).sum();
            x[k] = (x[k] - known) / row[0];
        }
        x
    }
}

pub fn times(matrix: &DMatrix<f64>, x: &Vector) -> Vector {
    (matrix * x.map(|z| z.re)).zip_map(&(matrix * x.map(|z| z.im)), Complex::new)
}

impl InverseIteration {
    pub fn new(matrix: &DMatrix<f64>) -> Self {
        let size = if matrix.amax() > 0.0 { matrix.amax() } else { 1.0 };
        let (q, h) = (matrix / size).hessenberg().unpack();
        Self { matrix: matrix.clone(), q, rows: h.transpose(), size, random: fastrand::Rng::with_seed(0) }
    }

    fn shifted(&self, eigenvalue: Complex<f64>) -> Shifted {
        let n = self.rows.ncols();
        let row = |i: usize, first: usize| -> Vec<Complex<f64>> {
            let mut row: Vec<_> = self.rows.as_slice()[i * n..][first..n].iter().map(Complex::from).collect();
            row[i - first] -= eigenvalue / self.size + OFFSET;
            row
        };
        let mut upper = Vec::new();
        let mut eliminations = Vec::new();
        let mut pivot_row = row(0, 0);
        for k in 0..n {
            let mut next = if k + 1 < n { row(k + 1, k) } else { vec![Complex::from(0.0)] };
            let is_exchanged = next[0].norm_sqr() > pivot_row[0].norm_sqr();
            if is_exchanged {
                std::mem::swap(&mut next, &mut pivot_row);
            }
            // The matrix is all but singular, by design.
            if pivot_row[0].norm_sqr() < f64::EPSILON.powi(2) {
                pivot_row[0] = f64::EPSILON.into();
            }
            let multiplier = next[0] / pivot_row[0];
            let rest = next[1..]
                .iter()
                .zip(&pivot_row[1..])
                .map(|(below, above)| below - multiplier * above)
                .collect();
            upper.push(std::mem::replace(&mut pivot_row, rest));
            eliminations.extend((k + 1 < n).then_some((is_exchanged, multiplier)));
        }
        Shifted { upper, eliminations }
    }

    /// A unit eigenvector. `others` are those found for the same eigenvalue. It is perpendicular to them, unless it would
    /// then miss being an eigenvector by more than `resolution` times the matrix's size.
    pub fn vector(&mut self, eigenvalue: Complex<f64>, others: &[&Vector], resolution: f64) -> Vector {
        let shifted = self.shifted(eigenvalue);
        let mut x = Vector::from_fn(self.q.nrows(), |_, _| (self.random.f64() - 0.5).into());
        for _ in 0..ITERATIONS {
            x = shifted.solve(x).normalize();
        }
        let plain = times(&self.q, &x);
        if others.is_empty() {
            return plain;
        }
        let mut own = plain.clone();
        for other in others.iter().chain(others) {
            own -= *other * other.dotc(&own);
        }
        own.normalize_mut();
        let miss = (times(&self.matrix, &own) - &own * eigenvalue).norm();
        if miss <= resolution * self.size { own } else { plain }
    }
}
