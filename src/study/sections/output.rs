//! `[output]`: whether paths are saved, what their rows hold beside the state, and whether cells get a table.

use super::sensitivity;
use crate::document::Item;
use crate::error::Result;
use crate::problem::{CellColumns, ListedTimes, Named, Problem, Saving};
use crate::study::scope::{Scope, check_name};

#[derive(Default)]
pub struct Output {
    pub saving: Option<Saving>,
    pub columns: Vec<Named>,
    pub has_derivatives: bool,
}

pub fn read(scope: Scope, root: &Item) -> Result<Output> {
    let Some(table) = root.get("output") else { return Ok(Output::default()) };
    table.allow(&["save_every", "save_after", "save_at", "columns", "derivatives", "cells"])?;
    if let (Some(after), None) = (table.get("save_after"), table.get("save_every")) {
        return Err(after.error("this leaves out the first rows of `save_every`, so it needs that key"));
    }
    let saving = match (table.get("save_every"), table.get("save_at")) {
        (Some(_), Some(list)) => {
            return Err(list.error("`save_at` stands in place of `save_every`: remove one of them"));
        }
        (Some(interval), None) => {
            let interval = scope.constant(interval)?;
            Some(match table.get("save_after") {
                Some(after) => Saving::EveryAfter { interval, after: scope.constant(after)? },
                None => Saving::Every(interval),
            })
        }
        (None, Some(list)) => Some(Saving::At(listed_times(scope, list)?)),
        (None, None) => None,
    };
    Ok(Output {
        saving,
        columns: named_columns(scope, table)?,
        has_derivatives: has_derivatives(scope, root, table)?,
    })
}

/// They may be listed in either order, as a run may go backwards.
fn listed_times(scope: Scope, list: &Item) -> Result<ListedTimes> {
    let mut times = scope.fixed_array(list)?;
    let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
        return Err(list.expected("at least one time"));
    };
    let direction = if last < first { -1.0 } else { 1.0 };
    if let Some(k) = (1..times.len()).find(|&k| direction * (times[k] - times[k - 1]) <= 0.0) {
        let why = format!("the times must be in order, each once, but {} follows {}", times[k], times[k - 1]);
        return Err(list.array()?[k].error(why));
    }
    if let Some(k) = times.iter().position(|time| scope.state.is_iterated && time.fract() != 0.0) {
        return Err(list.array()?[k].error("this counts a map's iterations, so it must be a whole number"));
    }
    times.sort_by(f64::total_cmp);
    Ok(ListedTimes { times: times.into(), window: None })
}

fn has_derivatives(scope: Scope, root: &Item, table: &Item) -> Result<bool> {
    let Some(item) = table.get("derivatives") else { return Ok(false) };
    if !table.flag("derivatives", false)? {
        return Ok(false);
    }
    if sensitivity::derivative_entries(root)?.is_empty() {
        return Err(
            item.error("name the inputs to differentiate by, as in [sensitivity] derivatives = [\"m\"]")
        );
    }
    if scope.ensemble.carry.is_some() {
        return Err(item.error("along an axis with `carry`, only the ends have derivatives"));
    }
    Ok(true)
}

/// Whether a table with a row for each cell is wanted. Its name and its columns must then be free.
pub fn has_cells(root: &Item, problem: &Problem) -> Result<bool> {
    let Some(table) = root.get("output") else { return Ok(false) };
    let Some(item) = table.get("cells") else { return Ok(false) };
    if !table.flag("cells", false)? {
        return Ok(false);
    }
    if problem.events.iter().any(|event| event.record > 0 && event.name.eq_ignore_ascii_case("cells")) {
        return Err(
            item.error("the recorded hits of the event `cells` would have the same file: rename that event")
        );
    }
    let mut names = CellColumns::new(problem, problem.columns()).header();
    names.sort();
    if let Some([name, _]) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(
            item.error(format!("two columns of the cells would be named `{name}`: rename that input"))
        );
    }
    Ok(true)
}

/// The `columns` of `[output]` or of an event.
pub fn named_columns(scope: Scope, table: &Item) -> Result<Vec<Named>> {
    let mut columns = Vec::new();
    for item in table.section("columns")? {
        check_name(&item.name, item)?;
        columns.push(Named { name: item.name.clone(), expr: scope.number(item)? });
    }
    Ok(columns)
}
