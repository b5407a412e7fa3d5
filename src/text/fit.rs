//! A fit, as people read it.

use crate::measurements::{Estimate, Verdict};
use crate::terminal::brief;

/// More unknowns than this have their correlations only in the JSON.
const MAX_CORRELATED: usize = 12;

/// A value with as many digits as its error warrants, and two more.
fn to_error(value: f64, error: Option<f64>) -> String {
    let Some(error) = error.filter(|&error| error > 0.0 && value != 0.0) else { return brief(value) };
    let digits = (value.abs().log10().floor() - error.log10().floor() + 1.0).clamp(1.0, 15.0) as usize;
    let rounded: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
    if (1e-3..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

fn two_digits(error: f64) -> String {
    brief(format!("{error:.1e}").parse().unwrap_or(error))
}

pub fn fact(estimate: &Estimate) -> String {
    let recordings = estimate.residuals.len();
    let outcome = match estimate.verdict {
        Verdict::Fitted if estimate.pieces > recordings => format!("in {} pieces", estimate.pieces),
        Verdict::Fitted if recordings > 1 => format!("one trajectory for each of {recordings} recordings"),
        Verdict::Fitted => "one trajectory".to_owned(),
        Verdict::Unconverged => "NONE, since the search did not converge".to_owned(),
        Verdict::Unexplained => "NONE, since the model leaves the data unexplained".to_owned(),
    };
    let failed = match estimate.failed_guesses {
        0 => String::new(),
        count => format!(", of which {count} failed,"),
    };
    format!(
        "{outcome}; {} observations, {} guesses{failed} in {} s",
        estimate.observations(),
        estimate.guesses,
        brief(estimate.seconds)
    )
}

/// The unknowns, their correlations and the sensors. A table of one row has only its header.
pub fn tables(estimate: &Estimate) -> Vec<Vec<Vec<String>>> {
    let mut sensors = vec![["observed", "rms", "sigma"].map(String::from).to_vec()];
    sensors.extend(
        estimate
            .sensors
            .iter()
            .map(|sensor| vec![sensor.name.clone(), brief(sensor.rms), brief(sensor.sigma)]),
    );
    if !estimate.is_fitted() {
        return vec![sensors];
    }
    vec![sensors, correlations(estimate), unknowns(estimate)]
}

fn unknowns(estimate: &Estimate) -> Vec<Vec<String>> {
    let is_widened = estimate.widening > 1.0;
    let row = |name: &str, value: f64, error: Option<f64>, note: &str| {
        let errors = [1.0, estimate.widening]
            .map(|factor| error.map_or("-".to_owned(), |error| two_digits(factor * error)));
        let [plain, widened] = errors;
        let mut row = vec![name.to_owned(), to_error(value, error), plain];
        row.extend(is_widened.then_some(widened));
        row.push(note.to_owned());
        row
    };
    let mut header = ["unknown", "value", "error"].map(String::from).to_vec();
    header.extend(is_widened.then(|| "widened".to_owned()));
    let mut rows = vec![header];
    for quantity in &estimate.parameters {
        let note = match quantity.error {
            None => "not determined",
            Some(_) if quantity.is_on_bound => "on its bound",
            Some(_) => "",
        };
        rows.push(row(&quantity.name, quantity.value, quantity.error, note));
    }
    for combination in &estimate.combinations {
        let note = if combination.is_local { "near these values" } else { "" };
        rows.push(row(&combination.formula, combination.value, Some(combination.error), note));
    }
    rows
}

/// Below the diagonal, for the unknowns that have errors.
fn correlations(estimate: &Estimate) -> Vec<Vec<String>> {
    let shown: Vec<usize> =
        (0..estimate.parameters.len()).filter(|&k| estimate.parameters[k].error.is_some()).collect();
    if !(2..=MAX_CORRELATED).contains(&shown.len()) {
        return Vec::new();
    }
    let name = |&k: &usize| estimate.parameters[k].name.clone();
    let mut rows = vec![
        ["correlation".to_owned()].into_iter().chain(shown[..shown.len() - 1].iter().map(name)).collect(),
    ];
    for (position, i) in shown.iter().enumerate().skip(1) {
        let cells = shown[..position]
            .iter()
            .map(|&j| format!("{:+.3}", estimate.correlations[*i][j].unwrap_or(f64::NAN)));
        rows.push([name(i)].into_iter().chain(cells).collect());
    }
    rows
}
