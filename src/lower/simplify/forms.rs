//! Chooses among equal forms of the equations: as cheap as an expert would write them, without giving up digits for it.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::expr::{Expr, ExprMap, ExprSet, Graph, Simplifier, rounding_bounds, share_angles};
use crate::mechanics::{ConstraintJacobian, Equations, KktSolver, Motion, Projection, System};

/// A cheaper form may have this many times the rounding error of the form as derived.
const TOLERATED_LOSS: f64 = 8.0;
/// The states at which rounding errors are bounded, with typical parameters.
const STATE_PROBES: usize = 12;
/// Further states, with other values of the parameters that vary.
const PARAMETER_PROBES: usize = 8;
/// The candidates for each expression, of which the first is the form as derived.
const FORMS: usize = 4;

/// Multiplying out a sum takes the square of its length. So with more coordinates than this, only expressions of up to
/// so many parts are simplified, as the forces from neighbours are.
const MAX_COORDINATES_SIMPLIFIED: usize = 60;
const MAX_PARTS_SIMPLIFIED: usize = 256;

/// The equations from the Lagrangian as it was typed, and from its simplest form.
pub struct Derivations {
    pub as_typed: Equations,
    pub tidied: Equations,
}

pub struct FormChooser<'a> {
    graph: &'a Graph,
    system: &'a System,
    moving: ExprSet,
    velocities: ExprSet,
    /// A typical value of each parameter that is still a symbol.
    typical: &'a ExprMap<f64>,
    /// Sums of velocities are cheaper kept whole, unless their products cancel. So one simplifier keeps them whole, and
    /// the other multiplies them out.
    keeping_sums: Simplifier<'a>,
    expanding_sums: Simplifier<'a>,
}

impl<'a> FormChooser<'a> {
    pub fn new(graph: &'a Graph, system: &'a System, typical: &'a ExprMap<f64>) -> Self {
        let moving = system.state.moving();
        let keeping_sums = Simplifier::new(graph, &moving);
        let expanding_sums = Simplifier::new(graph, &moving).opening(&system.state.velocities);
        let velocities = system.state.velocities.iter().copied().collect();
        Self { graph, system, moving, velocities, typical, keeping_sums, expanding_sums }
    }

    pub fn motion(&mut self) -> Motion {
        let factorised = self.by_factors();
        match self.by_articulated_bodies() {
            Some(recursive) if self.cost(&recursive) < self.cost(&factorised) => recursive,
            _ => factorised,
        }
    }

    /// For stiff equations, whose large terms cancel. As typed, a gear's `k*(a - b)` pushes both ways with one rounding
    /// error. Multiplied out, it has errors of `k*a` that do not cancel, and that move the slow motion.
    pub fn motion_as_derived(&self) -> Motion {
        let factorised = self.system.equations(self.graph).solve(self.graph);
        match self.by_articulated_bodies() {
            Some(recursive) if self.cost(&recursive) < self.cost(&factorised) => recursive,
            _ => factorised,
        }
    }

    /// Featherstone's recursion takes any other force or potential, but no other inertia, no constraint and no force law.
    fn by_articulated_bodies(&self) -> Option<Motion> {
        let g = self.graph;
        let arm = self.system.arm.as_ref()?;
        if !self.system.constraints.is_empty() || !self.system.laws.is_empty() {
            return None;
        }
        let others = self.system.without_arm().equations(g);
        let motion = arm.tree.forward_dynamics(g, &others.force)?;
        others.mass.iter().flatten().all(|&entry| g.is_zero(entry)).then_some(motion)
    }

    fn by_factors(&mut self) -> Motion {
        let g = self.graph;
        let derivations = self.derivations();
        let mass = self.mass(&derivations);
        let jacobian = self.jacobian(&derivations);
        let force = self.cheapest(&derivations.as_typed.force, &derivations.tidied.force);
        let mut chosen = KktSolver::new(g, &mass, &jacobian.rows).motion(g, &force, &jacobian);
        let zero = g.number(0.0);
        // A lone coordinate's mass often cancels, and with it constants too large for f32.
        for (i, row) in mass.iter().enumerate() {
            let is_unconstrained = jacobian.rows.iter().all(|row| row[i] == zero);
            let is_uncoupled = (0..row.len()).all(|j| (row[j] == zero) == (j != i));
            if is_unconstrained && is_uncoupled {
                chosen.accelerations[i] =
                    self.cheapest(&[g.div(force[i], row[i])], &[chosen.accelerations[i]])[0];
            }
        }
        let chosen =
            Equations { mass, constraints: jacobian, ..derivations.as_typed.clone() }.with_laws(g, chosen);
        // Entry by entry, the choice overlooks what the entries share.
        let as_derived = derivations.as_typed.solve(g);
        if self.cost(&chosen) <= self.cost(&as_derived) { chosen } else { as_derived }
    }

    fn cost(&self, motion: &Motion) -> usize {
        self.graph.cost(&share_angles(self.graph, &motion.accelerations, &self.moving), &self.moving)
    }

    pub fn projection(&mut self) -> Projection {
        let derivations = self.derivations();
        let mass = self.mass(&derivations);
        Equations { mass, constraints: self.jacobian(&derivations), ..derivations.as_typed }
            .projection(self.graph)
    }

    fn jacobian(&mut self, derivations: &Derivations) -> ConstraintJacobian {
        let derived = &derivations.as_typed.constraints;
        ConstraintJacobian {
            rows: derived.rows.iter().map(|row| self.cheapest(row, row)).collect(),
            curvatures: self.cheapest(&derived.curvatures, &derived.curvatures),
            ..derived.clone()
        }
    }

    pub fn derivations(&mut self) -> Derivations {
        let as_typed = self.system.equations(self.graph);
        if self.system.has_large_arm() || self.is_too_large(self.system.lagrangian) {
            return Derivations { tidied: as_typed.clone(), as_typed };
        }
        let lagrangian = self.keeping_sums.economical(self.system.lagrangian);
        let tidied = System { lagrangian, arm: None, ..self.system.clone() }.equations(self.graph);
        Derivations { as_typed, tidied }
    }

    /// The lower triangle is chosen, and mirrored.
    pub fn mass(&mut self, derivations: &Derivations) -> Vec<Vec<Expr>> {
        let triangle = |equations: &Equations| -> Vec<Expr> {
            equations.mass.iter().enumerate().flat_map(|(i, row)| row[..=i].to_vec()).collect()
        };
        let entries = self.cheapest(&triangle(&derivations.as_typed), &triangle(&derivations.tidied));
        let entry = |i: usize, j: usize| entries[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
        let n = derivations.as_typed.mass.len();
        (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
    }

    fn is_too_large(&self, e: Expr) -> bool {
        self.system.state.coordinates.len() > MAX_COORDINATES_SIMPLIFIED
            && self.graph.is_larger_than(e, MAX_PARTS_SIMPLIFIED)
    }

    /// For each of `derived`, the cheapest equal form that is about as accurate. `alternatives` holds a second form of
    /// each to start from.
    pub fn cheapest(&mut self, derived: &[Expr], alternatives: &[Expr]) -> Vec<Expr> {
        // The recursion's own form is far shorter than any that multiplying out could find.
        if self.system.has_large_arm() {
            return derived.to_vec();
        }
        let g = self.graph;
        let zero = g.number(0.0);
        let is_open =
            |&k: &usize| (derived[k] != zero || alternatives[k] != zero) && !self.is_too_large(derived[k]);
        let open: Vec<usize> = (0..derived.len()).filter(is_open).collect();
        let mut forms = Vec::new();
        for &k in &open {
            let original = derived[k];
            let alternative = alternatives[k];
            let with_sums = self.keeping_sums.economical(alternative);
            let expanded = self.expanding_sums.economical(alternative);
            forms.extend([original, with_sums, alternative, expanded]);
        }
        let is_accurate = self.accuracy(&forms);
        let mut chosen = derived.to_vec();
        for ((k, forms), is_accurate) in
            open.into_iter().zip(forms.chunks(FORMS)).zip(is_accurate.chunks(FORMS))
        {
            let accurate = (0..FORMS).filter(|&i| is_accurate[i]).map(|i| forms[i]);
            let cheapest =
                accurate.min_by_key(|&form| (g.cost(&[form], &self.moving), g.reachable(&[form]).len()));
            chosen[k] = cheapest.unwrap_or(forms[0]);
        }
        chosen
    }

    /// Whether each form's rounding error stays within the tolerated multiple of its group's first, at every probe.
    fn accuracy(&self, forms: &[Expr]) -> Vec<bool> {
        let mut is_accurate = vec![true; forms.len()];
        for point in self.probes(forms) {
            let bounds = rounding_bounds(self.graph, forms, |symbol| point[&symbol]);
            for (i, &(_, error)) in bounds.iter().enumerate() {
                let (_, error_as_derived) = bounds[i - i % FORMS];
                let allowed = TOLERATED_LOSS * error_as_derived;
                is_accurate[i] &= error <= allowed || !allowed.is_finite();
            }
        }
        is_accurate
    }

    /// States near the angles at which sums of sines and cosines cancel, and some anywhere.
    fn probes(&self, roots: &[Expr]) -> Vec<ExprMap<f64>> {
        let symbols = self.graph.symbols_in(roots);
        let has_parameters = symbols.iter().any(|symbol| self.typical.contains_key(symbol));
        let count = STATE_PROBES + if has_parameters { PARAMETER_PROBES } else { 0 };
        let mut random = fastrand::Rng::with_seed(0);
        let mut points = vec![ExprMap::default(); count];
        for (k, point) in points.iter_mut().enumerate() {
            for &symbol in &symbols {
                point.insert(symbol, self.probe_value(symbol, k, 2.0 * random.f64() - 1.0));
            }
        }
        points
    }

    /// A symbol's value at probe `k`. The `offset` is random, between -1 and 1.
    fn probe_value(&self, symbol: Expr, k: usize, offset: f64) -> f64 {
        let is_velocity = self.velocities.contains(&symbol);
        let value = match [0.0, PI, FRAC_PI_2].get(k % 4) {
            Some(special) if !is_velocity => special + 0.01 * offset,
            _ => offset,
        };
        let Some(&typical) = self.typical.get(&symbol) else { return value };
        // One kernel serves all values of a parameter: also those near a position, a cosine or each other.
        if k < STATE_PROBES {
            typical
        } else if k < STATE_PROBES + PARAMETER_PROBES / 2 {
            value.abs()
        } else {
            1.0 + 0.01 * offset
        }
    }
}
