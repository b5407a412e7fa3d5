//! Inputs that a run's precision cannot tell apart, or cannot hold.

use rustc_hash::FxHashMap;

use crate::precision::Precision;
use crate::problem::Problem;
use crate::sampling::{Axis, Ensemble};

/// `precision` is the one that the device serves, which may not be the study's.
pub fn precision_warnings(problem: &Problem, precision: Precision) -> Vec<String> {
    let mut warnings = Vec::new();
    for axis in &problem.ensemble.axes {
        warnings.extend(of_axis(axis, precision));
    }
    warnings.extend(of_table(&problem.ensemble, precision));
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
    Some(format!("`{}` takes {what}; use `--precision f64`", axis.name))
}

fn of_table(ensemble: &Ensemble, precision: Precision) -> Option<String> {
    let name = precision.name();
    let what = if let Some((a, b)) = colliding_rows(ensemble, precision) {
        format!("rows {} and {} of the table differ, but are the same in {name}", a + 1, b + 1)
    } else {
        let value = ensemble.table.iter().flatten().find(|&&value| !precision.holds(value))?;
        format!("the table holds {value:e}, which is outside the range of {name}")
    };
    Some(format!("{what}; use `--precision f64`"))
}

/// Two rows of the table that differ, but not after rounding.
fn colliding_rows(ensemble: &Ensemble, precision: Precision) -> Option<(usize, usize)> {
    let table = &ensemble.table;
    let rows = ensemble.table_rows() as usize;
    let mut first_with_hash = FxHashMap::with_capacity_and_hasher(rows, Default::default());
    for row in 0..rows {
        let mut hash = 0u64;
        for column in table.iter() {
            hash = (hash.rotate_left(29) ^ precision.round(column[row]).to_bits())
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        let first: usize = *first_with_hash.entry(hash).or_insert(row);
        if first != row
            && table.iter().any(|column| column[first] != column[row])
            && table.iter().all(|column| precision.round(column[first]) == precision.round(column[row]))
        {
            return Some((first, row));
        }
    }
    None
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
            "the twin starts within the rounding errors of {name}; use a larger offset, or `--precision f64`"
        )
    })
}
