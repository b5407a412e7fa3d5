//! The space of states, in which angles count modulo a turn. Distances are in the maximum norm, and each component has a
//! unit of its own, so that nothing depends on the study's units.

use std::f64::consts::TAU;

use crate::problem::{Problem, turns};

/// States of one width, end to end.
#[derive(Clone)]
pub struct States {
    width: usize,
    values: Vec<f64>,
}

impl States {
    pub fn new<'a>(width: usize, states: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut values = Vec::new();
        for state in states {
            values.extend_from_slice(state);
        }
        Self { width, values }
    }

    pub fn append(&mut self, later: &Self) {
        self.values.extend_from_slice(&later.values);
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn get(&self, k: usize) -> &[f64] {
        &self.values[k * self.width..][..self.width]
    }

    pub fn last(&self) -> &[f64] {
        self.get(self.len() - 1)
    }

    pub fn all(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.width)
    }

    /// The last `count`, or all if there are fewer.
    pub fn tail(&self, count: usize) -> std::slice::ChunksExact<'_, f64> {
        self.values[self.len().saturating_sub(count) * self.width..].chunks_exact(self.width)
    }
}

#[derive(Clone)]
pub struct Space {
    /// For each component, the length of a turn if it is an angle.
    pub turns: Vec<Option<f64>>,
    /// The components that have a rate. Only events change the others, which are modes.
    pub moving: Vec<usize>,
    /// Whether time counts iterations.
    pub is_map: bool,
    pub has_impacts: bool,
    /// Whether a controller holds its demands from one sample to the next.
    pub is_sampled: bool,
}

impl Space {
    pub fn new(problem: &Problem) -> Self {
        let state = &problem.ode.system().state;
        let components = problem.ode.own_components();
        let rates = problem.typed_rates();
        let has_rate = |&k: &usize| rates[k] != state.resting_rate(&problem.graph, components[k]);
        Self {
            turns: turns(problem),
            moving: (0..components.len()).filter(has_rate).collect(),
            is_map: problem.is_map(),
            has_impacts: problem.has_impacts(),
            is_sampled: !problem.held_components().is_empty(),
        }
    }

    pub fn width(&self) -> usize {
        self.turns.len()
    }

    /// `a - b` in one component, the short way round if that is an angle.
    pub fn gap(&self, component: usize, a: f64, b: f64) -> f64 {
        match self.turns[component] {
            Some(turn) => a - b - turn * ((a - b) / turn).round(),
            None => a - b,
        }
    }

    pub fn distance(&self, a: &[f64], b: &[f64], units: &[f64]) -> f64 {
        let mut distance: f64 = 0.0;
        for (k, unit) in units.iter().enumerate() {
            distance = distance.max(self.gap(k, a[k], b[k]).abs() / unit);
        }
        distance
    }

    /// The same state with each angle within half a turn of zero.
    pub fn wrapped(&self, state: &[f64]) -> Vec<f64> {
        state.iter().enumerate().map(|(k, &value)| self.gap(k, value, 0.0)).collect()
    }

    /// Each component's least and greatest gap from `origin`.
    pub fn bounds<'a>(&self, states: impl Iterator<Item = &'a [f64]>, origin: &[f64]) -> Vec<[f64; 2]> {
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.width()];
        for state in states {
            for (k, [low, high]) in bounds.iter_mut().enumerate() {
                let gap = self.gap(k, state[k], origin[k]);
                *low = low.min(gap);
                *high = high.max(gap);
            }
        }
        bounds
    }

    /// The range of each component over at least one state.
    pub fn extents<'a>(&self, states: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
        let mut states = states.peekable();
        let origin = *states.peek().expect("there is a state");
        self.bounds(states, origin).into_iter().map(|[low, high]| high - low).collect()
    }

    /// The largest range of any component, in its unit.
    pub fn diameter<'a>(&self, states: impl Iterator<Item = &'a [f64]>, units: &[f64]) -> f64 {
        self.extents(states).iter().zip(units).map(|(extent, unit)| extent / unit).fold(0.0, f64::max)
    }

    /// Adds a state to `point` as a point of a flat space: an angle becomes a point of a circle.
    pub fn embed(&self, state: &[f64], units: &[f64], point: &mut Vec<f64>) {
        for (k, &value) in state.iter().enumerate() {
            match self.turns[k] {
                Some(turn) => {
                    let radius = turn / TAU;
                    let (sine, cosine) = (value / radius).sin_cos();
                    point.extend([sine, cosine].map(|part| part * radius / units[k]));
                }
                None => point.push(value / units[k]),
            }
        }
    }

    /// A state that is `size` units away, in a direction that is the same in every run and special in no system.
    pub fn nudged(&self, state: &[f64], size: f64, units: &[f64]) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut nudged = state.to_vec();
        for &k in &self.moving {
            let share = 0.5 + 0.5 * random.f64();
            nudged[k] += size * units[k] * if random.bool() { share } else { -share };
        }
        nudged
    }
}

/// The value that this share of some values do not exceed.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
