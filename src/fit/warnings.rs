//! What a user should be told about a fit.

use super::assessment::Assessed;
use super::sensors::SensorProfile;
use crate::measurements::{Estimate, Fit, Verdict};
use crate::terminal::brief;

/// A sensor with fewer observations than this says little of its own noise.
const FEW: usize = 10;

fn listed(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

fn point(fit: &Fit, values: impl Iterator<Item = f64>) -> String {
    let named = fit
        .unknowns
        .iter()
        .zip(values)
        .map(|(unknown, value)| format!("{} = {}", unknown.name, brief(value)));
    named.collect::<Vec<_>>().join(", ")
}

pub fn all(fit: &Fit, profiles: &[SensorProfile], assessed: &Assessed, estimate: &Estimate) -> Vec<String> {
    let mut warnings = Vec::new();
    for (sensor, profile) in fit.sensors.iter().zip(profiles) {
        if let Some(turn) = profile.wrap {
            warnings.push(format!(
                "`{}` jumps by {}, so it is taken for a wrapped angle",
                sensor.name,
                brief(turn)
            ));
        }
    }
    if !estimate.is_fitted() {
        warnings.push(of_failure(fit, assessed, estimate));
        return warnings;
    }
    for quantity in estimate.parameters.iter().filter(|quantity| quantity.is_on_bound) {
        warnings.push(format!(
            "`{}` sits on its bound {}, so the data may want a value beyond it, and its error is one-sided",
            quantity.name, quantity.value
        ));
    }
    warnings.extend(of_undetermined(estimate));
    for minimum in &estimate.other_minima {
        warnings.push(format!(
            "a separate minimum fits as well: {}. The errors do not cover it; narrow the bounds, or observe more",
            point(fit, minimum.iter().copied())
        ));
    }
    warnings.extend(of_residuals(fit, assessed));
    if estimate.pieces > fit.recordings.len() {
        warnings.push(format!(
            "no single trajectory of the model follows a whole recording, so the fit is in {} pieces, cut where errors have \
             grown a thousandfold or the data have a gap. The trajectory from a fitted start holds only for its first piece",
            estimate.pieces
        ));
    }
    warnings
}

fn of_failure(fit: &Fit, assessed: &Assessed, estimate: &Estimate) -> String {
    let closest = point(fit, estimate.parameters.iter().map(|quantity| quantity.value));
    let on_bounds = estimate.parameters.iter().filter(|quantity| quantity.is_on_bound);
    let on_bounds: Vec<String> = on_bounds.map(|quantity| format!("`{}`", quantity.name)).collect();
    let bounds = if on_bounds.is_empty() {
        "the bounds".to_owned()
    } else {
        format!("the bounds (it is on those of {})", listed(&on_bounds))
    };
    if estimate.verdict == Verdict::Unconverged {
        return format!(
            "the fit did not converge, so it has no result. It stopped at {closest}. Check {bounds}, and smooth any jump of the \
             model or of an observation"
        );
    }
    let badness = |k: &usize| {
        assessed.sensors[*k].share_of_spread()
            + if assessed.sensors[*k].are_unexplained() { 1e3 } else { 0.0 }
    };
    let worst =
        (0..fit.sensors.len()).max_by(|a, b| badness(a).total_cmp(&badness(b))).expect("a fit has a sensor");
    let (sensor, residuals, place) = match &assessed.unexplained_recording {
        Some((recording, sensor, residuals)) => {
            (*sensor, residuals, format!(" in recording {}", recording + 1))
        }
        None => (worst, &assessed.sensors[worst], String::new()),
    };
    format!(
        "the model leaves the data unexplained, so the fit has no result. At best, with {closest}, it misses `{}`{place} by {}, which is \
         {:.0}% of that column's spread; its noise is about {}. Check the model, the units, [initial] and {bounds}; raise \
         `fit.guesses`; or, if the noise is that large, state it in `fit.sigma`",
        fit.sensors[sensor].name,
        brief(residuals.rms),
        100.0 * residuals.share_of_spread(),
        brief(residuals.noise)
    )
}

fn of_undetermined(estimate: &Estimate) -> Option<String> {
    let undetermined = estimate.parameters.iter().filter(|quantity| quantity.error.is_none());
    let names: Vec<String> = undetermined.map(|quantity| format!("`{}`", quantity.name)).collect();
    if names.is_empty() {
        return None;
    }
    let mut warning = format!("the data cannot determine {} within the bounds", listed(&names));
    let formulas: Vec<String> =
        estimate.combinations.iter().map(|combination| combination.formula.clone()).collect();
    if !formulas.is_empty() {
        warning += &format!(", only {}", listed(&formulas));
    }
    if estimate.combinations.iter().any(|combination| combination.is_local) {
        warning += " (the sums hold only near these values)";
    }
    let known = estimate.parameters.len() - estimate.rank;
    warning += &format!(". The values shown are one choice of many: fix {known} of them, or observe more");
    let held: Vec<String> = estimate.held().map(|quantity| format!("`{}`", quantity.name)).collect();
    if !held.is_empty() {
        warning += &format!(
            ". The fitted study holds {}, so it predicts only what is the same for every choice",
            listed(&held)
        );
    }
    Some(warning)
}

fn of_residuals(fit: &Fit, assessed: &Assessed) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut causes = Vec::new();
    for (k, (sensor, residuals)) in fit.sensors.iter().zip(&assessed.sensors).enumerate() {
        let name = &sensor.name;
        if residuals.widening() > 1.0 && residuals.correlation_time > 1.0 {
            causes.push(format!(
                "the residuals of `{name}` are correlated ({:.2} with the next)",
                residuals.correlation
            ));
        }
        if residuals.widening() > 1.0 && residuals.excess > 1.0 {
            causes.push(format!("the residuals of `{name}` are {:.1} times its `sigma`", residuals.excess));
        }
        if let Some((recording, ratio)) = residuals.worst_recording {
            causes.push(format!(
                "the residuals of `{name}` in recording {} are {ratio:.1} times as large as in all",
                recording + 1
            ));
        }
        if residuals.is_alternating {
            warnings.push(format!(
                "the residuals of `{name}` alternate, so the model may lack a motion that is nearly too fast for the samples"
            ));
        }
        let freedom = fit.observations_of(k).min(fit.observations() - fit.estimated());
        if sensor.sigma.is_none() && freedom < FEW {
            warnings.push(format!(
                "`{name}` has too few observations to show its noise, so the errors are rough: state it in `fit.sigma`"
            ));
        }
    }
    if !causes.is_empty() {
        warnings.push(format!(
            "{}, so the plain errors are too small, by a factor of {:.1} or more. The model may lack something; the widened \
             errors have that factor",
            listed(&causes),
            assessed.widening()
        ));
    }
    warnings
}
