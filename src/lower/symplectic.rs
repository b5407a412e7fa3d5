//! One step of a Gauss-Legendre method, taken in (q, p) so that it stays symplectic when the mass
//! matrix depends on q. Between steps the state is (q, q'), as for every other method.

use super::formulas::Formula;
use super::interpolant::{Interpolant, Step, combined, moved};
use super::trajectory::{Trajectory, integrands, regularity};
use crate::expr::Expr;
use crate::kernel::{Limit, Term, Var};
use crate::mechanics::Streamliner;
use crate::problem::control::MAX_ITERATIONS;
use crate::problem::methods::{Collocation, quintic};

/// An iteration that stops improving has converged if it is within this many rounding errors.
const NOISE: f64 = 1024.0;

struct Hamilton {
    momentum_symbols: Vec<Expr>,
    momenta: Formula,
    velocities: Formula,
    forces: Formula,
    is_exact: bool,
}

impl<'b> Trajectory<'b> {
    fn hamilton(&self) -> Hamilton {
        let g = &*self.problem.graph;
        let typical = self.problem.ensemble.typical(g);
        let canonical = Streamliner::new(g, &self.system, &typical).canonical(g);
        let named =
            |name: &str, exprs: &[Expr]| exprs.iter().map(|&e| (name.to_owned(), e)).collect::<Vec<_>>();
        let mut velocities = named("velocity", &canonical.velocities);
        velocities.push(("regularity".to_owned(), regularity(self.problem, self.b, &canonical.pivots)));
        let forces = [
            named("force", &canonical.momentum_rates),
            named("rate", &self.system.rates),
            integrands(self.problem, &self.measured),
        ];
        Hamilton {
            momenta: self
                .formulas
                .define(("momenta", "dL/dq'."), &named("momentum", &canonical.from_velocities)),
            velocities: self
                .formulas
                .define(("velocities", "The velocities that have these momenta."), &velocities),
            forces: self.formulas.define(("momentum_rates", "dL/dq and the other forces."), &forces.concat()),
            momentum_symbols: canonical.momenta,
            is_exact: canonical.is_exact,
        }
    }

    /// The ordinary state for a canonical one, from a guess at its velocities; and whether M is singular.
    fn ordinary(
        &self,
        hamilton: &Hamilton,
        offset: Term<'b>,
        z: &[Term<'b>],
        guess: &[Term<'b>],
    ) -> (Vec<Term<'b>>, Term<'b>) {
        let n = guess.len();
        let at = self
            .point(offset, &[&z[..n], guess, &z[2 * n..]].concat())
            .with(&hamilton.momentum_symbols, &z[n..2 * n]);
        let results = self.formulas.call(&hamilton.velocities, &at);
        ([&z[..n], &results[..n], &z[2 * n..]].concat(), results[n].le(0.0))
    }

    pub fn symplectic_step(&self, method: &Collocation, size: Term<'b>) -> Step<'b> {
        let (b, hamilton, origin) = (self.b, self.hamilton(), self.origin());
        let n = self.system.state.coordinates.len();
        let momenta = self.formulas.call(&hamilton.momenta, &self.here());
        let start = [&origin[..n], &momenta, &origin[2 * n..]].concat();
        let guess = |i: usize| if i < n { origin[n + i] } else { b.real(0.0) };
        let slopes: Vec<Vec<Var>> =
            method.c.iter().map(|_| (0..start.len()).map(|i| b.local("k", guess(i))).collect()).collect();
        let read = || slopes.iter().map(|k| k.iter().map(|c| c.get()).collect()).collect::<Vec<Vec<Term>>>();

        let rounding = b.precision().rounding();
        let (unsolved, singular) = (b.local("unsolved", b.truth(true)), b.local("singular", b.truth(false)));
        let (best, setbacks) = (b.local("best", b.real(4.0)), b.local("setbacks", b.int(0)));
        let going = b.local("iterating", b.truth(true));
        b.repeat(Limit::Fixed(MAX_ITERATIONS), Some(going), || {
            let (mut worst, mut shift, mut scale, mut lost) =
                (b.real(0.0), b.real(0.0), b.real(0.0), b.truth(false));
            for (i, slope) in slopes.iter().enumerate() {
                let (old, offset) = (read(), size * method.c[i]);
                let z = moved(&start, size, &combined(method.a[i].iter().copied(), &old));
                let (y, is_singular) = self.ordinary(&hamilton, offset, &z, &old[i][..n]);
                let forces = self.formulas.call(&hamilton.forces, &self.point(offset, &y));
                for (j, new) in self.gated([&y[n..2 * n], &forces].concat()).into_iter().enumerate() {
                    let (change, extent) =
                        ((size * (new - old[i][j])).abs(), start[j].abs() + (size * new).abs());
                    worst = worst.max(change / (extent + change + b.precision().smallest()));
                    (shift, scale) = (shift + change, scale + extent);
                    slope[j].set(new);
                }
                lost = lost | is_singular;
            }
            // Stopping at a tolerance above rounding would make the energy drift.
            let failures = worst.lt(best.get()).select(b.int(0), setbacks.get() + 1);
            // A state that has decayed to the end of the range never settles more closely than underflow lets it.
            let noise = scale * (NOISE * rounding) + b.precision().underflow_error();
            let converged = (worst.le(2.0 * rounding) | failures.ge(3)) & shift.le(noise);
            let sound = (shift + scale).is_finite() & !lost;
            setbacks.set(failures);
            best.set(best.get().min(worst));
            singular.set(lost);
            unsolved.set(!(converged & sound));
            going.set(sound & !converged);
        });

        let slopes = read();
        let mut change = combined(method.b.iter().copied(), &slopes);
        let end = moved(&start, size, &change);
        let velocities: Vec<Var> =
            slopes[slopes.len() - 1][..n].iter().map(|&v| b.local("velocity", v)).collect();
        let newton = || {
            let old: Vec<Term> = velocities.iter().map(|v| v.get()).collect();
            let (y, is_singular) = self.ordinary(&hamilton, size, &end, &old);
            let shift = b.sum((0..n).map(|i| (y[n + i] - old[i]).abs()));
            velocities.iter().zip(&y[n..]).for_each(|(velocity, &value)| velocity.set(value));
            singular.set(singular.get() | is_singular);
            // Newton's method squares its error, so the one after this shift is below rounding.
            going.set(
                shift
                    .gt(b.sum((0..n).map(|i| old[i].abs() + origin[n + i].abs())) * (rounding.sqrt() / 64.0)),
            );
        };
        if hamilton.is_exact {
            newton();
        } else {
            going.set(true);
            b.repeat(Limit::Fixed(MAX_ITERATIONS), Some(going), newton);
            unsolved.set(unsolved.get() | going.get());
        }
        let mut result = end.clone();
        for (i, velocity) in velocities.iter().enumerate() {
            result[n + i] = velocity.get();
            change[n + i] = (result[n + i] - origin[n + i]) / size;
        }
        Step {
            size,
            origin,
            weight: 1.0,
            change,
            result,
            stages: Vec::new(),
            singular: singular.get(),
            unsolved: unsolved.get(),
        }
    }

    pub fn symplectic_interpolant(&self, method: &Collocation, step: &Step<'b>) -> Interpolant<'b> {
        let (first, last) = (self.rates(self.b.real(0.0), &step.origin), self.rates(step.size, &step.result));
        let mut interpolant = Interpolant::hermite(step, &first.values, &last.values);
        if method.needs_quintic {
            let defect = |interpolant: &Interpolant<'b>, s: f64| {
                let (y, slope) = interpolant.at(self.b.real(s));
                moved(&self.rates(step.size * s, &y).values, -1.0 / step.size, &slope)
            };
            let quartic = combined([quintic::QUARTIC], &[defect(&interpolant, quintic::POINTS[0])]);
            interpolant.terms.push(quartic.clone());
            let defects = quintic::POINTS.map(|s| defect(&interpolant, s));
            let [fourth, fifth] = quintic::CORRECTIONS.map(|weights| combined(weights, &defects));
            interpolant.terms.splice(3.., [combined([1.0, 1.0], &[quartic, fourth]), fifth]);
        }
        interpolant
    }
}
