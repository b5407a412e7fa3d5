//! `[parameters]` and `[initial]`: what is fixed, what is an axis, and what follows from the axes.

use super::document::{Item, Value};
use super::names::Names;
use crate::error::Result;
use crate::expr::{Expr, ExprMap, ExprSet};
use crate::sampling::{Axis, MOST_TRAJECTORIES, Source, Spacing, Varied};

/// Fills in `names.ensemble`.
pub fn read(names: &mut Names, document: &Item) -> Result<()> {
    let (g, components) = (names.graph, names.state.components());
    let parameters = document.section("parameters")?.iter().map(|item| (names.symbol(&item.name), item));
    let initial = names.by_component(document.section("initial")?)?;
    let inputs: Vec<(Expr, &Item)> =
        parameters.chain(initial.iter().map(|&(k, item)| (names.starts[k], item))).collect();

    // In [initial], a coordinate means its starting value, and `t` the starting time.
    let mut at_start: ExprMap<Expr> = components.iter().copied().zip(names.starts.iter().copied()).collect();
    let start = document.get("solver").and_then(|solver| solver.get("start"));
    at_start.insert(names.state.time, start.map_or(Ok(g.number(0.0)), |item| names.constant(item))?);
    let not_for_parameters: ExprSet =
        names.state.moving().into_iter().chain(names.starts.iter().copied()).collect();
    let mut values: ExprMap<Expr> = names.starts.iter().map(|&start| (start, g.number(0.0))).collect();
    let mut pending = Vec::new();
    for &(symbol, item) in &inputs {
        values.remove(&symbol);
        match item.value {
            Value::Table(_) => drop(values.insert(symbol, symbol)),
            Value::Array(_) => return Err(item.error("a list of values is written { values = [...] }")),
            _ if names.starts.contains(&symbol) => {
                pending.push((symbol, item, g.substitute(names.number(item)?, &at_start)))
            }
            _ => pending.push((symbol, item, names.free_of(item, &not_for_parameters)?)),
        }
    }
    while !pending.is_empty() {
        let is_ready = |&(_, _, e): &(Expr, &Item, Expr)| {
            g.symbols_in(&[e]).iter().all(|symbol| values.contains_key(symbol))
        };
        let (ready, waiting): (Vec<_>, Vec<_>) = pending.into_iter().partition(is_ready);
        if ready.is_empty() {
            let circle: Vec<&str> = waiting.iter().map(|(_, item, _)| item.name.as_str()).collect();
            return Err(waiting[0]
                .1
                .error(format!("these values depend on each other in a circle: {}", circle.join(", "))));
        }
        for (symbol, item, e) in ready {
            let value = g.substitute(e, &values);
            if g.value(value).is_some_and(|value| !value.is_finite()) {
                return Err(item.error("this is not a finite number"));
            }
            values.insert(symbol, value);
        }
        pending = waiting;
    }
    names.ensemble.fixed =
        values.iter().filter(|(_, value)| g.value(**value).is_some()).map(|(&k, &v)| (k, v)).collect();

    let mut trajectories = 1.0;
    for &(symbol, item) in inputs.iter().filter(|(symbol, _)| g.value(values[symbol]).is_none()) {
        let name = g.name(symbol).unwrap_or_default();
        let source = if values[&symbol] == symbol {
            let axis = Axis { name: name.clone(), spacing: spacing(names, item)? };
            trajectories *= axis.points() as f64;
            if trajectories > MOST_TRAJECTORIES as f64 {
                return Err(item.error(format!(
                    "with this axis there are {trajectories:.3e} trajectories; the most is {:e}",
                    MOST_TRAJECTORIES as f64
                )));
            }
            names.ensemble.axes.push(axis);
            Source::Axis(names.ensemble.axes.len() - 1)
        } else {
            Source::Derived(values[&symbol])
        };
        names.ensemble.varied.push(Varied { name, symbol, source });
    }
    Ok(())
}

fn spacing(names: &Names, item: &Item) -> Result<Spacing> {
    item.allow(&["from", "to", "points", "endpoint", "log", "values"])?;
    if let Some(values) = item.get("values") {
        item.allow(&["values"])?;
        let listed: Vec<f64> =
            values.array()?.iter().map(|value| names.fixed(value)).collect::<Result<_>>()?;
        return if listed.is_empty() {
            Err(values.expected("at least one value"))
        } else {
            Ok(Spacing::Listed(listed))
        };
    }
    let part = |name| item.require(name, "{ from = 0, to = 1, points = 100 }");
    let (from, to, log) = (names.fixed(part("from")?)?, names.fixed(part("to")?)?, item.flag("log", false)?);
    let points = names.count(part("points")?, 1, MOST_TRAJECTORIES)?;
    if log && (from.signum() != to.signum() || from == 0.0 || to == 0.0) {
        return Err(item.error("with `log`, `from` and `to` must have the same sign and not be zero"));
    }
    if !(to - from).is_finite() {
        return Err(item.error("`from` and `to` are too far apart"));
    }
    Ok(Spacing::Regular {
        from,
        to,
        points,
        intervals: points - u64::from(item.flag("endpoint", true)?),
        log,
    })
}
