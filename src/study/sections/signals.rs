//! `[signals]`: recorded values or waypoints, as functions of time.

use std::sync::Arc;

use super::sheet::Sheet;
use crate::document::{Files, Item, Value};
use crate::error::Result;
use crate::expr::Interpolation;
use crate::problem::Recording;
use crate::study::defaults;
use crate::study::scope::{Scope, Signal, Signals};

const KEYS: [&str; 6] = ["file", "time", "column", "times", "values", "interpolation"];
const INTERPOLATIONS: [(&str, Interpolation); 4] = [
    ("held", Interpolation::Held),
    ("linear", Interpolation::Linear),
    ("cubic", Interpolation::Cubic),
    ("cubic-from-rest", Interpolation::CubicFromRest),
];

struct Samples {
    /// In ascending order.
    times: Vec<f64>,
    values: Vec<f64>,
}

/// Each signal as expressions see it, and as the solver must know it.
pub fn read(scope: Scope, root: &Item, files: &mut Files) -> Result<(Signals, Vec<Recording>)> {
    let mut signals = Signals::new();
    let mut recordings = Vec::new();
    for table in root.section("signals")? {
        table.allow(&KEYS)?;
        let interpolation = table.choice_or("interpolation", &INTERPOLATIONS, defaults::INTERPOLATION)?;
        let given = table.exactly_one(&["file", "times"])?;
        let Samples { times, values } = if given.name == "times" {
            listed(scope.with_signals(&signals), table, given)?
        } else {
            recorded(table, given, files)?
        };
        let [first, .., last] = times[..] else {
            return Err(table.error("a signal needs at least two samples"));
        };
        // Two samples that nearly coincide must not make every step that short.
        let closest = times.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        let spacing = closest.max((last - first) / times.len() as f64 / 16.0);
        recordings.push(Recording { name: table.name.clone(), span: [first, last], spacing });

        let value = interpolation.through(scope.graph, &table.name, &times, &values, scope.state.time);
        let is_smooth = !matches!(interpolation, Interpolation::Held | Interpolation::Linear);
        signals.insert(table.name.clone(), Signal { value, is_smooth });
    }
    Ok((signals, recordings))
}

/// The position of the first time that does not follow the one before, and what to say of it.
fn disorder(times: &[f64]) -> Option<(usize, String)> {
    let k = (1..times.len()).find(|&k| times[k] <= times[k - 1])?;
    Some((k, format!("times must increase, but {} follows {}", times[k], times[k - 1])))
}

fn listed(scope: Scope, table: &Item, time_list: &Item) -> Result<Samples> {
    table.allow(&["times", "values", "interpolation"])?;
    let value_list = table.require("values", "values = [0, 1]")?;
    let times = numbers(scope, time_list)?;
    let values = numbers(scope, value_list)?;
    if let Some((k, why)) = disorder(&times) {
        return Err(time_list.array()?[k].error(why));
    }
    if times.len() != values.len() {
        return Err(value_list.expected(&format!("a value for each of {} times", times.len())));
    }
    Ok(Samples { times, values })
}

fn numbers(scope: Scope, list: &Item) -> Result<Vec<f64>> {
    list.numbers(|item| {
        scope.known_value(scope.constant(item)?).ok_or_else(|| item.error("this cannot use a varied input"))
    })
}

fn recorded(table: &Item, file: &Item, files: &mut Files) -> Result<Samples> {
    table.allow(&["file", "time", "column", "interpolation"])?;
    let own_name = table.with_value(Value::Text(table.name.clone()));
    let column = table.get("column").unwrap_or(&own_name);
    let time = table.get("time");
    let wanted =
        [column, time.unwrap_or(&own_name)].map(|item| item.text().unwrap_or(&table.name).to_lowercase());
    let source = Arc::new(files.text(file)?);
    let sheet = Sheet::new(&source, |name| wanted.contains(&name.to_lowercase()));
    let column = sheet.position(column)?;
    let time = match time {
        Some(item) => sheet.position(item)?,
        None => sheet.time_column()?,
    };
    if time == column {
        return Err(table.error("the times and the values would be one column: name the first with `time`"));
    }
    let [times, values] =
        sheet.columns(&[time, column], None)?.try_into().expect("two columns were asked for");
    if let Some((row, why)) = disorder(&times) {
        return Err(sheet.place(row).error(&why));
    }
    Ok(Samples { times, values })
}
