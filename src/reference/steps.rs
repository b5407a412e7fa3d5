//! Single steps, their interpolants, and the choice of their size, in plain loops.

use std::f64::consts::TAU;

use super::Reference;
use crate::problem::control::{MAX_ITERATIONS, MIN_FACTOR, MIN_STEP, RADIANS_PER_PIECE, SAFETY};
use crate::problem::methods::{Collocation, Method, Tableau, quintic};
use crate::problem::{Status, Stepping};

/// Vectors hold the state, then the measures' integrals.
pub struct Step {
    /// Elapsed, and signed.
    pub length: f64,
    pub size: f64,
    origin: Vec<f64>,
    pub result: Vec<f64>,
    stages: Vec<Vec<f64>>,
    /// `F0`, `F1`, ... of the interpolant, once it is needed.
    terms: Vec<Vec<f64>>,
    pub failure: Option<Status>,
}

/// `origin + size * sum of weights[j] * stages[j]`
fn combine(origin: &[f64], size: f64, weights: &[f64], stages: &[Vec<f64>]) -> Vec<f64> {
    let sum =
        |i: usize| weights.iter().zip(stages).filter(|(w, _)| **w != 0.0).map(|(w, k)| w * k[i]).sum::<f64>();
    origin.iter().enumerate().map(|(i, y)| y + size * sum(i)).collect()
}

impl Step {
    /// The state at a fraction of the step, and its derivative by that fraction.
    fn at(&self, s: f64) -> (Vec<f64>, Vec<f64>) {
        let (mut y, mut slope) = (self.origin.clone(), vec![0.0; self.origin.len()]);
        // Term j is multiplied by s^a (1 - s)^b.
        let (mut basis, mut rate) = (1.0, 0.0);
        for (j, term) in self.terms.iter().enumerate() {
            (basis, rate) = if j % 2 == 0 {
                (basis * s, rate * s + basis)
            } else {
                (basis * (1.0 - s), rate * (1.0 - s) - basis)
            };
            for (i, value) in term.iter().enumerate() {
                y[i] += basis * value;
                slope[i] += rate * value;
            }
        }
        (y, slope)
    }
}

impl Reference<'_> {
    fn origin(&self) -> Vec<f64> {
        let integrals =
            self.problem.measures.iter().zip(&self.now.measures).filter(|(m, _)| m.reduction.is_integral());
        self.now.state.iter().copied().chain(integrals.map(|(_, &total)| total)).collect()
    }

    /// Zeroes the integrands whose time has not come.
    fn gated(&self, mut rates: Vec<f64>) -> Vec<f64> {
        let integrals = self
            .problem
            .measures
            .iter()
            .zip(&self.schedule().measures_after)
            .filter(|(m, _)| m.reduction.is_integral());
        for (rate, (_, &after)) in rates[self.now.state.len()..].iter_mut().zip(integrals) {
            *rate = if self.has_reached(after) { *rate } else { 0.0 };
        }
        rates
    }

    /// At a signed time from now.
    fn rates(&mut self, offset: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let rates = self.model.rates(self.time(self.now.elapsed) + offset, y)?;
        let rates = self.gated(rates);
        if rates.iter().all(|rate| rate.is_finite()) { Ok(rates) } else { Err(Status::Diverged) }
    }

    pub(super) fn step(&mut self, length: f64) -> Step {
        let (size, origin) = (length * self.schedule().direction, self.origin());
        let mut step = Step {
            length,
            size,
            result: origin.clone(),
            origin,
            stages: Vec::new(),
            terms: Vec::new(),
            failure: None,
        };
        let outcome = match self.problem.solver.method {
            Method::Explicit(tableau) => self
                .add_stages(tableau, &mut step, tableau.stages())
                .map(|()| combine(&step.origin, size, tableau.b, &step.stages)),
            Method::Symplectic(method) => self.collocate(method, &step),
        };
        match outcome {
            Ok(result) if result.iter().all(|y| y.is_finite()) => step.result = result,
            other => step.failure = Some(other.err().unwrap_or(Status::Diverged)),
        }
        step
    }

    fn add_stages(&mut self, tableau: &Tableau, step: &mut Step, count: usize) -> Result<(), Status> {
        for i in step.stages.len()..count {
            // Each stage is rounded afresh, and a step at the edge of stability magnifies that.
            let y = self.model.perturbed(&combine(&step.origin, step.size, tableau.a[i], &step.stages));
            step.stages.push(self.rates(tableau.c[i] * step.size, &y)?);
        }
        Ok(())
    }

    fn collocate(&mut self, method: &Collocation, step: &Step) -> Result<Vec<f64>, Status> {
        let (n, now, h) =
            (self.problem.ode.system().state.coordinates.len(), self.time(self.now.elapsed), step.size);
        // A momentum can be far larger than its velocity, and is rounded anew in every step.
        let momenta = self.model.momenta(now, &step.origin);
        let start = [&step.origin[..n], &self.model.perturbed(&momenta), &step.origin[2 * n..]].concat();
        let first = self.model.canonical_rates(now, &start, &step.origin[n..])?;
        let mut stages = vec![self.gated(first); method.c.len()];
        let (mut best, mut setbacks) = (f64::INFINITY, 0);
        for _ in 0..4 * MAX_ITERATIONS {
            let (mut shift, mut scale) = (0.0, 0.0);
            for i in 0..stages.len() {
                let z = combine(&start, h, method.a[i], &stages);
                let new = self.model.canonical_rates(now + method.c[i] * h, &z, &stages[i])?;
                let new = self.gated(new);
                shift += new.iter().zip(&stages[i]).map(|(a, b)| (h * (a - b)).abs()).sum::<f64>();
                scale += new.iter().zip(&start).map(|(k, y)| (h * k).abs() + y.abs()).sum::<f64>();
                stages[i] = new;
            }
            // The shift need not fall every time, so only a run of setbacks shows that rounding is all that is left.
            setbacks = if shift < best { 0 } else { setbacks + 1 };
            if shift == 0.0 || (setbacks >= 4 && shift <= 512.0 * f64::EPSILON * scale) {
                let end = combine(&start, h, method.b, &stages);
                let velocities = self.model.canonical_rates(now + h, &end, &stages[stages.len() - 1])?;
                return Ok([&end[..n], &velocities[..n], &end[2 * n..]].concat());
            }
            best = best.min(shift);
        }
        Err(Status::Stalled)
    }

    fn interpolate(&mut self, step: &mut Step) -> Result<(), Status> {
        let (h, zero) = (step.size, vec![0.0; step.origin.len()]);
        let (change, ends) = match self.problem.solver.method {
            Method::Explicit(tableau) => (
                combine(&zero, h, tableau.b, &step.stages),
                [0, tableau.stages() - 1].map(|i| step.stages[i].clone()),
            ),
            Method::Symplectic(_) => (
                combine(&step.result, -1.0, &[1.0], std::slice::from_ref(&step.origin)),
                [self.rates(0.0, &step.origin)?, self.rates(h, &step.result)?],
            ),
        };
        let known = [change, ends[0].clone(), ends[1].clone()];
        step.terms = [[1.0, 0.0, 0.0], [-1.0, h, 0.0], [2.0, -h, -h]]
            .map(|weights| combine(&zero, 1.0, &weights, &known))
            .to_vec();
        match self.problem.solver.method {
            Method::Explicit(tableau) => {
                self.add_stages(tableau, step, tableau.c.len())?;
                step.terms
                    .extend(tableau.dense.iter().map(|weights| combine(&zero, h, weights, &step.stages)));
            }
            Method::Symplectic(method) if method.needs_quintic => {
                let mut defect = |step: &Step, s: f64| {
                    let (y, slope) = step.at(s);
                    Ok::<_, Status>(combine(&zero, 1.0, &[h, -1.0], &[self.rates(s * h, &y)?, slope]))
                };
                step.terms.push(combine(
                    &zero,
                    quintic::QUARTIC,
                    &[1.0],
                    &[defect(step, quintic::POINTS[0])?],
                ));
                let defects = [defect(step, quintic::POINTS[0])?, defect(step, quintic::POINTS[1])?];
                step.terms[3] = combine(&step.terms[3], 1.0, &quintic::CORRECTIONS[0], &defects);
                step.terms.push(combine(&zero, 1.0, &quintic::CORRECTIONS[1], &defects));
            }
            Method::Symplectic(_) => {}
        }
        Ok(())
    }

    /// The state at a fraction of an accepted step, and its derivative by that fraction.
    pub(super) fn inside(&mut self, step: &mut Step, s: f64) -> (Vec<f64>, Vec<f64>) {
        if step.terms.is_empty() && self.interpolate(step).is_err() {
            step.terms = vec![vec![f64::NAN; step.origin.len()]];
        }
        step.at(s)
    }

    /// The root mean square of a vector, in tolerances at these sizes.
    fn norm(&self, vector: &[f64], sizes: impl Fn(usize) -> f64) -> f64 {
        let Stepping::Adaptive { rtol, atol, .. } = self.problem.solver.stepping else { return 0.0 };
        let square = |(i, v): (usize, &f64)| {
            (v / (atol.max(self.precision.smallest()) + rtol * sizes(i))).abs().min(1e15).powi(2)
        };
        (vector.iter().enumerate().map(square).sum::<f64>() / vector.len() as f64).sqrt()
    }

    fn root(&self, x: f64) -> f64 {
        self.problem.solver.method.estimate().map_or(x, |estimate| x.powf(f64::from(estimate.power).recip()))
    }

    pub(super) fn first_step(&mut self) -> f64 {
        let (y, longest, least) =
            (self.origin(), self.schedule().step, 1024.0 * MIN_STEP * self.schedule().duration);
        let Ok(slope) = self.rates(0.0, &y) else { return least };
        let (extent, speed) = (self.norm(&y, |i| y[i].abs()), self.norm(&slope, |i| y[i].abs()));
        let trial =
            if extent < 1e-5 || speed < 1e-5 { 1e-6 * longest } else { (0.01 * extent / speed).min(longest) };
        let (signed, slope) = (trial * self.schedule().direction, [slope]);
        let Ok(later) = self.rates(signed, &combine(&y, signed, &[1.0], &slope)) else { return least };
        let bend = self.norm(&combine(&later, -1.0, &[1.0], &slope), |i| y[i].abs()) / trial;
        self.root(0.01 / speed.max(bend).clamp(1e-15, 1e30)).min(100.0 * trial).max(least)
    }

    pub(super) fn wanted_step(&mut self) -> f64 {
        let (step, y) = (self.now.proposal.abs().min(self.schedule().step), self.origin());
        if self.problem.graph.is_zero(self.watchlist.fastest_angle) {
            return step;
        }
        let Ok(slope) = self.rates(0.0, &y) else { return step };
        self.model.set_slopes(1.0, &slope);
        let speed = self.model.angle_speed(self.time(self.now.elapsed), &y);
        (RADIANS_PER_PIECE * f64::from(self.problem.solver.method.pieces()) / speed)
            .max(1e-3 * step)
            .min(step)
    }

    /// Whether an adaptive step is accepted. Proposes the next one.
    pub(super) fn judge(&mut self, step: &Step, was_shortened: bool, verdict: Option<bool>) -> bool {
        let estimate = self.problem.solver.method.estimate().expect("adaptive methods have one");
        let zero = vec![0.0; step.origin.len()];
        // The whole turns of a winding angle do not loosen its tolerance.
        let size = |i: usize| {
            let winds = self.problem.solver.angles.contains(&i);
            let turns = if winds { TAU * (step.origin[i] / TAU).round() } else { 0.0 };
            (step.origin[i] - turns).abs().max((step.result[i] - turns).abs())
        };
        let norm = |weights| self.norm(&combine(&zero, step.size, weights, &step.stages), size);
        self.error = match (step.failure, norm(estimate.weights), estimate.cruder.map(norm)) {
            (Some(_), ..) => f64::INFINITY,
            (_, fine, Some(crude)) => fine * fine / (fine * fine + 0.01 * crude * crude + 1e-30).sqrt(),
            (_, fine, None) => fine,
        };
        let accepted = step.failure.is_none() && verdict.unwrap_or(self.error <= 1.0);
        let most = if self.now.proposal < 0.0 { 1.0 } else { self.problem.max_growth() };
        let next = step.length * (SAFETY / self.root(self.error)).clamp(MIN_FACTOR, most);
        if accepted {
            self.now.steps += 1;
            self.now.proposal = if was_shortened { next.max(self.now.proposal.abs()) } else { next };
        } else {
            self.now.rejected += 1;
            self.now.proposal = -next;
            // No shorter step helps if the equations fail where the trajectory already is.
            if next < MIN_STEP * self.schedule().duration || step.stages.is_empty() {
                self.now.status = step.failure.unwrap_or(Status::Stalled);
            }
        }
        accepted
    }
}
