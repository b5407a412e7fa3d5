//! Has a map fallen onto a cycle that only rounding keeps it on?
//!
//! A number format has finitely many states, so every orbit ends on a cycle. In f32 that is soon, and a map that shifts
//! binary digits out, as the tent map does, reaches 0 in any format. So the check's sample goes on from where it ended, on
//! the run's own device. An end that comes back to the bit is on a cycle, and if tangent vectors grow along that cycle, no
//! true orbit would have stayed there.

use serde::{Deserialize, Serialize};

use crate::backend::Progress;
use crate::ensemble::{Device, Engine, Witness};
use crate::error::Result;
use crate::expr::{Evaluator, Expr};
use crate::precision::Precision;
use crate::problem::{Column, Problem, Saving, Status};
use crate::sampling::{Inputs, Source, Varied};
use crate::study::Study;

/// The most numbers that the search saves of one trajectory. A longer cycle samples the attractor to about 1%.
const MAX_NUMBERS: usize = 1 << 16;
/// An orbit that is on its cycle after this many iterations was put there by its start, and not by rounding.
const EARLY: usize = 16;
/// A cycle is unstable if a tangent vector grows by more than `exp(MIN_GROWTH)` in about this many iterations.
const GROWTH_ITERATIONS: usize = 1024;
const MIN_GROWTH: f64 = 7.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct FalseCycles {
    /// How many of the check's sample are on one, and the size of that sample.
    pub count: usize,
    pub sampled: usize,
    /// The first of them, and the iterations in its cycle.
    pub index: u64,
    pub length: usize,
}

/// `None` also where a state that recurs is no cycle: with a `set`, with noise, or if the map holds `t`.
pub fn find(
    study: &Study,
    device: &Device,
    precision: Precision,
    witnesses: &[Witness],
    progress: Progress,
) -> Result<Option<FalseCycles>> {
    let finished: Vec<&Witness> =
        witnesses.iter().filter(|witness| witness.status == Status::Finished).collect();
    let longest = finished.iter().map(|witness| witness.attempts as usize).max().unwrap_or(0);
    if longest <= EARLY || !is_autonomous_map(&study.bare) {
        return Ok(None);
    }
    // Building on the run's own graph could change the last bits of its later passes.
    let bare = study.read_in(precision)?.bare;
    let own = bare.ode.layout().own();
    let width = 1 + bare.ode.layout().len();
    let problem = from_given_starts(&bare, longest.min(MAX_NUMBERS / width).max(EARLY));
    let mut engine = Engine::new(&problem, device)?;
    let mut inputs = problem.inputs(finished.iter().map(|witness| witness.index).collect());
    let starts = problem.ensemble.evaluate_all(&problem.graph, &bare.ode.starts()[own.clone()], &inputs);
    let mut paths_from = |inputs: &mut Inputs, states: Vec<Vec<f64>>| {
        inputs.columns.splice(bare.ensemble.varied.len().., states);
        engine.integrate(&problem, inputs, progress).map(|ends| ends.paths)
    };

    let later = paths_from(&mut inputs, end_states(&study.problem, &finished))?;
    let mut tangent = Tangent::new(&problem);
    let mut unstable = Vec::new();
    for row in 0..finished.len() {
        let states: Vec<&[f64]> = later.of(row).chunks(width).map(|saved| &saved[1..][own.clone()]).collect();
        if let Some(others) = states.iter().skip(1).position(|state| *state == states[0])
            && tangent.log_growth(&states[..=others], &inputs.row(row)) > MIN_GROWTH
        {
            unstable.push((row, states[..=others].to_vec()));
        }
    }
    if unstable.is_empty() {
        return Ok(None);
    }
    let early = paths_from(&mut inputs, starts)?;
    unstable.retain(|(row, cycle)| {
        let mut saved = early.of(*row).chunks(width).take(EARLY + 1);
        !saved.any(|saved| cycle.contains(&&saved[1..][own.clone()]))
    });
    Ok(unstable.first().map(|(row, cycle)| FalseCycles {
        count: unstable.len(),
        sampled: witnesses.len(),
        index: finished[*row].index,
        length: cycle.len(),
    }))
}

fn is_autonomous_map(bare: &Problem) -> bool {
    let own = bare.ode.layout().own();
    bare.is_map()
        && bare.noise.is_empty()
        && !bare.graph.depends_on(&bare.folded_system().rates, &[bare.ode.time()])
        && !bare.events.iter().flat_map(|event| &event.set).any(|(k, _)| own.contains(k))
}

/// A column for each own component.
fn end_states(problem: &Problem, witnesses: &[&Witness]) -> Vec<Vec<f64>> {
    let columns = problem.columns().into_iter().enumerate();
    let of_state = columns.filter(|(_, (_, column))| matches!(column, Column::State(_)));
    of_state.map(|(c, _)| witnesses.iter().map(|witness| witness.values[c]).collect()).collect()
}

/// The map alone, with every iterate saved. Its last inputs are its starts, for the caller to fill in.
fn from_given_starts(bare: &Problem, iterations: usize) -> Problem {
    let g = &*bare.graph;
    let mut problem =
        Problem::new(bare.graph.clone(), bare.ensemble.clone(), bare.ode.clone(), bare.solver.clone());
    for k in bare.ode.layout().own() {
        let symbol = g.symbol("start");
        problem.ensemble.varied.push(Varied {
            name: "start".to_owned(),
            symbol,
            source: Source::Shift,
            is_shown: false,
        });
        problem.ode.set_start(k, symbol);
    }
    problem.solver.start = g.number(0.0);
    problem.solver.until = g.number(iterations as f64);
    problem.solver.max_steps = None;
    problem.saving = Some(Saving::Every(g.number(1.0)));
    problem
}

/// Maps a tangent vector: a state, the vector and the inputs go in.
struct Tangent(Evaluator);

impl Tangent {
    fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let components = problem.ode.own_components();
        let parts: Vec<Expr> = components.iter().map(|_| g.symbol("tangent")).collect();
        let along = components.iter().copied().zip(parts.iter().copied()).collect();
        let mapped = g.derivatives(&problem.folded_system().rates[..components.len()], &along);
        Self(Evaluator::new(g, &[components, parts, problem.ensemble.symbols()].concat(), &mapped))
    }

    /// Over whole rounds of a cycle, after as many in which the vector turns to its fastest direction. It is minus infinity if
    /// the vector vanishes.
    fn log_growth(&mut self, cycle: &[&[f64]], inputs: &[f64]) -> f64 {
        let iterations = GROWTH_ITERATIONS.next_multiple_of(cycle.len());
        let mut random = fastrand::Rng::with_seed(1);
        let mut vector: Vec<f64> = cycle[0].iter().map(|_| random.f64() - 0.5).collect();
        let mut growth = 0.0;
        for (n, &state) in cycle.iter().cycle().take(2 * iterations).enumerate() {
            self.0.evaluate(&[state, &vector, inputs].concat());
            let size = self.0.outputs().fold(0.0, |size, part| part.abs().max(size));
            vector = self.0.outputs().map(|part| part / size).collect();
            if n >= iterations {
                growth += size.ln();
            }
        }
        growth
    }
}
