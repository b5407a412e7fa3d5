//! After each step or impact, the state is moved back onto the constraints, so they never drift,
//! and tangent vectors are brought back into range.

use super::trajectory::{Trajectory, regularity};
use crate::expr::Expr;
use crate::kernel::{FunctionId, Limit, Term};
use crate::mechanics::Streamliner;
use crate::problem::Status;
use crate::problem::control::MAX_PROJECTIONS;

impl<'b> Trajectory<'b> {
    /// `None` if there is nothing to do.
    pub fn projection(&self) -> Option<FunctionId> {
        let (constraints, upkeep) = (self.onto_constraints(), &self.problem.ode.renormalisation);
        if upkeep.is_empty() {
            return constraints;
        }
        Some(self.b.procedure(("tend", "Keeps tangent vectors in range and apart."), || {
            constraints.inspect(|&project| self.b.run(project));
            let names = self.problem.state_names();
            let outputs: Vec<_> =
                upkeep.iter().map(|&(k, e)| (names[k].clone(), self.problem.fold(e))).collect();
            let values = self.evaluate(("tended", "The tangent vectors, rescaled."), &outputs, &self.here());
            upkeep.iter().zip(values).for_each(|(&(k, _), value)| self.state[k].set(value));
        }))
    }

    fn onto_constraints(&self) -> Option<FunctionId> {
        if self.system.constraints.is_empty() {
            return None;
        }
        let (b, g, n) = (self.b, &*self.problem.graph, self.system.state.coordinates.len());
        let typical = self.problem.ensemble.typical(g);
        let projection = Streamliner::new(g, &self.system, &typical).projection();
        // Moves n components from `first` on, and returns how far.
        let correct = |title, first: usize, changes: &[Expr]| {
            let mut outputs: Vec<_> = changes.iter().map(|&e| ("change".to_owned(), e)).collect();
            outputs.push(("regularity".to_owned(), regularity(self.problem, b, &projection.pivots)));
            let values = self.evaluate(title, &outputs, &self.here());
            let (singular, parts) = (values[n].le(0.0), &self.state[first..first + n]);
            let sound = !singular & self.all_finite(&values[..n]);
            b.when(sound, || {
                parts.iter().zip(&values).for_each(|(part, &change)| part.set(part.get() + change))
            });
            self.fail_unless(sound | !self.running.get(), singular, Status::Diverged);
            (sound, b.sum(values[..n].iter().map(|change| change.abs())))
        };
        Some(b.procedure(
            ("project", "Moves the coordinates, then the velocities, onto the constraints."),
            || {
                if self.system.constraints.iter().any(|constraint| constraint.is_holonomic) {
                    let going = b.local("projecting", b.truth(true));
                    b.repeat(Limit::Fixed(MAX_PROJECTIONS), Some(going), || {
                        let title = ("constraint_shifts", "One Newton step onto the constraints.");
                        let (sound, shift) = correct(title, 0, &projection.shifts);
                        let size: Term = b.sum(self.state[..n].iter().map(|q| q.get().abs()));
                        // Newton's method squares its error, so the next shift would be below rounding.
                        going.set(sound & shift.gt(size * (b.precision().rounding().sqrt() / 64.0)));
                    });
                }
                correct(
                    ("constraint_impulses", "The least change that makes the velocities obey."),
                    n,
                    &projection.impulses,
                );
            },
        ))
    }
}
