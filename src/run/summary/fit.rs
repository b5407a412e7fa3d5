//! The summary's `fit`. A fit that has failed has no values there, so that none can be taken for a result.

use serde_json::{Value, json};

use super::json::object;
use crate::measurements::{Estimate, Quantity};

pub fn to_json(estimate: &Estimate) -> Value {
    let is_fitted = estimate.is_fitted();
    let names = || estimate.parameters.iter().map(|quantity| &quantity.name);
    let point = |values: &[f64]| object(names().zip(values.iter().map(|&value| json!(value))));
    let quantities = |all: &[Quantity]| {
        object(all.iter().map(|quantity| {
            let error = quantity.error.filter(|_| is_fitted);
            let entry = json!({
                "value": is_fitted.then_some(quantity.value),
                "error": error,
                "widened_error": error.map(|error| estimate.widening * error),
                "on_bound": quantity.is_on_bound,
            });
            (&quantity.name, entry)
        }))
    };
    let correlations =
        estimate.correlations.iter().map(|row| object(names().zip(row.iter().map(|value| json!(value)))));
    let values: Vec<f64> = estimate.parameters.iter().map(|quantity| quantity.value).collect();
    json!({
        "status": estimate.verdict,
        "parameters": quantities(&estimate.parameters),
        "correlations": is_fitted.then(|| object(names().zip(correlations))),
        "rank": is_fitted.then_some(estimate.rank),
        "combinations": is_fitted.then_some(&estimate.combinations),
        "other_minima": is_fitted.then(|| estimate.other_minima.iter().map(|values| point(values)).collect::<Vec<_>>()),
        "starts": estimate.starts.iter().map(|starts| quantities(starts)).collect::<Vec<_>>(),
        "closest": (!is_fitted).then(|| point(&values)),
        "rms": object(estimate.sensors.iter().map(|sensor| (&sensor.name, json!(sensor.rms)))),
        "sigma": object(estimate.sensors.iter().map(|sensor| (&sensor.name, json!(sensor.sigma)))),
        "widening": estimate.widening,
        "observations": estimate.observations(),
        "pieces": estimate.pieces,
        "guesses": estimate.guesses,
        "failed_guesses": estimate.failed_guesses,
    })
}
