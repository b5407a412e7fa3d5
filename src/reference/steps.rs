//! One step and its dense output, by whichever family of methods the study names.

use super::{Reference, collocation, explicit, rosenbrock};
use crate::problem::Status;
use crate::problem::methods::Method;

/// Vectors hold the state, then the measures' integrals.
pub struct Step {
    /// The elapsed time, and the signed time.
    pub length: f64,
    pub size: f64,
    pub origin: Vec<f64>,
    pub result: Vec<f64>,
    /// An explicit method's slopes, or a Rosenbrock method's increments.
    pub stages: Vec<Vec<f64>>,
    /// `F0`, `F1`, ... of the interpolant, once it is needed.
    pub terms: Vec<Vec<f64>>,
    pub failure: Option<Status>,
    /// Whether the equations fail at the origin itself, so that no shorter step can help.
    pub fails_at_origin: bool,
}

/// The local error of each component.
pub struct ErrorEstimate {
    pub errors: Vec<f64>,
    /// An estimate of lower order that tempers the first, as in DOP853.
    pub cruder_errors: Option<Vec<f64>>,
    /// What rounding adds to the errors however short the step is, and so to the tolerances.
    pub rounding: Option<Vec<f64>>,
}

/// `origin + size * sum of weights[j] * stages[j]`
pub fn combine(origin: &[f64], size: f64, weights: &[f64], stages: &[Vec<f64>]) -> Vec<f64> {
    let sum =
        |i: usize| weights.iter().zip(stages).filter(|(w, _)| **w != 0.0).map(|(w, k)| w * k[i]).sum::<f64>();
    origin.iter().enumerate().map(|(i, y)| y + size * sum(i)).collect()
}

/// `size * sum of weights[j] * stages[j]`
pub fn increment(size: f64, weights: &[f64], stages: &[Vec<f64>]) -> Vec<f64> {
    combine(&vec![0.0; stages.first().map_or(0, Vec::len)], size, weights, stages)
}

impl Step {
    /// Starts the interpolant as the cubic Hermite polynomial with this change and these slopes at the ends.
    pub fn set_hermite_terms(&mut self, change: Vec<f64>, first: Vec<f64>, last: Vec<f64>) {
        let h = self.size;
        let known = [change, first, last];
        let rows = [[1.0, 0.0, 0.0], [-1.0, h, 0.0], [2.0, -h, -h]];
        self.terms = rows.iter().map(|weights| increment(1.0, weights, &known)).collect();
    }

    /// The state at a fraction of the step, and its derivative by that fraction.
    pub fn at(&self, s: f64) -> (Vec<f64>, Vec<f64>) {
        let mut y = self.origin.clone();
        let mut slope = vec![0.0; y.len()];
        // Each term is multiplied by a product of powers of s and 1 - s.
        let mut basis = 1.0;
        let mut basis_slope = 0.0;
        for (j, term) in self.terms.iter().enumerate() {
            if j % 2 == 0 {
                basis_slope = basis_slope * s + basis;
                basis *= s;
            } else {
                basis_slope = basis_slope * (1.0 - s) - basis;
                basis *= 1.0 - s;
            }
            for (i, value) in term.iter().enumerate() {
                y[i] += basis * value;
                slope[i] += basis_slope * value;
            }
        }
        (y, slope)
    }

    /// One component's second derivative by the fraction of the step.
    pub fn curvature(&self, s: f64, component: usize) -> f64 {
        let mut total = 0.0;
        let mut basis = 1.0;
        let mut basis_slope = 0.0;
        let mut basis_curvature = 0.0;
        for (j, term) in self.terms.iter().enumerate() {
            let (factor, factor_slope) = if j % 2 == 0 { (s, 1.0) } else { (1.0 - s, -1.0) };
            basis_curvature = basis_curvature * factor + 2.0 * basis_slope * factor_slope;
            basis_slope = basis_slope * factor + basis * factor_slope;
            basis *= factor;
            total += basis_curvature * term[component];
        }
        total
    }
}

impl Reference<'_> {
    pub(super) fn origin(&self) -> Vec<f64> {
        self.now.state.iter().copied().chain(self.integrals().map(|k| self.now.measures[k])).collect()
    }

    /// Zeroes the integrands whose `after` has not come.
    pub(super) fn gated(&self, mut rates: Vec<f64>) -> Vec<f64> {
        for (rate, k) in rates[self.now.state.len()..].iter_mut().zip(self.integrals()) {
            if !self.has_reached(self.schedule().measures_after[k]) {
                *rate = 0.0;
            }
        }
        rates
    }

    /// At a signed time from now.
    pub(super) fn rates(&mut self, offset: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let rates = self.model.rates(self.time(self.now.elapsed) + offset, y)?;
        let rates = self.gated(rates);
        if rates.iter().all(|rate| rate.is_finite()) { Ok(rates) } else { Err(Status::Diverged) }
    }

    pub(super) fn step(&mut self, length: f64) -> Step {
        let origin = self.origin();
        let mut step = Step {
            length,
            size: length * self.schedule().direction,
            result: origin.clone(),
            origin,
            stages: Vec::new(),
            terms: Vec::new(),
            failure: None,
            fails_at_origin: false,
        };
        let outcome = match self.problem.solver.method {
            Method::Explicit(tableau) => explicit::step(self, tableau, &mut step),
            Method::Symplectic(method) => collocation::step(self, method, &step),
            Method::Rosenbrock(method) => rosenbrock::step(self, method, &mut step),
            Method::Map => self.next_iterate(&step.origin),
        };
        match outcome {
            Ok(result) if result.iter().all(|y| y.is_finite()) => step.result = result,
            Ok(_) => step.failure = Some(Status::Diverged),
            Err(status) => step.failure = Some(status),
        }
        step
    }

    /// `None` if the method cannot adapt its steps.
    pub(super) fn error_estimate(&self, step: &Step) -> Option<ErrorEstimate> {
        match self.problem.solver.method {
            Method::Explicit(tableau) => explicit::error_estimate(tableau, step),
            Method::Symplectic(_) | Method::Map => None,
            Method::Rosenbrock(_) => rosenbrock::error_estimate(step),
        }
    }

    /// The state at a fraction of an accepted step, and its derivative by that fraction.
    pub(super) fn inside(&mut self, step: &mut Step, s: f64) -> (Vec<f64>, Vec<f64>) {
        if step.terms.is_empty() {
            let outcome = match self.problem.solver.method {
                Method::Explicit(tableau) => explicit::interpolate(self, tableau, step),
                Method::Symplectic(method) => collocation::interpolate(self, method, step),
                Method::Rosenbrock(method) => rosenbrock::interpolate(self, method, step),
                Method::Map => unreachable!("nothing lies between two iterates"),
            };
            if outcome.is_err() {
                step.terms = vec![vec![f64::NAN; step.origin.len()]];
            }
        }
        step.at(s)
    }
}
