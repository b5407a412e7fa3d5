//! What a fit has found. A run folder's manifest holds it, so all its numbers are finite.

use serde::{Deserialize, Serialize};

use super::Fit;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fitted,
    /// The iteration stopped short of a minimum.
    Unconverged,
    /// The best minimum is far from the data.
    Unexplained,
}

/// An unknown, or one recording's start.
#[derive(Clone, Serialize, Deserialize)]
pub struct Quantity {
    pub name: String,
    pub value: f64,
    /// One standard error. `None` if the data do not determine the quantity.
    pub error: Option<f64>,
    pub is_on_bound: bool,
}

/// What the data determine of some unknowns that they do not determine singly.
#[derive(Clone, Serialize, Deserialize)]
pub struct Combination {
    pub formula: String,
    pub value: f64,
    pub error: f64,
    /// Whether the formula holds only near the fitted values.
    pub is_local: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SensorFit {
    pub name: String,
    /// Of the residuals, unweighted.
    pub rms: f64,
    /// The standard deviation that weighted them: the study's, or else an estimate.
    pub sigma: f64,
}

/// The joint normal distribution of the unknowns and the first recording's starts, less those that must be held fixed to
/// make it proper.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draws {
    /// Positions among the unknowns followed by those starts.
    pub positions: Vec<usize>,
    pub errors: Vec<f64>,
    pub correlations: Vec<Vec<f64>>,
    /// The unknowns of which the data say nothing, each with the range that it is drawn from evenly.
    pub uniform: Vec<(usize, [f64; 2])>,
}

/// The model at more times than a recording has, for a picture.
#[derive(Clone, Serialize, Deserialize)]
pub struct Curve {
    pub times: Vec<f64>,
    /// For each sensor.
    pub values: Vec<Vec<f64>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Estimate {
    /// Unless it is `Fitted`, the values are only the closest that were found.
    pub verdict: Verdict,
    pub parameters: Vec<Quantity>,
    /// `None` where an unknown has no error.
    pub correlations: Vec<Vec<Option<f64>>>,
    /// How many independent combinations of the unknowns the data determine.
    pub rank: usize,
    pub combinations: Vec<Combination>,
    /// For each recording, those of [`Fit::free_starts`].
    pub starts: Vec<Vec<Quantity>>,
    pub draws: Draws,
    pub sensors: Vec<SensorFit>,
    /// The least factor by which the errors are too small, if the residuals are not the noise that they assume.
    pub widening: f64,
    /// How many continuous trajectories the model consists of.
    pub pieces: usize,
    /// The unknowns at each separate minimum that fits as well.
    pub other_minima: Vec<Vec<f64>>,
    pub guesses: usize,
    /// Those whose trajectories failed.
    pub failed_guesses: usize,
    pub seconds: f64,
    /// For each recording and sensor, each observation less the model.
    pub residuals: Vec<Vec<Vec<f64>>>,
    /// For the first recordings, where they have few rows.
    pub curves: Vec<Option<Curve>>,
    pub warnings: Vec<String>,
}

impl Estimate {
    pub fn is_fitted(&self) -> bool {
        self.verdict == Verdict::Fitted
    }

    /// The unknowns that the fitted study gives one value.
    pub fn held(&self) -> impl Iterator<Item = &Quantity> {
        let is_drawn =
            |k: usize| self.draws.positions.contains(&k) || self.draws.uniform.iter().any(|&(j, _)| j == k);
        self.parameters.iter().enumerate().filter(move |&(k, _)| !is_drawn(k)).map(|(_, quantity)| quantity)
    }

    pub fn observations(&self) -> usize {
        self.residuals.iter().flatten().map(Vec::len).sum()
    }

    /// Whether its lists have the lengths that this fit gives them. One that was read from a damaged file may not.
    pub fn is_of(&self, fit: &Fit) -> bool {
        let unknowns = fit.unknowns.len();
        let sensors = fit.sensors.len();
        let draws = self.draws.positions.len();
        let has_residuals = fit.recordings.iter().zip(&self.residuals).all(|(series, residuals)| {
            let counts = (0..sensors).map(|sensor| series.observations(sensor).count());
            counts.eq(residuals.iter().map(Vec::len))
        });
        has_residuals
            && self.residuals.len() == fit.recordings.len()
            && self.parameters.len() == unknowns
            && self.sensors.len() == sensors
            && has_shape(&self.correlations, unknowns, unknowns)
            && has_shape(&self.starts, fit.recordings.len(), fit.free_starts.len())
            && has_shape(&self.other_minima, self.other_minima.len(), unknowns)
            && has_shape(&self.draws.correlations, draws, draws)
            && self.draws.errors.len() == draws
            && self.draws.positions.iter().all(|&position| position < unknowns + fit.free_starts.len())
            && self.curves.iter().flatten().all(|curve| has_shape(&curve.values, sensors, curve.times.len()))
    }
}

fn has_shape<T>(matrix: &[Vec<T>], rows: usize, columns: usize) -> bool {
    matrix.len() == rows && matrix.iter().all(|row| row.len() == columns)
}
