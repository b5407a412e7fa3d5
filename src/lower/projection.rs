//! After each step or impact, the state is projected onto the constraints, so that it never drifts off them, and tangent
//! vectors are renormalised.

use std::ops::Range;

use super::formulas::{Formulas, Point};
use super::lifecycle::Lifecycle;
use super::registry::Registry;
use super::simplify::Simplified;
use super::state::State;
use crate::expr::Expr;
use crate::kernel::{Builder, FunctionId, Limit, Term, Var};
use crate::ode::{MIN_SQUARE, Orthogonalisation};
use crate::problem::control::MAX_PROJECTIONS;
use crate::problem::{Named, Problem};

/// A procedure of the kernel that projects and then renormalises.
#[derive(Clone, Copy)]
pub struct Projector<'b> {
    b: &'b Builder,
    procedure: FunctionId,
}

impl<'b> Projector<'b> {
    /// `None` if there is nothing to do.
    pub fn new(
        registry: &Registry<'b>,
        lifecycle: &Lifecycle<'b>,
        formulas: &Formulas<'b>,
        state: &State<'b>,
        equations: &Simplified,
    ) -> Option<Self> {
        let corrections =
            Corrections { b: registry.b, problem: registry.problem, lifecycle, formulas, state };
        let onto_constraints = corrections.define_projection(equations);
        let procedure = corrections.define_renormalisation(onto_constraints).or(onto_constraints)?;
        Some(Self { b: registry.b, procedure })
    }

    pub fn run(self) {
        self.b.run(self.procedure);
    }
}

struct Corrections<'a, 'b> {
    b: &'b Builder,
    problem: &'a Problem,
    lifecycle: &'a Lifecycle<'b>,
    formulas: &'a Formulas<'b>,
    state: &'a State<'b>,
}

impl<'b> Corrections<'_, 'b> {
    /// The procedure runs `projection` first.
    fn define_renormalisation(&self, projection: Option<FunctionId>) -> Option<FunctionId> {
        let assignments = &self.problem.ode.renormalisation;
        if assignments.is_empty() {
            return None;
        }
        Some(self.b.procedure("renormalise", "Keeps tangent vectors in range and apart.", || {
            if let Some(projection) = projection {
                self.b.run(projection);
            }
            let outputs = self.problem.named_assignments(assignments);
            let mut at = self.state.here();
            for set in &self.problem.ode.orthogonalisations {
                let results = self.orthogonalised(set, &at);
                at = at.with(&set.results, &results);
            }
            let values =
                self.formulas.evaluate("renormalised", "The tangent vectors, rescaled.", &outputs, &at);
            for (&(k, _), value) in assignments.iter().zip(values) {
                self.state.components[k].set(value);
            }
        }))
    }

    /// Modified Gram-Schmidt. Each round of its loop takes one vector's direction out of all later vectors.
    fn orthogonalised(&self, set: &Orthogonalisation, at: &Point<'b>) -> Vec<Term<'b>> {
        let b = self.b;
        let parts = set.vectors[0].len();
        let folded = self.problem.graph.substitute_all(&set.vectors.concat(), &self.problem.ensemble.fixed);
        let purpose = "The tangent vectors, before they are made orthogonal.";
        let values = self.formulas.evaluate("vectors", purpose, &Named::all("part", &folded), at);
        let variables = b.locals("part", &values);
        let dot =
            |x: &[Term<'b>], y: &[Term<'b>]| b.sum(x[..set.dimension].iter().zip(y).map(|(&x, &y)| x * y));
        let round = b.local("round", b.int(0));
        b.repeat(Limit::Fixed(set.vectors.len() as u32 - 1), None, || {
            let chosen = b.locals("earlier", &vec![b.real(0.0); parts]);
            for (k, vector) in (0u32..).zip(variables.chunks(parts)) {
                b.when(round.get().eq(k), || Var::set_all(&chosen, &Var::get_all(vector)));
            }
            let earlier = Var::get_all(&chosen);
            let square = dot(&earlier, &earlier);
            let inverse = square.gt(MIN_SQUARE).select(1.0 / square, 0.0);
            for (k, vector) in (0u32..).zip(variables.chunks(parts)).skip(1) {
                b.when(round.get().lt(k), || {
                    let share = dot(&Var::get_all(vector), &earlier) * inverse;
                    for (part, &along) in vector.iter().zip(&earlier) {
                        part.set(part.get() - share * along);
                    }
                });
            }
            round.set(round.get() + 1);
        });
        Var::get_all(&variables)
    }

    fn define_projection(&self, equations: &Simplified) -> Option<FunctionId> {
        let b = self.b;
        let layout = self.state.layout;
        let projection = equations.projection()?;
        let outputs = |changes: &[Expr]| {
            let mut outputs = Named::all("change", changes);
            outputs.push(Named::new("regularity", equations.regularity_of(&projection.pivots)));
            outputs
        };
        Some(b.procedure(
            "project",
            "Moves the coordinates, then the velocities, onto the constraints.",
            || {
                let system = self.problem.ode.system();
                if system.constraints.iter().any(|constraint| constraint.is_holonomic)
                    || system.laws.has_contacts()
                {
                    let projecting = b.local("projecting", b.truth(true));
                    b.repeat(Limit::Fixed(MAX_PROJECTIONS), Some(projecting), || {
                        let purpose = "One Newton step onto the constraints.";
                        let at = self.state.here();
                        let shifts = self.formulas.evaluate(
                            "constraint_shifts",
                            purpose,
                            &outputs(&projection.shifts),
                            &at,
                        );
                        let (is_sound, shift) = self.correct(layout.coordinates(), shifts);
                        let size =
                            b.sum(self.state.components[layout.coordinates()].iter().map(|q| q.get().abs()));
                        // Newton's method squares its error, so the next shift would be below rounding.
                        projecting.set(is_sound & shift.gt(size * (b.precision().rounding().sqrt() / 64.0)));
                    });
                }
                let purpose = "The least change that makes the velocities obey.";
                let at = self.state.here();
                let impulses = self.formulas.evaluate(
                    "constraint_impulses",
                    purpose,
                    &outputs(&projection.impulses),
                    &at,
                );
                self.correct(layout.velocities().start..layout.own().end, impulses);
                self.check_agreement();
            },
        ))
    }

    /// Ends a trajectory on which redundant constraints have come to contradict each other.
    fn check_agreement(&self) {
        let g = &*self.problem.graph;
        let disagreement = self.problem.fold(self.problem.ode.system().disagreement(g));
        if g.is_zero(disagreement) {
            return;
        }
        let outputs = [Named::new("disagreement", disagreement)];
        let purpose = "Whether a redundant constraint is broken.";
        let disagrees =
            self.formulas.evaluate("disagreement", purpose, &outputs, &self.state.here())[0].gt(0.0);
        self.b.when(disagrees & self.lifecycle.is_running(), || self.lifecycle.fail(disagrees));
    }

    /// Adds `changes`, which end with the regularity, to some components. Returns whether that succeeded, and the sum of
    /// the changes' sizes.
    fn correct(&self, components: Range<usize>, mut changes: Vec<Term<'b>>) -> (Term<'b>, Term<'b>) {
        let b = self.b;
        let singular = changes.pop().expect("the regularity").le(0.0);
        let is_sound = !singular & b.all_finite(&changes);
        b.when(is_sound, || {
            for (component, &change) in self.state.components[components].iter().zip(&changes) {
                component.set(component.get() + change);
            }
        });
        b.when(!is_sound & self.lifecycle.is_running(), || self.lifecycle.fail(singular));
        (is_sound, b.sum(changes.iter().map(|change| change.abs())))
    }
}
