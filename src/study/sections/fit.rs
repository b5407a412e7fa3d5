//! `[fit]`. The study's ensemble gets a row for each recording, whose unknowns and free starts the fit fills in later.

use std::sync::Arc;

use super::controller::ControllerStates;
use super::table::{self, Tabled};
use super::timed_file::CLOCK_KEYS;
use super::{map, noise, recordings};
use crate::document::{Constants, Files, Item, Literal};
use crate::error::Result;
use crate::expr::{Expr, as_name};
use crate::hint::Hint;
use crate::measurements::{Fit, Sensor, Series, Unknown};
use crate::study::scope::{Scope, Symbols};

const KEYS: [&str; 5] = ["data", "observe", "unknown", "sigma", "guesses"];
const DECLARED: [&str; 3] = [recordings::NUMBER, recordings::START, recordings::END];
/// The searches that want an ensemble of their own.
const OTHER_SEARCHES: [&str; 4] = ["rare", "orbits", "attractors", "equilibria"];
const THEN: &str = "fit first, and add this to the fitted study";
/// Each unknown and each component has a tangent vector in the kernel.
const MAX_UNKNOWNS: usize = 64;
const MAX_SENSORS: usize = 64;
/// Beside other columns, one with fewer observations could be matched exactly, and would then seem to have no noise.
const MIN_FOR_NOISE: usize = 8;
const MAX_GUESSES: u64 = 1_000_000;

/// Declares the parameters that describe a recording, and refuses what cannot go with a fit.
pub fn declare(root: &mut Item) -> Result<()> {
    let Some(table) = root.get("fit").cloned() else { return Ok(()) };
    table.allow(&[&KEYS[..], &CLOCK_KEYS].concat())?;
    if let Some(item) = OTHER_SEARCHES.iter().find_map(|name| root.get(name)) {
        return Err(item.key_error(format!("this cannot go with [fit]: {THEN}")));
    }
    if let Some(item) = root.section("ensemble")?.iter().find(|item| item.name != "seed") {
        return Err(item.key_error(format!("a fit has one trajectory for each recording: {THEN}")));
    }
    if let Some(item) = noise::cause(root) {
        return Err(item.key_error(format!("a fit's model must be deterministic: {THEN}")));
    }
    if map::is_stated(root) {
        return Err(table.key_error("an iterated map cannot be fitted, only a motion in continuous time"));
    }
    for name in DECLARED {
        if let Some(item) = root.section("parameters")?.iter().find(|item| item.name == name) {
            return Err(item.key_error("[fit] declares this name itself: rename the parameter"));
        }
        root.restate("parameters", name, &Literal::Number(0.0), Some(&table), |_| false)?;
    }
    Ok(())
}

/// Whether a parameter is one that [`declare`] adds.
pub fn declares(root: &Item, name: &str) -> bool {
    root.get("fit").is_some() && DECLARED.contains(&name)
}

/// `root` must have `[fit]`. The table's first columns are the unknowns, and its next the free starts.
pub fn read(mut root: Item, symbols: &Symbols, files: &mut Files) -> Result<(Tabled, Fit)> {
    let table = root.require("fit", "[fit]")?.clone();
    let constants = Constants::new(&root);
    let scope = Scope::new(symbols, &constants);
    let observed = entries(&table, "observe", "observe = { angle = \"theta\" }", MAX_SENSORS)?;
    let fit = Fit {
        unknowns: unknowns(scope, &root, &table, &constants)?,
        sensors: sensors(scope, &table, observed)?,
        recordings: recordings::read(scope, &root, &table, observed, files)?,
        free_starts: free_starts(scope, &root)?,
        guesses: table
            .optional("guesses", |item| scope.count(item, 1, MAX_GUESSES))?
            .map(|count| count as usize),
    };
    check_counts(&fit, &table, observed)?;

    if let Some(item) = root.get("solver").and_then(|solver| solver.get("start")) {
        let start = number(scope, &table, item)?;
        if let Some(series) = fit.recordings.iter().find(|series| series.start != start) {
            return Err(item.error(format!(
                "a fit starts at a recording's first row, here t = {}: remove this, or shift the times with `fit.origin`",
                series.start
            )));
        }
    }

    let rows = fit.recordings.len();
    let mut columns = Vec::new();
    let mut add_column = |root: &mut Item, section: &str, name: &str, values: Vec<f64>| {
        let reference = table::reference_to(columns.len());
        columns.push(values);
        root.restate(section, name, &reference, Some(&table), |item| item.name == name).map(drop)
    };
    for unknown in &fit.unknowns {
        add_column(&mut root, "parameters", &unknown.name, vec![unknown.stated; rows])?;
    }
    for (k, name) in &fit.free_starts {
        // Until the fit, any state serves that is on no symmetry or singularity.
        add_column(&mut root, "initial", name, vec![0.31 + 0.07 * *k as f64; rows])?;
    }
    let of_recordings = |value: fn(&Series) -> f64| fit.recordings.iter().map(value).collect();
    let described: [(&str, Vec<f64>); 3] = [
        (recordings::NUMBER, (1..=rows).map(|number| number as f64).collect()),
        (recordings::START, of_recordings(|series| series.start)),
        (recordings::END, of_recordings(Series::end)),
    ];
    for (name, values) in described {
        if values.iter().all(|&value| value == values[0]) {
            root.restate("parameters", name, &Literal::Number(values[0]), Some(&table), |item| {
                item.name == name
            })?;
        } else {
            add_column(&mut root, "parameters", name, values)?;
        }
    }
    refuse_varied_inputs(&root)?;
    let has_until = root.get("solver").is_some_and(|solver| solver.get("until").is_some());
    root.restate("solver", "start", &Literal::Text(recordings::START.to_owned()), Some(&table), |item| {
        item.name == "start"
    })?;
    if !has_until {
        root.restate("solver", "until", &Literal::Text(recordings::END.to_owned()), Some(&table), |_| false)?;
    }
    Ok((Tabled { root, columns: Arc::new(columns), warnings: Vec::new() }, fit))
}

/// The entries of a table that must have some.
fn entries<'i>(table: &'i Item, key: &str, example: &str, max: usize) -> Result<&'i [Item]> {
    let item = table.require(key, example)?;
    let entries = item.entries()?;
    if !(1..=max).contains(&entries.len()) {
        return Err(item.error(format!("expected from 1 to {max} entries, as in {example}")));
    }
    Ok(entries)
}

/// A number, which may use the parameters that are neither unknown nor a recording's own. `table` is `[fit]`.
fn number(scope: Scope, table: &Item, item: &Item) -> Result<f64> {
    let e = scope.constant(item)?;
    let unknowns = table.section("unknown")?;
    for name in scope.graph.symbols_in(&[e]).into_iter().filter_map(|symbol| scope.graph.name(symbol)) {
        if DECLARED.contains(&name.as_str()) || unknowns.iter().any(|unknown| unknown.name == name) {
            return Err(
                item.error(format!("this is one number for the whole fit, so it cannot use `{name}`"))
            );
        }
    }
    scope.known_value(e).ok_or_else(|| item.error("this cannot use a varied input"))
}

fn unknowns(scope: Scope, root: &Item, table: &Item, constants: &Constants) -> Result<Vec<Unknown>> {
    let mut declared: Vec<&String> = root.section("parameters")?.iter().map(|item| &item.name).collect();
    declared.retain(|name| !declares(root, name));
    let mut unknowns = Vec::new();
    for item in entries(table, "unknown", "unknown = { l = [0.1, 2] }", MAX_UNKNOWNS)? {
        let name = &item.name;
        if scope.state_names().position(name.strip_suffix("_start").unwrap_or(name)).is_some() {
            return Err(
                item.key_error("to estimate a start, leave it out of [initial], or set it to a parameter")
            );
        }
        if !declared.contains(&name) {
            let hint = Hint::nearest(name, &declared).or(format!("add `{name} = 1` to [parameters]"));
            return Err(item.key_error(format!("`{name}` is not a parameter{hint}")));
        }
        let bounds =
            if item.is_array() { item.numbers(|bound| number(scope, table, bound))? } else { Vec::new() };
        let (low, high) = match bounds[..] {
            [low, high] if low < high && (high - low).is_finite() => (low, high),
            _ => return Err(item.error("expected its bounds, the lower first, as in [0.1, 2]")),
        };
        let stated = constants.value(name).unwrap_or(0.5 * low + 0.5 * high).clamp(low, high);
        unknowns.push(Unknown { name: name.clone(), bounds: [low, high], stated });
    }
    Ok(unknowns)
}

fn sensors(scope: Scope, table: &Item, observed: &[Item]) -> Result<Vec<Sensor>> {
    let mut sensors: Vec<Sensor> = Vec::new();
    for item in observed {
        if let Some(other) = sensors.iter().find(|other| as_name(&other.name) == as_name(&item.name)) {
            return Err(
                item.key_error(format!("tables could not tell this from `{}`: rename a column", other.name))
            );
        }
        sensors.push(Sensor { name: item.name.clone(), sigma: None });
    }
    for item in table.section("sigma")? {
        let Some(sensor) = sensors.iter_mut().find(|sensor| sensor.name == item.name) else {
            let names = observed.iter().map(|entry| &entry.name);
            let hint = Hint::nearest(&item.name, names.clone()).or_list("it has", names);
            return Err(item.key_error(format!("`observe` has no `{}`{hint}", item.name)));
        };
        let sigma = number(scope, table, item)?;
        if sigma <= 0.0 {
            return Err(item.expected("a standard deviation above zero"));
        }
        sensor.sigma = Some(sigma);
    }
    Ok(sensors)
}

/// The components that `[initial]` leaves out. A mode is no number to estimate, and a controller starts its own states.
fn free_starts(scope: Scope, root: &Item) -> Result<Vec<(usize, String)>> {
    let names = scope.state_names();
    let given = names.by_component(root.section("initial")?)?;
    let of_controller = ControllerStates::read(root, names.longest_delay)?.all();
    let mut free = Vec::new();
    for (k, name) in names.components.iter().enumerate().take(names.components.len() - names.user_modes) {
        if given.iter().all(|&(other, _)| other != k) && of_controller.iter().all(|state| state.name != *name)
        {
            free.push((k, name.clone()));
        }
    }
    Ok(free)
}

fn check_counts(fit: &Fit, table: &Item, observed: &[Item]) -> Result<()> {
    if let Some(sensor) = (0..fit.sensors.len()).find(|&sensor| fit.observations_of(sensor) == 0) {
        return Err(observed[sensor].key_error("all the cells of this column are empty"));
    }
    for (k, sensor) in fit.sensors.iter().enumerate().filter(|_| fit.sensors.len() > 1) {
        let is_constant = |series: &Series| {
            series.observations(k).zip(series.observations(k).skip(1)).all(|(a, b)| a.1 == b.1)
        };
        if sensor.sigma.is_none()
            && (fit.observations_of(k) < MIN_FOR_NOISE || fit.recordings.iter().all(is_constant))
        {
            return Err(observed[k].key_error(format!(
                "a column that is constant, or has fewer than {MIN_FOR_NOISE} observations, does not show its noise: state it in `fit.sigma`"
            )));
        }
    }
    let estimates_noise = fit.sensors.iter().any(|sensor| sensor.sigma.is_none());
    if fit.observations() < fit.estimated() + usize::from(estimates_noise) {
        let starts = fit.estimated() - fit.unknowns.len();
        let noise = if estimates_noise { ", and the noise" } else { "" };
        return Err(table.key_error(format!(
            "there are fewer observations than unknowns: {} for {} in `unknown`, {starts} starts that [initial] leaves out{noise}",
            fit.observations(),
            fit.unknowns.len()
        )));
    }
    Ok(())
}

/// What each sensor measures. Empty if the study has no fit.
pub fn observations(scope: Scope, root: &Item) -> Result<Vec<Expr>> {
    let Some(table) = root.get("fit") else { return Ok(Vec::new()) };
    table.section("observe")?.iter().map(|item| scope.number(item)).collect()
}

/// Refuses a sweep or a distribution that no unknown has replaced.
fn refuse_varied_inputs(root: &Item) -> Result<()> {
    let mut inputs = root.section("parameters")?.iter().chain(root.section("initial")?);
    match inputs
        .find(|item| item.is_table() && table::column_of(item).is_none() && item.get("energy").is_none())
    {
        Some(item) => {
            Err(item.error(format!("a fit takes one value of this: list it in `fit.unknown`, or {THEN}")))
        }
        None => Ok(()),
    }
}
