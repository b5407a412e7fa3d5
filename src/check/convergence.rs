//! Reruns a sample with a tighter step and in f64, and compares each result column.

use super::Convergence;
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::precision::Precision;
use crate::problem::{Column, Problem, Stepping};

const SAMPLE: usize = 2000;

fn tightened(problem: &Problem) -> Problem {
    let mut tight = Problem { save_every: None, ..problem.clone() };
    let (solver, g) = (&mut tight.solver, &problem.graph);
    solver.stepping = match solver.stepping {
        Stepping::Fixed { dt } => Stepping::Fixed { dt: g.scale(0.25, dt) },
        Stepping::Adaptive { rtol, atol, max_dt } => {
            let factor = (1e-14 / rtol).max(1e-3);
            Stepping::Adaptive {
                rtol: rtol * factor,
                atol: atol * factor,
                max_dt: max_dt.map(|dt| g.scale(0.25, dt)),
            }
        }
    };
    let most =
        solver.max_steps.or(solver.is_adaptive().then_some(crate::problem::control::DEFAULT_MAX_STEPS));
    (solver.precision, solver.max_steps) =
        (Precision::F64, most.map(|most| most.saturating_mul(4).min(crate::problem::MAX_STEPS)));
    tight
}

/// The trajectories compared, and the verdict on each column that is a result.
pub fn compare(
    problem: &Problem,
    engine: &mut Engine,
    only: Option<u64>,
    progress: Progress,
) -> Result<(usize, Vec<Convergence>)> {
    let (tight, rounding) = (tightened(problem), engine.precision.rounding());
    if let Some((_, Err((key, why)))) =
        crate::problem::Scheduler::new(&tight).all().find(|(_, schedule)| schedule.is_err())
    {
        return Err(crate::error::Error::Input(format!(
            "`--converge` needs a quarter of the step, and then {key} {why}"
        )));
    }
    let is_drift = |k: usize| problem.conserved.iter().any(|&(_, measure)| measure == k);
    let mut columns = problem.columns();
    columns.retain(|&(_, column)| match column {
        Column::Input(_) | Column::Steps => false,
        Column::Measure(k) => !is_drift(k),
        _ => column.is_numeric(),
    });
    let sample = only.map_or_else(|| problem.ensemble.independent_spread(SAMPLE), |index| vec![index]);
    let results = |problem: &Problem, engine: &mut Engine| {
        let mut values = vec![Vec::new(); columns.len()];
        for part in sample.chunks(engine.capacity) {
            let inputs = problem.inputs(part.to_vec());
            let ends = engine.integrate(problem, &inputs, progress)?;
            for (values, (_, column)) in values.iter_mut().zip(&columns) {
                let cells = column.values(&inputs, &ends).iter().zip(&ends.status);
                values
                    .extend(cells.map(|(&value, status)| if status.has_failed() { f64::NAN } else { value }));
            }
        }
        Ok(values)
    };
    let (loose, exact): (Result<_>, Result<_>) =
        (results(problem, engine), results(&tight, &mut Engine::new(&tight, &Device::Cpu)?));
    let verdicts = columns
        .iter()
        .zip(loose?.iter().zip(&exact?))
        .map(|((name, _), (a, b))| Convergence::new(name.clone(), a, b, rounding))
        .collect();
    Ok((sample.len(), verdicts))
}
