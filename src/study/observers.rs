//! `[events]`, `[measure]` and the columns of saved rows.

use super::document::{Item, Value};
use super::names::{Names, check_name};
use crate::error::Result;
use crate::expr::{Binary, Expr, ExprMap, Unary};
use crate::problem::{Direction, Event, MAX_STEPS, Measure, Named, Problem, Reduction, Role, Trigger};

const EVENT_KEYS: [&str; 11] =
    ["when", "crossing", "every", "modulo", "direction", "if", "after", "stop", "record", "columns", "set"];

/// Adds the events, the measures and what is saved. A controller's clock, if there is one, stays last.
pub fn read(names: &Names, problem: &mut Problem, document: &Item) -> Result<()> {
    let events =
        document.section("events")?.iter().map(|item| event(names, item)).collect::<Result<Vec<_>>>()?;
    problem.events.splice(..0, events);
    problem.measures =
        document.section("measure")?.iter().map(|item| measure(names, item)).collect::<Result<_>>()?;
    if let Some(table) = document.get("controller") {
        problem.measures.extend(super::controller::target_error(names, table)?);
    }
    problem.measures.extend(
        super::sensitivity::separation(names)
            .map(|e| Measure::new("separation".to_owned(), Reduction::End, e)),
    );
    let output = document.get("output").map(|table| table.allow(&["save_every", "columns"])).transpose()?;
    problem.save_every =
        output.and_then(|table| table.get("save_every")).map(|item| names.constant(item)).transpose()?;
    problem.path_columns = columns(names, output)?;
    Ok(())
}

fn columns(names: &Names, table: Option<&Item>) -> Result<Vec<Named>> {
    let entries = table.map_or(Ok(&[][..]), |table| table.section("columns"))?;
    entries
        .iter()
        .map(|item| {
            check_name(&item.name, item)
                .and_then(|()| Ok(Named { name: item.name.clone(), expr: names.number(item)? }))
        })
        .collect()
}

fn event(names: &Names, table: &Item) -> Result<Event> {
    table.allow(&EVENT_KEYS)?;
    check_name(&table.name, table)?;
    let g = names.graph;
    let optional = |key: &str, read: &dyn Fn(&Item) -> Result<Expr>| table.get(key).map(read).transpose();
    let item = table.exactly_one(&EVENT_KEYS[..3])?;
    if let Some(stray) = table.get("modulo").or(table.get("direction")).filter(|_| item.name != "crossing") {
        return Err(stray.error("this goes with `crossing`"));
    }
    let mut guard = optional("if", &|item| names.condition(item))?;
    let trigger = match item.name.as_str() {
        "when" => Trigger::When(g.binary(
            Binary::And,
            names.condition(item)?,
            guard.take().unwrap_or(g.number(1.0)),
        )),
        "every" => Trigger::Every(names.constant(item)?),
        _ => {
            if names.condition(item).is_ok() {
                return Err(
                    item.error("`crossing` takes a number that passes zero; a condition goes in `when`")
                );
            }
            let modulo = optional("modulo", &|item| match names.constant(item)? {
                zero if g.is_zero(names.ensemble.fold(g, zero)) => {
                    Err(item.expected("a period other than zero"))
                }
                modulo => Ok(modulo),
            })?;
            let directions = [("up", Direction::Up), ("down", Direction::Down), ("both", Direction::Both)];
            let direction =
                table.get("direction").map_or(Ok(Direction::Both), |item| item.choice(&directions))?;
            Trigger::Crossing { value: names.number(item)?, modulo, direction }
        }
    };
    let stop = match table.get("stop") {
        None | Some(Item { value: Value::Truth(false), .. }) => None,
        Some(Item { value: Value::Truth(true), .. }) => Some(1),
        Some(item) => Some(names.count(item, 1, MAX_STEPS.into())? as u32),
    };
    let record = table.get("record").map_or(Ok(0), |item| names.count(item, 0, MAX_STEPS.into()))? as usize;
    if let Some(item) = table.get("columns").filter(|_| record == 0) {
        return Err(
            item.error("these are columns of recorded hits, so they need `record`, as in record = 100")
        );
    }
    let set =
        names.by_component(table.section("set")?)?.into_iter().map(|(k, item)| Ok((k, names.number(item)?)));
    Ok(Event {
        name: table.name.clone(),
        trigger,
        guard,
        after: optional("after", &|item| names.constant(item))?,
        stop,
        record: stop.map_or(record, |stop| record.min(stop as usize)),
        columns: columns(names, Some(table))?,
        set: set.collect::<Result<_>>()?,
        role: Role::User,
    })
}

fn measure(names: &Names, item: &Item) -> Result<Measure> {
    check_name(&item.name, item)?;
    let (g, name) = (names.graph, item.name.clone());
    if item.entries().is_err() {
        return Ok(Measure::new(name, Reduction::End, names.number(item)?));
    }
    let keys = ["max", "min", "mean", "rms", "integral", "after"];
    let entry = item.allow(&keys)?.exactly_one(&keys[..5])?;
    let e = names.number(entry)?;
    let (reduction, expr) = match entry.name.as_str() {
        "max" => (Reduction::Max, e),
        "min" => (Reduction::Min, g.neg(e)),
        "mean" => (Reduction::Mean, e),
        "rms" => (Reduction::Rms, g.power(e, 2)),
        _ => (Reduction::Integral, e),
    };
    Ok(Measure {
        after: item.get("after").map(|item| names.constant(item)).transpose()?,
        ..Measure::new(name, reduction, expr)
    })
}

/// Adds a measure for the drift of each quantity that the motion conserves.
pub fn add_drifts(problem: &mut Problem, system: &crate::mechanics::System) {
    let (g, folded) = (&*problem.graph, system.with(&problem.graph, &problem.ensemble.fixed));
    let state = &system.state;
    let mut at_start: ExprMap<Expr> =
        state.components().into_iter().zip(problem.ode.starts().iter().copied()).collect();
    at_start.insert(state.time, problem.solver.start);
    let energy = folded.conserves_energy(g).then(|| ("energy".to_owned(), system.energy(g)));
    let momentum = |k: usize| {
        let name = g.name(state.coordinates[k]).unwrap_or_default();
        (format!("momentum_{name}"), g.partial(system.lagrangian, state.velocities[k]))
    };
    for (name, e) in energy.into_iter().chain(folded.conserved_momenta(g).into_iter().map(momentum)) {
        let expr = g.unary(Unary::Abs, g.sub(e, g.substitute(e, &at_start)));
        problem.conserved.push((name.clone(), problem.measures.len()));
        problem.measures.push(Measure::new(name + "_drift", Reduction::End, expr));
    }
}
