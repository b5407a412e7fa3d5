//! Where the search begins: values of the unknowns from all over their bounds, and nodes that follow the data.

use rayon::prelude::*;

use super::inversion::Inversion;
use super::legs::{Leg, LegProblem};
use super::mesh::{Mesh, Segment};
use super::objective::{Cost, Guess, is_logarithmic};
use super::shooting::Shooter;
use crate::backend::Progress;
use crate::error::Result;
use crate::measurements::Unknown;

/// An unknown that may be zero is also drawn over this many decades below its bound.
const DECADES: f64 = 4.0;

/// An unknown's value at a share of the way through its bounds, evenly or else by orders of magnitude.
fn value_at(unknown: &Unknown, share: f64, is_by_magnitude: bool) -> f64 {
    let [low, high] = unknown.bounds;
    let value = if !is_by_magnitude {
        low + share * unknown.width()
    } else if is_logarithmic(unknown) {
        low * ((high.abs().ln() - low.abs().ln()) * share).exp()
    } else {
        let zero = -low / unknown.width();
        let (bound, depth) =
            if share < zero { (low, share / zero) } else { (high, (1.0 - share) / (1.0 - zero)) };
        bound * 10f64.powf(-DECADES * depth)
    };
    value.clamp(low, high)
}

/// Guesses with no nodes yet, the study's own values first. The others are a Latin hypercube. `sizes` are the variables'.
pub fn draw(unknowns: &[Unknown], count: usize, sizes: &[f64], random: &mut fastrand::Rng) -> Vec<Guess> {
    let mut columns = Vec::new();
    for unknown in unknowns {
        let mut strata: Vec<usize> = (0..count).collect();
        random.shuffle(&mut strata);
        let mut value =
            |stratum: usize| value_at(unknown, (stratum as f64 + random.f64()) / count as f64, random.bool());
        let mut column: Vec<f64> = strata.into_iter().map(&mut value).collect();
        column[0] = unknown.stated;
        columns.push(column);
    }
    let guess = |k: usize| {
        // What no sensor sees is as often small as large, and as often positive, like a population, as of either sign.
        let magnitude = 10f64.powf(2.5 * random.f64() - 2.0);
        let lowest = if random.bool() { 0.0 } else { -1.0 };
        let base =
            sizes.iter().map(|size| size * magnitude * (lowest + (1.0 - lowest) * random.f64())).collect();
        Guess {
            parameters: columns.iter().map(|column| column[k]).collect(),
            nodes: Vec::new(),
            base,
            cost: Cost::default(),
        }
    };
    (0..count).map(guess).collect()
}

/// A guess with no nodes yet, which starts as `known` does and takes each unknown from either.
pub fn crossed(known: &Guess, other: &Guess, random: &mut fastrand::Rng) -> Guess {
    let pairs = known.parameters.iter().zip(&other.parameters);
    Guess {
        parameters: pairs.map(|(&own, &other)| if random.bool() { own } else { other }).collect(),
        nodes: Vec::new(),
        base: known.nodes[..known.base.len()].to_vec(),
        cost: Cost::default(),
    }
}

/// The size of each variable as the data show it, with the study's own values of the unknowns. A variable that no sensor
/// sees gets the size of others of its kind.
pub fn typical_sizes(
    legs: &LegProblem,
    inversion: &Inversion,
    mesh: &Mesh,
    segments: &[Segment],
    parameters: &[f64],
) -> Vec<f64> {
    let n = legs.variables.len();
    let mut inversion = inversion.clone();
    let mut slopes = vec![0.0; n];
    let mut node = vec![0.0; n];
    let mut squares = vec![0.0; n];
    for segment in segments {
        node = inversion.nearest(
            Leg { parameters, node: &node, segment },
            &mesh.nodes[segment.node],
            &mut slopes,
        );
        for (sum, value) in squares.iter_mut().zip(&node) {
            *sum += value * value / segments.len() as f64;
        }
    }
    let layout = legs.problem.ode.layout();
    let kind = |j: usize| {
        [layout.coordinates(), layout.velocities()]
            .iter()
            .position(|range| range.contains(&legs.variables[j]))
    };
    let size = |j: usize| {
        let of_kind = (0..n).filter(|&other| kind(other) == kind(j)).map(|other| squares[other]);
        let square = [squares[j]].into_iter().chain(of_kind).find(|square| square.is_normal());
        square.map_or(1.0, f64::sqrt)
    };
    (0..n).map(size).collect()
}

/// Gives guesses their nodes on other segments.
pub struct NodeFiller<'a> {
    pub mesh: &'a Mesh,
    pub inversion: Inversion<'a>,
}

impl NodeFiller<'_> {
    /// Corrects the node of one segment by the data. `position` is that segment's among the guess's.
    pub fn correct(&self, guess: &mut Guess, position: usize, segment: &Segment) {
        let n = guess.base.len();
        let leg = Leg { parameters: &guess.parameters, node: &guess.nodes[position * n..][..n], segment };
        let node = self.inversion.clone().nearest(leg, &self.mesh.nodes[segment.node], &mut vec![0.0; n]);
        guess.nodes[position * n..][..n].copy_from_slice(&node);
    }

    /// Moves guesses from the segments `from` to the segments `to`. A new node is where the segment before it ends, corrected
    /// by the data: so components that no sensor sees fall into step with those that one does.
    pub fn fill(
        &self,
        guesses: &mut [Guess],
        from: &[Segment],
        to: &[Segment],
        shooter: &mut Shooter,
        progress: Progress,
    ) -> Result<()> {
        let Some(n) = guesses.first().map(|guess| guess.base.len()) else { return Ok(()) };
        let sources: Vec<Option<usize>> = to
            .iter()
            .map(|segment| from.binary_search_by_key(&segment.node, |known| known.node).ok())
            .collect();
        for guess in guesses.iter_mut() {
            let known = std::mem::take(&mut guess.nodes);
            if !from.is_empty() {
                guess.base = known[..n].to_vec();
            }
            for source in &sources {
                guess.nodes.extend_from_slice(source.map_or(&guess.base[..], |k| &known[k * n..][..n]));
            }
        }
        let follows = |k: usize| k > 0 && to[k - 1].is_linked;
        let is_new = |k: usize| sources.get(k).is_some_and(Option::is_none);
        let mut frontier: Vec<usize> =
            (0..to.len()).filter(|&k| is_new(k) && !(follows(k) && is_new(k - 1))).collect();
        let mut slopes = vec![vec![0.0; n]; guesses.len()];
        let mut inversions = vec![self.inversion.clone(); rayon::current_num_threads()];
        while !frontier.is_empty() {
            let followers: Vec<usize> = frontier.iter().copied().filter(|&k| follows(k)).collect();
            let mut legs = Vec::new();
            for guess in guesses.iter() {
                let leg = |&k: &usize| Leg {
                    parameters: &guess.parameters,
                    node: &guess.nodes[(k - 1) * n..][..n],
                    segment: &to[k - 1],
                };
                legs.extend(followers.iter().map(leg));
            }
            let mut ends = shooter.shoot(&legs, |_, shot| Some(shot.end), progress)?.into_iter();
            for guess in guesses.iter_mut() {
                for (&k, end) in followers.iter().zip(ends.by_ref()) {
                    let end = end.unwrap_or_else(|| guess.nodes[(k - 1) * n..][..n].to_vec());
                    guess.nodes[k * n..][..n].copy_from_slice(&end);
                }
            }
            let share = guesses.len().div_ceil(inversions.len()).max(16);
            let shares = guesses.par_chunks_mut(share).zip(slopes.par_chunks_mut(share)).zip(&mut inversions);
            shares.for_each(|((guesses, slopes), inversion)| {
                for (guess, slopes) in guesses.iter_mut().zip(slopes) {
                    for &k in &frontier {
                        let leg = Leg {
                            parameters: &guess.parameters,
                            node: &guess.nodes[k * n..][..n],
                            segment: &to[k],
                        };
                        let node = inversion.nearest(leg, &self.mesh.nodes[to[k].node], slopes);
                        guess.nodes[k * n..][..n].copy_from_slice(&node);
                    }
                }
            });
            frontier = frontier.iter().map(|k| k + 1).filter(|&k| is_new(k) && follows(k)).collect();
        }
        Ok(())
    }
}
