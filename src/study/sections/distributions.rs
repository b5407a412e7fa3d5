//! Random inputs: their distributions, and the correlations between them.

use nalgebra::DMatrix;

use crate::document::Item;
use crate::error::Result;
use crate::expr::normalize;
use crate::sampling::{Distribution, Shape};
use crate::study::scope::Scope;

pub const SHAPES: [&str; 4] = ["uniform", "normal", "lognormal", "triangular"];

pub fn is_random(input: &Item) -> bool {
    SHAPES.iter().any(|shape| input.get(shape).is_some())
}

pub fn read(scope: Scope, input: &Item) -> Result<Distribution> {
    let item = input.exactly_one(&SHAPES)?;
    input.allow(&[&item.name, "min", "max"])?;
    let shape = shape(scope, item)?;
    let min = input.optional("min", |item| scope.fixed(item))?.unwrap_or(f64::NEG_INFINITY);
    let max = input.optional("max", |item| scope.fixed(item))?.unwrap_or(f64::INFINITY);
    Distribution::new(shape, [min, max])
        .ok_or_else(|| input.error("`min` and `max` leave nothing of this distribution to draw"))
}

fn shape(scope: Scope, item: &Item) -> Result<Shape> {
    match item.name.as_str() {
        "uniform" => match scope.fixed_array(item)?[..] {
            [low, high] if low <= high && (high - low).is_finite() => Ok(Shape::Uniform { low, high }),
            _ => Err(item.error("expected [low, high], in that order")),
        },
        "normal" => match scope.fixed_array(item)?[..] {
            [mean, sd] if sd >= 0.0 => Ok(Shape::Normal { mean, sd }),
            _ => Err(item.error("expected [mean, sd], with an sd of zero or more")),
        },
        "lognormal" => {
            item.allow(&["median", "sigma"])?;
            let example = "{ median = 1, sigma = 0.1 }";
            let median = scope.fixed(item.require("median", example)?)?;
            let sigma = scope.fixed(item.require("sigma", example)?)?;
            if median > 0.0 && sigma >= 0.0 {
                Ok(Shape::Lognormal { median, sigma })
            } else {
                Err(item.error("expected a positive median, and a sigma of zero or more"))
            }
        }
        _ => match scope.fixed_array(item)?[..] {
            [low, mode, high] if low <= mode && mode <= high && (high - low).is_finite() => {
                Ok(Shape::Triangular { low, mode, high })
            }
            _ => Err(item.error("expected [low, mode, high], in that order")),
        },
    }
}

/// The Cholesky factor of the correlation matrix of the `drawn` inputs, row by row.
pub fn correlation_factor(scope: Scope, drawn: &[String], list: &Item) -> Result<Vec<Vec<f64>>> {
    let mut matrix = DMatrix::<f64>::identity(drawn.len(), drawn.len());
    for entry in list.array()? {
        let [first, second, value] = entry.array().unwrap_or_default() else {
            return Err(entry.expected("two inputs and their correlation, as in [[\"a\", \"b\", 0.5]]"));
        };
        let i = position(drawn, first)?;
        let j = position(drawn, second)?;
        let correlation = scope.fixed(value)?;
        if matrix[(i, j)] != 0.0 || correlation.abs() >= 1.0 {
            let why =
                "expected two different inputs, named together once, and a correlation between -1 and 1";
            return Err(entry.error(why));
        }
        matrix[(i, j)] = correlation;
        matrix[(j, i)] = correlation;
    }
    let factor =
        matrix.cholesky().ok_or_else(|| list.error("no inputs can have all these correlations at once"))?;
    Ok(factor.unpack().row_iter().map(|row| row.iter().copied().collect()).collect())
}

/// A start may be named without its `_start` or, with `carry`, its `_first`.
fn position(drawn: &[String], item: &Item) -> Result<usize> {
    let name = normalize(item.text()?);
    let find = |name: &str| drawn.iter().position(|known| known == name);
    find(&name)
        .or_else(|| find(&format!("{name}_start")))
        .or_else(|| find(&format!("{name}_first")))
        .ok_or_else(|| item.expected(&format!("a random input, one of {}", drawn.join(", "))))
}
