//! A set of cycles in which each is found again, whichever node it begins with.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use super::cycle::{Cycle, Space};

/// Positions along the line of summaries are kept as whole multiples of this.
const RESOLUTION: f64 = 1e-9;

pub struct Catalogue {
    space: Space,
    /// Each with its error.
    entries: Vec<(Cycle, f64)>,
    /// The entries by their family, their length and their summary.
    index: BTreeMap<(usize, usize, i64), Vec<usize>>,
}

impl Catalogue {
    pub fn new(space: &Space) -> Self {
        Self { space: space.clone(), entries: Vec::new(), index: BTreeMap::new() }
    }

    /// A number that moves no further than any entry of a node, or than the parameter.
    fn summary(&self, cycle: &Cycle) -> f64 {
        let mut sum = 0.0;
        for node in cycle.nodes.column_iter() {
            for (row, (&value, period)) in node.iter().zip(&self.space.periods).enumerate() {
                let phase = 1.0 + row as f64;
                sum += match period {
                    Some(period) => (TAU * value / period + phase).sin() * period / TAU,
                    None => (value + phase).sin(),
                };
            }
        }
        (sum / cycle.nodes.len() as f64 + cycle.parameter) / 2.0
    }

    /// Whether it has a cycle within `error` of this one.
    pub fn has(&self, cycle: &Cycle, error: f64) -> bool {
        let summary = self.summary(cycle);
        let key = |summary: f64| (cycle.family, cycle.len(), (summary / RESOLUTION).floor() as i64);
        let mut near = self
            .index
            .range(key(summary - 2.0 * error)..=key(summary + 2.0 * error))
            .flat_map(|(_, all)| all);
        near.any(|&k| {
            let (known, known_error) = &self.entries[k];
            self.space.is_same(known, cycle, error + known_error.min(error))
        })
    }

    /// Says whether the cycle is new.
    pub fn insert(&mut self, cycle: &Cycle, error: f64) -> bool {
        if self.has(cycle, error) {
            return false;
        }
        let key = (cycle.family, cycle.len(), (self.summary(cycle) / RESOLUTION).floor() as i64);
        self.index.entry(key).or_default().push(self.entries.len());
        self.entries.push((cycle.clone(), error));
        true
    }
}
