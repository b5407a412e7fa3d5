//! The settings that the pilot tries, cheapest first.

use super::baseline::Baseline;
use super::scales::above_rounding;
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{MAX_STEPS, Stepping, control};
use crate::study::{Settings, Study, default_atol};

/// An angle of more radians than this is kept as whole turns and a remainder.
const WINDING: f64 = 32.0;
/// With more saved numbers than this, a trajectory has no room for counts of turns.
const MAX_KEPT_NUMBERS: usize = 1 << 23;
/// The step limit is this many times the steps of the sample's longest tight run. A method of lower order can take 40
/// times as many, and the rest is for the trajectories outside the sample.
const STEP_MARGIN: f64 = 256.0;

/// What is zero throughout the sample may move later, or in another trajectory, and in units of its own. Its scale is
/// this share of the least other, so that `rtol` alone controls it.
const UNSEEN: f64 = 1e-12;

/// Each has a precision, a method and a tolerance that the study allows. None has scales yet.
pub fn rungs(study: &Study) -> Vec<Settings> {
    let left_out = study.left_out;
    let solver = &study.problem.solver;
    let is_open = left_out.method && !solver.method.is_stiff();
    let usual = if is_open { Method::DEFAULT } else { solver.method };
    let accurate = if is_open && left_out.rtol { Method::MOST_ACCURATE } else { usual };
    let narrowest = match solver.stepping {
        _ if !left_out.precision => solver.precision,
        Stepping::Adaptive { rtol, .. } if !left_out.rtol && !Precision::F32.reaches(rtol) => Precision::F64,
        _ => Precision::F32,
    };
    let rung = |precision: Precision, method: Method, rtol: Option<f64>| {
        let mut settings = Settings::plain(precision, method.name());
        settings.unstable_rate = solver.unstable_rate;
        settings.rtol = match solver.stepping {
            Stepping::Fixed { .. } => None,
            Stepping::Adaptive { rtol: stated, .. } if !left_out.rtol => Some(stated),
            Stepping::Adaptive { .. } => Some(rtol.unwrap_or(settings.rtol())),
        };
        settings
    };
    let mut rungs = vec![rung(narrowest, usual, None)];
    let widest = if left_out.precision { Precision::F64 } else { solver.precision };
    if left_out.precision || widest == Precision::F32 {
        // At ten digits the higher order takes fewer operations, unless something else keeps its steps short.
        let is_interrupted = study.bare.has_impacts() || !study.problem.recordings.is_empty();
        rungs.push(rung(widest, if is_interrupted { usual } else { accurate }, None));
    }
    for rtol in [1e-12, 1e-14].into_iter().filter(|&rtol| widest.reaches(rtol)) {
        rungs.push(rung(widest, accurate, Some(rtol)));
    }
    rungs.dedup();
    rungs
}

/// Adds what the baseline shows of the motion: the scales, the angles that wind, and the step limit.
pub fn fitted(rung: &Settings, study: &Study, baseline: &Baseline) -> Settings {
    let mut settings = rung.clone();
    if study.left_out.angles && study.problem.kept_numbers() < MAX_KEPT_NUMBERS {
        let matters = study.problem.solver.is_adaptive() || rung.precision == Precision::F32;
        let points = study.problem.ensemble.chain_length() as f64;
        let winds = |k: &usize| matters && points * baseline.magnitude(*k) > WINDING * baseline.span;
        settings.angles = baseline.angles.periodic.iter().copied().filter(winds).collect();
    }
    if study.left_out.atol {
        settings.scale_exponents = scale_exponents(rung, baseline);
    }
    let steps = STEP_MARGIN * baseline.trial.longest() / baseline.span;
    if study.left_out.max_steps && steps > control::DEFAULT_MAX_STEPS.into() {
        settings.max_steps = Some((steps.min(MAX_STEPS.into()) as u32).next_power_of_two());
    }
    settings
}

/// Whole exponents, so that the last digits of the baseline seldom change the choice.
fn scale_exponents(rung: &Settings, baseline: &Baseline) -> Vec<i32> {
    let has_survivors = baseline.trial.lanes.iter().any(|lane| !lane.status.has_failed());
    let mut scales = Vec::new();
    let mut floors = Vec::new();
    for k in 0..baseline.rates.len() {
        let cancelled = baseline.scales.iter().map(|scales| scales.cancelled[k]).fold(0.0, f64::max);
        let ranges = baseline.scales.iter().flat_map(|scales| [scales.components[k], scales.troughs[k]]);
        let size = ranges.filter(|&size| size > 0.0).fold(f64::INFINITY, f64::min);
        let floor = above_rounding(0.0, cancelled, rung.precision, default_atol(rung.rtol()));
        // A scale above 1 would loosen the plain default, and serves only where that is far below rounding. In the
        // widest precision there is nothing else to try, and steps must not chase the rounding.
        let margin = if rung.precision == Precision::F32 { 1e-3 } else { 1.0 };
        let ceiling = if has_survivors { (1e-6 * size).max(margin * floor).max(1.0) } else { 1.0 };
        scales.push(if size.is_finite() { (4.0 * size).max(floor).min(ceiling) } else { size });
        floors.push(floor);
    }
    let least = scales.iter().copied().fold(1.0, f64::min);
    let mut exponents = Vec::new();
    for (k, (scale, floor)) in scales.into_iter().zip(floors).enumerate() {
        let can_move = !baseline.problem.graph.is_zero(baseline.rates[k]);
        let unseen = if can_move { (UNSEEN * least).max(floor.min(least)) } else { least };
        exponents.push(if scale.is_finite() { scale } else { unseen }.log2().floor() as i32);
    }
    if exponents.iter().all(|&exponent| exponent == 0) {
        exponents.clear();
    }
    exponents
}
