//! What a fit is given, and what it finds. Both are plain data.

mod estimate;

pub use estimate::{Combination, Curve, Draws, Estimate, Quantity, SensorFit, Verdict};

/// What `[fit]` states, with its files read.
pub struct Fit {
    pub unknowns: Vec<Unknown>,
    pub sensors: Vec<Sensor>,
    pub recordings: Vec<Series>,
    /// The positions in the state of the starts that are estimated for each recording, and their names.
    pub free_starts: Vec<(usize, String)>,
    /// `None` for the default.
    pub guesses: Option<usize>,
}

pub struct Unknown {
    pub name: String,
    /// In ascending order.
    pub bounds: [f64; 2],
    /// The study's own value, moved within the bounds.
    pub stated: f64,
}

/// An observed column.
pub struct Sensor {
    pub name: String,
    /// The standard deviation of its noise, if the study gives that.
    pub sigma: Option<f64>,
}

/// One recording.
#[derive(Clone)]
pub struct Series {
    /// The time of its first row, which may have no observation.
    pub start: f64,
    /// Of the rows that have one. They never go backwards.
    pub times: Vec<f64>,
    /// For each sensor. NaN is a missing observation.
    pub values: Vec<Vec<f64>>,
    /// The times that all its own signals cover.
    pub driven: [f64; 2],
}

impl Series {
    pub fn end(&self) -> f64 {
        self.times[self.times.len() - 1]
    }

    /// The time and the value of each of a sensor's observations.
    pub fn observations(&self, sensor: usize) -> impl Iterator<Item = (f64, f64)> {
        let rows = self.times.iter().copied().zip(self.values[sensor].iter().copied());
        rows.filter(|(_, value)| !value.is_nan())
    }
}

impl Fit {
    /// The study's own values of the unknowns.
    pub fn stated(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.stated).collect()
    }

    /// How many observations a sensor has in all recordings.
    pub fn observations_of(&self, sensor: usize) -> usize {
        self.recordings.iter().map(|series| series.observations(sensor).count()).sum()
    }

    pub fn observations(&self) -> usize {
        (0..self.sensors.len()).map(|sensor| self.observations_of(sensor)).sum()
    }

    /// How many numbers are estimated: the unknowns, and each recording's starts.
    pub fn estimated(&self) -> usize {
        self.unknowns.len() + self.recordings.len() * self.free_starts.len()
    }
}

impl Unknown {
    pub fn width(&self) -> f64 {
        self.bounds[1] - self.bounds[0]
    }
}
