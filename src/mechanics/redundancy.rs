//! Which constraints follow from others, and whether the mass matrix needs their help.

use nalgebra::{DMatrix, DVector};

use super::System;
use super::constraints::ConstraintJacobian;
use super::numeric::{Residuals, complement};
use super::pivoting::{Member, RedundantGroup};
use super::rank::{DEPENDENT, Examiner, Rank, values_with_sizes};
use crate::expr::{Expr, ExprMap, Graph};

/// A number below this may be the cosine of a right angle, times a length.
pub const ROUNDED_ZERO: f64 = 1e-12;

#[derive(Clone, Debug, Default)]
pub struct Redundancy {
    pub groups: Vec<RedundantGroup>,
    /// The value of every symbol where the groups were found.
    point: ExprMap<f64>,
}

/// Why a system's constraints cannot be held.
pub enum ConstraintFault {
    NoSlope(usize),
    /// No state obeys all of these.
    Contradiction(Vec<usize>),
}

impl RedundantGroup {
    pub fn constraints(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.constraint).collect()
    }

    /// Whether a value for each member obeys a relation of their rows. Each comes with the size of its terms.
    fn obeys(&self, relation: &[f64], values: &[(f64, f64)], share_of_terms: f64) -> bool {
        let mut sum = 0.0;
        let mut allowed: f64 = 0.0;
        for ((member, coefficient), (value, size)) in self.members.iter().zip(relation).zip(values) {
            sum += coefficient * member.scale * value;
            allowed = allowed.max(member.scale * (10.0 * DEPENDENT * value.abs() + share_of_terms * size));
        }
        sum.abs() <= allowed * relation.iter().map(|coefficient| coefficient.abs()).sum::<f64>()
    }

    /// Whether the members, whose rows are dependent, also ask for the same positions and the same velocities.
    fn agrees(&self, g: &Graph, system: &System, examiner: &Examiner, point: &ExprMap<f64>) -> bool {
        let mut at_rest = point.clone();
        at_rest.extend(system.state.velocities.iter().map(|&velocity| (velocity, 0.0)));
        let of_members = |residuals: &[Expr]| {
            let chosen: Vec<Expr> = self.members.iter().map(|member| residuals[member.constraint]).collect();
            values_with_sizes(g, &chosen, &at_rest)
        };
        let positions = of_members(&examiner.jacobian.position_residuals);
        let drives = of_members(&examiner.jacobian.velocity_residuals);
        let is_holonomic = |relation: &[f64]| self.is_holonomic(system, relation);
        self.relations.iter().all(|relation| {
            (!is_holonomic(relation) || self.obeys(relation, &positions, DEPENDENT))
                && self.obeys(relation, &drives, DEPENDENT)
        })
    }

    fn is_holonomic(&self, system: &System, relation: &[f64]) -> bool {
        let is_on_velocities = |member: &Member| !system.constraints[member.constraint].is_holonomic;
        !self
            .members
            .iter()
            .zip(relation)
            .any(|(member, part)| is_on_velocities(member) && part.abs() > DEPENDENT)
    }
}

/// For each of the `dependent` rows, the combination of it and the basis that vanishes.
fn relations(rank: &Rank, dependent: &[usize]) -> Vec<DVector<f64>> {
    let rows = rank.rows.columns(0, rank.rows.ncols() - 1);
    let (q, r) = rows.select_rows(&rank.basis).transpose().qr().unpack();
    let mut relations = Vec::new();
    for &k in dependent {
        let mut coefficients = q.transpose() * rows.row(k).transpose();
        r.solve_upper_triangular_mut(&mut coefficients);
        let mut relation = DVector::zeros(rows.nrows());
        relation[k] = -1.0;
        for (&position, &coefficient) in rank.basis.iter().zip(&coefficients) {
            relation[position] = if coefficient.abs() > 1e-9 { coefficient } else { 0.0 };
        }
        relations.push(relation);
    }
    relations
}

/// Constraints are in one group if a chain of relations joins them.
fn groups(rank: &Rank, relations: &[DVector<f64>]) -> Vec<RedundantGroup> {
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for relation in relations {
        let mut joined: Vec<usize> = (0..relation.len()).filter(|&k| relation[k] != 0.0).collect();
        let is_touched = |set: &mut Vec<usize>| set.iter().any(|&k| relation[k] != 0.0);
        joined.extend(sets.extract_if(.., is_touched).flatten());
        joined.sort_unstable();
        joined.dedup();
        sets.push(joined);
    }
    let member = |&constraint: &usize| Member {
        constraint,
        scale: rank.scaling.rows[constraint],
        is_preferred: rank.basis.contains(&constraint),
    };
    let units = &rank.scaling.columns.as_slice()[..rank.rows.ncols() - 1];
    let mut groups = Vec::new();
    for set in sets {
        let own = relations.iter().filter(|relation| set.iter().any(|&k| relation[k] != 0.0));
        groups.push(RedundantGroup {
            members: set.iter().map(member).collect(),
            units: units.to_vec(),
            relations: own.map(|relation| set.iter().map(|&k| relation[k]).collect()).collect(),
        });
    }
    groups
}

fn is_regular(mass: &DMatrix<f64>) -> bool {
    let scale = mass.diagonal().map(|m| if m == 0.0 { 1.0 } else { m.abs().sqrt().recip() });
    complement(&mass.map_with_location(|i, j, entry| scale[i] * entry * scale[j]), 1e-10).1.is_empty()
}

fn matrix_at(g: &Graph, rows: &[Vec<Expr>], point: &ExprMap<f64>) -> DMatrix<f64> {
    DMatrix::from_row_slice(rows.len(), rows[0].len(), &g.values_at(&rows.concat(), |symbol| point[&symbol]))
}

impl System {
    /// A state near `point` that obeys the holonomic constraints if any does, and is special in no other way.
    fn ordinary_state(&self, g: &Graph, jacobian: &ConstraintJacobian, point: &ExprMap<f64>) -> ExprMap<f64> {
        let state = &self.state;
        let mut random = fastrand::Rng::with_seed(0);
        let mut near = point.clone();
        let size = state.coordinates.iter().map(|q| point[q].abs()).fold(0.0, f64::max);
        let size = if size > 0.0 { size } else { 1.0 };
        for symbol in state.components().into_iter().chain([state.time]) {
            near.insert(symbol, point[&symbol] + 0.05 * size * (0.2 + random.f64()));
        }
        let start =
            DVector::from_iterator(state.coordinates.len(), state.coordinates.iter().map(|q| near[q]));
        let (end, _) = Residuals::new(g, &jacobian.position_residuals, &state.coordinates, &near)
            .descend(&start, &start.map(|_| size));
        near.extend(state.coordinates.iter().copied().zip(end.iter().copied()));
        near
    }

    /// Makes a plain zero of each constraint that holds identically, as the third one of a planar loop does. With
    /// `has_frames`, constraints may hold what rounding has left of turns through right angles.
    pub fn clear_identities(
        &mut self,
        g: &Graph,
        fixed: &ExprMap<Expr>,
        point: &ExprMap<f64>,
        has_frames: bool,
    ) {
        let rows = ConstraintJacobian::stated(g, self).rows;
        let slopes: Vec<Vec<(f64, f64)>> = rows.iter().map(|row| values_with_sizes(g, row, point)).collect();
        let steepest = slopes.iter().flatten().map(|(slope, _)| slope.abs()).fold(0.0, f64::max);
        for (k, row) in slopes.iter().enumerate() {
            if !row.iter().all(|(slope, size)| slope.abs() <= ROUNDED_ZERO * size.max(steepest)) {
                continue;
            }
            let mut value = g.substitute(self.constraints[k].value, fixed);
            if has_frames {
                let parts = g.reachable(&[value]).into_iter().map(|(part, _)| part);
                let tiny =
                    parts.filter(|&part| g.value(part).is_some_and(|number| number.abs() < ROUNDED_ZERO));
                value = g.substitute(value, &tiny.map(|part| (part, g.number(0.0))).collect());
            }
            if self.vanishes(g, value) {
                self.constraints[k].value = g.number(0.0);
            }
        }
    }

    /// Finds the constraints that follow from others, near the first of the `starts` that obeys them all, or else near the
    /// `typical` one. A contradiction among constraints that hold a `varied` input is left to each trajectory's start.
    pub fn find_redundancy(
        &self,
        g: &Graph,
        typical: &ExprMap<f64>,
        starts: impl Iterator<Item = ExprMap<f64>>,
        varied: &[Expr],
    ) -> Result<Redundancy, ConstraintFault> {
        let examiner = Examiner::new(g, self);
        let residuals =
            [&examiner.jacobian.position_residuals[..], &examiner.jacobian.velocity_residuals].concat();
        let start =
            std::iter::once(typical.clone()).chain(starts).find(|start| examiner.obeys(start, &residuals));
        let mut dependent: Vec<usize> =
            (0..self.constraints.len()).filter(|&k| !g.is_zero(self.constraints[k].value)).collect();
        let Some(rank) = examiner.deficient_rank(start.as_ref().unwrap_or(typical), dependent.len()) else {
            return Ok(Redundancy::default());
        };
        dependent.retain(|k| !rank.basis.contains(k));
        let n = self.state.coordinates.len();
        if let Some(&k) = dependent.iter().find(|&&k| rank.rows.row(k).columns(0, n).norm() <= DEPENDENT) {
            return Err(ConstraintFault::NoSlope(k));
        }
        let mut agreeing = Vec::new();
        for group in groups(&rank, &relations(&rank, &dependent)) {
            let values: Vec<Expr> = group.constraints().iter().map(|&k| self.constraints[k].value).collect();
            if group.agrees(g, self, &examiner, &rank.point) {
                agreeing.push(group);
            } else if !g.depends_on(&values, varied) {
                return Err(ConstraintFault::Contradiction(group.constraints()));
            }
        }
        Ok(Redundancy { groups: agreeing, point: rank.point })
    }

    /// Redundant constraints that would contradict each other after a change of the inputs. `slope` differentiates an
    /// expression by that change.
    pub fn constraints_parted_by(&self, g: &Graph, slope: impl Fn(Expr) -> Expr) -> Option<Vec<usize>> {
        let is_parted = |group: &&RedundantGroup| {
            let slopes: Vec<Expr> =
                group.constraints().iter().map(|&k| slope(self.constraints[k].value)).collect();
            let slopes = values_with_sizes(g, &slopes, &self.redundancy.point);
            let mut relations = group.relations.iter();
            relations
                .any(|relation| group.is_holonomic(self, relation) && !group.obeys(relation, &slopes, 1e-9))
        };
        self.redundancy.groups.iter().find(is_parted).map(RedundantGroup::constraints)
    }

    /// Where M is singular, as with a massless pulley, gives each constraint an inertia of about the system's own.
    pub fn regularize(&mut self, g: &Graph, point: &ExprMap<f64>) {
        let equations = self.equations(g);
        let jacobian = ConstraintJacobian::stated(g, self);
        let is_constant = g.dependents(&equations.mass.concat(), &self.state.moving()).is_empty();
        if is_constant && is_regular(&matrix_at(g, &equations.mass, point)) {
            return;
        }
        let state = self.ordinary_state(g, &jacobian, point);
        let mass = matrix_at(g, &equations.mass, &state);
        if is_regular(&mass) {
            return;
        }
        let rows = matrix_at(g, &jacobian.rows, &state);
        for (constraint, row) in self.constraints.iter_mut().zip(rows.row_iter()) {
            let inertia = mass.trace() / mass.nrows() as f64 / row.norm_squared();
            if g.is_zero(constraint.inertia) && inertia.is_finite() {
                constraint.inertia = g.number(inertia);
            }
        }
    }
}
