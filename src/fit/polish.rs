//! From the search's finalists to one continuous trajectory for each recording, on all the rows and in f64.
//!
//! The weight of the gaps rises in rungs until the gaps cost nothing, while each sensor's noise is estimated anew. A chaotic
//! recording is first fitted in pieces, which are then joined if the model allows it.

use super::mesh::{self, Mesh, Segment};
use super::minimise::{Effort, Held, MAX_GAP_WEIGHT, gap_weight, minimise};
use super::objective::{Guess, Objective, Piece, Setting};
use super::shooting::Shooter;
use super::triangle::dot;
use crate::backend::Progress;
use crate::error::Result;
use crate::measurements::Fit;

const FIRST_COUPLING: f64 = 3.0;
/// Below this coupling, gaps may cost little only because they are free.
const TIGHT: f64 = 1e3;
const MAX_RUNGS: usize = 20;
/// What the gaps may cost in the end, in units of chi-squared.
const CLOSED: f64 = 1e-4;
/// An estimate of the noise has settled once it changes by less than this share. A model's own errors can pass from sensor to
/// sensor for ever, so after some rungs the looser share is enough.
const SETTLED: f64 = 2e-3;
const SETTLING_RUNGS: usize = 8;
const NEARLY_SETTLED: f64 = 0.05;
/// A piece ends where it has magnified an error of its start this many times.
const MAX_GROWTH: f64 = 1e3;
/// Pieces are joined if that raises their squared residuals by no more than this factor, and what chance would add.
const MAX_RISE: f64 = 1.25;
const EFFORT: Effort = Effort {
    iterations: 40,
    damping: 1e-8,
    relative_gain: 1e-10,
    absolute_gain: 1e-4,
    approach: 1.0,
    held: Held::None,
};

/// Guesses at their minima.
pub struct Polished {
    pub segments: Vec<Segment>,
    /// The best first. There is at least one.
    pub guesses: Vec<Guess>,
    pub sigmas: Vec<f64>,
    pub coupling: f64,
}

pub struct Polisher<'a> {
    pub fit: &'a Fit,
    pub setting: Setting<'a>,
    pub mesh: &'a Mesh,
    pub shooter: Shooter<'a>,
    pub is_restartable: bool,
}

impl Polished {
    pub fn best(&self) -> &Guess {
        &self.guesses[0]
    }

    /// How many continuous trajectories there are.
    pub fn pieces(&self) -> usize {
        self.segments.iter().filter(|segment| !segment.is_linked).count()
    }

    /// The chi-squared that other sums of squared residuals have with this noise.
    pub fn chi_squared(&self, squares: &[f64]) -> f64 {
        squares.iter().zip(&self.sigmas).map(|(squares, sigma)| squares / (sigma * sigma)).sum()
    }
}

impl<'a> Polisher<'a> {
    pub fn objective<'s>(&self, polished: &'s Polished) -> Objective<'s>
    where
        'a: 's,
    {
        let Polished { segments, sigmas, coupling, .. } = polished;
        let samples = &self.mesh.fine.samples;
        Objective {
            setting: self.setting,
            samples,
            segments,
            sigmas: sigmas.clone(),
            slack: 0.0,
            coupling: *coupling,
        }
    }

    /// The best guess's linearisation.
    pub fn pieces(&mut self, polished: &Polished, progress: Progress) -> Result<Option<Vec<Piece>>> {
        Ok(self.objective(polished).linearise(&[polished.best()], &mut self.shooter, progress)?.remove(0))
    }

    /// The given noise, or else the residuals' with allowance for what has been estimated.
    fn sigmas(&self, squares: &[f64], pieces: usize) -> Vec<f64> {
        let fit = self.fit;
        let estimated = fit.estimated() + (pieces - fit.recordings.len()) * self.setting.turns.len();
        let free_share =
            (1.0 - estimated as f64 / fit.observations() as f64).max(0.5 / fit.observations() as f64);
        let sigma = |(k, squares): (usize, &f64)| {
            let estimate = (squares / (free_share * fit.observations_of(k) as f64)).sqrt();
            fit.sensors[k].sigma.unwrap_or(estimate.max(self.setting.profiles[k].least_sigma()))
        };
        squares.iter().enumerate().map(sigma).collect()
    }

    /// Closes the gaps. `None` if all guesses fail, or once `is_hopeless` says so of the best.
    fn tighten(
        &mut self,
        mut polished: Polished,
        is_hopeless: impl Fn(&Guess) -> bool,
        progress: Progress,
    ) -> Result<Option<Polished>> {
        for rung in 1..=MAX_RUNGS {
            let objective = self.objective(&polished);
            let mut guesses = minimise(&objective, &polished.guesses, EFFORT, &mut self.shooter, progress)?;
            let Some(cost) = guesses.first().filter(|best| !is_hopeless(best)).map(|best| best.cost.clone())
            else {
                return Ok(None);
            };
            let is_tight =
                gap_weight(&objective) >= MAX_GAP_WEIGHT || polished.pieces() == polished.segments.len();
            let is_closed = is_tight || (polished.coupling >= TIGHT && cost.gaps <= CLOSED);
            // A guess that fits far worse with loose gaps rarely overtakes the best, and takes the most iterations.
            guesses.retain(|guess| guess.cost.total() <= 3.0 * cost.total() + 25.0);
            guesses.dedup_by(|other, better| is_at_one_minimum(better, other));
            polished.guesses = guesses;
            let sigmas = self.sigmas(&cost.squares, polished.pieces());
            let allowed = if rung <= SETTLING_RUNGS { SETTLED } else { NEARLY_SETTLED };
            let is_settled =
                sigmas.iter().zip(&polished.sigmas).all(|(new, old)| (new / old - 1.0).abs() <= allowed);
            if (is_closed && is_settled) || rung == MAX_RUNGS {
                break;
            }
            // New weights move the minimum, and it moves less freely the tighter the gaps are.
            if !is_closed && (is_settled || polished.coupling < TIGHT) {
                polished.coupling *= if polished.coupling < TIGHT { 10.0 } else { 30.0 };
            }
            if !is_settled {
                polished.sigmas = sigmas;
            }
        }
        Ok(Some(polished))
    }

    /// The finalists at their minima, in pieces where chaos or gaps in the data cut a recording. `None` if all of them fail.
    pub fn in_pieces(&mut self, finalists: &[Guess], progress: Progress) -> Result<Option<Polished>> {
        let all = &self.mesh.fine.segments;
        let segments = if self.is_restartable { all.clone() } else { mesh::merged(all) };
        let sensors = self.fit.sensors.iter().zip(self.setting.profiles);
        let sigmas = sensors
            .map(|(sensor, profile)| sensor.sigma.unwrap_or(profile.noise.max(0.01 * profile.spread)))
            .collect();
        let mut polished =
            Polished { segments, guesses: finalists.to_vec(), sigmas, coupling: FIRST_COUPLING };
        while !polished.guesses.is_empty() {
            if let Some(pieces) = self.pieces(&polished, progress)? {
                let sizes = self.objective(&polished).sizes(&pieces);
                cut_where_chaotic(&mut polished.segments, &pieces, &sizes);
                return self.tighten(polished, |_| false, progress);
            }
            polished.guesses.remove(0);
        }
        Ok(None)
    }

    /// The best guess as one trajectory for each recording, if it was in more pieces and fits about as well so.
    pub fn joined(&mut self, in_pieces: &Polished, progress: Progress) -> Result<Option<Polished>> {
        let cuts = in_pieces.pieces() - self.fit.recordings.len();
        if cuts == 0 {
            return Ok(None);
        }
        let by_chance = (3 * cuts * self.setting.turns.len() + 10) as f64;
        let misfit = in_pieces.best().cost.misfit;
        let allowed = MAX_RISE * misfit + by_chance * (misfit / self.fit.observations() as f64).max(1.0);
        let whole = Polished {
            segments: mesh::joined(&in_pieces.segments),
            guesses: vec![in_pieces.best().clone()],
            sigmas: in_pieces.sigmas.clone(),
            coupling: FIRST_COUPLING,
        };
        self.tighten(
            whole,
            |best| in_pieces.chi_squared(&best.cost.squares) + best.cost.gaps > allowed,
            progress,
        )
    }
}

fn is_at_one_minimum(one: &Guess, other: &Guess) -> bool {
    one.parameters.iter().zip(&other.parameters).all(|(a, b)| (a - b).abs() <= 1e-4 * a.abs())
}

fn cut_where_chaotic(segments: &mut [Segment], pieces: &[Piece], sizes: &[f64]) {
    let n = sizes.len();
    let identity: Vec<Vec<f64>> = (0..n).map(|i| (0..n).map(|j| f64::from(i == j)).collect()).collect();
    // Each is what has become of an error of one size in one variable at the piece's start.
    let mut errors = identity.clone();
    for (segment, piece) in segments.iter_mut().zip(pieces) {
        for error in &mut errors {
            let grown = |i: usize| {
                (0..n).map(|j| piece.shot.jacobian[j * n + i] * sizes[j] * error[j]).sum::<f64>() / sizes[i]
            };
            *error = (0..n).map(grown).collect();
        }
        if errors.iter().any(|error| dot(error, error) > MAX_GROWTH * MAX_GROWTH) {
            segment.is_linked = false;
        }
        if !segment.is_linked || segment.is_first {
            errors.clone_from(&identity);
        }
    }
}
