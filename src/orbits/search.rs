//! Tries candidates in batches, until they run out or bring nothing new.

use nalgebra::DMatrix;

use super::Orbit;
use super::candidates::Candidates;
use super::return_map::ReturnMap;
use super::seeds::Seeds;
use crate::continuation::{self, Catalogue, Cycle, Equations, Solution};
use crate::error::Result;

/// The search for one length ends when candidates with this many legs have brought nothing new, and as many candidates
/// again as came before them. It is for a state of up to four components; a larger one costs more, and gets fewer.
const PATIENCE_IN_LEGS: usize = 4096;
/// That is at least this many candidates, and this many more for each cell of a sweep.
const MIN_PATIENCE: usize = 64;
const PATIENCE_PER_SETTING: usize = 16;
/// The first batch of each length, and the most legs times components in a batch of all lengths.
const FIRST_BATCH: usize = 64;
const MAX_BATCH: usize = 1 << 19;
/// The search stops when its orbits have this many numbers in their hits.
const MAX_NUMBERS: usize = 1 << 24;
/// Polished orbits are the same within this, at the least.
const SAME: f64 = 1e-8;
/// A rough orbit is taken for a known one only within this.
const MAX_ROUGH_ERROR: f64 = 3e-4;

#[derive(Default)]
pub struct Found {
    pub orbits: Vec<Orbit>,
    pub tried: usize,
    /// The orbits that are left out, since their multipliers overflow.
    pub without_multipliers: usize,
    /// Whether the search stopped for lack of room.
    pub is_full: bool,
}

/// The search among the stretches of one length.
struct Queue<'s> {
    candidates: Candidates<'s>,
    patience: usize,
    /// How many had been tried when the last new orbit came.
    fruitful: usize,
    is_over: bool,
}

impl Queue<'_> {
    /// How many candidates are tried, unless another brings a new orbit.
    fn limit(&self) -> usize {
        self.patience + 2 * self.fruitful
    }
}

pub fn run(seeds: &Seeds, up_to: usize, rough: &mut ReturnMap, fine: &mut ReturnMap) -> Result<Found> {
    let space = fine.space().clone();
    let components = space.periods.len();
    let settings = 1 + seeds.chains.iter().map(|chain| chain.setting).max().unwrap_or(0);
    let legs = PATIENCE_IN_LEGS * 16 / (components * components).max(16);
    let queue = |length: usize| Queue {
        candidates: Candidates::new(&seeds.chains, &space, length),
        patience: (legs / length).max(MIN_PATIENCE) + PATIENCE_PER_SETTING * settings,
        fruitful: 0,
        is_over: false,
    };
    let mut queues: Vec<Queue> = (1..=up_to).map(queue).collect();
    let mut rough_orbits = Catalogue::new(&space);
    let mut fine_orbits = Catalogue::new(&space);
    let mut found = Found::default();
    let mut numbers = 0;
    while !found.is_full && queues.iter().any(|queue| !queue.is_over) {
        let running = queues.iter().filter(|queue| !queue.is_over).count();
        let mut guesses = Vec::new();
        for (length, queue) in (1..).zip(&mut queues).filter(|(_, queue)| !queue.is_over) {
            let tried = queue.candidates.tried();
            let room = (MAX_BATCH / (running * length * components.max(components * components / 8))).max(1);
            let count = tried.max(FIRST_BATCH).min(queue.limit() - tried).min(room);
            let batch = queue.candidates.take(count);
            queue.is_over = batch.len() < count;
            guesses.extend(batch);
        }
        found.tried += guesses.len();

        let mut new = Vec::new();
        for solution in continuation::solve(rough, guesses)?.into_iter().flatten() {
            let error = solution.error.min(MAX_ROUGH_ERROR * solution.cycle.magnitude());
            let cycle = solution.cycle.stretch(0, space.least_length(&solution.cycle, 2.0 * error));
            if rough_orbits.insert(&cycle, error) {
                new.push(cycle);
            }
        }
        let mut polished = polish(fine, new)?;
        polished.retain(|solution| fine_orbits.insert(&solution.cycle, tolerance(solution)));
        let spectra = fine.spectra(&polished.iter().collect::<Vec<_>>());
        for (Solution { cycle, .. }, spectrum) in polished.into_iter().zip(spectra) {
            let queue = &mut queues[cycle.len() - 1];
            queue.fruitful = queue.candidates.tried();
            numbers += cycle.nodes.len();
            found.without_multipliers += usize::from(spectrum.is_none());
            found.orbits.extend(spectrum.map(|spectrum| Orbit {
                cycle,
                spectrum,
                hits: DMatrix::zeros(0, 0),
            }));
        }
        for queue in &mut queues {
            queue.is_over |= queue.candidates.tried() >= queue.limit();
        }
        found.is_full = numbers > MAX_NUMBERS;
    }
    Ok(found)
}

fn tolerance(solution: &Solution) -> f64 {
    (4.0 * solution.error).max(SAME)
}

/// Each at its least period.
fn polish(fine: &mut ReturnMap, mut cycles: Vec<Cycle>) -> Result<Vec<Solution>> {
    let mut polished = Vec::new();
    while !cycles.is_empty() {
        for solution in continuation::solve(fine, std::mem::take(&mut cycles))?.into_iter().flatten() {
            match fine.space().least_length(&solution.cycle, 2.0 * tolerance(&solution)) {
                length if length < solution.cycle.len() => cycles.push(solution.cycle.stretch(0, length)),
                _ => polished.push(solution),
            }
        }
    }
    Ok(polished)
}
