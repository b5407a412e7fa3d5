//! The linear equations of multiple shooting, reduced to those of the first node.
//!
//! The other nodes are eliminated by orthogonal transformations (Wright, 1992). A product of the Jacobians would lose
//! as many digits as the cycle's largest multiplier has.

use nalgebra::{DMatrix, DVector};

use super::Linearisation;
use super::cycle::Displacement;

/// Both parts act on a vector of the first node's change, the parameter's change, and 1.
pub struct Condensed {
    /// Gives each node's change.
    changes: Vec<DMatrix<f64>>,
    /// Gives zero if the cycle closes.
    closing: DMatrix<f64>,
}

/// A step of Newton's method.
pub struct Step {
    pub change: Displacement,
    /// The smallest singular value of the equations that gave it.
    pub firmness: f64,
}

impl Condensed {
    pub fn new(linearisation: &Linearisation) -> Option<Self> {
        let Linearisation { residuals, jacobians, by_parameter, .. } = linearisation;
        let n = residuals.nrows();
        let minus_identity = -DMatrix::<f64>::identity(n, n);
        // The equations so far say `on_node * change[k] + on_first * vector = 0`.
        let mut on_node = minus_identity.clone();
        let mut on_first = DMatrix::zeros(n, n + 2);
        on_first.columns_mut(0, n).copy_from(&jacobians[0]);
        on_first.set_column(n, &by_parameter.column(0));
        on_first.set_column(n + 1, &residuals.column(0));

        let mut eliminated = Vec::with_capacity(jacobians.len());
        for (k, jacobian) in jacobians.iter().enumerate().skip(1) {
            let mut pivots = DMatrix::zeros(2 * n, n);
            pivots.rows_mut(0, n).copy_from(&on_node);
            pivots.rows_mut(n, n).copy_from(jacobian);
            let mut others = DMatrix::zeros(2 * n, 2 * n + 2);
            others.view_mut((0, n), (n, n + 2)).copy_from(&on_first);
            others.view_mut((n, 0), (n, n)).copy_from(&minus_identity);
            others.view_mut((n, 2 * n), (n, 1)).copy_from(&by_parameter.column(k));
            others.view_mut((n, 2 * n + 1), (n, 1)).copy_from(&residuals.column(k));
            let factors = pivots.qr();
            factors.q_tr_mul(&mut others);
            on_node.copy_from(&others.view((n, 0), (n, n)));
            on_first.copy_from(&others.view((n, n), (n, n + 2)));
            eliminated.push((factors.unpack_r(), others));
        }

        let first = DMatrix::identity(n, n + 2);
        let closing = on_first + on_node * &first;
        let mut changes = vec![first];
        for (triangle, others) in eliminated.iter().rev() {
            let next = &changes[changes.len() - 1];
            let mut change = -(others.view((0, 0), (n, n)) * next + others.view((0, n), (n, n + 2)));
            triangle.solve_upper_triangular_mut(&mut change).then_some(())?;
            changes.push(change);
        }
        changes[1..].reverse();
        closing.iter().all(|entry| entry.is_finite()).then_some(Self { changes, closing })
    }

    fn displacement(&self, unknowns: &[f64], constant: f64) -> Displacement {
        let n = self.closing.nrows();
        let mut vector = DVector::zeros(n + 2);
        vector.as_mut_slice()[..unknowns.len()].copy_from_slice(unknowns);
        vector[n + 1] = constant;
        let mut nodes = DMatrix::zeros(n, self.changes.len());
        for (mut node, change) in nodes.column_iter_mut().zip(&self.changes) {
            node.gemv(1.0, change, &vector, 0.0);
        }
        Displacement { nodes, parameter: vector[n] }
    }

    /// The step is perpendicular to `normal`, or else keeps the parameter.
    ///
    /// Directions with singular values below `damping` are left nearly alone (Levenberg-Marquardt), so the step also
    /// leads to a solution that is not isolated.
    pub fn step(&self, normal: Option<&Displacement>, damping: f64) -> Option<Step> {
        let n = self.closing.nrows();
        let unknowns = n + usize::from(normal.is_some());
        let mut equations = self.closing.clone().resize_vertically(unknowns, 0.0);
        if let Some(normal) = normal {
            equations[(n, n)] = normal.parameter;
            for (node, change) in normal.nodes.column_iter().zip(&self.changes) {
                let mut row = equations.row_mut(n);
                row += node.transpose() * change / self.changes.len() as f64;
            }
        }
        let svd = equations.columns(0, unknowns).into_owned().try_svd(true, true, f64::EPSILON, 1000)?;
        let mut parts = svd.u?.tr_mul(&equations.column(n + 1));
        for (part, &value) in parts.iter_mut().zip(&svd.singular_values) {
            *part *= -value / (value * value + damping * damping).max(f64::MIN_POSITIVE);
        }
        let change = self.displacement(svd.v_t?.tr_mul(&parts).as_slice(), 1.0);
        change.length().is_finite().then(|| Step { change, firmness: svd.singular_values.min() })
    }

    /// The two changes of length 1 that do the least to the residuals, the least first. That one is a branch's tangent.
    pub fn softest_directions(&self) -> Option<[Displacement; 2]> {
        let n = self.closing.nrows();
        let square = self.closing.columns(0, n + 1).into_owned().resize_vertically(n + 1, 0.0);
        let directions = square.try_svd(false, true, f64::EPSILON, 1000)?.v_t?.transpose();
        Some([n, n - 1].map(|k| self.displacement(directions.column(k).as_slice(), 0.0).unit()))
    }
}
