//! What a polished minimum is worth, and the estimate that says so.

use nalgebra::DMatrix;

use super::combinations;
use super::legs::Leg;
use super::lines::Line;
use super::minimise::gap_weight;
use super::objective::Guess;
use super::polish::{Polished, Polisher};
use super::residuals::Residuals;
use super::sensors::SensorProfile;
use super::starts::Start;
use super::uncertainty::Uncertainty;
use crate::backend::Progress;
use crate::error::Result;
use crate::measurements::{Combination, Draws, Fit, Quantity, SensorFit, Verdict};

/// A minimum has been reached once a full step would lower the chi-squared by less than this: one standard error.
const CONVERGED: f64 = 1.0;
/// The solver's errors can leave a gap of this share of a size.
const SOLVER_GAP: f64 = 1e-9;
/// Minima fit equally well if their chi-squared differs by less than this, and are separate if an unknown differs by this
/// many errors.
const EQUALLY_GOOD: f64 = 9.0;
const SEPARATE: f64 = 5.0;

/// A column of one recording is judged by itself if it has this many observations, and this share of the spread in all.
const MIN_JUDGED: usize = 20;
const MOVING: f64 = 0.02;

/// A minimum with its residuals and its errors.
pub struct Assessed {
    pub polished: Polished,
    /// For each recording and sensor.
    pub residuals: Vec<Vec<Vec<f64>>>,
    pub sensors: Vec<Residuals>,
    pub uncertainty: Uncertainty,
    pub verdict: Verdict,
    /// A recording that is unexplained by itself, with one of its sensors and that sensor's residuals there.
    pub unexplained_recording: Option<(usize, usize, Residuals)>,
    pub line: Option<Line>,
    starts: Vec<Start>,
}

impl Assessed {
    /// `None` if the best guess's trajectories fail.
    pub fn new(polished: Polished, polisher: &mut Polisher, progress: Progress) -> Result<Option<Self>> {
        let fit = polisher.fit;
        let Some(pieces) = polisher.pieces(&polished, progress)? else { return Ok(None) };
        let objective = polisher.objective(&polished);
        let uncertainty = Uncertainty::new(&objective, polished.best(), &pieces);
        let legs: Vec<_> = objective.legs(polished.best()).collect();
        let of_leg = |leg: Leg, shot| {
            Some(
                objective
                    .residuals(leg.segment, &shot)
                    .map(|residual| (residual.sensor, residual.value))
                    .collect::<Vec<_>>(),
            )
        };
        let mut residuals = vec![vec![Vec::new(); fit.sensors.len()]; fit.recordings.len()];
        for (leg, cells) in legs.iter().zip(polisher.shooter.shoot(&legs, of_leg, progress)?) {
            let Some(cells) = cells else { return Ok(None) };
            for (sensor, value) in cells {
                residuals[leg.segment.recording][sensor].push(value);
            }
        }
        let of_sensor = |k: usize| {
            let recordings: Vec<&[f64]> = residuals.iter().map(|recording| &recording[k][..]).collect();
            Residuals::new(&recordings, &fit.sensors[k], &polisher.setting.profiles[k])
        };
        let sensors: Vec<Residuals> = (0..fit.sensors.len()).map(of_sensor).collect();
        let unexplained_recording = unexplained_recording(fit, polisher.setting.profiles, &residuals);

        let cost = &polished.best().cost;
        let allowed = CONVERGED * (cost.misfit / fit.observations() as f64).max(1.0)
            + polished.best().nodes.len() as f64 * (SOLVER_GAP * gap_weight(&objective)).powi(2);
        let verdict = if sensors.iter().any(Residuals::are_unexplained)
            || sensors.iter().all(Residuals::are_most_of_the_data)
            || unexplained_recording.is_some()
        {
            Verdict::Unexplained
        } else if uncertainty.remaining_gain <= allowed && cost.gaps <= allowed {
            Verdict::Fitted
        } else {
            Verdict::Unconverged
        };
        let problem = polisher.shooter.legs;
        let mut slopes = problem.start_slopes();
        let mut starts = Vec::new();
        for (segment, &leg) in legs.iter().enumerate().filter(|(_, leg)| leg.segment.is_first) {
            slopes.evaluate(&problem.row(leg).collect::<Vec<f64>>());
            let n = leg.node.len();
            let slopes = DMatrix::from_iterator(n, n + leg.parameters.len(), slopes.outputs());
            starts.push(Start { segment, values: pieces[segment].shot.start.clone(), slopes });
        }
        let line = Line::strongest(fit, polisher.setting.profiles, &residuals);
        Ok(Some(Self {
            polished,
            residuals,
            sensors,
            uncertainty,
            verdict,
            unexplained_recording,
            line,
            starts,
        }))
    }

    /// Whether no other minimum could fit better.
    pub fn is_final(&self) -> bool {
        self.verdict == Verdict::Fitted && self.sensors.iter().all(Residuals::are_noise)
    }

    /// By the likelihood, in which a sensor whose noise is estimated counts with the logarithm of its residuals.
    pub fn is_better_than(&self, other: &Self, fit: &Fit) -> bool {
        let deviance = |assessed: &Self| {
            let of_sensor = |(k, residuals): (usize, &Residuals)| {
                let term = fit.sensors[k]
                    .sigma
                    .map_or(2.0 * residuals.rms.ln(), |sigma| (residuals.rms / sigma).powi(2));
                fit.observations_of(k) as f64 * term
            };
            assessed.sensors.iter().enumerate().map(of_sensor).sum::<f64>()
        };
        // A minimum that has been reached is worth more than a slightly lower point on the way to one.
        let allowed = match (self.verdict == Verdict::Fitted, other.verdict == Verdict::Fitted) {
            (true, false) => EQUALLY_GOOD * self.widening().powi(2),
            (false, true) => -EQUALLY_GOOD * other.widening().powi(2),
            _ => CONVERGED,
        };
        deviance(self) < deviance(other) + allowed
    }

    pub fn widening(&self) -> f64 {
        self.sensors.iter().map(Residuals::widening).fold(1.0, f64::max)
    }

    /// The other guesses that fit as well as the best.
    fn equals(&self) -> impl Iterator<Item = &Guess> {
        let allowed = self.polished.best().cost.total() + EQUALLY_GOOD * self.widening().powi(2);
        self.polished.guesses[1..].iter().filter(move |guess| guess.cost.total() <= allowed)
    }

    fn are_separate(&self, one: &[f64], other: &[f64]) -> bool {
        let mut values = self.uncertainty.errors.iter().zip(one).zip(other);
        values.any(|((error, a), b)| {
            error.is_some_and(|error| (a - b).abs() > SEPARATE * self.widening() * error)
        })
    }

    /// The unknowns at each minimum that is separate from the best and fits as well.
    pub fn other_minima(&self) -> Vec<Vec<f64>> {
        let mut minima = vec![self.polished.best().parameters.clone()];
        for guess in self.equals() {
            if minima.iter().all(|known| self.are_separate(known, &guess.parameters)) {
                minima.push(guess.parameters.clone());
            }
        }
        minima.split_off(1)
    }

    /// `in_pieces` is the same minimum before its pieces were joined, which has the other guesses.
    pub fn combinations(&self, fit: &Fit, in_pieces: &Self) -> Vec<Combination> {
        let name = |assessed: &Self| {
            let best = &assessed.polished.best().parameters;
            let points = assessed.equals().map(|guess| &guess.parameters[..]);
            let in_valley: Vec<&[f64]> = points.filter(|other| !assessed.are_separate(best, other)).collect();
            combinations::name(&fit.unknowns, best, &in_valley, &assessed.uncertainty)
        };
        let tested = name(in_pieces);
        let mut combinations = name(self);
        for combination in &mut combinations {
            combination.is_local =
                tested.iter().all(|other| other.formula != combination.formula || other.is_local);
        }
        combinations
    }

    pub fn sensor_fits(&self, fit: &Fit) -> Vec<SensorFit> {
        let sensors = fit.sensors.iter().zip(&self.sensors).zip(&self.polished.sigmas);
        sensors
            .map(|((sensor, residuals), &sigma)| SensorFit {
                name: sensor.name.clone(),
                rms: residuals.rms,
                sigma,
            })
            .collect()
    }

    pub fn parameters(&self, fit: &Fit) -> Vec<Quantity> {
        let values = fit.unknowns.iter().zip(&self.polished.best().parameters).zip(&self.uncertainty.errors);
        let quantities = values.map(|((unknown, &value), &error)| Quantity {
            name: unknown.name.clone(),
            value,
            error,
            // An undetermined unknown may drift to a bound and lose nothing by it.
            is_on_bound: unknown.bounds.contains(&value)
                && (error.is_some() || self.verdict != Verdict::Fitted),
        });
        quantities.collect()
    }

    /// `variables` has each free start's position among the variables.
    pub fn starts(&self, fit: &Fit, variables: &[usize]) -> Vec<Vec<Quantity>> {
        let of_recording = |start: &Start| {
            let errors = start.errors(&self.uncertainty);
            let quantity = |((_, name), &i): (&(usize, String), &usize)| Quantity {
                name: name.clone(),
                value: start.values[i],
                error: errors[i],
                is_on_bound: false,
            };
            fit.free_starts.iter().zip(variables).map(quantity).collect()
        };
        self.starts.iter().map(of_recording).collect()
    }

    pub fn draws(&self, fit: &Fit, variables: &[usize]) -> Draws {
        self.starts[0].draws(&self.uncertainty, &fit.unknowns, &self.polished.best().parameters, variables)
    }
}

/// The first recording in which every column that moves is unexplained. Among others that fit, it might not show.
fn unexplained_recording(
    fit: &Fit,
    profiles: &[SensorProfile],
    residuals: &[Vec<Vec<f64>>],
) -> Option<(usize, usize, Residuals)> {
    if residuals.len() == 1 {
        return None;
    }
    for (recording, of_recording) in residuals.iter().enumerate() {
        let mut moving = Vec::new();
        for (sensor, pooled) in profiles.iter().enumerate() {
            let own = &pooled.by_recording[recording];
            if of_recording[sensor].len() >= MIN_JUDGED
                && own.spread > MOVING * pooled.spread
                && own.spread > 2.0 * own.noise
            {
                moving.push((sensor, Residuals::new(&[&of_recording[sensor]], &fit.sensors[sensor], own)));
            }
        }
        if !moving.is_empty() && moving.iter().all(|(_, residuals)| residuals.are_unexplained()) {
            let (sensor, residuals) = moving.remove(0);
            return Some((recording, sensor, residuals));
        }
    }
    None
}
