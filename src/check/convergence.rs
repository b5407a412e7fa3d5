//! Reruns a sample with a tighter step and in f64, and compares each result column.

use super::comparison::Comparison;
use crate::backend::Progress;
use crate::ensemble::{Chunk, Device, Engine, MAX_WITNESSES};
use crate::error::{Error, Result};
use crate::pilot::{Baseline, Basis, Limit, MIN_OPERATIONS, Subject};
use crate::precision::Precision;
use crate::problem::{Column, MAX_STEPS, Problem, Scheduler, Stepping, control};
use crate::study::Study;

const MAX_TRAJECTORIES: usize = 2000;
/// Tolerances are multiplied by this, as long as `rtol` stays above [`MIN_RTOL`].
const TOLERANCE_FACTOR: f64 = 1e-3;
const MIN_RTOL: f64 = 1e-14;
/// A run at that `rtol` still gets this factor. With the same steps it would only be repeated, and show no error.
const MAX_TOLERANCE_FACTOR: f64 = 0.5;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Convergence {
    /// How many were rerun.
    pub trajectories: usize,
    pub columns: Vec<Comparison>,
}

/// The same problem in f64, with a quarter of the step or with tighter tolerances. Noise keeps its paths, and a map
/// gets other roundings.
pub fn tightened(problem: &Problem) -> Problem {
    let quarter = |dt| problem.graph.scale(0.25, dt);
    let mut tight = Problem { saving: None, ..problem.clone() };
    tight.solver.precision = Precision::F64;
    if problem.is_map() {
        tight.dither_iterates();
        return tight;
    }
    let solver = &mut tight.solver;
    let max_steps = solver.max_steps.or(solver.is_adaptive().then_some(control::DEFAULT_MAX_STEPS));
    match solver.stepping {
        Stepping::Fixed { .. } => solver.halve_step(&problem.graph, 2),
        Stepping::Adaptive { rtol, atol, max_dt } => {
            let factor = (MIN_RTOL / rtol).clamp(TOLERANCE_FACTOR, MAX_TOLERANCE_FACTOR);
            solver.stepping =
                Stepping::Adaptive { rtol: rtol * factor, atol: atol * factor, max_dt: max_dt.map(quarter) };
        }
    }
    solver.max_steps = max_steps.map(|steps| steps.saturating_mul(4).min(MAX_STEPS));
    tight
}

/// The columns that should converge. Inputs, counts of steps, drifts and what is made from those should not.
fn compared_columns(problem: &Problem) -> Vec<(String, Column)> {
    let is_diagnostic = problem.diagnostic_measures();
    let mut columns = problem.columns();
    columns.retain(|&(_, column)| match column {
        Column::Input(_) | Column::Steps => false,
        Column::Measure(k) if problem.column_formula(k).is_some() => !is_diagnostic[k],
        Column::Measure(k) => problem.conserved.iter().all(|&(_, drift)| drift != k),
        _ => column.is_numeric(),
    });
    columns
}

/// Each column's values for these trajectories, with NaN for one that failed.
fn integrate_columns(
    problem: &Problem,
    engine: &mut Engine,
    indices: &[u64],
    columns: &[(String, Column)],
    progress: Progress,
) -> Result<Vec<Vec<f64>>> {
    let mut values = vec![Vec::new(); columns.len()];
    for batch in indices.chunks(engine.capacity) {
        let Chunk { inputs, ends } = engine.rows(problem, batch, progress)?;
        for (values, (_, column)) in values.iter_mut().zip(columns) {
            for (&value, status) in column.values(&inputs, &ends).iter().zip(&ends.status) {
                values.push(if status.has_failed() { f64::NAN } else { value });
            }
        }
    }
    Ok(values)
}

/// Compares the engine's results with tighter ones from the CPU: for a spread sample, or for `only` one trajectory.
/// `problem` is the study's, as the engine runs it.
pub fn converge(
    study: &Study,
    problem: &Problem,
    engine: &mut Engine,
    only: Option<u64>,
    progress: Progress,
) -> Result<Convergence> {
    let tight = tightened(problem);
    if let Some((key, why)) = Scheduler::new(&tight).all().find_map(|(_, schedule)| schedule.err()) {
        return Err(Error::Input(format!("`--converge` needs a quarter of the step, and then {key} {why}")));
    }
    let mut columns = compared_columns(problem);
    // These are empty until the attractors are known. The search compares them then.
    if let Some(search) = &study.report.attractors {
        let late = problem.measures_with_those_made_from(search.measure);
        columns.retain(|(_, column)| !matches!(column, Column::Measure(k) if late.contains(k)));
    }
    let indices = match only {
        Some(index) => vec![index],
        None => problem.ensemble.independent_spread(MAX_TRAJECTORIES),
    };
    let loose_values = integrate_columns(problem, engine, &indices, &columns, progress)?;
    let mut tight_engine = Engine::new(&tight, &Device::Cpu)?;
    let tight_values = integrate_columns(&tight, &mut tight_engine, &indices, &columns, progress)?;
    let few = indices.iter().copied().step_by(indices.len().div_ceil(MAX_WITNESSES)).collect();
    let basis = Basis::tighter_than(Precision::F32, None);
    let limit = Limit::Budget { operations: MIN_OPERATIONS, share: 0.0 };
    let baseline = Baseline::new(Subject::new(study, Precision::F64, few)?, basis, 1.0, limit, progress)?;
    let mut comparisons = Vec::new();
    for (k, (name, column)) in columns.into_iter().enumerate() {
        let position = baseline.columns.iter().position(|&other| other == column);
        comparisons.push(Comparison::new(
            name,
            &loose_values[k],
            &tight_values[k],
            engine.precision.rounding(),
            position.map_or(0.0, |c| baseline.column_scale(c)),
        ));
    }
    Ok(Convergence { trajectories: indices.len(), columns: comparisons })
}
