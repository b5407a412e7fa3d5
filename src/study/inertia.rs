//! A body's inertia: three principal values or a tensor, and whether a body could have it.

use std::array::from_fn;

use nalgebra::Matrix3;

use super::document::Item;
use super::findings::Findings;
use super::names::Names;
use crate::error::Result;
use crate::expr::Expr;
use crate::mechanics::{Matrix, Space};

/// Makers round their figures, so a body on the edge of the possible, such as a flat plate, may seem past it.
const SLACK: f64 = 1e-6;

/// A file that the user did not write is trusted: even a negative moment in it is only a warning.
pub fn read<'d>(
    names: &Names<'d>,
    item: &Item,
    entry: fn(&Names<'d>, &Item) -> Result<Expr>,
    is_trusted: bool,
    findings: &mut Findings,
) -> Result<Matrix> {
    let g = names.graph;
    let rows = item.array().ok().filter(|rows| rows.len() == 3);
    let rows = rows.ok_or_else(|| item.expected("three principal moments, or a 3x3 tensor"))?;
    let tensor: Matrix = if rows[0].array().is_ok() {
        let row = |k: usize| names.array(&rows[k], entry);
        [row(0)?, row(1)?, row(2)?]
    } else {
        Space(g).diagonal(names.array(item, entry)?)
    };
    let (mut point, mut random) = (names.ensemble.typical(g), fastrand::Rng::with_seed(0));
    point.extend(names.state.moving().into_iter().map(|symbol| (symbol, random.f64())));
    let values = g.values_at(tensor.as_flattened(), |symbol| point[&symbol]);
    let values: [[f64; 3]; 3] = from_fn(|i| from_fn(|j| values[3 * i + j]));
    for (i, row) in rows.iter().enumerate() {
        if !is_trusted {
            findings.not_negative(names, row, "a moment of inertia", tensor[i][i])?;
        }
        let j = (i + 1) % 3;
        if (values[i][j] - values[j][i]).abs() > 1e-12 * values[i][j].abs() {
            let (a, b) = (i + 1, j + 1);
            return Err(
                item.error(format!("an inertia tensor is symmetric, but entries {a},{b} and {b},{a} differ"))
            );
        }
    }
    findings.warnings.extend(why_unphysical(&values).map(|why| item.describe(&why)));
    Ok(tensor)
}

fn why_unphysical(tensor: &[[f64; 3]; 3]) -> Option<String> {
    let matrix = Matrix3::from_fn(|i, j| tensor[i][j]);
    let finite = matrix.iter().all(|entry| entry.is_finite()).then_some(matrix)?;
    let mut moments: [f64; 3] = finite.try_symmetric_eigen(f64::EPSILON, 1000)?.eigenvalues.into();
    moments.sort_by(f64::total_cmp);
    let [a, b, c] = moments;
    let fault = if a < -SLACK * c { "one is negative" } else { "one exceeds the sum of the others" };
    let why = || {
        format!(
            "this inertia is unphysical: its principal moments are {a:.3e}, {b:.3e} and {c:.3e}, and {fault}"
        )
    };
    (a + b < c * (1.0 - SLACK)).then(why)
}
