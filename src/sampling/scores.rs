//! Trajectories that a search has chosen, in place of those that the ensemble numbers.

use std::f64::consts::SQRT_2;
use std::ops::Range;
use std::sync::Arc;

use super::normal::invert_erfc;
use super::random::Stream;
use super::{Design, Ensemble, Inputs, MAX_TRAJECTORIES, Source};
use crate::blocks;
use crate::expr::Graph;

/// Keeps a search's draws apart from the ensemble's own.
const SEARCH_BRANCH: u64 = 2;

/// All that is random about some trajectories.
#[derive(Clone, Debug)]
pub struct Points {
    /// A column of independent standard normal scores for each of [`Design::names`].
    pub scores: Vec<Vec<f64>>,
    /// The sample whose noise each trajectory has.
    pub samples: Vec<u64>,
}

/// All that is random about one trajectory that a search has kept.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Found {
    /// Its index in the search's table.
    pub index: u64,
    /// The sample whose noise it has.
    pub sample: u64,
    /// The name and the value of each random input.
    pub draws: Vec<(String, f64)>,
}

impl Points {
    pub fn len(&self) -> usize {
        self.samples.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            scores: self.scores.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect(),
            samples: rows.iter().map(|&row| self.samples[row]).collect(),
        }
    }

    pub fn append(&mut self, more: Self) {
        for (column, more) in self.scores.iter_mut().zip(more.scores) {
            column.extend(more);
        }
        self.samples.extend(more.samples);
    }
}

impl Ensemble {
    /// Makes every trajectory of an ensemble with one cell this one, up to its index.
    pub fn replace_draws(&mut self, found: Arc<Found>) {
        self.samples = Some(found.index + 1);
        self.design = Design::default();
        self.found = Some(found);
    }

    /// Whether any draw is the key of a whole path of noise. Such a draw has no score, since no key is near another.
    pub fn has_noise_keys(&self) -> bool {
        let draws = self.varied.iter().filter(|input| matches!(input.source, Source::Draw(_)));
        draws.count() > self.design.names.len()
    }

    /// Independent points, each of which depends only on the seed and its number.
    pub fn fresh_points(&self, numbers: Range<u64>) -> Points {
        let samples: Vec<u64> = numbers.collect();
        let mut scores = Vec::new();
        for name in &self.design.names {
            let mut column = Stream::new(self.seed, name).branch(SEARCH_BRANCH).uniforms(&samples);
            for share in &mut column {
                *share *= 2.0;
            }
            invert_erfc(&mut column);
            for score in &mut column {
                *score *= -SQRT_2;
            }
            scores.push(column);
        }
        Points { scores, samples }
    }

    /// A number between 0 and 1 that has nothing to do with any point.
    pub fn spare_uniform(&self, number: u64) -> f64 {
        Stream::new(self.seed, "").branch(SEARCH_BRANCH).uniform(number)
    }

    /// The inputs at some points of an ensemble with one cell. Their indices are the points' samples.
    pub fn inputs_at(&self, g: &Graph, points: &Points) -> Inputs {
        // With no names in its design, this one draws everything as it draws a key: by the sample alone.
        let by_sample = Self { samples: Some(MAX_TRAJECTORIES), design: Design::default(), ..self.clone() };
        let mut columns = vec![vec![0.0; points.len()]; self.varied.len()];
        blocks::fill(columns.iter_mut().map(Vec::as_mut_slice), |rows, block| {
            by_sample.fill_independent(&points.samples[rows.clone()], block);
            for (input, column) in self.varied.iter().zip(&mut *block) {
                if let Source::Draw(distribution) = input.source
                    && let Ok(k) = self.design.names.binary_search(&input.name)
                {
                    distribution.quantiles(&self.shares_at(points, k, rows.clone()), column);
                }
            }
            self.fill_derived(g, block, rows.len());
        });
        Inputs { indices: points.samples.clone(), columns }
    }

    /// The share of its draws that lie below the random input `k`, at some of the points.
    fn shares_at(&self, points: &Points, k: usize, rows: Range<usize>) -> Vec<f64> {
        let mut scores = points.scores[k][rows.clone()].to_vec();
        if let Some(mixing) = &self.design.mixing {
            scores.fill(0.0);
            for (&weight, column) in
                mixing[k].iter().zip(&points.scores).filter(|&(&weight, _)| weight != 0.0)
            {
                for (score, independent) in scores.iter_mut().zip(&column[rows.clone()]) {
                    *score += weight * independent;
                }
            }
        }
        // A share of 0 or 1 would make an unbounded input infinite.
        let share = |score: f64| (0.5 * libm::erfc(-score / SQRT_2)).clamp(f64::EPSILON, 1.0 - f64::EPSILON);
        scores.into_iter().map(share).collect()
    }
}
