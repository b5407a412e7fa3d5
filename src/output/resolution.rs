//! Expressions along a saved path, and whether its rows are close enough to draw them without aliasing.

use std::iter::StepBy;
use std::slice::Chunks;

use super::figure::extent;
use crate::ensemble::{Chunk, Rerun};
use crate::expr::{Evaluator, Expr};
use crate::problem::{Named, Problem};

/// Lines between rows may miss a curve by this share of its range, which is three pixels of a plot.
pub const TOLERANCE: f64 = 0.005;
/// A share of an interval that no simple fraction is near, so that no round frequency has a whole period in it.
const GOLDEN: f64 = 0.381_966_011_250_105;
/// The most accurate method covers a period in four steps or so.
const ROWS_PER_ADAPTIVE_STEP: f64 = 16.0;
const ROWS_PER_FIXED_STEP: f64 = 2.0;
/// A rerun gives at least this many rows to a trajectory, however early it ends.
const MIN_ROWS: f64 = 4000.0;
/// The bounds on a rerun's intervals are primes, so that its rows do not keep step with a round frequency.
const MIN_INTERVALS: f64 = 50_021.0;
const MAX_INTERVALS: f64 = 927_097.0;
/// A rerun is shortened only if no trajectory lasts for this share of the run.
const MAX_SHORTENED: f64 = 0.125;
/// The most numbers that a rerun saves of one trajectory.
const MAX_NUMBERS: usize = 1 << 22;

/// Some expressions' values along one path.
pub struct Trace {
    pub times: Vec<f64>,
    /// For each expression, a value at each time.
    pub values: Vec<Vec<f64>>,
}

/// From the least finite value to the greatest.
pub fn range(values: &[f64]) -> f64 {
    extent(values.iter().copied()).map_or(0.0, |(low, high)| high - low)
}

/// Whether lines between the values would miss the curve. A chord misses a parabola by an eighth of the second difference.
fn bends(values: &[f64]) -> bool {
    let allowed = TOLERANCE * range(values);
    values.windows(3).any(|y| (y[0] - 2.0 * y[1] + y[2]).abs() / 8.0 > allowed)
}

pub struct Tracer<'p> {
    problem: &'p Problem,
    evaluator: Evaluator,
    expressions: usize,
    /// A time, a state and a trajectory's inputs.
    arguments: Vec<f64>,
    /// Of a path with more rows than this, only every second, third or later one is taken.
    max_rows: usize,
}

impl<'p> Tracer<'p> {
    pub fn new<'n>(problem: &'p Problem, named: impl IntoIterator<Item = &'n Named>) -> Self {
        let evaluator = problem.row_evaluator(named);
        let max_rows = affordable(problem, f64::INFINITY) as usize + 2;
        Self { problem, expressions: evaluator.outputs().count(), evaluator, arguments: Vec::new(), max_rows }
    }

    /// Takes a trajectory's inputs, and returns its rows.
    fn take_up<'c>(&mut self, chunk: &'c Chunk, trajectory: usize) -> StepBy<Chunks<'c, f64>> {
        let width = 1 + chunk.ends.state.len();
        self.arguments = [vec![0.0; width], chunk.inputs.row(trajectory)].concat();
        let rows = chunk.ends.paths.of(trajectory).chunks(width);
        let stride = rows.len().div_ceil(self.max_rows).max(1);
        rows.step_by(stride)
    }

    fn add(&mut self, row: &[f64], trace: &mut Trace) {
        self.arguments[..row.len()].copy_from_slice(row);
        self.evaluator.evaluate(&self.arguments);
        trace.times.push(row[0]);
        for (values, value) in trace.values.iter_mut().zip(self.evaluator.outputs()) {
            values.push(value);
        }
    }

    /// At each saved row.
    pub fn along(&mut self, chunk: &Chunk, trajectory: usize) -> Trace {
        let rows = self.take_up(chunk, trajectory);
        let column = || Vec::with_capacity(rows.len() + 1);
        let mut trace = Trace { times: column(), values: (0..self.expressions).map(|_| column()).collect() };
        for row in rows {
            self.add(row, &mut trace);
        }
        trace
    }

    /// The path goes on from its last saved row to where the trajectory ended.
    pub fn add_end(&mut self, chunk: &Chunk, trajectory: usize, trace: &mut Trace) {
        let _ = self.take_up(chunk, trajectory);
        let mut end = vec![chunk.ends.time[trajectory]];
        end.extend(chunk.ends.state.iter().map(|component| component[trajectory]));
        self.add(&end, trace);
    }

    /// Whether lines between the rows of `trace` are the true curves.
    ///
    /// Rows that keep step with a fast motion look smooth, so they cannot vouch for themselves. But the solver needs
    /// several steps for each period of the state, and an expression can be evaluated between the rows.
    pub fn resolves(&mut self, chunk: &Chunk, trajectory: usize, trace: &Trace) -> bool {
        let steps = chunk.ends.steps[trajectory];
        let rows = trace.times.len();
        if steps == 0.0 {
            return true;
        }
        if rows < 3 || steps > rows as f64 {
            return false;
        }
        let allowed: Vec<f64> = trace.values.iter().map(|values| TOLERANCE * range(values)).collect();
        if trace.values.iter().any(|values| bends(values)) {
            return false;
        }
        // A kick between two rows shows in the state, even if the expressions are the same before and after.
        for component in self.problem.ode.layout().own() {
            if bends(&self.take_up(chunk, trajectory).map(|row| row[1 + component]).collect::<Vec<_>>()) {
                return false;
            }
        }
        let between = |from: f64, to: f64| from + GOLDEN * (to - from);
        let saved = self.take_up(chunk, trajectory);
        for (k, (from, to)) in saved.clone().zip(saved.skip(1)).enumerate() {
            for (argument, (&from, &to)) in self.arguments.iter_mut().zip(from.iter().zip(to)) {
                *argument = between(from, to);
            }
            self.evaluator.evaluate(&self.arguments);
            for ((values, &allowed), value) in trace.values.iter().zip(&allowed).zip(self.evaluator.outputs())
            {
                if (value - between(values[k], values[k + 1])).abs() > allowed {
                    return false;
                }
            }
        }
        true
    }

    /// The share of its run that a trajectory lasted.
    pub fn share_lasted(&self, chunk: &Chunk, trajectory: usize) -> f64 {
        let solver = &self.problem.solver;
        let inputs = chunk.inputs.slice(trajectory..trajectory + 1);
        let [start, until] = [solver.start, solver.until].map(|time| self.problem.evaluate(time, &inputs)[0]);
        (chunk.ends.time[trajectory] - start) / (until - start)
    }

    /// The position of the first row that is not before a time.
    pub fn first_row_after(
        &self,
        chunk: &Chunk,
        trajectory: usize,
        trace: &Trace,
        after: Option<Expr>,
    ) -> usize {
        let (Some(after), Some(first), Some(last)) = (after, trace.times.first(), trace.times.last()) else {
            return 0;
        };
        let after = self.problem.evaluate(after, &chunk.inputs.slice(trajectory..trajectory + 1))[0];
        trace.times.partition_point(|time| (after - time) / (last - first) > 1e-9)
    }

    /// The most that a rerun can save of one trajectory.
    pub fn most_intervals(problem: &Problem) -> f64 {
        affordable(problem, f64::INFINITY).floor()
    }

    /// What a trajectory needs for several rows in each of its steps, and for more than `trace` has.
    pub fn need(&self, chunk: &Chunk, trajectory: usize, trace: &Trace) -> Need {
        let solver = &self.problem.solver;
        let lasted = self.share_lasted(chunk, trajectory);
        let rows_per_step = if solver.is_adaptive() { ROWS_PER_ADAPTIVE_STEP } else { ROWS_PER_FIXED_STEP };
        let rows =
            (rows_per_step * chunk.ends.steps[trajectory]).max(MIN_ROWS).max(2.0 * trace.times.len() as f64);
        if lasted > 0.0 { Need { intervals: rows / lasted, lasted } } else { Need::default() }
    }
}

/// What some trajectories ask of a rerun.
#[derive(Clone, Copy, Default)]
pub struct Need {
    /// In the whole run.
    intervals: f64,
    /// The share of the run that the longest lasted.
    lasted: f64,
}

impl Need {
    pub fn add(&mut self, other: Self) {
        self.intervals = self.intervals.max(other.intervals);
        self.lasted = self.lasted.max(other.lasted);
    }

    /// Rows are spread up to `until`, however early a trajectory stops. So if more than `max_intervals` are needed, and
    /// all trajectories stop early, the run is shortened. That changes its steps, which is why it is not done always.
    pub fn rerun(self, problem: &Problem, indices: Vec<u64>, max_intervals: f64) -> Rerun {
        let is_shortened = self.intervals > max_intervals && self.lasted < MAX_SHORTENED;
        let share = if is_shortened { 2.0 * self.lasted } else { 1.0 };
        Rerun { share, ..Rerun::new(indices, affordable(problem, share * self.intervals)) }
    }
}

/// The intervals that a rerun gets when it wants this many.
fn affordable(problem: &Problem, wanted: f64) -> f64 {
    let fitting = MAX_NUMBERS / (problem.ode.layout().len() + 2);
    wanted.floor().clamp(MIN_INTERVALS, MAX_INTERVALS).min(fitting as f64) + GOLDEN
}

/// Whether a peak or a trough stands so far from both its neighbours that the true one may be further still. A jump
/// stands far from only one.
fn has_sharp_peak(values: &[f64]) -> bool {
    let allowed = 2.0 * TOLERANCE * range(values);
    values.windows(3).any(|y| y[1] > y[0].max(y[2]) + allowed || y[1] < y[0].min(y[2]) - allowed)
}

/// Gathers whether a picture's paths are to be run again, all together: first with rows to match their steps, and
/// then, if those rows cut peaks off, with as many as are allowed.
#[derive(Default)]
pub struct Refinement {
    indices: Vec<u64>,
    need: Need,
    /// The rerun that is coming in. `None` for the rows that the run saved.
    current: Option<Rerun>,
    is_needed: bool,
}

impl Refinement {
    pub fn note(&mut self, tracer: &mut Tracer, chunk: &Chunk, trajectory: usize, trace: &Trace) {
        let most = affordable(tracer.problem, f64::INFINITY);
        let Some(current) = &self.current else {
            self.indices.push(chunk.inputs.indices[trajectory]);
            self.need.add(tracer.need(chunk, trajectory, trace));
            let can_have_more = (trace.times.len() as f64) < most;
            self.is_needed = self.is_needed || (can_have_more && !tracer.resolves(chunk, trajectory, trace));
            return;
        };
        if 2.0 * current.intervals < most {
            self.is_needed = self.is_needed || trace.values.iter().any(|values| has_sharp_peak(values));
        }
    }

    pub fn take(&mut self, problem: &Problem) -> Option<Rerun> {
        if !std::mem::take(&mut self.is_needed) {
            return None;
        }
        let most = affordable(problem, f64::INFINITY);
        self.current = Some(match self.current.take() {
            None => self.need.rerun(problem, std::mem::take(&mut self.indices), most),
            Some(earlier) => Rerun { intervals: most, ..earlier },
        });
        self.current.clone()
    }
}
