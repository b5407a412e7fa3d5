//! Makes the equations as cheap as an expert would, without giving up digits for it.

use std::f64::consts::{FRAC_PI_2, PI};

use super::constraints::{ConstraintJacobian, Motion, Projection, Solver};
use super::{Equations, System};
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Simplifier, rounding_bounds, share_angles};

/// A cheaper form may have this many times the rounding error of the form as derived.
const TOLERATED_LOSS: f64 = 8.0;
const PROBES: usize = 12;

pub struct Streamliner<'a> {
    graph: &'a Graph,
    pub(super) system: &'a System,
    moving: ExprSet,
    /// A typical value of each parameter that is still a symbol.
    typical: &'a ExprMap<f64>,
    simplifiers: [Simplifier<'a>; 2],
}

impl<'a> Streamliner<'a> {
    pub fn new(graph: &'a Graph, system: &'a System, typical: &'a ExprMap<f64>) -> Self {
        let moving = system.state.moving();
        // Sums of velocities are cheaper kept whole, unless their products cancel: try both.
        let simplifiers = [
            Simplifier::new(graph, &moving),
            Simplifier::new(graph, &moving).opening(&system.state.velocities),
        ];
        Self { graph, system, moving, typical, simplifiers }
    }

    pub fn motion(&mut self) -> Motion {
        let (g, system) = (self.graph, self.system);
        let factorised = self.by_factors();
        // The recursion takes any other force or potential, but no other inertia and no constraint.
        let recursive = system.arm.as_ref().filter(|_| system.constraints.is_empty()).and_then(|arm| {
            let others = system.without_arm().equations(g);
            let has_inertia = others.mass.iter().flatten().any(|&entry| !g.is_zero(entry));
            arm.tree.forward_dynamics(g, &others.force).filter(|_| !has_inertia)
        });
        recursive
            .filter(|motion| self.cost(&motion.accelerations) < self.cost(&factorised.accelerations))
            .unwrap_or(factorised)
    }

    fn by_factors(&mut self) -> Motion {
        let g = self.graph;
        let (derived, tidied) = self.both_derivations();
        let (mass, jacobian) = (self.mass(&derived, &tidied), self.jacobian(&derived.constraints));
        let force = self.cheapest(&derived.force, &tidied.force);
        let mut lean = Solver::new(g, &mass, &jacobian.rows).motion(g, &force, &jacobian);
        // A lone coordinate's mass often cancels, and with it constants too large for f32.
        for (i, row) in mass.iter().enumerate() {
            let is_free = jacobian.rows.iter().all(|row| g.is_zero(row[i]));
            if is_free && (0..row.len()).all(|j| g.is_zero(row[j]) == (j != i)) {
                let quotient = [g.div(force[i], row[i])];
                lean.accelerations[i] = self.cheapest(&quotient, &[lean.accelerations[i]])[0];
            }
        }
        // Entry by entry, the choice overlooks what the entries share.
        let plain = derived.solve(g);
        if self.cost(&lean.accelerations) <= self.cost(&plain.accelerations) { lean } else { plain }
    }

    pub fn cost(&self, roots: &[Expr]) -> usize {
        self.graph.cost(&share_angles(self.graph, roots, &self.moving), &self.moving)
    }

    pub fn projection(&mut self) -> Projection {
        let (derived, tidied) = self.both_derivations();
        Projection::new(self.graph, &self.mass(&derived, &tidied), &self.jacobian(&derived.constraints))
    }

    fn jacobian(&mut self, derived: &ConstraintJacobian) -> ConstraintJacobian {
        ConstraintJacobian {
            rows: derived.rows.iter().map(|row| self.cheapest(row, row)).collect(),
            curvatures: self.cheapest(&derived.curvatures, &derived.curvatures),
            ..derived.clone()
        }
    }

    /// The equations from the Lagrangian as typed, and from its simplest form.
    pub(super) fn both_derivations(&mut self) -> (Equations, Equations) {
        let derived = self.system.equations(self.graph);
        if self.system.has_large_arm() {
            return (derived.clone(), derived);
        }
        let lagrangian = self.simplifiers[0].economical(self.system.lagrangian);
        (derived, System { lagrangian, arm: None, ..self.system.clone() }.equations(self.graph))
    }

    /// Each row up to the diagonal is chosen, and mirrored.
    pub(super) fn mass(&mut self, derived: &Equations, tidied: &Equations) -> Vec<Vec<Expr>> {
        let lower = |mass: &[Vec<Expr>]| -> Vec<Expr> {
            mass.iter().enumerate().flat_map(|(i, row)| row[..=i].to_vec()).collect()
        };
        let entries = self.cheapest(&lower(&derived.mass), &lower(&tidied.mass));
        let entry = |i: usize, j: usize| entries[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
        let n = derived.mass.len();
        (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
    }

    /// For each of `derived`, the cheapest equal form that is about as accurate.
    /// `alternatives` holds a second form of each to start from.
    pub fn cheapest(&mut self, derived: &[Expr], alternatives: &[Expr]) -> Vec<Expr> {
        const FORMS: usize = 4;
        // The recursion's own form is far shorter than any that multiplying out could find.
        if self.system.has_large_arm() {
            return derived.to_vec();
        }
        let mut forms = Vec::new();
        for (&original, &other) in derived.iter().zip(alternatives) {
            let [closed, opened] = self.simplifiers.each_mut().map(|s| s.economical(other));
            forms.extend([original, closed, other, opened]);
        }
        let mut accurate = vec![true; forms.len()];
        for point in self.probes(&forms) {
            let bounds = rounding_bounds(self.graph, &forms, |symbol| point[&symbol]);
            for (i, &(_, error)) in bounds.iter().enumerate() {
                let allowed = TOLERATED_LOSS * bounds[i - i % FORMS].1;
                accurate[i] &= error <= allowed || !allowed.is_finite();
            }
        }
        let choose = |(forms, accurate): (&[Expr], &[bool])| {
            let sound = forms.iter().zip(accurate).filter(|(_, accurate)| **accurate);
            let cost =
                |&form: &Expr| (self.graph.cost(&[form], &self.moving), self.graph.reachable(&[form]).len());
            sound.map(|(&form, _)| form).min_by_key(cost).unwrap_or(forms[0])
        };
        forms.chunks(FORMS).zip(accurate.chunks(FORMS)).map(choose).collect()
    }

    /// States near the angles at which sums of sines and cosines cancel, and some anywhere.
    fn probes(&self, roots: &[Expr]) -> Vec<ExprMap<f64>> {
        let symbols = self.graph.symbols_in(roots);
        let mut random = fastrand::Rng::with_seed(0);
        let point = |k: usize| {
            let value = |&symbol: &Expr| {
                let offset = 2.0 * random.f64() - 1.0;
                let is_position = !self.system.state.velocities.contains(&symbol);
                let value = match [0.0, PI, FRAC_PI_2].get(k % 4).filter(|_| is_position) {
                    Some(special) => special + 0.01 * offset,
                    None => offset,
                };
                // One kernel serves all values of a parameter: also those near a position, a cosine or each other.
                let parameter = |&typical: &f64| match k.checked_sub(PROBES) {
                    None => typical,
                    Some(..4) => value.abs(),
                    Some(_) => 1.0 + 0.01 * offset,
                };
                (symbol, self.typical.get(&symbol).map_or(value, parameter))
            };
            symbols.iter().map(value).collect()
        };
        let has_parameters = symbols.iter().any(|symbol| self.typical.contains_key(symbol));
        (0..PROBES + if has_parameters { 8 } else { 0 }).map(point).collect()
    }
}
