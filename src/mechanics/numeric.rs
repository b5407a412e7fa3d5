//! Equations as numbers, for what cannot be done in the graph: finding roots, ranks and eigenvalues.

use nalgebra::{Complex, DMatrix, DVector};

use crate::expr::{Evaluator, Expr, ExprMap, Graph, Partials};

const MAX_ITERATIONS: usize = 200;
/// A singular value this far below the largest counts as zero.
pub const NEGLIGIBLE: f64 = 1e-9;

/// Multipliers further apart than this are never taken for one.
pub const MAX_SPLIT: f64 = 1e-3;

/// A matrix with more columns than this gets quicker methods than the surest.
pub const LARGE: usize = 120;

/// Some expressions and their Jacobian, as functions of some unknowns.
pub struct Residuals {
    evaluator: Evaluator,
    known: Vec<f64>,
    count: usize,
    /// Steps ignore a direction whose singular value, in the scaled Jacobian, is below this.
    pub negligible: f64,
}

impl Residuals {
    /// `known` has the value of every other symbol.
    pub fn new(g: &Graph, roots: &[Expr], unknowns: &[Expr], known: &ExprMap<f64>) -> Self {
        let partials = Partials::new(g, roots);
        let columns = unknowns.iter().flat_map(|&unknown| partials.by(unknown));
        let outputs: Vec<Expr> = roots.iter().copied().chain(columns).collect();
        let others: Vec<Expr> =
            g.symbols_in(&outputs).into_iter().filter(|s| !unknowns.contains(s)).collect();
        Self {
            evaluator: Evaluator::new(g, &[unknowns, &others].concat(), &outputs),
            known: others.iter().map(|symbol| known[symbol]).collect(),
            count: roots.len(),
            negligible: NEGLIGIBLE,
        }
    }

    /// The values and the Jacobian, if all are finite.
    pub fn at(&mut self, x: &DVector<f64>) -> Option<(DVector<f64>, DMatrix<f64>)> {
        self.evaluator.evaluate(&[x.as_slice(), &self.known].concat());
        let outputs: Vec<f64> = self.evaluator.outputs().collect();
        let (values, columns) = outputs.split_at(self.count);
        let is_finite = outputs.iter().all(|value| value.is_finite());
        is_finite.then(|| {
            (DVector::from_column_slice(values), DMatrix::from_column_slice(self.count, x.len(), columns))
        })
    }

    /// Gauss-Newton steps, in which no unknown moves further than its `reach`. Returns where they
    /// end, and whether that is a root. Nothing else here depends on the units.
    pub fn descend(&mut self, start: &DVector<f64>, reach: &DVector<f64>) -> (DVector<f64>, bool) {
        let mut x = start.clone();
        let mut is_root = false;
        for _ in 0..MAX_ITERATIONS {
            let Some((mut values, mut jacobian)) = self.at(&x) else { return (x, false) };
            let allowed = jacobian.abs() * x.abs().sup(&start.abs()) * 1e-11;
            is_root = values.iter().zip(&allowed).all(|(value, allowed)| value.abs() <= *allowed);
            let mut units = DVector::repeat(x.len(), 1.0);
            // Rows and columns are scaled in turn towards a largest entry of 1 (Ruiz, 2001).
            let factor = |largest: f64| if largest > 0.0 { largest.sqrt().recip() } else { 1.0 };
            for _ in 0..8 {
                for (value, mut row) in values.iter_mut().zip(jacobian.row_iter_mut()) {
                    *value *= factor(row.amax());
                    row *= factor(row.amax());
                }
                for (unit, mut column) in units.iter_mut().zip(jacobian.column_iter_mut()) {
                    *unit *= factor(column.amax());
                    column *= factor(column.amax());
                }
            }
            let step = by_elimination(&jacobian, &values).or_else(|| {
                jacobian.try_svd(true, true, f64::EPSILON, 10_000)?.solve(&values, self.negligible).ok()
            });
            let Some(step) =
                step.map(|step| step.component_mul(&units)).filter(|step| step.sum().is_finite())
            else {
                break;
            };
            x -= &step / step.component_div(reach).amax().max(1.0);
            if is_root || step.amax() == 0.0 {
                break;
            }
        }
        (x, is_root)
    }
}

/// The shortest solution, if the matrix is large and its rows are far from dependent. Rows and columns have been scaled.
fn by_elimination(matrix: &DMatrix<f64>, right: &DVector<f64>) -> Option<DVector<f64>> {
    if matrix.ncols() <= LARGE {
        return None;
    }
    if matrix.is_square() {
        let factors = matrix.clone().lu();
        return factors.solve(right).filter(|_| factors.u().diagonal().amin() > 1e-6);
    }
    let mut products = matrix * matrix.transpose();
    // A row of zeros asks for no change.
    products.set_diagonal(&products.diagonal().map(|square| if square == 0.0 { 1.0 } else { square }));
    let factors = products.cholesky().filter(|factors| factors.l_dirty().diagonal().amin() > 1e-2)?;
    Some(matrix.tr_mul(&factors.solve(right)))
}

/// An orthonormal basis of what is perpendicular to these rows, and the rows that follow from earlier ones.
pub fn complement(rows: &DMatrix<f64>, tolerance: f64) -> (Vec<DVector<f64>>, Vec<usize>) {
    let mut basis = Vec::<DVector<f64>>::new();
    let mut dependent = Vec::new();
    // Twice, because once leaves a part along the basis that is as large as a small remainder.
    let remainder = |basis: &[DVector<f64>], v: DVector<f64>| {
        basis.iter().chain(basis).fold(v, |mut rest, unit| {
            rest.axpy(-unit.dot(&rest), unit, 1.0);
            rest
        })
    };
    for (k, row) in rows.row_iter().enumerate() {
        let rest = remainder(&basis, row.transpose());
        if rest.norm() > tolerance * row.norm() { basis.push(rest.normalize()) } else { dependent.push(k) }
    }
    let rank = basis.len();
    let n = rows.ncols();
    while basis.len() < n {
        let mut tried = 0..n;
        if n > LARGE {
            // The axis that has least of its length along the basis leaves the longest remainder.
            let covered = basis.iter().fold(DVector::zeros(n), |sum, unit| sum + unit.component_mul(unit));
            tried = covered.imin()..covered.imin() + 1;
        }
        let axes = tried.map(|k| remainder(&basis, DVector::from_fn(n, |i, _| f64::from(i == k))));
        basis.extend(axes.max_by(|a, b| a.norm().total_cmp(&b.norm())).map(|rest| rest.normalize()));
    }
    (basis.split_off(rank), dependent)
}

/// The eigenvalues, and the size that their errors are relative to.
pub fn eigenvalues(matrix: &DMatrix<f64>) -> Option<(Vec<Complex<f64>>, f64)> {
    let n = matrix.nrows();
    let mut balanced = matrix.clone();
    nalgebra::linalg::balancing::balance_parlett_reinsch(&mut balanced);
    // The QR iteration can cycle on the symmetric spectrum of a conservative system; a shift breaks that.
    let shift = 0.37 * balanced.amax();
    let shifted = balanced + DMatrix::identity(n, n) * shift;
    // Among eigenvalues that are equal but for rounding, it may never get below one rounding error.
    let schur = [1.0, 16.0, 256.0]
        .iter()
        .find_map(|errors| shifted.clone().try_schur(errors * f64::EPSILON, 100_000))?;
    Some((schur.complex_eigenvalues().iter().map(|value| value - shift).collect(), shift))
}

/// The eigenvalues of a matrix whose relative error is `accuracy`, as Floquet multipliers.
///
/// An error ε splits a double multiplier with one eigenvector by √ε, which could carry one half out of the unit circle.
/// Their mean is as accurate as the matrix, so such halves are given as that.
pub fn monodromy_eigenvalues(matrix: &DMatrix<f64>, accuracy: f64) -> Option<Vec<Complex<f64>>> {
    let size = matrix.amax();
    if !size.is_finite() {
        return None;
    } else if matrix.nrows() == 1 || size == 0.0 {
        return Some(matrix.diagonal().iter().map(|&value| Complex::from(value)).collect());
    }
    let values: Vec<Complex<f64>> =
        eigenvalues(&(matrix / size))?.0.iter().map(|value| value * size).collect();
    let split = (4.0 * size * accuracy.sqrt()).min(MAX_SPLIT);
    let merged = |value: &Complex<f64>| {
        let is_twin = |other: &Complex<f64>| (other - value).norm_sqr() <= split * split;
        let is_neutral = (value.norm_sqr().sqrt() - 1.0).abs() <= split;
        let twins: Vec<_> = values.iter().copied().filter(is_twin).collect();
        if is_neutral { twins.iter().sum::<Complex<f64>>() / twins.len() as f64 } else { *value }
    };
    Some(values.iter().map(merged).collect())
}
