//! Tori and strange attractors: how a twin parts from a motion that does not repeat, and whether that motion lasts.

use nalgebra::DMatrix;

use super::Kind;
use super::probe::{Probe, Probing, ROWS_PER_LOOP};
use super::shape::{Shape, spread};
use super::space::{Space, States, quantile};
use super::tracer::Track;
use crate::error::Result;

/// A twin starts this many units away. It is drifting at the second distance, and has parted at the third.
const TWIN_GAP: f64 = 1e-8;
const DRIFTING: f64 = 30.0 * TWIN_GAP;
const PARTED: f64 = 3000.0 * TWIN_GAP;
/// Shear takes 100 times as long to part a twin as to set it drifting, and chaos about twice as long.
const MAX_PARTING_RATIO: usize = 20;
/// On a torus, a twin's typical distance changes by less than this factor.
const MAX_TORUS_GROWTH: f64 = 3.0;
/// A component whose range is below this share of its scale is at rest.
const AT_REST: f64 = 1e-6;
/// From round to round, the bounds of a chaotic set move by less than this share of its size, and a torus's weighted
/// means and deviations by less than the second.
const MAX_BOUND_CHANGE: f64 = 0.4;
const MAX_MOMENT_CHANGE: f64 = 1e-3;
/// A motion must still be on its set in this many last rows.
const TAIL: usize = 64;
/// The change of volume is found over this many stretches, or fewer in a large system, from differences of this many units.
const STRETCHES: usize = 64;
const DIFFERENCE: f64 = 1e-6;
/// The error of the logarithm of one stretch's determinant.
const VOLUME_NOISE: f64 = 1e-4;

/// Each component's range over some states, or its scale if it is at rest.
pub fn units(space: &Space, states: &States, scales: &[f64]) -> Vec<f64> {
    let extents = space.extents(states.tail(states.len() / 2));
    extents
        .into_iter()
        .zip(scales)
        .map(|(extent, &scale)| if extent > AT_REST * scale { extent } else { scale })
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Growth {
    /// The twin has parted in this round, exponentially.
    Exponential,
    /// It has kept its distance for two rounds or more.
    Bounded,
    /// It is too early to say.
    Open,
    /// It has closed in, or has parted in another way.
    Spent,
}

impl Growth {
    /// The kind of motion that it shows.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Growth::Exponential => Some(Kind::Chaotic),
            Growth::Bounded => Some(Kind::Quasiperiodic),
            Growth::Open | Growth::Spent => None,
        }
    }

    /// Whether the same twin can show more in another round.
    pub fn can_go_on(self) -> bool {
        matches!(self, Growth::Bounded | Growth::Open)
    }
}

/// A neighbouring trajectory.
pub struct Twin {
    pub state: Vec<f64>,
    units: Vec<f64>,
    /// The rows that it has been followed for, and the first at which it was drifting.
    age: usize,
    drifting_since: Option<usize>,
    /// Its typical distance, once it had turned along the direction that shrinks least.
    first_distance: Option<f64>,
}

impl Twin {
    pub fn new(space: &Space, state: &[f64], units: &[f64]) -> Self {
        let state = space.nudged(&space.wrapped(state), TWIN_GAP, units);
        Self { state, units: units.to_vec(), age: 0, drifting_since: None, first_distance: None }
    }

    /// Takes in a round's rows: those of the motion, and its own.
    pub fn follow(&mut self, space: &Space, rows: &States, own: &States) -> Growth {
        self.state = own.last().to_vec();
        let mut distances = Vec::new();
        for (a, b) in rows.all().zip(own.all()) {
            let distance = space.distance(a, b, &self.units);
            distances.push(distance);
            self.age += 1;
            if distance > DRIFTING {
                let since = *self.drifting_since.get_or_insert(self.age);
                if distance > PARTED {
                    return if self.age <= MAX_PARTING_RATIO * since {
                        Growth::Exponential
                    } else {
                        Growth::Spent
                    };
                }
            }
        }
        let quarter = distances.len() / 4;
        let last = quantile(distances[3 * quarter..].iter().copied(), 0.5);
        let Some(first) = self.first_distance else {
            self.first_distance = Some(quantile(distances[quarter..2 * quarter].iter().copied(), 0.5));
            return if last > 1e-4 * TWIN_GAP { Growth::Open } else { Growth::Spent };
        };
        if last * MAX_TORUS_GROWTH <= first {
            Growth::Spent
        } else if last < MAX_TORUS_GROWTH * first {
            Growth::Bounded
        } else {
            Growth::Open
        }
    }
}

/// The mean and the deviation of each coordinate, as weighted Birkhoff averages. On a torus those converge faster than
/// any power of the time, so that even a slow spiral shows in them.
fn weighted_moments(space: &Space, states: &States, units: &[f64]) -> Vec<f64> {
    let mut origin = Vec::new();
    space.embed(states.last(), units, &mut origin);
    let mut sums = vec![[0.0; 2]; origin.len()];
    let mut total = 0.0;
    let mut point = Vec::new();
    for (row, state) in states.all().enumerate() {
        let share = (row as f64 + 0.5) / states.len() as f64;
        let weight = (-1.0 / (share * (1.0 - share))).exp();
        total += weight;
        point.clear();
        space.embed(state, units, &mut point);
        for (k, [sum, squares]) in sums.iter_mut().enumerate() {
            let value = point[k] - origin[k];
            *sum += weight * value;
            *squares += weight * value * value;
        }
    }
    let mut moments = Vec::new();
    for ([sum, squares], origin) in sums.into_iter().zip(origin) {
        let mean = sum / total;
        moments.extend([origin + mean, (squares / total - mean * mean).abs().sqrt()]);
    }
    moments
}

/// Whether a round has the same bounds as earlier rows and as its twin and, on a torus, the same averages.
pub fn is_steady(
    space: &Space,
    kind: Kind,
    earlier: &States,
    rows: &States,
    of_twin: &States,
    units: &[f64],
) -> bool {
    let bounds = space.bounds(rows.all(), rows.last());
    for other in [earlier, of_twin] {
        for (k, [low, high]) in space.bounds(other.all(), rows.last()).into_iter().enumerate() {
            if (low - bounds[k][0]).abs() + (high - bounds[k][1]).abs() > MAX_BOUND_CHANGE * units[k] {
                return false;
            }
        }
    }
    if kind != Kind::Quasiperiodic {
        return true;
    }
    let mut moments =
        weighted_moments(space, earlier, units).into_iter().zip(weighted_moments(space, rows, units));
    !moments.any(|(before, now)| (now - before).abs() > MAX_MOMENT_CHANGE)
}

/// The set of some earlier rows, if a round and its twin have come back to it.
pub fn revisited_set(
    space: &Space,
    earlier: &States,
    rows: &States,
    of_twin: &States,
    units: &[f64],
) -> Option<Shape> {
    let shape = Shape::cloud(space, earlier, units.to_vec());
    let lasts = shape.recurs_in(space, spread(rows, TAIL))
        && shape.recurs_in(space, rows.tail(TAIL))
        && shape.recurs_in(space, of_twin.tail(TAIL));
    lasts.then_some(shape)
}

/// The logarithm of the factor by which a stretch changes volume. `ends` has a pair for each free direction, which began
/// either side of the motion.
fn log_determinant(space: &Space, ends: &[Option<Track>], units: &[f64]) -> Option<f64> {
    if ends.is_empty() {
        return None;
    }
    let mut jacobian = DMatrix::<f64>::zeros(space.moving.len(), ends.len() / 2);
    for (column, pair) in ends.chunks(2).enumerate() {
        let above = pair[0].as_ref()?.rows.last();
        let below = pair[1].as_ref()?.rows.last();
        for (row, &k) in space.moving.iter().enumerate() {
            jacobian[(row, column)] = space.gap(k, above[k], below[k]) / (2.0 * DIFFERENCE * units[k]);
        }
    }
    let logarithm: f64 = jacobian.qr().r().diagonal().iter().map(|pivot| pivot.abs().ln()).sum();
    Some(logarithm.clamp(-30.0, 30.0))
}

/// Whether the sum of some changes stays within its own wandering. In coordinates that are not canonical, a
/// conservative system's volume swells and shrinks, but goes nowhere.
fn has_no_trend(changes: &[f64]) -> bool {
    let mean = changes.iter().sum::<f64>() / changes.len() as f64;
    let mut sum = 0.0;
    let mut low: f64 = 0.0;
    let mut high: f64 = 0.0;
    for change in changes {
        sum += change - mean;
        low = low.min(sum);
        high = high.max(sum);
    }
    (mean.abs() - VOLUME_NOISE) * changes.len() as f64 <= 2.0 * (high - low)
}

impl Probing<'_, '_> {
    /// For each probe, with the rows of its last round: whether its motion conserves volume, and so attracts nothing.
    pub fn conserve_volume(&mut self, probes: &[(&Probe, &States)]) -> Result<Vec<bool>> {
        let space = self.space;
        let stretches = (32 * STRETCHES / space.width()).clamp(4, STRETCHES);
        let mut verdicts = Vec::new();
        for &(probe, rows) in probes {
            let cell = probe.cell;
            let units = units(space, rows, &cell.scales);
            // A sampled controller answers a difference only from its next sample on.
            let stride =
                if cell.period().is_some() && !space.is_sampled { 1 } else { ROWS_PER_LOOP as usize };
            let mut legs = Vec::new();
            let states: Vec<&[f64]> = rows.tail(stride * stretches).step_by(stride).collect();
            let directions = self.surface.free_directions(space, cell, &states, &units);
            for (state, directions) in states.into_iter().zip(&directions) {
                for direction in directions.column_iter() {
                    for side in [DIFFERENCE, -DIFFERENCE] {
                        let mut leg =
                            cell.leg(&space.wrapped(state), stride as f64 * probe.interval, 1, None);
                        for (&k, part) in space.moving.iter().zip(direction.iter()) {
                            leg.state[k] += side * part * units[k];
                        }
                        legs.push(leg);
                    }
                }
            }
            let mut ends = self.tracer.run(&legs)?.into_iter();
            let mut changes = Vec::new();
            for directions in directions {
                let own: Vec<Option<Track>> = ends.by_ref().take(2 * directions.ncols()).collect();
                changes.extend(log_determinant(space, &own, &units));
            }
            // A map that folds, or a motion of angles that fills its space, attracts with no contraction on average.
            let may_expand = space.is_map || space.moving.iter().all(|&k| space.turns[k].is_some());
            verdicts.push(if changes.is_empty() {
                false
            } else if may_expand {
                quantile(changes.iter().map(|change| change.abs()), 0.75) < VOLUME_NOISE
            } else {
                has_no_trend(&changes)
            });
        }
        Ok(verdicts)
    }
}
