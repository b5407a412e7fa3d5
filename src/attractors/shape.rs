//! Where an attractor lies, and whether a trajectory's samples lie there too.

use super::records::{Records, SAMPLES};
use super::space::{Space, States, quantile};
use super::tree::{Segment, Tree};

/// A trajectory has settled on a point or a cycle if it ends within this many units of it...
const NEAR_AT_END: f64 = 5e-3;
/// ...and is within these many in the middle and at the start of the judged time.
const NEAR_MIDWAY: f64 = 0.05;
const NEAR_AT_START: f64 = 0.5;
/// Two points or cycles that have converged are the same if they are this close.
const SAME: f64 = 3e-5;
/// A cycle may be taken to pass this far from a chord between its rows, where it bends too fast for them.
const MAX_THICKNESS: f64 = 0.02;
/// How many states of a set are compared with another set.
const LANDMARKS: usize = 64;
/// The consecutive rows of a cloud that go to the same half of it.
const STRETCH: usize = 16;

pub struct Shape {
    pub units: Vec<f64>,
    tree: Tree,
    outline: Outline,
    /// Some states that are spread over it.
    pub landmarks: States,
}

#[derive(Clone, Copy)]
enum Outline {
    /// All the states that a sample can have.
    Points,
    /// A closed polygon.
    Curve,
    /// Some states of a torus or a strange attractor. Nearly all its others are within `spacing` of one of them.
    Cloud { spacing: f64 },
}

fn embedded(space: &Space, states: &States, units: &[f64]) -> Vec<f64> {
    let mut points = Vec::new();
    for state in states.all() {
        space.embed(state, units, &mut points);
    }
    points
}

/// The chords of a closed curve, each as thick as the curve's bend there makes it uncertain.
fn chords(points: &[f64], count: usize) -> Vec<Segment> {
    let width = points.len() / count;
    let step =
        |from: usize, k: usize| points[(from + 1) % count * width + k] - points[from % count * width + k];
    let largest = |value: &dyn Fn(usize) -> f64| (0..width).map(|k| value(k).abs()).fold(0.0, f64::max);
    let mut chords = Vec::new();
    for from in count..2 * count {
        let bend_before = largest(&|k| step(from, k) - step(from - 1, k));
        let bend_after = largest(&|k| step(from + 1, k) - step(from, k));
        // Across an impact the curve goes on for no more than a neighbouring chord's length.
        let neighbour = largest(&|k| step(from - 1, k)).max(largest(&|k| step(from + 1, k)));
        let thickness = bend_before.max(bend_after).min(neighbour).min(largest(&|k| step(from, k)));
        chords.push(Segment {
            ends: [from % count, (from + 1) % count],
            thickness: thickness.min(MAX_THICKNESS),
        });
    }
    chords
}

impl Shape {
    fn new(space: &Space, states: &States, units: Vec<f64>, outline: Outline) -> Self {
        let points = embedded(space, states, &units);
        let count = states.len();
        let segments = match outline {
            Outline::Curve => chords(&points, count),
            _ => (0..count).map(|k| Segment { ends: [k, k], thickness: 0.0 }).collect(),
        };
        let landmarks = States::new(space.width(), spread(states, LANDMARKS));
        Self { units, tree: Tree::new(points.len() / count, points, segments), outline, landmarks }
    }

    pub fn points(space: &Space, states: &States, units: Vec<f64>) -> Self {
        Self::new(space, states, units, Outline::Points)
    }

    /// `states` go once round it.
    pub fn curve(space: &Space, states: &States, units: Vec<f64>) -> Self {
        Self::new(space, states, units, Outline::Curve)
    }

    /// The distances from one half of the states to the other show how far the gaps between them reach. Each half has
    /// stretches from all of the time, since a motion may stay long in one part of its set.
    pub fn cloud(space: &Space, states: &States, units: Vec<f64>) -> Self {
        let mut stretches: Vec<usize> = (0..states.len() / STRETCH).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut stretches);
        let (kept, held_out) = stretches.split_at(stretches.len() / 2);
        let rows = kept.iter().flat_map(|k| k * STRETCH..(k + 1) * STRETCH);
        let half =
            Self::points(space, &States::new(space.width(), rows.map(|k| states.get(k))), units.clone());
        let middles =
            held_out.iter().flat_map(|k| [STRETCH / 2 - 1, STRETCH / 2].map(|row| k * STRETCH + row));
        let gaps = half.distances(space, middles.map(|k| states.get(k)));
        Self::new(space, states, units, Outline::Cloud { spacing: 1.5 * quantile(gaps, 0.95) })
    }

    /// How far a state of a run may be from a cloud that it lies on. `None` unless this is a cloud.
    pub fn reach(&self) -> Option<f64> {
        if let Outline::Cloud { spacing } = self.outline { Some(spacing.max(NEAR_AT_END)) } else { None }
    }

    fn is_cloud(&self) -> bool {
        matches!(self.outline, Outline::Cloud { .. })
    }

    /// `None` unless it is below `limit`. `point` is room to work in.
    fn distance(&self, space: &Space, state: &[f64], limit: f64, point: &mut Vec<f64>) -> Option<f64> {
        point.clear();
        space.embed(state, &self.units, point);
        self.tree.distance(point, limit, 0.0)
    }

    /// Quicker than the distance itself.
    fn is_within(&self, space: &Space, state: &[f64], limit: f64, point: &mut Vec<f64>) -> bool {
        point.clear();
        space.embed(state, &self.units, point);
        self.tree.distance(point, limit, limit).is_some()
    }

    pub fn distances<'a>(&self, space: &Space, states: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
        let mut point = Vec::new();
        let distance =
            |state| self.distance(space, state, f64::INFINITY, &mut point).unwrap_or(f64::INFINITY);
        states.map(distance).collect()
    }

    /// Whether some later states of a cloud's own motion fill its gaps. Those of a motion that creeps towards a cycle, or
    /// away from one, go beyond them, however little.
    pub fn recurs_in<'a>(&self, space: &Space, states: impl Iterator<Item = &'a [f64]>) -> bool {
        matches!(self.outline, Outline::Cloud { spacing } if self.holds(space, states, spacing))
    }

    /// Whether three quarters of some states are within `limit` of it.
    fn holds<'a>(&self, space: &Space, states: impl Iterator<Item = &'a [f64]>, limit: f64) -> bool {
        let mut point = Vec::new();
        let mut balance = 0;
        for state in states {
            balance += if self.is_within(space, state, limit, &mut point) { 1 } else { -3 };
        }
        balance >= 0
    }

    /// Whether a state lies on a cloud, or at its edge.
    pub fn touches(&self, space: &Space, state: &[f64]) -> bool {
        self.reach().is_some_and(|reach| self.is_within(space, state, reach, &mut Vec::new()))
    }

    pub fn covers(&self, space: &Space, other: &Self) -> bool {
        self.is_cloud() == other.is_cloud()
            && self.holds(space, other.landmarks.all(), self.reach().unwrap_or(SAME))
    }

    /// How far a trajectory ends from it, if the trajectory has settled there.
    pub fn fit(&self, space: &Space, records: &Records, position: u32, point: &mut Vec<f64>) -> Option<f64> {
        if let Some(reach) = self.reach() {
            return self.fit_cloud(space, records.samples(position), reach, point);
        }
        // A sample may fall in a jump of a relaxation oscillation, which the polygon cuts across. Its neighbour then serves.
        let tries = if matches!(self.outline, Outline::Curve) { 2 } else { 1 };
        let samples =
            |numbers: [usize; 2]| numbers.into_iter().take(tries).map(|k| records.sample(position, k));
        let at_end = samples([SAMPLES - 1, SAMPLES - 2])
            .find_map(|state| self.distance(space, state, NEAR_AT_END, point))?;
        let mut is_near =
            |numbers, limit| samples(numbers).any(|state| self.is_within(space, state, limit, point));
        (is_near([SAMPLES / 2, SAMPLES / 2 - 1], NEAR_MIDWAY) && is_near([0, 1], NEAR_AT_START))
            .then_some(at_end)
    }

    /// The mean distance of the last samples, as far back as it takes to find half of all within `reach`.
    fn fit_cloud<'a>(
        &self,
        space: &Space,
        samples: impl DoubleEndedIterator<Item = &'a [f64]>,
        reach: f64,
        point: &mut Vec<f64>,
    ) -> Option<f64> {
        let mut hits = 0;
        let mut misses = 0;
        let mut total = 0.0;
        for state in samples.rev() {
            if 2 * hits < SAMPLES {
                let found = self.distance(space, state, reach, point);
                total += found.unwrap_or(reach);
                if found.is_some() {
                    hits += 1;
                    continue;
                }
                misses += 1;
            }
            // A stray sample may be in a part of the attractor that is seldom visited.
            if 2 * misses > SAMPLES || !self.is_within(space, state, NEAR_AT_START + reach, point) {
                return None;
            }
        }
        Some(total / (hits + misses) as f64)
    }

    /// Whether a trajectory's last samples come round, as those on a cloud hardly ever do. It may then be on a point or a
    /// cycle in the cloud's gaps.
    pub fn is_doubted_by(&self, space: &Space, records: &Records, position: u32) -> bool {
        let comes_round = |lag: usize| {
            let gap = |k| {
                space.distance(records.sample(position, k), records.sample(position, k - lag), &self.units)
            };
            (SAMPLES - 3..SAMPLES).all(|k| gap(k) < SAME)
        };
        self.is_cloud() && (1..=SAMPLES - 3).any(comes_round)
    }

    /// Whether a trajectory was on a cloud as the judged time began, and has left it since.
    pub fn is_left_by(&self, space: &Space, records: &Records, position: u32) -> bool {
        let Some(reach) = self.reach() else { return false };
        let mut point = Vec::new();
        let mut is_within =
            |sample, limit| self.is_within(space, records.sample(position, sample), limit, &mut point);
        is_within(0, reach)
            && is_within(1, reach)
            && !is_within(SAMPLES - 2, 2.0 * reach)
            && !is_within(SAMPLES - 1, 2.0 * reach)
    }
}

/// Up to `count` of some states, in step with no period.
pub fn spread(states: &States, count: usize) -> impl Iterator<Item = &[f64]> {
    crate::sampling::spread(states.len() as u64, count).into_iter().map(|k| states.get(k as usize))
}
