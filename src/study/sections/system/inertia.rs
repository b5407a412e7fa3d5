//! A body's inertia: three principal moments or a tensor, and whether a body could have it.

use nalgebra::Matrix3;

use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::mechanics::{Matrix, Space};
use crate::problem::Requirement;
use crate::study::scope::Scope;

/// Makers round their figures, so a body on the edge of the possible, such as a flat plate, may seem past it.
const SLACK: f64 = 1e-6;

pub struct Tensor {
    pub matrix: Matrix,
    /// That no varied moment is negative.
    pub requirements: Vec<Requirement>,
    /// That no body could have it.
    pub warning: Option<String>,
}

impl Tensor {
    /// `entry` reads each number. A file that the user did not write is trusted: even a negative moment in it gets
    /// only the warning.
    pub fn read<'s>(
        scope: Scope<'s>,
        item: &Item,
        entry: fn(&Scope<'s>, &Item) -> Result<Expr>,
        is_trusted: bool,
    ) -> Result<Self> {
        let Ok(rows @ [first, second, third]) = item.array() else {
            return Err(item.expected("three principal moments, or a 3x3 tensor"));
        };
        let matrix: Matrix = if first.is_array() {
            [scope.array(first, entry)?, scope.array(second, entry)?, scope.array(third, entry)?]
        } else {
            Space(scope.graph).diagonal(scope.array(item, entry)?)
        };
        let values = typical_values(scope, &matrix);
        let mut requirements = Vec::new();
        for (i, row) in rows.iter().enumerate() {
            if !is_trusted {
                requirements.extend(scope.non_negative(row, "a moment of inertia", matrix[i][i])?);
            }
            let j = (i + 1) % 3;
            if (values[(i, j)] - values[(j, i)]).abs() > 1e-12 * values[(i, j)].abs() {
                let [a, b] = [i + 1, j + 1];
                return Err(item.error(format!(
                    "an inertia tensor is symmetric, but entries {a},{b} and {b},{a} differ"
                )));
            }
        }
        Ok(Self { matrix, requirements, warning: why_unphysical(values).map(|why| item.describe(&why)) })
    }
}

/// The tensor of a typical trajectory, at a random state.
fn typical_values(scope: Scope, matrix: &Matrix) -> Matrix3<f64> {
    let mut point = scope.ensemble.typical(scope.graph);
    let mut random = fastrand::Rng::with_seed(0);
    for symbol in scope.state.moving() {
        point.insert(symbol, random.f64());
    }
    Matrix3::from_row_slice(&scope.graph.values_at(matrix.as_flattened(), |symbol| point[&symbol]))
}

/// The principal moments of a body obey the triangle inequality.
fn why_unphysical(tensor: Matrix3<f64>) -> Option<String> {
    if !tensor.iter().all(|entry| entry.is_finite()) {
        return None;
    }
    let mut moments: [f64; 3] = tensor.try_symmetric_eigen(f64::EPSILON, 1000)?.eigenvalues.into();
    moments.sort_by(f64::total_cmp);
    let [a, b, c] = moments;
    if a + b >= c * (1.0 - SLACK) {
        return None;
    }
    let fault = if a < -SLACK * c { "one is negative" } else { "one exceeds the sum of the others" };
    Some(format!(
        "this inertia is unphysical: its principal moments are {a:.3e}, {b:.3e} and {c:.3e}, and {fault}"
    ))
}
