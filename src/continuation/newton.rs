//! Damped Newton's method, on many cycles in step.

use rayon::prelude::*;

use super::condense::Condensed;
use super::cycle::{Cycle, Displacement};
use super::{Equations, Linearisation};
use crate::error::Result;

/// No step moves a node further than this, or than this share of its distance from the origin.
const MAX_STEP: f64 = 0.5;
/// The damping of a step, as a share of the residual.
const DAMPING: f64 = 0.1;
/// A cycle has closed if each residual is within this many errors of its leg. A leg's error grows with its Jacobian...
const CLOSED: f64 = 4.0;
/// ...but no residual above this many times the accuracy counts as closed. One below that does, once no step improves it.
const NOISE: f64 = 1e3;
/// No solution is said to be less certain than this, not even one of a continuous family.
const MAX_ERROR: f64 = 1e-3;

/// How long Newton's method persists.
#[derive(Clone, Copy)]
pub struct Patience {
    pub iterations: usize,
    /// Steps that are taken back because they did not lessen the residual.
    pub rejections: usize,
}

impl Patience {
    /// For a guess that may be far from any solution.
    pub const SEARCH: Self = Self { iterations: 40, rejections: 6 };
    /// For one that was predicted along a branch.
    pub const CORRECTOR: Self = Self { iterations: 9, rejections: 1 };
}

pub struct Guess {
    pub cycle: Cycle,
    /// Steps are perpendicular to it. Without it they keep the parameter.
    pub normal: Option<Displacement>,
}

#[derive(Clone)]
pub struct Solution {
    pub cycle: Cycle,
    pub linearisation: Linearisation,
    /// About how far its nodes may be from the true ones.
    pub error: f64,
    pub iterations: usize,
}

/// The best cycle so far, and the step from it.
struct Best {
    solution: Solution,
    residual: f64,
    step: Displacement,
}

struct Iteration {
    trial: Cycle,
    normal: Option<Displacement>,
    best: Option<Best>,
    /// The share of the best cycle's step that leads to the trial.
    share: f64,
    rejections: usize,
    is_over: bool,
    has_converged: bool,
}

/// Solves each cycle at its own value of the parameter.
pub fn solve(equations: &mut dyn Equations, cycles: Vec<Cycle>) -> Result<Vec<Option<Solution>>> {
    let guesses = cycles.into_iter().map(|cycle| Guess { cycle, normal: None }).collect();
    correct(equations, guesses, Patience::SEARCH)
}

pub fn correct(
    equations: &mut dyn Equations,
    guesses: Vec<Guess>,
    patience: Patience,
) -> Result<Vec<Option<Solution>>> {
    let accuracy = equations.accuracy();
    let mut all: Vec<Iteration> = guesses.into_iter().map(Iteration::new).collect();
    for round in 1..=patience.iterations {
        let mut running: Vec<&mut Iteration> =
            all.iter_mut().filter(|iteration| !iteration.is_over).collect();
        if running.is_empty() {
            break;
        }
        let trials: Vec<&Cycle> = running.iter().map(|iteration| &iteration.trial).collect();
        let linearisations = equations.linearise(&trials)?;
        running.par_iter_mut().zip(linearisations).with_min_len(16).for_each(|(iteration, linearisation)| {
            iteration.advance(linearisation, round, accuracy, patience);
        });
    }
    let solution = |iteration: Iteration| Some(iteration.best.filter(|_| iteration.has_converged)?.solution);
    Ok(all.into_iter().map(solution).collect())
}

impl Iteration {
    fn new(Guess { cycle, normal }: Guess) -> Self {
        Self {
            trial: cycle,
            normal,
            best: None,
            share: 1.0,
            rejections: 0,
            is_over: false,
            has_converged: false,
        }
    }

    fn advance(
        &mut self,
        linearisation: Option<Linearisation>,
        round: usize,
        accuracy: f64,
        patience: Patience,
    ) {
        let accuracy = accuracy * self.trial.magnitude();
        let improved = linearisation.and_then(|linearisation| self.improved(linearisation, round, accuracy));
        if let Some(best) = improved {
            self.has_converged = is_closed(&best.solution.linearisation, accuracy);
            let reach = MAX_STEP * best.solution.cycle.magnitude();
            self.share = (reach / best.step.largest()).min(1.0);
            self.best = Some(best);
        } else {
            self.rejections += 1;
            self.share *= 0.4;
            let is_noise = |best: &Best| best.solution.linearisation.residuals.amax() <= NOISE * accuracy;
            // A residual that is truly stuck, as beside a fold, also has a step that is not small.
            self.has_converged =
                self.best.as_ref().is_some_and(|best| is_noise(best) && best.step.largest() < MAX_ERROR);
        }
        match &self.best {
            Some(best) if !self.has_converged && self.rejections <= patience.rejections => {
                self.trial = best.solution.cycle.moved(self.share, &best.step);
            }
            _ => self.is_over = true,
        }
    }

    /// The trial with its step, if it is better than the best so far.
    fn improved(&self, linearisation: Linearisation, round: usize, accuracy: f64) -> Option<Best> {
        let residual = linearisation.residuals.norm();
        let to_beat =
            self.best.as_ref().map_or(f64::INFINITY, |best| (1.0 - 0.01 * self.share) * best.residual);
        (residual < to_beat).then_some(())?;
        let step = Condensed::new(&linearisation)?
            .step(self.normal.as_ref(), DAMPING * residual / self.trial.magnitude())?;
        let cycle = Cycle { durations: linearisation.durations.clone(), ..self.trial.clone() };
        let error = (residual.max(accuracy) / step.firmness.min(1.0)).min(MAX_ERROR * cycle.magnitude());
        Some(Best {
            solution: Solution { cycle, linearisation, error, iterations: round },
            residual,
            step: step.change,
        })
    }
}

fn is_closed(linearisation: &Linearisation, accuracy: f64) -> bool {
    let mut legs = linearisation.residuals.column_iter().zip(&linearisation.jacobians);
    legs.all(|(residual, jacobian)| {
        residual.amax() <= accuracy * (CLOSED * (1.0 + jacobian.amax())).min(NOISE)
    })
}
