//! Step-size control, for each trajectory by itself.

use super::clock::{Fed, Feeds};
use super::interpolant::{Step, combined, moved};
use super::trajectory::Trajectory;
use crate::kernel::{Builder, Storage, Term, Type, Var, elementary};
use crate::problem::control::{DEFAULT_MAX_STEPS, MIN_FACTOR, MIN_STEP, RADIANS_PER_PIECE, SAFETY};
use crate::problem::methods::Estimate;
use crate::problem::{Solver, Status, Stepping};

pub struct Control<'b> {
    rtol: f64,
    atol: f64,
    estimate: &'static Estimate,
    /// The next step to try, as an elapsed time. Negative after a rejection, which forbids growth.
    pub proposal: Var<'b>,
    pub accepted: Var<'b>,
    pub rejected: Var<'b>,
    longest: Fed<'b>,
    shortest: Fed<'b>,
}

impl<'b> Control<'b> {
    pub fn new(b: &'b Builder, feeds: &Feeds<'b>, solver: &Solver) -> Option<Self> {
        let Stepping::Adaptive { rtol, atol, .. } = solver.stepping else { return None };
        Some(Self {
            rtol,
            atol: atol.max(b.precision().smallest()),
            estimate: solver.method.estimate()?,
            proposal: b.variable("proposal", Type::Real, Storage::Carried),
            accepted: b.variable("accepted", Type::Int, Storage::Carried),
            rejected: b.variable("rejected", Type::Int, Storage::Carried),
            longest: feeds.number("longest_step", Type::Real, |s| s.step),
            shortest: feeds.number("shortest_step", Type::Real, |s| MIN_STEP * s.duration),
        })
    }

    /// The mean square of `vector`, in tolerances at these sizes. The cap keeps it from overflowing.
    fn mean_square(&self, vector: &[Term<'b>], sizes: &[Term<'b>]) -> Term<'b> {
        let scaled = vector
            .iter()
            .zip(sizes)
            .map(|(&v, &size)| (v * (1.0 / (self.atol + size * self.rtol))).abs().min(1e15));
        vector[0].builder().sum(scaled.map(|x| x * x)) * (vector.len() as f64).recip()
    }

    /// `x^(1/power)`
    fn root(&self, x: Term<'b>) -> Term<'b> {
        match self.estimate.power {
            power if power.is_power_of_two() => (0..power.ilog2()).fold(x, |x, _| x.sqrt()),
            power => elementary::exp(elementary::log(x) * f64::from(power).recip()),
        }
    }
}

impl<'b> Trajectory<'b> {
    /// Hairer, Nørsett and Wanner's first step, from the slope and from how fast it changes.
    pub fn choose_first_step(&self, control: &Control<'b>) {
        let (y, slope) = (self.origin(), self.slope.iter().map(|rate| rate.get()).collect::<Vec<_>>());
        let sizes: Vec<Term> = y.iter().map(|y| y.abs()).collect();
        let norm = |vector: &[Term<'b>]| control.mean_square(vector, &sizes).sqrt();
        let (extent, speed, longest) = (norm(&y), norm(&slope), control.longest.get());
        let trial =
            (extent.lt(1e-5) | speed.lt(1e-5)).select(longest * 1e-6, extent / speed * 0.01).min(longest);
        let signed = trial * self.formulas.tick.get().sign();
        let later = self.rates(signed, &moved(&y, signed, &slope)).values;
        let bend = norm(&combined([1.0, -1.0], &[later, slope])) / trial;
        let step = control.root(0.01 / speed.max(bend).max(1e-15).min(1e30)).min(trial * 100.0);
        // A guess that is too short must not count as a vanishing step.
        control.proposal.set(step.max(control.shortest.get() * 1024.0));
    }

    /// The elapsed time of the next step, unless something is due sooner.
    pub fn wanted_step(&self, control: &Control<'b>) -> Term<'b> {
        let step = control.proposal.get().abs().min(control.longest.get());
        let watchlist = &self.watchlist;
        if self.problem.graph.is_zero(watchlist.fastest_angle) {
            return step;
        }
        let slope: Vec<Term> = self.slope.iter().map(|rate| rate.get()).collect();
        let at =
            self.here().with(&watchlist.slopes, &slope).with(&[watchlist.time_slope], &[self.b.real(1.0)]);
        let title = ("fastest_angle", "How fast the angles inside events and measures turn.");
        let speed = self.evaluate(title, &[("speed".to_owned(), watchlist.fastest_angle)], &at)[0];
        let allowed = RADIANS_PER_PIECE * f64::from(self.problem.solver.method.pieces());
        (speed * step).gt(allowed).select((allowed / speed).max(step * 1e-3), step)
    }

    /// Whether to accept the step. Proposes the next, and ends the trajectory if that has vanished.
    pub fn judge(&self, control: &Control<'b>, step: &Step<'b>, was_shortened: Term<'b>) -> Term<'b> {
        let b = self.b;
        let totals = self.integral_totals();
        let size = |(i, (a, b)): (usize, (&Term<'b>, &Term<'b>))| a.abs().max(b.abs()) + totals[i].abs();
        let sizes: Vec<Term> = step.origin.iter().zip(&step.result).enumerate().map(size).collect();
        let square = |weights: &[f64]| {
            let errors = combined(weights.iter().copied(), &step.stages);
            control.mean_square(&errors.iter().map(|&e| e * step.size).collect::<Vec<_>>(), &sizes)
        };
        let fine = square(control.estimate.weights);
        let error = match control.estimate.cruder {
            Some(cruder) => fine / (fine + square(cruder) * 0.01 + 1e-30).sqrt(),
            None => fine.sqrt(),
        };
        let finite = self.all_finite(&[&step.result[..], &step.stages[step.stages.len() - 1]].concat());
        let sound = finite & !step.singular;
        let accepted = sound & error.le(1.0);
        let (previous, length) = (control.proposal.get(), step.size.abs());
        let most = previous.lt(0.0).select(b.real(1.0), self.problem.max_growth());
        let factor = (SAFETY / control.root(error.max(1e-20))).max(MIN_FACTOR).min(most);
        let next = length * sound.select(factor, MIN_FACTOR);
        // A step that was cut short to land on something says little about the next.
        control.proposal.set(accepted.select(was_shortened.select(next.max(previous.abs()), next), -next));
        control.accepted.set(control.accepted.get() + accepted.select(b.int(1), 0));
        control.rejected.set(control.rejected.get() + accepted.select(b.int(0), 1));
        b.when(!accepted & next.lt(control.shortest.get()), || {
            let cause = finite.select(self.code(Status::Stalled), self.code(Status::Diverged));
            self.end_with(step.singular.select(self.code(Status::Singular), cause));
        });
        accepted
    }

    /// Stalls a trajectory that has used up its steps, or whose steps have dwindled without a rejection.
    pub fn limit_work(&self, control: &Control<'b>) {
        let most = self.problem.solver.max_steps.unwrap_or(DEFAULT_MAX_STEPS);
        let spent = control.accepted.get().ge(most)
            | control.rejected.get().ge(most.max(DEFAULT_MAX_STEPS))
            | control.proposal.get().abs().lt(control.shortest.get());
        self.b.when(self.running.get() & spent, || self.end_with(self.code(Status::Stalled)));
    }
}
