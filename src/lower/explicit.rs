//! One step of any explicit Runge-Kutta method.

use std::ops::Range;

use super::interpolant::{Interpolant, Step, combined, moved};
use super::trajectory::Trajectory;
use crate::kernel::{Limit, Term, Var};
use crate::problem::methods::Tableau;

/// The first weight, and the stages summed relative to it. For RK4 that leaves 1, 2, 2, 1.
fn weighted<'b>(weights: &[f64], stages: &[Vec<Term<'b>>]) -> (f64, Vec<Term<'b>>) {
    let first = weights.iter().copied().find(|&w| w != 0.0).unwrap_or(1.0);
    (first, combined(weights.iter().map(|w| w / first), stages))
}

impl<'b> Trajectory<'b> {
    pub fn explicit_step(&self, tableau: &Tableau, size: Term<'b>) -> Step<'b> {
        let origin = self.origin();
        let mut stages = Vec::new();
        if tableau.first_same_as_last {
            stages.push(self.slope.iter().map(|rate| rate.get()).collect());
        }
        let singular = self.add_stages(tableau, (size, &origin), stages.len()..tableau.stages(), &mut stages);
        let (weight, change) = weighted(tableau.b, &stages);
        let result = moved(&origin, size * weight, &change);
        Step { size, origin, weight, change, result, stages, singular, unsolved: self.b.truth(false) }
    }

    pub fn explicit_interpolant(&self, tableau: &Tableau, step: &Step<'b>) -> Interpolant<'b> {
        let mut stages = step.stages.clone();
        let mut interpolant = Interpolant::hermite(step, &stages[0], &stages[stages.len() - 1]);
        self.add_stages(tableau, (step.size, &step.origin), stages.len()..tableau.c.len(), &mut stages);
        // Each row of weights sums to zero. Taking out the first stage keeps that so when they are rounded.
        let changes: Vec<_> = stages[1..].iter().map(|k| moved(k, self.b.real(-1.0), &stages[0])).collect();
        let term = |weights: &&[f64]| combined(weights[1..].iter().map(|w| w / step.weight), &changes);
        interpolant.terms.extend(tableau.dense.iter().map(term));
        interpolant
    }

    /// Returns whether the mass matrix was singular at any of them.
    fn add_stages(
        &self,
        tableau: &Tableau,
        (size, origin): (Term<'b>, &[Term<'b>]),
        wanted: Range<usize>,
        stages: &mut Vec<Vec<Term<'b>>>,
    ) -> Term<'b> {
        let b = self.b;
        let input = |i: usize, earlier: &[Vec<Term<'b>>]| {
            if i == 0 {
                return origin.to_vec();
            }
            let (weight, direction) = weighted(tableau.a[i], earlier);
            moved(origin, size * weight, &direction)
        };
        if wanted.len() < 2 || !self.is_too_large_to_inline(tableau.c.len()) {
            return b.any(wanted.map(|i| {
                let rates = self.rates(size * tableau.c[i], &input(i, stages));
                stages.push(rates.values);
                rates.singular
            }));
        }
        // Drivers inline every call, so a large system gets one call, in a loop over the stages.
        let vector = |name: &str| origin.iter().map(|_| b.local(name, b.real(0.0))).collect::<Vec<Var>>();
        let read = |vector: &Vec<Var<'b>>| vector.iter().map(|component| component.get()).collect::<Vec<_>>();
        let write =
            |vector: &[Var<'b>], values: &[Term<'b>]| vector.iter().zip(values).for_each(|(c, &v)| c.set(v));
        let slopes: Vec<Vec<Var>> = wanted.clone().map(|i| vector(&format!("k{}", i + 1))).collect();
        let (stage, singular) =
            (b.local("stage", b.int(wanted.start as u32)), b.local("singular", b.truth(false)));
        b.repeat(Limit::Fixed(wanted.len() as u32), None, || {
            let (at, offset) = (vector("y"), b.local("offset", b.real(0.0)));
            for i in wanted.clone() {
                b.when(stage.get().eq(i as u32), || {
                    let earlier = stages.iter().cloned().chain(slopes[..i - wanted.start].iter().map(read));
                    write(&at, &input(i, &earlier.collect::<Vec<_>>()));
                    offset.set(size * tableau.c[i]);
                });
            }
            let rates = self.rates(offset.get(), &read(&at));
            for (i, slope) in wanted.clone().zip(&slopes) {
                b.when(stage.get().eq(i as u32), || write(slope, &rates.values));
            }
            singular.set(singular.get() | rates.singular);
            stage.set(stage.get() + 1);
        });
        stages.extend(slopes.iter().map(read));
        singular.get()
    }
}
