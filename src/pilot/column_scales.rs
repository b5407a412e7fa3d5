//! How large each column is along a trajectory. Its error is judged as a share of that.

use super::scales::{STEPS_PER_SWING, Scales};
use super::terms::{Terms, point};
use super::trial::Lane;
use crate::problem::{Column, HostFormula, Problem, Reduction};

/// What is less than this share of its terms is noise: rounding, and the truncation errors of the tightest run.
pub const NOISE: f64 = 1e-11;
/// How many rows of a path, and how many snapshots, each measure is evaluated at.
const MEASURED_ROWS: usize = 12;
const MEASURED_SNAPSHOTS: usize = 6;
/// From an `after`, a difference such as `1 - cos(x)` is held to at least this share of its terms.
const SETTLED: f64 = 0.01;

/// The part of a path that gives a measure its scale.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    /// From the measure's `after`.
    Window,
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
    pub fn of(&mut self, problem: &Problem, lane: &Lane, scales: &Scales, part: Part) -> Vec<f64> {
        let measures = self.of_measures(problem, lane, scales, part);
        let first_step =
            lane.snapshots.iter().map(|snapshot| snapshot.elapsed).find(|&elapsed| elapsed > 0.0);
        let elapsed = |time: f64| (time - lane.schedule.start).abs().max(first_step.unwrap_or(0.0));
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

    fn of_measures(&mut self, problem: &Problem, lane: &Lane, scales: &Scales, part: Part) -> Vec<f64> {
        let stride = lane.rows().len().div_ceil(MEASURED_ROWS).max(1);
        let rows = lane.rows().enumerate().step_by(stride).map(|(row, state)| (lane.elapsed_at(row), state));
        // Snapshots are dense early on, so they show a transient that is over before the second row.
        let early = lane.snapshots.iter().step_by(lane.snapshots.len().div_ceil(MEASURED_SNAPSHOTS));
        let snapshots = early.chain(lane.snapshots.iter().rev().take(4));
        let snapshots = snapshots.map(|snapshot| (snapshot.elapsed, &snapshot.state[..]));
        let mut magnitudes = vec![0.0f64; problem.measures.len()];
        let mut terms = magnitudes.clone();
        let mut kinetic = magnitudes.clone();
        for (elapsed, state) in rows.chain(snapshots) {
            let mut at = point(problem, lane.schedule.time(elapsed), state, &lane.inputs, &lane.measures);
            let sizes = self.measures.sizes(&at, &scales.noise_levels);
            for (k, value) in self.measures.latest().enumerate().filter(|(_, value)| value.is_finite()) {
                if part == Part::Whole {
                    magnitudes[k] = magnitudes[k].max(value.abs());
                } else if elapsed >= lane.schedule.measures_after[k] {
                    magnitudes[k] = magnitudes[k].max(value.abs()).max(SETTLED * sizes[k]);
                } else {
                    continue;
                }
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
            let is_noise = size <= in_units(NOISE * terms[k]);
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
        for k in problem.ode.paired_layout().velocities() {
            at[1 + k] = 0.0;
            // Momenta can cancel between bodies, so their partial sums count too.
            if k + 1 < problem.ode.paired_layout().velocities().end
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
