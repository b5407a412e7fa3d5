//! How well the data determine the unknowns, from the singular values of the Jacobian at a minimum.

use nalgebra::{DMatrix, DVector};

use super::minimise::gap_weight;
use super::objective::{Guess, Objective, Piece};
use super::step::{Elimination, Weights, eliminate};

/// An unknown is undetermined if its error passes the width of its bounds, or this many times its scale.
const MAX_RELATIVE_ERROR: f64 = 20.0;
/// However narrow the bounds, an error below this share of the value is determined.
const MIN_RELATIVE_RANGE: f64 = 0.01;
/// It keeps the triangle of a node regular where `[initial]` or a constraint leaves a variable without effect.
const RIDGE: f64 = 1e-7;
/// Singular values below this share of the largest are rounding errors.
const ROUNDING: f64 = 1e-13;

pub struct Uncertainty {
    /// By how much a full step of Gauss-Newton would still lower the chi-squared.
    pub remaining_gain: f64,
    /// How far each unknown can move at all.
    pub ranges: DVector<f64>,
    /// The directions that the data do not determine, as columns, in units of `ranges`.
    pub null_space: DMatrix<f64>,
    /// `F` with `F Fᵀ` the covariance within the other directions.
    pub factor: DMatrix<f64>,
    /// `None` for an unknown with a part in the null space.
    pub errors: Vec<Option<f64>>,
    /// As many undetermined unknowns as the null space has dimensions, which fix all the others if they are held.
    pub held: Vec<usize>,
    elimination: Elimination,
    /// Of the variables.
    pub sizes: Vec<f64>,
    /// The Jacobian that is left for the unknowns, in units of `ranges`.
    jacobian: DMatrix<f64>,
}

/// The right singular vectors of a square matrix, as columns, each with its singular value.
fn singular_directions(matrix: DMatrix<f64>) -> Vec<(f64, DVector<f64>)> {
    if matrix.is_empty() {
        return Vec::new();
    }
    let svd = matrix.svd(false, true);
    let rows = svd.v_t.expect("it was asked for");
    svd.singular_values.iter().zip(rows.row_iter()).map(|(&value, row)| (value, row.transpose())).collect()
}

fn from_columns(rows: usize, columns: &[DVector<f64>]) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns.len(), |i, j| columns[j][i])
}

impl Uncertainty {
    pub fn new(objective: &Objective, guess: &Guess, pieces: &[Piece]) -> Self {
        let unknowns = objective.setting.unknowns;
        let m = unknowns.len();
        let sizes = objective.sizes(pieces);
        let weights = Weights { sizes: &sizes, gap: gap_weight(objective), node_damping: RIDGE };
        let elimination = eliminate(objective, guess, pieces, weights);
        let scales = &elimination.scales;
        let ranges = DVector::from_fn(m, |j, _| {
            unknowns[j].width().clamp(MIN_RELATIVE_RANGE * scales[j], MAX_RELATIVE_ERROR * scales[j])
        });
        let jacobian = DMatrix::from_fn(m, m, |i, j| elimination.reduced[(i, j)] * ranges[j] / scales[j]);

        // No step of a linear model is to be trusted further than a scale, or a size.
        let near = Weights { node_damping: 1.0, ..weights };
        let damping: Vec<f64> = (0..m).map(|j| (scales[j] / ranges[j]).max(1.0)).collect();
        let (_, remaining_gain) =
            eliminate(objective, guess, pieces, near).step(objective, guess, &sizes, &damping, 1.0);

        let directions = singular_directions(jacobian.clone());
        let least = directions.iter().map(|(value, _)| ROUNDING * value).fold(1.0, f64::max);
        let mut null = Vec::new();
        let mut determined = Vec::new();
        for (value, direction) in directions {
            if value < least {
                null.push(direction);
            } else {
                determined.push(direction.component_mul(&ranges) / value);
            }
        }
        let null_space = from_columns(m, &null);
        let factor = from_columns(m, &determined);
        let error = |j: usize| {
            let part = null_space.row(j).norm();
            let own = factor.row(j).norm();
            // Moving along the null space from bound to bound changes the unknown by this much.
            let slide = part * ranges[j];
            let is_undetermined = part > 0.1 || (slide > own && slide > 1e-3 * scales[j]);
            (!is_undetermined).then(|| own.hypot(slide))
        };
        let errors: Vec<Option<f64>> = (0..m).map(error).collect();
        let held = held_unknowns(&null_space, &errors);
        Self { remaining_gain, ranges, null_space, factor, errors, held, elimination, sizes, jacobian }
    }

    pub fn rank(&self) -> usize {
        self.factor.ncols()
    }

    pub fn correlations(&self) -> Vec<Vec<Option<f64>>> {
        let correlation = |i: usize, j: usize| {
            let product = self.errors[i]? * self.errors[j]?;
            Some(if i == j {
                1.0
            } else {
                (self.factor.row(i).dot(&self.factor.row(j)) / product).clamp(-1.0, 1.0)
            })
        };
        (0..self.errors.len()).map(|i| (0..self.errors.len()).map(|j| correlation(i, j)).collect()).collect()
    }

    /// The factor of the unknowns' covariance when the [held](Self::held) ones are fixed.
    pub fn factor_with_held(&self) -> DMatrix<f64> {
        let m = self.errors.len();
        let free: Vec<usize> = (0..m).filter(|j| !self.held.contains(j)).collect();
        let mut factor = DMatrix::zeros(m, free.len());
        for (column, (value, direction)) in
            singular_directions(self.jacobian.select_columns(&free)).iter().enumerate()
        {
            for (&j, part) in free.iter().zip(direction) {
                factor[(j, column)] = part * self.ranges[j] / value.max(1.0);
            }
        }
        factor
    }

    /// How the best node of a recording's first segment changes with each column of changes in the unknowns.
    pub fn node_response(&self, segment: usize, changes: &DMatrix<f64>) -> DMatrix<f64> {
        let n = self.sizes.len();
        let mut response = DMatrix::zeros(n, changes.ncols());
        for (column, change) in changes.column_iter().enumerate() {
            let steps = change.iter().zip(&self.elimination.scales).map(|(change, scale)| change / scale);
            let known: Vec<f64> = std::iter::repeat_n(0.0, n).chain(steps).collect();
            for (i, step) in self.elimination.nodes[segment].solve(n, &known, 0.0).into_iter().enumerate() {
                response[(i, column)] = step * self.sizes[i];
            }
        }
        response
    }

    /// The factor of that node's covariance when the unknowns are known.
    pub fn node_factor(&self, segment: usize) -> DMatrix<f64> {
        let n = self.sizes.len();
        let triangle = DMatrix::from_fn(n, n, |i, j| self.elimination.nodes[segment][(i, j)] / self.sizes[j]);
        triangle.solve_upper_triangular(&DMatrix::identity(n, n)).unwrap_or(DMatrix::from_element(
            n,
            n,
            f64::INFINITY,
        ))
    }

    /// How each unknown must follow each held one, for the fit to stay as good. Both are in units of their ranges.
    pub fn following(&self) -> Option<DMatrix<f64>> {
        let of_held = self.null_space.select_rows(&self.held);
        Some(&self.null_space * of_held.is_square().then(|| of_held.try_inverse())??)
    }
}

/// Chooses by Gram-Schmidt, and takes the earliest unknown that has a fair part in what is left of the null space.
fn held_unknowns(null_space: &DMatrix<f64>, errors: &[Option<f64>]) -> Vec<usize> {
    let undetermined = (0..errors.len()).filter(|&j| errors[j].is_none());
    let mut parts: Vec<(usize, DVector<f64>)> =
        undetermined.map(|j| (j, null_space.row(j).transpose())).collect();
    let mut held = Vec::new();
    for _ in 0..null_space.ncols() {
        let largest = parts.iter().map(|(_, part)| part.norm()).fold(0.0, f64::max);
        let Some(chosen) = parts.iter().position(|(_, part)| part.norm() > 0.02 * largest) else { break };
        let (j, part) = parts.remove(chosen);
        let direction = part.normalize();
        for (_, other) in &mut parts {
            *other -= &direction * direction.dot(other);
        }
        held.push(j);
    }
    held
}
