//! `[events]`.

use super::output::named_columns;
use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::Binary;
use crate::problem::{Direction, Event, MAX_STEPS, Role, Trigger};
use crate::study::defaults;
use crate::study::scope::{Scope, check_name};

const TRIGGERS: [&str; 3] = ["when", "crossing", "every"];
const OTHER_KEYS: [&str; 8] = ["modulo", "direction", "if", "after", "stop", "record", "columns", "set"];
const DIRECTIONS: [(&str, Direction); 3] =
    [("up", Direction::Up), ("down", Direction::Down), ("both", Direction::Both)];

pub fn read(scope: Scope, root: &Item) -> Result<Vec<Event>> {
    root.section("events")?.iter().map(|table| event(scope, table)).collect()
}

fn event(scope: Scope, table: &Item) -> Result<Event> {
    table.allow(&[&TRIGGERS[..], &OTHER_KEYS].concat())?;
    check_name(&table.name, table)?;
    let g = scope.graph;
    let item = table.exactly_one(&TRIGGERS)?;
    if item.name != "crossing"
        && let Some(stray) = table.get("modulo").or(table.get("direction"))
    {
        return Err(stray.error("this goes with `crossing`"));
    }
    let mut guard = table.optional("if", |item| scope.condition(item))?;
    let trigger = match item.name.as_str() {
        "when" => {
            let condition = scope.condition(item)?;
            Trigger::When(g.binary(Binary::And, condition, guard.take().unwrap_or(g.number(1.0))))
        }
        "every" => Trigger::Every(scope.constant(item)?),
        _ => crossing(scope, table, item)?,
    };
    let stop = match table.get("stop") {
        None | Some(Item { value: Value::Bool(false), .. }) => None,
        Some(Item { value: Value::Bool(true), .. }) => Some(1),
        Some(item) => Some(scope.count(item, 1, MAX_STEPS.into())? as u32),
    };
    let mut record =
        table.optional("record", |item| scope.count(item, 0, MAX_STEPS.into()))?.unwrap_or(0) as usize;
    if record == 0
        && let Some(item) = table.get("columns")
    {
        return Err(
            item.error("these are columns of recorded hits, so they need `record`, as in record = 100")
        );
    }
    if let Some(stop) = stop {
        record = record.min(stop as usize);
    }
    let assignments = scope.state_names().by_component(table.section("set")?)?;
    let after = table.optional("after", |item| scope.constant(item))?;
    let columns = named_columns(scope, table)?;
    let mut set = Vec::new();
    for (component, item) in assignments {
        set.push((component, scope.number(item)?));
    }
    Ok(Event {
        name: table.name.clone(),
        trigger,
        guard,
        after,
        stop,
        record,
        columns,
        set,
        role: Role::User,
    })
}

fn crossing(scope: Scope, table: &Item, item: &Item) -> Result<Trigger> {
    if scope.condition(item).is_ok() {
        return Err(item.error("`crossing` takes a number that passes zero; a condition goes in `when`"));
    }
    let mut modulo = None;
    if let Some(item) = table.get("modulo") {
        let period = scope.constant(item)?;
        if scope.folded_value(period) == Some(0.0) {
            return Err(item.expected("a period other than zero"));
        }
        modulo = Some(period);
    }
    let direction = table.choice_or("direction", &DIRECTIONS, defaults::DIRECTION)?;
    Ok(Trigger::Crossing { value: scope.number(item)?, modulo, direction })
}
