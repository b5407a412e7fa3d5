//! `[signals]`: recorded values or waypoints, as functions of time.

use std::sync::Arc;

use super::document::Item;
use super::files::Files;
use super::names::Names;
use super::sheet::Sheet;
use crate::error::Result;
use crate::expr::{Interpolation, Scope};
use crate::problem::Recording;

/// The times and the values, the former ascending.
fn samples(names: &Names, table: &Item, files: &mut Files) -> Result<[Vec<f64>; 2]> {
    let disorder = |times: &[f64]| {
        times
            .windows(2)
            .position(|pair| pair[1] <= pair[0])
            .map(|k| (k + 1, format!("times must increase, but {} follows {}", times[k + 1], times[k])))
    };
    if table.exactly_one(&["file", "times"])?.name == "times" {
        table.allow(&["times", "values", "interpolation"])?;
        let number = |item: &Item| {
            names
                .known_value(names.constant(item)?)
                .ok_or_else(|| item.error("this cannot use a varied input"))
        };
        let lists = [table.require("times", "")?, table.require("values", "values = [0, 1]")?];
        let [times, values] =
            lists.map(|list| list.array()?.iter().map(number).collect::<Result<Vec<f64>>>());
        let (times, values) = (times?, values?);
        return match disorder(&times) {
            Some((k, why)) => Err(lists[0].array()?[k].error(why)),
            None if times.len() != values.len() => {
                Err(lists[1].expected(&format!("a value for each of {} times", times.len())))
            }
            None => Ok([times, values]),
        };
    }
    let file = table.allow(&["file", "time", "column", "interpolation"])?.require("file", "")?;
    let wanted = ["column", "time"]
        .map(|key| table.get(key).and_then(|item| item.text().ok()).unwrap_or(&table.name).to_lowercase());
    let source = Arc::new(files.text(file)?);
    let sheet = Sheet::new(&source, |name| wanted.contains(&name.to_lowercase()));
    let own_name = Item { value: super::document::Value::Text(table.name.clone()), ..table.clone() };
    let column = sheet.position(table.get("column").unwrap_or(&own_name))?;
    let time = table.get("time").map_or_else(|| sheet.time_column(), |item| sheet.position(item))?;
    if time == column {
        return Err(table.error("the times and the values would be one column: name the first with `time`"));
    }
    let [times, values] = sheet.columns(&[time, column], None)?.try_into().expect("two columns");
    disorder(&times).map_or(Ok([times, values]), |(row, why)| Err(sheet.place(row).error(&why)))
}

/// Adds the signal to the names.
pub fn read(names: &mut Names, table: &Item, files: &mut Files) -> Result<Recording> {
    use Interpolation::*;
    table.allow(&["file", "time", "column", "times", "values", "interpolation"])?;
    let kinds = [("held", Held), ("linear", Linear), ("cubic", Cubic), ("cubic-from-rest", CubicFromRest)];
    let interpolation = table.get("interpolation").map_or(Ok(Linear), |item| item.choice(&kinds))?;
    let [times, values] = samples(names, table, files)?;
    let [first, .., last] = times[..] else { return Err(table.error("a signal needs at least two samples")) };
    // Two samples that nearly coincide must not make every step that short.
    let closest = times.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
    let spacing = closest.max((last - first) / times.len() as f64 / 16.0);
    let signal = interpolation.through(names.graph, &table.name, (&times, &values), names.state.time);
    names.signals.insert(table.name.clone(), signal);
    names.rough_signals.extend(matches!(interpolation, Held | Linear).then_some(signal));
    Ok(Recording { name: table.name.clone(), span: [first, last], spacing })
}
