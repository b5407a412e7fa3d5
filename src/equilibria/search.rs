//! Makes guesses for each cell of the ensemble, and solves them all.

use rayon::prelude::*;

use super::field::Field;
use super::root::{self, Candidate};
use super::stability::{Equilibrium, Kind};
use crate::backend::Progress;
use crate::continuation::Cycle;
use crate::error::Result;
use crate::expr::{Evaluator, Expr};
use crate::orbits::{self, Frame, Sample};
use crate::problem::Problem;
use crate::sampling::spread;
use crate::study::OpenMotion;

/// The guesses of all settings together, times the square of the state's size.
const WORK: usize = 1 << 18;
/// The fewest and the most guesses for one setting.
const GUESSES: [usize; 2] = [12, 1024];
/// After its starts, a setting gives up when it has tried this many guesses, and the second number for each that it took
/// to find its latest equilibrium.
const PATIENCE: usize = 128;
const PATIENCE_GROWTH: usize = 4;
/// There is room for this many settings however large the state is.
const MIN_SETTINGS: usize = 256;
/// Every other guess that is no start is moved at random, by up to one of these numbers of sizes. The second counts
/// in the guess's own distance from zero, if that is more.
const SCATTER: [f64; 3] = [1.0, 3.0, 10.0];
/// Equilibria are the same within this, and this many times their errors.
const SAME: f64 = 1e-10;
const SAME_ERRORS: f64 = 8.0;
/// The points of continua that a setting keeps.
pub const CONTINUUM_POINTS: usize = 8;
/// A setting that has this many equilibria takes no more from its neighbours.
const MAX_PASSED: usize = 128;
/// The settings that are searched between two reports of progress.
const BATCH: usize = 64;

pub struct Guesses {
    /// The first trajectories' starts in each setting.
    starts: Vec<Vec<Vec<f64>>>,
    /// States along some trajectories, which all settings share.
    visited: Vec<Vec<f64>>,
    per_setting: usize,
    /// Whether there was no room for some cells, or for some values of the conserved quantities.
    pub is_partial: bool,
}

impl Guesses {
    /// Gives the frame its settings. `stated` is the study's own problem.
    pub fn gather(
        stated: &Problem,
        motion: &OpenMotion,
        conserved: &[Expr],
        sample: &Sample,
        frame: &mut Frame,
    ) -> Self {
        let budget = WORK / frame.free.len().pow(2).max(4);
        let room = budget.max(MIN_SETTINGS);
        let ensemble = &stated.ensemble;
        let names: Vec<&str> =
            motion.parameters.iter().map(|&k| motion.problem.ensemble.varied[k].name.as_str()).collect();
        let swept = ensemble.varied.iter().filter(|input| names.contains(&input.name.as_str()));
        let swept: Vec<Expr> = swept.map(|input| input.symbol).collect();
        let cells: Vec<u64> = ensemble.representatives(&stated.graph, &swept).take(room + 1).collect();
        let mut is_partial = cells.len() > room;
        let mut indices = ensemble.independent_spread(room);
        if !is_partial {
            indices.extend(cells);
            indices.sort_unstable();
            indices.dedup();
        }

        let symbols = [motion.problem.ode.own_components(), motion.parameter_symbols()].concat();
        let mut levels = Evaluator::new(&motion.problem.graph, &symbols, &motion.at_start(conserved));
        let inputs = stated.inputs(indices);
        let mut starts: Vec<Vec<Vec<f64>>> = Vec::new();
        for (row, start) in orbits::starts(stated, &inputs).into_iter().enumerate() {
            let parameters = motion.parameters_in(ensemble, &inputs, row);
            levels.evaluate(&[&start[1..], &parameters].concat());
            // Totals that differ by rounding must share a setting.
            let rounded = |level: f64| format!("{:.13e}", level + 0.0).parse().unwrap_or(level);
            let setting = frame.setting(parameters, levels.outputs().map(rounded).collect());
            starts.resize(frame.settings.len(), Vec::new());
            starts[setting].push(start[1..].to_vec());
        }
        let has_levels =
            starts.len() > 1 + frame.settings.iter().map(|setting| setting.cell).max().unwrap_or(0);
        is_partial |= has_levels && ensemble.trajectories() > room as u64 && 2 * starts.len() > room;
        let per_setting = (budget / starts.len().max(1)).clamp(GUESSES[0], GUESSES[1]);
        Self { starts, visited: sample.states(), per_setting, is_partial }
    }

    pub fn settings(&self) -> usize {
        self.starts.len()
    }

    fn of(&self, frame: &Frame, setting: usize) -> Vec<Cycle> {
        let own = &self.starts[setting];
        let point = |state: &[f64]| frame.cycle(setting, &[state], vec![0.0]);
        let chosen = spread(own.len() as u64, self.per_setting / 2);
        let mut guesses: Vec<Cycle> = chosen.into_iter().map(|k| point(&own[k as usize])).collect();
        let mut random = fastrand::Rng::with_seed(setting as u64);
        let states = if self.visited.is_empty() { own } else { &self.visited };
        for k in guesses.len()..self.per_setting {
            let mut guess = point(&states[random.usize(..states.len())]);
            if k % 2 == 1 {
                for (value, period) in guess.nodes.iter_mut().zip(&frame.space.periods) {
                    let reach = SCATTER[k % 3] * if k % 3 == 1 { value.abs().max(1.0) } else { 1.0 };
                    *value += period.unwrap_or(reach) * (2.0 * random.f64() - 1.0);
                }
            }
            guesses.push(guess);
        }
        guesses
    }
}

/// The candidates of one setting that were dropped, because one term swamps several equations there.
#[derive(Default)]
pub struct Swamped {
    pub count: usize,
    /// The one nearest to the origin. False ones lie anywhere up the exponential.
    pub nearest: Option<Cycle>,
}

impl Swamped {
    fn add(&mut self, point: Cycle) {
        self.count += 1;
        if self.nearest.as_ref().is_none_or(|nearest| point.nodes.amax() < nearest.nodes.amax()) {
            self.nearest = Some(point);
        }
    }
}

/// Adds the equilibrium that a guess leads to, if that is a new one.
fn try_guess(field: &mut Field, guess: Cycle, known: &mut Vec<Equilibrium>, swamped: &mut Swamped) {
    let point = match root::candidate(field, guess) {
        Some(Candidate::Root(point)) => point,
        Some(Candidate::Swamped(point)) => return swamped.add(point),
        None => return,
    };
    let space = &field.frame.space;
    let tolerance = |known: &Equilibrium| SAME * point.nodes.amax().max(1.0) + SAME_ERRORS * known.error;
    if known.iter().any(|known| space.is_same(&known.point, &point, tolerance(known))) {
        return;
    }
    let has_room = known.iter().filter(|known| known.kind == Kind::Continuum).count() < CONTINUUM_POINTS;
    known.extend(Equilibrium::new(field, point).filter(|found| has_room || found.kind != Kind::Continuum));
}

/// The equilibria in the order of their settings, and then of their states; and what each setting has dropped.
pub fn run(field: &Field, guesses: &Guesses, progress: Progress) -> Result<(Vec<Equilibrium>, Vec<Swamped>)> {
    let frame = field.frame;
    let count = if frame.free.is_empty() { 0 } else { guesses.settings() };
    let mut found: Vec<Vec<Equilibrium>> = Vec::new();
    let mut swamped: Vec<Swamped> = Vec::new();
    for first in (0..count).step_by(BATCH) {
        let search = |field: &mut Field, setting: usize| {
            let mut known = Vec::new();
            let mut dropped = Swamped::default();
            let starts = guesses.starts[setting].len().min(guesses.per_setting / 2);
            let mut fruitful = 0;
            for (tried, guess) in guesses.of(frame, setting).into_iter().enumerate() {
                if tried >= starts + PATIENCE + PATIENCE_GROWTH * fruitful {
                    break;
                }
                let count = known.len();
                try_guess(field, guess, &mut known, &mut dropped);
                if known.len() > count {
                    fruitful = tried;
                }
            }
            (known, dropped)
        };
        let settings = (first..count.min(first + BATCH)).into_par_iter();
        let batch: Vec<_> = settings.map_init(|| field.clone(), search).collect();
        for (known, dropped) in batch {
            found.push(known);
            swamped.push(dropped);
        }
        progress(found.len() as f64 / count as f64)?;
    }

    // What one cell has found is passed along the sweep, in each direction.
    let mut field = field.clone();
    for [from, to] in (1..count).map(|k| [k - 1, k]).chain((1..count).rev().map(|k| [k, k - 1])) {
        let isolated = found[from].iter().filter(|known| known.is_isolated());
        let states: Vec<Vec<f64>> =
            isolated.take(MAX_PASSED).map(|known| frame.state(&known.point, 0)).collect();
        for state in states {
            if found[to].len() < MAX_PASSED {
                try_guess(
                    &mut field,
                    frame.cycle(to, &[&state], vec![0.0]),
                    &mut found[to],
                    &mut swamped[to],
                );
            }
        }
        progress(1.0)?;
    }

    let place = |equilibrium: &Equilibrium| -> Vec<i64> {
        let state = frame.state(&equilibrium.point, 0);
        // Rounding must not decide the order.
        (0..state.len()).map(|k| (frame.shown(k, state[k]) / frame.sizes[k] * 1e8).round() as i64).collect()
    };
    let mut all: Vec<Equilibrium> = found.into_iter().flatten().collect();
    all.sort_by_cached_key(|found| {
        (frame.settings[found.point.setting].cell, found.point.setting, place(found))
    });
    Ok((all, swamped))
}
