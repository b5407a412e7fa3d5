//! Between a study's units and the scaled ones of continuation.

use nalgebra::{DMatrix, DVector};
use rustc_hash::FxHashMap;

use crate::continuation::{Cycle, Space};
use crate::problem::Topology;
use crate::study::{Followed, OpenMotion};

/// What some trajectories share, and their orbits with them.
pub struct Setting {
    /// The values of [`OpenMotion::parameters`].
    pub parameters: Vec<f64>,
    /// The value of each conserved quantity.
    pub levels: Vec<f64>,
    /// Settings have the same cell if their parameters are the same, and the same family if all but the followed one are.
    pub cell: usize,
    pub family: usize,
}

pub struct Frame {
    /// The components that a node has, and those that are its modes.
    pub free: Vec<usize>,
    discrete: Vec<usize>,
    topologies: Vec<Topology>,
    /// For each own component. They are powers of two, so scaling is exact.
    pub sizes: Vec<f64>,
    pub followed: Option<Followed>,
    pub space: Space,
    pub settings: Vec<Setting>,
    /// The numbers of the settings, the cells and the families, by their bits.
    numbers: [FxHashMap<Vec<u64>, usize>; 3],
}

fn number_of(numbers: &mut FxHashMap<Vec<u64>, usize>, key: Vec<u64>) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

impl Frame {
    /// `extents` says how far each own component moves.
    pub fn new(motion: &OpenMotion, extents: &[f64]) -> Self {
        let mut free = Vec::new();
        let mut discrete = Vec::new();
        let mut sizes = Vec::new();
        let mut periods = Vec::new();
        for (k, (&topology, &extent)) in motion.topologies.iter().zip(extents).enumerate() {
            let period = if let Topology::Circle { period, .. } = topology { Some(period) } else { None };
            let extent = if extent.is_normal() { extent } else { 1.0 };
            let size = extent.min(period.unwrap_or(f64::MAX)).log2().round().exp2();
            sizes.push(size);
            match topology {
                Topology::Line | Topology::Circle { .. } => {
                    free.push(k);
                    periods.push(period.map(|period| period / size));
                }
                Topology::Discrete => discrete.push(k),
                Topology::Ignorable => {}
            }
        }
        Self {
            free,
            discrete,
            topologies: motion.topologies.clone(),
            sizes,
            followed: motion.followed,
            space: Space { periods },
            settings: Vec::new(),
            numbers: Default::default(),
        }
    }

    /// The setting's number. Levels that differ only by rounding are the same.
    pub fn setting(&mut self, parameters: Vec<f64>, levels: Vec<f64>) -> usize {
        let [settings, cells, families] = &mut self.numbers;
        let mut bits: Vec<u64> = parameters.iter().map(|value| value.to_bits()).collect();
        let key = bits.iter().copied().chain(levels.iter().map(|level| level.to_bits() >> 12)).collect();
        let number = number_of(settings, key);
        if number == self.settings.len() {
            let cell = number_of(cells, bits.clone());
            if let Some(followed) = self.followed {
                bits.remove(followed.position);
            }
            self.settings.push(Setting { parameters, levels, cell, family: number_of(families, bits) });
        }
        number
    }

    /// The cycle through some states, which take these times from each to the next.
    pub fn cycle(&self, setting: usize, states: &[&[f64]], durations: Vec<f64>) -> Cycle {
        let Setting { parameters, family, .. } = &self.settings[setting];
        let scaled = |row: usize, node: usize| {
            let k = self.free[row];
            self.space.shortest(row, states[node][k] / self.sizes[k])
        };
        let share = |Followed { position, offset, range: [low, high] }| {
            (parameters[position] + offset - low) / (high - low)
        };
        Cycle {
            nodes: DMatrix::from_fn(self.free.len(), states.len(), scaled),
            modes: DMatrix::from_fn(self.discrete.len(), states.len(), |row, node| {
                states[node][self.discrete[row]]
            }),
            durations,
            parameter: self.followed.map_or(0.0, share),
            setting,
            family: *family,
        }
    }

    /// The own components at a node. An ignorable one is zero.
    pub fn state(&self, cycle: &Cycle, node: usize) -> Vec<f64> {
        let mut state = vec![0.0; self.sizes.len()];
        for (&k, &value) in self.free.iter().zip(&cycle.nodes.column(node)) {
            state[k] = value * self.sizes[k];
        }
        for (&k, &value) in self.discrete.iter().zip(&cycle.modes.column(node)) {
            state[k] = value;
        }
        state
    }

    /// A state less a node, scaled. `None` if their modes differ.
    pub fn offset(&self, state: &[f64], cycle: &Cycle, node: usize) -> Option<DVector<f64>> {
        let has_modes =
            self.discrete.iter().zip(&cycle.modes.column(node)).all(|(&k, &mode)| state[k] == mode);
        let offset = |row: usize, _| {
            let k = self.free[row];
            self.space.shortest(row, state[k] / self.sizes[k] - cycle.nodes[(row, node)])
        };
        has_modes.then(|| DVector::from_fn(self.free.len(), offset))
    }

    /// The followed parameter's value, or zero if there is none.
    pub fn followed_value(&self, cycle: &Cycle) -> f64 {
        let [low, high] = self.followed.map_or([0.0; 2], |followed| followed.range);
        if cycle.parameter == 1.0 { high } else { low + cycle.parameter * (high - low) }
    }

    /// The width of the followed parameter's range, or 1.
    pub fn followed_width(&self) -> f64 {
        self.followed.map_or(1.0, |Followed { range: [low, high], .. }| high - low)
    }

    pub fn parameters(&self, cycle: &Cycle) -> Vec<f64> {
        let mut parameters = self.settings[cycle.setting].parameters.clone();
        if let Some(followed) = self.followed {
            parameters[followed.position] = self.followed_value(cycle) - followed.offset;
        }
        parameters
    }

    /// A component as tables give it: an angle within its circle, and an ignorable one as an empty cell.
    pub fn shown(&self, component: usize, value: f64) -> f64 {
        match self.topologies[component] {
            Topology::Line | Topology::Discrete => value,
            Topology::Ignorable => f64::NAN,
            // Rounding must not send an orbit on the seam to the far end.
            Topology::Circle { low, period } => value - period * ((value - low) / period + 1e-9).floor(),
        }
    }
}
