//! Gauss-Legendre collocation in (q, p), by fixed-point iteration.

use super::Reference;
use super::steps::{Step, combine, increment};
use crate::problem::Status;
use crate::problem::control::MAX_ITERATIONS;
use crate::problem::methods::{Collocation, quintic};

/// Returns the step's result.
pub fn step(reference: &mut Reference, method: &Collocation, step: &Step) -> Result<Vec<f64>, Status> {
    let layout = reference.problem.ode.layout();
    let now = reference.time(reference.now.elapsed);
    let h = step.size;
    // A momentum can be far larger than its velocity, and is rounded anew in every step.
    let momenta = reference.model.momenta(now, &step.origin);
    let start = layout.with_velocities(&step.origin, &reference.model.perturbed(&momenta));
    let first = reference.model.canonical_rates(now, &start, &step.origin[layout.velocities()])?;
    let mut stages = vec![reference.gated(first); method.c.len()];
    let mut smallest_shift = f64::INFINITY;
    let mut setbacks = 0;
    for _ in 0..4 * MAX_ITERATIONS {
        let mut shift = 0.0;
        let mut scale = 0.0;
        for i in 0..stages.len() {
            let z = combine(&start, h, method.a[i], &stages);
            let new = reference.model.canonical_rates(
                now + method.c[i] * h,
                &z,
                &stages[i][layout.coordinates()],
            )?;
            let new = reference.gated(new);
            shift += new.iter().zip(&stages[i]).map(|(a, b)| (h * (a - b)).abs()).sum::<f64>();
            scale += new.iter().zip(&start).map(|(k, y)| (h * k).abs() + y.abs()).sum::<f64>();
            stages[i] = new;
        }
        // The shift need not fall every time, so only a run of setbacks shows that rounding is all that is left.
        setbacks = if shift < smallest_shift { 0 } else { setbacks + 1 };
        if shift == 0.0 || (setbacks >= 4 && shift <= 512.0 * f64::EPSILON * scale) {
            let end = combine(&start, h, method.b, &stages);
            let guess = &stages[stages.len() - 1][layout.coordinates()];
            let rates = reference.model.canonical_rates(now + h, &end, guess)?;
            return Ok(layout.with_velocities(&end, &rates[layout.coordinates()]));
        }
        smallest_shift = smallest_shift.min(shift);
    }
    Err(Status::Stalled)
}

pub fn interpolate(reference: &mut Reference, method: &Collocation, step: &mut Step) -> Result<(), Status> {
    let h = step.size;
    let change = combine(&step.result, -1.0, &[1.0], std::slice::from_ref(&step.origin));
    let first = reference.rates(0.0, &step.origin)?;
    let last = reference.rates(h, &step.result)?;
    step.set_hermite_terms(change, first, last);
    if method.needs_quintic {
        let quartic = increment(quintic::QUARTIC, &[1.0], &[defect(reference, step, quintic::POINTS[0])?]);
        step.terms.push(quartic);
        let defects =
            [defect(reference, step, quintic::POINTS[0])?, defect(reference, step, quintic::POINTS[1])?];
        step.terms[3] = combine(&step.terms[3], 1.0, &quintic::CORRECTIONS[0], &defects);
        step.terms.push(increment(1.0, &quintic::CORRECTIONS[1], &defects));
    }
    Ok(())
}

/// How far the equations' slope is from the interpolant's, at a fraction of the step.
fn defect(reference: &mut Reference, step: &Step, s: f64) -> Result<Vec<f64>, Status> {
    let (y, slope) = step.at(s);
    Ok(increment(1.0, &[step.size, -1.0], &[reference.rates(s * step.size, &y)?, slope]))
}
