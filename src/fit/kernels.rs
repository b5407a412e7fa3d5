//! What a fit compiles: a rough kernel for the search, a fine one for the minimum, and a plain one for the picture.

use std::sync::Arc;

use super::guesses::{NodeFiller, typical_sizes};
use super::legs::{Leg, LegProblem};
use super::mesh::{self, Mesh, Segment};
use super::objective::{Guess, Objective, scale};
use super::shooting::{Shooter, Specification};
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::flow::Workers;
use crate::measurements::{Curve, Fit};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{MAX_STEPS, Scheduler};

const ROUGH_RTOL: f64 = 1e-4;
const FINE_RTOL: f64 = 1e-11;
/// The stiff method is of the fifth order only.
const STIFF_RTOL: f64 = 1e-9;
/// A guess of the search may take this many steps over a typical segment, and this many for each sample of a signal or of a
/// controller. The minimum may take this many times more.
const STEPS_PER_SEGMENT: f64 = 100.0;
const STEPS_PER_SAMPLE: f64 = 4.0;
const FINE_STEPS: f64 = 100.0;
/// If more than this share of the first legs run out of steps, another method or limit is tried.
const MANY: f64 = 0.5;
/// A picture has the model at this many times, for this many recordings.
const CURVE_POINTS: usize = 1000;
const CURVES: usize = 12;

#[derive(Clone)]
pub struct Kernels<'a> {
    pub fit: &'a Fit,
    pub mesh: &'a Mesh,
    pub legs: &'a LegProblem,
    /// The same in the precision of the search.
    rough_legs: &'a LegProblem,
    pub variable_sizes: Vec<f64>,
    /// The most steps of a leg of the search.
    steps: f64,
    is_stiff: bool,
}

/// One of the segments with the most rows.
fn largest(segments: &[Segment]) -> Segment {
    segments.iter().max_by_key(|segment| segment.rows.len()).expect("a recording has a segment").clone()
}

fn step_limit(steps: f64) -> u32 {
    steps.min(MAX_STEPS.into()) as u32
}

impl<'a> Kernels<'a> {
    pub fn new(
        fit: &'a Fit,
        legs: &'a LegProblem,
        rough_legs: &'a LegProblem,
        filler: &NodeFiller<'a>,
    ) -> Self {
        let mesh = filler.mesh;
        let stated = fit.stated();
        let variable_sizes =
            typical_sizes(legs, &filler.inversion, mesh, &mesh::searched(&mesh.coarse.segments), &stated);
        let mut kernels = Self {
            fit,
            mesh,
            legs,
            rough_legs,
            variable_sizes,
            steps: 0.0,
            is_stiff: legs.problem.solver.method.is_stiff(),
        };

        let segments = mesh::joined(&kernels.shot(&mesh.fine.segments));
        let longest = segments
            .iter()
            .max_by(|a, b| a.length().total_cmp(&b.length()))
            .expect("a recording has a segment");
        let mut problem = legs.problem.clone();
        problem.ensemble.table = legs.table(
            [Leg { parameters: &stated, node: &kernels.variable_sizes, segment: longest }].into_iter(),
        );
        let mut samples: f64 =
            problem.recordings.iter().map(|signal| longest.length() / signal.spacing).sum();
        if let Ok(schedule) = Scheduler::new(&problem).schedule(&problem.inputs(vec![0]).row(0)) {
            samples += schedule.periods.iter().map(|periods| f64::from(periods.last)).sum::<f64>();
            samples += if schedule.is_fixed { 0.0 } else { schedule.duration / schedule.step };
        }
        kernels.steps =
            STEPS_PER_SEGMENT * longest.length() / mesh.typical_length() + STEPS_PER_SAMPLE * samples;
        kernels
    }

    /// The segments as the motion allows them to be shot.
    fn shot(&self, segments: &[Segment]) -> Vec<Segment> {
        if self.legs.is_restartable { segments.to_vec() } else { mesh::merged(segments) }
    }

    /// The search's kernel. The `trials` show whether the equations are stiff over most of the bounds.
    pub fn rough(&mut self, filler: &NodeFiller, trials: &[Guess], workers: &Workers) -> Result<Shooter<'a>> {
        let coarse = &self.mesh.coarse;
        let first = mesh::cut_off(&self.shot(&coarse.segments)[..1]);
        let progress = workers.progress;
        let waiting = |_| progress(0.0);
        let mut best: Option<(Shooter, (bool, f64))> = None;
        for (is_stiff, steps) in
            [(self.is_stiff, self.steps), (true, 4.0 * self.steps), (self.is_stiff, 50.0 * self.steps)]
        {
            let specification = Specification {
                times: &coarse.samples.times,
                largest: largest(&self.shot(&coarse.segments)),
                has_derivatives: true,
                method: if is_stiff { Method::STIFF } else { Method::DEFAULT },
                // Over a whole recording, errors have longer to add up.
                rtol: if self.legs.is_restartable || workers.precision == Precision::F32 {
                    ROUGH_RTOL
                } else {
                    0.01 * ROUGH_RTOL
                },
                max_steps: step_limit(steps),
                sizes: self
                    .variable_sizes
                    .iter()
                    .copied()
                    .chain(self.fit.unknowns.iter().map(|unknown| 0.1 * unknown.width()))
                    .collect(),
                sound_parameters: self.fit.stated(),
            };
            let mut shooter = Shooter::new(self.rough_legs, &specification, workers.open)?;
            let mut trials = trials.to_vec();
            filler.fill(&mut trials, &[], &first, &mut shooter, &waiting)?;
            let tried: Vec<Leg> = trials
                .iter()
                .map(|guess| Leg { parameters: &guess.parameters, node: &guess.nodes, segment: &first[0] })
                .collect();
            shooter.shoot(&tried, |_, _| Some(()), &waiting)?;
            let is_enough = shooter.stalled as f64 <= MANY * shooter.shot as f64;
            if best.as_ref().is_none_or(|(known, _)| shooter.stalled < known.stalled) {
                best = Some((shooter, (is_stiff, steps)));
            }
            if is_enough {
                break;
            }
        }
        let (shooter, choice) = best.expect("one has been tried");
        (self.is_stiff, self.steps) = choice;
        Ok(shooter)
    }

    /// For minima near this guess.
    pub fn fine(&self, guess: &Guess) -> Specification<'a> {
        let n = self.variable_sizes.len();
        let mut sizes = Vec::new();
        for (variable, &typical) in self.variable_sizes.iter().enumerate() {
            let values = guess.nodes.iter().skip(variable).step_by(n);
            let size = values.fold(0.0, |largest, value| value.abs().max(largest));
            sizes.push(if size.is_normal() && self.legs.is_restartable { size } else { size.max(typical) });
        }
        sizes.extend(
            self.fit.unknowns.iter().zip(&guess.parameters).map(|(unknown, &value)| scale(unknown, value)),
        );
        let fine = &self.mesh.fine;
        Specification {
            times: &fine.samples.times,
            largest: largest(&self.shot(&fine.segments)),
            has_derivatives: true,
            method: if self.is_stiff { Method::STIFF } else { Method::MOST_ACCURATE },
            rtol: if self.is_stiff { STIFF_RTOL } else { FINE_RTOL },
            max_steps: step_limit(FINE_STEPS * self.steps),
            sizes,
            sound_parameters: guess.parameters.clone(),
        }
    }

    /// The model at even times, for those of the first recordings whose own rows are too few to draw it by.
    pub fn curves(
        &self,
        objective: &Objective,
        guess: &Guess,
        host: &Device,
        progress: Progress,
    ) -> Result<Vec<Option<Curve>>> {
        let recordings = &self.fit.recordings[..CURVES.min(self.fit.recordings.len())];
        let is_wrapped = objective.setting.profiles.iter().any(|profile| profile.wrap.is_some());
        let mut times = Vec::new();
        let mut segments = Vec::new();
        for (k, segment) in objective.segments.iter().enumerate() {
            let Some(series) = recordings
                .get(segment.recording)
                .filter(|series| series.times.len() < CURVE_POINTS && !is_wrapped)
            else {
                continue;
            };
            let count =
                (CURVE_POINTS as f64 * segment.length() / (series.end() - series.start)).ceil() as usize;
            let first = times.len();
            times.extend((0..=count).map(|point| {
                (segment.span[0] + segment.length() * point as f64 / count as f64).min(segment.span[1])
            }));
            segments.push((k, Segment { rows: first..times.len(), ..segment.clone() }));
        }
        let mut curves: Vec<Option<Curve>> = vec![None; recordings.len()];
        let Some((_, longest)) = segments.iter().max_by_key(|(_, segment)| segment.rows.len()) else {
            return Ok(curves);
        };
        let times: Arc<[f64]> = times.into();
        let specification = Specification {
            times: &times,
            largest: longest.clone(),
            has_derivatives: false,
            ..self.fine(guess)
        };
        let shot: Vec<Leg> = segments
            .iter()
            .map(|(k, segment)| Leg {
                parameters: &guess.parameters,
                node: objective.node(guess, *k),
                segment,
            })
            .collect();
        let readings = Shooter::new(self.legs, &specification, &|problem| Engine::new(problem, host))?
            .shoot(&shot, |_, shot| Some(shot.readings), progress)?;
        let sensors = self.fit.sensors.len();
        for (leg, readings) in shot.iter().zip(readings) {
            let curve = curves[leg.segment.recording]
                .get_or_insert(Curve { times: Vec::new(), values: vec![Vec::new(); sensors] });
            for (&time, row) in
                times[leg.segment.rows.clone()].iter().zip(readings.unwrap_or_default().chunks(sensors))
            {
                if row.iter().all(|value| value.is_finite()) {
                    curve.times.push(time);
                    for (values, &value) in curve.values.iter_mut().zip(row) {
                        values.push(value);
                    }
                }
            }
        }
        Ok(curves)
    }
}
