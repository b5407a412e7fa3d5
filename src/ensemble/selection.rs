//! Which trajectories a run takes, and the parts that they are shared and stored in.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::sampling::{Indices, spread};

/// One of several jobs that share an ensemble. It takes every `count`th part, from part `index`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn holds(self, part: u64) -> bool {
        part % self.count == self.index
    }
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
        if let Some((index, count)) = text.split_once('/')
            && let (Some(index), Some(count)) = (number(index), number(count))
            && index < count
        {
            return Ok(Self { index, count });
        }
        Err("expected i/n with i from 0 to n - 1, as in 0/4".to_owned())
    }
}

#[derive(Clone)]
pub struct Selection {
    /// The indices in ascending order, unless they are all of the ensemble's.
    only: Option<Vec<u64>>,
    total: u64,
    /// The trajectories in each part but the last.
    pub part_size: u64,
    pub shard: Shard,
}

impl Selection {
    pub fn new(problem: &Problem, only: Option<Vec<u64>>) -> Self {
        let total = only.as_ref().map_or(problem.ensemble.trajectories(), |indices| indices.len() as u64);
        // Enough parts for shards to balance, and each small enough for any device to take at once.
        let fitting = ((1 << 22) / (problem.kept_numbers() + 4 * problem.ode.layout().len() + 32)).max(1);
        let part_size = total.div_ceil(256).next_power_of_two().min(1 << fitting.ilog2());
        Self { only, total, part_size, shard: Shard::WHOLE }
    }

    /// For a sample, which no shards share.
    pub fn in_few_parts(self) -> Self {
        Self { part_size: self.part_size.max(16), ..self }
    }

    pub fn is_listed(&self) -> bool {
        self.only.is_some()
    }

    pub fn all_parts(&self) -> u64 {
        self.total.div_ceil(self.part_size)
    }

    /// The shard's parts.
    pub fn parts(&self) -> impl Iterator<Item = u64> + use<> {
        (self.shard.index..self.all_parts()).step_by(self.shard.count as usize)
    }

    pub fn positions(&self, part: u64) -> Range<u64> {
        part * self.part_size..((part + 1) * self.part_size).min(self.total)
    }

    fn index(&self, position: u64) -> u64 {
        self.only.as_ref().map_or(position, |indices| indices[position as usize])
    }

    pub fn indices(&self, part: u64) -> impl Iterator<Item = u64> {
        self.positions(part).map(|position| self.index(position))
    }

    /// The indices of these parts, one after another.
    pub fn runs(&self, parts: &[u64]) -> Indices {
        if self.is_listed() {
            return parts.iter().flat_map(|&part| self.indices(part)).collect();
        }
        let mut runs = Indices::default();
        for &part in parts {
            runs.push(self.positions(part));
        }
        runs
    }

    /// The shard's trajectories.
    pub fn count(&self) -> u64 {
        let parts = self.all_parts().saturating_sub(self.shard.index).div_ceil(self.shard.count);
        let lacking = if self.shard.holds(self.all_parts() - 1) {
            self.all_parts() * self.part_size - self.total
        } else {
            0
        };
        parts * self.part_size - lacking
    }

    /// Up to `count` of the shard's indices, spread over all of them.
    pub fn spread(&self, count: usize) -> Vec<u64> {
        let kth_of_shard = |k: u64| {
            let part = k / self.part_size * self.shard.count + self.shard.index;
            self.index(part * self.part_size + k % self.part_size)
        };
        spread(self.count(), count).into_iter().map(kth_of_shard).collect()
    }
}
