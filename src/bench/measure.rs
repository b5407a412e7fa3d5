//! Measures one study on one device: the check, the error, and the speed over growing ensembles.

use std::time::{Duration, Instant};

use super::results::{Case, Size, Verdict};
use crate::backend::Progress;
use crate::check::{Budget, check};
use crate::ensemble::{Chunk, Device, Engine, Witness};
use crate::error::{DeviceFault, Error, Result};
use crate::problem::{Problem, Stepping};
use crate::sampling::spread;

const MIN_TRAJECTORIES: u64 = 64;
const MAX_TRAJECTORIES: u64 = 1 << 23;
/// Each ensemble is this many times the last.
const GROWTH: u64 = 4;
const REPEATS: usize = 3;
/// The trajectories that are checked, and whose error is measured.
const SAMPLE: usize = 8;
/// The reference gets at least this long to find the error.
const MIN_REFERENCE_SECONDS: f64 = 5.0;

/// Runs a sample and checks it. Returns that, and how the engine disagrees with the reference, if it does.
pub fn checked_sample(
    problem: &Problem,
    engine: &mut Engine,
    progress: Progress,
) -> Result<(Chunk, Option<String>)> {
    let inputs = problem.inputs(spread(problem.ensemble.trajectories(), SAMPLE));
    let sample = Chunk { ends: engine.integrate(problem, &inputs, progress)?, inputs };
    let witnesses: Vec<Witness> =
        (0..sample.inputs.len()).map(|row| Witness::new(problem, &sample, row, &engine.stamp)).collect();
    let how = check(problem, engine, &witnesses, Budget::default(), progress)?.disagreement;
    Ok((sample, how))
}

/// Fills in the case. The ensemble grows while the next size fits in the seconds that are left.
pub fn measure(
    case: &mut Case,
    problem: &Problem,
    engine: &mut Engine,
    seconds: f64,
    progress: Progress,
) -> Result<()> {
    let began = Instant::now();
    case.compile_seconds = engine.spent.derive + engine.spent.compile;
    case.flops_per_step = engine.flops_per_step();

    let (sample, disagreement) = checked_sample(problem, engine, progress)?;
    if let Some(how) = disagreement {
        case.verdict = Verdict::Disagrees;
        case.reason = Some(how);
        return Ok(());
    }
    if sample.ends.status.iter().all(|status| status.has_failed()) {
        return Err(Error::Run("every sampled trajectory failed".to_owned()));
    }
    let deadline = Instant::now() + Duration::from_secs_f64(seconds.max(MIN_REFERENCE_SECONDS));
    case.error = median_error(problem, &sample, deadline, progress);
    if case.error.is_none() {
        case.reason = Some("the error is unknown: the reference did not get there in its time".to_owned());
    }

    // However long all that took, a quarter of the time is left for timing.
    let mut left = (seconds - case.compile_seconds - began.elapsed().as_secs_f64()).max(seconds / 4.0);
    let mut trajectories = MIN_TRAJECTORIES;
    loop {
        let timing = Instant::now();
        let size = time(problem, engine, trajectories, case.peak_flops, progress)?;
        let taken = timing.elapsed().as_secs_f64();
        // Until a device is full, more trajectories take hardly longer.
        let gain = match case.sizes.last() {
            Some(last) => (size.steps_per_second / last.steps_per_second).clamp(1.0, 2.0),
            None => 1.0,
        };
        case.sizes.push(size);
        left -= taken;
        if trajectories == MAX_TRAJECTORIES || taken * GROWTH as f64 / gain > left {
            break;
        }
        trajectories = MAX_TRAJECTORIES.min(GROWTH * trajectories);
    }
    // A fault that the engine got over still spoils the timings.
    match engine.warnings.first() {
        Some(fault) => Err(Error::Device(DeviceFault::new(fault))),
        None => Ok(()),
    }
}

/// The median over the sample of the largest error in a final state.
/// `None` if the reference does not get there in its time, or no trajectory does.
fn median_error(problem: &Problem, sample: &Chunk, deadline: Instant, progress: Progress) -> Option<f64> {
    let Chunk { inputs, ends } = sample;
    let mut tight = Problem { measures: Vec::new(), postprocessing: Default::default(), ..problem.clone() };
    tight.solver.method = problem.solver.method.for_tight_run();
    if !problem.is_map() {
        tight.solver.stepping = Stepping::Adaptive { rtol: 1e-13, atol: 1e-17, max_dt: None };
    }
    tight.solver.max_steps = None;
    let in_time = |done| if Instant::now() > deadline { Err(Error::Interrupted) } else { progress(done) };
    let exact = Engine::new(&tight, &Device::Reference).ok()?.integrate(&tight, inputs, &in_time).ok()?;
    let mut errors = Vec::new();
    for row in 0..inputs.len() {
        if !ends.status[row].has_failed() && !exact.status[row].has_failed() {
            let differences =
                problem.ode.layout().own().map(|k| (ends.state[k][row] - exact.state[k][row]).abs());
            errors.push(differences.fold(0.0, f64::max));
        }
    }
    median(errors)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The median of a few repeats, with the slowest and the fastest as its spread.
fn time(
    problem: &Problem,
    engine: &mut Engine,
    trajectories: u64,
    peak_flops: Option<f64>,
    progress: Progress,
) -> Result<Size> {
    // A small ensemble is repeated.
    let indices = spread(problem.ensemble.trajectories(), trajectories as usize);
    let indices: Vec<u64> = indices.into_iter().cycle().take(trajectories as usize).collect();
    let mut repeats = Vec::new();
    for _ in 0..REPEATS {
        let began = Instant::now();
        let mut steps = 0.0;
        let mut rejected = 0.0;
        engine.spent = Default::default();
        for chunk in indices.chunks(engine.capacity) {
            let ends = engine.integrate(problem, &problem.inputs(chunk.to_vec()), progress)?;
            steps += ends.steps.iter().sum::<f64>();
            rejected += ends.rejected.iter().map(|&count| f64::from(count)).sum::<f64>();
        }
        let seconds = began.elapsed().as_secs_f64();
        let spent = engine.spent;
        let flops_per_second = (steps + rejected) * engine.flops_per_step() as f64 / spent.kernel;
        repeats.push(Size {
            trajectories,
            steps_per_second: steps / seconds,
            spread: [0.0; 2],
            repeats: REPEATS,
            kernel_steps_per_second: steps / spent.kernel,
            share_of_peak: peak_flops.map(|peak| flops_per_second / peak),
            kernel_seconds: spent.kernel,
            transfer_seconds: spent.transfer,
            host_seconds: seconds - spent.kernel - spent.transfer,
        });
    }
    repeats.sort_by(|a, b| a.steps_per_second.total_cmp(&b.steps_per_second));
    let spread = [repeats[0].steps_per_second, repeats[REPEATS - 1].steps_per_second];
    Ok(Size { spread, ..repeats.swap_remove(REPEATS / 2) })
}
