//! What a user should be told about a fit.

use std::f64::consts::TAU;

use super::assessment::Assessed;
use super::outliers::{self, Cell};
use super::sensors::SensorProfile;
use crate::measurements::{Estimate, Fit, Verdict};
use crate::terminal::brief;

/// A sensor with fewer observations than this says little of its own noise.
const FEW: usize = 10;
const MAX_NAMED_CELLS: usize = 5;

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
        warnings.push(of_failure(fit, profiles, assessed, estimate));
        warnings.extend(of_outliers(fit, assessed));
        return warnings;
    }
    for quantity in estimate.parameters.iter().filter(|quantity| quantity.is_on_bound) {
        warnings.push(format!(
            "`{}` sits on its bound {}, so the data may want a value beyond it, and its error is one-sided",
            quantity.name, quantity.value
        ));
    }
    for (unknown, quantity) in fit.unknowns.iter().zip(&estimate.parameters) {
        if quantity.error.is_some_and(|error| error > unknown.width()) {
            warnings.push(format!(
                "the bounds of `{}` are narrower than its error, so they set its value, and the data do not: widen them, or fix it",
                unknown.name
            ));
        }
    }
    warnings.extend(of_undetermined(estimate));
    for minimum in &estimate.other_minima {
        warnings.push(format!(
            "a separate minimum fits as well: {}. The errors do not cover it; narrow the bounds, or observe more",
            point(fit, minimum.iter().copied())
        ));
    }
    warnings.extend(of_residuals(fit, assessed));
    warnings.extend(of_outliers(fit, assessed));
    // Correlated residuals have lines by chance, and a warning of their own.
    if let Some(line) = assessed
        .line
        .filter(|line| line.is_certain() && assessed.sensors[line.sensor].correlation_time == 1.0)
    {
        warnings.push(format!(
            "the residuals of `{}` oscillate with the period {} (an angular frequency of {}). The model lacks that motion, or the \
             search has missed it: if an unknown sets that frequency, narrow its bounds to it",
            fit.sensors[line.sensor].name,
            brief(line.period),
            brief(TAU / line.period)
        ));
    }
    if estimate.pieces > fit.recordings.len() {
        warnings.push(format!(
            "no single trajectory was found that follows a whole recording, so the fit is in {} pieces, cut where errors have \
             grown a thousandfold or the data have a gap. The trajectory from a fitted start holds only for its first piece",
            estimate.pieces
        ));
    }
    warnings
}

/// The error of a fit in which no guess had trajectories.
pub fn of_no_trajectory(fit: &Fit, guesses: usize) -> String {
    let cause =
        (0..fit.sensors.len()).find_map(|sensor| of_cells(fit, sensor, &outliers::strays(fit, sensor)));
    let advice = cause
        .unwrap_or("check that the model runs with the study's own values, and narrow the bounds".to_owned());
    format!("the trajectories of all {guesses} guesses failed, so there is no fit: {advice}")
}

fn of_outliers(fit: &Fit, assessed: &Assessed) -> Vec<String> {
    let of_sensor = |sensor: usize| {
        let residuals: Vec<f64> =
            assessed.residuals.iter().flat_map(|recording| &recording[sensor]).copied().collect();
        let mut cells = outliers::in_residuals(fit, sensor, &residuals);
        if cells.is_empty() && assessed.verdict != Verdict::Fitted {
            cells = outliers::strays(fit, sensor);
        }
        of_cells(fit, sensor, &cells)
    };
    (0..fit.sensors.len()).filter_map(of_sensor).collect()
}

fn of_cells(fit: &Fit, sensor: usize, cells: &[Cell]) -> Option<String> {
    let place = |cell: &Cell| {
        let recording = if fit.recordings.len() > 1 {
            format!(" in recording {}", cell.recording + 1)
        } else {
            String::new()
        };
        format!("{} at t = {}{recording}", brief(cell.value), cell.time)
    };
    let mut places: Vec<String> = cells.iter().take(MAX_NAMED_CELLS).map(place).collect();
    if cells.len() > MAX_NAMED_CELLS {
        places.push(format!("{} more", cells.len() - MAX_NAMED_CELLS));
    }
    (!cells.is_empty()).then(|| {
        format!(
            "`{}` has outliers, which least squares weighs above all else: {}. Empty the cells that are faults of the sensor",
            fit.sensors[sensor].name,
            listed(&places)
        )
    })
}

fn of_failure(fit: &Fit, profiles: &[SensorProfile], assessed: &Assessed, estimate: &Estimate) -> String {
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
    let share = match profiles[sensor].turn {
        Some(turn) => format!("{:.2} turns of that angle", residuals.rms / turn),
        None => format!("{:.0}% of that column's spread", 100.0 * residuals.share_of_spread()),
    };
    format!(
        "the model leaves the data unexplained, so the fit has no result. At best, with {closest}, it misses `{}`{place} by {}, which is \
         {share}; its noise is about {}. Check the model, the units, [initial] and {bounds}; raise \
         `fit.guesses`; or, if the noise is that large, state it in `fit.sigma`",
        fit.sensors[sensor].name,
        brief(residuals.rms),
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
