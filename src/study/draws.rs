//! Random inputs and `[ensemble]`.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::sampling::{Distribution, MOST_TRAJECTORIES, Shape};

pub const SHAPES: [&str; 4] = ["uniform", "normal", "lognormal", "triangular"];

pub fn distribution(names: &Names, table: &Item) -> Result<Distribution> {
    let item = table.exactly_one(&SHAPES)?;
    table.allow(&[&item.name, "min", "max"])?;
    let numbers = if item.name == "lognormal" {
        let part = |key| item.allow(&["median", "sigma"])?.require(key, "{ median = 1, sigma = 0.1 }");
        vec![names.fixed(part("median")?)?, names.fixed(part("sigma")?)?]
    } else {
        item.array()?.iter().map(|number| names.fixed(number)).collect::<Result<_>>()?
    };
    let shape = match (item.name.as_str(), &numbers[..]) {
        ("uniform", &[low, high]) if low <= high && (high - low).is_finite() => Shape::Uniform { low, high },
        ("uniform", _) => return Err(item.error("expected [low, high], in that order")),
        ("normal", &[mean, sd]) if sd >= 0.0 => Shape::Normal { mean, sd },
        ("normal", _) => return Err(item.error("expected [mean, sd], with an sd of zero or more")),
        ("lognormal", &[median, sigma]) if median > 0.0 && sigma >= 0.0 => Shape::Lognormal { median, sigma },
        ("lognormal", _) => return Err(item.error("expected a positive median, and a sigma of zero or more")),
        (_, &[low, mode, high]) if low <= mode && mode <= high && (high - low).is_finite() => {
            Shape::Triangular { low, mode, high }
        }
        _ => return Err(item.error("expected [low, mode, high], in that order")),
    };
    let bound = |key: &str, default: f64| table.get(key).map_or(Ok(default), |item| names.fixed(item));
    let bounds = [bound("min", f64::NEG_INFINITY)?, bound("max", f64::INFINITY)?];
    Distribution::new(shape, bounds)
        .ok_or_else(|| table.error("`min` and `max` leave nothing of this distribution to draw"))
}

/// The number of samples, if any, and the seed.
pub fn ensemble(names: &Names, document: &Item) -> Result<(Option<u64>, u64)> {
    let Some(table) = document.get("ensemble") else { return Ok((None, 0)) };
    if let Some(sampler) = table.allow(&["samples", "seed", "sampler"])?.get("sampler") {
        sampler.choice(&[("random", ())])?;
    }
    let samples = table.get("samples").map(|item| names.count(item, 1, MOST_TRAJECTORIES)).transpose()?;
    // Above this, two seeds as typed could be one f64.
    Ok((samples, table.get("seed").map_or(Ok(0), |item| names.count(item, 0, (1 << 53) - 1))?))
}
