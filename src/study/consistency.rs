//! What can be judged only of the problem as a whole.

use super::LeftOut;
use super::resolution::{unresolved_listed_times, unresolved_signal};
use super::sections::{carry, map, rare};
use crate::document::Item;
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::{Problem, Recording, Scheduler};
use crate::report::Report;

/// The most numbers that one trajectory may save and record: 128 MiB in f64, which every GPU can bind.
const MAX_KEPT_NUMBERS: usize = 1 << 24;

pub fn check(problem: &Problem, root: &Item) -> Result<()> {
    check_names(problem, root)?;
    check_signals(problem, root)?;
    root.optional("rare", |table| rare::refuse_rows(table, problem))?;
    carry::check(problem, root)?;
    map::check(problem, root)?;
    let saved_rows = check_schedules(problem, root)?;
    check_listed_times(problem, root)?;
    check_save_after(problem, root)?;
    check_kept_rows(problem, root, saved_rows)
}

/// The deepest item that exists along a dotted key.
fn item_at<'i>(root: &'i Item, key: &str) -> &'i Item {
    key.split('.').fold(root, |item, name| item.get(name).unwrap_or(item))
}

/// No two columns of a table, and no two files, may have the same name.
fn check_names(problem: &Problem, root: &Item) -> Result<()> {
    check_distinct(root, "columns", problem.columns().into_iter().map(|(name, _)| name).collect())?;
    let mut files = Vec::new();
    for event in problem.events.iter().filter(|event| event.has_table()) {
        check_distinct(root, "columns of recorded hits", problem.row_columns(Some(event)))?;
        // Some file systems ignore case.
        files.push(event.name.to_lowercase());
    }
    check_distinct(root, "columns of saved paths", problem.row_columns(None))?;
    if problem.saving.is_some() {
        files.push("paths".to_owned());
    }
    files.extend(root.get("rare").map(|table| table.name.clone()));
    if let Some(table) = root.get("orbits") {
        let followed = table.get("follow").map(|_| [Report::BRANCHES, Report::BIFURCATIONS]);
        files.extend(
            [Report::ORBITS, Report::ORBIT_HITS]
                .into_iter()
                .chain(followed.into_iter().flatten())
                .map(String::from),
        );
    }
    if root.get("fit").is_some() {
        files.extend([Report::FIT, Report::RESIDUALS].map(String::from));
    }
    files.extend(root.get("attractors").map(|table| table.name.clone()));
    for (section, name) in [("orbits", Report::MANIFOLDS), ("equilibria", Report::EQUILIBRIUM_MANIFOLDS)] {
        files.extend(root.get(section).and_then(|table| table.get("manifolds")).map(|_| name.to_owned()));
    }
    if root.get("equilibria").is_some() {
        let tables = [Report::EQUILIBRIA, Report::EQUILIBRIUM_BRANCHES, Report::EQUILIBRIUM_BIFURCATIONS];
        files.extend(tables.map(String::from));
    }
    check_distinct(root, "files", files)
}

fn check_distinct(root: &Item, what: &str, mut names: Vec<String>) -> Result<()> {
    names.sort();
    let Some([name, _]) = names.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(()) };
    let message = format!("two {what} would be named `{name}`: rename this");
    // Columns and files are named after an entry, often with a suffix.
    let entries = super::COLUMN_SECTIONS.into_iter().flat_map(|key| root.section(key).unwrap_or_default());
    let namesakes =
        entries.filter(|item| name.starts_with(&item.name.to_lowercase()) || name.starts_with(&item.name));
    Err(match namesakes.max_by_key(|item| item.name.len()).or(root.get("system")) {
        Some(item) => item.error(message),
        None => Error::Input(message),
    })
}

fn check_signals(problem: &Problem, root: &Item) -> Result<()> {
    // The pilot widens a study that names no precision.
    let precision = if LeftOut::of(root).precision { Precision::F64 } else { problem.solver.precision };
    let Some(Recording { name, .. }) = unresolved_signal(problem, precision) else { return Ok(()) };
    let remedy = if precision == Precision::F64 { "" } else { ", or use `--precision f64`" };
    let why = format!(
        "{} cannot tell this signal's times apart: count them from 0, as `origin = \"first\"` does{remedy}",
        precision.name()
    );
    Err(item_at(root, &format!("signals.{name}")).error(why))
}

/// Every trajectory must have a schedule. Returns the most rows that any of them saves after its first.
fn check_schedules(problem: &Problem, root: &Item) -> Result<usize> {
    let mut saved_rows = 0;
    for (index, schedule) in Scheduler::new(problem).all() {
        match schedule {
            Ok(schedule) => saved_rows = saved_rows.max(schedule.saved_rows().saturating_sub(1) as usize),
            Err((key, mut why)) => {
                if !Scheduler::new(problem).is_uniform() {
                    why += &format!(" (for trajectory {index})");
                }
                let item = item_at(root, &key);
                if key.starts_with("signals.") && item.get("file").is_some() {
                    why +=
                        "; blank cells at the ends of its file do not count, and `origin` shifts its times";
                }
                return Err(item.error(why));
            }
        }
    }
    Ok(saved_rows)
}

/// Each listed time must lie in some trajectory's run.
fn check_listed_times(problem: &Problem, root: &Item) -> Result<()> {
    let Some(listed) = problem.listed_times() else { return Ok(()) };
    let item = item_at(root, "output.save_at");
    let precision = if LeftOut::of(root).precision { Precision::F64 } else { problem.solver.precision };
    if let Some(why) = unresolved_listed_times(problem, precision) {
        return Err(item.error(format!("{why}: use `--precision f64`, or leave the precision out")));
    }
    let mut covered = listed.times.len()..0;
    for schedule in Scheduler::new(problem).all().filter_map(|(_, schedule)| schedule.ok()) {
        let positions = listed.between(schedule.start, schedule.until);
        covered = covered.start.min(positions.start)..covered.end.max(positions.end);
    }
    match (0..listed.times.len()).find(|position| !covered.contains(position)) {
        Some(k) => {
            Err(item.error(format!("{} is not between `solver.start` and `solver.until`", listed.times[k])))
        }
        None => Ok(()),
    }
}

/// Some trajectory must save a row.
fn check_save_after(problem: &Problem, root: &Item) -> Result<()> {
    if problem.save_after().is_some() && problem.saved_rows() == 0 {
        let why =
            "no row would be saved: no multiple of `save_every` lies between this and the end of the run";
        return Err(item_at(root, "output.save_after").error(why));
    }
    Ok(())
}

fn check_kept_rows(problem: &Problem, root: &Item, saved_rows: usize) -> Result<()> {
    let width = 2 + problem.ode.layout().len() + problem.solver.angles.len();
    let recorded = problem.events.iter().map(|event| (format!("events.{}.record", event.name), event.record));
    let mut rows = 0;
    let saving = if problem.listed_times().is_some() { "output.save_at" } else { "output.save_every" };
    for (key, more) in recorded.chain([(saving.to_owned(), saved_rows)]) {
        rows += more;
        if rows * width >= MAX_KEPT_NUMBERS {
            let max = MAX_KEPT_NUMBERS / width - 1;
            return Err(item_at(root, &key)
                .error(format!("this keeps {rows} rows of each trajectory; the most is {max}")));
        }
    }
    Ok(())
}
