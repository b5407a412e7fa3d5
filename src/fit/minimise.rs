//! The Levenberg-Marquardt iteration, for many guesses in step.

use rayon::prelude::*;

use super::objective::{Guess, Objective, Piece};
use super::shooting::Shooter;
use super::step::{Weights, eliminate};
use crate::backend::Progress;
use crate::error::Result;

/// The guesses that are iterated together hold at most this many numbers in their linearisations.
const MAX_NUMBERS: usize = 1 << 23;
/// The weight of a gap of one size never passes this, where rounding errors would count.
pub const MAX_GAP_WEIGHT: f64 = 1e9;
const MIN_DAMPING: f64 = 1e-14;
const MAX_DAMPING: f64 = 1e6;
/// Up to this coupling, gaps of the second order do not hold steps back.
const LOOSE_GAPS: f64 = 10.0;
/// A damping under which an unknown does not move.
const HELD: f64 = 1e50;

/// How long an iteration goes on.
#[derive(Clone, Copy)]
pub struct Effort {
    pub iterations: usize,
    /// The first damping, as a share of the curvature that the data give a node.
    pub damping: f64,
    /// A guess is done once a step promises to gain less than this share of its cost, and this much beside.
    pub relative_gain: f64,
    pub absolute_gain: f64,
    /// The share of the way to a bound of zero that a step may go. At zero, an unknown often cuts others off from the data.
    pub approach: f64,
    pub held: Held,
}

/// The unknowns that do not move.
#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    None,
    One(usize),
    All,
}

/// A guess on its way.
struct Walker {
    guess: Guess,
    pieces: Vec<Piece>,
    sizes: Vec<f64>,
    damping: f64,
    /// The factor on the damping if the next step fails.
    growth: f64,
    is_done: bool,
    /// Where it was before a step that is on probation, and what that step promised.
    fallback: Option<(Guess, Vec<Piece>, f64)>,
}

/// An objective with what follows from it.
struct Iteration<'a> {
    objective: &'a Objective<'a>,
    effort: Effort,
    level: f64,
    gap_weight: f64,
}

pub fn gap_weight(objective: &Objective) -> f64 {
    (objective.coupling * objective.level()).min(MAX_GAP_WEIGHT)
}

impl Iteration<'_> {
    fn walker(&self, mut guess: Guess, pieces: Vec<Piece>) -> Walker {
        let sizes = self.objective.sizes(&pieces);
        guess.cost = self.objective.cost(&guess, &pieces, &sizes, self.gap_weight);
        let is_done = !guess.cost.total().is_finite();
        Walker { guess, pieces, sizes, damping: self.effort.damping, growth: 4.0, is_done, fallback: None }
    }

    fn trial(&self, walker: &Walker) -> (Guess, f64) {
        let Walker { guess, pieces, sizes, .. } = walker;
        let node_damping = walker.damping.sqrt() * self.level;
        let weights = Weights { sizes, gap: self.gap_weight, node_damping };
        let of_unknown = |k: usize| {
            let is_held = [Held::All, Held::One(k)].contains(&self.effort.held);
            if is_held { HELD } else { node_damping * (pieces.len() as f64).sqrt() }
        };
        let damping: Vec<f64> = (0..guess.parameters.len()).map(of_unknown).collect();
        eliminate(self.objective, guess, pieces, weights).step(
            self.objective,
            guess,
            sizes,
            &damping,
            self.effort.approach,
        )
    }

    /// `promised` is what the linear model gains.
    ///
    /// Where gaps weigh much, a good step can cost more, only because it opens gaps of the second order (the Maratos effect).
    /// Such a step is taken on probation, and judged together with the next, which closes them.
    fn judge(&self, walker: &mut Walker, mut trial: Guess, promised: f64, pieces: Option<Vec<Piece>>) {
        let fallback = walker.fallback.take();
        let (before, promised) = match &fallback {
            Some((guess, _, promised)) => (guess.cost.total(), *promised),
            None => (walker.guess.cost.total(), promised),
        };
        let is_small = promised <= self.effort.relative_gain * before + self.effort.absolute_gain;
        if let Some(pieces) = pieces {
            trial.cost = self.objective.cost(&trial, &pieces, &walker.sizes, self.gap_weight);
            let gained = before - trial.cost.total();
            let is_on_probation = fallback.is_none()
                && self.objective.coupling > LOOSE_GAPS
                && gained < 0.25 * promised
                && trial.cost.misfit < before;
            if is_on_probation {
                let guess = std::mem::replace(&mut walker.guess, trial);
                walker.fallback = Some((guess, std::mem::replace(&mut walker.pieces, pieces), promised));
                return;
            }
            if gained > 0.0 {
                // A strongly damped step is small wherever it is.
                walker.is_done = is_small && walker.damping <= 0.01 * self.effort.damping;
                let factor = match gained / promised {
                    0.75.. => 0.1,
                    0.25.. => 0.5,
                    _ => 2.0,
                };
                walker.damping = (factor * walker.damping).max(MIN_DAMPING);
                walker.growth = 4.0;
                walker.guess = trial;
                walker.pieces = pieces;
                return;
            }
        }
        if let Some((guess, pieces, _)) = fallback {
            walker.guess = guess;
            walker.pieces = pieces;
        }
        walker.damping *= walker.growth;
        walker.growth *= 2.0;
        walker.is_done = is_small || walker.damping > MAX_DAMPING;
    }

    fn run(&self, guesses: &[Guess], shooter: &mut Shooter, progress: Progress) -> Result<Vec<Guess>> {
        let objective = self.objective;
        let linearised = objective.linearise(&guesses.iter().collect::<Vec<_>>(), shooter, progress)?;
        let sound =
            guesses.iter().zip(linearised).filter_map(|(guess, pieces)| Some((guess.clone(), pieces?)));
        let mut walkers: Vec<Walker> = sound.map(|(guess, pieces)| self.walker(guess, pieces)).collect();
        for _ in 0..self.effort.iterations {
            let moving: Vec<&mut Walker> = walkers.iter_mut().filter(|walker| !walker.is_done).collect();
            if moving.is_empty() {
                break;
            }
            let trials: Vec<(Guess, f64)> = moving.par_iter().map(|walker| self.trial(walker)).collect();
            let tried: Vec<&Guess> = trials.iter().map(|(trial, _)| trial).collect();
            let linearised = objective.linearise(&tried, shooter, progress)?;
            let outcomes = moving.into_par_iter().zip(trials).zip(linearised);
            outcomes.for_each(|((walker, (trial, promised)), pieces)| {
                self.judge(walker, trial, promised, pieces)
            });
        }
        let finish = |Walker { guess, pieces, fallback, .. }| {
            let (guess, pieces) = fallback.map_or((guess, pieces), |(guess, pieces, _)| (guess, pieces));
            // Guesses are compared by sizes that follow from where they are now.
            let Walker { mut guess, pieces, .. } = self.walker(guess, pieces);
            let n = objective.variables();
            for (k, piece) in
                pieces.iter().enumerate().filter(|&(k, _)| k == 0 || !objective.segments[k - 1].is_linked)
            {
                guess.nodes[k * n..][..n].copy_from_slice(&piece.shot.start);
            }
            guess
        };
        Ok(walkers.into_par_iter().map(finish).filter(|guess| guess.cost.total().is_finite()).collect())
    }
}

/// The guesses after the iteration, the best first. One whose legs fail at the outset is dropped.
pub fn minimise(
    objective: &Objective,
    guesses: &[Guess],
    effort: Effort,
    shooter: &mut Shooter,
    progress: Progress,
) -> Result<Vec<Guess>> {
    let iteration =
        Iteration { objective, effort, level: objective.level(), gap_weight: gap_weight(objective) };
    let width = objective.variables() + objective.setting.unknowns.len() + 1;
    let batch = (MAX_NUMBERS / (objective.segments.len() * width * width * 2)).max(1);
    let mut all = Vec::new();
    for guesses in guesses.chunks(batch) {
        all.extend(iteration.run(guesses, shooter, progress)?);
    }
    all.sort_by(|a, b| a.cost.total().total_cmp(&b.cost.total()));
    Ok(all)
}
