//! Integrates legs on a device, and reads what the sensors would, with its derivatives by the node and the unknowns.

use std::sync::Arc;

use rayon::prelude::*;

use super::legs::{Leg, LegProblem};
use super::mesh::Segment;
use crate::backend::Progress;
use crate::ensemble::Engine;
use crate::error::{Error, Result};
use crate::expr::{Evaluator, Expr};
use crate::problem::methods::Method;
use crate::problem::{Ends, ListedTimes, Problem, Saving, Scheduler, Status, Stepping};
use crate::sampling::Inputs;
use crate::variation;

/// The legs that are stepped together save at most this many numbers, which then stay in the processor's caches.
const BATCH_NUMBERS: usize = 1 << 21;
/// The most numbers that one leg may save: 128 MiB in f64, which every GPU can bind.
const MAX_LEG_NUMBERS: usize = 1 << 24;

/// What a shooter is compiled for.
#[derive(Clone)]
pub struct Specification<'a> {
    pub times: &'a Arc<[f64]>,
    /// A segment with as many rows as any that will be shot, and as long.
    pub largest: Segment,
    pub has_derivatives: bool,
    pub method: Method,
    pub rtol: f64,
    /// A leg that needs more steps has gone astray, and would hold up all the others.
    pub max_steps: u32,
    /// The typical size of each variable, and then of a change in each unknown.
    pub sizes: Vec<f64>,
    /// Values of the unknowns with which the study has a schedule.
    pub sound_parameters: Vec<f64>,
}

/// What one leg has done.
pub struct Shot {
    /// The variables as the leg really started, with `[initial]` and the constraints applied.
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    /// The derivatives of `end` by each variable and then by each unknown, column by column.
    pub jacobian: Vec<f64>,
    /// For each row and sensor: the same derivatives of the reading, and then the reading.
    pub readings: Vec<f64>,
}

pub struct Shooter<'a> {
    pub legs: &'a LegProblem,
    problem: Problem,
    engine: Engine,
    /// The start, the end and the Jacobian, from what [`Problem::end_symbols`] lists.
    at_end: Evaluator,
    /// The readings, from a saved row and the inputs.
    at_row: Evaluator,
    sound: SoundLeg,
    /// Whether an unknown moves a time, so that a guess may have no schedule.
    has_open_schedule: bool,
    batch: usize,
    /// How many legs have been shot, and how many of them ran out of steps.
    pub shot: u64,
    pub stalled: u64,
}

/// It runs in place of a leg that cannot, since an engine trusts its inputs.
struct SoundLeg {
    parameters: Vec<f64>,
    node: Vec<f64>,
    segment: Segment,
}

impl SoundLeg {
    fn leg(&self) -> Leg<'_> {
        Leg { parameters: &self.parameters, node: &self.node, segment: &self.segment }
    }
}

impl<'a> Shooter<'a> {
    /// `open` compiles a problem for the device.
    pub fn new(
        legs: &'a LegProblem,
        specification: &Specification,
        open: &dyn Fn(&Problem) -> Result<Engine>,
    ) -> Result<Self> {
        let sound = SoundLeg {
            parameters: specification.sound_parameters.clone(),
            node: specification.sizes[..legs.node.len()].to_vec(),
            segment: specification.largest.clone(),
        };
        let mut problem = legs.problem.clone();
        let g = &*problem.graph.clone();
        problem.ensemble.table = legs.table([sound.leg()].into_iter());
        problem.saving =
            Some(Saving::At(ListedTimes { times: specification.times.clone(), window: Some(legs.window) }));
        problem.ignore_laps();
        problem.freeze_switches(specification.has_derivatives);

        let mut shifts = [&legs.node[..], &legs.unknowns].concat();
        if !specification.has_derivatives {
            shifts.clear();
        }
        let own = problem.ode.own_components();
        let of_end = variation::add_end_derivatives(&mut problem, &shifts, None);
        variation::complete(&mut problem);
        set_tolerances(&mut problem, legs, specification);
        let mut at_end: Vec<Expr> = Vec::new();
        for state in [&problem.ode.starts()[..own.len()], &own].into_iter().chain(of_end.chunks(own.len())) {
            at_end.extend(legs.variables.iter().map(|&k| state[k]));
        }
        let derivatives = variation::derivatives_along_paths(&problem, &legs.observations);
        let mut at_row = Vec::new();
        for (sensor, &observation) in legs.observations.iter().enumerate() {
            at_row.extend(derivatives.iter().map(|by_input| by_input[sensor]).chain([observation]));
        }

        let numbers = problem.kept_numbers() + problem.ode.layout().len();
        if numbers > MAX_LEG_NUMBERS {
            let rows = problem.saved_rows();
            return Err(Error::Input(format!(
                "this model cannot be restarted within a recording, so a recording may have at most {} rows, and one has \
                 {rows}: average or thin it",
                rows * MAX_LEG_NUMBERS / numbers
            )));
        }
        let row_symbols =
            [vec![problem.ode.time()], problem.ode.components(), problem.ensemble.symbols()].concat();
        let times = problem.ensemble.in_independents(g, Scheduler::new(&problem).times());
        Ok(Self {
            legs,
            engine: open(&problem)?,
            at_end: Evaluator::new(
                g,
                &problem.end_symbols(),
                &g.substitute_all(&at_end, &problem.ensemble.fixed),
            ),
            at_row: Evaluator::new(g, &row_symbols, &g.substitute_all(&at_row, &problem.ensemble.fixed)),
            sound,
            has_open_schedule: g.depends_on(&times, &legs.unknowns),
            batch: (BATCH_NUMBERS / numbers).max(16).min(MAX_LEG_NUMBERS / numbers),
            problem,
            shot: 0,
            stalled: 0,
        })
    }

    /// What `digest` makes of each leg's shot. `None` for a leg that fails.
    pub fn shoot<T: Send>(
        &mut self,
        legs: &[Leg],
        digest: impl Fn(Leg, Shot) -> Option<T> + Sync,
        progress: Progress,
    ) -> Result<Vec<Option<T>>> {
        let mut digests = Vec::with_capacity(legs.len());
        for legs in legs.chunks(self.batch) {
            let (inputs, is_sound) = self.inputs(legs);
            let ends = self.engine.integrate(&self.problem, &inputs, progress)?;
            self.shot += legs.len() as u64;
            self.stalled += ends.status.iter().filter(|&&status| status == Status::Stalled).count() as u64;
            let reader = Reader {
                variables: self.legs.variables.len(),
                inputs: &inputs,
                ends: &ends,
                columns: self.problem.end_columns(&inputs, &ends),
            };
            let blank = [&self.at_end, &self.at_row];
            digests.par_extend((0..legs.len()).into_par_iter().with_min_len(32).map_init(
                || blank.map(Evaluator::clone),
                |[at_end, at_row], k| {
                    let has_arrived = is_sound[k] && ends.status[k] == Status::Finished;
                    let shot = has_arrived.then(|| reader.shot(k, legs[k].segment, at_end, at_row))??;
                    digest(legs[k], shot)
                },
            ));
            progress(0.0)?;
        }
        Ok(digests)
    }

    /// Also says which legs can be run at all.
    fn inputs(&mut self, legs: &[Leg]) -> (Inputs, Vec<bool>) {
        let is_finite = |leg: &Leg| leg.parameters.iter().chain(leg.node).all(|value| value.is_finite());
        let mut is_sound: Vec<bool> = legs.iter().map(is_finite).collect();
        let mut inputs = self.inputs_of_sound(legs, &is_sound);
        if self.has_open_schedule {
            let mut scheduler = Scheduler::new(&self.problem);
            for (k, is_sound) in is_sound.iter_mut().enumerate() {
                *is_sound &= scheduler.schedule(&inputs.row(k)).is_ok();
            }
            inputs = self.inputs_of_sound(legs, &is_sound);
        }
        (inputs, is_sound)
    }

    fn inputs_of_sound(&mut self, legs: &[Leg], is_sound: &[bool]) -> Inputs {
        let runnable =
            legs.iter().zip(is_sound).map(|(&leg, &is_sound)| if is_sound { leg } else { self.sound.leg() });
        self.problem.ensemble.table = self.legs.table(runnable);
        self.problem.inputs((0..legs.len() as u64).collect())
    }
}

fn set_tolerances(problem: &mut Problem, legs: &LegProblem, specification: &Specification) {
    let Specification { method, rtol, max_steps, ref sizes, .. } = *specification;
    let mut scales = vec![1.0; problem.ode.layout().len()];
    for (&k, &size) in legs.variables.iter().zip(sizes) {
        scales[k] = size;
    }
    for (tangent, shift) in problem.ode.copies.iter().zip(sizes) {
        for k in problem.ode.layout().own() {
            scales[tangent.first + k] = scales[k] / shift;
        }
    }
    // The study's longest step may be what keeps a short pulse from being stepped over.
    let max_dt = match problem.solver.stepping {
        Stepping::Adaptive { max_dt, .. } => max_dt,
        Stepping::Fixed { .. } => None,
    };
    let solver = &mut problem.solver;
    solver.method = method;
    solver.stepping = Stepping::Adaptive { rtol, atol: 0.3 * rtol, max_dt };
    solver.scales = scales;
    solver.max_steps = Some(max_steps);
}

/// Makes shots from an engine's results.
struct Reader<'a> {
    variables: usize,
    inputs: &'a Inputs,
    ends: &'a Ends,
    /// The values of [`Problem::end_symbols`].
    columns: Vec<&'a [f64]>,
}

impl Reader<'_> {
    fn shot(
        &self,
        leg: usize,
        segment: &Segment,
        at_end: &mut Evaluator,
        at_row: &mut Evaluator,
    ) -> Option<Shot> {
        at_end.evaluate(&self.columns.iter().map(|column| column[leg]).collect::<Vec<f64>>());
        let mut start: Vec<f64> = at_end.outputs().collect();
        let width = 1 + self.ends.state.len();
        let path = self.ends.paths.of(leg);
        if path.len() != width * segment.rows.len() || !start.iter().all(|value| value.is_finite()) {
            return None;
        }
        let jacobian = start.split_off(2 * self.variables);
        let end = start.split_off(self.variables);
        let mut point = vec![0.0; width];
        point.extend(self.inputs.columns.iter().map(|column| column[leg]));
        let mut readings = Vec::with_capacity(segment.rows.len() * at_row.outputs().count());
        for row in path.chunks(width) {
            point[..width].copy_from_slice(row);
            at_row.evaluate(&point);
            readings.extend(at_row.outputs());
        }
        Some(Shot { start, end, jacobian, readings })
    }
}
