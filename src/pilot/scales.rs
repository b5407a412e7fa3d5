//! How large each component is along a trajectory. Tolerances and errors are shares of these sizes,
//! so neither depends on the units.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use super::angles::Angles;
use super::constrained::{coordinates_and_velocities, noisy_tangent_parts};
use super::families::long_families;
use super::terms::{Terms, point};
use super::trial::Lane;
use crate::expr::{Binary, Node, Unary};
use crate::precision::Precision;
use crate::problem::{Measure, Problem, Reduction, Scheduler, Trigger};
use crate::sampling::Inputs;

/// What changes by less than this share of its terms is rounding noise in f64.
const NOISE: f64 = 1e-12;
/// But a component that moves by this share of its own value does move, as a small motion far from the origin does.
const FAINT: f64 = 3e-14;
/// About the steps in which a motion changes by its own size.
pub const STEPS_PER_SWING: f64 = 30.0;
/// A motion has died away at this share of its size.
const DECAYED: f64 = 1e-5;
/// A trace of less than this share of its component's size may be the tight run's error.
const LEAST_TRACE: f64 = 1e-12;
/// No coupled angle's scale, nor that of a long family's coordinate, is less than this share of the largest.
const LEAST_SHARE: f64 = 0.01;

/// The sizes along one trajectory. Lists by component go on with the integrals.
#[derive(Clone)]
pub struct Scales {
    /// What each component's error is a share of: its range or, if it stands still, the size of its terms.
    pub components: Vec<f64>,
    pub magnitudes: Vec<f64>,
    /// The terms of one step, for a component that is smaller than those; otherwise 0. Their rounding is in its error
    /// estimate, so no tolerance can be tighter.
    pub cancelled: Vec<f64>,
    /// The least size that a component falls to before it grows again, or infinity.
    pub troughs: Vec<f64>,
    /// For a component that dies away before some measure's `after`, the size to follow it down to; otherwise infinity.
    pub late_sizes: Vec<f64>,
    /// The size of the terms of each component that stands still; otherwise 0.
    pub noise_levels: Vec<f64>,
}

/// The least and the greatest of the finite values; zeros if there are none.
pub fn bounds(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let finite = values.filter(|value| value.is_finite()).map(|value| [value; 2]);
    finite.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}

/// The row from which a component of one sign grows by many orders, and its size there. A population that starts
/// small, or nearly dies out, multiplies the errors that it has then.
fn trough(values: &[f64]) -> Option<(usize, f64)> {
    let [low, high] = bounds(values.iter().copied());
    let peak = high.max(-low);
    if low < -1e-9 * peak && high > 1e-9 * peak {
        return None;
    }
    let is_large = |value: &f64| value.abs() > 1e-3 * peak;
    let between = values.iter().position(is_large)?..values.iter().rposition(is_large)?;
    let falls = between.map(|row| (row, values[row].abs().max(values[row + 1].abs())));
    let candidates =
        falls.chain([(0, values[0].abs())]).filter(|&(_, size)| size > 0.0 && size < 1e-4 * peak);
    candidates.min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Whether a measure takes a logarithm of the state, or divides by it, so that it needs the digits of small values.
fn magnifies_zero(problem: &Problem, measure: &Measure) -> bool {
    let g = &*problem.graph;
    if !measure.is_shown || !matches!(measure.reduction, Reduction::End | Reduction::Min | Reduction::Mean) {
        return false;
    }
    let changing = g.dependents(&[measure.expr], &problem.ode.own_components().into_iter().collect());
    changing.iter().any(|&part| match g.node(part) {
        Node::Unary(Unary::Log, _) | Node::Binary(Binary::Atan2, ..) | Node::Power(_, ..0) => true,
        Node::Binary(Binary::Div, _, divisor) => changing.contains(&divisor),
        _ => false,
    })
}

impl Scales {
    /// `rates` evaluates [`super::terms::rates`].
    pub fn of(problem: &Problem, rates: &mut Terms, lane: &Lane, angles: &Angles) -> Self {
        let len = problem.ode.layout().len();
        // The last steps of a trajectory that overflows say nothing about its scale.
        let sound_until = if lane.status.has_failed() { 0.5 * lane.end().elapsed } else { f64::INFINITY };
        let snapshots = || lane.snapshots.iter().filter(|snapshot| snapshot.elapsed < sound_until);
        let states = snapshots().map(|snapshot| &snapshot.state[..]);
        let states: Vec<&[f64]> = lane.rows().chain(states).collect();
        let mut extents: Vec<[f64; 2]> =
            (0..len).map(|k| bounds(states.iter().map(|state| state[k]))).collect();
        for (k, _) in
            problem.measures.iter().enumerate().filter(|(_, measure)| measure.reduction.is_integral())
        {
            extents.push(bounds(snapshots().map(|snapshot| snapshot.measures[k]).chain([0.0])));
        }
        let magnitudes: Vec<f64> = extents.iter().map(|[low, high]| high.max(-low)).collect();
        let mut scales = Self {
            components: extents.iter().map(|[low, high]| high - low).collect(),
            cancelled: vec![0.0; extents.len()],
            noise_levels: vec![0.0; len],
            magnitudes,
            troughs: vec![f64::INFINITY; extents.len()],
            late_sizes: vec![f64::INFINITY; extents.len()],
        };
        if !lane.status.has_failed() {
            scales.find_noise(problem, rates, lane);
        }
        scales.find_troughs(problem, rates, lane);
        scales.follow_early_hits(problem, lane);
        scales.follow_decay(problem, rates, lane);
        if problem.solver.method.is_stiff() && lane.has_succeeded() {
            scales.follow_traces(problem, rates, lane);
        }
        scales.compare_angles(problem, angles);
        for family in long_families(problem) {
            scales.compare_coordinates(problem, &family);
        }
        for (k, level) in noisy_tangent_parts(problem, &scales.magnitudes) {
            scales.components[k] = level;
            scales.cancelled[k] = level;
            scales.troughs[k] = f64::INFINITY;
        }
        scales
    }

    /// Angles share a unit. So an error counts against one turn at most, and the link of a chain that the motion has
    /// hardly reached is held to a share of what the others move.
    fn compare_angles(&mut self, problem: &Problem, angles: &Angles) {
        for &k in &angles.periodic {
            self.components[k] = self.components[k].min(TAU);
        }
        self.compare_coordinates(problem, &angles.coupled);
    }

    /// Holds each of these components to a share of what the others move, and their velocities likewise.
    fn compare_coordinates(&mut self, problem: &Problem, components: &[usize]) {
        let coordinates = problem.ode.layout().coordinates();
        let velocities = components.iter().filter(|k| coordinates.contains(k));
        let velocities: Vec<usize> = velocities.map(|k| k + coordinates.len()).collect();
        for group in [components, &velocities] {
            let moving = group.iter().filter(|&&k| self.noise_levels[k] == 0.0);
            let largest = moving.map(|&k| self.components[k]).fold(0.0, f64::max);
            for &k in group {
                self.components[k] = self.components[k].max(LEAST_SHARE * largest);
            }
        }
    }

    /// A hit that comes while a component is still far below its later size is timed rightly only at that early size.
    fn follow_early_hits(&mut self, problem: &Problem, lane: &Lane) {
        let components = problem.ode.own_components();
        for (event, hits) in problem.events.iter().zip(&lane.end().events).filter(|(_, hits)| hits.count > 0)
        {
            let (Trigger::When(watched) | Trigger::Crossing { value: watched, .. }) = event.trigger else {
                continue;
            };
            let before = lane.snapshots.iter().take_while(|snapshot| snapshot.elapsed < hits.first).count();
            let early = &lane.snapshots[..lane.snapshots.len().min(before + 1)];
            let used = problem.graph.symbols_in(&[watched]);
            for k in (0..components.len()).filter(|&k| used.contains(&components[k])) {
                let size = early.iter().map(|snapshot| snapshot.state[k].abs()).fold(0.0, f64::max);
                if hits.first > 0.0 && size > 0.0 && size < 1e-3 * self.magnitudes[k] {
                    self.troughs[k] = self.troughs[k].min(size);
                }
            }
        }
    }

    /// Hits and measures that watch a motion as it dies away are right only if the tolerance falls with the motion.
    fn follow_decay(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let end = lane.end();
        let hits = problem.events.iter().zip(&end.events).filter(|(_, hits)| hits.count > 0);
        let crossings = hits
            .filter(|(event, _)| matches!(event.trigger, Trigger::Crossing { .. }) && event.set.is_empty());
        let mut watched_until = crossings.map(|(_, hits)| hits.last).reduce(f64::max);
        if problem.measures.iter().any(|measure| magnifies_zero(problem, measure)) {
            watched_until = Some(end.elapsed);
        }
        if let Some(elapsed) = watched_until {
            let sizes = self.decayed_sizes(problem, rates, lane, elapsed);
            for (trough, size) in self.troughs.iter_mut().zip(sizes) {
                *trough = trough.min(size);
            }
        }
        let measures = problem.measures.iter().zip(&lane.schedule.measures_after);
        let openings =
            measures.filter(|&(measure, &after)| measure.is_shown && after > 0.0 && after < end.elapsed);
        if let Some(after) = openings.map(|(_, &after)| after).reduce(f64::max) {
            self.late_sizes = self.decayed_sizes(problem, rates, lane, after);
        }
    }

    /// A stiff system's components often end many orders below their peaks, as a spent reactant does. Those traces are
    /// results, and an error that turned one negative could be unstable. So the tolerance falls with them.
    fn follow_traces(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let end = lane.end();
        let at = point(problem, lane.schedule.time(end.elapsed), &end.state, &lane.inputs, &[]);
        let times = rates.acting_times(&at, end.elapsed / lane.attempts.max(1.0));
        let terms = rates.sizes(&at, &self.noise_levels);
        for k in problem.ode.layout().own() {
            let last_rows = lane.rows().skip(lane.rows().len().saturating_sub(3));
            let size = last_rows.map(|state| state[k].abs()).fold(end.state[k].abs(), f64::max);
            let is_trace = (LEAST_TRACE..1e-2).contains(&(size / self.magnitudes[k]));
            // Where larger terms cancel, the trace ends in their rounding whatever the tolerance.
            if is_trace && terms[k] * times[k] < 100.0 * size {
                self.troughs[k] = self.troughs[k].min(size);
            }
        }
    }

    /// For each component that has died away by an elapsed time, the size to follow it down to; otherwise infinity.
    fn decayed_sizes(&self, problem: &Problem, rates: &mut Terms, lane: &Lane, elapsed: f64) -> Vec<f64> {
        let end = lane.end();
        let later_rows: Vec<&[f64]> = lane
            .rows()
            .enumerate()
            .filter(|&(row, _)| lane.elapsed_at(row + 3) >= elapsed)
            .map(|(_, state)| state)
            .collect();
        let at = point(problem, lane.schedule.time(end.elapsed), &end.state, &lane.inputs, &[]);
        let terms = rates.sizes(&at, &self.noise_levels);
        let times = rates.acting_times(&at, end.elapsed / lane.attempts);
        let none = vec![f64::INFINITY; self.troughs.len()];
        let mut sizes = none.clone();
        for k in problem.ode.layout().own() {
            let size = later_rows.iter().map(|state| state[k].abs()).fold(end.state[k].abs(), f64::max);
            if size == 0.0 || size > DECAYED * self.magnitudes[k] || later_rows.len() < 3 {
                continue;
            }
            // Where forces cancel at the equilibrium, the motion ends in their rounding whatever the tolerance.
            if terms[k] * times[k] > 1e3 * size {
                return none;
            }
            // The run shows the motion only down to its own tolerance, so the next one looks as far again.
            sizes[k] = (size / self.magnitudes[k] * size).max(Precision::F64.underflow_error());
        }
        sizes
    }

    fn find_troughs(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let rows: Vec<&[f64]> = lane.rows().collect();
        let step = lane.end().elapsed / lane.attempts.max(1.0);
        // For each row that has a trough, what each component's terms add in a step.
        let mut drives = BTreeMap::<usize, Vec<f64>>::new();
        for k in problem.ode.layout().own() {
            let Some((row, size)) = trough(&rows.iter().map(|row| row[k]).collect::<Vec<_>>()) else {
                continue;
            };
            let drive = drives.entry(row).or_insert_with(|| {
                let at =
                    point(problem, lane.schedule.time(lane.elapsed_at(row)), rows[row], &lane.inputs, &[]);
                let terms = rates.sizes(&at, &self.noise_levels);
                terms.iter().zip(rates.acting_times(&at, step)).map(|(terms, time)| terms * time).collect()
            });
            // What other terms drive does not grow from its own size.
            if drive[k] < 1e3 * size {
                self.troughs[k] = size;
            }
        }
    }

    /// Noise passes from an acceleration to its velocity, and on to the coordinate, one round at a time.
    fn find_noise(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let ranges = self.components.clone();
        let coordinates = problem.ode.layout().coordinates();
        let mut does_move = vec![false; ranges.len()];
        for k in problem.ode.layout().own() {
            if ranges[k] > FAINT * self.magnitudes[k] && ranges[k] < 1e-6 * self.magnitudes[k] {
                does_move[k] = true;
                if coordinates.contains(&k) {
                    does_move[k + coordinates.len()] = true;
                }
            }
        }
        for _ in 0..4 {
            let mut step_terms = vec![0.0f64; ranges.len()];
            for snapshot in lane.snapshots.iter().rev().take(3) {
                let schedule = &lane.schedule;
                let step =
                    if schedule.is_fixed { schedule.step } else { snapshot.proposal.min(schedule.step) };
                let at = point(problem, schedule.time(snapshot.elapsed), &snapshot.state, &lane.inputs, &[]);
                let times = rates.acting_times(&at, step);
                for (k, size) in rates.sizes(&at, &self.noise_levels).into_iter().enumerate() {
                    step_terms[k] = step_terms[k].max(size * times[k]);
                }
            }
            let mut has_spread = false;
            for (k, &terms) in step_terms.iter().enumerate() {
                let level = self.magnitudes[k].max(STEPS_PER_SWING * terms);
                self.cancelled[k] = if self.magnitudes[k] < 0.01 * terms { terms } else { 0.0 };
                if ranges[k] <= NOISE * level && !does_move[k] {
                    self.components[k] = level;
                    if let Some(known) = self.noise_levels.get_mut(k) {
                        has_spread |= level > 1e3 * known.max(self.magnitudes[k]);
                        *known = level;
                    }
                }
            }
            if !has_spread {
                return;
            }
        }
    }
}

/// A size for each component before any step is taken: its start, or what its rate adds in `share` of the run.
/// The first list is for the smallest trajectory, and the second has the terms that cancel, as [`Scales::cancelled`].
pub fn guess(problem: &Problem, rates: &mut Terms, inputs: &Inputs, share: f64) -> [Vec<f64>; 2] {
    let len = problem.ode.layout().len();
    let starts = problem.ensemble.evaluate_all(&problem.graph, problem.ode.starts(), inputs);
    let schedules = Scheduler::new(problem).of_rows(inputs, 0..inputs.len());
    let mut least = vec![f64::INFINITY; rates.len()];
    let mut cancelled = vec![0.0f64; rates.len()];
    for (row, schedule) in schedules.iter().cycle().take(inputs.len()).enumerate() {
        let step = share * schedule.duration;
        let mut state: Vec<f64> = starts.iter().map(|column| column[row]).collect();
        let mut sizes: Vec<f64> = state.iter().map(|start| start.abs()).collect();
        sizes.resize(rates.len(), 0.0);
        // A component that starts at zero may be driven by another that does, or only later on.
        for (round, elapsed) in [0.0, 0.31, 0.57, 0.83].into_iter().enumerate() {
            let at =
                point(problem, schedule.time(elapsed * schedule.duration), &state, &inputs.row(row), &[]);
            let times = rates.acting_times(&at, step);
            // In a stiff system, no rate is sure to last longer than the fastest component takes to relax.
            let lasting = times.iter().copied().fold(step, f64::min);
            let terms = rates.sizes(&at, &[]);
            for (k, rate) in rates.latest().enumerate() {
                if round == 0 && rate.abs().max(sizes[k] / times[k]) < 1e-6 * terms[k] {
                    cancelled[k] = cancelled[k].max(terms[k] * times[k]);
                }
                if sizes[k] == 0.0 {
                    sizes[k] = terms[k] * lasting;
                    if k < len {
                        state[k] = sizes[k];
                    }
                }
            }
            if sizes.iter().all(|&size| size != 0.0) {
                break;
            }
        }
        for (coordinate, velocity) in coordinates_and_velocities(problem) {
            if sizes[coordinate] < 1e-6 * cancelled[velocity] * step {
                cancelled[coordinate] = cancelled[coordinate].max(cancelled[velocity] * step);
            }
        }
        for (k, level) in noisy_tangent_parts(problem, &sizes) {
            sizes[k] = level;
        }
        for (least, size) in least.iter_mut().zip(sizes).filter(|(_, size)| *size > 0.0) {
            *least = least.min(size);
        }
    }
    [least, cancelled]
}

/// The factor on `atol` for a component of this size, whose terms cancel as [`Scales::cancelled`] says.
pub fn above_rounding(size: f64, cancelled: f64, precision: Precision, atol: f64) -> f64 {
    size.max(precision.rounding() * cancelled / atol)
}
