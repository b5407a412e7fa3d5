//! The equations as a kernel evaluates them: with the fixed inputs folded in, and in their cheapest accurate form.

mod canonical;
mod forms;

use crate::expr::{Binary, Expr, ExprMap, Unary};
use crate::mechanics::{Pivot, Projection, System};
use crate::precision::Precision;
use crate::problem::{LateStart, Problem};
use crate::variation::rates_with_copies;
use canonical::Canonical;
use forms::FormChooser;

/// The system with the fixed inputs folded in, and with an arm's nearly right angles made exactly 90 degrees.
pub fn folded_system(problem: &Problem, precision: Precision) -> System {
    let g = &*problem.graph;
    let mut system = problem.folded_system();
    if let Some(late_start) = LateStart::new(problem) {
        let mut roots: Vec<Expr> = system.differentiated_mut().into_iter().map(|e| *e).collect();
        roots.extend(system.forces.iter().chain(&system.rates));
        system = system.with(g, &late_start.isolation(g, &roots));
    }
    if let Some(arm) = &mut system.arm {
        arm.tree = arm.tree.clone().squared(g, precision.rounding() / 2.0);
    }
    system
}

pub struct Simplified<'p> {
    problem: &'p Problem,
    precision: Precision,
    system: System,
    /// A typical value of each input that varies.
    typical: ExprMap<f64>,
    pub accelerations: Vec<Expr>,
    pub first_order_rates: Vec<Expr>,
    /// Positive unless the mass matrix is singular.
    pub regularity: Expr,
    /// Each measure's expression.
    pub measures: Vec<Expr>,
}

impl<'p> Simplified<'p> {
    /// `system` comes from [`folded_system`].
    pub fn new(problem: &'p Problem, system: System, precision: Precision) -> Self {
        let g = &*problem.graph;
        let typical = problem.ensemble.typical(g);
        let mut chooser = FormChooser::new(g, &system, &typical);
        let motion =
            if problem.solver.method.is_stiff() { chooser.motion_as_derived() } else { chooser.motion() };
        let mut typed: Vec<Expr> =
            problem.measures.iter().map(|measure| problem.fold(measure.expr)).collect();
        if let Some(late_start) = LateStart::new(problem) {
            typed = g.substitute_all(&typed, &late_start.isolation(g, &typed));
        }
        let mut measures = chooser.cheapest(&typed, &typed);
        // A sum of squares measures how nearly its terms cancel. Multiplied out, it would lose half of its digits there.
        for (measure, &typed) in measures.iter_mut().zip(&typed) {
            let [least, greatest] = g.range(typed);
            if least >= 0.0 || greatest <= 0.0 || problem.is_map() {
                *measure = typed;
            }
        }
        let rates = rates_with_copies(g, &problem.ode, &motion, &system.rates);
        Self {
            first_order_rates: g.substitute_all(&rates, &problem.ensemble.fixed),
            regularity: regularity(problem, precision, &motion.pivots),
            accelerations: motion.accelerations,
            measures,
            problem,
            precision,
            system,
            typical,
        }
    }

    fn chooser(&self) -> FormChooser<'_> {
        FormChooser::new(&self.problem.graph, &self.system, &self.typical)
    }

    /// The way back onto the constraints and the active laws, if steps need one.
    pub fn projection(&self) -> Option<Projection> {
        self.problem.is_projected().then(|| self.chooser().projection())
    }

    /// The same equations in coordinates and momenta.
    pub fn canonical(&self) -> Canonical {
        Canonical::new(&self.problem.graph, &self.system, &mut self.chooser())
    }

    /// Positive unless a factorisation with these pivots is singular.
    pub fn regularity_of(&self, pivots: &[Pivot]) -> Expr {
        regularity(self.problem, self.precision, pivots)
    }
}

/// Positive where every pivot stands clear of the rounding of its diagonal entry.
fn regularity(problem: &Problem, precision: Precision, pivots: &[Pivot]) -> Expr {
    let g = &*problem.graph;
    let mut smallest_margin = None;
    for pivot in pivots {
        let has_cancellation = pivot.value != pivot.diagonal;
        let [least, _] = g.range(pivot.value);
        let [_, greatest] = g.range(pivot.diagonal);
        // A pivot that can never come near its rounding needs no test.
        let is_doubtful = least <= 0.0 || (has_cancellation && least <= 1e-4 * greatest);
        if is_doubtful {
            let floor = if has_cancellation { Pivot::ROUNDING_ERRORS * precision.rounding() } else { 0.0 };
            let margin =
                g.sub(g.unary(Unary::Abs, pivot.value), g.scale(floor, g.unary(Unary::Abs, pivot.diagonal)));
            smallest_margin =
                Some(smallest_margin.map_or(margin, |others| g.binary(Binary::Min, others, margin)));
        }
    }
    smallest_margin.unwrap_or(g.number(1.0))
}

#[cfg(test)]
mod tests;
