//! The rank of the constraints at a state near the start, in numbers. Nothing here depends on the units.

use nalgebra::{DMatrix, DVector};

use super::numeric::{Residuals, complement};
use super::{ConstraintJacobian, System};
use crate::expr::{Expr, ExprMap, Graph, Partials, rounding_bounds};

/// A scaled row that is this near the span of others depends on them. Lengths that are typed with 7 digits still agree.
pub const DEPENDENT: f64 = 1e-5;
/// [`rounding_bounds`] gives errors for f32. A value below this multiple of its bound is not scaled up to 1, since it may
/// be what rounding has left of a zero.
const NOISE: f64 = 100.0;
/// A move away from a special pose changes the scaled rows by at least this.
const MOVE: f64 = 3e-3;

/// `[A | b]` at one state, a row for each constraint.
pub struct Slopes {
    pub values: DMatrix<f64>,
    /// The size of each value, or of its noise if that is more.
    pub sizes: DMatrix<f64>,
}

/// Factors that make the largest size in each row of A, and in each column, 1.
pub struct Scaling {
    pub rows: DVector<f64>,
    /// For each coordinate, and last for time.
    pub columns: DVector<f64>,
}

impl Scaling {
    fn apply(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        matrix.map_with_location(|k, j, value| self.rows[k] * value * self.columns[j])
    }
}

/// The constraints at one state.
pub struct Rank {
    pub point: ExprMap<f64>,
    pub scaling: Scaling,
    /// `[A | b]`, scaled.
    pub rows: DMatrix<f64>,
    /// Independent rows of A that span the others, holonomic ones first.
    pub basis: Vec<usize>,
}

pub struct Examiner<'a> {
    g: &'a Graph,
    system: &'a System,
    pub jacobian: ConstraintJacobian,
    /// The diagonal of M.
    masses: Vec<Expr>,
}

/// Each root's value, and the size that its rounding error is in proportion to.
pub fn values_with_sizes(g: &Graph, roots: &[Expr], point: &ExprMap<f64>) -> Vec<(f64, f64)> {
    let bounds = rounding_bounds(g, roots, |symbol| point[&symbol]);
    bounds.into_iter().map(|(value, bound)| (value, bound / f64::from(f32::EPSILON))).collect()
}

impl<'a> Examiner<'a> {
    pub fn new(g: &'a Graph, system: &'a System) -> Self {
        let jacobian = ConstraintJacobian::stated(g, system);
        // The simplifier orders terms by their age, so the positions' slopes are made before the equations.
        let residuals = Partials::new(g, &jacobian.position_residuals);
        for &coordinate in &system.state.coordinates {
            residuals.by(coordinate);
        }
        let mass = system.equations(g).mass;
        Self { g, system, jacobian, masses: (0..mass.len()).map(|j| mass[j][j]).collect() }
    }

    pub fn slopes(&self, point: &ExprMap<f64>) -> Slopes {
        let velocities = &self.system.state.velocities;
        let mut entries = Vec::new();
        for (row, &residual) in self.jacobian.rows.iter().zip(&self.jacobian.velocity_residuals) {
            entries.extend(row);
            entries.push(residual);
        }
        let at_rest = |symbol| if velocities.contains(&symbol) { 0.0 } else { point[&symbol] };
        let bounds = rounding_bounds(self.g, &entries, at_rest);
        let count = self.jacobian.rows.len();
        let width = velocities.len() + 1;
        let sizes = bounds.iter().map(|(value, bound)| value.abs().max(NOISE * bound));
        Slopes {
            values: DMatrix::from_row_iterator(count, width, bounds.iter().map(|&(value, _)| value)),
            sizes: DMatrix::from_row_iterator(count, width, sizes),
        }
    }

    /// The mass matrix tells how lengths compare with angles.
    fn scaling(&self, sizes: &DMatrix<f64>, point: &ExprMap<f64>) -> Scaling {
        let n = self.masses.len();
        let inverse = |size: f64| if size.is_normal() { size.recip() } else { 1.0 };
        let masses = self.g.values_at(&self.masses, |symbol| point[&symbol]);
        let columns = masses.iter().map(|mass| inverse(mass.abs().sqrt())).chain([1.0]);
        let mut scaling = Scaling {
            rows: DVector::repeat(sizes.nrows(), 1.0),
            columns: DVector::from_iterator(n + 1, columns),
        };
        let weighted = scaling.apply(sizes);
        scaling.rows = DVector::from_fn(sizes.nrows(), |k, _| inverse(weighted.row(k).columns(0, n).amax()));
        let weighted = scaling.apply(sizes);
        for (j, unit) in scaling.columns.iter_mut().enumerate() {
            *unit *= inverse(weighted.column(j).amax());
        }
        scaling
    }

    /// Gram-Schmidt with pivoting. `nearby` are the sizes at another state, which show a slope that vanishes only on the
    /// constraint itself.
    fn rank(&self, point: ExprMap<f64>, nearby: Option<DMatrix<f64>>) -> Rank {
        let Slopes { values, mut sizes } = self.slopes(&point);
        if let Some(nearby) = nearby {
            sizes = sizes.sup(&nearby);
        }
        let scaling = self.scaling(&sizes, &point);
        let rows = scaling.apply(&values);
        let mut remainders = rows.columns(0, self.masses.len()).into_owned();
        let mut basis = Vec::new();
        for is_holonomic in [true, false] {
            loop {
                let length = |k: usize| remainders.row(k).norm();
                let candidates = (0..rows.nrows()).filter(|&k| {
                    self.system.constraints[k].is_holonomic == is_holonomic && length(k) > DEPENDENT
                });
                let Some(pivot) = candidates.max_by(|&a, &b| length(a).total_cmp(&length(b))) else { break };
                let direction = remainders.row(pivot).normalize();
                remainders -= &remainders * direction.transpose() * &direction;
                basis.push(pivot);
            }
        }
        Rank { point, scaling, rows, basis }
    }

    /// The state near `point` that obeys the holonomic constraints, if any does.
    fn projected(&self, point: &ExprMap<f64>) -> ExprMap<f64> {
        let coordinates = &self.system.state.coordinates;
        let start = DVector::from_iterator(coordinates.len(), coordinates.iter().map(|q| point[q]));
        let equations = &self.jacobian.position_residuals;
        let mut residuals = Residuals::new(self.g, equations, coordinates, point);
        let mut projected = point.clone();
        // Near redundant constraints Newton's method crawls, unless it ignores the direction in which they become
        // dependent. From far off, long steps can turn an angle round and round.
        for (negligible, share) in [(100.0 * DEPENDENT, 1.0), (100.0 * DEPENDENT, 0.1), (DEPENDENT, 1.0)] {
            residuals.negligible = negligible;
            let reach = share * start.amax().max(1.0);
            let (end, _) = residuals.descend(&start, &start.map(|_| reach));
            projected.extend(coordinates.iter().copied().zip(end.iter().copied()));
            if self.obeys(&projected, equations) {
                break;
            }
        }
        projected
    }

    /// `from`, moved in the coordinates and time by a scaled step.
    fn shifted(&self, from: &Rank, step: &DVector<f64>) -> ExprMap<f64> {
        let state = &self.system.state;
        let mut point = from.point.clone();
        for (j, symbol) in state.coordinates.iter().chain([&state.time]).enumerate() {
            point.insert(*symbol, from.point[symbol] + from.scaling.columns[j] * step[j]);
        }
        point
    }

    /// A short way from `from`, along the allowed motion that is nearest `wish`. Constraints on velocities may be
    /// dependent only on the poses that the start can reach, so this is a step of the midpoint rule.
    fn moved(&self, from: &Rank, wish: &DVector<f64>) -> Option<ExprMap<f64>> {
        let rows_after =
            |step: &DVector<f64>| from.scaling.apply(&self.slopes(&self.shifted(from, step)).values);
        let allowed = |rows: &DMatrix<f64>| {
            let free = complement(&rows.select_rows(&from.basis), 0.0).0;
            free.iter().fold(wish * 0.0, |sum, unit| sum + unit * unit.dot(wish))
        };
        let direction = allowed(&from.rows);
        if direction.norm() < DEPENDENT {
            return None;
        }
        let mut lengths = (-60..60).map(|exponent| 4f64.powi(exponent));
        let length =
            lengths.find(|&length| (rows_after(&(&direction * length)) - &from.rows).amax() > MOVE)?;
        let middle = rows_after(&(direction * (length / 2.0)));
        middle.sum().is_finite().then(|| self.shifted(from, &(allowed(&middle) * length)))
    }

    /// Whether a state obeys the constraints, as nearly as a start must.
    pub fn obeys(&self, point: &ExprMap<f64>, residuals: &[Expr]) -> bool {
        values_with_sizes(self.g, residuals, point)
            .iter()
            .all(|(value, size)| value.abs() <= DEPENDENT * size)
    }

    /// The rank along the motion from `start`, which may itself be a singular pose. `None` if that rank is `full`, or if
    /// the slopes are not numbers.
    pub fn deficient_rank(&self, start: &ExprMap<f64>, full: usize) -> Option<Rank> {
        let n = self.masses.len();
        let mut random = fastrand::Rng::with_seed(0);
        let in_space = DVector::from_fn(n + 1, |j, _| if j < n { 0.2 + random.f64() } else { 0.0 });
        let in_time = DVector::from_fn(n + 1, |j, _| f64::from(j == n));
        let is_deficient = |rank: &Rank| rank.basis.len() < full && rank.rows.sum().is_finite();
        let mut rank = Some(self.rank(self.projected(start), None)).filter(is_deficient)?;
        let mut nearby: Option<DMatrix<f64>> = None;
        for wish in [in_space, in_time] {
            let Some(moved) = self.moved(&rank, &wish) else { continue };
            if nearby.is_none() && self.obeys(&rank.point, &self.jacobian.position_residuals) {
                nearby = Some(self.slopes(&moved).sizes);
            }
            rank = Some(self.rank(self.projected(&moved), nearby.clone())).filter(is_deficient)?;
        }
        Some(rank)
    }
}
