//! Gauss-Legendre collocation. A step is taken in (q, p), so that it stays symplectic when the mass matrix depends on q.
//! Between steps the state is (q, q'), as for every other method.

use super::interpolant::{Increment, Interpolant};
use super::{Step, Stepper, add_scaled, weighted_sum};
use crate::expr::Expr;
use crate::kernel::{Limit, Term, Var};
use crate::lower::formulas::Formula;
use crate::lower::right_hand_side::RightHandSide;
use crate::lower::simplify::Simplified;
use crate::problem::Named;
use crate::problem::control::MAX_ITERATIONS;
use crate::problem::methods::{Collocation, quintic};

/// An iteration that stops improving has converged if it is within this many rounding errors.
const NOISE: f64 = 1024.0;

#[derive(Clone, Copy)]
pub struct GaussLegendre<'b> {
    pub rhs: &'b RightHandSide<'b>,
    pub equations: &'b Simplified<'b>,
    pub method: &'static Collocation,
}

/// Hamilton's equations as functions of the kernel. A canonical state `z` has momenta in the velocities' place.
struct Hamilton<'b> {
    rhs: &'b RightHandSide<'b>,
    momentum_symbols: Vec<Expr>,
    momenta: Formula,
    velocities: Formula,
    forces: Formula,
    /// Whether one Newton step finds the velocities from any guess.
    is_linear: bool,
}

impl<'b> Hamilton<'b> {
    fn new(rhs: &'b RightHandSide<'b>, equations: &Simplified) -> Self {
        let canonical = equations.canonical();
        let mut velocities = Named::all("velocity", &canonical.velocities);
        velocities.push(Named::new("regularity", equations.regularity_of(&canonical.pivots)));
        let mut forces = Named::all("force", &canonical.momentum_rates);
        forces.extend(Named::all("rate", &canonical.first_order_rates));
        forces.extend(rhs.measures.integrands());
        let formulas = rhs.formulas;
        Self {
            rhs,
            momenta: formulas.define(
                "momenta",
                "dL/dq'.",
                &Named::all("momentum", &canonical.from_velocities),
            ),
            velocities: formulas.define("velocities", "The velocities that have these momenta.", &velocities),
            forces: formulas.define("momentum_rates", "dL/dq and the other forces.", &forces),
            momentum_symbols: canonical.momenta,
            is_linear: canonical.is_linear,
        }
    }

    /// One Newton step from a guess at the velocities of a canonical state. Also returns whether M is singular.
    fn velocities(&self, offset: Term<'b>, z: &[Term<'b>], guess: &[Term<'b>]) -> (Vec<Term<'b>>, Term<'b>) {
        let state = self.rhs.state;
        let y = state.layout.with_velocities(z, guess);
        let at = state.point(offset, &y).with(&self.momentum_symbols, &z[state.layout.velocities()]);
        let mut velocities = self.rhs.formulas.call(&self.velocities, &at);
        let singular = velocities.pop().expect("the regularity").le(0.0);
        (velocities, singular)
    }

    /// `z'`, from a guess at the velocities. Also returns whether M is singular.
    fn rates(&self, offset: Term<'b>, z: &[Term<'b>], guess: &[Term<'b>]) -> (Vec<Term<'b>>, Term<'b>) {
        let state = self.rhs.state;
        let (velocities, singular) = self.velocities(offset, z, guess);
        let y = state.layout.with_velocities(z, &velocities);
        let forces = self.rhs.formulas.call(&self.forces, &state.point(offset, &y));
        (self.rhs.rates_from(&y, &forces), singular)
    }
}

/// The implicit solves of one step.
struct Solve<'b> {
    hamilton: Hamilton<'b>,
    method: &'static Collocation,
    size: Term<'b>,
    origin: Vec<Term<'b>>,
    iterating: Var<'b>,
    unconverged: Var<'b>,
    singular: Var<'b>,
}

impl<'b> Solve<'b> {
    /// The slope at each stage, by fixed-point iteration from the canonical state `start`.
    fn stages(&self, start: &[Term<'b>]) -> Vec<Vec<Term<'b>>> {
        let b = self.hamilton.rhs.b;
        let layout = self.hamilton.rhs.state.layout;
        let precision = b.precision();
        let size = self.size;
        let mut guess = vec![b.real(0.0); start.len()];
        guess[layout.coordinates()].copy_from_slice(&self.origin[layout.velocities()]);
        let slopes: Vec<Vec<Var>> = self.method.c.iter().map(|_| b.locals("k", &guess)).collect();
        let read_slopes = || slopes.iter().map(|slope| Var::get_all(slope)).collect::<Vec<_>>();

        let best = b.local("best", b.real(4.0));
        let setbacks = b.local("setbacks", b.int(0));
        b.repeat(Limit::Fixed(MAX_ITERATIONS), Some(self.iterating), || {
            // The largest relative change of any component; the sum of the changes; the sum of the components' sizes.
            let mut worst = b.real(0.0);
            let mut shift = b.real(0.0);
            let mut scale = b.real(0.0);
            let mut singular = b.truth(false);
            for (i, slope) in slopes.iter().enumerate() {
                let old = read_slopes();
                let offset = size * self.method.c[i];
                let z = add_scaled(start, size, &weighted_sum(self.method.a[i].iter().copied(), &old));
                let (rates, is_singular) = self.hamilton.rates(offset, &z, &old[i][layout.coordinates()]);
                for (j, new) in rates.into_iter().enumerate() {
                    let change = (size * (new - old[i][j])).abs();
                    let extent = start[j].abs() + (size * new).abs();
                    worst = worst.max(change / (extent + change + precision.smallest()));
                    shift = shift + change;
                    scale = scale + extent;
                    slope[j].set(new);
                }
                singular = singular | is_singular;
            }
            // Stopping at a tolerance above rounding would make the energy drift.
            let failures = worst.lt(best.get()).select(b.int(0), setbacks.get() + 1);
            // A state that has decayed to the end of the range never settles more closely than underflow lets it.
            let noise = scale * (NOISE * precision.rounding()) + precision.underflow_error();
            let converged = (worst.le(2.0 * precision.rounding()) | failures.ge(3)) & shift.le(noise);
            let is_sound = (shift + scale).is_finite() & !singular;
            setbacks.set(failures);
            best.set(best.get().min(worst));
            self.singular.set(singular);
            self.unconverged.set(!(converged & is_sound));
            self.iterating.set(is_sound & !converged);
        });
        read_slopes()
    }

    /// The velocities of the canonical state at the step's end, by Newton's method.
    fn final_velocities(&self, end: &[Term<'b>], guess: &[Term<'b>]) -> Vec<Term<'b>> {
        let b = self.hamilton.rhs.b;
        let initial = &self.origin[self.hamilton.rhs.state.layout.velocities()];
        let velocities = b.locals("velocity", guess);
        let newton_step = || {
            let old = Var::get_all(&velocities);
            let (new, is_singular) = self.hamilton.velocities(self.size, end, &old);
            let shift = b.sum(new.iter().zip(&old).map(|(&new, &old)| (new - old).abs()));
            Var::set_all(&velocities, &new);
            self.singular.set(self.singular.get() | is_singular);
            let scale = b.sum(old.iter().zip(initial).map(|(old, initial)| old.abs() + initial.abs()));
            // Newton's method squares its error, so the shift after this one would be below rounding.
            self.iterating.set(shift.gt(scale * (b.precision().rounding().sqrt() / 64.0)));
        };
        if self.hamilton.is_linear {
            newton_step();
        } else {
            self.iterating.set(true);
            b.repeat(Limit::Fixed(MAX_ITERATIONS), Some(self.iterating), newton_step);
            self.unconverged.set(self.unconverged.get() | self.iterating.get());
        }
        Var::get_all(&velocities)
    }
}

impl<'b> Stepper<'b> for GaussLegendre<'b> {
    fn step(&self, size: Term<'b>) -> Step<'b> {
        let b = self.rhs.b;
        let layout = self.rhs.state.layout;
        let hamilton = Hamilton::new(self.rhs, self.equations);
        let origin = self.rhs.origin();
        let momenta = self.rhs.formulas.call(&hamilton.momenta, &self.rhs.state.here());
        let start = layout.with_velocities(&origin, &momenta);
        let solve = Solve {
            hamilton,
            method: self.method,
            size,
            origin: origin.clone(),
            unconverged: b.local("unconverged", b.truth(true)),
            singular: b.local("singular", b.truth(false)),
            iterating: b.local("iterating", b.truth(true)),
        };

        let slopes = solve.stages(&start);
        let mut change = weighted_sum(self.method.b.iter().copied(), &slopes);
        let end = add_scaled(&start, size, &change);
        let velocities = solve.final_velocities(&end, &slopes[slopes.len() - 1][layout.coordinates()]);
        let result = layout.with_velocities(&end, &velocities);
        for k in layout.velocities() {
            change[k] = (result[k] - origin[k]) / size;
        }

        let increment = Increment { origin: origin.clone(), size, weight: 1.0, change };
        let stepper = *self;
        Step {
            size,
            origin,
            result: result.clone(),
            error: None,
            slopes: None,
            singular: solve.singular.get(),
            unconverged: solve.unconverged.get(),
            dense_output: Box::new(move || stepper.interpolant(&increment, &result)),
        }
    }
}

impl<'b> GaussLegendre<'b> {
    fn interpolant(&self, step: &Increment<'b>, result: &[Term<'b>]) -> Interpolant<'b> {
        let b = self.rhs.b;
        let first = self.rhs.at(b.real(0.0), &step.origin);
        let last = self.rhs.at(step.size, result);
        let mut interpolant = Interpolant::hermite(step, &first.values, &last.values);
        if !self.method.needs_quintic {
            return interpolant;
        }
        // How far the equations' slope is from the interpolant's, at a fraction of the step.
        let defect = |interpolant: &Interpolant<'b>, s: f64| {
            let sample = interpolant.at(b.real(s));
            add_scaled(&self.rhs.at(step.size * s, &sample.y).values, -1.0 / step.size, &sample.slope)
        };
        let quartic = weighted_sum([quintic::QUARTIC], &[defect(&interpolant, quintic::POINTS[0])]);
        interpolant.terms.push(quartic.clone());
        let defects = quintic::POINTS.map(|s| defect(&interpolant, s));
        let [fourth, fifth] = quintic::CORRECTIONS.map(|weights| weighted_sum(weights, &defects));
        interpolant.terms.splice(3.., [weighted_sum([1.0, 1.0], &[quartic, fourth]), fifth]);
        interpolant
    }
}
