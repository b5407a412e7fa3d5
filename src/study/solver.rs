//! `[solver]`.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{MAX_STEPS, Solver, Stepping};

const KEYS: [&str; 10] =
    ["method", "dt", "rtol", "atol", "max_dt", "start", "until", "precision", "max_steps", "angles"];

/// The default `rtol`, and the least that the precision can honour.
fn tolerances(precision: Precision) -> (f64, f64) {
    match precision {
        Precision::F32 => (1e-6, 1e-6),
        Precision::F32x2 => (1e-10, 1e-12),
        Precision::F64 => (1e-10, 1e-14),
    }
}

pub fn read(names: &Names, table: &Item) -> Result<Solver> {
    table.allow(&KEYS)?;
    let method = table
        .get("method")
        .map_or(Ok(Method::DEFAULT), |item| item.choice(&Method::ALL.map(|m| (m.name(), m))))?;
    let precision = table
        .get("precision")
        .map_or(Ok(Precision::F32), |item| item.choice(&Precision::ALL.map(|p| (p.name(), p))))?;
    let stepping = match table.get("dt") {
        Some(dt) => match ["rtol", "atol", "max_dt"].into_iter().find_map(|key| table.get(key)) {
            Some(item) => {
                return Err(item.error(format!(
                    "`{}` is for adaptive steps, but `dt` fixes the step: remove one of them",
                    item.name
                )));
            }
            None => Stepping::Fixed { dt: names.constant(dt)? },
        },
        None if method.estimate().is_none() => {
            return Err(table
                .error(format!("{} takes fixed steps, so it needs `dt`, as in dt = 0.01", method.name())));
        }
        None => adaptive(names, table, precision)?,
    };
    let mut angles = Vec::new();
    for item in table.get("angles").map_or(&[][..], Item::one_or_many) {
        angles.push(names.component(&crate::expr::normalize(item.text()?), item)?);
    }
    angles.sort_unstable();
    angles.dedup();
    Ok(Solver {
        method,
        stepping,
        start: table.get("start").map_or(Ok(names.graph.number(0.0)), |item| names.constant(item))?,
        until: names.constant(table.require("until", "until = 10")?)?,
        precision,
        // More than the clock can count is no limit at all.
        max_steps: table
            .get("max_steps")
            .map(|item| names.count(item, 1, 1 << 62))
            .transpose()?
            .map(|n| n.min(u64::from(MAX_STEPS) + 1) as u32),
        angles,
    })
}

fn adaptive(names: &Names, table: &Item, precision: Precision) -> Result<Stepping> {
    let (default, least) = tolerances(precision);
    let tolerance = |key: &str, default: f64, range: std::ops::Range<f64>, why: String| {
        let Some(item) = table.get(key) else { return Ok(default) };
        names
            .fixed(item)
            .and_then(|value| if range.contains(&value) { Ok(value) } else { Err(item.error(why)) })
    };
    let remedy = match precision {
        Precision::F32 => "; for less, set precision = \"f64\" or \"f32x2\"",
        Precision::F32x2 => "; for less, set precision = \"f64\"",
        Precision::F64 => "",
    };
    let why = format!("{} can reach tolerances from {least:e} up to 1{remedy}", precision.name());
    let rtol = tolerance("rtol", default, least * (1.0 - 1e-9)..1.0, why)?;
    let atol = tolerance(
        "atol",
        rtol / 100.0,
        0.0..precision.largest(),
        "expected a tolerance of zero or more".into(),
    )?;
    Ok(Stepping::Adaptive {
        rtol,
        atol,
        max_dt: table.get("max_dt").map(|item| names.constant(item)).transpose()?,
    })
}
