//! `[solver]`.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, normalize};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{MAX_STEPS, Solver, Stepping};
use crate::study::defaults;
use crate::study::scope::Scope;

const KEYS: [&str; 11] = [
    "method",
    "dt",
    "rtol",
    "atol",
    "max_dt",
    "start",
    "until",
    "precision",
    "max_steps",
    "angles",
    "calculus",
];
const ADAPTIVE_KEYS: [&str; 3] = ["rtol", "atol", "max_dt"];

/// `[initial]` needs it before the rest of the section is read.
pub fn start_time(scope: Scope, table: Option<&Item>) -> Result<Expr> {
    match table {
        Some(table) => scope.constant_or(table, "start", defaults::START),
        None => Ok(scope.graph.number(defaults::START)),
    }
}

pub fn table(root: &Item) -> Result<&Item> {
    root.require("solver", "[solver] with until = 10")?.allow(&KEYS)
}

/// With `precision`, the section is read as if it named that one.
pub fn read(scope: Scope, table: &Item, precision: Option<Precision>, is_noisy: bool) -> Result<Solver> {
    if scope.state.is_iterated {
        return for_map(scope, table, precision);
    }
    let default = if is_noisy { defaults::NOISE_METHOD } else { defaults::METHOD };
    let method = table.choice_or("method", &Method::ALL.map(|m| (m.name(), m)), default)?;
    if is_noisy {
        check_for_noise(table, method)?;
    }
    let precision = match precision {
        Some(precision) => precision,
        None => stated_precision(scope, table)?,
    };
    let stepping = stepping(scope, table, method, precision)?;
    let mut angles = Vec::new();
    for item in table.list("angles") {
        angles.push(scope.state_names().component(&normalize(item.text()?), item)?);
    }
    angles.sort_unstable();
    angles.dedup();
    Ok(Solver { angles, ..with_times(scope, table, method, stepping, precision)? })
}

fn for_map(scope: Scope, table: &Item, precision: Option<Precision>) -> Result<Solver> {
    let precision = match precision {
        Some(precision) => precision,
        None => {
            table.choice_or("precision", &Precision::ALL.map(|p| (p.name(), p)), defaults::MAP_PRECISION)?
        }
    };
    with_times(scope, table, Method::Map, Stepping::Fixed { dt: scope.graph.number(1.0) }, precision)
}

/// Reads `start`, `until` and `max_steps`.
fn with_times(
    scope: Scope,
    table: &Item,
    method: Method,
    stepping: Stepping,
    precision: Precision,
) -> Result<Solver> {
    let start = start_time(scope, Some(table))?;
    let until = scope.constant(table.require("until", "until = 10")?)?;
    let max_steps = table.optional("max_steps", |item| scope.count(item, 1, 1 << 62))?;
    // More than the clock can count is no limit at all.
    let max_steps = max_steps.map(|steps| steps.min(u64::from(MAX_STEPS) + 1) as u32);
    Ok(Solver {
        method,
        stepping,
        start,
        until,
        precision,
        max_steps,
        angles: Vec::new(),
        scales: Vec::new(),
        unstable_rate: None,
        halvings: 0,
    })
}

fn check_for_noise(table: &Item, method: Method) -> Result<()> {
    let names = Method::FOR_NOISE.map(Method::name);
    if !names.contains(&method.name()) {
        let why = format!(
            "{} cannot step noise: leave `method` out, or name one of {}",
            method.name(),
            names.join(", ")
        );
        return Err(table.get("method").unwrap_or(table).error(why));
    }
    if table.get("dt").is_none() {
        return Err(table.error("noise is drawn on fixed steps, so this study needs `dt`, as in dt = 0.01"));
    }
    Ok(())
}

/// If none is named, the narrowest that can reach `rtol`.
fn stated_precision(scope: Scope, table: &Item) -> Result<Precision> {
    if let Some(item) = table.get("precision") {
        return item.choice(&Precision::ALL.map(|p| (p.name(), p)));
    }
    let rtol = table.optional("rtol", |item| scope.fixed(item))?;
    Ok(if rtol.is_none_or(|rtol| defaults::PRECISION.reaches(rtol)) {
        defaults::PRECISION
    } else {
        Precision::F64
    })
}

fn stepping(scope: Scope, table: &Item, method: Method, precision: Precision) -> Result<Stepping> {
    if let Some(dt) = table.get("dt") {
        if let Some(item) = ADAPTIVE_KEYS.into_iter().find_map(|key| table.get(key)) {
            let key = &item.name;
            return Err(item.error(format!(
                "`{key}` is for adaptive steps, but `dt` fixes the step: remove one of them"
            )));
        }
        return Ok(Stepping::Fixed { dt: scope.constant(dt)? });
    }
    if method.error_power().is_none() {
        return Err(
            table.error(format!("{} takes fixed steps, so it needs `dt`, as in dt = 0.01", method.name()))
        );
    }
    let rtol =
        table.optional("rtol", |item| rtol(scope, item, precision))?.unwrap_or(defaults::rtol(precision));
    let atol = table.optional("atol", |item| atol(scope, item, precision))?.unwrap_or(defaults::atol(rtol));
    let max_dt = table.optional("max_dt", |item| scope.constant(item))?;
    Ok(Stepping::Adaptive { rtol, atol, max_dt })
}

fn rtol(scope: Scope, item: &Item, precision: Precision) -> Result<f64> {
    let min = precision.min_rtol();
    let remedy = match precision {
        Precision::F32 => "; for less, set precision = \"f64\" or \"f32x2\"",
        Precision::F32x2 => "; for less, set precision = \"f64\"",
        Precision::F64 => "",
    };
    let rtol = scope.fixed(item)?;
    if !(precision.reaches(rtol) && rtol < 1.0) {
        return Err(
            item.error(format!("{} can reach tolerances from {min:e} up to 1{remedy}", precision.name()))
        );
    }
    Ok(rtol)
}

fn atol(scope: Scope, item: &Item, precision: Precision) -> Result<f64> {
    let atol = scope.fixed(item)?;
    if !(0.0..precision.largest()).contains(&atol) {
        return Err(item.error("expected a tolerance of zero or more"));
    }
    Ok(atol)
}
