//! Finds a trajectory by its inputs.

use crate::document::constant;
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::problem::Problem;
use crate::sampling::Axis;

/// Listed values are in no order; the others are, so they can be bisected.
fn nearest(axis: &Axis, wanted: f64) -> u64 {
    let (mut low, mut high) = (0, axis.points() - 1);
    while high - low > 1 && !matches!(axis.spacing, crate::sampling::Spacing::Listed(_)) {
        let middle = low.midpoint(high);
        if (axis.value(middle) < wanted) == (axis.value(low) < axis.value(high)) {
            low = middle
        } else {
            high = middle
        }
    }
    (low..=high)
        .min_by(|&a, &b| (axis.value(a) - wanted).abs().total_cmp(&(axis.value(b) - wanted).abs()))
        .unwrap_or(low)
}

/// The index of the grid point nearest some `NAME=VALUE`, and the inputs that it has.
pub fn find_trajectory(problem: &Problem, wanted: &[String]) -> Result<(u64, String)> {
    let ensemble = &problem.ensemble;
    if ensemble.table_rows() > 1 {
        return Err(Error::Input("say which trajectory of the table with `--index`".to_owned()));
    }
    let mut open: Vec<&str> =
        ensemble.axes.iter().filter(|axis| axis.points() > 1).map(|axis| axis.name.as_str()).collect();
    open.extend(ensemble.samples.filter(|&samples| samples > 1).map(|_| "sample"));
    let (all, mut index, mut found) = (open.join(", "), 0, Vec::new());
    for pair in wanted {
        let refuse = |why: String| Error::Input(format!("--at {pair}: {why}"));
        let (name, value) = pair.split_once('=').ok_or_else(|| refuse("expected NAME=VALUE".to_owned()))?;
        let (name, value) = (normalize(name.trim()), constant(value).map_err(refuse)?);
        let position = open
            .iter()
            .position(|known| *known == name)
            .or(open.iter().position(|known| *known == format!("{name}_start")));
        let name =
            open.remove(position.ok_or_else(|| refuse(format!("expected each of these once: {all}")))?);
        let (offset, value) = match ensemble.axes.iter().position(|axis| axis.name == name) {
            Some(k) => {
                let (axis, point) = (&ensemble.axes[k], nearest(&ensemble.axes[k], value));
                let gap = |other: u64| (axis.value(other.min(axis.points() - 1)) - axis.value(point)).abs();
                let is_listed = matches!(axis.spacing, crate::sampling::Spacing::Listed(_));
                if !is_listed
                    && (value - axis.value(point)).abs() > gap(point + 1).max(gap(point.saturating_sub(1)))
                {
                    return Err(refuse(format!(
                        "this is outside the grid, which ends at {}",
                        axis.value(point)
                    )));
                }
                (point * ensemble.stride(k), axis.value(point))
            }
            None if value.fract() == 0.0 && (0.0..ensemble.samples.unwrap_or(1) as f64).contains(&value) => {
                (value as u64 * ensemble.design.rows(), value)
            }
            None => return Err(refuse("there is no such sample".to_owned())),
        };
        index += offset;
        found.push(format!("{name} = {value}"));
    }
    if open.is_empty() {
        Ok((index, found.join(", ")))
    } else {
        Err(Error::Input(format!(
            "say which trajectory: give `--index`, or `--at NAME=VALUE` for {}",
            open.join(", ")
        )))
    }
}
