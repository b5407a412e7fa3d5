//! Finds a trajectory by its inputs.

use crate::document::constant;
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::problem::Problem;
use crate::sampling::{Axis, Ensemble, Spacing};

/// The name under which a sample is asked for.
const SAMPLE: &str = "sample";

fn is_listed(axis: &Axis) -> bool {
    matches!(axis.spacing, Spacing::Listed(_))
}

/// The point of an axis that is nearest a value.
fn nearest_point(axis: &Axis, wanted: f64) -> u64 {
    let mut low = 0;
    let mut high = axis.points() - 1;
    // Listed values are in no order; the others are, so they can be bisected.
    while high - low > 1 && !is_listed(axis) {
        let middle = low.midpoint(high);
        let is_ascending = axis.value(low) < axis.value(high);
        if (axis.value(middle) < wanted) == is_ascending {
            low = middle;
        } else {
            high = middle;
        }
    }
    let distance = |point: u64| (axis.value(point) - wanted).abs();
    (low..=high).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(low)
}

/// What one axis, or else the sample, adds to the index at this value; and the nearest value that it has.
fn locate(ensemble: &Ensemble, name: &str, wanted: f64) -> std::result::Result<(u64, f64), String> {
    let Some(k) = ensemble.axes.iter().position(|axis| axis.name == name) else {
        let samples = 0.0..ensemble.samples.unwrap_or(1) as f64;
        if wanted.fract() != 0.0 || !samples.contains(&wanted) {
            return Err("there is no such sample".to_owned());
        }
        return Ok((wanted as u64 * ensemble.design.rows(), wanted));
    };
    let axis = &ensemble.axes[k];
    let point = nearest_point(axis, wanted);
    let value = axis.value(point);
    let gap_above = (axis.value((point + 1).min(axis.points() - 1)) - value).abs();
    let gap_below = (axis.value(point.saturating_sub(1)) - value).abs();
    if !is_listed(axis) && (wanted - value).abs() > gap_above.max(gap_below) {
        return Err(format!("this is outside the grid, which ends at {value}"));
    }
    Ok((point * ensemble.stride(k), value))
}

/// The index of the grid point nearest some `NAME=VALUE`, and the inputs that it has.
pub fn find_trajectory(problem: &Problem, wanted: &[String]) -> Result<(u64, String)> {
    let ensemble = &problem.ensemble;
    if ensemble.table_rows() > 1 {
        return Err(Error::Input("say which trajectory of the table with `--index`".to_owned()));
    }
    let swept = ensemble.axes.iter().filter(|axis| axis.points() > 1);
    let mut unstated: Vec<&str> = swept.map(|axis| axis.name.as_str()).collect();
    if ensemble.samples.is_some_and(|samples| samples > 1) {
        unstated.push(SAMPLE);
    }
    let all = unstated.join(", ");
    let mut index = 0;
    let mut found = Vec::new();
    for pair in wanted {
        let refuse = |why: String| Error::Input(format!("--at {pair}: {why}"));
        let (name, value) = pair.split_once('=').ok_or_else(|| refuse("expected NAME=VALUE".to_owned()))?;
        let name = normalize(name.trim());
        let value = constant(value).map_err(refuse)?;
        let position_of = |name: &str| unstated.iter().position(|known| *known == name);
        let Some(position) =
            ["", "_start", "_first"].iter().find_map(|suffix| position_of(&format!("{name}{suffix}")))
        else {
            return Err(refuse(format!("expected each of these once: {all}")));
        };
        let name = unstated.remove(position);
        let (offset, value) = locate(ensemble, name, value).map_err(refuse)?;
        index += offset;
        found.push(format!("{name} = {value}"));
    }
    if !unstated.is_empty() {
        return Err(Error::Input(format!(
            "say which trajectory: give `--index`, or `--at NAME=VALUE` for {}",
            unstated.join(", ")
        )));
    }
    Ok((index, found.join(", ")))
}
