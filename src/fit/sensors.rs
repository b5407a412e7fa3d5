//! What each observed column shows by itself, with no model: its spread, its noise, and whether it is a wrapped angle.

use crate::expr::Expr;
use crate::measurements::{Fit, Series};
use crate::study::FitModel;

/// The order of the differences that cancel a smooth signal and leave its noise.
const ORDER: usize = 4;
/// The share of the differences that is kept, so that kinks and jumps do not count. That share of a normal sample has the
/// root mean square [`TRIMMED_RMS`].
const KEPT: f64 = 0.95;
const TRIMMED_RMS: f64 = 0.871;
/// An angle that goes round has no more spread than this share of a turn, for what counts as a small error in it.
const SHARE_OF_TURN: f64 = 0.25;
/// No noise is taken for less than this share of the spread, which the solver's errors could reach.
const MIN_NOISE: f64 = 1e-7;

pub struct SensorProfile {
    /// How much the column varies: its standard deviation within a recording.
    pub spread: f64,
    /// The standard deviation of its white noise.
    pub noise: f64,
    /// What the data jump by, if they are a wrapped angle.
    pub wrap: Option<f64>,
    /// What a turn adds to them, if they are an angle that goes round. Their spread is then a share of that.
    pub turn: Option<f64>,
    /// The same for each recording by itself.
    pub by_recording: Vec<SensorProfile>,
}

impl SensorProfile {
    fn new(recordings: &[Series], sensor: usize, wrap: Option<f64>, turn: Option<f64>) -> Self {
        let deviation = spread(recordings, sensor);
        let turn = turn.filter(|turn| SHARE_OF_TURN * turn < deviation);
        let spread = turn.map_or(deviation, |turn| SHARE_OF_TURN * turn);
        Self { spread, noise: white_noise(recordings, sensor), wrap, turn, by_recording: Vec::new() }
    }

    pub fn least_sigma(&self) -> f64 {
        MIN_NOISE * self.spread
    }
}

pub struct Profiles {
    pub sensors: Vec<SensorProfile>,
    /// The recordings with their wrapped columns made continuous.
    pub unwrapped: Vec<Series>,
    /// For each component, the shift that neither the motion nor a residual notices.
    pub turns: Vec<Option<f64>>,
}

/// `difference` less its whole turns.
pub fn wrapped(difference: f64, turn: Option<f64>) -> f64 {
    turn.map_or(difference, |turn| difference - turn * (difference / turn).round())
}

impl Profiles {
    pub fn new(fit: &Fit, model: &FitModel) -> Self {
        let mut unwrapped: Vec<Series> = fit.recordings.to_vec();
        let mut turns = model.turns.clone();
        let mut sensors = Vec::new();
        for (sensor, &observation) in model.in_columns(&model.observations).iter().enumerate() {
            let changes = changes_by_turns(model, observation);
            let mut windings =
                changes.iter().enumerate().filter_map(|(k, change)| Some((k, (*change)?.abs())));
            let (angle, winding) = windings.find(|&(_, change)| change > 0.0).unzip();
            let wrap =
                winding.filter(|&turn| fit.recordings.iter().any(|series| is_wrapped(series, sensor, turn)));
            for series in &mut unwrapped {
                unwrap(&mut series.values[sensor], wrap);
            }
            for (turn, change) in turns.iter_mut().zip(changes) {
                if change.is_none_or(|change| wrapped(change, wrap).abs() > 1e-6 * change.abs()) {
                    *turn = None;
                }
            }
            // A cyclic coordinate may as well be a length.
            let is_angle = wrap.is_some() || angle.is_some_and(|k| !model.cyclic.contains(&k));
            let turn = winding.filter(|_| is_angle);
            let profile_of = |recordings: &[Series]| SensorProfile::new(recordings, sensor, wrap, turn);
            sensors.push(SensorProfile {
                by_recording: unwrapped.chunks(1).map(profile_of).collect(),
                ..profile_of(&unwrapped)
            });
        }
        Self { sensors, unwrapped, turns }
    }
}

/// For each component that is an angle, what one turn of it adds to an observation, if that is always the same.
fn changes_by_turns(model: &FitModel, observation: Expr) -> Vec<Option<f64>> {
    let g = &*model.problem.graph;
    let symbols = g.symbols_in(&[observation]);
    let mut changes = Vec::new();
    for (angle, turn) in model.problem.ode.own_components().into_iter().zip(&model.turns) {
        let mut random = fastrand::Rng::with_seed(0);
        let mut change_at_a_point = |turn: f64| {
            let point: Vec<f64> = symbols.iter().map(|_| 0.3 + random.f64()).collect();
            let [before, after] = [0.0, turn].map(|shift| {
                let value_of = |symbol: Expr| {
                    let value = symbols.iter().position(|&known| known == symbol).map_or(0.0, |k| point[k]);
                    if symbol == angle { value + shift } else { value }
                };
                g.values_at(&[observation], value_of)[0]
            });
            if (after - before).abs() <= 1e-9 * before.abs() { 0.0 } else { after - before }
        };
        changes.push(turn.and_then(|turn| {
            let [first, second, third] = [turn; 3].map(&mut change_at_a_point);
            [second, third].iter().all(|other| (other - first).abs() <= 1e-9 * first.abs()).then_some(first)
        }));
    }
    changes
}

/// Whether the values keep within about one turn and jump across it, but otherwise change by little.
fn is_wrapped(series: &Series, sensor: usize, turn: f64) -> bool {
    let values: Vec<f64> = series.observations(sensor).map(|(_, value)| value).collect();
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let changes = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let squares: f64 = changes().map(|change| wrapped(change, Some(turn)).powi(2)).sum();
    values.iter().all(|value| value - low < 1.1 * turn)
        && changes().any(|change| change.abs() > 0.75 * turn)
        && squares < values.len() as f64 * (turn / 6.0).powi(2)
}

fn unwrap(values: &mut [f64], wrap: Option<f64>) {
    let Some(turn) = wrap else { return };
    let mut previous = None;
    for value in values.iter_mut().filter(|value| !value.is_nan()) {
        *value -= turn * ((*value - previous.unwrap_or(*value)) / turn).round();
        previous = Some(*value);
    }
}

fn spread(recordings: &[Series], sensor: usize) -> f64 {
    let mut squares = 0.0;
    let mut largest = 0.0f64;
    let mut count = 0;
    for series in recordings {
        let values: Vec<f64> = series.observations(sensor).map(|(_, value)| value).collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        squares += values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        largest = values.iter().fold(largest, |largest, value| largest.max(value.abs()));
        count += values.len();
    }
    let deviation = (squares / count as f64).sqrt();
    if deviation > 1e-12 * largest {
        deviation
    } else if largest > 0.0 {
        largest
    } else {
        1.0
    }
}

/// From divided differences, each scaled so that it has the noise's variance. Zero if there are too few.
fn white_noise(recordings: &[Series], sensor: usize) -> f64 {
    let mut squares = Vec::new();
    for series in recordings {
        let mut points: Vec<(f64, f64)> = series.observations(sensor).collect();
        points.dedup_by_key(|&mut (time, _)| time);
        for window in points.windows(ORDER + 1) {
            let length = window[ORDER].0 - window[0].0;
            let mut difference = 0.0;
            let mut variance = 0.0;
            for &(time, value) in window {
                let others = window.iter().filter(|&&(other, _)| other != time);
                let weight = others.map(|(other, _)| length / (time - other)).product::<f64>();
                difference += weight * (value - window[0].1);
                variance += weight * weight;
            }
            squares.push(difference * difference / variance);
        }
    }
    squares.sort_by(f64::total_cmp);
    squares.truncate((KEPT * squares.len() as f64) as usize);
    if squares.is_empty() {
        0.0
    } else {
        (squares.iter().sum::<f64>() / squares.len() as f64).sqrt() / TRIMMED_RMS
    }
}
