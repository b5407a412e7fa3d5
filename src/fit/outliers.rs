//! Observations that lie far from all others. Least squares keeps them, so the user is told where they are.

use super::triangle::dot;
use crate::measurements::Fit;

/// A residual is an outlier if it stands out from its neighbours by this many standard deviations of the rest.
const FAR: f64 = 6.0;
const NEIGHBOURS: usize = 2;
/// That deviation comes from this quantile of the residuals' sizes, which for normal noise is this many deviations.
const QUANTILE: f64 = 0.9;
const AT_QUANTILE: f64 = 1.645;
/// Outliers matter once they have this share of the squared residuals: the errors then grow by a fifth.
const MATTERS: f64 = 0.3;
/// Values are strays if they lie this many times further from the median than all the others.
const APART: f64 = 20.0;
const MAX_SHARE_OF_STRAYS: f64 = 0.25;

/// One observation.
#[derive(Clone, Copy)]
pub struct Cell {
    pub recording: usize,
    pub time: f64,
    pub value: f64,
}

fn cells(fit: &Fit, sensor: usize) -> Vec<Cell> {
    let mut cells = Vec::new();
    for (recording, series) in fit.recordings.iter().enumerate() {
        cells.extend(series.observations(sensor).map(|(time, value)| Cell { recording, time, value }));
    }
    cells
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let position = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(position, f64::total_cmp).1
}

/// The outliers among a sensor's residuals in all recordings, if they matter.
pub fn in_residuals(fit: &Fit, sensor: usize, residuals: &[f64]) -> Vec<Cell> {
    let limit = FAR * quantile(residuals.iter().map(|residual| residual.abs()), QUANTILE) / AT_QUANTILE;
    let is_outlier = |&k: &usize| {
        let around = &residuals[k.saturating_sub(NEIGHBOURS)..residuals.len().min(k + NEIGHBOURS + 1)];
        residuals[k].abs() > limit && (residuals[k] - quantile(around.iter().copied(), 0.5)).abs() > limit
    };
    let outliers: Vec<usize> = (0..residuals.len()).filter(is_outlier).collect();
    let squares: f64 = outliers.iter().map(|&k| residuals[k] * residuals[k]).sum();
    if squares <= MATTERS * dot(residuals, residuals) {
        return Vec::new();
    }
    let cells = cells(fit, sensor);
    outliers.into_iter().map(|k| cells[k]).collect()
}

/// Values far outside the range of a sensor's others, such as a logger's -999. They show with no model.
pub fn strays(fit: &Fit, sensor: usize) -> Vec<Cell> {
    let mut cells = cells(fit, sensor);
    let median = quantile(cells.iter().map(|cell| cell.value), 0.5);
    let mut distances: Vec<f64> = cells.iter().map(|cell| (cell.value - median).abs()).collect();
    distances.sort_by(f64::total_cmp);
    let ordinary = ((1.0 - MAX_SHARE_OF_STRAYS) * cells.len() as f64) as usize;
    let gap = distances[ordinary..].windows(2).find(|pair| pair[0] > 0.0 && pair[1] > APART * pair[0]);
    cells.retain(|cell| gap.is_some_and(|pair| (cell.value - median).abs() >= pair[1]));
    cells
}
