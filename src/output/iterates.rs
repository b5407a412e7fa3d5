//! A map's path as a picture has it: a dot for each iterate.

use crate::ensemble::{Chunk, Rerun};
use crate::problem::Problem;

/// The paths of a plot share this many dots, and none has more than the second number.
const MAX_DOTS: usize = 200_000;
const MAX_ITERATIONS: usize = 50_000;
/// The most numbers that a rerun saves of one trajectory.
const MAX_NUMBERS: usize = 1 << 22;

/// Rows that skip iterates would show only some points of a cycle. So a picture then runs its trajectories again, and
/// saves each of their first iterates.
pub struct Iterates {
    /// The most iterations that are drawn of a path.
    limit: usize,
    indices: Vec<u64>,
    /// The most iterations that a trajectory was to take, and the most that one took.
    planned: f64,
    taken: f64,
    has_gaps: bool,
}

impl Iterates {
    pub fn new(problem: &Problem, paths: usize) -> Self {
        let limit =
            (MAX_DOTS / paths).min(MAX_ITERATIONS).min(MAX_NUMBERS / (problem.ode.layout().len() + 2));
        Self { limit: limit.max(1), indices: Vec::new(), planned: 0.0, taken: 0.0, has_gaps: false }
    }

    pub fn note(&mut self, problem: &Problem, chunk: &Chunk, trajectory: usize) {
        let rows = chunk.ends.paths.of(trajectory).len() / (1 + chunk.ends.state.len());
        let inputs = chunk.inputs.slice(trajectory..trajectory + 1);
        let [start, until] =
            [problem.solver.start, problem.solver.until].map(|time| problem.evaluate(time, &inputs)[0]);
        let steps = chunk.ends.steps[trajectory];
        self.indices.push(inputs.indices[0]);
        self.planned = self.planned.max(until - start);
        self.taken = self.taken.max(steps);
        // Of very many rows a picture reads only some.
        self.has_gaps |= steps > 0.0 && (steps >= rows as f64 || rows > 2 * self.limit);
    }

    /// Points that no line joins.
    pub fn dots(&self, points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
        points.into_iter().take(self.limit + 1).flat_map(|point| [point, (f64::NAN, f64::NAN)]).collect()
    }

    pub fn rerun(&mut self) -> Option<Rerun> {
        let indices = std::mem::take(&mut self.indices);
        let limit = self.limit as f64;
        let share = (limit / self.planned).min(1.0);
        std::mem::take(&mut self.has_gaps).then_some(Rerun { share, ..Rerun::new(indices, 2.0 * limit) })
    }

    /// Says that later iterates are left out, if any are.
    pub fn caption(&self) -> Option<String> {
        (self.taken > self.limit as f64).then(|| "only the first iterates are drawn".to_owned())
    }
}
