//! `y' = f(t, y)` as methods see it. The vector `y` holds the state, and then the measures' integrals.

use super::formulas::{Formula, Formulas};
use super::measures::Measures;
use super::registry::Registry;
use super::simplify::Simplified;
use super::state::State;
use crate::kernel::{Builder, Term};
use crate::problem::Named;

/// Shaders with more operations than this are slow to compile.
const MAX_INLINED_SIZE: usize = 12_000;

pub struct RightHandSide<'b> {
    pub b: &'b Builder,
    pub formulas: &'b Formulas<'b>,
    pub state: &'b State<'b>,
    pub measures: &'b Measures<'b>,
    /// A name for each component of `y`.
    pub names: Vec<String>,
    formula: Formula,
}

pub struct Rates<'b> {
    pub values: Vec<Term<'b>>,
    /// Whether the mass matrix is singular.
    pub singular: Term<'b>,
}

impl<'b> RightHandSide<'b> {
    pub fn new(
        registry: &Registry<'b>,
        formulas: &'b Formulas<'b>,
        state: &'b State<'b>,
        measures: &'b Measures<'b>,
        equations: &Simplified,
    ) -> Self {
        let mut names = registry.problem.state_names();
        let mut outputs = Vec::new();
        for (name, &acceleration) in names[state.layout.coordinates()].iter().zip(&equations.accelerations) {
            outputs.push(Named::new(&format!("{name}_ddot"), acceleration));
        }
        for (name, &rate) in names[state.layout.first_order()].iter().zip(&equations.first_order_rates) {
            outputs.push(Named::new(&format!("{name}_dot"), rate));
        }
        for integrand in measures.integrands() {
            names.push(integrand.name.clone());
            outputs.push(integrand);
        }
        outputs.push(Named::new("regularity", equations.regularity));
        let purpose = "The equations of motion. The mass matrix is singular unless `regularity` is positive.";
        let formula = formulas.define("accelerations", purpose, &outputs);
        Self { b: registry.b, formulas, state, measures, names, formula }
    }

    /// The `y` from which the next step sets out.
    pub fn origin(&self) -> Vec<Term<'b>> {
        [self.state.current(), self.measures.recent_gains()].concat()
    }

    /// What must be added to `y` to give the true values: zero for the state, and each integral's earlier total.
    pub fn offsets(&self) -> Vec<Term<'b>> {
        [vec![self.b.real(0.0); self.state.layout.len()], self.measures.totals()].concat()
    }

    /// Makes `y` the origin of the next step.
    pub fn advance_to(&self, y: &[Term<'b>]) {
        self.measures.advance_to(&y[self.state.layout.len()..]);
        self.state.advance_to(y);
    }

    /// `f` at a signed time from now.
    pub fn at(&self, offset: Term<'b>, y: &[Term<'b>]) -> Rates<'b> {
        let mut results = self.formulas.call(&self.formula, &self.state.point(offset, y));
        let singular = results.pop().expect("the regularity").le(0.0);
        Rates { values: self.rates_from(y, &results), singular }
    }

    /// `f` at the origin of the next step.
    pub fn at_origin(&self) -> Rates<'b> {
        self.at(self.b.real(0.0), &self.origin())
    }

    /// A whole vector of rates: the velocities in `y`, and then `others`, with the integrands gated.
    pub fn rates_from(&self, y: &[Term<'b>], others: &[Term<'b>]) -> Vec<Term<'b>> {
        let mut rates = [&y[self.state.layout.velocities()], others].concat();
        self.measures.gate(&mut rates[self.state.layout.len()..]);
        rates
    }

    pub fn is_too_large_to_inline(&self, calls: usize) -> bool {
        calls * self.formulas.shader_size(&self.formula) > MAX_INLINED_SIZE
    }

    /// The operations in one evaluation.
    pub fn size(&self) -> usize {
        self.b.size(self.formula.function)
    }
}
