//! How large each component and each column is along a trajectory. Tolerances and errors are shares of these sizes,
//! so neither depends on the units.

use std::f64::consts::TAU;

use super::terms::{Terms, point};
use super::trial::Lane;
use crate::precision::Precision;
use crate::problem::{Column, HostFormula, Problem, Reduction, Scheduler, Trigger};
use crate::sampling::Inputs;

/// What changes by less than this share of its terms is rounding noise in f64.
const NOISE: f64 = 1e-12;
/// A measure's noise includes the truncation errors of the tightest run.
const MEASURE_NOISE: f64 = 1e-11;
/// About the steps in which a motion changes by its own size.
const STEPS_PER_SWING: f64 = 30.0;
/// A motion has died away at this share of its size.
const DECAYED: f64 = 1e-5;
/// No angle's scale is less than this share of the largest.
const LEAST_ANGLE: f64 = 0.01;
/// How many rows of a path each measure is evaluated at.
const MEASURED_ROWS: usize = 12;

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
    /// The size of the terms of each component that stands still; otherwise 0.
    noise_levels: Vec<f64>,
}

/// The least and the greatest of the finite values; zeros if there are none.
fn bounds(values: impl Iterator<Item = f64>) -> [f64; 2] {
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

impl Scales {
    /// `rates` evaluates [`super::terms::rates`]. The errors of `angles` count against one turn at most.
    pub fn of(problem: &Problem, rates: &mut Terms, lane: &Lane, angles: &[usize]) -> Self {
        let len = problem.ode.layout().len();
        // The last steps of a trajectory that overflows say nothing about its scale.
        let has_overflowed = lane.status.has_failed() && lane.rows().len() > 1;
        let states = lane.snapshots.iter().filter(|_| !has_overflowed).map(|snapshot| &snapshot.state[..]);
        let states: Vec<&[f64]> = lane.rows().chain(states).collect();
        let mut extents: Vec<[f64; 2]> =
            (0..len).map(|k| bounds(states.iter().map(|state| state[k]))).collect();
        for (k, _) in
            problem.measures.iter().enumerate().filter(|(_, measure)| measure.reduction.is_integral())
        {
            extents.push(bounds(lane.snapshots.iter().map(|snapshot| snapshot.measures[k]).chain([0.0])));
        }
        let magnitudes: Vec<f64> = extents.iter().map(|[low, high]| high.max(-low)).collect();
        let mut scales = Self {
            components: extents.iter().map(|[low, high]| high - low).collect(),
            cancelled: vec![0.0; extents.len()],
            noise_levels: vec![0.0; len],
            magnitudes,
            troughs: vec![f64::INFINITY; extents.len()],
        };
        if !lane.status.has_failed() {
            scales.find_noise(problem, rates, lane);
        }
        scales.find_troughs(problem, rates, lane);
        scales.follow_decay(problem, rates, lane);
        scales.compare_angles(problem, angles);
        scales
    }

    /// Angles share a unit. So an error counts against one turn at most, and the link of a chain that the motion has
    /// hardly reached is held to a share of what the others move.
    fn compare_angles(&mut self, problem: &Problem, angles: &[usize]) {
        let coordinates = problem.ode.layout().coordinates();
        let velocities: Vec<usize> =
            angles.iter().filter(|k| coordinates.contains(k)).map(|k| k + coordinates.len()).collect();
        for &k in angles {
            self.components[k] = self.components[k].min(TAU);
        }
        for group in [angles, &velocities] {
            let moving = group.iter().filter(|&&k| self.noise_levels[k] == 0.0);
            let largest = moving.map(|&k| self.components[k]).fold(0.0, f64::max);
            for &k in group {
                self.components[k] = self.components[k].max(LEAST_ANGLE * largest);
            }
        }
    }

    /// Hits that go on while a motion dies away are counted rightly only if the tolerance falls with the motion.
    fn follow_decay(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let end = lane.end();
        let hits = problem.events.iter().zip(&end.events).filter(|(_, hits)| hits.count > 0);
        let crossings = hits
            .filter(|(event, _)| matches!(event.trigger, Trigger::Crossing { .. }) && event.set.is_empty());
        let Some(last_hit) = crossings.map(|(_, hits)| hits.last).reduce(f64::max) else { return };
        let later_rows: Vec<&[f64]> = lane
            .rows()
            .enumerate()
            .filter(|&(row, _)| lane.elapsed_at(row + 3) >= last_hit)
            .map(|(_, state)| state)
            .collect();
        let at = point(problem, lane.schedule.time(end.elapsed), &end.state, &lane.inputs, &[]);
        let terms = rates.sizes(&at, &self.noise_levels);
        let mut troughs = self.troughs.clone();
        for k in problem.ode.layout().own() {
            let size = later_rows.iter().map(|state| state[k].abs()).fold(end.state[k].abs(), f64::max);
            if size == 0.0 || size > DECAYED * self.magnitudes[k] || later_rows.len() < 3 {
                continue;
            }
            // Where forces cancel at the equilibrium, the motion ends in their rounding whatever the tolerance.
            if terms[k] * end.elapsed / lane.attempts > 1e3 * size {
                return;
            }
            // The run shows the motion only down to its own tolerance, so the next one looks as far again.
            troughs[k] = (size / self.magnitudes[k] * size).max(Precision::F64.underflow_error());
        }
        self.troughs = troughs;
    }

    fn find_troughs(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let rows: Vec<&[f64]> = lane.rows().collect();
        let step = lane.end().elapsed / lane.attempts.max(1.0);
        for k in problem.ode.layout().own() {
            let Some((row, size)) = trough(&rows.iter().map(|row| row[k]).collect::<Vec<_>>()) else {
                continue;
            };
            let at = point(problem, lane.schedule.time(lane.elapsed_at(row)), rows[row], &lane.inputs, &[]);
            // What other terms drive does not grow from its own size.
            if rates.sizes(&at, &self.noise_levels)[k] * step < 1e3 * size {
                self.troughs[k] = size;
            }
        }
    }

    /// Noise passes from an acceleration to its velocity, and on to the coordinate, one round at a time.
    fn find_noise(&mut self, problem: &Problem, rates: &mut Terms, lane: &Lane) {
        let ranges = self.components.clone();
        for _ in 0..4 {
            let mut step_terms = vec![0.0f64; ranges.len()];
            for snapshot in lane.snapshots.iter().rev().take(3) {
                let schedule = &lane.schedule;
                let step =
                    if schedule.is_fixed { schedule.step } else { snapshot.proposal.min(schedule.step) };
                let at = point(problem, schedule.time(snapshot.elapsed), &snapshot.state, &lane.inputs, &[]);
                for (largest, size) in step_terms.iter_mut().zip(rates.sizes(&at, &self.noise_levels)) {
                    *largest = largest.max(size * step);
                }
            }
            let mut has_spread = false;
            for (k, &terms) in step_terms.iter().enumerate() {
                let level = self.magnitudes[k].max(STEPS_PER_SWING * terms);
                self.cancelled[k] = if self.magnitudes[k] < 0.01 * terms { terms } else { 0.0 };
                if ranges[k] <= NOISE * level {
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
            let terms = rates.sizes(&at, &[]);
            for (k, rate) in rates.latest().enumerate() {
                if round == 0 && rate.abs().max(sizes[k] / step) < 1e-6 * terms[k] {
                    cancelled[k] = cancelled[k].max(terms[k] * step);
                }
                if sizes[k] == 0.0 {
                    sizes[k] = terms[k] * step;
                    if k < len {
                        state[k] = sizes[k];
                    }
                }
            }
            if sizes.iter().all(|&size| size != 0.0) {
                break;
            }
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

/// Finds what each column's error is a share of.
pub struct ColumnScales {
    /// An expression for each measure, whose values along the path give its scale.
    measures: Terms,
    columns: Vec<Column>,
}

impl ColumnScales {
    pub fn new(problem: &Problem) -> Self {
        let mut roots: Vec<_> = problem.measures.iter().map(|measure| measure.expr).collect();
        for (k, formula) in &problem.postprocessing.formulas {
            roots[*k] = match formula {
                HostFormula::ByEnding(endings) => endings[0],
                HostFormula::Ftle { duration, .. } => problem.graph.power(*duration, -1),
                HostFormula::SpectralRadius { .. } => problem.graph.number(1.0),
            };
        }
        let columns = problem.columns().into_iter().map(|(_, column)| column).collect();
        Self { measures: Terms::new(problem, &roots), columns }
    }

    /// For each column. It is NaN for one that is no result.
    pub fn of(&mut self, problem: &Problem, lane: &Lane, scales: &Scales) -> Vec<f64> {
        let measures = self.of_measures(problem, lane, scales);
        let elapsed = |time: f64| (time - lane.schedule.start).abs().max(1e-3 * lane.end().elapsed);
        let mut sizes = Vec::new();
        for (&column, &value) in self.columns.iter().zip(&lane.values) {
            sizes.push(match column {
                Column::State(k) => scales.components[k],
                Column::Time | Column::FirstHit(_) | Column::LastHit(_) => elapsed(value),
                Column::Count(_) => value.max(1.0),
                Column::Measure(k) => measures[k],
                _ => f64::NAN,
            });
        }
        sizes
    }

    fn of_measures(&mut self, problem: &Problem, lane: &Lane, scales: &Scales) -> Vec<f64> {
        let stride = lane.rows().len().div_ceil(MEASURED_ROWS).max(1);
        let rows = lane.rows().enumerate().step_by(stride).map(|(row, state)| (lane.elapsed_at(row), state));
        let last =
            lane.snapshots.iter().rev().take(4).map(|snapshot| (snapshot.elapsed, &snapshot.state[..]));
        let mut magnitudes = vec![0.0f64; problem.measures.len()];
        let mut terms = magnitudes.clone();
        let mut kinetic = magnitudes.clone();
        for (elapsed, state) in rows.chain(last) {
            let mut at = point(problem, lane.schedule.time(elapsed), state, &lane.inputs, &lane.measures);
            let sizes = self.measures.sizes(&at, &scales.noise_levels);
            for (k, value) in self.measures.latest().enumerate().filter(|(_, value)| value.is_finite()) {
                magnitudes[k] = magnitudes[k].max(value.abs());
                terms[k] = terms[k].max(sizes[k]);
            }
            self.note_kinetic_parts(problem, &mut at, &mut kinetic);
        }
        let mut sizes = Vec::new();
        for (k, measure) in problem.measures.iter().enumerate() {
            let is_drift = problem.conserved.iter().any(|&(_, drift)| drift == k);
            let value = lane.measures[k].abs();
            let in_units = |size: f64| match measure.reduction {
                Reduction::Rms => size.sqrt(),
                Reduction::Integral => size * lane.end().elapsed / STEPS_PER_SWING,
                _ => size,
            };
            let size = if is_drift { kinetic[k] } else { in_units(magnitudes[k]).max(value) };
            let is_noise = size <= in_units(MEASURE_NOISE * terms[k]);
            sizes.push(if is_noise { in_units(terms[k]) } else { size });
        }
        sizes
    }

    /// A conserved quantity may be zero, or hold any constant. Its scale is the most that it owes to the velocities,
    /// which is what its drift becomes when they are taken away.
    fn note_kinetic_parts(&mut self, problem: &Problem, at: &mut [f64], largest: &mut [f64]) {
        if problem.conserved.is_empty() {
            return;
        }
        for k in problem.ode.layout().velocities() {
            at[1 + k] = 0.0;
            // Momenta can cancel between bodies, so their partial sums count too.
            if k + 1 < problem.ode.layout().velocities().end
                && problem.conserved.iter().all(|(name, _)| name == "energy")
            {
                continue;
            }
            let values = self.measures.values(at);
            for &(_, drift) in problem.conserved.iter().filter(|&&(_, drift)| values[drift].is_finite()) {
                largest[drift] = largest[drift].max(values[drift]);
            }
        }
    }

    /// Each measure's expression at a trajectory's end, evaluated in f64.
    pub fn at_end(&mut self, problem: &Problem, lane: &Lane) -> Vec<f64> {
        let end = lane.end();
        self.measures.values(&point(problem, lane.schedule.time(end.elapsed), &end.state, &lane.inputs, &[]))
    }
}
