//! Which stretches of the seeds are tried as orbits, and in what order.
//!
//! The space is cut into ever finer cells. Of the stretches that visit the same cells in the same cyclic order, the one
//! that comes nearest to closing is tried. So each kind of itinerary is tried once before any is tried twice.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::continuation::{Cycle, Space};

/// The cells of each level are half as wide as those of the one before.
const FIRST_WIDTH: f64 = 0.7;
const LEVELS: i32 = 14;
/// Keeps the cells' walls off the planes of symmetry.
const OFFSET: f64 = 0.017_1;
/// The base of the polynomial hash of an itinerary.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
/// Of one length and one level.
const MAX_WAITING: usize = 1 << 20;

/// Some consecutive hits of one chain.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Stretch {
    chain: u32,
    first: u32,
}

/// The stretches of one length.
pub struct Candidates<'s> {
    chains: &'s [Cycle],
    space: &'s Space,
    length: usize,
    next_level: i32,
    /// The best is last.
    waiting: Vec<Stretch>,
    tried: FxHashSet<Stretch>,
}

impl<'s> Candidates<'s> {
    pub fn new(chains: &'s [Cycle], space: &'s Space, length: usize) -> Self {
        Self { chains, space, length, next_level: 0, waiting: Vec::new(), tried: FxHashSet::default() }
    }

    pub fn tried(&self) -> usize {
        self.tried.len()
    }

    /// Fewer than `count` only if there are no more.
    pub fn take(&mut self, count: usize) -> Vec<Cycle> {
        let mut cycles = Vec::new();
        while cycles.len() < count {
            if let Some(stretch) = self.waiting.pop() {
                self.tried.insert(stretch);
                cycles.push(self.chains[stretch.chain as usize].stretch(stretch.first as usize, self.length));
            } else if self.next_level < LEVELS {
                self.waiting = self.best_of_cells(FIRST_WIDTH * 0.5f64.powi(self.next_level));
                self.next_level += 1;
            } else {
                break;
            }
        }
        cycles
    }

    fn best_of_cells(&self, width: f64) -> Vec<Stretch> {
        let mut best = FxHashMap::<u64, (f32, Stretch)>::default();
        for (position, chain) in self.chains.iter().enumerate() {
            let cells = cells(chain, self.space, width);
            for first in 0..chain.len().saturating_sub(self.length) {
                let Some(gap) = self.gap(chain, first) else { continue };
                let stretch = Stretch { chain: position as u32, first: first as u32 };
                match best.entry(itinerary(&cells[first..first + self.length])) {
                    Entry::Occupied(known) if known.get().0 <= gap => {}
                    entry => drop(entry.insert_entry((gap, stretch))),
                }
            }
        }
        let mut untried: Vec<_> =
            best.into_values().filter(|(_, stretch)| !self.tried.contains(stretch)).collect();
        untried.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        untried.into_iter().take(MAX_WAITING).rev().map(|(_, stretch)| stretch).collect()
    }

    /// How far a stretch is from closing. `None` if it ends in other modes.
    fn gap(&self, chain: &Cycle, first: usize) -> Option<f32> {
        let last = first + self.length;
        let apart =
            |row| self.space.shortest(row, chain.nodes[(row, last)] - chain.nodes[(row, first)]).abs();
        let gap = (0..chain.nodes.nrows()).map(apart).fold(0.0, f64::max);
        (chain.modes.column(first) == chain.modes.column(last)).then_some(gap as f32)
    }
}

/// A hash of each hit's cell, modes and setting.
fn cells(chain: &Cycle, space: &Space, width: f64) -> Vec<u64> {
    let mix = |hash: u64, bits: u64| FxBuildHasher.hash_one((hash, bits));
    let cell = |node: usize| {
        let place =
            |(row, &value): (usize, &f64)| ((space.shortest(row, value) + OFFSET) / width).floor().to_bits();
        let hash = chain.nodes.column(node).iter().enumerate().map(place).fold(chain.setting as u64, mix);
        chain.modes.column(node).iter().map(|mode| mode.to_bits()).fold(hash, mix)
    };
    (0..chain.len()).map(cell).collect()
}

/// A hash of some cells that is the same whichever of them comes first: the least of those of all rotations.
fn itinerary(cells: &[u64]) -> u64 {
    let highest_power = BASE.wrapping_pow(cells.len() as u32);
    let mut hash = cells.iter().fold(0u64, |hash, &cell| hash.wrapping_mul(BASE).wrapping_add(cell));
    let mut least = hash;
    for &cell in cells {
        hash = hash.wrapping_mul(BASE).wrapping_add(cell).wrapping_sub(cell.wrapping_mul(highest_power));
        least = least.min(hash);
    }
    least
}
