//! What can be judged only of the problem as a whole.

use super::document::Item;
use crate::error::{Error, Result};
use crate::problem::{Problem, Recording, Scheduler};
use crate::sampling::Source;

/// The most numbers that one trajectory may save and record: 128 MiB in f64, which every GPU can bind.
const LARGEST_TABLE: usize = 1 << 24;

/// The deepest item that exists along a dotted key.
fn nearest_item<'i>(document: &'i Item, key: &str) -> &'i Item {
    key.split('.').fold(document, |item, name| item.get(name).unwrap_or(item))
}

pub fn check(problem: &Problem, document: &Item) -> Result<()> {
    check_names(problem, document)?;
    let precision = problem.solver.precision;
    for Recording { name, span, spacing } in &problem.recordings {
        if *spacing < 16.0 * precision.rounding() * span[0].abs().max(span[1].abs()) {
            let remedy = "count its times from 0, or use `--precision f64`";
            let why = format!("{} cannot tell this signal's times apart: {remedy}", precision.name());
            return Err(nearest_item(document, &format!("signals.{name}")).error(why));
        }
    }
    let mut saved = 0;
    for (index, schedule) in Scheduler::new(problem).all() {
        let schedule = schedule.map_err(|(key, why)| {
            let which = if Scheduler::new(problem).is_uniform() {
                String::new()
            } else {
                format!(" (for trajectory {index})")
            };
            nearest_item(document, &key).error(why + &which)
        })?;
        saved = saved.max(schedule.saves.last as usize);
    }
    let recorded = problem.events.iter().map(|event| (format!("events.{}.record", event.name), event.record));
    let (width, mut rows) = (2 + problem.ode.layout().len() + problem.solver.angles.len(), 0);
    for (key, more) in recorded.chain([("output.save_every".to_owned(), saved)]) {
        rows += more;
        if rows * width >= LARGEST_TABLE {
            return Err(nearest_item(document, &key).error(format!(
                "this keeps {rows} rows of each trajectory; the most is {}",
                LARGEST_TABLE / width - 1
            )));
        }
    }
    Ok(())
}

/// No two columns of a table, and no two files, may have the same name.
fn check_names(problem: &Problem, document: &Item) -> Result<()> {
    let clash = |mut names: Vec<String>, what: &str| -> Result<()> {
        names.sort();
        let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(()) };
        let (name, message) = (&pair[0], format!("two {what} would be named `{}`: rename this", pair[0]));
        let is_culprit =
            |item: &&Item| name.starts_with(&item.name.to_lowercase()) || name.starts_with(&item.name);
        let sections = ["measure", "events", "parameters"]
            .into_iter()
            .flat_map(|key| document.section(key).unwrap_or_default());
        let culprit =
            sections.filter(is_culprit).max_by_key(|item| item.name.len()).or(document.get("system"));
        Err(culprit.map_or(Error::Input(message.clone()), |item| item.error(&message)))
    };
    clash(problem.columns().into_iter().map(|(name, _)| name).collect(), "columns")?;
    let recorded = || problem.events.iter().filter(|event| event.record > 0);
    for event in recorded() {
        clash(problem.row_columns(Some(event)), "columns of recorded hits")?;
    }
    clash(problem.row_columns(None), "columns of saved paths")?;
    // Some file systems ignore case.
    let files = recorded()
        .map(|event| event.name.to_lowercase())
        .chain(problem.save_every.map(|_| "paths".to_owned()));
    clash(files.collect(), "files")
}

/// Inputs that the run's precision cannot tell apart, or cannot hold.
pub fn precision_warnings(problem: &Problem, precision: crate::precision::Precision) -> Vec<String> {
    let (name, mut warnings) = (precision.name(), Vec::new());
    for input in &problem.ensemble.varied {
        let Source::Axis(k) = input.source else { continue };
        let axis = &problem.ensemble.axes[k];
        if let Some((a, b)) = axis.collision(|value| precision.round(value)) {
            warnings.push(format!(
                "`{}` takes the values {a} and {b}, which are one number in {name}; use `--precision f64`",
                axis.name
            ));
        } else if let Some(value) =
            [0, axis.points() - 1].map(|i| axis.value(i)).into_iter().find(|&value| !precision.holds(value))
        {
            warnings.push(format!(
                "`{}` takes the value {value:e}, which is outside the range of {name}; use `--precision f64`",
                axis.name
            ));
        }
    }
    let (table, mut seen) = (&problem.ensemble.table, rustc_hash::FxHashMap::default());
    let rounded = |row: usize| {
        table.iter().fold(0u64, |hash, column| {
            (hash.rotate_left(29) ^ precision.round(column[row]).to_bits())
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    };
    let differ = |a: usize, b: usize| {
        table.iter().any(|column| column[a] != column[b])
            && table.iter().all(|column| precision.round(column[a]) == precision.round(column[b]))
    };
    let rows = 0..problem.ensemble.table_rows() as usize;
    if let Some((a, b)) =
        rows.map(|row| (*seen.entry(rounded(row)).or_insert(row), row)).find(|&(a, b)| a != b && differ(a, b))
    {
        warnings.push(format!(
            "rows {} and {} of the table differ, but are the same in {name}; use `--precision f64`",
            a + 1,
            b + 1
        ));
    } else if let Some(value) = table.iter().flatten().find(|&&value| !precision.holds(value)) {
        warnings.push(format!(
            "the table holds {value:e}, which is outside the range of {name}; use `--precision f64`"
        ));
    }
    let own = problem.ode.layout().own().len();
    if problem.row_components() > own {
        let point = problem.ensemble.typical(&problem.graph);
        let starts = problem.graph.values_at(&problem.ode.starts()[..2 * own], |symbol| point[&symbol]);
        let offset = (0..own).map(|k| (starts[own + k] - starts[k]).abs()).fold(0.0, f64::max);
        if starts.iter().any(|start| offset < 16.0 * precision.rounding() * start.abs()) {
            warnings.push(format!("the twin starts within the rounding errors of {name}; use a larger offset, or `--precision f64`"));
        }
    }
    warnings
}
