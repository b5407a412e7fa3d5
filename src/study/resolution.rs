//! Inputs that a run's precision cannot tell apart, or cannot hold.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::precision::Precision;
use crate::problem::{Problem, Recording, Scheduler};
use crate::sampling::{Axis, Ensemble};

/// How many rows at each end of a table show whether its rows are finer than a precision.
const ROWS_AT_EACH_END: usize = 4096;
/// Two random values are one number in f32 less often than this.
const CHANCE_COLLISIONS: f64 = 1e-6;

/// Why a precision cannot serve the inputs, if it cannot.
pub fn why_unresolved(problem: &Problem, precision: Precision) -> Option<String> {
    let ensemble = &problem.ensemble;
    if let Some(why) = ensemble.axes.iter().find_map(|axis| of_axis(axis, precision)) {
        return Some(why);
    }
    if let Some(Recording { name, .. }) = unresolved_signal(problem, precision) {
        return Some(format!("{} cannot tell the times of `{name}` apart", precision.name()));
    }
    unresolved_listed_times(problem, precision).or_else(|| why_table_unresolved(problem, precision))
}

/// A kernel has the exact instants of listed times only if all trajectories share their clock.
pub(super) fn unresolved_listed_times(problem: &Problem, precision: Precision) -> Option<String> {
    let is_rounded = precision == Precision::F32
        && problem.listed_times().is_some()
        && !Scheduler::new(problem).is_uniform();
    is_rounded.then(|| {
        "f32 cannot place the times of `save_at` where other times differ between trajectories".to_owned()
    })
}

pub fn why_table_unresolved(problem: &Problem, precision: Precision) -> Option<String> {
    let ensemble = &problem.ensemble;
    // In a long table of unrelated rows, some collide by chance, and lose nothing by it.
    let rows = ensemble.table_rows() as usize;
    let count = rows.min(ROWS_AT_EACH_END);
    let by_chance = (CHANCE_COLLISIONS * (count * count) as f64) as usize;
    let last_rows = if rows > count { rows - count..rows } else { 0..0 };
    for rows in [0..count, last_rows] {
        if let Some(&pair) = colliding_rows(problem, precision, rows, by_chance + 1).get(by_chance) {
            return Some(describe_collision(pair, precision));
        }
    }
    out_of_range(ensemble, precision)
}

pub(super) fn unresolved_signal(problem: &Problem, precision: Precision) -> Option<&Recording> {
    problem.recordings.iter().find(|Recording { span: [first, last], spacing, .. }| {
        *spacing < 16.0 * precision.rounding() * first.abs().max(last.abs())
    })
}

/// For a precision that the study names, or the widest. `precision` is the one that the device serves.
pub fn precision_warnings(problem: &Problem, precision: Precision) -> Vec<String> {
    let ensemble = &problem.ensemble;
    let mut warnings: Vec<String> =
        ensemble.axes.iter().filter_map(|axis| of_axis(axis, precision)).collect();
    let collisions = colliding_rows(problem, precision, 0..ensemble.table_rows() as usize, 1);
    let collision = collisions.first().map(|&pair| describe_collision(pair, precision));
    warnings.extend(collision.or_else(|| out_of_range(ensemble, precision)));
    for warning in &mut warnings {
        *warning += "; use `--precision f64`";
    }
    warnings.extend(of_twin(problem, precision));
    warnings
}

fn of_axis(axis: &Axis, precision: Precision) -> Option<String> {
    let name = precision.name();
    let what = if let Some((a, b)) = axis.collision(|value| precision.round(value)) {
        format!("the values {a} and {b}, which are one number in {name}")
    } else {
        let ends = [axis.value(0), axis.value(axis.points() - 1)];
        let value = ends.into_iter().find(|&value| !precision.holds(value))?;
        format!("the value {value:e}, which is outside the range of {name}")
    };
    Some(format!("`{}` takes {what}", axis.name))
}

fn describe_collision([a, b]: [usize; 2], precision: Precision) -> String {
    format!("rows {} and {} of the table differ, but are the same in {}", a + 1, b + 1, precision.name())
}

fn out_of_range(ensemble: &Ensemble, precision: Precision) -> Option<String> {
    let value = ensemble.table.iter().flatten().find(|&&value| !precision.holds(value))?;
    Some(format!("the table holds {value:e}, which is outside the range of {}", precision.name()))
}

/// Up to `limit` pairs of these rows of the table that differ, but not after rounding.
fn colliding_rows(
    problem: &Problem,
    precision: Precision,
    rows: Range<usize>,
    limit: usize,
) -> Vec<[usize; 2]> {
    let batch = problem.graph.batch();
    let table = &problem.ensemble.table;
    // With sequences, the last column only numbers the rows, and the sequences stand in its place.
    let columns = &table[..table.len().saturating_sub(usize::from(batch.is_some()))];
    let cells = |row: usize| {
        let sequences =
            batch.as_ref().map_or(&[][..], |batch| &batch.values[row * batch.width..][..batch.width]);
        columns.iter().map(move |column| column[row]).chain(sequences.iter().copied())
    };
    let rounded = |row: usize| cells(row).map(|cell| precision.round(cell));
    let mut pairs = Vec::new();
    let mut first_with_hash = FxHashMap::with_capacity_and_hasher(rows.len(), Default::default());
    for row in rows {
        let mut hash = 0u64;
        for cell in rounded(row) {
            hash = (hash.rotate_left(29) ^ cell.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        let first: usize = *first_with_hash.entry(hash).or_insert(row);
        if first != row && cells(first).ne(cells(row)) && rounded(first).eq(rounded(row)) {
            pairs.push([first, row]);
            if pairs.len() == limit {
                break;
            }
        }
    }
    pairs
}

fn of_twin(problem: &Problem, precision: Precision) -> Option<String> {
    let own = problem.ode.layout().own().len();
    if problem.row_components() <= own {
        return None;
    }
    let point = problem.ensemble.typical(&problem.graph);
    let starts = problem.graph.values_at(&problem.ode.starts()[..2 * own], |symbol| point[&symbol]);
    let offset = (0..own).map(|k| (starts[own + k] - starts[k]).abs()).fold(0.0, f64::max);
    let is_lost = starts.iter().any(|start| offset < 16.0 * precision.rounding() * start.abs());
    let name = precision.name();
    is_lost.then(|| {
        format!(
            "the twin starts within the rounding errors of {name}, which spoils `separation`; use a larger offset, or `--precision f64`"
        )
    })
}
