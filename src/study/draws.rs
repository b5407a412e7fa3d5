//! Random inputs and `[ensemble]`.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::sampling::{Design, Distribution, MAX_TRAJECTORIES, Sampler, Shape, Source};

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
    table.allow(&["samples", "seed", "sampler", "correlations", "table"])?;
    let samples = table.get("samples").map(|item| names.count(item, 1, MAX_TRAJECTORIES)).transpose()?;
    // Above this, two seeds as typed could be one f64.
    Ok((samples, table.get("seed").map_or(Ok(0), |item| names.count(item, 0, (1 << 53) - 1))?))
}

/// Fills in `names.ensemble.design`, once the random inputs are known.
pub fn design(names: &mut Names, document: &Item) -> Result<()> {
    let drawn = names.ensemble.varied.iter().filter(|input| matches!(input.source, Source::Draw(_)));
    let (drawn, indexed): (Vec<String>, _) = (
        drawn.map(|input| input.name.clone()).collect(),
        super::sensitivity::sobol_entries(document)?.first(),
    );
    if let Some(item) = indexed.filter(|_| drawn.is_empty()) {
        return Err(item.error("Sobol indices share a variance among random inputs, and there are none: draw some, as in m = { uniform = [1, 2] }"));
    }
    let Some(table) = document.get("ensemble") else { return Ok(()) };
    let samplers = [("random", Sampler::Random), ("sobol", Sampler::Sobol), ("lhs", Sampler::LatinHypercube)];
    let sampler = table.get("sampler").map_or(Ok(Sampler::Random), |item| item.choice(&samplers))?;
    if sampler == Sampler::Sobol
        && (drawn.len() > Design::MAX_SOBOL_INPUTS || names.ensemble.draws() > Design::MAX_SOBOL_SAMPLES)
    {
        return Err(table.error(format!(
            "`sobol` serves at most {} inputs and {} samples",
            Design::MAX_SOBOL_INPUTS,
            Design::MAX_SOBOL_SAMPLES
        )));
    }
    let mut design = Design::new(sampler, drawn, indexed.is_some());
    if let Some(item) = table.get("correlations") {
        if indexed.is_some() {
            return Err(item.error("Sobol indices need independent inputs"));
        }
        design.mixing = Some(mixing(names, &design.names, item)?);
    }
    if design.rows() as f64 * names.ensemble.trajectories() as f64 > MAX_TRAJECTORIES as f64 {
        return Err(table.error(format!(
            "with the rows that Sobol indices need, there are more than {MAX_TRAJECTORIES} trajectories"
        )));
    }
    names.ensemble.design = design;
    Ok(())
}

/// The Cholesky factor of the correlations, row by row.
fn mixing(names: &Names, drawn: &[String], list: &Item) -> Result<Vec<Vec<f64>>> {
    let mut matrix = nalgebra::DMatrix::<f64>::identity(drawn.len(), drawn.len());
    let position = |item: &Item| {
        let name = crate::expr::normalize(item.text()?);
        let found = drawn
            .iter()
            .position(|known| *known == name)
            .or(drawn.iter().position(|known| *known == format!("{name}_start")));
        found.ok_or_else(|| item.expected(&format!("a random input, one of {}", drawn.join(", "))))
    };
    for entry in list.array()? {
        let [a, b, value] = entry.array().unwrap_or_default() else {
            return Err(entry.expected("two inputs and their correlation, as in [[\"a\", \"b\", 0.5]]"));
        };
        let (i, j, correlation) = (position(a)?, position(b)?, names.fixed(value)?);
        if matrix[(i, j)] != 0.0 || correlation.abs() >= 1.0 {
            return Err(entry.error(
                "expected two different inputs, named together once, and a correlation between -1 and 1",
            ));
        }
        (matrix[(i, j)], matrix[(j, i)]) = (correlation, correlation);
    }
    let factor = matrix
        .cholesky()
        .ok_or_else(|| list.error("no inputs can have all these correlations at once"))?
        .unpack();
    Ok(factor.row_iter().map(|row| row.iter().copied().collect()).collect())
}
