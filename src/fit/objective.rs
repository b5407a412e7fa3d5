//! What is minimised: the squares of the weighted residuals, and of the gaps where one segment should meet the next.

use super::legs::Leg;
use super::mesh::{Samples, Segment};
use super::sensors::{SensorProfile, wrapped};
use super::shooting::{Shooter, Shot};
use super::triangle::{Rows, dot};
use crate::backend::Progress;
use crate::error::Result;
use crate::measurements::Unknown;

/// An unknown that may be zero is measured against at least this share of the width of its bounds.
const SHARE_OF_WIDTH: f64 = 0.02;

/// A point of the search.
#[derive(Clone)]
pub struct Guess {
    pub parameters: Vec<f64>,
    /// The variables at the start of each segment in turn.
    pub nodes: Vec<f64>,
    /// Where a segment with none before it takes the components that no sensor sees.
    pub base: Vec<f64>,
    pub cost: Cost,
}

#[derive(Clone, Default)]
pub struct Cost {
    /// The chi-squared of the observations.
    pub misfit: f64,
    pub gaps: f64,
    /// For each sensor, the sum of its squared residuals, unweighted.
    pub squares: Vec<f64>,
    /// Each segment's share of the total, with the gap at its end.
    pub by_segment: Vec<f64>,
}

impl Cost {
    pub fn total(&self) -> f64 {
        self.misfit + self.gaps
    }
}

/// One leg, linearised.
pub struct Piece {
    /// Its weighted residuals as a triangle, by the variables and the unknowns.
    pub rows: Rows,
    squares: Vec<f64>,
    /// With no readings.
    pub shot: Shot,
}

/// What is the same at every stage of a fit.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub unknowns: &'a [Unknown],
    pub profiles: &'a [SensorProfile],
    /// For each variable, the shift that makes no gap.
    pub turns: &'a [Option<f64>],
}

#[derive(Clone)]
pub struct Objective<'a> {
    pub setting: Setting<'a>,
    pub samples: &'a Samples,
    pub segments: &'a [Segment],
    /// The standard deviation of each sensor's noise.
    pub sigmas: Vec<f64>,
    /// An error of this share of a sensor's spread is allowed in each cell beside its noise.
    pub slack: f64,
    /// The weight of a gap of one size, over [`Self::level`].
    pub coupling: f64,
}

/// Whether an unknown keeps its sign, so that its steps are factors.
pub fn is_logarithmic(unknown: &Unknown) -> bool {
    unknown.bounds[0] > 0.0 || unknown.bounds[1] < 0.0
}

/// What a change of an unknown is measured against.
pub fn scale(unknown: &Unknown, value: f64) -> f64 {
    if is_logarithmic(unknown) { value.abs() } else { value.abs().max(SHARE_OF_WIDTH * unknown.width()) }
}

impl Objective<'_> {
    pub fn variables(&self) -> usize {
        self.setting.turns.len()
    }

    pub fn node<'g>(&self, guess: &'g Guess, segment: usize) -> &'g [f64] {
        &guess.nodes[segment * self.variables()..][..self.variables()]
    }

    pub fn legs<'g>(&'g self, guess: &'g Guess) -> impl Iterator<Item = Leg<'g>> {
        let segments = self.segments.iter().enumerate();
        segments.map(|(k, segment)| Leg { parameters: &guess.parameters, node: self.node(guess, k), segment })
    }

    fn cells(&self, segment: &Segment) -> &[(f64, u32)] {
        let sensors = self.sigmas.len();
        &self.samples.cells[segment.rows.start * sensors..segment.rows.end * sensors]
    }

    fn weight(&self, sensor: usize, count: u32) -> f64 {
        let slack = self.slack * self.setting.profiles[sensor].spread;
        (self.sigmas[sensor].powi(2) / f64::from(count) + slack * slack).sqrt().recip()
    }

    /// The weight that the data give to an error as large as the motion: the best sensor's signal over its noise.
    pub fn level(&self) -> f64 {
        let cells = self.segments.iter().flat_map(|segment| self.cells(segment));
        let most = cells.map(|&(_, count)| count).max().unwrap_or(1).max(1);
        let sensors = self.setting.profiles.iter().enumerate();
        sensors.map(|(sensor, profile)| profile.spread * self.weight(sensor, most)).fold(1.0, f64::max)
    }

    /// Each cell that has an observation: its sensor, its count, the observation less the model, and the model's derivatives.
    pub fn residuals<'s>(&'s self, segment: &Segment, shot: &'s Shot) -> impl Iterator<Item = Residual<'s>> {
        let cells = self.cells(segment);
        let width = (shot.readings.len() / cells.len().max(1)).max(1);
        let readings = cells.iter().zip(shot.readings.chunks(width)).zip((0..self.sigmas.len()).cycle());
        readings.filter(|&((&(_, count), _), _)| count > 0).map(
            move |((&(observed, count), reading), sensor)| Residual {
                sensor,
                count,
                value: wrapped(observed - reading[width - 1], self.setting.profiles[sensor].wrap),
                slopes: &reading[..width - 1],
            },
        )
    }

    fn piece(&self, segment: &Segment, mut shot: Shot) -> Option<Piece> {
        let width = self.variables() + self.setting.unknowns.len() + 1;
        let mut rows = Rows::zeros(self.cells(segment).iter().filter(|(_, count)| *count > 0).count(), width);
        let mut squares = vec![0.0; self.sigmas.len()];
        for (row, residual) in self.residuals(segment, &shot).enumerate() {
            let weight = self.weight(residual.sensor, residual.count);
            for (column, slope) in residual.slopes.iter().enumerate() {
                rows[(row, column)] = weight * slope;
            }
            rows[(row, width - 1)] = -weight * residual.value;
            squares[residual.sensor] += residual.value * residual.value;
        }
        if rows.count() > width {
            rows.triangularise();
            rows = rows.block(0..width, 0);
        }
        shot.readings = Vec::new();
        rows.is_finite().then_some(Piece { rows, squares, shot })
    }

    /// Each guess's pieces, or `None` if one of its legs fails.
    pub fn linearise(
        &self,
        guesses: &[&Guess],
        shooter: &mut Shooter,
        progress: Progress,
    ) -> Result<Vec<Option<Vec<Piece>>>> {
        let legs: Vec<Leg> = guesses.iter().flat_map(|guess| self.legs(guess)).collect();
        let mut pieces =
            shooter.shoot(&legs, |leg, shot| self.piece(leg.segment, shot), progress)?.into_iter();
        let of_guess =
            |_| pieces.by_ref().take(self.segments.len()).collect::<Vec<_>>().into_iter().collect();
        Ok(guesses.iter().map(of_guess).collect())
    }

    /// By how much a linked segment ends past the next node, in one variable.
    pub fn gap(&self, guess: &Guess, pieces: &[Piece], segment: usize, variable: usize) -> f64 {
        let difference = pieces[segment].shot.end[variable] - self.node(guess, segment + 1)[variable];
        wrapped(difference, self.setting.turns[variable])
    }

    /// How much each variable typically changes over a segment. Gaps and steps are measured against that.
    pub fn sizes(&self, pieces: &[Piece]) -> Vec<f64> {
        let rms = |values: &[f64]| (dot(values, values) / values.len().max(1) as f64).sqrt();
        let links: Vec<usize> = (0..pieces.len()).filter(|&k| self.segments[k].is_linked).collect();
        let size = |(variable, &turn): (usize, &Option<f64>)| {
            let start = |k: usize| pieces[k].shot.start[variable];
            let starts: Vec<f64> = (0..pieces.len()).map(start).collect();
            let travels: Vec<f64> =
                (0..pieces.len()).map(|k| pieces[k].shot.end[variable] - start(k)).collect();
            let steps: Vec<f64> = links.iter().map(|&k| wrapped(start(k + 1) - start(k), turn)).collect();
            let [value, travel, step] = [&starts, &travels, &steps].map(|values| rms(values));
            let size = if links.is_empty() || travel <= 1e-9 * value {
                value.max(travel)
            } else {
                step.max(0.3 * travel).max(1e-4 * value)
            };
            if size.is_normal() { size } else { 1.0 }
        };
        self.setting.turns.iter().enumerate().map(size).collect()
    }

    /// `gap_weight` is that of a gap of one size.
    pub fn cost(&self, guess: &Guess, pieces: &[Piece], sizes: &[f64], gap_weight: f64) -> Cost {
        let mut cost = Cost { squares: vec![0.0; self.sigmas.len()], ..Cost::default() };
        for (k, piece) in pieces.iter().enumerate() {
            let misfit = dot(piece.rows.residuals(), piece.rows.residuals());
            let mut gaps = 0.0;
            if self.segments[k].is_linked {
                let weighted = sizes
                    .iter()
                    .enumerate()
                    .map(|(j, size)| gap_weight * self.gap(guess, pieces, k, j) / size);
                gaps = weighted.map(|gap| gap * gap).sum();
            }
            cost.misfit += misfit;
            cost.gaps += gaps;
            cost.by_segment.push(misfit + gaps);
            for (total, squares) in cost.squares.iter_mut().zip(&piece.squares) {
                *total += squares;
            }
        }
        cost
    }
}

/// One cell of the samples.
pub struct Residual<'s> {
    pub sensor: usize,
    pub count: u32,
    /// The observation less the model.
    pub value: f64,
    /// The model's derivatives by the variables and the unknowns.
    pub slopes: &'s [f64],
}
